//! Handles REST requests, by converting between JSON and protobuf, and the emulator's own routes.

use std::sync::Arc;

use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Request, Response, StatusCode,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use tonic::body::Body;

use super::{
    request_log::CallLogger,
    service::{ResponseMessage, Service, UnaryCall},
};
use crate::{
    client::Transport,
    protocol::{
        Status,
        compression::{decompress_body, is_identity_encoding},
        limits::MAX_DECODED_BYTES,
        rest::{json, route},
    },
};

pub async fn handle_request(
    service: Arc<impl Service>,
    request: Request<Incoming>,
) -> Response<Body> {
    let mut logger = CallLogger::new(service.request_log(), Transport::Rest, &request);
    let result = match (request.method().as_str(), request.uri().path()) {
        ("GET" | "HEAD", "/") => Ok(build_ok_response()),
        ("POST", "/reset") => service.reset_state().map(|()| build_ok_response()),
        _ => call_service(Arc::clone(&service), request, &mut logger).await,
    };
    logger.record_result(&result);
    result.unwrap_or_else(|status| {
        let mut response = build_response(json::CONTENT_TYPE, json::encode_error(&status));
        *response.status_mut() = StatusCode::from_u16(service.get_http_status(status.code))
            .unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        response
    })
}

/// Start-up scripts for Google's emulator wait for this text.
fn build_ok_response() -> Response<Body> {
    build_response(HeaderValue::from_static("text/plain"), Bytes::from_static(b"Ok\n"))
}

fn build_response(content_type: HeaderValue, body: Bytes) -> Response<Body> {
    let mut response = Response::new(Body::new(Full::new(body)));
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

async fn call_service(
    service: Arc<impl Service>,
    request: Request<Incoming>,
    logger: &mut CallLogger,
) -> Result<Response<Body>, Status> {
    let (head, body) = request.into_parts();
    let body = read_body(&head.headers, body).await?;
    let (method, request) = route::decode_request(&head, &body)?;
    logger.record_request(method, &request);
    let call = UnaryCall { method, request, timeout: None, transport: Transport::Rest };
    let response = service.handle_unary(call).await?;
    let mut encoded = Vec::with_capacity(response.max_encoded_len());
    response.encode_into(&mut encoded);
    let message =
        json::to_dynamic_message(method.response_descriptor(), Bytes::from(encoded).into())?;
    Ok(build_response(json::CONTENT_TYPE, json::encode_message(&message)?))
}

async fn read_body(headers: &HeaderMap, body: Incoming) -> Result<Bytes, Status> {
    let body = Limited::new(body, MAX_DECODED_BYTES).collect().await.map_err(|error| {
        Status::invalid_argument(format!(
            "cannot read the request body (limit {MAX_DECODED_BYTES} bytes): {error}"
        ))
    })?;
    let body = body.to_bytes();
    match headers.get(CONTENT_ENCODING) {
        Some(encoding) if !is_identity_encoding(encoding) && !body.is_empty() => {
            decompress_body(encoding, body).map_err(|_| {
                Status::invalid_argument(format!(
                    "cannot decompress the request body with Content-Encoding {encoding:?}; it \
                     must be valid gzip of at most {MAX_DECODED_BYTES} bytes"
                ))
            })
        }
        _ => Ok(body),
    }
}
