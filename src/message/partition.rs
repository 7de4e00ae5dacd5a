//! Division of clients and keys into equal parts.

use std::ops::Range;

/// One of `count` equal parts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Partition {
    pub index: u32,
    pub count: u32,
}

impl Partition {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn iter_all(count: u32) -> impl Iterator<Item = Self> {
        (0..count).map(move |index| Self { index, count })
    }

    pub(super) fn select_range(self, range: Range<u32>) -> Range<u32> {
        let boundary = |index| {
            range.start + (range.len() as u64 * u64::from(index) / u64::from(self.count)) as u32
        };
        boundary(self.index)..boundary(self.index + 1)
    }

    /// How many of a scenario's `total` clients this shard runs: at least one.
    pub fn count_clients(self, total: u32) -> u32 {
        (self.select_range(0..total).len() as u32).max(1)
    }
}
