//! SVG plots. `single_run` and `overview` select the data as a `chart::Chart`, and `svg` draws it.
//! Depends on `outcome`, the helpers in `report`, and the comparable sets of `content`.

mod axis;
mod bands;
mod capacity;
mod chart;
mod heat_map;
mod overview;
mod single_run;
mod svg;
mod threshold_lines;
mod trend;

use self::chart::{Chart, ChartData};
use super::{
    run_groups::RunGroup,
    view::{Report, ReportKind},
};
use crate::outcome::Run;

/// All plots of a report, rendered once for both the HTML page and the SVG files.
pub struct Plots<'a> {
    pub overview: Vec<Plot>,
    /// The number of plots at the start of `overview` that show the report's conclusion.
    pub leading_count: usize,
    /// The plots of each detailed group's representative run.
    pub by_group: Vec<(&'a RunGroup<'a>, Vec<Plot>)>,
}

pub struct Plot {
    pub file_stem: String,
    pub title: String,
    pub svg: String,
    pub is_interactive: bool,
}

impl<'a> Plots<'a> {
    pub fn from_report(report: &'a Report) -> Self {
        let mut plots = Self::from_runs(report);
        let trend_plots = render_charts(trend::build_charts(&report.results.trends));
        plots.leading_count += trend_plots.len();
        plots.overview.splice(..0, trend_plots);
        plots
    }

    fn from_runs(report: &'a Report) -> Self {
        let mut leading_count = 0;
        let overview_charts = match report.kind() {
            ReportKind::SingleRun(run) => {
                let overview = render_charts(single_run::build_charts(run));
                return Self { overview, leading_count, by_group: Vec::new() };
            }
            ReportKind::Comparison => {
                let charts = overview::build_comparison_charts(&report.groups);
                leading_count = charts.leading.len();
                charts.leading.into_iter().chain(charts.others).collect()
            }
            ReportKind::Capacity(searches) => capacity::build_charts(searches),
            ReportKind::Conformance => Vec::new(),
        };
        let mut by_group = Vec::new();
        for group in report.detailed_groups() {
            let charts = single_run::build_charts(group.representative_run());
            by_group.push((group, render_charts(charts)));
        }
        Self { overview: render_charts(overview_charts), leading_count, by_group }
    }

    /// Returns no plots unless `run` is the representative run of a detailed group.
    pub fn find_run_plots(&self, run: &Run) -> &[Plot] {
        self.by_group
            .iter()
            .find(|(group, _)| std::ptr::eq(group.representative_run(), run))
            .map_or(&[], |(_, plots)| plots)
    }
}

fn render_charts(charts: Vec<Chart>) -> Vec<Plot> {
    let render_chart = |chart: Chart| {
        let svg = svg::render_svg(&chart);
        let is_interactive = matches!(chart.data, ChartData::Lines(_));
        Plot { file_stem: chart.file_stem, title: chart.title, svg, is_interactive }
    };
    charts.into_iter().map(render_chart).collect()
}
