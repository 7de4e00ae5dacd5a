//! Writes canonical values under a key path.

use std::{fmt::Display, time::Duration};

use ring::digest::{Context, SHA256};
use serde_json::Value;

use crate::{
    outcome::Settings,
    scenario::{
        units::{Size, Time},
        workload::ApiFields,
    },
};

pub(super) struct SettingsWriter<'a> {
    settings: &'a mut Settings,
    /// Empty, or a key path that ends with a dot.
    prefix: String,
}

impl<'a> SettingsWriter<'a> {
    pub fn new(settings: &'a mut Settings) -> Self {
        Self { settings, prefix: String::new() }
    }

    /// A writer for the keys under `key`.
    pub fn enter_key(&mut self, key: impl Display) -> SettingsWriter<'_> {
        SettingsWriter { prefix: format!("{}{key}.", self.prefix), settings: self.settings }
    }

    pub fn set_value(&mut self, key: impl Display, value: impl Display) {
        self.settings.insert(format!("{}{key}", self.prefix), value.to_string());
    }

    pub fn set_optional(&mut self, key: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.set_value(key, value);
        }
    }

    /// Compares the formatted values, which excludes floating-point rounding error.
    pub fn set_unless_default<T: Display>(&mut self, key: &str, value: T, default: T) {
        if value.to_string() != default.to_string() {
            self.set_value(key, value);
        }
    }

    pub fn set_unless_zero(&mut self, key: &str, duration: Duration) {
        if !duration.is_zero() {
            self.set_value(key, format_duration(duration));
        }
    }

    /// Stores the hash of `parts`, unless there are none.
    pub fn set_hash(&mut self, key: impl Display, parts: impl IntoIterator<Item: AsRef<[u8]>>) {
        let mut parts = parts.into_iter().peekable();
        if parts.peek().is_some() {
            self.set_value(key, format_args!("hash:{}", hash_parts(parts)));
        }
    }

    /// Stores one hash of all the settings that `write` produces, unless there are none.
    pub fn set_nested_hash(&mut self, key: impl Display, write: impl FnOnce(&mut SettingsWriter)) {
        let mut nested = Settings::new();
        write(&mut SettingsWriter::new(&mut nested));
        self.set_hash(key, flatten_settings(&nested));
    }

    pub fn set_api_fields(&mut self, fields: &ApiFields) {
        let mut writer = self.enter_key("api");
        for (field, value) in fields {
            match value {
                Value::Bool(_) | Value::Number(_) => writer.set_value(field, value),
                _ => writer.set_hash(field, [format_json(value.clone())]),
            }
        }
    }
}

pub(super) fn hash_settings(settings: &Settings) -> String {
    hash_parts(flatten_settings(settings))
}

fn flatten_settings(settings: &Settings) -> impl Iterator<Item = &String> {
    settings.iter().flat_map(|(key, value)| [key, value])
}

/// The first 64 bits of the SHA-256 of the length-prefixed `parts`. A non-cryptographic hash of a
/// short secret could be inverted.
fn hash_parts(parts: impl Iterator<Item: AsRef<[u8]>>) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.as_ref().len() as u64).to_le_bytes());
        context.update(part.as_ref());
    }
    context.finish().as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

/// JSON with the keys of every object sorted.
pub(super) fn format_json(value: impl Into<Value>) -> String {
    let mut value = value.into();
    value.sort_all_objects();
    value.to_string()
}

pub(super) fn format_duration(duration: Duration) -> String {
    Time::<0>(duration).to_string()
}

pub(super) fn format_size(bytes: usize) -> String {
    Size::<0>(bytes as u64).to_string()
}

pub(super) fn format_range(min: String, max: String) -> String {
    if min == max { min } else { format!("{{min: {min}, max: {max}}}") }
}
