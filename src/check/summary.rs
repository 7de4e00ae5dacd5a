//! The final state of a delivery tracker: sets of sequence numbers, which can be merged.

use std::{collections::BTreeMap, time::Duration};

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::{
    conclusion::{Finding, Severity},
    exclusion::{ExclusionCounts, ExclusionReason},
    sequence_set::StoredSet,
    violations::{Violations, build_entry, build_evidence},
    wording::{format_message_count, format_seconds},
};
use crate::{
    clock::Time,
    history::EndReason,
    message::{MessageIdentity, PublisherClientId},
    outcome::TimelineEntry,
};

pub const DEFERRED_TO_MERGE: &str = "evaluated when the shards are merged";

/// The timelines of the first few messages that are potential violations.
pub type Timelines = Vec<(MessageIdentity, Vec<TimelineEntry>)>;

#[derive(Debug, Serialize, Deserialize)]
pub struct DeliverySummary {
    pub clients: BTreeMap<PublisherClientId, ClientSummary>,
    pub delivery_count: u64,
    /// Confirmed messages that match the filter.
    pub expected_count: u64,
    /// Confirmed messages that do not match the filter.
    pub filtered_count: u64,
    pub is_sharded: bool,
    pub end_reason: EndReason,
    /// The last failure of a consumer's call, which may explain absent messages.
    #[serde(default)]
    pub last_error: Option<String>,
    pub timelines: Timelines,
}

/// The messages of one publisher client. Any shard can receive them, so they are evaluated after
/// merging.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClientSummary {
    pub label: String,
    /// For each publish attempt.
    pub received: Vec<StoredSet>,
    /// For each publish attempt.
    pub rejected: Vec<StoredSet>,
    /// For each publish attempt.
    pub confirmed: Vec<StoredSet>,
    /// For each publish attempt, the acks that returned OK with exactly-once delivery.
    pub ack_confirmed: Vec<StoredSet>,
    /// One copy had an ack that returned OK in each of two shards.
    pub acked_in_several_shards: StoredSet,
    pub received_in_several_shards: StoredSet,
    pub acked: StoredSet,
    /// Confirmed and matching, but not received by the process that published it.
    pub undelivered: StoredSet,
    /// Delivered, not acked, and not redelivered since.
    pub unacked: StoredSet,
    /// Nacked on every delivery, and not received from the dead-letter topic.
    pub poison: StoredSet,
    /// Nacked, or left to expire, at least once.
    pub failed: StoredSet,
    pub dead_lettered: StoredSet,
    /// The messages that the target may still have held when the run ended, by reason.
    pub possibly_leased: BTreeMap<ExclusionReason, StoredSet>,
}

impl Default for DeliverySummary {
    fn default() -> Self {
        Self {
            clients: BTreeMap::new(),
            delivery_count: 0,
            expected_count: 0,
            filtered_count: 0,
            is_sharded: false,
            end_reason: EndReason::Drained(Duration::ZERO),
            last_error: None,
            timelines: Timelines::new(),
        }
    }
}

impl DeliverySummary {
    pub fn merge(&mut self, other: Self) {
        for (id, client) in other.clients {
            self.clients.entry(id).or_default().merge(client);
        }
        self.delivery_count += other.delivery_count;
        self.expected_count += other.expected_count;
        self.filtered_count += other.filtered_count;
        self.is_sharded |= other.is_sharded;
        if matches!(self.end_reason, EndReason::Drained(_)) {
            self.end_reason = other.end_reason;
        }
        self.last_error = other.last_error.or(self.last_error.take());
        self.timelines.extend(other.timelines);
    }

    pub fn count_copies(&self) -> u64 {
        self.clients.values().flat_map(|client| &client.received).map(|set| set.0.len()).sum()
    }

    pub fn count_unique(&self) -> u64 {
        self.clients.values().map(|client| client.find_received().len()).sum()
    }

    pub fn count_dead_lettered(&self) -> u64 {
        self.clients.values().map(|client| client.dead_lettered.0.len()).sum()
    }

    /// Records a violation for each of the messages that `select` returns for each publisher
    /// client. `description` is the evidence for a message that has no entry in `timelines`.
    pub fn collect_violations(
        &self,
        description: &str,
        timelines: &Timelines,
        mut select: impl FnMut(PublisherClientId, &ClientSummary) -> RoaringTreemap,
    ) -> Violations {
        let mut violations = Violations::default();
        for (&id, client) in &self.clients {
            let selected = select(id, client);
            let evidence = selected.iter().map(|sequence| {
                let identity = MessageIdentity { client: id, sequence };
                let timeline = match timelines.iter().find(|(stored, _)| *stored == identity) {
                    Some((_, timeline)) => timeline.clone(),
                    None => vec![build_entry(Time::ZERO, description)],
                };
                build_evidence(format!("{}#{sequence}", client.label), timeline)
            });
            violations.add_many(selected.len(), evidence);
        }
        violations
    }

    /// Records a violation for each absent message, except those that the target may still have
    /// held, which are counted in `exclusions`.
    pub fn collect_absent(
        &self,
        description: &str,
        exclusions: &mut ExclusionCounts,
        select: impl Fn(&ClientSummary) -> RoaringTreemap,
    ) -> Violations {
        self.collect_violations(description, &self.timelines, |_, client| {
            let mut absent = select(client);
            if matches!(self.end_reason, EndReason::Incomplete(_)) {
                exclusions.add_count(ExclusionReason::RunIncomplete, absent.len());
                absent.clear();
            }
            for (&reason, leased) in &client.possibly_leased {
                exclusions.add_count(reason, absent.intersection_len(&leased.0));
                absent -= &leased.0;
            }
            absent
        })
    }

    /// The result for the output of [`Self::collect_absent`], or `None` if nothing is absent.
    ///
    /// A liveness rule has no time limit, so a failure states how long the run waited.
    pub fn report_absent(
        &self,
        absent: &Violations,
        exclusions: &ExclusionCounts,
        summary: &str,
    ) -> Option<Finding> {
        let excluded = format_message_count(exclusions.total());
        let finding = match &self.end_reason {
            EndReason::Drained(timeout) if absent.count > 0 => {
                let summary =
                    format!("{summary} (not received within {})", format_seconds(*timeout));
                Finding::from_violations(Severity::Fail, absent, summary)
            }
            _ if exclusions.total() == 0 => return None,
            EndReason::Incomplete(reason) => {
                Finding::from_inconclusive(format!("{excluded} not accounted for when {reason}"))
            }
            _ => Finding::from_inconclusive(format!(
                "{excluded} not accounted for, which the target may still have held for a call \
                 that ended or an ack that it rejected; a longer `drain` may decide"
            )),
        };
        Some(finding.with_exclusions(exclusions))
    }

    /// A suffix for the summary of a check that is narrower across shards.
    pub fn describe_shard_coverage(&self, coverage: &str) -> String {
        if self.is_sharded {
            format!(" (across shards this covers {coverage})")
        } else {
            String::new()
        }
    }
}

impl ClientSummary {
    fn merge(&mut self, other: Self) {
        self.received_in_several_shards.0 |= self.find_received() & other.find_received();
        let Self {
            label,
            confirmed,
            ack_confirmed,
            acked_in_several_shards,
            received_in_several_shards,
            received,
            rejected,
            acked,
            undelivered,
            unacked,
            poison,
            failed,
            dead_lettered,
            possibly_leased,
        } = other;
        self.label = label;
        self.received_in_several_shards.0 |= received_in_several_shards.0;
        self.acked_in_several_shards.0 |= acked_in_several_shards.0;
        for (own_acks, other_acks) in self.ack_confirmed.iter().zip(&ack_confirmed) {
            self.acked_in_several_shards.0 |= &own_acks.0 & &other_acks.0;
        }
        merge_by_attempt(&mut self.ack_confirmed, ack_confirmed);
        merge_by_attempt(&mut self.confirmed, confirmed);
        merge_by_attempt(&mut self.received, received);
        merge_by_attempt(&mut self.rejected, rejected);
        self.acked.0 |= acked.0;
        self.undelivered.0 |= undelivered.0;
        self.unacked.0 |= unacked.0;
        self.poison.0 |= poison.0;
        self.failed.0 |= failed.0;
        self.dead_lettered.0 |= dead_lettered.0;
        for (reason, set) in possibly_leased {
            self.possibly_leased.entry(reason).or_default().0 |= set.0;
        }
    }

    /// The messages of which any copy was received.
    pub fn find_received(&self) -> RoaringTreemap {
        self.received.iter().fold(RoaringTreemap::new(), |union, set| union | &set.0)
    }

    pub fn find_missing(&self) -> RoaringTreemap {
        &self.undelivered.0 - self.find_received() - &self.dead_lettered.0
    }
}

fn merge_by_attempt(merged: &mut Vec<StoredSet>, other: Vec<StoredSet>) {
    merged.resize_with(merged.len().max(other.len()), StoredSet::default);
    for (merged, other) in merged.iter_mut().zip(other) {
        merged.0 |= other.0;
    }
}
