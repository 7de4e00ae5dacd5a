//! The result of comparing one metric or count.

use statrs::statistics::Statistics;

use crate::{
    outcome::{Unit, Verdict},
    report::statistics::compute_median,
};

/// The largest change that is not a regression, even if it is statistically significant.
#[derive(Debug, Clone, Copy)]
pub struct Tolerance {
    /// A fraction of the base value, from 0 to 1.
    pub fraction: f64,
    /// An absolute difference, for latencies only.
    pub floor_ms: f64,
}

impl Tolerance {
    pub const DEFAULT: Self = Self { fraction: 0.1, floor_ms: 1.0 };

    /// Returns the classification of a change that is too small to matter, or else `None`.
    pub fn classify_small_change(self, base: f64, new: f64, unit: Unit) -> Option<Classification> {
        let difference = (new - base).abs();
        if difference <= self.fraction * base {
            Some(Classification::WithinTolerance)
        } else if unit == Unit::Millis && difference <= self.floor_ms {
            Some(Classification::BelowFloor)
        } else {
            None
        }
    }
}

pub struct MetricChange {
    pub pair_label: String,
    /// The name of a publisher or subscription, or empty.
    pub owner: String,
    pub name: String,
    pub unit: Unit,
    pub base: RepeatSummary,
    pub new: RepeatSummary,
    pub classification: Classification,
}

impl MetricChange {
    /// For example `push: shipping latency.p99`.
    pub fn title(&self) -> String {
        let separator = if self.pair_label.is_empty() { "" } else { ": " };
        let name = format!("{} {}", self.owner, self.name);
        format!("{}{separator}{}", self.pair_label, name.trim_start())
    }
}

/// The values of one metric over the repeats of a run group.
#[derive(Debug, Clone, Copy)]
pub struct RepeatSummary {
    pub median: f64,
    pub min: f64,
    pub max: f64,
    pub repeat_count: usize,
}

impl RepeatSummary {
    /// Returns `None` if `values` is empty.
    pub fn from_values(values: &[f64]) -> Option<Self> {
        (!values.is_empty()).then(|| Self {
            median: compute_median(values),
            min: Statistics::min(values),
            max: Statistics::max(values),
            repeat_count: values.len(),
        })
    }
}

/// Sorted by display priority.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Classification {
    Regressed,
    /// Much worse, but not confirmed.
    Unresolved,
    /// Much worse in most repeats, but not significantly.
    Intermittent,
    Improved,
    /// A failed check or additional errors can explain the change.
    Invalid,
    NotSignificant,
    WithinTolerance,
    BelowFloor,
    NotTested,
}

impl Classification {
    pub fn to_verdict(self) -> Verdict {
        match self {
            Self::Regressed => Verdict::Fail,
            Self::Unresolved => Verdict::Inconclusive,
            Self::Intermittent => Verdict::Warn,
            _ => Verdict::Pass,
        }
    }
}
