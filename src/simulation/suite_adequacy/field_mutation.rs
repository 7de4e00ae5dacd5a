//! Finds the fields that a pattern checks, and changes them in a response or a push.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Request, header::AUTHORIZATION};
use indexmap::IndexSet;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MapKey, ReflectMessage, Value};
use serde_json::Value as Json;

use crate::scenario::ApiFields;

const MUTATED_TEXT: &str = "mutated";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CheckedField {
    /// JSON field names and map keys. A list has no index, so the rest applies to every item.
    pub path: Vec<String>,
    /// The limit of `$at_most`.
    pub max_length: Option<u64>,
}

/// Returns the fields that `pattern` checks, with `prefix` before each path. Those under `$not`
/// are omitted, because only a specific value violates them.
pub fn list_checked_fields(prefix: &[&str], pattern: &ApiFields) -> IndexSet<CheckedField> {
    let mut fields = IndexSet::new();
    collect_from_object(prefix, pattern, &mut fields);
    fields
}

/// Converts a pattern for a delivery, as in a step's `fields`, to paths in a Pull response.
pub fn list_delivery_fields(pattern: &ApiFields) -> IndexSet<CheckedField> {
    let to_response_field = |mut field: CheckedField| {
        if !matches!(&*field.path[0], "ackId" | "deliveryAttempt") {
            field.path.insert(0, "message".into());
        }
        field.path.insert(0, "receivedMessages".into());
        field
    };
    list_checked_fields(&[], pattern).into_iter().map(to_response_field).collect()
}

fn collect_from_object(path: &[&str], pattern: &ApiFields, fields: &mut IndexSet<CheckedField>) {
    for (key, value) in pattern {
        match key.as_str() {
            "$not" => {}
            "$at_most" => _ = fields.insert(build_field(path, value.as_u64())),
            "$contains" | "$between" => collect_from_value(path, value, fields),
            _ => collect_from_value(&[path, &[key]].concat(), value, fields),
        }
    }
}

fn collect_from_value(path: &[&str], pattern: &Json, fields: &mut IndexSet<CheckedField>) {
    match pattern {
        Json::Object(pattern) => collect_from_object(path, pattern, fields),
        Json::Array(items) => items.iter().for_each(|item| collect_from_value(path, item, fields)),
        _ => _ = fields.insert(build_field(path, None)),
    }
}

fn build_field(path: &[&str], max_length: Option<u64>) -> CheckedField {
    CheckedField { path: path.iter().map(ToString::to_string).collect(), max_length }
}

impl CheckedField {
    /// Clears the field if it is set and sets it if not, or extends a list beyond `max_length`.
    pub fn mutate_message(&self, message: &mut DynamicMessage) {
        self.mutate_path(&self.path, message);
    }

    fn mutate_path(&self, path: &[String], message: &mut DynamicMessage) {
        let Some(field) = message.descriptor().get_field_by_json_name(&path[0]) else { return };
        let subpath = &path[1..];
        if subpath.is_empty() && self.max_length.is_none() {
            if message.has_field(&field) {
                message.clear_field(&field);
            } else {
                message.set_field(&field, build_field_value(&field));
            }
            return;
        }
        match (message.get_field_mut(&field), self.max_length) {
            (Value::List(items), Some(max_length)) if subpath.is_empty() => {
                *items = items.iter().cycle().take(max_length as usize + 1).cloned().collect();
            }
            (Value::List(items), _) => {
                let messages = items.iter_mut().filter_map(Value::as_message_mut);
                messages.for_each(|item| self.mutate_path(subpath, item));
            }
            (Value::Map(entries), _) => {
                let key = MapKey::String(subpath[0].clone());
                if entries.remove(&key).is_none() {
                    entries.insert(key, Value::String(MUTATED_TEXT.into()));
                }
            }
            (Value::Message(nested), _) => self.mutate_path(subpath, nested),
            _ => {}
        }
    }

    /// Does the same as `mutate_message`, to a field of a push delivery.
    pub fn mutate_push(&self, request: &mut Request<Bytes>) {
        let path = Vec::from_iter(self.path.iter().map(String::as_str));
        match path[..] {
            ["method"] => *request.method_mut() = http::Method::PUT,
            ["token", ..] => _ = request.headers_mut().remove(AUTHORIZATION),
            ["headers", name] => {
                let name = HeaderName::try_from(name).unwrap();
                if request.headers_mut().remove(&name).is_none() {
                    request.headers_mut().insert(name, HeaderValue::from_static(MUTATED_TEXT));
                }
            }
            ["body"] => *request.body_mut() = MUTATED_TEXT.into(),
            ["body", ref subpath @ ..] => remove_json_field(request.body_mut(), subpath),
            _ => remove_json_field(request.body_mut(), &[&["message"], &path[..]].concat()),
        }
    }
}

fn remove_json_field(body: &mut Bytes, path: &[&str]) {
    let Ok(mut json) = serde_json::from_slice::<Json>(body) else { return };
    let (name, parents) = path.split_last().unwrap();
    let parent = parents.iter().try_fold(&mut json, |json, parent| json.get_mut(parent));
    if parent.and_then(Json::as_object_mut).and_then(|fields| fields.remove(*name)).is_some() {
        *body = json.to_string().into();
    }
}

/// Returns a value other than the field's default.
fn build_field_value(field: &FieldDescriptor) -> Value {
    if field.is_map() {
        let entry = (MapKey::String(MUTATED_TEXT.into()), Value::String(MUTATED_TEXT.into()));
        return Value::Map([entry].into());
    }
    let value = match field.kind() {
        Kind::Bool => Value::Bool(true),
        Kind::Int32 => Value::I32(1),
        Kind::Int64 => Value::I64(1),
        Kind::Enum(_) => Value::EnumNumber(1),
        Kind::String => Value::String(MUTATED_TEXT.into()),
        Kind::Bytes => Value::Bytes(MUTATED_TEXT.into()),
        Kind::Message(descriptor) => {
            let mut message = DynamicMessage::new(descriptor.clone());
            if let Some(first_field) = descriptor.fields().next() {
                message.set_field(&first_field, build_field_value(&first_field));
            }
            Value::Message(message)
        }
        kind => panic!("{} has the unsupported type {kind:?}", field.full_name()),
    };
    if field.is_list() { Value::List(vec![value]) } else { value }
}
