//! The longest interval in which a subscription had messages to receive and made no progress.

use serde::{Deserialize, Serialize};

use crate::clock::{Interval, Time};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct StallTimer {
    #[serde(skip)]
    current_start: Time,
    longest: Interval,
}

impl Default for StallTimer {
    fn default() -> Self {
        Self { current_start: Time::ZERO, longest: Interval::new(Time::ZERO, Time::ZERO) }
    }
}

impl StallTimer {
    /// `stalled_since` is the time of the last progress, or `None` if no progress is expected now.
    pub fn observe_progress(&mut self, now: Time, stalled_since: Option<Time>) {
        self.current_start = stalled_since.map_or(now, |since| since.max(self.current_start));
        self.keep_longest(Interval::new(self.current_start, now));
    }

    pub fn merge(&mut self, other: Self) {
        self.keep_longest(other.longest);
    }

    pub fn longest(&self) -> Interval {
        self.longest
    }

    pub fn keep_longest(&mut self, stall: Interval) {
        if stall.duration() > self.longest.duration() {
            self.longest = stall;
        }
    }
}
