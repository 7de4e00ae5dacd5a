//! The state of one publisher client's messages with respect to one subscription.

use roaring::RoaringTreemap;

use crate::{
    check::sequence_set::{CopySet, SequenceSet, StoredSet},
    clock::Time,
    history::PublishedMessage,
    message::PublisherClientInfo,
    protocol::filter::Filter,
};

/// When there are this many checkpoints, every second one in the older half is dropped.
const MAX_CHECKPOINT_COUNT: usize = 2048;

#[derive(Debug, Default)]
pub struct SequenceState {
    pub received: CopySet,
    /// Publish attempts whose status proves that nothing was stored.
    pub rejected: CopySet,
    /// Copies whose ack returned OK. It is kept only with exactly-once delivery.
    pub ack_confirmed: CopySet,
    /// Messages with an ack of unknown outcome. It is kept only with exactly-once delivery.
    pub possibly_acked: RoaringTreemap,
    /// Confirmed and matching, but neither received nor dead-lettered at the last tick.
    pub undelivered: RoaringTreemap,
    /// Nacked, or left to expire, at least once.
    pub failed: RoaringTreemap,
    pub dead_lettered: RoaringTreemap,
    /// One more than the highest sequence number that was received or is known not to be expected.
    pub high_watermark: u64,
    /// Confirmed before the last tick.
    confirmed: SequenceSet,
    newly_confirmed: SequenceSet,
    /// The copies that were confirmed on an attempt other than the first.
    confirmed_retries: CopySet,
    confirmed_end: u64,
    /// Sequence numbers with their scheduled send times, ascending.
    checkpoints: Vec<(u64, Time)>,
    newest_checkpoint: Option<(u64, Time)>,
}

/// The messages that were confirmed between two ticks.
#[derive(Debug, Clone, Copy, Default)]
pub struct ConfirmedCounts {
    pub matching: u64,
    pub filtered: u64,
}

impl SequenceState {
    pub fn confirm_publish(&mut self, messages: &[PublishedMessage<'_>], attempt: u32) {
        for message in messages {
            self.newly_confirmed.insert(message.sequence);
        }
        if attempt > 0 {
            for message in messages {
                self.confirmed_retries.insert(message.sequence, attempt);
            }
        }
        let to_checkpoint = |message: &PublishedMessage| (message.sequence, message.scheduled_at);
        if self.checkpoints.is_empty() {
            self.checkpoints.extend(messages.first().map(to_checkpoint));
        }
        self.newest_checkpoint = self.newest_checkpoint.max(messages.last().map(to_checkpoint));
    }

    pub fn is_confirmed(&self, sequence: u64) -> bool {
        self.confirmed.contains(sequence) || self.newly_confirmed.contains(sequence)
    }

    pub fn is_attempt_confirmed(&self, sequence: u64, attempt: u32) -> bool {
        match attempt {
            0 => {
                self.is_confirmed(sequence)
                    && !self.confirmed_retries.contains_any_attempt(sequence)
            }
            _ => self.confirmed_retries.contains(sequence, attempt),
        }
    }

    pub fn list_confirmed_by_attempt(&self) -> Vec<StoredSet> {
        let mut sets = self.confirmed_retries.clone().into_stored();
        let retried = sets.iter().fold(RoaringTreemap::new(), |union, set| union | &set.0);
        sets.resize_with(sets.len().max(1), StoredSet::default);
        sets[0].0 = self.confirmed.clone().into_bitmap() - retried;
        sets
    }

    /// One more than the highest sequence number that was confirmed at the last tick.
    pub fn confirmed_end(&self) -> u64 {
        self.confirmed_end
    }

    /// Updates `undelivered` for what was confirmed and received since the last tick.
    pub fn update_undelivered(
        &mut self,
        client: &PublisherClientInfo,
        filter: Option<&Filter>,
    ) -> ConfirmedCounts {
        let mut expected = std::mem::take(&mut self.newly_confirmed).into_bitmap();
        let confirmed_count = expected.len();
        self.confirmed.insert_all(&expected);
        self.confirmed.compact_bitmap();
        self.confirmed_end =
            self.confirmed_end.max(expected.max().map_or(0, |highest| highest + 1));
        if let Some(filter) = filter {
            expected.retain(|sequence| client.matches_filter(sequence, filter));
        }
        let matching = expected.len();
        self.undelivered |= expected;
        for received in self.received.compact_bitmaps() {
            self.undelivered -= received;
        }
        self.undelivered -= &self.dead_lettered;
        self.ack_confirmed.compact_bitmaps().for_each(drop);
        if self.undelivered.is_empty() {
            self.high_watermark = self.high_watermark.max(self.confirmed_end);
        }
        self.add_checkpoint();
        ConfirmedCounts { matching, filtered: confirmed_count - matching }
    }

    fn add_checkpoint(&mut self) {
        if self.checkpoints.last() < self.newest_checkpoint.as_ref() {
            self.checkpoints.extend(self.newest_checkpoint);
        }
        if self.checkpoints.len() >= MAX_CHECKPOINT_COUNT {
            let mut indices = 0..;
            let is_kept =
                |index: usize| index.is_multiple_of(2) || index >= MAX_CHECKPOINT_COUNT / 2;
            self.checkpoints.retain(|_| indices.next().is_some_and(is_kept));
        }
    }

    /// Interpolates between checkpoints, so it is accurate to about one tick.
    pub fn estimate_scheduled_time(&self, sequence: u64) -> Time {
        let next_index = self.checkpoints.partition_point(|&(stored, _)| stored < sequence);
        let previous = next_index.checked_sub(1).and_then(|index| self.checkpoints.get(index));
        match (previous, self.checkpoints.get(next_index)) {
            (Some(&(low, start)), Some(&(high, end))) => {
                start + (end - start).mul_f64((sequence - low) as f64 / (high - low) as f64)
            }
            (Some(&(_, time)), None) | (None, Some(&(_, time))) => time,
            (None, None) => Time::ZERO,
        }
    }

    /// A sequence number from which every message was certainly scheduled after `time`.
    pub fn find_first_scheduled_after(&self, time: Time) -> Option<u64> {
        let mut checkpoints = self.checkpoints.iter();
        checkpoints.find(|(_, scheduled_at)| *scheduled_at > time).map(|(sequence, _)| *sequence)
    }
}
