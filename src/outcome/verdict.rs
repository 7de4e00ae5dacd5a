//! Verdicts, and the results of checks and thresholds.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::check_registry::with_all_checks;

/// Ordered from best to worst, so the verdict on several things is their maximum.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// A check that had nothing to check.
    NotExercised,
    /// A case that cannot run on this target or transport.
    Skipped,
    Pass,
    Warn,
    /// A case for which the target returned UNIMPLEMENTED.
    Unsupported,
    #[default]
    Inconclusive,
    Fail,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

macro_rules! define_check_enum {
    ($($check:ident => $file:ident,)*) => {
        /// A delivery guarantee that a load run checks.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum Check {
            $($check,)*
        }
    };
}

with_all_checks!(define_check_enum);

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    pub verdict: Verdict,
    /// Messages, each counted once.
    pub violations: u64,
    /// How many messages the rule was applied to. `None` in a result of release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checked_count: Option<u64>,
    /// How many messages the rule was not applied to because their state was in doubt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excluded_count: Option<u64>,
    /// `excluded_count` by reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclusions: Vec<ExclusionCount>,
    /// The result in one sentence.
    pub summary: String,
    /// The first few violations.
    pub evidence: Vec<Evidence>,
}

/// The messages that a check excluded for one reason.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExclusionCount {
    /// A kebab-case name, such as `network-fault`.
    pub reason: String,
    pub count: u64,
}

/// The timeline of one message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// Publisher and sequence number, as `checkout#17`; `checkout.2#17` from its third client.
    pub message: String,
    pub timeline: Vec<TimelineEntry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TimelineEntry {
    /// From the start of publishing, or of a script.
    pub at_ms: f64,
    #[serde(rename = "what")]
    pub description: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ThresholdResult {
    /// For example, `latency.p99 < 50ms`.
    pub rule: String,
    #[serde(rename = "figure")]
    pub metric: String,
    /// In the metric's unit, as is `actual`.
    #[serde(default)]
    pub bound: f64,
    /// `None` without samples.
    #[serde(rename = "seen")]
    pub actual: Option<f64>,
    pub verdict: Verdict,
}
