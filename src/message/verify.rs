//! Identifies a delivery and compares it with the message that was published.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    identity::{KeyId, MessageCopy, MessageIdentity},
    publisher_registry::{PublisherClientInfo, PublisherRegistry},
    tracking_header::TrackingHeader,
};
use crate::{
    clock::Time,
    protocol::{push::is_transport_header, wire::Delivery},
};

/// No run reaches this sequence number, and key arithmetic cannot overflow below it.
const MAX_SEQUENCE: u64 = 1 << 46;
pub const MAX_PUBLISH_ATTEMPTS: u32 = 1000;

/// Which parts of a message a delivery is required to carry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeliveryFormat {
    /// A Pull or StreamingPull response.
    Complete,
    /// A push envelope or a dead letter, which may omit the ordering key.
    KeyOptional,
    /// An unwrapped push. Attributes are HTTP headers, which are case-insensitive and ASCII.
    HttpHeaders,
}

/// A delivery of one of this run's messages.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct IdentifiedDelivery {
    pub identity: MessageIdentity,
    pub attempt: u32,
    /// On the publisher's clock.
    #[serde(rename = "scheduled_ns")]
    pub scheduled_at: Time,
    /// This process published the message, so `scheduled_at` is on the local clock.
    pub is_local: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<KeyId>,
    pub data_len: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub integrity_error: Option<IntegrityError>,
}

impl IdentifiedDelivery {
    /// The earliest local time at which the target can have received the message.
    pub fn earliest_publish_time(&self) -> Time {
        if self.is_local { self.scheduled_at } else { Time::ZERO }
    }

    pub fn copy(&self) -> MessageCopy {
        MessageCopy { identity: self.identity, attempt: self.attempt }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IntegrityError {
    DataChanged,
    AttributeChanged,
    AttributeMissing,
    AttributeAdded,
    OrderingKeyChanged,
    PublishTimeMissing,
    InvalidUtf8,
}

impl fmt::Display for IntegrityError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DataChanged => "changed data",
            Self::AttributeChanged => "a changed attribute",
            Self::AttributeMissing => "an attribute missing",
            Self::AttributeAdded => "an attribute that was not published",
            Self::OrderingKeyChanged => "a different ordering key",
            Self::PublishTimeMissing => "no publish time",
            Self::InvalidUtf8 => "a string field that is not UTF-8",
        })
    }
}

impl PublisherRegistry {
    /// Returns `None` if this run did not publish the message, or if its tracking header is
    /// unrecoverable.
    #[inline]
    pub fn identify_delivery(
        &self,
        delivery: &Delivery<'_>,
        format: DeliveryFormat,
    ) -> Option<IdentifiedDelivery> {
        let prefix = delivery.data.first_chunk();
        let intact =
            prefix.and_then(TrackingHeader::from_bytes).or_else(|| read_header_attribute(delivery));
        let header =
            intact.or_else(|| TrackingHeader::from_corrupted_bytes(prefix?, self.run_tag))?;
        let TrackingHeader { run_tag, identity, attempt, scheduled_at } = header;
        let client = self.clients().get(identity.client as usize)?;
        let sequence = identity.sequence;
        if run_tag != self.run_tag || sequence >= MAX_SEQUENCE || attempt >= MAX_PUBLISH_ATTEMPTS {
            return None;
        }

        let key = client.get_key(sequence);
        let integrity_error = if intact.is_none() || !has_data(client, sequence, delivery.data) {
            Some(IntegrityError::DataChanged)
        } else if !has_key(client, key, delivery.ordering_key, format) {
            Some(IntegrityError::OrderingKeyChanged)
        } else if !delivery.has_publish_time {
            Some(IntegrityError::PublishTimeMissing)
        } else if !is_utf8(delivery.ack_id) || !is_utf8(delivery.message_id) {
            Some(IntegrityError::InvalidUtf8)
        } else if format == DeliveryFormat::HttpHeaders {
            find_header_error(client, sequence, delivery)
        } else {
            find_attribute_error(client, sequence, delivery)
        };
        Some(IdentifiedDelivery {
            identity,
            attempt,
            scheduled_at,
            is_local: client.is_local,
            key,
            data_len: delivery.data.len(),
            integrity_error,
        })
    }
}

/// The ASCII test is much cheaper than full validation for short ids.
#[inline]
fn is_utf8(bytes: &[u8]) -> bool {
    bytes.is_ascii() || str::from_utf8(bytes).is_ok()
}

fn read_header_attribute(delivery: &Delivery<'_>) -> Option<TrackingHeader> {
    let (_, text) =
        delivery.attributes.iter().find(|(key, _)| *key == TrackingHeader::ATTRIBUTE.as_bytes())?;
    TrackingHeader::from_text(text)
}

#[inline]
fn has_data(client: &PublisherClientInfo, sequence: u64, data: &[u8]) -> bool {
    let body = client.get_body(sequence);
    data.len() == body.data_len() && data.ends_with(body.bytes)
}

#[inline]
fn has_key(
    client: &PublisherClientInfo,
    expected: Option<KeyId>,
    actual: &[u8],
    format: DeliveryFormat,
) -> bool {
    let Some(number) = expected.and_then(|key| client.get_key_number(key)) else {
        return actual.is_empty();
    };
    if actual.is_empty() {
        return format != DeliveryFormat::Complete;
    }
    let suffix = actual.strip_prefix(client.publisher.as_bytes());
    let digits = suffix.and_then(|suffix| suffix.strip_prefix(b"-"));
    digits == Some(itoa::Buffer::new().format(number).as_bytes())
}

#[inline]
fn find_attribute_error(
    client: &PublisherClientInfo,
    sequence: u64,
    delivery: &Delivery<'_>,
) -> Option<IntegrityError> {
    let content = &client.content;
    // One bit for each published attribute. The protocol allows 100.
    let mut found_mask = 0u128;
    for (key, value) in delivery.attributes.iter() {
        match content.attribute_keys().position(|published| published.as_bytes() == key) {
            Some(index) if client.get_attribute_value(sequence, index).as_bytes() == value => {
                found_mask |= 1 << index;
            }
            Some(_) => return Some(IntegrityError::AttributeChanged),
            None if !is_utf8(key) || !is_utf8(value) => return Some(IntegrityError::InvalidUtf8),
            None if is_permitted_addition(key) => {}
            None => return Some(IntegrityError::AttributeAdded),
        }
    }
    let is_complete = found_mask.count_ones() as usize == content.attribute_keys().len();
    (!is_complete).then_some(IntegrityError::AttributeMissing)
}

/// The tracking header, and the attributes that Pub/Sub adds for schemas and dead letters.
fn is_permitted_addition(key: &[u8]) -> bool {
    key == TrackingHeader::ATTRIBUTE.as_bytes()
        || key.starts_with(b"googclient_")
        || key.starts_with(b"CloudPubSubDeadLetter")
}

fn find_header_error(
    client: &PublisherClientInfo,
    sequence: u64,
    delivery: &Delivery<'_>,
) -> Option<IntegrityError> {
    let mut expected =
        client.iter_attributes(sequence).filter(|(key, value)| is_valid_header(key, value));
    expected.find_map(|(key, value)| {
        let has_name = |(name, _): &(&[u8], &[u8])| name.eq_ignore_ascii_case(key.as_bytes());
        let mut headers = delivery.attributes.iter().filter(has_name).peekable();
        if headers.peek().is_none() {
            return Some(IntegrityError::AttributeMissing);
        }
        let is_changed = headers.all(|(_, actual)| actual != value.as_bytes());
        is_changed.then_some(IntegrityError::AttributeChanged)
    })
}

/// Whether HTTP can carry the attribute unchanged as a header.
fn is_valid_header(key: &str, value: &str) -> bool {
    key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && value.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')
        && !value.is_empty()
        && value.trim() == value
        && !is_transport_header(&key.to_ascii_lowercase())
        && !key.eq_ignore_ascii_case("content-type")
}
