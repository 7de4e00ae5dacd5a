//! The checks. They are pure functions from events and their timestamps to results.
//!
//! A [`SubscriptionChecker`] reads the history of one subscription. Its `DeliveryTracker` keeps the
//! facts that several checks need, and each file in `rules/` is one check. When the run ends, the
//! checker becomes a [`CheckSummary`], which can be merged with those of other replicas and shards
//! and then evaluated.
//!
//! This module may depend on `history`, `message`, `scenario`, `protocol`, `outcome` and `clock`.

mod conclusion;
mod config;
mod delivery_tracker;
mod exclusion;
pub mod key_order;
mod recent_acks;
mod rule;
mod rules;
mod sequence_set;
mod stall_timer;
mod subscription_checker;
mod summary;
#[cfg(test)]
mod tests;
mod violations;
mod wording;

pub use self::{
    conclusion::{Conclusion, NotRunReason, Severity},
    config::{CheckConfig, RunConditions},
    delivery_tracker::{AckCounts, Activity, BacklogStatus, DeliveryKind, MessageFacts},
    exclusion::FAULT_RECOVERY_TIME,
    stall_timer::StallTimer,
    subscription_checker::{CheckSummary, SubscriptionChecker},
};
