//! The rate and latency of one step of a subscription's messages: first receipt, or first ack.

use std::time::Duration;

use super::{
    latency_recorder::LatencyRecorder,
    rate::{MeasuredWindow, RateMeter},
    stage::{PerStage, StageRanges},
};
use crate::{clock::Time, message::IdentifiedDelivery};

#[derive(Debug)]
pub struct CompletionMetrics {
    pub run: WindowMetrics,
    pub stages: PerStage<WindowMetrics>,
    /// Since the last point of the timeline.
    pub current_latency: LatencyRecorder,
    pub current_count: u64,
}

/// The metrics of the whole run, or of one stage.
#[derive(Debug)]
pub struct WindowMetrics {
    start: Time,
    /// Includes the warm-up.
    pub count: u64,
    pub rate: RateMeter,
    pub latency: LatencyRecorder,
}

impl CompletionMetrics {
    pub fn new(window: MeasuredWindow, stages: StageRanges) -> Self {
        Self {
            run: WindowMetrics::new(window),
            stages: PerStage::new(stages, window, WindowMetrics::new),
            current_latency: LatencyRecorder::for_timeline(),
            current_count: 0,
        }
    }

    pub fn min_latency(&self) -> Duration {
        self.run.rate.min_latency()
    }

    /// Records `count` messages that have the scheduled send time of `delivery`.
    #[inline]
    pub fn record_messages(&mut self, now: Time, delivery: &IdentifiedDelivery, count: u64) {
        self.current_count += count;
        if delivery.is_local {
            self.current_latency.record_micros(now.micros_since(delivery.scheduled_at), count);
        }
        self.run.record_messages(now, delivery, count);
        for stage in self.stages.select_stages(delivery.scheduled_at) {
            stage.record_messages(now, delivery, count);
        }
    }
}

impl WindowMetrics {
    fn new(window: MeasuredWindow) -> Self {
        Self {
            start: window.start,
            count: 0,
            rate: RateMeter::new(window),
            latency: LatencyRecorder::for_run(),
        }
    }

    #[inline]
    fn record_messages(&mut self, now: Time, delivery: &IdentifiedDelivery, count: u64) {
        self.count += count;
        // Another shard's scheduled send time is on another clock.
        if delivery.is_local {
            self.rate.observe_latency(now, delivery.scheduled_at);
            if delivery.scheduled_at >= self.start {
                self.latency.record_micros(now.micros_since(delivery.scheduled_at), count);
            }
        }
        self.rate.record_completions(now, count);
    }
}
