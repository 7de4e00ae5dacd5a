//! A message that has been delivered, but neither acked nor dead-lettered.

use crate::{
    check::violations::build_entry, clock::Time, history::DeliveryContext, outcome::TimelineEntry,
};

#[derive(Debug, Clone, Copy)]
pub struct UnackedMessage {
    /// `None` if another shard published the message.
    pub scheduled_at: Option<Time>,
    pub first_received_at: Time,
    pub last_delivery: DeliveryContext,
    pub delivery_count: u32,
    /// The delivery attempt that the target reported with the last delivery.
    pub reported_attempt: u32,
    /// The target delivered it while a consumer still held it, so two leases may exist.
    pub is_duplicated: bool,
    /// The consumers nack every delivery.
    pub is_poison: bool,
    pub state: LeaseState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeaseState {
    Held,
    Nacked(Time),
    /// No consumer extends the lease, which expires at about this time.
    Expiring(Time),
}

impl UnackedMessage {
    pub fn build_timeline(&self) -> Vec<TimelineEntry> {
        let mut timeline =
            Vec::from_iter(self.scheduled_at.map(|time| build_entry(time, "scheduled")));
        timeline.push(build_entry(self.first_received_at, "first delivered"));
        if self.delivery_count > 1 {
            let description = format!("delivery {}, the last", self.delivery_count);
            timeline.push(build_entry(self.last_delivery.received_at, description));
        }
        timeline.extend(match self.state {
            LeaseState::Held => None,
            LeaseState::Nacked(time) => Some(build_entry(time, "nacked")),
            LeaseState::Expiring(time) => Some(build_entry(time, "lease expired without an ack")),
        });
        timeline
    }
}
