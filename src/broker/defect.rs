//! The names of the defects. `injection` implements them.

use strum::{Display, EnumMessage, EnumString, IntoStaticStr, VariantArray};

/// A deliberate violation of one rule of the contract, or an unusual behavior that it permits.
///
/// Messages are counted per topic, from 1, in publish order: "every 1,000th" means numbers 1,000,
/// 2,000 and so on, on each subscription. "Keyed" messages are those with an ordering key, which
/// have a separate count.
///
/// `serve --help` shows each variant's doc comment.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, EnumMessage, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Defect {
    /// Every 1,000th message is never delivered
    Lose,
    /// Every 1,000th message is never delivered to a push subscription
    LoseOnPush,
    /// The first 3 messages for the second stream opened on a subscription are discarded
    LoseAfterReconnect,
    /// Every 10th nack or failed push of a subscription acts as an ack
    LoseNacked,
    /// Every 10th lease expiry of a subscription acts as an ack
    #[strum(serialize = "lose-lapsed")]
    LoseExpired,
    /// Every 1,000th message is delivered with its last data byte inverted
    Corrupt,
    /// Every 1,000th message is delivered with its first data byte inverted
    CorruptFirstByte,
    /// Every 1,000th message is delivered without its alphabetically last attribute
    DropAttribute,
    /// Every 1,000th keyed message is delivered in order but with a different ordering key
    WrongKey,
    /// Every 1,000th message is also routed to the next topic, by name, that has subscriptions
    CrossTopic,
    /// Every 100th Publish request of a topic is stored but returns INVALID_ARGUMENT
    #[strum(serialize = "store-refused")]
    StoreRejected,
    /// Every 1,000th keyed message is delayed until after the next message of its key, or for 2 s
    Reorder,
    /// Same as reorder, on push subscriptions only
    ReorderOnPush,
    /// An ordered redelivery skips the message that follows the nacked or expired one
    #[strum(serialize = "skip-cascade")]
    SkipOrderedRedelivery,
    /// No message is ever dead-lettered
    NeverDeadLetter,
    /// A message that reaches max_delivery_attempts is discarded instead of dead-lettered
    DropDeadLetter,
    /// Every 1,000th message is dead-lettered without being delivered
    #[strum(serialize = "dead-letter-healthy")]
    DeadLetterUndelivered,
    /// A message is dead-lettered two attempts after max_delivery_attempts
    DeadLetterLate,
    /// An ordering key is blocked permanently once one of its messages is dead-lettered
    #[strum(serialize = "wedge-after-dead-letter")]
    BlockKeyAfterDeadLetter,
    /// With exactly-once, every 1,000th message is redelivered after its confirmed ack
    ResendAcked,
    /// With exactly-once, every 1,000th message is redelivered during its lease
    ResendLeased,
    /// With exactly-once, an expired ack id has no effect but returns OK
    AcceptStaleAcks,
    /// Filters are stored and ignored
    IgnoreFilter,
    /// Every 1,000th message that does not match a subscription's filter is delivered
    LeakFilter,
    /// Both flow-control limits of every stream are ignored
    IgnoreFlowControl,
    /// Both flow-control limits of the second stream opened on a subscription are ignored
    IgnoreFlowControlOnSecondStream,
    /// The byte limit of every stream is ignored
    IgnoreFlowBytes,
    /// Retry policies are stored and ignored
    IgnoreBackoff,
    /// Lease extensions return OK and are ignored
    IgnoreExtensions,
    /// Every lease and every extension lasts 1 s
    ShortLeases,
    /// A subscription delivers nothing for 8 s, starting 1 s after its first message is published
    StallOnce,
    /// A subscription delivers at most 5,000 messages per second
    Throttle,
    /// CreateTopic discards the labels
    #[strum(serialize = "forget-labels")]
    DropLabels,
    /// UpdateSubscription overwrites the labels and the ack deadline even if the mask omits them
    IgnoreUpdateMask,
    /// A message with neither data nor attributes is accepted
    AcceptEmptyMessage,
    /// A Pull may return one message more than max_messages
    OverfillPull,
    /// Acks and deadline changes that are sent on a stream are ignored
    IgnoreStreamAcks,
    /// Any 2xx response to a push request acts as an ack
    #[strum(serialize = "ack-any-2xx")]
    AckAny2xx,
    /// Seek returns OK and has no effect
    IgnoreSeek,
    /// A topic's schema is stored and not enforced
    IgnoreSchema,
    /// Every REST error has HTTP status 400
    WrongHttpStatus,
    /// Every 10th Acknowledge request of a subscription returns OK and is ignored
    DropAcks,
    /// Every Acknowledge request returns OK and is ignored
    IgnoreAcks,
    /// Message ordering is stored, returned and ignored: any consumer gets any keyed message
    IgnoreOrdering,
    /// Every 10th Publish request of a topic is stored, and its OK response lacks the last id
    ShortPublishResponse,
    /// Every 1,000th message is delivered with a different id than Publish returned
    WrongMessageId,
    /// Every 1,000th message is delivered without a publish time
    OmitPublishTime,
    /// Over gRPC, every 1,000th message has an attribute googclient_note whose value is not UTF-8
    InvalidUtf8,
    /// The delivery attempt is always absent, even with a dead-letter policy
    OmitDeliveryAttempt,
    /// The delivery attempt counts down from max_delivery_attempts to 1
    DecreaseDeliveryAttempt,
    /// Permitted behavior: every 100th message is delivered twice, except with exactly-once
    Duplicates,
    /// Permitted behavior: the first ack of every 100th keyed message causes an ordered redelivery
    /// that starts at that message, except with exactly-once
    #[strum(serialize = "rewind")]
    RedeliverKey,
    /// Permitted behavior: every 50th Publish request of a topic is stored but returns UNAVAILABLE
    AmbiguousPublish,
    /// Permitted behavior: every stream ends with UNAVAILABLE after 1 s
    DropStreams,
    /// Permitted behavior: a Pull returns at most 10 messages, and every 3rd Pull of a subscription
    /// returns none
    ShortPulls,
    /// Permitted behavior: a streamed message is leased for 10 minutes, unless it gets a
    /// ModifyAckDeadline or its stream ends
    HoldUntilModack,
}

impl Defect {
    /// The default N of a defect that affects every Nth message or request.
    pub fn default_period(self) -> Option<u32> {
        use Defect::*;
        match self {
            Lose
            | LoseOnPush
            | Corrupt
            | CorruptFirstByte
            | DropAttribute
            | WrongKey
            | CrossTopic
            | Reorder
            | ReorderOnPush
            | DeadLetterUndelivered
            | ResendAcked
            | ResendLeased
            | LeakFilter
            | WrongMessageId
            | OmitPublishTime
            | InvalidUtf8 => Some(1000),
            StoreRejected | Duplicates | RedeliverKey => Some(100),
            AmbiguousPublish => Some(50),
            LoseNacked | LoseExpired | DropAcks | ShortPublishResponse => Some(10),
            ShortPulls => Some(3),
            _ => None,
        }
    }
}
