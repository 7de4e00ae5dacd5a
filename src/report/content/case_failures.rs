//! The failures of conformance cases, grouped by cause and ordered by what to fix first.

use std::cmp::Reverse;

use super::failures::build_failure_notes;
use crate::{
    outcome::{Cause, CauseKind, Run, Verdict},
    report::{
        collections::{collect_distinct, group_by},
        document::{Block, Detail, Line, Style},
        format::{format_count_with_noun, format_list, truncate_name},
        run_groups::RunGroup,
        verdict_entries::format_timeline,
    },
};

const MAX_TRANSCRIPT_LINE_COUNT: usize = 5;

/// The cases of one target that have the same cause.
struct CauseGroup<'a> {
    cause: &'a Cause,
    /// Never empty.
    cases: Vec<&'a RunGroup<'a>>,
}

/// Builds the notes for crashes, then for other shared causes of failures, and then for each other
/// failure and warning.
pub fn build_case_notes(groups: &[&RunGroup], detail: Detail) -> Vec<Block> {
    let (cause_groups, mut other_groups) = group_by_cause(groups);
    // A case that needs few features is more basic, and its fix may also fix others.
    other_groups.sort_by_key(|group| {
        let run = group.representative_run();
        let feature_count = run.case.as_ref().map_or(0, |case| case.features.len());
        (accepts_invalid_request(run), feature_count)
    });
    let (failures, warnings): (Vec<_>, Vec<_>) =
        cause_groups.iter().partition(|group| group.effective_verdict() > Verdict::Warn);
    let mut notes = Vec::from_iter(failures.iter().map(|group| group.build_note(detail)));
    notes.extend(build_failure_notes(&other_groups, detail));
    notes.extend(warnings.iter().map(|group| group.build_note(detail)));
    if !notes.is_empty() {
        notes.extend(describe_calls_directory(groups));
    }
    notes
}

/// Builds only the notes for shared causes, for a report that shows each case elsewhere.
pub fn build_cause_notes(groups: &[&RunGroup], detail: Detail) -> Vec<Block> {
    let (cause_groups, _) = group_by_cause(groups);
    let notes = cause_groups.iter().map(|group| group.build_note(detail));
    notes.chain(describe_calls_directory(groups)).collect()
}

pub fn accepts_invalid_request(run: &Run) -> bool {
    run.cause.as_ref().is_some_and(|cause| cause.kind == CauseKind::InvalidRequestAccepted)
}

fn describe_calls_directory(groups: &[&RunGroup]) -> Option<Block> {
    let mut files =
        groups.iter().filter_map(|group| group.representative_run().calls_file.as_ref());
    let (directory, _) = files.next()?.split_once('/')?;
    Some(Block::from_dim_text(format!(
        "The requests and responses of these cases are in {directory}/ in the output directory."
    )))
}

/// Returns the shared causes in the order in which to fix them, and all other groups.
fn group_by_cause<'a>(groups: &[&'a RunGroup<'a>]) -> (Vec<CauseGroup<'a>>, Vec<&'a RunGroup<'a>>) {
    let mut cause_groups = Vec::new();
    let mut other_groups = Vec::new();
    let by_cause = group_by(groups.iter().copied(), |group| {
        let run = group.representative_run();
        let cause = run.cause.as_ref()?;
        let is_known = run.effective_verdict() == Verdict::Pass;
        (!is_known).then(|| (&run.target, cause, extract_error_pattern(run, cause)))
    });
    for (key, cases) in by_cause {
        let Some((_, cause, _)) = key else {
            other_groups.extend(cases);
            continue;
        };
        match cause.kind {
            CauseKind::InvalidRequestAccepted => other_groups.extend(cases),
            CauseKind::UnexpectedError if cases.len() == 1 => other_groups.extend(cases),
            _ => cause_groups.push(CauseGroup { cause, cases }),
        }
    }
    cause_groups.sort_by_key(|group| {
        let is_crash = group.cause.kind == CauseKind::Crash;
        Reverse((is_crash, group.effective_verdict(), group.cases.len()))
    });
    (cause_groups, other_groups)
}

/// Returns the words of an unexpected error, without those that name a resource or a value.
fn extract_error_pattern<'a>(run: &'a Run, cause: &Cause) -> Vec<&'a str> {
    if cause.kind != CauseKind::UnexpectedError {
        return Vec::new();
    }
    let is_variable = |character: char| character.is_ascii_digit() || "$/".contains(character);
    let words = get_error_text(run).split_whitespace();
    words.filter(|word| !word.contains(is_variable)).collect()
}

fn get_error_text(run: &Run) -> &str {
    let failure = run.case.as_ref().and_then(|case| case.failure.as_ref());
    failure.map(|failure| &failure.actual).or(run.reasons.first()).map_or("", String::as_str)
}

impl CauseGroup<'_> {
    fn iter_runs(&self) -> impl Iterator<Item = &Run> {
        self.cases.iter().map(|case| case.representative_run())
    }

    fn effective_verdict(&self) -> Verdict {
        self.iter_runs().map(Run::effective_verdict).max().unwrap_or_default()
    }

    fn format_title(&self) -> String {
        let subject = format_count_with_noun(self.cases.len() as u64, "case");
        let suffix = if self.cases.len() == 1 { "s" } else { "" };
        match (self.cause.kind, &self.cause.rpc) {
            (CauseKind::Crash, None) => "The target went down".into(),
            (CauseKind::Crash, Some(rpc)) => {
                let verb = if self.cases.len() == 1 { "crashes" } else { "crash" };
                format!("{subject} {verb} the target with {rpc}")
            }
            (CauseKind::Unimplemented, Some(rpc)) => {
                format!("{subject} need{suffix} {rpc}, which is unimplemented")
            }
            (_, rpc) => {
                format!("{subject} get the same error from {}", rpc.as_deref().unwrap_or("a call"))
            }
        }
    }

    fn build_note(&self, detail: Detail) -> Block {
        let run = self.cases[0].representative_run();
        let verdict = self.iter_runs().map(|run| run.verdict).max().unwrap_or_default();
        let title = Line::from_verdict(verdict)
            + "  "
            + Style::Strong.apply_to(self.format_title())
            + "  "
            + Style::Dim.apply_to(truncate_name(&run.target));
        let ids = collect_distinct(self.iter_runs().map(|run| &run.scenario));
        let mut body = vec![
            Block::from_dim_text(format_list(ids, detail.select_value(8, 100))),
            Block::from_text(format!("{}: {}", run.scenario, get_error_text(run))),
        ];
        if self.cause.kind == CauseKind::Crash {
            body.extend(build_crash_evidence(run));
        }
        if !run.command.is_empty() {
            let command = Style::Command.apply_to(&run.command);
            body.push(Block::Text(Style::Dim.apply_to("To reproduce: ") + command));
        }
        Block::Note { style: verdict.into(), title, body }
    }
}

fn build_crash_evidence(run: &Run) -> Vec<Block> {
    let mut blocks = Vec::new();
    let transcript = run.case.as_ref().map_or(&[][..], |case| &case.transcript);
    if !transcript.is_empty() {
        let start_index = transcript.len().saturating_sub(MAX_TRANSCRIPT_LINE_COUNT);
        blocks.push(Block::from_code(&format_timeline(&transcript[start_index..])));
    }
    if !run.endpoint.last_output.is_empty() {
        let source = run.endpoint.log_file.as_ref().map(|name| format!(", from {name}"));
        blocks.push(Block::from_text(format!(
            "The target's last output{}:",
            source.unwrap_or_default()
        )));
        blocks.push(Block::from_code(&run.endpoint.last_output.join("\n")));
    }
    blocks
}
