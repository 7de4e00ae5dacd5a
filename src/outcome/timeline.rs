//! Metrics over time. A long run has longer intervals, not more of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Latency;

/// Counts by gRPC code name or HTTP status.
pub type CountsByName = BTreeMap<String, u64>;

/// Counts are for the interval of `seconds` that ends `at` seconds into the run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PublisherPoint {
    pub at: f64,
    pub seconds: f64,
    pub confirmed: u64,
    pub latency_ms: Latency,
    #[serde(default, skip_serializing_if = "CountsByName::is_empty")]
    pub errors: CountsByName,
}

/// Counts are for the interval of `seconds` that ends `at` seconds into the run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubscriptionPoint {
    pub at: f64,
    pub seconds: f64,
    /// Published and confirmed, and matching this subscription's filter.
    #[serde(default)]
    pub confirmed: u64,
    pub unique: u64,
    pub done: u64,
    pub redeliveries: u64,
    pub expired_leases: u64,
    pub dead_lettered: u64,
    /// Confirmed but neither acked nor dead-lettered, at the interval's end.
    pub backlog: u64,
    /// The part of `backlog` that was nacked or left to expire, and not yet redelivered.
    #[serde(default)]
    pub awaiting_redelivery: u64,
    pub oldest_unacked_ms: f64,
    /// Held by consumers at the interval's end; for push, the requests in flight.
    pub outstanding: u64,
    pub latency_ms: Latency,
    pub done_ms: Latency,
    #[serde(default, skip_serializing_if = "CountsByName::is_empty")]
    pub push_responses: CountsByName,
    #[serde(default, skip_serializing_if = "CountsByName::is_empty")]
    pub errors: CountsByName,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsagePoint {
    pub at: f64,
    pub seconds: f64,
    /// 100 is one core.
    pub cpu_percent: f64,
    pub rss_bytes: u64,
}
