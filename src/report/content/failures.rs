//! Failures and warnings with their evidence, and the lists of known failures and skipped cases.

use std::cmp::Reverse;

use super::causes::find_likely_cause;
use crate::{
    outcome::{Run, StepFailure, Verdict},
    report::{
        collections::{collect_distinct, group_by},
        document::{Block, Detail, Line, Style, TableBuilder, build_truncation_notice},
        format::{format_count_with_noun, format_list, truncate_middle, truncate_name},
        run_groups::{LabelFormat, RunGroup},
        status::Status,
        verdict_entries::{NOW_PASSES_MESSAGE, VerdictEntry, collect_entries, format_timeline},
    },
};

const MAX_SKIP_REASON_COUNT: usize = 10;

/// One verdict entry of a run group, taken from the first repeat with its worst verdict.
struct GroupEntry<'a> {
    group: &'a RunGroup<'a>,
    run: &'a Run,
    entry: VerdictEntry<'a>,
    /// The number of repeats in which the entry was selected.
    repeat_count: usize,
}

/// Size limits for the body of one note.
struct NoteLimits {
    occurrence_count: usize,
    evidence_count: usize,
    step_char_count: usize,
    transcript_line_count: usize,
    includes_case_command: bool,
}

impl NoteLimits {
    fn new(detail: Detail, note_count: usize) -> Self {
        match detail {
            Detail::Full => Self {
                occurrence_count: 50,
                evidence_count: 10,
                step_char_count: 2000,
                transcript_line_count: 30,
                includes_case_command: true,
            },
            Detail::Brief if note_count <= 2 => Self {
                occurrence_count: 4,
                evidence_count: 3,
                step_char_count: 400,
                transcript_line_count: 10,
                includes_case_command: true,
            },
            Detail::Brief => Self {
                occurrence_count: 2,
                evidence_count: 1,
                step_char_count: 100,
                transcript_line_count: 0,
                includes_case_command: false,
            },
        }
    }
}

fn select_entries<'a>(
    groups: &[&'a RunGroup],
    predicate: fn(&VerdictEntry<'a>) -> bool,
) -> Vec<GroupEntry<'a>> {
    let mut selected = Vec::new();
    for &group in groups {
        let matching = group.runs.iter().flat_map(|&run| {
            collect_entries(run).into_iter().filter(predicate).map(move |entry| (run, entry))
        });
        for repeats in group_by(matching, |(_, entry)| entry.title()).into_values() {
            let repeat_count = repeats.len();
            let worst = repeats.into_iter().min_by_key(|(_, entry)| Reverse(entry.verdict));
            selected.extend(worst.map(|(run, entry)| GroupEntry {
                group,
                run,
                entry,
                repeat_count,
            }));
        }
    }
    selected
}

/// Failures with equal keys share one note.
#[derive(PartialEq, Eq, Hash)]
enum NoteKey<'a> {
    /// Runs that ended for the same reason, such as a target crash.
    Reason { target: &'a str, verdict: Verdict, reason: &'a str },
    /// One check or threshold, on any owner and in any run group.
    Rule { name: &'a str, status: Status, is_unexpected_pass: bool },
    /// The index of a failure that has a note of its own.
    Index(usize),
}

pub fn build_failure_notes(groups: &[&RunGroup], detail: Detail) -> Vec<Block> {
    let mut failures = select_entries(groups, VerdictEntry::is_unexpected);
    failures.sort_by_key(|failure| Reverse(Status::from_entry(&failure.entry)));
    let mut by_key =
        group_by(failures.iter().enumerate(), |(index, failure)| failure.to_note_key(*index));
    let max_note_count = if failures.iter().all(|failure| failure.entry.is_run()) {
        detail.select_value(100, 400)
    } else {
        detail.select_value(6, 60)
    };
    let omitted = by_key.split_off(max_note_count.min(by_key.len()));

    let limits = NoteLimits::new(detail, by_key.len());
    let run_label_format = LabelFormat {
        includes_scenario: false,
        ..LabelFormat::from_runs(groups.iter().map(|group| group.representative_run()))
    };
    let notes = by_key.iter().map(|(key, failures)| {
        let failures = Vec::from_iter(failures.iter().map(|(_, failure)| *failure));
        match key {
            NoteKey::Rule { .. } => build_rule_note(&failures, groups.len(), &limits),
            _ if failures.len() > 1 => build_common_cause_note(&failures),
            _ => failures[0].build_run_note(&run_label_format, &limits),
        }
    });
    notes.chain(build_truncation_notice(omitted.values().map(Vec::len).sum())).collect()
}

/// Builds one note for runs with the same verdict and reason, such as a target crash.
fn build_common_cause_note(failures: &[&GroupEntry]) -> Block {
    let GroupEntry { run, entry, .. } = failures[0];
    let run_count = format_count_with_noun(failures.len() as u64, "run");
    let title = Line::from_verdict(run.verdict)
        + "  "
        + Style::Strong.apply_to(format!("{run_count} on {}", run.target));
    let scenarios = collect_distinct(failures.iter().map(|failure| &failure.run.scenario));
    let mut body =
        vec![Block::from_text(&entry.summary), Block::from_dim_text(format_list(scenarios, 5))];
    body.extend(build_target_output(run));
    Block::Note { style: run.verdict.into(), title, body }
}

/// Builds one note for a check or threshold. The first failure provides the evidence.
fn build_rule_note(
    failures: &[&GroupEntry],
    total_group_count: usize,
    limits: &NoteLimits,
) -> Block {
    let first = failures[0];
    let owners =
        collect_distinct(failures.iter().map(|failure| truncate_name(failure.entry.owner)));
    let labels = collect_distinct(failures.iter().map(|failure| &failure.group.label));
    let context = match labels.len() {
        1 => [first.group.label.clone()].into_iter().chain(first.format_repeats()).collect(),
        count => vec![format!("in {count} of {total_group_count} configurations")],
    };
    let subject = format!("{} on {}", first.entry.name, format_list(&owners, 3));
    if first.entry.is_unexpected_pass() {
        return build_unexpected_pass_note(&first.entry, &subject, &context);
    }

    let format_location = |failure: &GroupEntry| {
        let label = (labels.len() > 1).then(|| failure.group.label.clone());
        let owner = (owners.len() > 1).then(|| truncate_name(failure.entry.owner));
        label.into_iter().chain(owner).collect::<Vec<_>>().join(": ")
    };
    let summaries = collect_distinct(failures.iter().map(|failure| &failure.entry.summary));
    let mut body = vec![match summaries.len() {
        1 => Block::from_text(&first.entry.summary),
        _ => Block::Text(
            Line::from(&first.entry.summary)
                + Style::Dim.apply_to(format!(" ({})", format_location(first))),
        ),
    }];
    body.extend(list_likely_causes(failures));

    let mut details = Vec::new();
    if summaries.len() > 1 || labels.len() > 1 {
        let table = TableBuilder::new(&failures[1..], limits.occurrence_count)
            .label_column("", |failure| Style::Dim.apply_to(format_location(failure)))
            .text_column("", |failure| &failure.entry.summary);
        details.extend(table.build());
    }
    let evidence = first.entry.format_evidence(limits.evidence_count);
    if !evidence.is_empty() {
        details.push(Block::from_code(&evidence));
    }
    details.extend(first.build_command(limits));
    body.push(Block::Details { summary: "Details, and how to reproduce", body: details });
    let verdict = first.entry.verdict;
    let title = format_title(Line::from_verdict(verdict), &subject, &context);
    Block::Note { style: verdict.into(), title, body }
}

fn list_likely_causes(failures: &[&GroupEntry]) -> Vec<Block> {
    let causes =
        failures.iter().filter_map(|failure| find_likely_cause(failure.run, &failure.entry));
    let build_line = |(cause, occurrences): (String, Vec<String>)| {
        let scope = match occurrences.len() {
            count if count == failures.len() => String::new(),
            count => format!(" in {count} of these {}", failures.len()),
        };
        Block::Text(Style::Plain.apply_with_inline_code(&format!("Likely cause{scope}: {cause}.")))
    };
    group_by(causes, String::clone).into_iter().map(build_line).collect()
}

fn format_title(status: Line, subject: &str, context: &[String]) -> Line {
    let context = context.iter().map(|part| Style::Dim.apply_to(part));
    let parts = [status, Style::Strong.apply_to(subject)].into_iter().chain(context);
    Line::join(parts.filter(|part| !part.is_empty()), "  ")
}

fn build_unexpected_pass_note(entry: &VerdictEntry, subject: &str, context: &[String]) -> Block {
    let mut body = vec![Block::from_text(NOW_PASSES_MESSAGE)];
    let id = entry.known_failure.and_then(|mark| mark.id.as_ref());
    body.extend(id.map(|id| Block::from_dim_text(format!("Entry: {id}"))));
    let status = Line::with_verdict_symbol(Verdict::Fail, "now passes");
    Block::Note { style: Style::Failure, title: format_title(status, subject, context), body }
}

impl GroupEntry<'_> {
    fn to_note_key(&self, index: usize) -> NoteKey<'_> {
        let entry = &self.entry;
        let is_step_specific =
            get_step_failure(self.run).is_some() && entry.verdict != Verdict::Inconclusive;
        if !entry.is_run() {
            NoteKey::Rule {
                name: &entry.name,
                status: Status::from_entry(entry),
                is_unexpected_pass: entry.is_unexpected_pass(),
            }
        } else if entry.known_failure.is_some() || is_step_specific || entry.summary.is_empty() {
            NoteKey::Index(index)
        } else {
            NoteKey::Reason {
                target: &self.run.target,
                verdict: entry.verdict,
                reason: &entry.summary,
            }
        }
    }

    fn format_repeats(&self) -> Option<String> {
        let total_count = self.group.runs.len();
        (total_count > 1).then(|| format!("{} of {total_count} repeats", self.repeat_count))
    }

    fn build_run_note(&self, run_label_format: &LabelFormat, limits: &NoteLimits) -> Block {
        let Self { run, entry, .. } = self;
        let mut context = vec![run_label_format.format_label(run)];
        context.extend(self.format_repeats());
        context.extend(get_step_failure(run).map(|step| format!("{}:{}", step.file, step.line)));
        if entry.is_unexpected_pass() {
            return build_unexpected_pass_note(entry, &entry.title(), &context);
        }
        let mut body = build_run_failure(run, limits);
        body.extend(self.build_command(limits));
        let title = format_title(Line::from_verdict(entry.verdict), &entry.title(), &context);
        Block::Note { style: entry.verdict.into(), title, body }
    }

    fn build_command(&self, limits: &NoteLimits) -> Option<Block> {
        let Run { command, case, .. } = self.run;
        (!command.is_empty() && (case.is_none() || limits.includes_case_command)).then(|| {
            Block::Text(Style::Dim.apply_to("To reproduce: ") + Style::Command.apply_to(command))
        })
    }
}

fn get_step_failure(run: &Run) -> Option<&StepFailure> {
    run.case.as_ref()?.failure.as_ref()
}

/// Builds the failed step, the reasons, the end of the transcript and the target's output.
fn build_run_failure(run: &Run, limits: &NoteLimits) -> Vec<Block> {
    let mut blocks = Vec::new();
    if let Some(failure) = get_step_failure(run) {
        blocks.extend(build_step_table(&run.description, failure, limits.step_char_count));
    }
    blocks.extend(run.reasons.iter().take(10).map(Block::from_text));
    if let Some(case) = &run.case
        && case.failure.is_some()
    {
        let start_index = case.transcript.len().saturating_sub(limits.transcript_line_count);
        let events = &case.transcript[start_index..];
        if !events.is_empty() {
            blocks.push(Block::from_code(&format_timeline(events)));
        }
    }
    blocks.extend(build_target_output(run));
    blocks
}

fn build_step_table(rule: &str, failure: &StepFailure, max_step_char_count: usize) -> Vec<Block> {
    let step = failure.step.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rows = vec![
        ("rule", Line::from(rule.trim())),
        ("step", Line::from(truncate_middle(&step, max_step_char_count))),
        ("expected", Line::from(&failure.expected)),
        ("actual", Style::Strong.apply_to(&failure.actual)),
    ];
    rows.retain(|(_, value)| !value.is_empty());
    TableBuilder::new(&rows, rows.len())
        .label_column("", |(label, _)| Style::Dim.apply_to(label))
        .text_column("", |(_, value)| value.clone())
        .build()
}

fn build_target_output(run: &Run) -> Option<Block> {
    let output = run.endpoint.last_output.join("\n");
    (!output.is_empty()).then(|| Block::from_code(&format!("The target's last output:\n{output}")))
}

/// Builds one line for the known failures, and one for each reason for skipping cases.
pub fn list_expected_and_skipped(groups: &[&RunGroup], detail: Detail) -> Vec<Block> {
    let format_name = |item: &GroupEntry| {
        if item.entry.is_run() && !item.group.label.is_empty() {
            item.group.label.clone()
        } else {
            item.group.prepend_label(&item.entry.title())
        }
    };
    let build_line = |heading: String, items: &[GroupEntry]| {
        let names: Vec<_> =
            items.iter().take(detail.select_value(4, 200)).map(format_name).collect();
        let ellipsis = match items.len() - names.len() {
            0 => String::new(),
            omitted_count => format!("; and {omitted_count} more"),
        };
        Block::from_dim_text(format!("{heading}: {}{ellipsis}", names.join("; ")))
    };
    let mut lines = Vec::new();
    let expected = select_entries(groups, VerdictEntry::is_expected_failure);
    let max_reason_count = detail.select_value(10, 200);
    let by_reason = group_by(expected, |item| item.entry.known_failure?.reason.as_deref());
    for (reason, items) in by_reason.iter().take(max_reason_count) {
        let mut heading = format_count_with_noun(items.len() as u64, "known failure");
        heading.extend(reason.map(|reason| format!(" ({})", reason.trim())));
        lines.push(build_line(heading, items));
    }
    lines.extend(build_truncation_notice(
        by_reason.values().skip(max_reason_count).map(Vec::len).sum(),
    ));
    let skipped = select_entries(groups, |entry| entry.verdict == Verdict::Skipped);
    let by_reason = group_by(skipped, |item| item.entry.summary.clone());
    for (reason, items) in by_reason.iter().take(MAX_SKIP_REASON_COUNT) {
        lines.push(build_line(format!("{} skipped ({reason})", items.len()), items));
    }
    lines.extend(build_truncation_notice(by_reason.len().saturating_sub(MAX_SKIP_REASON_COUNT)));
    lines
}
