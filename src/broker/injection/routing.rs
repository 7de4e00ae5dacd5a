//! Defects in how a subscription enqueues a published message.

use std::time::Duration;

use crate::broker::{
    defect::Defect::{self, *},
    message::Message,
    subscription::{DeadLetter, Subscription},
    time::Time,
};

const MAX_REORDER_DELAY: Duration = Duration::from_secs(2);

impl Subscription {
    pub fn intercept_routing(&mut self, message: &Message, now: Time) -> bool {
        if self.defect_state.defects.is_empty() {
            return false;
        }
        self.defect_state.first_publish_time.get_or_insert(now);
        if !self.matches_filter(message) {
            let number = self.defect_state.filtered_messages.next();
            if self.try_activate(&[IgnoreFilter, LeakFilter], number, message.id) {
                self.enqueue_message(message.clone());
            }
            return true;
        }
        let is_push = self.policy.push.is_some();
        let number = message.numbers.among_all;
        if self.try_activate(
            if is_push { &[Lose, LoseOnPush] } else { &[Lose] },
            number,
            message.id,
        ) {
            return true;
        }
        if let Some(attempt_count) = self.policy.max_attempts
            && self.try_activate(&[DeadLetterUndelivered], number, message.id)
        {
            self.dead_letters.push(DeadLetter { message: message.clone(), attempt_count });
            return true;
        }
        let duplicating_defect = if self.policy.exactly_once { ResendLeased } else { Duplicates };
        if self.try_activate(&[duplicating_defect], number, message.id) {
            self.enqueue_message(message.clone());
        }
        self.reorder_message(
            if is_push { &[Reorder, ReorderOnPush] } else { &[Reorder] },
            message,
            now,
        )
    }

    /// Returns whether `message` was delayed, or enqueued ahead of a delayed message of its key.
    fn reorder_message(&mut self, candidates: &[Defect], message: &Message, now: Time) -> bool {
        let state = &mut self.defect_state;
        let Some(&defect) = candidates.iter().find(|&&defect| state.defects.contains(defect))
        else {
            return false;
        };
        let key = message.view().ordering_key;
        let delayed_messages = &mut state.delayed_messages;
        let index = delayed_messages.iter().position(|(_, other)| other.view().ordering_key == key);
        if let Some((_, earlier_message)) = index.and_then(|index| delayed_messages.remove(index)) {
            if self.policy.ordering {
                self.record_activation(defect, &earlier_message);
            }
            self.enqueue_message(message.clone());
            self.enqueue_message(earlier_message);
            return true;
        }
        let is_selected = state.defects.selects_number(defect, message.numbers.among_keyed);
        if is_selected {
            delayed_messages.push_back((now + MAX_REORDER_DELAY, message.clone()));
        }
        is_selected
    }

    pub(super) fn enqueue_delayed_messages(&mut self, now: Time) {
        while let Some((_, message)) =
            self.defect_state.delayed_messages.pop_front_if(|(time, _)| *time <= now)
        {
            self.enqueue_message(message);
        }
    }
}
