//! Records the request and response of an `http` step in the case's call log.

use bytes::Bytes;
use http::{Request, Response};
use serde_json::{Value, json};

use crate::{
    client::{CallBody, CallLog, CallRecorder},
    protocol::{Code, Method, Status},
};

/// Replaces the name of an RPC if the target has no REST API.
const REST_API: &str = "the REST API";

pub struct HttpRecorder {
    log: CallLog,
    call: CallRecorder,
}

impl HttpRecorder {
    pub fn new(log: &CallLog, request: &Request<Bytes>) -> Self {
        let verb = request.method().as_str();
        let rpc = find_method(verb, request.uri().path()).map_or(verb, |method| method.name());
        let call = log.start_call(&format!("{rpc} over REST"));
        let uri = request.uri().to_string();
        let body = decode_body(request.body());
        call.record_request(CallBody::Json(json!({"method": verb, "uri": uri, "body": body})));
        Self { log: log.clone(), call }
    }

    pub fn record_result(&self, result: &Result<Response<Bytes>, Status>) {
        let response = match result {
            Ok(response) => response,
            Err(status) => return self.call.record_status(status),
        };
        let http_status = response.status().as_u16();
        let body = decode_body(response.body());
        self.call.record_response(CallBody::Json(json!({"status": http_status, "body": body})));
        match http_status {
            501 => self.call.record_status(&Status::new(Code::Unimplemented, "HTTP 501")),
            415 | 505 => record_missing_rest_api(&self.log, &format!("HTTP {http_status}")),
            _ => {}
        }
    }
}

pub fn record_missing_rest_api(log: &CallLog, cause: &str) {
    log.start_call(REST_API).record_status(&Status::new(Code::Unimplemented, cause));
}

fn decode_body(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into())
}

/// Returns the RPC whose REST route has this `verb` and `path`.
fn find_method(verb: &str, path: &str) -> Option<Method> {
    Method::ALL.iter().copied().find(|method| {
        let Some(route) = method.route() else { return false };
        let Some(resource) = path.strip_suffix(route.suffix) else { return false };
        let collection = resource.rsplit('/').nth(1).and_then(|name| name.strip_suffix('s'));
        route.verb == verb && collection == Some(route.resource_type) && !resource.contains(':')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn method_is_found_by_its_verb_and_path() {
        assert_eq!(find_method("GET", "/v1/projects/p/topics"), Some(Method::LIST_TOPICS));
        assert_eq!(find_method("GET", "/v1/projects/p/topics/t"), Some(Method::GET_TOPIC));
        assert_eq!(find_method("POST", "/v1/projects/p/topics/t:publish"), Some(Method::PUBLISH));
        assert_eq!(find_method("GET", "/"), None);
    }
}
