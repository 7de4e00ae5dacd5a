//! The user-facing error: a message, its location and a source excerpt.

use std::{fmt::Display, ops::Range, path::Path};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// The reason why a scenario cannot be loaded. Its only control characters are line breaks.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", lines.join("\n"))]
pub struct ScenarioError {
    lines: Vec<String>,
}

impl ScenarioError {
    pub(super) fn new(message: impl Display) -> Self {
        Self { lines: vec![replace_control_characters(message)] }
    }

    pub(super) fn from_path(path: &Path, message: impl Display) -> Self {
        Self::new(format!("{}: {message}", path.display()))
    }

    /// Shows the line of `source` on which the byte range `span` starts.
    pub(super) fn from_source(
        path: &Path,
        source: &str,
        span: Option<Range<usize>>,
        message: impl Display,
    ) -> Self {
        let Some(span) = span else { return Self::from_path(path, message) };
        let start = source.floor_char_boundary(span.start.min(source.trim_end().len()));
        let line_start = source[..start].rfind('\n').map_or(0, |index| index + 1);
        let line = source[line_start..].split('\n').next().unwrap_or_default();
        let start_in_line = start - line_start;
        let end_in_line = line.ceil_char_boundary(start_in_line + span.len());

        let snippet = Snippet::source(line)
            .path(replace_control_characters(path.display()))
            .line_start(source[..start].matches('\n').count() + 1)
            .annotation(AnnotationKind::Primary.span(start_in_line..end_in_line));
        // The caller prints the `error:` prefix.
        let title = Level::ERROR.no_name().primary_title(replace_control_characters(message));
        let rendered = Renderer::plain().render(&[title.element(snippet)]);
        Self { lines: rendered.lines().map(replace_control_characters).collect() }
    }

    pub(super) fn with_note(mut self, note: impl Display) -> Self {
        self.lines.push(replace_control_characters(format_args!("  note: {note}")));
        self
    }
}

fn replace_control_characters(text: impl Display) -> String {
    let replace_character = |character: char| match character {
        '\t' | '\n' => ' ',
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.to_string().chars().map(replace_character).collect()
}
