//! The tracking header, encoded at the start of a payload or as the value of an attribute.

use base64_simd::{AsOut, URL_SAFE_NO_PAD};
use bytes::{Buf, BufMut};
use xxhash_rust::xxh3::xxh3_64;

use super::identity::MessageIdentity;
use crate::clock::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TrackingHeader {
    pub run_tag: u32,
    pub identity: MessageIdentity,
    /// The publish attempt, counted from 0. The target gives each attempt its own message id.
    pub attempt: u32,
    pub scheduled_at: Time,
}

type EncodedHeader = [u8; TrackingHeader::LEN];

const FIELDS_LEN: usize = 28;

impl TrackingHeader {
    pub const LEN: usize = FIELDS_LEN + 8;
    pub const TEXT_LEN: usize = Self::LEN / 3 * 4;
    pub const ATTRIBUTE: &str = "pubsub-bench-stamp";

    pub fn to_bytes(self) -> EncodedHeader {
        let mut bytes = [0; Self::LEN];
        let (fields, checksum) = bytes.split_at_mut(FIELDS_LEN);
        let mut writer = &mut *fields;
        writer.put_u32_le(self.run_tag);
        writer.put_u32_le(self.identity.client);
        writer.put_u64_le(self.identity.sequence);
        writer.put_u64_le(self.scheduled_at.0);
        writer.put_u32_le(self.attempt);
        checksum.copy_from_slice(&xxh3_64(fields).to_le_bytes());
        bytes
    }

    /// Returns `None` if the checksum does not match.
    pub fn from_bytes(bytes: &EncodedHeader) -> Option<Self> {
        let mut reader = &bytes[..];
        let header = Self {
            run_tag: reader.get_u32_le(),
            identity: MessageIdentity {
                client: reader.get_u32_le(),
                sequence: reader.get_u64_le(),
            },
            scheduled_at: Time(reader.get_u64_le()),
            attempt: reader.get_u32_le(),
        };
        (reader.get_u64_le() == xxh3_64(&bytes[..FIELDS_LEN])).then_some(header)
    }

    pub fn to_text(self, buffer: &mut [u8; Self::TEXT_LEN]) -> &str {
        URL_SAFE_NO_PAD.encode_as_str(&self.to_bytes(), buffer.as_mut_slice().as_out())
    }

    pub fn from_text(text: &[u8]) -> Option<Self> {
        let text: &[u8; Self::TEXT_LEN] = text.try_into().ok()?;
        let mut bytes = [0; Self::LEN];
        URL_SAFE_NO_PAD.decode(text, bytes.as_mut_slice().as_out()).ok()?;
        Self::from_bytes(&bytes)
    }

    /// Recovers a header of this run that has one corrupted byte, so that the message counts as
    /// corrupted and not also as missing.
    pub fn from_corrupted_bytes(bytes: &EncodedHeader, run_tag: u32) -> Option<Self> {
        // The search is too slow to run on every message of another publisher.
        let tag_bytes = run_tag.to_le_bytes().into_iter().zip(bytes);
        let offsets = match tag_bytes.filter(|(expected, actual)| expected != *actual).count() {
            0 => 4..Self::LEN,
            1 => 0..4,
            _ => return None,
        };
        let mut edits = offsets.flat_map(|offset| (0..=u8::MAX).map(move |byte| (offset, byte)));
        edits.find_map(|(offset, byte)| {
            let mut candidate = *bytes;
            candidate[offset] = byte;
            Self::from_bytes(&candidate)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn generate_header() -> impl Strategy<Value = TrackingHeader> {
        any::<(u32, u32, u64, u32, u64)>().prop_map(
            |(run_tag, client, sequence, attempt, nanos)| {
                let identity = MessageIdentity { client, sequence };
                TrackingHeader { run_tag, identity, attempt, scheduled_at: Time(nanos) }
            },
        )
    }

    proptest! {
        #[test]
        fn header_round_trips_as_bytes_and_as_text(header in generate_header()) {
            prop_assert_eq!(TrackingHeader::from_bytes(&header.to_bytes()), Some(header));
            let mut buffer = [0; TrackingHeader::TEXT_LEN];
            prop_assert_eq!(TrackingHeader::from_text(header.to_text(&mut buffer).as_bytes()), Some(header));
        }

        #[test]
        fn one_corrupted_byte_is_detected_and_corrected(
            header in generate_header(),
            offset in 0..TrackingHeader::LEN,
            mask in 1..=255u8,
        ) {
            let mut bytes = header.to_bytes();
            bytes[offset] ^= mask;
            prop_assert_eq!(TrackingHeader::from_bytes(&bytes), None);
            prop_assert_eq!(TrackingHeader::from_corrupted_bytes(&bytes, header.run_tag), Some(header));
        }
    }
}
