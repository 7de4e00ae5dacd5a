//! The interface over Pull and StreamingPull.

use std::time::Duration;

use crate::{
    clock::Time,
    history::Channel,
    protocol::{Status, wire::Deliveries},
};

/// The official clients back off for up to 60 s, in which the drain would report missing messages.
pub const MAX_RECONNECT_BACKOFF: Duration = Duration::from_secs(1);

pub trait MessageSource: Send {
    /// Starts or ends calls to match `demand`, and returns when it has to be called again.
    fn update_calls(&mut self, demand: Demand, now: Time) -> Time;

    /// This future is cancellation-safe.
    fn next(&mut self) -> impl Future<Output = SourceEvent> + Send;

    /// Half-closes the current stream. Another is opened once there is demand.
    fn close_stream(&mut self, _now: Time) {}

    /// Whether dropping the source now would cancel a stream.
    fn is_open(&self) -> bool {
        false
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Demand {
    pub is_paused: bool,
    pub held_count: usize,
    pub held_bytes: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub channel: Channel,
    pub opened_at: Time,
}

pub enum SourceEvent {
    StreamOpened(Channel),
    Response {
        call: Call,
        deliveries: Deliveries,
        is_closing: bool,
    },
    Ended {
        call: Call,
        /// `None` for a routine end.
        error: Option<Status>,
        /// The call was aborted before its final status.
        is_broken: bool,
    },
}
