//! The variables in a step's text, such as `$invoices`, `$topics/fresh` and `$a.ack_id`.

use std::time::Duration;

use serde_json::Value;
use winnow::{
    Parser, Result as ParseResult,
    ascii::dec_uint,
    combinator::{alt, delimited, opt, preceded},
    token::{one_of, take_while},
};

use crate::{
    protocol::names::ResourceKind,
    scenario::{units::Time, workload::ApiFields},
};

/// Pattern operators. They have the syntax of variables, but are not expanded.
const OPERATORS: [&str; 7] =
    ["present", "absent", "exists", "not", "contains", "between", "at_most"];
const RESOURCE_KINDS: [ResourceKind; 4] =
    [ResourceKind::Topic, ResourceKind::Subscription, ResourceKind::Snapshot, ResourceKind::Schema];
const MAX_FILL_BYTES: usize = 1 << 20;

/// Resolves and expands variables.
pub trait Variables {
    /// `name` excludes the leading `$`.
    fn resolve_variable(&mut self, name: &str) -> Result<String, String>;

    /// The characters that `$fill` pads with. Never empty.
    fn padding_text(&self) -> &str;

    fn expand_text(&mut self, text: &str) -> Result<String, String> {
        if let Some((name, offset)) = parse_time_offset(text) {
            return offset.apply_to(&self.resolve_variable(name)?);
        }
        let mut expanded = String::new();
        let mut fill = None;
        let mut remaining = text;
        while let Some((literal, after)) = remaining.split_once('$') {
            expanded += literal;
            remaining = after;
            match parse_token.parse_next(&mut remaining) {
                Ok(Token::Variable(name)) if OPERATORS.contains(&name) => {
                    expanded.extend(["$", name]);
                }
                Ok(Token::Variable(name)) => expanded += &self.resolve_variable(name)?,
                Ok(Token::Fill(length)) => fill = Some((expanded.len(), length)),
                Ok(Token::Dollar) => expanded.push('$'),
                Err(_) => {
                    expanded.push('$');
                    remaining = after;
                }
            }
        }
        expanded += remaining;
        if let Some((offset, length)) = fill {
            pad_resource_id(&mut expanded, offset, length, self.padding_text())?;
        }
        Ok(expanded)
    }

    /// Expands every key and every string.
    fn expand_fields(&mut self, fields: &ApiFields) -> Result<ApiFields, String> {
        fields
            .iter()
            .map(|(key, value)| Ok((self.expand_text(key)?, self.expand_json(value)?)))
            .collect()
    }

    fn expand_json(&mut self, value: &Value) -> Result<Value, String> {
        match value {
            Value::String(text) => self.expand_text(text).map(Value::String),
            Value::Array(items) => items.iter().map(|item| self.expand_json(item)).collect(),
            Value::Object(fields) => self.expand_fields(fields).map(Value::Object),
            other => Ok(other.clone()),
        }
    }
}

/// The variable name of a resource that the steps create.
pub fn format_resource_variable(kind: ResourceKind, name: &str) -> String {
    format!("{}s/{name}", kind.singular_name())
}

pub(super) fn parse_resource_variable(variable: &str) -> Option<(ResourceKind, &str)> {
    let (collection, name) = variable.split_once("s/")?;
    RESOURCE_KINDS
        .into_iter()
        .find(|kind| kind.singular_name() == collection)
        .map(|kind| (kind, name))
}

#[derive(Clone)]
enum Token<'a> {
    Dollar,
    Fill(usize),
    Variable(&'a str),
}

fn parse_token<'a>(input: &mut &'a str) -> ParseResult<Token<'a>> {
    let fill = delimited("fill(", dec_uint, ')').map(Token::Fill);
    alt(('$'.value(Token::Dollar), fill, parse_variable.map(Token::Variable))).parse_next(input)
}

fn parse_variable<'a>(input: &mut &'a str) -> ParseResult<&'a str> {
    let collection = alt(("topics/", "subscriptions/", "snapshots/", "schemas/"));
    (opt(collection), parse_identifier, opt(preceded('.', parse_identifier)))
        .take()
        .parse_next(input)
}

fn parse_identifier<'a>(input: &mut &'a str) -> ParseResult<&'a str> {
    let remaining = take_while(0.., |character: char| {
        character.is_ascii_alphanumeric() || "_-".contains(character)
    });
    (one_of(|character: char| character.is_ascii_alphabetic()), remaining).take().parse_next(input)
}

/// Inserts padding at `offset`, so that the text after the last `/` is `length` bytes long.
fn pad_resource_id(
    text: &mut String,
    offset: usize,
    length: usize,
    padding_text: &str,
) -> Result<(), String> {
    if length > MAX_FILL_BYTES {
        return Err(format!("`$fill({length})` exceeds the limit of {MAX_FILL_BYTES} bytes"));
    }
    let padding_length = length.saturating_sub(text.rsplit('/').next().map_or(0, str::len));
    text.insert_str(offset, &padding_text.chars().cycle().take(padding_length).collect::<String>());
    Ok(())
}

enum TimeOffset {
    Add(Duration),
    Subtract(Duration),
}

/// Parses `$time + 1s` and `$time - 1s`.
fn parse_time_offset(text: &str) -> Option<(&str, TimeOffset)> {
    let mut remaining = text.strip_prefix('$')?;
    let name = parse_variable(&mut remaining).ok()?;
    let (sign, duration) = remaining.split_at_checked(3)?;
    let Time(duration) = duration.parse::<Time>().ok()?;
    match sign {
        " + " => Some((name, TimeOffset::Add(duration))),
        " - " => Some((name, TimeOffset::Subtract(duration))),
        _ => None,
    }
}

impl TimeOffset {
    fn apply_to(self, text: &str) -> Result<String, String> {
        let timestamp: jiff::Timestamp =
            text.parse().map_err(|_| format!("{text:?} is not a timestamp"))?;
        let shifted = match self {
            Self::Add(duration) => timestamp.checked_add(duration),
            Self::Subtract(duration) => timestamp.checked_sub(duration),
        };
        shifted.map(|time| time.to_string()).map_err(|error| error.to_string())
    }
}
