//! The order and grouping of failed cases, and the conformance matrix.

use super::{
    assert_contains_all,
    fixtures::{build_case, build_results},
    render_all_files, render_summary_text,
};
use crate::outcome::{Cause, CauseKind, KnownFailure, KnownStatus, Run, Verdict};

fn build_case_with_cause(id: &str, verdict: Verdict, kind: CauseKind, rpc: &str) -> Run {
    Run { cause: Some(Cause::new(kind, Some(rpc))), ..build_case(id, verdict) }
}

fn build_unsupported_case(id: &str, rpc: &str) -> Run {
    build_case_with_cause(id, Verdict::Unsupported, CauseKind::Unimplemented, rpc)
}

fn build_case_with_error(id: &str, error: &str) -> Run {
    let mut run = build_case_with_cause(id, Verdict::Fail, CauseKind::UnexpectedError, "Publish");
    run.case.as_mut().unwrap().failure.as_mut().unwrap().actual = error.into();
    run
}

fn build_validation_failure(id: &str) -> Run {
    let cause = Some(Cause::new(CauseKind::InvalidRequestAccepted, None));
    Run { cause, ..build_case(id, Verdict::Fail) }
}

#[test]
fn failures_are_ordered_by_what_to_fix_first_and_grouped_by_cause() {
    let mut push_case = build_case("push.envelope", Verdict::Fail);
    push_case.case.as_mut().unwrap().features = vec!["push".into()];
    let mut runs = vec![
        build_case("ack.warning", Verdict::Warn),
        build_validation_failure("filter.max-length"),
        push_case,
        build_case("ack.nack", Verdict::Fail),
        build_unsupported_case("seek.purge", "Seek"),
        build_case_with_error("publish.a", "INTERNAL: $orders is locked"),
        build_case_with_error("publish.b", "INTERNAL: $invoices is locked"),
        build_case_with_error("publish.c", "INTERNAL: out of memory"),
        build_case_with_cause("topic.update", Verdict::Fail, CauseKind::Crash, "UpdateTopic"),
    ];
    let build_stream_case = |index| build_unsupported_case(&format!("s.{index}"), "StreamingPull");
    runs.extend((0..31).map(build_stream_case));
    let results = build_results(runs);
    let text = render_summary_text(&results);
    let titles = [
        "1 case crashes the target with UpdateTopic",
        "31 cases need StreamingPull, which is unimplemented",
        "2 cases get the same error from Publish",
        "1 case needs Seek, which is unimplemented",
        "ack.nack.yaml",
        "push.envelope.yaml",
        "filter.max-length.yaml",
        "ack.warning.yaml",
    ];
    let offsets = titles.map(|title| text.find(title).unwrap_or_else(|| panic!("{title}: {text}")));
    assert!(offsets.is_sorted(), "{text}");
    assert_contains_all(&text, &["publish.a and publish.b", "actual INTERNAL: out of memory"]);
    assert_contains_all(&render_all_files(&results)["report.html"], &titles[..4]);
}

#[test]
fn known_failures_are_not_in_a_cause_group() {
    let mut known = build_unsupported_case("seek.known", "Seek");
    known.known_failures.push(KnownFailure::from_status(KnownStatus::Expected));
    let results = build_results([known, build_unsupported_case("seek.new", "Seek")]);
    assert_contains_all(
        &render_summary_text(&results),
        &["1 case needs Seek", "1 known failure: seek.known"],
    );
}

#[test]
fn matrix_distinguishes_an_ignored_feature_from_missing_validation() {
    let build_target_runs = |target: &'static str, filter_runs: [Run; 2]| {
        let others = (0..12).map(|index| build_case(&format!("topic.{index}"), Verdict::Pass));
        filter_runs.into_iter().chain(others).map(move |run| Run { target: target.into(), ..run })
    };
    let ignoring = build_target_runs(
        "ignoring",
        [build_case("filter.length", Verdict::Pass), build_case("filter.equal", Verdict::Fail)],
    );
    let lenient = build_target_runs(
        "lenient",
        [build_validation_failure("filter.length"), build_case("filter.equal", Verdict::Pass)],
    );
    let text = render_summary_text(&build_results(ignoring.chain(lenient)));
    assert_contains_all(
        &text,
        &[
            "area ignoring lenient",
            "filter ✗ 1/2 1 fail ✗ 1/2 1 fail (validation only)",
            "· filter.length ✓ pass ✗ fail (accepts invalid input)",
            "· filter.equal ✗ fail ✓ pass",
            "topic ✓ 12/12 ✓ 12/12",
        ],
    );
    assert!(!text.contains("topic.0"), "{text}");
}
