//! The tracker's state, and the queries that checks make of it.

use std::{ops::Range, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};

use super::{
    activity::Activity, key_redelivery::KeyRedeliveries, sequence_state::SequenceState,
    unacked::UnackedMessage,
};
use crate::{
    check::{
        config::CheckConfig,
        exclusion::{ExclusionIntervals, IntervalSet},
    },
    clock::Time,
    history::{Channel, EndReason, ReceivedMessage},
    message::{IdentifiedDelivery, KeyId, MessageIdentity, PublisherClientId, PublisherRegistry},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum DeliveryKind {
    /// This run did not publish the message to the subscription's topic.
    #[default]
    Unmatched,
    First,
    /// The first delivery of another publish attempt of a message that was already received.
    PublishCopy,
    Redelivery,
}

/// What the tracker determined about one message of the current event.
#[derive(Debug, Clone, Copy, Default)]
pub struct MessageFacts {
    /// For a dead letter, `First` means its first arrival on the dead-letter topic.
    pub kind: DeliveryKind,
    /// Another message of its ordering key may be causing its redelivery.
    pub is_key_redelivering: bool,
    pub is_first_ack: bool,
    /// Its earlier deliveries, or `None` if it was already acked or dead-lettered.
    pub prior_delivery_count: Option<u32>,
}

/// The undelivered and unacked message counts at the last tick.
#[derive(Debug, Clone, Copy, Default)]
pub struct BacklogStatus {
    pub undelivered_count: u64,
    pub unacked_count: u64,
    /// The unacked messages that were nacked or left to expire.
    pub failed_count: u64,
    /// Messages that were confirmed since the previous tick and match the filter.
    pub newly_expected_count: u64,
    pub oldest_scheduled_at: Option<Time>,
    pub newest_undelivered_scheduled_at: Option<Time>,
    /// A publish is pending, and none was confirmed since the previous tick.
    pub is_publish_blocked: bool,
    /// The consumers have started and are idle, and there are messages for them.
    pub is_waiting: bool,
}

impl BacklogStatus {
    /// Adds the status of another replica.
    pub fn merge(&mut self, other: &Self) {
        self.undelivered_count += other.undelivered_count;
        self.unacked_count += other.unacked_count;
        self.failed_count += other.failed_count;
        self.newly_expected_count += other.newly_expected_count;
        self.oldest_scheduled_at =
            self.oldest_scheduled_at.into_iter().chain(other.oldest_scheduled_at).min();
        self.newest_undelivered_scheduled_at =
            self.newest_undelivered_scheduled_at.max(other.newest_undelivered_scheduled_at);
        self.is_publish_blocked |= other.is_publish_blocked;
        self.is_waiting |= other.is_waiting;
    }
}

#[derive(Debug)]
pub struct DeliveryTracker {
    pub config: CheckConfig,
    pub registry: Arc<PublisherRegistry>,
    pub exclusions: ExclusionIntervals,
    /// The faults that have an end, and the harness's stalls.
    pub interruptions: IntervalSet,
    pub key_redeliveries: KeyRedeliveries,
    pub activity: Activity,
    pub backlog: BacklogStatus,
    /// The publisher clients of the subscription's topic. `sequences` has an entry for each.
    pub(super) clients: Range<PublisherClientId>,
    pub(super) sequences: Vec<SequenceState>,
    /// A message that is acked on receipt is never inserted.
    pub(super) unacked: HashMap<MessageIdentity, UnackedMessage>,
    /// The messages whose only acks were rejected, with the time of the last rejection.
    pub(super) rejected_acks: HashMap<MessageIdentity, Time>,
    pub(super) open_streams: HashSet<Channel>,
    pub(super) facts: Vec<MessageFacts>,
    pub(super) delivery_count: u64,
    pub(super) unique_count: u64,
    pub(super) expected_count: u64,
    pub(super) filtered_count: u64,
    pub(super) end: Option<(Time, EndReason)>,
}

impl DeliveryTracker {
    pub fn new(
        config: CheckConfig,
        registry: Arc<PublisherRegistry>,
        clients: Range<PublisherClientId>,
    ) -> Self {
        Self {
            config,
            registry,
            exclusions: ExclusionIntervals::default(),
            interruptions: IntervalSet::default(),
            key_redeliveries: KeyRedeliveries::default(),
            activity: Activity::default(),
            backlog: BacklogStatus::default(),
            sequences: clients.clone().map(|_| SequenceState::default()).collect(),
            clients,
            unacked: HashMap::default(),
            rejected_acks: HashMap::default(),
            open_streams: HashSet::default(),
            facts: Vec::new(),
            delivery_count: 0,
            unique_count: 0,
            expected_count: 0,
            filtered_count: 0,
            end: None,
        }
    }

    /// One entry for each message of the current event.
    pub fn facts(&self) -> &[MessageFacts] {
        &self.facts
    }

    /// Whether the current delivery event has a redelivery. Most have none.
    pub fn has_redelivery(&self) -> bool {
        self.facts.iter().any(|facts| facts.kind == DeliveryKind::Redelivery)
    }

    /// The messages of the current event that this run published to the subscription's topic.
    #[inline]
    pub fn iter_matched<'a>(
        &'a self,
        messages: &'a [ReceivedMessage<'a>],
    ) -> impl Iterator<Item = (&'a IdentifiedDelivery, &'a MessageFacts)> + Clone {
        let matched = messages.iter().zip(&self.facts);
        let matched = matched.filter(|(_, facts)| facts.kind != DeliveryKind::Unmatched);
        matched.filter_map(|(message, facts)| Some((message.delivery.as_ref()?, facts)))
    }

    /// The publisher clients of the subscription's topic.
    pub fn clients(&self) -> Range<PublisherClientId> {
        self.clients.clone()
    }

    /// `client` must be one of [`Self::clients`].
    pub fn get_sequences(&self, client: PublisherClientId) -> &SequenceState {
        &self.sequences[(client - self.clients.start) as usize]
    }

    pub(super) fn get_sequences_mut(&mut self, client: PublisherClientId) -> &mut SequenceState {
        &mut self.sequences[(client - self.clients.start) as usize]
    }

    pub fn get_unacked(&self, identity: MessageIdentity) -> Option<&UnackedMessage> {
        self.unacked.get(&identity)
    }

    pub fn iter_unacked(&self) -> impl Iterator<Item = MessageIdentity> {
        self.unacked.keys().copied()
    }

    pub fn has_failed(&self, identity: MessageIdentity) -> bool {
        self.get_sequences(identity.client).failed.contains(identity.sequence)
    }

    pub fn is_dead_lettered(&self, identity: MessageIdentity) -> bool {
        self.get_sequences(identity.client).dead_lettered.contains(identity.sequence)
    }

    pub fn is_stream_open(&self, channel: Channel) -> bool {
        self.open_streams.contains(&channel)
    }

    pub fn matches_filter(&self, identity: MessageIdentity) -> bool {
        let client = self.registry.get_client(identity.client);
        self.config.filter().is_none_or(|filter| client.matches_filter(identity.sequence, filter))
    }

    /// The earlier messages of the same key that match the filter, latest first.
    pub fn iter_predecessors(
        &self,
        identity: MessageIdentity,
    ) -> impl Iterator<Item = MessageIdentity> {
        let sequences =
            self.registry.get_client(identity.client).iter_predecessors(identity.sequence);
        let predecessors = sequences.map(move |sequence| identity.with_sequence(sequence));
        predecessors.filter(|&predecessor| self.matches_filter(predecessor))
    }

    /// `None` unless the subscription is ordered and the message has a key.
    pub fn get_ordering_key(&self, identity: MessageIdentity) -> Option<KeyId> {
        if !self.config.plan.ordering {
            return None;
        }
        self.registry.get_client(identity.client).get_key(identity.sequence)
    }

    pub fn format_name(&self, identity: MessageIdentity) -> String {
        self.registry.format_name(identity)
    }

    /// The number of distinct messages received.
    pub fn unique_count(&self) -> u64 {
        self.unique_count
    }

    /// The longest that a correct target can take to make progress, given what has happened.
    pub fn max_progress_delay(&self) -> Duration {
        match self.activity.last_overrun {
            Some(_) => self.config.max_progress_delay_after_failure(),
            None => self.config.max_progress_delay(),
        }
    }
}
