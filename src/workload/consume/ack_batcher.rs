//! Batches acks, nacks and deadline extensions into unary calls, as the official clients do.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};

use super::{
    handler_pool::{Responder, Response},
    subscriber::Subscriber,
};
use crate::{
    client::{Client, retry::RetryPolicy},
    clock::{Clock, Time},
    history::{AckOperation, AckOutcome, CallKind, Event, ReceivedMessage},
    message::{IdentifiedDelivery, MessageCopy},
    protocol::{AckFailure, Method, Status, wire::AckIds},
    scenario::FlowControlLimits,
};

/// The maximum time that a non-urgent ack is buffered before its batch is sent.
const MAX_ACK_BATCH_DELAY: Duration = Duration::from_millis(10);
/// With this many ack ids in flight, a consumer stops reading.
const MAX_PENDING_ID_COUNT: usize = 200_000;
/// Timeout for the last acks of a run.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct AckBatcher {
    caller: Arc<AckCaller>,
    /// Acks are sent immediately once they release this much flow-control capacity, since the
    /// target is about to block on them.
    urgent_limits: FlowControlLimits,
    /// Only the exactly-once check reads the outcome of each message's ack.
    tracks_acked_messages: bool,
    acks: AckBatch,
    nacks: AckBatch,
    extensions: AckBatch,
    /// The acks of dead letters and of unmatched messages, whose outcomes are not recorded.
    untracked_acks: AckBatch,
    /// Each call returns its kind and its number of ack ids.
    calls: FuturesUnordered<BoxFuture<'static, (BatchKind, usize)>>,
    pending_id_count: usize,
    pending_ack_count: usize,
    last_ack_queued_at: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum BatchKind {
    Tracked(AckOperation),
    UntrackedAck,
}

const ACK_BATCH: BatchKind = BatchKind::Tracked(AckOperation::Ack);

#[derive(Default)]
struct AckBatch {
    ids: AckIds,
    /// One for each id, or empty if no check reads the outcome for each message.
    messages: Vec<MessageCopy>,
    data_bytes: usize,
    queued_at: Time,
}

struct AckCaller {
    client: Client,
    clock: Clock,
    subscription: String,
    subscriber: Arc<Subscriber>,
}

impl AckBatcher {
    pub fn new(
        client: Client,
        clock: Clock,
        subscription: &str,
        subscriber: Arc<Subscriber>,
    ) -> Self {
        let plan = &subscriber.context.plan;
        let FlowControlLimits { max_messages, max_bytes } = plan.flow_control_limits();
        Self {
            // A key's next batch waits for the ack of the previous one.
            urgent_limits: FlowControlLimits {
                max_messages: if plan.ordering { 1 } else { max_messages / 4 },
                max_bytes: max_bytes / 4,
            },
            tracks_acked_messages: plan.exactly_once,
            caller: Arc::new(AckCaller {
                client,
                clock,
                subscription: subscription.into(),
                subscriber,
            }),
            acks: AckBatch::default(),
            nacks: AckBatch::default(),
            extensions: AckBatch::default(),
            untracked_acks: AckBatch::default(),
            calls: FuturesUnordered::new(),
            pending_id_count: 0,
            pending_ack_count: 0,
            last_ack_queued_at: Time::ZERO,
        }
    }

    pub fn ack_untracked(&mut self, ack_id: &[u8], now: Time) {
        self.add_id(BatchKind::UntrackedAck, ack_id, None, now);
    }

    #[inline]
    fn get_batch(&mut self, kind: BatchKind) -> &mut AckBatch {
        match kind {
            BatchKind::Tracked(AckOperation::Ack) => &mut self.acks,
            BatchKind::Tracked(AckOperation::Nack) => &mut self.nacks,
            BatchKind::Tracked(AckOperation::Extend) => &mut self.extensions,
            BatchKind::UntrackedAck => &mut self.untracked_acks,
        }
    }

    #[inline]
    fn add_id(
        &mut self,
        kind: BatchKind,
        ack_id: &[u8],
        delivery: Option<&IdentifiedDelivery>,
        now: Time,
    ) {
        let is_tracked = self.tracks_acked_messages || kind != ACK_BATCH;
        let batch = self.get_batch(kind);
        if batch.ids.is_empty() {
            batch.queued_at = now;
        }
        batch.ids.push(ack_id);
        if let Some(delivery) = delivery {
            batch.data_bytes += delivery.data_len;
            if is_tracked {
                batch.messages.push(delivery.copy());
            }
        }
        if batch.ids.is_full() {
            self.send_batch(kind);
        }
    }

    /// Sends every batch, except acks that are neither urgent nor older than `MAX_ACK_BATCH_DELAY`.
    pub fn flush(&mut self, now: Time) {
        // An extension that followed the ack or nack of its message would be rejected.
        self.send_batch(BatchKind::Tracked(AckOperation::Extend));
        let is_urgent = self.acks.ids.len() >= self.urgent_limits.max_messages
            || self.acks.data_bytes >= self.urgent_limits.max_bytes;
        if is_urgent || self.next_timer() <= now {
            self.send_batch(ACK_BATCH);
        }
        self.send_batch(BatchKind::Tracked(AckOperation::Nack));
        self.send_batch(BatchKind::UntrackedAck);
    }

    /// When [`Self::flush`] has to be called next.
    pub fn next_timer(&self) -> Time {
        if self.acks.ids.is_empty() {
            Time::NEVER
        } else {
            self.acks.queued_at + MAX_ACK_BATCH_DELAY
        }
    }

    pub fn is_congested(&self) -> bool {
        self.pending_id_count > MAX_PENDING_ID_COUNT
    }

    fn send_batch(&mut self, kind: BatchKind) {
        if self.get_batch(kind).ids.is_empty() {
            return;
        }
        let batch = std::mem::take(self.get_batch(kind));
        let id_count = batch.ids.len();
        self.pending_id_count += id_count;
        if kind == ACK_BATCH {
            self.pending_ack_count += id_count;
            self.last_ack_queued_at = batch.queued_at;
        }
        let call = self.caller.clone().send_with_retries(kind, batch);
        self.calls.push(call.map(move |()| (kind, id_count)).boxed());
    }

    /// Drives the calls until one completes. Returns `None` if there are none.
    pub async fn complete_call(&mut self) -> Option<()> {
        let (kind, id_count) = self.calls.next().await?;
        self.pending_id_count -= id_count;
        if kind == ACK_BATCH {
            self.pending_ack_count -= id_count;
        }
        Some(())
    }

    /// Sends the remaining acks and waits for their outcomes, so that acks that hang are recorded.
    pub async fn complete_acks(mut self) {
        self.flush(Time::NEVER);
        let complete_calls =
            async { while self.pending_ack_count > 0 && self.complete_call().await.is_some() {} };
        if tokio::time::timeout(CLOSE_TIMEOUT, complete_calls).await.is_err() {
            let event = Event::AckResponse {
                operation: AckOperation::Ack,
                outcome: AckOutcome::Unknown,
                queued_at: self.last_ack_queued_at,
                id_count: self.pending_ack_count,
                messages: Default::default(),
            };
            self.caller.subscriber.record_event(self.caller.clock.now(), &event);
        }
    }
}

impl AckCaller {
    async fn send_with_retries(self: Arc<Self>, kind: BatchKind, mut batch: AckBatch) {
        let deadline = self.subscriber.context.plan.ack_deadline;
        let is_extension = kind == BatchKind::Tracked(AckOperation::Extend);
        let call_kind = match kind {
            ACK_BATCH | BatchKind::UntrackedAck => CallKind::Acknowledge,
            BatchKind::Tracked(_) => CallKind::ModifyAckDeadline,
        };
        let mut backoff = RetryPolicy::Ack.backoff();
        // After an attempt with an unknown outcome, an id may be invalid because it has been used.
        let mut invalid_id_outcome = AckOutcome::Rejected;
        loop {
            let Err(status) = self.send_request(kind, &batch.ids).await else {
                return self.record_outcome(kind, AckOutcome::Accepted, &batch);
            };
            let has_per_id_failures =
                batch.ids.iter().any(|id| status.find_ack_failure(id).is_some());
            // A receipt modack fails if the ack was processed first, which is not a target error.
            if !(has_per_id_failures && is_extension) {
                self.subscriber.record_call_failure(self.clock.now(), call_kind, &status);
            }
            if has_per_id_failures {
                self.record_outcome(kind, AckOutcome::Accepted, &batch.select_ids(&status, None));
                self.record_outcome(
                    kind,
                    invalid_id_outcome,
                    &batch.select_ids(&status, Some(AckFailure::Permanent)),
                );
                batch = batch.select_ids(&status, Some(AckFailure::Transient));
            } else {
                invalid_id_outcome = AckOutcome::Unknown;
            }
            // Extensions are not retried: the next lease check extends the outstanding leases.
            let is_retryable = !is_extension
                && (has_per_id_failures || RetryPolicy::Ack.is_retryable(status.code));
            if !is_retryable
                || batch.ids.is_empty()
                || self.clock.now() >= batch.queued_at + deadline
            {
                return self.record_outcome(kind, AckOutcome::Unknown, &batch);
            }
            tokio::time::sleep(backoff.next_delay()).await;
        }
    }

    async fn send_request(&self, kind: BatchKind, ids: &AckIds) -> Result<(), Status> {
        let deadline = self.subscriber.context.plan.ack_deadline;
        let modify_deadline = |seconds| {
            (
                Method::MODIFY_ACK_DEADLINE,
                ids.to_modify_deadline_request(&self.subscription, seconds),
            )
        };
        let (method, request) = match kind {
            ACK_BATCH | BatchKind::UntrackedAck => {
                (Method::ACKNOWLEDGE, ids.to_acknowledge_request(&self.subscription))
            }
            BatchKind::Tracked(AckOperation::Nack) => modify_deadline(0),
            BatchKind::Tracked(AckOperation::Extend) => modify_deadline(deadline.as_secs() as u32),
        };
        self.client.call_encoded(method, &self.subscription, request, deadline).await.map(drop)
    }

    fn record_outcome(&self, kind: BatchKind, outcome: AckOutcome, batch: &AckBatch) {
        if let BatchKind::Tracked(operation) = kind
            && !batch.ids.is_empty()
        {
            let messages = batch.messages.as_slice().into();
            let event = Event::AckResponse {
                operation,
                outcome,
                queued_at: batch.queued_at,
                id_count: batch.ids.len(),
                messages,
            };
            self.subscriber.record_event(self.clock.now(), &event);
        }
    }
}

impl AckBatch {
    /// The ids for which `status` reports `failure`. Those that it does not name succeeded.
    fn select_ids(&self, status: &Status, failure: Option<AckFailure>) -> Self {
        let mut selected = Self { queued_at: self.queued_at, ..Self::default() };
        for (index, id) in
            self.ids.iter().enumerate().filter(|(_, id)| status.find_ack_failure(id) == failure)
        {
            selected.ids.push(id);
            selected.messages.extend(self.messages.get(index));
        }
        selected
    }
}

impl Responder for AckBatcher {
    /// The ack id.
    type Handle = Box<[u8]>;

    #[inline]
    fn ack_immediately(&mut self, message: &ReceivedMessage<'_>, now: Time) {
        match &message.delivery {
            Some(delivery) => self.add_id(ACK_BATCH, message.ack_id, Some(delivery), now),
            None => self.ack_untracked(message.ack_id, now),
        }
    }

    fn retain_message(&mut self, message: &ReceivedMessage<'_>) -> Self::Handle {
        message.ack_id.into()
    }

    fn send_response(
        &mut self,
        ack_id: Self::Handle,
        delivery: &IdentifiedDelivery,
        response: Response,
        now: Time,
    ) -> bool {
        let operation = if response.is_ack { AckOperation::Ack } else { AckOperation::Nack };
        self.add_id(BatchKind::Tracked(operation), &ack_id, Some(delivery), now);
        true
    }

    fn extend_lease(&mut self, ack_id: &Self::Handle, delivery: &IdentifiedDelivery, now: Time) {
        self.add_id(BatchKind::Tracked(AckOperation::Extend), ack_id, Some(delivery), now);
    }
}
