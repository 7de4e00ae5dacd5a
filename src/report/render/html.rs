//! Renders blocks as HTML. `maud` escapes all text.

use maud::{Markup, Render, html};

use crate::report::{
    document::{Block, Column, ColumnKind, Line, Style, Table},
    run_groups::is_unambiguous_value,
};

pub fn render_blocks(blocks: &[Block]) -> Markup {
    html! { @for block in blocks { (block) } }
}

impl Render for Block {
    fn render(&self) -> Markup {
        match self {
            Self::Text(line) => html! { p { (line) } },
            Self::Table(table) => html! { div.scroll { (table) } },
            Self::Code(lines) => html! { pre { @for line in lines { (line.text()) "\n" } } },
            Self::Details { summary, body } => html! {
                details { summary { (summary) } (render_blocks(body)) }
            },
            Self::Note { style, title, body } => html! {
                div.note data-style=(get_style_class(*style)) {
                    p.title { (title) }
                    (render_blocks(body))
                }
            },
        }
    }
}

impl Render for Table {
    fn render(&self) -> Markup {
        let has_headings = self.columns.iter().any(|column| !column.heading.is_empty());
        html! {
            table {
                @if has_headings {
                    thead { tr {
                        @for column in &self.columns {
                            th class=[get_column_class(column)] { (column.heading) }
                        }
                    } }
                }
                tbody {
                    @for row in self.rows() {
                        tr { @for (column, content) in row { (render_cell(column, content)) } }
                    }
                }
            }
        }
    }
}

/// On a narrow screen the stylesheet hides the header row and shows `data-heading` instead.
fn render_cell(column: &Column, content: &Line) -> Markup {
    let needs_heading = match column.kind {
        ColumnKind::Number | ColumnKind::Verdict => true,
        ColumnKind::Axis => !is_unambiguous_value(&content.text()),
        ColumnKind::Label | ColumnKind::Text => false,
    };
    let heading = needs_heading.then(|| column.heading.text());
    html! { td class=[get_column_class(column)] data-heading=[heading] { (content) } }
}

fn get_column_class(column: &Column) -> Option<&'static str> {
    match column.kind {
        ColumnKind::Label | ColumnKind::Verdict => None,
        ColumnKind::Axis => Some("axis"),
        ColumnKind::Number => Some("number"),
        ColumnKind::Text => Some("text"),
    }
}

impl Render for Line {
    fn render(&self) -> Markup {
        html! {
            @for span in &self.0 {
                @match span.style {
                    Style::Plain => (span.text()),
                    Style::InlineCode | Style::Command => code { (span.text()) },
                    style => span class=(get_style_class(style)) { (span.text()) },
                }
            }
        }
    }
}

pub fn get_style_class(style: Style) -> &'static str {
    match style {
        Style::Plain | Style::InlineCode | Style::Command => "plain",
        Style::Dim => "dim",
        Style::Strong => "strong",
        Style::Success => "success",
        Style::Warning => "warning",
        Style::Failure => "failure",
    }
}
