//! The open consumers of a subscription, with their flow control and wakers.

use std::{collections::VecDeque, task::Waker, time::Duration};

use indexmap::IndexMap;

use super::queue_entry::QueueEntry;
use crate::protocol::Status;

pub type ConsumerId = u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeliveryMode {
    Pull,
    Stream,
    Push,
}

/// The state of one Pull call, one stream, or the sender of a push subscription.
pub struct ConsumerState {
    pub mode: DeliveryMode,
    /// `None` selects the subscription's ack deadline.
    pub ack_deadline: Option<Duration>,
    pub max_messages: usize,
    pub max_bytes: usize,
    /// Once set, the consumer receives this error and no more messages.
    pub final_status: Option<Status>,
    /// Ordering keys that have ready messages and are assigned to this consumer.
    pub(super) affinity_queue: VecDeque<QueueEntry>,
    outstanding_message_count: usize,
    outstanding_bytes: usize,
    waker: Option<Waker>,
    is_in_idle_queue: bool,
}

impl ConsumerState {
    pub fn new(mode: DeliveryMode, max_messages: usize) -> Self {
        Self {
            mode,
            ack_deadline: None,
            max_messages,
            max_bytes: usize::MAX,
            final_status: None,
            affinity_queue: VecDeque::new(),
            outstanding_message_count: 0,
            outstanding_bytes: 0,
            waker: None,
            is_in_idle_queue: false,
        }
    }

    /// The number of messages and of bytes that are leased to the consumer.
    pub fn outstanding_counts(&self) -> (usize, usize) {
        (self.outstanding_message_count, self.outstanding_bytes)
    }

    pub fn has_capacity(&self) -> bool {
        self.outstanding_message_count < self.max_messages
            && self.outstanding_bytes < self.max_bytes
    }

    /// Keeps the first status if called more than once.
    pub fn set_final_status(&mut self, status: &Status) {
        self.final_status.get_or_insert_with(|| status.clone());
        self.wake_task();
    }

    pub fn wake_task(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    pub(super) fn add_lease(&mut self, byte_count: usize) {
        self.outstanding_message_count += 1;
        self.outstanding_bytes += byte_count;
    }

    pub(super) fn remove_lease(&mut self, byte_count: usize) {
        let was_full = !self.has_capacity();
        self.outstanding_message_count -= 1;
        self.outstanding_bytes -= byte_count;
        if was_full && self.has_capacity() {
            self.wake_task();
        }
    }

    pub(super) fn clear_leases(&mut self) {
        self.outstanding_message_count = 0;
        self.outstanding_bytes = 0;
        self.affinity_queue.clear();
        self.wake_task();
    }
}

#[derive(Default)]
pub struct Consumers {
    /// An `IndexMap`, so that the order of wakeups does not depend on the hash seed.
    by_id: IndexMap<ConsumerId, ConsumerState, foldhash::fast::RandomState>,
    /// Consumers that have capacity and are waiting for messages, longest waiting first.
    idle_queue: VecDeque<ConsumerId>,
}

impl Consumers {
    pub fn insert(&mut self, id: ConsumerId, consumer: ConsumerState) {
        self.by_id.insert(id, consumer);
    }

    /// The consumer's leases remain active until they expire.
    pub fn remove(&mut self, id: ConsumerId) {
        if self.by_id.swap_remove(&id).is_some_and(|consumer| consumer.is_in_idle_queue) {
            self.idle_queue.retain(|idle_id| *idle_id != id);
        }
    }

    pub fn get_mut(&mut self, id: ConsumerId) -> Option<&mut ConsumerState> {
        self.by_id.get_mut(&id)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut ConsumerState> {
        self.by_id.values_mut()
    }

    pub fn is_stream(&self, id: ConsumerId) -> bool {
        self.by_id.get(&id).is_some_and(|consumer| consumer.mode == DeliveryMode::Stream)
    }

    pub fn register_waker(&mut self, id: ConsumerId, waker: &Waker) {
        let Some(consumer) = self.by_id.get_mut(&id) else { return };
        consumer.waker = Some(waker.clone());
        if consumer.has_capacity() && !consumer.is_in_idle_queue {
            consumer.is_in_idle_queue = true;
            self.idle_queue.push_back(id);
        }
    }

    /// Wakes one idle consumer. If messages remain after its poll, that poll wakes the next one.
    pub(super) fn wake_next(&mut self) {
        while let Some(id) = self.idle_queue.pop_front()
            && let Some(consumer) = self.by_id.get_mut(&id)
        {
            consumer.is_in_idle_queue = false;
            if let Some(waker) = consumer.waker.take() {
                return waker.wake();
            }
        }
    }
}
