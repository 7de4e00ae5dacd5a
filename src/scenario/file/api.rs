//! Validates `api:` fields against the protobuf descriptors, and normalizes them to JSON form.

use prost_reflect::{DynamicMessage, FieldDescriptor, Kind as FieldKind, MessageDescriptor};
use serde_json::Value;

use super::common_types::ScenarioKind;
use crate::{
    protocol::get_descriptor_pool,
    scenario::{
        suggestions::{format_choices, normalize_name, quote_text},
        units::{self, Time},
        validation_error::{KeyContext, ValidationError},
        workload::ApiFields,
    },
};

/// The API fields that checks depend on, each with the scenario key that must be used to set it.
const FIELDS_WITH_SCENARIO_KEYS: [(&str, &str); 7] = [
    ("pushConfig", "delivery"),
    ("ackDeadlineSeconds", "ack_deadline"),
    ("enableMessageOrdering", "ordering"),
    ("enableExactlyOnceDelivery", "exactly_once"),
    ("filter", "filter"),
    ("deadLetterPolicy", "dead_letter"),
    ("retryPolicy", "retry"),
];

pub(super) fn normalize_topic_fields(fields: ApiFields) -> Result<ApiFields, ValidationError> {
    normalize_resource("google.pubsub.v1.Topic", fields)
}

pub(super) fn normalize_subscription_fields(
    fields: ApiFields,
    kind: ScenarioKind,
) -> Result<ApiFields, ValidationError> {
    if kind == ScenarioKind::Load {
        fields.keys().try_for_each(|key| validate_load_field(key))?;
    }
    normalize_resource("google.pubsub.v1.Subscription", fields)
}

fn validate_load_field(key: &str) -> Result<(), ValidationError> {
    for (field, scenario_key) in FIELDS_WITH_SCENARIO_KEYS {
        if normalize_name(field) == normalize_name(key) {
            let message = format!(
                "set `{field}` with the subscription's `{scenario_key}` key, which the checks read"
            );
            return Err(ValidationError::invalid_key(key, message));
        }
    }
    if key == "detached" {
        let message = "`detached` cannot be set: a detached subscription receives no messages";
        return Err(ValidationError::invalid_key(key, message));
    }
    Ok(())
}

fn normalize_resource(type_name: &str, fields: ApiFields) -> Result<ApiFields, ValidationError> {
    if let Some(key) = ["name", "topic"].into_iter().find(|key| fields.contains_key(*key)) {
        let message = format!("`{key}` cannot be set: each run generates its resource names");
        return Err(ValidationError::invalid_key(key, message));
    }
    let descriptor = get_descriptor_pool()
        .get_message_by_name(type_name)
        .ok_or_else(|| ValidationError::new(format!("no protobuf descriptor for {type_name}")))?;
    normalize_message(&descriptor, fields)
}

fn normalize_message(
    descriptor: &MessageDescriptor,
    fields: ApiFields,
) -> Result<ApiFields, ValidationError> {
    let mut normalized = ApiFields::new();
    for (key, value) in fields {
        let field = find_field(descriptor, &key)?;
        let value = normalize_field(&field, value).with_parent(&key)?;
        if normalized.insert(field.json_name().into(), value).is_some() {
            let message = format!("duplicate field `{}`", field.json_name());
            return Err(ValidationError::invalid_key(&key, message));
        }
        // The protobuf JSON parser validates types, enum values and `oneof` fields.
        DynamicMessage::deserialize(descriptor.clone(), &normalized)
            .map_err(|error| ValidationError::invalid_value(&key, error))?;
    }
    Ok(normalized)
}

fn find_field(
    descriptor: &MessageDescriptor,
    key: &str,
) -> Result<FieldDescriptor, ValidationError> {
    let field =
        descriptor.get_field_by_json_name(key).or_else(|| descriptor.get_field_by_name(key));
    field.ok_or_else(|| {
        let names: Vec<_> = descriptor.fields().map(|field| field.json_name().to_owned()).collect();
        let choices = format_choices(key, &names);
        let message = format!("{} has no field {}{choices}", descriptor.name(), quote_text(key));
        ValidationError::invalid_key(key, message)
    })
}

fn normalize_field(field: &FieldDescriptor, value: Value) -> Result<Value, ValidationError> {
    match (field.kind(), value) {
        (FieldKind::Message(entry_descriptor), Value::Object(entries)) if field.is_map() => {
            let kind = entry_descriptor.map_entry_value_field().kind();
            let normalize_entry = |(key, value)| {
                normalize_value(&kind, value).with_parent(&key).map(|value| (key, value))
            };
            entries.into_iter().map(normalize_entry).collect()
        }
        (_, value) if field.is_map() => Ok(value),
        (kind, Value::Array(items)) => {
            items.into_iter().map(|item| normalize_value(&kind, item)).collect()
        }
        (kind, value) => normalize_value(&kind, value),
    }
}

/// Accepts the same spellings as other scenario keys: `2` can be a string, and `10m` a duration.
fn normalize_value(kind: &FieldKind, value: Value) -> Result<Value, ValidationError> {
    let text = match (kind, value) {
        (FieldKind::Message(descriptor), Value::Object(fields)) => {
            return normalize_message(descriptor, fields).map(Value::Object);
        }
        (_, Value::String(text)) => text,
        (_, scalar @ (Value::Bool(_) | Value::Number(_))) => scalar.to_string(),
        (_, other) => return Ok(other),
    };
    Ok(match kind {
        FieldKind::Bool => units::parse_boolean(&text).map_or(text.into(), Value::Bool),
        FieldKind::Message(descriptor) if descriptor.full_name() == "google.protobuf.Duration" => {
            let duration: Time = text.parse().map_err(ValidationError::new)?;
            format!("{}s", duration.0.as_secs_f64()).into()
        }
        _ => text.into(),
    })
}
