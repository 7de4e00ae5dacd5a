//! `exactly-once`: a message id is not delivered again during its lease, or after an ack that
//! returned OK.
//!
//! Channels are not ordered relative to each other, so a delivery that is read late may have been
//! sent first. It is a violation only if that is impossible, or if the acks of both deliveries
//! return OK, since only the newest ack id is valid.

use std::{collections::VecDeque, time::Duration};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::{
    check::{
        conclusion::{Finding, Severity},
        config::CheckConfig,
        delivery_tracker::{DeliveryTracker, MessageFacts},
        exclusion::{ExclusionCounts, ExclusionReason},
        rule::Rule,
        sequence_set::SequenceSet,
        summary::DeliverySummary,
        violations::{Violations, build_entry, build_evidence, build_redelivery_entry},
        wording::{format_count, format_message_count},
    },
    clock::{Interval, Time},
    history::{
        AckOperation, AckOutcome, Channel, DeliveryContext, EndReason, Event, HandlerAction,
    },
    message::{IdentifiedDelivery, MessageCopy, MessageIdentity, PublisherClientId},
};

/// The number of Acknowledge responses whose times are retained.
const MAX_RECENT_ACK_COUNT: usize = 256;
/// The end of one stream can be read this much later than what the target then sent on another.
const END_OF_STREAM_LAG: Duration = Duration::from_secs(1);
const MAX_SUSPECTED_COUNT: usize = 100_000;
/// Bounds the search for an earlier message of a key whose lease may have ended.
const MAX_PREDECESSOR_COUNT: usize = 1000;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ExactlyOnce {
    violations: Violations,
    confirmed_ack_count: u64,
    exclusions: ExclusionCounts,
    #[serde(skip)]
    leases: HashMap<MessageCopy, Lease>,
    /// The messages that were old enough on arrival to have had an earlier, unseen lease.
    #[serde(skip)]
    old_on_arrival: HashMap<PublisherClientId, SequenceSet>,
    #[serde(skip)]
    recent_acks: VecDeque<(Time, Vec<MessageCopy>)>,
    /// Redeliveries during a lease, which are legal if the stream that held it had already ended.
    #[serde(skip)]
    suspected: VecDeque<SuspectedRedelivery>,
}

#[derive(Debug, Clone, Copy)]
struct Lease {
    delivery: DeliveryContext,
    earliest_expiry: Time,
}

#[derive(Debug)]
struct SuspectedRedelivery {
    identity: MessageIdentity,
    lease: Lease,
    redelivery: DeliveryContext,
}

impl ExactlyOnce {
    fn check_delivery(
        &mut self,
        context: &DeliveryContext,
        delivery: &IdentifiedDelivery,
        facts: &MessageFacts,
        tracker: &DeliveryTracker,
    ) {
        let identity = delivery.identity;
        let acks = &tracker.get_sequences(identity.client).ack_confirmed;
        if acks.contains(identity.sequence, delivery.attempt) {
            return self.check_delivery_after_ack(context, delivery, facts, tracker);
        }
        let certain_lease = tracker.config.certain_lease();
        if delivery.earliest_publish_time() + certain_lease <= context.received_at {
            self.old_on_arrival.entry(identity.client).or_default().insert(identity.sequence);
        }
        let new_lease = Lease {
            delivery: *context,
            earliest_expiry: context.earliest_send_time + certain_lease,
        };
        let Some(lease) = self.leases.insert(delivery.copy(), new_lease) else { return };
        if context.received_at >= lease.earliest_expiry {
            return;
        }
        let may_be_older = !tracker.config.has_single_stream()
            && new_lease.earliest_expiry <= lease.delivery.received_at;
        let reason = if may_be_older {
            Some(ExclusionReason::ExpiredLease)
        } else if self.suspected.len() >= MAX_SUSPECTED_COUNT {
            Some(ExclusionReason::StateLimit)
        } else {
            let since = lease.delivery.earliest_send_time;
            find_key_redelivery_reason(
                Interval::new(since, context.received_at),
                delivery,
                facts,
                tracker,
            )
            .or_else(|| self.find_unleased_predecessor(context.received_at, delivery, tracker))
        };
        match reason {
            Some(reason) => self.exclusions.add_count(reason, 1),
            None => self.suspected.push_back(SuspectedRedelivery {
                identity,
                lease,
                redelivery: *context,
            }),
        }
    }

    /// The redelivery is legal only if it is an older delivery whose lease had ended, and which
    /// arrived after the newer one was acked.
    fn check_delivery_after_ack(
        &mut self,
        context: &DeliveryContext,
        delivery: &IdentifiedDelivery,
        facts: &MessageFacts,
        tracker: &DeliveryTracker,
    ) {
        let identity = delivery.identity;
        let sent_after = context.earliest_send_time;
        if !tracker.config.has_single_stream() {
            let earliest_expiry = sent_after + tracker.config.certain_lease();
            let was_old = self
                .old_on_arrival
                .get(&identity.client)
                .is_some_and(|set| set.contains(identity.sequence));
            if was_old && self.may_be_acked_since(delivery.copy(), earliest_expiry) {
                return self.exclusions.add_count(ExclusionReason::ExpiredLease, 1);
            }
            let in_transit = Interval::new(sent_after, context.received_at);
            if let Some(reason) = find_key_redelivery_reason(in_transit, delivery, facts, tracker)
                && self.may_be_acked_since(delivery.copy(), sent_after)
            {
                return self.exclusions.add_count(reason, 1);
            }
        }
        self.violations.add_message(identity, || {
            let ack_entry =
                match self.recent_acks.iter().find(|(_, copies)| copies.contains(&delivery.copy()))
                {
                    Some(&(time, _)) => build_entry(time, "its ack returned OK"),
                    None => build_entry(
                        delivery.scheduled_at,
                        "scheduled; it was then delivered, and its ack returned OK",
                    ),
                };
            build_evidence(
                tracker.format_name(identity),
                [ack_entry, build_redelivery_entry(context)],
            )
        });
    }

    fn may_be_acked_since(&self, copy: MessageCopy, time: Time) -> bool {
        let is_truncated =
            self.recent_acks.len() == MAX_RECENT_ACK_COUNT && self.recent_acks[0].0 >= time;
        let mut acks_since =
            self.recent_acks.iter().rev().take_while(|(acked_at, _)| *acked_at >= time);
        is_truncated || acks_since.any(|(_, copies)| copies.contains(&copy))
    }

    /// When an earlier message of the key loses its lease, the target redelivers this one too, and
    /// another stream may carry this one first.
    fn find_unleased_predecessor(
        &self,
        now: Time,
        delivery: &IdentifiedDelivery,
        tracker: &DeliveryTracker,
    ) -> Option<ExclusionReason> {
        if !tracker.config.plan.ordering {
            return None;
        }
        let acks = &tracker.get_sequences(delivery.identity.client).ack_confirmed;
        let predecessors = tracker.iter_predecessors(delivery.identity).take(MAX_PREDECESSOR_COUNT);
        let mut unacked =
            predecessors.take_while(|identity| !acks.contains_any_attempt(identity.sequence));
        let is_leased = |identity| {
            let lease = self.leases.get(&MessageCopy { identity, attempt: 0 });
            lease.is_some_and(|lease| now < lease.earliest_expiry)
        };
        (!unacked.all(is_leased)).then_some(ExclusionReason::KeyRedelivery)
    }

    fn check_repeated_acks(
        &mut self,
        time: Time,
        copies: &[MessageCopy],
        tracker: &DeliveryTracker,
    ) {
        let mut response_copies = HashSet::default();
        for &copy @ MessageCopy { identity, attempt } in copies {
            let acks = &tracker.get_sequences(identity.client).ack_confirmed;
            if !response_copies.insert(copy) || acks.contains(identity.sequence, attempt) {
                self.violations.add_message(identity, || {
                    let entry = build_entry(time, "the ack of a second delivery also returned OK");
                    build_evidence(tracker.format_name(identity), [entry])
                });
            }
        }
    }

    fn confirm_acks(&mut self, time: Time, copies: &[MessageCopy], tracker: &DeliveryTracker) {
        if tracker.activity.last_redelivery.is_some() {
            self.check_repeated_acks(time, copies, tracker);
        }
        for copy in copies {
            self.leases.remove(copy);
        }
        self.confirmed_ack_count += copies.len() as u64;
        if self.recent_acks.len() == MAX_RECENT_ACK_COUNT {
            self.recent_acks.pop_front();
        }
        self.recent_acks.push_back((time, copies.to_vec()));
    }

    fn extend_leases(&mut self, requested_at: Time, copies: &[MessageCopy], config: &CheckConfig) {
        for copy in copies {
            // The response does not cover a newer delivery that arrived after the request.
            if let Some(lease) = self.leases.get_mut(copy)
                && lease.delivery.received_at <= requested_at
            {
                lease.earliest_expiry =
                    lease.earliest_expiry.max(requested_at + config.certain_lease());
            }
        }
    }

    fn release_channel(&mut self, channel: Channel) {
        self.leases.retain(|_, lease| lease.delivery.channel != channel);
        let count_before = self.suspected.len();
        self.suspected.retain(|suspected| {
            suspected.lease.delivery.channel != channel || suspected.redelivery.channel == channel
        });
        self.exclusions
            .add_count(ExclusionReason::ClosedCall, (count_before - self.suspected.len()) as u64);
    }

    /// Records a violation for each suspected redelivery that satisfies `is_proven`.
    fn confirm_suspected(
        &mut self,
        tracker: &DeliveryTracker,
        is_proven: impl Fn(&SuspectedRedelivery) -> bool,
    ) {
        self.suspected.retain(|suspected| {
            if !is_proven(suspected) {
                return true;
            }
            let SuspectedRedelivery { identity, lease, redelivery } = suspected;
            self.violations.add_message(identity, || {
                let channel = lease.delivery.channel;
                let description = format!(
                    "arrived {channel}, leased until at least {:.1} s",
                    lease.earliest_expiry.seconds()
                );
                let timeline = [
                    build_entry(lease.delivery.received_at, description),
                    build_redelivery_entry(redelivery),
                ];
                build_evidence(tracker.format_name(*identity), timeline)
            });
            false
        });
    }

    fn observe_tick(&mut self, now: Time, tracker: &DeliveryTracker) {
        self.confirm_suspected(tracker, |suspected| {
            let since = Interval::new(suspected.redelivery.received_at, now);
            since.duration() >= END_OF_STREAM_LAG
                && tracker.exclusions.find_reason(ExclusionReason::DELAYED_TRAFFIC, since).is_none()
        });
        // A lease that is uncertain on arrival becomes certain once an extension returns OK.
        let lease_length = tracker.config.lease();
        self.leases.retain(|_, lease| {
            now < lease.earliest_expiry.max(lease.delivery.received_at + lease_length)
        });
        for set in self.old_on_arrival.values_mut() {
            set.compact_bitmap();
        }
    }
}

/// Why the target may have redelivered the message's key during `interval`, which ends its lease.
fn find_key_redelivery_reason(
    interval: Interval,
    delivery: &IdentifiedDelivery,
    facts: &MessageFacts,
    tracker: &DeliveryTracker,
) -> Option<ExclusionReason> {
    if facts.is_key_redelivering {
        return Some(ExclusionReason::KeyRedelivery);
    }
    if !tracker.config.plan.ordering || delivery.key.is_none() {
        return None;
    }
    // An earlier message on a call that ended is redelivered up to one lease later.
    let interval =
        Interval::new(interval.start.saturating_sub(tracker.config.lease()), interval.end);
    tracker.exclusions.find_reason(ExclusionReason::LOST_TRAFFIC, interval)
}

impl Rule for ExactlyOnce {
    fn from_config(config: &CheckConfig) -> Option<Self> {
        config.plan.exactly_once.then(Self::default)
    }

    fn observe_batch(&mut self, time: Time, event: &Event<'_>, tracker: &DeliveryTracker) {
        match event {
            Event::Delivery { context, messages, .. } if context.is_closing => {
                self.exclusions.add_count(ExclusionReason::ClosedCall, messages.len() as u64);
            }
            Event::Delivery { context, messages, .. } => {
                // A stream that carries a later message had not ended.
                self.confirm_suspected(tracker, |suspected| {
                    suspected.lease.delivery.channel == context.channel
                        && suspected.redelivery.received_at < context.earliest_send_time
                });
                for (delivery, facts) in tracker.iter_matched(messages) {
                    self.check_delivery(context, delivery, facts, tracker);
                }
            }
            Event::Handled { messages, .. } => {
                for message in messages
                    .iter()
                    .filter(|message| matches!(message.action, HandlerAction::Nack { .. }))
                {
                    self.leases.remove(&message.delivery.copy());
                }
            }
            Event::AckResponse {
                operation,
                outcome: AckOutcome::Accepted,
                queued_at,
                messages,
                ..
            } => match operation {
                AckOperation::Ack => self.confirm_acks(time, messages, tracker),
                AckOperation::Extend => self.extend_leases(*queued_at, messages, &tracker.config),
                AckOperation::Nack => {}
            },
            Event::CallEnded { channel, .. } => self.release_channel(*channel),
            Event::Tick => self.observe_tick(time, tracker),
            Event::RunEnd { .. } => self.confirm_suspected(tracker, |_| true),
            _ => {}
        }
    }

    fn merge_state(&mut self, other: Self) {
        self.violations.merge(&other.violations);
        self.confirmed_ack_count += other.confirmed_ack_count;
        self.exclusions.merge(&other.exclusions);
    }

    fn build_result(&self, summary: &DeliverySummary) -> Finding {
        let ack_count = self.confirmed_ack_count;
        let mut violations = summary.collect_violations(
            "an ack returned OK in each of two shards",
            &Vec::new(),
            |_, client| client.acked_in_several_shards.0.clone(),
        );
        violations.merge(&self.violations);
        let finding = if violations.count > 0 {
            let messages = format_message_count(violations.count);
            let text = format!("{messages} arrived again during a lease or after a confirmed ack");
            Finding::from_violations(Severity::Fail, &violations, text)
        } else if let EndReason::Incomplete(reason) = &summary.end_reason {
            Finding::from_inconclusive(format!("no message arrived again, but {reason}"))
        } else if ack_count == 0 && summary.delivery_count > 0 {
            Finding::from_inconclusive("no ack returned OK".into())
        } else {
            let text = format!(
                "no message arrived again during a lease or after any of {} confirmed acks",
                format_count(ack_count)
            );
            Finding::from_no_violation(ack_count, text, "nothing was delivered")
        };
        finding.with_checked_count(ack_count).with_exclusions(&self.exclusions).with_suffix(
            &summary.describe_shard_coverage(
                "messages that one shard received twice or that two shards acked",
            ),
        )
    }

    fn violation_count(&self) -> u64 {
        self.violations.count
    }
}
