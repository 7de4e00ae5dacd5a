//! Each fault has its documented effect, and the metrics show it.
//!
//! Load on the machine can only add delay, so latencies have only lower bounds.

use pubsub_bench::outcome::{Check, Run, Verdict};

use crate::support::{CliRunner, CommandOutput, build_scenario, map_concurrently, run_yaml};

fn run_on_reference(publisher: &str, subscription: &str, top_level_lines: &str) -> CommandOutput {
    run_yaml(&build_scenario(publisher, subscription, top_level_lines), &["--target", "reference"])
}

#[track_caller]
fn run_expecting_pass(publisher: &str, subscription: &str, top_level_lines: &str) -> Run {
    let output = run_on_reference(publisher, subscription, top_level_lines);
    output.assert_exit_code(0).single_run().clone()
}

#[test]
fn latency_fault_adds_its_delay_to_measured_latency() {
    let run = run_expecting_pass(
        "count: 200, rate: 200/s, faults: [latency: {delay: 50ms}]",
        "faults: [latency: {delay: 100ms}]",
        "",
    );
    assert!(run.publishers["checkout"].latency_ms.percentiles.p50 >= 100.0);
    assert!(run.subscriptions["shipping"].latency_ms.percentiles.p50 >= 150.0);
}

/// A quarter of the messages are scheduled during the stall, so the slowest tenth wait at least
/// 1.2 s, although flow control lets only five of them be sent in that time.
#[test]
fn stall_is_measured_without_coordinated_omission() {
    let run = run_expecting_pass(
        "rate: 200/s, flow_control: {max_messages: 5}",
        "clients: 1",
        "duration: 8s\nfaults: [freeze: {at: 3s, for: 2s}]",
    );
    let publisher = &run.publishers["checkout"];
    let subscription = &run.subscriptions["shipping"];
    assert_eq!(publisher.confirmed, 1600);
    for latency in [&publisher.latency_ms, &subscription.latency_ms] {
        assert!(latency.percentiles.p90 >= 1100.0, "{latency:?}");
    }
    assert!(publisher.service_ms.percentiles.p90 < publisher.latency_ms.percentiles.p90);
    assert!(subscription.longest_stall_ms >= 1500.0);
    let fault = &run.faults[0];
    assert_eq!((fault.fired_count, fault.windows[0].from, fault.windows[0].to), (1, 3.0, 5.0));
    assert!(fault.recovery_ms.is_some());
}

/// The last of the four messages is scheduled at 1.5 s.
#[test]
fn rate_is_computed_over_the_whole_schedule() {
    let run = run_expecting_pass("rate: 2/s", "clients: 1", "duration: 2s");
    for rate in [run.publishers["checkout"].rate, run.subscriptions["shipping"].rate] {
        assert!(rate > 0.0 && rate <= 2.0, "{rate}");
    }
}

#[test]
fn unwrapped_push_may_omit_attributes_that_are_not_valid_headers() {
    let publisher =
        "count: 5, message: {size: 0B, attributes: {Host: a, Tier: gold, naïve: é, empty: ''}}";
    run_on_reference(publisher, "delivery: push-unwrapped", "")
        .assert_exit_code(0)
        .assert_check_verdict(Check::Integrity, Verdict::Pass);
}

#[test]
fn bandwidth_fault_limits_throughput() {
    let run =
        run_expecting_pass("count: 200, rate: max", "faults: [bandwidth: {rate: 100KiB/s}]", "");
    assert!(run.subscriptions["shipping"].latency_ms.percentiles.max >= 1900.0);
}

#[test]
fn consumers_recover_from_each_interruption_in_each_delivery_mode() {
    map_concurrently(["pull", "streaming-pull", "push"], |delivery| {
        map_concurrently(["down", "blackhole", "pause", "crash"], |fault| {
            let settings =
                format!("delivery: {delivery}, work: 50ms, faults: [{fault}: {{at: 1s, for: 1s}}]");
            let run = run_expecting_pass("rate: 50/s", &settings, "duration: 3s");
            let subscription = &run.subscriptions["shipping"];
            assert_eq!((subscription.unique, run.faults[0].fired_count), (150, 1), "{settings}");
            assert!(subscription.done_ms.percentiles.max >= 500.0, "no delay with {settings}");
        })
    });
}

#[test]
fn messages_with_expired_leases_are_redelivered() {
    let all_settings = [
        "faults: [late-ack: {share: 20%}]",
        "delivery: pull, faults: [no-ack: {share: 20%}]",
        "delivery: push, faults: [hang: {share: 20%}]",
    ];
    map_concurrently(all_settings, |settings| {
        let run = run_expecting_pass("count: 40", settings, "seed: 1");
        let result = &run.subscriptions["shipping"];
        let selected_count = run.faults[0].fired_count;
        assert!(selected_count > 0 && result.redeliveries >= selected_count, "{settings}");
        assert_eq!(result.expired_leases, selected_count, "{settings}");
    });
}

#[test]
fn drain_timeout_restarts_with_each_attempt_of_a_poison_message() {
    let settings = "dead_letter: {max_attempts: 20}, faults: [poison: {share: 100%}], \
                    retry: {min_backoff: 300ms, max_backoff: 300ms}";
    let run = run_expecting_pass("count: 3", settings, "drain: 4s");
    assert_eq!(run.subscriptions["shipping"].dead_lettered, 3);
}

#[test]
fn dead_letters_caused_by_unreachable_push_endpoint_are_not_violations() {
    let settings = "delivery: push, dead_letter: {max_attempts: 5}, faults: [down: {at: 0s, for: 4s}], \
                    retry: {min_backoff: 100ms, max_backoff: 100ms}";
    let run = run_expecting_pass("count: 10, rate: 10/s", settings, "");
    assert!(run.subscriptions["shipping"].dead_lettered > 0);
}

#[test]
fn lost_publish_response_causes_a_publish_copy_and_no_redelivery() {
    let publisher = "count: 100, batch: {max_messages: 1}, faults: [lose-reply: {share: 20%}]";
    let run = run_expecting_pass(publisher, "clients: 1", "seed: 1\nidle: 1s");
    let result = &run.subscriptions["shipping"];
    let selected_count = run.faults[0].fired_count;
    assert_eq!(
        (result.unique, result.publish_copies, result.redeliveries),
        (100, selected_count, 0)
    );
    assert_eq!(run.publishers["checkout"].retries, selected_count);
}

#[test]
fn seed_determines_the_messages_that_a_fault_selects() {
    let count_selected = |seed: u64, rate: &str| {
        let run = run_expecting_pass(
            &format!("count: 1000, rate: {rate}"),
            "faults: [nack: {share: 30%}]",
            &format!("seed: {seed}"),
        );
        run.faults[0].fired_count
    };
    let selected_count = count_selected(1, "max");
    assert_eq!(count_selected(1, "2000/s"), selected_count);
    assert_ne!(count_selected(2, "max"), selected_count);
}

#[test]
fn kill_fault_loses_the_backlog_and_the_run_continues() {
    let top_level_lines = "duration: 5s\ndrain: 3s\nfaults: [kill: {at: 2s}]";
    let output = run_on_reference("rate: 100/s", "start: 3s", top_level_lines).assert_exit_code(1);
    output.assert_check_verdict(Check::AtLeastOnce, Verdict::Fail);
    let result = output.shipping_result();
    assert!(result.missing > 0 && result.unique > 0, "{}", output.combined_text());
    assert_eq!(
        result.missing + result.unique,
        output.single_run().publishers["checkout"].confirmed
    );
}

#[test]
fn fault_that_never_fires_makes_the_run_inconclusive() {
    for fault in ["reset: {at: 1h}", "nack: {share: 0.0001%}"] {
        run_on_reference("count: 10", &format!("faults: [{fault}]"), "seed: 1")
            .assert_exit_code(3)
            .assert_output_contains("never fired");
    }
}

#[test]
fn ordering_is_not_exercised_without_ordering_keys() {
    run_on_reference("count: 10", "ordering: true", "")
        .assert_exit_code(0)
        .assert_check_verdict(Check::Ordering, Verdict::NotExercised);
}

#[test]
fn threshold_determines_the_exit_code() {
    run_on_reference("count: 10", "thresholds: [unique = 10]", "").assert_exit_code(0);
    run_on_reference("count: 10", "thresholds: [unique > 10]", "")
        .assert_exit_code(1)
        .assert_output_contains("unique > 10");
    run_on_reference("count: 10", "delivery: push, thresholds: [ack.p99 < 1s]", "")
        .assert_exit_code(3);
}

#[cfg(unix)]
#[test]
fn exec_fault_runs_start_and_stop_commands() {
    let runner = CliRunner::new();
    let top_level_lines = "
duration: 2s
faults: [exec: {start: echo start >> log, stop: echo stop >> log, at: 500ms, for: 200ms}]";
    let yaml = build_scenario("rate: 10/s", "clients: 1", top_level_lines);
    runner.run_scenario(&yaml, &["--target", "reference", "--allow-exec"]).assert_exit_code(0);
    assert_eq!(runner.read_file("log"), "start\nstop\n");
}
