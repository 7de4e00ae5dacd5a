//! The entries of a `faults` list, and the subscription settings that each fault requires.

use std::time::Duration;

use schemars::{JsonSchema, Schema};
use serde::Deserialize;

use super::distribution::{WorkConfig, convert_work};
use crate::{
    protocol::push::is_success,
    scenario::{
        faults::{
            CommandLine, Direction, NetworkFault, PublisherFault, ScheduledFault,
            SubscriptionFault, TargetFault, Timing,
        },
        units::{ByteRate, Count, Fraction, Time},
        validation_error::{KeyContext, ValidationError},
        workload::{Delivery, Subscription},
        yaml::{OneOrMany, TextWithSource, find_shell_variable_values, read_environment_variable},
    },
};

const MIN_PERIOD: Duration = Duration::from_millis(10);

/// Declares a struct with a fault's parameters and the timing keys `at`, `for` and `every`.
macro_rules! define_fault_parameters {
    ($name:ident { $($(#[$doc:meta])* $field:ident: $type:ty),* $(,)? }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            $($(#[$doc])* $field: $type,)*
            /// When the fault starts, relative to the start of publishing. Default 0.
            at: Option<Time>,
            /// How long the fault stays active.
            r#for: Option<Time>,
            /// The period at which the fault repeats.
            every: Option<Time>,
        }

        impl $name {
            fn schedule_fault<F>(&self, fault: F) -> ScheduledFault<F> {
                let timing = Timing {
                    at: self.at.unwrap_or_default().0,
                    duration: self.r#for.map(|duration| duration.0),
                    every: self.every.map(|period| period.0),
                };
                ScheduledFault { fault, timing }
            }
        }
    };
}

define_fault_parameters!(TimingOnly {});
define_fault_parameters!(MessageFraction {
    /// The fraction of messages that the fault applies to.
    share: Fraction
});
define_fault_parameters!(Hang {
    /// The fraction of messages that the fault applies to. Default 100%.
    share: Option<Fraction>
});
define_fault_parameters!(Slow {
    /// Extra handler time, fixed or `{min, max}`.
    work: WorkConfig,
    /// The fraction of messages that the fault applies to. Default 100%.
    share: Option<Fraction>,
});
define_fault_parameters!(Status {
    /// The HTTP status for each delivery attempt, in order. The last one repeats.
    codes: OneOrMany<Count<200, 599>>,
    /// The fraction of messages that the fault applies to. Default 100%.
    share: Option<Fraction>,
});
define_fault_parameters!(Latency {
    /// The delay that is added in each direction.
    delay: Time<0, 3600>,
    /// How much the delay varies. Default 0.
    jitter: Option<Time<0, 3600>>,
});
define_fault_parameters!(Bandwidth {
    /// The limit for each direction of each connection.
    rate: ByteRate
});
define_fault_parameters!(Blackhole {
    /// The direction in which traffic is blocked; `out` is to the target. Default `both`.
    direction: Option<Direction>
});
define_fault_parameters!(Exec {
    /// The shell command that activates the fault.
    start: TextWithSource,
    /// The shell command that deactivates the fault.
    stop: Option<TextWithSource>,
});

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "SubscriptionFault", transform = allow_bare_names)]
pub(super) enum SubscriptionFaultConfig {
    /// Nack a message's first delivery.
    Nack(MessageFraction),
    /// Let the lease of a message's first delivery expire.
    NoAck(MessageFraction),
    /// Ack a message's first delivery after its lease has expired.
    LateAck(MessageFraction),
    /// Fail every delivery of a message. Requires `dead_letter`.
    Poison(MessageFraction),
    /// Add handler time.
    Slow(Slow),
    /// Stop requesting messages.
    Pause(TimingOnly),
    /// Drop the connection while messages are leased.
    Crash(TimingOnly),
    /// Close each stream gracefully and open a new one.
    Reopen(TimingOnly),
    /// Respond to push requests with these HTTP statuses.
    Status(Status),
    /// Never respond to a message's first push request.
    Hang(Hang),
    /// Delay network traffic.
    Latency(Latency),
    /// Limit network bandwidth.
    Bandwidth(Bandwidth),
    /// Reset the connections.
    Reset(TimingOnly),
    /// Block traffic without closing the connections.
    Blackhole(Blackhole),
    /// Close the connections and reject new ones.
    Down(TimingOnly),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "PublisherFault", transform = allow_bare_names)]
pub(super) enum PublisherFaultConfig {
    /// Send a request, discard its response and retry it.
    LoseReply(MessageFraction),
    /// Delay network traffic.
    Latency(Latency),
    /// Limit network bandwidth.
    Bandwidth(Bandwidth),
    /// Reset the connections.
    Reset(TimingOnly),
    /// Block traffic without closing the connections.
    Blackhole(Blackhole),
    /// Close the connections and reject new ones.
    Down(TimingOnly),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "TargetFault", transform = allow_bare_names)]
pub(super) enum TargetFaultConfig {
    /// Kill a launched target, and restart it after `for`.
    Kill(TimingOnly),
    /// Suspend a launched target.
    Freeze(TimingOnly),
    /// Run shell commands. Requires `--allow-exec`.
    Exec(Exec),
}

/// `- crash` is short for `- crash: {}`.
fn allow_bare_names(schema: &mut Schema) {
    let Some(variants) = schema.get_mut("oneOf").and_then(|one_of| one_of.as_array_mut()) else {
        return;
    };
    let has_no_required_keys = |parameters: &serde_json::Value| {
        let type_name = parameters["$ref"].as_str().and_then(|path| path.rsplit('/').next());
        matches!(type_name, Some("TimingOnly" | "Hang" | "Blackhole"))
    };
    let faults = variants.iter().filter_map(|variant| variant["properties"].as_object()).flatten();
    let bare_names: Vec<_> = faults
        .filter(|(_, parameters)| has_no_required_keys(parameters))
        .map(|(name, _)| name)
        .collect();
    variants.push(serde_json::json!({ "enum": bare_names }));
}

pub(super) fn convert_faults<Config, F>(
    configs: Vec<Config>,
    convert: impl Fn(Config) -> Result<ScheduledFault<F>, ValidationError>,
) -> Result<Vec<ScheduledFault<F>>, ValidationError> {
    let faults =
        configs.into_iter().enumerate().map(|(index, config)| convert(config).with_parent(index));
    faults.collect::<Result<_, _>>().with_parent("faults")
}

impl SubscriptionFaultConfig {
    pub fn into_plan(
        self,
        subscription: &Subscription,
    ) -> Result<ScheduledFault<SubscriptionFault>, ValidationError> {
        use SubscriptionFault as Fault;
        let plan = match self {
            Self::Nack(config) => config.schedule_fault(Fault::Nack(config.share)),
            Self::NoAck(config) => config.schedule_fault(Fault::NoAck(config.share)),
            Self::LateAck(config) => config.schedule_fault(Fault::LateAck(config.share)),
            Self::Poison(config) => config.schedule_fault(Fault::Poison(config.share)),
            Self::Slow(config) => {
                let work = convert_work(&config.work).with_parent("work").with_parent("slow")?;
                config.schedule_fault(Fault::Slow {
                    fraction: config.share.unwrap_or(Fraction::ALL),
                    work,
                })
            }
            Self::Pause(config) => config.schedule_fault(Fault::Pause),
            Self::Crash(config) => config.schedule_fault(Fault::Crash),
            Self::Reopen(config) => config.schedule_fault(Fault::Reopen),
            Self::Status(config) => {
                let codes =
                    Vec::from(config.codes.clone()).iter().map(|code| code.0 as u16).collect();
                config.schedule_fault(Fault::Status {
                    fraction: config.share.unwrap_or(Fraction::ALL),
                    codes,
                })
            }
            Self::Hang(config) => {
                config.schedule_fault(Fault::Hang(config.share.unwrap_or(Fraction::ALL)))
            }
            Self::Latency(config) => config.schedule_fault(Fault::Network(config.to_fault())),
            Self::Bandwidth(config) => config.schedule_fault(Fault::Network(config.to_fault()?)),
            Self::Reset(config) => config.schedule_fault(Fault::Network(NetworkFault::Reset)),
            Self::Blackhole(config) => config.schedule_fault(Fault::Network(config.to_fault())),
            Self::Down(config) => config.schedule_fault(Fault::Network(NetworkFault::Down)),
        };
        let timing_result = match plan.fault {
            Fault::Crash | Fault::Reopen | Fault::Network(NetworkFault::Reset) => {
                validate_timing(plan.timing)
            }
            _ => validate_interval_timing(plan.timing),
        };
        timing_result
            .and_then(|()| validate_subscription_requirements(&plan.fault, subscription))
            .with_parent(plan.fault.name())?;
        Ok(plan)
    }
}

impl PublisherFaultConfig {
    pub fn into_plan(self) -> Result<ScheduledFault<PublisherFault>, ValidationError> {
        use PublisherFault as Fault;
        let plan = match self {
            Self::LoseReply(config) => config.schedule_fault(Fault::LoseReply(config.share)),
            Self::Latency(config) => config.schedule_fault(Fault::Network(config.to_fault())),
            Self::Bandwidth(config) => config.schedule_fault(Fault::Network(config.to_fault()?)),
            Self::Reset(config) => config.schedule_fault(Fault::Network(NetworkFault::Reset)),
            Self::Blackhole(config) => config.schedule_fault(Fault::Network(config.to_fault())),
            Self::Down(config) => config.schedule_fault(Fault::Network(NetworkFault::Down)),
        };
        let timing_result = match plan.fault {
            Fault::Network(NetworkFault::Reset) => validate_timing(plan.timing),
            _ => validate_interval_timing(plan.timing),
        };
        timing_result.with_parent(plan.fault.name())?;
        Ok(plan)
    }
}

impl TargetFaultConfig {
    pub fn into_plan(self) -> Result<ScheduledFault<TargetFault>, ValidationError> {
        let plan = match self {
            Self::Kill(config) => config.schedule_fault(TargetFault::Kill),
            Self::Freeze(config) => config.schedule_fault(TargetFault::Freeze),
            Self::Exec(config) if config.start.expanded.trim().is_empty() => {
                return Err(ValidationError::invalid_value("start", "the command is empty")
                    .with_parent("exec"));
            }
            Self::Exec(config) => config.schedule_fault(TargetFault::Exec {
                start: build_command_line(&config.start),
                stop: config.stop.as_ref().map(build_command_line),
            }),
        };
        let timing_result = match plan.fault {
            TargetFault::Kill => validate_timing(plan.timing),
            _ => validate_interval_timing(plan.timing),
        };
        timing_result.with_parent(plan.fault.name())?;
        Ok(plan)
    }
}

fn build_command_line(command: &TextWithSource) -> CommandLine {
    let TextWithSource { unexpanded, expanded, environment_values: mut secrets } = command.clone();
    // The shell expands what the parser leaves: `$NAME`, `$${NAME}` and an unquoted `--set` value.
    secrets.extend(find_shell_variable_values(&expanded, &read_environment_variable));
    secrets.sort();
    secrets.dedup();
    CommandLine { unexpanded, expanded, secrets }
}

impl Latency {
    fn to_fault(&self) -> NetworkFault {
        NetworkFault::Latency { delay: self.delay.0, jitter: self.jitter.unwrap_or_default().0 }
    }
}

impl Bandwidth {
    fn to_fault(&self) -> Result<NetworkFault, ValidationError> {
        if self.rate.0 < 1.0 {
            let message = format!(
                "{} must be at least 1B/s; use `blackhole` to block all traffic",
                self.rate
            );
            return Err(ValidationError::invalid_value("rate", message).with_parent("bandwidth"));
        }
        Ok(NetworkFault::Bandwidth { bytes_per_second: self.rate.0.round() as u64 })
    }
}

impl Blackhole {
    fn to_fault(&self) -> NetworkFault {
        NetworkFault::Blackhole(self.direction.unwrap_or_default())
    }
}

/// Validates the timing keys of any fault.
fn validate_timing(timing: Timing) -> Result<(), ValidationError> {
    if timing.duration == Some(Duration::ZERO) {
        return Err(ValidationError::invalid_value("for", "must be greater than 0s"));
    }
    let Some(period) = timing.every else { return Ok(()) };
    let every: Time = Time(period);
    let message = match timing.duration {
        _ if period < MIN_PERIOD => {
            format!("{every} is below the minimum of {}", Time::<0>(MIN_PERIOD))
        }
        Some(duration) if period <= duration => {
            format!("{every} must be longer than `for` ({})", Time::<0>(duration))
        }
        _ => return Ok(()),
    };
    Err(ValidationError::invalid_value("every", message))
}

/// Validates the timing of a fault that stays active, and so cannot repeat without a `for`.
fn validate_interval_timing(timing: Timing) -> Result<(), ValidationError> {
    validate_timing(timing)?;
    if timing.every.is_some() && timing.duration.is_none() {
        let message = "`every` requires `for`, because this fault otherwise never ends";
        return Err(ValidationError::invalid_value("every", message));
    }
    Ok(())
}

fn validate_subscription_requirements(
    fault: &SubscriptionFault,
    subscription: &Subscription,
) -> Result<(), ValidationError> {
    use SubscriptionFault as Fault;
    let has_dead_letter = subscription.dead_letter.is_some();
    let delivery = subscription.delivery;
    let message = match fault {
        Fault::Poison(_) if !has_dead_letter => {
            "requires `dead_letter`, or poison messages are redelivered indefinitely".into()
        }
        Fault::Status { .. } | Fault::Hang(_) if !delivery.is_push() => {
            format!("requires `delivery: push` or `push-unwrapped`, found `{delivery}`")
        }
        Fault::Reopen if delivery != Delivery::StreamingPull => {
            format!("requires `delivery: streaming-pull`, found `{delivery}`")
        }
        Fault::Status { codes, .. } => match codes.last() {
            None => "`codes` must not be empty".into(),
            Some(&last_code) if is_success(last_code) || has_dead_letter => return Ok(()),
            Some(last_code) => format!(
                "the last code ({last_code}) repeats, so messages are redelivered indefinitely; \
                 end `codes` with 204, or set `dead_letter`"
            ),
        },
        _ => return Ok(()),
    };
    Err(ValidationError::new(message))
}
