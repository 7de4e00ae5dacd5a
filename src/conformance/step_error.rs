//! The reasons why a script ends early, and the comparison of a status with the expected one.

use std::fmt::Display;

use crate::{
    client::retry::RetryPolicy,
    protocol::{AckFailure, Code, Status},
    scenario::steps::ExpectedStatus,
};

#[derive(Debug, Clone, PartialEq)]
pub enum StepError {
    /// The target violated the rule that the step checks.
    Violation(Mismatch),
    Unsupported(String),
    Inconclusive(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Mismatch {
    pub expected: String,
    pub actual: String,
}

impl Mismatch {
    pub fn new(expected: impl Display, actual: impl Display) -> Self {
        Self { expected: expected.to_string(), actual: actual.to_string() }
    }
}

impl From<Mismatch> for StepError {
    fn from(mismatch: Mismatch) -> Self {
        Self::Violation(mismatch)
    }
}

impl StepError {
    /// Variable names are validated when a script is parsed, so an unset or invalid value at run
    /// time was caused by the target's response.
    pub fn from_invalid_variable(error: impl Display) -> Self {
        Mismatch::new("valid values for the step's variables", error).into()
    }

    /// An undecodable response is a limitation of the client, not a violation by the target.
    pub fn from_unsupported_encoding(error: &Status) -> Self {
        Self::Inconclusive(format!("A response cannot be decoded: {}", error.message))
    }
}

/// Returns whether the error `actual` matches `expected` exactly.
pub fn is_expected_error(expected: &ExpectedStatus, actual: &Status) -> bool {
    match expected {
        ExpectedStatus::Ok => false,
        ExpectedStatus::OneOf(codes) => codes.contains(&actual.code),
        ExpectedStatus::Rejected => is_rejection(actual.code),
        ExpectedStatus::Preferably(code) => actual.code == *code,
        ExpectedStatus::Temporary => {
            let is_transient =
                |id: &String| actual.find_ack_failure(id.as_bytes()) == Some(AckFailure::Transient);
            let mut ack_ids = actual.details.iter().flat_map(|info| info.metadata.keys());
            RetryPolicy::Ack.is_retryable(actual.code) || ack_ids.any(is_transient)
        }
    }
}

/// Compares the result of a call or stream with `expected`. `Ok(Some(_))` is a warning.
pub fn evaluate_status(
    expected: &ExpectedStatus,
    error: Option<&Status>,
) -> Result<Option<Mismatch>, StepError> {
    let Some(actual) = error else {
        let may_succeed = match expected {
            ExpectedStatus::OneOf(codes) => codes.contains(&Code::Ok),
            other => *other == ExpectedStatus::Ok,
        };
        return if may_succeed { Ok(None) } else { Err(Mismatch::new(expected, "OK").into()) };
    };
    match actual.code {
        _ if actual.is_unsupported_encoding() => Err(StepError::from_unsupported_encoding(actual)),
        _ if is_expected_error(expected, actual) => Ok(None),
        Code::Unimplemented => Err(StepError::Unsupported(format!("The target returned {actual}"))),
        Code::Unauthenticated | Code::PermissionDenied => {
            Err(StepError::Inconclusive(format!("The target denied access: {actual}")))
        }
        code if is_rejection(code) && matches!(expected, ExpectedStatus::Preferably(_)) => {
            Ok(Some(Mismatch::new(expected, actual)))
        }
        _ => Err(Mismatch::new(expected, actual).into()),
    }
}

/// Returns whether `code` is a client error, which no client library retries.
pub fn is_rejection(code: Code) -> bool {
    use Code::*;
    matches!(code, InvalidArgument | NotFound | AlreadyExists | FailedPrecondition | OutOfRange)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classify_status(expected: &str, actual: Code) -> &'static str {
        let expected = ExpectedStatus::try_from(expected.to_owned()).unwrap();
        let error = (actual != Code::Ok).then(|| Status::new(actual, ""));
        match evaluate_status(&expected, error.as_ref()) {
            Ok(None) => "pass",
            Ok(Some(_)) => "warn",
            Err(StepError::Violation(_)) => "violation",
            Err(StepError::Unsupported(_)) => "unsupported",
            Err(StepError::Inconclusive(_)) => "inconclusive",
        }
    }

    #[test]
    fn other_rejection_code_warns_only_if_the_expected_code_is_a_preference() {
        let preference = "preferably INVALID_ARGUMENT";
        assert_eq!(classify_status(preference, Code::InvalidArgument), "pass");
        assert_eq!(classify_status(preference, Code::FailedPrecondition), "warn");
        assert_eq!(classify_status(preference, Code::Unknown), "violation");
        assert_eq!(classify_status(preference, Code::Ok), "violation");
        assert_eq!(classify_status("INVALID_ARGUMENT", Code::FailedPrecondition), "violation");
        assert_eq!(classify_status("NOT_FOUND or OK", Code::Ok), "pass");
    }

    #[test]
    fn unimplemented_and_permission_denied_are_not_rejections() {
        assert_eq!(classify_status("refused", Code::NotFound), "pass");
        assert_eq!(classify_status("refused", Code::Unimplemented), "unsupported");
        assert_eq!(classify_status("refused", Code::PermissionDenied), "inconclusive");
        assert_eq!(classify_status("OK", Code::Unimplemented), "unsupported");
    }

    #[test]
    fn error_is_temporary_by_code_or_by_details() {
        let mut status = Status::for_ack_failures([("id".into(), AckFailure::Transient)]);
        status.code = Code::InvalidArgument;
        assert!(is_expected_error(&ExpectedStatus::Temporary, &status));
        assert_eq!(classify_status("temporary", Code::Unavailable), "pass");
        assert_eq!(classify_status("temporary", Code::InvalidArgument), "violation");
    }
}
