//! Decides which messages go into which request, and when.
//!
//! The schedule is known in advance, so a batch waits only if another message of its key is
//! scheduled within `max_delay`. A request carries one key, and a key has one request in flight.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
};

use super::{encoded_size::EncodedSize, schedule::Schedule};
use crate::{
    client::Transport,
    clock::Time,
    history::ScheduledMessage,
    message::{KeyId, PublisherClientInfo},
    protocol::limits::MAX_REQUEST_BYTES,
    scenario::{self, FlowControlLimits, Publisher, RateProfile},
};

/// The part of a request that is reserved for the topic's name.
const TOPIC_RESERVE_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Batcher<'a> {
    client: &'a PublisherClientInfo,
    schedule: Schedule,
    batch_limits: scenario::BatchSettings,
    flow_limits: FlowControlLimits,
    /// For `rate: max`: the maximum backlog, in messages, of the client's slowest subscription.
    max_backlog: Option<u64>,
    encoded_size: EncodedSize,
    /// One for each ordering key, or a single one without keys.
    queues: Vec<KeyQueue>,
    /// The indices of the queues that may send, each with the earliest time at which it might.
    sendable_queues: BinaryHeap<Reverse<(Time, u32)>>,
    /// Messages that are queued or in flight.
    outstanding_count: usize,
    outstanding_bytes: usize,
    in_flight_request_count: usize,
}

#[derive(Debug, Default)]
struct KeyQueue {
    messages: VecDeque<ScheduledMessage>,
    /// It is in `sendable_queues`, or its key has a request in flight.
    is_active: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Batch {
    pub key: Option<KeyId>,
    /// Never empty.
    pub messages: Vec<ScheduledMessage>,
    pub data_bytes: usize,
    pub max_request_bytes: usize,
}

/// Either kind of wait also ends when a request completes.
#[derive(Debug, PartialEq, Eq)]
pub enum BatcherAction {
    Send(Batch),
    WaitUntil(Time),
    /// Wait until every subscription has reached this watermark.
    WaitForConsumers(u64),
    Done,
}

impl<'a> Batcher<'a> {
    pub fn new(
        client: &'a PublisherClientInfo,
        plan: &Publisher,
        schedule: Schedule,
        transport: Transport,
    ) -> Self {
        let max_backlog = match plan.rate_profile {
            RateProfile::Max { backlog } => {
                Some(((backlog as f64 * client.load_fraction()).round() as u64).max(1))
            }
            _ => None,
        };
        Self {
            client,
            schedule,
            batch_limits: plan.batch,
            flow_limits: plan.flow_control,
            max_backlog,
            encoded_size: EncodedSize::new(client, &plan.message, transport),
            queues: (0..client.key_count().max(1)).map(|_| KeyQueue::default()).collect(),
            sendable_queues: BinaryHeap::new(),
            outstanding_count: 0,
            outstanding_bytes: 0,
            in_flight_request_count: 0,
        }
    }

    /// `get_watermark` returns the slowest subscription's position, which only `rate: max` uses.
    pub fn next(&mut self, now: Time, get_watermark: impl Fn() -> u64) -> BatcherAction {
        loop {
            let mut awaited_watermark = None;
            match self.max_backlog {
                Some(max_backlog) if self.sendable_queues.is_empty() => {
                    awaited_watermark = self.enqueue_unthrottled(now, max_backlog, get_watermark());
                }
                Some(_) => {}
                None => self.enqueue_scheduled(now),
            }
            let Some(&Reverse((earliest_time, index))) = self.sendable_queues.peek() else {
                return match (awaited_watermark, self.in_flight_request_count) {
                    (Some(watermark), _) => BatcherAction::WaitForConsumers(watermark),
                    (None, 0) => BatcherAction::Done,
                    (None, _) => BatcherAction::WaitUntil(Time::NEVER),
                };
            };
            let send_time = self.compute_send_time(index, now);
            if send_time > earliest_time.max(now) {
                self.sendable_queues.pop();
                self.sendable_queues.push(Reverse((send_time, index)));
            } else if earliest_time > now {
                return BatcherAction::WaitUntil(earliest_time);
            } else {
                self.sendable_queues.pop();
                return BatcherAction::Send(self.take_batch(index, now));
            }
        }
    }

    /// Enqueues the messages whose send time has passed, and those that could join the next batch.
    fn enqueue_scheduled(&mut self, now: Time) {
        while self.has_capacity()
            && let Some(scheduled_at) = self.schedule.next_send_time()
        {
            let next_send_time =
                self.sendable_queues.peek().map_or(Time::NEVER, |Reverse((time, _))| *time);
            if scheduled_at > now && scheduled_at >= next_send_time + self.batch_limits.max_delay {
                return;
            }
            self.enqueue_message(self.schedule.next_sequence(), scheduled_at);
            self.schedule.advance_position();
        }
    }

    /// Enqueues enough messages for full batches, or none. If `max_backlog` prevents it, returns the
    /// watermark that would allow it.
    fn enqueue_unthrottled(&mut self, now: Time, max_backlog: u64, watermark: u64) -> Option<u64> {
        let full_batches_count = self.batch_limits.max_messages.saturating_mul(self.queues.len());
        let available_count = self.flow_limits.max_messages - self.outstanding_count;
        // Half of each limit at a time, so that one half is sent while the other is received.
        let count = full_batches_count.min(self.flow_limits.max_messages.div_ceil(2)) as u64;
        let count = count.min(max_backlog.div_ceil(2)).min(self.schedule.remaining_count());
        if count > available_count as u64 || count == 0 {
            return None;
        }
        let required_watermark =
            (self.schedule.next_sequence() + count).saturating_sub(max_backlog);
        if watermark < required_watermark {
            return Some(required_watermark);
        }
        for _ in 0..count {
            if !self.has_capacity() {
                break;
            }
            let sequence = self.schedule.take_sequence();
            self.enqueue_message(sequence, now);
        }
        None
    }

    #[inline]
    fn has_capacity(&self) -> bool {
        self.outstanding_count < self.flow_limits.max_messages
            && self.outstanding_bytes < self.flow_limits.max_bytes
    }

    #[inline]
    fn enqueue_message(&mut self, sequence: u64, scheduled_at: Time) {
        let index = self.client.get_key(sequence).map_or(0, |key| key.index);
        let data_len = self.client.get_body(sequence).data_len();
        self.outstanding_count += 1;
        self.outstanding_bytes += data_len;
        let queue = &mut self.queues[index as usize];
        queue.messages.push_back(ScheduledMessage {
            sequence,
            scheduled_at,
            data_len: data_len as u32,
        });
        if !std::mem::replace(&mut queue.is_active, true) {
            self.sendable_queues.push(Reverse((scheduled_at, index)));
        }
    }

    /// The messages at the front of a queue that fit one request: at least one.
    fn iter_next_request(&self, index: u32) -> impl Iterator<Item = &ScheduledMessage> {
        let mut available_bytes =
            self.batch_limits.max_bytes.min(MAX_REQUEST_BYTES - TOPIC_RESERVE_BYTES);
        let messages =
            self.queues[index as usize].messages.iter().take(self.batch_limits.max_messages);
        let fits_request = move |&(position, message): &(usize, &ScheduledMessage)| {
            let remaining_bytes = available_bytes
                .checked_sub(self.encoded_size.compute_bytes(message.data_len as usize));
            available_bytes = remaining_bytes.unwrap_or(0);
            remaining_bytes.is_some() || position == 0
        };
        messages.enumerate().take_while(fits_request).map(|(_, message)| message)
    }

    /// The scheduled send time of the last message that the queue's first should wait for.
    fn compute_send_time(&self, index: u32, now: Time) -> Time {
        let messages = &self.queues[index as usize].messages;
        let (Some(first), Some(last)) = (messages.front(), messages.back()) else { return now };
        if last.scheduled_at <= now {
            return first.scheduled_at;
        }
        let max_time = first.scheduled_at + self.batch_limits.max_delay;
        let times = self.iter_next_request(index).map(|message| message.scheduled_at);
        times.take_while(|time| *time < max_time).last().unwrap_or(first.scheduled_at)
    }

    fn take_batch(&mut self, index: u32, now: Time) -> Batch {
        let count =
            self.iter_next_request(index).take_while(|message| message.scheduled_at <= now).count();
        let messages: Vec<_> = self.queues[index as usize].messages.drain(..count).collect();
        let data_bytes = messages.iter().map(|message| message.data_len as usize).sum();
        let key = (self.client.key_count() > 0).then_some(KeyId { client: self.client.id, index });
        if key.is_none() {
            self.reschedule_queue(index);
        }
        self.in_flight_request_count += 1;
        Batch {
            key,
            data_bytes,
            max_request_bytes: data_bytes + count * self.encoded_size.overhead_bytes(),
            messages,
        }
    }

    fn reschedule_queue(&mut self, index: u32) {
        let queue = &mut self.queues[index as usize];
        match queue.messages.front() {
            Some(first) => self.sendable_queues.push(Reverse((first.scheduled_at, index))),
            None => queue.is_active = false,
        }
    }

    /// Called after the batch's last attempt, whatever its outcome.
    pub fn complete_batch(&mut self, batch: &Batch) {
        self.in_flight_request_count -= 1;
        self.outstanding_count -= batch.messages.len();
        self.outstanding_bytes -= batch.data_bytes;
        if let Some(key) = batch.key {
            self.reschedule_queue(key.index);
        }
    }

    /// Messages that are already queued are still sent.
    pub fn end_schedule(&mut self) {
        self.schedule.finish();
    }

    /// Discards every message that is not in flight, and returns how many were overdue.
    pub fn discard_unsent(&mut self, now: Time) -> u64 {
        let overdue_count = self.schedule.count_overdue(now);
        self.end_schedule();
        self.sendable_queues.clear();
        let queued = self.queues.iter_mut().flat_map(|queue| queue.messages.drain(..));
        overdue_count + queued.filter(|message| message.scheduled_at <= now).count() as u64
    }
}
