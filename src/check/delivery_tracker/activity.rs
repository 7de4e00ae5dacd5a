//! The consumer activity and errors of a subscription, excluding per-message state.

use crate::{
    clock::Time,
    history::{CallError, CallKind},
    protocol::Code,
};

#[derive(Debug, Clone, Default)]
pub struct Activity {
    /// The last first delivery, first ack or dead letter.
    pub last_progress: Option<Time>,
    /// The time of the last redelivery that a scenario's fault caused, such as `poison`.
    pub last_planned_redelivery: Option<Time>,
    pub last_redelivery: Option<Time>,
    /// The last nack or lease expiry.
    pub last_delivery_failure: Option<Time>,
    /// When a handler last exceeded its lease.
    pub last_overrun: Option<Time>,
    pub last_error: Option<(Time, CallError)>,
    /// A failure which shows that the subscription cannot be consumed at all.
    pub fatal_error: Option<(CallKind, CallError)>,
    /// Deliveries that wait for a handler or occupy one.
    pub held_count: u64,
    /// Publish requests to the topic that have no final outcome yet.
    pub pending_publish_count: u64,
    /// Some publish attempt to the topic failed.
    pub has_failed_publish: bool,
    pub acks: AckCounts,
}

/// Ack ids by the final outcome of their Acknowledge call.
#[derive(Debug, Clone, Default)]
pub struct AckCounts {
    pub accepted: u64,
    /// Reported as invalid by an exactly-once subscription.
    pub rejected: u64,
    /// The call failed or timed out, and no fault was active meanwhile.
    pub failed: u64,
    /// When the newest of the `accepted` acks was queued.
    pub last_accepted_queued_at: Option<Time>,
    pub last_failed_queued_at: Option<Time>,
    pub last_error: Option<CallError>,
}

impl AckCounts {
    pub fn merge(&mut self, other: &Self) {
        self.accepted += other.accepted;
        self.rejected += other.rejected;
        self.failed += other.failed;
        self.last_accepted_queued_at =
            self.last_accepted_queued_at.max(other.last_accepted_queued_at);
        self.last_failed_queued_at = self.last_failed_queued_at.max(other.last_failed_queued_at);
        self.last_error = other.last_error.clone().or(self.last_error.take());
    }
}

impl Activity {
    pub(super) fn record_progress(&mut self, time: Time) {
        self.last_progress = self.last_progress.max(Some(time));
    }

    pub(super) fn record_call_failure(&mut self, time: Time, call: CallKind, error: &CallError) {
        let is_fatal = match error.code {
            _ if call == CallKind::ModifyAckDeadline => false,
            Code::Unimplemented | Code::PermissionDenied | Code::Unauthenticated => true,
            // Once messages have arrived, this code concerns only one request.
            Code::InvalidArgument => self.last_progress.is_none(),
            _ => false,
        };
        if is_fatal {
            self.fatal_error = Some((call, error.clone()));
        }
        if call == CallKind::Acknowledge {
            self.acks.last_error = Some(error.clone());
        }
        self.last_error = Some((time, error.clone()));
    }
}
