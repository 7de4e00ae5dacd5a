//! Builds the tables and sentences of a report as `document` blocks. Depends on `outcome` and the
//! helpers in `report`, but not on any output format.

pub mod capacity;
pub mod case_failures;
mod causes;
pub mod checks;
pub mod comparable_sets;
mod comparison_table;
mod conclusion;
pub mod conformance;
mod consumer_settings;
pub mod failures;
pub mod hints;
pub mod matrix;
pub mod ranking;
pub mod single_run;
pub mod summary;
mod target_table;
mod tile;
pub mod trend;

use self::tile::Tile;
use super::{
    document::{Block, Detail},
    view::{Report, ReportKind},
};

#[derive(Default)]
pub struct MainSection {
    pub metrics: Vec<Block>,
    /// Sentences that interpret `metrics`.
    pub conclusion: Vec<Block>,
}

pub fn build_main_section(report: &Report, detail: Detail) -> MainSection {
    let trends = &report.results.trends;
    let runs = build_run_section(report, detail);
    MainSection {
        metrics: [trend::build_tables(trends, detail), runs.metrics].concat(),
        conclusion: [trend::build_conclusion(trends, detail), runs.conclusion].concat(),
    }
}

fn build_run_section(report: &Report, detail: Detail) -> MainSection {
    match report.kind() {
        ReportKind::SingleRun(run) => {
            MainSection { metrics: single_run::build_metrics(run, detail), conclusion: Vec::new() }
        }
        ReportKind::Comparison => {
            let layout = matrix::ComparisonLayout::new(&report.groups);
            MainSection {
                metrics: [
                    target_table::build_target_table(&report.groups, detail),
                    comparison_table::build_comparison_tables(&layout, detail),
                ]
                .concat(),
                conclusion: conclusion::build_conclusion(&layout, detail),
            }
        }
        ReportKind::Conformance => MainSection {
            metrics: conformance::build_overview(&report.groups, detail),
            conclusion: Vec::new(),
        },
        ReportKind::Capacity(searches) => MainSection {
            metrics: capacity::build_tables(searches, detail),
            conclusion: capacity::build_conclusion(searches),
        },
    }
}

pub fn build_tiles(report: &Report) -> Vec<Tile> {
    match report.kind() {
        ReportKind::SingleRun(run) => single_run::build_tiles(run),
        ReportKind::Comparison => Vec::new(),
        ReportKind::Conformance => conformance::build_tiles(&report.groups),
        ReportKind::Capacity(searches) => capacity::build_tiles(searches),
    }
}
