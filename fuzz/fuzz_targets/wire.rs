//! The hand-written protobuf codec agrees with prost on every input that prost decodes, for any
//! chunk size.

#![no_main]

use std::collections::BTreeMap;

use bytes::Bytes;
use libfuzzer_sys::fuzz_target;
use prost::Message;
use pubsub_bench::protocol::{
    proto::{PublishRequest, PublishResponse, PubsubMessage, PullResponse},
    wire::{Deliveries, MessageIds, Payload, PublishWriter},
};

fuzz_target!(|input: &[u8]| {
    let Some((&chunk_size, encoded)) = input.split_first() else { return };
    let chunks = encoded.chunks(usize::from(chunk_size) + 1);
    let payload: Payload = chunks.map(Bytes::copy_from_slice).collect();

    let mut body = payload.clone();
    while let Ok(Some(_)) = body.take_frame() {}

    let id_count = MessageIds::read(payload.clone()).map(|ids| ids.count()).ok();
    if let Ok(response) = PublishResponse::decode(encoded) {
        assert_eq!(id_count, Some(response.message_ids.len()));
    }

    let deliveries = Deliveries::read(payload);
    if let Ok(deliveries) = &deliveries {
        assert_eq!(deliveries.iter().count(), deliveries.len());
        // Attributes are decoded lazily, so only iterating over them can reveal a panic.
        deliveries.iter().flat_map(|delivery| delivery.attributes).for_each(drop);
    }
    if let Ok(response) = PullResponse::decode(encoded) {
        assert_decoding_matches_prost(&deliveries.expect("prost decoded the input"), &response);
        assert_encoding_matches_prost(
            response.received_messages.into_iter().filter_map(|received| received.message),
        );
    }
});

fn assert_decoding_matches_prost(deliveries: &Deliveries, expected: &PullResponse) {
    assert_eq!(deliveries.len(), expected.received_messages.len());
    for (actual, received) in deliveries.iter().zip(&expected.received_messages) {
        let message = received.message.clone().unwrap_or_default();
        assert_eq!(actual.ack_id, received.ack_id.as_bytes());
        assert_eq!(actual.delivery_attempt, received.delivery_attempt.max(0) as u32);
        assert_eq!(actual.data, &message.data[..]);
        assert_eq!(actual.message_id, message.message_id.as_bytes());
        assert_eq!(actual.ordering_key, message.ordering_key.as_bytes());
        let attributes =
            message.attributes.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes()));
        assert_eq!(BTreeMap::from_iter(actual.attributes), BTreeMap::from_iter(attributes));
    }
}

fn assert_encoding_matches_prost(messages: impl Iterator<Item = PubsubMessage>) {
    let clear_server_fields =
        |message| PubsubMessage { message_id: "".into(), publish_time: None, ..message };
    let request = PublishRequest {
        topic: "orders".into(),
        messages: messages.map(clear_server_fields).collect(),
    };
    let mut writer = PublishWriter::new(&request.topic, 0);
    for message in &request.messages {
        let attributes: Vec<_> =
            message.attributes.iter().map(|(key, value)| (&**key, &**value)).collect();
        let (head, tail) = message.data.split_at(message.data.len() / 2);
        writer.append_message(&[head, tail], &attributes, &message.ordering_key);
    }
    assert_eq!(PublishRequest::decode(writer.finish().message()), Ok(request));
}
