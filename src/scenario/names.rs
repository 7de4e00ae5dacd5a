//! Validation of the names in a scenario.

use super::{limits, suggestions::quote_text, validation_error::ValidationError};
use crate::protocol::names::{self, ID_LENGTH};

/// Validates the name of a scenario or publisher, which is never sent to the target.
pub(super) fn validate_label(name: &str) -> Result<(), ValidationError> {
    if name.trim().is_empty() || name.len() > limits::MAX_NAME_BYTES {
        return Err(ValidationError::new(format!(
            "a name must be non-blank and at most {} bytes long, found {}",
            limits::MAX_NAME_BYTES,
            quote_text(name)
        )));
    }
    Ok(())
}

/// Validates the name of a topic or subscription against Pub/Sub's rules for resource ids.
pub(super) fn validate_resource_name(name: &str) -> Result<(), ValidationError> {
    // Every name is prefixed with the run id, so the minimum length does not apply.
    let padded = format!("{name:_<width$}", width = ID_LENGTH.start());
    names::check_id(&padded).map_err(|rule| {
        ValidationError::new(format!("the Pub/Sub resource name {} {rule}", quote_text(name)))
    })
}
