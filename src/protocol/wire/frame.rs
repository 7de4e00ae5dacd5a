//! Encoded messages: a gRPC frame for sending, and a list of chunks for receiving.

use std::collections::VecDeque;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use http::HeaderValue;

use super::fields::{Fields, read_field_length};
use crate::protocol::{Code, Status, compression::decompress_body, limits::MAX_DECODED_BYTES};

/// gRPC puts a compression flag and a 32-bit length before each message.
pub const PREFIX_BYTES: usize = 5;

/// An encoded message with its gRPC length prefix. Cloning does not copy the bytes.
#[derive(Debug, Clone)]
pub struct Frame(Bytes);

pub type Request = Frame;

impl Frame {
    pub fn encode(message: &impl prost::Message) -> Self {
        let mut buffer = Self::allocate_buffer(message.encoded_len());
        message.encode_raw(&mut buffer);
        Self::from_buffer(buffer)
    }

    /// Allocates a buffer with space for the prefix, so that [`Self::from_buffer`] does not move
    /// the message.
    pub(super) fn allocate_buffer(capacity: usize) -> Vec<u8> {
        let mut buffer = Vec::with_capacity(PREFIX_BYTES + capacity);
        buffer.extend_from_slice(&[0; PREFIX_BYTES]);
        buffer
    }

    pub(super) fn strip_prefix(buffer: &[u8]) -> &[u8] {
        &buffer[PREFIX_BYTES..]
    }

    pub(super) fn from_buffer(mut buffer: Vec<u8>) -> Self {
        let length = u32::try_from(buffer.len() - PREFIX_BYTES).unwrap_or(u32::MAX);
        buffer[1..PREFIX_BYTES].copy_from_slice(&length.to_be_bytes());
        Self(buffer.into())
    }

    /// The message, without the prefix.
    pub fn message(&self) -> &[u8] {
        Self::strip_prefix(&self.0)
    }

    pub fn into_framed(self) -> Bytes {
        self.0
    }
}

/// An encoded message, in the chunks in which it was received.
#[derive(Debug, Clone, Default)]
pub struct Payload {
    /// No chunk is empty.
    chunks: VecDeque<Bytes>,
    length: usize,
}

impl Payload {
    pub fn push(&mut self, chunk: Bytes) {
        if !chunk.is_empty() {
            self.length += chunk.len();
            self.chunks.push_back(chunk);
        }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn decode<M: prost::Message + Default>(self) -> Result<M, Status> {
        M::decode(self).map_err(|error| {
            Status::new(Code::Internal, format!("the message is not valid protobuf: {error}"))
        })
    }

    /// Copies only if there is more than one chunk.
    pub fn into_bytes(mut self) -> Bytes {
        self.copy_to_bytes(self.length)
    }

    /// Treats the bytes as a gRPC body, and removes and returns its first message if that is
    /// complete. A compressed message is an error.
    pub fn take_frame(&mut self) -> Result<Option<Self>, Status> {
        self.take_encoded_frame(None)
    }

    /// Like [`Self::take_frame`], but decompresses a compressed message with `encoding`, the value
    /// of the `grpc-encoding` header.
    pub fn take_encoded_frame(
        &mut self,
        encoding: Option<&HeaderValue>,
    ) -> Result<Option<Self>, Status> {
        if self.length < PREFIX_BYTES {
            return Ok(None);
        }
        let [compressed, length @ ..] = self.peek::<PREFIX_BYTES>();
        let length = u32::from_be_bytes(length) as usize;
        if length > MAX_DECODED_BYTES {
            let message = format!(
                "a message of {length} bytes exceeds the limit of {MAX_DECODED_BYTES} bytes"
            );
            return Err(Status::new(Code::ResourceExhausted, message));
        } else if self.length < PREFIX_BYTES + length {
            return Ok(None);
        }
        self.advance(PREFIX_BYTES);
        let message = self.split_to(length);
        if compressed == 0 {
            return Ok(Some(message));
        }
        let encoding = encoding.ok_or_else(|| {
            Status::new(
                Code::Unimplemented,
                "a message is compressed, but no grpc-encoding is in effect",
            )
        })?;
        Ok(Some(decompress_body(encoding, message)?.into()))
    }

    /// Removes and returns the first `length` bytes without copying them.
    #[inline]
    fn split_to(&mut self, length: usize) -> Self {
        if self.length == length {
            return std::mem::take(self);
        }
        let mut message = Self::default();
        while message.length < length {
            message.push(self.copy_to_bytes(self.chunk().len().min(length - message.length)));
        }
        message
    }

    /// Splits the bytes into chunks that hold whole fields. Only a field that spans two chunks is
    /// copied.
    pub(super) fn into_whole_fields(mut self) -> Vec<Bytes> {
        let mut field_chunks = Vec::new();
        while self.chunks.len() > 1 {
            let mut fields = Fields::new(self.chunk());
            fields.by_ref().for_each(drop);
            let length = match self.chunk().len() - fields.rest.len() {
                // Two varints, a key and a length, take at most 20 bytes.
                0 => read_field_length(&self.peek::<20>()).unwrap_or(usize::MAX),
                whole => whole,
            };
            field_chunks.push(self.copy_to_bytes(length.min(self.length)));
        }
        if field_chunks.is_empty() {
            return self.chunks.into();
        }
        field_chunks.extend(self.chunks);
        field_chunks
    }

    /// Returns the first `N` bytes, padded with zeros.
    fn peek<const N: usize>(&self) -> [u8; N] {
        let mut head = [0; N];
        head.iter_mut().zip(self.chunks.iter().flatten()).for_each(|(slot, byte)| *slot = *byte);
        head
    }
}

impl From<Bytes> for Payload {
    fn from(bytes: Bytes) -> Self {
        Self::from_iter([bytes])
    }
}

impl From<Frame> for Payload {
    fn from(frame: Frame) -> Self {
        frame.0.slice(PREFIX_BYTES..).into()
    }
}

impl FromIterator<Bytes> for Payload {
    fn from_iter<I: IntoIterator<Item = Bytes>>(chunks: I) -> Self {
        let mut payload = Self::default();
        chunks.into_iter().for_each(|chunk| payload.push(chunk));
        payload
    }
}

impl Buf for Payload {
    fn remaining(&self) -> usize {
        self.length
    }

    fn chunk(&self) -> &[u8] {
        self.chunks.front().map_or(&[], |chunk| chunk)
    }

    fn advance(&mut self, mut count: usize) {
        self.length -= count;
        while let Some(chunk) = self.chunks.pop_front_if(|chunk| chunk.len() <= count) {
            count -= chunk.len();
        }
        if let Some(chunk) = self.chunks.front_mut() {
            chunk.advance(count);
        }
    }

    fn copy_to_bytes(&mut self, length: usize) -> Bytes {
        if let Some(chunk) = self.chunks.front().filter(|chunk| chunk.len() >= length) {
            let bytes = chunk.slice(..length);
            self.advance(length);
            return bytes;
        }
        let mut joined = BytesMut::with_capacity(length);
        joined.put(self.take(length));
        joined.freeze()
    }
}
