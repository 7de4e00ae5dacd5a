//! Finds a likely cause of a failed threshold in the other metrics of its run.

use crate::{
    outcome::{Run, SubscriptionResult},
    report::{
        collections::collect_distinct,
        format::{format_list, truncate_name},
        verdict_entries::VerdictEntry,
    },
};

/// The metrics that a slow or absent consumer makes worse.
const DELAY_METRIC_PREFIXES: [&str; 7] = [
    "latency.",
    "done",
    "rate",
    "peak_backlog",
    "oldest_unacked",
    "backlog_recovery",
    "longest_stall",
];

/// Returns `None` for a check, whose evidence shows its cause.
pub fn find_likely_cause(run: &Run, entry: &VerdictEntry) -> Option<String> {
    let is_delay_metric = DELAY_METRIC_PREFIXES.iter().any(|prefix| entry.name.starts_with(prefix));
    if !entry.is_threshold() || !is_delay_metric {
        return None;
    }
    let subscription = run.subscriptions.get(entry.owner);
    if subscription.is_some_and(SubscriptionResult::has_saturated_handlers) {
        return Some("the handlers were saturated; raise `concurrency` or `clients`".to_owned());
    }
    if subscription.is_some_and(|result| result.consumer.start_seconds > 0.0) {
        return Some("messages waited for the consumer's `start`".to_owned());
    }
    if run.harness.limited {
        return Some("the harness was the bottleneck".to_owned());
    }
    let faults = run.faults.iter().filter(|fault| {
        let is_other_subscription =
            fault.owner.strip_prefix("subscriptions.").is_some_and(|name| name != entry.owner);
        fault.fired_count > 0 && !is_other_subscription
    });
    let fault_names = collect_distinct(faults.map(|fault| truncate_name(&fault.fault)));
    (!fault_names.is_empty()).then(|| format!("injected faults ({})", format_list(fault_names, 3)))
}
