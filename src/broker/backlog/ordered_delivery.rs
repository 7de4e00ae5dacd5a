//! Leases the messages of an ordering key, in order and to one consumer at a time.

use super::{
    Backlog, LeaseBatchBuilder, MessageState,
    ordering_keys::{ReadyQueue, StreamAffinity},
    queue_entry::{KeyIndex, QueueItem},
};
use crate::broker::lease::Slot;

impl Backlog {
    /// Returns the key's first undelivered message, unless it is in backoff.
    fn find_next_ready(&self, index: KeyIndex) -> Option<Slot> {
        let key = &self.keys.by_index[index];
        let slot = *key.slots.get(key.delivered_count)?;
        (self.entries[slot].state == MessageState::Ready).then_some(slot)
    }

    /// Returns `None` if no consumer may receive the key's next message now.
    fn select_queue(&self, index: KeyIndex) -> Option<ReadyQueue> {
        self.find_next_ready(index)?;
        let key = &self.keys.by_index[index];
        if key.leased_count == 0 {
            return Some(ReadyQueue::Shared);
        }
        let StreamAffinity { stream, max_leases } = key.affinity?;
        (key.leased_count < max_leases).then_some(ReadyQueue::Affinity(stream))
    }

    /// Puts the key in the queue that `select_queue` returns, and invalidates any other entry.
    pub(super) fn schedule_key(&mut self, index: KeyIndex) {
        let queue = self.select_queue(index);
        if queue == self.keys.by_index[index].queue_position.map(|(_, queue)| queue) {
            return;
        }
        let entry = self.create_queue_entry(QueueItem::OrderingKey(index));
        self.keys.by_index[index].queue_position = queue.map(|queue| (entry.sequence, queue));
        match queue {
            Some(ReadyQueue::Shared) => self.shared_queue.push_back(entry),
            Some(ReadyQueue::Affinity(stream)) => {
                if let Some(consumer) = self.consumers.get_mut(stream) {
                    consumer.affinity_queue.push_back(entry);
                    consumer.wake_task();
                }
            }
            None => {}
        }
    }

    /// Leases messages of the key whose queue entry has this `sequence`. Returns `false` if no
    /// message fits in `batch`, in which case the entry must stay in its queue.
    pub(super) fn lease_from_key(
        &mut self,
        index: KeyIndex,
        sequence: u64,
        batch: &mut LeaseBatchBuilder,
    ) -> bool {
        let queue_position = self.keys.by_index.get(index).and_then(|key| key.queue_position);
        if queue_position.is_none_or(|(valid_sequence, _)| valid_sequence != sequence) {
            return true;
        }
        let initial_count = batch.leases.len();
        let max_leases = batch.limits.max_leases_per_key;
        // At least one message is leased, even if `max_leases` decreased after the key was queued.
        while (self.keys.by_index[index].leased_count < max_leases
            || batch.leases.len() == initial_count)
            && let Some(slot) = self.find_next_ready(index)
            && self.lease_message(slot, batch)
        {
            self.keys.by_index[index].delivered_count += 1;
        }
        if batch.leases.len() == initial_count {
            return false;
        }
        let consumer_id = batch.limits.consumer_id;
        let is_stream = self.consumers.is_stream(consumer_id);
        let key = &mut self.keys.by_index[index];
        key.affinity = is_stream.then_some(StreamAffinity { stream: consumer_id, max_leases });
        key.queue_position = None;
        self.schedule_key(index);
        true
    }

    /// Makes the leased message in `slot` the next of its key. Every later message of the key
    /// becomes ready again, even if it was acked.
    pub(super) fn reset_key_to(&mut self, slot: Slot) {
        let Some(index) = self.entries[slot].key_index else { return };
        loop {
            let key = &mut self.keys.by_index[index];
            key.delivered_count -= 1;
            let last_delivered = key.slots[key.delivered_count];
            if last_delivered == slot {
                return;
            }
            self.set_state(last_delivered, MessageState::Ready);
        }
    }

    /// Returns the message of the same key that was delivered directly after the one in `slot`.
    pub fn find_delivered_successor(&self, slot: Slot) -> Option<Slot> {
        let key = &self.keys.by_index[self.entries[slot].key_index?];
        let delivered = key.slots.range(..key.delivered_count);
        delivered.copied().skip_while(|&other| other != slot).nth(1)
    }

    /// Makes a message unordered. An acked message is freed, since only its key retained it.
    pub fn detach_from_key(&mut self, slot: Slot) {
        let Some(entry) = self.entries.get_mut(slot) else { return };
        let Some(index) = entry.key_index.take() else { return };
        let key = &mut self.keys.by_index[index];
        if let Some(position) = key.slots.iter().position(|&other| other == slot) {
            key.slots.remove(position);
            if position < key.delivered_count {
                key.delivered_count -= 1;
            }
        }
        match entry.state {
            MessageState::Leased { .. } => key.leased_count -= 1,
            MessageState::Acked => self.free_slot(slot),
            MessageState::Ready | MessageState::InBackoff { .. } => self.schedule_message(slot),
        }
        self.free_acked_prefix(index);
    }

    /// Frees the acked messages at the front of the key's queue. Then reschedules the key, or
    /// removes it if it is empty.
    pub(super) fn free_acked_prefix(&mut self, index: KeyIndex) {
        loop {
            let key = &mut self.keys.by_index[index];
            match key.slots.front() {
                Some(&slot) if self.entries[slot].state == MessageState::Acked => {
                    key.slots.pop_front();
                    key.delivered_count -= 1;
                    self.free_slot(slot);
                }
                Some(_) => return self.schedule_key(index),
                None => {
                    let key = self.keys.by_index.remove(index);
                    self.keys.index_by_name.remove(&key.name);
                    return;
                }
            }
        }
    }
}
