//! A Pub/Sub client for gRPC and REST. Each call is a single attempt; callers retry. This module
//! depends only on `protocol`.

mod call_log;
mod dial;
mod endpoint;
mod grpc;
pub mod http1;
mod network;
mod rest;
pub mod retry;

use std::{sync::Arc, time::Duration};

pub use self::{
    call_log::{CallBody, CallContent, CallEntry, CallLog, CallRecorder, CallSummary, PendingCall},
    dial::{ByteStream, Dialer, TcpDialer, build_crypto_provider},
    endpoint::{Endpoint, Tls, TokenSource, Transport},
    grpc::{StreamReceiver, StreamSender},
    network::{Listener, Network},
};
use crate::protocol::{
    Code, Method, Payload, Request, Status, proto::StreamingPullRequest,
    rest::route::build_no_route_error,
};

/// Connects on first use, on the caller's runtime, and reconnects after a connection failure.
/// Clones share the connections.
#[derive(Clone)]
pub struct Client {
    channel: Arc<Channel>,
    call_log: Option<CallLog>,
}

enum Channel {
    Grpc(grpc::Channel),
    Rest(rest::Channel),
}

impl Client {
    pub fn new(endpoint: Endpoint, dialer: Arc<dyn Dialer>) -> Self {
        let channel = match endpoint.transport {
            Transport::Grpc => Channel::Grpc(grpc::Channel::new(endpoint, dialer)),
            Transport::Rest => Channel::Rest(rest::Channel::new(endpoint, dialer)),
        };
        Self { channel: Arc::new(channel), call_log: None }
    }

    /// Records every request and response in `call_log`, if there is one.
    pub fn with_call_log(self, call_log: Option<CallLog>) -> Self {
        Self { call_log, ..self }
    }

    pub fn call_log(&self) -> Option<&CallLog> {
        self.call_log.as_ref()
    }

    /// Connects eagerly, so that the first call's latency excludes connection setup.
    pub async fn connect(&self) -> Result<(), Status> {
        match &*self.channel {
            Channel::Grpc(channel) => channel.connect().await,
            Channel::Rest(channel) => channel.connect().await,
        }
    }

    /// Makes a unary call with an encoded protobuf request and response on either transport.
    /// `timeout` includes connecting.
    pub async fn call_encoded(
        &self,
        method: Method,
        resource: &str,
        request: Request,
        timeout: Duration,
    ) -> Result<Payload, Status> {
        let recorder = self.record_request(method, &request);
        let call = async {
            match &*self.channel {
                Channel::Grpc(channel) => {
                    channel.call_unary(method, resource, request, timeout).await
                }
                // Boxed so that the REST state does not enlarge the future on the gRPC hot path.
                Channel::Rest(channel) => {
                    Box::pin(channel.call_unary(method, resource, request)).await
                }
            }
        };
        let result = match tokio::time::timeout(timeout, call).await {
            // UNIMPLEMENTED would tell a publisher that the messages were not stored.
            Ok(Err(status)) if method == Method::PUBLISH && status.is_unsupported_encoding() => {
                Err(Status { code: Code::DataLoss, ..status })
            }
            Ok(result) => result,
            Err(_) => {
                let message = format!("no response to {method} within {timeout:.1?}");
                Err(Status::new(Code::DeadlineExceeded, message).into_transport_failure())
            }
        };
        if let Some(recorder) = recorder {
            recorder.record_result(method, &result);
        }
        result
    }

    pub async fn call_unary<Req: prost::Message, Resp: prost::Message + Default>(
        &self,
        method: Method,
        request: &Req,
        timeout: Duration,
    ) -> Result<Resp, Status> {
        let request = Request::encode(request);
        let resource = method.extract_resource_name(request.message());
        self.call_encoded(method, resource, request.clone(), timeout).await?.decode()
    }

    /// Opens a stream and returns once `first` is queued. The receiver reports whether the target
    /// accepts it. Dropping both halves cancels the stream.
    pub async fn open_streaming_pull(
        &self,
        first: &StreamingPullRequest,
    ) -> Result<(StreamSender, StreamReceiver), Status> {
        match &*self.channel {
            Channel::Grpc(channel) => {
                let request = Request::encode(first);
                let recorder = self.record_request(Method::STREAMING_PULL, &request);
                let mut result = channel
                    .start_call(Method::STREAMING_PULL, &first.subscription, request, None)
                    .await;
                match (&mut result, recorder) {
                    (Ok((sender, receiver)), recorder) => {
                        sender.recorder.clone_from(&recorder);
                        receiver.recorder = recorder;
                    }
                    (Err(status), Some(recorder)) => recorder.record_status(status),
                    (Err(_), None) => {}
                }
                result
            }
            Channel::Rest(_) => Err(build_no_route_error(Method::STREAMING_PULL)),
        }
    }

    fn record_request(&self, method: Method, request: &Request) -> Option<CallRecorder> {
        let recorder = self.call_log.as_ref()?.start_call(method.name());
        recorder.record_request(CallBody::Protobuf(method, request.clone().into()));
        Some(recorder)
    }
}
