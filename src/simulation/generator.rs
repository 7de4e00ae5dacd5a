//! Generates short load scenarios that mix the features and faults that the checks must handle.

use std::collections::BTreeSet;

use rand::{
    RngExt,
    rngs::SmallRng,
    seq::{IndexedRandom, SliceRandom},
};
use serde_json::{Map, Value, json};
use strum::VariantArray;

use Feature::*;

/// How long a generated scenario publishes, unless it has `rate: max`.
const DURATION_MS: u32 = 3000;
/// With `rate: max`, timed faults start within this time, so that they fire before the run ends.
const MAX_RATE_FAULT_SPAN_MS: u32 = 40;
const DELIVERY_MODES: [Feature; 4] = [StreamingPull, Pull, Push, PushUnwrapped];
const NETWORK_FAULTS: [Feature; 5] = [Latency, Bandwidth, Reset, Down, Blackhole];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
pub enum Feature {
    StreamingPull,
    Pull,
    Push,
    PushUnwrapped,
    SeveralClients,
    Ordering,
    ExactlyOnce,
    Filter,
    Retry,
    DeadLetter,
    MessageLimit,
    ByteLimit,
    Work,
    LimitedConcurrency,
    /// Some handlers take longer than the ack deadline, so their leases have to be extended.
    LongWork,
    LateStart,
    Nack,
    NoAck,
    LateAck,
    Poison,
    Pause,
    Crash,
    Reopen,
    PushStatus,
    Hang,
    Latency,
    Bandwidth,
    Reset,
    Down,
    Blackhole,
    SeveralPublisherClients,
    MaxRate,
    LoseReply,
    PublisherNetworkFault,
    SecondSubscription,
    SecondTopic,
    /// Consumers stay for a lease after the drain, and so receive the messages of ignored acks.
    Idle,
}

impl Feature {
    fn probability(self) -> f64 {
        match self {
            StreamingPull | Pull | Push | PushUnwrapped => 0.0,
            SeveralClients | Ordering | Work | SeveralPublisherClients => 0.45,
            ExactlyOnce | Filter | Retry | DeadLetter | MessageLimit | Nack => 0.3,
            Poison | Reopen | PushStatus | LimitedConcurrency | SecondSubscription => 0.2,
            LoseReply | PublisherNetworkFault | ByteLimit | LateStart | Latency => 0.12,
            NoAck | LateAck | Pause | Crash | Hang | Reset | Down | Blackhole | Bandwidth => 0.08,
            LongWork | MaxRate | SecondTopic | Idle => 0.06,
        }
    }

    fn is_supported_by(self, delivery_mode: Self) -> bool {
        let is_push = matches!(delivery_mode, Push | PushUnwrapped);
        match self {
            StreamingPull | Pull | Push | PushUnwrapped => self == delivery_mode,
            Reopen => delivery_mode == StreamingPull,
            ExactlyOnce | ByteLimit | LongWork => !is_push,
            PushStatus | Hang => is_push,
            _ => true,
        }
    }
}

/// It has exactly one delivery mode.
pub type FeatureSet = BTreeSet<Feature>;

/// Adds random features to `required`, which must be compatible with each other.
pub fn choose_features(required: &[Feature], random: &mut SmallRng) -> FeatureSet {
    let mut weighted_modes = [&DELIVERY_MODES[..], &[StreamingPull, StreamingPull, Pull]].concat();
    weighted_modes.shuffle(random);
    let supports_required =
        |&mode: &Feature| required.iter().all(|feature| feature.is_supported_by(mode));
    let mode = weighted_modes.into_iter().find(supports_required).unwrap_or(StreamingPull);
    let supported = Feature::VARIANTS.iter().filter(|feature| feature.is_supported_by(mode));
    let chosen = supported.filter(|feature| random.random_bool(feature.probability()));
    let mut features: FeatureSet = chosen.chain(required).copied().chain([mode]).collect();
    // Each redelivery of a key repeats the long work, so that a run would last for hours.
    if features.contains(&Ordering)
        && features.iter().any(|feature| matches!(feature, Poison | Nack))
    {
        let removed: &[Feature] =
            if required.contains(&LongWork) { &[Poison, Nack] } else { &[LongWork] };
        features.retain(|feature| !removed.contains(feature));
    }
    if features.contains(&Poison) {
        features.insert(DeadLetter);
    }
    features
}

/// The subscription `first` has `features`. Any other has random ones.
pub fn generate_scenario(features: &FeatureSet, random: &mut SmallRng) -> Value {
    let fault_span_ms =
        if features.contains(&MaxRate) { MAX_RATE_FAULT_SPAN_MS } else { DURATION_MS * 5 / 6 };
    let mut generator = Generator { random, fault_span_ms, data_len: 0 };
    generator.data_len = generator.choose_value(&[100, 100, 400]);
    let mut scenario = json!({
        "seed": generator.random.random::<u32>(),
        "duration": format_millis(DURATION_MS),
        "publishers": {"checkout": generator.generate_publisher(features)},
        "subscriptions": {"first": generator.generate_subscription(features)},
    });
    if features.contains(&SecondSubscription) {
        let other_features = choose_features(&[], generator.random);
        scenario["subscriptions"]["second"] = generator.generate_subscription(&other_features);
    }
    if features.contains(&SecondTopic) {
        scenario["publishers"]["audit"] = json!({"topic": "events", "rate": "5/s"});
        scenario["subscriptions"]["archive"] = json!({"topic": "events"});
    }
    if features.contains(&Idle) {
        scenario["idle"] = "13s".into();
    }
    scenario
}

struct Generator<'a> {
    random: &'a mut SmallRng,
    fault_span_ms: u32,
    data_len: u32,
}

impl Generator<'_> {
    fn choose_value<T: Copy + Default>(&mut self, choices: &[T]) -> T {
        choices.choose(self.random).copied().unwrap_or_default()
    }

    fn generate_publisher(&mut self, features: &FeatureSet) -> Value {
        let rate = self.choose_value(&[60, 80, 100]);
        let mut publisher = json!({
            "topic": "orders",
            "rate": format!("{rate}/s"),
            "batch": {"max_delay": format_millis(self.choose_value(&[1, 50, 200, 200]))},
            "message": {
                "size": self.data_len,
                "ordering_keys": self.choose_value(&[2, 3, 6, 20]),
                "attributes": {"tier": ["gold", "gold", "tin"]},
            },
        });
        if features.contains(&SeveralPublisherClients) {
            publisher["clients"] = 2.into();
        }
        if features.contains(&MaxRate) {
            publisher["rate"] = "max".into();
            publisher["count"] = (rate * DURATION_MS / 1000).into();
            publisher["batch"]["max_messages"] = 10.into();
            publisher["max_backlog"] = self.choose_value(&[50, 1000]).into();
        }
        let mut faults = Vec::new();
        if features.contains(&LoseReply) {
            faults.push(json!({"lose-reply": {"share": "25%"}}));
        }
        if features.contains(&PublisherNetworkFault) {
            let index = self.random.random_range(..NETWORK_FAULTS.len());
            faults.extend(self.generate_fault(NETWORK_FAULTS[index]));
        }
        if !faults.is_empty() {
            publisher["faults"] = faults.into();
        }
        publisher
    }

    fn generate_subscription(&mut self, features: &FeatureSet) -> Value {
        let mut subscription = json!({"topic": "orders"});
        let mut faults = Vec::new();
        for &feature in features {
            self.add_setting(feature, features, &mut subscription);
            faults.extend(self.generate_fault(feature));
        }
        if !faults.is_empty() {
            subscription["faults"] = faults.into();
        }
        subscription
    }

    fn add_setting(&mut self, feature: Feature, features: &FeatureSet, subscription: &mut Value) {
        // The delays of one key add up, so they are shorter with ordering.
        let is_ordered = features.contains(&Ordering);
        let (key, value) = match feature {
            Pull => ("delivery", "pull".into()),
            Push => ("delivery", "push".into()),
            PushUnwrapped => ("delivery", "push-unwrapped".into()),
            SeveralClients => ("clients", self.choose_value(&[2, 3]).into()),
            Ordering => ("ordering", true.into()),
            ExactlyOnce => {
                subscription["ack_deadline"] = "10s".into();
                ("exactly_once", true.into())
            }
            Filter => ("filter", r#"attributes.tier = "gold""#.into()),
            Retry => {
                let longest = if is_ordered { 300 } else { 10_000 };
                let min_backoff = self.choose_value(&[100, 100, 300, 300, 1000, longest]);
                let max_backoff = format_millis(min_backoff * self.choose_value(&[1, 2]));
                (
                    "retry",
                    json!({"min_backoff": format_millis(min_backoff), "max_backoff": max_backoff}),
                )
            }
            DeadLetter => ("dead_letter", json!({"max_attempts": self.choose_value(&[5, 5, 7])})),
            MessageLimit => {
                return subscription["flow_control"]["max_messages"] =
                    self.choose_value(&[4, 10]).into();
            }
            ByteLimit => {
                let max_bytes = self.data_len * self.choose_value(&[4, 10]);
                return subscription["flow_control"]["max_bytes"] = max_bytes.into();
            }
            Work => {
                let longest = if is_ordered && features.contains(&Poison) { 50 } else { 400 };
                (
                    "work",
                    json!({"min": "1ms", "max": format_millis(self.choose_value(&[20, 100, longest]))}),
                )
            }
            LimitedConcurrency => ("concurrency", self.choose_value(&[3, 10]).into()),
            LateStart => ("start", format_millis(self.random.random_range(500..4000)).into()),
            _ => return,
        };
        subscription[key] = value;
    }

    fn generate_fault(&mut self, feature: Feature) -> Option<Value> {
        let at =
            format_millis(self.random.random_range(self.fault_span_ms / 10..self.fault_span_ms));
        let short_length = format_millis(self.random.random_range(200..1200));
        let (name, mut settings) = match feature {
            Nack => ("nack", json!({"share": self.choose_value(&["6%", "20%"])})),
            NoAck => ("no-ack", json!({"share": "6%"})),
            LateAck => ("late-ack", json!({"share": "6%"})),
            Poison => ("poison", json!({"share": "6%"})),
            LongWork => ("slow", json!({"share": "10%", "work": "12s"})),
            PushStatus => ("status", json!({"share": "8%", "codes": [500, 429, 200]})),
            Hang => ("hang", json!({"share": "6%"})),
            Pause => ("pause", json!({"at": at, "for": short_length})),
            Crash => ("crash", json!({"at": at})),
            Reopen => ("reopen", json!({"at": at})),
            Reset => ("reset", json!({"at": at})),
            Down => ("down", json!({"at": at, "for": short_length})),
            Latency => ("latency", json!({"at": at, "delay": "30ms", "jitter": "20ms"})),
            Bandwidth => ("bandwidth", json!({"at": at, "for": short_length, "rate": "10kB/s"})),
            Blackhole => {
                let length = self.choose_value(&[&*short_length, &*short_length, "11s"]);
                let direction = self.choose_value(&["in", "out", "both"]);
                ("blackhole", json!({"at": at, "for": length, "direction": direction}))
            }
            _ => return None,
        };
        match feature {
            Reopen | Reset if self.random.random() => settings["every"] = "700ms".into(),
            Latency if self.random.random() => settings["for"] = short_length.into(),
            _ => {}
        }
        Some(Map::from_iter([(name.into(), settings)]).into())
    }
}

fn format_millis(millis: u32) -> String {
    format!("{millis}ms")
}
