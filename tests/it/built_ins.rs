//! Each built-in scenario demonstrates the behavior in its description. These tests assert what the
//! scenario's own thresholds do not.

use pubsub_bench::outcome::{Check, Run, SubscriptionPoint, Verdict};

use crate::support::{CliRunner, map_concurrently};

fn run_expecting_pass(name: &str) -> Run {
    let runner = CliRunner::new();
    let output =
        runner.run_binary(&["run", name, "--seed", "1", "--out", "out"]).assert_exit_code(0);
    assert!(
        runner.resolve_path("out/plots").read_dir().unwrap().count() >= 3,
        "{name} has fewer than 3 plots"
    );
    output.single_run().clone()
}

fn has_passed_check(run: &Run, subscription: &str, check: Check) -> bool {
    run.subscriptions[subscription].checks[&check].verdict == Verdict::Pass
}

#[test]
fn basic_scenarios_produce_expected_delivery_counts() {
    let [quickstart, fan_out, flow, deadline, retries, competing] = map_concurrently(
        [
            "quickstart",
            "fan-out",
            "flow-control",
            "ack-deadline",
            "push-retries",
            "competing-consumers",
        ],
        run_expecting_pass,
    );

    let shipping = &quickstart.subscriptions["shipping"];
    assert_eq!((shipping.unique, shipping.nacks), (10_000, quickstart.faults[0].fired_count));
    assert!(
        fan_out.subscriptions.values().all(|result| result.unique == 1000 && result.missing == 0)
    );
    assert_eq!(
        flow.subscriptions.values().map(|result| result.peak_in_progress).collect::<Vec<_>>(),
        [3, 10]
    );
    assert!(has_passed_check(&flow, "narrow", Check::FlowControl));
    let no_ack = &deadline.subscriptions["forgetful"];
    assert_eq!((no_ack.deliveries, no_ack.redeliveries, no_ack.expired_leases), (2, 1, 1));
    let statuses: Vec<_> = retries.subscriptions["flaky"]
        .push_responses
        .iter()
        .map(|(code, &count)| (code.as_str(), count))
        .collect();
    assert_eq!(statuses, [("204", 1), ("400", 1), ("429", 1), ("500", 1), ("503", 1)]);
    let delivery_counts = &competing.subscriptions["workers"].deliveries_by_client;
    assert!(
        delivery_counts.len() == 3 && delivery_counts.iter().all(|&count| count > 0),
        "{delivery_counts:?}"
    );
}

#[test]
fn slow_consumer_scenarios_build_and_drain_backlogs() {
    let [slow, late, handlers, hot] = map_concurrently(
        ["slow-consumer", "late-consumer", "slow-handlers", "hot-keys"],
        run_expecting_pass,
    );

    let timeline = &slow.subscriptions["archive"].timeline;
    let rises_and_falls = |metric: fn(&SubscriptionPoint) -> f64| {
        let peak = timeline.iter().map(metric).fold(0.0, f64::max);
        metric(&timeline[0]) < peak / 2.0 && metric(timeline.last().unwrap()) == 0.0
    };
    assert!(
        rises_and_falls(|point| point.backlog as f64)
            && rises_and_falls(|point| point.oldest_unacked_ms)
    );

    let count_received_in_first_10s = |name: &str| -> u64 {
        late.subscriptions[name]
            .timeline
            .iter()
            .filter(|point| point.at < 10.0)
            .map(|point| point.unique)
            .sum()
    };
    assert!(
        count_received_in_first_10s("alerts") > 0 && count_received_in_first_10s("nightly") == 0
    );
    assert_eq!(handlers.subscriptions["transcoder"].redeliveries, 0);

    let mut slowest: Vec<_> =
        hot.subscriptions["indexer"].slowest_keys[..3].iter().map(|entry| &entry.key).collect();
    slowest.sort();
    assert_eq!(slowest, ["tenants-0", "tenants-1", "tenants-2"]);
}

#[test]
fn ordering_dead_letter_exactly_once_and_filter_scenarios_pass_their_checks() {
    let [ordering, dead_letter, ordered_dead_letter, exactly_once, filter] = map_concurrently(
        ["ordering", "dead-letter", "ordered-dead-letter", "exactly-once", "filter"],
        run_expecting_pass,
    );

    assert!(
        has_passed_check(&ordering, "balances", Check::Ordering)
            && ordering.subscriptions["balances"].redeliveries > 0
    );
    assert_eq!(
        dead_letter.subscriptions["converter"].dead_lettered,
        dead_letter.faults[0].fired_count
    );
    let projector = &ordered_dead_letter.subscriptions["projector"];
    assert_eq!(
        (projector.unique, projector.dead_lettered),
        (300, ordered_dead_letter.faults[0].fired_count)
    );
    assert!(
        has_passed_check(&exactly_once, "settlement", Check::ExactlyOnce)
            && exactly_once.subscriptions["settlement"].publish_copies > 0
    );
    assert!(has_passed_check(&filter, "european-payments", Check::Filter));
    assert!(
        (500..850).contains(&filter.subscriptions["european-payments"].unique),
        "two ninths of 3,000 match"
    );
}

#[test]
fn large_message_and_fault_scenarios_deliver_all_messages() {
    let [large, churn, chaos] =
        map_concurrently(["large-messages", "stream-churn", "chaos"], run_expecting_pass);

    assert_eq!(
        (large.publishers["burst"].confirmed, large.subscriptions["reader"].missing),
        (100, 0)
    );
    let listener = &churn.subscriptions["listener"];
    assert!(
        listener.unique == 2500 && listener.reconnects >= 50,
        "{} {}",
        listener.unique,
        listener.reconnects
    );
    assert!(churn.target_usage.unwrap().idle_cpu_percent.is_some());
    assert!(!chaos.faults.is_empty());
    assert!(chaos.faults.iter().all(|fault| fault.fired_count > 0));
}

#[test]
fn burst_scenario_measures_recovery_and_each_stage() {
    let run = run_expecting_pass("burst");
    let worker = &run.subscriptions["worker"];
    let counts: Vec<_> = worker.stages.values().map(|stage| stage.unique).collect();
    assert_eq!(counts, [600, 10_000, 1000]);
    // The handlers alone take 2.2 s, and a slow machine can only add to that.
    assert!(worker.backlog_recovery_ms.unwrap() >= 2000.0, "{:?}", worker.backlog_recovery_ms);
}

#[test]
fn throughput_scenario_delivers_all_messages_within_max_backlog() {
    let runner = CliRunner::new();
    let output = runner
        .run_binary(&["run", "throughput", "--set", "duration=2s", "--out", "out"])
        .assert_exit_code(0);
    let publisher = &output.single_run().publishers["flood"];
    let subscription = &output.single_run().subscriptions["sink"];
    assert!(publisher.confirmed > 0 && publisher.requested_rate.is_none());
    assert_eq!(subscription.unique, publisher.confirmed);
    assert!(subscription.peak_backlog <= 4000);
}
