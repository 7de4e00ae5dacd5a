//! The second step for each event, after the checks have read it: updating the unacked messages.

use super::{
    state::{DeliveryKind, DeliveryTracker, MessageFacts},
    unacked::{LeaseState, UnackedMessage},
};
use crate::{
    check::exclusion::ExclusionReason,
    clock::{Interval, Time},
    history::{
        AckOperation, AckOutcome, DeliveryContext, Event, HandledMessage, HandlerAction,
        ReceivedMessage,
    },
    message::{IdentifiedDelivery, MessageCopy},
};

impl DeliveryTracker {
    pub fn apply_event(&mut self, time: Time, event: &Event<'_>) {
        match event {
            Event::Delivery { is_acked_on_receipt: true, messages, .. } => {
                self.ack_on_receipt(time, messages);
            }
            Event::Delivery { context, messages, .. } => self.hold_deliveries(context, messages),
            Event::DeadLetter { messages } => self.remove_dead_letters(time, messages),
            Event::Handled { released_count, messages, .. } => {
                let held_count = &mut self.activity.held_count;
                *held_count = held_count.saturating_sub(*released_count as u64);
                for message in messages.iter() {
                    let is_first_ack = self.apply_action(time, message);
                    self.facts.push(MessageFacts { is_first_ack, ..MessageFacts::default() });
                }
            }
            Event::AckResponse { operation, outcome, queued_at, id_count, messages } => {
                let call = Interval::new(*queued_at, time);
                if *outcome == AckOutcome::Unknown {
                    let reason = match operation {
                        AckOperation::Ack | AckOperation::Nack => ExclusionReason::FailedAck,
                        AckOperation::Extend => ExclusionReason::FailedExtension,
                    };
                    self.exclusions.insert(reason, call);
                }
                if *operation == AckOperation::Ack {
                    self.count_acks(*outcome, *id_count as u64, call);
                    self.apply_ack_outcome(time, *outcome, messages);
                }
            }
            _ => {}
        }
    }

    fn ack_on_receipt(&mut self, time: Time, messages: &[ReceivedMessage<'_>]) {
        if self.unacked.is_empty() {
            return;
        }
        for (message, facts) in messages.iter().zip(&mut self.facts) {
            if let Some(delivery) = &message.delivery
                && matches!(facts.kind, DeliveryKind::PublishCopy | DeliveryKind::Redelivery)
                && self.unacked.remove(&delivery.identity).is_some()
            {
                facts.is_first_ack = true;
                self.activity.record_progress(time);
            }
        }
    }

    fn hold_deliveries(&mut self, context: &DeliveryContext, messages: &[ReceivedMessage<'_>]) {
        for (index, message) in messages.iter().enumerate() {
            self.facts[index].is_first_ack = false;
            let Some(delivery) = &message.delivery else { continue };
            match self.facts[index].kind {
                DeliveryKind::Unmatched => continue,
                DeliveryKind::First if self.is_dead_lettered(delivery.identity) => {}
                DeliveryKind::First => {
                    let unacked = UnackedMessage {
                        scheduled_at: delivery.is_local.then_some(delivery.scheduled_at),
                        first_received_at: context.received_at,
                        last_delivery: *context,
                        delivery_count: 1,
                        reported_attempt: message.delivery_attempt,
                        is_duplicated: false,
                        is_poison: false,
                        state: LeaseState::Held,
                    };
                    self.unacked.insert(delivery.identity, unacked);
                }
                DeliveryKind::PublishCopy | DeliveryKind::Redelivery => {
                    self.facts[index].prior_delivery_count =
                        self.hold_redelivery(context, delivery, message.delivery_attempt);
                }
            }
            self.activity.held_count += 1;
        }
    }

    /// Returns the number of earlier deliveries, or `None` if the message is no longer unacked.
    fn hold_redelivery(
        &mut self,
        context: &DeliveryContext,
        delivery: &IdentifiedDelivery,
        reported_attempt: u32,
    ) -> Option<u32> {
        let unacked = self.unacked.get_mut(&delivery.identity)?;
        let prior_count = unacked.delivery_count;
        unacked.delivery_count = prior_count.saturating_add(1);
        unacked.last_delivery = *context;
        unacked.reported_attempt = reported_attempt;
        unacked.is_duplicated |= unacked.state == LeaseState::Held;
        unacked.state = LeaseState::Held;
        if prior_count <= self.config.plan.max_failure_count() {
            self.activity.last_planned_redelivery = Some(context.received_at);
        }
        Some(prior_count)
    }

    fn remove_dead_letters(&mut self, time: Time, messages: &[ReceivedMessage<'_>]) {
        for (message, facts) in messages.iter().zip(&self.facts) {
            if let Some(delivery) = &message.delivery
                && facts.kind == DeliveryKind::First
            {
                self.unacked.remove(&delivery.identity);
                self.rejected_acks.remove(&delivery.identity);
                self.activity.record_progress(time);
            }
        }
    }

    /// Returns whether this is the message's first ack.
    fn apply_action(&mut self, time: Time, message: &HandledMessage) -> bool {
        let delivery = &message.delivery;
        match message.action {
            // The target must still redeliver the message, unless it already has.
            HandlerAction::AckNotSent
                if self
                    .get_unacked(delivery.identity)
                    .is_some_and(|unacked| unacked.delivery_count == 1) => {}
            HandlerAction::Ack | HandlerAction::AckNotSent => {
                if self.unacked.remove(&delivery.identity).is_some() {
                    self.activity.record_progress(time);
                    return true;
                }
            }
            HandlerAction::Nack { is_poison } => {
                self.record_failure(delivery, LeaseState::Nacked(time), time);
                if let Some(unacked) = self.unacked.get_mut(&delivery.identity) {
                    unacked.is_poison |= is_poison;
                }
            }
            HandlerAction::LetExpire { deadline, is_overrun } => {
                self.record_failure(delivery, LeaseState::Expiring(deadline), deadline);
                if is_overrun {
                    self.activity.last_overrun = Some(time);
                }
            }
        }
        false
    }

    fn record_failure(&mut self, delivery: &IdentifiedDelivery, state: LeaseState, time: Time) {
        self.get_sequences_mut(delivery.identity.client).failed.insert(delivery.identity.sequence);
        if let Some(unacked) = self.unacked.get_mut(&delivery.identity) {
            unacked.state = state;
        }
        if self.config.plan.ordering {
            self.key_redeliveries.record_cause(delivery, time);
        }
        self.activity.last_delivery_failure = self.activity.last_delivery_failure.max(Some(time));
    }

    fn count_acks(&mut self, outcome: AckOutcome, id_count: u64, call: Interval) {
        let acks = &mut self.activity.acks;
        match outcome {
            AckOutcome::Accepted => {
                acks.accepted += id_count;
                acks.last_accepted_queued_at = acks.last_accepted_queued_at.max(Some(call.start));
            }
            AckOutcome::Rejected => acks.rejected += id_count,
            AckOutcome::Unknown => {
                if self.exclusions.find_reason(ExclusionReason::DELAYED_TRAFFIC, call).is_none() {
                    acks.failed += id_count;
                    acks.last_failed_queued_at = acks.last_failed_queued_at.max(Some(call.start));
                }
            }
        }
    }

    /// With exactly-once delivery, a message whose ack is rejected has to be delivered again.
    fn apply_ack_outcome(&mut self, time: Time, outcome: AckOutcome, messages: &[MessageCopy]) {
        for &MessageCopy { identity, attempt } in messages {
            if !self.clients.contains(&identity.client) {
                continue;
            }
            let sequence = identity.sequence;
            let sequences = self.get_sequences_mut(identity.client);
            match outcome {
                AckOutcome::Accepted => {
                    if sequences.ack_confirmed.insert(sequence, attempt) {
                        self.activity.record_progress(time);
                    }
                }
                AckOutcome::Unknown => _ = sequences.possibly_acked.insert(sequence),
                AckOutcome::Rejected => {
                    sequences.failed.insert(sequence);
                    let is_accounted_for = sequences.ack_confirmed.contains_any_attempt(sequence)
                        || sequences.possibly_acked.contains(sequence)
                        || sequences.dead_lettered.contains(sequence);
                    if !is_accounted_for {
                        self.rejected_acks.insert(identity, time);
                    }
                    continue;
                }
            }
            if !self.rejected_acks.is_empty() {
                self.rejected_acks.remove(&identity);
            }
        }
    }
}
