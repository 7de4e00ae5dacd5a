//! Draws the axes, bands and series of a line chart.

use maud::{Markup, html};

use super::{
    CONTENT_WIDTH, DIM_TEXT_COLOR, GRID_COLOR, LINE_HEIGHT, MARGIN, PALETTE, Section, WIDTH,
    text::Label,
};
use crate::report::plot::{
    axis::Axis,
    chart::{Band, BandKind, LineChart, Point, Series, Stroke},
};

const LEFT: i32 = 164;
const RIGHT: i32 = WIDTH - 48;
const PLOT_HEIGHT: i32 = 380;
const X_AXIS_HEIGHT: i32 = 92;
/// Keeps an instantaneous fault visible.
const MIN_BAND_WIDTH: i32 = 6;
const MAX_BAND_LABEL_WIDTH: i32 = 440;
const MAX_BAND_LABEL_ROW_COUNT: usize = 3;

type Pixel = (i32, i32);

/// Converts values to pixels.
struct PlotArea {
    x_axis: Axis,
    y_axis: Axis,
}

impl PlotArea {
    fn new(chart: &LineChart) -> Self {
        let points = chart.series.iter().flat_map(Series::points);
        let phases = chart.bands.iter().filter(|band| band.kind == BandKind::Phase);
        let x_values = points.clone().map(|(x, _)| x).chain(phases.map(|band| band.end_seconds));
        let y_axis = match chart.y_limit {
            Some(y_limit) => Axis::from_values(chart.y.scale, [y_limit].into_iter(), 0.0),
            None => Axis::from_values(chart.y.scale, points.map(|(_, y)| y), 0.08),
        };
        Self { x_axis: Axis::from_values(chart.x.scale, x_values, 0.02), y_axis }
    }

    fn to_x(&self, value: f64) -> i32 {
        LEFT + (self.x_axis.to_fraction(value) * f64::from(RIGHT - LEFT)).round() as i32
    }

    fn to_y(&self, value: f64) -> i32 {
        PLOT_HEIGHT - (self.y_axis.to_fraction(value) * f64::from(PLOT_HEIGHT)).round() as i32
    }

    fn to_pixel(&self, (x, y): Point) -> Pixel {
        (self.to_x(x), self.to_y(y))
    }
}

pub fn draw_line_chart(chart: &LineChart) -> Section {
    let area = PlotArea::new(chart);
    let band_labels = draw_band_labels(&chart.bands, &area);
    let top = band_labels.height.max(LINE_HEIGHT / 3);
    let markup = html! {
        g.plot-area transform={ "translate(0 " (top) ")" } {
            (draw_axes(chart, &area))
            @for band in &chart.bands { (draw_band(band, &area)) }
            (band_labels.markup)
            // The first series is drawn last, so that it is on top.
            @for series in chart.series.iter().rev() { (draw_series(chart, series, &area)) }
        }
    };
    Section { markup, height: top + PLOT_HEIGHT + X_AXIS_HEIGHT }
}

fn draw_axes(chart: &LineChart, area: &PlotArea) -> Markup {
    let draw_text =
        |text: &str, x, y| Label::new(text, CONTENT_WIDTH).draw_at(x, y, DIM_TEXT_COLOR);
    let x_ticks = area.x_axis.list_ticks();
    let y_ticks = area.y_axis.list_ticks();
    html! {
        path fill="none" stroke=(GRID_COLOR) stroke-width="2" d={
            "M" (LEFT) " 0V" (PLOT_HEIGHT) "H" (RIGHT)
            @for tick in &x_ticks { "M" (area.to_x(*tick)) " 0V" (PLOT_HEIGHT + 6) }
            @for tick in &y_ticks { "M" (LEFT - 6) " " (area.to_y(*tick)) "H" (RIGHT) }
        } {}
        g text-anchor="end" {
            @for tick in y_ticks { (draw_text(&area.y_axis.format_tick(tick), LEFT - 12, area.to_y(tick))) }
        }
        g text-anchor="middle" {
            @for tick in x_ticks {
                (draw_text(&area.x_axis.format_tick(tick), area.to_x(tick), PLOT_HEIGHT + 26))
            }
            (draw_text(chart.x.label, (LEFT + RIGHT) / 2, PLOT_HEIGHT + 26 + LINE_HEIGHT))
            g transform="rotate(-90)" { (draw_text(chart.y.label, -PLOT_HEIGHT / 2, MARGIN + 8)) }
        }
    }
}

fn draw_band(band: &Band, area: &PlotArea) -> Markup {
    let left = area.to_x(band.start_seconds);
    let width = (area.to_x(band.end_seconds) - left).max(MIN_BAND_WIDTH);
    let (color, opacity) = match band.kind {
        BandKind::Phase => (PALETTE[6], 0.13),
        BandKind::Stage { is_odd } => (PALETTE[5], if is_odd { 0.24 } else { 0.09 }),
        BandKind::Fault => (PALETTE[4], 0.22),
    };
    html! {
        @if left < RIGHT {
            rect x=(left) width=(width) height=(PLOT_HEIGHT) fill=(color) opacity=(opacity) {}
        }
    }
}

/// Puts each label in the lowest row above the plot where it does not overlap another. The label of
/// a repeated fault is not moved to a higher row, because its first occurrence identifies it.
fn draw_band_labels(bands: &[Band], area: &PlotArea) -> Section {
    let mut row_ends: Vec<i32> = Vec::new();
    let mut labels = Vec::new();
    for (index, band) in bands.iter().enumerate() {
        let label = Label::new(&band.label, MAX_BAND_LABEL_WIDTH);
        let band_left = area.to_x(band.start_seconds);
        let left = band_left.min(WIDTH - label.width());
        let row_index = row_ends.iter().position(|end| left >= *end).unwrap_or(row_ends.len());
        let is_repeated = bands[..index].iter().any(|earlier| earlier.label == band.label);
        let max_row_count = if is_repeated { 1 } else { MAX_BAND_LABEL_ROW_COUNT };
        if band_left >= RIGHT || row_index >= max_row_count {
            continue;
        }
        row_ends.resize(row_ends.len().max(row_index + 1), 0);
        row_ends[row_index] = left + label.width() + 12;
        let y = -LINE_HEIGHT / 2 - LINE_HEIGHT * row_index as i32;
        labels.push(label.draw_at(left, y, DIM_TEXT_COLOR));
    }
    let markup = html! { @for label in labels { (label) } };
    Section { markup, height: LINE_HEIGHT * row_ends.len() as i32 }
}

fn draw_series(chart: &LineChart, series: &Series, area: &PlotArea) -> Markup {
    let color = PALETTE[series.color_index];
    let y_limit = chart.y_limit.unwrap_or(f64::INFINITY);
    html! {
        g.series data-points=(format_tooltip_data(chart, series, area)) {
            @for segment in &series.segments {
                @let pixels = Vec::from_iter(segment.iter().map(|point| area.to_pixel(*point)));
                (draw_segment(series, &pixels))
                // A very short segment would be invisible as a line, and can show late deliveries.
                @if segment.len() == 1 || (segment.len() <= 3 && series.segments.len() > 1) {
                    @if series.stroke != Stroke::Crosses { (draw_markers(&pixels, 5, color)) }
                }
            }
            @for (x, _) in series.points().filter(|(_, y)| *y > y_limit) {
                path d={ "M" (area.to_x(x)) " -10l11 20h-22z" } fill=(color) {}
            }
        }
    }
}

/// Formats each point as `X_PIXEL|Y_PIXEL|X_TEXT|Y_TEXT`, for `html_report.js`.
fn format_tooltip_data(chart: &LineChart, series: &Series, area: &PlotArea) -> String {
    if series.stroke == Stroke::Threshold {
        return String::new();
    }
    let format_point = |(x, y): Point| {
        let x_text = chart.x.scale.format_value(x);
        let y_text = chart.y.scale.format_value(y);
        format!("{}|{}|{x_text}|{y_text}", area.to_x(x), area.to_y(y))
    };
    series.points().map(format_point).collect::<Vec<_>>().join(";")
}

/// Draws a line through `pixels` in the style of `series`.
pub fn draw_segment(series: &Series, pixels: &[Pixel]) -> Markup {
    let color = PALETTE[series.color_index];
    let draw_line = |width: u32, dash_pattern: Option<&str>| {
        html! {
            polyline fill="none" stroke=(color) stroke-width=(width) stroke-dasharray=[dash_pattern]
                points={ @for (x, y) in pixels { (x) "," (y) " " } } {}
        }
    };
    html! {
        @match series.stroke {
            Stroke::Solid => (draw_line(4, None)),
            Stroke::Dashed => (draw_line(3, Some("14 9"))),
            Stroke::SolidWithMarkers => { (draw_line(4, None)) (draw_markers(pixels, 7, color)) }
            Stroke::Crosses => {
                path stroke=(color) stroke-width="4" d={
                    @for (x, y) in pixels { "M" (x - 8) " " (y - 8) "l16 16m0 -16l-16 16" }
                } {}
            }
            Stroke::Threshold => {
                (draw_line(4, Some("3 6")))
                @if let Some((x, y)) = pixels.last() {
                    path d={ "M" (x) " " (y - 11) "l11 11l-11 11l-11 -11z" } fill=(color) {}
                }
            }
        }
    }
}

fn draw_markers(pixels: &[Pixel], radius: u32, color: &str) -> Markup {
    html! { @for (x, y) in pixels { circle cx=(x) cy=(y) r=(radius) fill=(color) {} } }
}
