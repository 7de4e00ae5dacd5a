//! The steps that `run`, `conform` and `capacity` share: print the header, run the session with a
//! progress display, and write the outputs.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{
    capacity::print_last_trial,
    console,
    error::CommandError,
    exit::{ExitStatus, report_errors},
    known_failures_file::KnownFailuresFile,
    metrics_server::MetricsServer,
    output_directory::{print_summary, render_reports, reserve_for_session},
    progress::Progress,
    session_args::OutputArgs,
    signals,
};
use crate::{
    outcome::Results,
    report::{format, sanitize_text},
    runner::{Session, SessionEvent, SessionOptions},
    scenario::LoadedScenario,
    storage::{OutputDirectory, StorageError},
    targets::{RunIdInUse, TargetSpec},
};

const MAX_LISTED_SEEDS: usize = 3;

/// Prints the targets, the run id and the seeds to stdout, and `notes` to stderr.
pub fn print_session_header(
    plans: &[LoadedScenario],
    options: &SessionOptions,
    notes: &[String],
) -> Result<(), CommandError> {
    let targets = options.targets.iter().map(format_target).collect::<Vec<_>>().join(", ");
    let seeds: BTreeSet<_> =
        plans.iter().map(|plan| options.resolve_seed(&plan.scenario)).collect();
    let seeds = format::format_list(seeds, MAX_LISTED_SEEDS);
    console::print_stdout(format!("Target: {targets}\nRun {}, seed {seeds}\n", options.run_id))?;
    notes.iter().for_each(console::print_notice);

    let versions: Vec<_> = options.targets.iter().filter_map(TargetSpec::detect_version).collect();
    if let Some(known_failures) = &options.known_failures
        && let Some(recorded_version) = &known_failures.version
        && !versions.is_empty()
        && !versions.contains(recorded_version)
    {
        console::print_notice(format!(
            "The known failures were recorded on version {recorded_version}."
        ));
    }
    Ok(())
}

fn format_target(target: &TargetSpec) -> String {
    let version = target.detect_version().map(|version| format!(" {version}")).unwrap_or_default();
    format!("{}{version}", sanitize_text(&target.to_argument()))
}

/// Calls `execute` with a new session. `name` is part of the default output directory's name.
pub async fn run_session(
    name: &str,
    options: SessionOptions,
    args: &OutputArgs,
    execute: impl AsyncFnOnce(&mut Session) -> Result<()>,
) -> Result<ExitStatus, CommandError> {
    let known_failures_file = match &args.write_known_failures {
        Some(path) => Some(KnownFailuresFile::open(path, &options.targets)?),
        None => None,
    };
    let observer = build_observer(args).await?;
    let interrupt = signals::install_signal_handlers().map_err(CommandError::from_runtime)?;
    let reservation = reserve_for_session(args.output_directory.as_deref(), name, &options)?;
    let directory = reservation.directory();

    tracing::debug!(name, run_id = %options.run_id, "starting the session");
    let directory_path = Some(directory.path().into());
    let mut session = Session::new(options, directory_path, interrupt.clone(), observer);
    let mut session_error = execute(&mut session).await.err();
    let results = Results { strictness: args.strict.strictness(), ..session.finish().await };
    tracing::debug!(run_count = results.runs.len(), verdict = %results.verdict, "session finished");
    if let Some(error) = session_error.take_if(|error| error.is::<RunIdInUse>()) {
        return Err(CommandError::Usage(error));
    }

    let is_result_stored = !session_error.as_ref().is_some_and(|error| error.is::<StorageError>());
    let mut write_errors = if results.runs.is_empty() {
        Vec::new()
    } else if is_result_stored {
        write_outputs(directory, &results)
    } else {
        // Reports would not match the stored result.
        Vec::from_iter(print_results(&results, None).err())
    };
    if let Some(file) = known_failures_file
        && session_error.is_none()
        && !interrupt.is_cancelled()
    {
        write_errors.extend(file.update_entries(&results.runs).err());
    }
    if !is_result_stored || !write_errors.is_empty() {
        reservation.mark_write_failure();
    }

    // An unfinished capacity search stores a trial, whose failure is not a verdict on the target.
    let is_unfinished_search = !results.searches().is_empty() && results.interrupted;
    let exit_status = if interrupt.is_cancelled() {
        ExitStatus::Interrupted
    } else if is_unfinished_search {
        ExitStatus::Inconclusive
    } else {
        args.strict.get_exit_status(results.verdict)
    };
    Ok(report_errors(exit_status, &Vec::from_iter(session_error.into_iter().chain(write_errors))))
}

/// Writes the reports and prints the summary. Each is attempted even if the other fails.
fn write_outputs(directory: &OutputDirectory, results: &Results) -> Vec<anyhow::Error> {
    let write_result =
        render_reports(results).and_then(|files| Ok(directory.replace_reports(&files)?));
    let print_result = print_results(results, write_result.is_ok().then_some(directory));
    [write_result, print_result].into_iter().filter_map(Result::err).collect()
}

fn print_results(results: &Results, report_directory: Option<&OutputDirectory>) -> Result<()> {
    console::print_stdout("\n")?;
    Ok(print_summary(results, report_directory)?)
}

/// Returns the callback that forwards session events to the progress display and the metrics server.
async fn build_observer(
    args: &OutputArgs,
) -> Result<impl FnMut(SessionEvent) + Send + use<>, CommandError> {
    let mut metrics_server = None;
    if let Some(address) = args.metrics_listen {
        let server = MetricsServer::bind(address).await.map_err(CommandError::Runtime)?;
        console::print_notice(format!("Metrics: http://{}/metrics", server.address()));
        metrics_server = Some(server);
    }
    let is_quiet = args.quiet;
    let mut progress = None;
    Ok(move |event: SessionEvent| {
        if let Some(server) = &metrics_server {
            server.record_event(event);
        }
        if let SessionEvent::Notice(text) = event {
            console::print_notice(text);
        } else if !is_quiet {
            update_progress(&mut progress, event);
        }
    })
}

fn update_progress(progress: &mut Option<Progress>, event: SessionEvent) {
    match (event, progress.as_mut()) {
        (SessionEvent::RunStarted { label, .. }, _) => *progress = Some(Progress::new(label)),
        (SessionEvent::LiveMetrics(live), Some(progress)) => progress.show_live_metrics(live),
        (SessionEvent::CaseProgress { finished, total }, Some(progress)) => {
            progress.show_case_count(finished, total)
        }
        (SessionEvent::TrialFinished { label, capacity }, _) => print_last_trial(label, capacity),
        _ => *progress = None,
    }
}
