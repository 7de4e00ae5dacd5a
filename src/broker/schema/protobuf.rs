//! Protocol Buffers schemas.

use std::error::Error;

use prost_reflect::{
    Cardinality, DescriptorPool, DynamicMessage, MessageDescriptor, ReflectMessage, Value,
};

pub fn parse_definition(definition: &str) -> Result<MessageDescriptor, Box<dyn Error>> {
    let file = protox::file::File::from_source("schema.proto", definition)?;
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_proto(file.file_descriptor_proto().clone())?;
    let top_level = pool.all_messages().filter(|message| message.parent_message().is_none());
    match <[_; 1]>::try_from(Vec::from_iter(top_level)) {
        Ok([message]) => Ok(message),
        Err(_) => Err("the definition must have exactly one top-level message".into()),
    }
}

pub fn validate_binary(descriptor: &MessageDescriptor, data: &[u8]) -> Result<(), Box<dyn Error>> {
    let message = DynamicMessage::decode(descriptor.clone(), data)?;
    Ok(check_required_fields(&Value::Message(message))?)
}

pub fn validate_json(descriptor: &MessageDescriptor, data: &[u8]) -> Result<(), Box<dyn Error>> {
    let json: serde_json::Value = serde_json::from_slice(data)?;
    let message = DynamicMessage::deserialize(descriptor.clone(), json)?;
    Ok(check_required_fields(&Value::Message(message))?)
}

/// `prost_reflect` does not enforce proto2's `required`. Its decoders limit the nesting depth.
fn check_required_fields(value: &Value) -> Result<(), String> {
    match value {
        Value::Message(message) => {
            for field in message.descriptor().fields() {
                if field.cardinality() == Cardinality::Required && !message.has_field(&field) {
                    return Err(format!("required field {} is missing", field.full_name()));
                }
            }
            message.fields().try_for_each(|(_, value)| check_required_fields(value))
        }
        Value::List(items) => items.iter().try_for_each(check_required_fields),
        Value::Map(entries) => entries.values().try_for_each(check_required_fields),
        _ => Ok(()),
    }
}
