//! Starts gRPC calls on the connections of one client.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use http::{HeaderMap, Uri, header};
use parking_lot::Mutex;
use percent_encoding::utf8_percent_encode;

use super::{
    connection_pool::ConnectionPool,
    stream::{StreamReceiver, StreamSender, map_h2_error},
};
use crate::{
    client::{
        dial::{self, Dialer},
        endpoint::Endpoint,
    },
    protocol::{
        Code, Method, Payload, Request, Status, USER_AGENT, grpc::CONTENT_TYPE,
        names::PERCENT_ENCODED,
    },
};

pub struct Channel {
    endpoint: Endpoint,
    pool: ConnectionPool,
    /// The most recent request head of each method, cached because a client usually repeats one
    /// call on one resource.
    heads: Mutex<HashMap<Method, RequestHead>>,
}

struct RequestHead {
    resource: String,
    timeout: Option<Duration>,
    uri: Uri,
    headers: HeaderMap,
}

impl Channel {
    pub fn new(endpoint: Endpoint, dialer: Arc<dyn Dialer>) -> Self {
        Self {
            pool: ConnectionPool::new(endpoint.clone(), dialer),
            endpoint,
            heads: Mutex::default(),
        }
    }

    pub async fn connect(&self) -> Result<(), Status> {
        self.pool.reserve_stream().await.map(drop)
    }

    pub async fn call_unary(
        &self,
        method: Method,
        resource: &str,
        request: Request,
        timeout: Duration,
    ) -> Result<Payload, Status> {
        let (_, mut responses) = self.start_call(method, resource, request, Some(timeout)).await?;
        let response = responses.next().await.map_err(|status| match status.code {
            Code::Ok => Status::new(
                Code::Internal,
                format!("{method} returned OK without a response message"),
            ),
            _ => status,
        })?;
        match responses.next().await {
            Err(Status { code: Code::Ok, .. }) => Ok(response),
            Err(status) => Err(status),
            Ok(_) => Err(Status::new(
                Code::Internal,
                format!("{method} returned more than one response message"),
            )),
        }
    }

    /// Starts a call. A call with a `timeout` is unary, so `request` ends its request stream.
    pub async fn start_call(
        &self,
        method: Method,
        resource: &str,
        request: Request,
        timeout: Option<Duration>,
    ) -> Result<(StreamSender, StreamReceiver), Status> {
        let credentials = self.endpoint.fetch_auth_headers().await?;
        let (mut requests, permit) = self.pool.reserve_stream().await?;
        let mut head = self.get_request_head(method, resource, timeout)?;
        if !credentials.is_empty() {
            head.headers_mut().extend(credentials);
        }
        let (response, body) = requests.send_request(head, false).map_err(map_h2_error)?;
        let mut sender = StreamSender::new(body);
        if timeout.is_some() {
            sender.send_last(request);
        } else {
            sender.send(request);
        }
        Ok((sender, StreamReceiver::new(response, permit)))
    }

    fn get_request_head(
        &self,
        method: Method,
        resource: &str,
        timeout: Option<Duration>,
    ) -> Result<http::Request<()>, Status> {
        let mut heads = self.heads.lock();
        if !heads
            .get(&method)
            .is_some_and(|head| head.resource == resource && head.timeout == timeout)
        {
            let head = self.build_request_head(method, resource, timeout);
            heads.insert(
                method,
                head.map_err(|error| dial::build_connect_error(&self.endpoint, error))?,
            );
        }
        let mut request = http::Request::new(());
        *request.method_mut() = http::Method::POST;
        let RequestHead { uri, headers, .. } = &heads[&method];
        *request.uri_mut() = uri.clone();
        *request.headers_mut() = headers.clone();
        Ok(request)
    }

    fn build_request_head(
        &self,
        method: Method,
        resource: &str,
        timeout: Option<Duration>,
    ) -> http::Result<RequestHead> {
        let scheme = if self.endpoint.tls.is_some() { "https" } else { "http" };
        let routing = utf8_percent_encode(resource, PERCENT_ENCODED);
        let mut request = http::Request::builder()
            .uri(format!("{scheme}://{}{}", self.endpoint.address, method.grpc_path()))
            .header(header::CONTENT_TYPE, CONTENT_TYPE)
            .header(header::TE, "trailers")
            .header(header::USER_AGENT, USER_AGENT)
            .header("x-goog-request-params", format!("{}={routing}", method.resource_field()));
        if let Some(timeout) = timeout {
            // `grpc-timeout` allows at most eight digits.
            let milliseconds = timeout.as_millis().clamp(1, 99_999_999);
            request = request.header("grpc-timeout", format!("{milliseconds}m"));
        }
        let http::request::Parts { uri, headers, .. } = request.body(())?.into_parts().0;
        Ok(RequestHead { resource: resource.to_owned(), timeout, uri, headers })
    }
}
