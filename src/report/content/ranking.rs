//! Ranks run groups by one metric. Groups whose difference is within noise tie.

use super::comparable_sets::GroupMetrics;
use crate::{
    outcome::Unit,
    report::{
        format::format_quantity,
        run_groups::LabelFormat,
        statistics::{Change, MetricKind, compute_geometric_mean},
        thresholds::{OwnedThreshold, iter_thresholds},
    },
};

/// A smaller relative difference is a tie even if it is statistically significant, because it is
/// within the error that the edges of the measured window cause.
const MIN_RELATIVE_DIFFERENCE: f64 = 0.03;

/// A smaller difference between recovery times is a tie, because one scheduler pause can cause it.
const MIN_RECOVERY_DIFFERENCE_MS: f64 = 100.0;

#[derive(Clone, Copy)]
pub enum RankedMetric<'a> {
    Throughput,
    MedianLatency,
    BacklogRecovery,
    /// The metric that a threshold names.
    Threshold(OwnedThreshold<'a>),
}

impl<'a> RankedMetric<'a> {
    /// Selects the metric that answers the question which the load of `set` poses.
    pub fn from_set(set: &[GroupMetrics]) -> Self {
        if set.iter().any(GroupMetrics::is_saturated) {
            Self::Throughput
        } else if set.iter().any(GroupMetrics::has_burst) {
            Self::BacklogRecovery
        } else {
            Self::MedianLatency
        }
    }

    pub fn format_name(self) -> String {
        match self {
            Self::Throughput => "throughput".to_owned(),
            Self::MedianLatency => "median latency".to_owned(),
            Self::BacklogRecovery => "recovery time".to_owned(),
            Self::Threshold(threshold) => threshold.format_metric(),
        }
    }

    pub fn is_higher_better(self) -> bool {
        match self {
            Self::Throughput => true,
            Self::MedianLatency | Self::BacklogRecovery => false,
            Self::Threshold(threshold) => threshold.is_lower_bound(),
        }
    }

    /// `highest` or `lowest`.
    pub fn superlative(self) -> &'static str {
        if self.is_higher_better() { "highest" } else { "lowest" }
    }

    pub fn format_value(self, value: f64) -> String {
        let unit = match self {
            Self::Throughput => Unit::PerSecond,
            Self::MedianLatency | Self::BacklogRecovery => Unit::Millis,
            Self::Threshold(threshold) => threshold.unit(),
        };
        format_quantity(value, unit)
    }

    /// Returns one value for each repeat that has one.
    pub fn collect_values(self, metrics: &GroupMetrics<'a>) -> Vec<f64> {
        match self {
            Self::Throughput => metrics.rates.clone(),
            Self::MedianLatency => metrics.collect_percentile(|latency| latency.p50),
            Self::BacklogRecovery => metrics.collect_recovery_times(),
            Self::Threshold(ranked) => {
                let read_actual = |run| {
                    iter_thresholds(run).find(|other| ranked.has_same_metric(other))?.result.actual
                };
                metrics.group.runs.iter().copied().filter_map(read_actual).collect()
            }
        }
    }

    pub fn compute_mean(self, metrics: &GroupMetrics<'a>) -> Option<f64> {
        compute_geometric_mean(&self.collect_values(metrics))
    }

    /// Returns a value that is lower for a better `mean`, and highest if there is none.
    pub fn to_sort_key(self, mean: Option<f64>) -> f64 {
        match mean {
            Some(mean) if self.is_higher_better() => -mean,
            Some(mean) => mean,
            None => f64::INFINITY,
        }
    }

    fn kind(self) -> MetricKind {
        match self {
            Self::Throughput | Self::BacklogRecovery => MetricKind::Rate,
            Self::MedianLatency => MetricKind::MedianLatency,
            Self::Threshold(threshold) => match threshold.result.metric.rsplit('.').next() {
                _ if threshold.unit() != Unit::Millis => MetricKind::Rate,
                Some("p50" | "mean") => MetricKind::MedianLatency,
                Some("p90" | "p99" | "p999" | "max") => MetricKind::TailLatency,
                _ => MetricKind::Rate,
            },
        }
    }

    fn exceeds_noise(self, best: &RankingEntry, other: &RankingEntry, test_count: usize) -> bool {
        let mut min_difference = MIN_RELATIVE_DIFFERENCE * best.mean;
        if matches!(self, Self::BacklogRecovery) {
            min_difference = min_difference.max(MIN_RECOVERY_DIFFERENCE_MS);
        }
        (other.mean - best.mean).abs() > min_difference
            && Change::from_samples(&best.values, &other.values, self.kind(), test_count)
                .is_some_and(|change| change.is_significant)
    }
}

pub struct RankingEntry<'a> {
    pub metrics: &'a GroupMetrics<'a>,
    pub label: String,
    /// The ranked metric of each repeat.
    values: Vec<f64>,
    pub mean: f64,
}

pub struct Ranking<'a> {
    pub metric: RankedMetric<'a>,
    /// The best entry, and the entries that tie with it. Empty if no group has a value.
    pub best: Vec<RankingEntry<'a>>,
    pub others: Vec<RankingEntry<'a>>,
    /// The labels of the groups that have no value.
    pub unranked_labels: Vec<String>,
}

impl<'a> Ranking<'a> {
    pub fn new(
        metric: RankedMetric<'a>,
        set: impl IntoIterator<Item = &'a GroupMetrics<'a>>,
    ) -> Self {
        let set: Vec<_> = set.into_iter().collect();
        let label_format = LabelFormat::from_runs(set.iter().map(|metrics| metrics.run));
        Self::with_label_format(metric, set, &label_format)
    }

    pub fn with_label_format(
        metric: RankedMetric<'a>,
        set: impl IntoIterator<Item = &'a GroupMetrics<'a>>,
        label_format: &LabelFormat,
    ) -> Self {
        let mut ranking =
            Self { metric, best: Vec::new(), others: Vec::new(), unranked_labels: Vec::new() };
        let mut entries = Vec::new();
        for metrics in set {
            let label = label_format.format_label(metrics.run);
            let values = metric.collect_values(metrics);
            match compute_geometric_mean(&values) {
                Some(mean) => entries.push(RankingEntry { metrics, label, values, mean }),
                None => ranking.unranked_labels.push(label),
            }
        }
        let get_sort_key = |entry: &RankingEntry| metric.to_sort_key(Some(entry.mean));
        entries.sort_by(|left, right| get_sort_key(left).total_cmp(&get_sort_key(right)));
        // The best entry is selected after measuring, so the correction must count every pair.
        let test_count = entries.len() * entries.len().saturating_sub(1) / 2;
        for entry in entries {
            match ranking.best.first() {
                Some(best) if metric.exceeds_noise(best, &entry, test_count) => {
                    ranking.others.push(entry);
                }
                _ => ranking.best.push(entry),
            }
        }
        ranking
    }

    pub fn ranked_count(&self) -> usize {
        self.best.len() + self.others.len()
    }

    /// The best entry, unless another ties with it.
    pub fn winner(&self) -> Option<&RankingEntry<'a>> {
        if let [winner] = &self.best[..] { Some(winner) } else { None }
    }
}
