//! The interface between a search and the trials that it requests.

/// Chooses the values of trials, which are rates or the values of a minimized setting.
pub trait Search {
    fn step(&self) -> SearchStep;

    /// Records the outcome of the current step, and advances to the next.
    fn record_outcome(&mut self, outcome: TrialOutcome);
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SearchStep {
    Try(f64),
    /// A longer run, which exposes effects that a short one hides, such as a burst allowance.
    Confirm(f64),
    /// The result; `None` if no value passed.
    Done(Option<f64>),
}

impl SearchStep {
    /// The value of the next trial, or `None` if the search has ended.
    pub fn value(self) -> Option<f64> {
        match self {
            Self::Try(value) | Self::Confirm(value) => Some(value),
            Self::Done(_) => None,
        }
    }

    pub fn is_confirmation(self) -> bool {
        matches!(self, Self::Confirm(_))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TrialOutcome {
    Passed,
    /// The rate was sustained, and only lower bounds such as `rate >= 2000/s` failed.
    BelowLowerBound,
    /// Contains the throughput that the target sustained, if the trial failed by overload.
    Failed(Option<f64>),
}

/// Returns the result and the trial count. `target` gets the value, and whether it is a
/// confirmation run.
#[cfg(test)]
pub fn run_search(
    mut search: impl Search,
    target: impl Fn(f64, bool) -> TrialOutcome,
) -> (Option<f64>, u32) {
    for trial_count in 0..100 {
        match search.step() {
            SearchStep::Try(value) => search.record_outcome(target(value, false)),
            SearchStep::Confirm(value) => search.record_outcome(target(value, true)),
            SearchStep::Done(result) => return (result, trial_count),
        }
    }
    panic!("the search did not end within 100 trials");
}
