//! Draws a chart as SVG. `maud` escapes all text.

mod bars;
mod heat_map;
mod legend;
mod lines;
mod text;

use maud::{Markup, html};

use self::text::Label;
use super::chart::{COLOR_COUNT, Chart, ChartData};

/// The Okabe-Ito palette, which is distinguishable with the common color vision deficiencies.
const PALETTE: [&str; COLOR_COUNT] =
    ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#888888"];

// `html_report.css` selects these colors by value to replace them in the dark theme.
const BACKGROUND_COLOR: &str = "#FFFFFF";
const TEXT_COLOR: &str = "#1F2933";
const DIM_TEXT_COLOR: &str = "#5F6B78";
const GRID_COLOR: &str = "#E4E8EC";

// Coordinates are integers, so charts are drawn at about twice their display size.
const WIDTH: i32 = 960;
const MARGIN: i32 = 24;
const CONTENT_WIDTH: i32 = WIDTH - 2 * MARGIN;
const FONT_SIZE: i32 = 26;
const LINE_HEIGHT: i32 = 36;

/// A part of a chart, whose top edge is at y = 0.
struct Section {
    markup: Markup,
    height: i32,
}

pub fn render_svg(chart: &Chart) -> String {
    let mut sections = vec![draw_heading(chart)];
    match &chart.data {
        ChartData::Lines(chart) => {
            sections.extend([lines::draw_line_chart(chart), legend::draw_legend(&chart.series)]);
        }
        ChartData::Bars(bars) => sections.push(bars::draw_bars(bars)),
        ChartData::HeatMap(heat_map) => sections.push(heat_map::draw_heat_map(heat_map)),
    }
    let mut top = 0;
    let mut groups = Vec::new();
    for section in sections {
        groups.push(html! { g transform={ "translate(0 " (top) ")" } { (section.markup) } });
        top += section.height;
    }
    let height = top + MARGIN / 2;
    let svg = html! {
        svg width=(WIDTH) height=(height) viewBox={ "0 0 " (WIDTH) " " (height) }
            xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size=(FONT_SIZE)
            stroke-linejoin="round" {
            rect width=(WIDTH) height=(height) fill=(BACKGROUND_COLOR) {}
            @for group in groups { (group) }
        }
    };
    svg.into_string()
}

fn draw_heading(chart: &Chart) -> Section {
    // Bold text is wider than `Label` estimates.
    let title = Label::new(&chart.title, CONTENT_WIDTH * 9 / 10);
    let notes: Vec<_> =
        chart.notes.iter().flat_map(|note| Label::wrap_text(note, CONTENT_WIDTH)).collect();
    let markup = html! {
        g font-weight="bold" { (title.draw_at(MARGIN, LINE_HEIGHT, TEXT_COLOR)) }
        @for (line_number, note) in (2..).zip(&notes) {
            (note.draw_at(MARGIN, line_number * LINE_HEIGHT, DIM_TEXT_COLOR))
        }
    };
    Section { markup, height: (notes.len() as i32 + 2) * LINE_HEIGHT }
}
