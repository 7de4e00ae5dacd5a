//! Loads whose rates, latencies and recovery times follow from arithmetic.

use std::{sync::Arc, time::Duration};

use super::{case::Case, execute::run_shards, memory_network::MemoryNetwork};
use crate::{
    broker::ActivationLog,
    clock::run_on_virtual_time,
    outcome::{Run, Verdict, generate_hints},
    scenario::{self, Body},
};

const DELIVERY_MODES: [&str; 3] = ["pull", "streaming-pull", "push"];

fn build_case(top_level: &str, publisher: &str, subscription: &str) -> Case {
    Case::from_yaml(&format!(
        "{top_level}\npublishers: {{source: {{topic: events, message: {{size: 40B}}, {publisher}}}}}\n\
         subscriptions: {{worker: {{topic: events, {subscription}}}}}"
    ))
}

/// Each direction of each connection takes exactly `delay_millis`.
fn run_case(case: &Case, delay_millis: u64) -> Run {
    run_on_virtual_time(async {
        let network = MemoryNetwork::new(Duration::from_millis(delay_millis), Duration::ZERO, 0);
        run_shards(case, Arc::new(network), ActivationLog(Arc::new(|_| {})), |_| None).await
    })
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, relative_tolerance: f64) {
    assert!(
        (actual - expected).abs() <= expected * relative_tolerance,
        "{actual} is not within {relative_tolerance} of {expected}"
    );
}

#[test]
fn saturated_done_rate_is_concurrency_divided_by_work() {
    for delivery in DELIVERY_MODES {
        let subscription = format!("delivery: {delivery}, work: 200ms, concurrency: 10");
        let case = build_case(
            "duration: 6s\nwarmup: 2s",
            "rate: max, max_backlog: 100",
            &format!("{subscription}, flow_control: {{max_messages: 50}}"),
        );
        let worker = &run_case(&case, 1).subscriptions["worker"];
        assert_near(worker.done_rate, 50.0, 0.03);
        assert_near(worker.handler_utilization.unwrap(), 1.0, 0.01);
        assert_eq!(worker.backlog_recovery_ms, None);
        let is_within_limit = worker.peak_total_outstanding.unwrap() <= 50;
        assert_eq!(
            is_within_limit,
            worker.consumer.total_outstanding_limit().is_some(),
            "{delivery}"
        );
    }
}

#[test]
fn latency_is_network_delay_plus_work_and_does_not_lower_rates() {
    for delivery in ["streaming-pull", "push"] {
        let subscription = format!("delivery: {delivery}, work: 100ms, concurrency: 8");
        let run =
            run_case(&build_case("duration: 4s\nwarmup: 2s", "rate: 20/s", &subscription), 200);
        let source = &run.publishers["source"];
        let worker = &run.subscriptions["worker"];
        assert_near(source.latency_ms.percentiles.p50, 400.0, 0.02);
        assert_near(worker.latency_ms.percentiles.p50, 400.0, 0.02);
        assert_near(worker.done_ms.percentiles.p99, 500.0, 0.02);
        assert_eq!(worker.done_ms.sample_count, 40);
        for rate in [source.rate, source.bytes_per_second / 40.0, worker.rate, worker.done_rate] {
            assert_near(rate, 20.0, 0.001);
        }
        assert_near(worker.handler_utilization.unwrap(), 20.0 * 0.1 / 8.0, 0.02);
        assert_eq!(worker.backlog_recovery_ms, Some(0.0));
    }
}

#[test]
fn queueing_latency_grows_linearly_under_overload() {
    // Message n of 100 is scheduled at 20n ms and done at 40(n + 1) ms.
    let run = run_case(&build_case("duration: 2s", "rate: 50/s", "work: 40ms, concurrency: 1"), 1);
    let worker = &run.subscriptions["worker"];
    assert_near(worker.done_ms.percentiles.p50, 1020.0, 0.02);
    assert_near(worker.done_ms.percentiles.max, 2020.0, 0.02);
    assert_near(worker.done_rate, 25.0, 0.02);
    assert_near(worker.backlog_recovery_ms.unwrap(), 2000.0, 0.03);
}

#[test]
fn late_consumer_has_recovery_time_and_rate_but_no_backlog_hint() {
    // The handlers process 200/s, and 20/s are published for 10 s.
    for (start, delivery, expected_recovery_ms, expected_rate) in [
        (6, "streaming-pull", 120.0 / 0.18, 50.0),
        (6, "push", 120.0 / 0.18, 50.0),
        (10, "pull", 1000.0, 200.0),
        (15, "streaming-pull", 1000.0, 200.0),
    ] {
        let subscription =
            format!("start: {start}s, delivery: {delivery}, work: 10ms, concurrency: 2");
        let run = run_case(&build_case("duration: 10s", "rate: 20/s", &subscription), 1);
        let worker = &run.subscriptions["worker"];
        assert_near(worker.backlog_recovery_ms.unwrap(), expected_recovery_ms, 0.08);
        assert_near(worker.done_rate, expected_rate, 0.03);
        assert!(worker.rate >= worker.done_rate);
        let hints = generate_hints(&run);
        assert!(hints.iter().all(|hint| hint.finding.contains("p99.9")), "{hints:?}");
    }
}

#[test]
fn burst_has_recovery_time_and_metrics_for_each_stage() {
    let stages = "stages: [{name: night, to: 10/s, hold: 2s}, {name: peak, to: 100/s, hold: 2s}, \
                  {to: 10/s, hold: 4s}]";
    let subscription = "clients: 2, work: 40ms, concurrency: 1, flow_control: {max_messages: 3}, \
                        thresholds: [done.p99 < 60ms during night, done.p50 < 60ms during peak]";
    for shard_count in [1, 2] {
        let run = run_case(&Case { shard_count, ..build_case("", stages, subscription) }, 1);
        let published = &run.publishers["source"].stages["peak"];
        assert_eq!((published.window.from, published.window.to), (2.0, 4.0));
        assert_eq!((published.confirmed, published.requested_rate), (200, Some(100.0)));
        assert_near(published.rate, 100.0, 0.02);

        let worker = &run.subscriptions["worker"];
        assert_eq!((worker.stages["night"].unique, worker.stages["peak"].unique), (20, 200));
        assert_near(worker.stages["peak"].done_rate, 50.0, 0.06);
        assert_near(worker.stages["peak"].done_ms.percentiles.p50, 1040.0, 0.15);
        assert_near(worker.handler_utilization.unwrap(), 260.0 * 0.04 / 2.0 / 8.0, 0.03);
        let verdicts = Vec::from_iter(worker.thresholds.iter().map(|result| result.verdict));
        assert_eq!(verdicts, [Verdict::Pass, Verdict::Fail]);
        if shard_count == 1 {
            // A backlog of 100 clears at 50/s less 10/s.
            assert_near(worker.backlog_recovery_ms.unwrap(), 2500.0, 0.05);
        }
    }
}

#[test]
fn replicas_are_spread_over_interval_without_changing_rate() {
    let run = run_case(&build_case("duration: 4s\nreplicas: 16", "rate: 1/2s", ""), 1);
    let source = &run.publishers["source"];
    assert_eq!(source.confirmed, 32);
    assert_near(source.rate, 8.0, 0.001);
    assert!(source.timeline.iter().all(|point| point.confirmed <= 4), "{:?}", source.timeline);
}

#[test]
fn pull_vs_push_has_no_handler_time_at_saturation() {
    let cells = scenario::load_scenarios("pull-vs-push", &[]).unwrap();
    let is_saturating = |cell: &&scenario::LoadedScenario| matches!(&cell.scenario.body, Body::Load(load) if load.total_rate().is_none());
    let saturating_cells = cells.iter().filter(is_saturating);
    let work = saturating_cells.map(|cell| cell.scenario.subscriptions[0].mean_handler_duration());
    assert_eq!(Vec::from_iter(work), [Duration::ZERO; 3]);
}
