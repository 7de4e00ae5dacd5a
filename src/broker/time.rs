//! The model's time type, and conversions to protobuf types.

use std::time::{Duration, UNIX_EPOCH};

/// The time since the Unix epoch. Successive values never decrease.
pub type Time = Duration;

pub fn to_timestamp(time: Time) -> prost_types::Timestamp {
    (UNIX_EPOCH + time).into()
}

pub fn to_proto_duration(duration: Duration) -> prost_types::Duration {
    duration.try_into().unwrap_or_default()
}
