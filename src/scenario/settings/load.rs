//! The settings of a load, its publishers and its subscriptions.

use super::{
    faults::{
        format_work, write_faults, write_publisher_fault, write_subscription_fault,
        write_target_fault,
    },
    writer::{SettingsWriter, format_duration, format_range, format_size},
};
use crate::{
    protocol::limits::DEFAULT_ACK_DEADLINE,
    scenario::{
        defaults,
        distribution::{Choices, HandlerDuration, PayloadSize},
        faults::{PublisherFault, SubscriptionFault, TargetFault},
        units::{Fraction, Rate},
        workload::{
            ArrivalProcess, BatchSettings, DeadLetterPolicy, Delivery, FlowControlLimits, HotKeys,
            Load, Message, OrderingKeys, Payload, Publisher, RateProfile, RetryPolicy, Stage,
            Subscription,
        },
    },
};

pub(super) fn write_load(writer: &mut SettingsWriter, load: &Load) {
    // `drain` is only a timeout for missing messages, so it does not affect the load.
    let Load {
        duration,
        warmup,
        drain: _,
        idle,
        seed: _,
        replicas,
        publishers,
        faults,
        thresholds: _,
    } = load;
    if *duration != defaults::compute_duration(publishers.values()) {
        writer.set_optional("duration", duration.map(format_duration));
    }
    writer.set_unless_zero("warmup", *warmup);
    writer.set_unless_zero("idle", *idle);
    writer.set_unless_default("replicas", *replicas, 1);
    for (name, publisher) in publishers {
        write_publisher(&mut writer.enter_key("publishers").enter_key(name), publisher);
    }
    write_faults(writer, faults, TargetFault::name, write_target_fault);
}

fn write_publisher(writer: &mut SettingsWriter, publisher: &Publisher) {
    let Publisher {
        topic,
        clients,
        rate_profile,
        // A name does not affect the load.
        named_stages: _,
        count,
        message,
        batch,
        flow_control,
        faults,
        thresholds: _,
    } = publisher;
    writer.set_value("topic", topic);
    writer.set_unless_default("clients", *clients, 1);
    write_rate_profile(writer, rate_profile, message);
    writer.set_optional("count", *count);
    write_message(&mut writer.enter_key("message"), message);
    write_batch(&mut writer.enter_key("batch"), *batch);
    write_flow_control(writer, *flow_control, FlowControlLimits::PUBLISHER);
    write_faults(writer, faults, PublisherFault::name, write_publisher_fault);
}

fn write_rate_profile(writer: &mut SettingsWriter, rate_profile: &RateProfile, message: &Message) {
    match rate_profile {
        RateProfile::Steady { per_second, arrivals } => {
            writer.set_unless_default("rate", Rate(*per_second), Rate(defaults::RATE));
            write_arrivals(writer, *arrivals);
        }
        RateProfile::Staged { stages, arrivals } => {
            let stages: Vec<_> = stages.iter().map(format_stage).collect();
            writer.set_value("stages", stages.join(", "));
            write_arrivals(writer, *arrivals);
        }
        RateProfile::Max { backlog } => {
            writer.set_value("rate", "max");
            let default_backlog = defaults::compute_max_backlog(message);
            writer.set_unless_default("max_backlog", *backlog, default_backlog);
        }
    }
}

fn format_stage(&Stage { start_rate: from, end_rate: to, duration: over }: &Stage) -> String {
    format!("{} to {} over {}", Rate(from), Rate(to), format_duration(over))
}

fn write_arrivals(writer: &mut SettingsWriter, arrivals: ArrivalProcess) {
    match arrivals {
        ArrivalProcess::Even => {}
        ArrivalProcess::Poisson => writer.set_value("arrivals", "poisson"),
    }
}

fn write_message(writer: &mut SettingsWriter, message: &Message) {
    let Message { payload, attributes, ordering_keys } = message;
    match payload {
        Payload::Generated(PayloadSize::Uniform { min, max }) => {
            let size = format_range(format_size(*min), format_size(*max));
            writer.set_unless_default("size", size, format_size(defaults::PAYLOAD_BYTES));
        }
        Payload::Generated(PayloadSize::Weighted(choices)) => {
            let format_entry = |(size, fraction): (&usize, f64)| {
                format!("{}: {}", format_size(*size), Fraction(fraction))
            };
            let entries: Vec<_> = choices.iter_fractions().map(format_entry).collect();
            writer.set_value("size", format!("{{weighted: {{{}}}}}", entries.join(", ")));
        }
        Payload::Custom(payloads) => writer.set_hash("data", payloads.iter()),
    }
    writer.set_nested_hash("attributes", |writer| {
        for (key, choices) in attributes {
            writer.set_hash(key, choices.values());
            if let Choices::Weighted { .. } = choices {
                let fractions = choices.iter_fractions().map(|(_, fraction)| Fraction(fraction));
                writer
                    .enter_key(key)
                    .set_hash("weighted", fractions.map(|value| value.to_string()));
            }
        }
    });
    if let Some(OrderingKeys { count, hot }) = ordering_keys {
        writer.set_value("ordering_keys", count);
        if let Some(HotKeys { key_count, fraction }) = hot {
            writer.set_value("ordering_keys.hot.keys", key_count);
            writer.set_value("ordering_keys.hot.share", fraction);
        }
    }
}

fn write_batch(writer: &mut SettingsWriter, batch: BatchSettings) {
    let BatchSettings { max_messages, max_bytes, max_delay } = batch;
    let default = defaults::BATCH;
    writer.set_unless_default("max_messages", max_messages, default.max_messages);
    writer.set_unless_default("max_bytes", format_size(max_bytes), format_size(default.max_bytes));
    let default_delay = format_duration(default.max_delay);
    writer.set_unless_default("max_delay", format_duration(max_delay), default_delay);
}

fn write_flow_control(
    writer: &mut SettingsWriter,
    limits: FlowControlLimits,
    default: FlowControlLimits,
) {
    let FlowControlLimits { max_messages, max_bytes } = limits;
    let mut writer = writer.enter_key("flow_control");
    writer.set_unless_default("max_messages", max_messages, default.max_messages);
    writer.set_unless_default("max_bytes", format_size(max_bytes), format_size(default.max_bytes));
}

pub(super) fn write_subscription(writer: &mut SettingsWriter, subscription: &Subscription) {
    let Subscription {
        topic,
        delivery,
        delivery_is_default: _,
        clients,
        start,
        ack_deadline,
        ordering,
        exactly_once,
        filter,
        retry,
        dead_letter,
        flow_control,
        work,
        concurrency,
        extend_leases,
        api,
        faults,
        thresholds: _,
    } = subscription;
    writer.set_value("topic", topic);
    writer.set_unless_default("delivery", *delivery, Delivery::default());
    writer.set_unless_default("clients", *clients, 1);
    writer.set_unless_zero("start", *start);
    let default_deadline = format_duration(DEFAULT_ACK_DEADLINE);
    writer.set_unless_default("ack_deadline", format_duration(*ack_deadline), default_deadline);
    writer.set_unless_default("ordering", *ordering, false);
    writer.set_unless_default("exactly_once", *exactly_once, false);
    writer.set_hash("filter", filter.iter().map(|filter| filter.as_str()));
    // The default is no policy, so a policy's own defaults are recorded.
    if let Some(RetryPolicy { min_backoff, max_backoff }) = retry {
        writer.set_value("retry.min_backoff", format_duration(*min_backoff));
        writer.set_value("retry.max_backoff", format_duration(*max_backoff));
    }
    if let Some(DeadLetterPolicy { max_attempts }) = dead_letter {
        writer.set_value("dead_letter.max_attempts", max_attempts);
    }
    write_flow_control(
        writer,
        flow_control.unwrap_or(FlowControlLimits::SUBSCRIBER),
        FlowControlLimits::SUBSCRIBER,
    );
    writer.set_unless_default("work", format_work(*work), format_work(HandlerDuration::default()));
    writer.set_optional("concurrency", *concurrency);
    if *extend_leases != Some(defaults::MAX_LEASE_EXTENSION) {
        writer.set_value("extend_leases", extend_leases.map_or("false".into(), format_duration));
    }
    writer.set_api_fields(api);
    write_faults(writer, faults, SubscriptionFault::name, write_subscription_fault);
}
