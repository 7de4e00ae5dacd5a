//! The result of a check, before it is converted to the stored form.

use super::{exclusion::ExclusionCounts, violations::Violations};
use crate::outcome::{CheckResult, Verdict};

/// Ordered from best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    #[default]
    Pass,
    Warn,
    Inconclusive,
    Fail,
}

/// Why a check or a case has no severity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NotRunReason {
    NotExercised,
    Skipped,
    Unsupported,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conclusion {
    Evaluated(Severity),
    NotRun(NotRunReason),
}

impl Conclusion {
    pub fn severity(self) -> Option<Severity> {
        match self {
            Self::Evaluated(severity) => Some(severity),
            Self::NotRun(_) => None,
        }
    }
}

impl From<Severity> for Verdict {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Pass => Self::Pass,
            Severity::Warn => Self::Warn,
            Severity::Inconclusive => Self::Inconclusive,
            Severity::Fail => Self::Fail,
        }
    }
}

impl From<Conclusion> for Verdict {
    fn from(conclusion: Conclusion) -> Self {
        match conclusion {
            Conclusion::Evaluated(severity) => severity.into(),
            Conclusion::NotRun(NotRunReason::NotExercised) => Self::NotExercised,
            Conclusion::NotRun(NotRunReason::Skipped) => Self::Skipped,
            Conclusion::NotRun(NotRunReason::Unsupported) => Self::Unsupported,
        }
    }
}

impl From<Verdict> for Conclusion {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Evaluated(Severity::Pass),
            Verdict::Warn => Self::Evaluated(Severity::Warn),
            Verdict::Inconclusive => Self::Evaluated(Severity::Inconclusive),
            Verdict::Fail => Self::Evaluated(Severity::Fail),
            Verdict::NotExercised => Self::NotRun(NotRunReason::NotExercised),
            Verdict::Skipped => Self::NotRun(NotRunReason::Skipped),
            Verdict::Unsupported => Self::NotRun(NotRunReason::Unsupported),
        }
    }
}

#[derive(Debug)]
pub struct Finding {
    conclusion: Conclusion,
    summary: String,
    violations: Violations,
    checked_count: u64,
    exclusions: ExclusionCounts,
}

impl Finding {
    fn new(conclusion: Conclusion, summary: String) -> Self {
        Self {
            conclusion,
            summary,
            violations: Violations::default(),
            checked_count: 0,
            exclusions: ExclusionCounts::default(),
        }
    }

    /// A pass, or `not-exercised` with `unexercised_summary` if `checked_count` is 0.
    pub fn from_no_violation(
        checked_count: u64,
        summary: String,
        unexercised_summary: &str,
    ) -> Self {
        if checked_count == 0 {
            return Self::from_not_exercised(unexercised_summary);
        }
        Self::new(Conclusion::Evaluated(Severity::Pass), summary).with_checked_count(checked_count)
    }

    pub fn from_violations(severity: Severity, violations: &Violations, summary: String) -> Self {
        Self {
            violations: violations.to_counted(),
            ..Self::new(Conclusion::Evaluated(severity), summary)
        }
    }

    pub fn from_inconclusive(summary: String) -> Self {
        Self::new(Conclusion::Evaluated(Severity::Inconclusive), summary)
    }

    pub fn from_not_exercised(summary: &str) -> Self {
        Self::new(Conclusion::NotRun(NotRunReason::NotExercised), summary.to_owned())
    }

    /// A violating message was checked too, so `checked_count` is at least the violation count.
    pub fn with_checked_count(self, checked_count: u64) -> Self {
        Self { checked_count: checked_count.max(self.violations.count), ..self }
    }

    pub fn with_exclusions(mut self, exclusions: &ExclusionCounts) -> Self {
        self.exclusions.merge(exclusions);
        self
    }

    pub fn with_suffix(mut self, suffix: &str) -> Self {
        self.summary += suffix;
        self
    }
}

impl From<Finding> for CheckResult {
    fn from(finding: Finding) -> Self {
        Self {
            verdict: finding.conclusion.into(),
            violations: finding.violations.count,
            checked_count: Some(finding.checked_count),
            excluded_count: Some(finding.exclusions.total()),
            exclusions: finding.exclusions.to_stored(),
            summary: finding.summary,
            evidence: finding.violations.evidence,
        }
    }
}
