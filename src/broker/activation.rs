//! Activations: the occasions on which a defect changed what the broker did. They are the ground
//! truth against which the simulation measures the checks.

use std::sync::Arc;

use super::{defect::Defect, resource::ResourceName};

#[derive(Debug, Clone)]
pub struct Activation {
    pub defect: Defect,
    /// `None` for a defect in Publish, which affects every subscription of the topic.
    pub subscription: Option<ResourceName>,
    /// `None` if the defect affected the whole subscription.
    pub message_id: Option<u64>,
}

/// Receives each activation of a defect that a load run can detect.
#[derive(Clone)]
pub struct ActivationLog(pub Arc<dyn Fn(Activation) + Send + Sync>);

/// Writes to the log of `-vv`.
impl Default for ActivationLog {
    fn default() -> Self {
        Self(Arc::new(|Activation { defect, subscription, message_id }| {
            let subscription = subscription.as_deref();
            tracing::trace!(%defect, subscription, message_id, "defect activated");
        }))
    }
}

impl ActivationLog {
    pub fn record_activation(&self, activation: Activation) {
        (self.0)(activation);
    }
}
