//! The configuration of a session, other than its scenarios.

use std::net::SocketAddr;

use xxhash_rust::xxh3::xxh3_64;

use super::{KnownFailures, Shard};
use crate::{
    client::Transport,
    scenario::{Body, LoadedScenario, Override, Scenario},
    targets::{ConnectionOptions, RunId, RunScope, TargetSpec},
};

#[derive(Debug, Clone)]
pub struct SessionOptions {
    /// The command line, which is stored in the results.
    pub command: String,
    /// The value of `--revision`, which is stored in the results.
    pub revision: Option<String>,
    pub targets: Vec<TargetSpec>,
    pub connection: ConnectionOptions,
    /// Already applied to the scenarios, and kept for the command that reproduces a run.
    pub overrides: Vec<Override>,
    /// Whether the scenarios are conformance cases. If so, loads run concurrently with scripts, and
    /// a case that cannot run on a target is skipped.
    pub is_suite: bool,
    pub seed: Option<u64>,
    pub repeat_count: u32,
    pub run_id: RunId,
    pub shard: Option<Shard>,
    pub start_at: Option<jiff::Timestamp>,
    pub allow_exec: bool,
    pub record_history: bool,
    pub push_listen: Option<SocketAddr>,
    pub push_url: Option<String>,
    pub known_failures: Option<KnownFailures>,
    /// Multiplies the timeouts of scripted scenarios.
    pub timeout_multiplier: f64,
    /// The maximum number of cases that run concurrently.
    pub job_count: usize,
}

impl SessionOptions {
    pub const DEFAULT_JOB_COUNT: usize = 200;

    pub fn new(targets: Vec<TargetSpec>) -> Self {
        Self {
            command: String::new(),
            revision: None,
            targets,
            overrides: Vec::new(),
            is_suite: false,
            connection: ConnectionOptions::default(),
            seed: None,
            repeat_count: 1,
            run_id: RunId::new_random(),
            shard: None,
            start_at: None,
            allow_exec: false,
            record_history: false,
            push_listen: None,
            push_url: None,
            known_failures: None,
            timeout_multiplier: 1.0,
            job_count: Self::DEFAULT_JOB_COUNT,
        }
    }

    pub(super) fn scope(&self) -> RunScope {
        if self.shard.is_some() { RunScope::Sharded } else { RunScope::Exclusive }
    }

    /// The default seed derives from the run id, so all run groups and shards get the same load.
    pub fn resolve_seed(&self, scenario: &Scenario) -> u64 {
        let scenario_seed = if let Body::Load(load) = &scenario.body { load.seed } else { None };
        // 49 bits are at most 15 digits, which JSON parsers and spreadsheets represent exactly.
        self.seed
            .or(scenario_seed)
            .unwrap_or_else(|| xxh3_64(self.run_id.as_str().as_bytes()) >> 15)
    }

    /// Returns a command line that reproduces one run.
    pub(super) fn format_run_command(&self, plan: &LoadedScenario, target: &TargetSpec) -> String {
        let run_flags = [
            ("--push-listen", self.push_listen.map(|address| address.to_string())),
            ("--push-url", self.push_url.clone()),
            (
                "--stretch",
                (self.timeout_multiplier != 1.0).then(|| self.timeout_multiplier.to_string()),
            ),
            ("--seed", Some(self.resolve_seed(&plan.scenario).to_string())),
        ];
        let mut overrides: Vec<_> = self.overrides.iter().map(Override::to_string).collect();
        for (axis, value) in &plan.scenario.variant {
            let matrix_override = format!("{axis}={value}");
            if !overrides.contains(&matrix_override) {
                overrides.push(matrix_override);
            }
        }
        let set_flags = overrides.into_iter().map(|value| ("--set", Some(value)));
        let flags = self.build_connection_flags(target).chain(run_flags).chain(set_flags);
        let command = format_command(&["run", &plan.source], flags);
        if self.allow_exec { command + " --allow-exec" } else { command }
    }

    /// Returns a command line that deletes the session's resources on `target`.
    pub(super) fn format_clean_command(&self, target: &TargetSpec) -> String {
        let flags = self.build_connection_flags(target);
        format_command(&["clean", "--run-id", self.run_id.as_str()], flags)
    }

    fn build_connection_flags(&self, target: &TargetSpec) -> impl Iterator<Item = Flag> {
        let ConnectionOptions { project, transport, ca_cert, token_env, .. } = &self.connection;
        let mut flags = vec![
            ("--target", Some(target.to_argument())),
            ("--project", project.clone()),
            ("--transport", (*transport == Transport::Rest).then(|| "rest".into())),
        ];
        if target.is_secure() {
            flags.push(("--ca-cert", ca_cert.as_ref().map(|path| path.display().to_string())));
            flags.push(("--token-env", token_env.clone()));
        }
        flags.into_iter()
    }
}

/// A flag's name and value. A flag without a value is omitted.
type Flag = (&'static str, Option<String>);

fn format_command(arguments: &[&str], flags: impl Iterator<Item = Flag>) -> String {
    let flag_words = flags.filter_map(|(name, value)| Some([name.into(), value?])).flatten();
    let words = arguments.iter().map(ToString::to_string).chain(flag_words);
    format!("pubsub-bench {}", shell_words::join(words))
}
