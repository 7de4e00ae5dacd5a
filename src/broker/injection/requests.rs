//! Defects in how requests are validated and applied, and in their responses.

use std::ops::{Bound, Range};

use http::StatusCode;
use prost_types::FieldMask;

use crate::{
    broker::{
        activation::Activation,
        defect::Defect::*,
        defect_set::DefectSet,
        message::Message,
        policy::DeliveryPolicy,
        state::{Broker, ConsumerHandle},
        time::Time,
    },
    protocol::{Code, Status, proto},
};

impl DefectSet {
    pub fn alter_topic(&self, topic: &mut proto::Topic) {
        if self.contains(DropLabels) {
            topic.labels.clear();
        }
    }

    pub fn alter_update_mask(&self, mut mask: Option<FieldMask>) -> Option<FieldMask> {
        if self.contains(IgnoreUpdateMask)
            && let Some(mask) = &mut mask
        {
            mask.paths.extend(["labels".into(), "ack_deadline_seconds".into()]);
        }
        mask
    }

    pub fn alter_policy(&self, mut policy: DeliveryPolicy) -> DeliveryPolicy {
        if self.contains(IgnoreOrdering) {
            policy.ordering = false;
        }
        policy
    }

    pub fn alter_http_status(&self, status: u16) -> u16 {
        if self.contains(WrongHttpStatus) { 400 } else { status }
    }

    pub fn accepts_empty_messages(&self) -> bool {
        self.contains(AcceptEmptyMessage)
    }

    pub fn accepts_push_status(&self, status: StatusCode) -> bool {
        self.contains(AckAny2xx) && status.is_success()
    }

    pub fn accepts_stale_acks(&self) -> bool {
        self.contains(AcceptStaleAcks)
    }

    pub fn ignores_stream_acks(&self) -> bool {
        self.contains(IgnoreStreamAcks)
    }

    pub fn ignores_seeks(&self) -> bool {
        self.contains(IgnoreSeek)
    }

    pub fn ignores_schemas(&self) -> bool {
        self.contains(IgnoreSchema)
    }
}

impl Broker {
    /// Returns the result to report for a Publish request that was stored under `message_ids`.
    pub fn alter_publish_response(
        &mut self,
        topic_name: &str,
        message_ids: Range<u64>,
    ) -> Result<Range<u64>, Status> {
        if self.defects.is_empty() {
            return Ok(message_ids);
        }
        let Some(topic) = self.topics.get_mut(topic_name) else { return Ok(message_ids) };
        let request_number = topic.counters.publish_requests.next();
        let Some(defect) = [StoreRejected, AmbiguousPublish, ShortPublishResponse]
            .into_iter()
            .find(|&defect| self.defects.selects_number(defect, request_number))
        else {
            return Ok(message_ids);
        };
        for message_id in message_ids.clone().map(Some) {
            let activation = Activation { defect, subscription: None, message_id };
            self.activation_log.record_activation(activation);
        }
        let text = format!("error injected by --defect {defect}");
        match defect {
            StoreRejected => Err(Status::new(Code::InvalidArgument, text)),
            AmbiguousPublish => Err(Status::new(Code::Unavailable, text)),
            _ => Ok(message_ids.start..message_ids.end - 1),
        }
    }

    /// Implements `cross-topic`. The search for the next topic wraps around.
    pub fn leak_to_next_topic(
        &mut self,
        source_topic: &str,
        messages: &[Message],
        now: Time,
    ) -> Result<(), Status> {
        if !self.defects.contains(CrossTopic) {
            return Ok(());
        }
        let source_bound = Bound::Excluded(source_topic);
        let later_topics = self.topics.range::<str, _>((source_bound, Bound::Unbounded));
        let earlier_topics = self.topics.range::<str, _>((Bound::Unbounded, source_bound));
        let mut candidates = later_topics.chain(earlier_topics);
        let Some((name, topic)) = candidates.find(|(_, topic)| !topic.subscriptions.is_empty())
        else {
            return Ok(());
        };
        let is_selected =
            |message: &&Message| self.defects.selects_number(CrossTopic, message.numbers.among_all);
        let leaked: Vec<_> = messages.iter().filter(is_selected).cloned().collect();
        for subscription in
            topic.subscriptions.iter().filter_map(|name| self.subscriptions.get(name))
        {
            for message in leaked.iter().filter(|message| subscription.matches_filter(message)) {
                subscription.record_activation(CrossTopic, message);
            }
        }
        self.route_messages(&name.clone(), &leaked, now)
    }

    /// Returns whether the Pull call must return no messages.
    pub fn intercept_pull(&mut self, consumer: &ConsumerHandle) -> bool {
        self.defects.contains(ShortPulls)
            && self.subscriptions.get_mut(&consumer.subscription).is_some_and(|subscription| {
                let number = subscription.defect_state.pull_requests.next();
                self.defects.selects_number(ShortPulls, number)
            })
    }
}
