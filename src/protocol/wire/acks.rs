//! Encodes Acknowledge and ModifyAckDeadline requests.

use super::{
    Frame, Request,
    fields::{Fields, delimited_length, put_bytes, put_varint},
};
use crate::protocol::limits::MAX_ACK_REQUEST_BYTES;

/// The ack ids of one request.
#[derive(Debug, Clone, Default)]
pub struct AckIds {
    /// Encoded as field 2 of an `AcknowledgeRequest`.
    encoded: Vec<u8>,
    count: usize,
}

impl AckIds {
    /// The batch size of Google's Go client.
    const MAX_COUNT: usize = 2500;
    /// Reserves space for the subscription name and for the id that exceeds this threshold.
    const MAX_BYTES: usize = MAX_ACK_REQUEST_BYTES - (16 << 10);

    #[inline]
    pub fn push(&mut self, ack_id: &[u8]) {
        put_bytes(&mut self.encoded, 2, ack_id);
        self.count += 1;
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Returns whether another id could exceed the request size limit.
    pub fn is_full(&self) -> bool {
        self.count >= Self::MAX_COUNT || self.encoded.len() >= Self::MAX_BYTES
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        Fields::new(&self.encoded).filter_repeated(2)
    }

    pub fn to_acknowledge_request(&self, subscription: &str) -> Request {
        let mut buffer = self.start_request(subscription);
        buffer.extend_from_slice(&self.encoded);
        Frame::from_buffer(buffer)
    }

    /// A deadline of 0 is a nack.
    pub fn to_modify_deadline_request(&self, subscription: &str, seconds: u32) -> Request {
        let mut buffer = self.start_request(subscription);
        put_varint(&mut buffer, 3, seconds.into());
        self.iter().for_each(|ack_id| put_bytes(&mut buffer, 4, ack_id));
        Frame::from_buffer(buffer)
    }

    fn start_request(&self, subscription: &str) -> Vec<u8> {
        const DEADLINE_FIELD_BYTES: usize = 6;
        let capacity =
            delimited_length(subscription.len()) + DEADLINE_FIELD_BYTES + self.encoded.len();
        let mut buffer = Frame::allocate_buffer(capacity);
        put_bytes(&mut buffer, 1, subscription.as_bytes());
        buffer
    }
}
