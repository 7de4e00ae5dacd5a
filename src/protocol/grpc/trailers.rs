//! Decodes the status in the trailers that end a gRPC call, and converts a status for tonic, which
//! encodes it.

use base64_simd::forgiving_decode_to_vec;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode;
use prost::Message;

use crate::protocol::{Code, ErrorInfo, Status, proto::rpc, status::ERROR_INFO_URL};

const STATUS_HEADER: HeaderName = HeaderName::from_static("grpc-status");
const MESSAGE_HEADER: HeaderName = HeaderName::from_static("grpc-message");
const DETAILS_HEADER: HeaderName = HeaderName::from_static("grpc-status-details-bin");

/// Returns `None` if `headers` have no `grpc-status`.
pub fn decode_status(headers: &HeaderMap) -> Option<Status> {
    let number =
        headers.get(STATUS_HEADER)?.to_str().ok().and_then(|text| text.parse::<usize>().ok());
    let code = number.and_then(|number| Code::ALL.get(number).copied()).unwrap_or(Code::Unknown);
    if code == Code::Ok {
        return Some(Status::new(code, ""));
    }
    let message = headers.get(MESSAGE_HEADER).map_or(&[][..], HeaderValue::as_bytes);
    let details = headers.get(DETAILS_HEADER).and_then(read_details).unwrap_or_default();
    Some(Status {
        details,
        ..Status::from_untrusted_text(code, &percent_decode(message).decode_utf8_lossy())
    })
}

fn read_details(header: &HeaderValue) -> Option<Vec<ErrorInfo>> {
    let status = rpc::Status::decode(&*forgiving_decode_to_vec(header.as_bytes()).ok()?).ok()?;
    let infos = status.details.iter().filter(|any| any.type_url == ERROR_INFO_URL);
    infos.map(|any| ErrorInfo::decode(&*any.value).ok()).collect()
}

impl From<Status> for tonic::Status {
    fn from(Status { code, message, details, .. }: Status) -> Self {
        let tonic_code = tonic::Code::from_i32(code as i32);
        if details.is_empty() {
            return Self::new(tonic_code, message);
        }
        let pack = |info: &ErrorInfo| prost_types::Any {
            type_url: ERROR_INFO_URL.into(),
            value: info.encode_to_vec(),
        };
        let details = details.iter().map(pack).collect();
        let rpc_status = rpc::Status { code: code as i32, message: message.clone(), details };
        Self::with_details(tonic_code, message, rpc_status.encode_to_vec().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::AckFailure;

    #[test]
    fn status_round_trips_through_trailers() {
        let mut status = Status::for_ack_failures([("id".into(), AckFailure::Permanent)]);
        status.message = "100% naïve\ntext".into();
        let mut trailers = HeaderMap::new();
        tonic::Status::from(status.clone()).add_header(&mut trailers).unwrap();
        assert_eq!(decode_status(&trailers), Some(status));
        assert_eq!(decode_status(&HeaderMap::new()), None);
    }
}
