//! Timers for lease expiry and backoff. Messages with the same deadline share one timer, so a
//! batch needs only one, which is freed when all of its messages have been cancelled.

use std::collections::{BTreeMap, VecDeque};

use crate::broker::{lease::Slot, time::Time};

#[derive(Default)]
pub struct Timers(BTreeMap<Time, Timer>);

#[derive(Default)]
struct Timer {
    /// Includes cancelled slots.
    slots: VecDeque<Slot>,
    active_count: usize,
}

impl Timers {
    pub fn insert(&mut self, deadline: Time, slot: Slot) {
        let timer = self.0.entry(deadline).or_default();
        timer.slots.push_back(slot);
        timer.active_count += 1;
    }

    /// Cancels one earlier `insert` with this `deadline`.
    pub fn cancel_deadline(&mut self, deadline: Time) {
        if let Some(timer) = self.0.get_mut(&deadline) {
            timer.active_count -= 1;
            if timer.active_count == 0 {
                self.0.remove(&deadline);
            }
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.0.first_key_value().map(|(deadline, _)| *deadline)
    }

    /// Returns a slot that was inserted with a deadline up to `now`. If the slot still has that
    /// deadline, the caller must cancel it.
    pub fn pop_expired(&mut self, now: Time) -> Option<(Time, Slot)> {
        let mut earliest = self.0.first_entry().filter(|entry| *entry.key() <= now)?;
        Some((*earliest.key(), earliest.get_mut().slots.pop_front()?))
    }
}
