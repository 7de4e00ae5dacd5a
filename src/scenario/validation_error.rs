//! A validation error with the key path of the invalid value.

use std::fmt::{self, Display};

use serde::de;

use super::suggestions::{format_choices, quote_text};

/// Each caller prepends its key to `path` as the error propagates.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ValidationError {
    pub message: String,
    /// Outermost key first. The key of a list item is its index.
    pub path: Vec<String>,
    /// The last key of `path` is invalid, not its value.
    pub is_key_error: bool,
}

impl ValidationError {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), path: Vec::new(), is_key_error: false }
    }

    /// An error in the value of `key`.
    pub fn invalid_value(key: impl Display, message: impl Display) -> Self {
        Self::new(message).with_parent(key)
    }

    /// An error in `key` itself.
    pub fn invalid_key(key: impl Display, message: impl Display) -> Self {
        Self { is_key_error: true, ..Self::invalid_value(key, message) }
    }

    /// Prepends `key` to the path.
    pub fn with_parent(mut self, key: impl Display) -> Self {
        self.path.insert(0, key.to_string());
        self
    }
}

/// Provides [`ValidationError::with_parent`] on results.
pub trait KeyContext {
    fn with_parent(self, key: impl Display) -> Self;
}

impl<T> KeyContext for Result<T, ValidationError> {
    fn with_parent(self, key: impl Display) -> Self {
        self.map_err(|error| error.with_parent(key))
    }
}

impl Display for ValidationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let displayed_length = self.path.len().saturating_sub(usize::from(self.is_key_error));
        if displayed_length > 0 {
            write!(f, "{}: ", self.path[..displayed_length].join("."))?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ValidationError {}

impl de::Error for ValidationError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }

    fn unknown_field(key: &str, valid_keys: &'static [&'static str]) -> Self {
        let message = format!("unknown key {}{}", quote_text(key), format_choices(key, valid_keys));
        Self { is_key_error: true, ..Self::new(message) }
    }

    fn unknown_variant(name: &str, variants: &'static [&'static str]) -> Self {
        Self::new(format!("unknown value {}{}", quote_text(name), format_choices(name, variants)))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("the required key `{key}` is missing"))
    }
}
