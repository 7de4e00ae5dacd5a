//! Every publisher client of a run, and the partition of its publisher's messages that it sends.

use std::{collections::HashMap, ops::Range, sync::Arc};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    content::{Body, Content},
    identity::{KeyId, MessageIdentity, PublisherClientId},
    key_layout::KeyLayout,
    partition::Partition,
    random::{derive_random, to_unit_interval},
};
use crate::{
    protocol::filter::Filter,
    scenario::{Load, OrderingKeys, Publisher},
};

#[derive(Debug)]
pub struct PublisherRegistry {
    /// Distinguishes this run's tracking headers from those of other runs.
    pub run_tag: u32,
    clients: Vec<PublisherClientInfo>,
    /// By replica and topic.
    clients_by_topic: HashMap<(u32, String), Range<PublisherClientId>>,
}

#[derive(Debug)]
pub struct PublisherClientInfo {
    pub id: PublisherClientId,
    pub publisher: String,
    pub replica: u32,
    /// The client's name in evidence, such as `checkout.2@5`.
    pub label: String,
    /// This process runs the client, so its scheduled send times are on the local clock.
    pub is_local: bool,
    /// The client's subrange of `0..1`, whose length is its fraction of the rate and count.
    pub load_range: Range<f64>,
    /// The fraction of the publisher's interval by which its schedule is delayed, so that replicas
    /// and publishers do not send at the same instant.
    pub schedule_offset: f64,
    pub(super) content: Arc<Content>,
    keys: Option<KeyLayout>,
    partition: Partition,
    seed: u64,
}

impl PublisherRegistry {
    pub fn new(load: &Load, run_id: &str, seed: u64, shard: Partition) -> Self {
        let derive_seed = |text: &str| xxh3_64_with_seed(text.as_bytes(), seed);
        let mut publishers = Vec::new();
        for (name, plan) in &load.publishers {
            publishers.push((name, plan, Arc::new(Content::new(&plan.message, derive_seed(name)))));
        }
        // The clients of a topic get consecutive ids, so that a subscription can index them.
        publishers.sort_by_key(|(name, plan, _)| (&plan.topic, *name));

        let mut clients = Vec::new();
        let mut clients_by_topic = HashMap::new();
        let publisher_count = publishers.len() as u32;
        for replica in Partition::iter_all(load.replicas) {
            for (publisher_index, (name, plan, content)) in (0..).zip(&publishers) {
                let slot = Partition {
                    index: replica.index * publisher_count + publisher_index,
                    count: replica.count * publisher_count,
                };
                let first_id = clients.len() as PublisherClientId;
                let assignments = assign_load(plan, shard.count);
                let partitions = Partition::iter_all(assignments.len() as u32);
                for (partition, assignment) in partitions.zip(assignments) {
                    let label = format_label(name, partition, replica);
                    clients.push(PublisherClientInfo {
                        id: first_id + partition.index,
                        publisher: name.to_string(),
                        replica: replica.index,
                        seed: derive_seed(&label),
                        label,
                        is_local: assignment.shard_index == shard.index,
                        load_range: assignment.load_range,
                        schedule_offset: choose_schedule_offset(slot, seed),
                        content: content.clone(),
                        keys: assignment.keys,
                        partition,
                    });
                }
                let ids = clients_by_topic.entry((replica.index, plan.topic.clone()));
                ids.or_insert(first_id..first_id).end = clients.len() as PublisherClientId;
            }
        }
        Self { run_tag: derive_seed(run_id) as u32, clients, clients_by_topic }
    }

    pub fn clients(&self) -> &[PublisherClientInfo] {
        &self.clients
    }

    /// `id` must come from this registry.
    pub fn get_client(&self, id: PublisherClientId) -> &PublisherClientInfo {
        &self.clients[id as usize]
    }

    pub fn get_topic_clients(&self, replica: u32, topic: &str) -> Range<PublisherClientId> {
        self.clients_by_topic.get(&(replica, topic.to_owned())).cloned().unwrap_or_default()
    }

    /// The message's name in evidence and in `history.jsonl`, such as `checkout#17`.
    pub fn format_name(&self, identity: MessageIdentity) -> String {
        format!("{}#{}", self.get_client(identity.client).label, identity.sequence)
    }
}

/// A random point in the slot's part of `0..1`. A single schedule is not delayed.
fn choose_schedule_offset(slot: Partition, seed: u64) -> f64 {
    if slot == Partition::WHOLE {
        return 0.0;
    }
    let jitter = to_unit_interval(derive_random(seed, slot.index.into()));
    (f64::from(slot.index) + jitter) / f64::from(slot.count)
}

fn format_label(publisher: &str, client: Partition, replica: Partition) -> String {
    let format_suffix = |separator, partition: Partition| match partition.count {
        1 => String::new(),
        _ => format!("{separator}{}", partition.index),
    };
    format!("{publisher}{}{}", format_suffix('.', client), format_suffix('@', replica))
}

struct LoadAssignment {
    shard_index: u32,
    load_range: Range<f64>,
    keys: Option<KeyLayout>,
}

/// A key belongs to one client, so with keys a client's fraction of the load is that of its keys.
fn assign_load(publisher: &Publisher, shard_count: u32) -> Vec<LoadAssignment> {
    let mut assignments = Vec::new();
    let mut assigned_fraction = 0.0;
    for shard in Partition::iter_all(shard_count) {
        for client in Partition::iter_all(shard.count_clients(publisher.clients)) {
            let (fraction, keys) = match publisher.message.ordering_keys {
                Some(keys) => {
                    assign_keys(keys, |range| client.select_range(shard.select_range(range)))
                }
                None => (1.0 / f64::from(shard.count) / f64::from(client.count), None),
            };
            let load_range = assigned_fraction..assigned_fraction + fraction;
            assignments.push(LoadAssignment { shard_index: shard.index, load_range, keys });
            assigned_fraction += fraction;
        }
    }
    assignments
}

/// Returns the client's fraction of the load, and its keys.
fn assign_keys(
    keys: OrderingKeys,
    select_range: impl Fn(Range<u32>) -> Range<u32>,
) -> (f64, Option<KeyLayout>) {
    let hot_count = keys.hot.map_or(0, |hot| hot.key_count);
    let hot_fraction = keys.hot.map_or(0.0, |hot| hot.fraction.0);
    let hot_keys = select_range(0..hot_count);
    let cold_keys = select_range(hot_count..keys.count);
    let hot_weight = hot_fraction * hot_keys.len() as f64 / f64::from(hot_count.max(1));
    let cold_weight =
        (1.0 - hot_fraction) * cold_keys.len() as f64 / f64::from(keys.count - hot_count);
    let weight = hot_weight + cold_weight;
    (weight, KeyLayout::new(hot_keys, cold_keys, hot_weight / weight))
}

impl PublisherClientInfo {
    pub fn load_fraction(&self) -> f64 {
        self.load_range.end - self.load_range.start
    }

    /// The seed of every random choice about the message.
    pub fn derive_message_seed(&self, sequence: u64) -> u64 {
        derive_random(self.seed, sequence)
    }

    #[inline]
    pub fn get_body(&self, sequence: u64) -> Body<'_> {
        let Partition { index, count } = self.partition;
        let message_index = sequence.wrapping_mul(count.into()).wrapping_add(index.into());
        self.content.get_body(message_index, self.derive_message_seed(sequence))
    }

    pub fn max_data_len(&self) -> usize {
        self.content.max_data_len()
    }

    pub fn iter_attributes(&self, sequence: u64) -> impl Iterator<Item = (&str, &str)> {
        let keys = self.content.attribute_keys().enumerate();
        keys.map(move |(index, key)| (key, self.get_attribute_value(sequence, index)))
    }

    pub(super) fn get_attribute_value(&self, sequence: u64, index: usize) -> &str {
        self.content.get_attribute_value(index, self.derive_message_seed(sequence))
    }

    pub fn matches_filter(&self, sequence: u64, filter: &Filter) -> bool {
        filter.matches_attributes(|name| {
            let index = self.content.attribute_keys().position(|key| key == name)?;
            Some(self.get_attribute_value(sequence, index))
        })
    }

    /// The number of ordering keys that the client owns.
    pub fn key_count(&self) -> usize {
        self.keys.as_ref().map_or(0, KeyLayout::key_count)
    }

    pub fn get_key(&self, sequence: u64) -> Option<KeyId> {
        Some(KeyId { client: self.id, index: self.keys.as_ref()?.get_key_index(sequence) })
    }

    pub(super) fn get_key_number(&self, key: KeyId) -> Option<u32> {
        Some(self.keys.as_ref()?.get_key_number(key.index))
    }

    /// The key as published. The publisher's name makes it unique within the topic.
    pub fn format_key(&self, key: KeyId) -> String {
        let number = self.get_key_number(key);
        number.map(|number| format!("{}-{number}", self.publisher)).unwrap_or_default()
    }

    /// The earlier messages with the same key, latest first.
    pub fn iter_predecessors(&self, sequence: u64) -> impl Iterator<Item = u64> {
        let mut current = sequence;
        std::iter::from_fn(move || {
            current = self.keys.as_ref()?.get_predecessor(current)?;
            Some(current)
        })
    }
}
