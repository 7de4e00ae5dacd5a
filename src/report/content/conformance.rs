//! Conformance results: a matrix of scores by area and target, and tables of cases by target.

use indexmap::{IndexMap, IndexSet};

use super::{case_failures::accepts_invalid_request, tile::Tile};
use crate::{
    outcome::{CauseKind, Level, Run, Verdict},
    report::{
        collections::{collect_distinct, group_by},
        document::{Block, Detail, Line, Style, TableBuilder, build_truncation_notice},
        format::truncate_name,
        run_groups::{LabelFormat, RunGroup},
        status::Status,
    },
};

/// With more cases than this, the overview shows scores instead of individual cases.
const MAX_LISTED_CASE_COUNT: usize = 12;
const MAX_AREA_COUNT: usize = 40;
const MAX_CASE_ROW_COUNT: usize = 500;

pub fn build_overview(groups: &[RunGroup], detail: Detail) -> Vec<Block> {
    let groups = Vec::from_iter(groups);
    match detail {
        _ if count_cases(&groups) > MAX_LISTED_CASE_COUNT => build_matrix(&groups),
        Detail::Brief => build_case_table(&groups, detail),
        // The HTML report lists every case in a later section.
        Detail::Full => Vec::new(),
    }
}

pub fn count_cases(groups: &[&RunGroup]) -> usize {
    collect_distinct(groups.iter().map(|group| &group.representative_run().scenario)).len()
}

/// A case's area is the part of its id before the first dot.
pub fn group_by_area<'a, 'b>(
    groups: &[&'a RunGroup<'b>],
) -> IndexMap<&'b str, Vec<&'a RunGroup<'b>>> {
    group_by(groups.iter().copied(), |group| {
        group.representative_run().scenario.split('.').next().unwrap_or_default()
    })
}

fn filter_by_target<'a, 'b>(groups: &[&'a RunGroup<'b>], target: &str) -> Vec<&'a RunGroup<'b>> {
    groups.iter().copied().filter(|group| group.representative_run().target == target).collect()
}

fn collect_targets<'a>(groups: &[&RunGroup<'a>]) -> IndexSet<&'a String> {
    collect_distinct(groups.iter().map(|group| &group.representative_run().target))
}

/// A row of the matrix, with the groups of every target.
enum MatrixRow<'a, 'b> {
    Score(Line, Vec<&'a RunGroup<'b>>),
    Case(Vec<&'a RunGroup<'b>>),
}

/// Builds a row for each area. With several targets, each case that does not pass on all of them
/// follows its area.
fn build_matrix(groups: &[&RunGroup]) -> Vec<Block> {
    let targets = collect_targets(groups);
    let mut areas = group_by_area(groups);
    let omitted_areas = areas.split_off(areas.len().min(MAX_AREA_COUNT));
    let mut rows = Vec::new();
    let mut case_row_count = 0;
    for (area, area_groups) in areas {
        rows.push(MatrixRow::Score(Line::from(truncate_name(area)), area_groups.clone()));
        let by_case = group_by(area_groups, |group| &group.representative_run().scenario);
        for case_groups in by_case.into_values() {
            let has_failure = case_groups.iter().any(|group| group.verdict() > Verdict::Pass);
            if targets.len() > 1 && has_failure && case_row_count < MAX_CASE_ROW_COUNT {
                case_row_count += 1;
                rows.push(MatrixRow::Case(case_groups));
            }
        }
    }
    rows.push(MatrixRow::Score(Style::Strong.apply_to("all"), groups.to_vec()));
    let mut table = TableBuilder::new(&rows, rows.len()).label_column("area", |row| match row {
        MatrixRow::Score(label, _) => label.clone(),
        MatrixRow::Case(groups) => {
            Line::from(format!("· {}", truncate_name(&groups[0].representative_run().scenario)))
        }
    });
    for target in targets {
        table = table.verdict_column(&truncate_name(target), |row| match row {
            MatrixRow::Score(_, groups) => format_score(&filter_by_target(groups, target)),
            MatrixRow::Case(groups) => format_case_cell(groups, target),
        });
    }
    table.build().into_iter().chain(build_truncation_notice(omitted_areas.len())).collect()
}

/// Distinguishes a feature that does not work from one that only lacks validation.
fn format_score(groups: &[&RunGroup]) -> Line {
    let runs = groups.iter().map(|group| group.representative_run());
    let failed_runs = Vec::from_iter(runs.filter(|run| run.verdict > Verdict::Pass));
    let is_only_validation =
        !failed_runs.is_empty() && failed_runs.into_iter().all(accepts_invalid_request);
    let suffix = if is_only_validation { " (validation only)" } else { "" };
    let status = groups.iter().map(|group| Status::from_group(group)).max();
    let score = status.map(|status| Score::from_groups(groups).to_line(status));
    score.unwrap_or_default() + Style::Dim.apply_to(suffix)
}

/// Formats the worst verdict that `target` has among `groups`.
fn format_case_cell(groups: &[&RunGroup], target: &str) -> Line {
    let worst = filter_by_target(groups, target).into_iter().max_by_key(|group| group.verdict());
    worst.map(|group| format_case_verdict(group.representative_run())).unwrap_or_default()
}

/// Builds one row per case and one column per target. `Detail::Full` adds the cases' rules.
pub fn build_case_table(groups: &[&RunGroup], detail: Detail) -> Vec<Block> {
    let label_format = LabelFormat {
        includes_scenario: true,
        includes_target: false,
        ..LabelFormat::from_runs(groups.iter().map(|group| group.representative_run()))
    };
    let rows = Vec::from_iter(group_by(groups.iter().copied(), |group| {
        label_format.format_label(group.representative_run())
    }));
    let mut table =
        TableBuilder::new(&rows, MAX_CASE_ROW_COUNT).label_column("case", |(label, _)| label);
    for target in collect_targets(groups) {
        table = table
            .verdict_column(&truncate_name(target), |(_, groups)| format_case_cell(groups, target));
    }
    if detail == Detail::Full {
        table =
            table.text_column("rule", |(_, groups)| format_rule(groups[0].representative_run()));
    }
    table.build()
}

fn format_case_verdict(run: &Run) -> Line {
    let cause = match run.cause.as_ref().map(|cause| (cause.kind, &cause.rpc)) {
        Some((CauseKind::Crash, _)) => " (crash)".into(),
        Some((CauseKind::Unimplemented, Some(rpc))) => format!(" ({rpc})"),
        Some((CauseKind::InvalidRequestAccepted, _)) => " (accepts invalid input)".into(),
        _ => String::new(),
    };
    Status::from_run(run).to_line() + Style::Dim.apply_to(cause)
}

fn format_rule(run: &Run) -> Line {
    let is_should_level = run.case.as_ref().is_some_and(|case| case.level == Level::Should);
    let suffix = if is_should_level { " (should)" } else { "" };
    Line::from(run.description.trim()) + Style::Dim.apply_to(suffix)
}

pub fn build_tiles(groups: &[RunGroup]) -> Vec<Tile> {
    let groups = Vec::from_iter(groups);
    let build_tile = |target: &String| {
        let score = Score::from_groups(&filter_by_target(&groups, target));
        let other_verdicts = score.format_other_verdicts();
        let caption = if other_verdicts.is_empty() { "all cases passed" } else { &other_verdicts };
        Tile::new(&truncate_name(target), score.format_pass_ratio(), caption)
    };
    collect_targets(&groups).into_iter().map(build_tile).collect()
}

/// The number of cases with each verdict, sorted from the worst verdict to the best.
struct Score(IndexMap<Verdict, usize>);

impl Score {
    fn from_groups(groups: &[&RunGroup]) -> Self {
        let by_verdict = group_by(groups, |group| group.verdict());
        let sorted = by_verdict.sorted_by(|left, _, right, _| right.cmp(left));
        Self(sorted.map(|(verdict, groups)| (verdict, groups.len())).collect())
    }

    /// Formats `PASSED/EXECUTED`, which does not count skipped cases.
    fn format_pass_ratio(&self) -> String {
        let executed = self.0.iter().filter(|(verdict, _)| **verdict >= Verdict::Pass);
        let executed_count: usize = executed.map(|(_, case_count)| case_count).sum();
        let passed_count = self.0.get(&Verdict::Pass).unwrap_or(&0);
        format!("{passed_count}/{executed_count}")
    }

    /// For example `2 fail, 1 skipped`.
    fn format_other_verdicts(&self) -> String {
        let others = self.0.iter().filter(|(verdict, _)| **verdict != Verdict::Pass);
        let parts = others.map(|(verdict, case_count)| format!("{case_count} {verdict}"));
        parts.collect::<Vec<_>>().join(", ")
    }

    fn to_line(&self, status: Status) -> Line {
        status.format_with_symbol(&format!("{:<7}", self.format_pass_ratio()))
            + "  "
            + Style::Dim.apply_to(self.format_other_verdicts())
    }
}
