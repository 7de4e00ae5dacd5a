//! Runs the tracker and the checks over the history of one subscription.

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    config::CheckConfig,
    delivery_tracker::{DeliveryTracker, MessageFacts},
    rules::RuleSet,
    summary::DeliverySummary,
};
use crate::{
    clock::Time,
    history::{EndReason, Event},
    message::{PublisherClientId, PublisherRegistry},
    outcome::SubscriptionResult,
};

#[derive(Debug)]
pub struct SubscriptionChecker {
    tracker: DeliveryTracker,
    rules: RuleSet,
}

impl SubscriptionChecker {
    /// `clients` are the publisher clients of the subscription's topic.
    pub fn new(
        config: CheckConfig,
        registry: Arc<PublisherRegistry>,
        clients: Range<PublisherClientId>,
    ) -> Self {
        Self {
            rules: RuleSet::new(&config),
            tracker: DeliveryTracker::new(config, registry, clients),
        }
    }

    /// Returns the facts about each message of a delivery, dead letter or handler event.
    pub fn observe_batch(&mut self, time: Time, event: &Event<'_>) -> &[MessageFacts] {
        self.tracker.classify_event(time, event);
        self.rules.observe_batch(time, event, &self.tracker);
        self.tracker.apply_event(time, event);
        self.tracker.facts()
    }

    pub fn tracker(&self) -> &DeliveryTracker {
        &self.tracker
    }

    pub fn violation_count(&self) -> u64 {
        self.rules.violation_count()
    }

    /// Takes the final state, after [`Event::RunEnd`].
    pub fn take_summary(&mut self) -> CheckSummary {
        CheckSummary {
            deliveries: self.tracker.take_summary(),
            checks: std::mem::take(&mut self.rules),
        }
    }
}

/// The final state of a subscription's checker. Replicas and shards are merged in this form.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CheckSummary {
    deliveries: DeliverySummary,
    checks: RuleSet,
}

impl CheckSummary {
    pub fn merge(&mut self, other: Self) {
        self.deliveries.merge(other.deliveries);
        self.checks.merge_state(other.checks);
    }

    pub fn delivery_count(&self) -> u64 {
        self.deliveries.delivery_count
    }

    /// Returns the previous reason.
    pub fn replace_end_reason(&mut self, reason: EndReason) -> EndReason {
        std::mem::replace(&mut self.deliveries.end_reason, reason)
    }

    /// Sets the message counts and the check results of `result`.
    pub fn write_results(&self, result: &mut SubscriptionResult) {
        let summary = &self.deliveries;
        let copy_count = summary.count_copies();
        result.deliveries = summary.delivery_count;
        result.unique = summary.count_unique();
        result.publish_copies = copy_count - result.unique;
        result.redeliveries = summary.delivery_count.saturating_sub(copy_count);
        result.dead_lettered = summary.count_dead_lettered();
        result.missing = match summary.end_reason {
            EndReason::SingleShard => 0,
            _ => summary.clients.values().map(|client| client.find_missing().len()).sum(),
        };
        result.checks = self.checks.build_results(summary);
    }
}
