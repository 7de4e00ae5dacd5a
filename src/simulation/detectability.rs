//! Decides whether a client could have distinguished a run's activations from a legal history.
//!
//! These rules read the activations, the scenario and the raw observations. They never consult a
//! check.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    case::Case,
    execute::Outcome,
    observations::{Observations, ObservedDelivery, SubscriptionObservations},
};
use crate::{
    broker::Defect::{self, *},
    clock::{Interval, Time},
    history::{FaultKind, HandlerAction},
    message::{KeyId, MessageIdentity},
    scenario::Subscription,
};

type UndetectableReason = &'static str;

const NOT_CONFIRMED: UndetectableReason = "the affected publish was never confirmed";
const COPY_ARRIVED: UndetectableReason =
    "a retried publish or a duplicate delivered the message anyway";
const NEVER_RECEIVED: UndetectableReason = "the affected delivery never reached a consumer";
const ACKED_ANYWAY: UndetectableReason =
    "the consumer acked the message, so no redelivery was owed";
const OTHER_SHARD: UndetectableReason =
    "the evidence is split between shards, which have no common clock";
const BROKEN_CALL: UndetectableReason = "a call that ended may have held or released the messages";
const LONG_FAULT: UndetectableReason = "a fault delayed the traffic for much of a lease";
const DEAD_LETTER_GAP: UndetectableReason = "a dead-letter policy permits gaps in a key";
const KEY_REDELIVERY: UndetectableReason = "a nack on the same key explains the redelivery";
const NOTHING_BLOCKED: UndetectableReason = "the blocked key had no later message to deliver";
const LEGAL_ORDER: UndetectableReason = "the order that the consumers saw is legal";
const WITHIN_LIMITS: UndetectableReason = "no stream certainly held more than its limits";
const FEW_DUPLICATES: UndetectableReason =
    "too few messages came again to tell them from legal duplicates";
const SLOW_RETRIES: UndetectableReason =
    "other delays made most retries as slow as a backoff may be";
const EXPLAINED_STALL: UndetectableReason =
    "faults, leases or push backoff explain all but 5 s of the stall";

/// What the stall must exceed, with a margin for the interval at which it is sampled.
const MIN_UNEXPLAINED_STALL: Duration = Duration::from_millis(5300);
const LONG_FAULT_DURATION: Duration = Duration::from_secs(2);

/// Returns a reason only if there is one for every subscription on which the defect activated.
pub fn find_undetectable_reason(case: &Case, outcome: &Outcome) -> Option<UndetectableReason> {
    let defect = case.profile?.defect;
    let mut last_reason = NEVER_RECEIVED;
    for (name, plan) in &case.scenario.subscriptions {
        let suffix = format!("--0-{name}");
        let activations = outcome.activations.iter().filter(|activation| {
            activation.subscription.as_ref().is_none_or(|full_name| full_name.ends_with(&suffix))
        });
        let view = SubscriptionView {
            plan,
            observed: outcome.observations.subscriptions.get(name)?,
            observations: &outcome.observations,
            is_sharded: case.shard_count > 1,
        };
        let message_ids: BTreeSet<_> =
            activations.map(|activation| activation.message_id.unwrap_or_default()).collect();
        if !message_ids.is_empty() {
            last_reason = view.find_reason(defect, &message_ids)?;
        }
    }
    Some(last_reason)
}

struct SubscriptionView<'a> {
    plan: &'a Subscription,
    observed: &'a SubscriptionObservations,
    observations: &'a Observations,
    is_sharded: bool,
}

impl SubscriptionView<'_> {
    fn find_reason(
        &self,
        defect: Defect,
        message_ids: &BTreeSet<u64>,
    ) -> Option<UndetectableReason> {
        match defect {
            IgnoreFlowControl | IgnoreFlowControlOnSecondStream | IgnoreFlowBytes => (!self
                .exceeds_limits())
            .then_some(WITHIN_LIMITS)
            .or(self.has_long_fault(Time::NEVER).then_some(LONG_FAULT)),
            IgnoreExtensions | ShortLeases | DropAcks | IgnoreAcks => {
                self.explain_duplicates(defect, message_ids)
            }
            IgnoreBackoff => (!self.has_mostly_early_retries()).then_some(SLOW_RETRIES),
            StallOnce => self.explain_stall(),
            _ => {
                let reasons = message_ids.iter().map(|&id| self.explain_message(defect, id));
                reasons.collect::<Option<Vec<_>>>()?.pop()
            }
        }
    }

    fn explain_message(&self, defect: Defect, id: u64) -> Option<UndetectableReason> {
        let deliveries = self.list_deliveries(id);
        match defect {
            Lose | LoseOnPush | LoseAfterReconnect | LoseNacked | LoseExpired => {
                self.explain_loss(id)
            }
            Reorder | ReorderOnPush | SkipOrderedRedelivery | IgnoreOrdering => {
                self.explain_order(defect, id)
            }
            ResendAcked | ResendLeased if deliveries.len() < 2 => Some(NEVER_RECEIVED),
            DeadLetterUndelivered => self.explain_dead_letter(id),
            ShortPublishResponse => None,
            BlockKeyAfterDeadLetter => (!self.has_undelivered_message()).then_some(NOTHING_BLOCKED),
            WrongMessageId => {
                let Some(&identity) = self.observations.confirmed.get(&id) else {
                    return Some(NOT_CONFIRMED);
                };
                // Only the shard that published a message knows its id.
                let publishing_shard = self.observations.publishing_shards[&identity.client];
                let mut deliveries = self
                    .observed
                    .deliveries
                    .iter()
                    .filter(|delivery| delivery.identity == Some(identity));
                deliveries.all(|delivery| delivery.shard != publishing_shard).then_some(OTHER_SHARD)
            }
            _ => deliveries.is_empty().then_some(NEVER_RECEIVED),
        }
    }

    fn list_deliveries(&self, id: u64) -> Vec<&ObservedDelivery> {
        self.observed.deliveries.iter().filter(|delivery| delivery.message_id == id).collect()
    }

    fn find_identity(&self, id: u64) -> Option<MessageIdentity> {
        let confirmed = self.observations.confirmed.get(&id).copied();
        confirmed.or_else(|| self.list_deliveries(id).first()?.identity)
    }

    fn get_key(&self, identity: MessageIdentity) -> Option<KeyId> {
        let client = self.observations.registry.as_ref()?.get_client(identity.client);
        client.get_key(identity.sequence).filter(|_| self.plan.ordering)
    }

    fn is_dead_lettered(&self, identity: MessageIdentity) -> bool {
        self.observed.dead_letters.contains(&identity)
    }

    fn explain_loss(&self, id: u64) -> Option<UndetectableReason> {
        let Some(identity) = self.find_identity(id) else { return Some(NOT_CONFIRMED) };
        let is_acked = self
            .observed
            .actions
            .iter()
            .any(|&(_, other, action)| other == identity && action == HandlerAction::Ack);
        let has_other_copy = self
            .observed
            .deliveries
            .iter()
            .any(|delivery| delivery.identity == Some(identity) && delivery.message_id != id);
        if self.is_dead_lettered(identity) || has_other_copy && is_acked {
            Some(COPY_ARRIVED)
        } else {
            // With exactly-once delivery, the consumer is notified that its late ack failed.
            (is_acked && !self.observed.rejected_acks.contains(&identity)).then_some(ACKED_ANYWAY)
        }
    }

    fn explain_dead_letter(&self, id: u64) -> Option<UndetectableReason> {
        let Some(identity) = self.find_identity(id) else { return Some(NOT_CONFIRMED) };
        let has_failed = self
            .observed
            .actions
            .iter()
            .any(|&(_, other, action)| other == identity && action != HandlerAction::Ack);
        let has_unseen_attempts = self.has_push_fault() || !self.observed.broken_calls.is_empty();
        has_failed.then_some(COPY_ARRIVED).or(has_unseen_attempts.then_some(BROKEN_CALL))
    }

    fn has_push_fault(&self) -> bool {
        self.plan.delivery.is_push()
            && self.observed.faults.iter().any(|(kind, _)| *kind == FaultKind::Network)
    }

    fn has_undelivered_message(&self) -> bool {
        let Some(registry) = &self.observations.registry else { return false };
        let clients = registry.get_topic_clients(0, &self.plan.topic);
        self.observations
            .confirmed
            .values()
            .filter(|identity| clients.contains(&identity.client))
            .any(|&identity| {
                let client = registry.get_client(identity.client);
                self.plan
                    .filter
                    .as_ref()
                    .is_none_or(|filter| client.matches_filter(identity.sequence, filter))
                    && self
                        .observed
                        .deliveries
                        .iter()
                        .all(|delivery| delivery.identity != Some(identity))
            })
    }

    fn explain_order(&self, defect: Defect, id: u64) -> Option<UndetectableReason> {
        let Some(&identity) = self.observations.confirmed.get(&id) else {
            return Some(NOT_CONFIRMED);
        };
        if self.is_dead_lettered(identity)
            || defect == SkipOrderedRedelivery && self.plan.dead_letter.is_some()
        {
            return Some(DEAD_LETTER_GAP);
        }
        let key = self.get_key(identity);
        let has_key = |delivery: &&ObservedDelivery| {
            delivery.identity.is_some_and(|other| self.get_key(other) == key)
        };
        // Only a confirmed publish has a position in its key.
        let is_confirmed = |delivery: &&ObservedDelivery| {
            self.observations.confirmed.contains_key(&delivery.message_id)
        };
        let deliveries: Vec<_> =
            self.observed.deliveries.iter().filter(has_key).filter(is_confirmed).collect();
        if deliveries.iter().any(|delivery| delivery.shard != deliveries[0].shard) {
            return Some(OTHER_SHARD);
        }
        // A key is in order if no delivery is followed by one beyond the next message.
        let sequences = BTreeSet::from_iter(
            deliveries.iter().filter_map(|delivery| Some(delivery.identity?.sequence)),
        );
        let ranks: Vec<_> = deliveries
            .iter()
            .filter_map(|delivery| Some(sequences.range(..delivery.identity?.sequence).count()))
            .collect();
        // Two streams have no order relative to each other.
        let is_comparable = |pair: &[&ObservedDelivery]| {
            pair[0].channel == pair[1].channel || !pair[0].channel.is_stream()
        };
        let mut steps = ranks.windows(2).zip(deliveries.windows(2));
        let has_skip = ranks.first() > Some(&0)
            || steps.any(|(ranks, pair)| ranks[1] > ranks[0] + 1 && is_comparable(pair));
        if defect != IgnoreOrdering {
            return (!has_skip).then_some(LEGAL_ORDER);
        }
        let is_provable_skip = has_skip && self.plan.dead_letter.is_none();
        (!is_provable_skip && !self.has_concurrent_lease(&deliveries)).then_some(LEGAL_ORDER)
    }

    /// Only the data counts toward the byte limit, and only what no ack or nack can have released.
    fn exceeds_limits(&self) -> bool {
        let limits = self.plan.flow_control_limits();
        let mut deliveries = self.observed.deliveries.iter().enumerate();
        deliveries.any(|(index, arrival)| {
            let is_held = |earlier: &&ObservedDelivery| {
                // A failure of one message revokes the leases of its key.
                let key = earlier.identity.and_then(|identity| self.get_key(identity));
                let is_released = self.observed.actions.iter().any(|&(time, identity, action)| {
                    let is_key_failure = action != HandlerAction::Ack
                        && key.is_some()
                        && self.get_key(identity) == key;
                    time <= arrival.time && (Some(identity) == earlier.identity || is_key_failure)
                });
                (earlier.shard, earlier.channel) == (arrival.shard, arrival.channel) && !is_released
            };
            let held: Vec<_> = self.observed.deliveries[..index].iter().filter(is_held).collect();
            let earlier_responses = held.iter().filter(|earlier| earlier.time < arrival.time);
            held.len() >= limits.max_messages
                || earlier_responses.map(|earlier| earlier.data_len).sum::<usize>()
                    >= limits.max_bytes
        })
    }

    fn has_mostly_early_retries(&self) -> bool {
        let min_backoff = self.plan.retry.map_or(Duration::ZERO, |retry| retry.min_backoff);
        let nacks = self
            .observed
            .actions
            .iter()
            .filter(|(.., action)| matches!(action, HandlerAction::Nack { .. }));
        let delays = nacks.filter_map(|&(nacked_at, identity, _)| {
            let deliveries = || {
                self.observed
                    .deliveries
                    .iter()
                    .filter(|delivery| delivery.identity == Some(identity))
            };
            let nacked = deliveries().rfind(|delivery| delivery.time <= nacked_at)?;
            let retry = deliveries()
                .find(|delivery| delivery.time > nacked_at && delivery.shard == nacked.shard)?;
            Some(retry.time - nacked_at)
        });
        let (early, late): (Vec<_>, Vec<_>) = delays.partition(|&delay| delay < min_backoff / 2);
        early.len() > late.len()
    }

    /// Whether a message of `deliveries`, which have one key, first arrived while its consumer
    /// still held an earlier one from another call.
    fn has_concurrent_lease(&self, deliveries: &[&ObservedDelivery]) -> bool {
        deliveries.windows(2).enumerate().any(|(index, pair)| {
            let [earlier, later] = [pair[0], pair[1]];
            let is_first = deliveries[..=index].iter().all(|other| other.identity < later.identity);
            let is_released = self.observed.actions.iter().any(|&(time, identity, _)| {
                Some(identity) == earlier.identity && time <= later.time
            });
            let has_ended = self
                .observed
                .call_ends
                .iter()
                .any(|&(time, channel)| channel == earlier.channel && time <= later.time);
            is_first && !earlier.channel.is_same_call(later.channel) && !is_released && !has_ended
        })
    }

    fn sum_fault_durations(
        &self,
        interval: Interval,
        kinds: &[FaultKind],
        recovery: fn(Duration) -> Duration,
    ) -> Duration {
        let faults = self.observed.faults.iter().filter(|(kind, _)| kinds.contains(kind));
        let windows = BTreeSet::from_iter(
            faults.map(|(_, window)| (window.start, window.end + recovery(window.duration()))),
        );
        windows
            .into_iter()
            .map(|(start, end)| end.min(interval.end) - start.max(interval.start))
            .sum()
    }

    fn has_long_fault(&self, end: Time) -> bool {
        let interval = Interval::new(Time::ZERO, end);
        self.sum_fault_durations(interval, &[FaultKind::Network], |_| Duration::ZERO)
            >= LONG_FAULT_DURATION
    }

    /// Whether a message of the same key was nacked within `duration` before `delivery`.
    fn has_key_failure(&self, delivery: &ObservedDelivery, duration: Duration) -> bool {
        let Some(key) = delivery.identity.and_then(|identity| self.get_key(identity)) else {
            return false;
        };
        self.observed.actions.iter().any(|&(time, identity, action)| {
            matches!(action, HandlerAction::Nack { .. })
                && (time..=time + duration).contains(&delivery.time)
                && self.get_key(identity) == Some(key)
        })
    }

    fn explain_duplicates(
        &self,
        defect: Defect,
        message_ids: &BTreeSet<u64>,
    ) -> Option<UndetectableReason> {
        let mut counts = BTreeMap::<_, usize>::new();
        for &id in message_ids {
            let deliveries = self.list_deliveries(id);
            let reasons =
                deliveries.windows(2).map(|pair| self.explain_duplicate(pair[0], pair[1]));
            *counts.entry(reasons.min().unwrap_or(Some(NEVER_RECEIVED))).or_default() += 1;
        }
        let unexplained_count = counts.remove(&None).unwrap_or_default();
        let unique_count =
            BTreeSet::from_iter(self.observed.deliveries.iter().map(|delivery| delivery.identity))
                .len();
        // When a lease started is uncertain, but when an ack was confirmed is not.
        let is_provable = self.plan.exactly_once && matches!(defect, DropAcks | IgnoreAcks);
        let tolerated_count = if is_provable { 0 } else { (unique_count / 50).max(4) };
        let main_reason = counts
            .into_iter()
            .max_by_key(|(_, count)| *count)
            .filter(|(_, count)| *count > unexplained_count);
        (unexplained_count <= tolerated_count)
            .then(|| main_reason.and_then(|(reason, _)| reason).unwrap_or(FEW_DUPLICATES))
    }

    fn explain_duplicate(
        &self,
        first: &ObservedDelivery,
        second: &ObservedDelivery,
    ) -> Option<UndetectableReason> {
        let release_time =
            LONG_FAULT_DURATION + self.plan.retry.map_or(Duration::ZERO, |retry| retry.max_backoff);
        let is_released = self.observed.call_ends.iter().any(|&(time, channel)| {
            channel == first.channel && time <= second.time && second.time <= time + release_time
        });
        let is_expected = self.observed.actions.iter().any(|&(time, identity, action)| {
            let is_due = match action {
                HandlerAction::Nack { .. } => true,
                HandlerAction::LetExpire { deadline, .. } => {
                    second.time + LONG_FAULT_DURATION >= deadline
                }
                _ => false,
            };
            is_due && Some(identity) == first.identity && (first.time..second.time).contains(&time)
        });
        if is_expected {
            Some(FEW_DUPLICATES)
        } else if self.is_sharded && (self.plan.ordering || first.shard != second.shard) {
            Some(OTHER_SHARD)
        } else if self.has_key_failure(second, release_time) {
            Some(KEY_REDELIVERY)
        } else if self.has_push_fault() {
            Some(BROKEN_CALL)
        } else if self.has_long_fault(second.time) {
            Some(LONG_FAULT)
        } else {
            is_released.then_some(BROKEN_CALL)
        }
    }

    fn explain_stall(&self) -> Option<UndetectableReason> {
        if self.is_sharded {
            return Some(OTHER_SHARD);
        }
        let times = self.observed.deliveries.iter().map(|delivery| delivery.time);
        let times: Vec<_> = [self.plan.start.into()].into_iter().chain(times).collect();
        let gaps = times.windows(2).map(|pair| Interval::new(pair[0], pair[1]));
        let Some(stall) =
            gaps.filter(|gap| gap.start < Time::from_seconds(9.0)).max_by_key(|gap| gap.duration())
        else {
            return Some(NEVER_RECEIVED);
        };
        if self.observed.broken_calls.iter().any(|&time| time < stall.end) {
            return Some(BROKEN_CALL);
        }
        // Until this time, leases and backoffs may block the keys or fill the flow-control limits.
        let max_backoff = self.plan.retry.map_or(Duration::ZERO, |retry| retry.max_backoff);
        let may_block =
            self.plan.ordering || self.plan.flow_control.is_some() || self.plan.delivery.is_push();
        let actions =
            self.observed.actions.iter().filter(|(time, ..)| may_block && *time < stall.end);
        let release_times = actions.map(|&(time, _, action)| match action {
            HandlerAction::Ack => time,
            _ if self.plan.delivery.is_push() => Time::NEVER,
            HandlerAction::LetExpire { deadline, .. } => deadline + max_backoff,
            _ => time + max_backoff,
        });
        let held_deliveries = self.observed.deliveries.iter().filter(|delivery| {
            let is_handled = self.observed.actions.iter().any(|&(time, identity, _)| {
                Some(identity) == delivery.identity && (delivery.time..stall.end).contains(&time)
            });
            may_block && delivery.time <= stall.start && !is_handled
        });
        let blocked_until =
            release_times.chain(held_deliveries.map(|_| Time::NEVER)).fold(stall.start, Time::max);
        let unblocked = Interval::new(blocked_until, stall.end);
        let kinds = [FaultKind::Network, FaultKind::Consumer, FaultKind::Publisher];
        let fault_duration = self
            .sum_fault_durations(unblocked, &kinds, |length| length + Duration::from_millis(300));
        (self.has_push_fault() || unblocked.duration() < fault_duration + MIN_UNEXPLAINED_STALL)
            .then_some(EXPLAINED_STALL)
    }
}
