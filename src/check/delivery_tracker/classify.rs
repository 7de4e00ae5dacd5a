//! The first step for each event: classifying its messages before the checks read it.

use super::{
    state::{BacklogStatus, DeliveryKind, DeliveryTracker, MessageFacts},
    unacked::LeaseState,
};
use crate::{
    check::exclusion::ExclusionReason,
    clock::{Interval, Time},
    history::{
        DeliveryContext, Event, FaultKind, PublishAttempt, PublishOutcome, PublishedMessage,
        ReceivedMessage,
    },
    message::IdentifiedDelivery,
};

impl DeliveryTracker {
    pub fn classify_event(&mut self, time: Time, event: &Event<'_>) {
        self.facts.clear();
        match event {
            Event::PublishRequest { request, .. } => {
                self.activity.pending_publish_count += u64::from(request.attempt == 0);
            }
            Event::PublishResponse { request, outcome, messages } => {
                self.record_publish_response(request, outcome, messages);
            }
            Event::StreamOpened { channel } => _ = self.open_streams.insert(*channel),
            Event::Delivery { context, messages, .. } => {
                self.classify_deliveries(context, messages)
            }
            Event::DeadLetter { messages } => self.classify_dead_letters(messages),
            Event::CallEnded { channel, is_broken, .. } => {
                self.open_streams.remove(channel);
                let reason = if *is_broken {
                    ExclusionReason::BrokenCall
                } else {
                    ExclusionReason::ClosedCall
                };
                self.exclusions.insert(reason, Interval::new(time, time));
            }
            Event::CallFailed { call, error } => {
                self.activity.record_call_failure(time, *call, error)
            }
            Event::ReadPaused => {
                self.exclusions.insert(ExclusionReason::ReadPaused, Interval::new(time, time));
            }
            Event::Fault { kind, interval, .. } => self.record_fault(*kind, *interval),
            Event::HarnessStall { interval } => {
                self.exclusions.insert(ExclusionReason::HarnessStall, *interval);
                self.interruptions.insert(*interval);
            }
            Event::HarnessError { .. } => {
                self.exclusions
                    .insert(ExclusionReason::HarnessError, Interval::new(time, Time::NEVER));
            }
            Event::Tick => self.update_backlog(time),
            Event::RunEnd { reason } => {
                self.update_backlog(time);
                self.end = Some((time, reason.clone()));
            }
            Event::Handled { .. } | Event::AckResponse { .. } => {}
        }
    }

    fn record_publish_response(
        &mut self,
        request: &PublishAttempt,
        outcome: &PublishOutcome,
        messages: &[PublishedMessage<'_>],
    ) {
        let activity = &mut self.activity;
        let is_final = !matches!(outcome, PublishOutcome::Failed { will_retry: true, .. });
        activity.pending_publish_count =
            activity.pending_publish_count.saturating_sub(is_final.into());
        activity.has_failed_publish |= !matches!(outcome, PublishOutcome::Confirmed);
        let sequences = self.get_sequences_mut(request.client);
        match outcome {
            PublishOutcome::Confirmed => sequences.confirm_publish(messages, request.attempt),
            PublishOutcome::Failed { error, .. } if error.is_rejection() => {
                for message in messages {
                    sequences.rejected.insert(message.sequence, request.attempt);
                }
            }
            PublishOutcome::Failed { .. } | PublishOutcome::WrongIdCount { .. } => {}
        }
    }

    fn record_fault(&mut self, kind: FaultKind, interval: Interval) {
        match kind {
            FaultKind::Network => self.exclusions.insert(ExclusionReason::NetworkFault, interval),
            FaultKind::Target => self.exclusions.insert(ExclusionReason::TargetFault, interval),
            FaultKind::ShortLatency | FaultKind::Consumer | FaultKind::Publisher => {}
        }
        if interval.end != Time::NEVER {
            self.interruptions.insert(interval);
        }
    }

    #[inline]
    fn match_message<'a>(
        &self,
        message: &'a ReceivedMessage<'_>,
    ) -> Option<&'a IdentifiedDelivery> {
        message
            .delivery
            .as_ref()
            .filter(|delivery| self.clients.contains(&delivery.identity.client))
    }

    fn classify_deliveries(&mut self, context: &DeliveryContext, messages: &[ReceivedMessage<'_>]) {
        let mut facts = std::mem::take(&mut self.facts);
        let unique_count_before = self.unique_count;
        facts.extend(messages.iter().map(|message| match self.match_message(message) {
            Some(delivery) => self.classify_delivery(context, delivery),
            None => MessageFacts::default(),
        }));
        self.facts = facts;
        if self.unique_count > unique_count_before {
            self.activity.record_progress(context.received_at);
        }
    }

    #[inline]
    fn classify_delivery(
        &mut self,
        context: &DeliveryContext,
        delivery: &IdentifiedDelivery,
    ) -> MessageFacts {
        let sequence = delivery.identity.sequence;
        self.delivery_count += 1;
        let sequences = self.get_sequences_mut(delivery.identity.client);
        sequences.high_watermark = sequences.high_watermark.max(sequence + 1);
        if !sequences.received.insert(sequence, delivery.attempt) {
            return self.classify_redelivery(context, delivery);
        }
        if sequences.received.contains_other_attempt(sequence, delivery.attempt) {
            return MessageFacts { kind: DeliveryKind::PublishCopy, ..MessageFacts::default() };
        }
        self.unique_count += 1;
        MessageFacts {
            kind: DeliveryKind::First,
            is_key_redelivering: false,
            is_first_ack: true,
            prior_delivery_count: Some(0),
        }
    }

    #[cold]
    fn classify_redelivery(
        &mut self,
        context: &DeliveryContext,
        delivery: &IdentifiedDelivery,
    ) -> MessageFacts {
        let now = context.received_at;
        self.activity.last_redelivery = Some(now);
        let mut facts = MessageFacts { kind: DeliveryKind::Redelivery, ..MessageFacts::default() };
        if !self.config.plan.ordering || delivery.key.is_none() {
            return facts;
        }
        let window_start = now.saturating_sub(self.config.redelivery_window());
        facts.is_key_redelivering = self.config.conditions.is_sharded
            || self.key_redeliveries.has_other_cause(delivery, window_start);
        // An illegal redelivery must not exclude the later messages of its key from the checks.
        let acks = &self.get_sequences(delivery.identity.client).ack_confirmed;
        let is_forbidden = acks.contains(delivery.identity.sequence, delivery.attempt)
            && now < context.earliest_send_time + self.config.certain_lease();
        if !is_forbidden {
            self.key_redeliveries.record_cause(delivery, now);
        }
        facts
    }

    fn classify_dead_letters(&mut self, messages: &[ReceivedMessage<'_>]) {
        for message in messages {
            let kind = self.match_message(message).map_or(DeliveryKind::Unmatched, |delivery| {
                let dead_lettered =
                    &mut self.get_sequences_mut(delivery.identity.client).dead_lettered;
                let is_new = dead_lettered.insert(delivery.identity.sequence);
                if is_new { DeliveryKind::First } else { DeliveryKind::Redelivery }
            });
            self.facts.push(MessageFacts { kind, ..MessageFacts::default() });
        }
    }

    fn update_backlog(&mut self, now: Time) {
        let mut backlog = BacklogStatus::default();
        let mut confirmed_count = 0;
        let mut oldest = Time::NEVER;
        for (id, sequences) in self.clients.clone().zip(&mut self.sequences) {
            let counts =
                sequences.update_undelivered(self.registry.get_client(id), self.config.filter());
            confirmed_count += counts.matching + counts.filtered;
            backlog.newly_expected_count += counts.matching;
            self.filtered_count += counts.filtered;
            backlog.undelivered_count += sequences.undelivered.len();
            if let Some((first, last)) =
                sequences.undelivered.min().zip(sequences.undelivered.max())
            {
                oldest = oldest.min(sequences.estimate_scheduled_time(first));
                let newest = Some(sequences.estimate_scheduled_time(last));
                backlog.newest_undelivered_scheduled_at =
                    backlog.newest_undelivered_scheduled_at.max(newest);
            }
        }
        self.expected_count += backlog.newly_expected_count;
        for message in self.unacked.values() {
            oldest = oldest.min(message.scheduled_at.unwrap_or(Time::NEVER));
            backlog.failed_count += u64::from(message.state != LeaseState::Held);
        }
        let rejected_count = self.rejected_acks.len() as u64;
        backlog.unacked_count = self.unacked.len() as u64 + rejected_count;
        backlog.failed_count += rejected_count;
        if self.config.conditions.is_sharded {
            // Another shard may have received the messages that are undelivered in this one.
            backlog.undelivered_count = 0;
        } else if oldest != Time::NEVER {
            backlog.oldest_scheduled_at = Some(oldest);
        }
        backlog.is_publish_blocked =
            self.activity.pending_publish_count > 0 && confirmed_count == 0;
        backlog.is_waiting = now >= self.config.plan.start.into()
            && self.activity.held_count == 0
            && (backlog.undelivered_count + backlog.unacked_count > 0
                || backlog.is_publish_blocked);
        self.backlog = backlog;
    }
}
