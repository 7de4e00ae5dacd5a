//! The per-subscription state of the injected defects.

use std::collections::{BTreeMap, VecDeque};

use super::{
    activation::ActivationLog,
    backlog::ConsumerId,
    defect::Defect,
    defect_set::{Counter, DefectSet},
    lease::{AckId, Slot},
    message::Message,
    time::Time,
};

#[derive(Default)]
pub struct DefectState {
    pub defects: DefectSet,
    pub activation_log: ActivationLog,
    pub pull_requests: Counter,
    pub ack_requests: Counter,
    pub opened_streams: Counter,
    pub nacks: Counter,
    pub lease_expiries: Counter,
    pub filtered_messages: Counter,
    pub first_publish_time: Option<Time>,
    /// For `lose-after-reconnect`: the stream, and the number of messages still to discard.
    pub lossy_stream: Option<(ConsumerId, usize)>,
    /// For `reorder`: each message with the latest time at which it is enqueued.
    pub delayed_messages: VecDeque<(Time, Message)>,
    /// For `drop-streams`: each stream with the time at which it ends.
    pub stream_deadlines: VecDeque<(Time, ConsumerId)>,
    /// For `throttle`: the time up to which deliveries have used the rate limit.
    pub throttle_time: Time,
    /// For `hold-until-modack`, keyed by lease number.
    pub held_leases: BTreeMap<u64, HeldLease>,
    /// For the flow-control defects: each stream's requested message and byte limits.
    pub ignored_limits: BTreeMap<ConsumerId, (usize, usize)>,
    /// For `ignore-extensions` and `short-leases`: each slot's last lease and its correct expiry.
    pub promised_expiries: BTreeMap<Slot, (AckId, Time)>,
    /// For `ignore-ordering`: each key's delivered messages that may be unacked, by message id.
    pub delivered_by_key: BTreeMap<Box<[u8]>, BTreeMap<u64, Slot>>,
}

pub struct HeldLease {
    pub ack_id: AckId,
    pub stream: ConsumerId,
    /// When the lease would expire without the hold.
    pub ordinary_expiry: Time,
}

impl DefectState {
    pub fn new(defects: DefectSet, activation_log: ActivationLog) -> Self {
        Self { defects, activation_log, ..Self::default() }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let message_deadline = self.delayed_messages.front().map(|(time, _)| *time);
        let stream_deadline = self.stream_deadlines.front().map(|(time, _)| *time);
        message_deadline.into_iter().chain(stream_deadline).min()
    }

    pub fn remove_held_lease(&mut self, ack_id: AckId) -> Option<HeldLease> {
        if !self.defects.contains(Defect::HoldUntilModack) {
            return None;
        }
        self.held_leases.remove(&ack_id.lease_number)
    }
}
