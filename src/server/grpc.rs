//! Handles gRPC requests with tonic.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream::BoxStream};
use http::{Request, Response};
use hyper::body::Incoming;
use tonic::{
    Streaming,
    body::Body,
    codec::CompressionEncoding,
    server::{Grpc, StreamingService, UnaryService},
};

use super::{
    codec::{BytesCodec, split_length_prefix},
    request_log::CallLogger,
    request_stream::{RequestStream, from_tonic_status},
    service::{Service, UnaryCall},
};
use crate::{
    client::Transport,
    protocol::{Code, Method, Status, limits::MAX_DECODED_BYTES},
};

type ResponseFuture<T> = BoxFuture<'static, tonic::Result<tonic::Response<T>>>;

pub async fn handle_request<S: Service>(
    service: Arc<S>,
    request: Request<Incoming>,
) -> Response<Body> {
    let mut logger = Some(CallLogger::new(service.request_log(), Transport::Grpc, &request));
    // Responses are never compressed. Most clients advertise gzip whether or not they use it.
    let mut grpc = Grpc::new(BytesCodec::<S::Response>::default())
        .accept_compressed(CompressionEncoding::Gzip)
        .accept_compressed(CompressionEncoding::Deflate)
        .max_decoding_message_size(MAX_DECODED_BYTES);
    let response = match Method::from_grpc_path(request.uri().path()) {
        Some(method) => {
            let handler = CallHandler { service, method, logger: &mut logger };
            let request = request.map(split_length_prefix);
            if method == Method::STREAMING_PULL {
                grpc.streaming(handler, request).await
            } else {
                grpc.unary(handler, request).await
            }
        }
        None => {
            let message = format!("unknown method {}", request.uri().path());
            let status = Status::from_untrusted_text(Code::Unimplemented, &message);
            tonic::Status::from(status).into_http()
        }
    };
    if let Some(mut logger) = logger
        && let Some(status) = tonic::Status::from_header_map(response.headers())
    {
        logger.record_status(&from_tonic_status(&status));
    }
    response
}

/// Passes one call from tonic to the service.
struct CallHandler<'a, S> {
    service: Arc<S>,
    method: Method,
    /// Taken when the call reaches the service, so it remains if tonic rejects the request.
    logger: &'a mut Option<CallLogger>,
}

impl<S: Service> UnaryService<Bytes> for CallHandler<'_, S> {
    type Response = S::Response;
    type Future = ResponseFuture<S::Response>;

    fn call(&mut self, request: tonic::Request<Bytes>) -> Self::Future {
        let service = Arc::clone(&self.service);
        let timeout = request.metadata().get("grpc-timeout").and_then(|value| value.to_str().ok());
        let call = UnaryCall {
            method: self.method,
            timeout: timeout.and_then(parse_timeout),
            request: request.into_inner(),
            transport: Transport::Grpc,
        };
        let mut logger = self.logger.take().unwrap_or_default();
        logger.record_request(call.method, &call.request);
        Box::pin(async move {
            let result = service.handle_unary(call).await;
            logger.record_result(&result);
            Ok(tonic::Response::new(result?))
        })
    }
}

impl<S: Service> StreamingService<Bytes> for CallHandler<'_, S> {
    type Response = S::Response;
    type ResponseStream = BoxStream<'static, tonic::Result<S::Response>>;
    type Future = ResponseFuture<Self::ResponseStream>;

    fn call(&mut self, request: tonic::Request<Streaming<Bytes>>) -> Self::Future {
        let service = Arc::clone(&self.service);
        let requests = RequestStream(request.into_inner());
        let mut logger = self.logger.take().unwrap_or_default();
        Box::pin(async move {
            let result = open_stream(service, requests, &mut logger).await;
            let responses = result.inspect_err(|status| logger.record_status(status))?;
            logger.log_open_stream();
            let responses = responses.map_err(move |status| {
                logger.record_status(&status);
                tonic::Status::from(status)
            });
            Ok(tonic::Response::new(responses.boxed()))
        })
    }
}

async fn open_stream<S: Service>(
    service: Arc<S>,
    mut requests: RequestStream,
    logger: &mut CallLogger,
) -> Result<BoxStream<'static, Result<S::Response, Status>>, Status> {
    let Some(first_request) = requests.next().await? else {
        return Err(Status::invalid_argument("the StreamingPull call has no request message"));
    };
    logger.record_request(Method::STREAMING_PULL, &first_request);
    Ok(service.handle_streaming_pull(first_request, requests)?.boxed())
}

/// Returns `None` if `text`, the value of the `grpc-timeout` header, is malformed.
fn parse_timeout(text: &str) -> Option<Duration> {
    let (digits, suffix) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match suffix {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)
}
