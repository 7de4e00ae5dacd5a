//! The REST transport, which translates protobuf calls to JSON requests.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::{dial::Dialer, endpoint::Endpoint, http1::ConnectionPool};
use crate::protocol::{
    Code, Method, Payload, Request, Status,
    rest::{json, route},
};

/// Each call in flight uses one connection. Further calls wait for a permit.
const MAX_CONNECTIONS: usize = 256;

pub(super) struct Channel {
    pool: ConnectionPool,
    permits: Semaphore,
}

impl Channel {
    pub fn new(endpoint: Endpoint, dialer: Arc<dyn Dialer>) -> Self {
        Self {
            pool: ConnectionPool::new(endpoint, dialer),
            permits: Semaphore::new(MAX_CONNECTIONS),
        }
    }

    pub async fn connect(&self) -> Result<(), Status> {
        self.pool.connect().await
    }

    pub async fn call_unary(
        &self,
        method: Method,
        resource: &str,
        request: Request,
    ) -> Result<Payload, Status> {
        let _permit = self.permits.acquire().await;
        let response = self
            .pool
            .send_and_decompress(route::encode_request(method, resource, request)?)
            .await?;
        if !response.status().is_success() {
            return Err(json::decode_error(response.status(), response.body()));
        }
        let message = json::decode_message(method.response_descriptor(), response.body()).map_err(
            |error| {
                let message = format!("cannot decode the JSON response to {method}: {error}");
                Status::from_untrusted_text(Code::Internal, &message)
            },
        )?;
        Ok(Request::encode(&message).into())
    }
}
