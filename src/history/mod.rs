//! The history of a load run: the events that sources record, and their form in `history.jsonl`.
//!
//! Publishers, consumers, the push server and the monitor record events and evaluate nothing.
//! `check` and `metrics` read them. An event covers one request or response and borrows its
//! messages from it, so recording allocates nothing for each message.
//!
//! This module may depend on `message`, `protocol` and `clock`.

mod channel;
mod event;
mod log;

pub use self::{
    channel::{Channel, DeliveryContext},
    event::*,
    log::{HistoryLog, HistoryWriter, LogEntry, Origin, RunHeader, read_log},
};
