//! The send and receive halves of a gRPC call.

use bytes::Bytes;
use h2::{Reason, RecvStream, SendStream, client::ResponseFuture};
use http::{HeaderName, HeaderValue, StatusCode};

use super::connection::StreamPermit;
use crate::{
    client::{CallBody, CallRecorder},
    protocol::{
        Code, Method, Payload, Request, Status,
        grpc::{is_grpc, trailers},
    },
};

const ENCODING_HEADER: HeaderName = HeaderName::from_static("grpc-encoding");

/// The send half. Sending returns no error; the receiver reports why a stream ended.
pub struct StreamSender {
    body: SendStream<Bytes>,
    /// Set only for StreamingPull.
    pub(in crate::client) recorder: Option<CallRecorder>,
}

impl StreamSender {
    pub(super) fn new(body: SendStream<Bytes>) -> Self {
        Self { body, recorder: None }
    }

    pub fn send(&mut self, request: Request) {
        if let Some(recorder) = &self.recorder {
            recorder
                .record_request(CallBody::Protobuf(Method::STREAMING_PULL, request.clone().into()));
        }
        _ = self.body.send_data(request.into_framed(), false);
    }

    /// Ends the request stream.
    pub fn half_close(&mut self) {
        _ = self.body.send_data(Bytes::new(), true);
    }

    /// Sends `request` and ends the request stream in the same HTTP/2 frame.
    pub(super) fn send_last(&mut self, request: Request) {
        _ = self.body.send_data(request.into_framed(), true);
    }
}

pub struct StreamReceiver {
    state: State,
    buffered: Payload,
    permit: StreamPermit,
    /// The `grpc-encoding` response header.
    encoding: Option<HeaderValue>,
    /// Set only for StreamingPull.
    pub(in crate::client) recorder: Option<CallRecorder>,
}

enum State {
    Waiting(ResponseFuture),
    Open(RecvStream),
    Ended(Status),
}

impl StreamReceiver {
    pub(super) fn new(response: ResponseFuture, permit: StreamPermit) -> Self {
        Self {
            state: State::Waiting(response),
            buffered: Payload::default(),
            permit,
            encoding: None,
            recorder: None,
        }
    }

    /// Returns the next response, or the final status of the stream, which may be OK. This method
    /// is cancel-safe.
    pub async fn next(&mut self) -> Result<Payload, Status> {
        let result = self.read_message().await;
        if let Some(recorder) = &self.recorder {
            recorder.record_result(Method::STREAMING_PULL, &result);
        }
        result
    }

    async fn read_message(&mut self) -> Result<Payload, Status> {
        loop {
            match self.buffered.take_encoded_frame(self.encoding.as_ref()) {
                Ok(Some(message)) => return Ok(message),
                Ok(None) => {}
                Err(status) => return Err(self.end_with_status(map_frame_error(status))),
            }
            match self.read_chunk().await {
                Ok(()) => self.permit.record_response(),
                Err(status) => return Err(self.end_with_status(status)),
            }
        }
    }

    /// Makes every later call of [`Self::next`] return `status`.
    fn end_with_status(&mut self, status: Status) -> Status {
        self.buffered = Payload::default();
        self.state = State::Ended(status.clone());
        status
    }

    async fn read_chunk(&mut self) -> Result<(), Status> {
        match &mut self.state {
            State::Waiting(response) => {
                let response = response.await.map_err(map_h2_error)?;
                self.encoding = response.headers().get(ENCODING_HEADER).cloned();
                self.state = State::Open(into_grpc_body(response)?);
            }
            State::Open(body) => {
                let Some(chunk) = body.data().await.transpose().map_err(map_h2_error)? else {
                    let trailers = body.trailers().await.map_err(map_h2_error)?;
                    return Err(read_final_status(trailers.as_ref(), &self.buffered));
                };
                body.flow_control().release_capacity(chunk.len()).map_err(map_h2_error)?;
                self.buffered.push(chunk);
            }
            State::Ended(status) => return Err(status.clone()),
        }
        Ok(())
    }
}

fn into_grpc_body(response: http::Response<RecvStream>) -> Result<RecvStream, Status> {
    if let Some(status) = trailers::decode_status(response.headers()) {
        return Err(status);
    }
    let code = match response.status() {
        StatusCode::OK if is_grpc(response.headers()) => return Ok(response.into_body()),
        StatusCode::BAD_REQUEST => Code::Internal,
        StatusCode::UNAUTHORIZED => Code::Unauthenticated,
        StatusCode::FORBIDDEN => Code::PermissionDenied,
        StatusCode::NOT_FOUND => Code::Unimplemented,
        other if matches!(other.as_u16(), 429 | 502..=504) => Code::Unavailable,
        _ => Code::Unknown,
    };
    let status = response.status();
    Err(Status::new(code, format!("the response is HTTP {status}, not gRPC; check the port")))
}

fn read_final_status(trailers: Option<&http::HeaderMap>, unread: &Payload) -> Status {
    match trailers.and_then(trailers::decode_status) {
        Some(status) if status.code != Code::Ok || unread.is_empty() => status,
        Some(_) => Status::new(Code::Internal, "the call ended with a truncated message")
            .into_transport_failure(),
        None => Status::new(Code::Internal, "the call ended without a gRPC status")
            .into_transport_failure(),
    }
}

pub(super) fn map_h2_error(error: h2::Error) -> Status {
    if !error.is_reset() {
        return Status::from_untrusted_text(
            Code::Unavailable,
            &format!("the connection failed: {error}"),
        )
        .into_transport_failure();
    }
    let code = match error.reason() {
        None | Some(Reason::REFUSED_STREAM) => Code::Unavailable,
        Some(Reason::CANCEL) => Code::Cancelled,
        Some(Reason::ENHANCE_YOUR_CALM) => Code::ResourceExhausted,
        Some(_) => Code::Internal,
    };
    Status::from_untrusted_text(code, &format!("the call was reset: {error}"))
        .into_transport_failure()
}

/// A compressed message without `grpc-encoding` is a protocol error, not a missing RPC.
fn map_frame_error(status: Status) -> Status {
    if status.code == Code::Unimplemented && !status.is_unsupported_encoding() {
        return Status { code: Code::Internal, ..status };
    }
    status
}
