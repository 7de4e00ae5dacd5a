//! The handlers of one consumer client: when each delivery is handled, how it is acked, and when
//! its lease is extended.
//!
//! Handlers are entries in a timer heap, not tasks. Without work or per-message faults, a batch is
//! acked on receipt and allocates nothing.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use foldhash::HashMap;
use slab::Slab;

use super::subscriber::Subscriber;
use crate::{
    check::{DeliveryKind, MessageFacts},
    clock::Time,
    fault::{AckDecision, HandlingPlan},
    history::{
        DeliveryContext, Event, HandledMessage, HandlerAction, PUSH_ACK_STATUS, ReceivedMessage,
    },
    message::{IdentifiedDelivery, KeyId},
};

/// How long after its lease expires a `late-ack` is sent.
const LATE_ACK_DELAY: Duration = Duration::from_secs(1);
/// Leases are examined this many times in one ack deadline.
const LEASE_CHECKS_PER_DEADLINE: u32 = 4;

/// Sends acks, nacks and deadline extensions to the target.
pub trait Responder {
    /// The per-delivery state that is required to send a deferred response.
    type Handle;

    fn ack_immediately(&mut self, message: &ReceivedMessage<'_>, now: Time);
    fn retain_message(&mut self, message: &ReceivedMessage<'_>) -> Self::Handle;
    /// Returns whether the response can still reach the target.
    fn send_response(
        &mut self,
        handle: Self::Handle,
        delivery: &IdentifiedDelivery,
        response: Response,
        now: Time,
    ) -> bool;
    fn extend_lease(&mut self, handle: &Self::Handle, delivery: &IdentifiedDelivery, now: Time);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Response {
    pub is_ack: bool,
    pub push_status: u16,
    pub is_after_deadline: bool,
}

pub struct HandlerPool<H> {
    subscriber: Arc<Subscriber>,
    client_index: usize,
    handler_count: usize,
    /// For how long after receipt a lease is extended.
    max_extension: Duration,
    /// There is no work and no per-message fault.
    has_instant_handlers: bool,
    is_paused: bool,
    jobs: Slab<Job<H>>,
    /// The jobs that wait for a handler.
    ready_jobs: VecDeque<usize>,
    /// A key is present while one of its jobs is ready or active. The value is the jobs behind it.
    blocked_jobs: HashMap<KeyId, VecDeque<usize>>,
    timers: BinaryHeap<Reverse<(Time, usize)>>,
    next_lease_check: Time,
    active_count: usize,
    /// The `active_count` that was last recorded in the metrics.
    recorded_active_count: usize,
    /// The jobs that are ready, blocked or active.
    held_count: usize,
    held_bytes: usize,
    unrecorded: UnrecordedActions,
}

/// The content of the next [`Event::Handled`].
#[derive(Default)]
struct UnrecordedActions {
    released_count: usize,
    peak_active_count: usize,
    messages: Vec<HandledMessage>,
}

struct Job<H> {
    handle: H,
    delivery: IdentifiedDelivery,
    plan: HandlingPlan,
    received_at: Time,
    deadline: Time,
    /// Its lease is no longer extended.
    is_expiring: bool,
    /// Its handler has finished, and it waits for its lease to expire.
    is_handled: bool,
}

impl<H> HandlerPool<H> {
    /// The pool has the handlers of `client_count` clients.
    pub fn new(subscriber: Arc<Subscriber>, client_index: usize, client_count: usize) -> Self {
        let plan = &subscriber.context.plan;
        let extend_leases = if plan.delivery.is_push() { None } else { plan.extend_leases };
        Self {
            client_index,
            handler_count: plan.handler_count().saturating_mul(client_count),
            max_extension: extend_leases.unwrap_or_default(),
            has_instant_handlers: plan.work.max().is_zero()
                && !subscriber.context.selector.has_per_message_fault(),
            is_paused: false,
            subscriber,
            jobs: Slab::new(),
            ready_jobs: VecDeque::new(),
            blocked_jobs: HashMap::default(),
            timers: BinaryHeap::new(),
            next_lease_check: Time::NEVER,
            active_count: 0,
            recorded_active_count: 0,
            held_count: 0,
            held_bytes: 0,
            unrecorded: UnrecordedActions::default(),
        }
    }

    pub fn held_count(&self) -> usize {
        self.held_count
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// When [`Self::run_timers`] has to be called next.
    pub fn next_timer(&self) -> Time {
        self.timers
            .peek()
            .map_or(Time::NEVER, |Reverse((time, _))| *time)
            .min(self.next_lease_check)
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
    }

    pub fn accept_batch(
        &mut self,
        messages: &[ReceivedMessage<'_>],
        context: DeliveryContext,
        responder: &mut impl Responder<Handle = H>,
    ) {
        let now = context.received_at;
        let is_acked_on_receipt =
            self.has_instant_handlers && !self.is_paused && self.held_count == 0;
        let event = Event::Delivery {
            context,
            client_index: self.client_index,
            held_count: self.held_count,
            is_acked_on_receipt,
            messages: messages.into(),
        };
        let checker = self.subscriber.recorder.record_event(now, &event);
        self.subscriber.report_progress(&checker);
        if is_acked_on_receipt {
            drop(checker);
            return messages.iter().for_each(|message| responder.ack_immediately(message, now));
        }
        let facts = checker.tracker().facts().to_vec();
        drop(checker);

        let entries = messages.iter().zip(facts);
        let new_jobs: Vec<_> = entries
            .filter_map(|(message, facts)| self.accept_message(message, facts, now, responder))
            .collect();
        self.run_timers(now, responder);
        // Google Cloud Pub/Sub applies the ack deadline to a streamed message only after a modack.
        if context.channel.is_stream() {
            for job in new_jobs.into_iter().filter_map(|index| self.jobs.get(index)) {
                responder.extend_lease(&job.handle, &job.delivery, now);
            }
        }
    }

    /// Returns the index of the message's job, unless it was acked immediately.
    fn accept_message(
        &mut self,
        message: &ReceivedMessage<'_>,
        facts: MessageFacts,
        now: Time,
        responder: &mut impl Responder<Handle = H>,
    ) -> Option<usize> {
        let delivery = if facts.kind == DeliveryKind::Unmatched { None } else { message.delivery };
        let Some(delivery) = delivery else {
            responder.ack_immediately(message, now);
            return None;
        };
        let context = &self.subscriber.context;
        let message_seed = context
            .registry
            .get_client(delivery.identity.client)
            .derive_message_seed(delivery.identity.sequence);
        let plan = context.selector.plan_handling(
            context.plan.work,
            message_seed,
            delivery.scheduled_at,
            facts.prior_delivery_count,
        );
        if plan == HandlingPlan::IMMEDIATE_ACK && self.has_free_handler(&delivery) {
            responder.ack_immediately(message, now);
            self.unrecorded.released_count += 1;
            self.unrecorded.peak_active_count = self.unrecorded.peak_active_count.max(1);
            self.add_action(delivery, HandlerAction::Ack, Some(PUSH_ACK_STATUS));
            return None;
        }
        let deadline = now + context.plan.ack_deadline;
        let handle = responder.retain_message(message);
        Some(self.enqueue_job(Job {
            handle,
            delivery,
            plan,
            received_at: now,
            deadline,
            is_expiring: false,
            is_handled: false,
        }))
    }

    #[inline]
    fn has_free_handler(&self, delivery: &IdentifiedDelivery) -> bool {
        let is_key_free = || delivery.key.is_none_or(|key| !self.blocked_jobs.contains_key(&key));
        !self.is_paused
            && (self.held_count == 0 || self.active_count < self.handler_count && is_key_free())
    }

    fn get_ordering_key(&self, delivery: &IdentifiedDelivery) -> Option<KeyId> {
        if self.subscriber.context.plan.ordering { delivery.key } else { None }
    }

    fn lease_check_interval(&self) -> Duration {
        self.subscriber.context.plan.ack_deadline / LEASE_CHECKS_PER_DEADLINE
    }

    fn enqueue_job(&mut self, job: Job<H>) -> usize {
        self.held_count += 1;
        self.held_bytes += job.delivery.data_len;
        self.next_lease_check =
            self.next_lease_check.min(job.received_at + self.lease_check_interval());
        let key = self.get_ordering_key(&job.delivery);
        let index = self.jobs.insert(job);
        match key.map(|key| self.blocked_jobs.entry(key)) {
            Some(Entry::Occupied(mut blocked)) => blocked.get_mut().push_back(index),
            Some(Entry::Vacant(entry)) => {
                entry.insert(VecDeque::new());
                self.ready_jobs.push_back(index);
            }
            None => self.ready_jobs.push_back(index),
        }
        index
    }

    /// Starts and finishes handlers and extends leases, up to `now`.
    pub fn run_timers(&mut self, now: Time, responder: &mut impl Responder<Handle = H>) {
        // A handler starts its next job at its planned finish time, so timer delays do not
        // accumulate.
        let mut free_since = now;
        loop {
            self.start_handlers(free_since);
            let Some(&Reverse((time, index))) =
                self.timers.peek().filter(|Reverse((time, _))| *time <= now)
            else {
                break;
            };
            self.timers.pop();
            if !self.jobs[index].is_handled {
                self.finish_handler(index, now, responder);
                free_since = time;
            } else if self.jobs[index].plan.decision == AckDecision::AckAfterDeadline {
                self.send_response(index, AckDecision::ACK, now, responder);
            } else {
                self.jobs.remove(index);
            }
        }
        if self.next_lease_check <= now {
            self.extend_leases(now, responder);
        }
        self.record_actions(now);
    }

    fn start_handlers(&mut self, free_since: Time) {
        while !self.is_paused && self.active_count < self.handler_count {
            let Some(index) = self.ready_jobs.pop_front() else { break };
            let job = &self.jobs[index];
            self.timers.push(Reverse((free_since.max(job.received_at) + job.plan.work, index)));
            self.active_count += 1;
            self.unrecorded.peak_active_count =
                self.unrecorded.peak_active_count.max(self.active_count);
        }
    }

    fn finish_handler(
        &mut self,
        index: usize,
        now: Time,
        responder: &mut impl Responder<Handle = H>,
    ) {
        let delivery = self.jobs[index].delivery;
        self.active_count -= 1;
        self.held_count -= 1;
        self.held_bytes -= delivery.data_len;
        self.unrecorded.released_count += 1;
        if let Some(Entry::Occupied(mut blocked)) =
            self.get_ordering_key(&delivery).map(|key| self.blocked_jobs.entry(key))
        {
            match blocked.get_mut().pop_front() {
                Some(next) => self.ready_jobs.push_back(next),
                None => drop(blocked.remove()),
            }
        }

        let job = &mut self.jobs[index];
        if job.deadline <= now {
            self.unrecorded.messages.extend(job.stop_extending(now));
        }
        match job.plan.decision {
            AckDecision::NoResponse | AckDecision::AckAfterDeadline => {
                self.unrecorded.messages.extend(job.stop_extending(now));
                job.is_handled = true;
                self.timers.push(Reverse((job.deadline + LATE_ACK_DELAY, index)));
            }
            decision => self.send_response(index, decision, now, responder),
        }
    }

    fn send_response(
        &mut self,
        index: usize,
        decision: AckDecision,
        now: Time,
        responder: &mut impl Responder<Handle = H>,
    ) {
        let (AckDecision::Ack(push_status) | AckDecision::Nack(push_status)) = decision else {
            return;
        };
        let mut job = self.jobs.remove(index);
        let is_ack = matches!(decision, AckDecision::Ack(_));
        let response = Response { is_ack, push_status, is_after_deadline: job.deadline <= now };
        let expiry = job.stop_extending(now);
        let is_sent = responder.send_response(job.handle, &job.delivery, response, now);
        let action = match (is_ack, is_sent) {
            (false, _) => HandlerAction::Nack { is_poison: job.plan.is_poison },
            (true, true) => HandlerAction::Ack,
            (true, false) => {
                self.unrecorded.messages.extend(expiry);
                HandlerAction::AckNotSent
            }
        };
        self.add_action(job.delivery, action, is_sent.then_some(push_status));
    }

    fn extend_leases(&mut self, now: Time, responder: &mut impl Responder<Handle = H>) {
        let interval = self.lease_check_interval();
        let new_deadline = now + self.subscriber.context.plan.ack_deadline;
        for (_, job) in self.jobs.iter_mut().filter(|(_, job)| !job.is_expiring) {
            if job.deadline <= now {
                self.unrecorded.messages.extend(job.stop_extending(now));
            } else if job.deadline + interval <= new_deadline
                && now < job.received_at + self.max_extension
            {
                responder.extend_lease(&job.handle, &job.delivery, now);
                job.deadline = new_deadline;
            }
        }
        self.next_lease_check = if self.held_count == 0 { Time::NEVER } else { now + interval };
    }

    /// Discards every job without responding, as a process does when it crashes.
    pub fn discard_jobs(&mut self, now: Time) {
        self.unrecorded
            .messages
            .extend(self.jobs.drain().filter_map(|mut job| job.stop_extending(now)));
        self.unrecorded.released_count += self.held_count;
        self.active_count = 0;
        self.held_count = 0;
        self.held_bytes = 0;
        self.ready_jobs.clear();
        self.blocked_jobs.clear();
        self.timers.clear();
        self.record_actions(now);
    }

    fn add_action(
        &mut self,
        delivery: IdentifiedDelivery,
        action: HandlerAction,
        push_status: Option<u16>,
    ) {
        let push_status =
            if self.subscriber.context.plan.delivery.is_push() { push_status } else { None };
        self.unrecorded.messages.push(HandledMessage { action, push_status, delivery });
    }

    fn record_actions(&mut self, now: Time) {
        let previous_count = std::mem::replace(&mut self.recorded_active_count, self.active_count);
        if previous_count != self.active_count {
            let mut metrics = self.subscriber.recorder.metrics.lock();
            metrics.handlers.record_change(now, previous_count, self.active_count);
        }
        let unrecorded = &mut self.unrecorded;
        if unrecorded.messages.is_empty()
            && unrecorded.released_count + unrecorded.peak_active_count == 0
        {
            return;
        }
        let event = Event::Handled {
            released_count: std::mem::take(&mut unrecorded.released_count),
            peak_active_count: std::mem::take(&mut unrecorded.peak_active_count),
            messages: unrecorded.messages.as_slice().into(),
        };
        self.subscriber.record_event(now, &event);
        unrecorded.messages.clear();
    }
}

impl<H> Job<H> {
    /// Returns the action to record, the first time that it is called.
    fn stop_extending(&mut self, now: Time) -> Option<HandledMessage> {
        if std::mem::replace(&mut self.is_expiring, true) {
            return None;
        }
        let action =
            HandlerAction::LetExpire { deadline: self.deadline, is_overrun: self.deadline <= now };
        Some(HandledMessage { action, push_status: None, delivery: self.delivery })
    }
}
