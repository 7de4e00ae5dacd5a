//! How each metric is combined across shards, and across consecutive intervals of a timeline.
//!
//! `impl_merge!` destructures its type, so a new field does not compile until it has a rule here.

use indexmap::IndexMap;

use super::timeline::{TimelinePoint, combine_timelines};
use crate::outcome::{
    Consumer, CountsByName, FaultResult, Harness, Latency, PublisherPoint, PublisherResult,
    PublisherStage, SlowKey, SubscriptionPoint, SubscriptionResult, SubscriptionStage, UsagePoint,
};

pub const MAX_SLOW_KEY_COUNT: usize = 5;

pub trait Merge {
    /// Adds the metrics of another shard.
    fn merge_from(&mut self, other: Self);
}

/// Implements [`Merge`] from one function for each field. The optional last function runs first,
/// for a field whose rule depends on other fields.
macro_rules! impl_merge {
    ($type:ident { $($($field:ident),+ => $rule:expr;)* } $(, $merge_dependent:expr)?) => {
        impl Merge for $type {
            fn merge_from(&mut self, other: Self) {
                $($merge_dependent(self, &other);)?
                let Self { $($($field,)+)* } = other;
                $($($rule(&mut self.$field, $field);)+)*
            }
        }
    };
}

impl_merge!(PublisherResult {
    topic, thresholds => keep_first;
    clients, confirmed, unknown, rejected, unsent, requests, retries => add_value;
    rate, bytes_per_second => add_value;
    requested_rate => add_optional;
    latency_ms, service_ms, send_lag_ms, errors, timeline => Merge::merge_from;
    stages => merge_by_name;
});

impl_merge!(PublisherStage {
    window => keep_first;
    confirmed, rate, bytes_per_second => add_value;
    requested_rate => add_optional;
    latency_ms, service_ms, send_lag_ms => Merge::merge_from;
});

impl_merge!(SubscriptionStage {
    window => keep_first;
    unique, rate, done_rate => add_value;
    latency_ms, done_ms => Merge::merge_from;
});

// The message counts and the checks are then replaced from the merged check summaries.
impl_merge!(SubscriptionResult {
    topic, checks, thresholds, handler_utilization, backlog_recovery_ms => keep_first;
    deliveries, unique, missing, dead_lettered, redeliveries, publish_copies => add_value;
    rate, done_rate, nacks, expired_leases, reconnects => add_value;
    peak_in_progress, peak_outstanding, peak_backlog, oldest_unacked_ms => keep_maximum;
    longest_stall_ms => keep_maximum;
    peak_total_outstanding => add_optional;
    stages => merge_by_name;
    deliveries_by_client => Vec::extend;
    slowest_keys => keep_slowest_keys;
    consumer, latency_ms, done_ms, ack_ms, push_responses, errors, timeline => Merge::merge_from;
}, merge_handler_utilization);

/// The mean over the shards, weighted by their clients.
fn merge_handler_utilization(merged: &mut SubscriptionResult, other: &SubscriptionResult) {
    let weight = f64::from(merged.consumer.clients);
    let other_weight = f64::from(other.consumer.clients);
    if let Some(other_utilization) = other.handler_utilization {
        let utilization = merged.handler_utilization.unwrap_or(0.0);
        let weighted_sum = utilization * weight + other_utilization * other_weight;
        merged.handler_utilization = Some(weighted_sum / (weight + other_weight));
    }
}

impl_merge!(Consumer {
    clients => add_value;
    delivery, concurrency, max_outstanding, work_ms, start_seconds => keep_first;
});

impl_merge!(Harness {
    cpu_seconds, threads, cores => add_value;
    peak_rss_bytes, limited, stalled_seconds => keep_maximum;
    messages_per_cpu_second => keep_first;
});

impl_merge!(FaultResult {
    owner, fault, windows => keep_first;
    fired_count => add_value;
    recovery_ms => keep_maximum;
});

impl_merge!(PublisherPoint {
    at, seconds => keep_first;
    confirmed => add_value;
    latency_ms, errors => Merge::merge_from;
});

impl_merge!(SubscriptionPoint {
    at, seconds => keep_first;
    confirmed, unique, done, redeliveries, expired_leases, dead_lettered => add_value;
    backlog, awaiting_redelivery, outstanding => add_value;
    oldest_unacked_ms => keep_maximum;
    latency_ms, done_ms, push_responses, errors => Merge::merge_from;
});

impl Merge for Latency {
    fn merge_from(&mut self, other: Self) {
        Latency::merge(self, &other);
    }
}

impl Merge for CountsByName {
    fn merge_from(&mut self, other: Self) {
        for (name, count) in other {
            *self.entry(name).or_default() += count;
        }
    }
}

impl<P: TimelinePoint + Merge> Merge for Vec<P> {
    fn merge_from(&mut self, other: Self) {
        *self = combine_timelines([std::mem::take(self), other], P::merge_from);
    }
}

pub fn merge_by_name<T: Merge>(merged: &mut IndexMap<String, T>, other: IndexMap<String, T>) {
    for (name, value) in other {
        match merged.get_mut(&name) {
            Some(existing) => existing.merge_from(value),
            None => drop(merged.insert(name, value)),
        }
    }
}

fn keep_first<T>(_: &mut T, _: T) {}

fn add_value<T: std::ops::AddAssign>(total: &mut T, value: T) {
    *total += value;
}

fn add_optional<T: std::ops::Add<Output = T> + Copy>(total: &mut Option<T>, value: Option<T>) {
    *total = total.zip(value).map(|(total, value)| total + value);
}

fn keep_maximum<T: PartialOrd>(maximum: &mut T, value: T) {
    if value > *maximum {
        *maximum = value;
    }
}

fn keep_slowest_keys(keys: &mut Vec<SlowKey>, other: Vec<SlowKey>) {
    keys.extend(other);
    keys.sort_by(|left, right| right.worst_done_ms.total_cmp(&left.worst_done_ms));
    keys.truncate(MAX_SLOW_KEY_COUNT);
}

impl TimelinePoint for PublisherPoint {
    fn span(&self) -> (f64, f64) {
        (self.at, self.seconds)
    }

    fn extend(&mut self, next: Self) {
        self.at = next.at;
        self.seconds += next.seconds;
        self.merge_from(next);
    }
}

impl TimelinePoint for SubscriptionPoint {
    fn span(&self) -> (f64, f64) {
        (self.at, self.seconds)
    }

    fn extend(&mut self, next: Self) {
        self.at = next.at;
        self.seconds += next.seconds;
        // Gauges take the later value, so they are cleared before the counts are added.
        self.backlog = 0;
        self.awaiting_redelivery = 0;
        self.outstanding = 0;
        self.oldest_unacked_ms = 0.0;
        self.merge_from(next);
    }
}

impl TimelinePoint for UsagePoint {
    fn span(&self) -> (f64, f64) {
        (self.at, self.seconds)
    }

    fn extend(&mut self, next: Self) {
        let seconds = self.seconds + next.seconds;
        let cpu_percent =
            (self.cpu_percent * self.seconds + next.cpu_percent * next.seconds) / seconds;
        *self = Self {
            at: next.at,
            seconds,
            cpu_percent,
            rss_bytes: self.rss_bytes.max(next.rss_bytes),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Timeline;

    /// `point_count` points of 0.25 s with 10 messages each.
    fn build_timeline(point_count: u32, max_point_count: usize) -> Vec<PublisherPoint> {
        let mut timeline = Timeline::new(0.25, max_point_count);
        for index in 1..=point_count {
            let at = f64::from(index) / 4.0;
            timeline.push(PublisherPoint {
                at,
                seconds: 0.25,
                confirmed: 10,
                ..Default::default()
            });
        }
        timeline.finish()
    }

    #[test]
    fn full_timeline_doubles_its_intervals_and_keeps_its_counts() {
        let points = build_timeline(4096, 100);
        assert_eq!(points.len(), 64);
        assert!(points.iter().all(|point| point.seconds == 16.0 && point.confirmed == 640));
    }

    #[test]
    fn timelines_of_different_resolutions_merge_at_the_coarser_one() {
        let mut merged = build_timeline(16, 8);
        merged.merge_from(build_timeline(8, 8));
        let confirmed: Vec<_> = merged.iter().map(|point| point.confirmed).collect();
        assert_eq!(confirmed, [40, 40, 40, 40, 20, 20, 20, 20]);
    }
}
