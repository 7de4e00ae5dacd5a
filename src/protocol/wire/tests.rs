//! Compares the zero-copy codecs with prost on the same bytes.

use std::collections::BTreeMap;

use bytes::Bytes;
use proptest::{collection::vec, prelude::*};
use prost::{Message, encoding};

use super::*;
use crate::protocol::{Code, limits::MAX_ACK_REQUEST_BYTES, proto::*};

fn encode_delimited(field: u32, value: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    encoding::bytes::encode(field, &value.to_vec(), &mut encoded);
    encoded
}

fn encode_int32(field: u32, value: i32) -> Vec<u8> {
    let mut encoded = Vec::new();
    encoding::int32::encode(field, &value, &mut encoded);
    encoded
}

fn generate_string_field(field: u32) -> impl Strategy<Value = Vec<u8>> {
    "[a-cé]{0,3}".prop_map(move |text| encode_delimited(field, text.as_bytes()))
}

/// Generates data with lengths on both sides of each boundary between varint sizes.
fn generate_data() -> impl Strategy<Value = Vec<u8>> {
    (prop_oneof![8 => 0..140usize, 1 => 16_370..16_390usize], any::<u8>())
        .prop_map(|(length, byte)| vec![byte; length])
}

fn generate_unknown_field() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        8 => (9..5000u32).prop_flat_map(generate_string_field),
        8 => (9..5000u32, any::<i32>()).prop_map(|(field, value)| encode_int32(field, value)),
        4 => Just([&[9 << 3 | 1][..], &[7; 8]].concat()),
        4 => Just([&[9 << 3 | 5][..], &[7; 4]].concat()),
        1 => Just(vec![9 << 3 | 3, 9 << 3 | 4]),
    ]
}

/// Generates `known` and unknown fields in any count and order.
fn generate_fields(known: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![6 => known, 1 => generate_unknown_field()], 0..5)
        .prop_map(|fields| fields.concat())
}

fn generate_nested_field(
    field: u32,
    known: impl Strategy<Value = Vec<u8>>,
) -> impl Strategy<Value = Vec<u8>> {
    generate_fields(known).prop_map(move |message| encode_delimited(field, &message))
}

fn generate_noncanonical_response() -> impl Strategy<Value = Vec<u8>> {
    let attribute = vec(
        prop_oneof![generate_string_field(1), generate_string_field(2), generate_string_field(9)],
        0..4,
    );
    let attribute = attribute.prop_map(|entry| encode_delimited(2, &entry.concat()));
    let data = generate_data().prop_map(|data| encode_delimited(1, &data));
    let message = generate_nested_field(
        2,
        prop_oneof![data, attribute, generate_string_field(3), generate_string_field(5)],
    );
    generate_fields(generate_nested_field(
        1,
        prop_oneof![generate_string_field(1), message, (0..200).prop_map(|n| encode_int32(3, n))],
    ))
}

fn split_into_chunks(bytes: &[u8], lengths: &[usize]) -> Vec<Bytes> {
    let mut rest = Bytes::copy_from_slice(bytes);
    let mut chunks: Vec<_> = lengths.iter().map(|&n| rest.split_to(n.min(rest.len()))).collect();
    chunks.push(rest);
    chunks
}

fn generate_chunk_lengths() -> impl Strategy<Value = Vec<usize>> {
    vec(prop_oneof![0..4usize, 0..200usize], 0..12)
}

fn to_received_message(delivery: Delivery<'_>) -> ReceivedMessage {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let message = PubsubMessage {
        data: delivery.data.to_vec().into(),
        attributes: delivery.attributes.map(|(key, value)| (text(key), text(value))).collect(),
        message_id: text(delivery.message_id),
        ordering_key: text(delivery.ordering_key),
        publish_time: None,
    };
    for (key, value) in &message.attributes {
        assert_eq!(delivery.attributes.get_str(key), Some(value.as_str()));
    }
    let delivery_attempt = delivery.delivery_attempt as i32;
    ReceivedMessage { ack_id: text(delivery.ack_id), message: Some(message), delivery_attempt }
}

fn decode_request<M: Message + Default>(request: Request) -> M {
    let mut body = Payload::from(request.into_framed());
    let message = body.take_frame().unwrap().unwrap();
    assert!(body.is_empty());
    message.decode().unwrap()
}

fn generate_messages() -> impl Strategy<Value = Vec<PubsubMessage>> {
    let attributes = any::<BTreeMap<bool, String>>();
    let message =
        (generate_data(), attributes, "k{0,2}").prop_map(|(data, attributes, ordering_key)| {
            let attributes = attributes.into_iter().map(|(key, value)| (key.to_string(), value));
            PubsubMessage {
                data: data.into(),
                attributes: attributes.collect(),
                ordering_key,
                ..Default::default()
            }
        });
    vec(message, 0..5)
}

proptest! {
    #[test]
    fn deliveries_match_prost_for_any_encoding_and_chunking(bytes in generate_noncanonical_response(), lengths in generate_chunk_lengths()) {
        let mut expected = PullResponse::decode(&bytes[..]).unwrap().received_messages;
        expected.iter_mut().for_each(|received| _ = received.message.get_or_insert_default());
        let read = Deliveries::read(split_into_chunks(&bytes, &lengths).into_iter().collect()).unwrap();
        prop_assert_eq!(read.len(), expected.len());
        prop_assert_eq!(read.iter().map(to_received_message).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn corrupt_response_is_rejected_only_if_prost_rejects_it(
        mut bytes in generate_noncanonical_response(),
        corruptions in vec(any::<(prop::sample::Index, u8)>(), 1..4),
        lengths in generate_chunk_lengths(),
    ) {
        bytes.push(0);
        for (index, byte) in corruptions {
            *index.get_mut(&mut bytes) = byte;
        }
        bytes.pop();
        let expected = PullResponse::decode(&bytes[..]).map(|r| r.received_messages.len());
        match Deliveries::read(split_into_chunks(&bytes, &lengths).into_iter().collect()) {
            Ok(read) => {
                // Corrupted strings need not be UTF-8, so attributes are only counted.
                let attributes: Vec<_> = read.iter().map(|delivery| delivery.attributes.iter().count()).collect();
                prop_assert_eq!(attributes.len(), read.len());
                prop_assert_eq!(expected.unwrap_or(read.len()), read.len());
            }
            Err(_) => prop_assert!(expected.is_err()),
        }
    }

    #[test]
    fn publish_request_round_trips_through_prost(messages in generate_messages()) {
        let mut writer = PublishWriter::new("topic", 0);
        for PubsubMessage { data, attributes, ordering_key, .. } in &messages {
            let attributes: Vec<_> = attributes.iter().map(|(k, v)| (&**k, &**v)).collect();
            let size = PublishWriter::message_size(data.len(), &attributes, ordering_key);
            let before = writer.size();
let (head, tail) = data.split_at(data.len() / 3);
            writer.append_message(&[head, tail], &attributes, ordering_key);
            prop_assert_eq!(writer.size(), before + size);
        }
        prop_assert_eq!(PublishRequest { topic: "topic".into(), messages }, decode_request(writer.finish()));
    }

    #[test]
    fn message_ids_are_counted(bytes in generate_fields(generate_string_field(1)), lengths in generate_chunk_lengths()) {
        let expected = PublishResponse::decode(&bytes[..]).unwrap().message_ids.len();
        prop_assert_eq!(MessageIds::read(split_into_chunks(&bytes, &lengths).into_iter().collect()).map(|ids| ids.count()), Ok(expected));
    }

    #[test]
    fn ack_and_modack_requests_round_trip_through_prost(ack_ids in vec("[a-z]{0,200}", 0..5), seconds in 0..=600) {
        let mut ids = AckIds::default();
        ack_ids.iter().for_each(|id| ids.push(id.as_bytes()));
        let ack = AcknowledgeRequest { subscription: "s".into(), ack_ids: ack_ids.clone() };
        prop_assert_eq!(ack, decode_request(ids.to_acknowledge_request("s")));
                let modify = ModifyAckDeadlineRequest { subscription: "s".into(), ack_ids, ack_deadline_seconds: seconds };
        prop_assert_eq!(modify, decode_request(ids.to_modify_deadline_request("s", seconds as u32)));
    }

    #[test]
    fn frames_are_reassembled_from_any_chunking(messages in generate_messages(), lengths in generate_chunk_lengths()) {
        let body: Vec<u8> = messages.iter().flat_map(|m| Frame::encode(m).into_framed()).collect();
        let mut buffered = Payload::default();
let mut read = Vec::<PubsubMessage>::new();
        for chunk in split_into_chunks(&body, &lengths) {
            buffered.push(chunk);
            while let Some(frame) = buffered.take_frame().unwrap() {
                read.push(frame.decode().unwrap());
            }
        }
        prop_assert_eq!(read, messages);
    }
}

#[test]
fn full_batch_of_long_ack_ids_is_within_the_request_limit() {
    let mut ids = AckIds::default();
    while !ids.is_full() {
        ids.push(&[b'x'; 300]);
    }
    assert!(
        ids.to_modify_deadline_request(&"s".repeat(400), 600).message().len()
            <= MAX_ACK_REQUEST_BYTES
    );
}

#[test]
fn oversized_frame_is_rejected_before_it_is_buffered() {
    let mut body = Payload::from(Bytes::from_static(&[0, 0xff, 0, 0, 0]));
    assert_eq!(body.take_frame().unwrap_err().code, Code::ResourceExhausted);
}
