//! Removes the values of environment variables from the output of commands.

use std::{
    collections::BTreeSet,
    env,
    io::{self, PipeWriter, Write},
    thread::{self, JoinHandle},
};

use crate::protocol::redaction::register_possible_secret;

const REPLACEMENT: &[u8] = b"[redacted]";
/// The shell splits an unquoted value at these characters and at whitespace, and its error
/// messages then quote one fragment.
const SHELL_METACHARACTERS: &str = ";&|<>()'\"`$\\";
/// Shorter fragments of a value would match unrelated output.
const MIN_FRAGMENT_LENGTH: usize = 4;

/// Values that must not appear in any output. It does not implement `Debug`, for that reason.
#[derive(Clone, Default)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    pub fn insert(&mut self, value: &str) {
        let is_separator = |c: char| c.is_whitespace() || SHELL_METACHARACTERS.contains(c);
        let fragments = value.split(is_separator);
        self.0.extend(fragments.filter(|part| part.len() >= MIN_FRAGMENT_LENGTH).map(String::from));
        if !value.trim().is_empty() {
            self.0.insert(value.trim().into());
        }
    }

    /// Inserts the value of the environment variable `name`, if it is set.
    pub fn insert_variable(&mut self, name: &str) {
        if let Ok(value) = env::var(name) {
            self.insert(&value);
        }
    }

    /// Inserts the values that the shell will substitute for `$NAME` and `${NAME}` in `command`.
    pub fn insert_shell_variables(&mut self, command: &str) {
        find_variable_names(command).for_each(|name| self.insert_variable(name));
    }

    /// Also redacts the values from a target's responses, since a command can send them to it.
    pub fn register_for_responses(&self) {
        self.0.iter().for_each(|value| register_possible_secret(value));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn find_variable_names(command: &str) -> impl Iterator<Item = &str> {
    let is_terminator = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let references = command.split('$').skip(1);
    references
        .filter_map(move |reference| reference.trim_start_matches('{').split(is_terminator).next())
        .filter(|name| !name.is_empty())
}

/// Opens a pipe, and a thread that copies from it to `sink` with `secrets` redacted. The thread
/// ends when every process has closed the write end.
pub(super) fn open_redacting_pipe(
    secrets: Secrets,
    sink: impl Write + Send + 'static,
) -> io::Result<(PipeWriter, JoinHandle<()>)> {
    let (mut reader, writer) = io::pipe()?;
    let thread = thread::Builder::new().spawn(move || {
        let mut redactor = RedactingWriter::new(secrets, sink);
        _ = io::copy(&mut reader, &mut redactor);
        redactor.finish();
    })?;
    Ok((writer, thread))
}

/// Redacts a stream, in which a secret can span several writes or overlap another secret.
///
/// Errors of the sink are ignored, so that a closed terminal does not send the command SIGPIPE.
struct RedactingWriter<W> {
    secrets: Secrets,
    sink: W,
    /// Unprocessed input, which is a prefix of a secret between writes.
    pending: Vec<u8>,
    /// How many bytes at the start of `pending` are part of a secret that was already replaced.
    skip_count: usize,
}

impl<W: Write> RedactingWriter<W> {
    fn new(secrets: Secrets, sink: W) -> Self {
        Self { secrets, sink, pending: Vec::new(), skip_count: 0 }
    }

    fn finish(mut self) {
        self.write_pending(self.pending.len());
    }

    /// Returns the index from which `pending` may be the start of an incomplete secret.
    fn find_incomplete_secret(&self) -> usize {
        let pending = &self.pending;
        let find_prefix = |secret: &String| {
            let first_candidate = (pending.len() + 1).saturating_sub(secret.len());
            (first_candidate..pending.len())
                .find(|&index| secret.as_bytes().starts_with(&pending[index..]))
        };
        self.secrets.0.iter().filter_map(find_prefix).min().unwrap_or(pending.len())
    }

    fn write_pending(&mut self, byte_count: usize) {
        let mut output = Vec::with_capacity(byte_count);
        for index in 0..byte_count {
            let input = &self.pending[index..];
            let matches = self.secrets.0.iter().filter(|text| input.starts_with(text.as_bytes()));
            let match_length = matches.map(String::len).max().unwrap_or(0);
            if self.skip_count == 0 {
                output.extend(if match_length > 0 { REPLACEMENT } else { &input[..1] });
            }
            self.skip_count = self.skip_count.max(match_length).saturating_sub(1);
        }
        self.pending.drain(..byte_count);
        _ = self.sink.write_all(&output);
    }
}

impl<W: Write> Write for RedactingWriter<W> {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        if self.secrets.is_empty() {
            _ = self.sink.write_all(chunk);
        } else {
            self.pending.extend(chunk);
            self.write_pending(self.find_incomplete_secret());
        }
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_redacts(values: &[&str], input: &str, expected: &str) {
        let mut secrets = Secrets::default();
        values.iter().for_each(|value| secrets.insert(value));
        for chunk_size in 1..=input.len() {
            let mut output = Vec::new();
            let mut writer = RedactingWriter::new(secrets.clone(), &mut output);
            input.as_bytes().chunks(chunk_size).for_each(|chunk| writer.write_all(chunk).unwrap());
            writer.finish();
            assert_eq!(String::from_utf8(output).unwrap(), expected, "chunk size {chunk_size}");
        }
    }

    #[test]
    fn secret_is_redacted_across_write_boundaries() {
        assert_redacts(&["s3crét"], "a s3crét, s3s3crét s3c", "a [redacted], s3[redacted] s3c");
    }

    #[test]
    fn overlapping_secrets_are_redacted_entirely() {
        assert_redacts(&["abc", "abcde", "defg"], "<abcdefg> abc", "<[redacted]> [redacted]");
    }

    #[test]
    fn fragments_split_by_the_shell_are_redacted() {
        assert_redacts(&["first;second\nthird"], "sh: second: third", "sh: [redacted]: [redacted]");
    }

    #[test]
    fn empty_value_redacts_nothing() {
        assert_redacts(&["", " "], "a b", "a b");
    }

    #[test]
    fn both_forms_of_variable_reference_are_found() {
        let names: Vec<_> = find_variable_names("a $ONE/x \"${TWO_2:-d}\" $$ $(b)").collect();
        assert_eq!(names, ["ONE", "TWO_2"]);
    }
}
