//! An entry of a ready queue.

use crate::broker::lease::Slot;

/// The index of an ordering key in its backlog. Indexes are reused.
pub type KeyIndex = usize;

/// Entries are never removed from the middle of a queue. A stale entry is detected and skipped
/// when it reaches the front.
#[derive(Clone, Copy)]
pub struct QueueEntry {
    /// Increases across all queues of a backlog.
    pub sequence: u64,
    pub item: QueueItem,
}

#[derive(Clone, Copy)]
pub enum QueueItem {
    Message(Slot),
    OrderingKey(KeyIndex),
}
