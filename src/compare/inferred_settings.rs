//! Infers settings from the result fields that every release stores, for comparing a result of
//! release 0.1.0. Both runs go through the same inference, so their values have the same format.

use std::{collections::BTreeMap, fmt};

use crate::{
    outcome::{Check, Consumer, Phases, Run, Settings, Unit},
    report::{
        collections::group_by,
        format::{format_count_with_noun, format_quantity, format_seconds},
        run_metrics::sum_requested_rates,
    },
};

/// The relative difference up to which two measured values count as the same setting.
const MEASUREMENT_TOLERANCE: f64 = 0.1;

/// The ends of phases are sampled, so durations within this difference count as equal.
const TIMING_TOLERANCE_SECONDS: f64 = 0.5;

/// The checks that a subscription has only if it has the corresponding scenario key.
const OPTIONAL_CHECKS: [(Check, &str); 4] = [
    (Check::Ordering, "ordering"),
    (Check::ExactlyOnce, "exactly_once"),
    (Check::Filter, "filter"),
    (Check::DeadLetter, "dead_letter"),
];

#[derive(Default)]
pub struct InferredSettings {
    /// Values that the result copies from the scenario. A key in only one run is a difference.
    pub exact: Settings,
    /// Values that are measured during the run. A key in only one run is ignored.
    pub conditional: BTreeMap<String, InferredValue>,
}

pub enum InferredValue {
    ScheduledSeconds(f64),
    MeasuredSeconds(f64),
    MeanSize {
        bytes: f64,
        message_count: u64,
    },
    /// The scenario fixes either the duration or the message count, and the target's speed can
    /// change the other. The setting therefore differs only if both do.
    PublishingLength {
        seconds: f64,
        message_count: u64,
    },
}

impl InferredValue {
    pub fn differs_from(&self, other: &Self) -> bool {
        use InferredValue::*;
        match (self, other) {
            (ScheduledSeconds(left), ScheduledSeconds(right)) => (left - right).abs() > 1e-3,
            (MeasuredSeconds(left), MeasuredSeconds(right)) => durations_differ(*left, *right),
            (
                MeanSize { bytes: left, message_count: left_count },
                MeanSize { bytes: right, message_count: right_count },
            ) => {
                // With a range of sizes, the mean has a sampling error of up to about 0.6 / √n.
                let sampling_tolerance = 4.0 / (*left_count.min(right_count) as f64).sqrt();
                exceeds_tolerance(*left, *right, MEASUREMENT_TOLERANCE.max(sampling_tolerance))
            }
            (
                PublishingLength { seconds: left, message_count: left_count },
                PublishingLength { seconds: right, message_count: right_count },
            ) => {
                durations_differ(*left, *right)
                    && exceeds_tolerance(
                        *left_count as f64,
                        *right_count as f64,
                        MEASUREMENT_TOLERANCE,
                    )
            }
            _ => true,
        }
    }
}

impl fmt::Display for InferredValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&match *self {
            Self::ScheduledSeconds(seconds) => format_quantity(seconds, Unit::Seconds),
            Self::MeasuredSeconds(seconds) => format_seconds(seconds),
            Self::MeanSize { bytes, .. } => {
                format!("about {}", format_quantity(bytes, Unit::Bytes))
            }
            Self::PublishingLength { seconds, message_count } => {
                let messages = format_count_with_noun(message_count, "message");
                format!("{}, {messages}", format_seconds(seconds))
            }
        })
    }
}

fn exceeds_tolerance(left: f64, right: f64, tolerance: f64) -> bool {
    left.max(right) > left.min(right) * (1.0 + tolerance)
}

fn durations_differ(left: f64, right: f64) -> bool {
    (left - right).abs() > TIMING_TOLERANCE_SECONDS
        && exceeds_tolerance(left, right, MEASUREMENT_TOLERANCE)
}

/// Returns `None` if the run ended before publishing started.
pub fn infer_run_settings(run: &Run) -> Option<InferredSettings> {
    let phases = run.phases?;
    let mut settings = InferredSettings::from_run(run, phases);
    let mut message_count = 0_u64;
    for (name, publisher) in &run.publishers {
        let value = publisher
            .requested_rate
            .map_or("max".into(), |value| format!("{}/s", round_value(value)));
        settings.insert_exact(format!("publishers.{name}.rate"), value);
        let counts = [publisher.confirmed, publisher.unknown, publisher.rejected, publisher.unsent];
        message_count = counts.into_iter().fold(message_count, u64::saturating_add);
    }
    if ended_normally(run) {
        let length =
            InferredValue::PublishingLength { seconds: phases.publishing_end, message_count };
        settings.conditional.insert("duration or count".into(), length);
    }
    Some(settings)
}

/// A capacity search sets the duration and total rate of `run`, so those are omitted.
pub fn infer_capacity_settings(run: &Run) -> Option<InferredSettings> {
    let mut settings = InferredSettings::from_run(run, run.phases?);
    let total_rate = sum_requested_rates(run)?;
    for (name, publisher) in &run.publishers {
        let percent = round_value(100.0 * publisher.requested_rate? / total_rate);
        settings
            .insert_exact(format!("publishers.{name}.rate"), format!("{percent}% of the total"));
    }
    Some(settings)
}

/// An aborted run has a reason, and its phases are shorter than planned.
fn ended_normally(run: &Run) -> bool {
    run.reasons.is_empty()
}

/// Rounds to three decimals, which removes floating-point error.
fn round_value(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

impl InferredSettings {
    /// Infers the settings that a capacity search does not change.
    fn from_run(run: &Run, phases: Phases) -> Self {
        let mut settings = Self::default();
        settings.insert_exact("warmup".into(), format!("{}s", round_value(phases.warmup_end)));
        if ended_normally(run) {
            let idle = InferredValue::MeasuredSeconds(phases.idle_end - phases.drain_end);
            settings.conditional.insert("idle".into(), idle);
        }
        settings.insert_publishers(run);
        settings.insert_subscriptions(run);
        settings.insert_faults(run, phases);
        settings
    }

    fn insert_exact(&mut self, key: String, value: impl ToString) {
        self.exact.insert(key, value.to_string());
    }

    fn insert_publishers(&mut self, run: &Run) {
        for (name, publisher) in &run.publishers {
            self.insert_exact(format!("publishers.{name}.topic"), &publisher.topic);
            self.insert_exact(format!("publishers.{name}.clients"), publisher.clients);
            if publisher.rate > 0.0 {
                let size = InferredValue::MeanSize {
                    bytes: publisher.bytes_per_second / publisher.rate,
                    message_count: publisher.confirmed,
                };
                self.conditional.insert(format!("publishers.{name}.message.size"), size);
            }
        }
    }

    fn insert_subscriptions(&mut self, run: &Run) {
        for (name, subscription) in &run.subscriptions {
            let Consumer {
                delivery,
                clients,
                concurrency,
                max_outstanding,
                work_ms,
                start_seconds,
            } = &subscription.consumer;
            let build_key = |key: &str| format!("subscriptions.{name}.{key}");
            self.insert_exact(build_key("topic"), &subscription.topic);
            self.insert_exact(build_key("delivery"), delivery);
            self.insert_exact(build_key("clients"), clients);
            self.insert_exact(build_key("flow_control.max_messages"), max_outstanding);
            self.insert_exact(build_key("work"), format!("{}ms", round_value(*work_ms)));
            self.insert_exact(build_key("start"), format!("{}s", round_value(*start_seconds)));
            if let Some(handler_count) = concurrency {
                self.insert_exact(build_key("concurrency"), handler_count);
            }
            for (check, key) in OPTIONAL_CHECKS {
                if subscription.checks.contains_key(&check) {
                    self.insert_exact(build_key(key), "enabled");
                }
            }
        }
    }

    fn insert_faults(&mut self, run: &Run, phases: Phases) {
        for (owner, faults) in group_by(&run.faults, |fault| fault.owner.as_str()) {
            let prefix =
                if owner == "target" { "faults".into() } else { format!("{owner}.faults") };
            for (index, fault) in faults.into_iter().enumerate() {
                self.insert_exact(format!("{prefix}.{index}"), &fault.fault);
                let mut insert_seconds = |key: &str, seconds| {
                    let key = format!("{prefix}.{index}.{}.{key}", fault.fault);
                    self.conditional.insert(key, InferredValue::ScheduledSeconds(seconds));
                };
                let Some(first) = fault.windows.first() else { continue };
                insert_seconds("at", first.from);
                // A window that reaches the end of publishing may have been truncated there.
                if first.to + TIMING_TOLERANCE_SECONDS < phases.publishing_end {
                    insert_seconds("for", first.to - first.from);
                }
                if let Some(second) = fault.windows.get(1) {
                    insert_seconds("every", second.from - first.from);
                }
            }
        }
    }
}
