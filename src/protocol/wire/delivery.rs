//! Decodes the messages of a Pull or StreamingPull response in place.

use std::ops::Range;

use bytes::Bytes;
use prost::Message as _;

use super::{
    Attributes, MessageView, Payload,
    fields::{Fields, Value},
};
use crate::protocol::{Status, proto::PullResponse};

/// One delivered message, in any delivery mode.
#[derive(Debug, Clone, Copy, Default)]
pub struct Delivery<'a> {
    /// Empty for a push.
    pub ack_id: &'a [u8],
    pub message_id: &'a [u8],
    pub data: &'a [u8],
    pub ordering_key: &'a [u8],
    pub attributes: Attributes<'a>,
    /// False if the publish time is absent or is the epoch.
    pub has_publish_time: bool,
    /// 0 unless the subscription has a dead-letter policy.
    pub delivery_attempt: u32,
}

impl<'a> Delivery<'a> {
    /// Returns `None` if the `ReceivedMessage` is malformed or has more than one `message` field.
    /// Every slice of the result is within `encoded`, even an empty one.
    #[inline(always)]
    fn read(encoded: &'a [u8]) -> Option<Self> {
        let mut ack_id = &encoded[..0];
        let mut message = None;
        let mut delivery_attempt = 0;
        let mut fields = Fields::new(encoded);
        for field in &mut fields {
            match field {
                (1, Value::Bytes(id)) => ack_id = id,
                (2, Value::Bytes(bytes)) if message.is_none() => message = Some(bytes),
                (3, Value::Varint(attempt)) => delivery_attempt = (attempt as i32).max(0) as u32,
                (1..=3, _) => return None,
                _ => {}
            }
        }
        fields.require_end()?;
        let MessageView { data, attributes, message_id, ordering_key, has_publish_time } =
            MessageView::read(message.unwrap_or(&encoded[..0]))?;
        Some(Self {
            ack_id,
            message_id,
            data,
            ordering_key,
            attributes,
            has_publish_time,
            delivery_attempt,
        })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Deliveries {
    chunks: Vec<Chunk>,
}

/// Whole fields of the response, with the position of each delivery so that it is decoded once.
#[derive(Debug, Clone)]
struct Chunk {
    bytes: Bytes,
    deliveries: Vec<DeliveryRanges>,
}

/// A [`Delivery`] as ranges of its chunk.
#[derive(Debug, Clone)]
struct DeliveryRanges {
    ack_id: Range<usize>,
    message_id: Range<usize>,
    data: Range<usize>,
    ordering_key: Range<usize>,
    attributes: Range<usize>,
    has_publish_time: bool,
    delivery_attempt: u32,
}

impl Chunk {
    /// Returns `None` if any delivery is malformed.
    fn read(bytes: &Bytes) -> Option<Self> {
        let to_range = |field: &[u8]| {
            let start = field.as_ptr().addr() - bytes.as_ptr().addr();
            start..start + field.len()
        };
        let mut deliveries = Vec::new();
        let mut fields = Fields::new(bytes);
        for field in &mut fields {
            let delivery = match field {
                (1, Value::Bytes(entry)) => Delivery::read(entry)?,
                (1, _) => return None,
                _ => continue,
            };
            deliveries.push(DeliveryRanges {
                ack_id: to_range(delivery.ack_id),
                message_id: to_range(delivery.message_id),
                data: to_range(delivery.data),
                ordering_key: to_range(delivery.ordering_key),
                attributes: to_range(delivery.attributes.as_bytes()),
                has_publish_time: delivery.has_publish_time,
                delivery_attempt: delivery.delivery_attempt,
            });
        }
        fields.require_end().map(|()| Self { bytes: bytes.clone(), deliveries })
    }

    #[inline]
    fn iter(&self) -> impl Iterator<Item = Delivery<'_>> {
        let bytes: &[u8] = &self.bytes;
        self.deliveries.iter().map(move |ranges| Delivery {
            ack_id: &bytes[ranges.ack_id.clone()],
            message_id: &bytes[ranges.message_id.clone()],
            data: &bytes[ranges.data.clone()],
            ordering_key: &bytes[ranges.ordering_key.clone()],
            attributes: Attributes::new(&bytes[ranges.attributes.clone()]),
            has_publish_time: ranges.has_publish_time,
            delivery_attempt: ranges.delivery_attempt,
        })
    }
}

impl Deliveries {
    pub fn read(response: Payload) -> Result<Self, Status> {
        let fields = response.into_whole_fields();
        if let Some(chunks) = fields.iter().map(Chunk::read).collect() {
            return Ok(Self { chunks });
        }
        // The response is malformed, or valid in an unusual encoding; prost distinguishes the two.
        let response: PullResponse = Payload::from_iter(fields).decode()?;
        Ok(Self { chunks: Vec::from_iter(Chunk::read(&response.encode_to_vec().into())) })
    }

    pub fn len(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.deliveries.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Delivery<'_>> {
        self.chunks.iter().flat_map(Chunk::iter)
    }
}
