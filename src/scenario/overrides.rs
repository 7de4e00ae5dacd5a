//! Assigns a value by its key path, for `--set` and for matrix cells.

use std::{fmt, str::FromStr, sync::Arc};

use indexmap::IndexMap;

use super::{
    limits,
    suggestions::quote_text,
    yaml::{self, Node, Origin, Value},
};

/// One `--set path=value`.
#[derive(Debug, Clone)]
pub struct Override {
    /// The complete `path=value` argument.
    text: Arc<str>,
    pub(super) path: String,
    pub(super) value: Node,
}

impl FromStr for Override {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, value) = text
            .split_once('=')
            .ok_or("expected path=value, for example publishers.checkout.rate=500/s")?;
        let value = value.trim();
        let text: Arc<str> = text.into();
        let origin = Origin::Override(text.clone());
        // The shell has already processed quoting, so a value is YAML only if it starts like this.
        let mut value = if value.starts_with(['[', '{', '"', '\'']) {
            yaml::parse_tree(value, &yaml::read_environment_variable)
                .map_err(|error| error.message)?
        } else if value.is_empty() {
            return Err("the value is missing; use `null` to remove a setting".into());
        } else {
            Node::new(Value::Plain(value.into()), origin.clone())
        };
        set_origin(&mut value, &origin);
        Ok(Self { text, path: path.trim().into(), value })
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub(super) fn is_matrix_path(path: &str) -> bool {
    path.split('.').next() == Some("matrix")
}

fn set_origin(node: &mut Node, origin: &Origin) {
    node.origin = origin.clone();
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(|item| set_origin(item, origin)),
        Value::Map(entries) => entries.values_mut().for_each(|entry| set_origin(entry, origin)),
        Value::Plain(_) | Value::Text(_) => {}
    }
}

/// Sets `value` at the dotted `path`, creating any missing parent maps and lists.
pub(super) fn assign_value(tree: &mut Node, path: &str, value: &Node) -> Result<(), String> {
    let path = path.replace('[', ".").replace(']', "");
    if path.split('.').any(str::is_empty) || path.split('.').count() > limits::MAX_NESTING_DEPTH {
        return Err(format!(
            "expected a key path such as `publishers.checkout.rate`, found {}",
            quote_text(&path)
        ));
    }
    assign_recursively(tree, Some(&path), value)
}

fn assign_recursively(node: &mut Node, path: Option<&str>, value: &Node) -> Result<(), String> {
    let Some(path) = path else {
        *node = Node { unexpanded_key: node.unexpanded_key.take(), ..value.clone() };
        return Ok(());
    };
    let first_key = path.split('.').next().unwrap_or(path);
    let strip_key = |key: &str| path.get(key.len() + 1..);
    let create_null = || Node::new(Value::Plain("".into()), value.origin.clone());
    if node.is_null() {
        node.value =
            if first_key == "0" { Value::List(vec![]) } else { Value::Map(IndexMap::new()) };
    }
    match &mut node.value {
        Value::Map(entries) if first_key == "*" => entries
            .values_mut()
            .try_for_each(|entry| assign_recursively(entry, strip_key(first_key), value)),
        Value::Map(entries) => {
            // A name may contain dots, so the longest existing key is used.
            let prefix_ends = path.match_indices('.').map(|(end, _)| end).chain([path.len()]);
            let mut prefixes = prefix_ends.map(|end| &path[..end]);
            let key = prefixes.rfind(|key| entries.contains_key(*key)).unwrap_or(first_key);
            let entry = entries.entry(key.into()).or_insert_with(create_null);
            assign_recursively(entry, strip_key(key), value)
        }
        Value::List(items) => {
            let length = items.len();
            let Some(index) = first_key.parse().ok().filter(|index: &usize| *index <= length)
            else {
                return Err(format!(
                    "invalid list index {}; use 0 to {length}",
                    quote_text(first_key)
                ));
            };
            if index == length {
                items.push(create_null());
            }
            assign_recursively(&mut items[index], strip_key(first_key), value)
        }
        Value::Plain(_) | Value::Text(_) => Err(format!(
            "cannot set {} inside the scalar {}; replace the whole value",
            quote_text(first_key),
            quote_text(node.unexpanded_text().unwrap_or_default())
        )),
    }
}
