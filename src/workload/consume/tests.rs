//! The handler pool on virtual time.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    handler_pool::{HandlerPool, Responder, Response},
    subscriber::{Subscriber, SubscriptionContext},
};
use crate::{
    check::{CheckConfig, RunConditions, SubscriptionChecker},
    clock::Time,
    fault::MessageSelector,
    history::{Channel, DeliveryContext, Origin, ReceivedMessage},
    message::{IdentifiedDelivery, MessageIdentity, Partition, PublisherRegistry},
    metrics::{MeasuredWindow, SubscriptionMetrics, Timeline},
    scenario::{self, Body},
    workload::recorder::SubscriptionRecorder,
};

/// Records each call as `MILLISECONDS OPERATION SEQUENCE`.
#[derive(Default)]
struct MockResponder(Vec<String>);

impl MockResponder {
    fn record_call(&mut self, now: Time, operation: &str, delivery: &IdentifiedDelivery) {
        self.0.push(format!("{} {operation} {}", now.millis(), delivery.identity.sequence));
    }
}

impl Responder for MockResponder {
    type Handle = ();

    fn ack_immediately(&mut self, message: &ReceivedMessage<'_>, now: Time) {
        self.record_call(now, "ack", &message.delivery.unwrap());
    }

    fn retain_message(&mut self, _: &ReceivedMessage<'_>) {}

    fn send_response(
        &mut self,
        (): (),
        delivery: &IdentifiedDelivery,
        response: Response,
        now: Time,
    ) -> bool {
        self.record_call(now, if response.is_ack { "ack" } else { "nack" }, delivery);
        true
    }

    fn extend_lease(&mut self, (): &(), delivery: &IdentifiedDelivery, now: Time) {
        self.record_call(now, "extend", delivery);
    }
}

struct Consumer {
    subscriber: Arc<Subscriber>,
    pool: HandlerPool<()>,
    responder: MockResponder,
}

impl Consumer {
    /// The messages alternate between two ordering keys.
    fn new(settings: &str) -> Self {
        let yaml = format!(
            "publishers: {{p: {{topic: events, message: {{ordering_keys: 2}}}}}}\nsubscriptions: {{sub: {{topic: events, {settings}}}}}"
        );
        let scenario = scenario::from_text(&yaml, "test.yaml", &[]).unwrap().remove(0);
        let Body::Load(load) = &scenario.body else { unreachable!() };
        let registry = Arc::new(PublisherRegistry::new(load, "run", 1, Partition::WHOLE));
        let plan = scenario.subscriptions["sub"].clone();
        let config = CheckConfig { plan: plan.clone(), conditions: RunConditions::default() };
        let recorder = SubscriptionRecorder {
            origin: Origin::Subscription { subscription: "sub".into(), replica: 0 },
            log: None,
            checker: Mutex::new(SubscriptionChecker::new(config, registry.clone(), 0..1)),
            metrics: Arc::new(Mutex::new(SubscriptionMetrics::new(
                1,
                MeasuredWindow { start: Time::ZERO, end: Time::NEVER, consumer_start: Time::ZERO },
                Default::default(),
                Timeline::new(1.0, 10),
            ))),
        };
        let selector = MessageSelector::new("sub", &plan.faults, Time::NEVER);
        let subscriber = Arc::new(Subscriber {
            context: Arc::new(SubscriptionContext { plan, registry, selector, max_data_len: 0 }),
            name: "sub".into(),
            recorder: Arc::new(recorder),
            subscription_index: 0,
            paced_clients: Vec::new(),
            call_count: 0.into(),
        });
        Self {
            pool: HandlerPool::new(subscriber.clone(), 0, 1),
            subscriber,
            responder: MockResponder::default(),
        }
    }

    fn deliver_batch(&mut self, channel: Channel, millis: u64, sequences: &[u64]) {
        let build_message = |&sequence: &u64| {
            let delivery = IdentifiedDelivery {
                identity: MessageIdentity { client: 0, sequence },
                attempt: 0,
                scheduled_at: Time::ZERO,
                is_local: true,
                key: self.subscriber.context.registry.get_client(0).get_key(sequence),
                data_len: 10,
                integrity_error: None,
            };
            ReceivedMessage {
                message_id: b"",
                ack_id: b"",
                delivery_attempt: 0,
                delivery: Some(delivery),
            }
        };
        let messages: Vec<_> = sequences.iter().map(build_message).collect();
        let received_at = Duration::from_millis(millis).into();
        let context = DeliveryContext {
            channel,
            earliest_send_time: Time::ZERO,
            received_at,
            is_closing: false,
        };
        self.pool.accept_batch(&messages, context, &mut self.responder);
    }

    /// Runs every timer, and returns the responder's calls.
    fn finish(mut self) -> Vec<String> {
        while self.pool.next_timer() != Time::NEVER {
            self.pool.run_timers(self.pool.next_timer(), &mut self.responder);
        }
        assert_eq!((self.pool.held_count(), self.pool.held_bytes()), (0, 0));
        assert_eq!(self.subscriber.recorder.checker.lock().tracker().activity.held_count, 0);
        self.responder.0
    }
}

fn handle_batch(settings: &str, channel: Channel, sequences: &[u64]) -> Vec<String> {
    let mut consumer = Consumer::new(settings);
    consumer.deliver_batch(channel, 0, sequences);
    consumer.finish()
}

#[test]
fn messages_without_work_are_acked_on_receipt_without_modack() {
    assert_eq!(handle_batch("clients: 1", Channel::Stream(1), &[0, 1]), ["0 ack 0", "0 ack 1"]);
}

#[test]
fn concurrency_limits_active_handlers() {
    let calls = handle_batch("work: 10ms, concurrency: 2", Channel::Pull(1), &[0, 1, 2]);
    assert_eq!(calls, ["10 ack 0", "10 ack 1", "20 ack 2"]);
}

#[test]
fn ordering_handles_each_key_sequentially() {
    let calls = handle_batch("work: 10ms, ordering: true", Channel::Pull(1), &[0, 1, 2, 4]);
    assert_eq!(calls, ["10 ack 0", "10 ack 1", "20 ack 2", "30 ack 4"]);
}

#[test]
fn streamed_message_gets_receipt_modack_unless_acked_or_nacked_immediately() {
    let handle_streamed = |settings| handle_batch(settings, Channel::Stream(1), &[0]);
    assert_eq!(handle_streamed("work: 10ms"), ["0 extend 0", "10 ack 0"]);
    assert_eq!(handle_streamed("faults: [no-ack: {share: 100%}]"), ["0 extend 0"]);
    assert_eq!(handle_streamed("faults: [late-ack: {share: 100%}]"), ["0 extend 0", "11000 ack 0"]);
    assert_eq!(handle_streamed("faults: [nack: {share: 100%}]"), ["0 nack 0"]);
}

#[test]
fn lease_is_extended_every_quarter_deadline_while_message_is_held() {
    let calls = handle_batch("work: 6s", Channel::Pull(1), &[0]);
    assert_eq!(calls, ["2500 extend 0", "5000 extend 0", "6000 ack 0"]);
}

#[test]
fn nack_fault_applies_only_to_first_delivery() {
    let mut consumer = Consumer::new("faults: [nack: {share: 100%}]");
    consumer.deliver_batch(Channel::Pull(1), 0, &[0]);
    consumer.deliver_batch(Channel::Pull(2), 5, &[0]);
    assert_eq!(consumer.finish(), ["0 nack 0", "5 ack 0"]);
}

#[test]
fn crash_discards_held_messages_without_responding() {
    let mut consumer = Consumer::new("work: 10ms, concurrency: 1");
    consumer.deliver_batch(Channel::Pull(1), 0, &[0, 1]);
    consumer.pool.discard_jobs(Time::ZERO);
    assert_eq!(consumer.finish(), [""; 0]);
}
