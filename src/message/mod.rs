//! The messages of a load run: their content, and the tracking header that identifies them.
//!
//! Everything about a message except its scheduled send time is a pure function of the seed, its
//! publisher client and its sequence number. A consumer can therefore verify a delivery without any
//! data from the publisher.
//!
//! This module may depend on `scenario`, `protocol` and `clock`.

mod content;
mod identity;
mod key_layout;
mod partition;
mod publisher_registry;
mod random;
mod tracking_header;
mod verify;

pub use self::{
    identity::{KeyId, MessageCopy, MessageIdentity, PublisherClientId},
    partition::Partition,
    publisher_registry::{PublisherClientInfo, PublisherRegistry},
    random::{derive_random, to_unit_interval},
    tracking_header::TrackingHeader,
    verify::{DeliveryFormat, IdentifiedDelivery, IntegrityError, MAX_PUBLISH_ATTEMPTS},
};
