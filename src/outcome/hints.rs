//! Detects conditions under which a run's metrics are misleading, and suggests a remedy for each.

use super::{Check, Hint, Run, SubscriptionPoint, SubscriptionResult, Verdict};

/// With fewer samples than this, p99.9 equals the maximum.
const MIN_P999_SAMPLE_COUNT: u64 = 1000;

/// A hint about the subscriptions that satisfy `applies`.
struct SubscriptionHint {
    applies: fn(&Run, &SubscriptionResult) -> bool,
    /// `{names}` is replaced with the names of the subscriptions, and `{outstanding}` with their
    /// highest `peak_outstanding`.
    finding: &'static str,
    remedy: &'static str,
}

const SUBSCRIPTION_HINTS: [SubscriptionHint; 8] = [
    SubscriptionHint {
        applies: has_received_no_push,
        finding: "No push request arrived for {names}; the target may be unable to reach the push \
                  server.",
        remedy: "For a target in a container or on another machine, set `--push-listen` to an \
                 address that it can reach, and `--push-url` to the URL that it must call.",
    },
    SubscriptionHint {
        applies: has_no_matching_message,
        finding: "No message matched the filter of {names}, so only the filter was tested.",
        remedy: "If that is unintended, compare `filter` with the publishers' `attributes`.",
    },
    SubscriptionHint {
        applies: has_limiting_push_window,
        finding: "The target kept at most {outstanding} push requests in flight for {names} despite \
                  a backlog and idle handlers, which suggests that its push window is the limit.",
        remedy: "More `concurrency` or `clients` will not help. Lower `work` or `rate`, use pull, \
                 or raise the target's push window if it has such a setting.",
    },
    SubscriptionHint {
        applies: |run, subscription| {
            has_growing_backlog(run, subscription)
                && has_idle_push_handlers(subscription)
                && !has_limiting_push_window(run, subscription)
        },
        finding: "The backlog of {names} grew throughout the run although handlers were idle, so \
                  latency reflects the run's duration, not the target's speed.",
        remedy: "Lower `rate`. The target sets the pace of push, so more consumers will not help. \
                 `capacity` finds the highest sustainable rate.",
    },
    SubscriptionHint {
        applies: |run, subscription| {
            has_growing_backlog(run, subscription) && !has_idle_push_handlers(subscription)
        },
        finding: "The backlog of {names} grew throughout the run, so latency reflects the run's \
                  duration, not the target's speed.",
        remedy: "Lower `rate` or add consumers. `capacity` finds the highest sustainable rate.",
    },
    SubscriptionHint {
        applies: |run, subscription| {
            has_unthrottled_publisher(run, subscription) && subscription.has_saturated_handlers()
        },
        finding: "The handlers of {names} were saturated, so the target may be faster.",
        remedy: "Raise `concurrency` or `clients`, or lower `work`, to find the target's limit.",
    },
    SubscriptionHint {
        applies: has_rate_limited_stream,
        finding: "The single stream of {names} delivered at a constant rate despite a backlog, \
                  which suggests a per-stream rate limit.",
        remedy: "Raise `clients` to measure the target instead of that limit.",
    },
    SubscriptionHint {
        applies: has_too_few_samples,
        finding: "The p99.9 latency of {names} equals the maximum, because there are fewer than \
                  1,000 samples.",
        remedy: "Raise `duration` or `rate` if tail latency matters. About 10,000 samples give a \
                 stable p99.9.",
    },
];

pub fn generate_hints(run: &Run) -> Vec<Hint> {
    let mut generated = Vec::new();
    let mut add_hint =
        |finding, remedy: &str| generated.push(Hint { finding, remedy: remedy.into() });
    if run.harness.limited {
        add_hint(
            "The harness was the bottleneck, so the target may be faster than measured.".into(),
            "Use larger batches, more `clients` on a machine with more cores, or `--shard`.",
        );
    }
    let lagging_publishers = run.publishers.iter().filter(|(_, publisher)| publisher.unsent > 0);
    if let Some(names) = format_names(lagging_publishers.map(|(name, _)| name)) {
        add_hint(
            format!(
                "Scheduled messages of {names} were never sent, so the latencies omit the longest \
                 delays."
            ),
            "Lower `rate`, or raise the publisher's `clients` or `flow_control`.",
        );
    }
    for hint in SUBSCRIPTION_HINTS {
        let affected: Vec<_> =
            run.subscriptions.iter().filter(|(_, result)| (hint.applies)(run, result)).collect();
        if let Some(names) = format_names(affected.iter().map(|(name, _)| *name)) {
            let outstanding = affected.iter().map(|(_, result)| result.peak_outstanding).max();
            let finding =
                hint.finding.replace("{outstanding}", &outstanding.unwrap_or(0).to_string());
            add_hint(finding.replace("{names}", &names), hint.remedy);
        }
    }
    generated
}

/// Lists at most two names and counts the rest. Returns `None` if `names` is empty.
fn format_names<'a>(names: impl Iterator<Item = &'a String>) -> Option<String> {
    let names: Vec<_> = names.map(String::as_str).collect();
    match names[..] {
        [] => None,
        [only] => Some(only.to_owned()),
        [first, second] => Some(format!("{first} and {second}")),
        [first, second, ..] => Some(format!("{first}, {second} and {} more", names.len() - 2)),
    }
}

fn has_received_no_push(_: &Run, subscription: &SubscriptionResult) -> bool {
    subscription.consumer.is_push() && subscription.deliveries == 0 && subscription.missing > 0
}

fn has_no_matching_message(run: &Run, subscription: &SubscriptionResult) -> bool {
    let filter_check = subscription.checks.get(&Check::Filter);
    filter_check.is_some_and(|check| check.verdict == Verdict::Pass)
        && subscription.unique + subscription.missing == 0
        && run.sharding.is_none()
}

fn has_too_few_samples(_: &Run, subscription: &SubscriptionResult) -> bool {
    (1..MIN_P999_SAMPLE_COUNT).contains(&subscription.latency_ms.sample_count)
}

/// Selects the intervals after the warm-up in which both publishers and consumers were running.
fn select_loaded_intervals<'a>(
    run: &Run,
    subscription: &'a SubscriptionResult,
) -> Vec<&'a SubscriptionPoint> {
    let phases = run.phases.unwrap_or_default();
    let start_seconds = phases.warmup_end.max(subscription.consumer.start_seconds);
    subscription
        .timeline
        .iter()
        .filter(|point| {
            point.at - point.seconds / 2.0 > start_seconds && point.at <= phases.publishing_end
        })
        .collect()
}

/// Returns whether a publisher of the subscription's topic has `rate: max`.
fn has_unthrottled_publisher(run: &Run, subscription: &SubscriptionResult) -> bool {
    run.publishers.values().any(|publisher| {
        publisher.topic == subscription.topic && publisher.requested_rate.is_none()
    })
}

/// Returns whether the minimum backlog of each third of the run exceeds that of the previous third
/// by 2% of the messages received in a third. A temporary stall raises only the maximum.
fn has_growing_backlog(run: &Run, subscription: &SubscriptionResult) -> bool {
    let points = select_loaded_intervals(run, subscription);
    if points.len() < 3 || has_unthrottled_publisher(run, subscription) {
        return false;
    }
    let thirds_latest_first = points.rchunks_exact(points.len() / 3).take(3);
    let min_backlogs: Vec<_> = thirds_latest_first
        .filter_map(|third| {
            third.iter().map(|point| point.backlog.saturating_sub(point.awaiting_redelivery)).min()
        })
        .collect();
    let received_count: f64 = points.iter().map(|point| point.unique as f64).sum();
    // A message that waits for its lease to expire is in the backlog but delays no other message.
    let margin = (received_count / 3.0 / 50.0).max(2.0) + subscription.expired_leases as f64 / 2.0;
    min_backlogs.is_sorted_by(|later, earlier| *later as f64 > *earlier as f64 + margin)
}

/// Returns whether the target never pushed enough messages at once to occupy every handler.
fn has_idle_push_handlers(subscription: &SubscriptionResult) -> bool {
    let peak_count = subscription.peak_total_outstanding.unwrap_or(subscription.peak_outstanding);
    let consumer = &subscription.consumer;
    consumer.is_push() && (peak_count as f64) < consumer.total_handler_count()
}

/// Without `work`, a push is responded to on receipt, so the requests in flight are not observable.
fn has_limiting_push_window(run: &Run, subscription: &SubscriptionResult) -> bool {
    has_idle_push_handlers(subscription)
        && subscription.consumer.work_ms > 0.0
        && subscription.deliveries > 0
        // Ordering allows one push for each key, and failed pushes cause a backoff.
        && subscription.slowest_keys.is_empty()
        && run.faults.is_empty()
        && !run.harness.limited
        && has_undelivered_backlog(run, subscription)
}

/// Returns whether a single stream had a constant rate and a backlog while CPU usage was low.
fn has_rate_limited_stream(run: &Run, subscription: &SubscriptionResult) -> bool {
    let consumer = &subscription.consumer;
    let is_single_stream = consumer.delivery == "streaming-pull" && consumer.clients == 1;
    let has_work_or_faults = consumer.work_ms > 0.0 || !run.faults.is_empty();
    let is_harness_idle = run.harness.cpu_seconds < 0.25 * run.seconds;
    let is_target_idle = run.target_usage.as_ref().is_none_or(|usage| usage.cpu_percent < 90.0);
    is_single_stream
        && !has_work_or_faults
        && is_harness_idle
        && is_target_idle
        && (has_unthrottled_publisher(run, subscription) || has_growing_backlog(run, subscription))
        && has_undelivered_backlog(run, subscription)
        && has_constant_rate(run, subscription)
}

/// Returns whether, in most intervals, the undelivered messages exceeded 0.2 s of deliveries. They
/// do not if publishing is the bottleneck.
fn has_undelivered_backlog(run: &Run, subscription: &SubscriptionResult) -> bool {
    let points = select_loaded_intervals(run, subscription);
    let backlogged = points.iter().filter(|point| {
        let undelivered_count = point.backlog.saturating_sub(point.outstanding) as f64;
        undelivered_count > 0.2 * point.unique as f64 / point.seconds
    });
    2 * backlogged.count() > points.len()
}

/// Returns whether at least two thirds of the intervals are within 15% of the median rate.
fn has_constant_rate(run: &Run, subscription: &SubscriptionResult) -> bool {
    let points = select_loaded_intervals(run, subscription);
    let mut rates: Vec<_> =
        points.iter().map(|point| point.unique as f64 / point.seconds).collect();
    rates.sort_by(f64::total_cmp);
    let Some(median) = rates.get(rates.len() / 2) else { return false };
    let near_median_count =
        rates.iter().filter(|rate| (*rate - median).abs() < 0.15 * median).count();
    near_median_count >= 3 && 3 * near_median_count >= 2 * rates.len()
}

#[cfg(test)]
mod tests;
