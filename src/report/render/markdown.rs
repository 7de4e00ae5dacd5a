//! Renders blocks as GitHub Flavored Markdown.

use crate::report::document::{Block, Column, ColumnKind, Line, Span, Style, Table};

pub fn render_document(heading: &Block, body: &[Block]) -> String {
    format!("### {}\n{}", render_block(heading), render_blocks(body))
}

fn render_blocks(blocks: &[Block]) -> String {
    blocks.iter().map(render_block).collect::<Vec<_>>().join("\n")
}

fn render_block(block: &Block) -> String {
    match block {
        Block::Text(line) => render_line(line) + "\n",
        Block::Table(table) => render_table(table),
        Block::Code(lines) => {
            let code: String = lines.iter().flat_map(|line| [line.text(), "\n"]).collect();
            let fence = build_fence(&code, 3);
            format!("{fence}text\n{code}{fence}\n")
        }
        Block::Details { body, .. } => render_blocks(body),
        Block::Note { title, body, .. } => {
            let note = format!("{}\n\n{}", render_line(title), render_blocks(body));
            note.trim_end().lines().map(|line| format!("> {line}\n")).collect()
        }
    }
}

fn render_table(table: &Table) -> String {
    let render_row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let render_delimiter =
        |column: &Column| if column.kind == ColumnKind::Number { "--:" } else { ":--" }.to_owned();
    let mut text =
        render_row(table.columns.iter().map(|column| render_line(&column.heading)).collect());
    text += &render_row(table.columns.iter().map(render_delimiter).collect());
    for cells in table.rows() {
        text += &render_row(cells.map(|(_, cell)| render_line(cell)).collect());
    }
    text
}

fn render_line(line: &Line) -> String {
    line.0.iter().map(render_span).collect::<String>().trim().to_owned()
}

fn render_span(span: &Span) -> String {
    let text = span.text();
    match span.style {
        Style::InlineCode | Style::Command => format!("{0} {text} {0}", build_fence(text, 1)),
        Style::Strong | Style::Failure => format!("**{}**", escape_text(text.trim())),
        Style::Plain | Style::Dim | Style::Success | Style::Warning => escape_text(text),
    }
}

/// Returns a backtick sequence that is longer than any in `code`.
fn build_fence(code: &str, min_length: usize) -> String {
    let max_length = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(max_length + 1))
}

fn escape_text(text: &str) -> String {
    let mut escaped = String::new();
    for (offset, character) in text.char_indices() {
        let starts_list = offset == 0 && "+-".contains(character);
        let starts_autolink =
            text[offset..].starts_with("://") || (character == '.' && escaped.ends_with("www"));
        if starts_list || starts_autolink || r"\`*_~[]<>|&$#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        // GitHub links mentions and issue numbers after unescaping. U+2060 WORD JOINER prevents it.
        if "@#".contains(character) {
            escaped += "&#8288;";
        }
    }
    escaped
}
