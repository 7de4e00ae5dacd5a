//! The ordering key of each message of a publisher client.
//!
//! Messages of hot keys are spread evenly among the others, and each group uses its keys
//! round-robin. The mapping is invertible, so a consumer can compute a message's predecessor.

use std::ops::Range;

/// The denominator of `hot_numerator`.
const DENOMINATOR: u64 = 1 << 16;

#[derive(Debug, Clone)]
pub struct KeyLayout {
    hot_keys: Range<u32>,
    cold_keys: Range<u32>,
    hot_numerator: u64,
}

/// A message's index among the messages of its group.
enum GroupIndex {
    Hot(u64),
    Cold(u64),
}

impl KeyLayout {
    /// The ranges are the key numbers that the client owns. Returns `None` if both are empty.
    pub fn new(hot_keys: Range<u32>, cold_keys: Range<u32>, hot_fraction: f64) -> Option<Self> {
        let hot_numerator = match (hot_keys.is_empty(), cold_keys.is_empty()) {
            (true, true) => return None,
            (true, false) => 0,
            (false, true) => DENOMINATOR,
            (false, false) => ((hot_fraction * DENOMINATOR as f64).round() as u64).min(DENOMINATOR),
        };
        Some(Self { hot_keys, cold_keys, hot_numerator })
    }

    pub fn key_count(&self) -> usize {
        self.hot_keys.len() + self.cold_keys.len()
    }

    /// The key's number among all keys of the publisher.
    pub fn get_key_number(&self, key_index: u32) -> u32 {
        match key_index.checked_sub(self.hot_keys.len() as u32) {
            Some(cold_index) => self.cold_keys.start + cold_index,
            None => self.hot_keys.start + key_index,
        }
    }

    pub fn get_key_index(&self, sequence: u64) -> u32 {
        let hot_count = self.hot_keys.len() as u64;
        match self.get_group_index(sequence) {
            GroupIndex::Hot(index) => (index % hot_count) as u32,
            GroupIndex::Cold(index) => (hot_count + index % self.cold_keys.len() as u64) as u32,
        }
    }

    /// The sequence number of the previous message with the same key.
    pub fn get_predecessor(&self, sequence: u64) -> Option<u64> {
        Some(match self.get_group_index(sequence) {
            GroupIndex::Hot(index) => {
                let previous_index = index.checked_sub(self.hot_keys.len() as u64)?;
                ((previous_index + 1) * DENOMINATOR).div_ceil(self.hot_numerator) - 1
            }
            GroupIndex::Cold(index) => {
                let previous_index = index.checked_sub(self.cold_keys.len() as u64)?;
                previous_index * DENOMINATOR / (DENOMINATOR - self.hot_numerator)
            }
        })
    }

    fn get_group_index(&self, sequence: u64) -> GroupIndex {
        let count_hot_before = |sequence| sequence * self.hot_numerator / DENOMINATOR;
        let hot_count = count_hot_before(sequence);
        if count_hot_before(sequence + 1) > hot_count {
            GroupIndex::Hot(hot_count)
        } else {
            GroupIndex::Cold(sequence - hot_count)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn predecessor_is_previous_message_of_same_key(
            hot_count in 0..5u32,
            cold_count in 1..9u32,
            hot_fraction in 0.0..=1.0,
        ) {
            let cold_keys = hot_count..hot_count + cold_count;
            let layout = KeyLayout::new(0..hot_count, cold_keys, hot_fraction).unwrap();
            let mut latest_by_key = HashMap::new();
            for sequence in 0..500 {
                let expected = latest_by_key.insert(layout.get_key_index(sequence), sequence);
                prop_assert_eq!(layout.get_predecessor(sequence), expected);
            }
        }
    }

    #[test]
    fn hot_keys_receive_configured_fraction_of_messages() {
        let layout = KeyLayout::new(0..3, 3..100, 0.2).unwrap();
        let is_hot = |&sequence: &u64| layout.get_key_number(layout.get_key_index(sequence)) < 3;
        assert_eq!((0..10_001).filter(is_hot).count(), 2000);
    }
}
