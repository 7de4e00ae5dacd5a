//! Draws a bar chart. Each bar is labeled with its name and value, so the chart has no axes.

use maud::html;

use super::{CONTENT_WIDTH, DIM_TEXT_COLOR, MARGIN, PALETTE, Section, TEXT_COLOR, text::Label};
use crate::report::{
    format::format_rate,
    plot::chart::{Bar, Stroke},
};

const ROW_HEIGHT: i32 = 88;
const BAR_HEIGHT: i32 = 38;
const VALUE_WIDTH: i32 = 200;

pub fn draw_bars(bars: &[Bar]) -> Section {
    let max_rate = bars.iter().map(|bar| bar.messages_per_second).fold(1e-3, f64::max);
    let markup = html! {
        @for (top, bar) in (0..).step_by(ROW_HEIGHT as usize).zip(bars) {
            @let fraction = bar.messages_per_second / max_rate;
            @let width = 2 + (fraction * f64::from(CONTENT_WIDTH - VALUE_WIDTH)) as i32;
            @let value = Label::new(&format_rate(bar.messages_per_second), VALUE_WIDTH);
            (Label::new(&bar.label, CONTENT_WIDTH).draw_at(MARGIN, top + 14, DIM_TEXT_COLOR))
            rect x=(MARGIN) y=(top + 32) width=(width) height=(BAR_HEIGHT)
                fill=(PALETTE[bar.color_index])
                opacity=(if bar.stroke == Stroke::Solid { 1.0 } else { 0.6 }) {}
            (value.draw_at(MARGIN + width + 12, top + 32 + BAR_HEIGHT / 2, TEXT_COLOR))
        }
    };
    Section { markup, height: ROW_HEIGHT * bars.len() as i32 }
}
