//! The interface between the transport and the code that handles calls.

use std::{sync::Arc, time::Duration};

use bytes::{BufMut, Bytes};
use futures::Stream;

use super::{request_log::RequestLog, request_stream::RequestStream};
use crate::{
    client::Transport,
    protocol::{Code, Method, Status, wire::Frame},
};

/// A call of any method except StreamingPull.
pub struct UnaryCall {
    pub method: Method,
    /// Encoded as protobuf, also when the call arrived over REST.
    pub request: Bytes,
    /// The value of the `grpc-timeout` header.
    pub timeout: Option<Duration>,
    pub transport: Transport,
}

/// A protobuf message that is encoded directly into the transport's buffer, which saves a copy of
/// each payload.
pub trait ResponseMessage: Send + 'static {
    /// An upper bound on the encoded size.
    fn max_encoded_len(&self) -> usize;

    fn encode_into(self, buffer: &mut impl BufMut);
}

impl ResponseMessage for Frame {
    fn max_encoded_len(&self) -> usize {
        self.message().len()
    }

    fn encode_into(self, buffer: &mut impl BufMut) {
        buffer.put_slice(self.message());
    }
}

/// Handles Pub/Sub calls. When the client cancels a call, its future or stream is dropped.
pub trait Service: Send + Sync + 'static {
    type Response: ResponseMessage;

    fn handle_unary(
        self: Arc<Self>,
        call: UnaryCall,
    ) -> impl Future<Output = Result<Self::Response, Status>> + Send;

    /// Returns the responses of a StreamingPull call. The first `Err` ends the call.
    fn handle_streaming_pull(
        self: Arc<Self>,
        first_request: Bytes,
        later_requests: RequestStream,
    ) -> Result<impl Stream<Item = Result<Self::Response, Status>> + Send + 'static, Status>;

    /// Handles `POST /reset`.
    fn reset_state(&self) -> Result<(), Status> {
        Err(Status::new(Code::Unimplemented, "this server does not implement POST /reset"))
    }

    /// Returns the HTTP status of a REST error response with this `code`.
    fn get_http_status(&self, code: Code) -> u16 {
        code.http_status()
    }

    fn request_log(&self) -> Option<RequestLog> {
        None
    }
}
