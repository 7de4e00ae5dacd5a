//! Google Cloud Pub/Sub bills by volume, so a large run on `gcp` requires confirmation.

use std::io::{self, IsTerminal};

use anyhow::anyhow;
use bytesize::ByteSize;

use super::{console, error::CommandError, session_args::OutputArgs};
use crate::{runner::SessionOptions, scenario::LoadedScenario};

const MAX_UNCONFIRMED_BYTES: u64 = 1_000_000_000;

/// Returns the bytes published and delivered on each target, or `None` if that is unbounded.
pub fn estimate_volume(plans: &[LoadedScenario], repeat_count: u32) -> Option<u64> {
    let bytes_per_repeat = plans
        .iter()
        .try_fold(0u64, |sum, plan| sum.checked_add(plan.scenario.estimate_volume()?))?;
    bytes_per_repeat.checked_mul(repeat_count.into())
}

pub fn confirm_cost(
    bytes_per_target: Option<u64>,
    options: &SessionOptions,
    args: &OutputArgs,
) -> Result<(), CommandError> {
    let billable_target_count = options.targets.iter().filter(|target| target.is_gcp()).count();
    if billable_target_count == 0 {
        return Ok(());
    }
    let total_bytes =
        bytes_per_target.and_then(|bytes| bytes.checked_mul(billable_target_count as u64));
    let volume = match total_bytes {
        Some(bytes) => format!("about {}", ByteSize(bytes).display().si()),
        None => "unbounded".into(),
    };
    console::print_notice(format!(
        "Google Cloud Pub/Sub bills for the volume published and delivered, which is {volume}."
    ));
    if args.skip_confirmation || total_bytes.is_some_and(|bytes| bytes <= MAX_UNCONFIRMED_BYTES) {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        return Err(CommandError::Usage(anyhow!(
            "estimated volume on gcp is {volume}, above the 1 GB limit; pass --yes to confirm"
        )));
    }
    console::print_notice("Continue? [y/N]");
    let mut response = String::new();
    io::stdin().read_line(&mut response).map_err(CommandError::from_runtime)?;
    match response.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(CommandError::Usage(anyhow!(
            "the run on gcp was not confirmed; enter `y`, or pass --yes"
        ))),
    }
}
