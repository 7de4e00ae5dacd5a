//! An HTTP/1.1 client with a pool of keep-alive connections.

use std::{error::Error, sync::Arc};

use bytes::Bytes;
use http::{
    Request, Response,
    header::{CONTENT_ENCODING, HOST},
};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;

use super::{
    dial::{self, Dialer},
    endpoint::Endpoint,
};
use crate::protocol::{
    Code, Status,
    compression::{decompress_body, is_identity_encoding},
    limits::MAX_DECODED_BYTES,
};

type Connection = SendRequest<Full<Bytes>>;

/// Holds one connection for each concurrent request. Callers limit the concurrency.
pub struct ConnectionPool {
    endpoint: Endpoint,
    dialer: Arc<dyn Dialer>,
    idle: Mutex<Vec<Connection>>,
}

impl ConnectionPool {
    pub fn new(endpoint: Endpoint, dialer: Arc<dyn Dialer>) -> Self {
        Self { endpoint, dialer, idle: Mutex::default() }
    }

    pub async fn connect(&self) -> Result<(), Status> {
        let connection = self.acquire_connection().await?;
        self.idle.lock().push(connection);
        Ok(())
    }

    /// Sends `request`, whose URI is a path. Dropping the future closes the connection.
    pub async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, Status> {
        let host = self.endpoint.address.parse();
        let host = host.map_err(|error| dial::build_connect_error(&self.endpoint, error))?;
        request.headers_mut().insert(HOST, host);
        request.headers_mut().extend(self.endpoint.fetch_auth_headers().await?);

        let mut connection = self.acquire_connection().await?;
        let response = connection.send_request(request.map(Full::new)).await;
        let (head, body) = response.map_err(|error| self.map_request_error(&error))?.into_parts();
        let body = Limited::new(body, MAX_DECODED_BYTES).collect().await;
        let body = body.map_err(|error| map_connection_error(&*error))?.to_bytes();
        self.idle.lock().push(connection);
        Ok(Response::from_parts(head, body))
    }

    /// Like [`Self::send`], but decodes the response body according to its `content-encoding`.
    pub async fn send_and_decompress(
        &self,
        request: Request<Bytes>,
    ) -> Result<Response<Bytes>, Status> {
        let (head, mut body) = self.send(request).await?.into_parts();
        if let Some(encoding) = head.headers.get(CONTENT_ENCODING)
            && !is_identity_encoding(encoding)
            && !body.is_empty()
        {
            body = decompress_body(encoding, body)?;
        }
        Ok(Response::from_parts(head, body))
    }

    async fn acquire_connection(&self) -> Result<Connection, Status> {
        let take_idle = || self.idle.lock().pop();
        while let Some(mut connection) = take_idle() {
            if connection.ready().await.is_ok() {
                return Ok(connection);
            }
        }
        let stream = Box::pin(dial::connect(&self.endpoint, &*self.dialer)).await?;
        let (connection, driver) =
            handshake(TokioIo::new(stream)).await.map_err(|error| map_connection_error(&error))?;
        tokio::spawn(driver);
        Ok(connection)
    }

    fn map_request_error(&self, error: &hyper::Error) -> Status {
        if !error.is_parse() {
            return map_connection_error(error);
        }
        let cause = "the response is not HTTP/1.1; the target may require TLS (https://), \
                     serve only gRPC, or be another service";
        dial::build_connect_error(&self.endpoint, cause)
    }
}

fn map_connection_error(error: &dyn Error) -> Status {
    let cause = error.source().unwrap_or(error);
    Status::from_untrusted_text(Code::Unavailable, &format!("the connection failed: {cause}"))
        .into_transport_failure()
}
