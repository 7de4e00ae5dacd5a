//! Encodes Publish requests and decodes their responses.

use super::{
    Frame, Payload, Request,
    fields::{Fields, Value, delimited_length, put_bytes, put_field_header},
    message::{compute_attribute_length, put_attribute},
};
use crate::protocol::{Status, proto::PublishResponse};

/// Writes a `PublishRequest`, copying each byte once.
#[derive(Debug)]
pub struct PublishWriter {
    buffer: Vec<u8>,
}

impl PublishWriter {
    /// `capacity` is the number of bytes that the messages are expected to take.
    pub fn new(topic: &str, capacity: usize) -> Self {
        let mut buffer = Frame::allocate_buffer(delimited_length(topic.len()) + capacity);
        put_bytes(&mut buffer, 1, topic.as_bytes());
        Self { buffer }
    }

    /// Appends a message whose data is the concatenation of `data_parts`.
    #[inline]
    pub fn append_message(&mut self, data_parts: &[&[u8]], attributes: &[(&str, &str)], key: &str) {
        let data_length = data_parts.iter().map(|part| part.len()).sum();
        put_field_header(&mut self.buffer, 2, content_length(data_length, attributes, key));
        put_field_header(&mut self.buffer, 1, data_length);
        for part in data_parts {
            self.buffer.extend_from_slice(part);
        }
        for (key, value) in attributes {
            put_attribute(&mut self.buffer, key.as_bytes(), value.as_bytes());
        }
        if !key.is_empty() {
            put_bytes(&mut self.buffer, 5, key.as_bytes());
        }
    }

    /// Returns the number of bytes that [`Self::append_message`] would append.
    pub fn message_size(data_length: usize, attributes: &[(&str, &str)], key: &str) -> usize {
        delimited_length(content_length(data_length, attributes, key))
    }

    /// The current size of the request in bytes, as Pub/Sub counts it against its limit.
    #[cfg(test)]
    pub fn size(&self) -> usize {
        Frame::strip_prefix(&self.buffer).len()
    }

    pub fn finish(self) -> Request {
        Frame::from_buffer(self.buffer)
    }
}

#[inline]
fn content_length(data_length: usize, attributes: &[(&str, &str)], key: &str) -> usize {
    let attributes = attributes
        .iter()
        .map(|(name, value)| compute_attribute_length(name.as_bytes(), value.as_bytes()));
    let key = if key.is_empty() { 0 } else { delimited_length(key.len()) };
    delimited_length(data_length) + attributes.sum::<usize>() + key
}

/// The message ids of a `PublishResponse`, read in place.
#[derive(Debug, Clone)]
pub struct MessageIds {
    encoded: bytes::Bytes,
    count: usize,
}

impl MessageIds {
    pub fn read(response: Payload) -> Result<Self, Status> {
        let encoded = response.into_bytes();
        let mut fields = Fields::new(&encoded);
        let count = fields.by_ref().filter(|field| matches!(field, (1, Value::Bytes(_)))).count();
        if fields.require_end().is_some() {
            return Ok(Self { encoded, count });
        }
        // The response is malformed, or valid in an unusual encoding; prost distinguishes the two.
        let response: PublishResponse = Payload::from(encoded).decode()?;
        let encoded = prost::Message::encode_to_vec(&response).into();
        Ok(Self { encoded, count: response.message_ids.len() })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        Fields::new(&self.encoded).filter_repeated(1)
    }
}
