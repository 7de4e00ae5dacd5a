//! The connections of one client. Another is opened whenever all are at the target's stream limit,
//! because the time that a call waits for a stream would be measured as the target's.

use std::sync::Arc;

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;

use super::connection::{Connection, ReservedStream};
use crate::{
    client::{dial::Dialer, endpoint::Endpoint},
    protocol::Status,
};

/// Enough for a publisher's default of 10,000 outstanding messages at 100 streams a connection.
const MAX_CONNECTION_COUNT: usize = 128;

/// A connection attempt that concurrent calls share.
type ConnectAttempt = Shared<BoxFuture<'static, Result<Connection, Status>>>;

pub struct ConnectionPool {
    endpoint: Endpoint,
    dialer: Arc<dyn Dialer>,
    /// Only the last attempt can be incomplete.
    attempts: Mutex<Vec<ConnectAttempt>>,
}

impl ConnectionPool {
    pub fn new(endpoint: Endpoint, dialer: Arc<dyn Dialer>) -> Self {
        Self { endpoint, dialer, attempts: Mutex::default() }
    }

    pub async fn reserve_stream(&self) -> Result<ReservedStream, Status> {
        loop {
            let attempt = match self.try_reserve_stream() {
                Ok(stream) => return Ok(stream),
                Err(attempt) => attempt,
            };
            match attempt.await {
                // Other calls that waited for this attempt have taken its streams.
                Ok(connection) if connection.is_full() => {}
                Ok(connection) => return Ok(connection.reserve_stream_unchecked()),
                // A target may limit connections too.
                Err(status) => return reserve_on_least_loaded(&self.attempts.lock()).ok_or(status),
            }
        }
    }

    /// If no connection has a free stream, the error is the attempt to wait for.
    fn try_reserve_stream(&self) -> Result<ReservedStream, ConnectAttempt> {
        let mut attempts = self.attempts.lock();
        let mut index = 0;
        while let Some(attempt) = attempts.get(index) {
            match attempt.peek() {
                None => return Err(attempt.clone()),
                Some(Ok(connection)) if connection.is_full() => index += 1,
                Some(Ok(connection)) if let Some(stream) = connection.reserve_stream() => {
                    return Ok(stream);
                }
                Some(_) => drop(attempts.remove(index)),
            }
        }
        if attempts.len() >= MAX_CONNECTION_COUNT
            && let Some(stream) = reserve_on_least_loaded(&attempts)
        {
            return Ok(stream);
        }
        if !attempts.is_empty() {
            tracing::debug!(connection_count = attempts.len(), "reached the target's stream limit");
        }
        let attempt = self.spawn_connect();
        attempts.push(attempt.clone());
        Err(attempt)
    }

    /// Connects on a separate task, so that the attempt continues if the initiating call is
    /// dropped.
    fn spawn_connect(&self) -> ConnectAttempt {
        let endpoint = self.endpoint.clone();
        let dialer = Arc::clone(&self.dialer);
        let attempt = async move { Connection::open(&endpoint, &*dialer).await }.boxed().shared();
        tokio::spawn(attempt.clone());
        attempt
    }
}

/// The call waits in the connection's queue until a stream is free.
fn reserve_on_least_loaded(attempts: &[ConnectAttempt]) -> Option<ReservedStream> {
    let connections = attempts.iter().filter_map(|attempt| attempt.peek()?.as_ref().ok());
    connections.min_by_key(|connection| connection.stream_count())?.reserve_stream()
}

#[cfg(test)]
mod tests {
    use std::{
        io,
        sync::atomic::{AtomicUsize, Ordering::Relaxed},
        time::Duration,
    };

    use futures::future::join_all;
    use tokio::{io::DuplexStream, time::Instant};

    use super::*;
    use crate::{
        client::{ByteStream, Client, Transport},
        protocol::{Code, Method, Request, proto::Topic},
    };

    const SERVICE_TIME: Duration = Duration::from_millis(100);
    const STREAM_LIMIT: u32 = 10;

    /// Responds to every call with NOT_FOUND after `SERVICE_TIME`.
    struct LimitedServer {
        max_connection_count: usize,
        dial_count: AtomicUsize,
    }

    impl Dialer for LimitedServer {
        fn dial_address<'a>(
            &'a self,
            _: &'a str,
        ) -> BoxFuture<'a, io::Result<Box<dyn ByteStream>>> {
            Box::pin(async {
                if self.dial_count.fetch_add(1, Relaxed) >= self.max_connection_count {
                    return Err(io::ErrorKind::ConnectionRefused.into());
                }
                let (client_end, server_end) = tokio::io::duplex(1 << 20);
                tokio::spawn(serve_connection(server_end));
                Ok(Box::new(client_end) as Box<dyn ByteStream>)
            })
        }
    }

    async fn serve_connection(socket: DuplexStream) {
        let mut builder = h2::server::Builder::new();
        builder.max_concurrent_streams(STREAM_LIMIT);
        let mut connection = builder.handshake::<_, bytes::Bytes>(socket).await.unwrap();
        while let Some(Ok((request, mut responder))) = connection.accept().await {
            tokio::spawn(async move {
                tokio::time::sleep(SERVICE_TIME).await;
                let response = http::Response::builder().header("grpc-status", "5").body(());
                responder.send_response(response.unwrap(), true).unwrap();
                drop(request);
            });
        }
    }

    /// Makes 35 concurrent calls twice, and returns the total time and the number of dials.
    async fn measure_calls(max_connection_count: usize) -> (Duration, usize) {
        let server = Arc::new(LimitedServer { max_connection_count, dial_count: 0.into() });
        let client =
            Client::new(Endpoint::new_plaintext("localhost:1", Transport::Grpc), server.clone());
        let start = Instant::now();
        for _ in 0..2 {
            let calls = (0..35).map(|_| {
                let request = Request::encode(&Topic::default());
                client.call_encoded(Method::PUBLISH, "topic", request, Duration::from_secs(5))
            });
            for result in join_all(calls).await {
                assert_eq!(result.err().map(|status| status.code), Some(Code::NotFound));
            }
        }
        (start.elapsed(), server.dial_count.load(Relaxed))
    }

    #[tokio::test(start_paused = true)]
    async fn calls_beyond_the_stream_limit_use_more_connections_and_do_not_wait() {
        assert_eq!(measure_calls(usize::MAX).await, (2 * SERVICE_TIME, 4));
    }

    #[tokio::test(start_paused = true)]
    async fn calls_wait_for_a_stream_if_the_target_rejects_more_connections() {
        assert_eq!(measure_calls(1).await.0, 8 * SERVICE_TIME);
    }
}
