//! Compares the numbers of violations and errors, which can grow without changing any verdict.

use statrs::statistics::Statistics;

use super::{
    metric_change::{Classification, MetricChange, RepeatSummary, Tolerance},
    pair::Pair,
};
use crate::{
    outcome::{Check, KnownStatus, PublisherResult, Run, RunPart, Unit, Verdict},
    report::{collections::collect_distinct, run_groups::RunGroup, statistics::compute_median},
};

/// Errors come in bursts, so a count must exceed the base's worst repeat by this factor.
const MIN_RATIO: f64 = 1.5;
/// In standard deviations of the difference between two Poisson counts.
const MIN_Z_SCORE: f64 = 2.5;

type ReadCount = fn(&PublisherResult) -> u64;

const PUBLISHER_COUNTS: [(&str, ReadCount); 4] = [
    ("refused", |publisher| publisher.rejected),
    ("unknown", |publisher| publisher.unknown),
    ("unsent", |publisher| publisher.unsent),
    ("errors", |publisher| publisher.errors.values().sum()),
];

/// How the repeats of the new runs are reduced to one count.
#[derive(Clone, Copy)]
enum Aggregation {
    /// For errors and warnings, which a busy machine can cause in a single repeat.
    Median,
    /// For a failed check, where one repeat is proof: the greater of the mean and the median.
    MeanOrMedian,
    /// For a check that is listed as flaky, which is displayed but not tested.
    None,
}

/// Returns a change for each count that is not 0 in every repeat.
pub fn compare_counts(pair: &Pair, tolerance: Tolerance) -> Vec<MetricChange> {
    let mut changes = Vec::new();
    let mut add_change = |owner: &str, name: &str, aggregation, read_count: &CountReader| {
        let change = compare_count(pair, tolerance, aggregation, read_count);
        changes.extend(change.map(|(base, new, classification)| MetricChange {
            pair_label: pair.new.label.clone(),
            owner: owner.into(),
            name: name.into(),
            unit: Unit::Count,
            base,
            new,
            classification,
        }));
    };
    let runs = &pair.new.runs;
    for owner in collect_distinct(runs.iter().flat_map(|run| run.publishers.keys())) {
        for (name, read_count) in PUBLISHER_COUNTS {
            let read_count = |run: &Run| run.publishers.get(owner).map(read_count);
            add_change(owner, name, Aggregation::Median, &read_count);
        }
    }
    for owner in collect_distinct(runs.iter().flat_map(|run| run.subscriptions.keys())) {
        let read_errors = |run: &Run| Some(run.subscriptions.get(owner)?.errors.values().sum());
        add_change(owner, "errors", Aggregation::Median, &read_errors);
        let subscriptions = runs.iter().filter_map(|run| run.subscriptions.get(owner));
        for check in collect_distinct(subscriptions.flat_map(|result| result.checks.keys())) {
            let read_violations =
                |run: &Run| Some(run.subscriptions.get(owner)?.checks.get(check)?.violations);
            let aggregation = select_aggregation(pair.new, owner, *check);
            add_change(owner, &format!("{check} violations"), aggregation, &read_violations);
        }
    }
    changes
}

type CountReader<'a> = dyn Fn(&Run) -> Option<u64> + 'a;

fn select_aggregation(group: &RunGroup, subscription: &str, check: Check) -> Aggregation {
    let part = RunPart::from_check(subscription, check, Verdict::Fail);
    let is_flaky = |run: &&Run| {
        run.find_known_failure(&part).is_some_and(|mark| mark.status == KnownStatus::Flaky)
    };
    let get_verdict =
        |run: &Run| Some(run.subscriptions.get(subscription)?.checks.get(&check)?.verdict);
    if group.runs.iter().any(is_flaky) {
        Aggregation::None
    } else if group.runs.iter().any(|run| get_verdict(run) == Some(Verdict::Fail)) {
        Aggregation::MeanOrMedian
    } else {
        Aggregation::Median
    }
}

fn compare_count(
    pair: &Pair,
    tolerance: Tolerance,
    aggregation: Aggregation,
    read_count: &CountReader,
) -> Option<(RepeatSummary, RepeatSummary, Classification)> {
    let summarize_counts = |group: &RunGroup| {
        RepeatSummary::from_values(&group.collect_values(|run| Some(read_count(run)? as f64)))
    };
    let base = summarize_counts(pair.base)?;
    let new = summarize_counts(pair.new)?;
    if base.max == 0.0 && new.max == 0.0 {
        return None;
    }
    // At `rate: max` a faster target handles more messages, so counts are scaled to one total.
    let base_total = compute_median(&pair.base.collect_values(|run| Some(count_messages(run))));
    let scale_count = |run: &Run| Some(read_count(run)? as f64 * base_total / count_messages(run));
    let base_counts = pair.base.collect_values(scale_count);
    let new_counts = pair.new.collect_values(scale_count);
    let new_count = match aggregation {
        Aggregation::Median => compute_median(&new_counts),
        Aggregation::MeanOrMedian => compute_median(&new_counts).max(new_counts.iter().mean()),
        Aggregation::None => return Some((base, new, Classification::NotTested)),
    };
    let exceeds_noise = |high: f64, low: f64| {
        high > low * MIN_RATIO.max(1.0 + tolerance.fraction)
            && high - low > MIN_Z_SCORE * (high + low).sqrt()
    };
    let classification = if exceeds_noise(new_count, Statistics::max(&base_counts)) {
        Classification::Regressed
    } else if exceeds_noise(compute_median(&base_counts), Statistics::max(&new_counts)) {
        Classification::Improved
    } else {
        Classification::NotSignificant
    };
    Some((base, new, classification))
}

/// The scheduled messages, whatever their outcome. At least 1, because it is a divisor.
fn count_messages(run: &Run) -> f64 {
    let count_scheduled = |publisher: &PublisherResult| {
        [publisher.confirmed, publisher.rejected, publisher.unknown, publisher.unsent]
    };
    run.publishers
        .values()
        .flat_map(count_scheduled)
        .map(|count| count as f64)
        .sum::<f64>()
        .max(1.0)
}
