//! The requests and responses of one conformance case, which explain a failure or a crash.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::dial::is_connect_error;
use crate::protocol::{Code, Method, Payload, Status};

/// Fits a message of the maximum size in a request and in a response.
const MAX_BYTE_COUNT: usize = 32 << 20;
const MAX_ENTRY_COUNT: usize = 20_000;

/// Clones share the log. Above its limits, the oldest entries are discarded.
#[derive(Clone, Default)]
pub struct CallLog(Arc<Mutex<LogState>>);

#[derive(Default)]
struct LogState {
    start: Option<Instant>,
    call_count: u64,
    entries: VecDeque<CallEntry>,
    byte_count: usize,
    discarded_count: usize,
    summary: CallSummary,
    /// The last event was a transport failure, so a new request may not reach the target.
    is_disconnected: bool,
}

/// What the log knows even about discarded entries.
#[derive(Debug, Clone, Default)]
pub struct CallSummary {
    /// The RPCs that have had a successful response.
    pub succeeded_rpcs: BTreeSet<Arc<str>>,
    /// The calls whose last request has had no response, by call id.
    pub pending_calls: BTreeMap<u64, PendingCall>,
    /// The RPC and the time of the latest response or error from the target.
    pub last_response: Option<(Arc<str>, Instant)>,
    /// The latest error of each RPC and code, from oldest to newest.
    pub errors: Vec<(Arc<str>, Status)>,
}

#[derive(Debug, Clone)]
pub struct PendingCall {
    pub rpc: Arc<str>,
    pub send_time: Instant,
    /// The target has responded to a later call, so it survived this request for some time.
    pub is_overtaken: bool,
}

pub struct CallEntry {
    /// From the first entry of the log.
    pub elapsed: Duration,
    pub call_id: u64,
    pub rpc: Arc<str>,
    pub content: CallContent,
    byte_count: usize,
}

pub enum CallContent {
    Request(CallBody),
    Response(CallBody),
    /// The error of a call, or the final status of a stream.
    Status(Status),
}

pub enum CallBody {
    Protobuf(Method, Payload),
    Json(Value),
}

impl CallLog {
    pub fn start_call(&self, rpc: &str) -> CallRecorder {
        let mut state = self.0.lock();
        state.call_count += 1;
        CallRecorder { log: self.clone(), call_id: state.call_count, rpc: rpc.into() }
    }

    /// Records a request from the target, which is never a pending call.
    pub fn record_push(&self, request: Value) {
        let call = self.start_call("push");
        self.0.lock().push_entry(&call, CallContent::Request(CallBody::Json(request)));
    }

    /// The time since the first entry, or `None` if there is none.
    pub fn elapsed(&self) -> Option<Duration> {
        self.0.lock().start.map(|start| start.elapsed())
    }

    pub fn to_summary(&self) -> CallSummary {
        self.0.lock().summary.clone()
    }

    /// Removes the entries, and also returns the number that were discarded before them.
    pub fn take_entries(&self) -> (VecDeque<CallEntry>, usize) {
        let mut state = self.0.lock();
        state.byte_count = 0;
        (std::mem::take(&mut state.entries), state.discarded_count)
    }
}

/// Records the messages of one call or stream.
#[derive(Clone)]
pub struct CallRecorder {
    log: CallLog,
    call_id: u64,
    rpc: Arc<str>,
}

impl CallRecorder {
    pub fn record_request(&self, body: CallBody) {
        let mut state = self.log.0.lock();
        if !state.is_disconnected {
            let call = PendingCall {
                rpc: self.rpc.clone(),
                send_time: Instant::now(),
                is_overtaken: false,
            };
            state.summary.pending_calls.insert(self.call_id, call);
        }
        state.push_entry(self, CallContent::Request(body));
    }

    pub fn record_response(&self, body: CallBody) {
        let mut state = self.log.0.lock();
        state.complete_call(self);
        state.summary.succeeded_rpcs.insert(self.rpc.clone());
        state.push_entry(self, CallContent::Response(body));
    }

    pub fn record_status(&self, status: &Status) {
        let mut state = self.log.0.lock();
        if is_connect_error(status) {
            state.summary.pending_calls.remove(&self.call_id);
        }
        if status.is_transport_failure {
            state.is_disconnected = true;
        } else {
            state.complete_call(self);
            if status.code != Code::Ok && !status.is_unsupported_encoding() {
                let errors = &mut state.summary.errors;
                errors.retain(|(rpc, error)| *rpc != self.rpc || error.code != status.code);
                errors.push((self.rpc.clone(), status.clone()));
            }
        }
        state.push_entry(self, CallContent::Status(status.clone()));
    }

    pub fn record_result(&self, method: Method, result: &Result<Payload, Status>) {
        match result {
            Ok(response) => self.record_response(CallBody::Protobuf(method, response.clone())),
            Err(status) => self.record_status(status),
        }
    }
}

impl LogState {
    fn complete_call(&mut self, call: &CallRecorder) {
        self.is_disconnected = false;
        self.summary.last_response = Some((call.rpc.clone(), Instant::now()));
        let pending_calls = &mut self.summary.pending_calls;
        let Some(completed) = pending_calls.remove(&call.call_id) else { return };
        for other in pending_calls.values_mut() {
            other.is_overtaken |= other.send_time <= completed.send_time;
        }
    }

    fn push_entry(&mut self, call: &CallRecorder, content: CallContent) {
        let byte_count = match &content {
            CallContent::Request(body) | CallContent::Response(body) => match body {
                CallBody::Protobuf(_, payload) => payload.len(),
                CallBody::Json(json) => json.to_string().len(),
            },
            CallContent::Status(status) => status.message.len(),
        };
        self.byte_count += byte_count;
        while (self.byte_count > MAX_BYTE_COUNT || self.entries.len() >= MAX_ENTRY_COUNT)
            && let Some(oldest) = self.entries.pop_front()
        {
            self.byte_count -= oldest.byte_count;
            self.discarded_count += 1;
        }
        self.entries.push_back(CallEntry {
            elapsed: self.start.get_or_insert_with(Instant::now).elapsed(),
            call_id: call.call_id,
            rpc: call.rpc.clone(),
            content,
            byte_count,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send_request(log: &CallLog, rpc: &str) -> CallRecorder {
        let call = log.start_call(rpc);
        call.record_request(CallBody::Json(Value::Null));
        call
    }

    #[test]
    fn pending_calls_exclude_completed_calls_and_those_after_a_transport_failure() {
        let log = CallLog::default();
        send_request(&log, "StreamingPull");
        send_request(&log, "Publish").record_response(CallBody::Json(Value::Null));
        let failure = Status::new(Code::Unavailable, "reset").into_transport_failure();
        send_request(&log, "Seek").record_status(&failure);
        send_request(&log, "GetTopic");

        let summary = log.to_summary();
        let pending = summary.pending_calls.values().map(|call| (&*call.rpc, call.is_overtaken));
        assert_eq!(Vec::from_iter(pending), [("StreamingPull", true), ("Seek", false)]);
        assert_eq!(summary.succeeded_rpcs, ["Publish".into()].into());
        assert!(summary.errors.is_empty());
    }

    #[test]
    fn oldest_entries_are_discarded_above_max_entry_count() {
        let log = CallLog::default();
        (0..MAX_ENTRY_COUNT + 2).for_each(|_| log.record_push(Value::Null));
        let (entries, discarded_count) = log.take_entries();
        assert_eq!((entries.len(), discarded_count, entries[0].call_id), (MAX_ENTRY_COUNT, 2, 3));
    }
}
