//! Converts the YAML library's errors into messages with a hint.

use std::ops::Range;

use serde_saphyr::{
    Error, ExternalMessageSource, MessageFormatter, UserMessageFormatter, budget::BudgetBreach,
    granit_parser::ErrorKind,
};

use crate::scenario::limits::{MAX_ALIASES, MAX_NESTING_DEPTH, MAX_NODES};

#[derive(Debug)]
pub struct SyntaxError {
    pub message: String,
    /// A byte range of the source.
    pub span: Option<Range<usize>>,
}

impl SyntaxError {
    pub(super) fn from_library_error(error: &Error, source: &str) -> Self {
        let message = match error.budget_breach() {
            Some(breach) => format_budget_breach(breach),
            None => {
                let message = UserMessageFormatter.format_message(error.without_snippet());
                match find_source_hint(error, source).or_else(|| find_error_kind_hint(error)) {
                    Some(hint) => format!("{message}; {hint}"),
                    None => message.into_owned(),
                }
            }
        };
        // The scanner's offsets count characters, not bytes.
        let span = error.location().map(|location| {
            match source.char_indices().nth(location.span().offset() as usize) {
                Some((start, character)) => start..start + character.len_utf8(),
                None => source.len()..source.len(),
            }
        });
        Self { message, span }
    }
}

fn format_budget_breach(breach: &BudgetBreach) -> String {
    match breach {
        BudgetBreach::Depth { .. } => {
            format!("the nesting depth exceeds the limit of {MAX_NESTING_DEPTH} levels")
        }
        BudgetBreach::Aliases { .. }
        | BudgetBreach::Anchors { .. }
        | BudgetBreach::MergeKeys { .. } => {
            format!("the document has more than {MAX_ALIASES} anchors, aliases or merges")
        }
        _ => format!("with aliases expanded, the document exceeds the limit of {MAX_NODES} values"),
    }
}

/// Detects common causes that the parser reports only as an unexpected token.
fn find_source_hint(error: &Error, source: &str) -> Option<&'static str> {
    let line_index = (error.location()?.line() as usize).checked_sub(1)?;
    let mut lines = std::iter::once("").chain(source.lines()).skip(line_index);
    let previous_line = lines.next()?;
    let line = lines.next()?;
    let has_flow_collection = line.matches(['{', '[']).count() > line.matches("${").count();
    if line.starts_with("```") {
        Some("remove the Markdown fence")
    } else if line.contains('\u{a0}') || previous_line.contains('\u{a0}') {
        Some("this line or the previous one has a no-break space (U+00A0); use a plain space")
    } else if line.contains("${") && has_flow_collection {
        Some("inside braces or brackets, `${NAME}` needs quotes")
    } else {
        None
    }
}

fn find_error_kind_hint(error: &Error) -> Option<&'static str> {
    let Error::ExternalMessage { source, .. } = error.without_snippet() else { return None };
    let ExternalMessageSource::Parser(scan_error) = &**source else { return None };
    match scan_error.kind() {
        ErrorKind::MappingValueNotAllowed => {
            Some("check the indentation, and put text that contains `: ` in quotes")
        }
        ErrorKind::SimpleKeyExpected | ErrorKind::InvalidSimpleKey => {
            Some("a key must be followed by a colon and a space")
        }
        ErrorKind::ExpectedBlockMappingKey
        | ErrorKind::ExpectedBlockSequenceEntry
        | ErrorKind::UnexpectedEofBlockMapping => Some("check the indentation"),
        _ => None,
    }
}
