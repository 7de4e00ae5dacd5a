use super::*;
use crate::outcome::{CheckResult, Consumer, Phases, PublisherResult};

const STEADY_BACKLOG: &[u64] = &[3, 9, 4, 12, 7, 15];
const GROWING_BACKLOG: &[u64] = &[100, 200, 300, 400, 500, 600];

/// Builds a run whose pull subscription receives 1,000/s, with one backlog value per second.
fn build_run(backlogs: &[u64], modify: impl FnOnce(&mut SubscriptionResult)) -> Run {
    let build_point = |(second, &backlog): (u32, &u64)| SubscriptionPoint {
        at: second.into(),
        seconds: 1.0,
        unique: 1000,
        backlog,
        ..Default::default()
    };
    let mut subscription = SubscriptionResult {
        consumer: Consumer { delivery: "pull".into(), clients: 1, ..Default::default() },
        timeline: (1..).zip(backlogs).map(build_point).collect(),
        ..Default::default()
    };
    modify(&mut subscription);
    let seconds = backlogs.len() as f64;
    let publisher = PublisherResult { requested_rate: Some(1000.0), ..Default::default() };
    Run {
        seconds,
        phases: Some(Phases { publishing_end: seconds, ..Default::default() }),
        publishers: [("shop".to_owned(), publisher)].into(),
        subscriptions: [("billing".to_owned(), subscription)].into(),
        ..Default::default()
    }
}

#[track_caller]
fn assert_hints(run: &Run, expected_prefixes: &[&str]) {
    let actual = generate_hints(run);
    assert_eq!(actual.len(), expected_prefixes.len(), "{actual:#?}");
    for (hint, prefix) in actual.iter().zip(expected_prefixes) {
        assert!(hint.finding.starts_with(prefix), "{hint:?}");
    }
}

#[test]
fn steady_run_has_no_hints() {
    assert_hints(&build_run(STEADY_BACKLOG, |result| result.latency_ms.sample_count = 6000), &[]);
}

#[test]
fn backlog_hint_requires_growth_in_every_third_of_the_run() {
    assert_hints(&build_run(GROWING_BACKLOG, |_| {}), &["The backlog of billing grew"]);
    assert_hints(&build_run(&[5, 5, 900, 1800, 2700, 5], |_| {}), &[]);
    assert_hints(&build_run(&[5, 5, 5, 5, 1000, 2000], |_| {}), &[]);
    assert_hints(&build_run(GROWING_BACKLOG, |result| result.consumer.start_seconds = 6.0), &[]);
    assert_hints(&build_run(GROWING_BACKLOG, |result| result.expired_leases = 600), &[]);
}

#[test]
fn handler_hint_requires_rate_near_concurrency_divided_by_work() {
    let mut run = build_run(STEADY_BACKLOG, |result| {
        result.consumer.concurrency = Some(10);
        result.consumer.max_outstanding = 1000;
        result.consumer.work_ms = 20.0;
        result.done_rate = 495.0;
    });
    run.publishers[0].requested_rate = None;
    assert_hints(&run, &["The handlers of billing"]);
    run.subscriptions[0].done_rate = 300.0;
    assert_hints(&run, &[]);
}

#[test]
fn filter_hint_requires_zero_matching_messages() {
    let passed = CheckResult { verdict: Verdict::Pass, ..Default::default() };
    let mut run =
        build_run(STEADY_BACKLOG, |result| result.checks = [(Check::Filter, passed)].into());
    assert_hints(&run, &["No message matched the filter of billing"]);
    run.subscriptions[0].unique = 1;
    assert_hints(&run, &[]);
}

#[test]
fn stream_limit_hint_requires_backlog_saturation_and_idle_harness() {
    let build_stream_run =
        |backlogs| build_run(backlogs, |result| result.consumer.delivery = "streaming-pull".into());
    let mut slow_publishing = build_stream_run(STEADY_BACKLOG);
    slow_publishing.publishers[0].requested_rate = None;
    assert_hints(&slow_publishing, &[]);
    let mut rate_limited = build_stream_run(&[2000; 6]);
    assert_hints(&rate_limited, &[]);
    rate_limited.publishers[0].requested_rate = None;
    assert_hints(&rate_limited, &["The single stream of billing"]);
    rate_limited.harness.cpu_seconds = rate_limited.seconds;
    assert_hints(&rate_limited, &[]);
}

#[test]
fn push_subscription_without_deliveries_has_hint() {
    let run = build_run(STEADY_BACKLOG, |result| {
        result.consumer.delivery = "push".into();
        result.missing = 9;
    });
    assert_hints(&run, &["No push request arrived for billing"]);
}

#[test]
fn push_backlog_with_idle_handlers_names_target_window() {
    let mut run = build_run(&[1000, 2000, 3000, 4000, 5000, 6000], |result| {
        result.consumer.delivery = "push".into();
        result.consumer.max_outstanding = 100;
        result.consumer.work_ms = 2.0;
        result.deliveries = 6000;
        result.peak_outstanding = 2;
    });
    assert_hints(&run, &["The target kept at most 2 push requests in flight for billing"]);
    run.subscriptions[0].consumer.work_ms = 0.0;
    assert_hints(&run, &["The backlog of billing grew throughout the run although"]);
    run.subscriptions[0].peak_outstanding = 100;
    assert_hints(&run, &["The backlog of billing grew throughout the run, so"]);
}

#[test]
fn harness_limit_unsent_messages_and_few_samples_each_have_hint() {
    let mut run = build_run(STEADY_BACKLOG, |result| result.latency_ms.sample_count = 999);
    run.harness.limited = true;
    run.publishers[0].unsent = 1;
    assert_hints(
        &run,
        &["The harness", "Scheduled messages of shop", "The p99.9 latency of billing"],
    );
}

#[test]
fn many_affected_subscriptions_produce_one_hint() {
    let mut run = build_run(GROWING_BACKLOG, |_| {});
    let subscription = run.subscriptions[0].clone();
    run.subscriptions.extend((1..1000).map(|index| (format!("s{index}"), subscription.clone())));
    assert_hints(&run, &["The backlog of billing, s1 and 998 more grew"]);
}
