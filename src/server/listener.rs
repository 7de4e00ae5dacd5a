//! Accepts connections and routes each HTTP request to gRPC or REST.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use http::{Request, Response};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto::Builder,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tonic::body::Body;

use super::{grpc, rest, service::Service};
use crate::protocol::grpc::{
    CONNECTION_WINDOW_BYTES, MAX_HTTP2_FRAME_BYTES, STREAM_WINDOW_BYTES, is_grpc,
};

const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);
/// A client may cancel thousands of calls at once, which exceeds the default of `h2`.
const MAX_PENDING_RESET_STREAMS: usize = 1 << 16;

/// Returns the connections of `listener` as a stream that never ends.
pub fn accept_tcp_connections(listener: TcpListener) -> impl Stream<Item = TcpStream> {
    stream::unfold(listener, |listener| async {
        loop {
            match listener.accept().await {
                Ok((connection, _)) => {
                    let _ = connection.set_nodelay(true);
                    return Some((connection, listener));
                }
                Err(error) => {
                    // Usually the file descriptor limit, which clears when a connection closes.
                    tracing::debug!(%error, "failed to accept a connection");
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    })
}

/// Returns when `connections` has ended and every connection has closed. Dropping the future
/// closes all connections.
pub async fn serve_connections(
    service: Arc<impl Service>,
    connections: impl Stream<Item = impl AsyncRead + AsyncWrite + Send + Unpin + 'static>,
) {
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .http2()
        .max_frame_size(MAX_HTTP2_FRAME_BYTES)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_concurrent_streams(None)
        .max_pending_accept_reset_streams(MAX_PENDING_RESET_STREAMS)
        .auto_date_header(false);

    let mut connections = pin!(connections);
    let mut tasks = JoinSet::new();
    while let Some(io) = connections.next().await {
        let service = Arc::clone(&service);
        let handler = service_fn(move |request| route_request(Arc::clone(&service), request));
        let connection = builder.serve_connection(TokioIo::new(io), handler).into_owned();
        tasks.spawn(async {
            if let Err(error) = connection.await {
                tracing::debug!(%error, "connection closed with an error");
            }
        });
        while tasks.try_join_next().is_some() {}
    }
    while tasks.join_next().await.is_some() {}
}

async fn route_request(
    service: Arc<impl Service>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Infallible> {
    if is_grpc(request.headers()) {
        Ok(grpc::handle_request(service, request).await)
    } else {
        Ok(rest::handle_request(service, request).await)
    }
}
