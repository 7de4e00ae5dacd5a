//! Passes each event to its readers: the checks, the metrics and `history.jsonl`.
//!
//! Each lock is taken once for a whole batch, in the order log, checker, metrics. The log stays
//! locked while the others read an event, so that the file has the order in which they read.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::{
    check::SubscriptionChecker,
    clock::Time,
    history::{Event, HistoryWriter, Origin},
    metrics::{PublisherMetrics, SubscriptionMetrics},
};

/// `None` without `--record-history`.
pub type SharedLog = Option<Arc<Mutex<dyn HistoryWriter>>>;

/// Records the events of one replica of a subscription.
pub struct SubscriptionRecorder {
    pub origin: Origin,
    pub log: SharedLog,
    pub checker: Mutex<SubscriptionChecker>,
    /// Shared by all replicas.
    pub metrics: Arc<Mutex<SubscriptionMetrics>>,
}

impl SubscriptionRecorder {
    /// Returns the locked checker, whose tracker has the facts about the event's messages.
    pub fn record_event(
        &self,
        time: Time,
        event: &Event<'_>,
    ) -> MutexGuard<'_, SubscriptionChecker> {
        let _log = append_to_log(&self.log, &self.origin, time, event);
        let mut checker = self.checker.lock();
        let facts = checker.observe_batch(time, event);
        self.metrics.lock().observe_batch(time, event, facts);
        checker
    }
}

/// Records the events of one publisher client.
pub struct PublisherRecorder {
    pub origin: Origin,
    pub log: SharedLog,
    /// Shared by all clients and replicas.
    pub metrics: Arc<Mutex<PublisherMetrics>>,
    /// The subscriptions of the client's topic, in its replica.
    pub subscriptions: Vec<Arc<SubscriptionRecorder>>,
}

impl PublisherRecorder {
    pub fn record_event(&self, time: Time, event: &Event<'_>) {
        let _log = append_to_log(&self.log, &self.origin, time, event);
        for subscription in &self.subscriptions {
            subscription.checker.lock().observe_batch(time, event);
        }
        self.metrics.lock().observe_batch(time, event);
    }
}

fn append_to_log<'a>(
    log: &'a SharedLog,
    origin: &Origin,
    time: Time,
    event: &Event<'_>,
) -> Option<MutexGuard<'a, dyn HistoryWriter + 'static>> {
    let mut log = log.as_ref()?.lock();
    log.append_event(origin, time, event);
    Some(log)
}
