//! Derives from the plan which times the metrics of each publisher and subscription cover.

use crate::{
    clock::Time,
    metrics::{MeasuredWindow, PublisherMetrics, StageRanges, SubscriptionMetrics, Timeline},
    outcome::{PublisherPoint, SubscriptionPoint},
    scenario::{Load, Publisher, StageScope, Subscription},
};

pub fn build_publisher_metrics(
    load: &Load,
    name: &str,
    timeline: Timeline<PublisherPoint>,
) -> PublisherMetrics {
    let window = MeasuredWindow {
        start: load.warmup.into(),
        end: get_window_end(load, &load.publishers[name]),
        consumer_start: Time::ZERO,
    };
    PublisherMetrics::new(window, list_stage_ranges(load, StageScope::Publisher(name)), timeline)
}

pub fn build_subscription_metrics(
    load: &Load,
    plan: &Subscription,
    endpoint_count: u32,
    timeline: Timeline<SubscriptionPoint>,
) -> SubscriptionMetrics {
    let ends = load.iter_topic_publishers(&plan.topic).map(|plan| get_window_end(load, plan));
    let window = MeasuredWindow {
        start: load.warmup.into(),
        end: ends.max().unwrap_or_default(),
        consumer_start: plan.start.into(),
    };
    let stages = list_stage_ranges(load, StageScope::Topic(&plan.topic));
    let mut metrics = SubscriptionMetrics::new(endpoint_count, window, stages, timeline);
    if plan.ordering {
        metrics.enable_key_latencies();
    }
    metrics.backlog_recovery.add_trigger(window.consumer_start);
    for publisher in load.iter_topic_publishers(&plan.topic) {
        for time in load.list_rate_decreases(publisher) {
            metrics.backlog_recovery.add_trigger(time.into());
        }
    }
    metrics
}

/// With `rate: max`, when a `count` is reached is not known in advance.
fn get_window_end(load: &Load, plan: &Publisher) -> Time {
    if plan.is_unthrottled() && plan.count.is_some() {
        return Time::NEVER;
    }
    load.compute_publisher_duration(plan).map_or(Time::NEVER, Time::from)
}

fn list_stage_ranges(load: &Load, scope: StageScope<'_>) -> StageRanges {
    let stages = load.list_named_stages(scope).into_iter();
    stages.map(|(name, range)| (name.to_owned(), range.start.into()..range.end.into())).collect()
}
