//! The `run` command.

use anyhow::{Result, anyhow};

use super::{
    cost_confirmation::{confirm_cost, estimate_volume},
    error::CommandError,
    exit::ExitStatus,
    session_args::{CaseArgs, SessionArgs},
    session_runner::{print_session_header, run_session},
};
use crate::{
    runner::{SessionOptions, Shard, run_preflight_checks},
    scenario::{self, LoadedScenario, Override},
    targets::{RunId, TargetSpec},
};

#[derive(clap::Args)]
#[command(after_help = "A built-in scenario runs on `reference` if no target is specified.")]
pub struct Args {
    /// A scenario file, a directory of them, or the name of a built-in scenario (`init` lists them)
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<String>,

    #[command(flatten)]
    session: SessionArgs,

    /// Write every event to history.jsonl in the output directory
    #[arg(long, help_heading = "Results")]
    record_history: bool,

    #[command(flatten)]
    cases: CaseArgs,

    /// Run shard I (from 0) of N; `auto` (Slurm, MPI) and `auto/N` (Kubernetes) read I from the environment and write to DIR/shard-I
    #[arg(long, value_name = "I/N", requires = "run_id", help_heading = "Sharding")]
    shard: Option<String>,

    /// The id in the run's resource names; unique to the run, and shared by all its shards
    #[arg(long, value_name = "ID", help_heading = "Sharding")]
    run_id: Option<RunId>,

    /// Start publishing at this time, in RFC 3339 format (2030-01-31T12:00:00Z) or Unix seconds
    #[arg(long, value_name = "TIME", value_parser = parse_timestamp, help_heading = "Sharding")]
    start_at: Option<jiff::Timestamp>,
}

pub async fn run(args: Args) -> Result<ExitStatus, CommandError> {
    let shard = args.shard.as_deref().map(parse_shard).transpose()?;
    let mut plans =
        load_plans(&args.scenarios, &args.session.overrides).map_err(CommandError::Usage)?;
    let default_target = plans.iter().all(|plan| plan.is_built_in).then(TargetSpec::new_reference);
    let (options, mut output_args) =
        args.session.into_options(default_target).map_err(CommandError::Usage)?;
    let options = SessionOptions {
        shard,
        run_id: args.run_id.unwrap_or_else(RunId::new_random),
        start_at: args.start_at,
        record_history: args.record_history,
        ..args.cases.apply_to(options)
    };
    // A scheduler passes the same command line, and so the same --out, to every process.
    if args.shard.is_some_and(|argument| argument.starts_with("auto"))
        && let Some(shard) = shard
        && let Some(path) = &mut output_args.output_directory
    {
        path.push(shard.directory_name());
    }

    let notes = run_preflight_checks(&mut plans, &options).map_err(CommandError::Usage)?;
    print_session_header(&plans, &options, &notes)?;
    confirm_cost(estimate_volume(&plans, options.repeat_count), &options, &output_args)?;
    let name = plans.first().map_or("run", |plan| &plan.scenario.name);
    run_session(name, options, &output_args, async |session| session.run(&plans).await).await
}

fn load_plans(arguments: &[String], overrides: &[Override]) -> Result<Vec<LoadedScenario>> {
    let mut plans = Vec::new();
    for argument in arguments {
        plans.extend(scenario::load_scenarios(argument, overrides)?);
    }
    Ok(plans)
}

fn parse_shard(text: &str) -> Result<Shard, CommandError> {
    text.parse().map_err(|cause| CommandError::Usage(anyhow!("--shard: {cause}")))
}

fn parse_timestamp(text: &str) -> Result<jiff::Timestamp, jiff::Error> {
    match text.parse() {
        Ok(unix_seconds) => jiff::Timestamp::from_second(unix_seconds),
        Err(_) => text.parse(),
    }
}
