//! The `capacity` command.

use super::{
    console,
    cost_confirmation::confirm_cost,
    error::CommandError,
    exit::ExitStatus,
    session_args::SessionArgs,
    session_runner::{print_session_header, run_session},
};
use crate::{
    outcome::Capacity,
    report::format::format_rate,
    runner::{MinimizedKey, SearchGoal, Session, run_preflight_checks},
    scenario::{
        self,
        units::{Rate, Time},
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
The search starts at the scenario's rate, and each trial lasts the scenario's duration.
With --repeat N, the result must pass N confirmation runs.
Each matrix cell and each target gets its own search.")]
pub struct Args {
    /// A scenario file, or the name of a built-in scenario (`init` lists them)
    scenario: String,

    /// Keep the load, and find the smallest subscriptions.NAME.concurrency or subscriptions.NAME.clients
    #[arg(long = "minimize", value_name = "KEY")]
    minimized_key: Option<MinimizedKey>,

    /// Never request more than this total rate, as in 20000/s
    #[arg(long, value_name = "RATE", conflicts_with = "minimized_key", value_parser = parse_max_rate)]
    max_rate: Option<f64>,

    /// Publishing duration of a confirmation run [default: twice a trial's, and at least 20s]
    #[arg(long = "confirm", value_name = "TIME")]
    confirmation_duration: Option<Time<1>>,

    #[command(flatten)]
    session: SessionArgs,
}

pub async fn run(args: Args) -> Result<ExitStatus, CommandError> {
    let mut plans = scenario::load_scenarios(&args.scenario, &args.session.overrides)
        .map_err(CommandError::from_usage)?;
    let (options, output_args) = args.session.into_options(None).map_err(CommandError::Usage)?;
    let notes = run_preflight_checks(&mut plans, &options).map_err(CommandError::Usage)?;
    let goal = match args.minimized_key {
        Some(key) => SearchGoal::Minimum(key),
        None => SearchGoal::HighestRate { max_rate: args.max_rate },
    };
    for plan in &plans {
        goal.validate_scenario(&plan.scenario).map_err(CommandError::Usage)?;
    }

    print_session_header(&plans, &options, &notes)?;
    confirm_cost(None, &options, &output_args)?;
    let name = format!("{} capacity", plans.first().map_or("", |plan| &plan.scenario.name));
    let confirmation_duration = args.confirmation_duration.map(|time| time.0);
    let run_searches = async |session: &mut Session| {
        session.run_searches(&plans, &goal, confirmation_duration).await
    };
    run_session(&name, options, &output_args, run_searches).await
}

/// Prints the rate or value of the last trial of `capacity`, and its outcome.
pub fn print_last_trial(label: &str, capacity: &Capacity) {
    let Some(trial) = capacity.trials.last() else { return };
    let setting = match capacity.minimized_name().zip(trial.value) {
        Some((name, value)) => format!("{name}={value}"),
        None => format_rate(trial.requested_rate),
    };
    let outcome = trial.failure_reason.as_deref().unwrap_or("passed");
    console::print_notice(format!("{label}{setting}: {outcome}"));
}

fn parse_max_rate(text: &str) -> Result<f64, String> {
    let Rate(rate) = text.parse()?;
    if rate > 0.0 { Ok(rate) } else { Err("expected a rate above 0, such as 20000/s".into()) }
}
