//! Finds settings that are valid, but unlikely to measure what their author intends.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::SmallRng};

use super::{
    plan::{Body, Scenario},
    units::Time,
    workload::{Load, Publisher, Subscription},
};

/// The interval over which the rate at an instant is computed.
const RATE_INTERVAL_SECONDS: f64 = 1e-4;
/// The number of messages from which the fraction that matches a filter is estimated.
const FILTER_SAMPLE_COUNT: u32 = 2000;
/// Keeps rounding error from causing a warning at exactly the handlers' limit.
const RATE_TOLERANCE: f64 = 1.0001;

impl Scenario {
    pub fn list_warnings(&self) -> Vec<String> {
        let Body::Load(load) = &self.body else { return Vec::new() };
        let format_warning = |(name, plan)| {
            Some(format!("subscriptions.{name}: {}", find_handler_shortage(load, plan)?))
        };
        self.subscriptions.iter().filter_map(format_warning).collect()
    }
}

fn find_handler_shortage(load: &Load, plan: &Subscription) -> Option<String> {
    let work = plan.mean_handler_duration();
    if work.is_zero() {
        return None;
    }
    let configured_count = plan.handler_count() as f64 * f64::from(plan.clients);
    let key_count = if plan.ordering { count_ordering_keys(load, plan) } else { f64::INFINITY };
    let handler_count = configured_count.min(key_count);
    let peak_rate = compute_peak_rate(load, plan);
    let required_count = (peak_rate * work.as_secs_f64() / RATE_TOLERANCE).ceil();
    if required_count <= handler_count {
        return None;
    }
    let keys = if key_count < required_count {
        "`ordering_keys`, since each key has one handler"
    } else if plan.concurrency == Some(plan.handler_count()) {
        "`concurrency` or `clients`"
    } else {
        "`flow_control.max_messages` or `clients`"
    };
    let rounded_work = Duration::from_micros(work.as_micros() as u64);
    Some(format!(
        "the handlers sustain at most {}/s ({handler_count} at a mean of {} each), but up to {}/s \
         are published, so a backlog will form; that rate needs {required_count} handlers, so \
         raise {keys}",
        round_rate(handler_count / work.as_secs_f64()),
        Time::<0>(rounded_work),
        round_rate(peak_rate),
    ))
}

fn round_rate(rate: f64) -> f64 {
    if rate >= 100.0 { rate.round() } else { (rate * 1000.0).round() / 1000.0 }
}

/// It is infinite if some messages have no key.
fn count_ordering_keys(load: &Load, plan: &Subscription) -> f64 {
    let count_keys = |publisher: &Publisher| {
        publisher.message.ordering_keys.map_or(f64::INFINITY, |keys| keys.count.into())
    };
    load.iter_topic_publishers(&plan.topic).map(count_keys).sum()
}

/// The highest scheduled rate of matching messages in one replica. `rate: max` has no schedule.
fn compute_peak_rate(load: &Load, plan: &Subscription) -> f64 {
    let mut sources = Vec::new();
    // The total rate is piecewise linear, so its peak is next to the start or end of a stage.
    let mut boundaries = vec![0.0];
    for publisher in load.iter_topic_publishers(&plan.topic) {
        let end = load.compute_publisher_duration(publisher).unwrap_or_default().as_secs_f64();
        sources.push((&publisher.rate_profile, end, estimate_matching_fraction(publisher, plan)));
        boundaries.push(end);
        let mut stage_end = 0.0;
        for stage in publisher.rate_profile.stages() {
            stage_end += stage.duration.as_secs_f64();
            boundaries.push(stage_end);
        }
    }
    let count_until = |seconds: f64| -> f64 {
        let counts = sources.iter().filter_map(|(profile, end, fraction)| {
            Some(profile.count_scheduled_messages(seconds.clamp(0.0, *end))? * fraction)
        });
        counts.sum()
    };
    let starts = boundaries.into_iter().flat_map(|time| [time - RATE_INTERVAL_SECONDS, time]);
    let counts =
        starts.map(|start| count_until(start + RATE_INTERVAL_SECONDS) - count_until(start));
    counts.fold(0.0, f64::max) / RATE_INTERVAL_SECONDS
}

fn estimate_matching_fraction(publisher: &Publisher, plan: &Subscription) -> f64 {
    let Some(filter) = &plan.filter else { return 1.0 };
    let attributes = &publisher.message.attributes;
    let mut random = SmallRng::seed_from_u64(0);
    let mut matching_count = 0;
    for _ in 0..FILTER_SAMPLE_COUNT {
        let values: Vec<_> =
            attributes.values().map(|choices| choices.get_value(random.random())).collect();
        let get_value = |key: &str| Some(values[attributes.get_index_of(key)?].as_str());
        matching_count += u32::from(filter.matches_attributes(get_value));
    }
    f64::from(matching_count) / f64::from(FILTER_SAMPLE_COUNT)
}
