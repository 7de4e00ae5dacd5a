//! The consumer of a push subscription. The handlers of all its clients are one pool behind one
//! endpoint.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::{StatusCode, request::Parts};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};

use super::{
    handler_pool::{HandlerPool, Responder, Response},
    subscriber::Subscriber,
};
use crate::{
    clock::{Clock, PreciseTimer, Time},
    fault::ActiveFaults,
    history::{Channel, DeliveryContext, ReceivedMessage},
    message::{DeliveryFormat, IdentifiedDelivery},
    protocol::push::PushMessage,
    scenario::Delivery,
    workload::{
        harness_errors::HarnessErrors,
        push_connection::ConnectionState,
        push_server::{PushHandler, PushResponse},
    },
};

pub struct PushConsumer {
    subscriber: Arc<Subscriber>,
    errors: HarnessErrors,
    /// The endpoint has to exist before the subscription does, and so before the run's clock.
    clock: OnceLock<Clock>,
    handlers: Mutex<HandlerPool<PendingPush>>,
    /// The pool's next timer has moved earlier.
    timer_changed: Notify,
}

/// A request that waits for its response.
struct PendingPush {
    status_sender: oneshot::Sender<StatusCode>,
    connection: Option<Arc<ConnectionState>>,
}

impl PushConsumer {
    pub fn new(
        subscriber: Arc<Subscriber>,
        client_count: usize,
        faults: ActiveFaults,
        errors: HarnessErrors,
    ) -> Self {
        let mut handlers = HandlerPool::new(subscriber.clone(), 0, client_count);
        handlers.set_paused(faults.is_paused);
        Self {
            subscriber,
            errors,
            clock: OnceLock::new(),
            handlers: Mutex::new(handlers),
            timer_changed: Notify::new(),
        }
    }

    pub fn set_clock(&self, clock: Clock) {
        self.clock.get_or_init(|| clock);
    }

    /// Responds to the requests that had to wait. Never returns.
    pub async fn run(&self, clock: Clock, mut fault_changes: watch::Receiver<ActiveFaults>) {
        let mut timer = PreciseTimer::new(clock);
        let mut crash_count = 0;
        loop {
            let faults = *fault_changes.borrow_and_update();
            let next_timer = {
                let mut handlers = self.handlers.lock();
                if std::mem::replace(&mut crash_count, faults.crash_count) != faults.crash_count {
                    handlers.discard_jobs(clock.now());
                }
                handlers.set_paused(faults.is_paused);
                handlers.run_timers(clock.now(), &mut PushResponder::default());
                handlers.next_timer()
            };
            tokio::select! {
                biased;
                Ok(()) = fault_changes.changed() => {}
                () = self.timer_changed.notified() => {}
                () = timer.sleep_until(next_timer) => {}
            }
        }
    }
}

impl PushHandler for PushConsumer {
    fn on_push(&self, head: &Parts, body: Bytes) -> PushResponse {
        let Some(clock) = self.clock.get() else {
            return PushResponse::Immediate(StatusCode::SERVICE_UNAVAILABLE);
        };
        let received_at = clock.now();
        let subscription = &self.subscriber.context;
        let (pushed, format) = match subscription.plan.delivery {
            Delivery::PushUnwrapped => (
                Ok(PushMessage::from_unwrapped(&head.headers, body.clone())),
                DeliveryFormat::HttpHeaders,
            ),
            _ => (PushMessage::from_envelope(&body), DeliveryFormat::KeyOptional),
        };
        let message = match &pushed {
            Ok(pushed) => subscription.identify_message(&pushed.delivery(), format),
            Err(_) => ReceivedMessage {
                message_id: &body,
                ack_id: &[],
                delivery_attempt: 0,
                delivery: None,
            },
        };
        let earliest_send_time =
            message.delivery.map_or(Time::ZERO, |delivery| delivery.earliest_publish_time());
        let context = DeliveryContext {
            channel: Channel::Push,
            earliest_send_time,
            received_at,
            is_closing: false,
        };

        let mut responder =
            PushResponder { connection: head.extensions.get(), status_receiver: None };
        let mut handlers = self.handlers.lock();
        let previous_timer = handlers.next_timer();
        handlers.accept_batch(&[message], context, &mut responder);
        if handlers.next_timer() < previous_timer {
            self.timer_changed.notify_one();
        }
        responder
            .status_receiver
            .map_or(PushResponse::Immediate(StatusCode::NO_CONTENT), PushResponse::Deferred)
    }

    fn harness_errors(&self) -> Option<&HarnessErrors> {
        Some(&self.errors)
    }
}

/// The fields belong to the request that is being accepted, if any.
#[derive(Default)]
struct PushResponder<'a> {
    connection: Option<&'a Arc<ConnectionState>>,
    status_receiver: Option<oneshot::Receiver<StatusCode>>,
}

impl Responder for PushResponder<'_> {
    type Handle = PendingPush;

    fn ack_immediately(&mut self, _: &ReceivedMessage<'_>, _: Time) {}

    fn retain_message(&mut self, _: &ReceivedMessage<'_>) -> PendingPush {
        let (status_sender, status_receiver) = oneshot::channel();
        self.status_receiver = Some(status_receiver);
        PendingPush { status_sender, connection: self.connection.cloned() }
    }

    fn send_response(
        &mut self,
        push: PendingPush,
        _: &IdentifiedDelivery,
        response: Response,
        _: Time,
    ) -> bool {
        // Closed input is a half-close or a timeout, which only the deadline distinguishes.
        let has_timed_out = response.is_after_deadline
            && push.connection.is_some_and(|connection| connection.is_input_closed());
        let status = StatusCode::from_u16(response.push_status);
        status.is_ok_and(|status| push.status_sender.send(status).is_ok()) && !has_timed_out
    }

    /// Push has no way to extend a deadline.
    fn extend_lease(&mut self, _: &PendingPush, _: &IdentifiedDelivery, _: Time) {}
}
