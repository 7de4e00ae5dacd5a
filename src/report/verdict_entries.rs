//! One type for everything in a run that has a verdict: checks, thresholds and cases.

use std::cmp::Ordering;

use super::format::format_quantity;
use crate::outcome::{
    Check, CheckResult, Evidence, KnownFailure, KnownStatus, Metrics, PartOwner, PublisherResult,
    Run, RunPart, SubscriptionResult, TargetUsage, ThresholdResult, TimelineEntry, Unit, Verdict,
};

pub const NOW_PASSES_MESSAGE: &str =
    "It is listed as a known failure but now passes. Remove it from the --known-failures file.";

#[derive(Debug, Clone)]
pub struct VerdictEntry<'a> {
    pub kind: EntryKind<'a>,
    /// The name of a publisher or subscription, or `target`. Empty for [`EntryKind::Run`].
    pub owner: &'a str,
    pub name: String,
    pub verdict: Verdict,
    pub summary: String,
    pub known_failure: Option<&'a KnownFailure>,
}

#[derive(Debug, Clone, Copy)]
pub enum EntryKind<'a> {
    Check(&'a CheckResult),
    Threshold,
    /// A scripted case, or a load run whose verdict has a cause other than a check or threshold.
    Run,
}

pub fn collect_entries(run: &Run) -> Vec<VerdictEntry<'_>> {
    let mut entries = Vec::from_iter(VerdictEntry::from_run(run));
    for (owner, subscription) in &run.subscriptions {
        for (&check, result) in &subscription.checks {
            entries.push(VerdictEntry::from_check(run, owner, check, result));
        }
        for threshold in &subscription.thresholds {
            let owner = PartOwner::Subscription(owner);
            entries.push(VerdictEntry::from_threshold::<SubscriptionResult>(run, owner, threshold));
        }
    }
    for (owner, publisher) in &run.publishers {
        for threshold in &publisher.thresholds {
            let owner = PartOwner::Publisher(owner);
            entries.push(VerdictEntry::from_threshold::<PublisherResult>(run, owner, threshold));
        }
    }
    for threshold in &run.thresholds {
        entries.push(VerdictEntry::from_threshold::<TargetUsage>(
            run,
            PartOwner::Target,
            threshold,
        ));
    }
    entries
}

/// Returns whether `run` has failures and the known-failures file lists all of them.
pub fn has_only_expected_failures(run: &Run) -> bool {
    run.verdict.is_deviation() && run.effective_verdict() == Verdict::Pass
}

impl<'a> VerdictEntry<'a> {
    /// `None` if the checks and thresholds of `run` fully explain its verdict.
    fn from_run(run: &'a Run) -> Option<Self> {
        let step_failure = run.case.as_ref().and_then(|case| case.failure.as_ref());
        let summary = match step_failure {
            Some(failure) if run.verdict != Verdict::Inconclusive || run.reasons.is_empty() => {
                format!("expected {}; actual {}", failure.expected, failure.actual)
            }
            _ => run.reasons.join("; "),
        };
        let part = RunPart::from_remainder(run);
        let entry = Self {
            kind: EntryKind::Run,
            owner: "",
            name: run.scenario.clone(),
            verdict: part.verdict,
            summary,
            known_failure: run.find_known_failure(&part),
        };
        let has_checks = run.checks().next().is_some();
        let has_reasons = !run.reasons.is_empty() || !run.endpoint.last_output.is_empty();
        (!has_checks || has_reasons || entry.is_unexpected_pass()).then_some(entry)
    }

    fn from_check(run: &'a Run, owner: &'a str, check: Check, result: &'a CheckResult) -> Self {
        Self {
            kind: EntryKind::Check(result),
            owner,
            name: check.to_string(),
            verdict: result.verdict,
            summary: result.summary.clone(),
            known_failure: run.find_known_failure(&RunPart::from_check(
                owner,
                check,
                result.verdict,
            )),
        }
    }

    fn from_threshold<Owner: Metrics>(
        run: &'a Run,
        owner: PartOwner<'a>,
        threshold: &ThresholdResult,
    ) -> Self {
        let metric_name = &threshold.metric;
        let summary = match Owner::find_metric(metric_name).zip(threshold.actual) {
            Some((metric, actual)) => {
                format!("{metric_name} was {}", format_actual_value(actual, metric.unit, threshold))
            }
            None if run.reasons_verdict >= Some(Verdict::Inconclusive) => {
                "not evaluated, because the run is incomplete".to_owned()
            }
            None if metric_name.starts_with("target.") => format!(
                "{metric_name} was not measured: target metrics require a launched target, and \
                 target.idle_cpu also requires `idle`"
            ),
            None => format!("{metric_name} had no samples"),
        };
        Self {
            kind: EntryKind::Threshold,
            owner: owner.name(),
            name: threshold.rule.clone(),
            verdict: threshold.verdict,
            summary,
            known_failure: run.find_known_failure(&RunPart::from_threshold(owner, threshold)),
        }
    }

    pub fn known_status(&self) -> Option<KnownStatus> {
        self.known_failure.map(|known_failure| known_failure.status)
    }

    /// Returns whether the entry is an unlisted failure or a listed failure that passed.
    pub fn is_unexpected(&self) -> bool {
        self.is_unexpected_pass() || (self.verdict > Verdict::Pass && !self.is_expected_failure())
    }

    /// Returns whether the entry is a failure that the known-failures file lists.
    pub fn is_expected_failure(&self) -> bool {
        self.verdict.is_deviation() && self.known_failure.is_some()
    }

    pub fn is_unexpected_pass(&self) -> bool {
        self.known_status() == Some(KnownStatus::NowPasses)
    }

    pub fn is_threshold(&self) -> bool {
        matches!(self.kind, EntryKind::Threshold)
    }

    pub fn is_run(&self) -> bool {
        matches!(self.kind, EntryKind::Run)
    }

    pub fn check_result(&self) -> Option<&'a CheckResult> {
        match self.kind {
            EntryKind::Check(result) => Some(result),
            EntryKind::Threshold | EntryKind::Run => None,
        }
    }

    /// For example `ordering on shipping`.
    pub fn title(&self) -> String {
        match self.owner {
            "" => self.name.clone(),
            owner => format!("{} on {owner}", self.name),
        }
    }

    /// Formats the timelines of the first `max_count` violations.
    pub fn format_evidence(&self, max_count: usize) -> String {
        let format_violation = |evidence: &Evidence| {
            format!("{}\n{}", evidence.message, format_timeline(&evidence.timeline))
        };
        let violations = self.check_result().into_iter().flat_map(|result| &result.evidence);
        violations.take(max_count).map(format_violation).collect()
    }
}

pub fn format_timeline(events: &[TimelineEntry]) -> String {
    events
        .iter()
        .map(|event| format!("{:>9.3} s  {}\n", event.at_ms / 1000.0, event.description))
        .collect()
}

/// Qualifies a failing value that rounds to the same text as the threshold's bound.
fn format_actual_value(actual: f64, unit: Unit, threshold: &ThresholdResult) -> String {
    let rounded = format_quantity(actual, unit);
    let is_ambiguous =
        threshold.verdict == Verdict::Fail && rounded == format_quantity(threshold.bound, unit);
    match actual.total_cmp(&threshold.bound) {
        Ordering::Less if is_ambiguous => format!("just under {rounded}"),
        Ordering::Greater if is_ambiguous => format!("just over {rounded}"),
        _ => rounded,
    }
}
