//! Defects in how a subscription leases its messages to consumers.

use std::time::Duration;

use prost::Message as _;

use crate::{
    broker::{
        backlog::{ConsumerId, ConsumerState, DeliveryMode, LeaseLimits},
        defect::Defect::*,
        defect_set::MessageNumbers,
        lease::{AckId, Lease},
        message::Message,
        subscription::Subscription,
        time::Time,
    },
    protocol::{Code, Status},
};

const SHORT_LEASE_DURATION: Duration = Duration::from_secs(1);
const DROPPED_STREAM_LIFETIME: Duration = Duration::from_secs(1);
/// Measured from the subscription's first message.
const STALL_START: Duration = Duration::from_secs(1);
const STALL_DURATION: Duration = Duration::from_secs(8);
/// The interval between deliveries at 5,000 messages per second.
const THROTTLE_INTERVAL: Duration = Duration::from_micros(200);
/// The unused time that the throttle may make up for, so that late timers do not lower its rate.
const THROTTLE_BURST: Duration = Duration::from_millis(20);
/// Large enough that a wrong message id never equals the id of another message.
const WRONG_ID_OFFSET: u64 = 1_000_000_000_000_000;

impl Subscription {
    pub fn alter_consumer(&mut self, id: ConsumerId, consumer: &mut ConsumerState, now: Time) {
        let state = &mut self.defect_state;
        let defects = &state.defects;
        match consumer.mode {
            DeliveryMode::Pull if defects.contains(OverfillPull) => consumer.max_messages += 1,
            DeliveryMode::Pull if defects.contains(ShortPulls) => {
                consumer.max_messages = consumer.max_messages.min(10);
            }
            DeliveryMode::Pull | DeliveryMode::Push => {}
            DeliveryMode::Stream => {
                let is_second_stream =
                    state.opened_streams.next().is_some_and(|number| number.get() == 2);
                if defects.contains(IgnoreFlowControl)
                    || (is_second_stream && defects.contains(IgnoreFlowControlOnSecondStream))
                {
                    state.ignored_limits.insert(id, (consumer.max_messages, consumer.max_bytes));
                    consumer.max_messages = usize::MAX;
                    consumer.max_bytes = usize::MAX;
                } else if defects.contains(IgnoreFlowBytes) {
                    state.ignored_limits.insert(id, (usize::MAX, consumer.max_bytes));
                    consumer.max_bytes = usize::MAX;
                }
                if is_second_stream && defects.contains(LoseAfterReconnect) {
                    state.lossy_stream = Some((id, 3));
                }
                if defects.contains(DropStreams) {
                    state.stream_deadlines.push_back((now + DROPPED_STREAM_LIFETIME, id));
                }
            }
        }
    }

    pub fn intercept_leasing(&mut self, limits: LeaseLimits, now: Time) -> Option<Vec<Lease>> {
        if self.defect_state.defects.is_empty() {
            return None;
        }
        if self.start_stall(now) {
            return Some(Vec::new());
        }
        let promised_expiry = limits.expiry;
        let defects = self.defect_state.defects;
        let expiry = if defects.contains(ShortLeases) {
            now + SHORT_LEASE_DURATION
        } else {
            promised_expiry
        };
        let limits = LeaseLimits { expiry, ..limits };
        self.discard_messages_of_lossy_stream(limits);
        let mut leases = if defects.contains(Throttle) {
            self.lease_throttled_batch(limits, now)
        } else {
            self.backlog.lease_batch(limits)
        };
        self.hold_leases(&leases, limits, now);
        self.record_excess_leases(&leases, limits.consumer_id);
        self.record_unordered_leases(&leases, limits.consumer_id);
        for lease in &mut leases {
            if defects.contains(ShortLeases) {
                self.promise_expiry(lease.ack_id, promised_expiry);
            }
            self.alter_delivery_attempt(lease);
            self.alter_message(&mut lease.message);
        }
        Some(leases)
    }

    /// Returns whether `stall-once` pauses the subscription at `now`.
    fn start_stall(&mut self, now: Time) -> bool {
        let state = &self.defect_state;
        let Some(first_publish_time) = state.first_publish_time else { return false };
        let stall_start = first_publish_time + STALL_START;
        let stall_end = stall_start + STALL_DURATION;
        let is_stalled =
            state.defects.contains(StallOnce) && (stall_start..stall_end).contains(&now);
        if is_stalled {
            self.record_activation_for_id(StallOnce, None);
            self.paused_until = Some(stall_end);
        }
        is_stalled
    }

    fn alter_message(&self, message: &mut Message) {
        let MessageNumbers { among_all, among_keyed } = message.numbers;
        let id = message.id;
        // The encoder applies these two.
        self.try_activate(&[OmitPublishTime], among_all, id);
        if self.policy.push.is_none() {
            self.try_activate(&[InvalidUtf8], among_all, id);
        }
        if self.try_activate(&[WrongMessageId], among_all, id) {
            message.id += WRONG_ID_OFFSET;
        }
        let [corrupts_last_byte, corrupts_first_byte, drops_attribute] =
            [Corrupt, CorruptFirstByte, DropAttribute]
                .map(|defect| self.try_activate(&[defect], among_all, id));
        let changes_key = self.try_activate(&[WrongKey], among_keyed, id);
        if !(corrupts_last_byte || corrupts_first_byte || drops_attribute || changes_key) {
            return;
        }
        let mut decoded = message.decode();
        let mut data = decoded.data.to_vec();
        if corrupts_last_byte && let Some(byte) = data.last_mut() {
            *byte = !*byte;
        }
        if corrupts_first_byte && let Some(byte) = data.first_mut() {
            *byte = !*byte;
        }
        if drops_attribute {
            decoded.attributes.pop_last();
        }
        if changes_key {
            decoded.ordering_key.insert_str(0, "not-");
        }
        decoded.data = data.into();
        // The response encoder appends these two fields.
        decoded.message_id.clear();
        decoded.publish_time = None;
        message.encoded = decoded.encode_to_vec().into();
    }

    fn alter_delivery_attempt(&self, lease: &mut Lease) {
        let Some(max_attempts) = self.policy.max_attempts else { return };
        // An unwrapped push has no delivery attempt.
        if self.policy.push.as_ref().is_some_and(|target| target.no_wrapper.is_some()) {
            return;
        }
        let attempt = &mut lease.delivery_attempt;
        if self.try_activate_always(&[OmitDeliveryAttempt], lease.message.id) {
            *attempt = 0;
        } else if self.defect_state.defects.contains(DecreaseDeliveryAttempt) {
            if *attempt > 1 {
                self.record_activation(DecreaseDeliveryAttempt, &lease.message);
            }
            *attempt = max_attempts.saturating_sub(*attempt) + 1;
        }
    }

    fn discard_messages_of_lossy_stream(&mut self, limits: LeaseLimits) {
        let single_message = LeaseLimits { max_messages: 1, ..limits };
        while let Some((stream, remaining_count @ 1..)) = &mut self.defect_state.lossy_stream
            && *stream == limits.consumer_id
            && let Some(lease) = self.backlog.lease_batch(single_message).pop()
        {
            *remaining_count -= 1;
            self.backlog.remove(lease.ack_id.slot);
            self.record_activation(LoseAfterReconnect, &lease.message);
        }
    }

    fn lease_throttled_batch(&mut self, limits: LeaseLimits, now: Time) -> Vec<Lease> {
        let start_time = self.defect_state.throttle_time.max(now.saturating_sub(THROTTLE_BURST));
        let unused_time = now.saturating_sub(start_time);
        let max_messages = (unused_time.as_nanos() / THROTTLE_INTERVAL.as_nanos()) as usize;
        let leases = self.backlog.lease_batch(LeaseLimits { max_messages, ..limits });
        self.defect_state.throttle_time = start_time + THROTTLE_INTERVAL * leases.len() as u32;
        if leases.len() == max_messages {
            self.paused_until = Some(self.defect_state.throttle_time + THROTTLE_INTERVAL);
        }
        leases
    }

    /// Returns the duration of a lease extension, or `None` if the extension is ignored.
    pub fn alter_extension(
        &mut self,
        ack_id: AckId,
        requested: Duration,
        now: Time,
    ) -> Option<Duration> {
        let defects = &self.defect_state.defects;
        let granted = if defects.contains(IgnoreExtensions) {
            None
        } else if defects.contains(ShortLeases) {
            Some(SHORT_LEASE_DURATION)
        } else {
            return Some(requested);
        };
        self.promise_expiry(ack_id, now + requested);
        granted
    }

    fn promise_expiry(&mut self, ack_id: AckId, expiry: Time) {
        self.defect_state.promised_expiries.insert(ack_id.slot, (ack_id, expiry));
    }

    pub fn fire_defect_timers(&mut self, now: Time) {
        self.enqueue_delayed_messages(now);
        while let Some((_, id)) =
            self.defect_state.stream_deadlines.pop_front_if(|(time, _)| *time <= now)
        {
            if let Some(stream) = self.backlog.consumers.get_mut(id) {
                let message = "stream closed by --defect drop-streams";
                stream.set_final_status(&Status::new(Code::Unavailable, message));
            }
        }
    }
}
