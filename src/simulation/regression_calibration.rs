//! Calibrates `compare` on runs whose true change follows from arithmetic.

use std::{sync::Arc, time::Duration};

use super::{case::Case, execute::run_shards, memory_network::MemoryNetwork};
use crate::{
    broker::ActivationLog,
    clock::run_on_virtual_time,
    compare::{Classification, Comparison, Tolerance},
    outcome::{Results, Verdict},
    report::tests::fixtures::build_results,
};

/// No message waits for another, so latency is the network's alone.
const LATENCY_SCENARIO: &str = "
duration: 2s
warmup: 500ms
publishers:
  checkout: {topic: orders, rate: 8/s, batch: {max_messages: 1}}
subscriptions:
  shipping: {topic: orders}";

/// Each message takes one round trip, and only one is in flight.
const THROUGHPUT_SCENARIO: &str = "
duration: 2s
warmup: 500ms
publishers:
  checkout: {topic: orders, rate: max, flow_control: {max_messages: 1}, batch: {max_messages: 1}}
subscriptions:
  shipping: {topic: orders}";

/// Runs three repeats on a network with a one-way delay of `delay_ms`.
fn run_repeats(yaml: &str, delay_ms: u64) -> Results {
    let case = Case::from_yaml(yaml);
    let delay = Duration::from_millis(delay_ms);
    build_results((0..3).map(|seed| {
        run_on_virtual_time(async {
            let network = Arc::new(MemoryNetwork::new(delay, Duration::ZERO, seed));
            run_shards(&case, network, ActivationLog(Arc::new(|_| {})), |_| None).await
        })
    }))
}

/// Compares delays of 20 ms and 21 ms, which is within the tolerance, and then 20 ms and 25 ms.
#[track_caller]
fn assert_calibrated(yaml: &str, metric_name: &str, expected_medians: [f64; 2]) {
    let base = run_repeats(yaml, 20);
    let compare_with = |delay_ms| {
        Comparison::from_results(&base, &run_repeats(yaml, delay_ms), Tolerance::DEFAULT)
    };
    assert_eq!(compare_with(21).verdict(), Verdict::Pass);
    let comparison = compare_with(25);
    assert_eq!(comparison.verdict(), Verdict::Fail);
    let changes = comparison.metric_changes.iter().filter(|change| change.name == metric_name);
    let changes = Vec::from_iter(changes);
    assert_eq!(changes.len(), 2);
    for change in changes {
        assert_eq!(change.classification, Classification::Regressed);
        for (actual, expected) in
            [change.base.median, change.new.median].iter().zip(expected_medians)
        {
            assert!(
                (actual / expected - 1.0).abs() < 0.05,
                "{}: {actual}, expected {expected}",
                change.title()
            );
        }
    }
}

#[test]
fn latency_regression_equals_added_round_trip_time() {
    assert_calibrated(LATENCY_SCENARIO, "latency.p50", [40.0, 50.0]);
}

#[test]
fn throughput_regression_equals_ratio_of_round_trip_times() {
    assert_calibrated(THROUGHPUT_SCENARIO, "rate", [25.0, 20.0]);
}
