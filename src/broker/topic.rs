//! The state of a topic.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use super::{defect_set::TopicCounters, message::Message, resource::ResourceName, time::Time};
use crate::protocol::proto;

#[derive(Default)]
pub struct Topic {
    pub config: proto::Topic,
    pub subscriptions: BTreeSet<ResourceName>,
    pub snapshots: BTreeSet<ResourceName>,
    /// Zero if the topic does not retain messages.
    pub retention: Duration,
    /// The messages published within `retention`, oldest first.
    pub retained_messages: VecDeque<Message>,
    pub counters: TopicCounters,
}

impl Topic {
    pub fn retain_messages(&mut self, messages: &[Message], now: Time) {
        if !self.retention.is_zero() {
            self.retained_messages.extend(messages.iter().cloned());
        }
        self.remove_expired_messages(now);
    }

    pub fn remove_expired_messages(&mut self, now: Time) {
        let is_expired = |message: &mut Message| message.publish_time + self.retention <= now;
        while self.retained_messages.pop_front_if(is_expired).is_some() {}
    }
}
