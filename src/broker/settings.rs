//! Validates the settings that delivery does not read. One that would change what is delivered is
//! rejected as UNIMPLEMENTED, so that none is silently ignored.

use std::collections::BTreeMap;

use super::validation::{build_status, require};
use crate::protocol::{
    Code, Status,
    limits::{MAX_LABEL_CHARACTERS, MAX_LABELS},
    proto,
};

/// Also clears the fields that are input only or output only.
pub fn normalize_topic(topic: &mut proto::Topic) -> Result<(), Status> {
    validate_labels(&topic.labels)?;
    validate_kms_key_name(&topic.kms_key_name)?;
    if let Some(policy) = &topic.message_storage_policy {
        require!(
            !policy.allowed_persistence_regions.is_empty(),
            "message_storage_policy.allowed_persistence_regions must have at least one region"
        );
    }
    reject_enabled_transforms(&topic.message_transforms)?;
    let ingestion = topic.ingestion_data_source_settings.as_ref();
    if ingestion.is_some_and(|settings| settings.source.is_some()) {
        return Err(build_unimplemented_error("ingestion_data_source_settings"));
    }
    topic.tags.clear();
    topic.satisfies_pzs = false;
    topic.set_state(proto::topic::State::Unspecified);
    Ok(())
}

/// Also clears the fields that are input only or output only.
pub fn normalize_subscription(subscription: &mut proto::Subscription) -> Result<(), Status> {
    validate_labels(&subscription.labels)?;
    let is_push = subscription.push_config.iter().any(|config| !config.push_endpoint.is_empty());
    // Clients send an empty export config to mean none.
    let exports = [
        ("bigquery_config", is_non_empty(subscription.bigquery_config.take())),
        ("cloud_storage_config", is_non_empty(subscription.cloud_storage_config.take())),
        ("bigtable_config", is_non_empty(subscription.bigtable_config.take())),
    ];
    let export_fields: Vec<_> =
        exports.into_iter().filter_map(|(field, is_set)| is_set.then_some(field)).collect();
    require!(
        export_fields.len() + usize::from(is_push) <= 1,
        "at most one of push_config, bigquery_config, cloud_storage_config and bigtable_config \
         may be set"
    );
    if let Some(field) = export_fields.first() {
        return Err(build_unimplemented_error(field));
    }
    reject_enabled_transforms(&subscription.message_transforms)?;
    subscription.tags.clear();
    subscription.analytics_hub_subscription_info = None;
    Ok(())
}

pub fn validate_labels(labels: &BTreeMap<String, String>) -> Result<(), Status> {
    let label_count = labels.len();
    require!(
        label_count <= MAX_LABELS,
        "labels has {label_count} items; the limit is {MAX_LABELS}"
    );
    for (key, value) in labels {
        require!(
            key.starts_with(is_label_letter),
            "label key {key:?} must start with a lowercase letter"
        );
        validate_label_text("key", key)?;
        validate_label_text("value", value)?;
    }
    Ok(())
}

fn validate_label_text(part: &str, text: &str) -> Result<(), Status> {
    let length = text.chars().count();
    require!(
        length <= MAX_LABEL_CHARACTERS,
        "a label {part} has {length} characters; the limit is {MAX_LABEL_CHARACTERS}: {text:?}"
    );
    require!(
        text.chars().all(|c| is_label_letter(c) || c.is_numeric() || c == '_' || c == '-'),
        "label {part} {text:?} may contain only lowercase letters, digits, _ and -"
    );
    Ok(())
}

/// Includes the letters of scripts that have no case.
fn is_label_letter(character: char) -> bool {
    character.is_alphabetic() && !character.is_uppercase()
}

fn validate_kms_key_name(name: &str) -> Result<(), Status> {
    let segments: Vec<_> = name.split('/').collect();
    let is_well_formed = !segments.contains(&"")
        && matches!(segments[..], ["projects", _, "locations", _, "keyRings", _, "cryptoKeys", _]);
    require!(
        name.is_empty() || is_well_formed,
        "kms_key_name must have the form projects/P/locations/L/keyRings/R/cryptoKeys/K: {name:?}"
    );
    Ok(())
}

fn reject_enabled_transforms(transforms: &[proto::MessageTransform]) -> Result<(), Status> {
    if transforms.iter().any(|transform| !transform.disabled) {
        return Err(build_unimplemented_error("message_transforms"));
    }
    Ok(())
}

fn is_non_empty<M: Default + PartialEq>(message: Option<M>) -> bool {
    message.is_some_and(|message| message != M::default())
}

pub fn build_unimplemented_error(field: &str) -> Status {
    build_status(Code::Unimplemented, &format!("the reference broker does not implement {field}"))
}
