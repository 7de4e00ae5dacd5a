//! Defects in how a subscription handles acks, nacks and lease expiries.

use std::time::Duration;

use crate::{
    broker::{
        defect::Defect::*,
        defect_set::MessageNumbers,
        lease::{AckId, Slot},
        subscription::{DeliveryFailure, Subscription},
        time::Time,
    },
    protocol::limits,
};

/// How many attempts `dead-letter-late` adds.
const EXTRA_ATTEMPT_COUNT: u32 = 2;

impl Subscription {
    /// Returns whether a unary Acknowledge request must be ignored.
    pub fn intercept_ack_request(&mut self, ack_ids: &[&[u8]]) -> bool {
        let state = &mut self.defect_state;
        let number = state.ack_requests.next();
        let Some(defect) = [IgnoreAcks, DropAcks]
            .into_iter()
            .find(|&defect| state.defects.selects_number(defect, number))
        else {
            return false;
        };
        for ack_id in ack_ids.iter().filter_map(|text| AckId::parse(text)) {
            let slot = self.backlog.find_active_lease(ack_id);
            if let Some(message) = slot.and_then(|slot| self.backlog.get_message(slot)) {
                self.record_activation(defect, message);
            }
        }
        true
    }

    pub fn intercept_ack(&mut self, slot: Slot) -> bool {
        if self.defect_state.defects.is_empty() {
            return false;
        }
        let message = &self.backlog.entry_mut(slot).message;
        let id = message.id;
        let MessageNumbers { among_all, among_keyed } = message.numbers;
        let is_redelivered = if self.policy.exactly_once {
            self.try_activate(&[ResendAcked], among_all, id)
        } else {
            self.policy.ordering && self.try_activate(&[RedeliverKey], among_keyed, id)
        };
        if is_redelivered {
            // Without its numbers, the message's next ack succeeds.
            self.backlog.entry_mut(slot).message.numbers = MessageNumbers::default();
            self.backlog.requeue_message(slot, None);
        }
        is_redelivered
    }

    pub fn intercept_failure(
        &mut self,
        ack_id: AckId,
        failure: DeliveryFailure,
        now: Time,
    ) -> bool {
        if self.defect_state.defects.is_empty() {
            return false;
        }
        let slot = ack_id.slot;
        let entry = self.backlog.entry_mut(slot);
        let message_id = entry.message.id;
        let failure_count = entry.failure_count;
        let state = &mut self.defect_state;
        let (loss_defect, number) = match failure {
            DeliveryFailure::Nack => (LoseNacked, state.nacks.next()),
            DeliveryFailure::LeaseExpiry => (LoseExpired, state.lease_expiries.next()),
        };
        let promise = state.promised_expiries.remove(&slot);
        if failure == DeliveryFailure::LeaseExpiry
            && promise.is_some_and(|(promised_id, expiry)| promised_id == ack_id && now < expiry)
        {
            self.try_activate_always(&[IgnoreExtensions, ShortLeases], message_id);
        }
        if self.try_activate(&[loss_defect], number, message_id) {
            self.backlog.ack_message(slot);
            return true;
        }
        self.skip_successor(slot);
        self.record_unordered_failure(slot);
        if !self.has_exhausted_attempts(failure_count) {
            false
        } else if self.try_activate_always(&[DropDeadLetter], message_id) {
            self.backlog.requeue_message(slot, None);
            self.backlog.remove(slot);
            true
        } else if self.policy.ordering
            && self.try_activate_always(&[BlockKeyAfterDeadLetter], message_id)
        {
            self.add_dead_letter(slot);
            self.backlog.requeue_message(slot, Some(now + *limits::RETENTION.end()));
            true
        } else {
            false
        }
    }

    /// Implements `skip-cascade`.
    fn skip_successor(&mut self, slot: Slot) {
        if self.defect_state.defects.contains(SkipOrderedRedelivery)
            && let Some(successor) = self.backlog.find_delivered_successor(slot)
        {
            let message_id = self.backlog.entry_mut(successor).message.id;
            self.record_activation_for_id(SkipOrderedRedelivery, Some(message_id));
            self.backlog.detach_from_key(successor);
        }
    }

    pub fn alter_backoff(&mut self, slot: Slot, backoff: Duration) -> Duration {
        let message_id = self.backlog.entry_mut(slot).message.id;
        let is_ignored =
            !backoff.is_zero() && self.try_activate_always(&[IgnoreBackoff], message_id);
        if is_ignored { Duration::ZERO } else { backoff }
    }

    /// Returns whether a message that has exhausted its attempts stays in the backlog.
    pub fn intercept_dead_letter(&mut self, slot: Slot) -> bool {
        let entry = self.backlog.entry_mut(slot);
        let message_id = entry.message.id;
        let earlier_failure_count = entry.failure_count.saturating_sub(EXTRA_ATTEMPT_COUNT);
        self.try_activate_always(&[NeverDeadLetter], message_id)
            || !self.has_exhausted_attempts(earlier_failure_count)
                && self.try_activate_always(&[DeadLetterLate], message_id)
    }
}
