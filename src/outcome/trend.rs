//! The history of each metric in a joined result.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Unit, Verdict};

/// The results of separate commands for one scenario, target and variant.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trend {
    pub scenario: String,
    pub target: String,
    pub variant: IndexMap<String, String>,
    /// Oldest first.
    pub points: Vec<TrendPoint>,
}

/// The result of one command, over all its repeats.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrendPoint {
    pub started_at: jiff::Timestamp,
    pub revision: Option<String>,
    pub run_id: String,
    /// The worst verdict of the repeats, after applying known failures.
    pub verdict: Verdict,
    /// Points with different digests had different settings, and are not compared.
    pub plan_digest: String,
    pub values: Vec<TrendValue>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrendValue {
    /// `publishers.NAME`, `subscriptions.NAME` or `target`.
    pub owner: String,
    pub metric: String,
    pub unit: Unit,
    /// Whether the metric is searched for step changes.
    pub is_tested: bool,
    pub median: f64,
    pub min: f64,
    pub max: f64,
    /// Set if this is the first result at a new level.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<StepChange>,
}

/// A lasting change, with the median of the results before and after it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepChange {
    pub before: f64,
    pub after: f64,
    pub is_regression: bool,
}

impl TrendPoint {
    /// Returns this point's value of the metric that `other` measures.
    pub fn find_value(&self, other: &TrendValue) -> Option<&TrendValue> {
        self.values.iter().find(|value| value.key() == other.key())
    }
}

impl TrendValue {
    /// Identifies the metric within a trend.
    pub fn key(&self) -> (&str, &str) {
        (&self.owner, &self.metric)
    }

    /// For example `shipping done.p99`.
    pub fn title(&self) -> String {
        match self.owner.split_once('.') {
            Some((_, name)) => format!("{name} {}", self.metric),
            None => self.metric.clone(),
        }
    }
}
