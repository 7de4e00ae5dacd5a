//! Joins the results of separate commands.
//!
//! A joined result has the newest runs of each scenario and target, so its verdict and its reports
//! need no special case. Older runs are reduced to the points of its trends.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::{
    metric_change::RepeatSummary,
    metrics::select_metrics,
    searches::{SearchMetric, find_search},
    step_changes::mark_step_changes,
};
use crate::{
    outcome::{Capacity, FORMAT, PartOwner, Results, Run, Trend, TrendPoint, TrendValue, Verdict},
    report::{collections::group_by, run_groups::RunGroup},
};

/// Holds only the newest runs, so memory does not grow with the number of results.
#[derive(Default)]
pub struct ResultJoiner {
    /// By scenario and target.
    newest: IndexMap<(String, String), NewestResult>,
    /// By scenario, target and variant.
    trends: IndexMap<(String, String, BTreeMap<String, String>), Trend>,
}

/// The part of one command's results that concerns one scenario and target.
struct NewestResult {
    started_at: jiff::Timestamp,
    revision: Option<String>,
    is_interrupted: bool,
    runs: Vec<Run>,
    searches: Vec<Capacity>,
}

impl ResultJoiner {
    /// `results` may itself be joined. Of two results with the same time, the later added is newer.
    pub fn add_results(&mut self, mut results: Results) -> Result<()> {
        ensure!(
            !results.runs.iter().any(is_unmerged_shard),
            "it is the result of one shard; merge the shards, and join the merged result"
        );
        let is_joined = !results.trends.is_empty();
        let trends =
            if is_joined { std::mem::take(&mut results.trends) } else { build_trends(&results) };
        trends.into_iter().for_each(|trend| self.add_trend(trend));

        let runs = std::mem::take(&mut results.runs);
        for (key, runs) in group_by(runs, |run| (run.scenario.clone(), run.target.clone())) {
            let started_at = if is_joined { runs[0].started_at } else { results.started_at };
            if self.newest.get(&key).is_some_and(|newest| newest.started_at > started_at) {
                continue;
            }
            let groups = RunGroup::from_runs(&runs);
            let searches = groups.iter().filter_map(|group| copy_search(&results, group.runs[0]));
            let newest = NewestResult {
                started_at,
                revision: results.revision.clone(),
                is_interrupted: results.interrupted,
                searches: searches.collect(),
                runs,
            };
            self.newest.insert(key, newest);
        }
        Ok(())
    }

    fn add_trend(&mut self, mut trend: Trend) {
        let points = std::mem::take(&mut trend.points);
        let variant = BTreeMap::from_iter(trend.variant.clone());
        let key = (trend.scenario.clone(), trend.target.clone(), variant);
        let known_points = &mut self.trends.entry(key).or_insert(trend).points;
        for point in points {
            // A result that is given twice, or is also part of a joined result, counts once.
            known_points.retain(|known| {
                (known.started_at, &known.run_id, &known.revision)
                    != (point.started_at, &point.run_id, &point.revision)
            });
            known_points.push(point);
        }
    }

    pub fn into_results(self, command: String) -> Results {
        let mut results = Results {
            format: FORMAT,
            tool_version: env!("CARGO_PKG_VERSION").into(),
            command,
            trends: self.trends.into_values().collect(),
            ..Results::default()
        };
        for trend in &mut results.trends {
            trend.points.sort_by_key(|point| point.started_at);
            mark_step_changes(trend);
        }
        for newest in self.newest.into_values() {
            if newest.started_at >= results.started_at {
                results.started_at = newest.started_at;
                results.revision = newest.revision;
            }
            results.interrupted |= newest.is_interrupted;
            results.runs.extend(newest.runs);
            results.capacities.extend(newest.searches);
        }
        for run in &mut results.runs {
            // These files stay in the original directory.
            run.calls_file = None;
            run.endpoint.log_file = None;
        }
        if results.capacities.len() == 1 {
            results.capacity = results.capacities.pop();
        }
        results.update_verdict();
        results
    }
}

/// A merge that lacks a shard is at best inconclusive, but a shard alone can pass.
fn is_unmerged_shard(run: &Run) -> bool {
    let is_partial = run
        .sharding
        .as_ref()
        .is_some_and(|sharding| sharding.present.len() < sharding.count as usize);
    is_partial && run.verdict < Verdict::Inconclusive
}

/// Adds the fields that release 0.1.0 did not store, which identify a search among several.
fn copy_search(results: &Results, run: &Run) -> Option<Capacity> {
    Some(Capacity {
        scenario: run.scenario.clone(),
        target: run.target.clone(),
        variant: run.variant.clone(),
        ..find_search(results, run)?.clone()
    })
}

/// Builds a trend with one point for each run group, except scripted cases, which have no metrics.
fn build_trends(results: &Results) -> Vec<Trend> {
    let build_trend = |group: &RunGroup| {
        let run = group.runs[0];
        let mut point = TrendPoint {
            started_at: results.started_at,
            revision: results.revision.clone(),
            run_id: run.run_id.clone(),
            verdict: group
                .runs
                .iter()
                .map(|run| run.effective_verdict())
                .fold(Verdict::Skipped, Verdict::max),
            plan_digest: run.plan_digest.clone(),
            values: collect_values(group),
        };
        if let Some(search) = find_search(results, run) {
            point.values = Vec::from_iter(build_search_value(search));
            if results.interrupted {
                point.verdict = Verdict::Inconclusive;
            } else if !search.is_confirmed() {
                point.verdict = results.verdict;
            }
            point.plan_digest = search.plan_digest.clone();
        }
        Trend {
            scenario: run.scenario.clone(),
            target: run.target.clone(),
            variant: run.variant.clone(),
            points: vec![point],
        }
    };
    RunGroup::from_runs(results.runs.iter().filter(|run| run.case.is_none()))
        .iter()
        .map(build_trend)
        .collect()
}

fn collect_values(group: &RunGroup) -> Vec<TrendValue> {
    let mut values = Vec::new();
    for selector in select_metrics(group) {
        let Some((repeats, unit)) = selector.collect_values(group) else { continue };
        values.extend(RepeatSummary::from_values(&repeats).map(|summary| TrendValue {
            owner: selector.owner.to_qualified_name(),
            metric: selector.name.into(),
            unit,
            is_tested: selector.tested_kind.is_some(),
            median: summary.median,
            min: summary.min,
            max: summary.max,
            step: None,
        }));
    }
    values
}

fn build_search_value(search: &Capacity) -> Option<TrendValue> {
    let SearchMetric { name, unit, value } = SearchMetric::from_search(search)?;
    Some(TrendValue {
        owner: PartOwner::Target.to_qualified_name(),
        metric: name.into(),
        unit,
        is_tested: true,
        median: value,
        min: value,
        max: value,
        step: None,
    })
}
