//! One queue per ordering key.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;
use slab::Slab;

use super::{consumers::ConsumerId, queue_entry::KeyIndex};
use crate::broker::lease::Slot;

#[derive(Default)]
pub struct OrderingKey {
    pub name: Arc<[u8]>,
    /// The key's messages in publish order, starting at the first unacked one.
    pub slots: VecDeque<Slot>,
    /// The first `delivered_count` of `slots` are leased or acked, and the others are neither.
    pub delivered_count: usize,
    pub leased_count: usize,
    /// The only stream that may receive more of this key while `leased_count > 0`.
    pub affinity: Option<StreamAffinity>,
    /// The sequence and queue of the key's one valid `QueueEntry`.
    pub queue_position: Option<(u64, ReadyQueue)>,
}

#[derive(Clone, Copy)]
pub struct StreamAffinity {
    pub stream: ConsumerId,
    pub max_leases: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadyQueue {
    Shared,
    Affinity(ConsumerId),
}

/// Contains only the keys that have unacked messages.
#[derive(Default)]
pub struct OrderingKeys {
    pub by_index: Slab<OrderingKey>,
    pub index_by_name: HashMap<Arc<[u8]>, KeyIndex>,
}

impl OrderingKeys {
    pub fn get_or_insert(&mut self, name: &[u8]) -> KeyIndex {
        if let Some(&index) = self.index_by_name.get(name) {
            return index;
        }
        let name = Arc::<[u8]>::from(name);
        let key = OrderingKey { name: Arc::clone(&name), ..OrderingKey::default() };
        let index = self.by_index.insert(key);
        self.index_by_name.insert(name, index);
        index
    }

    pub fn append_slot(&mut self, index: KeyIndex, slot: Slot) {
        self.by_index[index].slots.push_back(slot);
    }

    pub fn add_lease(&mut self, index: KeyIndex) {
        self.by_index[index].leased_count += 1;
    }

    pub fn remove_lease(&mut self, index: KeyIndex) {
        self.by_index[index].leased_count -= 1;
    }
}
