//! Substitution of environment variables in YAML text.

use crate::{protocol::redaction::register_possible_secret, scenario::suggestions::quote_text};

/// Returns the value of the environment variable with the given name.
pub type VariableLookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The source of a key or value that substitution changed.
#[derive(Clone)]
pub struct Substitution {
    /// The text with every `${NAME}` as written.
    pub unexpanded: String,
    /// The non-empty values that came from the environment.
    pub values: Vec<String>,
}

impl std::fmt::Debug for Substitution {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.unexpanded.fmt(formatter)
    }
}

pub fn read_environment_variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Expands `${NAME}` and `${NAME:-default}`; `$${` is a literal `${`. The substitution is `None`
/// if `text` has none of these.
pub(super) fn expand_variables(
    text: &str,
    lookup: VariableLookup,
) -> Result<(String, Option<Substitution>), String> {
    if !text.contains("${") {
        return Ok((text.into(), None));
    }
    let mut expanded = String::new();
    let mut values = Vec::new();
    let mut remaining = text;
    while let Some((literal, after_brace)) = remaining.split_once("${") {
        expanded.push_str(literal);
        if literal.ends_with('$') {
            expanded.push('{');
            remaining = after_brace;
            continue;
        }
        let (reference, after_reference) = after_brace
            .split_once('}')
            .ok_or("`${` has no closing `}`; write `$${` for a literal `${`")?;
        let (name, default) = match reference.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };
        match (lookup(name), default) {
            (Some(value), _) if !value.is_empty() => {
                expanded.push_str(&value);
                register_possible_secret(&value);
                values.push(value);
            }
            (_, Some(default)) => expanded.push_str(default),
            (Some(_), None) => {}
            (None, None) => {
                return Err(format!(
                    "the environment variable {} is not set; give a default as \
                     `${{NAME:-value}}`, or write `$${{` for a literal `${{`",
                    quote_text(name)
                ));
            }
        }
        remaining = after_reference;
    }
    Ok((expanded + remaining, Some(Substitution { unexpanded: text.into(), values })))
}

/// The non-empty values of the variables that a shell would expand in `command`, written as
/// `$NAME` or `${NAME}`.
pub fn find_shell_variable_values(command: &str, lookup: VariableLookup) -> Vec<String> {
    let is_name_end = |character: char| !character.is_ascii_alphanumeric() && character != '_';
    let references = command.split('$').skip(1).map(|text| text.trim_start_matches('{'));
    let names = references.filter_map(|reference| reference.split(is_name_end).next());
    names.filter_map(lookup).filter(|value| !value.is_empty()).collect()
}
