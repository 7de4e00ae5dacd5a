//! `lease`: a message is not redelivered while it is leased or after it was acked.
//!
//! Without exactly-once delivery duplicates are legal, so the check only warns, and only if they
//! are frequent. It counts as exercised by a message that was held for some time, or after whose
//! delivery the consumers stayed long enough to receive it again had its ack been ignored.

use std::{collections::VecDeque, time::Duration};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{
    check::{
        conclusion::{Finding, Severity},
        config::CheckConfig,
        delivery_tracker::{
            DeliveryKind, DeliveryTracker, LeaseState, MessageFacts, UnackedMessage,
        },
        exclusion::{ExclusionCounts, ExclusionReason},
        recent_acks::RecentAcks,
        rule::Rule,
        sequence_set::MessageSet,
        summary::DeliverySummary,
        violations::{Violations, build_entry, build_evidence, build_redelivery_entry},
        wording::format_ratio,
    },
    clock::{Interval, Time},
    history::{
        AckOperation, AckOutcome, Channel, DeliveryContext, Event, HandledMessage, HandlerAction,
    },
    message::{IdentifiedDelivery, KeyId, MessageCopy, MessageIdentity},
};

/// A warning requires both this many redelivered messages and this fraction of all messages.
const MIN_WARNING_COUNT: u64 = 5;
const MIN_WARNING_FRACTION: f64 = 0.02;
/// It also warns if this many leases, and this fraction of the long ones, ended early.
const MIN_EARLY_EXPIRY_COUNT: u64 = 3;
const MIN_EARLY_EXPIRY_FRACTION: f64 = 0.25;
/// A message that is held at least this long exercises its lease.
const MIN_EXERCISING_HOLD: Duration = Duration::from_secs(1);
/// Within a key's redelivery, a duplicate follows its original within this time.
const MAX_DUPLICATE_GAP: Duration = Duration::from_millis(500);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Lease {
    violations: Violations,
    exclusions: ExclusionCounts,
    checked_count: u64,
    long_hold_count: u64,
    /// The violations in which a message had been leased for some time.
    early_expiry_count: u64,
    /// The number of distinct messages received by each recent tick.
    #[serde(skip)]
    recent_unique_counts: VecDeque<(Time, u64)>,
    #[serde(skip)]
    recent_acks: RecentAcks,
    /// The messages with a lease that was left to expire, after which an ack may have no effect.
    #[serde(skip)]
    expired: MessageSet,
    #[serde(skip)]
    key_redeliveries: HashMap<KeyId, KeyRedelivery>,
    /// The streams that ended recently enough to be the cause of a redelivery.
    #[serde(skip)]
    stream_end_times: HashMap<Channel, Time>,
}

/// The position that a key's redelivery has reached.
#[derive(Debug, Clone, Copy)]
struct KeyRedelivery {
    sequence: u64,
    received_at: Time,
    /// It started with a lease that ended when it should not have, so all of it is in violation.
    is_violation: bool,
}

impl Lease {
    fn check_redelivery(
        &mut self,
        context: &DeliveryContext,
        delivery: &IdentifiedDelivery,
        facts: &MessageFacts,
        tracker: &DeliveryTracker,
    ) {
        let identity = delivery.identity;
        let now = context.received_at;
        let unacked = tracker.get_unacked(identity);
        let is_recently_acked = unacked.is_none() && self.recent_acks.may_contain(identity);
        // A failure of one copy of a retried publish does not affect the other copies' leases.
        let has_failed_copy = tracker.has_failed(identity)
            && tracker
                .get_sequences(identity.client)
                .received
                .contains_several_attempts(identity.sequence);
        let is_unexpected = match unacked {
            _ if has_failed_copy => false,
            Some(unacked) => is_leased(unacked, now, &tracker.config),
            None if is_recently_acked => !tracker.has_failed(identity),
            None => !self.expired.contains(identity),
        };
        let continued = self.find_continued_redelivery(now, identity, tracker);
        let reason = match continued {
            Some(redelivery) => {
                (!redelivery.is_violation).then_some(ExclusionReason::KeyRedelivery)
            }
            None => find_key_reason(now, identity, facts, tracker)
                .or_else(|| self.find_traffic_reason(now, delivery, is_recently_acked, tracker)),
        };
        // A duplicate, or a redelivery that starts at a message just acked, does not indicate a
        // lease expiry.
        let is_prompt = unacked.map_or(is_recently_acked, |unacked| {
            now < unacked.last_delivery.received_at + MAX_DUPLICATE_GAP
        });
        if let Some(key) = tracker.get_ordering_key(identity) {
            let is_violation =
                is_unexpected && reason.is_none() && (continued.is_some() || !is_prompt);
            self.key_redeliveries.insert(
                key,
                KeyRedelivery { sequence: identity.sequence, received_at: now, is_violation },
            );
        }
        if !is_unexpected {
            return;
        }
        if let Some(reason) = reason {
            return self.exclusions.add_count(reason, 1);
        }
        self.early_expiry_count += u64::from(unacked.is_some() && !is_prompt);
        self.violations.add_message(identity, || {
            let earlier_entry = match unacked {
                Some(unacked) => build_entry(
                    unacked.last_delivery.received_at,
                    "delivered, and leased from then on",
                ),
                None => {
                    build_entry(delivery.scheduled_at, "scheduled; it was then delivered and acked")
                }
            };
            build_evidence(
                tracker.format_name(identity),
                [earlier_entry, build_redelivery_entry(context)],
            )
        });
    }

    /// The redelivery of the message's key, if this message is the next one in it.
    fn find_continued_redelivery(
        &self,
        now: Time,
        identity: MessageIdentity,
        tracker: &DeliveryTracker,
    ) -> Option<KeyRedelivery> {
        let redelivery = *self.key_redeliveries.get(&tracker.get_ordering_key(identity)?)?;
        let previous = identity.with_sequence(redelivery.sequence);
        let elapsed = now - redelivery.received_at;
        let is_duplicate = previous == identity && elapsed < MAX_DUPLICATE_GAP;
        let is_next = tracker.iter_predecessors(identity).next() == Some(previous);
        // The copies of a retried publish are redelivered after later messages.
        let received = &tracker.get_sequences(identity.client).received;
        let is_copy = previous != identity
            && elapsed < tracker.config.certain_lease()
            && (received.contains_several_attempts(identity.sequence)
                || received.contains_several_attempts(previous.sequence));
        (is_duplicate || is_next || is_copy).then_some(redelivery)
    }

    /// Why an ack or an extension may not have reached the target before it redelivered.
    fn find_traffic_reason(
        &self,
        now: Time,
        delivery: &IdentifiedDelivery,
        is_recently_acked: bool,
        tracker: &DeliveryTracker,
    ) -> Option<ExclusionReason> {
        use ExclusionReason::*;
        let DeliveryTracker { config, exclusions, .. } = tracker;
        let since = |duration| {
            Interval::new(delivery.earliest_publish_time().max(now.saturating_sub(duration)), now)
        };
        let in_flight = since(config.redelivery_window());
        let unacked = tracker.get_unacked(delivery.identity);
        if let Some(reason) = exclusions
            .find_long_delay(in_flight, config.lease_tolerance())
            .or_else(|| exclusions.find_reason(&[ReadPaused], in_flight))
        {
            return Some(reason);
        }
        if config.is_push() {
            let leased =
                unacked.map(|unacked| Interval::new(unacked.last_delivery.earliest_send_time, now));
            return exclusions.find_traffic_reason(leased.unwrap_or(in_flight));
        }
        // A target may release the leases of a stream when it ends.
        let release_time = config.lease_tolerance() + config.max_backoff();
        match unacked {
            Some(unacked) if self.stream_end_times.contains_key(&unacked.last_delivery.channel) => {
                Some(ClosedCall)
            }
            Some(_) => exclusions
                .find_reason(&[FailedExtension], since(config.lease() / 2 + config.max_backoff())),
            None if is_recently_acked => exclusions.find_traffic_reason(since(release_time * 3)),
            None => exclusions.find_reason(&[FailedAck], in_flight),
        }
    }

    /// With exactly-once delivery, a rejected ack shows that the lease had ended.
    fn check_rejected_acks(
        &mut self,
        call: Interval,
        copies: &[MessageCopy],
        tracker: &DeliveryTracker,
    ) {
        let DeliveryTracker { config, exclusions, .. } = tracker;
        let leased = Interval::new(call.start.saturating_sub(config.redelivery_window()), call.end);
        let traffic_reason = exclusions
            .find_long_delay(leased, config.lease_tolerance())
            .or_else(|| exclusions.find_reason(ExclusionReason::LOST_TRAFFIC, leased));
        for &MessageCopy { identity, .. } in copies {
            if !self.expired.insert(identity) {
                continue;
            }
            let key_reason =
                tracker.get_ordering_key(identity).map(|_| ExclusionReason::KeyRedelivery);
            match traffic_reason.or(key_reason) {
                Some(reason) => self.exclusions.add_count(reason, 1),
                None => self.violations.add_message(identity, || {
                    let entry = build_entry(
                        call.end,
                        "its ack was rejected before its lease had to expire",
                    );
                    build_evidence(tracker.format_name(identity), [entry])
                }),
            }
        }
    }

    fn observe_tick(&mut self, now: Time, tracker: &DeliveryTracker) {
        let config = &tracker.config;
        if config.plan.ordering || self.recent_acks.is_recording() {
            self.recent_acks.start_recording(now, config);
        }
        let release_time = config.lease_tolerance() + config.max_backoff();
        self.stream_end_times.retain(|_, end_time| now < *end_time + release_time);
        self.update_checked_count(now, tracker);
    }

    fn count_long_holds(
        &mut self,
        now: Time,
        messages: &[HandledMessage],
        tracker: &DeliveryTracker,
    ) {
        for message in messages {
            let end = match message.action {
                HandlerAction::LetExpire { deadline, .. } => deadline,
                _ => now,
            };
            let is_long = tracker.get_unacked(message.delivery.identity).is_some_and(|unacked| {
                unacked.state == LeaseState::Held
                    && end >= unacked.last_delivery.received_at + MIN_EXERCISING_HOLD
            });
            self.long_hold_count += u64::from(is_long);
        }
    }

    fn update_checked_count(&mut self, now: Time, tracker: &DeliveryTracker) {
        let unique_count = tracker.unique_count();
        if self.recent_unique_counts.back().is_none_or(|(_, count)| *count < unique_count) {
            self.recent_unique_counts.push_back((now, unique_count));
        }
        let delay = tracker.config.ignored_ack_delay();
        while let Some((_, count)) =
            self.recent_unique_counts.pop_front_if(|(time, _)| *time + delay <= now)
        {
            self.checked_count = self.checked_count.max(count);
        }
        self.checked_count = self.checked_count.max(self.long_hold_count.min(unique_count));
    }
}

fn is_leased(unacked: &UnackedMessage, now: Time, config: &CheckConfig) -> bool {
    let is_extended = !config.is_push() && config.plan.extend_leases.is_some();
    match unacked.state {
        LeaseState::Nacked(_) => false,
        LeaseState::Held if is_extended => true,
        LeaseState::Held | LeaseState::Expiring(_) => {
            now < unacked.last_delivery.received_at + config.certain_lease()
        }
    }
}

/// Why a redelivery of the key that seems to start at `identity` may have had an earlier cause.
fn find_key_reason(
    now: Time,
    identity: MessageIdentity,
    facts: &MessageFacts,
    tracker: &DeliveryTracker,
) -> Option<ExclusionReason> {
    let DeliveryTracker { config, exclusions, .. } = tracker;
    tracker.get_ordering_key(identity)?;
    let window = Interval::new(now.saturating_sub(config.redelivery_window()), now);
    let may_have_lost_start =
        exclusions.find_reason(&[ExclusionReason::BrokenCall], window).is_some();
    let has_failed_predecessor =
        tracker.iter_predecessors(identity).next().is_some_and(|predecessor| {
            tracker
                .get_unacked(predecessor)
                .map_or(tracker.is_dead_lettered(predecessor), |unacked| {
                    !is_leased(unacked, now, config)
                })
        });
    let is_explained = config.conditions.is_sharded
        || has_failed_predecessor
        || facts.is_key_redelivering && may_have_lost_start;
    is_explained.then_some(ExclusionReason::KeyRedelivery)
}

impl Rule for Lease {
    fn from_config(_: &CheckConfig) -> Option<Self> {
        Some(Self::default())
    }

    fn observe_batch(&mut self, time: Time, event: &Event<'_>, tracker: &DeliveryTracker) {
        match event {
            Event::Delivery { context, messages, is_acked_on_receipt, .. } => {
                if tracker.has_redelivery() {
                    for (delivery, facts) in tracker.iter_matched(messages) {
                        if facts.kind == DeliveryKind::Redelivery {
                            self.check_redelivery(context, delivery, facts, tracker);
                        } else {
                            // The tracker does not hold it yet if this response repeats it.
                            self.recent_acks.insert_all(std::iter::once(delivery));
                        }
                    }
                }
                if *is_acked_on_receipt {
                    self.recent_acks
                        .insert_all(tracker.iter_matched(messages).map(|(delivery, _)| delivery));
                }
            }
            Event::Handled { messages, .. } => {
                self.count_long_holds(time, messages, tracker);
                for message in messages.iter() {
                    if matches!(message.action, HandlerAction::LetExpire { .. }) {
                        self.expired.insert(message.delivery.identity);
                    }
                }
                let acked = messages.iter().filter(|message| message.action == HandlerAction::Ack);
                self.recent_acks.insert_all(acked.map(|message| &message.delivery));
            }
            Event::AckResponse {
                operation: AckOperation::Ack,
                outcome: AckOutcome::Rejected,
                queued_at,
                messages,
                ..
            } => {
                self.check_rejected_acks(Interval::new(*queued_at, time), messages, tracker);
            }
            Event::CallEnded { channel, .. } => {
                self.stream_end_times.insert(*channel, time);
                self.recent_acks.start_recording(time, &tracker.config);
            }
            Event::Tick | Event::RunEnd { .. } => self.observe_tick(time, tracker),
            _ => {}
        }
    }

    fn merge_state(&mut self, other: Self) {
        self.violations.merge(&other.violations);
        self.exclusions.merge(&other.exclusions);
        self.checked_count += other.checked_count;
        self.long_hold_count += other.long_hold_count;
        self.early_expiry_count += other.early_expiry_count;
    }

    fn build_result(&self, summary: &DeliverySummary) -> Finding {
        let unique_count = summary.count_unique();
        let count = self.violations.count;
        let text = format!(
            "{} messages were redelivered while acked or leased, with no fault to explain it",
            format_ratio(count, unique_count)
        );
        let checked_count = self.checked_count.min(unique_count);
        let is_frequent =
            count >= MIN_WARNING_COUNT && count as f64 > MIN_WARNING_FRACTION * unique_count as f64;
        let has_short_leases = self.early_expiry_count.min(count) >= MIN_EARLY_EXPIRY_COUNT
            && self.early_expiry_count as f64
                >= MIN_EARLY_EXPIRY_FRACTION * self.long_hold_count as f64;
        let finding = if is_frequent || has_short_leases {
            Finding::from_violations(Severity::Warn, &self.violations, text)
                .with_checked_count(checked_count)
        } else {
            Finding::from_no_violation(
                checked_count,
                text,
                "the run ended before any lease could expire",
            )
        };
        finding.with_exclusions(&self.exclusions)
    }
}
