//! Parses text into a tree. The YAML library resolves anchors and merges.

use std::{fmt, ops::Range};

use indexmap::IndexMap;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{Location, NonFiniteFloatPolicy, Spanned};

use super::{
    environment::{Substitution, VariableLookup, expand_variables},
    node::{Node, Origin, Value},
    syntax_error::SyntaxError,
};
use crate::scenario::{limits, suggestions::quote_text};

pub fn parse_tree(source: &str, lookup: VariableLookup) -> Result<Node, SyntaxError> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: limits::MAX_NESTING_DEPTH,
            max_nodes: limits::MAX_NODES,
            max_events: 3 * limits::MAX_NODES,
            max_aliases: limits::MAX_ALIASES,
            max_anchors: limits::MAX_ALIASES,
            max_merge_keys: limits::MAX_ALIASES,
            // A valid scenario may merge one anchor into a thousand subscriptions.
            enforce_alias_anchor_ratio: false,
        },
        emit_comments: false,
        null_as_string: true,
        reject_unsupported_tags: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
    };
    let documents: Vec<Spanned<RawValue>> =
        serde_saphyr::from_multiple_with_options(source, options)
            .map_err(|error| SyntaxError::from_library_error(&error, source))?;
    let mut documents = documents.into_iter();
    let Some(document) = documents.next() else {
        return Err(SyntaxError { message: "the YAML document is empty".into(), span: None });
    };
    if let Some(second_document) = documents.next() {
        return Err(SyntaxError {
            message: "a second document starts here; a file must contain one scenario".into(),
            span: Some(to_byte_range(second_document.defined)),
        });
    }
    TreeBuilder { source, lookup }.build_node(document, None)
}

fn to_byte_range(location: Location) -> Range<usize> {
    let start = location.span().byte_offset().unwrap_or(0) as usize;
    start..start + location.span().byte_len().unwrap_or(0) as usize
}

struct TreeBuilder<'a> {
    source: &'a str,
    lookup: VariableLookup<'a>,
}

impl TreeBuilder<'_> {
    fn build_node(
        &self,
        raw: Spanned<RawValue>,
        key: Option<Location>,
    ) -> Result<Node, SyntaxError> {
        let span = to_byte_range(raw.defined);
        let source_text = self.source.get(span.clone()).unwrap_or_default();
        let mut substitution = None;
        let value = match raw.value {
            // The span of an omitted value is that of an adjacent token.
            RawValue::Null if !matches!(source_text, "~" | "null" | "Null" | "NULL") => {
                Value::Plain("".into())
            }
            RawValue::Null | RawValue::Plain => Value::Plain(source_text.into()),
            RawValue::Text(text) => {
                let (expanded, text_substitution) = self.expand_text(&text, &span)?;
                substitution = text_substitution.map(Into::into);
                Value::Text(expanded.into())
            }
            RawValue::List(items) => {
                let nodes = items.into_iter().map(|item| self.build_node(item, None));
                Value::List(nodes.collect::<Result<_, _>>()?)
            }
            RawValue::Map(entries) => self.build_map(entries)?,
        };
        let key = key.unwrap_or(raw.defined);
        let origin = Origin::File { line: key.line(), key: to_byte_range(key), value: span };
        Ok(Node { substitution, ..Node::new(value, origin) })
    }

    fn build_map(
        &self,
        entries: Vec<(Spanned<String>, Spanned<RawValue>)>,
    ) -> Result<Value, SyntaxError> {
        let mut map = IndexMap::with_capacity(entries.len());
        for (key, raw) in entries {
            let span = to_byte_range(key.defined);
            let (name, substitution) = self.expand_text(&key.value, &span)?;
            let mut node = self.build_node(raw, Some(key.defined))?;
            node.unexpanded_key = substitution.map(|substitution| substitution.unexpanded.into());
            if map.insert(name.into(), node).is_some() {
                let message = format!("duplicate key {}", quote_text(&key.value));
                return Err(SyntaxError { message, span: Some(span) });
            }
        }
        Ok(Value::Map(map))
    }

    fn expand_text(
        &self,
        text: &str,
        span: &Range<usize>,
    ) -> Result<(String, Option<Substitution>), SyntaxError> {
        expand_variables(text, self.lookup)
            .map_err(|message| SyntaxError { message, span: Some(span.clone()) })
    }
}

/// A value as the YAML library produces it.
enum RawValue {
    Null,
    /// A boolean or number, whose text is taken from the source.
    Plain,
    Text(String),
    List(Vec<Spanned<RawValue>>),
    Map(Vec<(Spanned<String>, Spanned<RawValue>)>),
}

impl<'de> Deserialize<'de> for RawValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawValueVisitor)
    }
}

struct RawValueVisitor;

macro_rules! visit_plain {
    ($($visit:ident($type:ty)),*) => {$(
        fn $visit<E>(self, _: $type) -> Result<RawValue, E> {
            Ok(RawValue::Plain)
        }
    )*};
}

impl<'de> Visitor<'de> for RawValueVisitor {
    type Value = RawValue;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a list or a map")
    }

    visit_plain!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128),
        visit_f64(f64)
    );

    fn visit_unit<E>(self) -> Result<RawValue, E> {
        Ok(RawValue::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<RawValue, E> {
        Ok(RawValue::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<RawValue, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(RawValue::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<RawValue, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(RawValue::Map)
    }
}
