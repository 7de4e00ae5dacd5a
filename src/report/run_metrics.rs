//! Selects and aggregates the metrics of one run.

use std::cmp::Reverse;

use super::format::format_rate;
use crate::outcome::{Latency, PublisherResult, Run, SubscriptionPoint, SubscriptionResult};

/// Returns the total requested rate of all publishers, or `None` if any has `rate: max`.
pub fn sum_requested_rates(run: &Run) -> Option<f64> {
    run.publishers.values().map(|publisher| publisher.requested_rate).sum()
}

pub fn sum_published_rates(run: &Run) -> f64 {
    run.publishers.values().map(|publisher| publisher.rate).sum()
}

/// Returns the subscription named `selected_name`, or all subscriptions if it is `None`.
pub fn filter_subscriptions<'a>(
    run: &'a Run,
    selected_name: Option<&'a String>,
) -> impl Iterator<Item = &'a SubscriptionResult> {
    run.subscriptions
        .iter()
        .filter(move |(name, _)| selected_name.is_none_or(|selected| selected == *name))
        .map(|(_, subscription)| subscription)
}

/// Returns the publishers of the topic of `subscription_name`, or all publishers if it is `None`.
pub fn filter_publishers<'a>(
    run: &'a Run,
    subscription_name: Option<&'a String>,
) -> impl Iterator<Item = (&'a String, &'a PublisherResult)> {
    let subscription = subscription_name.and_then(|name| run.subscriptions.get(name));
    run.publishers.iter().filter(move |(_, publisher)| {
        subscription.is_none_or(|subscription| subscription.topic == publisher.topic)
    })
}

/// Returns whether any publisher has `rate: max`.
pub fn is_saturated(run: &Run) -> bool {
    sum_requested_rates(run).is_none()
}

/// For example `1,000/s` or `saturation`.
pub fn format_load(run: &Run) -> String {
    sum_requested_rates(run).map_or("saturation".to_owned(), format_rate)
}

/// The event at which a message is counted as delivered and its latency ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LatencyEndEvent {
    Received,
    /// Used when handlers have `work`. A pulled message waits for a handler after its receipt and a
    /// pushed message before it, so receipt latencies would not be comparable.
    Handled,
}

impl LatencyEndEvent {
    pub fn from_run(run: &Run) -> Self {
        Self::from_subscriptions(run.subscriptions.values())
    }

    pub fn from_subscriptions<'a>(
        subscriptions: impl IntoIterator<Item = &'a SubscriptionResult>,
    ) -> Self {
        if subscriptions.into_iter().any(has_work) { Self::Handled } else { Self::Received }
    }

    pub fn select_latency(self, subscription: &SubscriptionResult) -> &Latency {
        match self {
            Self::Received => &subscription.latency_ms,
            Self::Handled => &subscription.done_ms,
        }
    }

    pub fn select_rate(self, subscription: &SubscriptionResult) -> f64 {
        match self {
            Self::Received => subscription.rate,
            Self::Handled => subscription.done_rate,
        }
    }

    pub fn select_interval_latency(self, point: &SubscriptionPoint) -> &Latency {
        match self {
            Self::Received => &point.latency_ms,
            Self::Handled => &point.done_ms,
        }
    }

    pub fn select_interval_count(self, point: &SubscriptionPoint) -> u64 {
        match self {
            Self::Received => point.unique,
            Self::Handled => point.done,
        }
    }

    pub fn merge_latencies<'a>(
        self,
        subscriptions: impl Iterator<Item = &'a SubscriptionResult>,
    ) -> Latency {
        Latency::merge_all(subscriptions.map(|subscription| self.select_latency(subscription)))
    }

    /// The first part of the names of this latency's metrics, as in `done.p99`.
    pub fn metric_prefix(self) -> &'static str {
        match self {
            Self::Received => "latency",
            Self::Handled => "done",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Received => "received",
            Self::Handled => "handled",
        }
    }
}

pub fn has_work(subscription: &SubscriptionResult) -> bool {
    subscription.consumer.work_ms > 0.0
}

/// Returns the subscriptions in scenario order or, if there are more than `max_count`, those with
/// the worst verdicts and then the highest p99.
pub fn select_subscriptions(run: &Run, max_count: usize) -> Vec<(&String, &SubscriptionResult)> {
    let mut subscriptions: Vec<_> = run.subscriptions.iter().collect();
    if subscriptions.len() > max_count {
        let end_event = LatencyEndEvent::from_run(run);
        subscriptions.sort_by_cached_key(|(_, subscription)| {
            let check_verdicts = subscription.checks.values().map(|check| check.verdict);
            let threshold_verdicts = subscription.thresholds.iter().map(|result| result.verdict);
            let p99_micros = end_event.select_latency(subscription).percentiles.p99 * 1000.0;
            Reverse((check_verdicts.chain(threshold_verdicts).max(), p99_micros as u64))
        });
        subscriptions.truncate(max_count);
    }
    subscriptions
}
