//! Types that serde's data model cannot express. The tree's deserializer recognizes them by their
//! serde names, which start with `$`.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

/// A scalar (`Short`), or a map or list (`Long`).
///
/// Unlike an untagged enum, the node type selects the variant, so a nested error keeps its message.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename = "$either")]
#[schemars(untagged, inline, description = "")]
pub enum Either<Short, Long> {
    Short(Short),
    Long(Long),
}

/// A list, or a single item.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename = "$one-or-many")]
#[schemars(untagged, inline, description = "")]
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> From<OneOrMany<T>> for Vec<T> {
    fn from(value: OneOrMany<T>) -> Self {
        match value {
            OneOrMany::One(item) => vec![item],
            OneOrMany::Many(items) => items,
        }
    }
}

/// A value with its line number and source text.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename = "$located")]
pub struct Located<T> {
    /// 0 if the value came from `--set`.
    pub line: u64,
    /// The source text, formatted on one line.
    pub text: String,
    pub value: T,
}

/// A string, both before and after the substitution of environment variables.
#[derive(Clone, Deserialize)]
#[serde(rename = "$text-with-source")]
pub struct TextWithSource {
    pub unexpanded: String,
    pub expanded: String,
    pub environment_values: Vec<String>,
}

impl JsonSchema for TextWithSource {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

impl<T: JsonSchema> JsonSchema for Located<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}
