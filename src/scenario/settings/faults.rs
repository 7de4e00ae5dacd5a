//! The settings of faults: `faults.0` is the name, and `faults.0.NAME.KEY` each parameter.

use super::writer::{SettingsWriter, format_duration, format_range};
use crate::scenario::{
    distribution::HandlerDuration,
    faults::{
        CommandLine, Direction, NetworkFault, PublisherFault, ScheduledFault, SubscriptionFault,
        TargetFault, Timing,
    },
    units::{ByteRate, Fraction},
};

pub(super) fn write_faults<F>(
    writer: &mut SettingsWriter,
    faults: &[ScheduledFault<F>],
    get_name: fn(&F) -> &'static str,
    write_parameters: fn(&mut SettingsWriter, &F),
) {
    let mut writer = writer.enter_key("faults");
    for (index, ScheduledFault { fault, timing }) in faults.iter().enumerate() {
        let name = get_name(fault);
        writer.set_value(index, name);
        let mut writer = writer.enter_key(format_args!("{index}.{name}"));
        write_parameters(&mut writer, fault);
        let Timing { at, duration, every } = *timing;
        writer.set_unless_zero("at", at);
        writer.set_optional("for", duration.map(format_duration));
        writer.set_optional("every", every.map(format_duration));
    }
}

pub(super) fn write_subscription_fault(writer: &mut SettingsWriter, fault: &SubscriptionFault) {
    use SubscriptionFault as Fault;
    match fault {
        Fault::Nack(fraction)
        | Fault::NoAck(fraction)
        | Fault::LateAck(fraction)
        | Fault::Poison(fraction) => writer.set_value("share", fraction),
        Fault::Hang(fraction) => writer.set_unless_default("share", *fraction, Fraction::ALL),
        Fault::Slow { fraction, work } => {
            writer.set_unless_default("share", *fraction, Fraction::ALL);
            writer.set_value("work", format_work(*work));
        }
        Fault::Status { fraction, codes } => {
            writer.set_unless_default("share", *fraction, Fraction::ALL);
            let codes: Vec<_> = codes.iter().map(u16::to_string).collect();
            writer.set_value("codes", codes.join(", "));
        }
        Fault::Pause | Fault::Crash | Fault::Reopen => {}
        Fault::Network(fault) => write_network_fault(writer, *fault),
    }
}

pub(super) fn write_publisher_fault(writer: &mut SettingsWriter, fault: &PublisherFault) {
    match fault {
        PublisherFault::LoseReply(fraction) => writer.set_value("share", fraction),
        PublisherFault::Network(fault) => write_network_fault(writer, *fault),
    }
}

fn write_network_fault(writer: &mut SettingsWriter, fault: NetworkFault) {
    match fault {
        NetworkFault::Latency { delay, jitter } => {
            writer.set_value("delay", format_duration(delay));
            writer.set_unless_zero("jitter", jitter);
        }
        NetworkFault::Bandwidth { bytes_per_second } => {
            writer.set_value("rate", ByteRate(bytes_per_second as f64));
        }
        NetworkFault::Blackhole(Direction::In) => writer.set_value("direction", "in"),
        NetworkFault::Blackhole(Direction::Out) => writer.set_value("direction", "out"),
        NetworkFault::Blackhole(Direction::Both) | NetworkFault::Reset | NetworkFault::Down => {}
    }
}

pub(super) fn write_target_fault(writer: &mut SettingsWriter, fault: &TargetFault) {
    match fault {
        TargetFault::Kill | TargetFault::Freeze => {}
        TargetFault::Exec { start, stop } => {
            write_command(writer, "start", start);
            if let Some(stop) = stop {
                write_command(writer, "stop", stop);
            }
        }
    }
}

/// Hashes the expanded command, because a variable can change what the fault does.
fn write_command(writer: &mut SettingsWriter, key: &str, command: &CommandLine) {
    let CommandLine { unexpanded: _, expanded, secrets: _ } = command;
    writer.set_hash(key, [expanded]);
}

pub(super) fn format_work(work: HandlerDuration) -> String {
    match work {
        HandlerDuration::Uniform { min, max } => {
            format_range(format_duration(min), format_duration(max))
        }
        HandlerDuration::LogNormal { p50, p99 } => {
            format!("{{p50: {}, p99: {}}}", format_duration(p50), format_duration(p99))
        }
    }
}
