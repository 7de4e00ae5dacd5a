//! The text of the terminal summary for each kind of result.

use super::{assert_contains_all, fixtures::*, render_summary_text};
use crate::outcome::{Verdict::*, *};

#[test]
fn passing_summary_is_short_and_ends_with_verdict() {
    let text =
        render_summary_text(&build_results([build_load_run(998.0, build_percentiles(0.25, 1.5))]));
    assert_contains_all(
        &text,
        &["checkout publish 2,994 1,000/s 998/s 0.25 ms 1.5 ms", "shipping ✓ at-least-once"],
    );
    assert!(text.ends_with("✓ PASS  orders on reference: 2,994 messages, all checks passed\n"));
    assert!(
        text.lines().count() <= 12 && !text.contains("saturation") && !text.contains("handled")
    );
}

#[test]
fn pass_reason_mentions_unexercised_checks_and_unmerged_shards() {
    let mut run = build_load_run(1000.0, generate_latency(1.0));
    run.subscriptions[0].checks.insert(Check::Lease, build_check(NotExercised));
    assert_contains_all(
        &render_summary_text(&build_results([run.clone()])),
        &["shipping ✓ at-least-once (not exercised: lease)\n", "all exercised checks passed"],
    );
    run.sharding = Some(Sharding { count: 3, present: vec![1] });
    assert_contains_all(
        &render_summary_text(&build_results([run])),
        &["merge the shards for a verdict"],
    );
}

#[test]
fn check_counts_are_shown_only_if_messages_were_excluded() {
    let render_with_excluded = |count| {
        let mut run = build_load_run(1000.0, generate_latency(1.0));
        let check = run.subscriptions[0].checks.get_mut(&Check::AtLeastOnce).unwrap();
        check.checked_count = Some(2880);
        check.excluded_count = Some(count);
        check.exclusions = vec![ExclusionCount { reason: "network-fault".into(), count }];
        render_summary_text(&build_results([run]))
    };
    assert_contains_all(
        &render_with_excluded(120),
        &["at-least-once on shipping 2,880 120 network-fault ×120"],
    );
    assert!(!render_with_excluded(0).contains("2,880"));
}

#[test]
fn failure_includes_evidence_and_reproduction_command() {
    let text = render_summary_text(&build_results([add_message_loss(build_load_run(
        1000.0,
        generate_latency(1.0),
    ))]));
    let evidence = "│ checkout#17\n │ 1.250 s publish confirmed";
    assert_contains_all(
        &text,
        &[
            "2 messages were not received",
            evidence,
            "To reproduce: pubsub-bench run orders --seed 7",
        ],
    );
    assert_contains_all(&text, &["✗ FAIL orders on reference: at-least-once on shipping failed"]);
}

#[test]
fn summary_shows_work_saturation_faults_and_shards() {
    let mut run = build_saturated_run(5000.0);
    run.subscriptions[0].consumer.work_ms = 2.0;
    run.subscriptions[0].done_rate = 4000.0;
    run.subscriptions[0].done_ms = build_percentiles(70.0, 120.0);
    run.sharding = Some(Sharding { count: 3, present: vec![0, 1, 2] });
    let windows = vec![Window { from: 1.0, to: 2.0 }];
    run.faults.push(FaultResult {
        owner: "target".into(),
        fault: "freeze".into(),
        fired_count: 1,
        windows,
        recovery_ms: Some(35.0),
    });
    let phrases = [
        "handled 4,000/s 70 ms",
        "at saturation",
        "both sent and received",
        "freeze target 1 35 ms 1 to 2 s",
    ];
    assert_contains_all(&render_summary_text(&build_results([run])), &phrases);
}

#[test]
fn slow_ordering_keys_are_listed_unless_a_stall_delayed_all_keys() {
    let render_with_keys = |max_latencies: [f64; 4], stall_ms| {
        let mut run = build_load_run(1000.0, generate_latency(1.0));
        run.subscriptions[0].longest_stall_ms = stall_ms;
        run.subscriptions[0].done_ms = build_percentiles(30.0, 4000.0);
        let build_key =
            |(key, worst_done_ms): (&str, f64)| SlowKey { key: key.into(), worst_done_ms };
        run.subscriptions[0].slowest_keys =
            ["a", "b", "c", "d"].into_iter().zip(max_latencies).map(build_key).collect();
        render_summary_text(&build_results([run]))
    };
    assert_contains_all(
        &render_with_keys([5000.0, 4200.0, 90.0, 80.0], 30.0),
        &["Slow ordering keys on shipping: a (5 s) and b (4.2 s);"],
    );
    let all_slow = [2100.0, 2090.0, 2050.0, 2000.0];
    assert!(render_with_keys(all_slow, 30.0).contains("Slow ordering keys"));
    assert!(!render_with_keys(all_slow, 2000.0).contains("Slow ordering keys"));
}

#[test]
fn failed_threshold_that_rounds_to_its_bound_is_qualified() {
    let mut run = build_load_run(999.9, generate_latency(1.0));
    let threshold = ThresholdResult {
        rule: "rate >= 1000/s".into(),
        metric: "rate".into(),
        bound: 1000.0,
        actual: Some(999.9),
        verdict: Fail,
    };
    run.subscriptions[0].thresholds.push(threshold);
    assert_contains_all(
        &render_summary_text(&build_results([Run { verdict: Fail, ..run }])),
        &["rate was just under 1,000/s"],
    );
}

#[test]
fn conformance_summary_shows_scores_and_failed_steps() {
    let passing = (0..12).map(|index| build_case(&format!("topic.{index}"), Pass));
    let mut known = build_case("ack.known", Fail);
    known.known_failures.push(KnownFailure::from_status(KnownStatus::Expected));
    let text = render_summary_text(&build_results(passing.chain([
        build_case("ack.nack", Fail),
        build_case("ack.rest", Skipped),
        known,
    ])));
    assert_contains_all(
        &text,
        &[
            "topic ✓ 12/12",
            "ack ✗ 0/2 2 fail, 1 skipped",
            "all ✗ 12/14",
            "1 known failure: ack.known",
        ],
    );
    assert_contains_all(
        &text,
        &["ack.nack.yaml:9", "expected message a\n actual nothing in 5 s", "2 fail (1 known)"],
    );
    assert!(!text.contains("ack.known.yaml"));
}

#[test]
fn passing_known_failure_is_reported_as_verdict_reason() {
    let mut run = build_load_run(1000.0, generate_latency(1.0));
    run.known_failures.push(KnownFailure {
        check: Some("at-least-once".into()),
        ..KnownFailure::from_status(KnownStatus::NowPasses)
    });
    assert_contains_all(
        &render_summary_text(&build_results([run])),
        &[
            "Remove it from the --known-failures file",
            "FAIL orders on reference: a known failure now passes",
        ],
    );
}

#[test]
fn cases_aborted_for_the_same_reason_are_merged_into_one_note() {
    let build_aborted_case = |index| Run {
        reasons: vec!["the target is unreachable".into()],
        ..build_case(&format!("ack.{index}"), Inconclusive)
    };
    let text = render_summary_text(&build_results((0..100).map(build_aborted_case)));
    assert_contains_all(&text, &["100 runs on reference"]);
    assert_eq!(text.matches("the target is unreachable").count(), 1);
}

#[test]
fn capacity_conclusion_states_sustained_and_failed_rates() {
    let build_trial = |asked_rate, failure_reason: Option<&str>| Trial {
        requested_rate: asked_rate,
        achieved_rate: asked_rate,
        latency_ms: build_percentiles(1.0, 8.0).percentiles,
        failure_reason: failure_reason.map(Into::into),
        ..Trial::default()
    };
    let trials = vec![
        build_trial(1000.0, None),
        build_trial(4000.0, Some("it crashed")),
        build_trial(2000.0, Some("the backlog grew")),
    ];
    let render_search = |rate, harness_limited| {
        let capacity =
            Some(Capacity { rate, harness_limited, trials: trials.clone(), ..Capacity::default() });
        render_summary_text(&Results {
            capacity,
            ..build_results([build_load_run(1000.0, generate_latency(1.0))])
        })
    };
    assert_contains_all(
        &render_search(1000.0, false),
        &["sustains 1,000/s, with a p99 of 8 ms. It failed at 2,000/s: the backlog grew."],
    );
    assert_contains_all(
        &render_search(1000.0, true),
        &["sustains 1,000/s or more", "The harness was the bottleneck"],
    );
    assert_contains_all(&render_search(0.0, false), &["No rate was confirmed"]);
}
