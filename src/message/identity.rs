//! Identifiers of messages and ordering keys.

use serde::{Deserialize, Serialize};

/// One client of one publisher, in one replica and shard. It numbers its messages from 0.
pub type PublisherClientId = u32;

/// A message, regardless of which publish attempt the target stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MessageIdentity {
    #[serde(rename = "publisher_client", alias = "lane")]
    pub client: PublisherClientId,
    #[serde(alias = "seq")]
    pub sequence: u64,
}

impl MessageIdentity {
    /// Another message of the same publisher client.
    pub fn with_sequence(self, sequence: u64) -> Self {
        Self { sequence, ..self }
    }
}

/// One publish attempt of a message. The target gives each attempt its own message id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MessageCopy {
    pub identity: MessageIdentity,
    pub attempt: u32,
}

/// An ordering key, by its index among the keys of its publisher client.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KeyId {
    #[serde(rename = "publisher_client")]
    pub client: PublisherClientId,
    pub index: u32,
}
