//! Builds a comparison and computes its verdict.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::{
    counts::compare_counts,
    metric_change::{Classification, MetricChange, Tolerance},
    metrics::{self, MetricSamples},
    pair::Pair,
    searches,
    settings::{self, SettingDifference, SettingsComparison},
    verdict_changes::{VerdictChange, find_verdict_changes},
};
use crate::{
    outcome::{Results, Run, Verdict},
    report::{
        collections::collect_distinct,
        format::format_list,
        run_groups::{LabelFormat, RunGroup, VariantKey, get_variant_key},
    },
};

const HARNESS_LIMITED_MESSAGE: &str = "The harness was the bottleneck, which can hide a change";
const BOTH_HARNESS_LIMITED_MESSAGE: &str =
    "Not comparable, because the harness limited the throughput in both results";
const SETTINGS_DIFFER_MESSAGE: &str = "Not comparable, because the scenario's settings differ";
const PARTIAL_SETTINGS_MESSAGE: &str = "Results of release 0.1.0 store only some settings. The \
    others, such as `batch`, `ack_deadline` and `ordering_keys`, could not be checked";

pub struct Comparison {
    pub(super) tolerance: Tolerance,
    pub(super) pair_count: usize,
    pub(crate) metric_changes: Vec<MetricChange>,
    pub(super) verdict_changes: Vec<VerdictChange>,
    /// Each difference with the label of its pair.
    pub(super) setting_differences: Vec<(String, SettingDifference)>,
    pub(super) caveats: Vec<Caveat>,
}

/// A condition that limits the validity of a comparison.
pub(super) struct Caveat {
    /// The best verdict that the comparison can have under this condition.
    pub verdict: Verdict,
    pub message: String,
}

impl Comparison {
    /// Pairs runs by scenario, target name and variant.
    pub fn from_results(base: &Results, new: &Results, tolerance: Tolerance) -> Self {
        let mut comparison = Self::new(tolerance);
        let search_counts = [base, new].map(|results| results.searches().len());
        let sources = [base, new];
        match search_counts {
            [0, 0] => comparison.compare_runs(sources, &base.runs, &new.runs, get_full_key),
            // An interrupted search has no rate to compare.
            _ if base.interrupted || new.interrupted => {}
            [0, _] | [_, 0] => comparison.add_caveat(
                Verdict::Inconclusive,
                "Not comparable: only one of the results is a completed capacity search.",
            ),
            [1, 1] => {
                comparison.compare_runs(sources, &base.runs, &new.runs, |_| PairKey::default())
            }
            _ => comparison.compare_runs(sources, &base.runs, &new.runs, get_full_key),
        }
        comparison.check_interrupted(base, "The base run");
        comparison.check_interrupted(new, "The new run");
        comparison
    }

    /// Compares every other target in `results` with the target named `base_target`.
    pub fn from_targets(
        results: &Results,
        base_target: &str,
        tolerance: Tolerance,
    ) -> Result<Self> {
        let targets = collect_distinct(results.runs.iter().map(|run| run.target.as_str()));
        ensure!(
            targets.contains(base_target),
            "--base: no target is named {base_target}; the results contain {}",
            format_list(&targets, 10)
        );
        ensure!(
            targets.len() > 1,
            "--base: {base_target} is the only target in the results; at least 2 are required"
        );
        let (base, new): (Vec<_>, Vec<_>) =
            results.runs.iter().partition(|run| run.target == base_target);
        let mut comparison = Self::new(tolerance);
        comparison.compare_runs([results; 2], base, new, |run| PairKey {
            target: "",
            ..get_full_key(run)
        });
        comparison.check_interrupted(results, "The run");
        Ok(comparison)
    }

    /// The worst verdict of the metric changes, the verdict changes and the caveats.
    pub fn verdict(&self) -> Verdict {
        if self.verdict_changes.iter().any(VerdictChange::is_regression) {
            return Verdict::Fail;
        }
        let metric_verdicts =
            self.metric_changes.iter().map(|change| change.classification.to_verdict());
        let caveat_verdicts = self.caveats.iter().map(|caveat| caveat.verdict);
        metric_verdicts.chain(caveat_verdicts).fold(Verdict::Pass, Verdict::max)
    }

    pub(super) fn count_metrics(&self, classification: Classification) -> usize {
        self.metric_changes.iter().filter(|metric| metric.classification == classification).count()
    }

    fn new(tolerance: Tolerance) -> Self {
        Self {
            tolerance,
            pair_count: 0,
            metric_changes: Vec::new(),
            verdict_changes: Vec::new(),
            setting_differences: Vec::new(),
            caveats: Vec::new(),
        }
    }

    /// Pairs the groups that have the same key. `sources` are the results that contain the runs.
    fn compare_runs<'a>(
        &mut self,
        sources: [&'a Results; 2],
        base_runs: impl IntoIterator<Item = &'a Run>,
        new_runs: impl IntoIterator<Item = &'a Run>,
        get_run_key: fn(&Run) -> PairKey<'_>,
    ) {
        let base_groups = RunGroup::from_runs(base_runs);
        let new_groups = RunGroup::from_runs(new_runs);
        let get_key = |group: &RunGroup<'a>| get_run_key(group.runs[0]);
        let base_by_key: IndexMap<_, _> =
            base_groups.iter().map(|group| (get_key(group), group)).collect();
        let new_keys = collect_distinct(new_groups.iter().map(get_key));
        let build_pair = |new| {
            let base = *base_by_key.get(&get_key(new))?;
            let base_search = searches::find_search(sources[0], base.runs[0]);
            let new_search = searches::find_search(sources[1], new.runs[0]);
            Some(Pair { base, new, searches: base_search.zip(new_search).map(Into::into) })
        };
        let pairs: Vec<_> = new_groups.iter().filter_map(build_pair).collect();

        let only_in_base = base_groups.iter().filter(|group| !new_keys.contains(&get_key(group)));
        let only_in_new =
            new_groups.iter().filter(|group| !base_by_key.contains_key(&get_key(group)));
        self.add_group_caveat(Verdict::Inconclusive, "Missing from the new results", only_in_base);
        self.add_group_caveat(Verdict::Pass, "Only in the new results", only_in_new);
        if pairs.is_empty() {
            self.add_caveat(
                Verdict::Inconclusive,
                "Not comparable: no run has the same scenario, target name and variant in both \
                 results. Use `--target NAME=TARGET` to name a target.",
            );
        }
        self.compare_pairs(&pairs);
    }

    fn compare_pairs(&mut self, pairs: &[Pair]) {
        self.pair_count = pairs.len();
        let settings: Vec<_> = pairs.iter().map(settings::compare_pair_settings).collect();
        let samples_by_pair: Vec<_> = pairs.iter().map(metrics::collect_samples).collect();
        let test_count =
            samples_by_pair.iter().flatten().filter(|metric| metric.tested_kind.is_some()).count();
        for ((pair, settings), samples) in pairs.iter().zip(&settings).zip(samples_by_pair) {
            let mut changes = self.compare_metrics_and_counts(pair, samples, test_count);
            if !settings.is_comparable {
                for change in &mut changes {
                    change.classification = Classification::NotTested;
                }
            }
            self.metric_changes.extend(changes);
        }
        self.verdict_changes = pairs.iter().flat_map(find_verdict_changes).collect();

        self.record_settings(pairs, &settings);
        self.add_pair_caveat(Verdict::Inconclusive, "A run was inconclusive", pairs, |pair| {
            pair.has_run(|run| run.verdict == Verdict::Inconclusive)
        });
        self.add_pair_caveat(Verdict::Warn, "Skipped in the new results only", pairs, |pair| {
            pair.new.verdict() == Verdict::Skipped && pair.base.verdict() != Verdict::Skipped
        });
        self.add_pair_caveat(Verdict::Inconclusive, BOTH_HARNESS_LIMITED_MESSAGE, pairs, |pair| {
            pair.measures_harness_throughput()
        });
        self.add_pair_caveat(Verdict::Warn, HARNESS_LIMITED_MESSAGE, pairs, |pair| {
            pair.has_harness_limit() && !pair.measures_harness_throughput()
        });
        self.check_environments(pairs);
    }

    fn compare_metrics_and_counts(
        &self,
        pair: &Pair,
        samples: Vec<MetricSamples>,
        test_count: usize,
    ) -> Vec<MetricChange> {
        // The trials of two searches ran at different rates, so their counts are not comparable.
        let count_changes =
            if pair.searches.is_some() { Vec::new() } else { compare_counts(pair, self.tolerance) };
        // A target that rejects or loses messages has less work to do for the others.
        let has_more_errors =
            count_changes.iter().any(|change| change.classification == Classification::Regressed);
        let metric_changes = samples.into_iter().filter_map(|mut metric| {
            metric.is_new_invalid |= has_more_errors;
            metric.into_change(self.tolerance, test_count)
        });
        metric_changes.chain(count_changes).collect()
    }

    /// `settings` has one element per pair.
    fn record_settings(&mut self, pairs: &[Pair], settings: &[SettingsComparison]) {
        let mut incomparable_groups = Vec::new();
        let mut partially_checked_groups = Vec::new();
        for (pair, settings) in pairs.iter().zip(settings) {
            tracing::debug!(pair = pair.new.label, ?settings, "compared settings");
            for difference in &settings.differences {
                self.setting_differences.push((pair.new.label.clone(), difference.clone()));
            }
            if !settings.is_comparable {
                incomparable_groups.push(pair.new);
            }
            if settings.is_partial {
                partially_checked_groups.push(pair.new);
            }
        }
        self.add_group_caveat(Verdict::Inconclusive, SETTINGS_DIFFER_MESSAGE, incomparable_groups);
        self.add_group_caveat(Verdict::Pass, PARTIAL_SETTINGS_MESSAGE, partially_checked_groups);
    }

    fn check_environments(&mut self, pairs: &[Pair]) {
        self.add_pair_caveat(Verdict::Warn, "The machines' core counts differ", pairs, |pair| {
            pair.differs_in(|run| run.harness.cores)
        });
        self.add_pair_caveat(Verdict::Warn, "The transports differ", pairs, |pair| {
            pair.differs_in(|run| run.endpoint.transport.clone())
        });
    }

    fn check_interrupted(&mut self, results: &Results, subject: &str) {
        if results.interrupted {
            self.add_caveat(Verdict::Inconclusive, format!("{subject} was interrupted."));
        }
    }

    /// Adds a caveat that names the pairs which satisfy `predicate`, if there are any.
    fn add_pair_caveat(
        &mut self,
        verdict: Verdict,
        message: &str,
        pairs: &[Pair],
        predicate: fn(&Pair) -> bool,
    ) {
        let groups = pairs.iter().filter(|pair| predicate(pair)).map(|pair| pair.new);
        self.add_group_caveat(verdict, message, groups);
    }

    /// Adds a caveat that names `groups`, if there are any.
    fn add_group_caveat<'a, 'b: 'a>(
        &mut self,
        verdict: Verdict,
        message: &str,
        groups: impl IntoIterator<Item = &'a RunGroup<'b>>,
    ) {
        let names = format_list(groups.into_iter().map(format_qualified_name), 4);
        if !names.is_empty() {
            self.add_caveat(verdict, format!("{message}: {names}."));
        }
    }

    fn add_caveat(&mut self, verdict: Verdict, message: impl Into<String>) {
        self.caveats.push(Caveat { verdict, message: message.into() });
    }
}

#[derive(Default, PartialEq, Eq, Hash)]
struct PairKey<'a> {
    scenario: &'a str,
    target: &'a str,
    variant: VariantKey<'a>,
}

fn get_full_key(run: &Run) -> PairKey<'_> {
    PairKey { scenario: &run.scenario, target: &run.target, variant: get_variant_key(run) }
}

/// For example `[orders, reference, push]`.
fn format_qualified_name(group: &RunGroup) -> String {
    let run = group.representative_run();
    let axes = run.variant.keys().collect();
    let label_format = LabelFormat { includes_scenario: true, includes_target: true, axes };
    format!("[{}]", label_format.format_label(run))
}
