//! The state and delivery rules of a subscription: leases, acks, retries, dead letters and
//! retention.

use std::{
    collections::{BTreeMap, VecDeque},
    task::{Poll, Waker},
    time::Duration,
};

use roaring::RoaringTreemap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    backlog::{Backlog, ConsumerId, ConsumerState, DeliveryMode, LeaseLimits},
    defect_state::DefectState,
    lease::{AckId, Lease, Slot},
    message::Message,
    policy::DeliveryPolicy,
    push::{PushFailureCounts, compute_push_backoff},
    resource::ResourceName,
    time::Time,
    validation::{build_failed_precondition, build_status},
};
use crate::protocol::{
    Code, Status, limits,
    proto::{self, streaming_pull_response::SubscriptionProperties},
};

/// Prevents one ordering key from filling a stream, and bounds the size of an ordered redelivery.
const MAX_LEASES_PER_KEY: usize = 100;
/// Below the default 4 MiB receive limit of gRPC clients.
const MAX_STREAM_RESPONSE_BYTES: usize = 2 << 20;
/// A retention scan reads every message, so its frequency is limited.
const MIN_RETENTION_SCAN_INTERVAL: Duration = Duration::from_secs(5);

pub struct Subscription {
    pub name: ResourceName,
    pub config: proto::Subscription,
    pub policy: DeliveryPolicy,
    pub backlog: Backlog,
    /// Acked messages that a seek can restore.
    pub retained_messages: VecDeque<Message>,
    /// Messages that the broker must forward to the dead-letter topic.
    pub dead_letters: Vec<DeadLetter>,
    pub push_failures: PushFailureCounts,
    pub paused_until: Option<Time>,
    /// The time of this subscription's entry in `Broker::timers`.
    pub timer: Option<Time>,
    pub defect_state: DefectState,
    next_retention_scan: Option<Time>,
    /// With exactly-once, the numbers of the leases that ended without an ack. An ack for any
    /// other ended lease is a duplicate ack, which succeeds.
    failed_leases: RoaringTreemap,
}

pub struct DeadLetter {
    pub message: Message,
    pub attempt_count: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeliveryFailure {
    Nack,
    LeaseExpiry,
}

impl Subscription {
    pub fn new(
        config: proto::Subscription,
        policy: DeliveryPolicy,
        defect_state: DefectState,
        now: Time,
    ) -> Self {
        // Lease numbers start at a hash, so that the ack ids of another subscription, or of a
        // deleted one with the same name, match no lease here.
        let first_lease_number =
            xxh3_64_with_seed(config.name.as_bytes(), now.as_nanos() as u64) >> 1;
        Self {
            name: config.name.as_str().into(),
            config,
            policy,
            backlog: Backlog::new(first_lease_number),
            retained_messages: VecDeque::new(),
            dead_letters: Vec::new(),
            push_failures: PushFailureCounts::default(),
            paused_until: None,
            timer: None,
            defect_state,
            next_retention_scan: None,
            failed_leases: RoaringTreemap::new(),
        }
    }

    pub fn properties(&self) -> SubscriptionProperties {
        SubscriptionProperties {
            exactly_once_delivery_enabled: self.config.enable_exactly_once_delivery,
            message_ordering_enabled: self.config.enable_message_ordering,
        }
    }

    pub fn check_attached(&self) -> Result<(), Status> {
        if self.config.detached { Err(build_detached_error(&self.name)) } else { Ok(()) }
    }

    pub fn matches_filter(&self, message: &Message) -> bool {
        self.policy.filter.as_ref().is_none_or(|filter| {
            let attributes = message.view().attributes;
            filter.matches_attributes(|key| attributes.get_str(key))
        })
    }

    /// Enqueues a newly published message if it matches the filter.
    pub fn route_message(&mut self, message: &Message, now: Time) {
        if !self.intercept_routing(message, now) && self.matches_filter(message) {
            self.enqueue_message(message.clone());
        }
    }

    pub fn enqueue_message(&mut self, message: Message) {
        self.next_retention_scan.get_or_insert(message.publish_time + self.effective_retention());
        if self.policy.ordering {
            self.backlog.insert_ordered(message);
        } else {
            self.backlog.insert_unordered(message);
        }
    }

    /// Leases the next batch to a consumer. If there is none, registers `waker`.
    pub fn poll_leases(
        &mut self,
        consumer_id: ConsumerId,
        waker: &Waker,
        now: Time,
    ) -> Poll<Result<Vec<Lease>, Status>> {
        let limits = self.compute_lease_limits(consumer_id, now)?;
        let mut leases = if self.paused_until.is_some() {
            Vec::new()
        } else {
            self.intercept_leasing(limits, now).unwrap_or_else(|| self.backlog.lease_batch(limits))
        };
        if leases.is_empty() {
            self.backlog.consumers.register_waker(consumer_id, waker);
            return Poll::Pending;
        }
        if self.config.dead_letter_policy.is_none() {
            leases.iter_mut().for_each(|lease| lease.delivery_attempt = 0);
        }
        Poll::Ready(Ok(leases))
    }

    fn compute_lease_limits(
        &mut self,
        consumer_id: ConsumerId,
        now: Time,
    ) -> Result<LeaseLimits, Status> {
        let consumer = self.backlog.consumers.get_mut(consumer_id);
        let consumer = consumer.ok_or_else(|| build_deleted_error(&self.name))?;
        if let Some(status) = &consumer.final_status {
            return Err(status.clone());
        }
        // With exactly-once, an ordered redelivery must not resend a leased message, so a key has
        // one lease at a time. Push requests are concurrent, so they need the same limit.
        let is_serial = self.policy.exactly_once || consumer.mode == DeliveryMode::Push;
        Ok(LeaseLimits {
            consumer_id,
            expiry: now + consumer.ack_deadline.unwrap_or(self.policy.ack_deadline),
            max_messages: limits::MAX_MESSAGES,
            max_bytes: match consumer.mode {
                DeliveryMode::Stream => MAX_STREAM_RESPONSE_BYTES,
                DeliveryMode::Pull | DeliveryMode::Push => limits::MAX_REQUEST_BYTES,
            },
            max_leases_per_key: if is_serial { 1 } else { MAX_LEASES_PER_KEY },
        })
    }

    /// Returns whether the ack succeeded, as exactly-once delivery reports it.
    pub fn ack_message(&mut self, ack_id: AckId) -> bool {
        let mut slot = self.backlog.find_active_lease(ack_id);
        if slot.is_none() && !self.policy.exactly_once {
            slot = self.backlog.find_past_lease(ack_id);
        }
        let Some(slot) = slot else {
            return self.backlog.has_issued(ack_id)
                && !self.failed_leases.contains(ack_id.lease_number);
        };
        self.defect_state.remove_held_lease(ack_id);
        if !self.intercept_ack(slot) {
            self.retain_acked_message(slot);
            self.backlog.ack_message(slot);
        }
        true
    }

    /// Returns whether the lease was active. A `deadline` of zero is a nack.
    pub fn modify_deadline(&mut self, ack_id: AckId, deadline: Duration, now: Time) -> bool {
        let Some(slot) = self.backlog.find_active_lease(ack_id) else { return false };
        self.release_held_lease(ack_id, now);
        if deadline.is_zero() {
            self.fail_delivery(ack_id, DeliveryFailure::Nack, now);
        } else if let Some(deadline) = self.alter_extension(ack_id, deadline, now) {
            self.backlog.set_lease_expiry(slot, now + deadline);
        }
        true
    }

    fn fail_delivery(&mut self, ack_id: AckId, failure: DeliveryFailure, now: Time) {
        if self.policy.exactly_once {
            self.failed_leases.insert(ack_id.lease_number);
        }
        let slot = ack_id.slot;
        let entry = self.backlog.entry_mut(slot);
        entry.failure_count = entry.failure_count.saturating_add(1);
        let failure_count = entry.failure_count;
        if self.intercept_failure(ack_id, failure, now) {
            return;
        }
        let mut backoff = self.alter_backoff(slot, self.policy.compute_backoff(failure_count));
        if self.policy.push.is_some() {
            backoff = backoff.max(compute_push_backoff(failure_count));
        }
        self.backlog.requeue_message(slot, (!backoff.is_zero()).then(|| now + backoff));
        if self.has_exhausted_attempts(failure_count) && !self.intercept_dead_letter(slot) {
            self.add_dead_letter(slot);
            self.retain_acked_message(slot);
            self.backlog.remove(slot);
        }
    }

    pub fn has_exhausted_attempts(&self, failure_count: u32) -> bool {
        self.policy.max_attempts.is_some_and(|max_attempts| failure_count >= max_attempts)
    }

    pub fn add_dead_letter(&mut self, slot: Slot) {
        let entry = self.backlog.entry_mut(slot);
        let message = entry.message.clone();
        self.dead_letters.push(DeadLetter { message, attempt_count: entry.failure_count });
    }

    fn retain_acked_message(&mut self, slot: Slot) {
        if self.policy.retain_acked {
            self.retained_messages.push_back(self.backlog.entry_mut(slot).message.clone());
        }
    }

    pub fn terminate_consumers(&mut self, status: &Status) {
        self.backlog.consumers.iter_mut().for_each(|consumer| consumer.set_final_status(status));
    }

    /// Processes every deadline up to `now`.
    pub fn advance_time(&mut self, now: Time) {
        while let Some(ack_id) = self.backlog.pop_expired_lease(now) {
            self.fail_delivery(ack_id, DeliveryFailure::LeaseExpiry, now);
        }
        if self.paused_until.take_if(|pause_end| *pause_end <= now).is_some() {
            self.backlog.consumers.iter_mut().for_each(ConsumerState::wake_task);
        }
        if self.next_retention_scan.is_some_and(|time| time <= now) {
            self.remove_expired_messages(now);
        }
        self.fire_defect_timers(now);
    }

    /// When [`Self::advance_time`] must next be called.
    pub fn next_deadline(&self) -> Option<Time> {
        let deadlines = [
            self.backlog.next_deadline(),
            self.paused_until,
            self.next_retention_scan,
            self.defect_state.next_deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    pub fn wake_next_consumer(&mut self) {
        if self.paused_until.is_none() {
            self.backlog.wake_next_consumer();
        }
    }

    /// The longer of the subscription's and the topic's retention.
    fn effective_retention(&self) -> Duration {
        let topic_retention = self.config.topic_message_retention_duration.unwrap_or_default();
        self.policy.retention.max(topic_retention.try_into().unwrap_or_default())
    }

    /// The unacked messages and the retained acked messages.
    pub fn stored_messages(&self) -> impl Iterator<Item = &Message> {
        self.backlog.messages().map(|(_, message)| message).chain(&self.retained_messages)
    }

    pub fn remove_expired_messages(&mut self, now: Time) {
        let retention = self.effective_retention();
        let is_expired = |message: &Message| message.publish_time + retention <= now;
        self.retained_messages.retain(|message| !is_expired(message));
        let expired = self.backlog.messages().filter(|(_, message)| is_expired(message));
        let mut expired: Vec<_> = expired.map(|(slot, message)| (message.id, slot)).collect();
        // In id order, each message is at the front of its key's queue when it is removed.
        expired.sort_unstable();
        expired.into_iter().for_each(|(_, slot)| self.backlog.remove(slot));

        let oldest_time = self.stored_messages().map(|message| message.publish_time).min();
        self.next_retention_scan =
            oldest_time.map(|time| (time + retention).max(now + MIN_RETENTION_SCAN_INTERVAL));
    }

    /// Performs a seek: the `messages` that match the filter become unacked, and all others acked.
    pub fn replace_backlog(&mut self, messages: Vec<Message>) {
        let matching = messages.into_iter().filter(|message| self.matches_filter(message));
        let unacked: BTreeMap<_, _> = matching.map(|message| (message.id, message)).collect();
        if self.policy.retain_acked {
            let acked = self.stored_messages().filter(|message| !unacked.contains_key(&message.id));
            self.retained_messages = acked.cloned().collect();
        }
        self.backlog.clear();
        unacked.into_values().for_each(|message| self.enqueue_message(message));
    }
}

pub fn build_deleted_error(name: &str) -> Status {
    build_status(Code::NotFound, &format!("subscription {name} was deleted"))
}

pub fn build_detached_error(name: &str) -> Status {
    build_failed_precondition(&format!("subscription {name} is detached"))
}
