//! Converts the tracker's final state into a summary.

use std::collections::BTreeMap;

use roaring::RoaringTreemap;

use super::{sequence_state::SequenceState, state::DeliveryTracker};
use crate::{
    check::{
        exclusion::ExclusionReason,
        sequence_set::StoredSet,
        summary::{ClientSummary, DeliverySummary, Timelines},
        violations::{MAX_EVIDENCE_COUNT, build_entry},
    },
    clock::Time,
    history::EndReason,
    message::{MessageIdentity, PublisherClientId},
};

/// Larger than any sequence number that another shard can have published.
const MAX_SHARD_SEQUENCE: u64 = u32::MAX as u64;

impl DeliveryTracker {
    /// Leaves the tracker without its per-message state.
    pub fn take_summary(&mut self) -> DeliverySummary {
        let unrecorded_end = || (Time::ZERO, EndReason::Incomplete("the run did not end".into()));
        let (end_time, end_reason) = self.end.take().unwrap_or_else(unrecorded_end);
        let mut timelines = self.build_undelivered_timelines();
        let mut clients = BTreeMap::new();
        for id in self.clients() {
            let sequences = std::mem::take(self.get_sequences_mut(id));
            clients.insert(id, self.summarize_client(id, sequences, end_time));
        }
        self.add_unacked(&mut clients, &mut timelines);
        self.add_rejected_acks(&mut clients, &mut timelines, end_time);
        for client in clients.values_mut() {
            client.acked.0 = client.find_received() - &client.unacked.0 - &client.poison.0;
        }
        DeliverySummary {
            clients,
            delivery_count: self.delivery_count,
            expected_count: self.expected_count,
            filtered_count: self.filtered_count,
            is_sharded: self.config.conditions.is_sharded,
            end_reason,
            last_error: self.activity.last_error.as_ref().map(|(_, error)| error.to_string()),
            timelines,
        }
    }

    fn build_undelivered_timelines(&self) -> Timelines {
        let undelivered = self.clients().flat_map(|client| {
            let sequences = self.get_sequences(client).undelivered.iter();
            sequences.map(move |sequence| MessageIdentity { client, sequence })
        });
        let build_timeline = |identity: MessageIdentity| {
            let time =
                self.get_sequences(identity.client).estimate_scheduled_time(identity.sequence);
            (
                identity,
                vec![build_entry(time, "scheduled (approximately); its publish was confirmed")],
            )
        };
        undelivered.take(MAX_EVIDENCE_COUNT).map(build_timeline).collect()
    }

    fn summarize_client(
        &self,
        id: PublisherClientId,
        sequences: SequenceState,
        end_time: Time,
    ) -> ClientSummary {
        let client = self.registry.get_client(id);
        let mut possibly_leased = BTreeMap::new();
        if let Some((reason, ended_at)) = self.find_recently_ended_call(end_time) {
            // The call may have leased any message that was published before it ended.
            let all_published =
                if client.is_local { sequences.confirmed_end() } else { MAX_SHARD_SEQUENCE };
            let end = sequences.find_first_scheduled_after(ended_at).unwrap_or(all_published);
            let mut leased = RoaringTreemap::new();
            // With ordering, the later messages of a key wait behind one that is leased.
            leased.insert_range(..if self.config.plan.ordering { all_published } else { end });
            possibly_leased.insert(reason, StoredSet(leased));
        }
        ClientSummary {
            label: client.label.clone(),
            confirmed: sequences.list_confirmed_by_attempt(),
            ack_confirmed: sequences.ack_confirmed.into_stored(),
            received: sequences.received.into_stored(),
            rejected: sequences.rejected.into_stored(),
            undelivered: StoredSet(sequences.undelivered),
            failed: StoredSet(sequences.failed),
            dead_lettered: StoredSet(sequences.dead_lettered),
            possibly_leased,
            ..ClientSummary::default()
        }
    }

    /// A call whose unseen leases need not have expired by `end_time`, and when it ended.
    fn find_recently_ended_call(&self, end_time: Time) -> Option<(ExclusionReason, Time)> {
        let (reason, interval) = self.exclusions.find_latest(self.config.unseen_lease_reasons())?;
        (end_time < interval.end + self.config.max_unseen_lease()).then_some((reason, interval.end))
    }

    fn add_unacked(
        &mut self,
        clients: &mut BTreeMap<PublisherClientId, ClientSummary>,
        timelines: &mut Timelines,
    ) {
        let mut unacked: Vec<_> = self.unacked.drain().collect();
        unacked.sort_by_key(|(identity, _)| *identity);
        for is_poison in [false, true] {
            let group = unacked.iter().filter(|(_, message)| message.is_poison == is_poison);
            let examples = group.take(MAX_EVIDENCE_COUNT);
            timelines
                .extend(examples.map(|(identity, message)| (*identity, message.build_timeline())));
        }
        for (identity, message) in unacked {
            let client = clients.entry(identity.client).or_default();
            // A poison message with more deliveries than the policy allows is still being
            // redelivered.
            let exceeds_policy = Some(message.delivery_count) > self.config.max_delivery_attempts();
            if !(message.is_poison && exceeds_policy) {
                client.unacked.0.insert(identity.sequence);
            }
            if message.is_poison {
                client.poison.0.insert(identity.sequence);
            }
        }
    }

    fn add_rejected_acks(
        &mut self,
        clients: &mut BTreeMap<PublisherClientId, ClientSummary>,
        timelines: &mut Timelines,
        end_time: Time,
    ) {
        let mut rejected: Vec<_> = self.rejected_acks.drain().collect();
        rejected.sort();
        for (index, (identity, rejected_at)) in rejected.into_iter().enumerate() {
            let client = clients.entry(identity.client).or_default();
            client.unacked.0.insert(identity.sequence);
            if end_time < rejected_at + self.config.lease() {
                let leased = client.possibly_leased.entry(ExclusionReason::FailedAck).or_default();
                leased.0.insert(identity.sequence);
            }
            if index < MAX_EVIDENCE_COUNT {
                let entry = build_entry(rejected_at, "delivered; the target rejected its ack");
                timelines.push((identity, vec![entry]));
            }
        }
    }
}
