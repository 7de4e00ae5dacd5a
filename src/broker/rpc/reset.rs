//! Creates the start-up resources, and restores them for `POST /reset`.

use super::consume::build_reset_error;
use crate::{
    broker::{state::Broker, time::Time, validation::build_status},
    protocol::{Status, proto},
};

/// The resources that exist when the broker starts.
#[derive(Debug, Clone, Default)]
pub struct InitialResources {
    pub topics: Vec<proto::Topic>,
    pub subscriptions: Vec<proto::Subscription>,
}

impl Broker {
    /// Ends every consumer, deletes every resource and message, and creates `resources`.
    pub fn reset_to(&mut self, resources: &InitialResources, now: Time) -> Result<(), Status> {
        for subscription in self.subscriptions.values_mut() {
            subscription.terminate_consumers(&build_reset_error());
        }
        self.clear();
        for topic in &resources.topics {
            self.create_topic(topic.clone(), now)
                .map_err(|status| prefix_error(&topic.name, &status))?;
        }
        for subscription in &resources.subscriptions {
            self.create_subscription(subscription.clone(), now)
                .map_err(|status| prefix_error(&subscription.name, &status))?;
        }
        Ok(())
    }
}

fn prefix_error(resource_name: &str, status: &Status) -> Status {
    build_status(status.code, &format!("cannot create {resource_name}: {}", status.message))
}
