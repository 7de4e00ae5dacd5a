//! The `conform` command.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::{
    console,
    cost_confirmation::{confirm_cost, estimate_volume},
    error::CommandError,
    exit::ExitStatus,
    session_args::{CaseArgs, SessionArgs},
    session_runner::{print_session_header, run_session},
};
use crate::{
    conformance::Requirements,
    outcome::Level,
    report::format,
    runner::{KnownFailures, SessionOptions, run_preflight_checks},
    scenario::{Body, LoadedScenario, load_conformance_suite, load_scenarios, select_cases},
};

const MAX_LISTED_ENTRIES: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Run only matching cases, such as ack.nack, ordering or 'stream.flow-*'; a slow case needs its full id
    #[arg(value_name = "PATTERN")]
    patterns: Vec<String>,

    /// Run only the cases for the features that this scenario uses
    #[arg(long, value_name = "FILE")]
    for_scenario: Option<String>,

    /// List the cases without running them
    #[arg(long)]
    list: bool,

    #[command(flatten)]
    session: SessionArgs,

    #[command(flatten)]
    cases: CaseArgs,
}

pub async fn run(args: Args) -> Result<ExitStatus, CommandError> {
    let mut cases = if args.list && args.patterns.is_empty() {
        load_conformance_suite().map_err(CommandError::from_usage)?
    } else {
        select_cases(&args.patterns, &args.session.overrides).map_err(CommandError::from_usage)?
    };
    let mut notes = Vec::new();
    if let Some(scenario) = &args.for_scenario {
        notes.push(retain_cases_for_scenario(&mut cases, scenario).map_err(CommandError::Usage)?);
    }
    if args.list {
        console::print_stdout(format_case_list(&cases))?;
        return Ok(ExitStatus::Pass);
    }
    let (options, output_args) = args.session.into_options(None).map_err(CommandError::Usage)?;
    let options = SessionOptions { is_suite: true, ..args.cases.apply_to(options) };

    notes.extend(run_preflight_checks(&mut cases, &options).map_err(CommandError::Usage)?);
    notes.extend(options.known_failures.as_ref().and_then(describe_unknown_entries));
    print_session_header(&cases, &options, &notes)?;
    confirm_cost(estimate_volume(&cases, options.repeat_count), &options, &output_args)?;
    run_session("conform", options, &output_args, async |session| session.run(&cases).await).await
}

/// Keeps the cases that need no feature beyond those of `scenario`, in any of its matrix cells.
/// Returns a note that lists those features.
fn retain_cases_for_scenario(cases: &mut Vec<LoadedScenario>, scenario: &str) -> Result<String> {
    let mut features = BTreeSet::new();
    for plan in load_scenarios(scenario, &[])? {
        features.extend(Requirements::from_scenario(&plan.scenario).features);
    }
    cases.retain(|case| Requirements::from_case(&case.scenario).features.is_subset(&features));
    ensure!(!cases.is_empty(), "--for-scenario: no selected case applies to {scenario}");
    let names = ["publishing".into()].into_iter().chain(features);
    Ok(format!("{scenario} uses {}.", format::format_list(names, usize::MAX)))
}

/// An entry that matches no case is not an error, because `run` may use the same file.
fn describe_unknown_entries(known_failures: &KnownFailures) -> Option<String> {
    let names = format::format_list(known_failures.list_unknown_case_ids(), MAX_LISTED_ENTRIES);
    (!names.is_empty()).then(|| format!("These known-failures entries match no case: {names}."))
}

fn format_case_list(cases: &[LoadedScenario]) -> String {
    let name_width = cases.iter().map(|case| case.scenario.name.len()).max().unwrap_or(0);
    let format_line = |LoadedScenario { scenario, .. }: &LoadedScenario| {
        let (level, suffix) = match &scenario.body {
            Body::Script(script) => (script.level, if script.is_slow { " (slow)" } else { "" }),
            Body::Load(_) => (Level::Must, ""),
        };
        let level = if level == Level::Must { "must" } else { "should" };
        let description = scenario.description.trim();
        format!("{:name_width$}  {level:6}  {description}{suffix}\n", scenario.name)
    };
    cases.iter().map(format_line).collect()
}
