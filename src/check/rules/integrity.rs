//! `integrity`: every delivery is a message that was published to the subscription's topic and not
//! rejected, with its content unchanged, a publish time, and the message id that Publish returned.
//! Publish returns one id for each message.

use std::{collections::VecDeque, hash::BuildHasher};

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use crate::{
    check::{
        conclusion::{Finding, Severity},
        config::CheckConfig,
        delivery_tracker::{DeliveryKind, DeliveryTracker},
        exclusion::{ExclusionCounts, ExclusionReason},
        rule::Rule,
        summary::DeliverySummary,
        violations::{Violations, build_entry, build_evidence},
        wording::{format_count, format_message_count, join_clauses},
    },
    clock::Time,
    history::{
        DeliveryContext, Event, PublishAttempt, PublishOutcome, PublishedMessage, ReceivedMessage,
    },
    message::{MessageIdentity, PublisherClientId},
    protocol::redaction::redact_and_truncate,
};

/// The maximum number of message ids that one subscription retains, at 8 bytes each.
const MAX_RETAINED_ID_COUNT: usize = 1 << 20;
const MAX_QUOTED_ID_BYTES: usize = 64;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Integrity {
    invalid_deliveries: Violations,
    /// The messages of Publish responses with a wrong number of ids.
    invalid_responses: Violations,
    exclusions: ExclusionCounts,
    /// One for each publisher client of the topic.
    #[serde(skip)]
    id_windows: Vec<IdWindow>,
}

/// Hashes of the message ids of one publisher client's messages in flight. A delivery can precede
/// the Publish response, so whichever comes first is stored and the other is compared with it.
#[derive(Debug, Default)]
struct IdWindow {
    first_sequence: u64,
    entries: VecDeque<IdEntry>,
    max_len: usize,
}

#[derive(Debug, Clone, Copy, Default)]
struct IdEntry {
    hash: u32,
    attempt: u16,
    source: IdSource,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum IdSource {
    #[default]
    None,
    Delivery,
    PublishResponse,
}

impl IdWindow {
    /// Returns whether the id contradicts the stored one, or `None` if `sequence` is outside the
    /// window.
    #[inline(always)]
    fn record_id(
        &mut self,
        sequence: u64,
        attempt: u32,
        id: &[u8],
        source: IdSource,
    ) -> Option<bool> {
        let index = usize::try_from(sequence.checked_sub(self.first_sequence)?).ok()?;
        let hash = FixedState::default().hash_one(id) as u32;
        let entry = IdEntry { hash, attempt: attempt as u16, source };
        let Some(stored) = self.entries.get_mut(index) else {
            self.append_entry(index, entry);
            return Some(false);
        };
        // Only the last attempt can have been confirmed.
        if stored.source == IdSource::None || stored.attempt < entry.attempt {
            *stored = entry;
            return Some(false);
        }
        let is_mismatch =
            stored.attempt == entry.attempt && stored.source != source && stored.hash != hash;
        if source == IdSource::PublishResponse {
            *stored = entry;
        }
        Some(is_mismatch)
    }

    #[inline]
    fn append_entry(&mut self, mut index: usize, entry: IdEntry) {
        if index >= self.max_len {
            self.remove_before(self.first_sequence + (index + 1 - self.max_len) as u64);
            index = self.max_len - 1;
        }
        if index > self.entries.len() {
            self.entries.resize(index, IdEntry::default());
        }
        self.entries.push_back(entry);
    }

    fn remove_before(&mut self, sequence: u64) {
        let count = sequence.saturating_sub(self.first_sequence);
        self.entries.drain(..self.entries.len().min(count.try_into().unwrap_or(usize::MAX)));
        self.first_sequence += count;
    }
}

impl Integrity {
    #[inline]
    fn get_window(
        &mut self,
        client: PublisherClientId,
        tracker: &DeliveryTracker,
    ) -> &mut IdWindow {
        let clients = tracker.clients();
        if self.id_windows.is_empty() {
            let max_len = (MAX_RETAINED_ID_COUNT / clients.len()).max(1);
            self.id_windows
                .resize_with(clients.len(), || IdWindow { max_len, ..IdWindow::default() });
        }
        &mut self.id_windows[(client - clients.start) as usize]
    }

    fn check_published_ids(
        &mut self,
        time: Time,
        request: &PublishAttempt,
        messages: &[PublishedMessage<'_>],
        tracker: &DeliveryTracker,
    ) {
        let window = self.get_window(request.client, tracker);
        let source = IdSource::PublishResponse;
        let mismatches: Vec<_> = messages
            .iter()
            .filter(|message| {
                window.record_id(message.sequence, request.attempt, message.message_id, source)
                    == Some(true)
            })
            .collect();
        for message in mismatches {
            let identity = MessageIdentity { client: request.client, sequence: message.sequence };
            let id = quote_id(message.message_id);
            let description =
                format!("Publish returned the id {id}, but it had been delivered with another");
            self.add_violation(identity, message.scheduled_at, (time, description), tracker);
        }
    }

    fn check_deliveries(
        &mut self,
        context: &DeliveryContext,
        messages: &[ReceivedMessage<'_>],
        tracker: &DeliveryTracker,
    ) {
        let DeliveryContext { received_at, channel, .. } = *context;
        for (message, facts) in messages.iter().zip(tracker.facts()) {
            let Some(delivery) =
                message.delivery.as_ref().filter(|_| facts.kind != DeliveryKind::Unmatched)
            else {
                self.add_unmatched(received_at, message, tracker);
                continue;
            };
            let identity = delivery.identity;
            if let Some(error) = delivery.integrity_error {
                let entry = (received_at, format!("arrived {channel} with {error}"));
                self.add_violation(identity, delivery.scheduled_at, entry, tracker);
            }
            if !delivery.is_local {
                continue;
            }
            let window = self.get_window(identity.client, tracker);
            match window.record_id(
                identity.sequence,
                delivery.attempt,
                message.message_id,
                IdSource::Delivery,
            ) {
                Some(true) => {
                    let id = quote_id(message.message_id);
                    let description =
                        format!("arrived {channel} with the id {id}, but Publish returned another");
                    self.add_violation(
                        identity,
                        delivery.scheduled_at,
                        (received_at, description),
                        tracker,
                    );
                }
                None if facts.kind == DeliveryKind::First && tracker.matches_filter(identity) => {
                    self.exclusions.add_count(ExclusionReason::StateLimit, 1);
                }
                _ => {}
            }
        }
    }

    /// A dead letter is a new message, so it has an id of its own.
    fn check_dead_letters(
        &mut self,
        time: Time,
        messages: &[ReceivedMessage<'_>],
        tracker: &DeliveryTracker,
    ) {
        for (message, facts) in messages.iter().zip(tracker.facts()) {
            if facts.kind == DeliveryKind::Unmatched {
                self.add_unmatched(time, message, tracker);
            } else if let Some(delivery) = &message.delivery
                && let Some(error) = delivery.integrity_error
            {
                let entry = (time, format!("arrived on the dead-letter topic with {error}"));
                self.add_violation(delivery.identity, delivery.scheduled_at, entry, tracker);
            }
        }
    }

    /// Drops the ids of the messages that are confirmed, delivered and acked.
    fn trim_windows(&mut self, tracker: &DeliveryTracker) {
        if self.id_windows.is_empty() {
            return;
        }
        let clients = tracker.clients();
        let mut ends: Vec<_> = (clients.clone().map(|client| tracker.get_sequences(client)))
            .map(|sequences| sequences.undelivered.min().unwrap_or(u64::MAX))
            .collect();
        for identity in tracker.iter_unacked() {
            let end = &mut ends[(identity.client - clients.start) as usize];
            *end = identity.sequence.min(*end);
        }
        for (window, end) in self.id_windows.iter_mut().zip(ends) {
            let max_count =
                usize::try_from(end.saturating_sub(window.first_sequence)).unwrap_or(usize::MAX);
            let entries = window.entries.iter().take(max_count);
            let count =
                entries.take_while(|entry| entry.source == IdSource::PublishResponse).count();
            window.remove_before(window.first_sequence + count as u64);
        }
    }

    #[cold]
    fn add_violation(
        &mut self,
        identity: MessageIdentity,
        scheduled_at: Time,
        (time, description): (Time, String),
        tracker: &DeliveryTracker,
    ) {
        self.invalid_deliveries.add_message(identity, || {
            let timeline = [build_entry(scheduled_at, "scheduled"), build_entry(time, description)];
            build_evidence(tracker.format_name(identity), timeline)
        });
    }

    #[cold]
    fn add_unmatched(
        &mut self,
        time: Time,
        message: &ReceivedMessage<'_>,
        tracker: &DeliveryTracker,
    ) {
        match &message.delivery {
            Some(delivery) => self.invalid_deliveries.add_message(delivery.identity, || {
                let entry = build_entry(time, "arrived, but was published to another topic");
                build_evidence(tracker.format_name(delivery.identity), [entry])
            }),
            None => self.invalid_deliveries.add_message(message.message_id, || {
                let entry = build_entry(time, "arrived, but was not published by this run or has an unreadable tracking header");
                build_evidence(format!("message id {}", quote_id(message.message_id)), [entry])
            }),
        }
    }
}

fn quote_id(id: &[u8]) -> String {
    format!("{:?}", redact_and_truncate(&String::from_utf8_lossy(id), MAX_QUOTED_ID_BYTES))
}

impl Rule for Integrity {
    fn from_config(_: &CheckConfig) -> Option<Self> {
        Some(Self::default())
    }

    fn observe_batch(&mut self, time: Time, event: &Event<'_>, tracker: &DeliveryTracker) {
        match event {
            Event::PublishResponse { request, outcome: PublishOutcome::Confirmed, messages } => {
                self.check_published_ids(time, request, messages, tracker);
            }
            Event::PublishResponse {
                request,
                outcome: PublishOutcome::WrongIdCount { id_count },
                messages,
            } => {
                let description = format!(
                    "Publish returned OK with {id_count} message ids for {} messages",
                    messages.len()
                );
                let evidence = messages.iter().map(|message| {
                    let identity =
                        MessageIdentity { client: request.client, sequence: message.sequence };
                    build_evidence(tracker.format_name(identity), [build_entry(time, &description)])
                });
                self.invalid_responses.add_many(messages.len() as u64, evidence);
            }
            Event::Delivery { context, messages, .. } => {
                self.check_deliveries(context, messages, tracker)
            }
            Event::DeadLetter { messages } => self.check_dead_letters(time, messages, tracker),
            Event::Tick => self.trim_windows(tracker),
            _ => {}
        }
    }

    fn merge_state(&mut self, other: Self) {
        self.invalid_deliveries.merge(&other.invalid_deliveries);
        self.invalid_responses.merge(&other.invalid_responses);
        self.exclusions.merge(&other.exclusions);
    }

    fn build_result(&self, summary: &DeliverySummary) -> Finding {
        let rejected = summary.collect_violations(
            "arrived, although its publish was rejected",
            &Vec::new(),
            |_, client| {
                let attempts = client.rejected.iter().zip(&client.received);
                attempts.flat_map(|(rejected, received)| &rejected.0 & &received.0).collect()
            },
        );
        let describe = |violations: &Violations, predicate: &str| {
            (violations.count, format!("{} {predicate}", format_message_count(violations.count)))
        };
        let text = join_clauses([
            describe(
                &self.invalid_deliveries,
                "arrived changed, or had not been published to this topic",
            ),
            describe(&rejected, "arrived although the publish was rejected"),
            describe(
                &self.invalid_responses,
                "had a Publish response with the wrong number of ids",
            ),
        ]);
        let mut violations = self.invalid_deliveries.to_counted();
        violations.merge(&rejected);
        violations.merge(&self.invalid_responses);

        let delivery_count = summary.delivery_count;
        let finding = if violations.count > 0 {
            Finding::from_violations(Severity::Fail, &violations, text)
                .with_checked_count(delivery_count)
        } else {
            let text = format!("all {} deliveries were as published", format_count(delivery_count));
            Finding::from_no_violation(delivery_count, text, "nothing was delivered")
        };
        finding.with_exclusions(&self.exclusions)
    }

    fn violation_count(&self) -> u64 {
        self.invalid_deliveries.count + self.invalid_responses.count
    }
}
