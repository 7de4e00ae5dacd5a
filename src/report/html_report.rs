//! Renders `report.html`, a self-contained page with no external resources.
//!
//! Its one script only adds tooltips and legend toggles.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    collections::{collect_distinct, group_by},
    content::{self, checks, conformance, failures, hints, single_run, summary},
    document::{Block, Detail, Line, Style, TableBuilder, build_truncation_notice},
    format::{format_count_with_noun, format_seconds, sanitize_text, truncate_name},
    plot::{Plot, Plots},
    render::html::{get_style_class, render_blocks},
    run_groups::RunGroup,
    status::Status,
    view::{Report, ReportKind},
};
use crate::outcome::{Endpoint, Results};

const SCRIPT: &str = include_str!("html_report.js");

const INTERACTION_HELP: &str =
    "Point at a line chart to see its values. Click a legend entry to hide or show its series.";

/// Maximum number of conformance areas with failures that are initially expanded.
const MAX_EXPANDED_AREA_COUNT: usize = 3;
const MAX_VISIBLE_FAILURE_COUNT: usize = 3;

pub fn render_page(report: &Report, plots: &Plots) -> String {
    let title = summary::format_title(report);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(build_content_security_policy());
                link rel="icon" href="data:,";
                title { (report.results.verdict) ": " (sanitize_text(&title)) }
                style { (PreEscaped(include_str!("html_report.css"))) }
            }
            body {
                main { (render_header(report, &title)) (render_body(report, plots)) }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string()
}

/// Forbids every request, and every script other than [`SCRIPT`].
fn build_content_security_policy() -> String {
    // A browser normalizes line endings before it hashes the script.
    let digest =
        ring::digest::digest(&ring::digest::SHA256, SCRIPT.replace("\r\n", "\n").as_bytes());
    let hash = base64_simd::STANDARD.encode_to_string(digest);
    format!(
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{hash}'"
    )
}

fn render_header(report: &Report, title: &str) -> Markup {
    let results = report.results;
    let descriptions = collect_distinct(results.runs.iter().map(|run| run.description.trim()));
    html! {
        header {
            p.brand { "pubsub-bench · " (results.started_at.strftime("%-d %B %Y, %H:%M UTC")) }
            h1 { (sanitize_text(title)) }
            @if descriptions.len() == 1 { p.dim { (Line::from(descriptions[0])) } }
            p.verdict data-style=(get_style_class(results.verdict.into())) {
                strong { (Line::from_verdict(results.verdict).text()) }
                span { (Line::from(summary::format_verdict_reason(report))) }
            }
        }
    }
}

fn render_tiles(report: &Report) -> Markup {
    html! {
        div.tiles {
            @for tile in content::build_tiles(report) {
                div.tile {
                    p.dim { (sanitize_text(&tile.label)) }
                    p.value { (tile.style.apply_to(&tile.value)) }
                    p.dim { (sanitize_text(&tile.caption)) }
                }
            }
        }
    }
}

fn render_body(report: &Report, plots: &Plots) -> Markup {
    let groups = Vec::from_iter(&report.groups);
    let main = content::build_main_section(report, Detail::Full);
    let (leading_plots, other_plots) = plots.overview.split_at(plots.leading_count);
    html! {
        // A conformance report shows each failure in the section of its area.
        @if !matches!(report.kind(), ReportKind::Conformance) {
            (render_failures(&failures::build_failure_notes(&groups, Detail::Full)))
        }
        @if !main.conclusion.is_empty() { div.card.conclusion { (render_blocks(&main.conclusion)) } }
        (render_tiles(report))
        (render_plots(leading_plots))
        (render_card(&main.metrics))
        (render_blocks(&hints::build_hint_notes(report, Detail::Full)))
        @match report.kind() {
            ReportKind::SingleRun(run) => {
                (render_section("Checks", render_card(&checks::build_check_table(run))))
            }
            ReportKind::Conformance => {
                @let causes = content::case_failures::build_cause_notes(&groups, Detail::Full);
                (render_section("Causes", render_blocks(&causes)))
                (render_section("Cases", render_areas(&groups)))
            }
            ReportKind::Comparison | ReportKind::Capacity(_) => {}
        }
        (render_card(&failures::list_expected_and_skipped(&groups, Detail::Full)))
        (render_section("Plots", render_plots(other_plots)))
        (render_section("Runs", render_run_details(report, plots)))
        (render_section("To reproduce", render_card(&build_reproduction_blocks(report.results))))
    }
}

/// Collapses all but the first few notes, so that the conclusion stays on the first screen.
fn render_failures(notes: &[Block]) -> Markup {
    let (visible, collapsed) = notes.split_at(MAX_VISIBLE_FAILURE_COUNT.min(notes.len()));
    html! {
        (render_blocks(visible))
        @if !collapsed.is_empty() {
            details.card { summary { "More failures and warnings" } (render_blocks(collapsed)) }
        }
    }
}

/// Renders nothing if `content` is empty.
fn render_section(heading: &str, content: Markup) -> Markup {
    html! { @if !content.0.is_empty() { section { h2 { (heading) } (content) } } }
}

fn render_card(blocks: &[Block]) -> Markup {
    html! { @if !blocks.is_empty() { div.card { (render_blocks(blocks)) } } }
}

fn render_plots(plots: &[Plot]) -> Markup {
    html! {
        @if !plots.is_empty() {
            div.charts {
                // `render_svg` has already escaped the text.
                @for plot in plots {
                    figure aria-label=(sanitize_text(&plot.title)) { (PreEscaped(&plot.svg)) }
                }
            }
            @if plots.iter().any(|plot| plot.is_interactive) { p.help.dim { (INTERACTION_HELP) } }
        }
    }
}

/// Renders a collapsible table of cases for each area, followed by the area's failures.
fn render_areas(groups: &[&RunGroup]) -> Markup {
    let areas = conformance::group_by_area(groups);
    let mut failed_area_count = 0;
    let mut cards = Vec::new();
    for (area, groups) in &areas {
        let status = Status::find_worst(groups.iter().map(|group| Status::from_group(group)));
        let case_count = conformance::count_cases(groups) as u64;
        let notes = failures::build_failure_notes(groups, Detail::Full);
        let has_failures = !notes.is_empty();
        failed_area_count += usize::from(has_failures);
        let is_expanded =
            areas.len() == 1 || (has_failures && failed_area_count <= MAX_EXPANDED_AREA_COUNT);
        cards.push(html! {
            details.card open[is_expanded] {
                summary {
                    (status.format_with_symbol(&truncate_name(area))) " "
                    span.dim { (format_count_with_noun(case_count, "case")) }
                }
                div.grid { (render_blocks(&conformance::build_case_table(groups, Detail::Full))) }
                (render_blocks(&notes))
            }
        });
    }
    html! { @for card in cards { (card) } }
}

fn render_run_details(report: &Report, plots: &Plots) -> Markup {
    if plots.by_group.is_empty() {
        return html! {};
    }
    let omitted_count = report.iter_load_groups().count() - plots.by_group.len();
    html! {
        @for (group, group_plots) in &plots.by_group {
            @let run = group.representative_run();
            details.card {
                summary {
                    (Status::from_group(group).to_line()) " "
                    (sanitize_text(if group.label.is_empty() { &run.scenario } else { &group.label }))
                    @if group.runs.len() > 1 {
                        span.dim { " repeat " (u64::from(run.repeat) + 1) " of " (group.runs.len()) }
                    }
                }
                (render_blocks(&single_run::build_metrics(run, Detail::Full)))
                (render_blocks(&checks::build_check_table(run)))
                (render_plots(group_plots))
                (Block::from_code(&run.command))
            }
        }
        @if let Some(notice) = build_truncation_notice(omitted_count) { (notice) }
    }
}

/// Builds the command line and a table of the targets and the harness version.
fn build_reproduction_blocks(results: &Results) -> Vec<Block> {
    let mut rows = Vec::new();
    for (target, runs) in group_by(&results.runs, |run| &run.target) {
        rows.push((
            format!("target {}", truncate_name(target)),
            format_endpoint(&runs[0].endpoint),
        ));
    }
    let mut harness = format!("pubsub-bench {}", results.tool_version);
    let core_count = results.runs.iter().map(|run| run.harness.cores).max().unwrap_or(0);
    if core_count > 0 {
        harness += &format!(", on {}", format_count_with_noun(core_count.into(), "core"));
    }
    rows.push(("harness".into(), harness));
    let mut command = &results.command;
    if let [run] = &results.runs[..] {
        let duration = format_seconds(run.seconds);
        rows.push(("run".into(), format!("{}, seed {}, {duration}", run.run_id, run.seed)));
        if results.searches().is_empty() && !run.command.is_empty() {
            command = &run.command;
        }
    }
    let table = TableBuilder::new(&rows, 50)
        .label_column("", |(label, _)| Style::Dim.apply_to(label))
        .text_column("", |(_, value)| value);
    [vec![Block::from_code(command)], table.build()].concat()
}

fn format_endpoint(endpoint: &Endpoint) -> String {
    let version = endpoint.version.as_deref().unwrap_or_default();
    let parts = [&endpoint.spec, version, &endpoint.transport, &endpoint.address];
    Vec::from_iter(collect_distinct(parts.into_iter().filter(|part| !part.is_empty()))).join(", ")
}
