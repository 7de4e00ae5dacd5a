//! The checks and thresholds of one load run.

use std::cmp::Reverse;

use crate::{
    outcome::{CheckResult, Run, Verdict},
    report::{
        collections::group_by,
        document::{Block, Line, Style, TableBuilder},
        format::{format_count, format_list, truncate_name},
        status::Status,
        verdict_entries::{VerdictEntry, collect_entries},
    },
};

const MAX_SUMMARY_ROW_COUNT: usize = 8;
const MAX_TABLE_ROW_COUNT: usize = 40;

fn collect_checks_and_thresholds(run: &Run) -> Vec<VerdictEntry<'_>> {
    collect_entries(run).into_iter().filter(|entry| !entry.is_run()).collect()
}

/// Builds one row of verdicts per owner, followed by the checks that excluded messages. Owners
/// with identical verdicts are merged into one row.
pub fn build_check_summary(run: &Run) -> Vec<Block> {
    let entries = collect_checks_and_thresholds(run);
    let rows = group_by(&entries, |entry| entry.owner)
        .into_iter()
        .map(|(owner, entries)| (truncate_name(owner), format_verdicts(&entries)));
    let merged_rows = Vec::from_iter(group_by(rows, |(_, verdicts)| verdicts.text()).into_values());
    let verdict_table = TableBuilder::new(&merged_rows, MAX_SUMMARY_ROW_COUNT)
        .label_column("", |rows| format_list(rows.iter().map(|(owner, _)| owner), 2))
        .text_column("", |rows| rows[0].1.clone());
    [verdict_table.build(), build_exclusion_table(&entries)].concat()
}

/// Checks that were not exercised are common, so they are combined in one dim item at the end.
fn format_verdicts(entries: &[&VerdictEntry]) -> Line {
    let mut items = Vec::new();
    let mut not_exercised_names = Vec::new();
    for entry in entries {
        match entry.verdict {
            Verdict::NotExercised => not_exercised_names.push(entry.name.as_str()),
            _ if entry.is_expected_failure() => {
                let text = format!("{} (known failure)", entry.name);
                items.push(Status::KNOWN_FAILURE.format_with_symbol(&text));
            }
            verdict => items.push(Line::with_verdict_symbol(verdict, &entry.name)),
        }
    }
    if !not_exercised_names.is_empty() {
        let names = not_exercised_names.join(", ");
        items.push(Style::Dim.apply_to(format!("(not exercised: {names})")));
    }
    Line::join(items, "  ")
}

fn build_exclusion_table(entries: &[VerdictEntry]) -> Vec<Block> {
    let mut rows: Vec<_> =
        entries.iter().filter_map(|entry| Some((entry.title(), entry.check_result()?))).collect();
    rows.retain(|(_, check)| check.excluded_count.is_some_and(|count| count > 0));
    rows.sort_by_key(|(_, check)| Reverse(check.excluded_count));
    TableBuilder::new(&rows, MAX_SUMMARY_ROW_COUNT)
        .label_column("check", |(title, _)| truncate_name(title))
        .number_column("checked", |(_, check)| format_optional_count(check.checked_count))
        .number_column("excluded", |(_, check)| format_optional_count(check.excluded_count))
        .text_column("reason", |(_, check)| format_exclusions(check))
        .build()
}

/// Builds one row per check and threshold. Above the row limit, the worst verdicts are first.
pub fn build_check_table(run: &Run) -> Vec<Block> {
    let mut entries = collect_checks_and_thresholds(run);
    if entries.len() > MAX_TABLE_ROW_COUNT {
        entries.sort_by_key(|entry| Reverse(entry.verdict));
    }
    TableBuilder::new(&entries, MAX_TABLE_ROW_COUNT)
        .label_column("", |entry| Status::from_entry(entry).to_line())
        .label_column("check", |entry| Style::Strong.apply_to(&entry.name))
        .label_column("on", |entry| truncate_name(entry.owner))
        .number_column("checked", |entry| {
            format_optional_count(entry.check_result().and_then(|check| check.checked_count))
        })
        .number_column("excluded", |entry| {
            format_optional_count(entry.check_result().and_then(|check| check.excluded_count))
        })
        .text_column("result", |entry| match entry.check_result() {
            Some(check) if !check.exclusions.is_empty() => {
                let exclusions = format!(" Excluded: {}.", format_exclusions(check));
                Line::from(&entry.summary) + Style::Dim.apply_to(exclusions)
            }
            _ => Line::from(&entry.summary),
        })
        .build()
}

fn format_optional_count(count: Option<u64>) -> String {
    count.map(format_count).unwrap_or_default()
}

/// For example `network-fault ×120`.
fn format_exclusions(check: &CheckResult) -> String {
    let parts = check
        .exclusions
        .iter()
        .map(|exclusion| format!("{} ×{}", exclusion.reason, format_count(exclusion.count)));
    format_list(parts, 6)
}
