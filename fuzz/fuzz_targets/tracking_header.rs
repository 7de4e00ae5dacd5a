//! Identifying a delivery never panics, for any tracking header and any content.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use pubsub_bench::{
    clock::Time,
    message::{DeliveryFormat, MessageIdentity, Partition, PublisherRegistry, TrackingHeader},
    protocol::wire::{Delivery, MessageView},
    scenario::{self, Body},
};

const SCENARIO: &str = "
publishers:
  custom: {topic: orders, message: {data: [a, b], attributes: {type: [x, y]}}}
  keyed:
    topic: orders
    clients: 2
    message: {size: {min: 30, max: 40}, ordering_keys: {count: 9, hot: {keys: 2, share: 30%}}}
subscriptions:
  shipping: {topic: orders}
";
const FORMATS: [DeliveryFormat; 3] =
    [DeliveryFormat::Complete, DeliveryFormat::KeyOptional, DeliveryFormat::HttpHeaders];

static REGISTRY: LazyLock<PublisherRegistry> = LazyLock::new(|| {
    let plans = scenario::from_text(SCENARIO, "fuzz.yaml", &[]).expect("SCENARIO is valid");
    let Body::Load(load) = &plans[0].body else { panic!("SCENARIO is not a load scenario") };
    PublisherRegistry::new(load, "fuzz", 7, Partition::WHOLE)
});

fuzz_target!(|input: (u8, u64, u16, u64, &[u8])| {
    let (client, sequence, attempt, scheduled_at, encoded) = input;
    _ = TrackingHeader::from_text(encoded);
    let Some(MessageView { data, attributes, ordering_key, .. }) = MessageView::read(encoded)
    else {
        return;
    };
    // The fuzzer is unlikely to generate a valid checksum, so a valid header is prepended to `data`.
    let identity = MessageIdentity { client: client.into(), sequence };
    let header = TrackingHeader {
        run_tag: REGISTRY.run_tag,
        identity,
        attempt: attempt.into(),
        scheduled_at: Time(scheduled_at),
    };
    let data_with_header = [&header.to_bytes(), data].concat();

    for format in FORMATS {
        let delivery = Delivery { data, attributes, ordering_key, ..Delivery::default() };
        _ = REGISTRY.identify_delivery(&delivery, format);

        let delivery = Delivery { data: &data_with_header, ..delivery };
        let Some(actual) = REGISTRY.identify_delivery(&delivery, format) else { continue };
        assert_eq!(actual.identity, identity);
        assert_eq!(actual.attempt, header.attempt);
        assert_eq!(actual.scheduled_at, header.scheduled_at);
        let predecessors = REGISTRY.get_client(identity.client).iter_predecessors(sequence);
        assert!(predecessors.take(3).all(|predecessor| predecessor < sequence));
    }
});
