//! The hints of all runs, deduplicated.

use crate::{
    outcome::Hint,
    report::{
        collections::{collect_distinct, group_by},
        document::{Block, Detail, Style, build_truncation_notice},
        format::format_list,
        run_groups::RunGroup,
        view::{Report, ReportKind},
    },
};

/// Builds one note per distinct hint, which lists its run groups unless it applies to all.
pub fn build_hint_notes(report: &Report, detail: Detail) -> Vec<Block> {
    let mut groups = Vec::from_iter(&report.groups);
    if matches!(report.kind(), ReportKind::Conformance) {
        // Hints of load scenarios concern metrics, which a conformance summary does not show.
        groups.retain(|group| group.representative_run().case.is_some());
    }
    let occurrences = groups.iter().flat_map(|&group| {
        group.runs.iter().flat_map(|run| &run.hints).map(move |hint| (group, hint))
    });
    let by_text = group_by(occurrences, |(_, hint)| &hint.finding);
    let max_count = detail.select_value(6, 30);
    let notes = by_text.values().take(max_count).map(|hints| build_note(hints, groups.len()));
    notes.chain(build_truncation_notice(by_text.len().saturating_sub(max_count))).collect()
}

fn build_note(occurrences: &[(&RunGroup, &Hint)], total_group_count: usize) -> Block {
    let (_, hint) = occurrences[0];
    let mut body = vec![Block::Text(Style::Plain.apply_with_inline_code(&hint.remedy))];
    let labels = collect_distinct(occurrences.iter().map(|(group, _)| &group.label));
    if labels.len() < total_group_count {
        let labels = labels.iter().map(|label| format!("[{label}]"));
        body.push(Block::from_dim_text(format!("Applies to {}.", format_list(labels, 4))));
    }
    let title = Style::Strong.apply_to("hint") + "  " + &hint.finding;
    Block::Note { style: Style::Plain, title, body }
}
