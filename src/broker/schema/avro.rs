//! An Avro schema, reduced to what determines whether data is valid.
//!
//! `apache_avro` only parses the definition. It has no decoder for Avro's JSON encoding, and its
//! binary decoder is recursive, with a process-wide depth limit.

use std::error::Error;

use apache_avro::{
    Schema,
    schema::{DecimalSchema, InnerDecimalSchema, NamespaceRef, UuidSchema},
    schema_compatibility::SchemaCompatibility,
};
use foldhash::HashMap;

/// An index into [`AvroSchema::types`], through which a type can contain itself.
pub type TypeIndex = usize;
pub const ROOT_TYPE: TypeIndex = 0;

#[derive(Default)]
pub struct AvroSchema {
    pub types: Vec<AvroType>,
    index_by_name: HashMap<String, TypeIndex>,
}

pub struct AvroType {
    /// The name that selects this type in a union: a full name, or a keyword such as `string`.
    pub name: String,
    pub kind: Kind,
}

/// A logical type has the kind of its underlying type.
pub enum Kind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum(Vec<String>),
    Array(TypeIndex),
    Map(TypeIndex),
    Union(Vec<TypeIndex>),
    Record(Vec<Field>),
}

pub struct Field {
    pub name: String,
    pub type_index: TypeIndex,
    pub has_default: bool,
}

/// Checks that data written with either definition can be read with the other.
pub fn check_compatibility(first: &str, second: &str) -> Result<(), Box<dyn Error>> {
    SchemaCompatibility::mutual_read(&Schema::parse_str(first)?, &Schema::parse_str(second)?)?;
    Ok(())
}

impl AvroSchema {
    pub fn parse(definition: &str) -> Result<Self, Box<dyn Error>> {
        let mut schema = Self::default();
        schema.add_type(&Schema::parse_str(definition)?, None)?;
        Ok(schema)
    }

    fn add_type(&mut self, schema: &Schema, namespace: NamespaceRef) -> Result<TypeIndex, String> {
        let full_name = schema.name().map(|name| name.fully_qualified_name(namespace));
        let name = full_name.as_ref().map(|name| name.fullname(None));
        if let (Schema::Ref { .. }, Some(name)) = (schema, &name) {
            let index = self.index_by_name.get(name).copied();
            return index.ok_or_else(|| format!("type {name} is not defined"));
        }
        // The index is reserved first, because the type's fields may refer to it.
        let index = self.types.len();
        self.types.push(AvroType { name: String::new(), kind: Kind::Null });
        self.index_by_name.extend(name.clone().map(|name| (name, index)));
        let namespace = full_name.as_ref().map_or(namespace, |name| name.namespace());
        let (keyword, kind) = self.convert_kind(schema, namespace)?;
        self.types[index] = AvroType { name: name.unwrap_or_else(|| keyword.into()), kind };
        Ok(index)
    }

    /// Returns the kind and its keyword.
    fn convert_kind(
        &mut self,
        schema: &Schema,
        namespace: NamespaceRef,
    ) -> Result<(&'static str, Kind), String> {
        Ok(match schema {
            Schema::Null => ("null", Kind::Null),
            Schema::Boolean => ("boolean", Kind::Boolean),
            Schema::Int | Schema::Date | Schema::TimeMillis => ("int", Kind::Int),
            Schema::Long
            | Schema::TimeMicros
            | Schema::TimestampMillis
            | Schema::TimestampMicros
            | Schema::TimestampNanos
            | Schema::LocalTimestampMillis
            | Schema::LocalTimestampMicros
            | Schema::LocalTimestampNanos => ("long", Kind::Long),
            Schema::Float => ("float", Kind::Float),
            Schema::Double => ("double", Kind::Double),
            Schema::Bytes
            | Schema::BigDecimal
            | Schema::Uuid(UuidSchema::Bytes)
            | Schema::Decimal(DecimalSchema { inner: InnerDecimalSchema::Bytes, .. }) => {
                ("bytes", Kind::Bytes)
            }
            Schema::String | Schema::Uuid(UuidSchema::String) => ("string", Kind::String),
            Schema::Fixed(fixed)
            | Schema::Duration(fixed)
            | Schema::Uuid(UuidSchema::Fixed(fixed))
            | Schema::Decimal(DecimalSchema { inner: InnerDecimalSchema::Fixed(fixed), .. }) => {
                ("fixed", Kind::Fixed(fixed.size))
            }
            Schema::Enum(enumeration) => ("enum", Kind::Enum(enumeration.symbols.clone())),
            Schema::Array(array) => ("array", Kind::Array(self.add_type(&array.items, namespace)?)),
            Schema::Map(map) => ("map", Kind::Map(self.add_type(&map.types, namespace)?)),
            Schema::Union(union) => {
                let branches =
                    union.variants().iter().map(|branch| self.add_type(branch, namespace));
                ("union", Kind::Union(branches.collect::<Result<_, _>>()?))
            }
            Schema::Record(record) => {
                let mut fields = Vec::new();
                for field in &record.fields {
                    fields.push(Field {
                        name: field.name.clone(),
                        type_index: self.add_type(&field.schema, namespace)?,
                        has_default: field.default.is_some(),
                    });
                }
                ("record", Kind::Record(fields))
            }
            Schema::Ref { name } => return Err(format!("type {name} is not defined")),
        })
    }
}
