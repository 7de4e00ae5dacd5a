//! The heat map of a matrix, with one swept axis as its columns and all other axes as its rows.

use indexmap::IndexSet;

use super::chart::{Chart, ChartData, HeatMap, HeatMapCell, HeatMapRow};
use crate::report::{
    collections::{collect_distinct, group_by},
    content::{comparable_sets::GroupMetrics, matrix::Matrix, ranking::RankedMetric},
    run_groups::{LabelFormat, get_axis_name},
};

/// With more columns, a cell would be too narrow for its value.
const MAX_COLUMN_COUNT: usize = 5;
const MAX_ROW_COUNT: usize = 100;

pub fn build_heat_map(matrix: &Matrix, scenario_count: usize) -> Chart {
    let Matrix { metric, cells, .. } = matrix;
    let mut row_format = LabelFormat::from_runs(cells.iter().map(|cell| cell.run));
    let column_axis = select_column_axis(cells, &row_format.axes);
    row_format.axes.retain(|axis| Some(*axis) != column_axis);
    let column_values = collect_values(cells, column_axis);

    let means = || cells.iter().filter_map(|cell| metric.compute_mean(cell));
    let min_mean = means().fold(f64::INFINITY, f64::min);
    let max_mean = means().fold(0.0, f64::max);
    let build_cell = |cell: &GroupMetrics| {
        let mean = metric.compute_mean(cell);
        let position = mean.map_or(1.0, |mean| {
            let position = compute_log_position(mean, min_mean, max_mean);
            if metric.is_higher_better() { 1.0 - position } else { position }
        });
        let text = mean.map_or("none".to_owned(), |mean| metric.format_value(mean));
        HeatMapCell { text, status: cell.status, relative_position: position }
    };
    let by_row = group_by(cells, |cell| row_format.format_label(cell.run));
    let build_row = |(label, cells): (&String, &Vec<&GroupMetrics>)| {
        let find_cell = |value| cells.iter().find(|cell| get_value(cell, column_axis) == value);
        let cells = column_values.iter().map(|value| Some(build_cell(find_cell(*value)?)));
        HeatMapRow { label: label.clone(), cells: cells.collect() }
    };
    let heat_map = HeatMap {
        column_axis: column_axis.map(|axis| get_axis_name(axis)).unwrap_or_default().to_owned(),
        column_labels: column_values.iter().map(|value| (*value).to_owned()).collect(),
        rows: by_row.iter().take(MAX_ROW_COUNT).map(build_row).collect(),
    };

    let direction = if metric.is_higher_better() { "higher" } else { "lower" };
    let title = format!("{} by cell ({direction} is better)", metric.format_name());
    let mut notes = vec![matrix.format_scope(scenario_count)];
    if let RankedMetric::Threshold(ranked) = metric {
        notes.push(format!("Threshold: {}", ranked.result.rule));
    }
    if by_row.len() > MAX_ROW_COUNT {
        notes.push(format!("The first {MAX_ROW_COUNT} of {} rows.", by_row.len()));
    }
    notes.retain(|note| !note.is_empty());
    Chart::new("matrix", &title, ChartData::HeatMap(heat_map)).with_notes(notes)
}

/// Selects the axis with the most values among those that fit, so that there are few rows.
fn select_column_axis<'a>(cells: &[GroupMetrics], axes: &[&'a String]) -> Option<&'a String> {
    let count_values = |axis: &&String| collect_values(cells, Some(axis)).len();
    axes.iter()
        .copied()
        .filter(|axis| count_values(axis) <= MAX_COLUMN_COUNT)
        .max_by_key(count_values)
}

fn collect_values<'a>(cells: &[GroupMetrics<'a>], axis: Option<&String>) -> IndexSet<&'a str> {
    collect_distinct(cells.iter().map(|cell| get_value(cell, axis)))
}

fn get_value<'a>(cell: &GroupMetrics<'a>, axis: Option<&String>) -> &'a str {
    axis.and_then(|axis| cell.run.variant.get(axis)).map_or("", String::as_str)
}

/// Returns 0 for `min` and 1 for `max`. The scale is logarithmic, because one overloaded cell can
/// be a hundred times worse than the rest.
fn compute_log_position(value: f64, min: f64, max: f64) -> f64 {
    let range = max.ln_1p() - min.ln_1p();
    if range > 0.0 { (value.ln_1p() - min.ln_1p()) / range } else { 0.0 }
}
