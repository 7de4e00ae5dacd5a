//! The interface that every check implements.

use serde::{Serialize, de::DeserializeOwned};

use super::{
    conclusion::Finding, config::CheckConfig, delivery_tracker::DeliveryTracker,
    summary::DeliverySummary,
};
use crate::{clock::Time, history::Event};

/// One check. Its serialized fields are stored in `shard.jsonl`, so state that is needed only
/// during the run is marked `#[serde(skip)]` and is resolved at [`Event::RunEnd`].
pub trait Rule: Sized + Serialize + DeserializeOwned {
    /// Returns `None` if the check does not apply to the subscription.
    fn from_config(config: &CheckConfig) -> Option<Self>;

    /// Reads one event. `tracker` has classified the event's messages, but its unacked messages are
    /// still those from before the event.
    fn observe_batch(&mut self, time: Time, event: &Event<'_>, tracker: &DeliveryTracker);

    /// Adds the final state of another replica or shard.
    fn merge_state(&mut self, other: Self);

    fn build_result(&self, summary: &DeliverySummary) -> Finding;

    /// The violations that are already certain, for the progress display.
    fn violation_count(&self) -> u64 {
        0
    }
}
