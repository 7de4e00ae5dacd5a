//! The charts of capacity searches.

use super::chart::{AxisSpec, Bar, COLOR_COUNT, Chart, ChartData, Point, Series, Stroke};
use crate::{
    outcome::{Capacity, Percentiles, Trial},
    report::content::capacity::format_labels,
};

pub fn build_charts(searches: &[Capacity]) -> Vec<Chart> {
    let Some(first) = searches.first() else { return Vec::new() };
    let (title, x_label) = match first.minimized_name() {
        None => ("Latency against throughput", "messages per second achieved"),
        Some("clients") => ("Latency against clients", "clients"),
        Some(_) => ("Latency against concurrency", "handlers in each client"),
    };
    let axes = (AxisSpec::new_linear(x_label), AxisSpec::LATENCY);
    let build_chart =
        |title: &str, series| Chart::from_series("capacity", title, axes, series, Vec::new());
    if let [search] = searches {
        return Vec::from_iter(build_chart(title, build_trial_series(search)));
    }
    let labels = format_labels(searches);
    let build_series = |(index, search): (usize, &Capacity)| {
        // A failed trial's achieved rate can be below that of a passing one, but values are ordered.
        let trials =
            search.trials.iter().filter(|trial| trial.value.is_some() || has_passed(trial));
        let points = collect_points(trials, |latency| latency.p99);
        Series::new(&labels[index], index, Stroke::SolidWithMarkers, points)
    };
    let series = searches.iter().take(COLOR_COUNT).enumerate().map(build_series).collect();
    let selection = if first.minimized_key.is_some() { "all" } else { "passing" };
    let mut title = format!("{title}: p99 of {selection} trials");
    if searches.len() > COLOR_COUNT {
        title += &format!(", first {COLOR_COUNT} of {} searches", searches.len());
    }
    build_rate_chart(searches, &labels).into_iter().chain(build_chart(&title, series)).collect()
}

fn build_trial_series(search: &Capacity) -> Vec<Series> {
    let (passed, failed): (Vec<&Trial>, Vec<&Trial>) = search.trials.iter().partition(has_passed);
    let passed_p99 = collect_points(passed.iter().copied(), |latency| latency.p99);
    let passed_p50 = collect_points(passed, |latency| latency.p50);
    let failed_p99 = collect_points(failed, |latency| latency.p99);
    vec![
        Series::new("p99", 0, Stroke::SolidWithMarkers, passed_p99),
        Series::new("p50", 2, Stroke::SolidWithMarkers, passed_p50),
        Series::new("p99 of failed trials", 1, Stroke::Crosses, failed_p99),
    ]
}

fn has_passed(trial: &&Trial) -> bool {
    trial.failure_reason.is_none()
}

/// Returns the points in ascending order of the minimized value, or of the achieved rate.
fn collect_points<'a>(
    trials: impl IntoIterator<Item = &'a Trial>,
    select_latency: fn(&Percentiles) -> f64,
) -> Vec<Point> {
    let measured = trials.into_iter().filter(|trial| trial.latency_ms.max > 0.0);
    let to_point = |trial: &Trial| {
        let x = trial.value.map_or(trial.achieved_rate, |value| value as f64);
        (x, select_latency(&trial.latency_ms))
    };
    let mut points: Vec<_> = measured.map(to_point).collect();
    points.sort_by(|left, right| left.0.total_cmp(&right.0));
    points
}

/// Draws a bar for each confirmed rate, unless the searches minimize a setting.
fn build_rate_chart(searches: &[Capacity], labels: &[String]) -> Option<Chart> {
    let has_rate =
        |(_, search): &(usize, &Capacity)| search.is_confirmed() && search.minimized_key.is_none();
    let build_bar = |(index, search): (usize, &Capacity)| Bar {
        label: labels[index].clone(),
        color_index: index % COLOR_COUNT,
        stroke: Stroke::Solid,
        messages_per_second: search.rate,
    };
    let bars: Vec<_> = searches.iter().enumerate().filter(has_rate).map(build_bar).collect();
    // The table lists more searches than a chart can.
    let is_readable = (2..=2 * COLOR_COUNT).contains(&bars.len());
    is_readable.then(|| Chart::new("capacities", "Highest confirmed rate", ChartData::Bars(bars)))
}
