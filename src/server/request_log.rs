//! Logs one line for each call, including a call that never reaches the service.

use http::{HeaderMap, Request, header::CONTENT_ENCODING};
use tokio::time::Instant;

use crate::{
    client::Transport,
    protocol::{Code, Method, Status, compression::is_identity_encoding},
};

/// Receives each line, which may contain control characters from the client.
pub type RequestLog = fn(&str);

/// Writes the line of one call when it is dropped. Does nothing if there is no log.
#[derive(Default)]
pub(super) struct CallLogger(Option<PendingLine>);

struct PendingLine {
    log: RequestLog,
    /// The transport and the compression of the request, such as `grpc+gzip`.
    protocol: String,
    /// The method and resource name, or the HTTP method and path until those are known.
    call: String,
    start_time: Instant,
    status: Status,
}

impl CallLogger {
    pub fn new<B>(log: Option<RequestLog>, transport: Transport, request: &Request<B>) -> Self {
        Self(log.map(|log| PendingLine {
            log,
            protocol: format_protocol(transport, request.headers()),
            // The query string is omitted, because it may contain an access token.
            call: format!("{} {}", request.method(), request.uri().path()),
            start_time: Instant::now(),
            status: Status::new(Code::Cancelled, ""),
        }))
    }

    pub fn record_request(&mut self, method: Method, request: &[u8]) {
        if let Some(line) = &mut self.0 {
            line.call = format!("{method} {}", method.extract_resource_name(request));
        }
    }

    pub fn record_result<T>(&mut self, result: &Result<T, Status>) {
        self.record_status(result.as_ref().err().unwrap_or(&Status::new(Code::Ok, "")));
    }

    pub fn record_status(&mut self, status: &Status) {
        if let Some(line) = &mut self.0 {
            line.status = status.clone();
        }
    }

    /// Writes an additional line now, because a stream may stay open for hours.
    pub fn log_open_stream(&self) {
        if let Some(PendingLine { log, protocol, call, .. }) = &self.0 {
            log(&format!("{protocol} {call} opened"));
        }
    }
}

impl Drop for CallLogger {
    fn drop(&mut self) {
        if let Some(PendingLine { log, protocol, call, start_time, status }) = &self.0 {
            let milliseconds = start_time.elapsed().as_secs_f64() * 1000.0;
            log(&format!("{protocol} {call} {milliseconds:.1}ms {status}"));
        }
    }
}

fn format_protocol(transport: Transport, headers: &HeaderMap) -> String {
    match headers.get("grpc-encoding").or(headers.get(CONTENT_ENCODING)) {
        Some(encoding) if !is_identity_encoding(encoding) => {
            format!("{transport}+{}", String::from_utf8_lossy(encoding.as_bytes()))
        }
        _ => transport.to_string(),
    }
}
