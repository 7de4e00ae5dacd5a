//! Draws the bounds of latency thresholds as series.

use super::chart::{Series, Stroke};
use crate::{
    outcome::{Run, Window},
    report::{
        run_metrics::{LatencyEndEvent, has_work},
        thresholds::{OwnedThreshold, ThresholdOwner, iter_thresholds},
    },
};

/// A threshold on `latency.*` or `done.*`.
#[derive(Clone, Copy)]
pub struct LatencyThreshold<'a> {
    run: &'a Run,
    threshold: OwnedThreshold<'a>,
    end_event: LatencyEndEvent,
    /// For example `p99` or `mean`.
    statistic: &'a str,
}

pub fn list_latency_thresholds(run: &Run) -> Vec<LatencyThreshold<'_>> {
    let thresholds = iter_thresholds(run).filter_map(|threshold| {
        let (prefix, statistic) = threshold.result.metric.split_once('.')?;
        let mut end_events = [LatencyEndEvent::Received, LatencyEndEvent::Handled].into_iter();
        let end_event = end_events.find(|end_event| end_event.metric_prefix() == prefix)?;
        Some(LatencyThreshold { run, threshold, end_event, statistic })
    });
    thresholds.collect()
}

impl<'a> LatencyThreshold<'a> {
    pub fn owner(&self) -> ThresholdOwner<'a> {
        self.threshold.owner
    }

    /// Returns whether this bounds a subscription's latency until `end_event`. Without `work`, a
    /// message is handled on receipt.
    pub fn applies_to(&self, end_event: LatencyEndEvent) -> bool {
        let ThresholdOwner::Subscription(name) = self.owner() else { return false };
        self.end_event == end_event || !self.run.subscriptions.get(name).is_some_and(has_work)
    }

    pub fn format_label(&self) -> String {
        let rule = &self.threshold.result.rule;
        match self.owner() {
            ThresholdOwner::Subscription(_) if self.run.subscriptions.len() == 1 => rule.clone(),
            ThresholdOwner::Subscription(name) | ThresholdOwner::Publisher(name) => {
                format!("{name} {rule}")
            }
            ThresholdOwner::Target => rule.clone(),
        }
    }

    /// Builds a line that ends at the bounded percentile. Returns `None` for the threshold of a
    /// stage, because the percentile curves cover the whole run.
    pub fn to_percentile_series(self, color_index: usize) -> Option<Series> {
        if self.threshold.stage_name().is_some() {
            return None;
        }
        let nines = match self.statistic {
            "p50" | "mean" => 2.0_f64.log10(),
            "p90" => 1.0,
            "p99" => 2.0,
            "p999" => 3.0,
            _ => (self.count_samples() as f64).log10().clamp(0.3, 6.0),
        };
        Some(self.build_series(color_index, 0.0, nines))
    }

    /// Builds a line over the threshold's stage, or else over the measured part of the run.
    pub fn to_time_series(self, color_index: usize) -> Option<Series> {
        let ThresholdOwner::Subscription(name) = self.owner() else { return None };
        let subscription = self.run.subscriptions.get(name)?;
        let window = match self.threshold.stage_name() {
            Some(stage_name) => subscription.stages.get(stage_name)?.window,
            None => Window {
                from: self.run.phases.unwrap_or_default().warmup_end,
                to: subscription.timeline.last()?.at,
            },
        };
        Some(self.build_series(color_index, window.from, window.to))
    }

    fn count_samples(&self) -> u64 {
        match self.owner() {
            ThresholdOwner::Subscription(name) => {
                self.end_event.select_latency(&self.run.subscriptions[name]).sample_count
            }
            ThresholdOwner::Publisher(name) => self.run.publishers[name].latency_ms.sample_count,
            ThresholdOwner::Target => 0,
        }
    }

    fn build_series(&self, color_index: usize, start_x: f64, end_x: f64) -> Series {
        let points = [start_x, end_x].map(|x| (x, self.threshold.result.bound));
        Series::new(self.format_label(), color_index, Stroke::Threshold, points)
    }
}
