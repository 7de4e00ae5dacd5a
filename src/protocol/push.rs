//! Encodes and decodes push requests, which are wrapped in a JSON envelope or unwrapped with
//! headers.

use std::{borrow::Cow, collections::BTreeMap};

use base64_simd::{STANDARD, URL_SAFE_NO_PAD};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    proto::PubsubMessage,
    wire::{Attributes, Delivery, put_attribute},
};

const SUBSCRIPTION_HEADER: &str = "x-goog-pubsub-subscription-name";
const MESSAGE_ID_HEADER: &str = "x-goog-pubsub-message-id";
const PUBLISH_TIME_HEADER: &str = "x-goog-pubsub-publish-time";
const ORDERING_KEY_HEADER: &str = "x-goog-pubsub-ordering-key";

/// Returns whether header `name` is set by HTTP or a proxy, and so is never an attribute.
pub fn is_transport_header(name: &str) -> bool {
    matches!(name, "accept" | "accept-encoding" | "authorization" | "connection" | "content-length")
        || matches!(name, "expect" | "host" | "te" | "transfer-encoding" | "upgrade" | "user-agent")
        || ["x-goog-pubsub-", "x-forwarded-"].iter().any(|prefix| name.starts_with(prefix))
}

/// Returns whether a push response with HTTP `status` acknowledges the message.
pub fn is_success(status: u16) -> bool {
    matches!(status, 102 | 200 | 201 | 202 | 204)
}

/// The message in a push request.
#[derive(Debug, Clone, Default)]
pub struct PushMessage {
    data: Bytes,
    attributes: Vec<u8>,
    message_id: Vec<u8>,
    ordering_key: Vec<u8>,
    has_publish_time: bool,
    delivery_attempt: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum EnvelopeError {
    #[error("the body is not a push envelope: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the envelope's `message.data` is not valid base64")]
    Base64,
}

/// Google sends each field in both camel case and snake case. Other brokers send either, and differ
/// in which values are strings and which are numbers.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    message: EnvelopeMessage<'a>,
    #[serde(rename = "deliveryAttempt")]
    camel_attempt: Option<Value>,
    delivery_attempt: Option<Value>,
}

#[derive(Deserialize)]
struct EnvelopeMessage<'a> {
    #[serde(borrow)]
    data: Option<JsonString<'a>>,
    attributes: Option<BTreeMap<JsonString<'a>, JsonString<'a>>>,
    #[serde(rename = "messageId")]
    camel_id: Option<Value>,
    message_id: Option<Value>,
    #[serde(rename = "orderingKey")]
    camel_key: Option<JsonString<'a>>,
    ordering_key: Option<JsonString<'a>>,
    #[serde(rename = "publishTime")]
    camel_publish_time: Option<IgnoredAny>,
    publish_time: Option<IgnoredAny>,
}

/// A string that borrows from the body unless it contains escape sequences.
#[derive(Deserialize, Default, PartialEq, Eq, PartialOrd, Ord)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

impl PushMessage {
    pub fn from_envelope(body: impl AsRef<[u8]>) -> Result<Self, EnvelopeError> {
        let Envelope { message, camel_attempt, delivery_attempt } =
            serde_json::from_slice(body.as_ref())?;
        let mut attributes = Vec::new();
        for (JsonString(key), JsonString(value)) in message.attributes.unwrap_or_default() {
            put_attribute(&mut attributes, key.as_bytes(), value.as_bytes());
        }
        let JsonString(key) = message.camel_key.or(message.ordering_key).unwrap_or_default();
        Ok(Self {
            data: decode_base64(&message.data.unwrap_or_default().0)?.into(),
            attributes,
            message_id: to_scalar_string(message.camel_id.or(message.message_id)).into_bytes(),
            ordering_key: key.into_owned().into_bytes(),
            has_publish_time: message.camel_publish_time.or(message.publish_time).is_some(),
            delivery_attempt: to_scalar_string(camel_attempt.or(delivery_attempt))
                .parse()
                .unwrap_or(0),
        })
    }

    /// Decodes an unwrapped push. Attribute keys are lower case, and a header that the sender
    /// added, such as `content-type`, is indistinguishable from an attribute.
    pub fn from_unwrapped(headers: &HeaderMap, body: Bytes) -> Self {
        let mut attributes = Vec::new();
        for (name, value) in headers.iter().filter(|(name, _)| !is_transport_header(name.as_str()))
        {
            put_attribute(&mut attributes, name.as_ref(), value.as_bytes());
        }
        let get_header = |name| headers.get(name).map_or(&[][..], HeaderValue::as_bytes).to_vec();
        let message_id = get_header(MESSAGE_ID_HEADER);
        let ordering_key = get_header(ORDERING_KEY_HEADER);
        let has_publish_time = headers.contains_key(PUBLISH_TIME_HEADER);
        Self {
            data: body,
            attributes,
            message_id,
            ordering_key,
            has_publish_time,
            delivery_attempt: 0,
        }
    }

    pub fn delivery(&self) -> Delivery<'_> {
        Delivery {
            ack_id: &[],
            message_id: &self.message_id,
            data: &self.data,
            ordering_key: &self.ordering_key,
            attributes: Attributes::new(&self.attributes),
            has_publish_time: self.has_publish_time,
            delivery_attempt: self.delivery_attempt,
        }
    }
}

fn to_scalar_string(value: Option<Value>) -> String {
    match value {
        Some(Value::String(text)) => text,
        Some(Value::Number(number)) => number.to_string(),
        _ => String::new(),
    }
}

/// Protobuf's JSON form allows either alphabet, with or without padding.
fn decode_base64(text: &str) -> Result<Vec<u8>, EnvelopeError> {
    STANDARD
        .decode_to_vec(text)
        .or_else(|_| base64_simd::forgiving_decode_to_vec(text.as_bytes()))
        .or_else(|_| URL_SAFE_NO_PAD.decode_to_vec(text.trim_end_matches('=')))
        .map_err(|_| EnvelopeError::Base64)
}

/// Returns the body of a wrapped push. A `delivery_attempt` of 0 is omitted.
pub fn encode_envelope(
    subscription: &str,
    message: &PubsubMessage,
    delivery_attempt: u32,
) -> Bytes {
    let id = json!(message.message_id);
    let time = format_publish_time(message);
    let mut body = format!(
        r#"{{"subscription":{},"message":{{"messageId":{id},"message_id":{id},"publishTime":"{time}","publish_time":"{time}""#,
        json!(subscription)
    );
    if !message.attributes.is_empty() {
        body += &format!(r#","attributes":{}"#, json!(message.attributes));
    }
    if !message.ordering_key.is_empty() {
        body += &format!(r#","orderingKey":{}"#, json!(message.ordering_key));
    }
    if !message.data.is_empty() {
        body += r#","data":""#;
        STANDARD.encode_append(&message.data, &mut body);
        body += "\"";
    }
    body += "}";
    if delivery_attempt > 0 {
        body += &format!(r#","deliveryAttempt":{delivery_attempt}"#);
    }
    (body + "}").into()
}

/// Returns the headers of an unwrapped push with `write_metadata`, omitting attributes that are not
/// valid HTTP headers.
pub fn build_metadata_headers(subscription: &str, message: &PubsubMessage) -> HeaderMap {
    let time = format_publish_time(message);
    let attributes = message.attributes.iter().map(|(key, value)| (&**key, &**value));
    let attributes = attributes.filter(|(key, _)| !is_transport_header(&key.to_ascii_lowercase()));
    let metadata = [
        (SUBSCRIPTION_HEADER, subscription),
        (MESSAGE_ID_HEADER, &message.message_id),
        (PUBLISH_TIME_HEADER, &time),
        (ORDERING_KEY_HEADER, &message.ordering_key),
    ];
    attributes
        .chain(metadata.into_iter().filter(|(_, value)| !value.is_empty()))
        .filter_map(|(name, value)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        })
        .collect()
}

fn format_publish_time(message: &PubsubMessage) -> String {
    message.publish_time.unwrap_or_default().to_string()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn assert_contains_message(pushed: &PushMessage, message: &PubsubMessage) {
        let delivery = pushed.delivery();
        assert_eq!(delivery.data, message.data);
        assert_eq!(delivery.message_id, message.message_id.as_bytes());
        assert_eq!(delivery.ordering_key, message.ordering_key.as_bytes());
        assert_eq!(delivery.attributes.count(), message.attributes.len());
        for (key, value) in &message.attributes {
            assert_eq!(delivery.attributes.get_str(key), Some(&**value));
        }
    }

    proptest! {
        #[test]
        fn envelope_round_trips_any_message(
            data: Vec<u8>,
            attributes in prop::collection::btree_map(".*", ".*", 0..4),
            (message_id, ordering_key, attempt) in (".*", ".*", 0..9u32),
        ) {
                        let message = PubsubMessage { data: data.into(), attributes, message_id, publish_time: None, ordering_key };
            let pushed = PushMessage::from_envelope(encode_envelope("\"", &message, attempt)).unwrap();
            assert_contains_message(&pushed, &message);
            prop_assert_eq!(pushed.delivery().delivery_attempt, attempt);
        }

        #[test]
        fn truncated_envelope_is_rejected(length in 0..100usize) {
            let body = encode_envelope("subscription", &PubsubMessage::default(), 1);
            prop_assert!(PushMessage::from_envelope(&body[..length]).is_err());
        }
    }

    #[test]
    fn unwrapped_message_round_trips_through_headers() {
        let message = PubsubMessage {
            data: "hello".into(),
            attributes: [("region".into(), "eu".into())].into(),
            message_id: "7".into(),
            ordering_key: "key".into(),
            publish_time: None,
        };
        let mut headers = build_metadata_headers("subscription", &message);
        headers.insert("host", HeaderValue::from_static("localhost"));
        assert_contains_message(
            &PushMessage::from_unwrapped(&headers, message.data.clone()),
            &message,
        );
    }

    #[test]
    fn alternative_field_names_and_types_are_decoded() {
        let body = r#"{"message":{"data":"-_8","attributes":null,"message_id":"1"}}"#;
        let pushed = PushMessage::from_envelope(body).unwrap();
        let delivery = pushed.delivery();
        assert_eq!((delivery.data, delivery.message_id), (&[0xfb, 0xff][..], &b"1"[..]));
        assert!(PushMessage::from_envelope(r#"{"message":{"data":"!"}}"#).is_err());

        let body = r#"{"message":{"messageId":7},"deliveryAttempt":"2","delivery_attempt":2}"#;
        let pushed = PushMessage::from_envelope(body).unwrap();
        assert_eq!((&pushed.message_id[..], pushed.delivery_attempt), (&b"7"[..], 2));
    }
}
