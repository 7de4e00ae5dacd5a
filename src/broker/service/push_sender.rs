//! Sends a push subscription's messages to its endpoint.

use std::sync::Arc;

use http::{Uri, header::AUTHORIZATION};
use tokio::{task::JoinSet, time::timeout};

use super::{
    shared_state::{ConsumerGuard, SharedState},
    token::TokenSigner,
};
use crate::{
    broker::{rpc::build_push_request, state::PushConsumer},
    client::{Dialer, Endpoint, Tls, Transport, http1::ConnectionPool},
};

/// Runs until the subscription is deleted or detached, or its push config changes.
pub async fn send_messages(
    state: Arc<SharedState>,
    PushConsumer { consumer, target }: PushConsumer,
    dialer: Arc<dyn Dialer>,
) {
    let guard = ConsumerGuard { state, consumer };
    let subscription = &*guard.consumer.subscription;
    let Some(endpoint) = build_endpoint(&target.url) else {
        tracing::debug!(subscription, "cannot push: no host, or no root certificates for https");
        return;
    };
    // The URL is not logged, because its path or query may contain a secret.
    tracing::debug!(subscription, address = endpoint.address, "push sender started");
    let pool = Arc::new(ConnectionPool::new(endpoint, dialer));
    let mut signer = target.token.clone().map(TokenSigner::new);
    let mut in_flight = JoinSet::new();
    while let Ok(batch) = guard.receive_batch().await {
        let token = signer.as_mut().and_then(|signer| signer.get_header(guard.state.now()));
        for lease in batch.leases {
            let mut request =
                build_push_request(&target, subscription, &lease, &guard.state.defects);
            if let Some(token) = &token {
                request.headers_mut().insert(AUTHORIZATION, token.clone());
            }
            let pool = Arc::clone(&pool);
            let state = Arc::clone(&guard.state);
            let consumer = guard.consumer.clone();
            let ack_id = lease.ack_id;
            in_flight.spawn(async move {
                let response = timeout(batch.ack_deadline, pool.send(request)).await;
                let status = response.ok().and_then(Result::ok).map(|response| response.status());
                state.with_broker(|broker, now| {
                    broker.handle_push_response(&consumer, ack_id, status, now);
                });
            });
        }
        while in_flight.try_join_next().is_some() {}
    }
    in_flight.join_all().await;
}

fn build_endpoint(url: &Uri) -> Option<Endpoint> {
    let (tls, default_port) = match url.scheme_str()? {
        "https" => (Some(Tls::with_system_roots().ok()?), 443),
        _ => (None, 80),
    };
    let address = format!("{}:{}", url.host()?, url.port_u16().unwrap_or(default_port));
    Some(Endpoint { address, tls, transport: Transport::Rest })
}
