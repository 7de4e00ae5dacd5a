//! Builds the request of an `http` step.

use std::io::Read;

use anyhow::Result;
use bytes::Bytes;
use flate2::{Compression, bufread::GzEncoder};
use http::{
    HeaderName, Request,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
};

use crate::{protocol::rest::json, scenario::steps::Http};

/// `uri` and `body` are those of `step`, with their variables expanded.
pub fn build_http_request(step: &Http, uri: &str, body: &str) -> Result<Request<Bytes>> {
    let mut request = Request::builder()
        .method(step.method.name())
        .uri(uri)
        .header(CONTENT_TYPE, json::CONTENT_TYPE)
        .body(Bytes::from(body.to_owned()))?;
    for (name, value) in &step.headers {
        request.headers_mut().insert(HeaderName::try_from(name)?, value.try_into()?);
    }
    if request.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip") {
        let mut compressed = Vec::new();
        GzEncoder::new(body.as_bytes(), Compression::fast()).read_to_end(&mut compressed)?;
        *request.body_mut() = compressed.into();
    }
    Ok(request)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::protocol::compression::decompress_body;

    #[test]
    fn step_headers_replace_defaults_and_gzip_compresses_the_body() {
        let headers = json!({"Content-Encoding": "gzip", "Content-Type": "text/plain"});
        let step = json!({"method": "PUT", "path": "/", "headers": headers});
        let request =
            build_http_request(&serde_json::from_value(step).unwrap(), "/", "{}").unwrap();
        let (head, body) = request.into_parts();
        assert_eq!(Vec::from_iter(head.headers.get_all(CONTENT_TYPE)), ["text/plain"]);
        assert_eq!(decompress_body(&head.headers[CONTENT_ENCODING], body).unwrap(), "{}");
    }
}
