//! Results that must not pass: uneven repeats, missing evidence, and more violations or errors.

use super::*;
use crate::{
    outcome::{Capacity, Check, CheckResult, Results, Strictness, Verdict, Verdict::*},
    report::tests::{assert_contains_all, fixtures::*},
};

fn build_p99_runs(values: &[f64]) -> Vec<Run> {
    values.iter().map(|&p99| build_load_run(1000.0, build_percentiles(0.2, p99))).collect()
}

fn compare_p99(base: &[f64], new: &[f64]) -> Verdict {
    compare_runs(build_p99_runs(base), build_p99_runs(new)).verdict()
}

fn add_violations(mut run: Run, check: Check, violations: u64) -> Run {
    let result = CheckResult { verdict: Fail, violations, ..CheckResult::default() };
    run.subscriptions[0].checks.insert(check, result);
    Run { verdict: Fail, ..run }
}

#[test]
fn outlier_among_new_repeats_does_not_hide_regression() {
    assert_eq!(compare_p99(&[0.3, 0.5, 0.9], &[20.0, 20.0, 500.0]), Fail);
}

#[test]
fn large_change_that_cannot_be_confirmed_is_inconclusive() {
    let comparison = compare_runs(build_p99_runs(&[4.0]), build_p99_runs(&[44.0]));
    assert_eq!(comparison.verdict(), Inconclusive);
    assert_contains_all(&render_text(&comparison), &["cannot be ruled out", "more repeats"]);
    assert_eq!(compare_p99(&[0.8, 0.9, 30.0], &[20.0, 20.0, 20.0]), Inconclusive);
    assert_eq!(compare_p99(&[0.8, 0.9, 0.8], &[0.9, 20.0, 500.0]), Inconclusive);
    assert_eq!(compare_p99(&[44.0], &[4.0]), Pass);
}

#[test]
fn minority_of_slow_repeats_passes_and_three_in_five_warn() {
    let base = [4.0, 4.1, 4.2, 4.3, 4.4];
    assert_eq!(compare_p99(&base, &[4.0, 4.2, 4.3, 90.0, 90.0]), Pass);
    assert_eq!(compare_p99(&base, &[4.0, 4.2, 90.0, 90.0, 90.0]), Warn);
    assert_eq!(compare_p99(&base, &[4.0, 90.0, 90.0, 90.0, 90.0]), Fail);
}

#[test]
fn scenario_that_is_missing_from_new_results_is_inconclusive() {
    let runs = ["a", "b"].map(|name| Run { scenario: name.into(), ..build_saturated_run(1000.0) });
    assert_eq!(compare_runs(runs.clone(), [runs[0].clone()]).verdict(), Inconclusive);
    assert_eq!(compare_runs([runs[0].clone()], runs).verdict(), Pass);
}

#[test]
fn harness_limit_on_both_sides_makes_throughput_comparison_inconclusive() {
    let set_limited = |mut run: Run| {
        run.harness.limited = true;
        [run]
    };
    let saturated = || build_saturated_run(1000.0);
    assert_eq!(
        compare_runs(set_limited(saturated()), set_limited(saturated())).verdict(),
        Inconclusive
    );
    assert_eq!(compare_runs([saturated()], set_limited(saturated())).verdict(), Warn);
    let fixed_rate = || set_limited(build_p99_runs(&[4.0]).remove(0));
    assert_eq!(compare_runs(fixed_rate(), fixed_rate()).verdict(), Warn);
}

#[test]
fn more_violations_are_a_regression_and_invalidate_better_latency() {
    let build_run =
        |p99, count| add_violations(build_p99_runs(&[p99]).remove(0), Check::AtLeastOnce, count);
    let comparison = compare_runs([build_run(400.0, 1)], [build_run(4.0, 100)]);
    assert_eq!(comparison.verdict(), Fail);
    let text = render_text(&comparison);
    assert_contains_all(&text, &["at-least-once violations 1 100 ×100 ✗ regressed"]);
    assert!(!text.contains("improved"), "{text}");
    assert_eq!(compare_runs([build_run(4.0, 1)], [build_run(4.0, 3)]).verdict(), Pass);
    assert_eq!(compare_runs([build_run(4.0, 100)], [build_run(4.0, 1)]).verdict(), Pass);
    let one_bad_repeat = [1, 1, 100].map(|count| build_run(4.0, count));
    assert_eq!(compare_runs([build_run(4.0, 1)], one_bad_repeat).verdict(), Fail);
}

#[test]
fn more_rejected_publishes_are_a_regression_and_invalidate_better_latency() {
    let build_run = |p99, rejected_count| {
        let mut run = build_p99_runs(&[p99]).remove(0);
        run.publishers[0].rejected = rejected_count;
        run
    };
    let comparison = compare_runs([build_run(400.0, 1)], [build_run(4.0, 16)]);
    assert_eq!(comparison.verdict(), Fail);
    assert!(!render_text(&comparison).contains("improved"));
    let one_burst = [0, 0, 50].map(|count| build_run(4.0, count));
    assert_eq!(compare_runs([build_run(4.0, 0)], one_burst).verdict(), Pass);
}

#[test]
fn counts_are_relative_to_the_number_of_messages() {
    let build_run = |rate, count| add_violations(build_saturated_run(rate), Check::Ordering, count);
    assert_eq!(compare_runs([build_run(1000.0, 100)], [build_run(3000.0, 300)]).verdict(), Pass);
}

#[test]
fn ignoring_a_filter_is_no_improvement_and_fixing_it_is_no_regression() {
    let mut filtered = build_saturated_run(1000.0);
    filtered.subscriptions[0].checks.insert(Check::Filter, build_check(Pass));
    let unfiltered = add_violations(filtered.clone(), Check::Filter, 2250);
    filtered.subscriptions[0].rate = 250.0;
    let comparison = compare_runs([filtered.clone()], [unfiltered.clone()]);
    assert_eq!(comparison.verdict(), Fail);
    assert!(!render_text(&comparison).contains("improved"));
    assert_eq!(compare_runs([unfiltered], [filtered]).verdict(), Pass);
}

#[test]
fn junit_agrees_with_the_verdict() {
    let base = [4.0, 4.1, 4.2, 4.3, 4.4];
    let intermittent = [4.0, 4.2, 90.0, 90.0, 90.0];
    for (new, strictness, expected) in [
        (&base[..], Strictness::Strict, (false, false)),
        (&intermittent, Strictness::Lenient, (false, false)),
        (&intermittent, Strictness::Strict, (true, false)),
        (&[90.0; 5], Strictness::Lenient, (true, false)),
        (&[], Strictness::Lenient, (false, true)),
    ] {
        let comparison = compare_runs(build_p99_runs(&base), build_p99_runs(new));
        let xml = comparison.render_junit(strictness).unwrap();
        assert_eq!((xml.contains("<failure"), xml.contains("<error")), expected, "{xml}");
    }
}

#[test]
fn several_searches_are_paired_by_variant_and_more_handlers_are_a_regression() {
    let build_searches = |minimum_values: [(&str, Option<u64>); 2]| {
        let runs = minimum_values
            .map(|(delivery, _)| set_variant(build_saturated_run(1.0), "a", delivery));
        let build_search = |(run, (_, minimum_value)): (&Run, (&str, Option<u64>))| Capacity {
            scenario: run.scenario.clone(),
            target: run.target.clone(),
            variant: run.variant.clone(),
            minimized_key: Some("subscriptions.shipping.concurrency".into()),
            minimum_value,
            ..Capacity::default()
        };
        let capacities = runs.iter().zip(minimum_values).map(build_search).collect();
        Results { capacities, ..build_results(runs) }
    };
    let base = build_searches([("pull", Some(30)), ("push", Some(60))]);
    for (pull_value, expected) in
        [(Some(31), Pass), (Some(15), Pass), (Some(60), Fail), (None, Fail)]
    {
        let new = build_searches([("push", Some(60)), ("pull", pull_value)]);
        assert_eq!(Comparison::from_results(&base, &new, DEFAULT_TOLERANCE).verdict(), expected);
    }
}
