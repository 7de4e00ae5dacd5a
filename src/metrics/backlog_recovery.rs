//! How long a subscription's backlog takes to clear.
//!
//! There is a backlog while more messages wait for a handler than were confirmed within the normal
//! delay, or while publishes are later than that delay. Its recovery is timed from a *trigger*: the
//! consumers start, a fault ends, or the scheduled rate begins to fall. A later trigger replaces an
//! earlier one if the backlog is still at its peak. Without a trigger, it is timed from the peak.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use crate::clock::Time;

/// The normal delay exceeds the lowest latency by this much.
const DELAY_MARGIN: Duration = Duration::from_millis(100);
/// A backlog of at least this fraction of its peak has not begun to clear.
const PEAK_FRACTION: f64 = 0.95;

#[derive(Debug, Clone, Copy, Default)]
pub struct BacklogSample {
    /// Confirmed messages that wait for delivery or for a handler, and have not been nacked.
    pub waiting_count: u64,
    /// Messages that were confirmed since the previous sample and match the filter.
    pub newly_expected_count: u64,
    /// How far the confirmations of the topic's publishers are behind their schedules.
    pub publish_delay: Duration,
    pub min_latency: Duration,
}

#[derive(Debug, Default)]
pub struct BacklogRecovery {
    warmup_end: Time,
    future_triggers: BTreeSet<Time>,
    /// A recovery trigger has occurred, so the lowest latency may include the time
    /// spent waiting for it.
    has_triggered: bool,
    base_latency: Duration,
    /// The time and `newly_expected_count` of the samples within the normal delay.
    recent_arrivals: VecDeque<(Time, u64)>,
    backlog: Option<Backlog>,
    longest: Duration,
}

#[derive(Debug, Default)]
struct Backlog {
    peak_count: u64,
    peak_at: Time,
    is_at_peak: bool,
    trigger: Option<Time>,
}

impl BacklogRecovery {
    pub fn new(warmup_end: Time) -> Self {
        Self { warmup_end, ..Self::default() }
    }

    pub fn add_trigger(&mut self, time: Time) {
        if time > Time::ZERO {
            self.future_triggers.insert(time);
        }
    }

    pub fn observe_sample(&mut self, now: Time, sample: BacklogSample) {
        self.apply_triggers(now);
        if !self.has_triggered {
            self.base_latency = sample.min_latency;
        }
        let normal_count = self.count_recent_arrivals(now, sample.newly_expected_count);
        // Overlapping requests can make `publish_delay` twice the latency of each.
        let is_publishing_late = sample.publish_delay > 2 * self.base_latency + DELAY_MARGIN;
        if sample.waiting_count > normal_count || is_publishing_late {
            let backlog =
                self.backlog.get_or_insert_with(|| Backlog { peak_at: now, ..Backlog::default() });
            if sample.waiting_count > normal_count && sample.waiting_count >= backlog.peak_count {
                backlog.peak_count = sample.waiting_count;
                backlog.peak_at = now;
            }
            // While publishes are late, part of the backlog is not in `waiting_count`.
            backlog.is_at_peak = !is_publishing_late
                && sample.waiting_count as f64 >= PEAK_FRACTION * backlog.peak_count as f64;
        } else if let Some(backlog) = self.backlog.take()
            && now > self.warmup_end
        {
            self.longest = self.longest.max(now - backlog.trigger.unwrap_or(backlog.peak_at));
        }
    }

    fn apply_triggers(&mut self, now: Time) {
        while let Some(&trigger) = self.future_triggers.first()
            && trigger <= now
        {
            self.future_triggers.pop_first();
            self.has_triggered = true;
            if let Some(backlog) = &mut self.backlog
                && (backlog.is_at_peak || backlog.trigger.is_none())
            {
                backlog.trigger = Some(trigger);
            }
        }
    }

    fn count_recent_arrivals(&mut self, now: Time, new_count: u64) -> u64 {
        let normal_delay = self.base_latency + DELAY_MARGIN;
        if new_count > 0 {
            self.recent_arrivals.push_back((now, new_count));
        }
        while self.recent_arrivals.pop_front_if(|(time, _)| now - *time >= normal_delay).is_some() {
        }
        self.recent_arrivals.iter().map(|(_, count)| count).sum()
    }

    /// `None` if a backlog remains.
    pub fn longest(&self) -> Option<Duration> {
        self.backlog.is_none().then_some(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The recovery in seconds, for one sample a second from 1 s.
    fn measure_recovery(triggers: &[f64], samples: &[BacklogSample]) -> Option<f64> {
        let mut recovery = BacklogRecovery::new(Time::ZERO);
        triggers.iter().for_each(|&seconds| recovery.add_trigger(Time::from_seconds(seconds)));
        for (second, sample) in (1..).zip(samples) {
            recovery.observe_sample(Time::from_seconds(f64::from(second)), *sample);
        }
        recovery.longest().map(|duration| duration.as_secs_f64())
    }

    fn build_samples(waiting_counts: &[u64]) -> Vec<BacklogSample> {
        let build_sample = |&waiting_count: &u64| BacklogSample {
            waiting_count,
            newly_expected_count: 10,
            ..BacklogSample::default()
        };
        waiting_counts.iter().map(build_sample).collect()
    }

    #[test]
    fn recovery_is_zero_without_backlog_and_absent_if_backlog_remains() {
        assert_eq!(measure_recovery(&[2.0], &build_samples(&[3, 10, 0])), Some(0.0));
        assert_eq!(measure_recovery(&[2.0], &build_samples(&[100, 50, 11])), None);
    }

    #[test]
    fn recovery_is_timed_from_last_trigger_at_peak() {
        let samples = build_samples(&[100, 200, 200, 120, 60, 0]);
        assert_eq!(measure_recovery(&[1.5, 3.5, 5.5], &samples), Some(2.5));
        assert_eq!(measure_recovery(&[], &samples), Some(3.0));
    }

    #[test]
    fn late_publishes_are_a_backlog() {
        let samples = [0, 900, 1800, 1200, 600, 0].map(|millis| BacklogSample {
            publish_delay: Duration::from_millis(millis),
            ..BacklogSample::default()
        });
        assert_eq!(measure_recovery(&[3.0, 5.0], &samples), Some(3.0));
    }
}
