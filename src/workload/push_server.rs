//! The HTTP server that a target pushes to. Each subscription has a secret path, and no other path
//! is accepted.

use std::{
    collections::HashMap,
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use futures::StreamExt;
use http::{Method, Request, Response, StatusCode, request::Parts};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::{Mutex, RwLock};
use tokio::{
    runtime::Handle,
    sync::oneshot,
    task::{JoinError, JoinSet},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    harness_errors::HarnessErrors,
    push_connection::{ConnectionState, PushConnection},
    worker_threads::WorkerThreads,
};
use crate::{
    client::{ByteStream, Listener, Network},
    fault::FaultyNetwork,
    protocol::redaction::register_secret,
};

/// Fits the largest message in base64, with its envelope.
const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_CONNECTION_COUNT: usize = 20_000;
/// Timeout for reading a complete request, and for an idle connection.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(600);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

pub trait PushHandler: Send + Sync {
    /// `head` has the connection's `Arc<ConnectionState>` as an extension.
    fn on_push(&self, head: &Parts, body: Bytes) -> PushResponse;

    /// Where the server reports its own failures.
    fn harness_errors(&self) -> Option<&HarnessErrors> {
        None
    }
}

pub enum PushResponse {
    Immediate(StatusCode),
    /// If the sender is dropped, the connection is closed.
    Deferred(oneshot::Receiver<StatusCode>),
}

/// Opens endpoints: all on one port if `--push-listen` names one, and otherwise each on its own.
pub struct PushServers {
    network: Arc<dyn Network>,
    listen_address: Option<SocketAddr>,
    public_url: Option<String>,
    shared_server: Mutex<Option<SharedServer>>,
}

/// The server of a fixed port. It outlives the worker threads of a run, so it has its own thread,
/// whose saturation can be measured like theirs.
struct SharedServer {
    server: Arc<Server>,
    thread: WorkerThreads,
}

/// The URL of one subscription. It accepts pushes until it is dropped.
pub struct PushEndpoint {
    url: String,
    secret: String,
    server: Arc<Server>,
}

struct Server {
    address: SocketAddr,
    handlers: Arc<HandlersBySecret>,
    _accept_task: AbortOnDropHandle<()>,
}

type HandlersBySecret = RwLock<HashMap<String, Arc<dyn PushHandler>>>;

impl PushServers {
    pub fn new(
        network: Arc<dyn Network>,
        listen_address: Option<SocketAddr>,
        public_url: Option<String>,
    ) -> Self {
        Self { network, listen_address, public_url, shared_server: Mutex::default() }
    }

    pub fn open(&self, handler: Arc<dyn PushHandler>) -> io::Result<PushEndpoint> {
        self.open_on_runtime(handler, &Handle::current(), None)
    }

    /// An endpoint with its own port is served on `runtime`, with `faults`.
    pub fn open_on_runtime(
        &self,
        handler: Arc<dyn PushHandler>,
        runtime: &Handle,
        faults: Option<FaultyNetwork>,
    ) -> io::Result<PushEndpoint> {
        let address = self.listen_address.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
        let server = if address.port() == 0 {
            Server::spawn(&*self.network, address, runtime, faults)?
        } else if faults.is_none() {
            self.get_shared_server(address)?
        } else {
            return Err(io::Error::other(format!(
                "network faults and `crash` need a port for each push subscription, but \
                 --push-listen is {address}; use port 0 or omit it"
            )));
        };
        let secret = format!("{:032x}", rand::random::<u128>());
        register_secret(&secret);
        server.handlers.write().insert(secret.clone(), handler);
        let base_url = match &self.public_url {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None if server.address.ip().is_unspecified() => {
                format!("http://127.0.0.1:{}", server.address.port())
            }
            None => format!("http://{}", server.address),
        };
        Ok(PushEndpoint { url: format!("{base_url}/{secret}"), secret, server })
    }

    fn get_shared_server(&self, address: SocketAddr) -> io::Result<Arc<Server>> {
        let mut shared_server = self.shared_server.lock();
        if let Some(shared) = &*shared_server {
            return Ok(shared.server.clone());
        }
        let thread = WorkerThreads::spawn(1)?;
        let server = Server::spawn(&*self.network, address, thread.assign_runtime(), None)?;
        *shared_server = Some(SharedServer { server: server.clone(), thread });
        Ok(server)
    }

    /// The runtime that serves a fixed port, once an endpoint has been opened on it.
    pub fn shared_runtime(&self) -> Option<Handle> {
        self.shared_server.lock().as_ref().map(|shared| shared.thread.assign_runtime().clone())
    }
}

impl PushEndpoint {
    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for PushEndpoint {
    fn drop(&mut self) {
        self.server.handlers.write().remove(&self.secret);
    }
}

impl Server {
    fn spawn(
        network: &dyn Network,
        address: SocketAddr,
        runtime: &Handle,
        faults: Option<FaultyNetwork>,
    ) -> io::Result<Arc<Self>> {
        let _runtime_guard = runtime.enter();
        let listener = network.bind_address(address).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot listen for pushes on {address}: {error}"))
        })?;
        let address = listener.address;
        let handlers = Arc::<HandlersBySecret>::default();
        let accept_task = runtime.spawn(accept_connections(listener, handlers.clone(), faults));
        Ok(Arc::new(Self { address, handlers, _accept_task: AbortOnDropHandle::new(accept_task) }))
    }
}

async fn accept_connections(
    mut listener: Listener,
    handlers: Arc<HandlersBySecret>,
    faults: Option<FaultyNetwork>,
) {
    let report_error = |record: &dyn Fn(&HarnessErrors)| {
        handlers.read().values().filter_map(|handler| handler.harness_errors()).for_each(record);
    };
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(result) = connections.join_next() => {
                if let Err(Ok(payload)) = result.map_err(JoinError::try_into_panic) {
                    report_error(&|errors| errors.record_panic(&*payload));
                }
            }
            Some(accepted) = listener.connections.next(), if connections.len() < MAX_CONNECTION_COUNT => match accepted {
                Ok(mut socket) => {
                    if let Some(faults) = &faults {
                        socket = faults.wrap_connection(socket);
                    }
                    connections.spawn(serve_connection(socket, handlers.clone()));
                }
                Err(error) => {
                    report_error(&|errors| errors.record_io_error(&error));
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                }
            },
        }
    }
}

async fn serve_connection(socket: Box<dyn ByteStream>, handlers: Arc<HandlersBySecret>) {
    let state = Arc::<ConnectionState>::default();
    let connection = PushConnection { socket, state: state.clone() };
    let service = service_fn(|request| async {
        let mut response = Response::new(Empty::<Bytes>::new());
        *response.status_mut() = handle_request(request, &handlers, &state).await?;
        Ok::<_, oneshot::error::RecvError>(response)
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .max_headers(256)
        .auto_date_header(false);
    let _ = builder.serve_connection(TokioIo::new(connection), service).await;
}

async fn handle_request(
    request: Request<Incoming>,
    handlers: &HandlersBySecret,
    state: &Arc<ConnectionState>,
) -> Result<StatusCode, oneshot::error::RecvError> {
    let (mut head, body) = request.into_parts();
    // A reverse proxy may keep or strip the path of the public URL.
    let secret = head.uri.path().rsplit('/').next().unwrap_or_default();
    let Some(handler) = handlers.read().get(secret).cloned() else {
        return Ok(StatusCode::NOT_FOUND);
    };
    if head.method != Method::POST {
        return Ok(StatusCode::METHOD_NOT_ALLOWED);
    }
    let body =
        match tokio::time::timeout(REQUEST_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect())
            .await
        {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(_)) => return Ok(StatusCode::PAYLOAD_TOO_LARGE),
            Err(_) => return Ok(StatusCode::REQUEST_TIMEOUT),
        };
    head.extensions.insert(state.clone());
    match handler.on_push(&head, body) {
        PushResponse::Immediate(status) => Ok(status),
        PushResponse::Deferred(status) => state.await_response(status).await,
    }
}
