//! The thresholds of a run with their owners, for ranking runs and for plotting bounds.

use crate::outcome::{
    Metrics, PublisherResult, Run, SubscriptionResult, TargetUsage, ThresholdResult, Unit,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThresholdOwner<'a> {
    Subscription(&'a String),
    Publisher(&'a String),
    Target,
}

#[derive(Clone, Copy)]
pub struct OwnedThreshold<'a> {
    pub owner: ThresholdOwner<'a>,
    pub result: &'a ThresholdResult,
}

pub fn iter_thresholds(run: &Run) -> impl Iterator<Item = OwnedThreshold<'_>> {
    let subscriptions = (run.subscriptions.iter())
        .map(|(name, result)| (ThresholdOwner::Subscription(name), &result.thresholds));
    let publishers = (run.publishers.iter())
        .map(|(name, result)| (ThresholdOwner::Publisher(name), &result.thresholds));
    let owners = subscriptions.chain(publishers).chain([(ThresholdOwner::Target, &run.thresholds)]);
    owners.flat_map(|(owner, results)| {
        results.iter().map(move |result| OwnedThreshold { owner, result })
    })
}

impl<'a> OwnedThreshold<'a> {
    /// The stage to which `during` restricts the threshold.
    pub fn stage_name(&self) -> Option<&'a str> {
        self.result.rule.split_once(" during ").map(|(_, stage_name)| stage_name)
    }

    /// For example `done.p99` or `done.p99 during peak`.
    pub fn format_metric(&self) -> String {
        match self.stage_name() {
            Some(stage_name) => format!("{} during {stage_name}", self.result.metric),
            None => self.result.metric.clone(),
        }
    }

    /// Returns whether both thresholds bound the same value, even if their bounds differ.
    pub fn has_same_metric(&self, other: &Self) -> bool {
        self.owner == other.owner
            && self.result.metric == other.result.metric
            && self.stage_name() == other.stage_name()
    }

    pub fn unit(&self) -> Unit {
        let name = &self.result.metric;
        let unit = match self.owner {
            ThresholdOwner::Subscription(_) => find_unit::<SubscriptionResult>(name),
            ThresholdOwner::Publisher(_) => find_unit::<PublisherResult>(name),
            ThresholdOwner::Target => find_unit::<TargetUsage>(name),
        };
        unit.unwrap_or(Unit::Count)
    }

    pub fn is_lower_bound(&self) -> bool {
        matches!(self.operator(), ">" | ">=" | "≥")
    }

    pub fn is_equality(&self) -> bool {
        matches!(self.operator(), "=" | "==")
    }

    fn operator(&self) -> &str {
        self.result.rule.split(' ').nth(1).unwrap_or_default()
    }
}

fn find_unit<Owner: Metrics>(metric_name: &str) -> Option<Unit> {
    Owner::find_metric(metric_name).map(|metric| metric.unit)
}
