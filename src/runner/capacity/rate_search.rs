//! Chooses the rate of the next trial: bracket, bisect, then confirm.

use super::step::{Search, SearchStep, TrialOutcome};

/// Bisection ends when the ratio of the failing rate to the passing rate is at most this.
const PRECISION: f64 = 1.05;
/// The same ratio for confirmation runs, which take much longer.
const CONFIRMED_PRECISION: f64 = 1.1;
const GROWTH_FACTOR: f64 = 3.0;
/// The fraction of an overloaded target's throughput that the next trial requests.
const HEADROOM: f64 = 0.97;
const MIN_RATE: f64 = 1.0;
const MAX_TRIAL_COUNT: u32 = 40;

#[derive(Debug)]
pub struct RateSearch {
    step: SearchStep,
    max_rate: f64,
    highest_passed_rate: Option<f64>,
    /// In descending order.
    failed_rates: Vec<f64>,
    /// Whether the lowest failed rate has failed twice.
    has_failed_twice: bool,
    /// Whether the current rate was estimated from an overloaded target's throughput.
    is_estimate: bool,
    trial_count: u32,
    confirmed_rate: Option<f64>,
    /// The rates whose confirmation runs failed, in descending order.
    unconfirmed_rates: Vec<f64>,
}

impl RateSearch {
    pub fn new(initial_rate: f64, max_rate: f64) -> Self {
        Self {
            step: SearchStep::Try(initial_rate.max(MIN_RATE).min(max_rate)),
            max_rate,
            highest_passed_rate: None,
            failed_rates: Vec::new(),
            has_failed_twice: false,
            is_estimate: false,
            trial_count: 0,
            confirmed_rate: None,
            unconfirmed_rates: Vec::new(),
        }
    }

    fn choose_step_after_trial(&mut self, rate: f64, outcome: TrialOutcome) -> SearchStep {
        let was_estimate = std::mem::take(&mut self.is_estimate);
        let is_retry = self.failed_rates.pop_if(|lowest| *lowest <= rate).is_some();
        let estimate = match outcome {
            TrialOutcome::Passed | TrialOutcome::BelowLowerBound => {
                self.highest_passed_rate = Some(rate);
                was_estimate.then_some(rate * PRECISION)
            }
            TrialOutcome::Failed(throughput) => {
                self.failed_rates.push(rate);
                self.has_failed_twice = is_retry;
                // Consecutive estimates might never converge, whereas bisection does.
                if was_estimate { None } else { throughput.map(|throughput| throughput * HEADROOM) }
            }
        };
        let failed = self.failed_rates.last().copied();
        let is_within_bracket = |estimate: &f64| {
            *estimate > self.highest_passed_rate.unwrap_or(MIN_RATE)
                && failed.is_some_and(|rate| *estimate < rate)
        };
        match (self.highest_passed_rate, failed, estimate.filter(is_within_bracket)) {
            (Some(passed), Some(failed), _) if failed <= passed * PRECISION => {
                // Retry the failed rate, so that one stall does not determine the result.
                if self.has_failed_twice {
                    SearchStep::Confirm(passed)
                } else {
                    SearchStep::Try(failed)
                }
            }
            (_, _, Some(estimate)) => {
                self.is_estimate = matches!(outcome, TrialOutcome::Failed(_));
                SearchStep::Try(estimate)
            }
            (Some(passed), Some(failed), None) => SearchStep::Try((passed * failed).sqrt()),
            (Some(passed), None, None) if passed >= self.max_rate => SearchStep::Confirm(passed),
            (Some(passed), None, None) => {
                SearchStep::Try(self.max_rate.min(passed * GROWTH_FACTOR))
            }
            (None, _, None) => SearchStep::Try(rate / GROWTH_FACTOR),
        }
    }

    fn choose_step_after_confirmation(&mut self, rate: f64, outcome: TrialOutcome) -> SearchStep {
        match outcome {
            TrialOutcome::Passed | TrialOutcome::BelowLowerBound => {
                self.confirmed_rate = Some(rate)
            }
            TrialOutcome::Failed(_) => self.unconfirmed_rates.push(rate),
        }
        match (self.confirmed_rate, self.unconfirmed_rates.last(), outcome) {
            (Some(passed), Some(failed), _) if *failed > passed * CONFIRMED_PRECISION => {
                SearchStep::Confirm((passed * failed).sqrt())
            }
            (None, _, TrialOutcome::Failed(throughput)) => {
                // The step size doubles with each failed confirmation.
                let lower = rate / PRECISION.powi(1 << (self.unconfirmed_rates.len() - 1));
                let estimate = throughput.map_or(lower, |throughput| throughput * HEADROOM);
                SearchStep::Confirm(estimate.clamp(lower / 2.0, lower))
            }
            (confirmed_rate, ..) => SearchStep::Done(confirmed_rate),
        }
    }
}

impl Search for RateSearch {
    fn step(&self) -> SearchStep {
        self.step
    }

    fn record_outcome(&mut self, outcome: TrialOutcome) {
        self.trial_count += 1;
        let next = match (self.step, outcome) {
            (SearchStep::Done(_), _) => return,
            (SearchStep::Confirm(rate), outcome) => {
                self.choose_step_after_confirmation(rate, outcome)
            }
            (SearchStep::Try(rate), outcome) => self.choose_step_after_trial(rate, outcome),
        };
        self.step = match next {
            SearchStep::Try(rate) | SearchStep::Confirm(rate)
                if rate < MIN_RATE.min(self.max_rate) =>
            {
                SearchStep::Done(None)
            }
            SearchStep::Try(_) if self.trial_count >= MAX_TRIAL_COUNT => {
                self.highest_passed_rate.map_or(SearchStep::Done(None), SearchStep::Confirm)
            }
            next => next,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::capacity::step;

    fn run_search(start: f64, target: impl Fn(f64, bool) -> TrialOutcome) -> (Option<f64>, u32) {
        step::run_search(RateSearch::new(start, f64::MAX), target)
    }

    fn simulate_limit(rate: f64, limit: f64, throughput: Option<f64>) -> TrialOutcome {
        if rate <= limit { TrialOutcome::Passed } else { TrialOutcome::Failed(throughput) }
    }

    fn assert_finds_capacity(
        capacity: f64,
        max_trial_count: u32,
        target: impl Fn(f64, bool) -> TrialOutcome,
    ) {
        for start in [0.02, 0.2, 0.99, 1.0, 1.01, 7.0, 100.0].map(|ratio| ratio * capacity) {
            let (actual, runs) = run_search(start, &target);
            let ratio = actual.unwrap() / capacity;
            assert!((1.0 / CONFIRMED_PRECISION..=1.0).contains(&ratio), "from {start}: {ratio}");
            assert!(runs <= max_trial_count, "from {start}: {runs} runs");
        }
    }

    #[test]
    fn rate_limit_is_estimated_from_sustained_throughput() {
        for capacity in [80.0, 5000.0, 730_000.0] {
            assert_finds_capacity(capacity, 9, |rate, _| {
                simulate_limit(rate, capacity, Some(capacity))
            });
        }
    }

    #[test]
    fn threshold_limit_is_found_by_bisection() {
        assert_finds_capacity(5000.0, 13, |rate, _| simulate_limit(rate, 5000.0, None));
    }

    #[test]
    fn throughput_collapse_under_overload_does_not_lower_capacity() {
        assert_finds_capacity(5000.0, 19, |rate, _| simulate_limit(rate, 5000.0, Some(2000.0)));
    }

    #[test]
    fn burst_allowance_is_excluded_from_capacity() {
        let get_limit = |confirming| if confirming { 5000.0 } else { 7000.0 };
        for throughput in [5000.0, 4000.0] {
            assert_finds_capacity(5000.0, 21, |rate, is_confirmation| {
                simulate_limit(rate, get_limit(is_confirmation), Some(throughput))
            });
        }
    }

    #[test]
    fn single_spurious_failure_does_not_lower_capacity() {
        for failing_trial in 1..=3 {
            let trial_count = std::cell::Cell::new(0);
            let (actual, _) = run_search(1000.0, |rate, _| {
                trial_count.set(trial_count.get() + 1);
                let is_spurious_failure = trial_count.get() == failing_trial;
                if is_spurious_failure {
                    TrialOutcome::Failed(Some(rate * 0.5))
                } else {
                    simulate_limit(rate, 5e3, Some(5e3))
                }
            });
            assert!(actual.unwrap() > 4600.0, "trial {failing_trial}: {actual:?}");
        }
    }

    #[test]
    fn failed_lower_bound_raises_the_rate() {
        assert_finds_capacity(4000.0, 9, |rate, _| {
            if rate < 2000.0 {
                TrialOutcome::BelowLowerBound
            } else {
                simulate_limit(rate, 4000.0, Some(4000.0))
            }
        });
    }

    #[test]
    fn no_trial_exceeds_max_rate() {
        for (start, max_rate) in [(100.0, 2000.0), (2000.0, 2000.0), (9000.0, 2000.0), (5.0, 0.5)] {
            let (actual, _) = step::run_search(RateSearch::new(start, max_rate), |rate, _| {
                assert!(rate <= max_rate, "{rate}");
                TrialOutcome::Passed
            });
            assert_eq!(actual, Some(max_rate));
        }
    }

    #[test]
    fn search_terminates_for_any_target() {
        assert_eq!(run_search(1000.0, |_, _| TrialOutcome::Failed(None)), (None, 7));
        assert_eq!(run_search(1000.0, |rate, _| TrialOutcome::Failed(Some(rate))).0, None);
        assert_eq!(
            run_search(1000.0, |rate, is_confirmation| simulate_limit(
                rate,
                if is_confirmation { 0.0 } else { 5e3 },
                None
            ))
            .0,
            None
        );
        assert_eq!(run_search(1000.0, |_, _| TrialOutcome::Passed).1, MAX_TRIAL_COUNT + 1);
    }
}
