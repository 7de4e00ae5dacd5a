//! The order, grouping and style of failures.

use super::{assert_contains_all, fixtures::*, render_all_files, render_summary_text};
use crate::outcome::*;

#[test]
fn identical_failures_share_one_note_with_their_cause() {
    let text = render_summary_text(&build_results(build_matrix_runs()));
    assert_contains_all(
        &text,
        &[
            "✗ fail done.p99 < 100ms on shipping in 9 of 24 configurations",
            "Likely cause: the handlers were saturated",
            "… and 4 more.",
        ],
    );
    assert_eq!(text.matches("done.p99 < 100ms").count(), 1, "{text}");
}

#[test]
fn check_that_fails_on_several_subscriptions_is_one_note() {
    let mut run = build_load_run(1000.0, generate_latency(1.0));
    run.subscriptions.insert("audit".into(), run.subscriptions[0].clone());
    let text = render_summary_text(&build_results([add_message_loss(run)]));
    assert_contains_all(&text, &["✗ fail at-least-once on shipping and audit\n"]);
    assert_eq!(text.matches("2 messages were not received").count(), 1, "{text}");
}

#[test]
fn failures_precede_metrics_in_every_format() {
    let results = build_results(build_matrix_runs());
    let files = render_all_files(&results);
    for text in [&render_summary_text(&results), &files["summary.md"], &files["report.html"]] {
        assert!(text.find("Likely cause").unwrap() < text.find("cells pass").unwrap());
        assert!(text.find("Likely cause").unwrap() < text.find("requested").unwrap());
    }
}

#[test]
fn known_failure_is_shown_as_known_and_never_in_the_failure_style() {
    let mut known = add_message_loss(build_load_run(1000.0, generate_latency(1.0)));
    known.known_failures.push(build_known_failure(Some("at-least-once")));
    let other_target = Run { target: "other".into(), ..known.clone() };
    let mut known_case = build_case("ack.known", Verdict::Fail);
    known_case.known_failures.push(build_known_failure(None));
    let passing_cases = (0..12).map(|index| build_case(&format!("ack.{index}"), Verdict::Pass));
    for runs in [
        vec![known.clone()],
        vec![known, other_target],
        passing_cases.chain([known_case]).collect(),
    ] {
        let results = build_results(runs);
        let page = &render_all_files(&results)["report.html"];
        assert_contains_all(page, &["~ known failure", "(fixed upstream)"]);
        assert!(!page.contains(r#"="failure""#) && !page.contains('✗'));
        assert!(!render_summary_text(&results).contains('✗'));
    }
}

fn build_known_failure(check: Option<&str>) -> KnownFailure {
    KnownFailure {
        check: check.map(Into::into),
        reason: Some("fixed upstream".into()),
        ..KnownFailure::from_status(KnownStatus::Expected)
    }
}
