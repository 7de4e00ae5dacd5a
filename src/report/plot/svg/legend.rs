//! Draws the legend of a line chart, in as many columns as fit the widest label.

use maud::html;

use super::{
    CONTENT_WIDTH, LINE_HEIGHT, MARGIN, Section, TEXT_COLOR, lines::draw_segment, text::Label,
};
use crate::report::plot::chart::{Series, Stroke};

const SAMPLE_WIDTH: i32 = 40;
const TEXT_OFFSET: i32 = SAMPLE_WIDTH + 20;
const COLUMN_GAP: i32 = 20;

pub fn draw_legend(all_series: &[Series]) -> Section {
    let labels: Vec<_> = all_series
        .iter()
        .map(|series| Label::new(&series.label, CONTENT_WIDTH - TEXT_OFFSET))
        .collect();
    let item_width = TEXT_OFFSET + labels.iter().map(Label::width).max().unwrap_or(0);
    let column_count = ((CONTENT_WIDTH + COLUMN_GAP) / (item_width + COLUMN_GAP)).max(1);
    let row_count = labels.len().div_ceil(column_count as usize).max(1) as i32;
    let column_width = (CONTENT_WIDTH + COLUMN_GAP) / column_count;
    let markup = html! {
        @for ((index, series), label) in (0..).zip(all_series).zip(&labels) {
            @let left = MARGIN + index / row_count * column_width;
            @let top = index % row_count * LINE_HEIGHT;
            @let y = top + LINE_HEIGHT / 2;
            @let sample = match series.stroke {
                Stroke::Crosses => vec![(left + SAMPLE_WIDTH / 2, y)],
                _ => vec![(left, y), (left + SAMPLE_WIDTH, y)],
            };
            g.legend-item {
                // The invisible rectangle makes the whole item clickable.
                rect x=(left) y=(top) width=(item_width) height=(LINE_HEIGHT) opacity="0" {}
                (draw_segment(series, &sample))
                (label.draw_at(left + TEXT_OFFSET, y, TEXT_COLOR))
            }
        }
    };
    Section { markup, height: row_count * LINE_HEIGHT }
}
