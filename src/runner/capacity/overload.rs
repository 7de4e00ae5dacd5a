//! Detects overload so severe that the trial has failed and its drain would be slow.

use super::goal::TrialPlan;
use crate::outcome::{LiveMetrics, LiveSubscription};

/// A trial is aborted if less than this fraction of its messages is published in time, or if a
/// backlog exceeds this fraction of what its subscription has received.
const OVERLOAD_FRACTION: f64 = 0.5;
/// Allows for high latency and bursty delivery after the scheduled end of publishing.
const GRACE_SECONDS: f64 = 1.0;

#[derive(Debug)]
pub struct OverloadDetector {
    seconds: f64,
    message_count: f64,
    /// For each subscription, in the previous sample after the end of publishing.
    previous_backlogs: Vec<u64>,
    /// For each subscription, the time at which its first handler can finish.
    first_done_seconds: Vec<f64>,
}

impl OverloadDetector {
    pub fn new(plan: &TrialPlan) -> Self {
        let subscriptions = plan.scenario.subscriptions.values();
        let first_done_times = subscriptions.map(|plan| plan.start + plan.mean_handler_duration());
        Self {
            seconds: plan.seconds,
            message_count: plan.message_count,
            previous_backlogs: Vec::new(),
            first_done_seconds: first_done_times.map(|time| time.as_secs_f64()).collect(),
        }
    }

    pub fn is_overloaded(&mut self, live: &LiveMetrics) -> bool {
        if live.seconds <= self.seconds + GRACE_SECONDS {
            return false;
        }
        let backlogs: Vec<_> = live.subscriptions.iter().map(compute_backlog).collect();
        let has_slow_drain = self.previous_backlogs.iter().enumerate().any(|(index, &previous)| {
            let backlog = backlogs[index];
            // A backlog that does not shrink may be lost messages, which only a full drain proves.
            backlog < previous
                && backlog as f64 > live.subscriptions[index].unique as f64 * OVERLOAD_FRACTION
                && live.seconds > self.seconds + self.first_done_seconds[index]
        });
        self.previous_backlogs = backlogs;
        let confirmed_count: u64 = live.publishers.iter().map(|metrics| metrics.confirmed).sum();
        let is_confirming = live.publishers.iter().any(|metrics| metrics.rate > 0.0);
        has_slow_drain
            || is_confirming && (confirmed_count as f64) < self.message_count * OVERLOAD_FRACTION
    }
}

fn compute_backlog(metrics: &LiveSubscription) -> u64 {
    metrics.backlog.saturating_sub(metrics.awaiting_redelivery)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::LivePublisher;

    /// Takes two samples after a trial of 10,000 messages in 10 s.
    fn detect_overload(confirmed: u64, backlogs: [u64; 2], awaiting_redelivery: u64) -> bool {
        let mut detector = OverloadDetector {
            seconds: 10.0,
            message_count: 10_000.0,
            previous_backlogs: Vec::new(),
            first_done_seconds: vec![0.0],
        };
        backlogs.into_iter().any(|backlog| {
            detector.is_overloaded(&LiveMetrics {
                seconds: 11.5,
                publishers: vec![LivePublisher { confirmed, rate: 1.0, ..Default::default() }],
                subscriptions: vec![LiveSubscription {
                    unique: 10_000 - backlog + awaiting_redelivery,
                    backlog,
                    awaiting_redelivery,
                    ..Default::default()
                }],
                ..LiveMetrics::default()
            })
        })
    }

    #[test]
    fn large_shrinking_backlog_or_publish_shortfall_is_overload() {
        assert!(detect_overload(10_000, [7000, 6900], 0));
        assert!(detect_overload(4000, [0, 0], 0));
    }

    #[test]
    fn small_constant_or_backed_off_backlog_is_drained() {
        assert!(!detect_overload(10_000, [3000, 2900], 0));
        assert!(!detect_overload(10_000, [7000, 7000], 0));
        assert!(!detect_overload(10_000, [7000, 6900], 6000));
    }
}
