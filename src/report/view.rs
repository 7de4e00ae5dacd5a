//! Stored results, grouped and classified for rendering.

use std::cmp::Reverse;

use super::run_groups::RunGroup;
use crate::outcome::{Capacity, Results, Run};

/// Maximum number of run groups that get their own tables and plots.
const MAX_DETAILED_GROUP_COUNT: usize = 16;

pub struct Report<'a> {
    pub results: &'a Results,
    pub groups: Vec<RunGroup<'a>>,
}

/// Selects the layout of a report.
pub enum ReportKind<'a> {
    SingleRun(&'a Run),
    Comparison,
    Conformance,
    Capacity(&'a [Capacity]),
}

impl<'a> Report<'a> {
    pub fn new(results: &'a Results) -> Self {
        Self { results, groups: RunGroup::from_runs(&results.runs) }
    }

    pub fn kind(&self) -> ReportKind<'a> {
        let runs = &self.results.runs;
        let case_count = runs.iter().filter(|run| run.case.is_some()).count();
        if !self.results.searches().is_empty() {
            ReportKind::Capacity(self.results.searches())
        } else if 2 * case_count > runs.len() {
            // A majority is sufficient, because the suite also contains a few load scenarios.
            ReportKind::Conformance
        } else if let [run] = &runs[..] {
            ReportKind::SingleRun(run)
        } else {
            ReportKind::Comparison
        }
    }

    /// The load groups that get their own tables and plots. Above the limit, those with the worst
    /// verdicts are selected.
    pub fn detailed_groups(&self) -> Vec<&RunGroup<'a>> {
        let mut groups: Vec<_> = self.iter_load_groups().collect();
        if groups.len() > MAX_DETAILED_GROUP_COUNT {
            groups.sort_by_key(|group| Reverse(group.verdict()));
            groups.truncate(MAX_DETAILED_GROUP_COUNT);
        }
        groups
    }

    /// The groups that have publisher metrics.
    pub fn iter_load_groups(&self) -> impl Iterator<Item = &RunGroup<'a>> {
        self.groups.iter().filter(|group| !group.representative_run().publishers.is_empty())
    }
}
