//! Time within a run: the clock that reads it and the timers that wait for it.
//!
//! This module depends on no other.

mod precise_timer;
mod time;
mod virtual_time;

use tokio::time::Instant;

#[cfg(test)]
pub use self::virtual_time::run_on_virtual_time;
pub use self::{
    precise_timer::PreciseTimer,
    time::{Interval, Time},
    virtual_time::is_virtual_time,
};

#[derive(Debug, Clone, Copy)]
pub struct Clock {
    origin: Instant,
}

impl Clock {
    /// The clock reads zero until `origin`.
    pub fn starting_at(origin: Instant) -> Self {
        Self { origin }
    }

    pub fn now(self) -> Time {
        self.origin.elapsed().into()
    }

    /// May be up to 2 ms late. [`PreciseTimer`] is accurate to microseconds.
    pub async fn sleep_until(self, time: Time) {
        match self.to_instant(time) {
            Some(instant) => tokio::time::sleep_until(instant).await,
            None => std::future::pending().await,
        }
    }

    fn to_instant(self, time: Time) -> Option<Instant> {
        if time == Time::NEVER {
            return None;
        }
        self.origin.checked_add(time - Time::ZERO)
    }
}
