//! Validates the references between publishers, topics and subscriptions, and their totals.

use indexmap::{IndexMap, IndexSet};

use crate::scenario::{
    limits,
    names::{validate_label, validate_resource_name},
    suggestions::{format_choices, quote_text},
    validation_error::{KeyContext, ValidationError},
    workload::{Load, Subscription, Topic},
};

type Topics = IndexMap<String, Topic>;
type Subscriptions = IndexMap<String, Subscription>;

pub(super) fn validate_names(
    topics: &Topics,
    subscriptions: &Subscriptions,
) -> Result<(), ValidationError> {
    let validate_key = |name: &String| {
        validate_resource_name(name).map_err(|error| ValidationError::invalid_key(name, error))
    };
    topics.keys().try_for_each(validate_key).with_parent("topics")?;
    for (name, subscription) in subscriptions {
        validate_key(name).with_parent("subscriptions")?;
        validate_resource_name(&subscription.topic)
            .with_parent("topic")
            .with_parent(name)
            .with_parent("subscriptions")?;
    }
    Ok(())
}

pub(super) fn validate_topology(
    load: &Load,
    topics: &Topics,
    subscriptions: &Subscriptions,
) -> Result<(), ValidationError> {
    if load.publishers.is_empty() {
        return Err(ValidationError::new("a scenario requires `publishers` or `steps`"));
    }
    if subscriptions.is_empty() {
        return Err(ValidationError::new("a load scenario requires `subscriptions`"));
    }
    for (name, publisher) in &load.publishers {
        validate_label(name)
            .map_err(|error| ValidationError::invalid_key(name, error))
            .with_parent("publishers")?;
        validate_resource_name(&publisher.topic)
            .with_parent("topic")
            .with_parent(name)
            .with_parent("publishers")?;
    }
    let published_topics: IndexSet<_> =
        load.publishers.values().map(|publisher| &publisher.topic).collect();
    let format_error = |topic: &str| {
        let choices = format_choices(topic, &Vec::from_iter(&published_topics));
        format!("topic {} has no publisher{choices}", quote_text(topic))
    };
    for (name, Subscription { topic, .. }) in subscriptions {
        if !published_topics.contains(topic) {
            let error = ValidationError::invalid_value("topic", format_error(topic));
            return Err(error.with_parent(name).with_parent("subscriptions"));
        }
    }
    if let Some(name) = topics.keys().find(|name| !published_topics.contains(name)) {
        return Err(ValidationError::invalid_key(name, format_error(name)).with_parent("topics"));
    }
    validate_totals(load, published_topics.len(), subscriptions)
}

fn validate_totals(
    load: &Load,
    topic_count: usize,
    subscriptions: &Subscriptions,
) -> Result<(), ValidationError> {
    let dead_letter_count =
        subscriptions.values().filter(|subscription| subscription.dead_letter.is_some()).count();
    let publisher_clients = load.publishers.values().map(|publisher| publisher.clients);
    let consumer_clients = subscriptions.values().map(|subscription| subscription.clients);
    let client_count = publisher_clients.chain(consumer_clients).map(u64::from).sum();
    let counts = [
        ("topics", (topic_count + dead_letter_count) as u64, limits::MAX_RESOURCES),
        ("subscriptions", (subscriptions.len() + dead_letter_count) as u64, limits::MAX_RESOURCES),
        ("clients", client_count, limits::MAX_TOTAL_CLIENTS),
    ];
    for (kind, count_per_replica, limit) in counts {
        let total = count_per_replica * u64::from(load.replicas);
        if total > limit {
            let key = if load.replicas > 1 { "replicas" } else { "subscriptions" };
            let message = format!("the total of {total} {kind} exceeds the limit of {limit}");
            return Err(ValidationError::invalid_value(key, message));
        }
    }
    Ok(())
}
