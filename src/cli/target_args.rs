//! The options that select the targets and configure the connections to them.

use std::{env, path::PathBuf};

use anyhow::{Result, anyhow, bail};

use super::enum_parser::build_enum_parser;
use crate::{
    client::Transport,
    scenario::units::Time,
    targets::{ConnectionOptions, TARGET_FORMS, TargetSpec},
};

const EMULATOR_HOST_VARIABLE: &str = "PUBSUB_EMULATOR_HOST";

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    #[arg(short, long = "target", value_name = "[NAME=]TARGET", help = format_target_help())]
    targets: Vec<String>,

    /// The project id [default: pubsub-bench; on gcp, $GOOGLE_CLOUD_PROJECT]
    #[arg(long, value_name = "ID")]
    project: Option<String>,

    /// The protocol for calls to the target
    #[arg(long, default_value = "grpc", value_parser = build_enum_parser::<Transport>())]
    transport: Transport,

    /// Trust the certificates in this PEM file instead of the system's root certificates
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,

    /// Send the bearer token in this environment variable to https:// targets
    #[arg(long, value_name = "VARIABLE")]
    token_env: Option<String>,

    /// The maximum time for a launched target to start responding
    #[arg(long, value_name = "TIME", default_value = "30s")]
    start_timeout: Time,
}

fn format_target_help() -> String {
    format!(
        "The endpoint to test; repeat the flag to compare several\n\
         [default: ${EMULATOR_HOST_VARIABLE}]\n{TARGET_FORMS}"
    )
}

impl TargetArgs {
    /// `default_target` is used if neither `--target` nor the environment specifies a target. Most
    /// commands have no default, so that a misconfigured CI job cannot pass on the wrong broker.
    pub fn resolve_targets(
        self,
        default_target: Option<TargetSpec>,
    ) -> Result<(Vec<TargetSpec>, ConnectionOptions)> {
        let targets = if self.targets.is_empty() {
            vec![find_implicit_target(default_target)?]
        } else {
            self.targets.iter().map(|text| parse_target(text)).collect::<Result<_>>()?
        };
        let Self { project, transport, ca_cert, token_env, start_timeout, .. } = self;
        let options = ConnectionOptions {
            project,
            transport,
            ca_cert,
            token_env,
            start_timeout: start_timeout.0,
            ..ConnectionOptions::default()
        };
        options.validate_for_targets(&targets)?;
        Ok((targets, options))
    }
}

/// The error omits `text`, because an invalid value may contain a password.
fn parse_target(text: &str) -> Result<TargetSpec> {
    text.parse().map_err(|cause| anyhow!("invalid --target: {cause}"))
}

fn find_implicit_target(default_target: Option<TargetSpec>) -> Result<TargetSpec> {
    let emulator_host = env::var(EMULATOR_HOST_VARIABLE).unwrap_or_default();
    if !emulator_host.trim().is_empty() {
        return TargetSpec::from_emulator_host(&emulator_host)
            .map_err(|cause| anyhow!("invalid {EMULATOR_HOST_VARIABLE}: {cause}"));
    }
    let Some(target) = default_target else {
        bail!(
            "no target: set {EMULATOR_HOST_VARIABLE}, or pass --target with one of\n{TARGET_FORMS}"
        );
    };
    Ok(target)
}
