//! Renders stored results as the terminal summary and the report files.
//!
//! `content` builds format-independent `document` blocks, which `render` converts to terminal
//! text, Markdown or HTML. `plot` draws SVG charts, and `export` writes CSV, JUnit and HdrHistogram
//! files. This module depends only on `outcome`, and does not access the file system.

pub(crate) mod collections;
mod content;
pub(crate) mod document;
mod export;
pub mod format;
mod html_report;
mod plot;
pub(crate) mod render;
pub(crate) mod run_groups;
pub(crate) mod run_metrics;
pub(crate) mod statistics;
mod status;
#[cfg(test)]
pub(crate) mod tests;
mod thresholds;
pub(crate) mod verdict_entries;
mod view;

use anyhow::Result;

pub(crate) use self::export::junit::build_junit_status;
pub use self::format::sanitize_text;
use self::{
    content::{failures, summary},
    document::{Block, Detail, Line, Style},
    format::to_slug,
    plot::Plots,
    run_groups::LabelFormat,
    view::{Report, ReportKind},
};
use crate::outcome::Results;

/// Renders the terminal summary, with ANSI styles. The verdict is last, so that it stays on screen.
pub fn render_summary(results: &Results) -> String {
    let report = Report::new(results);
    let main = content::build_main_section(&report, Detail::Brief);
    let verdict = vec![build_verdict_line(&report)];
    render::terminal::render_sections(&[
        [build_failures(&report), build_hints(&report)].concat(),
        main.metrics,
        main.conclusion,
        verdict,
    ])
}

fn render_markdown_summary(report: &Report) -> String {
    let main = content::build_main_section(report, Detail::Brief);
    let command = vec![Block::from_code(&report.results.command)];
    let body =
        [build_failures(report), main.conclusion, main.metrics, build_hints(report), command]
            .concat();
    render::markdown::render_document(&build_verdict_line(report), &body)
}

/// Builds the failures, the known failures and the skipped cases.
fn build_failures(report: &Report) -> Vec<Block> {
    let groups = Vec::from_iter(&report.groups);
    let failure_notes = match report.kind() {
        ReportKind::Conformance => content::case_failures::build_case_notes(&groups, Detail::Brief),
        _ => failures::build_failure_notes(&groups, Detail::Brief),
    };
    [failure_notes, failures::list_expected_and_skipped(&groups, Detail::Brief)].concat()
}

fn build_hints(report: &Report) -> Vec<Block> {
    content::hints::build_hint_notes(report, Detail::Brief)
}

fn build_verdict_line(report: &Report) -> Block {
    let title = Style::Strong.apply_to(summary::format_title(report));
    let reason = summary::format_verdict_reason(report);
    Block::Text(Line::from_overall_verdict(report.results.verdict) + title + ": " + reason)
}

/// Renders every report file, and passes each to `write` with its path relative to the output directory.
pub fn render_files(
    results: &Results,
    mut write: impl FnMut(&str, &[u8]) -> Result<()>,
) -> Result<()> {
    let report = Report::new(results);
    let runs: Vec<_> = report.groups.iter().flat_map(|group| group.runs.iter().copied()).collect();
    write("summary.md", render_markdown_summary(&report).as_bytes())?;
    write("junit.xml", export::junit::render_xml(&report)?.as_bytes())?;
    for (name, contents) in export::csv::render_files(results)? {
        write(name, &contents)?;
    }
    let plots = Plots::from_report(&report);
    write("report.html", html_report::render_page(&report, &plots).as_bytes())?;
    for plot in &plots.overview {
        write(&format!("plots/{}.svg", plot.file_stem), plot.svg.as_bytes())?;
    }
    let label_format = LabelFormat::from_runs(runs.iter().copied());
    for (run_number, run) in (1..).zip(&results.runs) {
        let subdirectory = match results.runs.len() {
            1 => String::new(),
            _ => to_slug(&format!("{run_number:02} {}", label_format.format_label(run))) + "/",
        };
        for plot in plots.find_run_plots(run) {
            write(&format!("plots/{subdirectory}{}.svg", plot.file_stem), plot.svg.as_bytes())?;
        }
        for (name, contents) in export::hdr::render_files(run)? {
            write(&format!("hdr/{subdirectory}{name}"), &contents)?;
        }
    }
    Ok(())
}
