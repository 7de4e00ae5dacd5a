//! Looks up a result's metrics by name, for thresholds, comparisons and tables.

use super::{Latency, PublisherResult, SubscriptionResult, TargetUsage};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Unit {
    Count,
    PerSecond,
    Millis,
    Seconds,
    Bytes,
    BytesPerSecond,
    /// From 0 to 100, or higher for CPU usage on several cores.
    Percent,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Metric<Owner> {
    pub name: &'static str,
    pub unit: Unit,
    /// Returns `None` if there are no samples.
    pub read: fn(&Owner) -> Option<f64>,
}

pub trait Metrics: Sized + 'static {
    const METRICS: &'static [Metric<Self>];

    /// The metrics that a named stage has, without the suffix of a latency.
    const STAGE_METRIC_NAMES: &'static [&'static str] = &[];

    fn find_metric(name: &str) -> Option<&'static Metric<Self>> {
        Self::METRICS.iter().find(|metric| metric.name == name)
    }

    /// A result that has only the metrics of the stage `name`.
    fn select_stage(&self, _name: &str) -> Option<Self> {
        None
    }
}

/// Takes `(name, unit, getter)` for each scalar metric, `(prefix, field)` for each latency, and
/// `(name, field)` for each metric that a stage has too.
macro_rules! impl_metrics {
    (
        $owner:ty,
        [$(($name:literal, $unit:ident, $read:expr)),* $(,)?],
        [$(($prefix:literal, $field:ident)),*]
        $(, [$(($stage_metric:literal, $stage_field:ident)),*])?
    ) => {
        impl Metrics for $owner {
            $(
                const STAGE_METRIC_NAMES: &'static [&'static str] = &[$($stage_metric),*];

                fn select_stage(&self, name: &str) -> Option<Self> {
                    let stage = self.stages.get(name)?.clone();
                    Some(Self { $($stage_field: stage.$stage_field,)* ..Self::default() })
                }
            )?

            const METRICS: &'static [Metric<Self>] = &[
                $(Metric { name: $name, unit: Unit::$unit, read: $read },)*
                $(
                    latency_metric(concat!($prefix, ".p50"), |result| Some(result.$field.measured_percentiles()?.p50)),
                    latency_metric(concat!($prefix, ".p90"), |result| Some(result.$field.measured_percentiles()?.p90)),
                    latency_metric(concat!($prefix, ".p99"), |result| Some(result.$field.measured_percentiles()?.p99)),
                    latency_metric(concat!($prefix, ".p999"), |result| Some(result.$field.measured_percentiles()?.p999)),
                    latency_metric(concat!($prefix, ".max"), |result| Some(result.$field.measured_percentiles()?.max)),
                    latency_metric(concat!($prefix, ".mean"), |result| get_mean(&result.$field)),
                )*
            ];
        }
    };
}

const fn latency_metric<Owner>(
    name: &'static str,
    read: fn(&Owner) -> Option<f64>,
) -> Metric<Owner> {
    Metric { name, unit: Unit::Millis, read }
}

fn get_mean(latency: &Latency) -> Option<f64> {
    latency.measured_percentiles().map(|_| latency.mean)
}

fn to_value(count: u64) -> Option<f64> {
    Some(count as f64)
}

fn compute_percent(part: u64, total: u64) -> Option<f64> {
    (total > 0).then(|| 100.0 * part as f64 / total as f64)
}

impl_metrics!(
    PublisherResult,
    [
        ("rate", PerSecond, |result| Some(result.rate)),
        ("bytes_per_second", BytesPerSecond, |result| Some(result.bytes_per_second)),
        ("confirmed", Count, |result| to_value(result.confirmed)),
        ("unknown", Count, |result| to_value(result.unknown)),
        ("refused", Count, |result| to_value(result.rejected)),
        ("unsent", Count, |result| to_value(result.unsent)),
        ("requests", Count, |result| to_value(result.requests)),
        ("retries", Count, |result| to_value(result.retries)),
        ("errors", Count, |result| to_value(result.errors.values().sum())),
    ],
    [("latency", latency_ms), ("service", service_ms), ("send_lag", send_lag_ms)],
    [
        ("rate", rate),
        ("bytes_per_second", bytes_per_second),
        ("confirmed", confirmed),
        ("latency", latency_ms),
        ("service", service_ms),
        ("send_lag", send_lag_ms)
    ]
);

impl_metrics!(
    SubscriptionResult,
    [
        ("rate", PerSecond, |result| Some(result.rate)),
        ("done_rate", PerSecond, |result| Some(result.done_rate)),
        ("deliveries", Count, |result| to_value(result.deliveries)),
        ("unique", Count, |result| to_value(result.unique)),
        ("missing", Count, |result| to_value(result.missing)),
        ("dead_lettered", Count, |result| to_value(result.dead_lettered)),
        ("redeliveries", Count, |result| to_value(result.redeliveries)),
        ("redelivery_share", Percent, |result| compute_percent(
            result.redeliveries,
            result.deliveries
        )),
        ("publish_copies", Count, |result| to_value(result.publish_copies)),
        ("nacks", Count, |result| to_value(result.nacks)),
        ("expired_leases", Count, |result| to_value(result.expired_leases)),
        ("reconnects", Count, |result| to_value(result.reconnects)),
        ("errors", Count, |result| to_value(result.errors.values().sum())),
        ("peak_in_progress", Count, |result| to_value(result.peak_in_progress)),
        ("peak_outstanding", Count, |result| to_value(result.peak_outstanding)),
        ("peak_backlog", Count, |result| to_value(result.peak_backlog)),
        ("backlog_recovery", Millis, |result| result.backlog_recovery_ms),
        ("handler_utilization", Percent, |result| Some(100.0 * result.handler_utilization?)),
        ("oldest_unacked", Millis, |result| Some(result.oldest_unacked_ms)),
        ("longest_stall", Millis, |result| Some(result.longest_stall_ms)),
    ],
    [("latency", latency_ms), ("done", done_ms), ("ack", ack_ms)],
    [
        ("rate", rate),
        ("done_rate", done_rate),
        ("unique", unique),
        ("latency", latency_ms),
        ("done", done_ms)
    ]
);

impl_metrics!(
    TargetUsage,
    [
        ("target.cpu_seconds", Seconds, |result| Some(result.cpu_seconds)),
        ("target.cpu", Percent, |result| Some(result.cpu_percent)),
        ("target.idle_cpu", Percent, |result| result.idle_cpu_percent),
        ("target.peak_rss", Bytes, |result| to_value(result.peak_rss_bytes)),
    ],
    []
);
