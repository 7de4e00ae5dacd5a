//! The end of a launched target's output, which is read continuously so that the target never
//! blocks on a full pipe.

use std::{
    collections::VecDeque,
    io::{self, PipeWriter, Write},
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::redaction::{Secrets, open_redacting_pipe};
use crate::protocol::redaction::{redact_and_truncate_middle, redact_text};

const MAX_BYTE_COUNT: usize = 4 << 20;
const MAX_LINE_COUNT: usize = 30;
const MAX_LINE_BYTES: usize = 500;
/// The first line of a crash report in Go, Rust, Java, and C or C++. Their stack traces follow it,
/// and can be longer than `MAX_LINE_COUNT`.
const CRASH_MARKERS: [&str; 6] =
    ["panic: ", "fatal error: ", "panicked at", "Exception in thread", "Caused by: ", "==ERROR: "];
const CRASH_HEADER_LINE_COUNT: usize = 3;
/// Maximum wait for output that is still in the pipe after a process has exited.
pub(super) const PIPE_DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

/// Receives the output of every instance of one target.
#[derive(Clone)]
pub struct LogFile {
    /// The path relative to the output directory.
    pub name: String,
    pub writer: Arc<Mutex<dyn Write + Send>>,
}

/// Dropping it appends the output to the log file.
pub(super) struct LogTail {
    buffer: RingBuffer,
    reader_thread: JoinHandle<()>,
    log_file: Option<LogFile>,
    start_time: jiff::Timestamp,
}

impl LogTail {
    /// Output is redacted before it is truncated, so that no suffix of a secret remains.
    pub fn open(secrets: Secrets, log_file: Option<LogFile>) -> io::Result<(Self, PipeWriter)> {
        let buffer = RingBuffer::default();
        let (writer, reader_thread) = open_redacting_pipe(secrets, buffer.clone())?;
        Ok((Self { buffer, reader_thread, log_file, start_time: jiff::Timestamp::now() }, writer))
    }

    /// Whether every process has closed the pipe.
    pub fn is_closed(&self) -> bool {
        self.reader_thread.is_finished()
    }

    /// Returns `None` if there is no log file, or no output to write to it.
    pub fn find_log_file(&self) -> Option<String> {
        let name = &self.log_file.as_ref()?.name;
        (!self.buffer.0.lock().bytes.is_empty()).then(|| name.clone())
    }

    /// Blocks for up to [`PIPE_DRAIN_TIMEOUT`] if the pipe is still open.
    pub fn read_last_lines(&self) -> Vec<String> {
        let text = self.read_text();
        let lines = select_last_lines(&text).into_iter();
        lines.map(|line| redact_and_truncate_middle(line, MAX_LINE_BYTES)).collect()
    }

    /// The text may still contain a token or a push secret, which are unknown at launch.
    fn read_text(&self) -> String {
        let deadline = Instant::now() + PIPE_DRAIN_TIMEOUT;
        while !self.is_closed() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(2));
        }
        let mut buffer = self.buffer.0.lock();
        let has_discarded = buffer.has_discarded;
        let text = String::from_utf8_lossy(buffer.bytes.make_contiguous());
        if !has_discarded {
            return text.into_owned();
        }
        // The first word may be the suffix of a secret.
        let (_, rest) = text.split_once(char::is_whitespace).unwrap_or_default();
        format!("(output before the last {MAX_BYTE_COUNT} bytes was discarded)\n{rest}")
    }
}

impl Drop for LogTail {
    fn drop(&mut self) {
        let Some(log_file) = &self.log_file else { return };
        let text = redact_text(&self.read_text());
        if text.is_empty() {
            return;
        }
        let section = format!("--- launched at {} ---\n{}\n", self.start_time, text.trim_end());
        if let Err(error) = log_file.writer.lock().write_all(section.as_bytes()) {
            tracing::warn!(%error, "cannot write the target's log");
        }
    }
}

/// Selects the last lines, preceded by the start of a crash report if they do not contain it.
fn select_last_lines(text: &str) -> Vec<&str> {
    let lines = Vec::from_iter(text.lines());
    let tail_index = lines.len().saturating_sub(MAX_LINE_COUNT);
    let is_crash_header = |line: &&str| CRASH_MARKERS.iter().any(|marker| line.contains(marker));
    match lines.iter().rposition(is_crash_header) {
        Some(index) if index + CRASH_HEADER_LINE_COUNT < tail_index => {
            [&lines[index..][..CRASH_HEADER_LINE_COUNT], &["…"], &lines[tail_index..]].concat()
        }
        Some(index) => lines[index.min(tail_index)..].to_vec(),
        None => lines[tail_index..].to_vec(),
    }
}

#[derive(Clone, Default)]
struct RingBuffer(Arc<Mutex<RingBufferState>>);

#[derive(Default)]
struct RingBufferState {
    bytes: VecDeque<u8>,
    has_discarded: bool,
}

impl Write for RingBuffer {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        let mut state = self.0.lock();
        state.bytes.extend(chunk);
        let excess_count = state.bytes.len().saturating_sub(MAX_BYTE_COUNT);
        state.bytes.drain(..excess_count);
        state.has_discarded |= excess_count > 0;
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn panic_message_is_kept_before_a_long_stack_trace() {
        let text = format!("listening\npanic: nil map\n{}", "frame\n".repeat(100));
        let lines = select_last_lines(&text);
        assert_eq!(lines[..5], ["panic: nil map", "frame", "frame", "…", "frame"]);
        assert_eq!(lines.len(), CRASH_HEADER_LINE_COUNT + 1 + MAX_LINE_COUNT);
        assert_eq!(select_last_lines("listening\npanic: nil map"), ["listening", "panic: nil map"]);
    }
}
