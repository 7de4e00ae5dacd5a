//! The calls that manage topics.

use std::time::Duration;

use super::{pagination::PageRequest, update_mask::apply_update_mask};
use crate::{
    broker::{
        resource::{build_lookup_error, get_resource, validate_new_name},
        settings::normalize_topic,
        state::Broker,
        time::Time,
        topic::Topic,
        validation::validate_duration,
    },
    protocol::{
        Status, limits,
        names::{DELETED_TOPIC, ResourceKind},
        proto::{self, *},
    },
};

const IMMUTABLE_FIELDS: &[&str] = &["name", "satisfies_pzs", "state", "tags"];

impl Broker {
    pub(super) fn create_topic(
        &mut self,
        mut config: proto::Topic,
        _: Time,
    ) -> Result<proto::Topic, Status> {
        let name = validate_new_name(ResourceKind::Topic, &config.name, &self.topics)?;
        normalize_topic(&mut config)?;
        self.defects.alter_topic(&mut config);
        let retention = validate_retention(&config)?;
        self.validate_schema_settings(config.schema_settings.as_ref())?;
        self.topics.insert(name, Topic { config: config.clone(), retention, ..Topic::default() });
        Ok(config)
    }

    pub(super) fn get_topic(
        &mut self,
        request: GetTopicRequest,
        _: Time,
    ) -> Result<proto::Topic, Status> {
        Ok(get_resource(ResourceKind::Topic, &request.topic, &mut self.topics)?.config.clone())
    }

    pub(super) fn update_topic(
        &mut self,
        request: UpdateTopicRequest,
        now: Time,
    ) -> Result<proto::Topic, Status> {
        let requested = request.topic.unwrap_or_default();
        let current = &get_resource(ResourceKind::Topic, &requested.name, &mut self.topics)?.config;
        let mut config =
            apply_update_mask("Topic", current, &requested, request.update_mask, IMMUTABLE_FIELDS)?;
        normalize_topic(&mut config)?;
        if config.schema_settings != current.schema_settings {
            self.validate_schema_settings(config.schema_settings.as_ref())?;
        }
        let topic = get_resource(ResourceKind::Topic, &requested.name, &mut self.topics)?;
        topic.retention = validate_retention(&config)?;
        topic.config = config.clone();
        for name in topic.subscriptions.clone() {
            self.with_subscription(&name, now, |subscription| {
                subscription.config.topic_message_retention_duration =
                    config.message_retention_duration;
                subscription.remove_expired_messages(now);
            })?;
        }
        Ok(config)
    }

    /// The topic's subscriptions and snapshots remain and keep their messages.
    pub(super) fn delete_topic(
        &mut self,
        request: DeleteTopicRequest,
        _: Time,
    ) -> Result<(), Status> {
        let topic = self.topics.remove(&*request.topic);
        let topic = topic.ok_or_else(|| build_lookup_error(ResourceKind::Topic, &request.topic))?;
        for name in &topic.subscriptions {
            get_resource(ResourceKind::Subscription, name, &mut self.subscriptions)?.config.topic =
                DELETED_TOPIC.into();
        }
        for name in &topic.snapshots {
            get_resource(ResourceKind::Snapshot, name, &mut self.snapshots)?.config.topic =
                DELETED_TOPIC.into();
        }
        Ok(())
    }

    pub(super) fn list_topics(
        &mut self,
        request: ListTopicsRequest,
        _: Time,
    ) -> Result<ListTopicsResponse, Status> {
        let page = PageRequest { size: request.page_size, token: &request.page_token };
        let (topics, next_page_token) = page.list_project(&request.project, &self.topics)?;
        let topics = topics.iter().map(|topic| topic.config.clone()).collect();
        Ok(ListTopicsResponse { topics, next_page_token })
    }

    pub(super) fn list_topic_subscriptions(
        &mut self,
        request: ListTopicSubscriptionsRequest,
        _: Time,
    ) -> Result<ListTopicSubscriptionsResponse, Status> {
        let topic = get_resource(ResourceKind::Topic, &request.topic, &mut self.topics)?;
        let page = PageRequest { size: request.page_size, token: &request.page_token };
        let (subscriptions, next_page_token) = page.list_names(topic.subscriptions.iter())?;
        Ok(ListTopicSubscriptionsResponse { subscriptions, next_page_token })
    }

    pub(super) fn list_topic_snapshots(
        &mut self,
        request: ListTopicSnapshotsRequest,
        _: Time,
    ) -> Result<ListTopicSnapshotsResponse, Status> {
        let topic = get_resource(ResourceKind::Topic, &request.topic, &mut self.topics)?;
        let page = PageRequest { size: request.page_size, token: &request.page_token };
        let (snapshots, next_page_token) = page.list_names(topic.snapshots.iter())?;
        Ok(ListTopicSnapshotsResponse { snapshots, next_page_token })
    }
}

fn validate_retention(config: &proto::Topic) -> Result<Duration, Status> {
    config.message_retention_duration.map_or(Ok(Duration::ZERO), |retention| {
        validate_duration("message_retention_duration", retention, limits::RETENTION)
    })
}
