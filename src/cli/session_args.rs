//! The options that `run`, `conform` and `capacity` share.

use std::{env, net::SocketAddr, path::PathBuf};

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;

use super::{exit::StrictArgs, target_args::TargetArgs};
use crate::{
    runner::{KnownFailures, SessionOptions},
    scenario::Override,
    targets::TargetSpec,
};

#[derive(clap::Args)]
pub struct SessionArgs {
    /// Override a scenario value, as in publishers.checkout.rate=5000/s
    #[arg(long = "set", value_name = "PATH=VALUE")]
    pub overrides: Vec<Override>,

    /// The random seed of the workload [default: the scenario's seed, or a random one]
    #[arg(long)]
    seed: Option<u64>,

    /// Repeat every run this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeat: u32,

    /// Allow a scenario's exec faults to run their commands
    #[arg(long)]
    allow_exec: bool,

    #[command(flatten)]
    target: TargetArgs,

    /// Receive push requests on this address [default: a free port on 127.0.0.1]
    #[arg(long, value_name = "IP:PORT")]
    push_listen: Option<SocketAddr>,

    /// The URL at which the target can reach --push-listen
    #[arg(long, value_name = "URL", requires = "push_listen", value_parser = parse_push_url)]
    push_url: Option<String>,

    /// Store this text with the results, such as the commit under test, to label them in a trend
    #[arg(long, value_name = "TEXT", help_heading = "Results")]
    revision: Option<String>,

    #[command(flatten)]
    output: OutputArgs,
}

/// The options that the command handles itself, and that do not affect the runs.
#[derive(clap::Args)]
pub struct OutputArgs {
    /// Skip the confirmation of a run on gcp whose volume is unbounded or above 1 GB
    #[arg(short = 'y', long = "yes")]
    pub skip_confirmation: bool,

    /// The output directory, which must not contain results [default: reports/NAME-TIME]
    #[arg(short, long = "out", value_name = "DIR", help_heading = "Results")]
    pub output_directory: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Results")]
    pub strict: StrictArgs,

    /// Treat the failures that this file lists as expected, and fail if one of them passes
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    known_failures: Option<PathBuf>,

    /// Create or update this file with the failures found, for --known-failures
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub write_known_failures: Option<PathBuf>,

    /// Do not show progress
    #[arg(short, long, help_heading = "Results")]
    pub quiet: bool,

    /// Serve live metrics to Prometheus on this address
    #[arg(long, value_name = "IP:PORT", help_heading = "Results")]
    pub metrics_listen: Option<SocketAddr>,
}

impl SessionArgs {
    /// `default_target` is used if neither `--target` nor the environment specifies a target.
    pub fn into_options(
        self,
        default_target: Option<TargetSpec>,
    ) -> Result<(SessionOptions, OutputArgs)> {
        let (targets, connection) = self.target.resolve_targets(default_target)?;
        let has_ephemeral_port = self.push_listen.is_some_and(|address| address.port() == 0);
        ensure!(
            self.push_url.is_none() || !has_ephemeral_port,
            "--push-url requires a fixed --push-listen port, but the port is 0"
        );
        let known_failures = self.output.known_failures.as_deref().map(KnownFailures::read);
        let options = SessionOptions {
            command: format_command_line(),
            revision: self.revision,
            connection,
            overrides: self.overrides,
            seed: self.seed,
            repeat_count: self.repeat,
            allow_exec: self.allow_exec,
            push_listen: self.push_listen,
            push_url: self.push_url,
            known_failures: known_failures.transpose()?,
            ..SessionOptions::new(targets)
        };
        Ok((options, self.output))
    }
}

/// Omits `--out`, because a command cannot be repeated into a directory that contains results.
pub(super) fn format_command_line() -> String {
    let mut arguments =
        env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let mut retained = Vec::new();
    while let Some(argument) = arguments.next() {
        if argument == "--out" || argument == "-o" {
            arguments.next();
        } else if !argument.starts_with("--out=") && !argument.starts_with("-o") {
            retained.push(argument);
        }
    }
    format!("pubsub-bench {}", shell_words::join(retained))
}

/// The options for scripted scenarios.
#[derive(clap::Args)]
#[command(next_help_heading = "Cases")]
pub struct CaseArgs {
    /// Multiply the timeouts of cases by this factor, for a slow or remote target
    #[arg(long = "stretch", value_name = "FACTOR", default_value_t = 1.0, value_parser = parse_timeout_multiplier)]
    timeout_multiplier: f64,

    /// The maximum number of cases that run concurrently
    #[arg(short, long = "jobs", value_name = "N", default_value_t = SessionOptions::DEFAULT_JOB_COUNT, value_parser = RangedU64ValueParser::<usize>::from(1..=10_000))]
    job_count: usize,
}

impl CaseArgs {
    pub fn apply_to(&self, options: SessionOptions) -> SessionOptions {
        SessionOptions {
            timeout_multiplier: self.timeout_multiplier,
            job_count: self.job_count,
            ..options
        }
    }
}

fn parse_timeout_multiplier(text: &str) -> Result<f64, &'static str> {
    match text.trim_end_matches('x').parse() {
        Ok(multiplier @ 1.0..=100.0) => Ok(multiplier),
        _ => Err("expected a number from 1 to 100"),
    }
}

/// The URL appears in reports, so it must contain no secret. The push server appends its own.
fn parse_push_url(text: &str) -> Result<String, &'static str> {
    let url: http::Uri = text.parse().map_err(|_| "expected a URL")?;
    if !matches!(url.scheme_str(), Some("http" | "https")) {
        return Err("the URL must start with http:// or https://");
    }
    if text.contains(['@', '?', '#']) {
        return Err("the URL must have no credentials, query or fragment; \
                    a secret path is appended automatically");
    }
    Ok(text.into())
}
