//! The ordering keys that are being redelivered. When one message of a key is redelivered, the
//! target also redelivers the later ones, whether or not they were acked.

use foldhash::HashMap;

use crate::{
    clock::Time,
    message::{IdentifiedDelivery, KeyId, MessageCopy},
};

#[derive(Debug, Default)]
pub struct KeyRedeliveries(HashMap<KeyId, KeyRedelivery>);

#[derive(Debug)]
struct KeyRedelivery {
    latest_cause: MessageCopy,
    latest_at: Time,
    /// The latest time for any cause other than `latest_cause`.
    other_cause_at: Option<Time>,
}

impl KeyRedeliveries {
    /// Records a nack, a lease expiry or a redelivery of `cause`.
    pub fn record_cause(&mut self, cause: &IdentifiedDelivery, time: Time) {
        let Some(key) = cause.key else { return };
        let initial =
            KeyRedelivery { latest_cause: cause.copy(), latest_at: time, other_cause_at: None };
        let entry = self.0.entry(key).or_insert(initial);
        if entry.latest_cause != cause.copy() {
            entry.other_cause_at = entry.other_cause_at.max(Some(entry.latest_at));
            entry.latest_cause = cause.copy();
        }
        entry.latest_at = entry.latest_at.max(time);
    }

    pub fn has_cause(&self, key: KeyId, since: Time) -> bool {
        self.0.get(&key).is_some_and(|entry| entry.latest_at >= since)
    }

    /// Whether another message caused a redelivery of this message's key at or after `since`.
    ///
    /// Sequence numbers are not compared, because a late publish copy can be anywhere in the key.
    pub fn has_other_cause(&self, message: &IdentifiedDelivery, since: Time) -> bool {
        let Some(entry) = message.key.and_then(|key| self.0.get(&key)) else { return false };
        let is_own_cause = entry.latest_cause == message.copy();
        let other_cause_at =
            if is_own_cause { entry.other_cause_at } else { Some(entry.latest_at) };
        other_cause_at >= Some(since)
    }
}
