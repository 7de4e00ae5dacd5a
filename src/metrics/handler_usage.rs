//! How many of a subscription's handlers are active, now and on average.

use super::rate::MeasuredWindow;
use crate::clock::Time;

#[derive(Debug)]
pub struct HandlerUsage {
    start: Time,
    /// `Time::NEVER` if the mean extends to the end of the last handler.
    end: Time,
    active_count: u64,
    last_change: Time,
    /// The integral of `active_count` from `start` to `end`.
    active_seconds: f64,
}

impl HandlerUsage {
    pub fn new(window: MeasuredWindow) -> Self {
        Self {
            start: window.start.max(window.consumer_start),
            end: if window.is_open_ended() { Time::NEVER } else { window.end },
            active_count: 0,
            last_change: Time::ZERO,
            active_seconds: 0.0,
        }
    }

    pub fn active_count(&self) -> u64 {
        self.active_count
    }

    /// Records that one client's number of active handlers has changed.
    pub fn record_change(&mut self, now: Time, previous_count: usize, count: usize) {
        let elapsed = now.min(self.end) - self.last_change.max(self.start);
        self.active_seconds += self.active_count as f64 * elapsed.as_secs_f64();
        self.last_change = self.last_change.max(now);
        self.active_count =
            (self.active_count + count as u64).saturating_sub(previous_count as u64);
    }

    /// The mean fraction of `handler_count` that was active, to four decimal places.
    pub fn compute_utilization(&mut self, handler_count: f64, run_end: Time) -> Option<f64> {
        if self.active_count > 0 {
            self.record_change(run_end, 0, 0);
        }
        let end = if self.end == Time::NEVER { self.last_change } else { self.end.min(run_end) };
        let available_seconds = (end - self.start).as_secs_f64() * handler_count;
        (available_seconds > 0.0)
            .then(|| (self.active_seconds / available_seconds * 1e4).round() / 1e4)
    }
}
