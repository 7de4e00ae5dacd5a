//! Converts a scenario's topics and subscriptions to their API messages.

use std::time::Duration;

use prost::Message;
use prost_reflect::DynamicMessage;

use crate::{
    protocol::{
        get_descriptor_pool,
        proto::{self, push_config},
    },
    scenario::{ApiFields, Delivery, Subscription, Topic},
};

const DAY: prost_types::Duration = prost_types::Duration { seconds: 86_400, nanos: 0 };

/// The run-specific full names and push URL of one subscription.
pub struct SubscriptionNames {
    pub name: String,
    pub topic: String,
    pub dead_letter_topic: String,
    pub push_url: Option<String>,
}

pub fn build_topic(name: String, plan: &Topic) -> proto::Topic {
    proto::Topic { name, ..merge_api_fields(proto::Topic::default(), "Topic", &plan.api) }
}

pub fn build_subscription(names: SubscriptionNames, plan: &Subscription) -> proto::Subscription {
    let SubscriptionNames { name, topic, dead_letter_topic, push_url } = names;
    let unwrapped =
        push_config::Wrapper::NoWrapper(push_config::NoWrapper { write_metadata: true });
    let settings = proto::Subscription {
        ack_deadline_seconds: plan.ack_deadline.as_secs().try_into().unwrap_or(i32::MAX),
        enable_message_ordering: plan.ordering,
        enable_exactly_once_delivery: plan.exactly_once,
        filter: plan.filter.as_ref().map(|filter| filter.as_str().into()).unwrap_or_default(),
        retry_policy: plan.retry.map(|retry| proto::RetryPolicy {
            minimum_backoff: to_proto_duration(retry.min_backoff),
            maximum_backoff: to_proto_duration(retry.max_backoff),
        }),
        dead_letter_policy: plan.dead_letter.map(|policy| proto::DeadLetterPolicy {
            dead_letter_topic,
            max_delivery_attempts: policy.max_attempts.try_into().unwrap_or(i32::MAX),
        }),
        push_config: push_url.map(|push_endpoint| proto::PushConfig {
            push_endpoint,
            wrapper: (plan.delivery == Delivery::PushUnwrapped).then_some(unwrapped),
            ..Default::default()
        }),
        ..Default::default()
    };
    proto::Subscription { name, topic, ..merge_api_fields(settings, "Subscription", &plan.api) }
}

/// Builds a pull subscription with default settings, for reading dead letters or heartbeats.
pub fn build_plain_subscription(name: String, topic: String) -> proto::Subscription {
    proto::Subscription { name, topic, ack_deadline_seconds: 10, ..Default::default() }
}

/// Makes an orphaned subscription on Google Cloud Pub/Sub expire, so that it stops incurring cost.
/// Values that the scenario sets take precedence.
pub(super) fn apply_expiration_defaults(subscription: &mut proto::Subscription) {
    subscription.labels.entry("created-by".into()).or_insert_with(|| "pubsub-bench".into());
    let retention = *subscription.message_retention_duration.get_or_insert(DAY);
    // The service rejects a `ttl` that is shorter than the message retention.
    let ttl = if retention.seconds >= DAY.seconds { retention } else { DAY };
    subscription.expiration_policy.get_or_insert(proto::ExpirationPolicy { ttl: Some(ttl) });
}

fn to_proto_duration(duration: Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}

fn merge_api_fields<M: Message>(mut settings: M, type_name: &str, api: &ApiFields) -> M {
    let descriptor =
        get_descriptor_pool().get_message_by_name(&format!("google.pubsub.v1.{type_name}"));
    // The scenario parser has validated the fields against the same descriptor.
    if let Some(Ok(fields)) =
        descriptor.map(|descriptor| DynamicMessage::deserialize(descriptor, api))
    {
        _ = settings.merge(&fields.encode_to_vec()[..]);
    }
    settings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn build_with_api_fields(api: serde_json::Value) -> proto::Subscription {
        let push_config = proto::PushConfig { push_endpoint: "url".into(), ..Default::default() };
        let base = proto::Subscription { push_config: Some(push_config), ..Default::default() };
        let mut settings = merge_api_fields(base, "Subscription", api.as_object().unwrap());
        apply_expiration_defaults(&mut settings);
        settings
    }

    fn get_retention_and_ttl_days(settings: &proto::Subscription) -> (i64, Option<i64>) {
        let ttl = settings.expiration_policy.unwrap().ttl;
        let to_days = |duration: prost_types::Duration| duration.seconds / DAY.seconds;
        (to_days(settings.message_retention_duration.unwrap()), ttl.map(to_days))
    }

    #[test]
    fn api_fields_are_merged_with_scenario_settings() {
        let push = build_with_api_fields(json!({"pushConfig": {"oidcToken": {"audience": "us"}}}))
            .push_config;
        assert_eq!(push.as_ref().unwrap().push_endpoint, "url");
        assert!(push.unwrap().authentication_method.is_some());
    }

    #[test]
    fn default_ttl_is_one_day_or_the_retention_if_longer() {
        assert_eq!(get_retention_and_ttl_days(&build_with_api_fields(json!({}))), (1, Some(1)));
        assert_eq!(
            get_retention_and_ttl_days(&build_with_api_fields(
                json!({"messageRetentionDuration": "600s"})
            )),
            (0, Some(1))
        );
        assert_eq!(
            get_retention_and_ttl_days(&build_with_api_fields(
                json!({"messageRetentionDuration": "259200s"})
            )),
            (3, Some(3))
        );
        assert_eq!(
            get_retention_and_ttl_days(&build_with_api_fields(json!({"expirationPolicy": {}}))),
            (1, None)
        );
    }
}
