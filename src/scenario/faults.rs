//! The faults that a scenario can specify.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{distribution::HandlerDuration, units::Fraction};

#[derive(Debug, Clone)]
pub struct ScheduledFault<F> {
    pub fault: F,
    pub timing: Timing,
}

/// When a fault is active. `at` is relative to the start of publishing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Timing {
    pub at: Duration,
    /// The `for` key.
    pub duration: Option<Duration>,
    pub every: Option<Duration>,
}

#[derive(Debug, Clone)]
pub enum SubscriptionFault {
    Nack(Fraction),
    NoAck(Fraction),
    LateAck(Fraction),
    Poison(Fraction),
    /// Extra handler time for a fraction of messages.
    Slow {
        fraction: Fraction,
        work: HandlerDuration,
    },
    Pause,
    Crash,
    /// Closes each stream gracefully and opens another.
    Reopen,
    /// The HTTP status for each delivery attempt, in order. The last one repeats.
    Status {
        fraction: Fraction,
        codes: Vec<u16>,
    },
    /// Never responds to the first push of a message.
    Hang(Fraction),
    Network(NetworkFault),
}

#[derive(Debug, Clone)]
pub enum PublisherFault {
    LoseReply(Fraction),
    Network(NetworkFault),
}

#[derive(Debug, Clone, Copy)]
pub enum NetworkFault {
    /// Applies to each direction.
    Latency {
        delay: Duration,
        jitter: Duration,
    },
    /// Applies to each direction of each connection.
    Bandwidth {
        bytes_per_second: u64,
    },
    Reset,
    Blackhole(Direction),
    Down,
}

/// `out` is from the harness to the target, and `in` is the reverse.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    In,
    Out,
    #[default]
    Both,
}

#[derive(Debug, Clone)]
pub enum TargetFault {
    Kill,
    Freeze,
    Exec { start: CommandLine, stop: Option<CommandLine> },
}

/// A shell command. It displays with every `${NAME}` unexpanded, because the values may be secrets.
#[derive(Clone)]
pub struct CommandLine {
    pub unexpanded: String,
    pub expanded: String,
    /// The values that were substituted from the environment, which must not reach any output.
    pub secrets: Vec<String>,
}

impl std::fmt::Display for CommandLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.unexpanded)
    }
}

impl std::fmt::Debug for CommandLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.unexpanded.fmt(f)
    }
}

impl SubscriptionFault {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Nack(_) => "nack",
            Self::NoAck(_) => "no-ack",
            Self::LateAck(_) => "late-ack",
            Self::Poison(_) => "poison",
            Self::Slow { .. } => "slow",
            Self::Pause => "pause",
            Self::Crash => "crash",
            Self::Reopen => "reopen",
            Self::Status { .. } => "status",
            Self::Hang(_) => "hang",
            Self::Network(fault) => fault.name(),
        }
    }
}

impl PublisherFault {
    pub fn name(&self) -> &'static str {
        match self {
            Self::LoseReply(_) => "lose-reply",
            Self::Network(fault) => fault.name(),
        }
    }
}

impl NetworkFault {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Latency { .. } => "latency",
            Self::Bandwidth { .. } => "bandwidth",
            Self::Reset => "reset",
            Self::Blackhole(_) => "blackhole",
            Self::Down => "down",
        }
    }
}

impl TargetFault {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Kill => "kill",
            Self::Freeze => "freeze",
            Self::Exec { .. } => "exec",
        }
    }
}
