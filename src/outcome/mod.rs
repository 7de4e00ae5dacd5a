//! The stored result: `result.json` and its types. Every report is rendered from these alone.
//!
//! Later releases may add fields and variants. This module may depend only on `storage`.

mod capacity;
mod case;
mod check_registry;
mod distribution;
mod hints;
mod known_failure;
mod live_metrics;
mod load;
mod metrics;
mod overall_verdict;
pub mod store;
mod timeline;
mod trend;
mod verdict;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) use self::check_registry::with_all_checks;
pub use self::{
    capacity::*, case::*, distribution::*, hints::*, known_failure::*, live_metrics::*, load::*,
    metrics::*, overall_verdict::Strictness, timeline::*, trend::*, verdict::*,
};

/// The version of `result.json` that this release writes.
pub const FORMAT: u32 = 1;

/// The settings that shape a run's load and differ from their defaults, by scenario key path, such
/// as `publishers.checkout.rate`. Text that came from the environment is stored only as a hash.
pub type Settings = std::collections::BTreeMap<String, String>;

/// The results of one command.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    pub format: u32,
    pub verdict: Verdict,
    pub tool_version: String,
    /// The command line without `--out`, quoted for a shell.
    pub command: String,
    pub started_at: jiff::Timestamp,
    /// The value of `--revision`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    pub interrupted: bool,
    /// The result of a `capacity` command with one search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Capacity>,
    /// The results of a `capacity` command with several searches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capacities: Vec<Capacity>,
    pub runs: Vec<Run>,
    /// Only in a joined result, whose `runs` are the newest of each scenario and target.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trends: Vec<Trend>,
    /// Set by the command that renders the reports, so that JUnit agrees with its exit status.
    #[serde(skip)]
    pub strictness: Strictness,
}

/// One scenario on one target, for one matrix cell and repeat.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    pub scenario: String,
    pub description: String,
    pub target: String,
    pub variant: IndexMap<String, String>,
    /// Counted from 0.
    pub repeat: u32,
    pub seed: u64,
    pub verdict: Verdict,
    /// Why the verdict is not a pass, apart from checks and thresholds.
    pub reasons: Vec<String>,
    /// The verdict of `reasons` alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasons_verdict: Option<Verdict>,
    /// The id in the names of the run's resources.
    pub run_id: String,
    /// A command that reproduces this run.
    pub command: String,
    pub started_at: jiff::Timestamp,
    /// The wall-clock time at which a load run's `phases` and timelines begin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub publishing_started_at: Option<jiff::Timestamp>,
    pub seconds: f64,
    pub endpoint: Endpoint,
    /// A hash of `settings`.
    pub plan_digest: String,
    /// `None` in a result of release 0.1.0, which did not store them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Settings>,
    pub publishers: IndexMap<String, PublisherResult>,
    pub subscriptions: IndexMap<String, SubscriptionResult>,
    pub faults: Vec<FaultResult>,
    /// The thresholds on the target. Publishers and subscriptions have their own.
    pub thresholds: Vec<ThresholdResult>,
    pub harness: Harness,
    /// Only for a target that the harness launched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_usage: Option<TargetUsage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phases: Option<Phases>,
    /// Only for a scripted scenario.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case: Option<Case>,
    /// Only for a case that did not pass, including a load case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The file with the requests and responses of such a case, relative to the output directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls_file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sharding: Option<Sharding>,
    /// The entries of the known-failures file that apply to this run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known_failures: Vec<KnownFailure>,
    pub hints: Vec<Hint>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Endpoint {
    /// The `--target` value, without its name.
    pub spec: String,
    /// For merged shards, every address that they used.
    pub address: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    pub version: Option<String>,
    /// `grpc` or `rest`.
    pub transport: String,
    /// The last lines that a launched target printed, if it crashed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub last_output: Vec<String>,
    /// The log of a target that crashed during a case, relative to the output directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_file: Option<String>,
}

/// Seconds from the start of publishing.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Phases {
    pub warmup_end: f64,
    pub publishing_end: f64,
    pub drain_end: f64,
    pub idle_end: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Harness {
    pub cpu_seconds: f64,
    pub peak_rss_bytes: u64,
    /// A thread of the harness was saturated, so the target was not the limit.
    pub limited: bool,
    /// The total time for which a thread of the harness was not scheduled.
    #[serde(default)]
    pub stalled_seconds: f64,
    pub threads: u32,
    pub cores: u32,
    /// Confirmed messages, each published, received, checked and acked.
    pub messages_per_cpu_second: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TargetUsage {
    /// From the first launch to the first response. `None` in a result of release 0.1.0.
    #[serde(default)]
    pub startup_ms: Option<f64>,
    pub cpu_seconds: f64,
    pub peak_rss_bytes: u64,
    /// The mean from the start of publishing to the end of the drain; 100 is one core.
    pub cpu_percent: f64,
    /// The mean over the scenario's `idle`.
    pub idle_cpu_percent: Option<f64>,
    pub timeline: Vec<UsagePoint>,
}

/// One shard's run, or several merged.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sharding {
    pub count: u32,
    /// The shards that this result covers.
    pub present: Vec<u32>,
}

/// A reason why metrics may be misleading, and its remedy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hint {
    pub finding: String,
    pub remedy: String,
}
