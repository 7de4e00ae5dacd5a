//! Builds push requests and handles their responses.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, StatusCode, Uri, header};

use crate::{
    broker::{
        backlog::{ConsumerState, DeliveryMode},
        defect_set::DefectSet,
        lease::{AckId, Lease},
        push::{PushFailureCounts, PushTarget},
        state::{Broker, ConsumerHandle, PushConsumer},
        time::Time,
    },
    protocol::{push, rest::json},
};

/// The limit on requests in flight. Each response raises it by one, so connections open gradually.
const INITIAL_WINDOW_SIZE: usize = 64;
const MAX_WINDOW_SIZE: usize = 512;

impl Broker {
    pub(super) fn open_push_consumer(&mut self, name: &str, target: PushTarget, now: Time) {
        let state = ConsumerState::new(DeliveryMode::Push, INITIAL_WINDOW_SIZE);
        // This fails only for a detached subscription, which has no messages to push.
        if let Ok(consumer) = self.open_consumer(name, state, now) {
            self.new_push_consumers.push(PushConsumer { consumer, target });
        }
    }

    /// `status` is `None` if the request failed without a response.
    pub fn handle_push_response(
        &mut self,
        consumer: &ConsumerHandle,
        ack_id: AckId,
        status: Option<StatusCode>,
        now: Time,
    ) {
        let is_ack = status.is_some_and(|status| {
            push::is_success(status.as_u16()) || self.defects.accepts_push_status(status)
        });
        let _ = self.with_subscription(&consumer.subscription, now, |subscription| {
            if status.is_some()
                && let Some(state) = subscription.backlog.consumers.get_mut(consumer.id)
            {
                state.max_messages = MAX_WINDOW_SIZE.min(state.max_messages + 1);
                // The consumer now has capacity, so `remove_lease` would not wake it.
                state.wake_task();
            }
            if is_ack {
                subscription.push_failures = PushFailureCounts::default();
                subscription.ack_message(ack_id);
                return;
            }
            subscription.modify_deadline(ack_id, Duration::ZERO, now);
            subscription.push_failures.record_failure();
            if subscription.push_failures.should_pause() && subscription.paused_until.is_none() {
                subscription.paused_until = Some(now + subscription.push_failures.record_pause());
            }
        });
    }
}

/// Builds the request without its `Authorization` header.
pub fn build_push_request(
    target: &PushTarget,
    subscription: &str,
    lease: &Lease,
    defects: &DefectSet,
) -> Request<Bytes> {
    let message = lease.message.decode();
    let mut request = Request::new(message.data.clone());
    *request.method_mut() = Method::POST;
    *request.uri_mut() = target.url.path_and_query().cloned().map(Uri::from).unwrap_or_default();
    match target.no_wrapper {
        None => {
            *request.body_mut() =
                push::encode_envelope(subscription, &message, lease.delivery_attempt);
            request.headers_mut().insert(header::CONTENT_TYPE, json::CONTENT_TYPE);
        }
        Some(no_wrapper) if no_wrapper.write_metadata => {
            *request.headers_mut() = push::build_metadata_headers(subscription, &message);
        }
        Some(_) => {}
    }
    defects.alter_push_request(&mut request, target, lease);
    request
}
