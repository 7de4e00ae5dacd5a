//! A gRPC and REST proxy in front of the reference broker that rewrites its responses.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, Version, header::CONTENT_LENGTH, response::Parts};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, client::conn::http2::SendRequest, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use pubsub_bench::{
    client::ByteStream,
    protocol::{Payload, grpc::is_grpc},
};
use tokio_rustls::TlsAcceptor;

use super::{
    broker::Broker,
    listener::{Listener, build_tls_acceptor, connect_http2, encode_grpc_frame},
};

/// `path` is the path of the request.
pub trait ResponseRewriter: Send + Sync + 'static {
    fn rewrite_head(&self, path: &str, head: &mut Parts);

    /// Rewrites one gRPC message or a whole REST body.
    fn rewrite_message(&self, path: &str, message: Vec<u8>) -> Vec<u8>;
}

pub struct ResponseProxy {
    /// The value for `--target`.
    pub target: String,
    _listener: Listener,
    _broker: Broker,
}

impl ResponseProxy {
    pub fn spawn(rewriter: impl ResponseRewriter) -> Self {
        Self::spawn_listener(None, Arc::new(rewriter))
    }

    /// Also returns the proxy's certificate in PEM format.
    pub fn spawn_with_tls(rewriter: impl ResponseRewriter) -> (Self, String) {
        let (acceptor, certificate) = build_tls_acceptor(&["h2", "http/1.1"]);
        (Self::spawn_listener(Some(acceptor), Arc::new(rewriter)), certificate)
    }

    fn spawn_listener(tls: Option<TlsAcceptor>, rewriter: Arc<dyn ResponseRewriter>) -> Self {
        let broker = Broker::spawn(&[]);
        let scheme = if tls.is_some() { "https://" } else { "" };
        let upstream_address = broker.address.clone();
        let listener = Listener::spawn(tls, move |stream| {
            serve_connection(stream, upstream_address.clone(), rewriter.clone())
        });
        let target = format!("{scheme}{}", listener.address);
        Self { target, _listener: listener, _broker: broker }
    }
}

async fn serve_connection(
    stream: Box<dyn ByteStream>,
    upstream_address: String,
    rewriter: Arc<dyn ResponseRewriter>,
) -> anyhow::Result<()> {
    let upstream = connect_http2(&upstream_address).await?;
    let service =
        service_fn(move |request| forward_request(request, upstream.clone(), rewriter.clone()));
    let server = auto::Builder::new(TokioExecutor::new());
    server.serve_connection(TokioIo::new(stream), service).await.map_err(anyhow::Error::from_boxed)
}

async fn forward_request(
    mut request: Request<Incoming>,
    mut upstream: SendRequest<Incoming>,
    rewriter: Arc<dyn ResponseRewriter>,
) -> hyper::Result<Response<UnsyncBoxBody<Bytes, hyper::Error>>> {
    let path = request.uri().path().to_owned();
    let path_and_query = request.uri().path_and_query().unwrap();
    *request.uri_mut() = format!("http://127.0.0.1{path_and_query}").parse().unwrap();
    let version = std::mem::replace(request.version_mut(), Version::HTTP_2);
    let (mut head, body) = upstream.send_request(request).await?.into_parts();
    head.version = version;
    head.headers.remove(CONTENT_LENGTH);
    rewriter.rewrite_head(&path, &mut head);
    if !is_grpc(&head.headers) {
        let body = rewriter.rewrite_message(&path, body.collect().await?.to_bytes().into());
        let body = Full::from(body).map_err(|never| match never {});
        return Ok(Response::from_parts(head, body.boxed_unsync()));
    }
    let compression_flag = u8::from(head.headers.contains_key("grpc-encoding"));
    let mut buffered = Payload::default();
    let mut rewrite_chunk = move |chunk| {
        buffered.push(chunk);
        let mut frames = Vec::new();
        while let Some(message) = buffered.take_frame().unwrap() {
            let message = rewriter.rewrite_message(&path, message.into_bytes().into());
            frames.extend(encode_grpc_frame(compression_flag, &message));
        }
        Bytes::from(frames)
    };
    let body = body.map_frame(move |frame| frame.map_data(&mut rewrite_chunk));
    Ok(Response::from_parts(head, body.boxed_unsync()))
}
