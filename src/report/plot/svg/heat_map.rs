//! Draws a heat map. The hue of a cell shows its status, and the opacity shows its value.

use maud::{Markup, html};

use super::{
    CONTENT_WIDTH, DIM_TEXT_COLOR, LINE_HEIGHT, MARGIN, PALETTE, Section, TEXT_COLOR, WIDTH,
    text::Label,
};
use crate::report::{
    document::Style,
    plot::chart::{HeatMap, HeatMapCell},
};

const CELL_HEIGHT: i32 = 54;
const CELL_GAP: i32 = 4;
const MIN_COLUMN_WIDTH: i32 = 150;
const LABEL_PADDING: i32 = 16;

pub fn draw_heat_map(heat_map: &HeatMap) -> Section {
    let column_count = heat_map.column_labels.len().max(1) as i32;
    let max_label_width = (CONTENT_WIDTH - MIN_COLUMN_WIDTH * column_count).max(CONTENT_WIDTH / 5);
    let row_labels: Vec<_> =
        heat_map.rows.iter().map(|row| Label::wrap_text(&row.label, max_label_width)).collect();
    let label_width = row_labels.iter().flatten().map(Label::width).max().unwrap_or(0);
    let left = MARGIN + label_width + LABEL_PADDING;
    let column_width = (WIDTH - MARGIN - left) / column_count;
    let get_center = |column_index: i32| left + column_index * column_width + column_width / 2;

    let mut top = 2 * LINE_HEIGHT;
    let mut rows = Vec::new();
    for (row, label_lines) in heat_map.rows.iter().zip(&row_labels) {
        let text_height = label_lines.len() as i32 * LINE_HEIGHT;
        let height = CELL_HEIGHT.max(text_height + CELL_GAP);
        let first_line_y = top + (height - text_height + LINE_HEIGHT) / 2;
        rows.push(html! {
            @for (line_index, line) in (0..).zip(label_lines) {
                (line.draw_at(MARGIN, first_line_y + line_index * LINE_HEIGHT, TEXT_COLOR))
            }
            @for (column_index, cell) in (0..).zip(&row.cells) {
                @if let Some(cell) = cell {
                    g transform={ "translate(" (get_center(column_index)) " " (top + height / 2) ")" } {
                        (draw_cell(cell, column_width - CELL_GAP, height - CELL_GAP))
                    }
                }
            }
        });
        top += height;
    }
    let axis_label = Label::new(&heat_map.column_axis, column_width * column_count);
    let markup = html! {
        g text-anchor="middle" {
            (axis_label.draw_at((left + WIDTH - MARGIN) / 2, LINE_HEIGHT / 3, DIM_TEXT_COLOR))
            @for (index, label) in (0..).zip(&heat_map.column_labels) {
                @let label = Label::new(label, column_width - CELL_GAP);
                (label.draw_at(get_center(index), LINE_HEIGHT * 4 / 3, TEXT_COLOR))
            }
        }
        @for row in rows { (row) }
    };
    Section { markup, height: top }
}

/// Draws `cell` with its center at the origin.
fn draw_cell(cell: &HeatMapCell, width: i32, height: i32) -> Markup {
    let color = match cell.status.style() {
        Style::Success => PALETTE[2],
        Style::Warning => PALETTE[4],
        Style::Failure => PALETTE[1],
        _ => PALETTE[6],
    };
    // A passing cell is darker if it is better, and any other cell is darker if it is worse.
    let intensity = match cell.status.style() {
        Style::Success => 1.0 - cell.relative_position,
        _ => cell.relative_position,
    };
    let text = Label::new(&cell.status.format_with_symbol(&cell.text).text(), width);
    html! {
        rect x=(-width / 2) y=(-height / 2) width=(width) height=(height) rx="6" fill=(color)
            opacity=(format!("{:.2}", 0.12 + 0.4 * intensity)) {}
        g text-anchor="middle" { (text.draw_at(0, 0, TEXT_COLOR)) }
    }
}
