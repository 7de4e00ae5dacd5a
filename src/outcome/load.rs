//! The results of a load run's publishers, subscriptions and faults, summed over replicas.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{
    Check, CheckResult, CountsByName, Latency, PublisherPoint, SubscriptionPoint, ThresholdResult,
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PublisherResult {
    pub topic: String,
    pub clients: u32,
    pub confirmed: u64,
    pub unknown: u64,
    #[serde(rename = "refused")]
    pub rejected: u64,
    /// Scheduled messages that were never sent, because the target was too far behind.
    pub unsent: u64,
    pub requests: u64,
    pub retries: u64,
    /// Confirmed messages a second.
    pub rate: f64,
    /// `None` for `rate: max`, where latencies are taken at saturation.
    #[serde(rename = "asked_rate")]
    pub requested_rate: Option<f64>,
    pub bytes_per_second: f64,
    /// Scheduled send time to the response.
    pub latency_ms: Latency,
    /// Actual send time to the response.
    pub service_ms: Latency,
    /// Scheduled send time to actual send time.
    pub send_lag_ms: Latency,
    pub errors: CountsByName,
    pub thresholds: Vec<ThresholdResult>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub stages: IndexMap<String, PublisherStage>,
    pub timeline: Vec<PublisherPoint>,
}

/// A publisher's metrics for the messages that were scheduled in one named stage.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PublisherStage {
    #[serde(flatten)]
    pub window: Window,
    pub confirmed: u64,
    pub rate: f64,
    #[serde(rename = "asked_rate")]
    pub requested_rate: Option<f64>,
    pub bytes_per_second: f64,
    pub latency_ms: Latency,
    pub service_ms: Latency,
    pub send_lag_ms: Latency,
}

/// A subscription's metrics for the messages that were scheduled in one named stage.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubscriptionStage {
    #[serde(flatten)]
    pub window: Window,
    pub unique: u64,
    pub rate: f64,
    pub done_rate: f64,
    pub latency_ms: Latency,
    pub done_ms: Latency,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubscriptionResult {
    pub topic: String,
    pub consumer: Consumer,
    pub deliveries: u64,
    pub unique: u64,
    pub missing: u64,
    pub dead_lettered: u64,
    /// Further deliveries of a message id.
    pub redeliveries: u64,
    /// The same message under a new id, from a publish retry.
    pub publish_copies: u64,
    /// First receipts a second.
    pub rate: f64,
    /// Messages handled and acked a second.
    pub done_rate: f64,
    /// Scheduled send time to first receipt.
    pub latency_ms: Latency,
    /// Scheduled send time to the end of the handler.
    pub done_ms: Latency,
    /// An ack's wait to be sent, and its round trip; empty for push.
    pub ack_ms: Latency,
    pub nacks: u64,
    pub expired_leases: u64,
    pub reconnects: u64,
    /// The most concurrently active handlers in any one client.
    pub peak_in_progress: u64,
    /// The most messages that any one client held at once, queued or being handled. The clients of
    /// a push subscription share one endpoint, and count as one.
    pub peak_outstanding: u64,
    /// The most messages that all clients together held at once, which is comparable between
    /// delivery modes. `None` in a result of release 0.1.0.
    #[serde(default)]
    pub peak_total_outstanding: Option<u64>,
    /// The mean fraction of the handlers that were active. `None` without handler time.
    #[serde(default)]
    pub handler_utilization: Option<f64>,
    pub peak_backlog: u64,
    /// The longest time that a backlog took to clear once its cause had ended. It is 0 if no
    /// backlog formed, and `None` if one never cleared, with `rate: max` and for shards.
    #[serde(default)]
    pub backlog_recovery_ms: Option<f64>,
    pub oldest_unacked_ms: f64,
    pub longest_stall_ms: f64,
    pub deliveries_by_client: Vec<u64>,
    /// The ordering keys with the worst `done_ms`, worst first.
    pub slowest_keys: Vec<SlowKey>,
    pub push_responses: CountsByName,
    pub errors: CountsByName,
    pub checks: BTreeMap<Check, CheckResult>,
    pub thresholds: Vec<ThresholdResult>,
    /// The named stages of the topic's publishers.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub stages: IndexMap<String, SubscriptionStage>,
    pub timeline: Vec<SubscriptionPoint>,
}

impl SubscriptionResult {
    /// Whether the scenario's own `work` and `concurrency` are the limit, and not the target.
    pub fn has_saturated_handlers(&self) -> bool {
        let estimate_utilization = || {
            self.done_rate * self.consumer.work_ms / 1000.0 / self.consumer.total_handler_count()
        };
        self.handler_utilization.unwrap_or_else(estimate_utilization) > 0.9
    }
}

/// The consumer settings of a subscription, which must be equal for a fair comparison.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Consumer {
    /// `pull`, `streaming-pull`, `push` or `push-unwrapped`.
    pub delivery: String,
    pub clients: u32,
    /// Per client; `None` is unlimited.
    pub concurrency: Option<u64>,
    /// Per client. For push it limits only the active handlers.
    pub max_outstanding: u64,
    /// The mean handler time.
    pub work_ms: f64,
    pub start_seconds: f64,
}

impl Consumer {
    pub fn is_push(&self) -> bool {
        self.delivery.starts_with("push")
    }

    pub fn total_handler_count(&self) -> f64 {
        let per_client = self.concurrency.unwrap_or(u64::MAX).min(self.max_outstanding);
        f64::from(self.clients) * per_client as f64
    }

    /// The most messages that all clients together may hold. `None` for push, where the target
    /// decides how many requests are in flight.
    pub fn total_outstanding_limit(&self) -> Option<u64> {
        let limit = self.max_outstanding.saturating_mul(self.clients.into());
        if self.is_push() { None } else { Some(limit) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SlowKey {
    pub key: String,
    pub worst_done_ms: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FaultResult {
    /// `publishers.NAME`, `subscriptions.NAME` or `target`.
    #[serde(rename = "on")]
    pub owner: String,
    pub fault: String,
    /// The number of messages selected or, for a timed fault, of activations.
    #[serde(rename = "fired")]
    pub fired_count: u64,
    /// When it was active; empty if that was the whole run.
    pub windows: Vec<Window>,
    /// The longest time from the end of a window until its owner made progress again.
    pub recovery_ms: Option<f64>,
}

/// Seconds from the start of publishing; equal for an instant fault.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    pub from: f64,
    pub to: f64,
}
