//! The result of a capacity search, and its trials.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Percentiles, Results};

/// One search: one scenario on one target, for one matrix cell.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Capacity {
    /// Empty in a result of release 0.1.0, as are `target` and `variant`.
    #[serde(default)]
    pub scenario: String,
    #[serde(default)]
    pub target: String,
    #[serde(default)]
    pub variant: IndexMap<String, String>,
    /// The confirmed rate, in messages a second over all publishers; 0 if nothing was confirmed.
    /// It is the highest that passed or, with `minimized_key`, the scenario's own.
    pub rate: f64,
    /// The value of `--max-rate`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_rate: Option<f64>,
    /// The value of `--minimize`, such as `subscriptions.worker.concurrency`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minimized_key: Option<String>,
    /// The smallest value of `minimized_key` that was confirmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minimum_value: Option<u64>,
    /// The limit found is the harness's own, so the target is at least this good.
    pub harness_limited: bool,
    /// Why the search ended early with a failed check or an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub abort_reason: Option<String>,
    /// Equal for two searches with the same settings, regardless of where they start.
    #[serde(default)]
    pub plan_digest: String,
    pub trials: Vec<Trial>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The value of the search's `minimized_key`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<u64>,
    #[serde(rename = "asked_rate")]
    pub requested_rate: f64,
    /// The publish rate, or the consumption rate if that was lower.
    pub achieved_rate: f64,
    /// The `done_ms` of the slowest subscription.
    pub latency_ms: Percentiles,
    /// Why the trial failed; `None` if it passed.
    #[serde(rename = "broke")]
    pub failure_reason: Option<String>,
    /// This is the longer trial that confirms the result.
    #[serde(rename = "confirming")]
    pub is_confirmation: bool,
    #[serde(default)]
    pub harness_limited: bool,
}

impl Results {
    /// `capacity` or `capacities`, whichever is stored. Empty for any other command.
    pub fn searches(&self) -> &[Capacity] {
        if self.capacity.is_some() { self.capacity.as_slice() } else { &self.capacities }
    }
}

impl Capacity {
    pub fn is_confirmed(&self) -> bool {
        self.rate > 0.0
    }

    /// The last segment of `minimized_key`, such as `concurrency`.
    pub fn minimized_name(&self) -> Option<&str> {
        self.minimized_key.as_deref()?.rsplit('.').next()
    }

    /// Returns the last trial that passed at the confirmed rate or value.
    pub fn find_confirmed_trial(&self) -> Option<&Trial> {
        if !self.is_confirmed() {
            return None;
        }
        let passed = self.trials.iter().rev().filter(|trial| trial.failure_reason.is_none());
        let get_distance = |trial: &Trial| self.compute_excess(trial).abs();
        passed.min_by(|left, right| get_distance(left).total_cmp(&get_distance(right)))
    }

    /// Returns the failed trial nearest to the result, among those with a higher rate or a lower
    /// value. If nothing was confirmed, returns the last trial that failed.
    pub fn find_limiting_trial(&self) -> Option<&Trial> {
        let mut failed = self.trials.iter().rev().filter(|trial| trial.failure_reason.is_some());
        if !self.is_confirmed() {
            return failed.next();
        }
        failed
            .filter(|trial| self.compute_excess(trial) > 0.0)
            .min_by(|left, right| self.compute_excess(left).total_cmp(&self.compute_excess(right)))
    }

    /// Positive if `trial` is more demanding than the result.
    fn compute_excess(&self, trial: &Trial) -> f64 {
        match self.minimum_value.zip(trial.value) {
            Some((minimum, value)) => minimum as f64 - value as f64,
            None => trial.requested_rate - self.rate,
        }
    }
}
