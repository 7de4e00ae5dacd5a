//! `history.jsonl`: one JSON object for each event, or for each message of an event, so that `grep`
//! finds everything that happened to one message.

use std::{
    io::{self, BufRead, BufWriter, Write},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::event::Event;
use crate::{
    clock::Time,
    message::{MessageIdentity, PublisherRegistry},
};

const BUFFER_BYTES: usize = 256 << 10;

/// The first line of each run.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename = "run-start")]
pub struct RunHeader {
    pub scenario: String,
    pub target: String,
    pub seed: u64,
    /// The part of the resource names that identifies the run.
    pub resource_key: String,
    /// The index and the count.
    pub shard: Option<(u32, u32)>,
    pub is_gcp: bool,
}

/// The publisher or subscription that an event belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Origin {
    Publisher { publisher: String },
    Subscription { subscription: String, replica: u32 },
}

#[derive(Serialize)]
struct Line<'a, 'event, Message> {
    at_ns: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(flatten)]
    origin: &'a Origin,
    #[serde(flatten)]
    event: &'a Event<'event>,
    #[serde(flatten)]
    details: Option<&'a Message>,
    /// The lines of one event share this number.
    batch: u64,
}

/// Receives every event of a session's runs, which execute one after another.
pub trait HistoryWriter: Send {
    fn start_run(&mut self, header: &RunHeader, registry: Arc<PublisherRegistry>);
    fn append_event(&mut self, origin: &Origin, time: Time, event: &Event<'_>);
    /// Returns the run's first write error.
    fn finish_run(&mut self) -> io::Result<()>;
}

pub struct HistoryLog<File: Write> {
    writer: BufWriter<File>,
    registry: Option<Arc<PublisherRegistry>>,
    event_count: u64,
    /// The first write error, after which nothing more of the run is written.
    status: io::Result<()>,
}

impl<File: Write + Send> HistoryWriter for HistoryLog<File> {
    fn start_run(&mut self, header: &RunHeader, registry: Arc<PublisherRegistry>) {
        self.registry = Some(registry);
        self.status = write_line(&mut self.writer, header);
    }

    fn append_event(&mut self, origin: &Origin, time: Time, event: &Event<'_>) {
        if self.status.is_ok() {
            self.event_count += 1;
            self.status = self.write_event(origin, time, event);
        }
    }

    fn finish_run(&mut self) -> io::Result<()> {
        std::mem::replace(&mut self.status, Ok(()))?;
        self.writer.flush()
    }
}

impl<File: Write> HistoryLog<File> {
    pub fn new(file: File) -> Self {
        let writer = BufWriter::with_capacity(BUFFER_BYTES, file);
        Self { writer, registry: None, event_count: 0, status: Ok(()) }
    }

    fn write_event(&mut self, origin: &Origin, time: Time, event: &Event<'_>) -> io::Result<()> {
        let entry = (origin, time, event);
        match event {
            Event::PublishRequest { request, messages } => {
                self.write_lines(entry, messages, |message| {
                    Some(MessageIdentity { client: request.client, sequence: message.sequence })
                })
            }
            Event::PublishResponse { request, messages, .. } => {
                self.write_lines(entry, messages, |message| {
                    Some(MessageIdentity { client: request.client, sequence: message.sequence })
                })
            }
            Event::Delivery { messages, .. } | Event::DeadLetter { messages } => {
                self.write_lines(entry, messages, |message| Some(message.delivery?.identity))
            }
            Event::Handled { messages, .. } => {
                self.write_lines(entry, messages, |message| Some(message.delivery.identity))
            }
            Event::AckResponse { messages, .. } => {
                self.write_lines(entry, messages, |message| Some(message.identity))
            }
            _ => self.write_lines::<()>(entry, &[], |()| None),
        }
    }

    fn write_lines<Message: Serialize>(
        &mut self,
        (origin, at_ns, event): (&Origin, Time, &Event<'_>),
        messages: &[Message],
        get_identity: impl Fn(&Message) -> Option<MessageIdentity>,
    ) -> io::Result<()> {
        let mut line =
            Line { at_ns, message: None, origin, event, details: None, batch: self.event_count };
        if messages.is_empty() {
            return write_line(&mut self.writer, &line);
        }
        for message in messages {
            let identity = get_identity(message).zip(self.registry.as_ref());
            let name = identity.map(|(identity, registry)| registry.format_name(identity));
            line.message = Some(name.unwrap_or_else(|| "unmatched".into()));
            line.details = Some(message);
            write_line(&mut self.writer, &line)?;
        }
        Ok(())
    }
}

fn write_line(writer: &mut impl Write, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *writer, line)?;
    writer.write_all(b"\n")
}

pub enum LogEntry<'a> {
    RunStart(RunHeader),
    Event { origin: Origin, time: Time, event: Event<'a> },
}

/// Passes each entry of a `history.jsonl` to `visit`, with the lines of one event joined again.
pub fn read_log(reader: impl BufRead, mut visit: impl FnMut(LogEntry<'_>)) -> io::Result<()> {
    let mut lines = serde_json::Deserializer::from_reader(reader).into_iter::<Value>().peekable();
    while let Some(line) = lines.next() {
        let mut line = line?;
        if line["event"] == "run-start" {
            visit(LogEntry::RunStart(RunHeader::deserialize(&line)?));
            continue;
        }
        if line["message"].is_string() {
            let mut messages = vec![line.clone()];
            while let Some(next) =
                lines.next_if(|next| next.as_ref().is_ok_and(|next| next["batch"] == line["batch"]))
            {
                messages.push(next?);
            }
            line["messages"] = messages.into();
        }
        visit(LogEntry::Event {
            origin: Origin::deserialize(&line)?,
            time: Time::deserialize(&line["at_ns"])?,
            event: Event::deserialize(&line)?,
        });
    }
    Ok(())
}
