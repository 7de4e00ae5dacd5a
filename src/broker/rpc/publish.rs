//! Validates published messages and routes them to subscriptions.

use std::ops::Range;

use bytes::Bytes;

use crate::{
    broker::{
        message::{Message, RequestBuffer, append_attributes},
        resource::get_resource,
        state::Broker,
        subscription::DeadLetter,
        time::{Time, to_timestamp},
        validation::{build_failed_precondition, build_invalid_argument, require, validate_size},
    },
    protocol::{
        Status,
        limits::*,
        names::ResourceKind,
        wire::{
            MessageView,
            server::{ListRequest, validate_message_encoding},
        },
    },
};

impl Broker {
    /// Returns the assigned message ids.
    pub fn publish_messages(&mut self, request: Bytes, now: Time) -> Result<Range<u64>, Status> {
        validate_size("the Publish request", request.len(), MAX_REQUEST_BYTES)?;
        let ListRequest { resource: topic_name, items, .. } = ListRequest::from_publish(&request)?;
        let topic = get_resource(ResourceKind::Topic, topic_name, &mut self.topics)?;
        let schema_settings = topic.config.schema_settings.clone();
        self.validate_messages(&items)?;
        let mut buffer = RequestBuffer::default();
        let messages = match schema_settings {
            Some(settings) => self.apply_schema(&settings, &items)?,
            None => {
                buffer.id = (self.last_message_id + 1) as u32;
                buffer.byte_count = request.len() as u32;
                items.iter().map(|item| request.slice_ref(item)).collect()
            }
        };
        let message_ids = self.store_messages(topic_name, messages, buffer, now)?;
        self.alter_publish_response(topic_name, message_ids)
    }

    fn validate_messages(&self, messages: &[&[u8]]) -> Result<(), Status> {
        require!(
            (1..=MAX_MESSAGES).contains(&messages.len()),
            "messages has {} items; it must have from 1 to {MAX_MESSAGES}",
            messages.len()
        );
        let mut ordering_key = None;
        for (index, encoded) in messages.iter().enumerate() {
            validate_message_encoding(encoded).map_err(|reason| {
                build_invalid_argument(&format!("messages[{index}] is malformed: {reason}"))
            })?;
            let message = MessageView::read(encoded).unwrap_or_default();
            let is_empty = message.data.is_empty() && message.attributes.is_empty();
            require!(
                !is_empty || self.defects.accepts_empty_messages(),
                "messages[{index}] must have data or at least one attribute"
            );
            validate_attributes(&message)?;
            if *ordering_key.get_or_insert(message.ordering_key) != message.ordering_key {
                return Err(build_failed_precondition(&format!(
                    "messages[{index}] must have the same ordering_key as messages[0]"
                )));
            }
        }
        validate_size(
            "ordering_key",
            ordering_key.unwrap_or_default().len(),
            MAX_ORDERING_KEY_BYTES,
        )
    }

    fn store_messages(
        &mut self,
        topic_name: &str,
        encoded_messages: Vec<Bytes>,
        buffer: RequestBuffer,
        now: Time,
    ) -> Result<Range<u64>, Status> {
        let topic = get_resource(ResourceKind::Topic, topic_name, &mut self.topics)?;
        let first_id = self.last_message_id + 1;
        self.last_message_id += encoded_messages.len() as u64;
        let message_ids = first_id..self.last_message_id + 1;
        let messages = encoded_messages.into_iter().zip(first_id..).map(|(encoded, id)| {
            let numbers = topic.counters.count_message(&encoded, &self.defects);
            Message { encoded, buffer, id, publish_time: now, numbers }
        });
        let messages: Vec<_> = messages.collect();

        topic.retain_messages(&messages, now);
        for name in &topic.snapshots {
            let snapshot = get_resource(ResourceKind::Snapshot, name, &mut self.snapshots)?;
            snapshot.retain_messages(&messages, now);
        }
        self.route_messages(topic_name, &messages, now)?;
        self.leak_to_next_topic(topic_name, &messages, now)?;
        Ok(message_ids)
    }

    /// Passes `messages` to each subscription of the topic.
    pub fn route_messages(
        &mut self,
        topic_name: &str,
        messages: &[Message],
        now: Time,
    ) -> Result<(), Status> {
        let topic = get_resource(ResourceKind::Topic, topic_name, &mut self.topics)?;
        for name in Vec::from_iter(topic.subscriptions.iter().cloned()) {
            self.with_subscription(&name, now, |subscription| {
                messages.iter().for_each(|message| subscription.route_message(message, now));
            })?;
        }
        Ok(())
    }

    pub fn forward_dead_letters(
        &mut self,
        source_subscription: &str,
        dead_letters: Vec<DeadLetter>,
        topic_name: &str,
        now: Time,
    ) {
        let (project, id) =
            ResourceKind::Subscription.parse_full_name(source_subscription).unwrap_or_default();
        let copies = dead_letters.iter().map(|DeadLetter { message, attempt_count }| {
            let publish_time = to_timestamp(message.publish_time).to_string();
            let source_attributes = [
                ("CloudPubSubDeadLetterSourceDeliveryCount", &*attempt_count.to_string()),
                ("CloudPubSubDeadLetterSourceSubscription", id),
                ("CloudPubSubDeadLetterSourceSubscriptionProject", project),
                ("CloudPubSubDeadLetterSourceTopicPublishTime", &publish_time),
            ];
            append_attributes(&message.encoded, &source_attributes)
        });
        if self.store_messages(topic_name, copies.collect(), RequestBuffer::default(), now).is_err()
        {
            // The dead-letter topic was deleted, so the messages restart at delivery attempt 1.
            let _ = self.with_subscription(source_subscription, now, |subscription| {
                for dead_letter in dead_letters {
                    subscription.enqueue_message(dead_letter.message);
                }
            });
        }
    }
}

fn validate_attributes(message: &MessageView) -> Result<(), Status> {
    for (index, (key, value)) in message.attributes.enumerate() {
        require!(
            index < MAX_ATTRIBUTES,
            "a message has {} attributes; the limit is {MAX_ATTRIBUTES}",
            message.attributes.count()
        );
        require!(!key.is_empty(), "an attribute key must not be empty");
        validate_size("an attribute key", key.len(), MAX_ATTRIBUTE_KEY_BYTES)?;
        require!(
            !is_reserved_attribute(key),
            "attribute key {:?} starts with the reserved prefix \"goog\"",
            String::from_utf8_lossy(key)
        );
        validate_size("an attribute value", value.len(), MAX_ATTRIBUTE_VALUE_BYTES)?;
    }
    Ok(())
}
