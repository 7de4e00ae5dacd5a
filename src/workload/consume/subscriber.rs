//! The state that the consumer clients of a subscription share.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use crate::{
    check::SubscriptionChecker,
    clock::Time,
    fault::MessageSelector,
    history::{CallKind, Event, ReceivedMessage},
    message::{DeliveryFormat, PublisherClientId, PublisherRegistry},
    protocol::{Status, wire::Delivery},
    scenario::{Subscription, SubscriptionFault},
    workload::{consumer_progress::ConsumerProgress, recorder::SubscriptionRecorder},
};

/// One subscription of the scenario, over all its replicas.
pub struct SubscriptionContext {
    pub plan: Subscription,
    pub registry: Arc<PublisherRegistry>,
    pub selector: MessageSelector<SubscriptionFault>,
    /// The data length in bytes of the largest message that is published to its topic.
    pub max_data_len: usize,
}

impl SubscriptionContext {
    #[inline]
    pub(super) fn identify_message<'a>(
        &self,
        delivery: &Delivery<'a>,
        format: DeliveryFormat,
    ) -> ReceivedMessage<'a> {
        ReceivedMessage {
            message_id: delivery.message_id,
            ack_id: delivery.ack_id,
            delivery_attempt: delivery.delivery_attempt,
            delivery: self.registry.identify_delivery(delivery, format),
        }
    }
}

/// One subscription on the target.
pub struct Subscriber {
    pub context: Arc<SubscriptionContext>,
    /// The full resource name.
    pub name: String,
    pub recorder: Arc<SubscriptionRecorder>,
    /// Its index among the subscriptions of its topic.
    pub subscription_index: usize,
    /// The local publisher clients with `rate: max`, which wait for this subscription.
    pub paced_clients: Vec<(PublisherClientId, Arc<ConsumerProgress>)>,
    pub call_count: AtomicU64,
}

impl Subscriber {
    /// Numbers streams and pulls from 1.
    pub(super) fn allocate_call_number(&self) -> u64 {
        self.call_count.fetch_add(1, Relaxed) + 1
    }

    pub fn report_progress(&self, checker: &SubscriptionChecker) {
        for (client, progress) in &self.paced_clients {
            let watermark = checker.tracker().get_sequences(*client).high_watermark;
            progress.advance_watermark(self.subscription_index, watermark);
        }
    }

    pub fn record_event(&self, time: Time, event: &Event<'_>) {
        drop(self.recorder.record_event(time, event));
    }

    pub(super) fn record_call_failure(&self, time: Time, call: CallKind, status: &Status) {
        tracing::debug!(subscription = self.name, ?call, %status, "call failed");
        self.record_event(time, &Event::CallFailed { call, error: status.into() });
    }
}
