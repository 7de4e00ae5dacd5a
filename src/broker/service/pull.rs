//! Unary Pull, as a long poll.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;

use super::{
    response::Response,
    shared_state::{ConsumerGuard, SharedState},
};
use crate::{
    broker::rpc::decode_request,
    protocol::{Status, proto::PullRequest},
    server::UnaryCall,
};

const MAX_WAIT: Duration = Duration::from_secs(10);

pub async fn handle_pull(state: Arc<SharedState>, call: UnaryCall) -> Result<Response, Status> {
    let request: PullRequest = decode_request(call.request)?;
    let mut batch = None;
    if let Some(consumer) = state.with_broker(|broker, now| broker.open_pull(&request, now))? {
        let guard = ConsumerGuard { state: Arc::clone(&state), consumer };
        // Responding at 90% of the client's timeout avoids a DEADLINE_EXCEEDED on an idle pull.
        let max_wait = call.timeout.map_or(MAX_WAIT, |timeout| MAX_WAIT.min(timeout / 10 * 9));
        batch = if request.return_immediately {
            guard.receive_batch().now_or_never()
        } else {
            tokio::time::timeout(max_wait, guard.receive_batch()).await.ok()
        };
    }
    let leases = batch.transpose()?.map(|batch| batch.leases).unwrap_or_default();
    Ok(Response::from_leases(leases, None, call.transport, &state.defects))
}
