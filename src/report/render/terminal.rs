//! Renders blocks as text with ANSI styles, which `anstream` strips if the output is not a terminal.

use anstyle::AnsiColor;
use unicode_width::UnicodeWidthStr;

use crate::report::document::{Block, Column, ColumnKind, Line, Style, Table};

/// Separates sections with a blank line.
pub fn render_sections(sections: &[Vec<Block>]) -> String {
    let sections = sections.iter().filter(|blocks| !blocks.is_empty());
    sections.map(|blocks| render_section(blocks)).collect::<Vec<_>>().join("\n")
}

/// Separates blocks with a blank line, unless both are single lines of text.
fn render_section(blocks: &[Block]) -> String {
    let mut text = String::new();
    let mut previous_is_text = true;
    for block in blocks {
        let is_text = matches!(block, Block::Text(_));
        if !(text.is_empty() || (is_text && previous_is_text)) {
            text.push('\n');
        }
        previous_is_text = is_text;
        for line in render_block(block) {
            text += line.trim_end();
            text.push('\n');
        }
    }
    text
}

fn render_block(block: &Block) -> Vec<String> {
    match block {
        Block::Text(line) => vec![render_line(line)],
        Block::Table(table) => render_table(table),
        Block::Code(lines) => {
            // CI runners parse commands at the start of a line, so untrusted text gets a prefix.
            let prefix = apply_ansi_style("│", Style::Dim);
            lines.iter().map(|line| format!("{prefix} {}", line.text())).collect()
        }
        Block::Details { body, .. } => body.iter().flat_map(render_block).collect(),
        Block::Note { title, body, .. } => {
            let body = body.iter().flat_map(render_block).map(|line| format!("  {line}"));
            [render_line(title)].into_iter().chain(body).collect()
        }
    }
}

fn render_table(table: &Table) -> Vec<String> {
    let measure_column =
        |column: &Column| column.cells.iter().chain([&column.heading]).map(measure_width).max();
    let widths: Vec<_> = table.columns.iter().filter_map(measure_column).collect();
    let render_row = |cells: Vec<(&Column, &Line)>| {
        let padded = cells.into_iter().zip(&widths).map(|((column, cell), column_width)| {
            let padding = " ".repeat(column_width - measure_width(cell));
            if column.kind == ColumnKind::Number {
                padding + &render_line(cell)
            } else {
                render_line(cell) + &padding
            }
        });
        padded.collect::<Vec<_>>().join("  ")
    };
    let mut lines = Vec::new();
    let header = render_row(table.columns.iter().map(|column| (column, &column.heading)).collect());
    if !header.trim().is_empty() {
        lines.push(apply_ansi_style(header.trim_end(), Style::Dim));
    }
    lines.extend(table.rows().map(|cells| render_row(cells.collect())));
    lines
}

fn measure_width(line: &Line) -> usize {
    line.0.iter().map(|span| span.text().width()).sum()
}

fn render_line(line: &Line) -> String {
    line.0.iter().map(|span| apply_ansi_style(span.text(), span.style)).collect()
}

fn apply_ansi_style(text: &str, style: Style) -> String {
    let ansi = match style {
        Style::Plain => anstyle::Style::new(),
        Style::Dim => anstyle::Style::new().dimmed(),
        Style::Strong => anstyle::Style::new().bold(),
        Style::InlineCode | Style::Command => AnsiColor::Cyan.on_default(),
        Style::Success => AnsiColor::Green.on_default(),
        Style::Warning => AnsiColor::Yellow.on_default(),
        Style::Failure => AnsiColor::Red.on_default().bold(),
    };
    // Backticks delimit inline code when color is disabled.
    let quote = if style == Style::InlineCode { "`" } else { "" };
    format!("{quote}{ansi}{text}{ansi:#}{quote}")
}
