//! A delivery by Pull, StreamingPull or push, in a common representation.

use bytes::Bytes;
use http::{HeaderMap, StatusCode, header::AUTHORIZATION, request::Parts};
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;

use crate::protocol::{proto::ReceivedMessage, push::PushMessage};

pub struct Delivery {
    pub data: Bytes,
    pub message_id: String,
    pub ack_id: String,
    /// The JSON object that a step's `fields` and `save` keys read.
    pub fields: Value,
    /// Sends the HTTP response of a push.
    pub push_responder: Option<oneshot::Sender<StatusCode>>,
}

impl Delivery {
    pub fn from_received_message(
        ReceivedMessage { ack_id, message, delivery_attempt }: ReceivedMessage,
    ) -> Self {
        let message = message.unwrap_or_default();
        let fields = json!({
            "ackId": ack_id,
            "messageId": message.message_id,
            "publishTime": message.publish_time.map(|time| time.to_string()),
            "attributes": message.attributes,
            "orderingKey": message.ordering_key,
            "deliveryAttempt": delivery_attempt,
        });
        Self {
            data: message.data,
            message_id: message.message_id,
            ack_id,
            fields,
            push_responder: None,
        }
    }

    /// Accepts a wrapped or unwrapped push, so that the wrong format fails only the steps that
    /// check it.
    pub fn from_push(
        head: &Parts,
        body: Bytes,
        push_responder: oneshot::Sender<StatusCode>,
    ) -> Self {
        let json = serde_json::from_slice(&body).ok().filter(Value::is_object);
        let json = json.unwrap_or_else(|| to_lossy_string(&body).into());
        let wrapped = json.get("subscription").or(json["message"].get("data"));
        let wrapped = wrapped.and_then(|_| PushMessage::from_envelope(&body).ok());
        let pushed = wrapped.unwrap_or_else(|| PushMessage::from_unwrapped(&head.headers, body));
        let delivery = pushed.delivery();
        let attributes = delivery
            .attributes
            .map(|(key, value)| (to_lossy_string(key), to_lossy_string(value).into()));
        let id = to_lossy_string(delivery.message_id);
        let fields = json!({
            "messageId": id,
            "publishTime": json["message"]["publishTime"],
            "attributes": attributes.collect::<Map<_, _>>(),
            "orderingKey": to_lossy_string(delivery.ordering_key),
            "deliveryAttempt": delivery.delivery_attempt,
            "method": head.method.as_str(),
            "headers": redact_headers(&head.headers),
            "token": decode_jwt(&head.headers),
            "body": json,
        });
        let data = Bytes::copy_from_slice(delivery.data);
        Self {
            data,
            message_id: id,
            ack_id: String::new(),
            fields,
            push_responder: Some(push_responder),
        }
    }
}

fn redact_headers(headers: &HeaderMap) -> Map<String, Value> {
    let to_entry = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
        let value = if name == AUTHORIZATION {
            "[redacted]".into()
        } else {
            to_lossy_string(value.as_bytes())
        };
        (name.to_string(), value.into())
    };
    headers.iter().map(to_entry).collect()
}

/// Decodes the header and claims of a signed bearer JWT. The signature is omitted, so the result
/// cannot be used as a credential.
fn decode_jwt(headers: &HeaderMap) -> Option<Value> {
    let token = headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")?;
    let [header, claims, signature] = token.split('.').collect::<Vec<_>>()[..] else { return None };
    let decode_part = |part: &str| {
        let json = base64_simd::URL_SAFE_NO_PAD.decode_to_vec(part).ok()?;
        serde_json::from_slice::<Value>(&json).ok()
    };
    (!signature.is_empty())
        .then(|| json!({"header": decode_part(header), "claims": decode_part(claims)}))
}

fn to_lossy_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn push_fields_include_jwt_claims_but_not_the_signature() {
        let part = |json: &str| base64_simd::URL_SAFE_NO_PAD.encode_to_string(json);
        let token =
            format!("Bearer {}.{}.secret", part(r#"{"alg":"RS256"}"#), part(r#"{"aud":"us"}"#));
        let request = http::Request::post("/").header(AUTHORIZATION, token).body(()).unwrap();
        let delivery =
            Delivery::from_push(&request.into_parts().0, "bare".into(), oneshot::channel().0);
        assert_eq!(delivery.data, "bare");
        assert_eq!(delivery.fields["token"]["claims"]["aud"], "us");
        assert!(!delivery.fields.to_string().contains("secret"));
    }
}
