//! Validates a subscription's configuration and converts it to the form that delivery uses.

use std::{ops::RangeInclusive, time::Duration};

use super::{
    push::PushTarget,
    time::to_proto_duration,
    validation::{build_invalid_argument, require, validate_duration, validate_seconds},
};
use crate::protocol::{Status, filter::Filter, limits::*, proto};

#[derive(Debug, Clone)]
pub struct DeliveryPolicy {
    pub ack_deadline: Duration,
    pub retention: Duration,
    pub retain_acked: bool,
    pub ordering: bool,
    pub exactly_once: bool,
    pub filter: Option<Filter>,
    pub max_attempts: Option<u32>,
    pub backoff: Option<RangeInclusive<Duration>>,
    pub push: Option<PushTarget>,
}

impl DeliveryPolicy {
    /// Also writes the default values into `config`, because GetSubscription returns them.
    pub fn from_config(config: &mut proto::Subscription) -> Result<Self, Status> {
        config.set_state(proto::subscription::State::Active);
        let default_retention = to_proto_duration(DEFAULT_RETENTION);
        let retention = *config.message_retention_duration.get_or_insert(default_retention);
        let retention = validate_duration("message_retention_duration", retention, RETENTION)?;
        resolve_expiration(config, retention)?;
        let filter = Filter::parse(&config.filter)
            .map_err(|error| build_invalid_argument(&error.to_string()))?;
        let push_config = config.push_config.get_or_insert_default();
        let push = PushTarget::parse(push_config)?;
        if push.is_some() {
            push_config.attributes.entry("x-goog-version".into()).or_insert_with(|| "v1".into());
        }
        let exactly_once = config.enable_exactly_once_delivery;
        require!(
            push.is_none() || !exactly_once,
            "enable_exactly_once_delivery cannot be combined with push_endpoint"
        );
        let dead_letter_policy = config.dead_letter_policy.as_mut();
        Ok(Self {
            max_attempts: dead_letter_policy.map(resolve_max_attempts).transpose()?,
            ack_deadline: resolve_ack_deadline(config)?,
            retention,
            retain_acked: config.retain_acked_messages,
            ordering: config.enable_message_ordering,
            exactly_once,
            filter: (!config.filter.is_empty()).then_some(filter),
            backoff: config.retry_policy.as_mut().map(resolve_backoff).transpose()?,
            push,
        })
    }

    /// Returns the redelivery delay, which doubles with each nack or lease expiry.
    pub fn compute_backoff(&self, failure_count: u32) -> Duration {
        let Some(range) = &self.backoff else { return Duration::ZERO };
        let multiplier = 2u32.saturating_pow(failure_count.saturating_sub(1));
        range.start().saturating_mul(multiplier).min(*range.end())
    }
}

// Each `resolve_` function writes the default into an unset field, then validates the field.

fn resolve_ack_deadline(config: &mut proto::Subscription) -> Result<Duration, Status> {
    if config.ack_deadline_seconds == 0 {
        let default = if config.enable_exactly_once_delivery {
            DEFAULT_EXACTLY_ONCE_ACK_DEADLINE
        } else {
            DEFAULT_ACK_DEADLINE
        };
        config.ack_deadline_seconds = default.as_secs() as i32;
    }
    validate_seconds("ack_deadline_seconds", config.ack_deadline_seconds, ACK_DEADLINE)
}

fn resolve_expiration(config: &mut proto::Subscription, retention: Duration) -> Result<(), Status> {
    let default = proto::ExpirationPolicy { ttl: Some(to_proto_duration(DEFAULT_EXPIRATION)) };
    let Some(ttl) = config.expiration_policy.get_or_insert(default).ttl else { return Ok(()) };
    let min_ttl = retention.max(MIN_EXPIRATION);
    require!(
        Duration::try_from(ttl).is_ok_and(|ttl| ttl >= min_ttl),
        "expiration_policy.ttl is {}s; it must be at least {min_ttl:?}, \
         the longer of one day and message_retention_duration",
        ttl.seconds
    );
    Ok(())
}

fn resolve_max_attempts(policy: &mut proto::DeadLetterPolicy) -> Result<u32, Status> {
    if policy.max_delivery_attempts == 0 {
        policy.max_delivery_attempts = DEFAULT_DELIVERY_ATTEMPTS as i32;
    }
    match u32::try_from(policy.max_delivery_attempts) {
        Ok(max_attempts) if DELIVERY_ATTEMPTS.contains(&max_attempts) => Ok(max_attempts),
        _ => Err(build_invalid_argument(&format!(
            "max_delivery_attempts is {}; it must be from {} to {}",
            policy.max_delivery_attempts,
            DELIVERY_ATTEMPTS.start(),
            DELIVERY_ATTEMPTS.end()
        ))),
    }
}

fn resolve_backoff(policy: &mut proto::RetryPolicy) -> Result<RangeInclusive<Duration>, Status> {
    let min = *policy.minimum_backoff.get_or_insert(to_proto_duration(DEFAULT_MIN_BACKOFF));
    let max = *policy.maximum_backoff.get_or_insert(to_proto_duration(MAX_BACKOFF));
    let min = validate_duration("minimum_backoff", min, Duration::ZERO..=MAX_BACKOFF)?;
    let max = validate_duration("maximum_backoff", max, Duration::ZERO..=MAX_BACKOFF)?;
    Ok(min..=max)
}
