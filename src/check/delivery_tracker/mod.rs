//! The facts that several checks need about one subscription: which messages are confirmed,
//! received, leased, acked or dead-lettered, and when traffic may have been lost or delayed.
//!
//! An event updates the tracker in two steps, between which the checks read it: `classify`
//! determines the facts about its messages, and `apply` updates the unacked messages.

mod activity;
mod apply;
mod classify;
mod key_redelivery;
mod sequence_state;
mod state;
mod summarize;
mod unacked;

pub use self::{
    activity::{AckCounts, Activity},
    state::{BacklogStatus, DeliveryKind, DeliveryTracker, MessageFacts},
    unacked::{LeaseState, UnackedMessage},
};
