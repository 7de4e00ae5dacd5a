//! Passes the broker's push requests through an interceptor.

use std::{fmt, io, sync::Arc};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::time::sleep;

use super::interceptor::{INJECTION_INTERVAL, Interception};
use crate::client::{ByteStream, Dialer, Endpoint, Transport, http1::ConnectionPool};

const PIPE_BYTES: usize = 64 << 10;

pub struct PushRelay {
    pub network: Arc<dyn Dialer>,
    pub interception: Arc<Interception>,
}

impl fmt::Debug for PushRelay {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("PushRelay")
    }
}

impl Dialer for PushRelay {
    fn dial_address<'a>(
        &'a self,
        address: &'a str,
    ) -> BoxFuture<'a, io::Result<Box<dyn ByteStream>>> {
        let endpoint = Endpoint { address: address.into(), tls: None, transport: Transport::Rest };
        let pool = Arc::new(ConnectionPool::new(endpoint, self.network.clone()));
        let interception = self.interception.clone();
        let service =
            service_fn(move |request| relay_push(request, pool.clone(), interception.clone()));
        let (broker_end, relay_end) = tokio::io::duplex(PIPE_BYTES);
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(relay_end), service));
        async { Ok(Box::new(broker_end) as Box<dyn ByteStream>) }.boxed()
    }
}

async fn relay_push(
    request: Request<Incoming>,
    pool: Arc<ConnectionPool>,
    interception: Arc<Interception>,
) -> anyhow::Result<Response<Full<Bytes>>> {
    let (mut head, body) = request.into_parts();
    head.headers.remove(http::header::CONTENT_LENGTH);
    tokio::spawn(inject_pushes(head.uri.clone(), pool.clone(), interception.clone()));
    let mut request = Request::from_parts(head, body.collect().await?.to_bytes());
    if !interception.interceptor.alter_push(interception.step_index(), &mut request) {
        return Ok(Response::default());
    }
    Ok(pool.send(request).await?.map(Full::new))
}

/// Runs until the runtime is dropped.
async fn inject_pushes(uri: http::Uri, pool: Arc<ConnectionPool>, interception: Arc<Interception>) {
    loop {
        sleep(INJECTION_INTERVAL).await;
        if let Some(body) = interception.interceptor.inject_push(interception.step_index()) {
            let request = Request::post(uri.clone()).body(body).unwrap();
            let pool = pool.clone();
            tokio::spawn(async move { pool.send(request).await });
        }
    }
}
