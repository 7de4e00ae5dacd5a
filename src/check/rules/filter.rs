//! `filter`: no message that fails the subscription's filter is delivered.

use serde::{Deserialize, Serialize};

use crate::{
    check::{
        conclusion::{Finding, Severity},
        config::CheckConfig,
        delivery_tracker::DeliveryTracker,
        rule::Rule,
        summary::DeliverySummary,
        violations::{Violations, build_entry, build_evidence},
        wording::{format_message_count, format_ratio},
    },
    clock::Time,
    history::Event,
    protocol::redaction::redact_text,
};

#[derive(Debug, Serialize, Deserialize)]
pub struct Filter {
    expression: String,
    violations: Violations,
}

impl Rule for Filter {
    fn from_config(config: &CheckConfig) -> Option<Self> {
        let expression = redact_text(config.filter()?.as_str());
        Some(Self { expression, violations: Violations::default() })
    }

    fn observe_batch(&mut self, time: Time, event: &Event<'_>, tracker: &DeliveryTracker) {
        let Event::Delivery { context, messages, .. } = event else { return };
        for (delivery, _) in tracker.iter_matched(messages) {
            let identity = delivery.identity;
            if tracker.matches_filter(identity) {
                continue;
            }
            self.violations.add_message(identity, || {
                let attributes =
                    tracker.registry.get_client(identity.client).iter_attributes(identity.sequence);
                let attributes: Vec<_> =
                    attributes.map(|(key, value)| format!("{key}={value}")).collect();
                let description = format!(
                    "arrived {} with attributes {{{}}}",
                    context.channel,
                    redact_text(&attributes.join(", "))
                );
                let timeline = [
                    build_entry(delivery.scheduled_at, "scheduled"),
                    build_entry(time, description),
                ];
                build_evidence(tracker.format_name(identity), timeline)
            });
        }
    }

    fn merge_state(&mut self, other: Self) {
        self.violations.merge(&other.violations);
    }

    fn build_result(&self, summary: &DeliverySummary) -> Finding {
        let Self { expression, violations } = self;
        let filtered_count = summary.filtered_count;
        if violations.count == 0 {
            let text =
                format!("{} did not match, and none arrived", format_message_count(filtered_count));
            return Finding::from_no_violation(
                filtered_count,
                text,
                "every message matched the filter",
            );
        }
        let text = if violations.count * 2 > filtered_count {
            let messages = format_message_count(violations.count);
            format!(
                "the filter was accepted and ignored: {messages} not matching `{expression}` arrived"
            )
        } else {
            let ratio = format_ratio(violations.count, filtered_count);
            format!("{ratio} messages not matching `{expression}` arrived")
        };
        Finding::from_violations(Severity::Fail, violations, text)
            .with_checked_count(filtered_count)
    }

    fn violation_count(&self) -> u64 {
        self.violations.count
    }
}
