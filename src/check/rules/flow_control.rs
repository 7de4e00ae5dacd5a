//! `flow-control`: a stream never has more than `max_messages` outstanding, and is sent nothing
//! once it has `max_bytes` outstanding. The last response may overshoot the byte limit.
//!
//! Only messages that the target must still count as outstanding are counted here, so this count is
//! never above the target's. A target may revoke a key's leases at any time, which is observable
//! only on redelivery, so an excess that depends on such leases is evaluated later.

use std::collections::VecDeque;

use bytesize::ByteSize;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::{
    check::{
        conclusion::{Finding, Severity},
        config::CheckConfig,
        delivery_tracker::{DeliveryKind, DeliveryTracker, LeaseState},
        exclusion::{ExclusionCounts, ExclusionReason},
        rule::Rule,
        summary::DeliverySummary,
        violations::{Violations, build_entry, build_evidence},
        wording::format_message_count,
    },
    clock::{Interval, Time},
    history::{
        AckOperation, AckOutcome, Channel, DeliveryContext, Event, HandledMessage, HandlerAction,
        ReceivedMessage,
    },
    message::{IdentifiedDelivery, KeyId, MessageCopy, MessageIdentity},
};

const MAX_SUSPECTED_COUNT: usize = 1000;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FlowControl {
    max_messages: usize,
    max_bytes: usize,
    violations: Violations,
    /// The messages that arrived after some stream had reached its limit.
    checked_count: u64,
    exclusions: ExclusionCounts,
    #[serde(skip)]
    has_reached_limit: bool,
    #[serde(skip)]
    leases: HashMap<MessageCopy, Lease>,
    /// An upper bound for each stream, which saves the exact count for most responses.
    #[serde(skip)]
    upper_bounds: HashMap<Channel, Outstanding>,
    /// The target may have revoked the leases that it granted on a key up to this time.
    #[serde(skip)]
    revoked_until: HashMap<KeyId, Time>,
    #[serde(skip)]
    suspected: VecDeque<SuspectedExcess>,
    /// The last redelivery of each message since `suspected` was empty.
    #[serde(skip)]
    redelivery_times: HashMap<MessageCopy, Time>,
}

/// A response that exceeded the limits, unless the target had revoked some of `keyed_leases`.
#[derive(Debug)]
struct SuspectedExcess {
    context: DeliveryContext,
    deliveries: Vec<(IdentifiedDelivery, DeliveryKind)>,
    outstanding: Outstanding,
    /// The leases in `outstanding` that have an ordering key, each with its data length.
    keyed_leases: Vec<(MessageCopy, usize)>,
}

#[derive(Debug)]
struct Lease {
    channel: Channel,
    /// `None` unless the subscription is ordered.
    key: Option<KeyId>,
    data_len: usize,
    earliest_start: Time,
    earliest_expiry: Time,
    /// A stream ended meanwhile, and the target may have redelivered the key of a message on it.
    has_outlived_stream: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct Outstanding {
    message_count: usize,
    byte_count: usize,
}

impl Outstanding {
    fn add_message(&mut self, data_len: usize) {
        self.message_count += 1;
        self.byte_count += data_len;
    }

    fn remove_message(&mut self, data_len: usize) {
        self.message_count -= 1;
        self.byte_count -= data_len;
    }
}

impl FlowControl {
    /// How many more messages the stream may be sent.
    fn count_available(&self, outstanding: Outstanding) -> usize {
        if outstanding.byte_count >= self.max_bytes {
            return 0;
        }
        self.max_messages.saturating_sub(outstanding.message_count)
    }

    fn check_response(
        &mut self,
        context: &DeliveryContext,
        messages: &[ReceivedMessage<'_>],
        tracker: &DeliveryTracker,
    ) {
        let now = context.received_at;
        // A redelivery may be a duplicate that the target does not count. It also shows that the
        // earlier lease was revoked, which may be what freed capacity.
        let mut new_count = 0;
        for (delivery, facts) in tracker.iter_matched(messages) {
            match facts.kind {
                DeliveryKind::Redelivery => {
                    self.revoke_lease(delivery, now, &tracker.config);
                    if !self.suspected.is_empty() {
                        self.redelivery_times.insert(delivery.copy(), now);
                    }
                }
                _ => new_count += 1,
            }
        }
        if self.has_reached_limit {
            self.checked_count += messages.len() as u64;
        }
        self.has_reached_limit |= new_count >= self.max_messages;

        let upper_bound = self.upper_bounds.get(&context.channel).copied().unwrap_or_default();
        let count_excess = |available| {
            if available == 0 { messages.len() } else { new_count.saturating_sub(available) }
        };
        let possible_excess = count_excess(self.count_available(upper_bound));
        if possible_excess == 0 {
            return;
        }
        let (certain_leases, reason) = self.list_certain_leases(context.channel, now, tracker);
        let mut outstanding = Outstanding::default();
        certain_leases.iter().for_each(|(_, lease)| outstanding.add_message(lease.data_len));
        let excess_count = count_excess(self.count_available(outstanding));
        // Revoked leases can at most double a stream's observed outstanding count.
        let half = Outstanding {
            message_count: outstanding.message_count / 2,
            byte_count: outstanding.byte_count / 2,
        };
        let may_be_revoked = self.count_available(half) > 0;
        let keyed_leases =
            certain_leases.iter().filter(|(_, lease)| may_be_revoked && lease.key.is_some());
        let keyed_leases = keyed_leases.map(|&(copy, lease)| (*copy, lease.data_len)).collect();
        self.exclusions.add_count(reason, (possible_excess - excess_count) as u64);
        if excess_count == 0 {
            return;
        }
        let deliveries =
            tracker.iter_matched(messages).map(|(delivery, facts)| (*delivery, facts.kind));
        let excess = SuspectedExcess {
            context: *context,
            deliveries: deliveries.collect(),
            outstanding,
            keyed_leases,
        };
        if excess.keyed_leases.is_empty() {
            self.decide_excess(excess, tracker);
        } else if self.suspected.len() < MAX_SUSPECTED_COUNT {
            self.suspected.push_back(excess);
        } else {
            self.exclusions.add_count(ExclusionReason::StateLimit, excess_count as u64);
        }
    }

    fn decide_excess(&mut self, excess: SuspectedExcess, tracker: &DeliveryTracker) {
        let SuspectedExcess { context, deliveries, mut outstanding, keyed_leases } = excess;
        for (copy, data_len) in keyed_leases {
            if self.redelivery_times.get(&copy) >= Some(&context.received_at) {
                outstanding.remove_message(data_len);
            }
        }
        let available = self.count_available(outstanding);
        let counted = deliveries
            .iter()
            .filter(|(_, kind)| available == 0 || *kind != DeliveryKind::Redelivery);
        for (delivery, _) in counted.skip(available) {
            self.violations.add_message(delivery.identity, || {
                let description = format!("arrived {} in excess of its limit", context.channel);
                let timeline = [
                    build_entry(delivery.scheduled_at, "scheduled"),
                    build_entry(context.received_at, description),
                ];
                build_evidence(tracker.format_name(delivery.identity), timeline)
            });
        }
    }

    /// Evaluates the suspected responses that were received up to `time`.
    fn decide_suspected(&mut self, time: Time, tracker: &DeliveryTracker) {
        while let Some(excess) =
            self.suspected.pop_front_if(|excess| excess.context.received_at <= time)
        {
            self.decide_excess(excess, tracker);
        }
        if self.suspected.is_empty() {
            self.redelivery_times.clear();
        }
    }

    /// The leases that the stream certainly had, and why its other leases are uncertain.
    fn list_certain_leases(
        &self,
        channel: Channel,
        now: Time,
        tracker: &DeliveryTracker,
    ) -> (Vec<(&MessageCopy, &Lease)>, ExclusionReason) {
        let leases = self.leases.iter().filter(|(_, lease)| lease.channel == channel);
        let expired =
            leases.clone().map(|(_, lease)| lease).filter(|lease| lease.earliest_expiry <= now);
        let expired_keys: HashSet<_> = expired.filter_map(|lease| lease.key).collect();
        let mut certain_leases = Vec::new();
        let mut first_reason = ExclusionReason::ExpiredLease;
        for (copy, lease) in leases.filter(|(_, lease)| now < lease.earliest_expiry) {
            let reason = lease.key.and_then(|key| {
                if expired_keys.contains(&key)
                    || self.revoked_until.get(&key) >= Some(&lease.earliest_start)
                {
                    return Some(ExclusionReason::KeyRedelivery);
                }
                if lease.has_outlived_stream {
                    return Some(ExclusionReason::ClosedCall);
                }
                find_unseen_expiry_reason(lease, now, tracker)
            });
            match reason {
                Some(reason) => first_reason = first_reason.min(reason),
                None => certain_leases.push((copy, lease)),
            }
        }
        (certain_leases, first_reason)
    }

    fn add_leases(
        &mut self,
        context: &DeliveryContext,
        messages: &[ReceivedMessage<'_>],
        tracker: &DeliveryTracker,
    ) {
        let DeliveryContext { channel, earliest_send_time, received_at, .. } = *context;
        let earliest_expiry = earliest_send_time + tracker.config.certain_lease();
        let mut upper_bound = self.upper_bounds.get(&channel).copied().unwrap_or_default();
        for (delivery, facts) in tracker.iter_matched(messages) {
            let key = if tracker.config.plan.ordering { delivery.key } else { None };
            let is_expected_redelivery = || {
                let unacked = tracker.get_unacked(delivery.identity);
                unacked.is_some_and(|unacked| {
                    unacked.state != LeaseState::Held && !unacked.is_duplicated
                })
            };
            if facts.kind == DeliveryKind::Redelivery && !is_expected_redelivery() {
                continue;
            }
            if key.is_some() && is_predecessor_unreceived(delivery.identity, tracker) {
                // The predecessor's lease may expire unseen, which revokes this one.
                self.revoke_key(key, received_at + tracker.config.lease(), &tracker.config);
            }
            let data_len = delivery.data_len;
            let lease = Lease {
                channel,
                key,
                data_len,
                earliest_start: earliest_send_time,
                earliest_expiry,
                has_outlived_stream: false,
            };
            if self.leases.insert(delivery.copy(), lease).is_none() {
                upper_bound.add_message(data_len);
            }
        }
        self.has_reached_limit |=
            self.count_available(upper_bound) == 0 && received_at < earliest_expiry;
        self.upper_bounds.insert(channel, upper_bound);
    }

    fn apply_actions(&mut self, now: Time, messages: &[HandledMessage], config: &CheckConfig) {
        for HandledMessage { delivery, action, .. } in messages {
            match *action {
                HandlerAction::Ack | HandlerAction::AckNotSent => {
                    self.remove_lease(delivery.copy(), now, config)
                }
                HandlerAction::Nack { .. } => self.revoke_lease(delivery, now, config),
                // The message occupies its stream until the lease expires.
                HandlerAction::LetExpire { deadline, .. } => {
                    self.revoke_key(delivery.key, deadline, config)
                }
            }
        }
    }

    fn extend_leases(&mut self, call: Interval, copies: &[MessageCopy], config: &CheckConfig) {
        for copy in copies {
            // Extending an expired lease returns OK too, and has no effect.
            if let Some(lease) = self.leases.get_mut(copy)
                && call.end < lease.earliest_expiry
            {
                lease.earliest_expiry = call.start + config.certain_lease();
            }
        }
    }

    fn remove_lease(&mut self, copy: MessageCopy, now: Time, config: &CheckConfig) {
        let Some(lease) = self.leases.remove(&copy) else { return };
        if let Some(upper_bound) = self.upper_bounds.get_mut(&lease.channel) {
            upper_bound.remove_message(lease.data_len);
        }
        if lease.earliest_expiry <= now {
            self.revoke_key(lease.key, now, config);
        }
    }

    fn revoke_lease(&mut self, delivery: &IdentifiedDelivery, now: Time, config: &CheckConfig) {
        self.remove_lease(delivery.copy(), now, config);
        self.revoke_key(delivery.key, now, config);
    }

    /// The time at which the target processes a nack or a lease expiry is unknown, so the tolerance
    /// is one lease.
    fn revoke_key(&mut self, key: Option<KeyId>, time: Time, config: &CheckConfig) {
        if let Some(key) = key
            && config.plan.ordering
        {
            let revoked_until = self.revoked_until.entry(key).or_default();
            *revoked_until = (*revoked_until).max(time + config.lease());
        }
    }
}

fn is_predecessor_unreceived(identity: MessageIdentity, tracker: &DeliveryTracker) -> bool {
    let received = &tracker.get_sequences(identity.client).received;
    let predecessor = tracker.iter_predecessors(identity).next();
    // In a shard, another one normally has the predecessor, and has acked it.
    !tracker.config.conditions.is_sharded
        && predecessor
            .is_some_and(|predecessor| !received.contains_any_attempt(predecessor.sequence))
}

/// Why the lease of an earlier message of the key may have expired unseen, which revokes `lease`.
fn find_unseen_expiry_reason(
    lease: &Lease,
    now: Time,
    tracker: &DeliveryTracker,
) -> Option<ExclusionReason> {
    use ExclusionReason::{FailedAck, FailedExtension, ReadPaused};
    let DeliveryTracker { config, exclusions, .. } = tracker;
    if now < config.certain_lease().into() {
        return None;
    }
    let interval = Interval::new(lease.earliest_start.saturating_sub(config.lease() * 2), now);
    exclusions
        .find_long_delay(interval, config.lease_tolerance())
        .or_else(|| exclusions.find_reason(&[FailedAck, FailedExtension, ReadPaused], interval))
}

impl Rule for FlowControl {
    fn from_config(config: &CheckConfig) -> Option<Self> {
        let limits = config.stream_limits()?;
        Some(Self {
            max_messages: limits.max_messages,
            max_bytes: limits.max_bytes,
            ..Self::default()
        })
    }

    fn observe_batch(&mut self, time: Time, event: &Event<'_>, tracker: &DeliveryTracker) {
        match event {
            Event::Delivery { context, is_acked_on_receipt, messages, .. } => {
                self.check_response(context, messages, tracker);
                if !is_acked_on_receipt && !context.is_closing {
                    self.add_leases(context, messages, tracker);
                }
            }
            Event::Handled { messages, .. } => self.apply_actions(time, messages, &tracker.config),
            Event::AckResponse {
                operation: AckOperation::Extend,
                outcome: AckOutcome::Accepted,
                queued_at,
                messages,
                ..
            } => {
                self.extend_leases(Interval::new(*queued_at, time), messages, &tracker.config);
            }
            Event::Tick => self
                .decide_suspected(time.saturating_sub(tracker.config.redelivery_window()), tracker),
            Event::RunEnd { .. } => self.decide_suspected(time, tracker),
            Event::CallEnded { channel, .. } => {
                self.upper_bounds.remove(channel);
                self.leases.retain(|_, lease| lease.channel != *channel);
                self.leases.values_mut().for_each(|lease| lease.has_outlived_stream = true);
            }
            _ => {}
        }
    }

    fn merge_state(&mut self, other: Self) {
        self.violations.merge(&other.violations);
        self.checked_count += other.checked_count;
        self.exclusions.merge(&other.exclusions);
    }

    fn build_result(&self, _: &DeliverySummary) -> Finding {
        let limit = format!(
            "{} or {}",
            format_message_count(self.max_messages as u64),
            ByteSize(self.max_bytes as u64)
        );
        let checked_count = self.checked_count.saturating_sub(self.exclusions.total());
        let finding = if self.violations.count > 0 {
            let excess = format_message_count(self.violations.count);
            let text = format!(
                "the limit of {limit} was accepted and ignored: {excess} arrived in excess of it"
            );
            Finding::from_violations(Severity::Fail, &self.violations, text)
                .with_checked_count(checked_count)
        } else {
            let text = format!("streams stopped at their limit of {limit}");
            Finding::from_no_violation(
                checked_count,
                text,
                "no message arrived after a stream had reached its limit",
            )
        };
        finding.with_exclusions(&self.exclusions)
    }

    fn violation_count(&self) -> u64 {
        self.violations.count
    }
}
