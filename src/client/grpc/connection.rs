//! One HTTP/2 connection: its handshake, its count of open streams, and keepalive pings.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::FutureExt;
use h2::{Ping, PingPong, client::SendRequest};
use tokio::time::{sleep, timeout};

use crate::{
    client::{
        dial::{self, Dialer},
        endpoint::Endpoint,
    },
    protocol::{
        Status,
        grpc::{
            CONNECTION_WINDOW_BYTES, MAX_HTTP2_FRAME_BYTES, MAX_METADATA_BYTES, STREAM_WINDOW_BYTES,
        },
    },
};

const PING_INTERVAL: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(20);

/// A connection handle. The connection closes when every handle and stream is dropped.
#[derive(Clone)]
pub struct Connection {
    requests: SendRequest<Bytes>,
    activity: Arc<ConnectionActivity>,
}

#[derive(Default)]
struct ConnectionActivity {
    stream_count: AtomicUsize,
    /// Set whenever a call receives response headers or data.
    response_received: AtomicBool,
}

/// Counts as an open stream of its connection until it is dropped.
pub struct StreamPermit(Arc<ConnectionActivity>);

impl StreamPermit {
    pub fn record_response(&self) {
        self.0.response_received.store(true, Relaxed);
    }
}

impl Drop for StreamPermit {
    fn drop(&mut self) {
        self.0.stream_count.fetch_sub(1, Relaxed);
    }
}

/// The handle on which to start one call, and the permit to keep until that call ends.
pub type ReservedStream = (SendRequest<Bytes>, StreamPermit);

impl Connection {
    pub fn stream_count(&self) -> usize {
        self.activity.stream_count.load(Relaxed)
    }

    /// Whether a further call would wait for the target's SETTINGS_MAX_CONCURRENT_STREAMS.
    pub fn is_full(&self) -> bool {
        let stream_count = self.stream_count();
        stream_count > 0 && stream_count >= self.requests.current_max_send_streams()
    }

    /// Returns `None` if the connection has failed or is closing.
    pub fn reserve_stream(&self) -> Option<ReservedStream> {
        let requests = self.requests.clone().ready().now_or_never()?.ok()?;
        Some((requests, self.create_permit()))
    }

    /// If the connection has failed, starting the call returns the cause.
    pub fn reserve_stream_unchecked(&self) -> ReservedStream {
        (self.requests.clone(), self.create_permit())
    }

    fn create_permit(&self) -> StreamPermit {
        self.activity.stream_count.fetch_add(1, Relaxed);
        StreamPermit(Arc::clone(&self.activity))
    }

    pub async fn open(endpoint: &Endpoint, dialer: &dyn Dialer) -> Result<Self, Status> {
        let map_handshake_error = |error: h2::Error| {
            let tls_hint = if endpoint.tls.is_some() { "" } else { "require TLS (https://), " };
            let cause = format!(
                "the HTTP/2 handshake failed ({error}); \
                 the target may {tls_hint}serve only REST, or be another service"
            );
            dial::build_connect_error(endpoint, cause)
        };
        let stream = dial::connect(endpoint, dialer).await?;
        let handshake = async {
            let (requests, mut driver) = h2::client::Builder::new()
                .max_frame_size(MAX_HTTP2_FRAME_BYTES)
                .initial_window_size(STREAM_WINDOW_BYTES)
                .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
                .max_header_list_size(MAX_METADATA_BYTES)
                .enable_push(false)
                .handshake(stream)
                .await?;
            let mut pings = driver.ping_pong().expect("taken only once");
            // The handshake only writes. A ping ack confirms that the peer uses HTTP/2.
            tokio::select! {
                biased;
                ended = &mut driver => return Err(ended.err().unwrap_or(h2::Reason::NO_ERROR.into())),
                pong = pings.ping(Ping::opaque()) => pong?,
            };
            Ok((requests, driver, pings))
        };
        let (requests, driver, pings) = timeout(dial::CONNECT_PHASE_TIMEOUT, handshake)
            .await
            .map_err(|_| dial::build_handshake_timeout_error(endpoint))?
            .map_err(map_handshake_error)?;

        let activity = Arc::<ConnectionActivity>::default();
        let mut keepalive = tokio::spawn(run_keepalive(pings, Arc::clone(&activity)));
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = driver => keepalive.abort(),
                _ = &mut keepalive => {}
            }
        });
        Ok(Self { requests, activity })
    }
}

/// Returns when a ping fails. A gRPC server closes the connection on the third ping without an
/// intervening response, unless five minutes have passed. An idle connection is therefore pinged
/// twice, and then every 12 intervals.
async fn run_keepalive(mut pings: PingPong, activity: Arc<ConnectionActivity>) {
    let mut idle_interval_count = 0u64;
    loop {
        sleep(PING_INTERVAL).await;
        idle_interval_count = if activity.response_received.swap(false, Relaxed) {
            0
        } else {
            idle_interval_count + 1
        };
        if (idle_interval_count < 2 || idle_interval_count.is_multiple_of(12))
            && !matches!(timeout(PING_TIMEOUT, pings.ping(Ping::opaque())).await, Ok(Ok(_)))
        {
            tracing::debug!("keepalive ping failed; closing the connection");
            return;
        }
    }
}
