//! `at-least-once`: every confirmed message that matches the filter is delivered or dead-lettered,
//! and a delivered message that is not acked is delivered again.

use serde::{Deserialize, Serialize};

use crate::{
    check::{
        conclusion::Finding,
        config::CheckConfig,
        delivery_tracker::DeliveryTracker,
        exclusion::ExclusionCounts,
        rule::Rule,
        summary::{ClientSummary, DEFERRED_TO_MERGE, DeliverySummary},
        wording::{format_message_count, format_ratio, join_clauses},
    },
    clock::Time,
    history::{EndReason, Event},
};

/// The tracker's summary holds everything that this check needs.
#[derive(Debug, Serialize, Deserialize)]
pub struct AtLeastOnce {}

impl Rule for AtLeastOnce {
    fn from_config(_: &CheckConfig) -> Option<Self> {
        Some(Self {})
    }

    fn observe_batch(&mut self, _: Time, _: &Event<'_>, _: &DeliveryTracker) {}

    fn merge_state(&mut self, _: Self) {}

    fn build_result(&self, summary: &DeliverySummary) -> Finding {
        if summary.end_reason == EndReason::SingleShard {
            return Finding::from_not_exercised(DEFERRED_TO_MERGE);
        }
        let mut exclusions = ExclusionCounts::default();
        let mut absent = summary.collect_absent(
            "confirmed, and never delivered",
            &mut exclusions,
            ClientSummary::find_missing,
        );
        let unacked = summary.collect_absent(
            "delivered, not acked, and never redelivered",
            &mut exclusions,
            |client| &client.unacked.0 - &client.acked.0 - &client.dead_lettered.0,
        );
        let expected_count = summary.expected_count;
        let text = join_clauses([
            (
                absent.count,
                format!(
                    "{} confirmed messages did not arrive",
                    format_ratio(absent.count, expected_count)
                ),
            ),
            (
                unacked.count,
                format!(
                    "{} had no accepted ack and no redelivery",
                    format_message_count(unacked.count)
                ),
            ),
        ]);
        absent.merge(&unacked);

        let finding = match summary.report_absent(&absent, &exclusions, &text) {
            Some(finding) => finding,
            None if expected_count == 0 => {
                Finding::from_inconclusive("no confirmed message matched the subscription".into())
            }
            None => {
                let text = format!(
                    "{} confirmed, and all accounted for",
                    format_message_count(expected_count)
                );
                return Finding::from_no_violation(expected_count, text, "");
            }
        };
        let last_error =
            summary.last_error.as_ref().map(|error| format!("; the last error was {error}"));
        finding
            .with_checked_count(expected_count.saturating_sub(exclusions.total()))
            .with_suffix(&last_error.unwrap_or_default())
    }
}
