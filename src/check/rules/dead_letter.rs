//! `dead-letter`: a message that is nacked on every delivery reaches the dead-letter topic, and a
//! message that never failed does not.
//!
//! The number of deliveries before forwarding and the delivery attempt that each delivery reports
//! are best-effort, so deviations in them only warn.

use std::collections::BTreeMap;

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use crate::{
    check::{
        conclusion::{Finding, Severity},
        config::CheckConfig,
        delivery_tracker::{DeliveryKind, DeliveryTracker, LeaseState},
        exclusion::{ExclusionCounts, ExclusionReason},
        rule::Rule,
        sequence_set::StoredSet,
        summary::{DEFERRED_TO_MERGE, DeliverySummary, Timelines},
        violations::{MAX_EVIDENCE_COUNT, Violations, build_entry, build_evidence},
        wording::{format_message_count, format_ratio, join_clauses},
    },
    clock::{Interval, Time},
    history::{DeliveryContext, EndReason, Event, ReceivedMessage},
    message::{IdentifiedDelivery, PublisherClientId},
    scenario::Delivery,
};

/// A warning requires a deviation ratio above `1 / TOLERANCE_DIVISOR`.
const TOLERANCE_DIVISOR: u64 = 10;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DeadLetter {
    max_attempts: u32,
    is_ordered: bool,
    /// Dead letters with no nack or lease expiry in this process.
    never_failed: BTreeMap<PublisherClientId, StoredSet>,
    timelines: Timelines,
    /// Any shard's dead letters may have been leased to this process without being received.
    has_unseen_leases: bool,
    /// Dead letters whose deliveries were all observed.
    counted_dead_letter_count: u64,
    wrong_delivery_counts: Violations,
    /// Messages that were delivered with a delivery attempt above `max_attempts`.
    excess_attempts: Violations,
    absent_attempts: Violations,
    /// Redeliveries whose reported attempt was compared with the previous one.
    compared_attempt_count: u64,
    decreased_attempt_count: u64,
    decreased_attempts: Violations,
    exclusions: ExclusionCounts,
}

impl DeadLetter {
    fn check_dead_letter(
        &mut self,
        now: Time,
        delivery: &IdentifiedDelivery,
        tracker: &DeliveryTracker,
    ) {
        let identity = delivery.identity;
        // Unseen attempts can only lower the count, and a key has one push at a time.
        let has_excess_pushes = tracker.config.is_push()
            && tracker
                .get_unacked(identity)
                .is_some_and(|unacked| unacked.delivery_count > self.max_attempts);
        if !has_excess_pushes && let Some(reason) = find_unseen_lease_reason(now, delivery, tracker)
        {
            return self.exclusions.add_count(reason, 1);
        }
        if !tracker.has_failed(identity) {
            self.never_failed.entry(identity.client).or_default().0.insert(identity.sequence);
            if self.timelines.len() < MAX_EVIDENCE_COUNT {
                let dead_lettered = build_entry(now, "dead-lettered, although it had never failed");
                self.timelines.push((
                    identity,
                    vec![build_entry(delivery.scheduled_at, "scheduled"), dead_lettered],
                ));
            }
            return;
        }
        let received = &tracker.get_sequences(identity.client).received;
        let has_copies = received.contains_other_attempt(identity.sequence, delivery.attempt);
        if let Some(unacked) = tracker.get_unacked(identity)
            && !has_copies
            && !tracker.config.conditions.is_sharded
        {
            self.counted_dead_letter_count += 1;
            if unacked.delivery_count != self.max_attempts {
                self.wrong_delivery_counts.add_message(identity, || {
                    let mut timeline = unacked.build_timeline();
                    let description =
                        format!("dead-lettered after {} deliveries", unacked.delivery_count);
                    timeline.push(build_entry(now, description));
                    build_evidence(tracker.format_name(identity), timeline)
                });
            }
        }
    }

    fn check_reported_attempts(
        &mut self,
        context: &DeliveryContext,
        messages: &[ReceivedMessage<'_>],
        tracker: &DeliveryTracker,
    ) {
        for (message, facts) in messages.iter().zip(tracker.facts()) {
            let Some(delivery) = &message.delivery else { continue };
            let identity = delivery.identity;
            let attempt = message.delivery_attempt;
            let describe = |description: &str| {
                let entry = build_entry(
                    context.received_at,
                    format!("arrived {} {description}", context.channel),
                );
                build_evidence(tracker.format_name(identity), [entry])
            };
            if attempt > self.max_attempts {
                self.excess_attempts.add_message(identity, || {
                    describe(&format!("with delivery attempt {attempt}"))
                });
            }
            if attempt == 0 {
                self.absent_attempts.add_message(identity, || describe("with no delivery attempt"));
            } else if facts.kind == DeliveryKind::Redelivery
                && let Some(unacked) = tracker.get_unacked(identity)
                && unacked.state != LeaseState::Held
                && !unacked.is_duplicated
            {
                self.compared_attempt_count += 1;
                if attempt < unacked.reported_attempt {
                    self.decreased_attempt_count += 1;
                    let description = format!(
                        "with delivery attempt {attempt}, after {}",
                        unacked.reported_attempt
                    );
                    self.decreased_attempts.add_message(identity, || describe(&description));
                }
            }
        }
    }

    fn collect_never_failed(
        &self,
        summary: &DeliverySummary,
        exclusions: &mut ExclusionCounts,
    ) -> Violations {
        // Another shard may have leased them on a broken call, or its record may be missing.
        let is_incomplete = matches!(summary.end_reason, EndReason::Incomplete(_));
        let is_in_doubt = summary.is_sharded && (self.has_unseen_leases || is_incomplete);
        let description = "dead-lettered, although it had never failed";
        summary.collect_violations(description, &self.timelines, |id, client| {
            let never_failed =
                self.never_failed.get(&id).map(|set| &set.0 - &client.failed.0).unwrap_or_default();
            if is_in_doubt {
                exclusions.add_count(ExclusionReason::OtherShard, never_failed.len());
                return RoaringTreemap::new();
            }
            if summary.is_sharded && self.is_ordered {
                let received = client.find_received();
                exclusions.add_count(
                    ExclusionReason::KeyRedelivery,
                    never_failed.intersection_len(&received),
                );
                return never_failed - received;
            }
            never_failed
        })
    }

    fn build_warning(&self, dead_lettered_count: u64) -> Option<Finding> {
        let wrong_count = self.wrong_delivery_counts.count;
        let (violations, text) = if wrong_count * TOLERANCE_DIVISOR > self.counted_dead_letter_count
        {
            let ratio = format_ratio(wrong_count, self.counted_dead_letter_count);
            (
                &self.wrong_delivery_counts,
                format!("{ratio} dead letters did not have {} deliveries", self.max_attempts),
            )
        } else if self.excess_attempts.count * TOLERANCE_DIVISOR > dead_lettered_count {
            let messages = format_message_count(self.excess_attempts.count);
            (
                &self.excess_attempts,
                format!("{messages} had more than {} delivery attempts", self.max_attempts),
            )
        } else if self.absent_attempts.count > 0 {
            let messages = format_message_count(self.absent_attempts.count);
            (&self.absent_attempts, format!("{messages} arrived with no delivery attempt"))
        } else if self.decreased_attempt_count * TOLERANCE_DIVISOR > self.compared_attempt_count {
            let ratio = format_ratio(self.decreased_attempt_count, self.compared_attempt_count);
            (
                &self.decreased_attempts,
                format!("the delivery attempt decreased in {ratio} redeliveries"),
            )
        } else {
            return None;
        };
        Some(Finding::from_violations(Severity::Warn, violations, text))
    }
}

/// Why the message may have had delivery attempts that no consumer received.
fn find_unseen_lease_reason(
    now: Time,
    delivery: &IdentifiedDelivery,
    tracker: &DeliveryTracker,
) -> Option<ExclusionReason> {
    let DeliveryTracker { config, exclusions, .. } = tracker;
    let published_at = delivery.earliest_publish_time();
    let in_flight = Interval::new(published_at, now);
    if let Some(reason) = exclusions.find_reason(ExclusionReason::LOST_TRAFFIC, in_flight) {
        return Some(reason);
    }
    // A push that cannot connect fails at once. Otherwise an unseen attempt takes a whole lease.
    let could_have_expired = now >= published_at + config.certain_lease();
    if (could_have_expired || config.is_push())
        && let Some(reason) = exclusions.find_reason(ExclusionReason::DELAYED_TRAFFIC, in_flight)
    {
        return Some(reason);
    }
    // The target may have continued to send on a call that had already ended.
    if could_have_expired
        && let Some(reason) =
            exclusions.find_reason(ExclusionReason::LOST_TRAFFIC, Interval::new(Time::ZERO, now))
    {
        return Some(reason);
    }
    // A key's redelivery includes only messages that were delivered before.
    let received = &tracker.get_sequences(delivery.identity.client).received;
    let is_key_redelivered = config.plan.ordering
        && delivery.key.is_some()
        && received.contains_any_attempt(delivery.identity.sequence)
        && (config.conditions.is_sharded
            || tracker.key_redeliveries.has_other_cause(delivery, published_at));
    is_key_redelivered.then_some(ExclusionReason::KeyRedelivery)
}

impl Rule for DeadLetter {
    fn from_config(config: &CheckConfig) -> Option<Self> {
        Some(Self {
            max_attempts: config.max_delivery_attempts()?,
            is_ordered: config.plan.ordering,
            ..Self::default()
        })
    }

    fn observe_batch(&mut self, time: Time, event: &Event<'_>, tracker: &DeliveryTracker) {
        match event {
            // An unwrapped push has no field for the delivery attempt.
            Event::Delivery { context, messages, .. }
                if tracker.config.plan.delivery != Delivery::PushUnwrapped =>
            {
                self.check_reported_attempts(context, messages, tracker);
            }
            Event::DeadLetter { messages } => {
                for (delivery, facts) in tracker.iter_matched(messages) {
                    if facts.kind == DeliveryKind::First {
                        self.check_dead_letter(time, delivery, tracker);
                    }
                }
            }
            Event::RunEnd { .. } => {
                let run = Interval::new(Time::ZERO, time);
                self.has_unseen_leases =
                    tracker.exclusions.find_reason(ExclusionReason::LOST_TRAFFIC, run).is_some();
                // Connections can fail before the harness detects that a local resource is
                // exhausted.
                if tracker.exclusions.find_latest(&[ExclusionReason::HarnessError]).is_some() {
                    let never_failed = std::mem::take(&mut self.never_failed);
                    let count = never_failed.values().map(|set| set.0.len()).sum();
                    self.exclusions.add_count(ExclusionReason::HarnessError, count);
                }
            }
            _ => {}
        }
    }

    fn merge_state(&mut self, other: Self) {
        for (client, set) in other.never_failed {
            self.never_failed.entry(client).or_default().0 |= set.0;
        }
        self.timelines.extend(other.timelines);
        self.has_unseen_leases |= other.has_unseen_leases;
        self.counted_dead_letter_count += other.counted_dead_letter_count;
        self.wrong_delivery_counts.merge(&other.wrong_delivery_counts);
        self.excess_attempts.merge(&other.excess_attempts);
        self.absent_attempts.merge(&other.absent_attempts);
        self.compared_attempt_count += other.compared_attempt_count;
        self.decreased_attempt_count += other.decreased_attempt_count;
        self.decreased_attempts.merge(&other.decreased_attempts);
        self.exclusions.merge(&other.exclusions);
    }

    fn build_result(&self, summary: &DeliverySummary) -> Finding {
        if summary.end_reason == EndReason::SingleShard {
            return Finding::from_not_exercised(DEFERRED_TO_MERGE);
        }
        let dead_lettered_count = summary.count_dead_lettered();
        let mut exclusions = ExclusionCounts::default();
        exclusions.merge(&self.exclusions);
        let mut never_failed = self.collect_never_failed(summary, &mut exclusions);
        let mut absent_exclusions = ExclusionCounts::default();
        let absent = summary.collect_absent(
            "nacked on every delivery, and never dead-lettered",
            &mut absent_exclusions,
            |client| &client.poison.0 - &client.dead_lettered.0,
        );
        let is_poison_redelivered =
            summary.clients.values().any(|client| !client.poison.0.is_subset(&client.unacked.0));
        let prefix = if dead_lettered_count == 0 && is_poison_redelivered {
            "the dead-letter policy was accepted and ignored: "
        } else {
            ""
        };
        let text = join_clauses([
            (
                never_failed.count,
                format!(
                    "{} that had never failed went to the dead-letter topic",
                    format_message_count(never_failed.count)
                ),
            ),
            (
                absent.count,
                format!(
                    "{prefix}{} that failed every delivery did not reach the dead-letter topic",
                    format_message_count(absent.count)
                ),
            ),
        ]);
        let finding = if never_failed.count > 0 {
            never_failed.merge(&absent);
            Finding::from_violations(Severity::Fail, &never_failed, text)
                .with_exclusions(&absent_exclusions)
        } else {
            let deviation = summary
                .report_absent(&absent, &absent_exclusions, &text)
                .or_else(|| self.build_warning(dead_lettered_count));
            deviation.unwrap_or_else(|| {
                let text = format!(
                    "{} reached the dead-letter topic",
                    format_message_count(dead_lettered_count)
                );
                Finding::from_no_violation(
                    dead_lettered_count,
                    text,
                    "no message exhausted its delivery attempts",
                )
            })
        };
        finding.with_checked_count(dead_lettered_count + absent.count).with_exclusions(&exclusions)
    }
}
