//! Lets a test change the calls between a case and the reference broker.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use bytes::{BufMut, Bytes};
use futures::{Stream, StreamExt, TryStreamExt, future::ready, stream};
use tokio::time::sleep;

use crate::{
    protocol::{Method, Status},
    server::{RequestStream, ResponseMessage, Service, UnaryCall},
};

/// A GetTopic call for this prefix followed by a number marks the start of that step.
pub const STEP_MARKER_PREFIX: &str = "step-";
pub const INJECTION_INTERVAL: Duration = Duration::from_millis(500);

pub type Response = Result<EncodedMessage, Status>;

pub struct EncodedMessage(Vec<u8>);

impl EncodedMessage {
    pub fn encode(message: &impl prost::Message) -> Self {
        Self(message.encode_to_vec())
    }

    fn from_response(response: impl ResponseMessage) -> Self {
        let mut buffer = Vec::with_capacity(response.max_encoded_len());
        response.encode_into(&mut buffer);
        Self(buffer)
    }

    pub fn message(&self) -> &[u8] {
        &self.0
    }
}

impl ResponseMessage for EncodedMessage {
    fn max_encoded_len(&self) -> usize {
        self.0.len()
    }

    fn encode_into(self, buffer: &mut impl BufMut) {
        buffer.put_slice(&self.0);
    }
}

#[derive(Clone, Copy)]
pub struct CallInfo<'a> {
    pub method: Method,
    /// The name of the resource in the request, or in a stream's first request.
    pub resource: &'a str,
    pub step_index: usize,
}

/// Every method defaults to changing nothing.
pub trait Interceptor: Send + Sync + 'static {
    /// Returns a response to send without calling the broker. On a stream, the response is ignored.
    fn intercept_request(&self, _call: CallInfo<'_>, _request: &mut Bytes) -> Option<Response> {
        None
    }

    /// On a stream, an error that is replaced by a message no longer ends the stream.
    fn alter_response(&self, _call: CallInfo<'_>, response: Response) -> Response {
        response
    }

    /// Returns whether to forward the push request.
    fn alter_push(&self, _step_index: usize, _request: &mut http::Request<Bytes>) -> bool {
        true
    }

    /// Returns an additional response for a stream, every `INJECTION_INTERVAL`.
    fn inject_response(&self, _call: CallInfo<'_>) -> Option<EncodedMessage> {
        None
    }

    /// Returns the body of an additional push, every `INJECTION_INTERVAL` after the first push.
    fn inject_push(&self, _step_index: usize) -> Option<Bytes> {
        None
    }
}

/// An interceptor, and the index of the step that is running.
pub struct Interception {
    pub interceptor: Arc<dyn Interceptor>,
    step_index: AtomicUsize,
}

impl Interception {
    pub fn new(interceptor: Arc<dyn Interceptor>) -> Self {
        Self { interceptor, step_index: AtomicUsize::new(usize::MAX) }
    }

    /// `usize::MAX` during setup.
    pub fn step_index(&self) -> usize {
        self.step_index.load(Ordering::Relaxed)
    }

    fn describe_call<'a>(&self, method: Method, resource: &'a str) -> CallInfo<'a> {
        CallInfo { method, resource, step_index: self.step_index() }
    }
}

pub struct InterceptedService<S> {
    pub broker: Arc<S>,
    pub interception: Arc<Interception>,
}

impl<S: Service> Service for InterceptedService<S> {
    type Response = EncodedMessage;

    async fn handle_unary(self: Arc<Self>, mut call: UnaryCall) -> Response {
        let resource = call.method.extract_resource_name(&call.request).to_owned();
        if let Some(index) = resource.strip_prefix(STEP_MARKER_PREFIX) {
            self.interception.step_index.store(index.parse().unwrap(), Ordering::Relaxed);
            return Ok(EncodedMessage::encode(&()));
        }
        let interceptor = &self.interception.interceptor;
        let info = self.interception.describe_call(call.method, &resource);
        if let Some(response) = interceptor.intercept_request(info, &mut call.request) {
            return response;
        }
        let response = self.broker.clone().handle_unary(call).await;
        interceptor.alter_response(info, response.map(EncodedMessage::from_response))
    }

    fn handle_streaming_pull(
        self: Arc<Self>,
        mut first_request: Bytes,
        later_requests: RequestStream,
    ) -> Result<impl Stream<Item = Response> + Send + 'static, Status> {
        let method = Method::STREAMING_PULL;
        let resource = method.extract_resource_name(&first_request).to_owned();
        let interception = self.interception.clone();
        let info = interception.describe_call(method, &resource);
        interception.interceptor.intercept_request(info, &mut first_request);

        let responses =
            match self.broker.clone().handle_streaming_pull(first_request, later_requests) {
                Ok(responses) => responses.map_ok(EncodedMessage::from_response).boxed(),
                Err(status) => stream::iter([Err(status)]).boxed(),
            };
        // `None` is a tick of the injection timer. The broker is not polled after its first error.
        let until_error = stream::unfold(Some(responses), |responses| async {
            let mut responses = responses?;
            let response = responses.next().await?;
            let remaining = response.is_ok().then_some(responses);
            Some((Some(response), remaining))
        });
        let ticks = stream::repeat(()).then(|()| sleep(INJECTION_INTERVAL)).map(|()| None);
        Ok(stream::select(until_error, ticks).filter_map(move |event| {
            let info = interception.describe_call(method, &resource);
            ready(match event {
                Some(response) => Some(interception.interceptor.alter_response(info, response)),
                None => interception.interceptor.inject_response(info).map(Ok),
            })
        }))
    }
}
