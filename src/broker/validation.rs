//! Validates request fields and builds error statuses.

use std::{ops::RangeInclusive, time::Duration};

use crate::protocol::{Code, Status};

/// Returns INVALID_ARGUMENT from the enclosing function unless `$condition` is true. The message is
/// formatted only on failure.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::broker::validation::build_invalid_argument(&format!($($message)+)));
        }
    };
}
pub(super) use require;

/// Truncates `message`, which may contain request values of any length.
pub fn build_status(code: Code, message: &str) -> Status {
    Status::from_untrusted_text(code, message)
}

pub fn build_invalid_argument(message: &str) -> Status {
    build_status(Code::InvalidArgument, message)
}

pub fn build_failed_precondition(message: &str) -> Status {
    build_status(Code::FailedPrecondition, message)
}

pub fn validate_duration(
    field: &str,
    value: prost_types::Duration,
    range: RangeInclusive<Duration>,
) -> Result<Duration, Status> {
    match Duration::try_from(value) {
        Ok(duration) if range.contains(&duration) => Ok(duration),
        _ => Err(build_invalid_argument(&format!(
            "{field} is {}s; it must be from {:?} to {:?}",
            value.seconds as f64 + f64::from(value.nanos) / 1e9,
            range.start(),
            range.end()
        ))),
    }
}

pub fn validate_seconds(
    field: &str,
    seconds: i32,
    range: RangeInclusive<Duration>,
) -> Result<Duration, Status> {
    validate_duration(field, prost_types::Duration { seconds: seconds.into(), nanos: 0 }, range)
}

pub fn validate_size(field: &str, byte_count: usize, max_bytes: usize) -> Result<(), Status> {
    require!(byte_count <= max_bytes, "{field} has {byte_count} bytes; the limit is {max_bytes}");
    Ok(())
}
