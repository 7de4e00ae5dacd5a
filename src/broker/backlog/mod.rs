//! A subscription's unacked messages, their leases, and the queues of ready messages.
//!
//! Depends on `lease`, `message`, `time` and `protocol`. It knows nothing of policies or defects.

mod compaction;
mod consumers;
mod ordered_delivery;
mod ordering_keys;
mod queue_entry;
mod timers;

use std::{collections::VecDeque, mem, ops::Range};

use slab::Slab;

pub use self::consumers::{ConsumerId, ConsumerState, DeliveryMode};
use self::{
    compaction::BufferUsage,
    consumers::Consumers,
    ordering_keys::OrderingKeys,
    queue_entry::{KeyIndex, QueueEntry, QueueItem},
    timers::Timers,
};
use super::{
    lease::{AckId, Lease, Slot},
    message::Message,
    time::Time,
};
use crate::protocol::wire::server::OutgoingMessage;

/// When a backlog becomes empty, storage for more entries than this is released.
const MAX_IDLE_CAPACITY: usize = 1 << 16;

pub struct BacklogEntry {
    pub message: Message,
    /// Counts nacks and lease expiries of this message, but not ordered redeliveries that an
    /// earlier message caused.
    pub failure_count: u32,
    state: MessageState,
    key_index: Option<KeyIndex>,
    /// Lower lease numbers with this slot belong to earlier messages.
    min_lease_number: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum MessageState {
    Ready,
    Leased {
        lease_number: u64,
        consumer_id: ConsumerId,
        expiry: Time,
    },
    InBackoff {
        end_time: Time,
    },
    /// Retained while an earlier message of its key is unacked, in case of ordered redelivery.
    Acked,
}

impl MessageState {
    fn deadline(self) -> Option<Time> {
        match self {
            Self::Leased { expiry, .. } => Some(expiry),
            Self::InBackoff { end_time } => Some(end_time),
            Self::Ready | Self::Acked => None,
        }
    }
}

/// The limits of one batch, which apply in addition to the consumer's flow control.
#[derive(Clone, Copy)]
pub struct LeaseLimits {
    pub consumer_id: ConsumerId,
    pub expiry: Time,
    pub max_messages: usize,
    /// The first message of a batch may exceed this.
    pub max_bytes: usize,
    pub max_leases_per_key: usize,
}

struct LeaseBatchBuilder {
    limits: LeaseLimits,
    leases: Vec<Lease>,
    byte_count: usize,
}

#[derive(Default)]
pub struct Backlog {
    pub consumers: Consumers,
    entries: Slab<BacklogEntry>,
    buffer_usage: BufferUsage,
    keys: OrderingKeys,
    /// Ready messages and ordering keys that any consumer may receive.
    shared_queue: VecDeque<QueueEntry>,
    timers: Timers,
    last_queue_sequence: u64,
    /// The lease numbers issued since creation or the last [`Self::clear`].
    issued_leases: Range<u64>,
}

impl Backlog {
    pub fn new(first_lease_number: u64) -> Self {
        Self { issued_leases: first_lease_number..first_lease_number, ..Self::default() }
    }

    /// Inserts a message behind the earlier ones of its ordering key, if it has a key.
    pub fn insert_ordered(&mut self, message: Message) {
        let key = message.view().ordering_key;
        let key_index = (!key.is_empty()).then(|| self.keys.get_or_insert(key));
        self.insert(message, key_index);
    }

    pub fn insert_unordered(&mut self, message: Message) {
        self.insert(message, None);
    }

    fn insert(&mut self, message: Message, key_index: Option<KeyIndex>) {
        self.buffer_usage.add_message(&message);
        let slot = self.entries.insert(BacklogEntry {
            message,
            failure_count: 0,
            state: MessageState::Ready,
            key_index,
            min_lease_number: self.issued_leases.end,
        });
        if let Some(key_index) = key_index {
            self.keys.append_slot(key_index, slot);
        }
        self.schedule_message(slot);
    }

    pub fn entry_mut(&mut self, slot: Slot) -> &mut BacklogEntry {
        &mut self.entries[slot]
    }

    pub fn get_message(&self, slot: Slot) -> Option<&Message> {
        self.entries.get(slot).map(|entry| &entry.message)
    }

    pub fn find_lease_holder(&self, slot: Slot) -> Option<ConsumerId> {
        match self.entries.get(slot)?.state {
            MessageState::Leased { consumer_id, .. } => Some(consumer_id),
            _ => None,
        }
    }

    pub fn messages(&self) -> impl Iterator<Item = (Slot, &Message)> {
        self.entries.iter().map(|(slot, entry)| (slot, &entry.message))
    }

    /// Removes every message and lease. The consumers stay open.
    pub fn clear(&mut self) {
        let mut consumers = mem::take(&mut self.consumers);
        consumers.iter_mut().for_each(ConsumerState::clear_leases);
        *self = Self { consumers, ..Self::new(self.issued_leases.end) };
    }

    /// Copies messages out of mostly unused request buffers, if those have become significant.
    pub fn compact_messages(&mut self) {
        let scanned_bytes = self.entries.capacity() * size_of::<BacklogEntry>();
        if self.buffer_usage.needs_compaction(scanned_bytes) {
            let messages = self.entries.iter_mut().map(|(_, entry)| &mut entry.message);
            self.buffer_usage.compact_messages(messages.collect());
        }
    }

    /// Leases ready messages up to `limits`, in the order in which they were queued.
    pub fn lease_batch(&mut self, limits: LeaseLimits) -> Vec<Lease> {
        let mut batch = LeaseBatchBuilder { limits, leases: Vec::new(), byte_count: 0 };
        while let Some((entry, is_affinity_entry)) = self.peek_queues(limits.consumer_id) {
            let is_consumed = match entry.item {
                QueueItem::Message(slot) => {
                    !self.is_ready_and_unordered(slot) || self.lease_message(slot, &mut batch)
                }
                QueueItem::OrderingKey(index) => {
                    self.lease_from_key(index, entry.sequence, &mut batch)
                }
            };
            if !is_consumed {
                break;
            }
            if !is_affinity_entry {
                self.shared_queue.pop_front();
            } else if let Some(consumer) = self.consumers.get_mut(limits.consumer_id) {
                consumer.affinity_queue.pop_front();
            }
        }
        batch.leases
    }

    /// Returns the oldest entry that the consumer may take, and whether it is in the consumer's
    /// affinity queue.
    fn peek_queues(&mut self, consumer_id: ConsumerId) -> Option<(QueueEntry, bool)> {
        let affinity_queue = &self.consumers.get_mut(consumer_id)?.affinity_queue;
        let affinity_entry = affinity_queue.front().map(|&entry| (entry, true));
        let shared_entry = self.shared_queue.front().map(|&entry| (entry, false));
        affinity_entry.into_iter().chain(shared_entry).min_by_key(|(entry, _)| entry.sequence)
    }

    fn is_ready_and_unordered(&self, slot: Slot) -> bool {
        let entry = self.entries.get(slot);
        entry.is_some_and(|entry| entry.state == MessageState::Ready && entry.key_index.is_none())
    }

    /// Returns `false` if the message exceeds the batch limits or the consumer's flow control.
    fn lease_message(&mut self, slot: Slot, batch: &mut LeaseBatchBuilder) -> bool {
        let LeaseLimits { consumer_id, expiry, max_messages, max_bytes, .. } = batch.limits;
        let entry = &self.entries[slot];
        let byte_count =
            batch.byte_count + entry.message.encoded.len() + OutgoingMessage::OVERHEAD_BYTES;
        let is_within_limits = batch.leases.len() < max_messages
            && (byte_count <= max_bytes || batch.leases.is_empty());
        let consumer = self.consumers.get_mut(consumer_id);
        if !is_within_limits || !consumer.is_some_and(|consumer| consumer.has_capacity()) {
            return false;
        }
        let lease_number = self.issued_leases.end;
        self.issued_leases.end += 1;
        batch.leases.push(Lease {
            ack_id: AckId { lease_number, slot },
            message: entry.message.clone(),
            delivery_attempt: entry.failure_count.saturating_add(1),
        });
        batch.byte_count = byte_count;
        self.set_state(slot, MessageState::Leased { lease_number, consumer_id, expiry });
        true
    }

    /// Returns the message's slot if `ack_id` identifies its current lease.
    pub fn find_active_lease(&self, ack_id: AckId) -> Option<Slot> {
        match self.entries.get(ack_id.slot)?.state {
            MessageState::Leased { lease_number, .. } if lease_number == ack_id.lease_number => {
                Some(ack_id.slot)
            }
            _ => None,
        }
    }

    /// Returns the message's slot if it is unordered and `ack_id` identifies any of its leases.
    pub fn find_past_lease(&self, ack_id: AckId) -> Option<Slot> {
        let entry = self.entries.get(ack_id.slot).filter(|entry| entry.key_index.is_none())?;
        let lease_numbers = entry.min_lease_number..self.issued_leases.end;
        lease_numbers.contains(&ack_id.lease_number).then_some(ack_id.slot)
    }

    pub fn has_issued(&self, ack_id: AckId) -> bool {
        self.issued_leases.contains(&ack_id.lease_number)
    }

    pub fn set_lease_expiry(&mut self, slot: Slot, expiry: Time) {
        if let MessageState::Leased { lease_number, consumer_id, .. } = self.entries[slot].state {
            self.set_state(slot, MessageState::Leased { lease_number, consumer_id, expiry });
        }
    }

    pub fn ack_message(&mut self, slot: Slot) {
        self.set_state(slot, MessageState::Acked);
        match self.entries[slot].key_index {
            Some(key_index) => self.free_acked_prefix(key_index),
            None => self.free_slot(slot),
        }
    }

    /// Schedules a leased message for redelivery, with every later message of its ordering key.
    pub fn requeue_message(&mut self, slot: Slot, backoff_end: Option<Time>) {
        self.reset_key_to(slot);
        let state = match backoff_end {
            Some(end_time) => MessageState::InBackoff { end_time },
            None => MessageState::Ready,
        };
        self.set_state(slot, state);
        self.schedule_message(slot);
    }

    /// Removes a message in any state. Unlike an ack, this also prevents its ordered redelivery.
    pub fn remove(&mut self, slot: Slot) {
        self.detach_from_key(slot);
        if self.entries.contains(slot) {
            self.ack_message(slot);
        }
    }

    /// Returns the next lease that expired by `now`, which the caller must end. Messages whose
    /// backoff ended before it become ready.
    pub fn pop_expired_lease(&mut self, now: Time) -> Option<AckId> {
        while let Some((deadline, slot)) = self.timers.pop_expired(now) {
            match self.entries.get(slot).map(|entry| entry.state) {
                Some(MessageState::Leased { lease_number, expiry, .. }) if expiry == deadline => {
                    return Some(AckId { lease_number, slot });
                }
                Some(MessageState::InBackoff { end_time }) if end_time == deadline => {
                    self.set_state(slot, MessageState::Ready);
                    self.schedule_message(slot);
                }
                _ => {}
            }
        }
        None
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.timers.next_deadline()
    }

    /// Wakes one idle consumer if the shared queue is not empty.
    pub fn wake_next_consumer(&mut self) {
        if !self.shared_queue.is_empty() {
            self.consumers.wake_next();
        }
    }

    fn schedule_message(&mut self, slot: Slot) {
        let entry = &self.entries[slot];
        if let Some(key_index) = entry.key_index {
            self.schedule_key(key_index);
        } else if entry.state == MessageState::Ready {
            let queue_entry = self.create_queue_entry(QueueItem::Message(slot));
            self.shared_queue.push_back(queue_entry);
        }
    }

    fn create_queue_entry(&mut self, item: QueueItem) -> QueueEntry {
        self.last_queue_sequence += 1;
        QueueEntry { sequence: self.last_queue_sequence, item }
    }

    /// Every state change goes through here, which keeps the timers and lease counts consistent.
    fn set_state(&mut self, slot: Slot, new_state: MessageState) {
        let entry = &mut self.entries[slot];
        let old_state = mem::replace(&mut entry.state, new_state);
        if let Some(deadline) = old_state.deadline() {
            self.timers.cancel_deadline(deadline);
        }
        if let Some(deadline) = new_state.deadline() {
            self.timers.insert(deadline, slot);
        }
        let byte_count = entry.message.encoded.len();
        match (old_state, new_state) {
            (MessageState::Leased { .. }, MessageState::Leased { .. }) => {}
            (MessageState::Leased { consumer_id, .. }, _) => {
                if let Some(key_index) = entry.key_index {
                    self.keys.remove_lease(key_index);
                }
                if let Some(consumer) = self.consumers.get_mut(consumer_id) {
                    consumer.remove_lease(byte_count);
                }
            }
            (_, MessageState::Leased { consumer_id, .. }) => {
                if let Some(key_index) = entry.key_index {
                    self.keys.add_lease(key_index);
                }
                if let Some(consumer) = self.consumers.get_mut(consumer_id) {
                    consumer.add_lease(byte_count);
                }
            }
            _ => {}
        }
    }

    fn free_slot(&mut self, slot: Slot) {
        self.buffer_usage.remove_message(&self.entries.remove(slot).message);
        if self.entries.is_empty() && self.entries.capacity() > MAX_IDLE_CAPACITY {
            self.entries = Slab::new();
            self.shared_queue.shrink_to(MAX_IDLE_CAPACITY);
        }
    }
}
