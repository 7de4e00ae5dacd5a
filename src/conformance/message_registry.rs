//! The messages that a script has published, and their delivery state on each subscription.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use bytes::Bytes;
use http::StatusCode;
use tokio::{sync::oneshot, time::Instant};

use super::{delivery::Delivery, expectations::DeliveryKind, step_error::Mismatch};
use crate::{
    protocol::{proto::PubsubMessage, redaction::redact_and_truncate},
    scenario::steps::Reply,
};

/// A redelivery within this time after a stream ack is a duplicate, not a lease expiry.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(1);
const MAX_QUOTED_DATA_BYTES: usize = 60;

#[derive(Default)]
pub struct MessageRegistry {
    published: HashMap<String, PublishedMessage>,
    names_by_data: HashMap<Bytes, Vec<String>>,
    /// Each topic and message id that Publish has returned.
    assigned_ids: HashSet<(String, String)>,
    /// Keyed by subscription and message name.
    received: HashMap<(String, String), ReceivedState>,
}

#[derive(Default)]
struct PublishedMessage {
    ordering_key: String,
    message_id: Option<String>,
}

#[derive(Default)]
pub struct ReceivedState {
    first_message_id: String,
    /// The ack id of the latest delivery.
    pub ack_id: String,
    /// The push requests that have no response yet.
    pub push_responders: Vec<oneshot::Sender<StatusCode>>,
    /// The ack or HTTP status that was sent for the message, which is repeated for duplicates.
    pub final_reply: Option<Reply>,
    /// When the ack id was sent on a stream.
    stream_ack_time: Option<Instant>,
}

impl ReceivedState {
    /// Returns the reply to a duplicate that was received at `time`.
    ///
    /// A message that was acked on a stream is not acked again after `DUPLICATE_WINDOW`, because a
    /// unary ack would hide that the target ignored the stream ack.
    pub fn get_duplicate_reply(&self, time: Instant) -> Reply {
        let is_in_window =
            self.stream_ack_time.is_some_and(|ack_time| time < ack_time + DUPLICATE_WINDOW);
        self.final_reply.unwrap_or(if is_in_window { Reply::Ack } else { Reply::Hold })
    }
}

impl MessageRegistry {
    pub fn register_message(&mut self, name: &str, message: &PubsubMessage) {
        let ordering_key = message.ordering_key.clone();
        self.published.insert(name.into(), PublishedMessage { ordering_key, message_id: None });
        self.names_by_data.entry(message.data.clone()).or_default().push(name.into());
    }

    pub fn confirm_publish(&mut self, name: &str, topic: &str, id: &str) -> Result<(), Mismatch> {
        if id.is_empty() || !self.assigned_ids.insert((topic.into(), id.into())) {
            let expected = format!("a unique message id for `{name}`");
            return Err(Mismatch::new(expected, format!("{id:?}")));
        }
        self.published.entry(name.into()).or_default().message_id = Some(id.into());
        Ok(())
    }

    /// A topic that is recreated with the same name may reuse message ids.
    pub fn clear_topic_ids(&mut self, deleted_topic: &str) {
        self.assigned_ids.retain(|(topic, _)| topic != deleted_topic);
    }

    pub fn get_ordering_key(&self, name: &str) -> &str {
        self.published.get(name).map_or("", |message| &message.ordering_key)
    }

    /// Returns the name of the delivered message. It matches by data before message id, because a
    /// dead letter has a new id and an unwrapped push has none.
    pub fn identify_delivery(&self, delivery: &Delivery) -> Result<String, Mismatch> {
        let has_same_id = |name: &&String| self.get_message_id(name) == Some(&delivery.message_id);
        let name = match self.names_by_data.get(&delivery.data).map(Vec::as_slice) {
            Some([only_name]) => Some(only_name),
            candidates => candidates.into_iter().flatten().find(has_same_id),
        };
        name.cloned().ok_or_else(|| {
            let expected = match self.published.keys().find(has_same_id) {
                Some(name) => format!("`{name}` with its data unchanged"),
                None => "a message that this script has published".into(),
            };
            let data = String::from_utf8_lossy(&delivery.data);
            let actual = format!(
                "a message with id {:?} and {} bytes of data: {:?}",
                delivery.message_id,
                delivery.data.len(),
                redact_and_truncate(&data, MAX_QUOTED_DATA_BYTES),
            );
            Mismatch::new(expected, actual)
        })
    }

    /// Records `delivery` and takes its push responder.
    pub fn record_delivery(
        &mut self,
        subscription: &str,
        name: &str,
        delivery: &mut Delivery,
    ) -> DeliveryKind {
        let mut kind = DeliveryKind::Redelivery;
        let state = self.received.entry((subscription.into(), name.into())).or_insert_with(|| {
            kind = DeliveryKind::First;
            ReceivedState { first_message_id: delivery.message_id.clone(), ..Default::default() }
        });
        state.ack_id.clone_from(&delivery.ack_id);
        state.push_responders.retain(|responder| !responder.is_closed());
        state.push_responders.extend(delivery.push_responder.take());
        kind
    }

    /// Checks that a redelivery has the message id of the first delivery. A dead letter is exempt,
    /// because it may be forwarded more than once.
    pub fn check_message_id(
        &self,
        subscription: &str,
        name: &str,
        actual_id: &str,
    ) -> Result<(), Mismatch> {
        let state = self.received.get(&(subscription.into(), name.into()));
        match state.map(|state| &state.first_message_id) {
            Some(first_id)
                if first_id != actual_id && self.get_message_id(name) == Some(first_id) =>
            {
                let expected = format!("`{name}` with message id {first_id:?}");
                Err(Mismatch::new(expected, format!("{actual_id:?}")))
            }
            _ => Ok(()),
        }
    }

    pub fn get_received(&mut self, subscription: &str, name: &str) -> Option<&mut ReceivedState> {
        self.received.get_mut(&(subscription.into(), name.into()))
    }

    pub fn record_stream_ack(&mut self, ack_id: &str, now: Instant) {
        for state in self.received.values_mut().filter(|state| state.ack_id == ack_id) {
            state.stream_ack_time = Some(now);
        }
    }

    pub fn has_received_any(&self) -> bool {
        !self.received.is_empty()
    }

    fn get_message_id(&self, name: &str) -> Option<&String> {
        self.published.get(name)?.message_id.as_ref()
    }
}
