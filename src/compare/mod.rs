//! Regression analysis: pairs the run groups of two results, and compares each pair's settings,
//! metrics, counts and verdicts. `join` combines many results into trends.
//!
//! This module depends only on `outcome`, and on the document model, run groups and statistics of
//! `report`.

mod comparison;
mod counts;
mod inferred_settings;
mod join;
mod junit;
mod metric_change;
mod metrics;
mod pair;
mod render;
mod searches;
mod settings;
mod significance;
mod step_changes;
#[cfg(test)]
mod tests;
mod verdict_changes;

#[cfg(test)]
pub use self::metric_change::Classification;
pub use self::{comparison::Comparison, join::ResultJoiner, metric_change::Tolerance};
