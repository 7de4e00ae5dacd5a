//! A gRPC proxy in front of the reference broker that records calls and can override responses.

use std::{convert::Infallible, iter, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream};
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Empty, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Frame, Incoming},
    client::conn::http2::SendRequest,
    server::conn::http2,
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use prost::Message;
use pubsub_bench::{
    client::ByteStream,
    protocol::{Code, Method, proto},
};
use tokio_rustls::TlsAcceptor;

use super::{
    broker::Broker,
    concurrency::wait_until,
    listener::{Listener, build_tls_acceptor, connect_http2, encode_grpc_frame},
};

const GRPC_FRAME_HEADER_BYTES: usize = 5;

type Body = UnsyncBoxBody<Bytes, hyper::Error>;
type Hook = dyn Fn(&RecordedCall) -> ProxyAction + Send + Sync;

#[derive(Clone)]
pub struct RecordedCall {
    pub method: Method,
    pub headers: HeaderMap,
    /// Empty for StreamingPull.
    encoded_request: Bytes,
}

impl RecordedCall {
    pub fn decode_request<M: Message + Default>(&self) -> M {
        M::decode(self.encoded_request.clone()).unwrap()
    }

    /// Whether this is a Publish to the run's marker topic.
    pub fn is_heartbeat(&self) -> bool {
        self.method == Method::PUBLISH
            && self.decode_request::<proto::PublishRequest>().topic.contains("--0owner-")
    }
}

pub enum ProxyAction {
    Forward,
    ForwardAfter(Duration),
    Reject(Code, String),
    /// Sends these encoded responses, and then the status OK.
    Respond(Box<dyn Iterator<Item = Vec<u8>> + Send>),
    /// Sends the response headers, and never a message or a status.
    Hang,
}

impl ProxyAction {
    pub fn from_response(response: &impl Message) -> Self {
        Self::Respond(Box::new(iter::once(response.encode_to_vec())))
    }
}

pub struct MockProxy {
    pub address: String,
    calls: Arc<Mutex<Vec<RecordedCall>>>,
    _listener: Listener,
    pub broker: Broker,
}

impl MockProxy {
    /// `hook` selects the action for each call.
    pub fn spawn(hook: impl Fn(&RecordedCall) -> ProxyAction + Send + Sync + 'static) -> Self {
        Self::spawn_listener(None, Arc::new(hook))
    }

    /// Passes the calls of `method` to `hook`, and forwards all others.
    pub fn spawn_for_method(
        method: Method,
        hook: impl Fn(&RecordedCall) -> ProxyAction + Send + Sync + 'static,
    ) -> Self {
        Self::spawn(
            move |call| if call.method == method { hook(call) } else { ProxyAction::Forward },
        )
    }

    /// Also returns the proxy's certificate in PEM format.
    pub fn spawn_with_tls(
        hook: impl Fn(&RecordedCall) -> ProxyAction + Send + Sync + 'static,
    ) -> (Self, String) {
        let (acceptor, certificate) = build_tls_acceptor(&["h2"]);
        (Self::spawn_listener(Some(acceptor), Arc::new(hook)), certificate)
    }

    pub fn target_args(&self) -> [&str; 2] {
        ["--target", &self.address]
    }

    pub fn recorded_calls(&self) -> Vec<RecordedCall> {
        self.calls.lock().clone()
    }

    /// Returns the first call of `method`.
    pub fn wait_for_call(&self, method: Method) -> RecordedCall {
        let find_call = || self.calls.lock().iter().find(|call| call.method == method).cloned();
        wait_until(method.name(), find_call)
    }

    /// Returns the push endpoint of the first subscription that is created.
    pub fn wait_for_push_url(&self) -> String {
        let call = self.wait_for_call(Method::CREATE_SUBSCRIPTION);
        call.decode_request::<proto::Subscription>().push_config.unwrap().push_endpoint
    }

    fn spawn_listener(tls: Option<TlsAcceptor>, hook: Arc<Hook>) -> Self {
        let broker = Broker::spawn(&[]);
        let calls = Arc::<Mutex<Vec<RecordedCall>>>::default();
        let shared_calls = calls.clone();
        let recording_hook: Arc<Hook> = Arc::new(move |call| {
            shared_calls.lock().push(call.clone());
            hook(call)
        });
        let upstream_address = broker.address.clone();
        let listener = Listener::spawn(tls, move |stream| {
            serve_connection(stream, upstream_address.clone(), recording_hook.clone())
        });
        Self { address: listener.address.clone(), calls, _listener: listener, broker }
    }
}

async fn serve_connection(
    stream: Box<dyn ByteStream>,
    upstream_address: String,
    hook: Arc<Hook>,
) -> anyhow::Result<()> {
    let upstream = connect_http2(&upstream_address).await?;
    let service =
        service_fn(move |request| handle_request(request, upstream.clone(), hook.clone()));
    let server = http2::Builder::new(TokioExecutor::new());
    Ok(server.serve_connection(TokioIo::new(stream), service).await?)
}

async fn handle_request(
    request: Request<Incoming>,
    mut upstream: SendRequest<Body>,
    hook: Arc<Hook>,
) -> hyper::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let method = Method::from_grpc_path(head.uri.path()).unwrap();
    let (encoded_request, body) = if method == Method::STREAMING_PULL {
        (Bytes::new(), body.boxed_unsync())
    } else {
        let frame = body.collect().await?.to_bytes();
        (frame.slice(GRPC_FRAME_HEADER_BYTES..), box_body(Full::new(frame)))
    };
    let response = Response::builder().header("content-type", "application/grpc");
    match hook(&RecordedCall { method, headers: head.headers.clone(), encoded_request }) {
        ProxyAction::Forward => {}
        ProxyAction::ForwardAfter(delay) => tokio::time::sleep(delay).await,
        ProxyAction::Reject(code, message) => {
            let response =
                response.header("grpc-status", code as i32).header("grpc-message", message);
            return Ok(response.body(box_body(Empty::new())).unwrap());
        }
        ProxyAction::Respond(messages) => {
            let data_frames =
                messages.map(|message| Frame::data(encode_grpc_frame(0, &message).into()));
            let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
            // An infinite iterator would starve the other calls if it never yielded.
            let frames = stream::iter(data_frames.chain([Frame::trailers(trailers)]))
                .then(|frame| tokio::task::yield_now().map(|()| Ok(frame)));
            return Ok(response.body(box_body(StreamBody::new(frames))).unwrap());
        }
        ProxyAction::Hang => {
            // The closure owns the request body, because dropping it would reset the stream.
            let frames = stream::pending().inspect(move |_| _ = &body);
            return Ok(response.body(box_body(StreamBody::new(frames))).unwrap());
        }
    }
    Ok(upstream.send_request(Request::from_parts(head, body)).await?.map(BodyExt::boxed_unsync))
}

fn box_body(
    body: impl hyper::body::Body<Data = Bytes, Error = Infallible> + Send + 'static,
) -> Body {
    body.map_err(|never| match never {}).boxed_unsync()
}
