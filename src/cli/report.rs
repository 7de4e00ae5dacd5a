//! The `report` command.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{
    error::CommandError,
    exit::{ExitStatus, StrictArgs, report_errors},
    output_directory::{print_summary, render_reports, reserve_directory},
    session_args::format_command_line,
};
use crate::{
    compare::ResultJoiner,
    outcome::{Results, Run, store},
    report::collections::group_by,
    runner::{KnownFailures, merge},
    storage::{OutputDirectory, OutputFile, RESULT_FILE, Reservation, StorageError},
};

#[derive(clap::Args)]
pub struct Args {
    /// One result directory; several, to join them side by side and as a trend; or shards, or their parent, to merge them
    #[arg(value_name = "DIR", required = true)]
    input_paths: Vec<PathBuf>,

    /// Write to this new directory [default: DIR; with several inputs, reports/report-TIME]
    #[arg(long = "out", value_name = "DIR")]
    output_directory: Option<PathBuf>,

    /// When merging or joining, treat the failures that this file lists as expected
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,

    #[command(flatten)]
    strict: StrictArgs,
}

/// What the input paths contain.
#[derive(Clone, Copy)]
enum Input<'a> {
    /// The directory, or the `result.json`, of one command.
    StoredResults(&'a Path),
    ShardParent(&'a Path),
    Shards,
    /// The results of several commands.
    SeparateResults,
}

pub fn run(args: Args) -> Result<ExitStatus, CommandError> {
    let input = classify_input(&args.input_paths);
    let results = load_results(&args, input).map_err(CommandError::Usage)?;
    let results = Results { strictness: args.strict.strictness(), ..results };
    let mut files = render_reports(&results).map_err(CommandError::Runtime)?;
    let build_result_file = || store::encode_results(&results).map_err(CommandError::Runtime);

    let write_result = match (args.output_directory.as_deref(), input) {
        (None, Input::StoredResults(path)) if path.is_dir() => write_in_place(path, &files),
        (None, Input::ShardParent(path)) => {
            files.insert(0, build_result_file()?);
            write_in_place(path, &files)
        }
        (path, _) => {
            files.insert(0, build_result_file()?);
            write_to_new_directory(&reserve_directory(path, "report")?, &files)
        }
    };
    let mut errors = Vec::new();
    let report_directory = match write_result {
        Ok(directory) => Some(directory),
        Err(error) if error.is_conflict() => return Err(CommandError::from_usage(error)),
        Err(error) => {
            errors.push(error.into());
            None
        }
    };
    if let Err(error) = print_summary(&results, report_directory.as_ref()) {
        errors.push(error.into());
    }
    Ok(report_errors(args.strict.get_exit_status(results.verdict), &errors))
}

fn classify_input(paths: &[PathBuf]) -> Input<'_> {
    let shard_paths = merge::find_shards(paths);
    match paths {
        [path] if shard_paths.is_empty() => Input::StoredResults(path),
        [path] if !shard_paths.contains(path) => Input::ShardParent(path),
        [_, _, ..] if !paths.iter().any(has_unmerged_shards) => Input::SeparateResults,
        _ => Input::Shards,
    }
}

/// A directory whose shards have all been merged in place counts as one result.
fn has_unmerged_shards(path: &PathBuf) -> bool {
    let shard_paths = merge::find_shards(std::slice::from_ref(path));
    let is_complete = |run: &Run| {
        run.sharding.as_ref().is_some_and(|shards| shards.present.len() == shards.count as usize)
    };
    let is_merged = || store::read(path).is_ok_and(|results| results.runs.iter().all(is_complete));
    !shard_paths.is_empty() && !is_merged()
}

fn join_results(paths: &[PathBuf]) -> Result<Results> {
    let mut joiner = ResultJoiner::default();
    for path in paths {
        let results = store::read(path)?;
        joiner.add_results(results).with_context(|| format!("cannot join {}", path.display()))?;
    }
    Ok(joiner.into_results(format_command_line()))
}

fn load_results(args: &Args, input: Input) -> Result<Results> {
    match input {
        Input::StoredResults(path) => {
            ensure!(
                args.known_failures.is_none(),
                "--known-failures applies only to a merge or a join, but {} is one result",
                path.display()
            );
            return store::read(path);
        }
        // An earlier merged result is replaced, because more shards may have finished since.
        Input::ShardParent(path) if path.join(RESULT_FILE).exists() => ensure!(
            store::read(path)?.runs.iter().all(|run| run.sharding.is_some()),
            "{} contains both shards and the {RESULT_FILE} of an unsharded run",
            path.display()
        ),
        Input::ShardParent(_) | Input::Shards | Input::SeparateResults => {}
    }
    let mut results = match input {
        Input::SeparateResults => join_results(&args.input_paths)?,
        _ => merge::merge_shards(&args.input_paths)?,
    };
    if let Some(path) = &args.known_failures {
        let known_failures = KnownFailures::read(path)?;
        known_failures.validate_ids(results.runs.iter().map(|run| &run.scenario))?;
        let mut runs_by_target = group_by(&mut results.runs, |run| run.target.clone());
        if let Some(target) = &known_failures.target
            && runs_by_target.contains_key(target)
        {
            runs_by_target.retain(|name, _| name == target);
        }
        runs_by_target.into_values().for_each(|runs| known_failures.mark_runs(runs));
        results.update_verdict();
    }
    Ok(results)
}

fn write_in_place(path: &Path, files: &[OutputFile]) -> Result<OutputDirectory, StorageError> {
    let reservation = Reservation::for_existing_results(path)?;
    reservation.directory().replace_reports(files)?;
    reservation.clear_write_failure();
    Ok(reservation.directory().clone())
}

fn write_to_new_directory(
    reservation: &Reservation,
    files: &[OutputFile],
) -> Result<OutputDirectory, StorageError> {
    let directory = reservation.directory();
    directory.replace_reports(files).inspect_err(|_| reservation.mark_write_failure())?;
    Ok(directory.clone())
}
