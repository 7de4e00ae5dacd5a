//! Applies the field mask of an Update call.

use prost_reflect::{DynamicMessage, ReflectMessage, Value};
use prost_types::FieldMask;

use crate::{
    broker::validation::require,
    protocol::{Code, Status, get_descriptor_pool},
};

/// Returns `current`, with the fields named by `mask` copied from `requested`.
pub fn apply_update_mask<M: prost::Message + Default>(
    type_name: &str,
    current: &M,
    requested: &M,
    mask: Option<FieldMask>,
    immutable_fields: &[&str],
) -> Result<M, Status> {
    let paths = mask.unwrap_or_default().paths;
    require!(!paths.is_empty(), "update_mask is empty; it must name at least one field");
    let build_internal_error =
        || Status::new(Code::Internal, format!("cannot convert {type_name} by reflection"));
    let mut updated = to_dynamic_message(type_name, current).ok_or_else(build_internal_error)?;
    let requested = to_dynamic_message(type_name, requested).ok_or_else(build_internal_error)?;
    for path in paths {
        let is_mutable = !immutable_fields.contains(&path.split('.').next().unwrap_or_default());
        require!(is_mutable, "update_mask names an immutable field of {type_name}: {path:?}");
        let is_known = copy_field(&path, &requested, &mut updated).is_some();
        require!(is_known, "update_mask names an unknown field of {type_name}: {path:?}");
    }
    updated.transcode_to().map_err(|_| build_internal_error())
}

fn to_dynamic_message(type_name: &str, message: &impl prost::Message) -> Option<DynamicMessage> {
    let descriptor =
        get_descriptor_pool().get_message_by_name(&format!("google.pubsub.v1.{type_name}"))?;
    DynamicMessage::decode(descriptor, &*message.encode_to_vec()).ok()
}

/// Returns `None` if `path` does not name a field.
fn copy_field(path: &str, source: &DynamicMessage, target: &mut DynamicMessage) -> Option<()> {
    let (name, subpath) = match path.split_once('.') {
        Some((name, subpath)) => (name, Some(subpath)),
        None => (path, None),
    };
    let field = target.descriptor().get_field_by_name(name)?;
    let value = source.get_field(&field);
    match (subpath, &*value) {
        (Some(subpath), Value::Message(nested)) => {
            let mut updated = target.get_field(&field).as_message()?.clone();
            copy_field(subpath, nested, &mut updated)?;
            // Clearing every subfield of a message that the request omits removes the message.
            if source.has_field(&field) || updated.fields().next().is_some() {
                target.set_field(&field, Value::Message(updated));
            } else {
                target.clear_field(&field);
            }
        }
        (Some(_), _) => return None,
        (None, value) if source.has_field(&field) => target.set_field(&field, value.clone()),
        (None, _) => target.clear_field(&field),
    }
    Some(())
}
