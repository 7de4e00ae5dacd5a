//! The metrics of one publisher, over all its clients and replicas.

use std::time::Duration;

use super::{
    latency_recorder::LatencyRecorder,
    merge::Merge,
    rate::{MeasuredWindow, RateMeter, compute_rate},
    recovery::RecoveryTimes,
    stage::{PerStage, StageRanges},
    timeline::{Timeline, to_point_span},
};
use crate::{
    clock::{Interval, Time},
    history::{Event, PublishAttempt, PublishOutcome, PublishedMessage},
    outcome::{LivePublisher, PublisherPoint, PublisherResult, PublisherStage, Window},
};

#[derive(Debug)]
pub struct PublisherMetrics {
    pub recovery: RecoveryTimes,
    pub last_confirmed_at: Option<Time>,
    /// The latest failure, which explains unconfirmed messages.
    pub last_error: Option<String>,
    /// Some Publish response was OK and did not have one id for each message.
    pub has_wrong_id_count: bool,
    /// The fields that are counted during the run. The others are set by [`Self::finish`].
    totals: PublisherResult,
    sent_count: u64,
    /// The requests that await a response or a retry.
    pending_request_count: u64,
    /// The scheduled send time that the responses have reached, while a request is pending.
    schedule_position: Time,
    run: WindowMetrics,
    stages: PerStage<WindowMetrics>,
    current_point: PublisherPoint,
    current_latency: LatencyRecorder,
    timeline: Timeline<PublisherPoint>,
}

/// The confirmed messages of the whole run, or of one stage.
#[derive(Debug)]
struct WindowMetrics {
    start: Time,
    /// Includes the warm-up.
    confirmed_count: u64,
    rate: RateMeter,
    /// The data of the messages that `rate` counts.
    counted_bytes: f64,
    latency: LatencyRecorder,
    service_time: LatencyRecorder,
    send_lag: LatencyRecorder,
}

/// The messages of one confirmed request that have the same scheduled send time.
struct ConfirmedGroup {
    scheduled_at: Time,
    sent_at: Time,
    count: u64,
    data_bytes: f64,
}

impl WindowMetrics {
    fn new(window: MeasuredWindow) -> Self {
        Self {
            start: window.start,
            confirmed_count: 0,
            rate: RateMeter::new(window),
            counted_bytes: 0.0,
            latency: LatencyRecorder::for_run(),
            service_time: LatencyRecorder::for_run(),
            send_lag: LatencyRecorder::for_run(),
        }
    }

    #[inline]
    fn record_group(&mut self, now: Time, group: &ConfirmedGroup) {
        let &ConfirmedGroup { scheduled_at, sent_at, count, data_bytes } = group;
        self.confirmed_count += count;
        self.rate.observe_latency(now, scheduled_at);
        if self.rate.record_completions(now, count) {
            self.counted_bytes += data_bytes;
        }
        if scheduled_at >= self.start {
            self.latency.record_micros(now.micros_since(scheduled_at), count);
            self.send_lag.record_micros(sent_at.micros_since(scheduled_at), count);
            self.service_time.record_micros(now.micros_since(sent_at), count);
        }
    }

    fn take_result(&mut self, window: Window, aborted_at: Time) -> PublisherStage {
        PublisherStage {
            window,
            confirmed: self.confirmed_count,
            rate: self.rate.compute_rate(aborted_at),
            requested_rate: None,
            bytes_per_second: compute_rate(
                self.counted_bytes,
                self.rate.compute_seconds(aborted_at),
            ),
            latency_ms: self.latency.take(),
            service_ms: self.service_time.take(),
            send_lag_ms: self.send_lag.take(),
        }
    }
}

impl PublisherMetrics {
    pub fn new(
        window: MeasuredWindow,
        stages: StageRanges,
        timeline: Timeline<PublisherPoint>,
    ) -> Self {
        Self {
            recovery: RecoveryTimes::default(),
            last_confirmed_at: None,
            last_error: None,
            has_wrong_id_count: false,
            totals: PublisherResult::default(),
            sent_count: 0,
            pending_request_count: 0,
            schedule_position: Time::ZERO,
            run: WindowMetrics::new(window),
            stages: PerStage::new(stages, window, WindowMetrics::new),
            current_point: PublisherPoint::default(),
            current_latency: LatencyRecorder::for_timeline(),
            timeline,
        }
    }

    pub fn observe_batch(&mut self, time: Time, event: &Event<'_>) {
        match event {
            Event::PublishRequest { request, messages } if request.attempt == 0 => {
                self.sent_count += messages.len() as u64;
                if let (0, Some(first)) = (self.pending_request_count, messages.first()) {
                    self.schedule_position = first.scheduled_at;
                }
                self.pending_request_count += 1;
            }
            // A retry of a rejected batch makes its outcome unknown again.
            Event::PublishRequest { request, messages } if !request.follows_unknown_outcome => {
                self.totals.rejected -= messages.len() as u64;
            }
            Event::PublishResponse { request, outcome, messages } => {
                self.record_response(time, request, outcome, messages);
            }
            Event::Fault { fault_index: Some(index), interval, .. } => {
                self.recovery.record_fault_end(*index, interval.end);
            }
            _ => {}
        }
    }

    fn record_response(
        &mut self,
        now: Time,
        request: &PublishAttempt,
        outcome: &PublishOutcome,
        messages: &[PublishedMessage<'_>],
    ) {
        self.totals.requests += 1;
        if !matches!(outcome, PublishOutcome::Failed { will_retry: true, .. }) {
            self.pending_request_count = self.pending_request_count.saturating_sub(1);
            if let Some(last) = messages.last() {
                self.schedule_position = self.schedule_position.max(last.scheduled_at);
            }
        }
        let (error_name, description) = match outcome {
            PublishOutcome::Confirmed => return self.record_confirmed(now, request, messages),
            PublishOutcome::WrongIdCount { id_count } => {
                self.has_wrong_id_count = true;
                let description = format!(
                    "an OK response with {id_count} message ids for {} messages",
                    messages.len()
                );
                ("WRONG_ID_COUNT".to_owned(), description)
            }
            PublishOutcome::Failed { error, will_retry } => {
                self.totals.retries += u64::from(*will_retry);
                if error.is_rejection() && !request.follows_unknown_outcome {
                    self.totals.rejected += messages.len() as u64;
                }
                (error.code.to_string(), error.to_string())
            }
        };
        *self.current_point.errors.entry(error_name).or_default() += 1;
        self.last_error = Some(description);
    }

    fn record_confirmed(
        &mut self,
        now: Time,
        request: &PublishAttempt,
        messages: &[PublishedMessage<'_>],
    ) {
        let mean_bytes = request.data_bytes as f64 / messages.len() as f64;
        for messages in messages.chunk_by(|left, right| left.scheduled_at == right.scheduled_at) {
            let group = ConfirmedGroup {
                scheduled_at: messages[0].scheduled_at,
                sent_at: request.first_sent_at,
                count: messages.len() as u64,
                data_bytes: mean_bytes * messages.len() as f64,
            };
            self.current_latency.record_micros(now.micros_since(group.scheduled_at), group.count);
            self.run.record_group(now, &group);
            for stage in self.stages.select_stages(group.scheduled_at) {
                stage.record_group(now, &group);
            }
        }
        self.current_point.confirmed += messages.len() as u64;
        self.last_confirmed_at = self.last_confirmed_at.max(Some(now));
        self.recovery.record_progress(now);
    }

    /// How far the responses are behind the schedule.
    pub fn compute_delay(&self, now: Time) -> Duration {
        if self.pending_request_count == 0 { Duration::ZERO } else { now - self.schedule_position }
    }

    /// Counts messages whose scheduled send time passed and that will never be sent.
    pub fn add_unsent(&mut self, count: u64) {
        self.totals.unsent += count;
    }

    /// Ends the current point of the timeline.
    pub fn take_sample(&mut self, name: &str, interval: Interval) -> LivePublisher {
        let (at, seconds) = to_point_span(interval);
        let latency_ms = self.current_latency.take();
        let point =
            PublisherPoint { at, seconds, latency_ms, ..std::mem::take(&mut self.current_point) };
        self.totals.confirmed += point.confirmed;
        self.totals.errors.merge_from(point.errors.clone());
        let live = LivePublisher {
            name: name.to_owned(),
            confirmed: self.totals.confirmed,
            errors: self.totals.errors.values().sum(),
            rate: point.confirmed as f64 / seconds,
            p99_ms: point.latency_ms.measured_percentiles().map(|percentiles| percentiles.p99),
        };
        self.timeline.push(point);
        live
    }

    /// `aborted_at` is `Time::NEVER` for a run that was not aborted.
    pub fn finish(&mut self, aborted_at: Time) -> PublisherResult {
        let run = self.run.take_result(Window::default(), aborted_at);
        PublisherResult {
            unknown: self.sent_count.saturating_sub(self.totals.confirmed + self.totals.rejected),
            rate: run.rate,
            bytes_per_second: run.bytes_per_second,
            latency_ms: run.latency_ms,
            service_ms: run.service_ms,
            send_lag_ms: run.send_lag_ms,
            stages: self
                .stages
                .take_results(|window, mut stage| stage.take_result(window, aborted_at)),
            timeline: self.timeline.finish(),
            ..std::mem::take(&mut self.totals)
        }
    }
}
