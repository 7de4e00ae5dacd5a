//! The command line. Each command has one file, with its `Args` and a `run` function.
//!
//! This module may depend on every other module, and none may depend on it.

mod capacity;
mod clean;
mod compare;
mod completions;
mod conform;
mod console;
mod cost_confirmation;
mod enum_parser;
mod error;
mod exit;
mod init;
mod known_failures_file;
mod logging;
mod metrics_server;
mod output_directory;
mod progress;
mod report;
mod run;
mod schema;
mod serve;
mod session_args;
mod session_runner;
mod signals;
mod target_args;
mod validate;

use std::process::ExitCode;

use clap::{ArgAction, CommandFactory, Parser, Subcommand};

use self::{error::CommandError, exit::ExitStatus};

const AFTER_HELP: &str = "\
Examples:
  pubsub-bench run quickstart
  pubsub-bench conform --target localhost:8085

Exit status: 0 pass; 1 a check or threshold failed; 2 invalid arguments or scenario;
3 runtime error or inconclusive result; 130 interrupted.";

/// Load testing and conformance checking for endpoints that implement the Google Cloud Pub/Sub API
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Log to stderr: -v at debug level, -vv at trace level [default: the filter in $RUST_LOG]
    #[arg(short, long = "verbose", global = true, action = ArgAction::Count, help_heading = "Logging")]
    verbosity: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios against a target, check every message, and write reports
    Run(run::Args),
    /// Run the conformance suite, which checks a target against Pub/Sub's documented behavior
    Conform(conform::Args),
    /// Find the highest rate at which every check and threshold passes
    Capacity(capacity::Args),
    /// Validate scenarios and print their plans, without connecting to a target
    Validate(validate::Args),
    /// Write a built-in scenario to a file, or list the built-in scenarios
    Init(init::Args),
    /// Compare new results with a baseline and detect regressions
    Compare(compare::Args),
    /// Regenerate reports from stored results, or merge the results of shards
    Report(report::Args),
    /// Run the reference broker, an in-memory model of Pub/Sub
    Serve(serve::Args),
    /// Delete the resources that killed or sharded runs left on a target
    Clean(clean::Args),
    /// Print the JSON Schema of scenario files, for editors
    Schema(schema::Args),
    /// Print a shell completion script
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    logging::init_logging(cli.verbosity);
    let exit_status = run_command(cli.command).unwrap_or_else(|error| {
        let exit_status = ExitStatus::from_error(&error);
        console::print_error(&error.into());
        exit_status
    });
    tracing::debug!(?exit_status, "command finished");
    ExitCode::from(exit_status as u8)
}

fn run_command(command: Command) -> Result<ExitStatus, CommandError> {
    match command {
        Command::Run(args) => block_on(run::run(args))?,
        Command::Conform(args) => block_on(conform::run(args))?,
        Command::Capacity(args) => block_on(capacity::run(args))?,
        Command::Validate(args) => validate::run(args),
        Command::Init(args) => init::run(args),
        Command::Schema(args) => schema::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Report(args) => report::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Clean(args) => block_on(clean::run(args))?,
        Command::Completions(args) => completions::run(args, Cli::command()),
    }
}

fn block_on<Output>(future: impl Future<Output = Output>) -> Result<Output, CommandError> {
    let runtime = tokio::runtime::Runtime::new().map_err(CommandError::from_runtime)?;
    let output = runtime.block_on(future);
    // A blocked DNS lookup must not delay the exit.
    runtime.shutdown_background();
    Ok(output)
}
