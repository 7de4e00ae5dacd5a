//! The tables of the metrics of several variants, targets or scenarios, and their footnotes.

use std::cmp::Reverse;

use super::{
    comparable_sets::GroupMetrics,
    consumer_settings::compare_consumer_settings,
    matrix::{ComparisonLayout, Matrix},
    ranking::RankedMetric,
    single_run::{SATURATION_NOTE, format_client_percentages},
};
use crate::{
    outcome::{Percentiles, Verdict},
    report::{
        collections::collect_distinct,
        document::{Block, Detail, Line, Style, TableBuilder},
        format::{
            format_count_with_noun, format_millis, format_number, format_percent, format_rate,
            truncate_name,
        },
        run_groups::{LabelFormat, get_axis_name},
        run_metrics::LatencyEndEvent,
        statistics::{compute_geometric_mean, compute_relative_deviation},
    },
};

type SelectPercentile = fn(Percentiles) -> f64;

const NO_REPEATS_NOTE: &str = "Without repeats the variance is unknown, so only a large \
    difference counts as more than a tie. Use `--repeat 5` to detect a small one.";

pub fn build_comparison_tables(layout: &ComparisonLayout, detail: Detail) -> Vec<Block> {
    let max_row_count = detail.select_value(30, 300);
    let mut blocks = Vec::new();
    for matrix in &layout.matrices {
        let caption = format_matrix_caption(matrix, layout.scenario_count);
        blocks.push(Block::Text(Style::Dim.apply_to(caption)));
        let rows = select_matrix_rows(matrix, max_row_count);
        blocks.extend(build_table(&rows, Some(matrix.metric), max_row_count));
    }
    let mut rows: Vec<_> = layout.sets.iter().flatten().collect();
    if rows.len() > max_row_count {
        rows.sort_by_key(|row| Reverse(row.status));
    }
    blocks.extend(build_table(&rows, None, max_row_count));

    rows.extend(layout.matrices.iter().flat_map(|matrix| &matrix.cells));
    blocks.extend(list_footnotes(&rows).into_iter().map(Block::from_dim_text));
    blocks.extend(build_ranking_notes(layout));
    blocks
}

/// Returns the ranked cells. If they exceed `max_row_count`, the worst passing cells are moved to
/// the end, so that up to half of the rows remain for the cells that did not pass.
fn select_matrix_rows<'m, 'a>(
    matrix: &'m Matrix<'a>,
    max_row_count: usize,
) -> Vec<&'m GroupMetrics<'a>> {
    let mut rows = matrix.rank_cells();
    let passing_count = rows.iter().filter(|row| row.status.is_passing()).count();
    let reserved_count = (rows.len() - passing_count).min(max_row_count / 2);
    let shown_count = passing_count.min(max_row_count - reserved_count);
    rows[shown_count..].rotate_left(passing_count - shown_count);
    rows
}

fn format_matrix_caption(matrix: &Matrix, scenario_count: usize) -> String {
    let scope = matrix.format_scope(scenario_count);
    let scope = if scope.is_empty() { scope } else { format!(" ({scope})") };
    format!("Ranked by {}, with passing cells first{scope}:", matrix.metric.format_name())
}

/// Builds the notes on how far the rankings can be trusted.
fn build_ranking_notes(layout: &ComparisonLayout) -> Vec<Block> {
    let matrices = layout.matrices.iter().map(|matrix| &matrix.cells[..]);
    let sets: Vec<_> =
        matrices.chain(layout.sets.iter().map(Vec::as_slice)).filter(|set| set.len() > 1).collect();
    let sentences = compare_consumer_settings(&sets, layout.scenario_count);
    let mut blocks: Vec<_> = sentences.into_iter().map(Block::from_text).collect();
    if sets.into_iter().flatten().any(|metrics| metrics.group.runs.len() == 1) {
        blocks.push(Block::Text(Style::Dim.apply_with_inline_code(NO_REPEATS_NOTE)));
    }
    blocks
}

fn build_table<'a>(
    rows: &[&GroupMetrics<'a>],
    ranked_metric: Option<RankedMetric<'a>>,
    max_row_count: usize,
) -> Vec<Block> {
    let label_format = LabelFormat::from_runs(rows.iter().map(|row| row.run));
    let format_name =
        |name: Option<&String>| name.map(|name| truncate_name(name)).unwrap_or_default();
    let mut table =
        TableBuilder::new(rows, max_row_count).label_column("", |row| row.status.to_line());
    if label_format.includes_scenario {
        table = table.label_column("scenario", |row| truncate_name(&row.run.scenario));
    }
    if ranked_metric.is_none() {
        table = table.label_column("subscription", |row| format_name(row.subscription_name));
    }
    if label_format.includes_target {
        table = table.label_column("target", |row| truncate_name(&row.run.target));
    }
    for axis in label_format.axes {
        table =
            table.axis_column(get_axis_name(axis), |row| format_name(row.run.variant.get(axis)));
    }
    let mut ranked_name = String::new();
    if let Some(metric @ RankedMetric::Threshold(_)) = ranked_metric {
        ranked_name = metric.format_name();
        table = table.number_column(&ranked_name, |row| {
            format_mean(&metric.collect_values(row), |value| metric.format_value(value))
        });
    }
    if rows.iter().any(|row| row.has_burst()) {
        table = table.number_column("recovery", |row| format_recovery(row));
    }
    table = table
        .number_column("requested", |row| match row.publishers().next() {
            Some(_) => row.requested_rate().map_or("max".to_owned(), format_rate),
            None => String::new(),
        })
        .number_column("published", |row| format_mean(&row.collect_published_rates(), format_rate))
        .number_column("delivered", |row| format_mean(&row.rates, format_rate));
    let percentiles: [(_, SelectPercentile); 2] =
        [("p50", |latency| latency.p50), ("p99", |latency| latency.p99)];
    for (heading, select) in percentiles {
        let is_ranked = |row: &&GroupMetrics| {
            ranked_name == format!("{}.{heading}", row.end_event.metric_prefix())
        };
        if !rows.iter().all(is_ranked) {
            table = table.number_column(heading, |row| format_latency(row, select));
        }
    }
    table
        .number_column("handlers busy", |row| {
            row.find_max(|result| result.handler_utilization)
                .map(format_percent)
                .unwrap_or_default()
        })
        .number_column("outstanding", |row| {
            row.peak_outstanding().map(format_number).unwrap_or_default()
        })
        .number_column("per client", |row| {
            row.subscriptions().find_map(format_client_percentages).unwrap_or_default()
        })
        .build()
}

/// For example `1,000/s ±2%`.
fn format_mean(values: &[f64], format_value: impl Fn(f64) -> String) -> Line {
    let mean = compute_geometric_mean(values).map(format_value);
    let deviation =
        compute_relative_deviation(values).map(|fraction| format!(" ±{:.0}%", 100.0 * fraction));
    Line::from(mean.unwrap_or_default()) + Style::Dim.apply_to(deviation.unwrap_or_default())
}

fn format_recovery(row: &GroupMetrics) -> Line {
    let times = row.collect_recovery_times();
    if times.is_empty() {
        let is_measurable = !row.is_saturated() && row.subscriptions().next().is_some();
        Style::from(Verdict::Warn).apply_to(if is_measurable { "never" } else { "" })
    } else if times.iter().all(|millis| *millis == 0.0) {
        Style::Dim.apply_to("no backlog")
    } else {
        format_mean(&times, format_millis)
    }
}

fn format_latency(row: &GroupMetrics, select: SelectPercentile) -> Line {
    let line = format_mean(&row.collect_percentile(select), format_millis);
    if row.is_saturated() && !line.is_empty() {
        Style::Dim.apply_to(format!("({})", line.text()))
    } else {
        line
    }
}

fn list_footnotes(rows: &[&GroupMetrics]) -> Vec<String> {
    let mut footnotes = Vec::new();
    if rows.iter().any(|row| !row.rates.is_empty()) {
        let has_end_event = |end_event| rows.iter().any(|row| row.end_event == end_event);
        let end = if !has_end_event(LatencyEndEvent::Handled) {
            "first receipt"
        } else if has_end_event(LatencyEndEvent::Received) {
            "handler completion, or to first receipt if there is no work"
        } else {
            "handler completion"
        };
        footnotes.push(format!(
            "Latency is from scheduled send time to {end}. Outstanding is the peak over all \
             clients together."
        ));
    }
    if rows.iter().any(|row| row.has_burst()) {
        footnotes.push(
            "Recovery is the time that a backlog took to clear once its cause had ended.".into(),
        );
    }
    if rows.iter().any(|row| row.subscriptions().count() > 1) {
        footnotes.push("A row with no subscription name aggregates all subscriptions.".to_owned());
    }
    footnotes.extend(describe_omitted_subscriptions(rows));
    if rows.iter().any(|row| row.is_saturated()) {
        footnotes.push(format!("In parentheses: {}", SATURATION_NOTE.to_lowercase()));
    }
    if rows.iter().any(|row| row.rates.len() > 1) {
        footnotes.push(
            "Values are geometric means of the repeats, ± one standard deviation.".to_owned(),
        );
    }
    footnotes
}

fn describe_omitted_subscriptions(rows: &[&GroupMetrics]) -> Option<String> {
    let shown = collect_distinct(rows.iter().map(|row| (&row.run.scenario, row.subscription_name)));
    let all = rows
        .iter()
        .flat_map(|row| row.run.subscriptions.keys().map(|name| (&row.run.scenario, Some(name))));
    let mut omitted = collect_distinct(all);
    omitted
        .retain(|key @ (scenario, _)| !shown.contains(key) && !shown.contains(&(*scenario, None)));
    (!omitted.is_empty()).then(|| {
        let count = format_count_with_noun(omitted.len() as u64, "other subscription");
        format!("The table omits {count}; subscriptions.csv has all of them.")
    })
}
