//! The parts of a run that a known-failures file can list, and the stored marks on them.

use serde::{Deserialize, Serialize};

use super::{Check, Run, ThresholdResult, Verdict};

/// An entry of the known-failures file, as it applies to one part of one run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KnownFailure {
    /// `publishers.NAME`, `subscriptions.NAME` or `target`. `None` applies to every owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The [`RunPart::name`], or `None` for the whole run.
    pub check: Option<String>,
    pub status: KnownStatus,
    /// The entry's id, which may be a pattern. `None` in a result of release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl KnownFailure {
    /// A mark on the whole run.
    pub fn from_status(status: KnownStatus) -> Self {
        Self { owner: None, check: None, status, id: None, reason: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum KnownStatus {
    /// It failed as listed, which does not fail the command.
    Expected,
    /// It may pass or fail.
    Flaky,
    /// It passed, so the entry is out of date, which fails the command.
    NowPasses,
}

/// What a check or threshold applies to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PartOwner<'a> {
    Publisher(&'a str),
    Subscription(&'a str),
    Target,
}

impl<'a> PartOwner<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Publisher(name) | Self::Subscription(name) => name,
            Self::Target => "target",
        }
    }

    /// Unique within a run, even if a publisher and a subscription have the same name.
    pub fn to_qualified_name(self) -> String {
        match self {
            Self::Publisher(name) => format!("publishers.{name}"),
            Self::Subscription(name) => format!("subscriptions.{name}"),
            Self::Target => self.name().to_owned(),
        }
    }
}

/// A check, a threshold, or the remainder of a run. A run's verdict is the worst of its parts.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunPart<'a> {
    /// `None` for the remainder.
    pub owner: Option<PartOwner<'a>>,
    /// The name of a check, `threshold:METRIC`, or [`Self::REMAINDER_NAME`].
    pub name: String,
    pub verdict: Verdict,
}

impl<'a> RunPart<'a> {
    pub const REMAINDER_NAME: &'static str = "run";
    pub const THRESHOLD_PREFIX: &'static str = "threshold:";
    /// Precedes the stage of a threshold, in its rule and in its name.
    pub const STAGE_SEPARATOR: &'static str = " during ";

    pub fn from_check(subscription: &'a str, check: Check, verdict: Verdict) -> Self {
        let owner = Some(PartOwner::Subscription(subscription));
        Self { owner, name: check.to_string(), verdict }
    }

    /// The name omits the bound, so that it stays the same when the bound is adjusted.
    pub fn from_threshold(owner: PartOwner<'a>, threshold: &ThresholdResult) -> Self {
        let mut name = format!("{}{}", Self::THRESHOLD_PREFIX, threshold.metric);
        if let Some(stage_index) = threshold.rule.find(Self::STAGE_SEPARATOR) {
            name += &threshold.rule[stage_index..];
        }
        Self { owner: Some(owner), name, verdict: threshold.verdict }
    }

    /// The steps of a scripted case, or the `reasons` of a load run, such as a crash.
    pub fn from_remainder(run: &Run) -> Self {
        let has_other_parts =
            run.checks().next().is_some() || run.all_thresholds().next().is_some();
        let verdict = if has_other_parts && run.verdict != Verdict::Unsupported {
            run.reasons_verdict.unwrap_or(Verdict::Pass).min(run.verdict)
        } else {
            run.verdict
        };
        Self { owner: None, name: Self::REMAINDER_NAME.to_owned(), verdict }
    }
}

impl Run {
    pub fn list_parts(&self) -> Vec<RunPart<'_>> {
        let mut parts = vec![RunPart::from_remainder(self)];
        let mut thresholds_by_owner = Vec::new();
        for (name, subscription) in &self.subscriptions {
            for (&check, result) in &subscription.checks {
                parts.push(RunPart::from_check(name, check, result.verdict));
            }
            thresholds_by_owner.push((PartOwner::Subscription(name), &subscription.thresholds));
        }
        for (name, publisher) in &self.publishers {
            thresholds_by_owner.push((PartOwner::Publisher(name), &publisher.thresholds));
        }
        thresholds_by_owner.push((PartOwner::Target, &self.thresholds));
        for (owner, thresholds) in thresholds_by_owner {
            parts.extend(thresholds.iter().map(|result| RunPart::from_threshold(owner, result)));
        }
        parts
    }

    /// Returns the mark on `part`, or else the mark on the whole run. An out-of-date entry for the
    /// whole run is attributed to the remainder alone, so that it is reported once.
    pub fn find_known_failure(&self, part: &RunPart) -> Option<&KnownFailure> {
        let owner = part.owner.map(PartOwner::to_qualified_name);
        let own_mark = self.known_failures.iter().find(|mark| {
            mark.check.as_ref() == Some(&part.name) && (mark.owner.is_none() || mark.owner == owner)
        });
        own_mark.or_else(|| {
            self.known_failures.iter().find(|mark| {
                mark.check.is_none() && (owner.is_none() || mark.status != KnownStatus::NowPasses)
            })
        })
    }

    /// Whether `part` deviates from the contract, and the known-failures file allows that.
    pub fn is_expected_failure(&self, part: &RunPart) -> bool {
        part.verdict.is_deviation() && self.find_known_failure(part).is_some()
    }
}
