//! Partitions run groups into sets whose metrics are comparable: those that have the same
//! scenario, load and subscription.

use crate::{
    outcome::{Latency, Percentiles, PublisherResult, Run, SubscriptionResult},
    report::{
        collections::group_by,
        format::{format_rate, truncate_name},
        run_groups::RunGroup,
        run_metrics::{LatencyEndEvent, filter_publishers, filter_subscriptions, format_load},
        status::Status,
    },
};

/// With more subscriptions than this, their metrics are aggregated instead of compared separately.
const MAX_SEPARATE_SUBSCRIPTION_COUNT: usize = 12;

/// Never empty.
pub type ComparableSet<'a> = Vec<GroupMetrics<'a>>;

/// The metrics of one subscription and its topic in a run group, with one value per repeat.
pub struct GroupMetrics<'a> {
    pub group: &'a RunGroup<'a>,
    /// The group's representative run.
    pub run: &'a Run,
    /// `None` if the metrics aggregate all subscriptions.
    pub subscription_name: Option<&'a String>,
    pub status: Status,
    pub end_event: LatencyEndEvent,
    pub rates: Vec<f64>,
    pub latencies: Vec<Latency>,
}

impl<'a> GroupMetrics<'a> {
    fn new(
        group: &'a RunGroup<'a>,
        subscription_name: Option<&'a String>,
        end_event: LatencyEndEvent,
    ) -> Self {
        let sum_rates = |run| {
            filter_subscriptions(run, subscription_name)
                .map(|subscription| end_event.select_rate(subscription))
                .reduce(|sum, next| sum + next)
        };
        let merge_latencies =
            |run| end_event.merge_latencies(filter_subscriptions(run, subscription_name));
        let status = match subscription_name {
            Some(name) => Status::find_worst(
                group.runs.iter().map(|run| Status::from_subscription(run, name)),
            ),
            None => Status::from_group(group),
        };
        Self {
            group,
            run: group.representative_run(),
            subscription_name,
            status,
            end_event,
            rates: group.runs.iter().copied().filter_map(sum_rates).collect(),
            latencies: group.runs.iter().copied().map(merge_latencies).collect(),
        }
    }

    pub fn subscriptions(&self) -> impl Iterator<Item = &'a SubscriptionResult> + use<'a> {
        filter_subscriptions(self.run, self.subscription_name)
    }

    /// The publishers of the subscription's topic.
    pub fn publishers(&self) -> impl Iterator<Item = &'a PublisherResult> + use<'a> {
        filter_publishers(self.run, self.subscription_name).map(|(_, publisher)| publisher)
    }

    /// `None` if a publisher of the topic has `rate: max`.
    pub fn requested_rate(&self) -> Option<f64> {
        self.publishers().map(|publisher| publisher.requested_rate).sum()
    }

    pub fn is_saturated(&self) -> bool {
        self.requested_rate().is_none()
    }

    /// For example `1,000/s` or `saturation`.
    pub fn format_load(&self) -> String {
        self.requested_rate().map_or("saturation".to_owned(), format_rate)
    }

    /// Returns whether the scenario creates a backlog, and the results measured its recovery.
    pub fn has_burst(&self) -> bool {
        let has_named_stages = self.publishers().any(|publisher| !publisher.stages.is_empty());
        let has_stages = filter_publishers(self.run, self.subscription_name).any(|(name, _)| {
            let key = format!("publishers.{name}.stages");
            self.run.settings.as_ref().is_some_and(|settings| settings.contains_key(&key))
        });
        let has_late_start = self.subscriptions().any(|result| result.consumer.start_seconds > 0.0);
        let has_timed_fault = self.run.faults.iter().any(|fault| !fault.windows.is_empty());
        let has_backlog = self.subscriptions().any(|result| match result.backlog_recovery_ms {
            Some(recovery_ms) => recovery_ms > 0.0,
            // Recovery is not measured for shards, nor by a release that had no named stages.
            None => has_named_stages && self.run.sharding.is_none(),
        });
        has_backlog && (has_named_stages || has_stages || has_late_start || has_timed_fault)
    }

    /// Collects the longest recovery time of each repeat. Empty if any backlog never cleared.
    pub fn collect_recovery_times(&self) -> Vec<f64> {
        let find_longest = |run| {
            let subscriptions = filter_subscriptions(run, self.subscription_name);
            let times: Option<Vec<_>> =
                subscriptions.map(|subscription| subscription.backlog_recovery_ms).collect();
            times?.into_iter().reduce(f64::max)
        };
        self.group.runs.iter().copied().map(find_longest).collect::<Option<_>>().unwrap_or_default()
    }

    pub fn collect_published_rates(&self) -> Vec<f64> {
        self.group.collect_values(|run| {
            let publishers = filter_publishers(run, self.subscription_name);
            publishers.map(|(_, publisher)| publisher.rate).reduce(|sum, next| sum + next)
        })
    }

    /// Returns the maximum of a metric over all repeats and subscriptions.
    pub fn find_max(&self, read_metric: fn(&SubscriptionResult) -> Option<f64>) -> Option<f64> {
        let runs = self.group.runs.iter();
        let subscriptions = runs.flat_map(|run| filter_subscriptions(run, self.subscription_name));
        subscriptions.filter_map(read_metric).reduce(f64::max)
    }

    /// The most messages that all clients of a subscription held at once.
    pub fn peak_outstanding(&self) -> Option<f64> {
        self.find_max(|result| {
            // Release 0.1.0 stored only the peak of one client, or of the whole push endpoint.
            let is_total = result.consumer.clients == 1 || result.consumer.is_push();
            let legacy_peak = is_total.then_some(result.peak_outstanding);
            result.peak_total_outstanding.or(legacy_peak).map(|count| count as f64)
        })
    }

    pub fn is_harness_limited(&self) -> bool {
        self.group.runs.iter().any(|run| run.harness.limited)
    }

    pub fn collect_percentile(&self, select: fn(Percentiles) -> f64) -> Vec<f64> {
        self.latencies.iter().filter_map(Latency::measured_percentiles).map(select).collect()
    }

    /// Lists the names that distinguish this set among the sets of `scenario_count` scenarios.
    pub fn list_scope_names(&self, scenario_count: usize) -> Vec<String> {
        let scenario = (scenario_count > 1).then_some(&self.run.scenario);
        scenario.into_iter().chain(self.subscription_name).map(|name| truncate_name(name)).collect()
    }
}

pub fn find_comparable_sets<'a>(
    groups: impl IntoIterator<Item = &'a RunGroup<'a>>,
) -> Vec<ComparableSet<'a>> {
    let by_scenario_and_load = group_by(groups, |group| {
        let run = group.representative_run();
        (&run.scenario, format_load(run))
    });
    let mut sets = Vec::new();
    for groups in by_scenario_and_load.values() {
        let names = select_compared_subscriptions(groups);
        sets.extend(names.into_iter().map(|name| build_set(groups, name)));
    }
    sets
}

/// Builds the metrics of one subscription, or of all if `name` is `None`, sorted by target.
pub fn build_set<'a>(groups: &[&'a RunGroup<'a>], name: Option<&'a String>) -> ComparableSet<'a> {
    let end_event = LatencyEndEvent::from_subscriptions(
        groups.iter().flat_map(|group| filter_subscriptions(group.representative_run(), name)),
    );
    let by_target = group_by(groups, |group| &group.representative_run().target);
    let groups = by_target.into_values().flatten();
    groups.map(|group| GroupMetrics::new(group, name, end_event)).collect()
}

/// Selects the subscriptions whose consumer settings differ between groups, or all if none differs.
/// `None` stands for the aggregate of all subscriptions.
fn select_compared_subscriptions<'a>(groups: &[&RunGroup<'a>]) -> Vec<Option<&'a String>> {
    let subscriptions = groups.iter().flat_map(|group| &group.representative_run().subscriptions);
    let mut by_name = group_by(subscriptions, |(name, _)| *name);
    let has_multiple_subscriptions = by_name.len() > 1;
    let has_different_consumers = |results: &[(_, &SubscriptionResult)]| {
        let (_, first) = results[0];
        results.iter().any(|(_, result)| result.consumer != first.consumer)
    };
    if by_name.values().any(|results| has_different_consumers(results)) {
        by_name.retain(|_, results| has_different_consumers(results));
    }
    if has_multiple_subscriptions && by_name.len() <= MAX_SEPARATE_SUBSCRIPTION_COUNT {
        by_name.into_keys().map(Some).collect()
    } else {
        vec![None]
    }
}
