//! A delivered message and its ack id.

use base64_simd::{AsOut, URL_SAFE_NO_PAD};

use super::message::Message;

/// Distinguishes this broker's ack ids from arbitrary base64.
const ACK_ID_PREFIX: [u8; 3] = [0x69, 0xc9, 0x3e];

/// The index of a message in its subscription's backlog. Slots are reused.
pub type Slot = usize;

#[derive(Debug, Clone)]
pub struct Lease {
    pub ack_id: AckId,
    pub message: Message,
    /// Starts at 1. It is 0 if the subscription has no dead-letter policy.
    pub delivery_attempt: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AckId {
    /// Increases by one with each lease of a subscription.
    pub lease_number: u64,
    pub slot: Slot,
}

impl AckId {
    pub fn encode(self) -> [u8; 20] {
        let mut raw = [0; 15];
        raw[..3].copy_from_slice(&ACK_ID_PREFIX);
        raw[3..11].copy_from_slice(&self.lease_number.to_be_bytes());
        raw[11..].copy_from_slice(&(self.slot as u32).to_be_bytes());
        let mut text = [0; 20];
        let _ = URL_SAFE_NO_PAD.encode(&raw, text[..].as_out());
        text
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut raw = [0; 15];
        URL_SAFE_NO_PAD.decode(<&[u8; 20]>::try_from(text).ok()?, raw[..].as_out()).ok()?;
        let (lease_number, slot) = raw.strip_prefix(&ACK_ID_PREFIX)?.split_first_chunk()?;
        let slot = u32::from_be_bytes(slot.try_into().ok()?) as Slot;
        Some(Self { lease_number: u64::from_be_bytes(*lease_number), slot })
    }
}
