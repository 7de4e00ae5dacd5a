//! The table that compares targets by their start-up time, resource usage and publish latency.

use crate::{
    outcome::{Latency, Percentiles, Run, TargetUsage, Unit},
    report::{
        collections::{collect_distinct, group_by},
        document::{Block, Detail, Style, TableBuilder},
        format::{format_millis, format_quantity, truncate_name},
        run_groups::RunGroup,
        run_metrics::format_load,
        statistics::compute_geometric_mean,
        status::Status,
    },
};

const FOOTNOTE: &str = "Start-up is the time from launch to the first response. CPU is the mean, \
    where 100% is one core, and memory is the peak. Only a launched target has these three.";

/// The runs of one scenario on one target at one load.
struct TargetRow<'a> {
    runs: Vec<&'a Run>,
    publish_latency: Option<Percentiles>,
}

impl<'a> TargetRow<'a> {
    fn new(runs: Vec<&'a Run>) -> Self {
        let publishers = runs.iter().flat_map(|run| run.publishers.values());
        let latency = Latency::merge_all(publishers.map(|publisher| &publisher.latency_ms));
        Self { runs, publish_latency: latency.measured_percentiles() }
    }

    fn collect_usage(&self, read_metric: fn(&TargetUsage) -> Option<f64>) -> Vec<f64> {
        self.runs.iter().filter_map(|run| read_metric(run.target_usage.as_ref()?)).collect()
    }
}

/// Returns no blocks unless there are several targets.
pub fn build_target_table(groups: &[RunGroup], detail: Detail) -> Vec<Block> {
    let runs: Vec<_> = groups.iter().flat_map(|group| group.runs.iter().copied()).collect();
    if collect_distinct(runs.iter().map(|run| &run.target)).len() < 2 {
        return Vec::new();
    }
    let format_run_load =
        |run: &Run| if run.publishers.is_empty() { String::new() } else { format_load(run) };
    let by_load = group_by(runs.iter().copied(), |run| (&run.scenario, format_run_load(run)));
    let has_multiple_scenarios = by_load.keys().any(|(scenario, _)| **scenario != runs[0].scenario);
    let has_multiple_loads = by_load.keys().filter(|(_, load)| !load.is_empty()).count() > 1;
    let rows: Vec<_> = (by_load.into_values())
        .flat_map(|runs| group_by(runs, |run| &run.target).into_values().map(TargetRow::new))
        .collect();

    let mut table = TableBuilder::new(&rows, detail.select_value(16, 100))
        .label_column("", |row| {
            Status::find_worst(row.runs.iter().map(|run| Status::from_run(run))).to_line()
        })
        .label_column("target", |row| Style::Strong.apply_to(truncate_name(&row.runs[0].target)));
    if has_multiple_scenarios {
        table = table.label_column("scenario", |row| truncate_name(&row.runs[0].scenario));
    }
    if has_multiple_loads {
        table = table.number_column("load", |row| format_run_load(row.runs[0]));
    }
    let format_value = |value: Option<f64>, unit| {
        value.map(|value| format_quantity(value, unit)).unwrap_or_default()
    };
    let mut blocks = table
        .number_column("start-up", |row| {
            let times = row.collect_usage(|usage| usage.startup_ms);
            format_value(compute_geometric_mean(&times), Unit::Millis)
        })
        .number_column("CPU", |row| {
            let percentages = row.collect_usage(|usage| Some(usage.cpu_percent));
            let mean = percentages.iter().sum::<f64>() / percentages.len() as f64;
            format_value((!percentages.is_empty()).then_some(mean), Unit::Percent)
        })
        .number_column("memory", |row| {
            let peaks = row.collect_usage(|usage| Some(usage.peak_rss_bytes as f64));
            format_value(peaks.into_iter().reduce(f64::max), Unit::Bytes)
        })
        .number_column("publish p50", |row| {
            row.publish_latency.map(|latency| format_millis(latency.p50)).unwrap_or_default()
        })
        .number_column("publish p99", |row| {
            row.publish_latency.map(|latency| format_millis(latency.p99)).unwrap_or_default()
        })
        .build();
    if runs.iter().any(|run| run.target_usage.is_some()) {
        blocks.push(Block::from_dim_text(FOOTNOTE));
    }
    blocks
}
