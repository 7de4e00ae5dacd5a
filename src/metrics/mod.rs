//! Metrics: the readers of the history that produce counts, rates, histograms and timelines.
//!
//! This module may depend on `check` for the facts about deliveries, and on `history`, `message`,
//! `outcome` and `clock`.

mod backlog_recovery;
mod completion;
mod handler_usage;
mod latency_recorder;
mod merge;
mod publisher;
mod rate;
mod recovery;
mod stage;
mod subscription;
mod timeline;

pub use self::{
    merge::{Merge, merge_by_name},
    publisher::PublisherMetrics,
    rate::{MeasuredWindow, compute_rate},
    stage::StageRanges,
    subscription::SubscriptionMetrics,
    timeline::{Timeline, TimelinePoint, to_point_span},
};
