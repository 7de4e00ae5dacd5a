//! Aggregates the verdicts of runs and their known failures into the verdict of a command.

use super::{Check, KnownStatus, Level, Results, Run, ThresholdResult, Verdict};

/// Whether a warning fails a command.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Strictness {
    #[default]
    Lenient,
    Strict,
}

impl Strictness {
    pub fn apply_to(self, verdict: Verdict) -> Verdict {
        if self == Self::Strict && verdict == Verdict::Warn { Verdict::Fail } else { verdict }
    }
}

impl Results {
    /// Sets the overall verdict from the runs.
    pub fn update_verdict(&mut self) {
        let worst = self.runs.iter().map(Run::effective_verdict).max();
        // If no run has a verdict of `Pass` or worse, the overall verdict is `Inconclusive`.
        let worst =
            worst.filter(|&verdict| verdict >= Verdict::Pass).unwrap_or(Verdict::Inconclusive);
        let has_no_passing_rate = self.searches().iter().any(|search| !search.is_confirmed());
        self.verdict = match worst {
            _ if self.interrupted => worst.max(Verdict::Inconclusive),
            Verdict::Pass | Verdict::Warn if has_no_passing_rate => Verdict::Fail,
            _ => worst,
        };
    }
}

impl Run {
    /// The verdict without expected failures, and with `unsupported` mapped by the case's level.
    pub fn effective_verdict(&self) -> Verdict {
        if self.known_failures.iter().any(|entry| entry.status == KnownStatus::NowPasses) {
            return Verdict::Fail;
        }
        let is_whole_run_listed = self.known_failures.iter().any(|mark| mark.check.is_none());
        let verdict = if self.known_failures.is_empty() {
            self.verdict
        } else if is_whole_run_listed && self.verdict.is_deviation() {
            Verdict::Pass
        } else {
            let parts = self.list_parts();
            let unexpected = parts.iter().filter(|part| !self.is_expected_failure(part));
            unexpected.map(|part| part.verdict).fold(Verdict::Pass, Verdict::max)
        };
        self.map_unsupported(verdict)
    }

    /// Maps `unsupported` to a warning in a case of level `should`, and otherwise to a failure.
    pub fn map_unsupported(&self, verdict: Verdict) -> Verdict {
        match (verdict, self.case.as_ref().map(|case| case.level)) {
            (Verdict::Unsupported, Some(Level::Should)) => Verdict::Warn,
            (Verdict::Unsupported, _) => Verdict::Fail,
            _ => verdict,
        }
    }

    /// The check verdicts of every subscription.
    pub fn checks(&self) -> impl Iterator<Item = (Check, Verdict)> {
        let checks = self.subscriptions.values().flat_map(|subscription| &subscription.checks);
        checks.map(|(&check, result)| (check, result.verdict))
    }

    /// The thresholds of every publisher and subscription, and of the target.
    pub fn all_thresholds(&self) -> impl Iterator<Item = &ThresholdResult> {
        (self.publishers.values().flat_map(|publisher| &publisher.thresholds))
            .chain(self.subscriptions.values().flat_map(|subscription| &subscription.thresholds))
            .chain(&self.thresholds)
    }
}

impl Verdict {
    /// Whether the target deviated from the contract, so that this can be a known failure.
    pub fn is_deviation(self) -> bool {
        matches!(self, Self::Warn | Self::Unsupported | Self::Fail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::{Case, CheckResult, KnownFailure, SubscriptionResult};

    fn build_results(cases: &[(Level, Verdict)]) -> Results {
        let build_run = |&(level, verdict)| Run {
            verdict,
            case: Some(Case { level, ..Case::default() }),
            ..Run::default()
        };
        Results { runs: cases.iter().map(build_run).collect(), ..Results::default() }
    }

    fn compute_verdict(mut results: Results) -> Verdict {
        results.update_verdict();
        results.verdict
    }

    #[test]
    fn unsupported_case_fails_or_warns_by_its_level() {
        assert_eq!(
            compute_verdict(build_results(&[(Level::Must, Verdict::Unsupported)])),
            Verdict::Fail
        );
        assert_eq!(
            compute_verdict(build_results(&[(Level::Should, Verdict::Unsupported)])),
            Verdict::Warn
        );
    }

    #[test]
    fn results_without_complete_evidence_are_inconclusive() {
        let skipped = (Level::Must, Verdict::Skipped);
        let passed = (Level::Must, Verdict::Pass);
        assert_eq!(compute_verdict(build_results(&[])), Verdict::Inconclusive);
        assert_eq!(compute_verdict(build_results(&[skipped])), Verdict::Inconclusive);
        assert_eq!(
            compute_verdict(Results { interrupted: true, ..build_results(&[passed]) }),
            Verdict::Inconclusive
        );
        assert_eq!(compute_verdict(build_results(&[skipped, passed])), Verdict::Pass);
    }

    #[test]
    fn capacity_search_without_passing_rate_fails_even_if_last_run_passed() {
        let runs = vec![Run { verdict: Verdict::Pass, ..Run::default() }];
        let results = Results { runs, capacity: Some(Default::default()), ..Results::default() };
        assert_eq!(compute_verdict(results), Verdict::Fail);
    }

    #[test]
    fn known_failure_of_one_check_does_not_cover_reasons_or_thresholds() {
        let failed = CheckResult { verdict: Verdict::Fail, ..CheckResult::default() };
        let subscription =
            SubscriptionResult { checks: [(Check::Filter, failed)].into(), ..Default::default() };
        let mut run = Run {
            verdict: Verdict::Fail,
            subscriptions: [("shipping".into(), subscription)].into(),
            known_failures: vec![KnownFailure {
                check: Some("filter".into()),
                ..KnownFailure::from_status(KnownStatus::Expected)
            }],
            ..Run::default()
        };
        assert_eq!(run.effective_verdict(), Verdict::Pass);
        for verdict in [Verdict::Warn, Verdict::Inconclusive, Verdict::Fail] {
            assert_eq!(
                Run { reasons_verdict: Some(verdict), ..run.clone() }.effective_verdict(),
                verdict
            );
        }
        run.thresholds
            .push(ThresholdResult { verdict: Verdict::Fail, ..ThresholdResult::default() });
        assert_eq!(run.effective_verdict(), Verdict::Fail);
    }
}
