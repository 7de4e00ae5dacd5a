//! The messages that were acked in the current and the previous period of a few seconds. A message
//! that is redelivered later than that was not already in transit, so the target ignored its ack.

use super::{config::CheckConfig, sequence_set::MessageSet};
use crate::{
    clock::Time,
    message::{IdentifiedDelivery, MessageIdentity},
};

#[derive(Debug, Default)]
pub struct RecentAcks {
    /// `None` until recording starts, so that a run which never needs it has no overhead.
    period_end: Option<Time>,
    current: MessageSet,
    /// `None` if the previous period was not recorded.
    previous: Option<MessageSet>,
}

impl RecentAcks {
    pub fn is_recording(&self) -> bool {
        self.period_end.is_some()
    }

    /// Once called, it must be called at every tick, to start the next period.
    pub fn start_recording(&mut self, now: Time, config: &CheckConfig) {
        if self.period_end.is_some_and(|period_end| now < period_end) {
            return;
        }
        if self.is_recording() {
            self.previous = Some(std::mem::take(&mut self.current));
        }
        let period = config.lease_tolerance() + config.min_backoff().unwrap_or_default() / 2;
        self.period_end = Some(now + period);
    }

    pub fn insert_all<'a>(&mut self, deliveries: impl Iterator<Item = &'a IdentifiedDelivery>) {
        if self.is_recording() {
            for delivery in deliveries {
                self.current.insert(delivery.identity);
            }
        }
    }

    pub fn may_contain(&self, identity: MessageIdentity) -> bool {
        self.current.contains(identity)
            || self.previous.as_ref().is_none_or(|previous| previous.contains(identity))
    }
}
