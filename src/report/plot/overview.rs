//! The charts that combine several runs.

use super::{
    bands::build_shared_bands,
    chart::{
        AxisSpec, Bar, COLOR_COUNT, Chart, ChartData, Point, Series, Stroke,
        compute_percentile_curve,
    },
    heat_map::build_heat_map,
    single_run::{compute_delivery_rate, select_backlog_axis, sum_by_time},
    threshold_lines::{LatencyThreshold, list_latency_thresholds},
};
use crate::{
    outcome::Latency,
    report::{
        collections::{collect_distinct, group_by},
        content::{comparable_sets::GroupMetrics, matrix::ComparisonLayout, ranking::RankedMetric},
        format::format_millis,
        run_groups::{LabelFormat, RunGroup},
        statistics::compute_geometric_mean,
        thresholds::ThresholdOwner,
    },
};

const MAX_SET_COUNT: usize = 12;
/// Each color is used for one solid and one dashed line.
const MAX_SERIES_COUNT: usize = 2 * COLOR_COUNT;
/// The palette's gray.
const THRESHOLD_COLOR_INDEX: usize = COLOR_COUNT - 1;

#[derive(Default)]
pub struct ComparisonCharts {
    /// The charts that show the conclusion, and so precede the tables.
    pub leading: Vec<Chart>,
    pub others: Vec<Chart>,
}

/// Builds a heat map for each matrix, and the line charts of each comparable set.
pub fn build_comparison_charts(groups: &[RunGroup]) -> ComparisonCharts {
    let layout = ComparisonLayout::new(groups);
    let scenario_count = layout.scenario_count;
    let mut charts = ComparisonCharts::default();
    charts
        .leading
        .extend(layout.matrices.iter().map(|matrix| build_heat_map(matrix, scenario_count)));
    let sets: Vec<_> =
        layout.iter_all_sets().filter(|set| scenario_count == 1 || set.len() > 1).collect();
    for set in sets.iter().take(MAX_SET_COUNT) {
        let plotter = SetPlotter::new(set, scenario_count);
        match RankedMetric::from_set(set) {
            RankedMetric::Throughput => charts.others.extend(plotter.build_throughput_charts()),
            // Among several subscriptions, the recovery of one is not the main conclusion.
            RankedMetric::BacklogRecovery
                if set[0].subscription_name.is_some() && sets.len() > 1 =>
            {
                charts.others.extend(plotter.build_burst_charts());
            }
            RankedMetric::BacklogRecovery => charts.leading.extend(plotter.build_burst_charts()),
            _ => {}
        }
        charts.others.extend(plotter.build_percentile_chart());
    }
    if sets.len() > MAX_SET_COUNT
        && let Some(last) = charts.others.last_mut()
    {
        last.notes
            .push(format!("The first {MAX_SET_COUNT} of {} comparisons are plotted.", sets.len()));
    }
    let all_charts = charts.leading.iter_mut().chain(&mut charts.others);
    for same_stem in group_by(all_charts, |chart| chart.file_stem.clone()).into_values() {
        for (number, chart) in (1..).zip(same_stem).skip(1) {
            chart.file_stem += &format!("-{number}");
        }
    }
    charts
}

/// Builds the charts of one comparable set, with one series for each run group.
struct SetPlotter<'a> {
    set: &'a [GroupMetrics<'a>],
    groups: Vec<StyledGroup<'a>>,
    /// Identifies the scenario and the subscription, and ends with a separator unless it is empty.
    title_prefix: String,
}

impl<'a> SetPlotter<'a> {
    fn new(set: &'a [GroupMetrics<'a>], scenario_count: usize) -> Self {
        let scope = set[0].list_scope_names(scenario_count).join(", ");
        let title_prefix = if scope.is_empty() { scope } else { scope + ": " };
        Self { set, groups: assign_styles(set), title_prefix }
    }

    fn build_series(&self, compute_points: fn(&GroupMetrics) -> Vec<Point>) -> Vec<Series> {
        let build_one = |group: &StyledGroup| {
            Series::new(
                &group.label,
                group.color_index,
                group.stroke,
                compute_points(group.metrics),
            )
        };
        self.groups.iter().map(build_one).collect()
    }

    fn add_scope(&self, mut chart: Chart) -> Chart {
        chart.title.insert_str(0, &self.title_prefix);
        let total_count = self.set.len();
        chart.with_notes(
            (total_count > MAX_SERIES_COUNT)
                .then(|| format!("The first {MAX_SERIES_COUNT} of {total_count} run groups.")),
        )
    }

    /// A time chart shows one repeat, because the timelines of repeats are not aligned.
    fn build_time_chart(
        &self,
        file_stem: &str,
        title: &str,
        y_axis: AxisSpec,
        series: Vec<Series>,
    ) -> Option<Chart> {
        let bands = build_shared_bands(self.set[0].run);
        let chart = Chart::from_series(file_stem, title, (AxisSpec::TIME, y_axis), series, bands)?;
        let has_repeats = self.set.iter().any(|metrics| metrics.group.runs.len() > 1);
        Some(
            self.add_scope(chart)
                .with_notes(has_repeats.then(|| "Each line is one repeat.".into())),
        )
    }

    /// Lists the distinct thresholds on the plotted latency.
    fn list_thresholds(&self) -> Vec<LatencyThreshold<'a>> {
        let GroupMetrics { subscription_name, end_event, .. } = self.set[0];
        let is_plotted = |threshold: &LatencyThreshold| match subscription_name {
            Some(name) => threshold.owner() == ThresholdOwner::Subscription(name),
            None => true,
        };
        let thresholds = (self.set.iter())
            .flat_map(|metrics| list_latency_thresholds(metrics.run))
            .filter(|threshold| is_plotted(threshold) && threshold.applies_to(end_event));
        group_by(thresholds, LatencyThreshold::format_label)
            .into_values()
            .map(|same| same[0])
            .collect()
    }

    fn build_percentile_chart(&self) -> Option<Chart> {
        let first = &self.set[0];
        let mut series = self.build_series(|metrics| {
            compute_percentile_curve(&Latency::merge_all(&metrics.latencies))
        });
        for threshold in self.list_thresholds() {
            series.extend(threshold.to_percentile_series(THRESHOLD_COLOR_INDEX));
        }
        let title = format!("Latency until {} at {}", first.end_event.label(), first.format_load());
        let axes = (AxisSpec::PERCENTILE, AxisSpec::LATENCY);
        Some(self.add_scope(Chart::from_series("latency", &title, axes, series, Vec::new())?))
    }

    fn build_throughput_charts(&self) -> impl Iterator<Item = Chart> {
        let bars: Vec<_> = self.groups.iter().filter_map(StyledGroup::to_bar).collect();
        let title = format!("Messages {} per second at saturation", self.set[0].end_event.label());
        let bar_chart = (bars.len() > 1)
            .then(|| self.add_scope(Chart::new("throughput", &title, ChartData::Bars(bars))));
        let line_chart = self.build_time_chart(
            "throughput-over-time",
            "Throughput over time at saturation",
            AxisSpec::RATE,
            self.build_series(compute_throughput_points),
        );
        bar_chart.into_iter().chain(line_chart.map(|chart| chart.with_spikes_clipped(0.0)))
    }

    fn build_burst_charts(&self) -> impl Iterator<Item = Chart> {
        let mut backlogs = self.build_series(compute_backlog_points);
        for (series, group) in backlogs.iter_mut().zip(&self.groups) {
            series.label += &match RankedMetric::BacklogRecovery.compute_mean(group.metrics) {
                Some(0.0) => ": no backlog".to_owned(),
                Some(millis) => format!(": recovers in {}", format_millis(millis)),
                None => ": does not recover".to_owned(),
            };
        }
        let mut latencies = self.build_series(compute_p99_points);
        for threshold in self.list_thresholds() {
            latencies.extend(threshold.to_time_series(THRESHOLD_COLOR_INDEX));
        }
        let latency_title = format!("p99 latency until {}", self.set[0].end_event.label());
        let charts = [
            self.build_time_chart("backlog", "Backlog", select_backlog_axis(&backlogs), backlogs),
            self.build_time_chart(
                "latency-over-time",
                &latency_title,
                AxisSpec::LATENCY,
                latencies,
            ),
        ];
        charts.into_iter().flatten()
    }
}

/// Omits the drain, because one group's long drain would compress the time axis for all groups.
fn compute_throughput_points(metrics: &GroupMetrics) -> Vec<Point> {
    let end_seconds = metrics.run.phases.map_or(f64::INFINITY, |phases| phases.publishing_end);
    let rates = metrics
        .subscriptions()
        .flat_map(|subscription| &subscription.timeline)
        .filter(|point| point.at <= end_seconds)
        .filter_map(|point| Some((point.at, compute_delivery_rate(point, metrics.end_event)?)));
    sum_by_time(rates).collect()
}

fn compute_backlog_points(metrics: &GroupMetrics) -> Vec<Point> {
    let points = metrics.subscriptions().flat_map(|subscription| &subscription.timeline);
    sum_by_time(points.map(|point| (point.at, point.backlog as f64))).collect()
}

/// Returns the highest p99 of any subscription in each interval, or NaN if there are no samples.
fn compute_p99_points(metrics: &GroupMetrics) -> Vec<Point> {
    let points = metrics.subscriptions().flat_map(|subscription| &subscription.timeline);
    let by_time = group_by(points, |point| (point.at * 1000.0).round() as u64);
    let intervals = by_time.sorted_by(|left, _, right, _| left.cmp(right)).map(|(_, points)| {
        let latencies = points.iter().filter_map(|point| {
            metrics.end_event.select_interval_latency(point).measured_percentiles()
        });
        (points[0].at, latencies.map(|latency| latency.p99).fold(f64::NAN, f64::max))
    });
    intervals.collect()
}

struct StyledGroup<'a> {
    metrics: &'a GroupMetrics<'a>,
    label: String,
    color_index: usize,
    stroke: Stroke,
}

impl StyledGroup<'_> {
    fn to_bar(&self) -> Option<Bar> {
        Some(Bar {
            label: self.label.clone(),
            color_index: self.color_index,
            stroke: self.stroke,
            messages_per_second: compute_geometric_mean(&self.metrics.rates)?,
        })
    }
}

/// Assigns a unique color and stroke to as many groups as possible. With two targets, a variant
/// has the same color on both, and the second target is dashed.
fn assign_styles<'a>(set: &'a [GroupMetrics]) -> Vec<StyledGroup<'a>> {
    let mut label_format = LabelFormat::from_runs(set.iter().map(|metrics| metrics.run));
    label_format.includes_target |= set.len() == 1;
    let target_count = collect_distinct(set.iter().map(|metrics| &metrics.run.target)).len();
    let is_paired = target_count == 2 && (3..=MAX_SERIES_COUNT).contains(&set.len());
    let solid_count = if is_paired { set.len().div_ceil(2) } else { COLOR_COUNT };
    let assign_style = |(index, metrics): (usize, &'a GroupMetrics)| StyledGroup {
        metrics,
        label: label_format.format_label(metrics.run),
        color_index: index % solid_count,
        stroke: if index < solid_count { Stroke::Solid } else { Stroke::Dashed },
    };
    set.iter().take(MAX_SERIES_COUNT).enumerate().map(assign_style).collect()
}
