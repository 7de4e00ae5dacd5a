//! The limits and defaults that Google documents for Pub/Sub.

use std::{ops::RangeInclusive, time::Duration};

const DAY: Duration = Duration::from_hours(24);

/// The maximum message count of one Publish request or Pull response.
pub const MAX_MESSAGES: usize = 1000;
/// The maximum encoded size of a Publish request or Pull response. Google documents "10 MB"; this
/// is the decimal, and stricter, interpretation.
pub const MAX_REQUEST_BYTES: usize = 10_000_000;
pub const MAX_DATA_BYTES: usize = 10_000_000;
pub const MAX_ATTRIBUTES: usize = 100;
pub const MAX_ATTRIBUTE_KEY_BYTES: usize = 256;
pub const MAX_ATTRIBUTE_VALUE_BYTES: usize = 1024;
pub const MAX_ORDERING_KEY_BYTES: usize = 1024;
/// The maximum encoded size of an Acknowledge or ModifyAckDeadline request.
pub const MAX_ACK_REQUEST_BYTES: usize = 512 << 10;
/// This crate's own limit on a received message or body, before and after decompression. It allows
/// for Pub/Sub's 10 MB in base64.
pub const MAX_DECODED_BYTES: usize = 32 << 20;
pub const MAX_FILTER_BYTES: usize = 256;
pub const MAX_SCHEMA_BYTES: usize = 300 << 10;
pub const MAX_SCHEMA_REVISIONS: usize = 20;

/// The ack deadline range of a subscription or stream. Only the upper bound applies to
/// ModifyAckDeadline.
pub const ACK_DEADLINE: RangeInclusive<Duration> =
    Duration::from_secs(10)..=Duration::from_secs(600);
pub const DEFAULT_ACK_DEADLINE: Duration = Duration::from_secs(10);
pub const DEFAULT_EXACTLY_ONCE_ACK_DEADLINE: Duration = Duration::from_secs(60);

pub const RETENTION: RangeInclusive<Duration> = Duration::from_mins(10)..=DAY.saturating_mul(31);
pub const DEFAULT_RETENTION: Duration = DAY.saturating_mul(7);
pub const MIN_EXPIRATION: Duration = DAY;
pub const DEFAULT_EXPIRATION: Duration = DAY.saturating_mul(31);
pub const SNAPSHOT_LIFETIME: RangeInclusive<Duration> =
    Duration::from_hours(1)..=DAY.saturating_mul(7);

pub const DELIVERY_ATTEMPTS: RangeInclusive<u32> = 5..=100;
pub const DEFAULT_DELIVERY_ATTEMPTS: u32 = 5;

/// The upper bound of a backoff, and the default `maximum_backoff` of a retry policy.
pub const MAX_BACKOFF: Duration = Duration::from_secs(600);
pub const DEFAULT_MIN_BACKOFF: Duration = Duration::from_secs(10);
/// The backoff range of a push subscription whose endpoint fails repeatedly.
pub const PUSH_BACKOFF: RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(60);

pub const MAX_LABELS: usize = 64;
/// The maximum length of a label's key or value.
pub const MAX_LABEL_CHARACTERS: usize = 63;

/// The keys with the reserved prefix that a publisher may set: those that client libraries add for
/// tracing, and the schema keys, which a forwarded message has.
const CLIENT_ATTRIBUTES: [&[u8]; 7] = [
    b"googclient_traceparent",
    b"googclient_tracestate",
    b"googclient_baggage",
    b"googclient_OpenTelemetrySpanContext",
    b"googclient_schemaname",
    b"googclient_schemaencoding",
    b"googclient_schemarevisionid",
];

/// Returns whether Pub/Sub reserves the attribute key `key`.
pub fn is_reserved_attribute(key: &[u8]) -> bool {
    key.first_chunk::<4>().is_some_and(|start| start.eq_ignore_ascii_case(b"goog"))
        && !CLIENT_ATTRIBUTES.contains(&key)
}
