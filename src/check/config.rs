//! The settings of a subscription and of its run that select and parameterize the checks.

use std::time::Duration;

use super::exclusion::ExclusionReason;
use crate::{
    protocol::{
        filter::Filter,
        limits::{MAX_MESSAGES, MAX_REQUEST_BYTES, PUSH_BACKOFF},
    },
    scenario::{Delivery, FlowControlLimits, Subscription, SubscriptionFault},
};

/// Google Cloud Pub/Sub is reported to hold a streamed message this long until its first modack.
const GCP_INITIAL_LEASE: Duration = Duration::from_secs(600);
/// An estimate of what a response adds to each message's data.
const MESSAGE_OVERHEAD_BYTES: usize = 200;

/// The properties of a run that the checks depend on, besides the subscription's settings.
#[derive(Debug, Clone, Copy, Default)]
pub struct RunConditions {
    /// Other processes consume the same subscription.
    pub is_sharded: bool,
    pub is_gcp: bool,
    /// The data length in bytes of the largest message that is published to the topic.
    pub max_data_len: usize,
    /// The one-way delay of the network faults that never end.
    pub permanent_delay: Duration,
    /// The lowest limit of the bandwidth faults that never end.
    pub permanent_bytes_per_second: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct CheckConfig {
    pub plan: Subscription,
    pub conditions: RunConditions,
}

impl CheckConfig {
    pub fn is_push(&self) -> bool {
        self.plan.delivery.is_push()
    }

    pub fn filter(&self) -> Option<&Filter> {
        self.plan.filter.as_ref()
    }

    pub fn max_delivery_attempts(&self) -> Option<u32> {
        self.plan.dead_letter.map(|policy| policy.max_attempts)
    }

    /// The shortest delay that is guaranteed between a nack and the redelivery.
    pub fn min_backoff(&self) -> Option<Duration> {
        let push_backoff = self.is_push().then_some(*PUSH_BACKOFF.start());
        self.plan.retry.map(|retry| retry.min_backoff).or(push_backoff)
    }

    /// The flow-control limits, if the scenario sets them on a stream.
    pub fn stream_limits(&self) -> Option<FlowControlLimits> {
        match self.plan.delivery {
            Delivery::StreamingPull => self.plan.flow_control,
            _ => None,
        }
    }

    /// Every delivery arrives on one stream at a time, and therefore in the order sent.
    pub fn has_single_stream(&self) -> bool {
        self.plan.delivery == Delivery::StreamingPull
            && self.plan.clients == 1
            && !self.conditions.is_sharded
    }

    pub fn lease(&self) -> Duration {
        self.plan.ack_deadline
    }

    /// Deadlines are approximate, so a lease is assumed to be valid only for this duration.
    pub fn certain_lease(&self) -> Duration {
        self.lease() * 4 / 5
    }

    /// The lease duration minus [`Self::certain_lease`].
    pub fn lease_tolerance(&self) -> Duration {
        self.lease() - self.certain_lease()
    }

    /// For how long a lost ack or delivery can continue to cause redeliveries.
    pub fn redelivery_window(&self) -> Duration {
        self.lease() * 3 + self.max_backoff()
    }

    /// For how long a message that was sent on a call that ended can remain unavailable.
    pub fn max_unseen_lease(&self) -> Duration {
        let is_gcp_stream = self.conditions.is_gcp && self.plan.delivery == Delivery::StreamingPull;
        let lease = if is_gcp_stream { GCP_INITIAL_LEASE } else { self.lease() };
        lease + self.max_backoff()
    }

    /// How long after its ack a message is redelivered if the target ignored the ack.
    pub fn ignored_ack_delay(&self) -> Duration {
        self.lease() + self.plan.retry.map_or(Duration::ZERO, |retry| retry.min_backoff) * 2
    }

    /// The reasons for a call to end after which the target may hold leases on messages that no
    /// consumer received.
    pub fn unseen_lease_reasons(&self) -> &'static [ExclusionReason] {
        use ExclusionReason::{BrokenCall, ClosedCall};
        if self.conditions.is_gcp { &[BrokenCall, ClosedCall] } else { &[BrokenCall] }
    }

    pub fn max_message_bytes(&self) -> usize {
        self.conditions.max_data_len + MESSAGE_OVERHEAD_BYTES
    }

    /// The longest round trip under the network faults that never end.
    pub fn max_round_trip(&self) -> Duration {
        let message_count = self.plan.flow_control_limits().max_messages.min(MAX_MESSAGES);
        let response_bytes = (message_count * self.max_message_bytes()).min(MAX_REQUEST_BYTES);
        let transfer_seconds = (self.conditions.permanent_bytes_per_second)
            .map_or(0.0, |rate| response_bytes as f64 / rate as f64);
        self.conditions.permanent_delay * 2 + Duration::from_secs_f64(transfer_seconds)
    }

    /// The maximum time between progress events of a correct target, if no handler exceeds its
    /// lease.
    pub fn max_progress_delay(&self) -> Duration {
        use SubscriptionFault::{Reopen, Slow};
        let mut faults = self.plan.faults.iter();
        if faults.any(|scheduled| !matches!(scheduled.fault, Slow { .. } | Reopen)) {
            self.max_progress_delay_after_failure()
        } else {
            self.compute_progress_delay(Duration::ZERO)
        }
    }

    /// [`Self::max_progress_delay`] after a failed delivery, which may pause a push subscription.
    pub fn max_progress_delay_after_failure(&self) -> Duration {
        self.compute_progress_delay(if self.is_push() {
            *PUSH_BACKOFF.end()
        } else {
            Duration::ZERO
        })
    }

    fn compute_progress_delay(&self, push_pause: Duration) -> Duration {
        // Attempts can go to other shards or be lost, so the delay includes every backoff.
        let retry_count = self.plan.max_failure_count();
        let backoff = (self.max_backoff() * retry_count).max(push_pause);
        self.lease() + backoff + self.max_round_trip() * (retry_count + 1)
    }

    pub fn max_backoff(&self) -> Duration {
        self.plan.retry.map_or(Duration::ZERO, |retry| retry.max_backoff)
    }
}
