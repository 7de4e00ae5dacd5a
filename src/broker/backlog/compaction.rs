//! Keeps memory use proportional to the backlog.
//!
//! A stored message is a slice of its Publish request, which saves a copy. One unacked message
//! therefore keeps the whole request allocated, until compaction copies it out.

use bytes::Bytes;
use foldhash::HashMap;

use crate::broker::message::{Message, RequestBuffer};

/// Compaction starts when the buffers may be this many times as large as their messages.
const MAX_OVERHEAD_FACTOR: usize = 4;
/// Less unused memory than this does not justify a scan.
const MIN_UNUSED_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct BufferUsage {
    message_bytes: usize,
    /// An upper bound on the size of the buffers that the messages keep allocated.
    buffer_bytes: usize,
    last_buffer: RequestBuffer,
}

impl BufferUsage {
    pub fn add_message(&mut self, message: &Message) {
        self.message_bytes += message.encoded.len();
        if message.buffer != self.last_buffer {
            self.last_buffer = message.buffer;
            self.buffer_bytes += message.buffer.byte_count as usize;
        }
    }

    pub fn remove_message(&mut self, message: &Message) {
        self.message_bytes -= message.encoded.len();
    }

    /// `scanned_bytes` is the cost of a scan, which is amortized over as many published bytes.
    pub fn needs_compaction(&self, scanned_bytes: usize) -> bool {
        self.buffer_bytes
            > MAX_OVERHEAD_FACTOR * self.message_bytes + MIN_UNUSED_BYTES + scanned_bytes
    }

    /// Copies the messages of each buffer that is less than half used. `messages` must be all of
    /// those that were added and not removed.
    pub fn compact_messages(&mut self, messages: Vec<&mut Message>) {
        let mut used_bytes = HashMap::<RequestBuffer, usize>::default();
        for message in &messages {
            *used_bytes.entry(message.buffer).or_default() += message.encoded.len();
        }
        used_bytes.retain(|buffer, used_bytes| 2 * *used_bytes >= buffer.byte_count as usize);
        for message in messages {
            if !used_bytes.contains_key(&message.buffer) {
                message.encoded = Bytes::copy_from_slice(&message.encoded);
                message.buffer = RequestBuffer::default();
            }
        }
        self.buffer_bytes = used_bytes.keys().map(|buffer| buffer.byte_count as usize).sum();
        self.last_buffer = RequestBuffer::default();
    }
}
