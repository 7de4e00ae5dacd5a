//! A stored message.

use bytes::Bytes;
use prost::Message as _;

use super::{
    defect_set::MessageNumbers,
    time::{Time, to_timestamp},
};
use crate::protocol::{
    proto::PubsubMessage,
    wire::{MessageView, put_attribute},
};

/// Identifies the Publish request whose buffer a message shares. The default value means that the
/// message has its own allocation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RequestBuffer {
    /// The low bits of the request's first message id.
    pub id: u32,
    pub byte_count: u32,
}

#[derive(Debug, Clone)]
pub struct Message {
    /// A slice of `buffer`.
    pub encoded: Bytes,
    pub buffer: RequestBuffer,
    /// Ids increase in publish order.
    pub id: u64,
    pub publish_time: Time,
    pub numbers: MessageNumbers,
}

impl Message {
    pub fn view(&self) -> MessageView<'_> {
        MessageView::read(&self.encoded).unwrap_or_default()
    }

    pub fn decode(&self) -> PubsubMessage {
        PubsubMessage {
            message_id: self.id.to_string(),
            publish_time: Some(to_timestamp(self.publish_time)),
            ..PubsubMessage::decode(self.encoded.clone()).unwrap_or_default()
        }
    }
}

/// Returns a copy of the `encoded` message with `attributes` appended.
pub fn append_attributes(encoded: &[u8], attributes: &[(&str, &str)]) -> Bytes {
    let mut copy = encoded.to_vec();
    for (key, value) in attributes {
        put_attribute(&mut copy, key.as_bytes(), value.as_bytes());
    }
    copy.into()
}
