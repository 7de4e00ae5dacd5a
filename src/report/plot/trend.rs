//! The charts of the trends in a joined result.

use super::{
    axis::Scale,
    chart::{AxisSpec, Band, BandKind, COLOR_COUNT, Chart, Series, Stroke},
};
use crate::{
    outcome::{Trend, TrendValue, Unit},
    report::{
        collections::group_by,
        content::trend::{LabeledTrend, format_point_name, select_metrics, select_trends},
    },
};

const MAX_PLOTTED_TREND_COUNT: usize = 6;
const RESULT_AXIS: AxisSpec = AxisSpec { scale: Scale::Ordinal, label: "result, oldest first" };

/// Builds one chart for each trend and unit. Charts with a step change come first.
pub fn build_charts(trends: &[Trend]) -> Vec<Chart> {
    let trends = select_trends(trends);
    let mut charts = Vec::new();
    for (trend_number, trend) in (1..).zip(&trends).take(MAX_PLOTTED_TREND_COUNT) {
        let metrics_by_unit =
            group_by(select_metrics(trend.trend), |metric| get_quantity(metric.unit).0);
        for metrics in metrics_by_unit.values() {
            charts.extend(build_chart(trend, trend_number, metrics));
        }
    }
    if trends.len() > MAX_PLOTTED_TREND_COUNT
        && let Some(last) = charts.pop()
    {
        let omitted_count = trends.len() - MAX_PLOTTED_TREND_COUNT;
        charts.push(last.with_notes([format!("trend.csv has {omitted_count} more trends.")]));
    }
    charts
}

fn get_quantity(unit: Unit) -> (&'static str, AxisSpec) {
    match unit {
        Unit::Millis => ("latency", AxisSpec::LATENCY),
        Unit::PerSecond => ("throughput", AxisSpec::RATE),
        _ => ("value", AxisSpec::new_linear("value")),
    }
}

fn build_chart(
    labeled: &LabeledTrend,
    trend_number: usize,
    metrics: &[&TrendValue],
) -> Option<Chart> {
    let points = || (1..).map(f64::from).zip(&labeled.trend.points);
    let (quantity, y_axis) = get_quantity(metrics.first()?.unit);
    let build_series = |(color_index, metric): (usize, &&TrendValue)| {
        let values = points()
            .map(|(x, point)| (x, point.find_value(metric).map_or(f64::NAN, |value| value.median)));
        Series::new(metric.title(), color_index, Stroke::SolidWithMarkers, values)
    };
    let series = metrics.iter().take(COLOR_COUNT).enumerate().map(build_series).collect();
    let mut bands = Vec::new();
    let mut previous_digest = None;
    for (x, point) in points() {
        let has_step = metrics
            .iter()
            .any(|metric| point.find_value(metric).is_some_and(|value| value.step.is_some()));
        let has_new_settings = previous_digest
            .replace(&point.plan_digest)
            .is_some_and(|digest| *digest != point.plan_digest);
        let (label, kind) = if has_step {
            (format!("step change: {}", format_point_name(point)), BandKind::Fault)
        } else if has_new_settings {
            ("settings changed".to_owned(), BandKind::Phase)
        } else {
            continue;
        };
        bands.push(Band { label, start_seconds: x - 0.25, end_seconds: x + 0.25, kind });
    }
    let file_stem = format!("trend-{trend_number}-{quantity}");
    let title = labeled.prepend_label(&format!("Trend of {quantity}"));
    let chart = Chart::from_series(&file_stem, &title, (RESULT_AXIS, y_axis), series, bands)?;
    let note = (metrics.len() > COLOR_COUNT)
        .then(|| format!("{COLOR_COUNT} of {} metrics; trend.csv has all.", metrics.len()));
    Some(chart.with_notes(note))
}
