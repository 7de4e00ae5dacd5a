//! The nodes of the YAML tree.

use std::{fmt, ops::Range, sync::Arc};

use indexmap::IndexMap;

use super::environment::Substitution;
use crate::scenario::{suggestions::quote_text, validation_error::ValidationError};

/// Each multiple of this many bytes of text counts as one more node towards the size limits.
const BYTES_PER_NODE: usize = 64;

#[derive(Debug, Clone)]
pub struct Node {
    pub value: Value,
    pub origin: Origin,
    /// Set if the value refers to environment variables.
    pub substitution: Option<Arc<Substitution>>,
    /// The key that this value belongs to, as written, if it refers to environment variables.
    pub unexpanded_key: Option<Arc<str>>,
}

#[derive(Debug, Clone)]
pub enum Value {
    /// An unquoted scalar, which may be null, a boolean or a number.
    Plain(Arc<str>),
    Text(Arc<str>),
    List(Vec<Node>),
    Map(IndexMap<Arc<str>, Node>),
}

#[derive(Debug, Clone)]
pub enum Origin {
    /// `key` and `value` are byte ranges. For a list item they are equal.
    File { line: u64, key: Range<usize>, value: Range<usize> },
    /// The `path=value` of a `--set`.
    Override(Arc<str>),
}

impl Node {
    pub fn new(value: Value, origin: Origin) -> Self {
        Self { value, origin, substitution: None, unexpanded_key: None }
    }

    /// The scalar's text with every `${NAME}` as written, which is safe to display.
    pub fn unexpanded_text(&self) -> Option<&str> {
        match &self.substitution {
            Some(substitution) => Some(&substitution.unexpanded),
            None => self.text(),
        }
    }

    /// Restores `${NAME}` in the key or value that `error` quotes. It may be a misplaced command
    /// that contains a secret.
    pub fn redact_error(&self, error: &ValidationError) -> ValidationError {
        let mut redacted = error.clone();
        let mut restore_source = |expanded: &str, unexpanded: &str| {
            redacted.message =
                redacted.message.replace(&quote_text(expanded), &quote_text(unexpanded));
        };
        let mut parent = self;
        let mut node = self;
        for (key, redacted_key) in error.path.iter().zip(&mut redacted.path) {
            let Some(child) = node.get(key) else { break };
            if let Some(unexpanded_key) = &child.unexpanded_key {
                *redacted_key = unexpanded_key.to_string();
            }
            parent = node;
            node = child;
        }
        if let (Some(expanded), Some(unexpanded)) = (node.text(), node.unexpanded_text()) {
            restore_source(expanded, unexpanded);
        }
        for (key, sibling) in parent.entries() {
            if let Some(unexpanded_key) = &sibling.unexpanded_key {
                restore_source(key, unexpanded_key);
            }
        }
        redacted
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Plain(text) | Value::Text(text) => Some(text),
            Value::List(_) | Value::Map(_) => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Plain(text) if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn is_map_or_null(&self) -> bool {
        matches!(self.value, Value::Map(_)) || self.is_null()
    }

    /// The value of a key, or the list item at an index.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.value {
            Value::Map(entries) => entries.get(key),
            Value::List(items) => items.get(key.parse::<usize>().ok()?),
            Value::Plain(_) | Value::Text(_) => None,
        }
    }

    /// Empty unless this is a map.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries = if let Value::Map(entries) = &self.value { Some(entries) } else { None };
        entries.into_iter().flatten().map(|(key, node)| (&**key, node))
    }

    /// The size of this subtree, including this node.
    pub fn count_nodes(&self) -> usize {
        let count_entry =
            |(key, node): (&str, &Self)| key.len() / BYTES_PER_NODE + node.count_nodes();
        1 + match &self.value {
            Value::Map(_) => self.entries().map(count_entry).sum(),
            Value::List(items) => items.iter().map(Self::count_nodes).sum(),
            Value::Plain(text) | Value::Text(text) => text.len() / BYTES_PER_NODE,
        }
    }

    /// The origin and source span of the deepest existing node on the path of `error`.
    pub fn locate_error(&self, error: &ValidationError) -> (&Origin, Option<Range<usize>>) {
        let mut node = self;
        for key in &error.path {
            let Some(child) = node.get(key) else { break };
            node = child;
        }
        let points_at_key = error.is_key_error || node.text().is_none_or(str::is_empty);
        let span = match &node.origin {
            Origin::File { key, .. } if points_at_key => Some(key.clone()),
            Origin::File { value, .. } => Some(value.clone()),
            Origin::Override(_) => None,
        };
        (&node.origin, span)
    }
}

/// Single-line YAML in flow style, with minimal quoting and with `${NAME}` unexpanded.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.unexpanded_text().unwrap_or_default();
        match &self.value {
            Value::Text(_) if needs_quotes(text) => serde_json::Value::from(text).fmt(f),
            Value::Plain(_) | Value::Text(_) => f.write_str(text),
            Value::List(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
            Value::Map(entries) => {
                let format_entry = |(key, node): (&Arc<str>, &Self)| match &node.unexpanded_key {
                    Some(key) => format!("{}: {node}", serde_json::Value::from(&**key)),
                    None => format!("{key}: {node}"),
                };
                let entries: Vec<_> = entries.iter().map(format_entry).collect();
                write!(f, "{{{}}}", entries.join(", "))
            }
        }
    }
}

fn needs_quotes(text: &str) -> bool {
    text.is_empty()
        || text.trim() != text
        || text.starts_with(['"', '\'', '*', '&', '!', '%', '@', '|', '>', '`'])
        || text.contains(['[', ']', '{', '}', ',', '#', '\n'])
        || text.contains(": ")
}
