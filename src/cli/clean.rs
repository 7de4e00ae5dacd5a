//! The `clean` command, which deletes the resources of ended runs.

use anyhow::{Result, anyhow};

use super::{console, error::CommandError, exit::ExitStatus, target_args::TargetArgs};
use crate::{
    report::{format::format_count_with_noun, sanitize_text},
    targets::{
        CommandContext, ConnectionOptions, HEARTBEAT_TIMEOUT, ResourceInventory, RunId,
        RunLiveness, RunResources, Target, TargetSpec,
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
A resource is deleted only if its run has a marker topic on the target, or is named by --run-id.
The resources of a live run are never deleted.")]
pub struct Args {
    #[command(flatten)]
    options: CleanOptions,

    #[command(flatten)]
    target: TargetArgs,
}

#[derive(clap::Args)]
struct CleanOptions {
    /// Delete only the resources with this run id, even if the run has no marker topic
    #[arg(long, value_name = "ID")]
    run_id: Option<RunId>,

    /// Print what would be deleted, without deleting it
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args) -> Result<ExitStatus, CommandError> {
    let (targets, connection_options) =
        args.target.resolve_targets(None).map_err(CommandError::Usage)?;
    if let Some(target) = targets.iter().find(|target| target.is_launched()) {
        return Err(CommandError::Usage(anyhow!(
            "clean requires a --target that is already running, but {} is launched by pubsub-bench",
            target.name
        )));
    }
    let mut exit_status = ExitStatus::Pass;
    for spec in &targets {
        let is_complete = clean_target(spec, &connection_options, &args.options)
            .await
            .map_err(CommandError::Runtime)?;
        if !is_complete {
            exit_status = ExitStatus::Inconclusive;
        }
    }
    Ok(exit_status)
}

/// Returns false if a run's liveness is unknown, or if the `--run-id` run still has resources.
async fn clean_target(
    spec: &TargetSpec,
    connection_options: &ConnectionOptions,
    options: &CleanOptions,
) -> Result<bool> {
    let target = Target::open(spec, connection_options, CommandContext::default()).await?;
    print_line(format!("Target {}, project {}", spec.name, target.project()))?;
    let mut inventory = ResourceInventory::new(&target, options.run_id.as_ref()).await?;
    if inventory.has_unknown_liveness() {
        console::print_notice(format!(
            "Waiting up to {HEARTBEAT_TIMEOUT:?} for heartbeats of live runs."
        ));
        inventory.resolve_liveness().await?.iter().for_each(console::print_notice);
    }
    let mut is_complete = !inventory.has_unknown_liveness();
    for run in &inventory.owned_runs {
        let has_kept_resources = clean_run(&inventory, run, options).await?;
        if has_kept_resources && options.run_id.is_some() {
            is_complete = false;
        }
    }
    for run in &inventory.unverified_runs {
        print_line(format!(
            "Kept {} with no marker topic. If pubsub-bench created them, pass --run-id {}:",
            format_resource_count(run.names().len()),
            run.run_id
        ))?;
        run.names().try_for_each(|name| print_line(format!("  {name}")))?;
    }
    if inventory.owned_runs.is_empty() {
        print_line("Nothing to delete".into())?;
    }
    Ok(is_complete)
}

/// Returns whether the run is not known to have ended, or one of its topics was retained.
async fn clean_run(
    inventory: &ResourceInventory,
    run: &RunResources,
    options: &CleanOptions,
) -> Result<bool> {
    let print_action = |action: &str, count| {
        print_line(format!("Run {}: {action} {}", run.run_id, format_resource_count(count)))
    };
    let resource_count = run.names().len();
    match run.liveness {
        RunLiveness::Alive => print_action("still running, so kept its", resource_count)?,
        RunLiveness::Unknown => print_action("may be running, so kept its", resource_count)?,
        RunLiveness::Ended if options.dry_run => print_action("would delete", resource_count)?,
        RunLiveness::Ended => {
            let result = inventory.delete_run(run).await?;
            print_action("deleted", result.deleted_count)?;
            result.retained_topics.iter().try_for_each(|topic| print_line(topic.to_string()))?;
            return Ok(!result.retained_topics.is_empty());
        }
    }
    Ok(run.liveness != RunLiveness::Ended)
}

fn format_resource_count(count: usize) -> String {
    format_count_with_noun(count as u64, "resource")
}

/// Escapes control characters, because resource names come from the target.
fn print_line(text: String) -> Result<()> {
    Ok(console::print_stdout(format!("{}\n", sanitize_text(&text)))?)
}
