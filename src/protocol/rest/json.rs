//! Encodes and decodes messages and errors as JSON.

use bytes::Bytes;
use http::{HeaderValue, StatusCode};
use prost_reflect::{DeserializeOptions, DynamicMessage, MessageDescriptor};
use serde_json::{Value, json};

use crate::protocol::{Code, ErrorInfo, Payload, Status, status::ERROR_INFO_URL};

pub const CONTENT_TYPE: HeaderValue = HeaderValue::from_static("application/json");

/// Decodes `body`, ignoring fields that `proto/` lacks, because a target may be newer. An empty
/// body is an empty message.
pub fn decode_message(
    descriptor: MessageDescriptor,
    body: &[u8],
) -> serde_json::Result<DynamicMessage> {
    decode_with_options(descriptor, body, &DeserializeOptions::new().deny_unknown_fields(false))
}

/// Like [`decode_message`], but an unknown field is an error, as it is in a request to Pub/Sub.
pub(super) fn decode_strict_message(
    descriptor: MessageDescriptor,
    body: &[u8],
) -> Result<DynamicMessage, Status> {
    let type_name = descriptor.name().to_owned();
    decode_with_options(descriptor, body, &DeserializeOptions::new()).map_err(|error| {
        Status::from_untrusted_text(Code::InvalidArgument, &format!("invalid {type_name}: {error}"))
    })
}

fn decode_with_options(
    descriptor: MessageDescriptor,
    body: &[u8],
    options: &DeserializeOptions,
) -> serde_json::Result<DynamicMessage> {
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    let mut json = serde_json::Deserializer::from_slice(body);
    let message = DynamicMessage::deserialize_with_options(descriptor, &mut json, options)?;
    json.end().map(|()| message)
}

pub fn encode_message(message: &DynamicMessage) -> Result<Bytes, Status> {
    serde_json::to_vec(message).map(Bytes::from).map_err(build_conversion_error)
}

pub fn to_dynamic_message(
    descriptor: MessageDescriptor,
    message: Payload,
) -> Result<DynamicMessage, Status> {
    DynamicMessage::decode(descriptor, message).map_err(build_conversion_error)
}

pub(super) fn build_conversion_error(error: impl std::fmt::Display) -> Status {
    Status::invalid_argument(format!("cannot convert the message to JSON: {error}"))
}

pub fn encode_error(status: &Status) -> Bytes {
    let Status { code, message, details, .. } = status;
    let mut error = json!({"code": code.http_status(), "message": message, "status": code.name()});
    if !details.is_empty() {
        let detail = |ErrorInfo { reason, domain, metadata }: &ErrorInfo| json!({"@type": ERROR_INFO_URL, "reason": reason, "domain": domain, "metadata": metadata});
        error["details"] = details.iter().map(detail).collect();
    }
    json!({ "error": error }).to_string().into()
}

pub fn decode_error(http: StatusCode, body: &[u8]) -> Status {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let error = &json["error"];
    let to_string = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let Some(code) = to_string(&error["status"]).parse().ok().filter(|&code| code != Code::Ok)
    else {
        let body = String::from_utf8_lossy(body);
        return Status::from_untrusted_text(
            map_http_status(http),
            &format!("HTTP {http}: {}", body.trim()),
        );
    };
    let details = error["details"].as_array().into_iter().flatten();
    let details =
        details.filter(|detail| detail["@type"] == ERROR_INFO_URL).map(|info| ErrorInfo {
            reason: to_string(&info["reason"]),
            domain: to_string(&info["domain"]),
            metadata: serde_json::from_value(info["metadata"].clone()).unwrap_or_default(),
        });
    Status {
        details: details.collect(),
        ..Status::from_untrusted_text(code, &to_string(&error["message"]))
    }
}

fn map_http_status(http: StatusCode) -> Code {
    match http.as_u16() {
        405 => Code::Unimplemented,
        413 => Code::InvalidArgument,
        502 => Code::Unavailable,
        http => Code::ALL
            .iter()
            .copied()
            .find(|code| code.http_status() == http)
            .unwrap_or(Code::Unknown),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::AckFailure;

    #[test]
    fn error_round_trips_through_json() {
        let status = Status::for_ack_failures([("id".into(), AckFailure::Permanent)]);
        assert_eq!(decode_error(StatusCode::BAD_REQUEST, &encode_error(&status)), status);
    }

    #[test]
    fn non_json_error_is_mapped_by_http_status_and_truncated() {
        let status = decode_error(StatusCode::BAD_GATEWAY, "é".repeat(100_000).as_bytes());
        assert_eq!(status.code, Code::Unavailable);
        assert!(status.message.starts_with("HTTP 502 Bad Gateway: é"));
        assert!(status.message.len() < 2000);
    }
}
