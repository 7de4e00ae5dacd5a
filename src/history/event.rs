//! The event types.
//!
//! `history.jsonl` has one line for each element of a `messages` field, so those fields are not
//! serialized with their event.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::channel::{Channel, DeliveryContext};
use crate::{
    clock::{Interval, Time},
    message::{IdentifiedDelivery, MessageCopy, PublisherClientId},
    protocol::{Code, Status, redaction::redact_and_truncate},
};

/// The HTTP status with which a consumer acks a push, unless a fault chooses another.
pub const PUSH_ACK_STATUS: u16 = 204;

/// Bounds a line of `history.jsonl`, since the target chooses the length of an id.
const MAX_ID_BYTES: usize = 1000;

/// An event of a run. Its timestamp is a separate argument.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case", bound(deserialize = "'de: 'a"))]
pub enum Event<'a> {
    PublishRequest {
        request: PublishAttempt,
        #[serde(default, skip_serializing)]
        messages: Cow<'a, [ScheduledMessage]>,
    },
    PublishResponse {
        request: PublishAttempt,
        outcome: PublishOutcome,
        #[serde(default, skip_serializing)]
        messages: Cow<'a, [PublishedMessage<'a>]>,
    },
    StreamOpened {
        channel: Channel,
    },
    /// A Pull response, a StreamingPull response or a push request.
    Delivery {
        context: DeliveryContext,
        /// The index of the consumer client.
        client_index: usize,
        /// The messages that the client already held.
        held_count: usize,
        /// Every message was acked immediately, so no [`Event::Handled`] follows for them.
        is_acked_on_receipt: bool,
        #[serde(default, skip_serializing)]
        messages: Cow<'a, [ReceivedMessage<'a>]>,
    },
    /// Messages received from the subscription's dead-letter topic.
    DeadLetter {
        #[serde(default, skip_serializing)]
        messages: Cow<'a, [ReceivedMessage<'a>]>,
    },
    /// What one consumer client did with messages that it held. Acks and nacks are recorded here
    /// before their request is sent.
    Handled {
        /// The deliveries that no longer wait for a handler or occupy one.
        released_count: usize,
        /// The largest number of concurrently active handlers since the client's last event.
        peak_active_count: usize,
        #[serde(default, skip_serializing)]
        messages: Cow<'a, [HandledMessage]>,
    },
    /// The final outcome of Acknowledge or ModifyAckDeadline for some ack ids.
    AckResponse {
        operation: AckOperation,
        outcome: AckOutcome,
        #[serde(rename = "queued_ns")]
        queued_at: Time,
        id_count: usize,
        /// Empty for acks without exactly-once delivery, where a response proves nothing.
        #[serde(default, skip_serializing)]
        messages: Cow<'a, [MessageCopy]>,
    },
    /// A stream ended, or a Pull failed.
    CallEnded {
        channel: Channel,
        #[serde(rename = "opened_ns")]
        opened_at: Time,
        /// The call was aborted before its final status, so deliveries in transit may be lost.
        is_broken: bool,
    },
    CallFailed {
        call: CallKind,
        error: CallError,
    },
    /// A consumer stopped reading because its buffers were full.
    ReadPaused,
    /// An interval in which a timed fault is active. It is recorded before the interval starts.
    Fault {
        name: Cow<'a, str>,
        kind: FaultKind,
        /// The index in the run's list of faults. `None` extends an earlier interval.
        fault_index: Option<usize>,
        interval: Interval,
    },
    /// A thread of the harness was not scheduled during `interval`.
    HarnessStall {
        interval: Interval,
    },
    /// A task of the harness panicked, or a local resource was exhausted.
    HarnessError {
        cause: String,
    },
    /// Recorded periodically, so that readers can act on elapsed time.
    Tick,
    /// The last event of a subscription.
    RunEnd {
        reason: EndReason,
    },
}

/// One attempt to publish a batch.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct PublishAttempt {
    #[serde(rename = "publisher_client")]
    pub client: PublisherClientId,
    /// Counted from 0.
    pub attempt: u32,
    #[serde(rename = "first_sent_ns")]
    pub first_sent_at: Time,
    pub data_bytes: usize,
    /// Some earlier attempt may have been stored.
    pub follows_unknown_outcome: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PublishOutcome {
    Confirmed,
    /// The response was OK, but did not have one message id for each message.
    WrongIdCount {
        id_count: usize,
    },
    Failed {
        error: CallError,
        will_retry: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScheduledMessage {
    pub sequence: u64,
    #[serde(rename = "scheduled_ns")]
    pub scheduled_at: Time,
    pub data_len: u32,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct PublishedMessage<'a> {
    pub sequence: u64,
    #[serde(rename = "scheduled_ns")]
    pub scheduled_at: Time,
    /// Empty unless the publish was confirmed.
    #[serde(serialize_with = "serialize_as_text")]
    pub message_id: &'a [u8],
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ReceivedMessage<'a> {
    #[serde(serialize_with = "serialize_as_text")]
    pub message_id: &'a [u8],
    /// Empty for a push.
    #[serde(serialize_with = "serialize_as_text")]
    pub ack_id: &'a [u8],
    /// 0 if absent.
    pub delivery_attempt: u32,
    /// `None` if this run did not publish the message.
    pub delivery: Option<IdentifiedDelivery>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct HandledMessage {
    pub action: HandlerAction,
    /// The HTTP status with which a push was responded to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub push_status: Option<u16>,
    pub delivery: IdentifiedDelivery,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HandlerAction {
    Ack,
    /// The handler succeeded, but the push connection had closed.
    AckNotSent,
    Nack {
        /// The consumer nacks every delivery of this message.
        is_poison: bool,
    },
    /// The consumer stops extending the lease, which expires at about `deadline`.
    LetExpire {
        #[serde(rename = "deadline_ns")]
        deadline: Time,
        /// The cause is a handler that exceeded the lease, not a fault.
        is_overrun: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AckOperation {
    Ack,
    Nack,
    Extend,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AckOutcome {
    Accepted,
    /// An exactly-once subscription reported these ack ids as invalid.
    Rejected,
    /// The call failed, and may or may not have taken effect.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallKind {
    Pull,
    StreamingPull,
    Acknowledge,
    ModifyAckDeadline,
    DeadLetterPull,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    /// It delays or closes the connections of the subscription's consumers.
    Network,
    /// It delays those connections by too little for a lease to expire.
    ShortLatency,
    /// It pauses the consumers or reopens their streams.
    Consumer,
    /// It delays or closes the connections of a publisher.
    Publisher,
    Target,
}

/// Why a run stopped waiting, which determines what the absence of a message proves.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum EndReason {
    /// Every message was accounted for, or there was no progress for this duration.
    Drained(std::time::Duration),
    /// Absent messages might still have arrived, for this reason.
    #[serde(alias = "Cut")]
    Incomplete(String),
    /// Absent messages may have been delivered to another shard.
    SingleShard,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallError {
    #[serde(serialize_with = "serialize_code", deserialize_with = "deserialize_code")]
    pub code: Code,
    pub message: String,
}

impl CallError {
    /// Whether the code proves that the target stored nothing of a Publish request.
    pub fn is_rejection(&self) -> bool {
        use Code::*;
        matches!(
            self.code,
            InvalidArgument
                | NotFound
                | FailedPrecondition
                | PermissionDenied
                | Unauthenticated
                | Unimplemented
                | ResourceExhausted
        )
    }
}

impl From<&Status> for CallError {
    fn from(status: &Status) -> Self {
        Self { code: status.code, message: status.message.clone() }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Status::new(self.code, &self.message).fmt(f)
    }
}

fn serialize_as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&redact_and_truncate(&String::from_utf8_lossy(bytes), MAX_ID_BYTES))
}

fn serialize_code<S: Serializer>(code: &Code, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(code)
}

fn deserialize_code<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Code, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
}
