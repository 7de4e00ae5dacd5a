//! The `validate` command.

use anstyle::Style;

use super::{console, error::CommandError, exit::ExitStatus};
use crate::{
    report::{format, sanitize_text},
    scenario::{self, LoadedScenario, Override, Scenario, SummarySection},
};

const BOLD: Style = Style::new().bold();

#[derive(clap::Args)]
pub struct Args {
    /// Scenario files, directories of them, or names of built-in scenarios
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<String>,
    /// Override a scenario value, as in publishers.checkout.rate=500/s
    #[arg(long = "set", value_name = "PATH=VALUE")]
    overrides: Vec<Override>,
    /// Print only validation errors
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(args: Args) -> Result<ExitStatus, CommandError> {
    let mut exit_status = ExitStatus::Pass;
    for argument in &args.scenarios {
        match scenario::load_scenarios(argument, &args.overrides) {
            Ok(_) if args.quiet => {}
            Ok(plans) => {
                for cells in plans.chunk_by(|plan, next_plan| plan.source == next_plan.source) {
                    console::print_stdout(format_matrix_cells(cells))?;
                    cells.iter().for_each(|cell| print_warnings(&cell.scenario));
                }
            }
            Err(error) => {
                console::print_error(&error.into());
                exit_status = ExitStatus::Usage;
            }
        }
    }
    Ok(exit_status)
}

fn print_warnings(scenario: &Scenario) {
    let mut label = scenario.name.clone();
    if !scenario.variant.is_empty() {
        label += &format!(" with {}", format_variant(scenario));
    }
    for warning in scenario.list_warnings() {
        console::print_notice(format_args!("warning: {label}: {warning}"));
    }
}

fn format_variant(scenario: &Scenario) -> String {
    let values = scenario.variant.iter().map(|(axis, value)| format!("{axis}={value}"));
    values.collect::<Vec<_>>().join(", ")
}

/// Formats the first cell in full, and each other cell as its differences from the first.
fn format_matrix_cells(cells: &[LoadedScenario]) -> String {
    let Some(LoadedScenario { scenario: first, source, .. }) = cells.first() else {
        return String::new();
    };
    let run_count = format::format_count_with_noun(cells.len() as u64, "run");
    let mut text = format!("{BOLD}{}{BOLD:#} is valid: {run_count}", sanitize_text(&first.name));
    text += &format!(", from {}\n", sanitize_text(source));
    if !first.description.is_empty() {
        text += &format!("{}\n", sanitize_text(&first.description));
    }
    let first_sections = first.summarize_plan();
    for (cell_index, LoadedScenario { scenario, .. }) in cells.iter().enumerate() {
        if !scenario.variant.is_empty() {
            text += &format!("\n{BOLD}With {}{BOLD:#}\n", sanitize_text(&format_variant(scenario)));
        }
        let baseline_sections = if cell_index == 0 { &[] } else { first_sections.as_slice() };
        for (section_index, section) in scenario.summarize_plan().iter().enumerate() {
            text += &format_changed_rows(baseline_sections.get(section_index), section);
        }
    }
    text + "\n"
}

/// Formats the rows that differ from `baseline`, or all rows if any was added or removed.
fn format_changed_rows(baseline: Option<&SummarySection>, section: &SummarySection) -> String {
    if baseline == Some(section) {
        return String::new();
    }
    let baseline = baseline.filter(|baseline| has_same_labels(baseline, section));
    let mut text = format!("  {}\n", sanitize_text(&section.title));
    for (row_index, row) in section.rows.iter().enumerate() {
        if baseline.is_none_or(|baseline| baseline.rows.get(row_index) != Some(row)) {
            let (label, value) = row;
            text += &format!("    {label:15}{}\n", sanitize_text(value));
        }
    }
    text
}

fn has_same_labels(first: &SummarySection, second: &SummarySection) -> bool {
    let first_labels = first.rows.iter().map(|(label, _)| label);
    let second_labels = second.rows.iter().map(|(label, _)| label);
    first.title == second.title && first_labels.eq(second_labels)
}
