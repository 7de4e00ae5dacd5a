//! Validates and looks up resource names.

use std::{collections::BTreeMap, sync::Arc};

use super::validation::{build_invalid_argument, build_status};
use crate::protocol::{
    Code, Status,
    names::{ResourceKind, check_id},
};

/// A full name, such as `projects/p/topics/orders`.
pub type ResourceName = Arc<str>;

pub fn get_resource<'a, T>(
    kind: ResourceKind,
    name: &str,
    resources: &'a mut BTreeMap<ResourceName, T>,
) -> Result<&'a mut T, Status> {
    resources.get_mut(name).ok_or_else(|| build_lookup_error(kind, name))
}

/// Returns INVALID_ARGUMENT if `name` is malformed, and NOT_FOUND otherwise.
pub fn build_lookup_error(kind: ResourceKind, name: &str) -> Status {
    match validate_name(kind, name) {
        Ok(()) => {
            build_status(Code::NotFound, &format!("{} {name} does not exist", kind.singular_name()))
        }
        Err(status) => status,
    }
}

/// Checks that `name` is well-formed and not a key of `resources`.
pub fn validate_new_name<T>(
    kind: ResourceKind,
    name: &str,
    resources: &BTreeMap<ResourceName, T>,
) -> Result<ResourceName, Status> {
    validate_name(kind, name)?;
    if resources.contains_key(name) {
        return Err(build_status(Code::AlreadyExists, &format!("{name} already exists")));
    }
    Ok(name.into())
}

fn validate_name(kind: ResourceKind, name: &str) -> Result<(), Status> {
    let build_error = |rule: String| {
        build_invalid_argument(&format!("{} name {rule}: {name:?}", kind.singular_name()))
    };
    let Some((_, id)) = kind.parse_full_name(name) else {
        return Err(build_error(format!(
            "must have the form {}",
            kind.format_full_name("PROJECT", "ID")
        )));
    };
    check_id(id).map_err(|rule| build_error(rule.to_string()))
}
