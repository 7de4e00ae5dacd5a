//! Parsing a push body never panics, and the parsed message round-trips through the encoders.

#![no_main]

use libfuzzer_sys::fuzz_target;
use pubsub_bench::protocol::{
    proto::PubsubMessage,
    push::{PushMessage, build_metadata_headers, encode_envelope},
};

fn to_pubsub_message(push: &PushMessage) -> PubsubMessage {
    let delivery = push.delivery();
    let to_text = |bytes| str::from_utf8(bytes).expect("JSON strings are UTF-8").to_owned();
    PubsubMessage {
        data: delivery.data.to_vec().into(),
        attributes: delivery
            .attributes
            .map(|(key, value)| (to_text(key), to_text(value)))
            .collect(),
        message_id: to_text(delivery.message_id),
        ordering_key: to_text(delivery.ordering_key),
        publish_time: None,
    }
}

fuzz_target!(|body: &[u8]| {
    let Ok(push) = PushMessage::from_envelope(body) else { return };
    let expected = to_pubsub_message(&push);
    let delivery_attempt = push.delivery().delivery_attempt;

    let envelope = encode_envelope("shipping", &expected, delivery_attempt);
    let wrapped = PushMessage::from_envelope(envelope).expect("an encoded envelope is valid");
    assert_eq!(to_pubsub_message(&wrapped), expected);
    assert_eq!(wrapped.delivery().delivery_attempt, delivery_attempt);

    let headers = build_metadata_headers("shipping", &expected);
    let unwrapped =
        to_pubsub_message(&PushMessage::from_unwrapped(&headers, expected.data.clone()));
    assert_eq!(unwrapped.data, expected.data);
    for actual_value in unwrapped.attributes.values() {
        assert!(expected.attributes.values().any(|value| value == actual_value));
    }
});
