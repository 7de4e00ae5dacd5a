//! Opens, polls and closes consumers, for Pull, StreamingPull and push.

use std::{
    task::{Poll, Waker},
    time::Duration,
};

use crate::{
    broker::{
        backlog::{ConsumerState, DeliveryMode},
        lease::Lease,
        state::{Broker, ConsumerHandle},
        time::Time,
        validation::{build_failed_precondition, require, validate_seconds},
    },
    protocol::{
        Code, Status, limits,
        proto::{streaming_pull_response::SubscriptionProperties, *},
    },
};

#[derive(Debug, Clone)]
pub struct StreamHandle {
    pub consumer: ConsumerHandle,
    /// Whether an empty request is a keepalive ping that needs a response.
    has_keepalive: bool,
}

#[derive(Debug)]
pub struct LeaseBatch {
    /// Never empty.
    pub leases: Vec<Lease>,
    pub properties: SubscriptionProperties,
    pub ack_deadline: Duration,
}

impl Broker {
    /// Returns `None` if the call must return an empty response immediately.
    pub fn open_pull(
        &mut self,
        request: &PullRequest,
        now: Time,
    ) -> Result<Option<ConsumerHandle>, Status> {
        let max_messages = request.max_messages;
        require!(max_messages > 0, "max_messages is {max_messages}; it must be positive");
        let state = ConsumerState::new(DeliveryMode::Pull, max_messages as usize);
        let consumer = self.open_consumer(&request.subscription, state, now)?;
        if self.intercept_pull(&consumer) {
            self.close_consumer(&consumer, now);
            return Ok(None);
        }
        Ok(Some(consumer))
    }

    /// Handles the first request of a stream. Also returns the confirmation of its acks, if any.
    pub fn open_stream(
        &mut self,
        request: StreamingPullRequest,
        now: Time,
    ) -> Result<(StreamHandle, Option<StreamingPullResponse>), Status> {
        let name = &request.subscription;
        require!(!name.is_empty(), "subscription must be set in the first request of a stream");
        let max_messages = to_flow_control_limit(request.max_outstanding_messages);
        let mut state = ConsumerState::new(DeliveryMode::Stream, max_messages);
        state.max_bytes = to_flow_control_limit(request.max_outstanding_bytes);
        state.ack_deadline = Some(validate_stream_deadline(&request)?);
        let response = self.with_subscription(name, now, |subscription| {
            subscription.apply_stream_acks(&request, now)
        })??;
        let consumer = self.open_consumer(name, state, now)?;
        Ok((StreamHandle { consumer, has_keepalive: request.protocol_version >= 1 }, response))
    }

    /// Handles a request after the first. An error ends the stream.
    pub fn handle_stream_request(
        &mut self,
        stream: &StreamHandle,
        request: &StreamingPullRequest,
        now: Time,
    ) -> Result<Option<StreamingPullResponse>, Status> {
        for (field, value) in [
            ("max_outstanding_messages", request.max_outstanding_messages),
            ("max_outstanding_bytes", request.max_outstanding_bytes),
            ("protocol_version", request.protocol_version),
        ] {
            require!(value == 0, "{field} is {value}; only a stream's first request may set it");
        }
        let new_deadline = match request.stream_ack_deadline_seconds {
            0 => None,
            _ => Some(validate_stream_deadline(request)?),
        };
        self.with_subscription(&stream.consumer.subscription, now, |subscription| {
            if let Some(consumer) = subscription.backlog.consumers.get_mut(stream.consumer.id) {
                consumer.ack_deadline = new_deadline.or(consumer.ack_deadline);
            }
            if stream.has_keepalive && *request == StreamingPullRequest::default() {
                let subscription_properties = Some(subscription.properties());
                return Ok(Some(StreamingPullResponse {
                    subscription_properties,
                    ..Default::default()
                }));
            }
            subscription.apply_stream_acks(request, now)
        })?
    }

    pub(super) fn open_consumer(
        &mut self,
        name: &str,
        mut state: ConsumerState,
        now: Time,
    ) -> Result<ConsumerHandle, Status> {
        let id = self.allocate_id();
        self.with_subscription(name, now, |subscription| {
            subscription.check_attached()?;
            if subscription.policy.push.is_some() && state.mode != DeliveryMode::Push {
                let message = format!("cannot pull from push subscription {name}");
                return Err(build_failed_precondition(&message));
            }
            subscription.alter_consumer(id, &mut state, now);
            subscription.backlog.consumers.insert(id, state);
            Ok(ConsumerHandle { subscription: subscription.name.clone(), id })
        })?
    }

    /// Returns the consumer's next batch, or the error that ends the consumer.
    pub fn poll_batch(
        &mut self,
        consumer: &ConsumerHandle,
        waker: &Waker,
        now: Time,
    ) -> Poll<Result<LeaseBatch, Status>> {
        if consumer.id <= self.last_id_before_reset {
            return Poll::Ready(Err(build_reset_error()));
        }
        self.with_subscription(&consumer.subscription, now, |subscription| {
            subscription.poll_leases(consumer.id, waker, now).map_ok(|leases| LeaseBatch {
                leases,
                properties: subscription.properties(),
                ack_deadline: subscription.policy.ack_deadline,
            })
        })?
    }

    pub fn close_consumer(&mut self, consumer: &ConsumerHandle, now: Time) {
        // An error means that the subscription was deleted, which removed its consumers.
        let _ = self.with_subscription(&consumer.subscription, now, |subscription| {
            subscription.backlog.consumers.remove(consumer.id);
            subscription.release_held_leases_of_stream(consumer.id, now);
            subscription.defect_state.ignored_limits.remove(&consumer.id);
        });
    }
}

/// Client libraries retry this code, so a subscriber continues if its subscription still exists.
pub(super) fn build_reset_error() -> Status {
    Status::new(Code::Unavailable, "the broker was reset")
}

/// A `value` of zero or less means unlimited.
fn to_flow_control_limit(value: i64) -> usize {
    usize::try_from(value).ok().filter(|&limit| limit > 0).unwrap_or(usize::MAX)
}

fn validate_stream_deadline(request: &StreamingPullRequest) -> Result<Duration, Status> {
    let seconds = request.stream_ack_deadline_seconds;
    validate_seconds("stream_ack_deadline_seconds", seconds, limits::ACK_DEADLINE)
}
