//! `ordering`: the messages of a key first arrive in the order published, a redelivery of a key
//! skips none, and Pull and push deliver a key's next batch only after the previous one was acked.
//! Spreading a key's leased messages over several streams is legal but only warns, because
//! consumers can then process them out of order.
//!
//! An anomaly is first recorded as a suspected violation: the skipped message may be in transit on
//! another stream, dead-lettered or never confirmed. Those that are unresolved when the run ends
//! are violations.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{
    check::{
        conclusion::{Finding, Severity},
        config::CheckConfig,
        delivery_tracker::{DeliveryKind, DeliveryTracker, LeaseState},
        exclusion::{ExclusionCounts, ExclusionReason},
        key_order::find_skipped_position,
        rule::Rule,
        summary::DeliverySummary,
        violations::{Violations, build_entry, build_evidence},
        wording::{format_count, format_message_count},
    },
    clock::{Interval, Time},
    history::{Channel, DeliveryContext, EndReason, Event, ReceivedMessage},
    message::{IdentifiedDelivery, KeyId, MessageCopy, MessageIdentity},
    outcome::Evidence,
};

/// Bounds memory. A target that ignores order fails long before this.
const MAX_CANDIDATE_COUNT: usize = 200_000;
const MAX_SHARD_GAP_COUNT: usize = MAX_CANDIDATE_COUNT / 4;
/// Bounds the size of `shard.jsonl`.
const MAX_DEFERRED_COUNT: usize = 1000;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ordering {
    violations: Violations,
    /// Messages whose predecessor was leased on another open stream.
    affinity_deviations: Violations,
    /// Deliveries that have a predecessor.
    checked_count: u64,
    exclusions: ExclusionCounts,
    has_dead_letter_policy: bool,
    /// A shard's suspected violations, which are evaluated after the shards are merged.
    deferred: Vec<DeferredViolation>,
    #[serde(skip)]
    latest_by_key: HashMap<KeyId, KeyPosition>,
    /// Keyed by the earlier message, which should have arrived first.
    #[serde(skip)]
    candidates: HashMap<MessageIdentity, CandidateViolation>,
}

/// One delivery of a key.
#[derive(Debug, Clone, Copy)]
struct KeyPosition {
    sequence: u64,
    attempt: u32,
    context: DeliveryContext,
    /// This is the target's current position in the key, not an old delivery that arrived late.
    is_current: bool,
    /// When the key last arrived on another stream, which may have carried part of a redelivery.
    other_stream_at: Option<Time>,
}

#[derive(Debug)]
struct CandidateViolation {
    anomaly: Anomaly,
    position: KeyPosition,
    /// The next delivery of the earlier message.
    late_delivery: Option<DeliveryContext>,
}

/// It is a violation if its publishes were confirmed, by whichever shard made them.
#[derive(Debug, Serialize, Deserialize)]
struct DeferredViolation {
    earlier: MessageIdentity,
    /// The copies whose position in the key the violation depends on.
    copies: Vec<MessageCopy>,
    /// Another shard that received `earlier` may have done so in order.
    spans_responses: bool,
    is_affinity_deviation: bool,
    evidence: Evidence,
}

impl DeferredViolation {
    fn find_exclusion(&self, summary: &DeliverySummary) -> Option<ExclusionReason> {
        let sequence = self.earlier.sequence;
        let Some(client) = summary.clients.get(&self.earlier.client) else {
            return Some(ExclusionReason::OtherShard);
        };
        let is_confirmed = |copy: &MessageCopy| {
            client
                .confirmed
                .get(copy.attempt as usize)
                .is_some_and(|set| set.0.contains(copy.identity.sequence))
        };
        if client.dead_lettered.0.contains(sequence) {
            Some(ExclusionReason::DeadLettered)
        } else if !self.copies.iter().all(is_confirmed)
            || !client.confirmed.iter().any(|set| set.0.contains(sequence))
        {
            Some(ExclusionReason::UnconfirmedPublish)
        } else {
            (self.spans_responses && client.received_in_several_shards.0.contains(sequence))
                .then_some(ExclusionReason::OtherShard)
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum Anomaly {
    /// The message first arrived before its predecessor ever had.
    BeforePredecessor,
    /// A redelivery went from `previous` directly to the message.
    SkippedInRedelivery { previous: KeyPosition },
    /// One Pull response held the message before an earlier one.
    InvertedInResponse { earlier_attempt: u32 },
    /// The message arrived before this copy of an earlier one, which may be the confirmed copy.
    BeforeCopy { earlier_attempt: u32 },
    /// The message first arrived on another call than its unacked predecessor.
    ConcurrentLease,
}

impl Ordering {
    fn check_response(
        &mut self,
        context: &DeliveryContext,
        messages: &[ReceivedMessage<'_>],
        tracker: &DeliveryTracker,
    ) {
        let mut remaining = tracker.iter_matched(messages);
        while let Some((delivery, facts)) = remaining.next() {
            // The tracker has already marked the whole response as received.
            let was_received = |identity: MessageIdentity| {
                let mut later = remaining.clone();
                tracker
                    .get_sequences(identity.client)
                    .received
                    .contains_any_attempt(identity.sequence)
                    && !later.any(|(later, facts)| {
                        later.identity == identity && facts.kind == DeliveryKind::First
                    })
            };
            if let Some(key) = delivery.key
                && tracker.matches_filter(delivery.identity)
            {
                let (previous, position) =
                    self.advance_key(key, context, delivery, facts.kind, tracker);
                self.resolve_candidate(delivery.identity, context);
                self.check_step(
                    delivery.identity,
                    facts.kind,
                    (previous, position),
                    was_received,
                    tracker,
                );
            }
        }
    }

    /// Returns the key's previous position and the position of this delivery.
    #[inline]
    fn advance_key(
        &mut self,
        key: KeyId,
        context: &DeliveryContext,
        delivery: &IdentifiedDelivery,
        kind: DeliveryKind,
        tracker: &DeliveryTracker,
    ) -> (KeyPosition, KeyPosition) {
        let sequence = delivery.identity.sequence;
        let mut position = KeyPosition {
            sequence,
            attempt: delivery.attempt,
            context: *context,
            is_current: true,
            other_stream_at: None,
        };
        let latest = self.latest_by_key.entry(key).or_insert(position);
        let previous = *latest;
        let is_expected = match kind {
            DeliveryKind::Redelivery => tracker
                .get_unacked(delivery.identity)
                .is_some_and(|unacked| unacked.state != LeaseState::Held),
            _ => kind == DeliveryKind::First,
        };
        position.is_current = !context.is_closing
            && (is_expected || previous.is_current && context.is_sent_after(&previous.context));
        let has_moved = context.channel.is_stream() && context.channel != previous.context.channel;
        position.other_stream_at =
            if has_moved { Some(previous.context.received_at) } else { previous.other_stream_at };
        // A first delivery with a lower sequence number is a late message, not a redelivery.
        if !(kind == DeliveryKind::First && sequence < previous.sequence) {
            *latest = position;
        }
        (previous, position)
    }

    #[inline]
    fn check_step(
        &mut self,
        identity: MessageIdentity,
        kind: DeliveryKind,
        (previous, position): (KeyPosition, KeyPosition),
        was_received: impl Fn(MessageIdentity) -> bool,
        tracker: &DeliveryTracker,
    ) {
        let channel = position.context.channel;
        let is_same_call = channel.is_same_call(previous.context.channel);
        if position.sequence < previous.sequence && is_same_call && !channel.is_stream() {
            self.add_candidate(
                identity,
                previous,
                Anomaly::InvertedInResponse { earlier_attempt: position.attempt },
            );
        }
        if kind == DeliveryKind::PublishCopy
            && position.sequence < previous.sequence
            && (!channel.is_stream() || position.context.is_sent_after(&previous.context))
        {
            self.add_candidate(
                identity,
                previous,
                Anomaly::BeforeCopy { earlier_attempt: position.attempt },
            );
        }
        let Some(predecessor) = tracker.iter_predecessors(identity).next() else { return };
        self.checked_count += 1;
        if predecessor.sequence == previous.sequence && is_same_call {
            return;
        }
        let is_first = kind == DeliveryKind::First;
        if predecessor.sequence != previous.sequence && !was_received(predecessor) {
            if is_first {
                self.add_candidate(predecessor, position, Anomaly::BeforePredecessor);
            }
        } else if find_skipped_position(previous.sequence, Some(predecessor.sequence)).is_some()
            && previous.directly_precedes(&position.context, tracker)
        {
            // With a dead-letter policy, the target need not redeliver every message of a key.
            if !self.has_dead_letter_policy {
                self.add_candidate(
                    predecessor,
                    position,
                    Anomaly::SkippedInRedelivery { previous },
                );
            }
        } else if is_first && is_leased_on_other_call(predecessor, channel, tracker) {
            self.add_candidate(predecessor, position, Anomaly::ConcurrentLease);
        }
    }

    fn add_candidate(&mut self, earlier: MessageIdentity, position: KeyPosition, anomaly: Anomaly) {
        if self.candidates.len() >= MAX_CANDIDATE_COUNT {
            return self.exclusions.add_count(ExclusionReason::StateLimit, 1);
        }
        self.candidates.entry(earlier).or_insert(CandidateViolation {
            anomaly,
            position,
            late_delivery: None,
        });
    }

    /// A skipped message has arrived, and the target may have sent it in order.
    fn resolve_candidate(&mut self, identity: MessageIdentity, context: &DeliveryContext) {
        if self.candidates.is_empty() {
            return;
        }
        let Some(candidate) = self.candidates.get_mut(&identity) else { return };
        let may_be_sent_first = !context.is_sent_after(&candidate.position.context);
        match candidate.anomaly {
            // Pull and push deliver a key's next batch only after an ack, so only streams can race.
            Anomaly::BeforePredecessor if may_be_sent_first && context.channel.is_stream() => {
                candidate.anomaly = Anomaly::ConcurrentLease;
            }
            Anomaly::SkippedInRedelivery { .. } if may_be_sent_first => {
                self.candidates.remove(&identity);
                self.exclusions.add_count(ExclusionReason::ConcurrentStreams, 1);
            }
            _ => _ = candidate.late_delivery.get_or_insert(*context),
        }
    }

    /// Removes the suspected violations that satisfy `is_excluded`.
    fn exclude_candidates(
        &mut self,
        reason: ExclusionReason,
        is_excluded: impl Fn(&MessageIdentity, &CandidateViolation) -> bool,
    ) {
        let count_before = self.candidates.len();
        self.candidates.retain(|earlier, candidate| !is_excluded(earlier, candidate));
        self.exclusions.add_count(reason, (count_before - self.candidates.len()) as u64);
    }

    /// In a shard, most suspected violations are gaps that another shard received. They are removed
    /// before their count reaches `MAX_CANDIDATE_COUNT`.
    fn drop_shard_gaps(&mut self) {
        self.exclude_candidates(ExclusionReason::OtherShard, |_, candidate| {
            !candidate.is_provable_in_shard()
        });
    }

    fn defer_candidates(&mut self, tracker: &DeliveryTracker) {
        self.drop_shard_gaps();
        let candidates = self.take_sorted_candidates();
        let excess_count = candidates.len().saturating_sub(MAX_DEFERRED_COUNT);
        self.exclusions.add_count(ExclusionReason::StateLimit, excess_count as u64);
        let to_deferred =
            |(earlier, candidate): &(MessageIdentity, CandidateViolation)| DeferredViolation {
                earlier: *earlier,
                copies: candidate.list_positioned_copies(*earlier),
                is_affinity_deviation: candidate.is_affinity_deviation(),
                spans_responses: !candidate.is_within_one_response(),
                evidence: candidate.build_evidence(*earlier, tracker),
            };
        self.deferred = candidates.iter().take(MAX_DEFERRED_COUNT).map(to_deferred).collect();
    }

    fn take_sorted_candidates(&mut self) -> Vec<(MessageIdentity, CandidateViolation)> {
        let mut candidates: Vec<_> = self.candidates.drain().collect();
        candidates
            .sort_by_key(|(earlier, candidate)| (candidate.position.context.received_at, *earlier));
        candidates
    }

    fn evaluate_candidates(&mut self, tracker: &DeliveryTracker) {
        self.exclude_candidates(ExclusionReason::DeadLettered, |earlier, _| {
            tracker.is_dead_lettered(*earlier)
        });
        self.exclude_candidates(ExclusionReason::UnconfirmedPublish, |earlier, candidate| {
            !candidate.is_confirmed(*earlier, tracker)
        });
        // A predecessor that never arrived may have been in transit on another stream.
        self.exclude_candidates(ExclusionReason::ConcurrentStreams, |_, candidate| {
            matches!(candidate.anomaly, Anomaly::BeforePredecessor)
                && candidate.late_delivery.is_none()
                && candidate.position.context.channel.is_stream()
                && !tracker.config.has_single_stream()
        });
        for (earlier, candidate) in self.take_sorted_candidates() {
            let violations = if candidate.is_affinity_deviation() {
                &mut self.affinity_deviations
            } else {
                &mut self.violations
            };
            violations.add_message(earlier.with_sequence(candidate.position.sequence), || {
                candidate.build_evidence(earlier, tracker)
            });
        }
    }
}

fn is_leased_on_other_call(
    predecessor: MessageIdentity,
    channel: Channel,
    tracker: &DeliveryTracker,
) -> bool {
    let Some(unacked) = tracker.get_unacked(predecessor) else { return false };
    let holder = unacked.last_delivery.channel;
    if !channel.is_stream() {
        return !holder.is_same_call(channel);
    }
    holder != channel
        && tracker.is_stream_open(holder)
        && !unacked.is_duplicated
        && unacked.state == LeaseState::Held
}

impl KeyPosition {
    /// Whether the target sent `next` after this delivery, with nothing of the key in between.
    fn directly_precedes(&self, next: &DeliveryContext, tracker: &DeliveryTracker) -> bool {
        let between = Interval::new(self.context.earliest_send_time, Time::NEVER);
        let is_nothing_lost = next.channel.is_same_call(self.context.channel)
            || tracker.exclusions.find_reason(ExclusionReason::LOST_TRAFFIC, between).is_none();
        let is_on_one_stream = self.other_stream_at < Some(self.context.earliest_send_time);
        self.is_current && is_on_one_stream && next.is_sent_after(&self.context) && is_nothing_lost
    }
}

impl CandidateViolation {
    /// Whether a broken call may have carried the skipped message.
    fn is_explained_by_broken_call(&self, channel: Channel, opened_at: Time) -> bool {
        let context = &self.position.context;
        let was_open = opened_at <= context.received_at;
        match self.anomaly {
            Anomaly::SkippedInRedelivery { previous } => {
                was_open && (previous.context.channel != channel || context.channel != channel)
            }
            Anomaly::BeforePredecessor => {
                was_open
                    && channel.is_stream()
                    && context.channel != channel
                    && self.late_delivery.is_none()
            }
            Anomaly::InvertedInResponse { .. }
            | Anomaly::BeforeCopy { .. }
            | Anomaly::ConcurrentLease => false,
        }
    }

    /// Whether a redelivery moved from `channel` to another call. If `channel` has ended, the target
    /// restarted the key at its first unacked message.
    fn has_moved_from(&self, channel: Channel) -> bool {
        let Anomaly::SkippedInRedelivery { previous } = self.anomaly else { return false };
        previous.context.channel == channel && self.position.context.channel != channel
    }

    fn is_affinity_deviation(&self) -> bool {
        matches!(self.anomaly, Anomaly::ConcurrentLease)
            && self.position.context.channel.is_stream()
    }

    fn is_within_one_response(&self) -> bool {
        let context = &self.position.context;
        let is_same_response = |other: DeliveryContext| {
            other.channel.is_same_call(context.channel) && other.received_at == context.received_at
        };
        match self.anomaly {
            Anomaly::InvertedInResponse { .. } => true,
            Anomaly::ConcurrentLease => false,
            Anomaly::SkippedInRedelivery { previous } if is_same_response(previous.context) => true,
            _ => self.late_delivery.is_some_and(is_same_response),
        }
    }

    /// Whether it can be a violation although other shards receive parts of the key unseen.
    fn is_provable_in_shard(&self) -> bool {
        let has_arrived_late =
            matches!(self.anomaly, Anomaly::BeforePredecessor) && self.late_delivery.is_some();
        has_arrived_late
            || matches!(self.anomaly, Anomaly::ConcurrentLease)
            || self.is_within_one_response()
    }

    /// An attempt with an unknown outcome can be stored at any time, so it has no position. These
    /// copies need one.
    fn list_positioned_copies(&self, earlier: MessageIdentity) -> Vec<MessageCopy> {
        let to_copy = |position: KeyPosition| MessageCopy {
            identity: earlier.with_sequence(position.sequence),
            attempt: position.attempt,
        };
        let other_copy = match self.anomaly {
            Anomaly::BeforePredecessor | Anomaly::ConcurrentLease => None,
            Anomaly::SkippedInRedelivery { previous } => Some(to_copy(previous)),
            Anomaly::InvertedInResponse { earlier_attempt }
            | Anomaly::BeforeCopy { earlier_attempt } => {
                Some(MessageCopy { identity: earlier, attempt: earlier_attempt })
            }
        };
        other_copy.into_iter().chain([to_copy(self.position)]).collect()
    }

    fn is_confirmed(&self, earlier: MessageIdentity, tracker: &DeliveryTracker) -> bool {
        let sequences = tracker.get_sequences(earlier.client);
        let is_confirmed = |copy: &MessageCopy| {
            sequences.is_attempt_confirmed(copy.identity.sequence, copy.attempt)
        };
        sequences.is_confirmed(earlier.sequence)
            && self.list_positioned_copies(earlier).iter().all(is_confirmed)
    }

    fn build_evidence(&self, earlier: MessageIdentity, tracker: &DeliveryTracker) -> Evidence {
        let client = tracker.registry.get_client(earlier.client);
        let key =
            client.get_key(earlier.sequence).map(|key| client.format_key(key)).unwrap_or_default();
        let earlier_name = tracker.format_name(earlier);
        let DeliveryContext { received_at, channel, .. } = self.position.context;
        let mut timeline = Vec::new();
        let description = match self.anomaly {
            Anomaly::BeforePredecessor => {
                format!("first arrived {channel}, before {earlier_name} of key {key}")
            }
            Anomaly::SkippedInRedelivery { previous } => {
                let name = tracker.format_name(earlier.with_sequence(previous.sequence));
                let description =
                    format!("key {key} restarted at {name} {}", previous.context.channel);
                timeline.push(build_entry(previous.context.received_at, description));
                format!("arrived {channel}, skipping {earlier_name}")
            }
            Anomaly::InvertedInResponse { .. } => {
                format!("preceded {earlier_name} of key {key} in one response, {channel}")
            }
            Anomaly::BeforeCopy { .. } => {
                format!(
                    "arrived {channel}, before the confirmed copy of {earlier_name} of key {key}"
                )
            }
            Anomaly::ConcurrentLease => format!(
                "arrived {channel} while {earlier_name} of key {key} was unacked on another call"
            ),
        };
        timeline.push(build_entry(received_at, description));
        timeline.extend(self.late_delivery.map(|late| {
            build_entry(late.received_at, format!("{earlier_name} arrived {}", late.channel))
        }));
        build_evidence(tracker.format_name(earlier.with_sequence(self.position.sequence)), timeline)
    }
}

impl Rule for Ordering {
    fn from_config(config: &CheckConfig) -> Option<Self> {
        let has_dead_letter_policy = config.plan.dead_letter.is_some();
        config.plan.ordering.then(|| Self { has_dead_letter_policy, ..Self::default() })
    }

    fn observe_batch(&mut self, _: Time, event: &Event<'_>, tracker: &DeliveryTracker) {
        let is_sharded = tracker.config.conditions.is_sharded;
        match event {
            Event::Delivery { context, messages, .. } => {
                self.check_response(context, messages, tracker)
            }
            Event::CallEnded { channel, opened_at, is_broken: true } => {
                self.exclude_candidates(ExclusionReason::BrokenCall, |_, candidate| {
                    candidate.is_explained_by_broken_call(*channel, *opened_at)
                });
            }
            Event::CallEnded { channel, .. } => {
                self.exclude_candidates(ExclusionReason::ClosedCall, |_, candidate| {
                    candidate.has_moved_from(*channel)
                });
            }
            Event::Tick if is_sharded && self.candidates.len() > MAX_SHARD_GAP_COUNT => {
                self.drop_shard_gaps()
            }
            Event::RunEnd { .. } if is_sharded => self.defer_candidates(tracker),
            Event::RunEnd { .. } => self.evaluate_candidates(tracker),
            _ => {}
        }
    }

    fn merge_state(&mut self, other: Self) {
        self.violations.merge(&other.violations);
        self.affinity_deviations.merge(&other.affinity_deviations);
        self.deferred.extend(other.deferred);
        self.checked_count += other.checked_count;
        self.exclusions.merge(&other.exclusions);
    }

    fn build_result(&self, summary: &DeliverySummary) -> Finding {
        let mut violations = self.violations.to_counted();
        let mut affinity_deviations = self.affinity_deviations.to_counted();
        let mut exclusions = ExclusionCounts::default();
        exclusions.merge(&self.exclusions);
        let has_all_shards = matches!(summary.end_reason, EndReason::Drained(_));
        for deferred in &self.deferred {
            match deferred.find_exclusion(summary) {
                Some(reason) => exclusions.add_count(reason, 1),
                None if deferred.spans_responses && !has_all_shards => {
                    exclusions.add_count(ExclusionReason::OtherShard, 1)
                }
                None if deferred.is_affinity_deviation => {
                    affinity_deviations.add_many(1, std::iter::once(deferred.evidence.clone()))
                }
                None => violations.add_many(1, std::iter::once(deferred.evidence.clone())),
            }
        }
        let checked_count = self.checked_count.saturating_sub(exclusions.total());
        let text = format!(
            "{} arrived ahead of an earlier message of the same key",
            format_message_count(violations.count)
        );
        let finding = match &summary.end_reason {
            // The skipped messages may be in transit to the dead-letter topic.
            EndReason::Incomplete(reason)
                if violations.count > 0 && self.has_dead_letter_policy =>
            {
                Finding::from_inconclusive(format!("{text}, but {reason}"))
            }
            _ if violations.count > 0 => {
                Finding::from_violations(Severity::Fail, &violations, text)
            }
            _ if affinity_deviations.count > 0 => {
                let messages = format_message_count(affinity_deviations.count);
                let text = format!(
                    "{messages} arrived while an earlier message of the same key was leased on another stream, so consumers can process them out of order"
                );
                Finding::from_violations(Severity::Warn, &affinity_deviations, text)
            }
            _ => {
                let text = format!(
                    "{} deliveries followed the previous message of their key",
                    format_count(checked_count)
                );
                Finding::from_no_violation(
                    checked_count,
                    text,
                    "no two messages of one key could be compared",
                )
            }
        };
        finding
            .with_checked_count(checked_count)
            .with_exclusions(&exclusions)
            .with_suffix(&summary.describe_shard_coverage("only messages that one shard received"))
    }
}
