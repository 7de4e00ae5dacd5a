//! A plan as labelled rows of text, including its defaults, for the `validate` command.

use std::{fmt::Display, time::Duration};

use bytesize::ByteSize;

use super::{
    distribution::{Choices, HandlerDuration, PayloadSize},
    faults::{
        Direction, NetworkFault, PublisherFault, ScheduledFault, SubscriptionFault, TargetFault,
        Timing,
    },
    plan::{Body, Scenario},
    steps::Script,
    units::{ByteRate, Fraction, Rate, Size, Time},
    workload::{
        ApiFields, ArrivalProcess, FlowControlLimits, Load, Message, Payload, Publisher,
        RateProfile, Stage, Subscription,
    },
};

#[derive(Debug, PartialEq, Eq)]
pub struct SummarySection {
    pub title: String,
    /// The label and text of each row.
    pub rows: Vec<(&'static str, String)>,
}

impl SummarySection {
    fn new(title: impl Display) -> Self {
        Self { title: title.to_string(), rows: Vec::new() }
    }

    fn with_row(self, label: &'static str, text: impl Display) -> Self {
        self.with_rows(label, [text])
    }

    fn with_rows(mut self, label: &'static str, texts: impl IntoIterator<Item: Display>) -> Self {
        self.rows.extend(texts.into_iter().map(|text| (label, text.to_string())));
        self
    }

    fn with_api_fields(self, fields: &ApiFields) -> Self {
        self.with_rows("api", fields.iter().map(|(field, value)| format!("{field}: {value}")))
    }

    fn with_faults<F>(
        self,
        faults: &[ScheduledFault<F>],
        format_fault: impl Fn(&F) -> String,
    ) -> Self {
        self.with_rows(
            "fault",
            faults
                .iter()
                .map(|scheduled| format_fault(&scheduled.fault) + &format_timing(scheduled.timing)),
        )
    }
}

impl Scenario {
    pub fn summarize_plan(&self) -> Vec<SummarySection> {
        let mut sections = Vec::new();
        if let Body::Load(load) = &self.body {
            sections.push(summarize_run(load, self.estimate_volume()));
        }
        for (name, topic) in self.topics.iter().filter(|(_, topic)| !topic.api.is_empty()) {
            sections.push(SummarySection::new(format!("topic {name}")).with_api_fields(&topic.api));
        }
        match &self.body {
            Body::Load(load) => {
                for (name, publisher) in &load.publishers {
                    sections.push(summarize_publisher(name, publisher));
                }
                for (name, subscription) in &self.subscriptions {
                    let section = summarize_subscription(name, subscription);
                    sections.push(add_consumer_rows(section, subscription));
                }
            }
            Body::Script(script) => {
                for (name, subscription) in &self.subscriptions {
                    sections.push(summarize_subscription(name, subscription));
                }
                sections.push(summarize_script(script));
            }
        }
        sections
    }
}

fn summarize_run(load: &Load, volume: Option<u64>) -> SummarySection {
    let duration = load.planned_duration().map(|duration| to_time(duration).to_string());
    let volume = volume.map_or("unbounded".into(), |bytes| {
        format!("about {} published and delivered", ByteSize(bytes).display().si())
    });
    SummarySection::new("run")
        .with_row("publishing", duration.unwrap_or("until every count is reached".into()))
        .with_rows("warmup", to_nonzero_time(load.warmup))
        .with_rows("drain", load.drain.map(to_time))
        .with_rows("idle", to_nonzero_time(load.idle))
        .with_rows("seed", load.seed)
        .with_rows("replicas", (load.replicas > 1).then_some(load.replicas))
        .with_row("volume", volume)
        .with_faults(&load.faults, |fault| match fault {
            TargetFault::Exec { start, stop: Some(stop) } => {
                format!("exec `{start}`, then `{stop}`")
            }
            TargetFault::Exec { start, stop: None } => format!("exec `{start}`"),
            TargetFault::Kill | TargetFault::Freeze => fault.name().into(),
        })
        .with_rows("threshold", &load.thresholds)
}

fn summarize_script(script: &Script) -> SummarySection {
    SummarySection::new("script")
        .with_row("level", format!("{:?}", script.level).to_lowercase())
        .with_rows("step", script.steps.iter().map(|step| &step.text))
}

fn summarize_publisher(name: &str, plan: &Publisher) -> SummarySection {
    let (rate, arrivals) = match &plan.rate_profile {
        RateProfile::Steady { per_second, arrivals } => {
            (Rate(*per_second).to_string(), Some(arrivals))
        }
        RateProfile::Staged { stages, arrivals } => {
            (join_items(stages.iter().map(format_stage), ", "), Some(arrivals))
        }
        RateProfile::Max { backlog } => (format!("max, with a backlog of up to {backlog}"), None),
    };
    let batch = FlowControlLimits {
        max_messages: plan.batch.max_messages,
        max_bytes: plan.batch.max_bytes,
    };
    let section = SummarySection::new(format!("publisher {name}, to {}", plan.topic))
        .with_row("clients", plan.clients)
        .with_row("rate", rate)
        .with_rows(
            "stage",
            plan.named_stages.iter().map(|(name, range)| {
                format!("{name}, from {} to {}", to_time(range.start), to_time(range.end))
            }),
        )
        .with_rows("arrivals", (arrivals == Some(&ArrivalProcess::Poisson)).then_some("poisson"))
        .with_rows("count", plan.count);
    add_message_rows(section, &plan.message)
        .with_row("batch", format!("{}, {}", format_limits(batch), to_time(plan.batch.max_delay)))
        .with_row("flow control", format_limits(plan.flow_control))
        .with_faults(&plan.faults, |fault| match fault {
            PublisherFault::LoseReply(fraction) => format!("{} {fraction}", fault.name()),
            PublisherFault::Network(fault) => format_network_fault(fault),
        })
        .with_rows("threshold", &plan.thresholds)
}

fn format_stage(stage: &Stage) -> String {
    format!(
        "{} for {}",
        format_range(Rate(stage.start_rate), Rate(stage.end_rate)),
        to_time(stage.duration)
    )
}

fn add_message_rows(section: SummarySection, plan: &Message) -> SummarySection {
    let payload = match &plan.payload {
        Payload::Generated(PayloadSize::Uniform { min, max }) => {
            format_range(to_size(*min), to_size(*max))
        }
        Payload::Generated(PayloadSize::Weighted(choices)) => {
            format_choices(choices, |size| to_size(*size).to_string())
        }
        Payload::Custom(payloads) => {
            let sizes = payloads.iter().map(|payload| payload.len());
            let min = to_size(sizes.clone().min().unwrap_or(0));
            let max = to_size(sizes.max().unwrap_or(0));
            format!("{} user-supplied, {}", payloads.len(), format_range(min, max))
        }
    };
    let format_attribute =
        |(key, choices)| format!("{key}: {}", format_choices(choices, String::clone));
    let keys = plan.ordering_keys.map(|keys| match keys.hot {
        Some(hot) => format!("{}, of which {} receive {}", keys.count, hot.key_count, hot.fraction),
        None => keys.count.to_string(),
    });
    section
        .with_row("payload", payload)
        .with_rows("attribute", plan.attributes.iter().map(format_attribute))
        .with_rows("ordering keys", keys)
}

/// The settings that are sent to the target.
fn summarize_subscription(name: &str, plan: &Subscription) -> SummarySection {
    let ordering = if plan.ordering { ", ordered" } else { "" };
    let exactly_once = if plan.exactly_once { ", exactly once" } else { "" };
    SummarySection::new(format!("subscription {name}, on {}", plan.topic))
        .with_row("delivery", format!("{}{ordering}{exactly_once}", plan.delivery))
        .with_row("ack deadline", to_time(plan.ack_deadline))
        .with_rows("filter", plan.filter.as_ref().map(|filter| filter.as_str()))
        .with_rows(
            "retry",
            plan.retry
                .map(|retry| format_range(to_time(retry.min_backoff), to_time(retry.max_backoff))),
        )
        .with_rows(
            "dead letter",
            plan.dead_letter.map(|policy| format!("after {} attempts", policy.max_attempts)),
        )
        .with_api_fields(&plan.api)
}

/// Adds the settings of the harness's consumers.
fn add_consumer_rows(section: SummarySection, plan: &Subscription) -> SummarySection {
    let leases = plan.extend_leases.map_or("not extended".into(), |duration| {
        format!("extended for up to {}", to_time(duration))
    });
    let is_pull = !plan.delivery.is_push();
    section
        .with_row("clients", plan.clients)
        .with_rows("start", to_nonzero_time(plan.start))
        .with_rows("flow control", is_pull.then(|| format_limits(plan.flow_control_limits())))
        .with_rows("leases", is_pull.then_some(leases))
        .with_rows("work", (!plan.work.max().is_zero()).then(|| format_handler_duration(plan.work)))
        .with_rows("concurrency", plan.concurrency)
        .with_faults(&plan.faults, format_subscription_fault)
        .with_rows("threshold", &plan.thresholds)
}

fn format_subscription_fault(fault: &SubscriptionFault) -> String {
    use SubscriptionFault::*;
    let name = fault.name();
    match fault {
        Nack(fraction) | NoAck(fraction) | LateAck(fraction) | Poison(fraction)
        | Hang(fraction) => {
            format!("{name} {fraction}")
        }
        Slow { fraction, work } => {
            format!("{name} {fraction} by {}", format_handler_duration(*work))
        }
        Status { fraction, codes } => {
            format!("{name} {} for {fraction}", join_items(codes, " "))
        }
        Pause | Crash | Reopen => name.into(),
        Network(fault) => format_network_fault(fault),
    }
}

fn format_network_fault(fault: &NetworkFault) -> String {
    let settings = match *fault {
        NetworkFault::Latency { delay, jitter } => {
            format!(" {}, jitter {}", to_time(delay), to_time(jitter))
        }
        NetworkFault::Bandwidth { bytes_per_second } => {
            format!(" {}", ByteRate(bytes_per_second as f64))
        }
        NetworkFault::Blackhole(Direction::In) => " in".into(),
        NetworkFault::Blackhole(Direction::Out) => " out".into(),
        NetworkFault::Blackhole(Direction::Both) | NetworkFault::Reset | NetworkFault::Down => {
            String::new()
        }
    };
    format!("{}{settings}", fault.name())
}

fn format_timing(Timing { at, duration, every }: Timing) -> String {
    let parts = [
        ("at", to_nonzero_time(at)),
        ("for", duration.map(to_time)),
        ("every", every.map(to_time)),
    ];
    parts.into_iter().filter_map(|(key, value)| Some(format!(", {key} {}", value?))).collect()
}

fn format_limits(limits: FlowControlLimits) -> String {
    format!("{} messages, {}", limits.max_messages, to_size(limits.max_bytes))
}

fn format_handler_duration(work: HandlerDuration) -> String {
    match work {
        HandlerDuration::Uniform { min, max } => format_range(to_time(min), to_time(max)),
        HandlerDuration::LogNormal { p50, p99 } => {
            format!("log-normal, p50 {}, p99 {}", to_time(p50), to_time(p99))
        }
    }
}

fn format_choices<T>(choices: &Choices<T>, format_value: impl Fn(&T) -> String) -> String {
    let format_entry = |(value, fraction): (&T, f64)| match choices {
        Choices::Uniform(_) => format_value(value),
        Choices::Weighted { .. } => {
            let rounded = Fraction((fraction * 1e6).round() / 1e6);
            format!("{} ({rounded})", format_value(value))
        }
    };
    join_items(choices.iter_fractions().map(format_entry), " or ")
}

fn format_range<T: Display + PartialEq>(from: T, to: T) -> String {
    if from == to { from.to_string() } else { format!("{from} to {to}") }
}

fn join_items(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn to_time(duration: Duration) -> Time {
    Time(duration)
}

fn to_nonzero_time(duration: Duration) -> Option<Time> {
    (!duration.is_zero()).then_some(Time(duration))
}

fn to_size(bytes: usize) -> Size {
    Size(bytes as u64)
}
