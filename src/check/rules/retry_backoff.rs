//! `retry-backoff`: a message that was nacked, or whose lease expired, is redelivered no sooner than the minimum backoff.
//!
//! Backoff is best-effort, so the check only warns, and only if most redeliveries take less than
//! half the minimum.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    check::{
        conclusion::{Finding, Severity},
        config::CheckConfig,
        delivery_tracker::{DeliveryKind, DeliveryTracker, LeaseState, UnackedMessage},
        rule::Rule,
        summary::DeliverySummary,
        violations::{Violations, build_evidence, build_redelivery_entry},
        wording::format_ratio,
    },
    clock::{Interval, Time},
    history::Event,
};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RetryBackoff {
    min_backoff_ms: u64,
    /// Redeliveries after a nack or a lease expiry.
    retry_count: u64,
    early_retry_count: u64,
    violations: Violations,
}

/// When the backoff started at the earliest, or `None` if that is too uncertain to measure it.
fn find_earliest_failure(
    now: Time,
    unacked: &UnackedMessage,
    tracker: &DeliveryTracker,
) -> Option<Time> {
    let DeliveryTracker { config, exclusions, .. } = tracker;
    match unacked.state {
        LeaseState::Held => None,
        LeaseState::Nacked(nacked_at) => Some(nacked_at),
        LeaseState::Expiring(deadline) => {
            let leased = Interval::new(unacked.last_delivery.earliest_send_time, now);
            let earliest_expiry = deadline.saturating_sub(config.lease_tolerance());
            let is_measurable = config.min_backoff()? / 2 > config.lease_tolerance()
                && now >= earliest_expiry
                && exclusions.find_traffic_reason(leased).is_none();
            is_measurable.then_some(earliest_expiry)
        }
    }
}

impl Rule for RetryBackoff {
    fn from_config(config: &CheckConfig) -> Option<Self> {
        Some(Self { min_backoff_ms: config.min_backoff()?.as_millis() as u64, ..Self::default() })
    }

    fn observe_batch(&mut self, time: Time, event: &Event<'_>, tracker: &DeliveryTracker) {
        let Event::Delivery { context, messages, .. } = event else { return };
        if self.min_backoff_ms == 0 {
            return;
        }
        for (delivery, facts) in tracker.iter_matched(messages) {
            if facts.kind == DeliveryKind::Redelivery
                && let Some(unacked) = tracker.get_unacked(delivery.identity)
                && let Some(failed_at) = find_earliest_failure(time, unacked, tracker)
            {
                self.retry_count += 1;
                if time - failed_at < Duration::from_millis(self.min_backoff_ms) / 2 {
                    self.early_retry_count += 1;
                    self.violations.add_message(delivery.identity, || {
                        let mut timeline = unacked.build_timeline();
                        timeline.push(build_redelivery_entry(context));
                        build_evidence(tracker.format_name(delivery.identity), timeline)
                    });
                }
            }
        }
    }

    fn merge_state(&mut self, other: Self) {
        self.retry_count += other.retry_count;
        self.early_retry_count += other.early_retry_count;
        self.violations.merge(&other.violations);
    }

    fn build_result(&self, _: &DeliverySummary) -> Finding {
        let text = format!(
            "{} retries arrived in less than half the {} ms minimum backoff",
            format_ratio(self.early_retry_count, self.retry_count),
            self.min_backoff_ms
        );
        if self.early_retry_count * 2 > self.retry_count {
            return Finding::from_violations(Severity::Warn, &self.violations, text)
                .with_checked_count(self.retry_count);
        }
        Finding::from_no_violation(
            self.retry_count,
            text,
            "no message was redelivered after a backoff",
        )
    }
}
