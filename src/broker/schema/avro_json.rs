//! Validates data in Avro's JSON encoding.

use serde_json::{Map, Value};

use super::avro::{AvroSchema, AvroType, Field, Kind, ROOT_TYPE, TypeIndex};

pub fn validate_data(schema: &AvroSchema, data: &[u8]) -> Result<(), String> {
    // The parser limits the nesting depth, and so the recursion below.
    let value = serde_json::from_slice(data).map_err(|error| format!("invalid JSON: {error}"))?;
    validate_value(schema, ROOT_TYPE, &value)
}

fn validate_value(schema: &AvroSchema, index: TypeIndex, value: &Value) -> Result<(), String> {
    let AvroType { name, kind } = &schema.types[index];
    match (kind, value) {
        (Kind::Array(index), Value::Array(items)) => {
            items.iter().try_for_each(|item| validate_value(schema, *index, item))
        }
        (Kind::Map(index), Value::Object(entries)) => {
            entries.values().try_for_each(|value| validate_value(schema, *index, value))
        }
        (Kind::Record(fields), Value::Object(entries)) => validate_record(schema, fields, entries),
        (Kind::Union(branches), _) => validate_union(schema, branches, value),
        _ if is_valid_scalar(kind, value) => Ok(()),
        _ => Err(format!("expected {name}, found {value}")),
    }
}

fn is_valid_scalar(kind: &Kind, value: &Value) -> bool {
    // A string represents bytes with one code point for each.
    let is_byte_string = |text: &str| text.chars().all(|character| character <= '\u{ff}');
    match (kind, value) {
        (Kind::Null, Value::Null)
        | (Kind::Boolean, Value::Bool(_))
        | (Kind::String, Value::String(_))
        | (Kind::Float | Kind::Double, Value::Number(_)) => true,
        (Kind::Float | Kind::Double, Value::String(text)) => {
            matches!(text.as_str(), "NaN" | "Infinity" | "-Infinity")
        }
        (Kind::Int, _) => value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()),
        (Kind::Long, _) => value.is_i64(),
        (Kind::Bytes, Value::String(text)) => is_byte_string(text),
        (Kind::Fixed(size), Value::String(text)) => {
            is_byte_string(text) && text.chars().count() == *size
        }
        (Kind::Enum(symbols), Value::String(text)) => symbols.contains(text),
        _ => false,
    }
}

fn validate_record(
    schema: &AvroSchema,
    fields: &[Field],
    entries: &Map<String, Value>,
) -> Result<(), String> {
    for Field { name, type_index, has_default } in fields {
        match entries.get(name) {
            Some(value) => validate_value(schema, *type_index, value)
                .map_err(|error| format!("field {name}: {error}"))?,
            None if *has_default => {}
            None => return Err(format!("field {name} is missing")),
        }
    }
    match entries.keys().find(|&key| fields.iter().all(|field| field.name != *key)) {
        Some(key) => Err(format!("unknown field {key:?}")),
        None => Ok(()),
    }
}

/// Null is bare, and any other value is wrapped in an object whose one key names its branch.
fn validate_union(
    schema: &AvroSchema,
    branches: &[TypeIndex],
    value: &Value,
) -> Result<(), String> {
    let selection = match value {
        Value::Null => Some(("null", value)),
        Value::Object(wrapper) if wrapper.len() == 1 && !wrapper.contains_key("null") => {
            wrapper.iter().next().map(|(name, wrapped)| (name.as_str(), wrapped))
        }
        _ => None,
    };
    if let Some((name, selected)) = selection
        && let Some(&branch) = branches.iter().find(|&&index| schema.types[index].name == name)
    {
        return validate_value(schema, branch, selected);
    }
    let format_branch = |&index: &TypeIndex| match schema.types[index].name.as_str() {
        "null" => "null".to_owned(),
        name => format!("{{{name:?}: VALUE}}"),
    };
    let forms: Vec<_> = branches.iter().map(format_branch).collect();
    Err(format!("expected {}, found {value}", forms.join(" or ")))
}
