//! Encodes a case's call log as JSON Lines, without secrets.

use base64_simd::STANDARD;
use prost_reflect::MessageDescriptor;
use serde_json::{Value, json};

use crate::{
    client::{CallBody, CallContent, CallEntry, CallLog},
    protocol::{Payload, redaction::redact_text, rest::json::to_dynamic_message},
};

/// Removes the entries from `log` and encodes them. The log never contains request metadata, such
/// as `authorization`.
pub fn encode_calls(log: &CallLog) -> Vec<u8> {
    let (entries, discarded_count) = log.take_entries();
    let header = (discarded_count > 0).then(|| json!({"discarded_count": discarded_count}));
    let lines = header.into_iter().chain(entries.into_iter().map(encode_entry));
    lines.map(|line| redact_text(&line.to_string()) + "\n").collect::<String>().into_bytes()
}

fn encode_entry(entry: CallEntry) -> Value {
    let at_ms = entry.elapsed.as_micros() as f64 / 1e3;
    let mut line = json!({"at_ms": at_ms, "call_id": entry.call_id, "rpc": &*entry.rpc});
    match entry.content {
        CallContent::Request(CallBody::Json(json)) => line["request"] = json,
        CallContent::Response(CallBody::Json(json)) => line["response"] = json,
        CallContent::Request(CallBody::Protobuf(method, payload)) => {
            line["request"] = encode_message(method.request_descriptor(), payload);
        }
        CallContent::Response(CallBody::Protobuf(method, payload)) => {
            line["response"] = encode_message(method.response_descriptor(), payload);
        }
        CallContent::Status(status) => {
            let details = status.details.iter().map(|info| {
                json!({"reason": info.reason, "domain": info.domain, "metadata": info.metadata})
            });
            line["status"] = json!({
                "code": status.code.name(),
                "message": status.message,
                "details": Value::from_iter(details),
            });
        }
    }
    line
}

fn encode_message(descriptor: MessageDescriptor, payload: Payload) -> Value {
    let message = to_dynamic_message(descriptor, payload.clone()).ok();
    let json = message.and_then(|message| serde_json::to_value(message).ok());
    json.unwrap_or_else(
        || json!({"undecodable_base64": STANDARD.encode_to_string(payload.into_bytes())}),
    )
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;
    use crate::protocol::Method;

    #[test]
    fn undecodable_response_is_stored_in_base64() {
        let mut payload = Payload::default();
        payload.push(Bytes::from_static(b"\x0a\x05ab"));
        let log = CallLog::default();
        log.start_call("GetTopic").record_result(Method::GET_TOPIC, &Ok(payload));
        let line: Value = serde_json::from_slice(&encode_calls(&log)).unwrap();
        assert_eq!(line["response"], json!({"undecodable_base64": "CgVhYg=="}));
    }
}
