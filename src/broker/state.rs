//! The broker's resources and timers.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use super::{
    activation::ActivationLog,
    backlog::ConsumerId,
    defect_set::DefectSet,
    push::PushTarget,
    resource::{ResourceName, get_resource},
    schema::SchemaRevision,
    snapshot::Snapshot,
    subscription::Subscription,
    time::Time,
    topic::Topic,
};
use crate::protocol::{Status, names::ResourceKind};

#[derive(Default)]
pub struct Broker {
    pub topics: BTreeMap<ResourceName, Topic>,
    pub subscriptions: BTreeMap<ResourceName, Subscription>,
    pub snapshots: BTreeMap<ResourceName, Snapshot>,
    /// Each list is non-empty and has the oldest revision first.
    pub schemas: BTreeMap<ResourceName, Vec<SchemaRevision>>,
    /// Push consumers that the service has not yet started a sender for.
    pub new_push_consumers: Vec<PushConsumer>,
    pub last_message_id: u64,
    /// A consumer whose id is at most this was opened before the last [`Self::clear`].
    pub last_id_before_reset: u64,
    pub defects: DefectSet,
    pub activation_log: ActivationLog,
    /// At most one per subscription, at or before its `next_deadline`.
    timers: BTreeSet<(Time, ResourceName)>,
    last_unique_id: u64,
}

/// Identifies an open consumer: a Pull call, a stream or a push sender. It must be closed with
/// [`Broker::close_consumer`].
#[derive(Debug, Clone)]
pub struct ConsumerHandle {
    pub subscription: ResourceName,
    pub id: ConsumerId,
}

/// A consumer whose messages must be sent to `target`.
#[derive(Debug)]
pub struct PushConsumer {
    pub consumer: ConsumerHandle,
    pub target: PushTarget,
}

impl Broker {
    pub fn new(defects: DefectSet, activation_log: ActivationLog) -> Self {
        Self { defects, activation_log, ..Self::default() }
    }

    /// Removes every resource. Ids keep increasing, so that none from before is used again.
    pub fn clear(&mut self) {
        *self = Self {
            last_message_id: self.last_message_id,
            last_id_before_reset: self.last_unique_id,
            last_unique_id: self.last_unique_id,
            ..Self::new(self.defects, self.activation_log.clone())
        };
    }

    /// When [`Self::fire_timers`] must next be called.
    pub fn next_timer(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    /// Processes the lease expiries, backoff ends and retention limits up to `now`.
    pub fn fire_timers(&mut self, now: Time) {
        while self.next_timer().is_some_and(|time| time <= now)
            && let Some((_, name)) = self.timers.pop_first()
        {
            let _ = self.with_subscription(&name, now, |subscription| subscription.timer = None);
        }
    }

    pub fn has_new_push_consumers(&self) -> bool {
        !self.new_push_consumers.is_empty()
    }

    pub fn take_new_push_consumers(&mut self) -> Vec<PushConsumer> {
        mem::take(&mut self.new_push_consumers)
    }

    /// Advances the subscription to `now` and calls `operation`. Then wakes a consumer, compacts
    /// the backlog, reschedules the timer and forwards dead letters, so every change to a backlog
    /// must go through here.
    pub fn with_subscription<T>(
        &mut self,
        name: &str,
        now: Time,
        operation: impl FnOnce(&mut Subscription) -> T,
    ) -> Result<T, Status> {
        let subscription = get_resource(ResourceKind::Subscription, name, &mut self.subscriptions)?;
        subscription.advance_time(now);
        let result = operation(subscription);
        subscription.wake_next_consumer();
        subscription.backlog.compact_messages();

        if let Some(deadline) = subscription.next_deadline()
            && subscription.timer.is_none_or(|timer| deadline < timer)
        {
            if let Some(previous_timer) = subscription.timer.replace(deadline) {
                self.timers.remove(&(previous_timer, Arc::clone(&subscription.name)));
            }
            self.timers.insert((deadline, Arc::clone(&subscription.name)));
        }
        if !subscription.dead_letters.is_empty() {
            let dead_letters = mem::take(&mut subscription.dead_letters);
            let policy = subscription.config.dead_letter_policy.clone().unwrap_or_default();
            self.forward_dead_letters(name, dead_letters, &policy.dead_letter_topic, now);
        }
        Ok(result)
    }

    pub fn remove_subscription(&mut self, name: &str) {
        if let Some(subscription) = self.subscriptions.remove(name)
            && let Some(timer) = subscription.timer
        {
            self.timers.remove(&(timer, subscription.name));
        }
    }

    /// Returns an increasing number, for consumer ids, revision ids and generated names.
    pub fn allocate_id(&mut self) -> u64 {
        self.last_unique_id += 1;
        self.last_unique_id
    }
}
