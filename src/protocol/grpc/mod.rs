//! The parts of gRPC that the client and the server share.

pub mod trailers;

pub const CONTENT_TYPE: http::HeaderValue = http::HeaderValue::from_static("application/grpc");

// HTTP/2 settings for client and server: a full batch fits in one frame and in the flow-control
// window.
pub const MAX_HTTP2_FRAME_BYTES: u32 = 4 << 20;
pub const STREAM_WINDOW_BYTES: u32 = 16 << 20;
pub const CONNECTION_WINDOW_BYTES: u32 = 256 << 20;
/// An exactly-once error lists every failed ack id in the trailers.
pub const MAX_METADATA_BYTES: u32 = 4 << 20;

/// Returns whether `headers` belong to a gRPC request or response.
pub fn is_grpc(headers: &http::HeaderMap) -> bool {
    let content_type = headers.get(http::header::CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(CONTENT_TYPE.as_bytes()))
}
