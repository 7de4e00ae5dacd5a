//! The violations of one rule: a count of messages, and the timelines of the first few.

use std::hash::{BuildHasher, Hash};

use foldhash::{HashSet, quality::FixedState};
use serde::{Deserialize, Serialize};

use crate::{
    clock::Time,
    history::DeliveryContext,
    outcome::{Evidence, TimelineEntry},
};

pub const MAX_EVIDENCE_COUNT: usize = 5;

/// Bounds memory. Beyond this many messages, one may be counted more than once.
const MAX_DEDUPLICATED_COUNT: usize = 1 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Violations {
    pub count: u64,
    pub(super) evidence: Vec<Evidence>,
    #[serde(skip)]
    counted_hashes: HashSet<u64>,
}

impl Violations {
    /// Counts `message` unless it has been counted before.
    pub fn add_message(&mut self, message: impl Hash, build_evidence: impl FnOnce() -> Evidence) {
        let hash = FixedState::default().hash_one(message);
        if self.counted_hashes.contains(&hash) {
            return;
        }
        if self.counted_hashes.len() < MAX_DEDUPLICATED_COUNT {
            self.counted_hashes.insert(hash);
        }
        self.add_many(1, std::iter::once_with(build_evidence));
    }

    pub fn add_many(&mut self, count: u64, evidence: impl Iterator<Item = Evidence>) {
        self.count += count;
        self.evidence.extend(evidence.take(MAX_EVIDENCE_COUNT.saturating_sub(self.evidence.len())));
    }

    pub fn merge(&mut self, other: &Self) {
        self.add_many(other.count, other.evidence.iter().cloned());
    }

    /// A copy without the state for deduplication.
    pub fn to_counted(&self) -> Self {
        Self { count: self.count, evidence: self.evidence.clone(), ..Self::default() }
    }
}

pub fn build_entry(time: Time, description: impl Into<String>) -> TimelineEntry {
    TimelineEntry { at_ms: time.millis(), description: description.into() }
}

pub fn build_redelivery_entry(context: &DeliveryContext) -> TimelineEntry {
    build_entry(context.received_at, format!("redelivered {}", context.channel))
}

pub fn build_evidence(
    message_name: String,
    entries: impl IntoIterator<Item = TimelineEntry>,
) -> Evidence {
    let mut timeline: Vec<_> = entries.into_iter().collect();
    timeline.sort_by(|left, right| left.at_ms.total_cmp(&right.at_ms));
    Evidence { message: message_name, timeline }
}
