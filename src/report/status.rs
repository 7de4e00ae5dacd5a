//! A verdict as reports show it, where a known failure is neither a pass nor a failure.

use super::{
    document::{Line, Style},
    run_groups::RunGroup,
    run_metrics::filter_publishers,
    verdict_entries::{VerdictEntry, collect_entries, has_only_expected_failures},
};
use crate::outcome::{Run, Verdict};

/// Ordered from best to worst. A known failure is between a pass and a warning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Status {
    verdict: Verdict,
    is_known_failure: bool,
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, is_known_failure: false }
    }
}

impl Status {
    pub const KNOWN_FAILURE: Self = Self { verdict: Verdict::Pass, is_known_failure: true };

    pub fn from_entry(entry: &VerdictEntry) -> Self {
        if entry.is_unexpected_pass() {
            Verdict::Fail.into()
        } else if entry.is_expected_failure() {
            Self::KNOWN_FAILURE
        } else {
            entry.verdict.into()
        }
    }

    pub fn from_run(run: &Run) -> Self {
        match run.effective_verdict() {
            _ if has_only_expected_failures(run) => Self::KNOWN_FAILURE,
            // `effective_verdict` maps `unsupported` to the verdict of the case's level.
            _ if run.verdict == Verdict::Unsupported => run.verdict.into(),
            verdict => verdict.into(),
        }
    }

    /// The worst status of any repeat.
    pub fn from_group(group: &RunGroup) -> Self {
        Self::find_worst(group.runs.iter().map(|run| Self::from_run(run)))
    }

    /// The status of `run` without the checks and thresholds of other subscriptions, and without
    /// those of the publishers of other topics.
    pub fn from_subscription(run: &Run, name: &String) -> Self {
        if !run.subscriptions.contains_key(name) {
            return Self::from_run(run);
        }
        let is_relevant_owner = |owner: &str| {
            let is_run_level =
                !run.subscriptions.contains_key(owner) && !run.publishers.contains_key(owner);
            is_run_level
                || owner == name
                || filter_publishers(run, Some(name)).any(|(publisher, _)| publisher == owner)
        };
        let mut entries = collect_entries(run);
        entries.retain(|entry| is_relevant_owner(entry.owner));
        Self::find_worst(entries.iter().map(Self::from_entry)).max(Verdict::Pass.into())
    }

    pub fn find_worst(statuses: impl IntoIterator<Item = Self>) -> Self {
        statuses.into_iter().max().unwrap_or(Verdict::Pass.into())
    }

    /// The verdict that counts for the exit status.
    pub fn verdict(self) -> Verdict {
        self.verdict
    }

    /// A warning or a known failure passes, because it does not fail the command.
    pub fn is_passing(self) -> bool {
        matches!(self.verdict, Verdict::Pass | Verdict::Warn)
    }

    pub fn style(self) -> Style {
        if self.is_known_failure { Style::Dim } else { self.verdict.into() }
    }

    /// Prefixes `text` with this status's symbol.
    pub fn format_with_symbol(self, text: &str) -> Line {
        if self.is_known_failure {
            self.style().apply_to(format!("~ {text}"))
        } else {
            Line::with_verdict_symbol(self.verdict, text)
        }
    }

    /// For example `✓ pass` or `~ known failure`.
    pub fn to_line(self) -> Line {
        if self.is_known_failure {
            self.format_with_symbol("known failure")
        } else {
            Line::from_verdict(self.verdict)
        }
    }
}
