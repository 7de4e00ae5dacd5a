//! Validates the requests and patterns of a step against the API's protobuf descriptors.

use prost_reflect::{DynamicMessage, FieldDescriptor, MessageDescriptor};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    protocol::Method,
    scenario::{suggestions::format_unknown_name, workload::ApiFields},
};

/// The name of an RPC, such as GetSubscription.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Rpc(pub Method);

impl TryFrom<String> for Rpc {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let names = Method::ALL.iter().map(|method| method.name());
        Method::from_name(&name)
            .map(Self)
            .ok_or_else(|| format_unknown_name("method", &name, names))
    }
}

pub fn validate_request(request: &ApiFields, descriptor: &MessageDescriptor) -> Result<(), String> {
    validate_field_names(request, descriptor)?;
    let constant_fields = strip_variables(&Value::Object(request.clone())).unwrap_or_default();
    let message = DynamicMessage::deserialize(descriptor.clone(), constant_fields);
    message
        .map(drop)
        .map_err(|error| format!("the request is not a valid {}: {error}", descriptor.name()))
}

/// Without this check, a misspelled field would be treated as absent, and a pattern could match.
pub fn validate_field_names(
    fields: &ApiFields,
    descriptor: &MessageDescriptor,
) -> Result<(), String> {
    fields.iter().try_for_each(|(name, value)| {
        if name.starts_with('$') {
            return validate_nested_field_names(value, descriptor);
        }
        let valid_fields: Vec<_> = descriptor.fields().collect();
        let Some(field) = valid_fields.iter().find(|field| field.json_name() == name) else {
            let kind = format!("{} field", descriptor.name());
            return Err(format_unknown_name(
                &kind,
                name,
                valid_fields.iter().map(FieldDescriptor::json_name),
            ));
        };
        match field.kind().as_message() {
            Some(nested) if !field.is_map() => validate_nested_field_names(value, nested),
            _ => Ok(()),
        }
    })
}

fn validate_nested_field_names(
    value: &Value,
    descriptor: &MessageDescriptor,
) -> Result<(), String> {
    match value {
        Value::Object(fields) => validate_field_names(fields, descriptor),
        Value::Array(items) => {
            items.iter().try_for_each(|item| validate_nested_field_names(item, descriptor))
        }
        _ => Ok(()),
    }
}

pub fn validate_operators(pattern: &ApiFields) -> Result<(), String> {
    pattern.iter().try_for_each(|(key, value)| match (key.as_str(), value) {
        ("$between", Value::Array(bounds)) if bounds.len() == 2 => Ok(()),
        ("$between", _) => Err("`$between` requires a list of two numbers or times".into()),
        ("$at_most", limit) if !limit.is_u64() => Err("`$at_most` requires a whole number".into()),
        ("$present" | "$absent" | "$exists", _) => {
            Err(format!("`{key}` must be used as a value, as in `field: {key}`"))
        }
        (_, Value::Object(nested)) => validate_operators(nested),
        (_, Value::Array(items)) => {
            items.iter().filter_map(Value::as_object).try_for_each(validate_operators)
        }
        _ => Ok(()),
    })
}

/// Removes the strings that contain variables, whose values are unknown until the script runs.
fn strip_variables(value: &Value) -> Option<Value> {
    Some(match value {
        Value::String(text) if text.contains('$') => return None,
        Value::Array(items) => items.iter().filter_map(strip_variables).collect(),
        Value::Object(fields) => {
            let strip_entry = |(key, value)| Some((String::clone(key), strip_variables(value)?));
            Value::Object(fields.iter().filter_map(strip_entry).collect())
        }
        other => other.clone(),
    })
}
