//! Runs the model as a server. This is the only part of the broker with tasks, timers and I/O.
//!
//! Depends on the model, `server`, `client` and `protocol`. Time comes from `tokio::time`, and
//! connections come from the caller, so the broker can run on paused time without sockets.

mod pull;
mod push_sender;
pub(super) mod response;
mod shared_state;
mod streaming_pull;
#[cfg(test)]
mod tests;
mod token;

use std::{sync::Arc, time::UNIX_EPOCH};

use bytes::Bytes;
use futures::Stream;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;

use self::{response::Response, shared_state::SharedState};
use super::{
    activation::ActivationLog, defect::Defect, defect_set::DefectSet, rpc::InitialResources,
    state::Broker, time::Time,
};
use crate::{
    client::{ByteStream, Dialer, TcpDialer},
    protocol::{Code, Method, Status},
    server::{self, RequestLog, RequestStream, Service, UnaryCall},
};

pub struct BrokerConfig {
    pub defects: DefectSet,
    pub activation_log: ActivationLog,
    /// The wall-clock time at start-up. Later times are this plus the elapsed monotonic time.
    pub start_time: Time,
    /// Opens the connections to push endpoints.
    pub push_dialer: Arc<dyn Dialer>,
}

impl BrokerConfig {
    /// Uses the system clock, and TCP for push requests.
    pub fn new(defects: DefectSet) -> Self {
        Self {
            defects,
            activation_log: ActivationLog::default(),
            start_time: UNIX_EPOCH.elapsed().unwrap_or_default(),
            push_dialer: Arc::new(TcpDialer),
        }
    }
}

pub struct BrokerService {
    state: Arc<SharedState>,
    push_dialer: Arc<dyn Dialer>,
    initial_resources: InitialResources,
    request_log: Option<RequestLog>,
}

impl BrokerService {
    pub fn new(config: BrokerConfig) -> Self {
        let broker = Broker::new(config.defects, config.activation_log);
        Self {
            state: Arc::new(SharedState::new(broker, config.start_time)),
            push_dialer: config.push_dialer,
            initial_resources: InitialResources::default(),
            request_log: None,
        }
    }

    /// Creates `resources` now and after each reset. Fails if the broker rejects one of them.
    pub fn with_resources(mut self, resources: InitialResources) -> Result<Self, Status> {
        self.initial_resources = resources;
        self.reset_state().map(|()| self)
    }

    pub fn with_request_log(self, request_log: RequestLog) -> Self {
        Self { request_log: Some(request_log), ..self }
    }

    /// Runs until the future is dropped, which closes every connection.
    pub async fn serve_connections(
        self,
        connections: impl Stream<Item = impl ByteStream + 'static>,
    ) {
        let _background_task = self.spawn_background_work();
        server::serve_connections(Arc::new(self), connections).await;
    }

    /// Timers fire and pushes are sent until the returned task is dropped.
    pub fn spawn_background_work(&self) -> AbortOnDropHandle<()> {
        let background_work =
            run_background_work(Arc::clone(&self.state), Arc::clone(&self.push_dialer));
        AbortOnDropHandle::new(tokio::spawn(background_work))
    }
}

/// Serves a new broker over TCP until the future is dropped, which closes every connection.
pub async fn serve_listener(listener: TcpListener, defects: impl IntoIterator<Item = Defect>) {
    let config = BrokerConfig::new(defects.into_iter().collect());
    serve_connections(server::accept_tcp_connections(listener), config).await;
}

/// Serves a new broker on any kind of connection.
pub async fn serve_connections(
    connections: impl Stream<Item = impl ByteStream + 'static>,
    config: BrokerConfig,
) {
    BrokerService::new(config).serve_connections(connections).await;
}

/// Fires the model's timers and starts a sender for each new push consumer.
async fn run_background_work(state: Arc<SharedState>, push_dialer: Arc<dyn Dialer>) {
    let mut push_senders = JoinSet::new();
    loop {
        let push_consumers = state.with_broker(|broker, now| {
            broker.fire_timers(now);
            broker.take_new_push_consumers()
        });
        for consumer in push_consumers {
            let dialer = Arc::clone(&push_dialer);
            push_senders.spawn(push_sender::send_messages(Arc::clone(&state), consumer, dialer));
        }
        while push_senders.try_join_next().is_some() {}
        state.wait_for_background_work().await;
    }
}

impl Service for BrokerService {
    type Response = Response;

    async fn handle_unary(self: Arc<Self>, call: UnaryCall) -> Result<Response, Status> {
        if call.method == Method::PULL {
            return pull::handle_pull(Arc::clone(&self.state), call).await;
        }
        self.state
            .with_broker(|broker, now| broker.handle_call(call.method, call.request, now))
            .map(Response::Encoded)
    }

    fn handle_streaming_pull(
        self: Arc<Self>,
        first_request: Bytes,
        later_requests: RequestStream,
    ) -> Result<impl Stream<Item = Result<Response, Status>> + Send + 'static, Status> {
        streaming_pull::open_stream(Arc::clone(&self.state), first_request, later_requests)
    }

    fn reset_state(&self) -> Result<(), Status> {
        self.state.with_broker(|broker, now| broker.reset_to(&self.initial_resources, now))
    }

    fn get_http_status(&self, code: Code) -> u16 {
        self.state.defects.alter_http_status(code.http_status())
    }

    fn request_log(&self) -> Option<RequestLog> {
        self.request_log
    }
}
