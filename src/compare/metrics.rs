//! Selects the metrics to compare, and classifies the change in each.

use super::{
    metric_change::{Classification, MetricChange, RepeatSummary, Tolerance},
    pair::Pair,
    searches::SearchMetric,
    significance::{Direction, Significance, assess_change},
};
use crate::{
    outcome::{Capacity, Check, Metrics, PartOwner, Run, Unit, Verdict},
    report::{
        run_groups::RunGroup,
        run_metrics::{LatencyEndEvent, is_saturated},
        statistics::MetricKind,
    },
};

type MetricList = [(&'static str, MetricKind); 3];

/// The metrics of a publisher, and of a subscription with no `work`.
const RATE_AND_LATENCY_METRICS: MetricList = [
    ("rate", MetricKind::Rate),
    ("latency.p50", MetricKind::MedianLatency),
    ("latency.p99", MetricKind::TailLatency),
];

const HANDLED_METRICS: MetricList = [
    ("done_rate", MetricKind::Rate),
    ("done.p50", MetricKind::MedianLatency),
    ("done.p99", MetricKind::TailLatency),
];

/// One metric of one publisher, subscription or target.
#[derive(Clone, Copy)]
pub struct MetricSelector<'a> {
    pub owner: PartOwner<'a>,
    pub name: &'static str,
    /// `None` if the metric is only displayed, because each test weakens all the others.
    pub tested_kind: Option<MetricKind>,
}

impl MetricSelector<'_> {
    /// Returns `None` if `run` has no value.
    fn read_value(&self, run: &Run) -> Option<(f64, Unit)> {
        match self.owner {
            PartOwner::Publisher(name) => self.read_from_owner(run.publishers.get(name)?),
            PartOwner::Subscription(name) => self.read_from_owner(run.subscriptions.get(name)?),
            PartOwner::Target => self.read_from_owner(run.target_usage.as_ref()?),
        }
    }

    fn read_from_owner<Owner: Metrics>(&self, owner: &Owner) -> Option<(f64, Unit)> {
        let metric = Owner::find_metric(self.name)?;
        Some(((metric.read)(owner)?, metric.unit))
    }

    /// Returns the value in each repeat that has one, or `None` if no repeat has.
    pub fn collect_values(&self, group: &RunGroup) -> Option<(Vec<f64>, Unit)> {
        let (_, unit) = group.runs.iter().find_map(|run| self.read_value(run))?;
        Some((group.collect_values(|run| Some(self.read_value(run)?.0)), unit))
    }
}

/// Selects the metrics that `compare` and trends show for `group`.
pub fn select_metrics<'a>(group: &RunGroup<'a>) -> Vec<MetricSelector<'a>> {
    // A repeat that failed during setup has no publishers.
    let Some(run) = group.runs.iter().find(|run| !run.publishers.is_empty()) else {
        return Vec::new();
    };
    let subscription_metrics = match LatencyEndEvent::from_run(run) {
        LatencyEndEvent::Received => RATE_AND_LATENCY_METRICS,
        LatencyEndEvent::Handled => HANDLED_METRICS,
    };
    let publishers =
        run.publishers.keys().map(|name| (PartOwner::Publisher(name), RATE_AND_LATENCY_METRICS));
    let subscriptions =
        run.subscriptions.keys().map(|name| (PartOwner::Subscription(name), subscription_metrics));
    let mut selectors = Vec::new();
    for (owner, metrics) in publishers.chain(subscriptions) {
        for (name, kind) in metrics {
            // At saturation, latency is determined by the rate and the allowed backlog.
            let is_tested = kind == MetricKind::Rate || !is_saturated(run);
            selectors.push(MetricSelector { owner, name, tested_kind: is_tested.then_some(kind) });
        }
    }
    for name in ["target.cpu", "target.peak_rss"] {
        selectors.push(MetricSelector { owner: PartOwner::Target, name, tested_kind: None });
    }
    selectors
}

/// The values of one metric in every repeat of a pair.
pub struct MetricSamples {
    pub pair_label: String,
    pub owner: String,
    pub name: &'static str,
    pub unit: Unit,
    pub tested_kind: Option<MetricKind>,
    pub base: Vec<f64>,
    pub new: Vec<f64>,
    /// The new runs have a failure that can make this metric look better.
    pub is_new_invalid: bool,
    /// Only the base runs counted messages that should not have been delivered.
    pub is_base_inflated: bool,
}

/// Omits a metric that has no values in the base or the new runs.
pub fn collect_samples(pair: &Pair) -> Vec<MetricSamples> {
    if let Some([base, new]) = pair.searches {
        return Vec::from_iter(collect_search_samples(pair, base, new));
    }
    let collect_metric = |selector: MetricSelector| {
        let (base, unit) = selector.collect_values(pair.base)?;
        let (new, _) = selector.collect_values(pair.new)?;
        let owner = selector.owner;
        let ignores_filter = |group| list_failed_checks(group, owner).contains(&Check::Filter);
        Some(MetricSamples {
            pair_label: pair.new.label.clone(),
            owner: if owner == PartOwner::Target { "" } else { owner.name() }.to_owned(),
            name: selector.name,
            unit,
            tested_kind: selector.tested_kind,
            base,
            new,
            is_new_invalid: !list_failed_checks(pair.new, owner).is_empty(),
            is_base_inflated: matches!(owner, PartOwner::Subscription(_))
                && unit == Unit::PerSecond
                && ignores_filter(pair.base)
                && !ignores_filter(pair.new),
        })
    };
    select_metrics(pair.new).into_iter().filter_map(collect_metric).collect()
}

/// Returns `None` if either search has no value.
fn collect_search_samples(pair: &Pair, base: &Capacity, new: &Capacity) -> Option<MetricSamples> {
    let base = SearchMetric::from_search(base)?;
    let new = SearchMetric::from_search(new)?;
    Some(MetricSamples {
        pair_label: pair.new.label.clone(),
        owner: String::new(),
        name: new.name,
        unit: new.unit,
        // The number of handlers that a load needs is as noisy as their throughput.
        tested_kind: Some(MetricKind::Rate),
        base: vec![base.value],
        new: vec![new.value],
        is_new_invalid: !list_failed_checks(pair.new, PartOwner::Target).is_empty(),
        is_base_inflated: false,
    })
}

/// Lists the checks that failed in any repeat, on `owner` if it is a subscription and otherwise on
/// any subscription.
fn list_failed_checks(group: &RunGroup, owner: PartOwner) -> Vec<Check> {
    let is_relevant = |name: &str| match owner {
        PartOwner::Subscription(owner_name) => name == owner_name,
        _ => true,
    };
    let subscriptions = group.runs.iter().flat_map(|run| &run.subscriptions);
    let relevant = subscriptions.filter(|(name, _)| is_relevant(name));
    let checks = relevant.flat_map(|(_, subscription)| &subscription.checks);
    checks.filter(|(_, result)| result.verdict == Verdict::Fail).map(|(&check, _)| check).collect()
}

impl MetricSamples {
    /// `test_count` is the number of tested metrics in the whole comparison.
    pub fn into_change(self, tolerance: Tolerance, test_count: usize) -> Option<MetricChange> {
        let base = RepeatSummary::from_values(&self.base)?;
        let new = RepeatSummary::from_values(&self.new)?;
        let small_change = tolerance.classify_small_change(base.median, new.median, self.unit);
        let direction =
            if new.median > base.median { Direction::Increase } else { Direction::Decrease };
        let classification = match (self.tested_kind, small_change) {
            (None, _) => Classification::NotTested,
            (Some(_), Some(classification)) => classification,
            (Some(kind), None) => self.classify_change(kind, direction, test_count),
        };
        let Self { pair_label, owner, name, unit, .. } = self;
        Some(MetricChange { pair_label, owner, name: name.into(), unit, base, new, classification })
    }

    fn classify_change(
        &self,
        kind: MetricKind,
        direction: Direction,
        test_count: usize,
    ) -> Classification {
        let is_worse = (direction == Direction::Decrease) == (self.unit == Unit::PerSecond);
        let is_invalid = if is_worse { self.is_base_inflated } else { self.is_new_invalid };
        match assess_change(&self.base, &self.new, kind, direction, test_count) {
            _ if is_invalid => Classification::Invalid,
            Significance::Significant if is_worse => Classification::Regressed,
            Significance::Significant => Classification::Improved,
            Significance::Unresolved if is_worse => Classification::Unresolved,
            Significance::Intermittent if is_worse => Classification::Intermittent,
            _ => Classification::NotSignificant,
        }
    }
}
