//! Checks whether a Pub/Sub endpoint responds at an address.

use std::{net::UdpSocket, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use crate::{
    client::Client,
    protocol::{Code, Method, Status, names::ResourceKind, proto},
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(8);
/// Time for a target that was started just before this process to open its port.
const CONNECT_RETRY_TIMEOUT: Duration = Duration::from_secs(1);
const CONNECT_RETRY_DELAY: Duration = Duration::from_millis(200);

pub(super) async fn probe_with_retries(client: &Client, project: &str) -> Result<(), Status> {
    let deadline = Instant::now() + CONNECT_RETRY_TIMEOUT;
    loop {
        match probe_once(client, project).await {
            Err(status) if status.code == Code::Unavailable && Instant::now() < deadline => {
                sleep(CONNECT_RETRY_DELAY).await;
            }
            result => return result,
        }
    }
}

/// Almost any status counts as success, including UNIMPLEMENTED, since it shows a live target.
pub(super) async fn probe_once(client: &Client, project: &str) -> Result<(), Status> {
    let Err(status) = send_probe(client, project).await else { return Ok(()) };
    let hint = match status.code {
        Code::Unavailable => "",
        Code::DeadlineExceeded => "; is it hung, or is this another service's port?",
        Code::Unauthenticated => "; the target rejected the credentials (see --token-env)",
        _ => return Ok(()),
    };
    Err(Status::new(status.code, status.message + hint))
}

/// Stricter than [`probe_once`]: true only for a status that a broken connection cannot produce.
pub(super) async fn is_responding(client: &Client, project: &str) -> bool {
    use Code::{InvalidArgument, NotFound, PermissionDenied, Unimplemented};

    let result = send_probe(client, project).await.map_err(|status| status.code);
    matches!(result, Ok(()) | Err(NotFound | Unimplemented | PermissionDenied | InvalidArgument))
}

async fn send_probe(client: &Client, project: &str) -> Result<(), Status> {
    let request = proto::GetTopicRequest {
        topic: ResourceKind::Topic.format_full_name(project, "pubsub-bench"),
    };
    client.call_unary(Method::GET_TOPIC, &request, PROBE_TIMEOUT).await
}

/// An address is local if a socket can be bound to it.
pub(super) async fn is_local_address(address: &str) -> bool {
    let Ok(Ok(mut resolved)) = timeout(PROBE_TIMEOUT, tokio::net::lookup_host(address)).await
    else {
        return false;
    };
    resolved.any(|address| UdpSocket::bind((address.ip(), 0)).is_ok())
}
