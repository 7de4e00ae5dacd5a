//! Ends a run's history and collects its checks and metrics into a result.

use super::{
    fault_recorder::{FaultOwner, list_faults},
    monitor::RunObservation,
    topology::{PublisherEntry, SubscriptionEntry, Topology},
    watchdog::AbortReason,
};
use crate::{
    check::{AckCounts, CheckSummary, Severity, SubscriptionChecker},
    clock::Time,
    history::{EndReason, Event},
    metrics::compute_rate,
    outcome::{Consumer, FaultResult, PublisherResult, SubscriptionResult, Window},
    protocol::Code,
    runner::{
        merge::SubscriptionRecords,
        verdict::{LoadResult, Reason},
    },
    scenario::{Publisher, RateProfile},
};

/// The maximum number of windows that are stored for one fault.
const MAX_WINDOW_COUNT: usize = 500;
/// A publish or ack failure ratio above `1 / TOLERANCE_DIVISOR` makes the run inconclusive; a lower
/// one is a warning.
const TOLERANCE_DIVISOR: u64 = 10;

pub struct LoadResultBuilder<'a> {
    pub topology: &'a Topology<'a>,
    pub observation: RunObservation,
    pub abort: Option<AbortReason>,
}

impl LoadResultBuilder<'_> {
    /// Also returns the check summaries, which a shard stores.
    pub fn build(self) -> (LoadResult, SubscriptionRecords) {
        let Self { topology, observation, .. } = &self;
        let mut result = LoadResult {
            faults: self.build_fault_results(),
            harness: observation.harness.clone(),
            target_usage: observation.target_usage.clone(),
            phases: Some(observation.phases),
            publishing_started_at: Some(observation.publishing_started_at),
            reasons: Vec::from_iter(self.build_abort_reason()),
            ..LoadResult::default()
        };
        if let Some(AbortReason::TargetCrashed { last_output }) = &self.abort {
            result.last_target_output.clone_from(last_output);
        }
        let mut summaries = SubscriptionRecords::new();
        for (&name, entry) in &topology.subscriptions {
            let (summary, acks) = self.end_history(entry);
            if self.abort.is_none() {
                result.reasons.extend(evaluate_acks(name, &acks));
            }
            let (subscription, summary) = self.build_subscription_result(entry, summary);
            result.subscriptions.insert(name.to_owned(), subscription);
            summaries.insert(name.to_owned(), summary);
        }
        for (&name, entry) in &topology.publishers {
            let publisher = self.build_publisher_result(name, entry);
            result.reasons.extend(self.evaluate_publishes(name, entry, &publisher));
            result.publishers.insert(name.to_owned(), publisher);
        }
        if let Some(Err(error)) = topology.log.as_ref().map(|log| log.lock().finish_run()) {
            result.reasons.push(Reason {
                severity: Severity::Inconclusive,
                text: format!("cannot write history.jsonl: {error}"),
            });
        }
        (result, summaries)
    }

    fn build_abort_reason(&self) -> Option<Reason> {
        let (severity, text) = match &self.abort {
            Some(abort @ AbortReason::TargetCrashed { .. }) => {
                (Severity::Fail, abort.description().into())
            }
            Some(abort) => (Severity::Inconclusive, abort.description().into()),
            None if self.observation.has_publishing_timed_out => {
                let seconds = self.observation.drain_timeout.as_secs_f64();
                (Severity::Inconclusive, format!("no publish was confirmed for {seconds} s"))
            }
            None => return None,
        };
        Some(Reason { severity, text })
    }

    fn evaluate_publishes(
        &self,
        name: &str,
        entry: &PublisherEntry,
        result: &PublisherResult,
    ) -> Option<Reason> {
        let metrics = entry.metrics.lock();
        let error = metrics.last_error.as_ref()?;
        let failed_count = result.unknown + result.rejected;
        let has_subscription = self
            .topology
            .subscriptions
            .values()
            .any(|entry| entry.context.plan.topic == result.topic);
        let severity = if failed_count == 0 {
            return None;
        } else if metrics.has_wrong_id_count && !has_subscription {
            // Otherwise the `integrity` check of each subscription fails.
            Severity::Fail
        } else if failed_count * TOLERANCE_DIVISOR > failed_count + result.confirmed
            && !metrics.has_wrong_id_count
        {
            Severity::Inconclusive
        } else {
            Severity::Warn
        };
        Some(Reason {
            severity,
            text: format!(
                "{failed_count} messages of {name} were not confirmed; the last error was {error}"
            ),
        })
    }

    fn build_publisher_result(&self, name: &str, entry: &PublisherEntry) -> PublisherResult {
        let plan = &entry.context.plan;
        let mut result = entry.metrics.lock().finish(self.aborted_at());
        result.topic.clone_from(&plan.topic);
        let mut load_fraction = 0.0;
        for client in
            self.topology.publisher_clients.iter().filter(|client| client.info().publisher == name)
        {
            result.clients += 1;
            load_fraction += client.info().load_fraction();
        }
        let load = self.topology.load;
        let schedule_end = load.compute_publisher_duration(plan).map_or(Time::ZERO, Time::from);
        let schedule_seconds = schedule_end.min(self.aborted_at()).seconds();
        let compute_requested_rate = |Window { from, to }: Window| {
            let start = from.max(load.warmup.as_secs_f64());
            let end = to.min(self.aborted_at().seconds());
            let count_until = |seconds: f64| {
                plan.rate_profile.count_scheduled_messages(seconds.min(schedule_seconds))
            };
            let count = count_until(end)? - count_until(start)?;
            Some(compute_rate(count * load_fraction, end - start))
        };
        result.requested_rate = match plan.rate_profile {
            RateProfile::Steady { per_second, .. } => {
                Some(compute_rate(per_second * load_fraction, 1.0))
            }
            _ => compute_requested_rate(Window { from: 0.0, to: schedule_seconds }),
        };
        for stage in result.stages.values_mut() {
            stage.requested_rate = compute_requested_rate(stage.window);
        }
        result
    }

    fn aborted_at(&self) -> Time {
        if self.abort.is_some() { self.observation.end } else { Time::NEVER }
    }

    /// Records the last events of each replica, and merges the replicas.
    fn end_history(&self, entry: &SubscriptionEntry) -> (CheckSummary, AckCounts) {
        let end = self.observation.end;
        let mut summary = CheckSummary::default();
        let mut acks = AckCounts::default();
        for subscriber in &entry.replicas {
            if let Some(AbortReason::HarnessError(cause)) = &self.abort {
                subscriber.record_event(end, &Event::HarnessError { cause: cause.clone() });
            }
            let reason = self.find_end_reason(&subscriber.recorder.checker.lock());
            let mut checker = subscriber.recorder.record_event(end, &Event::RunEnd { reason });
            acks.merge(&checker.tracker().activity.acks);
            summary.merge(checker.take_summary());
        }
        (summary, acks)
    }

    fn find_end_reason(&self, checker: &SubscriptionChecker) -> EndReason {
        let tracker = checker.tracker();
        let activity = &tracker.activity;
        let is_ongoing = |last: Option<Time>| {
            last > activity.last_progress
                && last
                    .is_some_and(|time| self.observation.end < time + tracker.max_progress_delay())
        };
        let last_throttled =
            activity.last_error.as_ref().filter(|(_, error)| error.code == Code::ResourceExhausted);
        let is_redelivering = is_ongoing(activity.last_redelivery);
        let reason = if let Some(abort) = &self.abort {
            abort.description()
        } else if is_ongoing(last_throttled.map(|(time, _)| *time)) {
            "the target was rejecting consumers with RESOURCE_EXHAUSTED"
        } else if is_redelivering && activity.last_overrun > activity.last_progress {
            "handlers kept outlasting their leases"
        } else if is_redelivering && tracker.config.conditions.permanent_bytes_per_second.is_some()
        {
            "redeliveries saturated the bandwidth limit"
        } else {
            return EndReason::Drained(self.observation.drain_timeout);
        };
        EndReason::Incomplete(reason.to_owned())
    }

    fn build_subscription_result(
        &self,
        entry: &SubscriptionEntry,
        mut summary: CheckSummary,
    ) -> (SubscriptionResult, CheckSummary) {
        let load = self.topology.load;
        let plan = &entry.context.plan;
        let mut metrics = entry.metrics.lock();
        let mut result = metrics.finish(self.aborted_at(), &self.topology.registry);
        result.topic.clone_from(&plan.topic);
        result.consumer = Consumer {
            delivery: plan.delivery.to_string(),
            clients: entry.client_count * load.replicas,
            concurrency: plan.concurrency.map(|handler_count| handler_count as u64),
            max_outstanding: plan.flow_control_limits().max_messages as u64,
            work_ms: Time::from(plan.mean_handler_duration()).millis(),
            start_seconds: plan.start.as_secs_f64(),
        };
        if !plan.mean_handler_duration().is_zero() {
            let handler_count = result.consumer.total_handler_count();
            result.handler_utilization =
                metrics.handlers.compute_utilization(handler_count, self.observation.end);
        }
        // `rate: max` maintains a backlog, and a shard has no record of other shards' deliveries.
        let is_unthrottled = load.iter_topic_publishers(&plan.topic).any(Publisher::is_unthrottled);
        if !is_unthrottled && self.topology.shard.is_none() {
            let recovery = metrics.backlog_recovery.longest();
            result.backlog_recovery_ms = recovery.map(|duration| Time::from(duration).millis());
        }
        if self.topology.shard.is_some() {
            let end_reason = summary.replace_end_reason(EndReason::SingleShard);
            summary.write_results(&mut result);
            summary.replace_end_reason(end_reason);
        } else {
            summary.write_results(&mut result);
        }
        (result, summary)
    }

    fn build_fault_results(&self) -> Vec<FaultResult> {
        let topology = self.topology;
        let end = self.observation.end;
        let mut results = Vec::new();
        for (index, fault) in list_faults(topology, end).into_iter().enumerate() {
            let publisher_times = topology
                .publishers
                .values()
                .map(|entry| entry.metrics.lock().recovery.get_longest(index));
            let subscription_times = topology
                .subscriptions
                .values()
                .map(|entry| entry.metrics.lock().recovery.get_longest(index));
            let recovery_time = publisher_times.chain(subscription_times).flatten().max();
            let window_count = if fault.windows.is_whole_run() { 0 } else { MAX_WINDOW_COUNT };
            let windows =
                fault.windows.iter().take(window_count).take_while(|window| window.start < end);
            results.push(FaultResult {
                owner: match fault.owner {
                    FaultOwner::Publisher(name) => format!("publishers.{name}"),
                    FaultOwner::Subscription(name) => format!("subscriptions.{name}"),
                    FaultOwner::Target => "target".into(),
                },
                fault: fault.name.to_owned(),
                fired_count: fault.fired_count,
                windows: windows
                    .map(|window| Window {
                        from: window.start.seconds(),
                        to: window.end.min(end).seconds(),
                    })
                    .collect(),
                recovery_ms: recovery_time.map(|duration| Time::from(duration).millis()),
            });
        }
        results
    }
}

/// A run cannot pass if the target stopped accepting acks, although every message was delivered.
fn evaluate_acks(name: &str, acks: &AckCounts) -> Option<Reason> {
    let total = acks.accepted + acks.rejected + acks.failed;
    let error = acks.last_error.as_ref().map_or("a timeout".into(), ToString::to_string);
    let (severity, text) = if acks.accepted == 0 && total > 0 {
        (Severity::Inconclusive, format!("no ack of {name} was accepted"))
    } else if acks.failed > 0 {
        let has_recovered = acks.last_accepted_queued_at > acks.last_failed_queued_at;
        let is_tolerated = has_recovered && acks.failed * TOLERANCE_DIVISOR <= total;
        let severity = if is_tolerated { Severity::Warn } else { Severity::Inconclusive };
        (severity, format!("{} of {total} acks of {name} failed with no fault active", acks.failed))
    } else {
        return None;
    };
    Some(Reason { severity, text: format!("{text}; the last error was {error}") })
}
