//! Supervises a running load: records ticks, faults and harness stalls, takes samples, and ends the
//! drain.

use std::{collections::BTreeMap, time::Duration};

use super::{
    client_tasks::ClientTasks,
    drain::{Drain, DrainEnd, DrainStatus, compute_remaining_work},
    fault_recorder::FaultRecorder,
    stall_detector::StallDetector,
    topology::{SubscriptionEntry, Topology},
    usage::UsageSampler,
    watchdog::Watchdog,
};
use crate::{
    check::BacklogStatus,
    clock::{Clock, Interval, Time},
    history::Event,
    outcome::{Harness, LiveMetrics, Phase, Phases, TargetUsage},
    runner::context::RunContext,
    workload::WorkerThreads,
};

/// It divides every interval of a timeline.
const TICK_INTERVAL: Duration = Duration::from_millis(50);
/// How long consumers keep receiving to detect an unexpected delivery, such as a message that fails
/// the filter.
const UNEXPECTED_DELIVERY_WAIT: Duration = Duration::from_millis(500);

pub struct Monitor<'a> {
    context: &'a RunContext,
    topology: &'a Topology<'a>,
    clock: Clock,
    drain: Drain,
    usage: UsageSampler<'a>,
    faults: FaultRecorder<'a>,
    stalls: StallDetector,
    last_sample_time: Time,
    publishing_end: Option<Time>,
    drain_end: Option<(Time, DrainEnd)>,
    /// When the consumers stopped receiving.
    observation_end: Time,
    /// The drain timed out before publishing had finished.
    has_publishing_timed_out: bool,
}

/// What the monitor observed of a run.
pub struct RunObservation {
    pub end: Time,
    pub publishing_started_at: jiff::Timestamp,
    pub phases: Phases,
    pub drain_timeout: Duration,
    pub has_publishing_timed_out: bool,
    /// Some message is unconfirmed or not accounted for, possibly because the target is down.
    pub has_unresolved_messages: bool,
    pub harness: Harness,
    pub target_usage: Option<TargetUsage>,
}

impl<'a> Monitor<'a> {
    pub fn new(
        context: &'a RunContext,
        topology: &'a Topology<'a>,
        workers: &'a WorkerThreads,
        clock: Clock,
    ) -> Self {
        let load = topology.load;
        let schedule_end =
            load.publishers.values().filter_map(|plan| load.compute_publisher_duration(plan)).max();
        let mut faults = FaultRecorder::new(topology);
        faults.record_windows(Time::ZERO);
        Self {
            context,
            topology,
            clock,
            drain: Drain::new(load.drain, schedule_end.unwrap_or_default().into()),
            usage: UsageSampler::new(
                workers,
                &context.push_servers,
                context.target.process(),
                topology.resolution.build_timeline(),
            ),
            faults,
            stalls: StallDetector::spawn(workers, clock),
            last_sample_time: Time::ZERO,
            publishing_end: None,
            drain_end: None,
            observation_end: Time::ZERO,
            has_publishing_timed_out: false,
        }
    }

    /// Returns when the drain and the scenario's `idle` period have ended.
    pub async fn run(&mut self, tasks: &ClientTasks<'_>, watchdog: &Watchdog<'_>) {
        let tick_nanos = Time::from(TICK_INTERVAL).0;
        let sample_nanos = Time::from(self.topology.resolution.interval).0;
        loop {
            self.clock.sleep_until(Time((self.clock.now().0 / tick_nanos + 1) * tick_nanos)).await;
            // Read first: if the publishers have finished, the tick then covers all their events.
            let is_publishing = tasks.is_publishing();
            let now = self.clock.now();
            let mut status = DrainStatus { is_publishing, ..self.record_tick(now) };
            status.last_progress = status.last_progress.max(watchdog.last_recovery());
            if self.drain_end.is_none() {
                self.advance_drain(status);
            }
            watchdog.set_probing(self.drain_end.is_none() && self.drain.is_idle());
            if now.0 / sample_nanos > self.last_sample_time.0 / sample_nanos {
                self.take_sample(now);
            }
            if self
                .drain_end
                .is_some_and(|(drain_end, _)| now >= drain_end + self.topology.load.idle)
            {
                return;
            }
        }
    }

    fn advance_drain(&mut self, status: DrainStatus) {
        let drain_end = self.drain.observe_status(status);
        if self.publishing_end.is_none() && (!status.is_publishing || drain_end.is_some()) {
            self.publishing_end = Some(status.now);
            self.has_publishing_timed_out = status.is_publishing;
            self.usage.record_publishing_end(status.now);
        }
        if let Some(drain_end) = drain_end {
            tracing::debug!(?drain_end, seconds = status.now.seconds(), "drain ended");
            self.drain_end = Some((status.now, drain_end));
            self.usage.record_drain_end(status.now);
        }
    }

    fn record_tick(&mut self, now: Time) -> DrainStatus {
        let topology = self.topology;
        let stall = self.stalls.detect_stall(now);
        if let Some(interval) = stall {
            tracing::debug!(duration = ?interval.duration(), "harness stalled");
            let event = Event::HarnessStall { interval };
            topology.iter_subscribers().for_each(|subscriber| subscriber.record_event(now, &event));
        }
        self.faults.record_windows(now);
        let confirmed_times =
            topology.publishers.values().filter_map(|entry| entry.metrics.lock().last_confirmed_at);
        let mut status = DrainStatus {
            now,
            last_progress: confirmed_times.max().unwrap_or_default(),
            is_blocked: self.faults.is_any_blocking(now),
            is_harness_stalled: stall.is_some(),
            ..DrainStatus::default()
        };
        let publish_delays = self.compute_publish_delays(now);
        for entry in topology.subscriptions.values() {
            self.tick_subscription(entry, &publish_delays, &mut status);
        }
        status
    }

    /// For each topic, how far its slowest publisher is behind its schedule.
    fn compute_publish_delays(&self, now: Time) -> BTreeMap<&'a str, Duration> {
        let mut delays = BTreeMap::<_, Duration>::new();
        for entry in self.topology.publishers.values() {
            let delay = delays.entry(entry.context.plan.topic.as_str()).or_default();
            *delay = entry.metrics.lock().compute_delay(now).max(*delay);
        }
        delays
    }

    fn tick_subscription(
        &self,
        entry: &SubscriptionEntry,
        publish_delays: &BTreeMap<&str, Duration>,
        status: &mut DrainStatus,
    ) {
        let now = status.now;
        let plan = &entry.context.plan;
        let mut backlog = BacklogStatus::default();
        let mut last_progress = Time::ZERO;
        let mut held_count = 0;
        let mut observation_time = Duration::ZERO;
        for subscriber in &entry.replicas {
            let checker = subscriber.recorder.record_event(now, &Event::Tick);
            subscriber.report_progress(&checker);
            let tracker = checker.tracker();
            let activity = &tracker.activity;
            backlog.merge(&tracker.backlog);
            last_progress = last_progress.max(activity.last_progress.unwrap_or_default());
            held_count += activity.held_count;
            status.last_progress =
                status.last_progress.max(activity.last_planned_redelivery.unwrap_or_default());
            status.max_progress_delay = status.max_progress_delay.max(tracker.max_progress_delay());
            if plan.exactly_once {
                observation_time = tracker.config.ignored_ack_delay() + UNEXPECTED_DELIVERY_WAIT;
            } else if plan.filter.is_some() || activity.has_failed_publish {
                observation_time = UNEXPECTED_DELIVERY_WAIT;
            }
        }
        backlog.is_waiting &= held_count == 0;
        let publish_delay = publish_delays.get(plan.topic.as_str()).copied().unwrap_or_default();
        entry.metrics.lock().observe_backlog(now, &backlog, last_progress, publish_delay);

        let observation_start =
            last_progress.max(self.publishing_end.unwrap_or(now)).max(plan.start.into());
        status.last_progress = status.last_progress.max(last_progress);
        // A shard cannot determine whether other shards still have messages for it.
        status.has_backlog |=
            backlog.undelivered_count + backlog.unacked_count > 0 || self.topology.shard.is_some();
        status.observe_until = status.observe_until.max(observation_start + observation_time);
        status.is_blocked |= now < plan.start.into();
        status.remaining_work = status.remaining_work.max(compute_remaining_work(plan, held_count));
    }

    fn take_sample(&mut self, now: Time) {
        let Topology { load, publishers, subscriptions, .. } = self.topology;
        let interval = Interval::new(std::mem::replace(&mut self.last_sample_time, now), now);
        self.usage.take_sample(interval);
        let sample_subscription = |(name, entry): (&&str, &SubscriptionEntry)| {
            let violation_counts = entry
                .replicas
                .iter()
                .map(|subscriber| subscriber.recorder.checker.lock().violation_count());
            let violation_count = violation_counts.sum();
            entry.metrics.lock().take_sample(name, interval, violation_count)
        };
        self.context.live_metrics.send_replace(LiveMetrics {
            seconds: now.seconds(),
            planned_seconds: load.planned_duration().map(|length| length.as_secs_f64()),
            phase: match (self.publishing_end, self.drain_end) {
                (_, Some(_)) if !load.idle.is_zero() => Phase::Idle,
                (Some(_), _) | (_, Some(_)) => Phase::Draining,
                (None, None) if now < load.warmup.into() => Phase::WarmingUp,
                (None, None) => Phase::Publishing,
            },
            publishers: publishers
                .iter()
                .map(|(name, entry)| entry.metrics.lock().take_sample(name, interval))
                .collect(),
            subscriptions: subscriptions.iter().map(sample_subscription).collect(),
        });
    }

    pub fn is_drained(&self) -> bool {
        self.drain_end.is_some()
    }

    /// Called when the clients are signaled to stop.
    pub fn end_observation(&mut self) {
        self.observation_end = self.clock.now();
    }

    /// Called once the clients have stopped.
    pub fn finish(&mut self) -> RunObservation {
        let load = self.topology.load;
        let end = self.observation_end.max(self.last_sample_time + Duration::from_millis(1));
        let status = self.record_tick(end);
        self.take_sample(end);
        let drain_end = self.drain_end.map_or(end, |(time, _)| time);
        let (mut harness, target_usage) = self.usage.finish(end, load.idle);
        harness.stalled_seconds = self.stalls.total_duration().as_secs_f64();
        let has_publish_error = self
            .topology
            .publishers
            .values()
            .any(|entry| entry.metrics.lock().last_error.is_some());
        RunObservation {
            end,
            publishing_started_at: jiff::Timestamp::now() - (self.clock.now() - Time::ZERO),
            phases: Phases {
                warmup_end: load.warmup.as_secs_f64(),
                publishing_end: self.publishing_end.unwrap_or(end).seconds(),
                drain_end: drain_end.seconds(),
                idle_end: if load.idle.is_zero() { drain_end } else { end }.seconds(),
            },
            drain_timeout: self.drain.timeout(),
            has_publishing_timed_out: self.has_publishing_timed_out,
            has_unresolved_messages: status.has_backlog
                || self.has_publishing_timed_out
                || has_publish_error,
            harness,
            target_usage,
        }
    }
}
