//! Parses schema definitions and validates message data against them.

mod avro;
mod avro_binary;
mod avro_json;
mod protobuf;
#[cfg(test)]
mod tests;

use std::error::Error;

use prost_reflect::MessageDescriptor;

use self::avro::AvroSchema;
use super::{
    settings::build_unimplemented_error,
    validation::{build_invalid_argument, validate_size},
};
use crate::protocol::{
    Status,
    limits::MAX_SCHEMA_BYTES,
    proto::{Encoding, Schema, SchemaView, schema::Type},
};

pub struct SchemaRevision {
    pub schema: Schema,
    pub parsed_schema: ParsedSchema,
}

impl SchemaRevision {
    /// Omits the definition unless `view` is `Full`.
    pub fn to_proto(&self, view: SchemaView) -> Schema {
        let mut schema = self.schema.clone();
        if view != SchemaView::Full {
            schema.definition.clear();
        }
        schema
    }

    /// An Avro revision and its successor must each be able to read the other's data.
    pub fn validate_successor(&self, successor: &Schema) -> Result<(), Status> {
        let ParsedSchema::Avro(_) = ParsedSchema::parse(successor)? else { return Ok(()) };
        avro::check_compatibility(&self.schema.definition, &successor.definition).map_err(|error| {
            build_invalid_argument(&format!(
                "schema.definition is incompatible with revision {}: {error}",
                self.schema.revision_id
            ))
        })
    }
}

pub enum ParsedSchema {
    Avro(AvroSchema),
    Protobuf(MessageDescriptor),
}

impl ParsedSchema {
    pub fn parse(schema: &Schema) -> Result<Self, Status> {
        if schema.configuration.is_some() {
            return Err(build_unimplemented_error("compiled_proto_schema"));
        }
        validate_size("schema.definition", schema.definition.len(), MAX_SCHEMA_BYTES)?;
        let result = match schema.r#type() {
            Type::Avro => AvroSchema::parse(&schema.definition).map(Self::Avro),
            Type::ProtocolBuffer => {
                protobuf::parse_definition(&schema.definition).map(Self::Protobuf)
            }
            Type::Unspecified => Err("type must be AVRO or PROTOCOL_BUFFER".into()),
        };
        result.map_err(|error| build_invalid_argument(&format!("invalid schema: {error}")))
    }

    pub fn validate_data(&self, data: &[u8], encoding: Encoding) -> Result<(), Status> {
        self.decode_data(data, encoding).map_err(|error| {
            build_invalid_argument(&format!("data does not match the schema: {error}"))
        })
    }

    fn decode_data(&self, data: &[u8], encoding: Encoding) -> Result<(), Box<dyn Error>> {
        match (self, encoding) {
            (_, Encoding::Unspecified) => Err("encoding must be JSON or BINARY".into()),
            (Self::Avro(schema), Encoding::Binary) => Ok(avro_binary::validate_data(schema, data)?),
            (Self::Avro(schema), Encoding::Json) => Ok(avro_json::validate_data(schema, data)?),
            (Self::Protobuf(message), Encoding::Binary) => protobuf::validate_binary(message, data),
            (Self::Protobuf(message), Encoding::Json) => protobuf::validate_json(message, data),
        }
    }
}
