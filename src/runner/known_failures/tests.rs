use super::*;
use crate::{
    outcome::{Check, ThresholdResult, Verdict::*},
    report::tests::{
        assert_contains_all,
        fixtures::{build_case, build_check, build_results, build_saturated_run},
    },
};

/// A verdict for one part of the run that `build_load_run` returns.
#[derive(Clone, Copy)]
enum Part {
    Check(&'static str, Check, Verdict),
    Threshold(&'static str, Verdict),
    Reason(Verdict),
}

const SHIPPING_LOSS: Part = Part::Check("shipping", Check::AtLeastOnce, Fail);

/// Builds a run of `orders` with the subscriptions `shipping` and `billing`. Thresholds are on
/// `shipping`, and are given by their rule.
fn build_load_run(parts: &[Part]) -> Run {
    let mut run = build_saturated_run(100.0);
    run.subscriptions.insert("billing".into(), run.subscriptions[0].clone());
    for &part in parts {
        let (Part::Check(.., verdict) | Part::Threshold(_, verdict) | Part::Reason(verdict)) = part;
        run.verdict = run.verdict.max(verdict);
        match part {
            Part::Check(name, check, _) => {
                run.subscriptions[name].checks.insert(check, build_check(verdict));
            }
            Part::Threshold(rule, _) => {
                run.subscriptions[0].thresholds.push(build_threshold(rule, verdict));
            }
            Part::Reason(_) => run.reasons_verdict = Some(verdict),
        }
    }
    run
}

fn build_threshold(rule: &str, verdict: Verdict) -> ThresholdResult {
    let metric = rule.split(' ').next().unwrap().into();
    ThresholdResult { rule: rule.into(), metric, verdict, ..Default::default() }
}

fn set_cell(run: Run, cell: &str) -> Run {
    Run { variant: [("cell".into(), cell.into())].into(), ..run }
}

fn parse_entries(yaml: &str) -> KnownFailures {
    KnownFailures::from_yaml(&format!("format: 2\n{yaml}")).unwrap()
}

fn evaluate_runs<const N: usize>(file: &KnownFailures, mut runs: [Run; N]) -> [Verdict; N] {
    file.mark_runs(&mut runs);
    runs.map(|run| run.effective_verdict())
}

/// Updates the file, and reads it back from its text.
fn rewrite_file(yaml: &str, runs: &[Run]) -> KnownFailures {
    let mut file = parse_entries(yaml);
    file.update_from_runs(runs);
    let file = KnownFailures::from_yaml(&file.to_yaml().unwrap()).unwrap();
    file.validate_ids([].into_iter()).unwrap();
    KnownFailures { target: None, ..file }
}

#[test]
fn expected_entry_must_fail_and_flaky_entry_may_pass() {
    for (verdict, if_expected, if_flaky) in [
        (Fail, Pass, Pass),
        (Warn, Pass, Pass),
        (Unsupported, Pass, Pass),
        (Pass, Fail, Pass),
        (Inconclusive, Inconclusive, Inconclusive),
        (Skipped, Skipped, Skipped),
    ] {
        let evaluate = |yaml| evaluate_runs(&parse_entries(yaml), [build_case("a", verdict)]);
        assert_eq!(evaluate("expected: [a]"), [if_expected], "{verdict}");
        assert_eq!(evaluate("flaky: [a]"), [if_flaky], "{verdict}");
    }
    assert_eq!(evaluate_runs(&parse_entries("expected: [a]"), [build_case("b", Fail)]), [Fail]);
}

#[test]
fn written_entry_covers_only_the_part_that_failed() {
    let parts_and_ids = [
        (SHIPPING_LOSS, "orders/shipping/at-least-once"),
        (Part::Check("billing", Check::AtLeastOnce, Fail), "orders/billing/at-least-once"),
        (Part::Check("shipping", Check::Filter, Fail), "orders/shipping/filter"),
        (Part::Threshold("done.p99 < 5ms", Fail), "orders/shipping/threshold:done.p99"),
        (Part::Threshold("done.p50 < 5ms", Fail), "orders/shipping/threshold:done.p50"),
        (
            Part::Threshold("done.p99 < 5ms during peak", Fail),
            "orders/shipping/threshold:done.p99 during peak",
        ),
        (Part::Reason(Fail), "orders/run"),
    ];
    for (part, id) in parts_and_ids {
        let file = rewrite_file("", &[build_load_run(&[part])]);
        assert_eq!(file, parse_entries(&format!("expected: ['{id}']")));
        for (other_part, other_id) in parts_and_ids {
            let expected = if other_id == id { Pass } else { Fail };
            let run = build_load_run(&[part, other_part]);
            assert_eq!(evaluate_runs(&file, [run]), [expected], "{id} and {other_id}");
        }
    }
}

#[test]
fn entry_written_for_warning_does_not_cover_failure() {
    let build_runs = |verdict| {
        let load = build_load_run(&[Part::Check("shipping", Check::Ordering, verdict)]);
        [build_case("a", verdict), load]
    };
    let file = rewrite_file("", &build_runs(Warn));
    let yaml = "expected: [{id: a, verdict: warn}, {id: orders/shipping/ordering, verdict: warn}]";
    assert_eq!(file, parse_entries(yaml));
    assert_eq!(evaluate_runs(&file, build_runs(Warn)), [Pass, Pass]);
    assert_eq!(evaluate_runs(&file, build_runs(Fail)), [Fail, Fail]);
    let flaky = parse_entries(&yaml.replace("expected", "flaky"));
    assert_eq!(evaluate_runs(&flaky, build_runs(Fail)), [Fail, Fail]);
}

#[test]
fn entry_written_for_unsupported_load_does_not_cover_message_loss() {
    let unsupported = || build_load_run(&[Part::Reason(Unsupported)]);
    let file = rewrite_file("", &[unsupported()]);
    assert_eq!(evaluate_runs(&file, [unsupported()]), [Pass]);
    assert_eq!(evaluate_runs(&file, [build_load_run(&[SHIPPING_LOSS])]), [Fail]);
}

#[test]
fn owner_is_qualified_if_publisher_and_subscription_have_the_same_name() {
    let build_run = |subscription_verdict| {
        let mut run = build_load_run(&[Part::Threshold("rate > 1/s", subscription_verdict)]);
        let mut publisher = run.publishers[0].clone();
        publisher.thresholds.push(build_threshold("rate > 1/s", Fail));
        run.publishers.insert("shipping".into(), publisher);
        Run { verdict: Fail, ..run }
    };
    let file = rewrite_file("", &[build_run(Pass)]);
    assert_eq!(file, parse_entries("expected: ['orders/publishers.shipping/threshold:rate']"));
    assert_eq!(evaluate_runs(&file, [build_run(Pass)]), [Pass]);
    assert_eq!(evaluate_runs(&file, [build_run(Fail)]), [Fail]);
}

#[test]
fn two_thresholds_on_one_metric_count_as_the_worse() {
    let parts = [Part::Threshold("rate > 1/s", Pass), Part::Threshold("rate < 2/s", Fail)];
    let file = rewrite_file("", &[build_load_run(&parts)]);
    assert_eq!(file, parse_entries("expected: ['orders/shipping/threshold:rate']"));
    assert_eq!(evaluate_runs(&file, [build_load_run(&parts)]), [Pass]);
}

#[test]
fn format_1_entries_keep_their_meaning_when_rewritten() {
    let both_lose = [SHIPPING_LOSS, Part::Check("billing", Check::AtLeastOnce, Fail)];
    let with_threshold = [SHIPPING_LOSS, Part::Threshold("rate > 1/s", Fail)];
    for (id, expected) in [("orders", [Pass, Pass]), ("orders/at-least-once", [Pass, Fail])] {
        let mut file = KnownFailures::from_yaml(&format!("format: 1\nexpected: [{id}]")).unwrap();
        for _ in 0..2 {
            let runs = [build_load_run(&both_lose), build_load_run(&with_threshold)];
            assert_eq!(evaluate_runs(&file, runs), expected, "{id}");
            file.update_from_runs(&[build_load_run(&[SHIPPING_LOSS])]);
        }
        assert!(file.to_yaml().unwrap().contains("format: 2\n"));
    }
}

#[test]
fn check_entry_is_out_of_date_only_if_every_cell_passes() {
    let file = parse_entries("expected: [orders/shipping/at-least-once]");
    let evaluate = |parts: &[Part]| {
        let runs = [set_cell(build_load_run(&[]), "a"), set_cell(build_load_run(parts), "b")];
        evaluate_runs(&file, runs)
    };
    assert_eq!(evaluate(&[SHIPPING_LOSS]), [Pass, Pass]);
    assert_eq!(evaluate(&[]), [Fail, Fail]);
}

#[test]
fn pattern_is_out_of_date_only_if_every_match_ran_and_passed() {
    let yaml = "expected: [{id: 'schema.*', reason: no schema service}]";
    let is_outdated = |runs: &[Run]| {
        let mut runs = runs.to_vec();
        parse_entries(yaml).mark_runs(&mut runs);
        let has_failure = runs.iter().any(|run| run.effective_verdict() == Fail);
        let expected_file = parse_entries(if has_failure { "" } else { yaml });
        assert_eq!(rewrite_file(yaml, &runs), expected_file);
        has_failure
    };
    let ids = DEFAULT_CASE_IDS.iter().filter(|id| id.starts_with("schema."));
    let mut runs: Vec<_> = ids.map(|id| build_case(id, Pass)).collect();
    assert!(is_outdated(&runs));
    assert!(!is_outdated(&runs[1..]));
    for verdict in [Fail, Unsupported, Skipped, Inconclusive] {
        runs[0].verdict = verdict;
        assert!(!is_outdated(&runs), "{verdict}");
    }
}

#[test]
fn pattern_matches_parts_only_if_it_contains_a_slash() {
    for (pattern, expected) in [
        ("ord*", Pass),
        ("orders/*", Pass),
        ("*/at-least-once", Pass),
        ("orders/*/at-least-once", Pass),
        ("*at-least-once", Fail),
        ("orders/billing/*", Fail),
    ] {
        let file = parse_entries(&format!("flaky: ['{pattern}']"));
        assert_eq!(
            evaluate_runs(&file, [build_load_run(&[SHIPPING_LOSS])]),
            [expected],
            "{pattern}"
        );
    }
}

#[test]
fn update_changes_only_conclusive_entries_and_keeps_reasons() {
    let runs = [
        build_case("fixed", Pass),
        build_case("new", Unsupported),
        build_case("racy", Pass),
        build_case("racy", Fail),
        build_case("marked", Fail),
        build_case("worse", Fail),
        build_case("inconclusive", Inconclusive),
        set_cell(build_load_run(&[SHIPPING_LOSS]), "a"),
        set_cell(build_load_run(&[]), "b"),
    ];
    let before = "
expected: [fixed, inconclusive, not-run, {id: racy, reason: 'a: b'}, {id: worse, reason: c, verdict: warn}]
flaky: [{id: marked, reason: d}]";
    let after = "
expected: [inconclusive, new, not-run, orders/shipping/at-least-once, {id: worse, reason: c}]
flaky: [{id: marked, reason: d}, {id: racy, reason: 'a: b'}]";
    assert_eq!(rewrite_file(before, &runs), parse_entries(after));
}

#[test]
fn summary_shows_the_reason_of_a_known_failure_and_the_id_of_an_outdated_entry() {
    let mut runs = [build_case("a.x", Fail), build_case("a.y", Fail), build_case("b.z", Pass)];
    parse_entries("expected: [{id: 'a.*', reason: not built}, 'b.*']").mark_runs(&mut runs);
    let summary = crate::summary(&build_results(runs));
    assert_contains_all(&summary, &["2 known failures (not built): a.x; a.y", "Entry: b.*"]);
}

#[test]
fn mistyped_check_or_metric_is_rejected_with_suggestion() {
    let scenario_name = "team/orders".to_owned();
    let validate = |id| {
        let file = parse_entries(&format!("expected: ['{id}']"));
        file.validate_ids([&scenario_name].into_iter()).map_err(|error| format!("{error:#}"))
    };
    for (id, expected_text) in [
        ("orders/at-least-onse", "did you mean `at-least-once`?"),
        ("orders/*/filtr", "did you mean `filter`?"),
        ("orders/shipping", "expected one of at-least-once, "),
        ("orders/shipping/threshold:latncy.p99", "did you mean `latency.p99`?"),
        ("orders/threshold:rate", "has no NAME"),
    ] {
        let error = validate(id).unwrap_err();
        assert!(error.contains(expected_text), "{error}");
    }
    assert_eq!(validate("team/orders"), Ok(()));
}

#[test]
fn parser_accepts_null_lists_and_unquoted_version() {
    let file = parse_entries("version: 1.10\nexpected:\nflaky:");
    assert_eq!(file.version.as_deref(), Some("1.10"));
}

#[test]
fn parser_rejects_unknown_format_key_and_verdict() {
    let get_error = |text| KnownFailures::from_yaml(text).unwrap_err().to_string();
    assert!(get_error("format: 3").contains("format 3"));
    assert!(get_error("format: 1\nexpcted: [a]").contains("expcted"));
    assert!(get_error("format: 2\nflaky: [{id: a, reson: b}]").contains("unknown field `reson`"));
    assert!(get_error("format: 2\nflaky: [{id: a, verdict: pass}]").contains("unsupported"));
}
