//! Records activations, including those of the defects that remove a limit, which are active only
//! when that limit would have applied.

use std::num::NonZeroU32;

use crate::broker::{
    activation::Activation,
    backlog::ConsumerId,
    defect::Defect::{self, *},
    lease::{Lease, Slot},
    message::Message,
    subscription::Subscription,
};

impl Subscription {
    pub(super) fn record_activation(&self, defect: Defect, message: &Message) {
        self.record_activation_for_id(defect, Some(message.id));
    }

    pub(super) fn record_activation_for_id(&self, defect: Defect, message_id: Option<u64>) {
        let activation = Activation { defect, subscription: Some(self.name.clone()), message_id };
        self.defect_state.activation_log.record_activation(activation);
    }

    /// Returns whether any of `candidates` selects `number`, and records the first that does.
    pub(super) fn try_activate(
        &self,
        candidates: &[Defect],
        number: Option<NonZeroU32>,
        message_id: u64,
    ) -> bool {
        let defects = &self.defect_state.defects;
        let selected = candidates.iter().find(|&&defect| defects.selects_number(defect, number));
        selected
            .inspect(|&&defect| self.record_activation_for_id(defect, Some(message_id)))
            .is_some()
    }

    /// The same for defects that apply on every occasion.
    pub(super) fn try_activate_always(&self, candidates: &[Defect], message_id: u64) -> bool {
        self.try_activate(candidates, Some(NonZeroU32::MIN), message_id)
    }

    /// Records the `leases`, which were just granted, that exceed the stream's requested limits.
    pub(super) fn record_excess_leases(&mut self, leases: &[Lease], stream: ConsumerId) {
        let Some(&(max_messages, max_bytes)) = self.defect_state.ignored_limits.get(&stream) else {
            return;
        };
        let Some(consumer) = self.backlog.consumers.get_mut(stream) else { return };
        let (mut message_count, mut byte_count) = consumer.outstanding_counts();
        for Lease { message, .. } in leases.iter().rev() {
            message_count -= 1;
            byte_count -= message.encoded.len();
            if message_count >= max_messages || byte_count >= max_bytes {
                let candidates =
                    [IgnoreFlowControl, IgnoreFlowControlOnSecondStream, IgnoreFlowBytes];
                self.try_activate_always(&candidates, message.id);
            }
        }
    }

    /// Records the `leases` whose key has an earlier unacked message that another consumer, another
    /// push request or no one holds.
    pub(super) fn record_unordered_leases(&mut self, leases: &[Lease], consumer: ConsumerId) {
        if !self.defect_state.defects.contains(IgnoreOrdering)
            || !self.config.enable_message_ordering
        {
            return;
        }
        let is_push = self.policy.push.is_some();
        for Lease { ack_id, message, .. } in leases {
            let key = message.view().ordering_key;
            if key.is_empty() {
                continue;
            }
            let delivered = self.defect_state.delivered_by_key.entry(key.into()).or_default();
            delivered.insert(message.id, ack_id.slot);
            // The latest unacked predecessor decides, so that a long queue is not scanned.
            while let Some((&id, &slot)) = delivered.range(..message.id).next_back() {
                if self.backlog.get_message(slot).is_none_or(|stored| stored.id != id) {
                    delivered.remove(&id);
                    continue;
                }
                if is_push || self.backlog.find_lease_holder(slot) != Some(consumer) {
                    self.record_activation(IgnoreOrdering, message);
                }
                break;
            }
        }
    }

    /// Records a nack or lease expiry that should redeliver later messages of the key.
    pub(super) fn record_unordered_failure(&self, slot: Slot) {
        if let Some(message) = self.backlog.get_message(slot)
            && let Some(delivered) =
                self.defect_state.delivered_by_key.get(message.view().ordering_key)
            && delivered.last_key_value().is_some_and(|(&id, _)| id > message.id)
        {
            self.record_activation(IgnoreOrdering, message);
        }
    }
}
