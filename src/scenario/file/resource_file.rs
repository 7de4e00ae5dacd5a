//! The file of `serve --config`: a scenario's `topics` and `subscriptions`, plus `project` and `push`.

use indexmap::IndexMap;
use serde::Deserialize;

use super::{
    LOAD_ONLY_SUBSCRIPTION_KEYS, TopicConfig, api, common_types::ScenarioKind, convert_entries,
    reject_keys, subscription::SubscriptionConfig, topology,
};
use crate::scenario::{
    validation_error::{KeyContext, ValidationError},
    workload::{Subscription, Topic},
    yaml::{Node, Value},
};

const DEFAULT_PROJECT: &str = "pubsub-bench";

#[derive(Debug)]
pub struct ResourceFile {
    pub project: String,
    /// Includes the topics that only a subscription names.
    pub topics: IndexMap<String, Topic>,
    pub subscriptions: IndexMap<String, Subscription>,
    /// The endpoint of each push subscription.
    pub push_urls: IndexMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ResourceFileConfig {
    project: Option<String>,
    #[serde(default)]
    topics: IndexMap<String, Option<TopicConfig>>,
    #[serde(default)]
    subscriptions: IndexMap<String, SubscriptionConfig>,
}

impl ResourceFile {
    pub(in crate::scenario) fn from_tree(tree: &Node) -> Result<Self, ValidationError> {
        let mut config = ResourceFileConfig::deserialize(&strip_extra_keys(tree))?;
        let project = config.project.unwrap_or_else(|| DEFAULT_PROJECT.into());
        if project.is_empty() || project.contains('/') {
            let message = format!("expected a project id such as `shop`, found {project:?}");
            return Err(ValidationError::invalid_value("project", message));
        }
        let mut topics = convert_entries("topics", &mut config.topics, |topic| {
            let fields = topic.map(|topic| topic.api).unwrap_or_default();
            Ok(Topic { api: api::normalize_topic_fields(fields).with_parent("api")? })
        })?;
        // As in a script, `api` may set any field, because no check depends on it.
        let subscriptions =
            convert_entries("subscriptions", &mut config.subscriptions, |config| {
                config.into_plan(ScenarioKind::Script)
            })?;
        topology::validate_names(&topics, &subscriptions)?;

        let mut push_urls = IndexMap::new();
        for (name, node) in tree.get("subscriptions").into_iter().flat_map(Node::entries) {
            let Some(subscription) = subscriptions.get(name) else { continue };
            topics.entry(subscription.topic.clone()).or_default();
            let push_url = reject_keys(node, LOAD_ONLY_SUBSCRIPTION_KEYS, "a load scenario")
                .and_then(|()| read_push_url(node, subscription));
            if let Some(url) = push_url.with_parent(name).with_parent("subscriptions")? {
                push_urls.insert(name.to_owned(), url);
            }
        }
        Ok(Self { project, topics, subscriptions, push_urls })
    }
}

/// Removes the `x-` keys, which define anchors, and `push`, which `SubscriptionConfig` lacks.
fn strip_extra_keys(tree: &Node) -> Node {
    let mut stripped = tree.clone();
    if let Value::Map(sections) = &mut stripped.value {
        sections.retain(|key, _| !key.starts_with("x-"));
        if let Some(Node { value: Value::Map(subscriptions), .. }) =
            sections.get_mut("subscriptions")
        {
            for subscription in subscriptions.values_mut() {
                if let Value::Map(keys) = &mut subscription.value {
                    keys.retain(|key, _| &**key != "push");
                }
            }
        }
    }
    stripped
}

fn read_push_url(node: &Node, plan: &Subscription) -> Result<Option<String>, ValidationError> {
    let url =
        node.get("push").map(Option::<String>::deserialize).transpose().with_parent("push")?;
    let url = url.flatten().filter(|url| !url.is_empty());
    if !plan.delivery_is_default && plan.delivery.is_push() != url.is_some() {
        let rule = if url.is_some() { "cannot be combined with" } else { "requires a URL in" };
        let message = format!("`delivery: {}` {rule} `push`", plan.delivery);
        return Err(ValidationError::invalid_value("delivery", message));
    }
    Ok(url)
}
