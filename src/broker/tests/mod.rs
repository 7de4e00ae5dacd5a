//! Tests the model on virtual time. The conformance suite covers each call; these tests cover long
//! timeouts, rare interleavings, and exactly which messages each defect affects.

mod defects;
mod delivery;
mod memory;
mod ordering;
mod validation;
mod wakeups;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Poll, Wake, Waker},
    time::Duration,
};

use prost::Message as _;
use serde_json::{Value, json};

use super::{
    defect::Defect,
    defect_set::DefectSet,
    lease::Lease,
    state::{Broker, ConsumerHandle},
    time::Time,
};
use crate::protocol::{Method, Status, proto::*, rest::json, wire::PublishWriter};

const TOPIC: &str = "projects/p/topics/orders";
const SUBSCRIPTION: &str = "projects/p/subscriptions/main";
const DEAD_LETTER_TOPIC: &str = "projects/p/topics/dead";
const DEAD_LETTER_SUBSCRIPTION: &str = "projects/p/subscriptions/dead";

/// A broker with the subscription under test, and a dead-letter topic with its own subscription.
/// The data of each published message is its number, starting at 1.
struct TestBroker {
    broker: Broker,
    now: Time,
    published_count: u32,
}

impl TestBroker {
    fn new(config: Value) -> Self {
        Self::with_defects(&[], config)
    }

    fn with_defects(defects: &[Defect], mut config: Value) -> Self {
        let broker = Broker::new(defects.iter().copied().collect(), Default::default());
        let mut fixture =
            Self { broker, now: Duration::from_secs(1_800_000_000), published_count: 0 };
        for name in [TOPIC, DEAD_LETTER_TOPIC] {
            fixture.call_method(Method::CREATE_TOPIC, json!({"name": name})).unwrap();
        }
        config["name"] = SUBSCRIPTION.into();
        config["topic"] = TOPIC.into();
        for subscription in
            [config, json!({"name": DEAD_LETTER_SUBSCRIPTION, "topic": DEAD_LETTER_TOPIC})]
        {
            fixture.call_method(Method::CREATE_SUBSCRIPTION, subscription).unwrap();
        }
        fixture
    }

    fn call_method(&mut self, method: Method, request: Value) -> Result<(), Status> {
        let request =
            json::decode_message(method.request_descriptor(), request.to_string().as_bytes())
                .unwrap();
        self.broker.handle_call(method, request.encode_to_vec().into(), self.now).map(drop)
    }

    fn try_publish(&mut self, key: &str, count: u32) -> Result<(), Status> {
        let mut writer = PublishWriter::new(TOPIC, 0);
        for _ in 0..count {
            self.published_count += 1;
            writer.append_message(
                &[&self.published_count.to_be_bytes()],
                &[("a", "1"), ("z", "2")],
                key,
            );
        }
        let request = writer.finish().message().to_vec();
        self.broker.handle_call(Method::PUBLISH, request.into(), self.now).map(drop)
    }

    fn publish_messages(&mut self, key: &str, count: u32) {
        for start in (0..count).step_by(1000) {
            self.try_publish(key, 1000.min(count - start)).unwrap();
        }
    }

    /// Fires each timer at its own deadline, as the service does.
    fn advance_seconds(&mut self, seconds: f64) {
        let end = self.now + Duration::from_secs_f64(seconds);
        while let Some(timer) = self.broker.next_timer().filter(|&timer| timer <= end) {
            self.now = self.now.max(timer);
            self.broker.fire_timers(self.now);
        }
        self.now = end;
    }

    fn open_stream(&mut self, max_outstanding_messages: i64) -> ConsumerHandle {
        let request = StreamingPullRequest {
            subscription: SUBSCRIPTION.into(),
            stream_ack_deadline_seconds: 10,
            max_outstanding_messages,
            ..Default::default()
        };
        self.broker.open_stream(request, self.now).unwrap().0.consumer
    }

    fn poll_leases(&mut self, consumer: &ConsumerHandle) -> Vec<Lease> {
        match self.broker.poll_batch(consumer, Waker::noop(), self.now) {
            Poll::Ready(batch) => batch.unwrap().leases,
            Poll::Pending => Vec::new(),
        }
    }

    /// Asserts that `consumer` has no messages, and returns a flag that its waker sets.
    fn register_waker(&mut self, consumer: &ConsumerHandle) -> Arc<WakeFlag> {
        let wake_flag = Arc::<WakeFlag>::default();
        assert!(
            self.broker.poll_batch(consumer, &Arc::clone(&wake_flag).into(), self.now).is_pending()
        );
        wake_flag
    }

    fn pull_from(&mut self, subscription: &str) -> Vec<Lease> {
        let subscription = subscription.into();
        let request = PullRequest { subscription, max_messages: 1000, return_immediately: true };
        let Some(consumer) = self.broker.open_pull(&request, self.now).unwrap() else {
            return Vec::new();
        };
        let leases = self.poll_leases(&consumer);
        self.broker.close_consumer(&consumer, self.now);
        leases
    }

    fn pull_messages(&mut self) -> Vec<Lease> {
        self.pull_from(SUBSCRIPTION)
    }

    /// Pulls and acks until a pull returns no messages.
    fn drain_subscription(&mut self) -> Vec<Lease> {
        let mut all_leases = Vec::new();
        while let leases = self.pull_messages()
            && !leases.is_empty()
        {
            self.ack_leases(&leases).unwrap();
            all_leases.extend(leases);
        }
        all_leases
    }

    fn ack_leases(&mut self, leases: &[Lease]) -> Result<(), Status> {
        self.call_method(
            Method::ACKNOWLEDGE,
            json!({"subscription": SUBSCRIPTION, "ackIds": encode_ack_ids(leases)}),
        )
    }

    fn modify_deadlines(&mut self, leases: &[Lease], seconds: u32) -> Result<(), Status> {
        let request = json!({
            "subscription": SUBSCRIPTION,
            "ackIds": encode_ack_ids(leases),
            "ackDeadlineSeconds": seconds,
        });
        self.call_method(Method::MODIFY_ACK_DEADLINE, request)
    }

    fn nack_leases(&mut self, leases: &[Lease]) {
        self.modify_deadlines(leases, 0).unwrap();
    }

    fn backlog_size(&self) -> usize {
        self.broker.subscriptions[SUBSCRIPTION].backlog.messages().count()
    }
}

#[derive(Default)]
struct WakeFlag(AtomicBool);

impl WakeFlag {
    fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }
}

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

fn encode_ack_ids(leases: &[Lease]) -> Vec<String> {
    leases.iter().map(|lease| String::from_utf8(lease.ack_id.encode().into()).unwrap()).collect()
}

fn get_number(lease: &Lease) -> u32 {
    u32::from_be_bytes(lease.message.view().data.try_into().unwrap())
}

fn get_numbers(leases: &[Lease]) -> Vec<u32> {
    leases.iter().map(get_number).collect()
}

const NO_MESSAGES: [u32; 0] = [];

fn build_ordering_config() -> Value {
    json!({"enableMessageOrdering": true})
}

fn add_dead_letter_policy(mut config: Value) -> Value {
    config["deadLetterPolicy"] = json!({"deadLetterTopic": DEAD_LETTER_TOPIC});
    config
}

fn build_exactly_once_config() -> Value {
    json!({"enableExactlyOnceDelivery": true, "ackDeadlineSeconds": 10})
}

fn build_push_config() -> Value {
    json!({"pushConfig": {"pushEndpoint": "http://127.0.0.1:1/"}})
}
