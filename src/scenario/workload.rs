//! The validated settings of topics, publishers and subscriptions, with defaults applied.

use std::{fmt, ops::Range, sync::Arc, time::Duration};

use bytes::Bytes;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    distribution::{Choices, HandlerDuration, PayloadSize},
    faults::{PublisherFault, ScheduledFault, SubscriptionFault, TargetFault},
    threshold::Threshold,
    units::Fraction,
};
use crate::{
    outcome::{PublisherResult, SubscriptionResult, TargetUsage},
    protocol::filter::Filter,
};

pub const DEFAULT_DURATION: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub struct Load {
    /// Includes the warm-up. `None` only if every publisher has a count or stages.
    pub duration: Option<Duration>,
    pub warmup: Duration,
    pub drain: Option<Duration>,
    pub idle: Duration,
    pub seed: Option<u64>,
    pub replicas: u32,
    pub publishers: IndexMap<String, Publisher>,
    pub faults: Vec<ScheduledFault<TargetFault>>,
    pub thresholds: Vec<Threshold<TargetUsage>>,
}

/// Fields of an API message, in its JSON form.
pub type ApiFields = serde_json::Map<String, serde_json::Value>;

#[derive(Debug, Clone, Default)]
pub struct Topic {
    pub api: ApiFields,
}

#[derive(Debug, Clone)]
pub struct Publisher {
    pub topic: String,
    pub clients: u32,
    pub rate_profile: RateProfile,
    /// The time range of each stage that has a `name`.
    pub named_stages: IndexMap<String, Range<Duration>>,
    pub count: Option<u64>,
    pub message: Message,
    pub batch: BatchSettings,
    pub flow_control: FlowControlLimits,
    pub faults: Vec<ScheduledFault<PublisherFault>>,
    pub thresholds: Vec<Threshold<PublisherResult>>,
}

#[derive(Debug, Clone)]
pub enum RateProfile {
    Steady {
        per_second: f64,
        arrivals: ArrivalProcess,
    },
    /// Publishing ends with the last stage.
    Staged {
        stages: Vec<Stage>,
        arrivals: ArrivalProcess,
    },
    Max {
        backlog: u64,
    },
}

impl RateProfile {
    pub fn stages(&self) -> &[Stage] {
        match self {
            Self::Staged { stages, .. } => stages,
            Self::Steady { .. } | Self::Max { .. } => &[],
        }
    }
}

/// A linear ramp between two rates, in messages per second.
#[derive(Debug, Clone, Copy)]
pub struct Stage {
    pub start_rate: f64,
    pub end_rate: f64,
    pub duration: Duration,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ArrivalProcess {
    #[default]
    Even,
    Poisson,
}

#[derive(Debug, Clone)]
pub struct Message {
    pub payload: Payload,
    pub attributes: IndexMap<String, Choices<String>>,
    pub ordering_keys: Option<OrderingKeys>,
}

#[derive(Debug, Clone)]
pub enum Payload {
    Generated(PayloadSize),
    /// User-supplied payloads, sent round-robin. Never empty.
    Custom(Arc<[Bytes]>),
}

#[derive(Debug, Clone, Copy)]
pub struct OrderingKeys {
    pub count: u32,
    pub hot: Option<HotKeys>,
}

/// The first `key_count` ordering keys receive `fraction` of the messages. At least one key is not hot.
#[derive(Debug, Clone, Copy)]
pub struct HotKeys {
    pub key_count: u32,
    pub fraction: Fraction,
}

#[derive(Debug, Clone, Copy)]
pub struct BatchSettings {
    pub max_messages: usize,
    pub max_bytes: usize,
    pub max_delay: Duration,
}

/// Limits on the outstanding messages of one client. Both are at least 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FlowControlLimits {
    pub max_messages: usize,
    pub max_bytes: usize,
}

impl FlowControlLimits {
    pub const PUBLISHER: Self = Self { max_messages: 10_000, max_bytes: 100 << 20 };
    /// The defaults of Google's client libraries.
    pub const SUBSCRIBER: Self = Self { max_messages: 1000, max_bytes: 100 << 20 };
}

#[derive(Debug, Clone)]
pub struct Subscription {
    pub topic: String,
    pub delivery: Delivery,
    /// `delivery` was not set, so a transport without StreamingPull may substitute Pull.
    pub delivery_is_default: bool,
    pub clients: u32,
    pub start: Duration,
    pub ack_deadline: Duration,
    pub ordering: bool,
    pub exactly_once: bool,
    pub filter: Option<Filter>,
    pub retry: Option<RetryPolicy>,
    pub dead_letter: Option<DeadLetterPolicy>,
    /// `None` if not set. The default limits then apply, and the `flow-control` check is off.
    pub flow_control: Option<FlowControlLimits>,
    pub work: HandlerDuration,
    pub concurrency: Option<usize>,
    /// The maximum total lease extension. `None` disables extensions.
    pub extend_leases: Option<Duration>,
    pub api: ApiFields,
    pub faults: Vec<ScheduledFault<SubscriptionFault>>,
    pub thresholds: Vec<Threshold<SubscriptionResult>>,
}

impl Subscription {
    pub fn flow_control_limits(&self) -> FlowControlLimits {
        self.flow_control.unwrap_or(FlowControlLimits::SUBSCRIBER)
    }

    /// The maximum number of messages that one client handles concurrently.
    pub fn handler_count(&self) -> usize {
        self.concurrency.unwrap_or(usize::MAX).min(self.flow_control_limits().max_messages)
    }

    /// Includes `slow` faults, as if they were active for the whole run.
    pub fn mean_handler_duration(&self) -> Duration {
        let fault_delays = self.faults.iter().map(|scheduled| match scheduled.fault {
            SubscriptionFault::Slow { fraction, work } => work.mean().mul_f64(fraction.0),
            _ => Duration::ZERO,
        });
        self.work.mean() + fault_delays.sum::<Duration>()
    }

    /// The maximum number of times that faults fail one message before it is acked or dead-lettered.
    pub fn max_failure_count(&self) -> u32 {
        let max_attempts = self.dead_letter.map_or(0, |policy| policy.max_attempts);
        let failure_counts = self.faults.iter().map(|scheduled| match &scheduled.fault {
            SubscriptionFault::Poison(_) => max_attempts,
            SubscriptionFault::Status { codes, .. } => max_attempts.max(codes.len() as u32),
            _ => 1,
        });
        failure_counts.fold(1, u32::max)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    Pull,
    #[default]
    StreamingPull,
    Push,
    /// The HTTP body is the payload, and the message metadata is in HTTP headers.
    PushUnwrapped,
}

impl Delivery {
    pub fn is_push(self) -> bool {
        matches!(self, Self::Push | Self::PushUnwrapped)
    }
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    pub min_backoff: Duration,
    pub max_backoff: Duration,
}

#[derive(Debug, Clone, Copy)]
pub struct DeadLetterPolicy {
    pub max_attempts: u32,
}
