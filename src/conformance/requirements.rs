//! The RPCs and features that a scenario uses, derived from its content.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    protocol::Method,
    scenario::{
        ApiFields, Body, Delivery, Scenario, Subscription, SubscriptionFault,
        steps::{Action, Call, DeliveryChannel, Reply, Script},
    },
};

/// The fields of a topic or subscription that every scenario sets.
const BASIC_FIELDS: [&str; 3] = ["name", "topic", "ackDeadlineSeconds"];
/// The features of fields and of case areas. Any other field is a feature with its own name.
const FEATURE_ALIASES: [(&str, &[&str]); 12] = [
    ("pull", &[]),
    ("streaming-pull", &["stream"]),
    ("push", &["pushConfig"]),
    ("ordering", &["enableMessageOrdering"]),
    ("exactly-once", &["enableExactlyOnceDelivery"]),
    ("filter", &[]),
    ("retry", &["retryPolicy"]),
    ("dead-letter", &["deadLetterPolicy"]),
    ("retention", &["retainAckedMessages", "messageRetentionDuration"]),
    ("schema", &["schemaSettings"]),
    ("seek", &[]),
    ("rest", &[]),
];

#[derive(Debug, Default)]
pub struct Requirements {
    /// The names of the RPCs that a run calls on a correct target. A load may also extend leases.
    pub rpcs: BTreeSet<&'static str>,
    /// What is used beyond creating resources, publishing and acknowledging.
    pub features: BTreeSet<String>,
}

impl Requirements {
    pub fn from_scenario(scenario: &Scenario) -> Self {
        let mut requirements = Self::default();
        for topic in scenario.topics.values() {
            requirements.add_rpc(Method::CREATE_TOPIC);
            requirements.add_fields(&topic.api);
        }
        for subscription in scenario.subscriptions.values() {
            requirements.add_subscription(subscription);
        }
        match &scenario.body {
            Body::Load(_) => requirements.add_load(scenario),
            Body::Script(script) => requirements.add_script(script),
        }
        requirements
    }

    /// Adds the feature that is the area of the case's id. That covers a case about the absence of
    /// a feature, and one about Pull, which most other cases use only to receive messages.
    pub fn from_case(case: &Scenario) -> Self {
        let mut requirements = Self::from_scenario(case);
        requirements.features.remove("pull");
        let area = case.name.split('.').next().unwrap_or_default();
        requirements.features.extend(find_feature(area).map(String::from));
        requirements
    }

    fn add_rpc(&mut self, method: Method) {
        self.rpcs.insert(method.name());
        self.features.extend(find_rpc_feature(method));
    }

    fn add_fields(&mut self, fields: &ApiFields) {
        for name in fields.keys().filter(|name| !BASIC_FIELDS.contains(&name.as_str())) {
            self.features.insert(find_feature(name).unwrap_or(name).into());
        }
    }

    fn add_subscription(&mut self, subscription: &Subscription) {
        self.add_rpc(Method::CREATE_SUBSCRIPTION);
        self.add_fields(&subscription.api);
        let settings = [
            ("push", subscription.delivery.is_push()),
            ("ordering", subscription.ordering),
            ("exactly-once", subscription.exactly_once),
            ("filter", subscription.filter.is_some()),
            ("retry", subscription.retry.is_some()),
            ("dead-letter", subscription.dead_letter.is_some()),
        ];
        let enabled = settings.into_iter().filter(|(_, is_enabled)| *is_enabled);
        self.features.extend(enabled.map(|(feature, _)| feature.into()));
    }

    fn add_load(&mut self, scenario: &Scenario) {
        self.add_rpc(Method::PUBLISH);
        for subscription in scenario.subscriptions.values() {
            match subscription.delivery {
                Delivery::Pull => self.add_rpc(Method::PULL),
                Delivery::StreamingPull => self.add_rpc(Method::STREAMING_PULL),
                _ => continue,
            }
            self.add_rpc(Method::ACKNOWLEDGE);
            let sends_nacks = subscription.faults.iter().any(|scheduled| {
                matches!(scheduled.fault, SubscriptionFault::Nack(_) | SubscriptionFault::Poison(_))
            });
            if sends_nacks || subscription.delivery == Delivery::StreamingPull {
                self.add_rpc(Method::MODIFY_ACK_DEADLINE);
            }
        }
    }

    fn add_script(&mut self, script: &Script) {
        for source in script.delivery_sources.values() {
            match source.channel {
                DeliveryChannel::Pull | DeliveryChannel::OpenPull(_) => self.add_rpc(Method::PULL),
                DeliveryChannel::Stream(_) => self.add_rpc(Method::STREAMING_PULL),
                DeliveryChannel::Push => _ = self.features.insert("push".into()),
            }
        }
        for step in &script.steps {
            match &step.value {
                Action::Publish(_) => self.add_rpc(Method::PUBLISH),
                Action::Receive(step) => {
                    for name in &step.expect {
                        self.add_reply(script, &step.from, step.reply.select_reply(name, 0));
                    }
                }
                Action::Ack(step) => self.add_reply(script, &step.from, Reply::Ack),
                Action::Nack(step) => self.add_reply(script, &step.from, Reply::Nack),
                Action::Extend(_) => self.add_rpc(Method::MODIFY_ACK_DEADLINE),
                Action::Call(step) => self.add_call(step),
                Action::Http(_) => _ = self.features.insert("rest".into()),
                _ => {}
            }
        }
    }

    fn add_reply(&mut self, script: &Script, source_name: &str, reply: Reply) {
        let Some(source) = script.delivery_sources.get(source_name) else { return };
        match (&source.channel, reply) {
            (DeliveryChannel::Push, _) => {}
            (_, Reply::Ack) => self.add_rpc(Method::ACKNOWLEDGE),
            (DeliveryChannel::Stream(_), _) | (_, Reply::Nack) => {
                self.add_rpc(Method::MODIFY_ACK_DEADLINE);
            }
            _ => {}
        }
    }

    fn add_call(&mut self, step: &Call) {
        let method = step.method.0;
        self.add_rpc(method);
        let resource = match method {
            Method::CREATE_TOPIC | Method::CREATE_SUBSCRIPTION => Some(&step.request),
            Method::UPDATE_TOPIC => step.request.get("topic").and_then(Value::as_object),
            Method::UPDATE_SUBSCRIPTION => {
                step.request.get("subscription").and_then(Value::as_object)
            }
            _ => None,
        };
        if let Some(fields) = resource {
            self.add_fields(fields);
        }
    }
}

fn find_feature(name: &str) -> Option<&'static str> {
    let mut rows = FEATURE_ALIASES.into_iter();
    rows.find(|(feature, aliases)| *feature == name || aliases.contains(&name))
        .map(|(feature, _)| feature)
}

/// Returns `None` for an RPC that every scenario needs.
fn find_rpc_feature(method: Method) -> Option<String> {
    let name = method.name();
    let feature = match method {
        Method::PUBLISH | Method::ACKNOWLEDGE | Method::MODIFY_ACK_DEADLINE => return None,
        Method::CREATE_TOPIC | Method::GET_TOPIC | Method::DELETE_TOPIC => return None,
        Method::CREATE_SUBSCRIPTION | Method::GET_SUBSCRIPTION | Method::DELETE_SUBSCRIPTION => {
            return None;
        }
        Method::PULL => "pull",
        Method::STREAMING_PULL => "streaming-pull",
        _ if method == Method::SEEK || name.contains("Snapshot") => "seek",
        _ if method.grpc_path().contains("SchemaService") => "schema",
        _ => name,
    };
    Some(feature.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::select_cases;

    fn derive_requirements(id: &str) -> Requirements {
        Requirements::from_case(&select_cases(&[id], &[]).unwrap()[0].scenario)
    }

    #[test]
    fn features_come_from_settings_requests_and_the_area() {
        let list_features = |id| Vec::from_iter(derive_requirements(id).features);
        assert_eq!(list_features("ack.nack"), [""; 0]);
        assert_eq!(list_features("pull.max-messages"), ["pull"]);
        assert_eq!(list_features("push.dead-letter"), ["dead-letter", "push"]);
        assert_eq!(list_features("seek.ordered"), ["ordering", "retention", "seek"]);
        assert_eq!(list_features("load.ordered-keys"), ["ordering", "streaming-pull"]);
        assert!(list_features("subscription.retention-bounds").contains(&"retention".into()));
    }

    #[test]
    fn rpcs_include_setup_and_replies() {
        assert_eq!(
            Vec::from_iter(derive_requirements("seek.ordered").rpcs),
            ["Acknowledge", "CreateSubscription", "CreateTopic", "Publish", "Pull", "Seek"]
        );
    }
}
