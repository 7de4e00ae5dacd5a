//! How and when a delivery arrived, and what that proves about when the target sent it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::clock::Time;

/// Deliveries arrive in the order in which they were sent only within one channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Channel {
    Stream(u64),
    Pull(u64),
    /// Every push request is a separate channel.
    Push,
}

impl Channel {
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Stream(_))
    }

    /// Whether both values denote one call. Two pushes never do.
    pub fn is_same_call(self, other: Self) -> bool {
        self == other && self != Self::Push
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stream(number) => write!(f, "on stream {number}"),
            Self::Pull(number) => write!(f, "by pull {number}"),
            Self::Push => f.write_str("by push"),
        }
    }
}

/// The channel and timestamps of one response or push request.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct DeliveryContext {
    pub channel: Channel,
    /// A lower bound on when the target sent it: the start of the call, or the scheduled send time
    /// of the newest message that it or its stream carried.
    #[serde(rename = "earliest_send_ns")]
    pub earliest_send_time: Time,
    #[serde(rename = "received_ns")]
    pub received_at: Time,
    /// The consumer had half-closed the stream, so the target may have released its leases.
    pub is_closing: bool,
}

impl DeliveryContext {
    /// Whether the target provably sent this delivery after `earlier`, which was received first.
    pub fn is_sent_after(&self, earlier: &Self) -> bool {
        self.channel.is_same_call(earlier.channel) || self.earliest_send_time > earlier.received_at
    }
}
