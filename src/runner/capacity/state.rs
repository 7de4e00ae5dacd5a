//! Accumulates the trials of one search, and selects the runs that its result stores.

use super::{
    step::{Search, SearchStep, TrialOutcome},
    trial::TrialResult,
};
use crate::outcome::{Capacity, Run, Trial};

pub struct SearchState {
    pub capacity: Capacity,
    /// The runs that confirmed the best value so far or, if there are none, the last run.
    pub stored_runs: Vec<Run>,
    search: Box<dyn Search>,
    /// How many consecutive confirmation runs must pass.
    repeat_count: usize,
    /// The consecutive passing confirmation runs at the current value.
    confirming_runs: Vec<Run>,
    /// The last trial of the best value that has been confirmed.
    confirmed_trial: Option<Trial>,
}

impl SearchState {
    pub fn new(search: Box<dyn Search>, capacity: Capacity, repeat_count: usize) -> Self {
        Self {
            capacity,
            stored_runs: Vec::new(),
            search,
            repeat_count,
            confirming_runs: Vec::new(),
            confirmed_trial: None,
        }
    }

    pub fn step(&self) -> SearchStep {
        if self.capacity.abort_reason.is_some() {
            SearchStep::Done(None)
        } else {
            self.search.step()
        }
    }

    /// The `repeat` of the next run.
    pub fn repeat_index(&self) -> u32 {
        self.confirming_runs.len() as u32
    }

    pub fn record_trial(&mut self, result: TrialResult) {
        let run = result.run;
        let trial = Trial { is_confirmation: self.step().is_confirmation(), ..result.trial };
        self.capacity.trials.push(trial.clone());
        if result.has_failed_check {
            // A lower rate could only hide the violation.
            return self.abort_search(run, trial.failure_reason.unwrap_or_default());
        }
        if trial.is_confirmation && result.outcome == TrialOutcome::Passed {
            self.confirming_runs.push(run.clone());
        } else {
            self.confirming_runs.clear();
        }
        if self.confirming_runs.len() == self.repeat_count {
            self.stored_runs = std::mem::take(&mut self.confirming_runs);
            self.confirmed_trial = Some(trial);
        } else if self.confirmed_trial.is_none() {
            self.stored_runs = vec![run];
        }
        if self.confirming_runs.is_empty() {
            self.search.record_outcome(result.outcome);
        }
        if self.step().value().is_none() {
            self.finish_search();
        }
    }

    /// Ends the search without a result. `run` has the verdict and the evidence.
    pub fn abort_search(&mut self, run: Run, reason: String) {
        self.stored_runs = vec![run];
        self.capacity.abort_reason = Some(reason);
    }

    fn finish_search(&mut self) {
        if let Some(trial) = &self.confirmed_trial {
            self.capacity.rate = trial.requested_rate;
            self.capacity.minimum_value = trial.value;
        }
        self.capacity.harness_limited =
            self.capacity.find_limiting_trial().is_some_and(|trial| trial.harness_limited);
    }
}
