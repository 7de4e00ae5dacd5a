//! The server side of the codecs: decodes requests in place and encodes responses directly.

use std::time::Duration;

use bytes::BufMut;
use prost::{Message as _, encoding::encoded_len_varint};

use super::{
    Frame,
    fields::{Fields, Value, delimited_length, put_bytes, put_field_header, put_varint},
};
use crate::protocol::{Status, proto::streaming_pull_response::SubscriptionProperties};

/// A request that consists of a resource name, a repeated field and an optional deadline.
#[derive(Debug)]
pub struct ListRequest<'a> {
    pub resource: &'a str,
    pub items: Vec<&'a [u8]>,
    pub seconds: i32,
}

impl<'a> ListRequest<'a> {
    /// The items are encoded messages.
    pub fn from_publish(request: &'a [u8]) -> Result<Self, Status> {
        Self::read(request, 2)
    }

    /// The items are ack ids.
    pub fn from_acknowledge(request: &'a [u8]) -> Result<Self, Status> {
        Self::read(request, 2)
    }

    /// The items are ack ids.
    pub fn from_modify_ack_deadline(request: &'a [u8]) -> Result<Self, Status> {
        Self::read(request, 4)
    }

    fn read(request: &'a [u8], list_field: u32) -> Result<Self, Status> {
        let mut resource = &[][..];
        let mut items = Vec::new();
        let mut seconds = 0;
        let mut fields = Fields::new(request);
        for field in &mut fields {
            match field {
                (1, Value::Bytes(name)) => resource = name,
                (3, Value::Varint(number)) => seconds = number as i32,
                (number, Value::Bytes(item)) if number == list_field => items.push(item),
                _ => {}
            }
        }
        let resource = fields.require_end().and(str::from_utf8(resource).ok());
        let resource = resource.ok_or_else(|| {
            Status::invalid_argument("the request is not valid protobuf, or field 1 is not UTF-8")
        })?;
        Ok(Self { resource, items, seconds })
    }
}

/// Encodes a `PublishResponse` with the message ids in `ids`.
pub fn encode_message_ids(ids: std::ops::Range<u64>) -> Frame {
    let mut buffer = Frame::allocate_buffer(12 * ids.size_hint().0);
    ids.for_each(|id| put_bytes(&mut buffer, 1, itoa::Buffer::new().format(id).as_bytes()));
    Frame::from_buffer(buffer)
}

/// A published message and the fields that a broker adds on delivery.
#[derive(Debug, Clone, Copy)]
pub struct OutgoingMessage<'a> {
    pub published: &'a [u8],
    pub message_id: u64,
    /// The time since the Unix epoch.
    pub publish_time: Duration,
    pub ack_id: &'a [u8],
    pub delivery_attempt: u32,
}

impl OutgoingMessage<'_> {
    /// The maximum number of bytes added to a message whose ack id has at most 32 bytes.
    pub const OVERHEAD_BYTES: usize = 96;

    /// Appends the delivery to a Pull or StreamingPull response. Its id and publish time are
    /// encoded last, so they override any that the publisher set.
    #[inline]
    pub fn append_to(self, buffer: &mut impl BufMut) {
        let Self { published, message_id, publish_time, ack_id, delivery_attempt } = self;
        let mut digits = itoa::Buffer::new();
        let message_id = digits.format(message_id).as_bytes();
        let seconds = publish_time.as_secs();
        let nanos = u64::from(publish_time.subsec_nanos());
        let time_length = 2 + encoded_len_varint(seconds) + encoded_len_varint(nanos);
        let message_length =
            published.len() + delimited_length(message_id.len()) + delimited_length(time_length);
        let attempt = u64::from(delivery_attempt);
        let attempt_length = if attempt == 0 { 0 } else { 1 + encoded_len_varint(attempt) };

        put_field_header(
            buffer,
            1,
            delimited_length(ack_id.len()) + delimited_length(message_length) + attempt_length,
        );
        put_bytes(buffer, 1, ack_id);
        put_field_header(buffer, 2, message_length);
        buffer.put_slice(published);
        put_bytes(buffer, 3, message_id);
        put_field_header(buffer, 4, time_length);
        put_varint(buffer, 1, seconds);
        put_varint(buffer, 2, nanos);
        if attempt != 0 {
            put_varint(buffer, 3, attempt);
        }
    }
}

/// Appends `properties` to a StreamingPull response.
pub fn append_properties(properties: SubscriptionProperties, buffer: &mut impl BufMut) {
    prost::encoding::message::encode(4, &properties, buffer);
}

/// Checks that every protobuf parser can decode the `PubsubMessage`. A broker that forwards the
/// encoded message must check even the fields that a later one overrides.
pub fn validate_message_encoding(encoded: &[u8]) -> Result<(), &'static str> {
    let mut fields = Fields::new(encoded);
    for field in &mut fields {
        match field {
            (2, Value::Bytes(entry)) => validate_attribute_encoding(entry)?,
            (3, Value::Bytes(id)) if !is_utf8(id) => return Err("message_id is not valid UTF-8"),
            (4, Value::Bytes(time)) if prost_types::Timestamp::decode(time).is_err() => {
                return Err("publish_time is not a valid Timestamp");
            }
            (5, Value::Bytes(key)) if !is_utf8(key) => {
                return Err("ordering_key is not valid UTF-8");
            }
            (1..=5, Value::Varint(_) | Value::Fixed) => {
                return Err("a field has the wrong wire type");
            }
            _ => {}
        }
    }
    fields.require_end().ok_or("a field is truncated or malformed")
}

fn validate_attribute_encoding(entry: &[u8]) -> Result<(), &'static str> {
    let mut fields = Fields::new(entry);
    for field in &mut fields {
        match field {
            (1 | 2, Value::Bytes(text)) if is_utf8(text) => {}
            (1 | 2, _) => return Err("an attribute key or value is not a valid UTF-8 string"),
            _ => {}
        }
    }
    fields.require_end().ok_or("an attribute is truncated or malformed")
}

fn is_utf8(text: &[u8]) -> bool {
    text.is_ascii() || str::from_utf8(text).is_ok()
}
