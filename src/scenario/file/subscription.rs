//! An entry of `subscriptions`.

use std::{str::FromStr, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    api,
    common_types::{ClientCount, Keyword, KeywordOr, ScenarioKind},
    distribution::{WorkConfig, convert_work},
    faults::{self, SubscriptionFaultConfig},
    publisher::FlowControlConfig,
};
use crate::{
    outcome::SubscriptionResult,
    protocol::{
        filter::Filter,
        limits::{
            ACK_DEADLINE, DEFAULT_ACK_DEADLINE, DEFAULT_DELIVERY_ATTEMPTS, DEFAULT_MIN_BACKOFF,
            DELIVERY_ATTEMPTS, MAX_BACKOFF,
        },
    },
    scenario::{
        defaults, limits,
        threshold::Threshold,
        units::{self, Count, Time, impl_scalar_traits},
        validation_error::{KeyContext, ValidationError},
        workload::{
            ApiFields, DeadLetterPolicy, Delivery, FlowControlLimits, RetryPolicy, Subscription,
        },
    },
};

type AckDeadline = Time<{ ACK_DEADLINE.start().as_secs() }, { ACK_DEADLINE.end().as_secs() }>;
type Backoff = Time<0, { MAX_BACKOFF.as_secs() }>;
type AttemptCount =
    Count<{ *DELIVERY_ATTEMPTS.start() as u64 }, { *DELIVERY_ATTEMPTS.end() as u64 }>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Subscription", description = "")]
pub(super) struct SubscriptionConfig {
    /// The topic to subscribe to. The run creates it.
    topic: String,
    /// How messages are delivered. Default `streaming-pull`.
    delivery: Option<Delivery>,
    /// The number of competing consumers. Default 1.
    clients: Option<ClientCount>,
    /// How long after publishing begins the consumers start. Default 0.
    start: Option<Time>,
    /// The ack deadline of the subscription, of its streams and of each extension. Default 10s.
    ack_deadline: Option<AckDeadline>,
    /// Enables message ordering. Default `false`.
    ordering: Option<bool>,
    /// Enables exactly-once delivery. Default `false`.
    exactly_once: Option<bool>,
    /// A Pub/Sub filter expression, such as `attributes.type = "paid"`.
    filter: Option<String>,
    /// The backoff before a nacked or expired message is redelivered. Default: none.
    retry: Option<RetryConfig>,
    /// The dead-letter policy. The run creates the dead-letter topic and a subscription to it.
    dead_letter: Option<DeadLetterConfig>,
    /// Limits on each client's outstanding messages. Default 1,000 messages and 100 MiB.
    flow_control: Option<FlowControlConfig>,
    /// Handler time, fixed, uniform as `{min, max}`, or log-normal as `{p50, p99}`. Default 0.
    work: Option<WorkConfig>,
    /// The number of concurrent handlers in each client. Default `unlimited`.
    concurrency: Option<KeywordOr<UnlimitedKeyword, Count<1, { limits::MAX_OUTSTANDING }>>>,
    /// The maximum time for which a lease is extended, or `false`. Default 1h.
    extend_leases: Option<MaxLeaseExtension>,
    /// Any other field of the API's Subscription, in its JSON form.
    #[serde(default)]
    api: ApiFields,
    #[serde(default)]
    faults: Vec<SubscriptionFaultConfig>,
    /// Bounds on this subscription's metrics, such as `latency.p99 < 50ms`.
    #[serde(default)]
    thresholds: Vec<Threshold<SubscriptionResult>>,
}

struct UnlimitedKeyword;

impl Keyword for UnlimitedKeyword {
    const KEYWORD: &str = "unlimited";
}

struct MaxLeaseExtension(Option<Duration>);

impl FromStr for MaxLeaseExtension {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = match units::parse_boolean(text) {
            Some(is_enabled) => is_enabled.then_some(defaults::MAX_LEASE_EXTENSION),
            None => Some(text.parse::<Time>()?.0),
        };
        Ok(Self(duration.filter(|duration| !duration.is_zero())))
    }
}

impl_scalar_traits!([] MaxLeaseExtension, { "type": ["string", "boolean"], "examples": ["1h", false] });

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Retry")]
struct RetryConfig {
    /// The lower bound of the delay before a redelivery. Default 10s.
    min_backoff: Option<Backoff>,
    /// The upper bound of the delay before a redelivery. Default 10m.
    max_backoff: Option<Backoff>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "DeadLetter")]
struct DeadLetterConfig {
    /// The number of delivery attempts after which a message is dead-lettered. Default 5.
    max_attempts: Option<AttemptCount>,
}

impl SubscriptionConfig {
    pub fn into_plan(self, kind: ScenarioKind) -> Result<Subscription, ValidationError> {
        let filter = self.filter.filter(|text| !text.trim().is_empty());
        let filter = filter.map(|text| Filter::parse(text.trim()).map_err(ValidationError::new));
        let work = self.work.as_ref().map(convert_work).transpose();
        let mut plan = Subscription {
            topic: self.topic,
            delivery: self.delivery.unwrap_or_default(),
            delivery_is_default: self.delivery.is_none(),
            clients: self.clients.map_or(1, |clients| clients.0 as u32),
            start: self.start.unwrap_or_default().0,
            ack_deadline: self.ack_deadline.map_or(DEFAULT_ACK_DEADLINE, |duration| duration.0),
            ordering: self.ordering.unwrap_or(false),
            exactly_once: self.exactly_once.unwrap_or(false),
            filter: filter.transpose().with_parent("filter")?,
            retry: self.retry.map(RetryConfig::into_plan).transpose().with_parent("retry")?,
            dead_letter: self.dead_letter.map(DeadLetterConfig::into_plan),
            flow_control: self
                .flow_control
                .map(|limits| limits.with_defaults(FlowControlLimits::SUBSCRIBER)),
            work: work.with_parent("work")?.unwrap_or_default(),
            concurrency: match self.concurrency {
                Some(KeywordOr::Value(count)) => Some(count.0 as usize),
                Some(KeywordOr::Keyword(_)) | None => None,
            },
            extend_leases: self
                .extend_leases
                .map_or(Some(defaults::MAX_LEASE_EXTENSION), |value| value.0),
            api: api::normalize_subscription_fields(self.api, kind).with_parent("api")?,
            faults: Vec::new(),
            thresholds: self.thresholds,
        };
        if plan.ack_deadline.subsec_nanos() > 0 {
            let message =
                format!("{} is not a whole number of seconds", Time::<0>(plan.ack_deadline));
            return Err(ValidationError::invalid_value("ack_deadline", message));
        }
        if plan.exactly_once && plan.delivery.is_push() {
            let message =
                format!("Pub/Sub does not support exactly-once with `delivery: {}`", plan.delivery);
            return Err(ValidationError::invalid_value("exactly_once", message));
        }
        plan.faults = faults::convert_faults(self.faults, |fault| fault.into_plan(&plan))?;
        Ok(plan)
    }
}

impl DeadLetterConfig {
    fn into_plan(self) -> DeadLetterPolicy {
        let max_attempts =
            self.max_attempts.map_or(DEFAULT_DELIVERY_ATTEMPTS, |count| count.0 as u32);
        DeadLetterPolicy { max_attempts }
    }
}

impl RetryConfig {
    fn into_plan(self) -> Result<RetryPolicy, ValidationError> {
        let max_backoff = self.max_backoff.map_or(MAX_BACKOFF, |duration| duration.0);
        let min_backoff =
            self.min_backoff.map_or(DEFAULT_MIN_BACKOFF.min(max_backoff), |value| value.0);
        if min_backoff > max_backoff {
            let message = format!(
                "{} must not exceed `max_backoff` ({})",
                Time::<0>(min_backoff),
                Time::<0>(max_backoff)
            );
            return Err(ValidationError::invalid_value("min_backoff", message));
        }
        Ok(RetryPolicy { min_backoff, max_backoff })
    }
}
