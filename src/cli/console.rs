//! Terminal output. Results go to stdout and everything else to stderr; either may be closed.

use std::{
    fmt::Display,
    io::{ErrorKind, Write},
};

use anstyle::AnsiColor;
use anyhow::Context;

use super::error::CommandError;
use crate::report::sanitize_text;

/// Strips ANSI styles unless stdout is a terminal. A closed pipe, as with `head`, is not an error.
pub fn print_stdout(text: impl Display) -> Result<(), CommandError> {
    let mut stdout = anstream::stdout();
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout").map_err(CommandError::Runtime),
    }
}

/// Prints one line to stderr.
pub fn print_notice(text: impl Display) {
    _ = writeln!(anstream::stderr(), "{}", escape_control_characters(text));
}

/// Prints `error` and its causes to stderr.
pub fn print_error(error: &anyhow::Error) {
    let style = AnsiColor::Red.on_default().bold();
    let message = escape_control_characters(format_args!("{error:#}"));
    _ = writeln!(anstream::stderr(), "{style}error:{style:#} {message}");
}

/// Preserves line breaks.
fn escape_control_characters(text: impl Display) -> String {
    text.to_string().lines().map(sanitize_text).collect::<Vec<_>>().join("\n")
}
