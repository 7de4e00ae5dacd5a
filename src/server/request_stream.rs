//! The request messages of a streaming call.

use bytes::Bytes;
use tonic::Streaming;

use crate::protocol::{Code, Status};

pub struct RequestStream(pub(super) Streaming<Bytes>);

impl RequestStream {
    /// Returns the next encoded request, or `None` once the client has half-closed the call.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        self.0.message().await.map_err(|status| from_tonic_status(&status))
    }
}

pub(super) fn from_tonic_status(status: &tonic::Status) -> Status {
    let code = Code::ALL.get(status.code() as usize).copied().unwrap_or(Code::Unknown);
    Status::new(code, status.message())
}
