//! Detection of regressions in metrics and verdicts.

use rand::{SeedableRng, rngs::StdRng};

use super::*;
use crate::{
    outcome::{Capacity, Check, KnownFailure, KnownStatus, Results, Verdict::*},
    report::tests::{assert_contains_all, fixtures::*},
};

/// Returns how many of 400 seeded comparisons, each with five repeats per result, fail.
fn count_failed_comparisons(
    tolerance: Tolerance,
    generate_base: impl Fn(&mut StdRng) -> Run,
    generate_new: impl Fn(&mut StdRng) -> Run,
) -> usize {
    let is_failure = |seed: &u64| {
        let mut rng = StdRng::seed_from_u64(*seed);
        let base = build_results((0..5).map(|_| generate_base(&mut rng)));
        let new = build_results((0..5).map(|_| generate_new(&mut rng)));
        Comparison::from_results(&base, &new, tolerance).verdict() == Fail
    };
    (0..400).filter(is_failure).count()
}

#[test]
fn false_positive_rate_is_at_most_1_in_40_with_zero_tolerance() {
    let tolerance = Tolerance { fraction: 0.0, floor_ms: 0.0 };
    let generate_fixed_rate = |rng: &mut StdRng| {
        let mut generate_latency =
            || build_percentiles(5.0 * sample_noise(rng, 0.3), 80.0 * sample_noise(rng, 1.0));
        let mut run = build_load_run(1000.0, generate_latency());
        run.subscriptions[0].latency_ms = generate_latency();
        run
    };
    let generate_saturated = |rng: &mut StdRng| build_saturated_run(1e5 * sample_noise(rng, 0.25));
    assert!(count_failed_comparisons(tolerance, generate_fixed_rate, generate_fixed_rate) <= 10);
    assert!(count_failed_comparisons(tolerance, generate_saturated, generate_saturated) <= 10);
}

#[test]
fn throughput_loss_of_20_percent_is_detected_with_6_percent_noise() {
    let build_generator = |mean_rate: f64| {
        move |rng: &mut StdRng| build_saturated_run(mean_rate * sample_noise(rng, 0.06))
    };
    let failure_count =
        count_failed_comparisons(DEFAULT_TOLERANCE, build_generator(1e5), build_generator(8e4));
    assert!(failure_count >= 390);
}

#[test]
fn significant_change_must_exceed_tolerance_and_floor_ms() {
    let repeat_with_rate = |per_second| vec![build_saturated_run(per_second); 3];
    let compare_rate =
        |new| compare_runs(repeat_with_rate(1000.0), repeat_with_rate(new)).verdict();
    assert_eq!([950.0, 850.0, 2000.0].map(compare_rate), [Pass, Fail, Pass]);

    let repeat_with_latency =
        |millis| vec![build_load_run(1000.0, build_percentiles(millis, millis)); 3];
    let compare_latency =
        |new| compare_runs(repeat_with_latency(0.1), repeat_with_latency(new)).verdict();
    assert_eq!([0.9, 1.5].map(compare_latency), [Pass, Fail]);
}

#[test]
fn comparison_without_repeats_fails_only_on_large_change() {
    let compare_rate =
        |new| compare_runs([build_saturated_run(1000.0)], [build_saturated_run(new)]);
    assert_eq!(compare_rate(870.0).verdict(), Pass);
    let halved = compare_rate(500.0);
    assert_eq!(halved.verdict(), Fail);
    assert_contains_all(
        &render_text(&halved),
        &["shipping rate 1,000/s 500/s -50.0% ✗ regressed", "Without repeats", "✗ FAIL Regression"],
    );
}

#[test]
fn latency_at_saturation_is_not_tested() {
    let mut new = build_saturated_run(1000.0);
    new.subscriptions[0].latency_ms = build_percentiles(900.0, 2000.0);
    assert_eq!(compare_runs([build_saturated_run(1000.0)], [new]).verdict(), Pass);
}

#[test]
fn one_failed_repeat_is_a_regression_but_warnings_need_a_majority() {
    let build_run = |lease_verdict| {
        let mut run = build_saturated_run(1000.0);
        run.subscriptions[0].checks.insert(Check::Lease, build_check(lease_verdict));
        run
    };
    let build_failed_run = || add_message_loss(build_run(Pass));
    let get_verdict = |new: [Run; 3]| compare_runs([Pass; 3].map(build_run), new).verdict();
    assert_eq!(get_verdict([build_run(Pass), build_failed_run(), build_run(Pass)]), Fail);
    assert_eq!(get_verdict([Pass, Warn, Pass].map(build_run)), Pass);
    assert_eq!(get_verdict([Warn, Warn, Pass].map(build_run)), Fail);
    assert_eq!(get_verdict([NotExercised; 3].map(build_run)), Pass);
    assert_eq!(compare_runs([build_failed_run()], [build_failed_run()]).verdict(), Pass);
}

#[test]
fn worse_case_verdict_is_a_regression_unless_marked_flaky() {
    let get_verdict =
        |(base, new)| compare_runs([build_case("a.b", base)], [build_case("a.b", new)]).verdict();
    let changes = [(Pass, Warn), (Warn, Fail), (Fail, Fail), (Fail, Pass), (Pass, Inconclusive)];
    assert_eq!(changes.map(get_verdict), [Fail, Fail, Pass, Pass, Inconclusive]);

    let known_failures = vec![KnownFailure::from_status(KnownStatus::Flaky)];
    let flaky = Run { known_failures, ..build_case("a.b", Fail) };
    assert_eq!(compare_runs([build_case("a.b", Pass)], [flaky]).verdict(), Pass);
}

#[test]
fn incomparable_results_are_inconclusive() {
    let base = build_results([build_saturated_run(1000.0)]);
    let other_digest = Run { plan_digest: "other".into(), ..build_saturated_run(100.0) };
    let other_target = Run { target: "other".into(), ..build_saturated_run(1000.0) };
    for (new, expected_text) in [
        (build_results([other_digest]), "settings differ"),
        (build_results([other_target]), "no run has the same"),
        (Results { interrupted: true, ..base.clone() }, "interrupted"),
    ] {
        let comparison = Comparison::from_results(&base, &new, DEFAULT_TOLERANCE);
        assert_eq!(comparison.verdict(), Inconclusive);
        assert_contains_all(&render_text(&comparison), &[expected_text]);
    }
    assert_eq!(compare_runs([], []).verdict(), Inconclusive);
}

#[test]
fn targets_of_one_result_are_paired_by_variant() {
    let build_run = |target, delivery, per_second| {
        set_variant(build_saturated_run(per_second), target, delivery)
    };
    let results = build_results([
        build_run("old", "pull", 900.0),
        build_run("new", "push", 90.0),
        build_run("new", "pull", 2000.0),
        build_run("old", "push", 95.0),
    ]);
    let get_verdict = |base_target| {
        Comparison::from_targets(&results, base_target, DEFAULT_TOLERANCE)
            .map(|comparison| comparison.verdict())
    };
    assert_eq!(get_verdict("old").unwrap(), Pass);
    assert_eq!(get_verdict("new").unwrap(), Fail);
    assert!(get_verdict("olde").unwrap_err().to_string().ends_with("contain old and new"));
}

#[test]
fn capacity_result_is_comparable_only_with_capacity_result() {
    let build_search = |capacity| Results {
        capacity: Some(capacity),
        ..build_results([build_saturated_run(1.0)])
    };
    let capacity = Capacity { rate: 1000.0, ..Default::default() };
    let base = build_search(capacity.clone());
    for (new, expected) in [
        (build_search(Capacity { rate: 950.0, ..capacity.clone() }), Pass),
        (build_search(Capacity { rate: 0.0, ..capacity.clone() }), Fail),
        (build_search(Capacity { plan_digest: "other".into(), ..capacity.clone() }), Inconclusive),
        (build_search(Capacity { harness_limited: true, ..capacity.clone() }), Warn),
        (build_results([build_saturated_run(1.0)]), Inconclusive),
    ] {
        assert_eq!(Comparison::from_results(&base, &new, DEFAULT_TOLERANCE).verdict(), expected);
    }
    let limited = build_search(Capacity { harness_limited: true, ..capacity });
    let comparison = Comparison::from_results(&limited, &limited, DEFAULT_TOLERANCE);
    assert_eq!(comparison.verdict(), Inconclusive);
}
