//! Rates: the messages that complete within a window, divided by the window's length.
//!
//! The window is the measured part of the schedule, moved later by the lowest latency. A delay that
//! all messages share therefore does not lower a rate, and a backlog that is consumed after
//! publishing has ended does not affect it.

use std::time::Duration;

use crate::clock::Time;

/// A shorter schedule holds too few batches to count, so its window ends at the last completion.
const MIN_SCHEDULE_LENGTH: Duration = Duration::from_secs(1);

/// `amount` per second, to three decimal places. It is 0 unless `seconds` is positive.
pub fn compute_rate(amount: f64, seconds: f64) -> f64 {
    if seconds > 0.0 { (amount / seconds * 1000.0).round() / 1000.0 } else { 0.0 }
}

/// The part of a schedule that is measured.
#[derive(Debug, Clone, Copy)]
pub struct MeasuredWindow {
    /// The end of the warm-up, or the start of a stage.
    pub start: Time,
    /// The end of the schedule. It is `Time::NEVER` if that depends on the target's throughput.
    pub end: Time,
    /// The subscription's `start`, and zero for a publisher.
    pub consumer_start: Time,
}

impl MeasuredWindow {
    pub fn has_late_consumer(&self) -> bool {
        self.consumer_start > self.start
    }

    /// Whether a rate is timed until the last completion, because the schedule cannot time it.
    pub fn is_open_ended(&self) -> bool {
        self.end == Time::NEVER
            || self.end - self.start.max(self.consumer_start) < MIN_SCHEDULE_LENGTH
    }
}

#[derive(Debug)]
pub struct RateMeter {
    window: MeasuredWindow,
    /// Completions before this time, plus the lowest latency, are counted.
    count_until: Time,
    min_latency_nanos: Option<u64>,
    count: u64,
    last_counted_at: Time,
}

impl RateMeter {
    pub fn new(window: MeasuredWindow) -> Self {
        let count_until = if window.is_open_ended() { Time::NEVER } else { window.end };
        Self { window, count_until, min_latency_nanos: None, count: 0, last_counted_at: Time::ZERO }
    }

    pub fn min_latency(&self) -> Duration {
        Duration::from_nanos(self.min_latency_nanos.unwrap_or(0))
    }

    /// Must precede [`Self::record_completions`] for the same messages.
    #[inline]
    pub fn observe_latency(&mut self, now: Time, scheduled_at: Time) {
        let nanos = now.0.saturating_sub(scheduled_at.0);
        self.min_latency_nanos = Some(self.min_latency_nanos.map_or(nanos, |min| min.min(nanos)));
    }

    /// Returns whether the messages completed within the window.
    #[inline]
    pub fn record_completions(&mut self, now: Time, count: u64) -> bool {
        let undelayed = Time(now.0.saturating_sub(self.min_latency_nanos.unwrap_or(0)));
        // The first latencies of a late consumer are its own delay, which must not move the start.
        let has_started = undelayed >= self.window.start || self.window.has_late_consumer();
        let is_counted = has_started && undelayed < self.count_until;
        if is_counted {
            self.count += count;
            self.last_counted_at = self.last_counted_at.max(now);
        }
        is_counted
    }

    /// The length of the window. `aborted_at` is `Time::NEVER` for a run that was not aborted.
    pub fn compute_seconds(&self, aborted_at: Time) -> f64 {
        let window = &self.window;
        let has_schedule = window.end != Time::NEVER;
        let delay = if has_schedule { self.min_latency() } else { Duration::ZERO };
        let start = if window.has_late_consumer() {
            window.consumer_start.max(Time::ZERO + delay)
        } else {
            window.start + delay
        };
        let end = if !window.is_open_ended() {
            window.end + delay
        } else if has_schedule && window.consumer_start < window.end {
            self.last_counted_at.max(window.end + delay)
        } else {
            self.last_counted_at
        };
        (end.min(aborted_at) - start).as_secs_f64()
    }

    pub fn compute_rate(&self, aborted_at: Time) -> f64 {
        compute_rate(self.count as f64, self.compute_seconds(aborted_at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rate of 1,000 messages that are scheduled over 10 s, with 2 s of warm-up.
    fn measure_rate(consumer_start: f64, get_completion: impl Fn(f64) -> f64) -> f64 {
        let mut meter = RateMeter::new(MeasuredWindow {
            start: Time::from_seconds(2.0),
            end: Time::from_seconds(10.0),
            consumer_start: Time::from_seconds(consumer_start),
        });
        let scheduled_times = (0..1000).map(|index| f64::from(index) / 100.0);
        let mut completions: Vec<_> = scheduled_times
            .map(|seconds| [get_completion(seconds), seconds].map(Time::from_seconds))
            .collect();
        completions.sort();
        for [now, scheduled_at] in completions {
            meter.observe_latency(now, scheduled_at);
            meter.record_completions(now, 1);
        }
        meter.compute_rate(Time::NEVER)
    }

    #[test]
    fn constant_delay_does_not_change_rate() {
        for delay in [0.0, 0.003, 1.0, 30.0] {
            assert_eq!(measure_rate(0.0, |seconds| seconds + delay), 100.0, "{delay}");
        }
    }

    #[test]
    fn one_late_message_lowers_rate_by_one_message() {
        let get_completion = |seconds| if seconds == 5.0 { 60.0 } else { seconds };
        assert_eq!(measure_rate(0.0, get_completion), 799.0 / 8.0);
    }

    #[test]
    fn overloaded_consumer_has_rate_of_its_handlers() {
        assert_eq!(measure_rate(0.0, |seconds| seconds * 4.0), 25.0);
    }

    #[test]
    fn late_consumer_is_timed_from_its_start() {
        let rates_by_start =
            [(6.0, 40.0), (6.0, 160.0), (10.0, 1000.0), (25.0, 1000.0), (25.0, 40.0)];
        for (start, expected_rate) in rates_by_start {
            let rate = measure_rate(start, |seconds| start + seconds * 100.0 / expected_rate);
            assert!((rate / expected_rate - 1.0).abs() < 0.01, "{rate}/s from {start} s");
        }
    }
}
