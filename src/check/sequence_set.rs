//! Compressed sets of sequence numbers.

use std::ops::Range;

use foldhash::HashMap;
use roaring::RoaringTreemap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::message::{MessageIdentity, PublisherClientId};

/// The number of insertions between compressions.
const COMPRESSION_PERIOD: u64 = 1 << 20;

/// Sequence numbers mostly arrive consecutively, so the current range is kept outside the bitmap
/// and grows with one comparison.
#[derive(Debug, Clone, Default)]
pub struct SequenceSet {
    bitmap: RoaringTreemap,
    current_range: Range<u64>,
    /// `current_range` cannot grow to include this number, which may be in `bitmap`.
    range_limit: u64,
    uncompressed_count: u64,
}

impl SequenceSet {
    /// Returns whether `sequence` is new.
    #[inline]
    pub fn insert(&mut self, sequence: u64) -> bool {
        if sequence == self.current_range.end && sequence < self.range_limit {
            self.current_range.end += 1;
            return true;
        }
        self.insert_into_bitmap(sequence)
    }

    fn insert_into_bitmap(&mut self, sequence: u64) -> bool {
        let is_consecutive = sequence == self.current_range.end;
        self.flush_range();
        self.uncompressed_count += 1;
        let is_new = self.bitmap.insert(sequence);
        self.current_range = sequence + 1..sequence + 1;
        // Computing `range_limit` requires a search, so it is done only for consecutive numbers.
        self.range_limit = if is_consecutive { self.find_next_stored(sequence + 1) } else { 0 };
        is_new
    }

    fn find_next_stored(&self, start: u64) -> u64 {
        let mut stored = self.bitmap.iter();
        stored.advance_to(start);
        stored.next().unwrap_or(u64::MAX)
    }

    fn flush_range(&mut self) {
        if !self.current_range.is_empty() {
            self.uncompressed_count += self.bitmap.insert_range(self.current_range.clone());
            self.current_range.start = self.current_range.end;
        }
    }

    pub fn contains(&self, sequence: u64) -> bool {
        self.current_range.contains(&sequence) || self.bitmap.contains(sequence)
    }

    pub fn insert_all(&mut self, sequences: &RoaringTreemap) {
        self.flush_range();
        self.range_limit = 0;
        self.bitmap |= sequences;
        self.uncompressed_count += sequences.len();
    }

    /// Returns all numbers. Calling it periodically keeps the set compressed.
    pub fn compact_bitmap(&mut self) -> &RoaringTreemap {
        self.flush_range();
        if self.uncompressed_count >= COMPRESSION_PERIOD {
            self.bitmap.optimize();
            self.uncompressed_count = 0;
        }
        &self.bitmap
    }

    pub fn into_bitmap(mut self) -> RoaringTreemap {
        self.flush_range();
        self.bitmap.optimize();
        self.bitmap
    }
}

/// One set for each publish attempt. Nearly all numbers are in the first.
#[derive(Debug, Clone, Default)]
pub struct CopySet(Vec<SequenceSet>);

impl CopySet {
    /// Returns whether the copy is new.
    #[inline]
    pub fn insert(&mut self, sequence: u64, attempt: u32) -> bool {
        let index = attempt as usize;
        if self.0.len() <= index {
            self.0.resize_with(index + 1, SequenceSet::default);
        }
        self.0[index].insert(sequence)
    }

    pub fn contains(&self, sequence: u64, attempt: u32) -> bool {
        self.0.get(attempt as usize).is_some_and(|set| set.contains(sequence))
    }

    pub fn contains_any_attempt(&self, sequence: u64) -> bool {
        self.0.iter().any(|set| set.contains(sequence))
    }

    #[inline]
    pub fn contains_other_attempt(&self, sequence: u64, attempt: u32) -> bool {
        let mut sets = self.0.iter().enumerate();
        sets.any(|(index, set)| index != attempt as usize && set.contains(sequence))
    }

    pub fn contains_several_attempts(&self, sequence: u64) -> bool {
        self.0.iter().filter(|set| set.contains(sequence)).count() > 1
    }

    pub fn compact_bitmaps(&mut self) -> impl Iterator<Item = &RoaringTreemap> {
        self.0.iter_mut().map(SequenceSet::compact_bitmap)
    }

    pub fn into_stored(self) -> Vec<StoredSet> {
        self.0.into_iter().map(|set| StoredSet(set.into_bitmap())).collect()
    }
}

/// One set for each publisher client.
#[derive(Debug, Default)]
pub struct MessageSet(HashMap<PublisherClientId, SequenceSet>);

impl MessageSet {
    /// Returns whether the message is new.
    pub fn insert(&mut self, identity: MessageIdentity) -> bool {
        self.0.entry(identity.client).or_default().insert(identity.sequence)
    }

    pub fn contains(&self, identity: MessageIdentity) -> bool {
        self.0.get(&identity.client).is_some_and(|set| set.contains(identity.sequence))
    }
}

/// A set that is serialized in Roaring's portable format, as base64.
#[derive(Debug, Clone, Default)]
pub struct StoredSet(pub RoaringTreemap);

impl Serialize for StoredSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut compressed = self.0.clone();
        compressed.optimize();
        let mut bytes = Vec::with_capacity(compressed.serialized_size());
        compressed.serialize_into(&mut bytes).map_err(ser::Error::custom)?;
        serializer.serialize_str(&base64_simd::STANDARD.encode_to_string(bytes))
    }
}

impl<'de> Deserialize<'de> for StoredSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let bytes = base64_simd::STANDARD.decode_to_vec(text).map_err(de::Error::custom)?;
        RoaringTreemap::deserialize_from(&bytes[..]).map(Self).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn sequence_set_matches_btree_set(
            ranges in prop::collection::vec((0..200u64, 1..30u64, 0..3u8), 0..40),
        ) {
            let mut set = SequenceSet::default();
            let mut expected = BTreeSet::new();
            for (start, length, operation) in ranges {
                if operation == 0 {
                    set.insert_all(&(start..start + length).collect());
                    expected.extend(start..start + length);
                    continue;
                }
                for sequence in start..start + length {
                    prop_assert_eq!(set.contains(sequence), expected.contains(&sequence));
                    prop_assert_eq!(set.insert(sequence), expected.insert(sequence));
                }
                if operation == 1 {
                    prop_assert_eq!(set.compact_bitmap().len(), expected.len() as u64);
                }
            }
            prop_assert!(set.into_bitmap().iter().eq(expected));
        }
    }

    #[test]
    fn set_with_one_early_gap_is_compressed() {
        let mut set = SequenceSet::default();
        for sequence in (0..10_000_000).filter(|&sequence| sequence != 3) {
            set.insert(sequence);
        }
        assert!(set.compact_bitmap().serialized_size() < 4096);
    }
}
