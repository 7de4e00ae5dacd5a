//! A serde deserializer for the tree. Each scalar is parsed as the type that its field requests.

use serde::{
    Deserializer,
    de::{
        DeserializeSeed, EnumAccess, Error as _, IntoDeserializer, MapAccess, SeqAccess,
        VariantAccess, Visitor,
    },
    forward_to_deserialize_any,
};

use super::node::{Node, Origin, Value};
use crate::scenario::{
    suggestions::{normalize_name, quote_text},
    units,
    validation_error::{KeyContext, ValidationError},
};

impl Node {
    fn build_type_error(&self, expected: &str) -> ValidationError {
        let actual = match &self.value {
            Value::List(_) => "a list".into(),
            Value::Map(_) => "a map".into(),
            Value::Plain(text) if text.is_empty() => "no value".into(),
            Value::Plain(text) | Value::Text(text) => quote_text(text),
        };
        ValidationError::new(format!("expected {expected}, found {actual}"))
    }

    fn require_scalar(&self) -> Result<&str, ValidationError> {
        self.text().ok_or_else(|| {
            self.build_type_error("a scalar (put text with braces or colons in quotes)")
        })
    }

    /// Creates a scalar with the same origin as this node.
    fn create_scalar(&self, text: &str) -> Self {
        Self::new(Value::Plain(text.into()), self.origin.clone())
    }

    /// Deserializes a [`Located`](super::Located).
    fn deserialize_located<'de, V: Visitor<'de>>(
        &self,
        visitor: V,
    ) -> Result<V::Value, ValidationError> {
        let line = if let Origin::File { line, .. } = self.origin { line } else { 0 };
        let line = self.create_scalar(&line.to_string());
        let text = self.create_scalar(&self.to_string());
        visit_fields([&line, &text, self], visitor)
    }

    /// Deserializes a [`TextWithSource`](super::TextWithSource).
    fn deserialize_text_with_source<'de, V: Visitor<'de>>(
        &self,
        visitor: V,
    ) -> Result<V::Value, ValidationError> {
        let expanded = self.require_scalar()?;
        let unexpanded = self.create_scalar(self.unexpanded_text().unwrap_or(expanded));
        let values = self.substitution.iter().flat_map(|substitution| &substitution.values);
        let values = Value::List(values.map(|value| self.create_scalar(value)).collect());
        visit_fields([&unexpanded, self, &Self::new(values, self.origin.clone())], visitor)
    }
}

/// Passes `fields` as the fields of a struct, without adding keys to an error's path.
fn visit_fields<'de, V: Visitor<'de>>(
    fields: [&Node; 3],
    visitor: V,
) -> Result<V::Value, ValidationError> {
    visitor.visit_seq(ListAccess(fields.into_iter().map(|field| (None, field))))
}

macro_rules! deserialize_integer {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValidationError> {
            let text = self.require_scalar()?;
            match text.parse() {
                Ok(signed) => visitor.visit_i64(signed),
                Err(_) => visitor.visit_u64(units::parse_integer(text).map_err(ValidationError::new)?),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for &Node {
    type Error = ValidationError;

    /// Infers a number or boolean only if formatting it reproduces the text, so `1.10` stays text.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValidationError> {
        match &self.value {
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
            Value::Text(text) => visitor.visit_str(text),
            Value::Plain(_) if self.is_null() => visitor.visit_unit(),
            Value::Plain(text) => match (text.parse(), text.parse::<serde_json::Number>()) {
                (Ok(boolean), _) => visitor.visit_bool(boolean),
                (_, Ok(number)) if number.to_string() == **text => {
                    number.deserialize_any(visitor).map_err(ValidationError::new)
                }
                _ => visitor.visit_str(text),
            },
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValidationError> {
        let boolean = self.text().and_then(units::parse_boolean);
        visitor.visit_bool(boolean.ok_or_else(|| self.build_type_error("true or false"))?)
    }

    deserialize_integer!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    deserialize_integer!(deserialize_i32 deserialize_i64);

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValidationError> {
        visitor.visit_str(self.require_scalar()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValidationError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValidationError> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, ValidationError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValidationError> {
        let items = match &self.value {
            Value::List(items) => &items[..],
            _ if self.is_null() => &[],
            _ => return Err(self.build_type_error("a list, with `- ` before each item")),
        };
        visitor.visit_seq(ListAccess(
            items.iter().enumerate().map(|(index, item)| (Some(index), item)),
        ))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValidationError> {
        if !self.is_map_or_null() {
            return Err(self.build_type_error("a map of `name: value` entries"));
        }
        visitor.visit_map(EntryAccess { remaining: self.entries(), current: None })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ValidationError> {
        match name {
            "$located" => return self.deserialize_located(visitor),
            "$text-with-source" => return self.deserialize_text_with_source(visitor),
            _ => {}
        }
        if !self.is_map_or_null() {
            return Err(self.build_type_error(&format!("a map (keys: {})", keys.join(", "))));
        }
        // A valid key with a null value is treated as absent. An unknown key is still an error.
        let remaining =
            self.entries().filter(|(key, node)| !(node.is_null() && keys.contains(key)));
        visitor.visit_map(EntryAccess { remaining, current: None })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ValidationError> {
        let wrapper_variant_index = match name {
            "$either" => Some(usize::from(self.text().is_none())),
            "$one-or-many" => Some(usize::from(matches!(self.value, Value::List(_)))),
            _ => None,
        };
        if let Some(index) = wrapper_variant_index {
            return visitor.visit_enum(Variant { name: variants[index], key: None, body: self });
        }
        if let Some(text) = self.text() {
            let name = find_variant(text, variants)?;
            return visitor.visit_enum(Variant { name, key: None, body: &self.create_scalar("") });
        }
        let mut entries = self.entries();
        let Some((key, body)) = entries.next() else {
            return Err(self.build_type_error(&format!("one of {}", variants.join(", "))));
        };
        if let Some((second_key, _)) = entries.next() {
            let message = format!(
                "a list item must have one key; indent {} under {}, or make it a separate item",
                quote_text(second_key),
                quote_text(key)
            );
            return Err(ValidationError::invalid_key(second_key, message));
        }
        let name = find_variant(key, variants)
            .map_err(|error| ValidationError::invalid_key(key, error))?;
        visitor.visit_enum(Variant { name, key: Some(key), body })
    }

    forward_to_deserialize_any! {
        i8 i16 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
        ignored_any
    }
}

fn find_variant(
    name: &str,
    variants: &'static [&'static str],
) -> Result<&'static str, ValidationError> {
    let variant = variants.iter().find(|variant| normalize_name(variant) == normalize_name(name));
    variant.copied().ok_or_else(|| ValidationError::unknown_variant(name, variants))
}

/// Prepends `key`, if there is one, to the path of an error.
fn add_parent_key<T>(
    key: Option<impl std::fmt::Display>,
    result: Result<T, ValidationError>,
) -> Result<T, ValidationError> {
    match key {
        Some(key) => result.with_parent(key),
        None => result,
    }
}

struct ListAccess<I>(I);

impl<'de, 'a, I: Iterator<Item = (Option<usize>, &'a Node)>> SeqAccess<'de> for ListAccess<I> {
    type Error = ValidationError;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, ValidationError> {
        self.0.next().map(|(index, item)| add_parent_key(index, seed.deserialize(item))).transpose()
    }
}

struct EntryAccess<'a, I> {
    remaining: I,
    current: Option<(&'a str, &'a Node)>,
}

impl<'de, 'a, I: Iterator<Item = (&'a str, &'a Node)>> MapAccess<'de> for EntryAccess<'a, I> {
    type Error = ValidationError;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, ValidationError> {
        self.current = self.remaining.next();
        let Some((key, _)) = self.current else { return Ok(None) };
        let result = seed.deserialize(key.into_deserializer());
        result
            .map(Some)
            .map_err(|error: ValidationError| ValidationError::invalid_key(key, error.message))
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<T::Value, ValidationError> {
        let (key, node) = self
            .current
            .ok_or_else(|| ValidationError::new("a map value was requested before its key"))?;
        seed.deserialize(node).with_parent(key)
    }
}

struct Variant<'a> {
    name: &'static str,
    key: Option<&'a str>,
    body: &'a Node,
}

impl<'de> EnumAccess<'de> for Variant<'_> {
    type Error = ValidationError;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(
        self,
        seed: V,
    ) -> Result<(V::Value, Self), ValidationError> {
        seed.deserialize(self.name.into_deserializer()).map(|variant| (variant, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_> {
    type Error = ValidationError;

    fn unit_variant(self) -> Result<(), ValidationError> {
        if self.body.is_null() {
            return Ok(());
        }
        add_parent_key(self.key, Err(self.body.build_type_error("no value")))
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(
        self,
        seed: T,
    ) -> Result<T::Value, ValidationError> {
        add_parent_key(self.key, seed.deserialize(self.body))
    }

    fn tuple_variant<V: Visitor<'de>>(
        self,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, ValidationError> {
        add_parent_key(self.key, self.body.deserialize_seq(visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ValidationError> {
        add_parent_key(self.key, self.body.deserialize_struct(self.name, keys, visitor))
    }
}
