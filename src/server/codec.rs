//! The tonic codec, which leaves requests encoded and lets each response encode itself.

use std::{marker::PhantomData, mem};

use bytes::{Buf, Bytes};
use futures::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use tonic::{
    Status,
    codec::{BufferSettings, Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
};

use super::service::ResponseMessage;
use crate::protocol::wire::PREFIX_BYTES;

/// A buffer grows to the size of its message. It starts small because a stored message keeps the
/// buffer of its request allocated.
const INITIAL_BUFFER_BYTES: usize = 256;
/// Each response is sent as soon as it is encoded.
const YIELD_THRESHOLD_BYTES: usize = 0;

/// Yields the length prefix of the first message as its own chunk.
///
/// After reading a prefix, tonic reserves the message's length in addition to what it has buffered.
/// A message that arrived in one chunk would be copied twice, into a buffer of twice its size.
pub fn split_length_prefix(body: Incoming) -> impl Body<Data = Bytes, Error = hyper::Error> + Send {
    let mut is_first_chunk = true;
    let chunks = body.into_data_stream().flat_map(move |mut chunk| {
        let mut prefix = None;
        if let Ok(bytes) = &mut chunk
            && mem::take(&mut is_first_chunk)
            && bytes.len() > PREFIX_BYTES
        {
            prefix = Some(Ok(bytes.split_to(PREFIX_BYTES)));
        }
        stream::iter(prefix.into_iter().chain([chunk]))
    });
    StreamBody::new(chunks.map_ok(Frame::data))
}

pub struct BytesCodec<Response>(PhantomData<fn(Response)>);

impl<Response> Default for BytesCodec<Response> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Response: ResponseMessage> Codec for BytesCodec<Response> {
    type Encode = Response;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Response: ResponseMessage> Encoder for BytesCodec<Response> {
    type Item = Response;
    type Error = Status;

    fn encode(&mut self, response: Response, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.reserve(response.max_encoded_len());
        response.encode_into(buffer);
        Ok(())
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(INITIAL_BUFFER_BYTES, YIELD_THRESHOLD_BYTES)
    }
}

impl<Response> Decoder for BytesCodec<Response> {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        // This splits the buffer and copies nothing.
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }

    fn buffer_settings(&self) -> BufferSettings {
        BufferSettings::new(INITIAL_BUFFER_BYTES, YIELD_THRESHOLD_BYTES)
    }
}
