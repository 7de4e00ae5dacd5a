//! The calls that manage snapshots, and Seek.

use super::{pagination::PageRequest, update_mask::apply_update_mask};
use crate::{
    broker::{
        resource::{build_lookup_error, get_resource, validate_new_name},
        settings::validate_labels,
        snapshot::Snapshot,
        state::Broker,
        time::{Time, to_timestamp},
        validation::build_failed_precondition,
    },
    protocol::{
        Status,
        limits::SNAPSHOT_LIFETIME,
        names::ResourceKind,
        proto::{self, seek_request::Target, *},
    },
};

impl Broker {
    pub(super) fn create_snapshot(
        &mut self,
        request: CreateSnapshotRequest,
        now: Time,
    ) -> Result<proto::Snapshot, Status> {
        let CreateSnapshotRequest { mut name, subscription, labels, .. } = request;
        if let ("", Some((project, _))) =
            (&*name, ResourceKind::Subscription.parse_full_name(&subscription))
        {
            name = ResourceKind::Snapshot
                .format_full_name(project, &format!("snapshot-{}", self.allocate_id()));
        }
        let key = validate_new_name(ResourceKind::Snapshot, &name, &self.snapshots)?;
        validate_labels(&labels)?;
        let source =
            get_resource(ResourceKind::Subscription, &subscription, &mut self.subscriptions)?;
        source.check_attached()?;
        let messages: Vec<_> =
            source.backlog.messages().map(|(_, message)| message.clone()).collect();
        let oldest_time = messages.iter().map(|message| message.publish_time).min().unwrap_or(now);
        let expire_time = oldest_time + *SNAPSHOT_LIFETIME.end();
        if expire_time < now + *SNAPSHOT_LIFETIME.start() {
            return Err(build_failed_precondition(&format!(
                "the oldest unacked message is {}s old, so the snapshot would expire in less \
                 than {:?}",
                now.saturating_sub(oldest_time).as_secs(),
                SNAPSHOT_LIFETIME.start()
            )));
        }
        let topic = source.config.topic.clone();
        if let Some(topic) = self.topics.get_mut(&*topic) {
            topic.snapshots.insert(key.clone());
        }
        let config =
            proto::Snapshot { name, topic, expire_time: Some(to_timestamp(expire_time)), labels };
        self.snapshots.insert(key, Snapshot { config: config.clone(), messages, expire_time });
        Ok(config)
    }

    pub(super) fn get_snapshot(
        &mut self,
        request: GetSnapshotRequest,
        _: Time,
    ) -> Result<proto::Snapshot, Status> {
        Ok(get_resource(ResourceKind::Snapshot, &request.snapshot, &mut self.snapshots)?
            .config
            .clone())
    }

    pub(super) fn update_snapshot(
        &mut self,
        request: UpdateSnapshotRequest,
        _: Time,
    ) -> Result<proto::Snapshot, Status> {
        let requested = request.snapshot.unwrap_or_default();
        let config =
            &mut get_resource(ResourceKind::Snapshot, &requested.name, &mut self.snapshots)?.config;
        let immutable_fields = ["name", "topic", "expire_time"];
        let updated = apply_update_mask(
            "Snapshot",
            config,
            &requested,
            request.update_mask,
            &immutable_fields,
        )?;
        validate_labels(&updated.labels)?;
        *config = updated;
        Ok(config.clone())
    }

    pub(super) fn delete_snapshot(
        &mut self,
        request: DeleteSnapshotRequest,
        _: Time,
    ) -> Result<(), Status> {
        self.remove_snapshot(&request.snapshot)
            .ok_or_else(|| build_lookup_error(ResourceKind::Snapshot, &request.snapshot))
    }

    pub(super) fn list_snapshots(
        &mut self,
        request: ListSnapshotsRequest,
        _: Time,
    ) -> Result<ListSnapshotsResponse, Status> {
        let page = PageRequest { size: request.page_size, token: &request.page_token };
        let (resources, next_page_token) = page.list_project(&request.project, &self.snapshots)?;
        let snapshots = resources.iter().map(|snapshot| snapshot.config.clone()).collect();
        Ok(ListSnapshotsResponse { snapshots, next_page_token })
    }

    pub(super) fn remove_expired_snapshots(&mut self, now: Time) {
        let expired = self.snapshots.iter().filter(|(_, snapshot)| snapshot.expire_time <= now);
        for name in Vec::from_iter(expired.map(|(name, _)| name.clone())) {
            self.remove_snapshot(&name);
        }
    }

    fn remove_snapshot(&mut self, name: &str) -> Option<()> {
        let snapshot = self.snapshots.remove(name)?;
        if let Some(topic) = self.topics.get_mut(&*snapshot.config.topic) {
            topic.snapshots.remove(name);
        }
        Some(())
    }

    pub(super) fn seek_subscription(
        &mut self,
        request: SeekRequest,
        now: Time,
    ) -> Result<(), Status> {
        let name = &request.subscription;
        let subscription = get_resource(ResourceKind::Subscription, name, &mut self.subscriptions)?;
        subscription.check_attached()?;
        let topic_name = &subscription.config.topic;
        let unacked_messages = match request.target {
            None => {
                return Err(Status::invalid_argument("a Seek request must set time or snapshot"));
            }
            Some(Target::Snapshot(snapshot_name)) => {
                let snapshot =
                    get_resource(ResourceKind::Snapshot, &snapshot_name, &mut self.snapshots)?;
                if snapshot.config.topic != *topic_name {
                    return Err(build_failed_precondition(&format!(
                        "snapshot {snapshot_name} has topic {}, but the subscription has topic \
                         {topic_name}",
                        snapshot.config.topic
                    )));
                }
                snapshot.messages.clone()
            }
            Some(Target::Time(prost_types::Timestamp { seconds, nanos })) => {
                let seek_time =
                    Time::try_from(prost_types::Duration { seconds, nanos }).unwrap_or_default();
                let topic_messages = self.topics.get_mut(&**topic_name).map(|topic| {
                    topic.remove_expired_messages(now);
                    &topic.retained_messages
                });
                let stored =
                    subscription.stored_messages().chain(topic_messages.into_iter().flatten());
                stored.filter(|message| message.publish_time >= seek_time).cloned().collect()
            }
        };
        if self.defects.ignores_seeks() {
            return Ok(());
        }
        self.with_subscription(name, now, |subscription| {
            subscription.replace_backlog(unacked_messages)
        })
    }
}
