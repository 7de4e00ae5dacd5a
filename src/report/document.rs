//! The format-independent document model, which `render` converts to text, Markdown or HTML.
//!
//! All text enters through [`Span::new`], which sanitizes it.

use std::ops::Add;

use super::format::{format_count, sanitize_text, truncate_middle};
use crate::outcome::Verdict;

/// The level of detail of a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// For the terminal and Markdown.
    Brief,
    /// For HTML.
    Full,
}

impl Detail {
    pub fn select_value<T>(self, if_brief: T, if_full: T) -> T {
        match self {
            Self::Brief => if_brief,
            Self::Full => if_full,
        }
    }
}

#[derive(Debug, Clone)]
pub enum Block {
    Text(Line),
    Table(Table),
    /// Preformatted lines.
    Code(Vec<Span>),
    /// A highlighted box, such as a failure with its evidence.
    Note {
        style: Style,
        title: Line,
        body: Vec<Block>,
    },
    /// Supporting material, which HTML initially collapses to its `summary`.
    Details {
        summary: &'static str,
        body: Vec<Block>,
    },
}

impl Block {
    pub fn from_text(line: impl Into<Line>) -> Self {
        Self::Text(line.into())
    }

    pub fn from_dim_text(text: impl AsRef<str>) -> Self {
        Self::Text(Style::Dim.apply_to(text))
    }

    pub fn from_code(text: &str) -> Self {
        Self::Code(text.lines().map(|line| Span::new(line, Style::Plain)).collect())
    }
}

/// Builds the line that replaces the items beyond a limit, or `None` if `omitted_count` is 0.
pub fn build_truncation_notice(omitted_count: usize) -> Option<Block> {
    (omitted_count > 0).then(|| {
        Block::from_dim_text(format!("… and {} more.", format_count(omitted_count as u64)))
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Dim,
    Strong,
    /// A key or flag within a sentence.
    InlineCode,
    /// A complete shell command.
    Command,
    Success,
    Warning,
    Failure,
}

impl Style {
    pub fn apply_to(self, text: impl AsRef<str>) -> Line {
        match text.as_ref() {
            "" => Line::default(),
            text => Line(vec![Span::new(text, self)]),
        }
    }

    /// Applies this style to `text`, and [`Self::InlineCode`] to the parts between backticks.
    pub fn apply_with_inline_code(self, text: &str) -> Line {
        let styles = [self, Self::InlineCode].into_iter().cycle();
        Line::join(text.split('`').zip(styles).map(|(part, style)| style.apply_to(part)), "")
    }
}

impl From<Verdict> for Style {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::NotExercised | Verdict::Skipped => Self::Dim,
            Verdict::Pass => Self::Success,
            Verdict::Warn | Verdict::Unsupported | Verdict::Inconclusive => Self::Warning,
            Verdict::Fail => Self::Failure,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    text: String,
    pub style: Style,
}

impl Span {
    /// A target's response can be megabytes long. `result.json` stores the complete text.
    const MAX_CHAR_COUNT: usize = 4000;

    fn new(text: &str, style: Style) -> Self {
        Self {
            text: sanitize_text(&truncate_middle(text, Self::MAX_CHAR_COUNT)).into_owned(),
            style,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line(pub Vec<Span>);

impl Line {
    /// Prefixes `text` with the verdict's symbol, so that color is never the only indicator.
    pub fn with_verdict_symbol(verdict: Verdict, text: impl ToString) -> Self {
        let symbol = match verdict {
            Verdict::NotExercised | Verdict::Skipped => '–',
            Verdict::Pass => '✓',
            Verdict::Warn => '!',
            Verdict::Unsupported => '∅',
            Verdict::Inconclusive => '?',
            Verdict::Fail => '✗',
        };
        Style::from(verdict).apply_to(format!("{symbol} {}", text.to_string()))
    }

    /// For example `✓ pass`.
    pub fn from_verdict(verdict: Verdict) -> Self {
        Self::with_verdict_symbol(verdict, verdict)
    }

    /// The prefix of a command's final line, for example `✓ PASS  `.
    pub fn from_overall_verdict(verdict: Verdict) -> Self {
        Self::with_verdict_symbol(verdict, verdict.to_string().to_uppercase()) + "  "
    }

    pub fn join(lines: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        lines.into_iter().reduce(|joined, line| joined + separator + line).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self) -> String {
        self.0.iter().map(Span::text).collect()
    }
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Style::Plain.apply_to(text)
    }
}

impl<T: Into<Line>> Add<T> for Line {
    type Output = Self;

    fn add(mut self, suffix: T) -> Self {
        self.0.extend(suffix.into().0);
        self
    }
}

#[derive(Debug, Clone)]
pub struct Table {
    pub columns: Vec<Column>,
}

#[derive(Debug, Clone)]
pub struct Column {
    pub heading: Line,
    pub kind: ColumnKind,
    pub cells: Vec<Line>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnKind {
    /// Identifies the row.
    Label,
    /// Identifies the row by a matrix value, which can be ambiguous without its heading.
    Axis,
    /// Right-aligned.
    Number,
    /// Left-aligned. Like a number, it is ambiguous without its heading.
    Verdict,
    /// Sentences, which may wrap.
    Text,
}

impl Table {
    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = (&Column, &Line)>> {
        let row_count = self.columns.first().map_or(0, |column| column.cells.len());
        (0..row_count)
            .map(|index| self.columns.iter().map(move |column| (column, &column.cells[index])))
    }
}

/// Builds a table column by column. A column whose cells are all empty is omitted.
pub struct TableBuilder<'a, T> {
    items: &'a [T],
    omitted_row_count: usize,
    columns: Vec<Column>,
}

impl<'a, T> TableBuilder<'a, T> {
    /// The table has one row for each of the first `max_row_count` items.
    pub fn new(items: &'a [T], max_row_count: usize) -> Self {
        let (shown, omitted) = items.split_at(max_row_count.min(items.len()));
        Self { items: shown, omitted_row_count: omitted.len(), columns: Vec::new() }
    }

    pub fn label_column<L: Into<Line>>(self, heading: &str, cell: impl FnMut(&'a T) -> L) -> Self {
        self.add_column(heading, ColumnKind::Label, cell)
    }

    pub fn axis_column<L: Into<Line>>(self, heading: &str, cell: impl FnMut(&'a T) -> L) -> Self {
        self.add_column(heading, ColumnKind::Axis, cell)
    }

    pub fn number_column<L: Into<Line>>(self, heading: &str, cell: impl FnMut(&'a T) -> L) -> Self {
        self.add_column(heading, ColumnKind::Number, cell)
    }

    pub fn verdict_column(self, heading: &str, cell: impl FnMut(&'a T) -> Line) -> Self {
        self.add_column(heading, ColumnKind::Verdict, cell)
    }

    pub fn text_column<L: Into<Line>>(self, heading: &str, cell: impl FnMut(&'a T) -> L) -> Self {
        self.add_column(heading, ColumnKind::Text, cell)
    }

    fn add_column<L: Into<Line>>(
        mut self,
        heading: &str,
        kind: ColumnKind,
        cell: impl FnMut(&'a T) -> L,
    ) -> Self {
        let cells: Vec<Line> = self.items.iter().map(cell).map(Into::into).collect();
        if !cells.iter().all(Line::is_empty) {
            self.columns.push(Column { heading: heading.into(), kind, cells });
        }
        self
    }

    /// Returns the table unless it is empty, followed by the count of omitted rows if there are any.
    pub fn build(self) -> Vec<Block> {
        let mut blocks = Vec::new();
        if !self.columns.is_empty() {
            blocks.push(Block::Table(Table { columns: self.columns }));
        }
        blocks.extend(build_truncation_notice(self.omitted_row_count));
        blocks
    }
}
