//! Evaluates a trial. It passes if the load was published, no backlog grew, and the run passed.

use super::{goal::TrialPlan, step::TrialOutcome};
use crate::outcome::{
    Check, PartOwner, Run, RunPart, SubscriptionPoint, SubscriptionResult, ThresholdResult, Trial,
    Verdict,
};

/// The fraction of the requested rate that must be published.
const MIN_PUBLISHED_FRACTION: f64 = 0.97;
/// The fraction of the published rate that each subscription must consume.
const MIN_CONSUMED_FRACTION: f64 = 0.995;
/// Backlog growth of up to this many seconds of messages is treated as noise.
const BACKLOG_NOISE_SECONDS: f64 = 0.05;
const BACKLOG_NOISE_MESSAGES: f64 = 10.0;

pub struct TrialResult {
    /// If the trial was overloaded, its verdict is a failure, or inconclusive if the harness was the
    /// bottleneck.
    pub run: Run,
    pub trial: Trial,
    pub outcome: TrialOutcome,
    /// A check failed that is not a known failure.
    pub has_failed_check: bool,
}

/// How much of its load one subscription consumed.
#[derive(Clone, Copy)]
struct Consumption {
    /// From 0 to 1.
    fraction: f64,
    is_backlog_growing: bool,
}

/// How `run` ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TrialEnd {
    Finished,
    /// It was aborted without a drain, so its undelivered messages are not known to be missing.
    AbortedByOverload,
}

pub fn evaluate_trial(mut run: Run, plan: &TrialPlan, end: TrialEnd) -> TrialResult {
    let (achieved_rate, overload_reason) = measure_throughput(&run, plan);
    let failed_check = find_failed_check(&run);
    let mut outcome = TrialOutcome::Failed(None);
    let failure_reason = if let Some(check) = &failed_check {
        Some(format!("{check} failed"))
    } else if !run.endpoint.last_output.is_empty() {
        Some("the target crashed".into())
    } else if overload_reason.is_some() || end == TrialEnd::AbortedByOverload {
        let reason = overload_reason.unwrap_or("the load was not consumed in time".into());
        if end == TrialEnd::AbortedByOverload || run.verdict != Verdict::Inconclusive {
            run.verdict = if run.harness.limited { Verdict::Inconclusive } else { Verdict::Fail };
            run.reasons = vec![reason.clone()];
            run.reasons_verdict = Some(run.verdict);
        }
        outcome = TrialOutcome::Failed(Some(achieved_rate));
        Some(reason)
    } else if run.effective_verdict() > Verdict::Warn {
        if plan.value.is_none() && fails_only_lower_bounds(&run) {
            outcome = TrialOutcome::BelowLowerBound;
        }
        Some(describe_failure(&run))
    } else {
        outcome = TrialOutcome::Passed;
        None
    };
    // `done_ms` equals the delivery latency if the subscription has no `work`.
    let latencies = run.subscriptions.values().map(|result| result.done_ms.percentiles);
    let trial = Trial {
        value: plan.value,
        requested_rate: plan.rate,
        achieved_rate,
        latency_ms: latencies.max_by(|a, b| a.p99.total_cmp(&b.p99)).unwrap_or_default(),
        failure_reason,
        is_confirmation: false,
        harness_limited: run.harness.limited,
    };
    TrialResult { run, trial, outcome, has_failed_check: failed_check.is_some() }
}

/// Returns the rate that was both published and consumed, and the symptom of any overload.
fn measure_throughput(run: &Run, plan: &TrialPlan) -> (f64, Option<String>) {
    let published_rate: f64 = run.publishers.values().map(|result| result.rate).sum();
    let scheduled_rate: f64 =
        run.publishers.values().filter_map(|result| result.requested_rate).sum();
    let confirmed_count: u64 = run.publishers.values().map(|result| result.confirmed).sum();
    let mut achieved_rate = published_rate;
    let mut lowest_growing_rate = f64::MAX;
    let mut reason = None;
    for (name, subscription) in &run.subscriptions {
        let consumption = measure_consumption(run, subscription);
        let mut rate = published_rate * consumption.map_or(1.0, |measured| measured.fraction);
        let mut is_growing = consumption.is_some_and(|measured| measured.is_backlog_growing);
        // A small excess over the handlers' limit is within the noise of the measured backlog.
        let max_handled_count = count_max_handled(run, name, plan.seconds);
        let handled_count = count_messages_to_handle(subscription);
        if handled_count > 0.0 {
            let max_confirmed_count = confirmed_count as f64 * max_handled_count / handled_count;
            rate = rate.min(max_confirmed_count / plan.seconds);
        }
        let exceeds_handlers = handled_count > max_handled_count + 1.0;
        is_growing |= exceeds_handlers;
        achieved_rate = achieved_rate.min(rate);
        if is_growing && rate < lowest_growing_rate {
            lowest_growing_rate = rate;
            let is_saturated = exceeds_handlers || subscription.has_saturated_handlers();
            let detail = if is_saturated { ", with all its handlers busy" } else { "" };
            reason = Some(format!("the backlog of {name} grew{detail}"));
        }
    }
    // Poisson arrivals deviate from their mean rate; this allows three standard deviations.
    let min_fraction = MIN_PUBLISHED_FRACTION.min(1.0 - 3.0 / plan.message_count.sqrt());
    if reason.is_none() && published_rate < scheduled_rate * min_fraction {
        let percent = 100.0 * published_rate / scheduled_rate;
        reason = Some(format!("only {percent:.0}% of the rate was published"));
    }
    (achieved_rate, reason)
}

fn count_messages_to_handle(subscription: &SubscriptionResult) -> f64 {
    let expected_count: u64 = subscription.timeline.iter().map(|point| point.confirmed).sum();
    expected_count.saturating_sub(subscription.dead_lettered) as f64
}

/// The most messages that the handlers of subscription `name` can process in `seconds`.
fn count_max_handled(run: &Run, name: &str, seconds: f64) -> f64 {
    let consumer = &run.subscriptions[name].consumer;
    // `work_ms` includes a `slow` fault as if it were always active.
    let has_timed_slow_fault = run.faults.iter().any(|fault| {
        fault.fault == "slow"
            && fault.owner.strip_prefix("subscriptions.") == Some(name)
            && !fault.windows.is_empty()
    });
    if has_timed_slow_fault || consumer.work_ms == 0.0 {
        return f64::INFINITY;
    }
    consumer.total_handler_count() * seconds * 1000.0 / consumer.work_ms
}

/// Compares the minimum backlog of the second quarter with that of the last, so that neither a
/// transient stall nor bursty delivery counts as growth. Returns `None` with too few points.
fn measure_consumption(run: &Run, subscription: &SubscriptionResult) -> Option<Consumption> {
    let phases = run.phases?;
    // Until the first handler can finish, the backlog grows at any rate.
    let first_done_at =
        subscription.consumer.start_seconds + subscription.consumer.work_ms / 1000.0;
    let start = phases.warmup_end.max(first_done_at.min(phases.publishing_end * 0.75));
    let is_measured =
        |point: &&SubscriptionPoint| point.at > start && point.at <= phases.publishing_end;
    let points: Vec<_> = subscription.timeline.iter().filter(is_measured).collect();
    let half = points.len() / 2;
    let quarter = (points.len() / 4).max(1);
    let second_quarter = points.get(half.checked_sub(quarter)?..half)?;
    let last_quarter = &points[points.len() - quarter..];
    // A message in backoff waits for a timer, not for capacity.
    let find_min_backlog = |points: &[&SubscriptionPoint]| {
        points.iter().map(|point| point.backlog.saturating_sub(point.awaiting_redelivery)).min()
    };
    let growth =
        find_min_backlog(last_quarter)?.saturating_sub(find_min_backlog(second_quarter)?) as f64;

    let second_half = &points[half..];
    let seconds: f64 = second_half.iter().map(|point| point.seconds).sum();
    let arrived_count: f64 = second_half.iter().map(|point| point.confirmed as f64).sum();
    let fraction = if growth > 0.0 { (1.0 - growth / arrived_count).max(0.0) } else { 1.0 };
    let noise = (arrived_count / seconds * BACKLOG_NOISE_SECONDS).max(BACKLOG_NOISE_MESSAGES);
    let is_backlog_growing = fraction < MIN_CONSUMED_FRACTION && growth > noise;
    Some(Consumption { fraction, is_backlog_growing })
}

fn list_unexpected_failures(run: &Run) -> Vec<RunPart<'_>> {
    let mut parts = run.list_parts();
    parts.retain(|part| part.verdict == Verdict::Fail && !run.is_expected_failure(part));
    parts
}

fn find_failed_check(run: &Run) -> Option<String> {
    let is_check = |part: &RunPart| {
        part.owner.is_some()
            && !part.name.starts_with(RunPart::THRESHOLD_PREFIX)
            // `progress` fails only as a copy of a failed `longest_stall` threshold.
            && part.name != Check::Progress.to_string()
    };
    list_unexpected_failures(run).into_iter().find(is_check).map(|part| part.name)
}

/// Omits the known failures.
fn iter_failed_thresholds(run: &Run) -> impl Iterator<Item = &ThresholdResult> {
    let failures = list_unexpected_failures(run);
    run.all_thresholds().filter(move |threshold| {
        let name = RunPart::from_threshold(PartOwner::Target, threshold).name;
        threshold.verdict == Verdict::Fail && failures.iter().any(|part| part.name == name)
    })
}

/// Whether the only cause of failure is that metrics are too low, which a higher rate can change.
fn fails_only_lower_bounds(run: &Run) -> bool {
    let mut failed = iter_failed_thresholds(run).peekable();
    failed.peek().is_some() && failed.all(is_below_bound)
}

fn is_below_bound(failed: &ThresholdResult) -> bool {
    failed.rule.contains(['>', '≥']) || failed.actual.is_some_and(|actual| actual < failed.bound)
}

fn describe_failure(run: &Run) -> String {
    let threshold = iter_failed_thresholds(run).min_by_key(|threshold| is_below_bound(threshold));
    match (threshold, run.reasons.first()) {
        (Some(threshold), _) => format!("threshold {} failed", threshold.rule),
        (None, Some(reason)) => reason.clone(),
        (None, None) => format!("the verdict was {}", run.effective_verdict()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        outcome::{CheckResult, Consumer, Phases, PublisherResult},
        scenario,
    };

    /// A run of 8 s at 1,000/s, given the backlog at the end of each second.
    fn build_run(backlogs: [u64; 8]) -> Run {
        let build_point = |(second, backlog): (u32, u64)| SubscriptionPoint {
            at: second.into(),
            seconds: 1.0,
            confirmed: 1000,
            backlog,
            ..Default::default()
        };
        let timeline = (1..).zip(backlogs).map(build_point).collect();
        let publisher = PublisherResult {
            confirmed: 8000,
            rate: 1000.0,
            requested_rate: Some(1000.0),
            ..Default::default()
        };
        Run {
            verdict: Verdict::Pass,
            phases: Some(Phases { publishing_end: 8.0, ..Phases::default() }),
            publishers: [("p".into(), publisher)].into(),
            subscriptions: [("s".into(), SubscriptionResult { timeline, ..Default::default() })]
                .into(),
            ..Run::default()
        }
    }

    fn evaluate_run(run: Run) -> TrialResult {
        let yaml = "{publishers: {p: {topic: events}}, subscriptions: {s: {topic: events}}}";
        let scenarios = scenario::from_text(yaml, "a.yaml", &[]);
        let plan = TrialPlan {
            scenario: scenarios.unwrap().remove(0),
            overrides: Vec::new(),
            value: None,
            rate: 1000.0,
            seconds: 8.0,
            message_count: 8000.0,
        };
        evaluate_trial(run, &plan, TrialEnd::Finished)
    }

    const GROWING_BACKLOGS: [u64; 8] = [250, 500, 750, 1000, 1250, 1500, 1750, 2000];

    #[test]
    fn steady_bursty_or_briefly_stalled_backlog_passes() {
        for backlogs in [[300; 8], [900, 0, 900, 0, 900, 0, 0, 900], [2, 1, 3, 2, 800, 9, 2, 700]] {
            assert_eq!(evaluate_run(build_run(backlogs)).outcome, TrialOutcome::Passed);
        }
    }

    #[test]
    fn growing_backlog_fails_with_sustained_throughput() {
        let result = evaluate_run(build_run(GROWING_BACKLOGS));
        assert_eq!(result.outcome, TrialOutcome::Failed(Some(750.0)));
        assert_eq!(result.trial.achieved_rate, 750.0);
        assert_eq!(result.trial.failure_reason.unwrap(), "the backlog of s grew");
        assert_eq!(result.run.verdict, Verdict::Fail);
    }

    #[test]
    fn overload_of_the_harness_is_not_a_failure_of_the_target() {
        let mut run = build_run(GROWING_BACKLOGS);
        run.harness.limited = true;
        let result = evaluate_run(run);
        assert_eq!(result.outcome, TrialOutcome::Failed(Some(750.0)));
        assert_eq!(result.run.verdict, Verdict::Inconclusive);
    }

    #[test]
    fn messages_awaiting_redelivery_are_not_backlog_growth() {
        let mut run = build_run(GROWING_BACKLOGS);
        for point in &mut run.subscriptions[0].timeline {
            point.awaiting_redelivery = point.backlog;
        }
        assert_eq!(evaluate_run(run).outcome, TrialOutcome::Passed);
    }

    #[test]
    fn backlog_before_the_first_handler_finishes_is_not_growth() {
        let mut run = build_run([1000, 2000, 3000, 4000, 5000, 5000, 5000, 5000]);
        run.subscriptions[0].consumer =
            Consumer { clients: 1, max_outstanding: 9000, work_ms: 5000.0, ..Consumer::default() };
        assert_eq!(evaluate_run(run).outcome, TrialOutcome::Passed);
    }

    #[test]
    fn rate_above_the_limit_of_the_handlers_fails_even_within_the_noise() {
        let evaluate_work = |work_ms| {
            let mut run = build_run([30; 8]);
            run.subscriptions[0].consumer =
                Consumer { clients: 2, max_outstanding: 16, work_ms, ..Consumer::default() };
            evaluate_run(run)
        };
        assert_eq!(evaluate_work(32.0).outcome, TrialOutcome::Passed);
        let trial = evaluate_work(32.1).trial;
        assert_eq!(trial.achieved_rate.floor(), 996.0);
        assert!(trial.failure_reason.unwrap().ends_with("with all its handlers busy"));
    }

    #[test]
    fn publish_shortfall_fails() {
        let mut run = build_run([0; 8]);
        run.publishers[0].rate = 900.0;
        assert_eq!(evaluate_run(run).outcome, TrialOutcome::Failed(Some(900.0)));
    }

    #[test]
    fn failed_check_takes_precedence_over_overload() {
        let mut run = Run { verdict: Verdict::Fail, ..build_run(GROWING_BACKLOGS) };
        let failed = CheckResult { verdict: Verdict::Fail, ..CheckResult::default() };
        run.subscriptions[0].checks.insert(Check::Integrity, failed);
        let result = evaluate_run(run);
        assert!(result.has_failed_check);
        assert_eq!(result.trial.failure_reason.unwrap(), "integrity failed");
    }

    #[test]
    fn failed_upper_bound_takes_precedence_over_failed_lower_bound() {
        let evaluate_rules = |rules: &[&str]| {
            let build_threshold = |rule: &&str| ThresholdResult {
                rule: rule.to_string(),
                verdict: Verdict::Fail,
                ..ThresholdResult::default()
            };
            let thresholds = rules.iter().map(build_threshold).collect();
            evaluate_run(Run { verdict: Verdict::Fail, thresholds, ..build_run([0; 8]) })
        };
        assert_eq!(evaluate_rules(&["rate >= 2000/s"]).outcome, TrialOutcome::BelowLowerBound);
        let result = evaluate_rules(&["rate >= 2000/s", "done.p99 < 1ms"]);
        assert_eq!(result.outcome, TrialOutcome::Failed(None));
        assert_eq!(result.trial.failure_reason.unwrap(), "threshold done.p99 < 1ms failed");
    }
}
