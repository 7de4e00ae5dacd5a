//! The metrics of one subscription, over all its clients and replicas.

use std::{cmp::Reverse, time::Duration};

use foldhash::HashMap;
use indexmap::IndexMap;

use super::{
    backlog_recovery::{BacklogRecovery, BacklogSample},
    completion::CompletionMetrics,
    handler_usage::HandlerUsage,
    latency_recorder::LatencyRecorder,
    merge::{MAX_SLOW_KEY_COUNT, Merge},
    rate::{MeasuredWindow, compute_rate},
    recovery::RecoveryTimes,
    stage::StageRanges,
    timeline::{Timeline, to_point_span},
};
use crate::{
    check::{BacklogStatus, DeliveryKind, MessageFacts, StallTimer},
    clock::{Interval, Time},
    history::{
        AckOperation, AckOutcome, Channel, Event, FaultKind, HandledMessage, HandlerAction,
        PUSH_ACK_STATUS, ReceivedMessage,
    },
    message::{IdentifiedDelivery, KeyId, PublisherRegistry},
    outcome::{
        LiveSubscription, SlowKey, SubscriptionPoint, SubscriptionResult, SubscriptionStage,
    },
};

#[derive(Debug)]
pub struct SubscriptionMetrics {
    pub recovery: RecoveryTimes,
    pub backlog_recovery: BacklogRecovery,
    pub handlers: HandlerUsage,
    warmup_end: Time,
    /// The fields that are counted during the run. The others are set by [`Self::finish`].
    totals: SubscriptionResult,
    /// Messages that consumers currently hold.
    outstanding_count: u64,
    peak_total_outstanding: u64,
    received: CompletionMetrics,
    done: CompletionMetrics,
    ack_latency: LatencyRecorder,
    /// Each key's longest time until handled, in microseconds. `None` unless ordered.
    slowest_by_key: Option<HashMap<KeyId, u64>>,
    stall_timer: StallTimer,
    current_point: SubscriptionPoint,
    current_push_statuses: HashMap<u16, u64>,
    timeline: Timeline<SubscriptionPoint>,
}

impl SubscriptionMetrics {
    pub fn new(
        client_count: u32,
        window: MeasuredWindow,
        stages: StageRanges,
        timeline: Timeline<SubscriptionPoint>,
    ) -> Self {
        let deliveries_by_client = vec![0; client_count as usize];
        Self {
            recovery: RecoveryTimes::default(),
            backlog_recovery: BacklogRecovery::new(window.start),
            handlers: HandlerUsage::new(window),
            warmup_end: window.start,
            totals: SubscriptionResult { deliveries_by_client, ..SubscriptionResult::default() },
            outstanding_count: 0,
            peak_total_outstanding: 0,
            received: CompletionMetrics::new(window, stages.clone()),
            done: CompletionMetrics::new(window, stages),
            ack_latency: LatencyRecorder::for_run(),
            slowest_by_key: None,
            stall_timer: StallTimer::default(),
            current_point: SubscriptionPoint::default(),
            current_push_statuses: HashMap::default(),
            timeline,
        }
    }

    pub fn enable_key_latencies(&mut self) {
        self.slowest_by_key = Some(HashMap::default());
    }

    /// `facts` has an entry for each message of the event.
    pub fn observe_batch(&mut self, time: Time, event: &Event<'_>, facts: &[MessageFacts]) {
        match event {
            Event::Delivery {
                context,
                client_index,
                held_count,
                is_acked_on_receipt,
                messages,
            } => {
                let count = messages.len() as u64;
                if let Some(client_count) = self.totals.deliveries_by_client.get_mut(*client_index)
                {
                    *client_count += count;
                }
                self.totals.peak_outstanding =
                    self.totals.peak_outstanding.max(*held_count as u64 + count);
                self.peak_total_outstanding =
                    self.peak_total_outstanding.max(self.outstanding_count + count);
                let matched_count = self.record_deliveries(time, messages, facts);
                let acked_count = if *is_acked_on_receipt { count } else { count - matched_count };
                self.outstanding_count += count - acked_count;
                if acked_count > 0 {
                    self.totals.peak_in_progress = self.totals.peak_in_progress.max(1);
                    if context.channel == Channel::Push {
                        *self.current_push_statuses.entry(PUSH_ACK_STATUS).or_default() +=
                            acked_count;
                    }
                }
            }
            Event::DeadLetter { .. } => {
                for _ in facts.iter().filter(|facts| facts.kind == DeliveryKind::First) {
                    self.current_point.dead_lettered += 1;
                    self.recovery.record_progress(time);
                }
            }
            Event::Handled { released_count, peak_active_count, messages } => {
                self.outstanding_count =
                    self.outstanding_count.saturating_sub(*released_count as u64);
                self.totals.peak_in_progress =
                    self.totals.peak_in_progress.max(*peak_active_count as u64);
                for (message, facts) in messages.iter().zip(facts) {
                    self.record_handled(time, message, facts);
                }
            }
            Event::AckResponse {
                operation: AckOperation::Ack,
                outcome: AckOutcome::Accepted,
                queued_at,
                id_count,
                ..
            } if *queued_at >= self.warmup_end => {
                self.ack_latency.record_micros(time.micros_since(*queued_at), *id_count as u64);
            }
            Event::CallEnded { channel, .. } => {
                self.totals.reconnects += u64::from(channel.is_stream())
            }
            Event::CallFailed { error, .. } => {
                *self.current_point.errors.entry(error.code.to_string()).or_default() += 1;
            }
            Event::Fault { kind, fault_index: Some(index), interval, .. } => {
                self.backlog_recovery.add_trigger(interval.end);
                if *kind != FaultKind::Publisher {
                    self.recovery.record_fault_end(*index, interval.end);
                }
            }
            _ => {}
        }
    }

    /// Returns the number of messages that this run published to the subscription's topic.
    fn record_deliveries(
        &mut self,
        now: Time,
        messages: &[ReceivedMessage<'_>],
        facts: &[MessageFacts],
    ) -> u64 {
        let progress_count_before = self.received.current_count + self.done.current_count;
        let mut unmatched_count = 0;
        let mut entries = messages.iter().zip(facts).peekable();
        while let Some((message, facts)) = entries.next() {
            let Some(delivery) =
                message.delivery.as_ref().filter(|_| facts.kind != DeliveryKind::Unmatched)
            else {
                unmatched_count += 1;
                continue;
            };
            // The messages of one publish request often have the same scheduled send time and facts.
            let is_equivalent = |(next, next_facts): &(&ReceivedMessage, &MessageFacts)| {
                (next_facts.kind, next_facts.is_first_ack) == (facts.kind, facts.is_first_ack)
                    && next.delivery.as_ref().is_some_and(|next| {
                        (next.scheduled_at, next.identity.client)
                            == (delivery.scheduled_at, delivery.identity.client)
                    })
            };
            let mut count = 1;
            while self.slowest_by_key.is_none() && entries.next_if(is_equivalent).is_some() {
                count += 1;
            }
            match facts.kind {
                DeliveryKind::First => self.received.record_messages(now, delivery, count),
                DeliveryKind::Redelivery => self.current_point.redeliveries += count,
                DeliveryKind::PublishCopy | DeliveryKind::Unmatched => {}
            }
            if facts.is_first_ack {
                self.record_done(now, delivery, count);
            }
        }
        if self.received.current_count + self.done.current_count > progress_count_before {
            self.recovery.record_progress(now);
        }
        messages.len() as u64 - unmatched_count
    }

    fn record_handled(&mut self, now: Time, message: &HandledMessage, facts: &MessageFacts) {
        if facts.is_first_ack {
            self.record_done(now, &message.delivery, 1);
            self.recovery.record_progress(now);
        }
        if let Some(status) = message.push_status {
            *self.current_push_statuses.entry(status).or_default() += 1;
        }
        match message.action {
            HandlerAction::Nack { .. } => self.totals.nacks += 1,
            HandlerAction::LetExpire { .. } => self.current_point.expired_leases += 1,
            HandlerAction::Ack | HandlerAction::AckNotSent => {}
        }
    }

    #[inline]
    fn record_done(&mut self, now: Time, delivery: &IdentifiedDelivery, count: u64) {
        self.done.record_messages(now, delivery, count);
        if let Some((slowest_by_key, key)) = self.slowest_by_key.as_mut().zip(delivery.key)
            && delivery.is_local
            && delivery.scheduled_at >= self.warmup_end
        {
            let slowest = slowest_by_key.entry(key).or_default();
            *slowest = now.micros_since(delivery.scheduled_at).max(*slowest);
        }
    }

    /// `backlog` and `last_progress` cover all replicas, and `publish_delay` the topic's publishers.
    pub fn observe_backlog(
        &mut self,
        now: Time,
        backlog: &BacklogStatus,
        last_progress: Time,
        publish_delay: Duration,
    ) {
        let message_count = backlog.undelivered_count + backlog.unacked_count;
        let sample = BacklogSample {
            waiting_count: message_count
                .saturating_sub(backlog.failed_count + self.handlers.active_count()),
            newly_expected_count: backlog.newly_expected_count,
            publish_delay,
            min_latency: self.received.min_latency(),
        };
        self.backlog_recovery.observe_sample(now, sample);
        let oldest_ms = Time::from(now - backlog.oldest_scheduled_at.unwrap_or(now)).millis();
        self.totals.peak_backlog = self.totals.peak_backlog.max(message_count);
        self.totals.oldest_unacked_ms = self.totals.oldest_unacked_ms.max(oldest_ms);
        self.current_point.confirmed += backlog.newly_expected_count;
        self.current_point.backlog = message_count;
        self.current_point.awaiting_redelivery = backlog.failed_count;
        self.current_point.oldest_unacked_ms = oldest_ms;
        self.stall_timer.observe_progress(now, backlog.is_waiting.then_some(last_progress));
    }

    /// Ends the current point of the timeline.
    pub fn take_sample(
        &mut self,
        name: &str,
        interval: Interval,
        violation_count: u64,
    ) -> LiveSubscription {
        let (at, seconds) = to_point_span(interval);
        let statuses = self.current_push_statuses.drain();
        let point = SubscriptionPoint {
            at,
            seconds,
            unique: std::mem::take(&mut self.received.current_count),
            done: std::mem::take(&mut self.done.current_count),
            latency_ms: self.received.current_latency.take(),
            done_ms: self.done.current_latency.take(),
            outstanding: self.outstanding_count,
            push_responses: statuses.map(|(status, count)| (status.to_string(), count)).collect(),
            ..std::mem::take(&mut self.current_point)
        };
        let totals = &mut self.totals;
        totals.unique += point.unique;
        totals.redeliveries += point.redeliveries;
        totals.expired_leases += point.expired_leases;
        totals.errors.merge_from(point.errors.clone());
        totals.push_responses.merge_from(point.push_responses.clone());
        let live = LiveSubscription {
            name: name.to_owned(),
            unique: totals.unique,
            redeliveries: totals.redeliveries,
            errors: totals.errors.values().sum(),
            rate: compute_rate(point.unique as f64, seconds),
            p99_ms: point.latency_ms.measured_percentiles().map(|percentiles| percentiles.p99),
            backlog: point.backlog,
            awaiting_redelivery: point.awaiting_redelivery,
            oldest_unacked_ms: point.oldest_unacked_ms,
            violations: violation_count,
        };
        self.timeline.push(point);
        live
    }

    fn take_stages(&mut self, aborted_at: Time) -> IndexMap<String, SubscriptionStage> {
        let mut stages =
            self.received.stages.take_results(|window, mut received| SubscriptionStage {
                window,
                unique: received.count,
                rate: received.rate.compute_rate(aborted_at),
                latency_ms: received.latency.take(),
                ..SubscriptionStage::default()
            });
        let done_stages = self.done.stages.take_results(|_, done| done);
        for (stage, mut done) in stages.values_mut().zip(done_stages.into_values()) {
            stage.done_rate = done.rate.compute_rate(aborted_at);
            stage.done_ms = done.latency.take();
        }
        stages
    }

    /// `aborted_at` is `Time::NEVER` for a run that was not aborted.
    pub fn finish(&mut self, aborted_at: Time, registry: &PublisherRegistry) -> SubscriptionResult {
        let mut keys: Vec<_> = self.slowest_by_key.take().into_iter().flatten().collect();
        keys.sort_by_key(|&(key, micros)| (Reverse(micros), key));
        let to_slow_key = |(key, micros): (KeyId, u64)| SlowKey {
            key: registry.get_client(key.client).format_key(key),
            worst_done_ms: micros as f64 / 1000.0,
        };
        SubscriptionResult {
            rate: self.received.run.rate.compute_rate(aborted_at),
            done_rate: self.done.run.rate.compute_rate(aborted_at),
            latency_ms: self.received.run.latency.take(),
            done_ms: self.done.run.latency.take(),
            stages: self.take_stages(aborted_at),
            peak_total_outstanding: Some(self.peak_total_outstanding),
            ack_ms: self.ack_latency.take(),
            longest_stall_ms: Time::from(self.stall_timer.longest().duration()).millis(),
            slowest_keys: keys.into_iter().take(MAX_SLOW_KEY_COUNT).map(to_slow_key).collect(),
            timeline: self.timeline.finish(),
            ..std::mem::take(&mut self.totals)
        }
    }
}
