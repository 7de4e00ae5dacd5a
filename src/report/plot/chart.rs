//! The data model of a chart.

use super::axis::Scale;
use crate::{outcome::Latency, report::status::Status};

/// The number of distinguishable series colors.
pub const COLOR_COUNT: usize = 7;

/// A longer series is downsampled to this many points.
const MAX_POINT_COUNT: usize = 300;

pub type Point = (f64, f64);

pub struct Chart {
    pub file_stem: String,
    pub title: String,
    /// Short lines below the title, which give the chart's scope and state what it omits.
    pub notes: Vec<String>,
    pub data: ChartData,
}

pub enum ChartData {
    Lines(LineChart),
    Bars(Vec<Bar>),
    HeatMap(HeatMap),
}

pub struct HeatMap {
    /// The name of the axis that the columns sweep.
    pub column_axis: String,
    pub column_labels: Vec<String>,
    pub rows: Vec<HeatMapRow>,
}

pub struct HeatMapRow {
    pub label: String,
    /// One for each column. `None` if that combination was not run.
    pub cells: Vec<Option<HeatMapCell>>,
}

pub struct HeatMapCell {
    pub text: String,
    pub status: Status,
    /// From 0 for the best value in the heat map to 1 for the worst.
    pub relative_position: f64,
}

pub struct Bar {
    pub label: String,
    pub color_index: usize,
    pub stroke: Stroke,
    pub messages_per_second: f64,
}

pub struct LineChart {
    pub x: AxisSpec,
    pub y: AxisSpec,
    pub series: Vec<Series>,
    pub bands: Vec<Band>,
    /// Higher values are drawn at the top edge, and do not extend the y axis.
    pub y_limit: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct AxisSpec {
    pub scale: Scale,
    pub label: &'static str,
}

impl AxisSpec {
    pub const TIME: Self =
        Self { scale: Scale::Seconds, label: "time from the start of publishing" };
    pub const RATE: Self = Self::new_linear("messages per second");
    pub const LATENCY: Self = Self { scale: Scale::LogMillis, label: "latency (log scale)" };
    pub const AGE: Self = Self { scale: Scale::Millis, label: "age" };
    pub const PERCENTILE: Self = Self { scale: Scale::Nines, label: "percentile" };

    pub const fn new_linear(label: &'static str) -> Self {
        Self { scale: Scale::Linear, label }
    }
}

pub struct Series {
    pub label: String,
    pub color_index: usize,
    pub stroke: Stroke,
    /// The contiguous parts of the line. No segment is empty.
    pub segments: Vec<Vec<Point>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stroke {
    Solid,
    Dashed,
    SolidWithMarkers,
    /// A cross at each point, with no line.
    Crosses,
    /// A dotted line at a threshold's bound, with a marker at its last point.
    Threshold,
}

/// A shaded time interval.
#[derive(Clone)]
pub struct Band {
    pub label: String,
    pub start_seconds: f64,
    pub end_seconds: f64,
    pub kind: BandKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BandKind {
    /// The warm-up or the drain.
    Phase,
    /// A named stage. Adjacent stages have different shades.
    Stage {
        is_odd: bool,
    },
    Fault,
}

impl Chart {
    pub fn new(file_stem: &str, title: &str, data: ChartData) -> Self {
        Self { file_stem: file_stem.to_owned(), title: title.to_owned(), notes: Vec::new(), data }
    }

    /// Returns `None` if no series has any points.
    pub fn from_series(
        file_stem: &str,
        title: &str,
        (x, y): (AxisSpec, AxisSpec),
        mut series: Vec<Series>,
        bands: Vec<Band>,
    ) -> Option<Self> {
        series.retain(|series| !series.segments.is_empty());
        if series.iter().all(|series| series.stroke == Stroke::Threshold) {
            return None;
        }
        let lines = LineChart { x, y, series, bands, y_limit: None };
        Some(Self::new(file_stem, title, ChartData::Lines(lines)))
    }

    pub fn with_notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }

    /// Ends the y axis below a short spike that would otherwise flatten every line. Values up to
    /// `min_visible_value` always remain visible.
    pub fn with_spikes_clipped(mut self, min_visible_value: f64) -> Self {
        let ChartData::Lines(lines) = &mut self.data else { return self };
        let sustained_values = lines.series.iter().map(|series| series.compute_quantile(0.8));
        let y_limit = 1.5 * sustained_values.fold(min_visible_value, f64::max);
        let peak = lines.series.iter().map(Series::max_value).fold(0.0, f64::max);
        if y_limit > 0.0 && peak > 1.5 * y_limit {
            lines.y_limit = Some(y_limit);
            let peak = lines.y.scale.format_value(peak);
            self.notes.push(format!("▲ marks values above the axis, up to {peak}."));
        }
        self
    }
}

impl Series {
    /// A non-finite point, such as the latency of an interval with no samples, ends a segment.
    pub fn new(
        label: impl Into<String>,
        color_index: usize,
        stroke: Stroke,
        points: impl IntoIterator<Item = Point>,
    ) -> Self {
        let is_gap = |(x, y): &Point| !(x.is_finite() && y.is_finite());
        let mut points: Vec<_> = points.into_iter().collect();
        if points.len() > MAX_POINT_COUNT {
            points.retain(|point| !is_gap(point));
        }
        let points = downsample_points(points);
        let segments = points.split(is_gap).filter(|segment| !segment.is_empty()).map(Vec::from);
        Self { label: label.into(), color_index, stroke, segments: segments.collect() }
    }

    pub fn points(&self) -> impl Iterator<Item = Point> + Clone {
        self.segments.iter().flatten().copied()
    }

    pub fn max_value(&self) -> f64 {
        self.points().map(|(_, y)| y).fold(0.0, f64::max)
    }

    fn compute_quantile(&self, quantile: f64) -> f64 {
        let mut values: Vec<_> = self.points().map(|(_, y)| y).collect();
        values.sort_by(f64::total_cmp);
        let index = quantile * values.len().saturating_sub(1) as f64;
        values.get(index as usize).copied().unwrap_or_default()
    }
}

/// Keeps the minimum and maximum of each bucket, so that stalls and spikes remain visible.
fn downsample_points(points: Vec<Point>) -> Vec<Point> {
    if points.len() <= MAX_POINT_COUNT {
        return points;
    }
    let find_extremes = |bucket: &[Point]| {
        let compare_y = |left: &&Point, right: &&Point| left.1.total_cmp(&right.1);
        let min = *bucket.iter().min_by(compare_y)?;
        let max = *bucket.iter().max_by(compare_y)?;
        Some(if min.0 < max.0 { [min, max] } else { [max, min] })
    };
    let bucket_size = points.len().div_ceil(MAX_POINT_COUNT / 2);
    points.chunks(bucket_size).filter_map(find_extremes).flatten().collect()
}

/// Returns `(nines, milliseconds)` points up to the highest percentile that the samples resolve.
pub fn compute_percentile_curve(latency: &Latency) -> Vec<Point> {
    // All curves have their points at the same percentiles, so that a tooltip can list them.
    const STEPS_PER_NINE: f64 = 20.0;
    let Some(histogram) = latency.decode_histogram() else { return Vec::new() };
    let max_nines = (histogram.len() as f64).log10().clamp(0.3, 6.0);
    let step_count = (max_nines * STEPS_PER_NINE).ceil() as u32;
    let compute_point = |step| {
        let nines = f64::from(step) / STEPS_PER_NINE;
        // The last point is the maximum, regardless of the sample count.
        let quantile = if step == step_count { 1.0 } else { 1.0 - 10_f64.powf(-nines) };
        (nines, histogram.value_at_quantile(quantile) as f64 / 1000.0)
    };
    (1..=step_count).map(compute_point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn non_finite_point_splits_series_into_segments() {
        let points = [(1.0, 5.0), (2.0, 6.0), (3.0, f64::NAN), (4.0, 9.0)];
        assert_eq!(
            Series::new("", 0, Stroke::Solid, points).segments,
            [&points[..2], &points[3..]]
        );
    }

    #[test]
    fn downsampling_preserves_minimum_and_maximum() {
        let mut points: Vec<Point> = (0..100_000).map(|x| (x.into(), 5.0)).collect();
        points[777].1 = 900.0;
        points[54_321].1 = 0.0;
        let downsampled = downsample_points(points);
        assert!(downsampled.len() <= MAX_POINT_COUNT);
        assert!(downsampled.is_sorted_by_key(|point| point.0));
        assert!(downsampled.contains(&(777.0, 900.0)) && downsampled.contains(&(54_321.0, 0.0)));
    }
}
