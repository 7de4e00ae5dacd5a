//! Chooses the next value of a minimized setting: bracket, bisect, then confirm.

use super::step::{Search, SearchStep, TrialOutcome};

#[derive(Debug)]
pub struct MinimumSearch {
    step: SearchStep,
    max_value: u64,
    /// After a confirmation run has failed, only confirmation runs set this.
    lowest_passed_value: Option<u64>,
    /// In ascending order.
    failed_values: Vec<u64>,
    /// Whether the highest failed value has failed twice.
    has_failed_twice: bool,
    /// The distance to the next value while one end of the bracket is unknown.
    stride: u64,
}

impl MinimumSearch {
    /// Searches from 1 to `max_value`, which is at least 1.
    pub fn new(initial_value: u64, max_value: u64) -> Self {
        Self {
            step: SearchStep::Try(initial_value.clamp(1, max_value) as f64),
            max_value,
            lowest_passed_value: None,
            failed_values: Vec::new(),
            has_failed_twice: false,
            stride: 1,
        }
    }

    fn record_value(&mut self, value: u64, outcome: TrialOutcome) {
        let is_retry = self.failed_values.pop_if(|highest| *highest == value).is_some();
        if outcome == TrialOutcome::Passed {
            self.lowest_passed_value = Some(value);
            self.has_failed_twice &= !is_retry;
            return;
        }
        self.failed_values.push(value);
        self.has_failed_twice = is_retry;
        if self.lowest_passed_value == Some(value) {
            self.lowest_passed_value = None;
            self.stride = 1;
        }
    }

    /// Returns `None` if no value is left between the highest failure and the lowest pass.
    fn choose_untried_value(&mut self) -> Option<u64> {
        let failed = self.failed_values.last().copied().unwrap_or(0);
        let value = match self.lowest_passed_value {
            None => (failed + self.stride).min(self.max_value),
            Some(passed) if failed == 0 => passed.saturating_sub(self.stride).max(passed / 2),
            Some(passed) => failed.midpoint(passed),
        };
        self.stride = self.stride.saturating_mul(2);
        (value > failed).then_some(value)
    }
}

impl Search for MinimumSearch {
    fn step(&self) -> SearchStep {
        self.step
    }

    fn record_outcome(&mut self, outcome: TrialOutcome) {
        let Some(value) = self.step.value() else { return };
        self.record_value(value as u64, outcome);
        let next = self.choose_untried_value().map(|value| value as f64);
        let passed = self.lowest_passed_value.map(|value| value as f64);
        self.step = if self.step.is_confirmation() {
            next.map_or(SearchStep::Done(passed), SearchStep::Confirm)
        } else if let Some(next) = next {
            SearchStep::Try(next)
        } else if let Some(&failed) = self.failed_values.last()
            && !self.has_failed_twice
        {
            // Retry the failed value, so that one stall does not determine the result.
            SearchStep::Try(failed as f64)
        } else {
            passed.map_or(SearchStep::Done(None), SearchStep::Confirm)
        };
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::runner::capacity::step::run_search;

    fn simulate_minimum(value: f64, minimum: f64) -> TrialOutcome {
        if value >= minimum { TrialOutcome::Passed } else { TrialOutcome::Failed(None) }
    }

    #[test]
    fn minimum_is_exact_from_any_initial_value() {
        for initial_value in [0, 1, 2, 29, 30, 31, 500, 5000] {
            for minimum in [1.0, 2.0, 30.0, 999.0, 1000.0] {
                let search = MinimumSearch::new(initial_value, 1000);
                let (actual, count) =
                    run_search(search, |value, _| simulate_minimum(value, minimum));
                assert_eq!(actual, Some(minimum), "from {initial_value}");
                assert!(count <= 24, "{count} trials from {initial_value} to {minimum}");
            }
        }
    }

    #[test]
    fn exact_initial_value_needs_four_trials() {
        let outcome =
            run_search(MinimumSearch::new(30, 1000), |value, _| simulate_minimum(value, 30.0));
        assert_eq!(outcome, (Some(30.0), 4));
    }

    #[test]
    fn failed_confirmation_raises_the_minimum() {
        let (actual, _) = run_search(MinimumSearch::new(30, 1000), |value, is_confirmation| {
            simulate_minimum(value, if is_confirmation { 36.0 } else { 30.0 })
        });
        assert_eq!(actual, Some(36.0));
    }

    #[test]
    fn single_spurious_failure_does_not_raise_the_minimum() {
        for failing_trial in 1..=4 {
            let trial_count = Cell::new(0);
            let (actual, _) = run_search(MinimumSearch::new(40, 1000), |value, _| {
                trial_count.set(trial_count.get() + 1);
                simulate_minimum(value, if trial_count.get() == failing_trial { 1e9 } else { 30.0 })
            });
            assert_eq!(actual, Some(30.0), "trial {failing_trial}");
        }
    }

    #[test]
    fn search_has_no_result_if_the_maximum_value_fails() {
        let search = MinimumSearch::new(30, 1000);
        assert_eq!(run_search(search, |value, _| simulate_minimum(value, 1001.0)).0, None);
    }
}
