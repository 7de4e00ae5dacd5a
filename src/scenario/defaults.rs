//! The defaults of scenario keys. Those of the Pub/Sub API are in [`crate::protocol::limits`].
//!
//! Stored settings omit defaults, so changing one makes different loads look comparable.

use std::time::Duration;

use super::workload::{
    BatchSettings, DEFAULT_DURATION, FlowControlLimits, Message, Publisher, RateProfile,
};

/// Messages per second.
pub const RATE: f64 = 1000.0;
pub const PAYLOAD_BYTES: usize = 1024;
pub const BATCH: BatchSettings =
    BatchSettings { max_messages: 100, max_bytes: 1_000_000, max_delay: Duration::from_millis(1) };
pub const MAX_LEASE_EXTENSION: Duration = Duration::from_hours(1);
const BACKLOG: FlowControlLimits = FlowControlLimits { max_messages: 20_000, max_bytes: 100 << 20 };

/// The default `max_backlog`, in messages. It is lower for large messages.
pub fn compute_max_backlog(message: &Message) -> u64 {
    let within_byte_limit = BACKLOG.max_bytes as f64 / message.mean_bytes().max(1.0);
    (within_byte_limit as u64).clamp(1, BACKLOG.max_messages as u64)
}

/// The default `duration`, which is `None` if every publisher has a `count` or `stages`.
pub fn compute_duration<'a>(
    mut publishers: impl Iterator<Item = &'a Publisher>,
) -> Option<Duration> {
    let is_unbounded = |publisher: &Publisher| {
        publisher.count.is_none() && !matches!(publisher.rate_profile, RateProfile::Staged { .. })
    };
    publishers.any(is_unbounded).then_some(DEFAULT_DURATION)
}
