//! How long a publisher or subscription takes to make progress after a fault ends.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::clock::Time;

#[derive(Debug, Default)]
pub struct RecoveryTimes {
    /// The ends of faults that no progress has followed yet, with each fault's index.
    pending_ends: BTreeSet<(Time, usize)>,
    longest_by_fault: BTreeMap<usize, Duration>,
}

impl RecoveryTimes {
    pub fn record_fault_end(&mut self, fault_index: usize, end: Time) {
        self.pending_ends.insert((end, fault_index));
    }

    pub fn record_progress(&mut self, now: Time) {
        while let Some(&(end, fault_index)) = self.pending_ends.first()
            && end <= now
        {
            self.pending_ends.pop_first();
            let longest = self.longest_by_fault.entry(fault_index).or_default();
            *longest = (*longest).max(now - end);
        }
    }

    pub fn get_longest(&self, fault_index: usize) -> Option<Duration> {
        self.longest_by_fault.get(&fault_index).copied()
    }
}
