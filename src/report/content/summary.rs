//! The title of a report and the reason for its overall verdict.

use std::cmp::Reverse;

use crate::{
    outcome::{Run, Verdict},
    report::{
        collections::{collect_distinct, group_by},
        format::{format_count, format_count_with_noun, format_list, truncate_name},
        status::Status,
        verdict_entries::{VerdictEntry, collect_entries, has_only_expected_failures},
        view::{Report, ReportKind},
    },
};

/// For example `quickstart on reference`.
pub fn format_title(report: &Report) -> String {
    let runs = &report.results.runs;
    let scenarios = collect_distinct(runs.iter().map(|run| truncate_name(&run.scenario)));
    let subject = match (report.kind(), scenarios.len() as u64) {
        (_, 0) => return "No runs".to_owned(),
        (ReportKind::Capacity(_), _) => format!("Capacity of {}", format_list(scenarios, 2)),
        (_, 1..=2) => format_list(scenarios, 2),
        (ReportKind::Conformance, case_count) => format_count_with_noun(case_count, "case"),
        (_, scenario_count) => format_count_with_noun(scenario_count, "scenario"),
    };
    let targets = collect_distinct(runs.iter().map(|run| truncate_name(&run.target)));
    format!("{subject} on {}", format_list(targets, 3))
}

pub fn format_verdict_reason(report: &Report) -> String {
    let reason = match report.kind() {
        ReportKind::SingleRun(run) => format_run_reason(run),
        ReportKind::Capacity(searches) => super::capacity::format_verdict_reason(searches),
        ReportKind::Comparison => {
            format_verdict_counts(&report.results.runs, "run") + &format_target_outcomes(report)
        }
        ReportKind::Conformance => format_verdict_counts(&report.results.runs, "case"),
    };
    let has_older_results = report.results.trends.iter().any(|trend| trend.points.len() > 1);
    let reason = if has_older_results { format!("newest results: {reason}") } else { reason };
    if report.results.interrupted && !reason.contains("interrupted") {
        format!("interrupted; partial result: {reason}")
    } else {
        reason
    }
}

fn format_run_reason(run: &Run) -> String {
    let entries = collect_entries(run);
    if entries.iter().any(VerdictEntry::is_unexpected_pass) {
        return "a known failure now passes".to_owned();
    }
    let causes: Vec<_> = entries.iter().filter(|entry| entry.verdict == run.verdict).collect();
    let titles = causes.iter().filter(|entry| !entry.is_run()).map(|entry| entry.title());
    let titles = format_list(titles, 2);
    match run.verdict {
        Verdict::Pass => format_pass_reason(run, &entries),
        verdict if titles.is_empty() || run.reasons_verdict == Some(verdict) => {
            run.reasons.first().cloned().unwrap_or(verdict.to_string())
        }
        _ if causes.iter().all(|entry| entry.is_expected_failure()) => {
            format!("known failure of {titles}")
        }
        Verdict::Fail => format!("{titles} failed"),
        Verdict::Warn => format!("{titles} reported a warning"),
        _ => format!("{titles} could not be evaluated"),
    }
}

fn format_pass_reason(run: &Run, entries: &[VerdictEntry]) -> String {
    let is_partial = run
        .sharding
        .as_ref()
        .is_some_and(|sharding| sharding.present.len() < sharding.count as usize);
    let checks = if is_partial {
        "no violations in this shard; merge the shards for a verdict"
    } else if entries.iter().all(|entry| entry.verdict == Verdict::Pass) {
        "all checks passed"
    } else {
        "all exercised checks passed"
    };
    let confirmed_count = run.publishers.values().map(|publisher| publisher.confirmed).sum();
    format!("{}, {checks}", format_count_with_noun(confirmed_count, "message"))
}

/// For example `; passed on a, failed on b`. Empty if all targets have the same outcome.
fn format_target_outcomes(report: &Report) -> String {
    let by_target = group_by(&report.results.runs, |run| &run.target);
    let outcomes = by_target.iter().map(|(target, runs)| {
        let status = Status::find_worst(runs.iter().map(|run| Status::from_run(run)));
        let outcome = match status.verdict() {
            _ if status.is_passing() => "passed",
            Verdict::Fail => "failed",
            _ => "no verdict",
        };
        (outcome, truncate_name(target))
    });
    let by_outcome = group_by(outcomes, |(outcome, _)| *outcome);
    if by_outcome.len() < 2 {
        return String::new();
    }
    let clauses = by_outcome.iter().map(|(outcome, targets)| {
        format!("{outcome} on {}", format_list(targets.iter().map(|(_, target)| target), 3))
    });
    format!("; {}", clauses.collect::<Vec<_>>().join(", "))
}

/// For example `12 runs passed` or `10 pass, 2 fail (1 known)`.
fn format_verdict_counts(runs: &[Run], noun: &str) -> String {
    let mut runs_by_verdict = group_by(runs, |run| run.verdict);
    runs_by_verdict.sort_by_key(|verdict, _| (*verdict != Verdict::Pass, Reverse(*verdict)));
    let mut parts = Vec::new();
    for (verdict, runs) in &runs_by_verdict {
        let mut part = format!("{} {verdict}", format_count(runs.len() as u64));
        let known_count = runs.iter().filter(|run| has_only_expected_failures(run)).count();
        if known_count > 0 {
            part += &format!(" ({known_count} known)");
        }
        parts.push(part);
    }
    let unexpected_pass_count = runs
        .iter()
        .filter(|run| collect_entries(run).iter().any(VerdictEntry::is_unexpected_pass))
        .count();
    if unexpected_pass_count > 0 {
        parts.push(format!("{unexpected_pass_count} listed as known but passing"));
    }
    match parts.len() {
        0 => "nothing was run".to_owned(),
        1 if runs[0].verdict == Verdict::Pass => {
            format!("{} passed", format_count_with_noun(runs.len() as u64, noun))
        }
        _ => parts.join(", "),
    }
}
