//! The state of a snapshot.

use super::{message::Message, time::Time};
use crate::protocol::proto;

pub struct Snapshot {
    pub config: proto::Snapshot,
    /// The messages that were unacked at creation, and all messages published since.
    pub messages: Vec<Message>,
    pub expire_time: Time,
}

impl Snapshot {
    pub fn retain_messages(&mut self, messages: &[Message], now: Time) {
        if now < self.expire_time {
            self.messages.extend_from_slice(messages);
        }
    }
}
