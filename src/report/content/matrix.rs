//! Divides the run groups of a comparison into matrices, which are ranked as a whole, and
//! comparable sets, which are ranked separately for each load, subscription and target.

use super::{
    comparable_sets::{ComparableSet, GroupMetrics, build_set, find_comparable_sets},
    ranking::RankedMetric,
};
use crate::{
    outcome::Verdict,
    report::{
        collections::{collect_distinct, group_by},
        run_groups::{RunGroup, get_variant_key},
        run_metrics::is_saturated,
        status::Status,
        thresholds::{OwnedThreshold, ThresholdOwner, iter_thresholds},
    },
};

/// More variants than this cannot be listed in a sentence or told apart in a line chart.
const MAX_LISTED_VARIANT_COUNT: usize = 6;

pub struct ComparisonLayout<'a> {
    pub matrices: Vec<Matrix<'a>>,
    /// The sets of the groups that are in no matrix.
    pub sets: Vec<ComparableSet<'a>>,
    pub scenario_count: usize,
}

/// The variants of one scenario, if a threshold ranks them or there are too many to list.
pub struct Matrix<'a> {
    pub metric: RankedMetric<'a>,
    /// In the order in which they were run. Each has the status of its whole run group.
    pub cells: Vec<GroupMetrics<'a>>,
    /// The same groups as comparable sets. Empty if there are too many variants to list.
    pub sets: Vec<ComparableSet<'a>>,
    /// The scenario has variants with a fixed rate and with `rate: max`, which are ranked apart.
    pub is_partial: bool,
}

impl<'a> ComparisonLayout<'a> {
    pub fn new(groups: &'a [RunGroup<'a>]) -> Self {
        let by_scenario = group_by(groups, |group| &group.representative_run().scenario);
        let mut layout =
            Self { matrices: Vec::new(), sets: Vec::new(), scenario_count: by_scenario.len() };
        for groups in by_scenario.into_values() {
            let partitions = group_by(groups, |group| is_saturated(group.representative_run()));
            for groups in partitions.values() {
                match Matrix::from_groups(groups) {
                    Some(matrix) => {
                        layout.matrices.push(Matrix { is_partial: partitions.len() > 1, ..matrix });
                    }
                    None => layout.sets.extend(find_comparable_sets(groups.iter().copied())),
                }
            }
        }
        layout
    }

    /// Includes the sets of the matrices.
    pub fn iter_all_sets(&self) -> impl Iterator<Item = &ComparableSet<'a>> {
        self.matrices.iter().flat_map(|matrix| &matrix.sets).chain(&self.sets)
    }
}

impl<'a> Matrix<'a> {
    fn from_groups(groups: &[&'a RunGroup<'a>]) -> Option<Self> {
        let variants = groups.iter().map(|group| get_variant_key(group.representative_run()));
        let variant_count = collect_distinct(variants).len();
        let is_listable = variant_count <= MAX_LISTED_VARIANT_COUNT;
        let threshold = select_threshold(groups);
        if variant_count < 2 || (is_listable && threshold.is_none()) {
            return None;
        }
        let sets = find_comparable_sets(groups.iter().copied());
        let set_names = collect_distinct(sets.iter().map(|set| set[0].subscription_name));
        let subscription_name = match threshold.map(|threshold| threshold.owner) {
            Some(ThresholdOwner::Subscription(name)) => {
                (groups[0].representative_run().subscriptions.len() > 1).then_some(name)
            }
            _ if set_names.len() == 1 => set_names[0],
            _ => None,
        };
        let mut cells = build_set(groups, subscription_name);
        for cell in &mut cells {
            cell.status = Status::from_group(cell.group);
        }
        let metric = threshold.map_or(RankedMetric::from_set(&cells), RankedMetric::Threshold);
        let sets = if is_listable { sets } else { Vec::new() };
        Some(Self { metric, cells, sets, is_partial: false })
    }

    /// Returns the passing cells and then the others, each from the best value to the worst.
    pub fn rank_cells(&self) -> Vec<&GroupMetrics<'a>> {
        let get_sort_key = |cell| self.metric.to_sort_key(self.metric.compute_mean(cell));
        let mut cells: Vec<_> = self.cells.iter().map(|cell| (get_sort_key(cell), cell)).collect();
        cells.sort_by(|(left, _), (right, _)| left.total_cmp(right));
        cells.sort_by_key(|(_, cell)| !cell.status.is_passing());
        cells.into_iter().map(|(_, cell)| cell).collect()
    }

    /// Formats what distinguishes this matrix from others, for example `orders, at saturation`.
    pub fn format_scope(&self, scenario_count: usize) -> String {
        let first = &self.cells[0];
        let mut parts = first.list_scope_names(scenario_count);
        if self.is_partial {
            let load = if is_saturated(first.run) { "at saturation" } else { "at a fixed rate" };
            parts.push(load.to_owned());
        }
        parts.join(", ")
    }
}

/// Selects the first threshold that fails in some cell or, if none does, the first inequality. An
/// equality that always passes, such as `missing = 0`, gives every cell the same value.
fn select_threshold<'a>(groups: &[&'a RunGroup<'a>]) -> Option<OwnedThreshold<'a>> {
    let thresholds = || groups.iter().flat_map(|group| iter_thresholds(group.representative_run()));
    let failed = thresholds().find(|threshold| threshold.result.verdict == Verdict::Fail);
    failed.or_else(|| thresholds().find(|threshold| !threshold.is_equality()))
}
