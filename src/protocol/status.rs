//! The status of a call, which is the same for gRPC and REST.

use std::{collections::BTreeMap, fmt, str::FromStr};

pub use super::proto::rpc::ErrorInfo;
use super::redaction::redact_and_truncate_middle;

macro_rules! codes {
    ($($variant:ident $name:literal $http:literal,)*) => {
        /// A gRPC status code; `as i32` gives its number.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code { $($variant,)* }

        impl Code {
            /// Every code, in numeric order.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The HTTP status of a REST response with this code.
            pub fn http_status(self) -> u16 {
                match self { $(Self::$variant => $http,)* }
            }
        }
    };
}

codes! {
    Ok "OK" 200,
    Cancelled "CANCELLED" 499,
    Unknown "UNKNOWN" 500,
    InvalidArgument "INVALID_ARGUMENT" 400,
    DeadlineExceeded "DEADLINE_EXCEEDED" 504,
    NotFound "NOT_FOUND" 404,
    AlreadyExists "ALREADY_EXISTS" 409,
    PermissionDenied "PERMISSION_DENIED" 403,
    ResourceExhausted "RESOURCE_EXHAUSTED" 429,
    FailedPrecondition "FAILED_PRECONDITION" 400,
    Aborted "ABORTED" 409,
    OutOfRange "OUT_OF_RANGE" 400,
    Unimplemented "UNIMPLEMENTED" 501,
    Internal "INTERNAL" 500,
    Unavailable "UNAVAILABLE" 503,
    DataLoss "DATA_LOSS" 500,
    Unauthenticated "UNAUTHENTICATED" 401,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Code {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let code = Self::ALL.iter().find(|code| code.name() == name);
        code.copied().ok_or_else(|| format!("{name:?} is not a status code, such as NOT_FOUND"))
    }
}

/// The error of a call, or the final status of a stream. `message` may come from the target.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{code}{}{message}", if message.is_empty() { "" } else { ": " })]
pub struct Status {
    pub code: Code,
    pub message: String,
    /// The `ErrorInfo` details; details of other types are discarded. They are not redacted,
    /// because they hold ack ids, so redact them before displaying them.
    pub details: Vec<ErrorInfo>,
    /// The connection failed or the call timed out, so a response from the target may have been lost.
    pub is_transport_failure: bool,
}

/// The reason why an exactly-once subscription rejected one ack id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AckFailure {
    Permanent,
    /// The request can be retried.
    Transient,
}

pub(super) const ERROR_INFO_URL: &str = "type.googleapis.com/google.rpc.ErrorInfo";
const ACK_FAILURE_REASON: &str = "EXACTLY_ONCE_ACKID_FAILURE";
const UNSUPPORTED_ENCODING_REASON: &str = "PUBSUB_BENCH_UNSUPPORTED_ENCODING";
const MAX_MESSAGE_BYTES: usize = 1000;

impl Status {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: Vec::new(), is_transport_failure: false }
    }

    pub fn into_transport_failure(self) -> Self {
        Self { is_transport_failure: true, ..self }
    }

    /// Creates a status from untrusted text, which is redacted and then truncated in the middle.
    pub fn from_untrusted_text(code: Code, message: &str) -> Self {
        Self::new(code, redact_and_truncate_middle(message, MAX_MESSAGE_BYTES))
    }

    /// Creates the error for a response that is compressed with an unsupported `encoding`.
    ///
    /// The code is UNIMPLEMENTED so that callers stop instead of retrying until messages appear to
    /// be lost. The call itself may have succeeded, so the client changes the code for Publish.
    pub fn for_unsupported_encoding(encoding: &str) -> Self {
        let message = format!(
            "the response is compressed with encoding {encoding:?}; pubsub-bench supports only gzip"
        );
        let reason = UNSUPPORTED_ENCODING_REASON.into();
        let details = vec![ErrorInfo { reason, ..ErrorInfo::default() }];
        Self { details, ..Self::from_untrusted_text(Code::Unimplemented, &message) }
    }

    /// Returns whether this is the client's own [`Self::for_unsupported_encoding`] error, which
    /// does not show that the target lacks the RPC or rejected the request.
    pub fn is_unsupported_encoding(&self) -> bool {
        self.details.iter().any(|info| info.reason == UNSUPPORTED_ENCODING_REASON)
    }

    pub fn invalid_argument(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    /// Creates the error of an Acknowledge or ModifyAckDeadline request in which the ids in
    /// `failures` failed and all others succeeded.
    pub fn for_ack_failures(failures: impl IntoIterator<Item = (String, AckFailure)>) -> Self {
        let mut code = Code::Unavailable;
        let mut metadata = BTreeMap::new();
        for (ack_id, failure) in failures {
            let failure_reason = match failure {
                AckFailure::Permanent => {
                    code = Code::InvalidArgument;
                    "PERMANENT_FAILURE_INVALID_ACK_ID"
                }
                AckFailure::Transient => "TRANSIENT_FAILURE_UNORDERED_ACK_ID",
            };
            metadata.insert(ack_id, failure_reason.to_owned());
        }
        let message = format!("{} of the ack ids were rejected", metadata.len());
        let info = ErrorInfo {
            reason: ACK_FAILURE_REASON.into(),
            domain: "pubsub.googleapis.com".into(),
            metadata,
        };
        Self { details: vec![info], ..Self::new(code, message) }
    }

    /// Returns the failure of `ack_id`, if the error lists it. If the error lists any id, the
    /// unlisted ids succeeded.
    pub fn find_ack_failure(&self, ack_id: &[u8]) -> Option<AckFailure> {
        let info = self.details.iter().find(|info| info.reason == ACK_FAILURE_REASON)?;
        let failure_reason = info.metadata.get(str::from_utf8(ack_id).ok()?)?;
        Some(if failure_reason.starts_with("TRANSIENT_") {
            AckFailure::Transient
        } else {
            AckFailure::Permanent
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_have_their_wire_numbers_and_names() {
        assert_eq!((Code::NotFound as i32, Code::Unauthenticated as i32), (5, 16));
        assert_eq!("NOT_FOUND".parse(), Ok(Code::NotFound));
        assert_eq!(Status::new(Code::NotFound, "no topic").to_string(), "NOT_FOUND: no topic");
    }

    #[test]
    fn partial_ack_failure_lists_each_failed_id() {
        let failures = [("a".into(), AckFailure::Permanent), ("b".into(), AckFailure::Transient)];
        let status = Status::for_ack_failures(failures);
        assert_eq!(status.code, Code::InvalidArgument);
        assert_eq!(status.find_ack_failure(b"a"), Some(AckFailure::Permanent));
        assert_eq!(status.find_ack_failure(b"b"), Some(AckFailure::Transient));
        assert_eq!(status.find_ack_failure(b"c"), None);
    }
}
