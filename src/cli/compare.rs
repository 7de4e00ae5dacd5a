//! The `compare` command.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{
    console,
    error::CommandError,
    exit::{ExitStatus, StrictArgs, report_errors},
    output_directory::reserve_directory,
};
use crate::{
    compare::{Comparison, Tolerance},
    outcome::{Strictness, store},
    scenario::units::{Fraction, Time},
    storage::OutputFile,
};

const AFTER_HELP: &str = "\
Runs are paired by scenario, target name and variant. Run them with --repeat 5, so that their
variance can be estimated.

Exit status: 1 if a metric regressed by more than the noise, the tolerance and the floor, or a check
or case regressed, or violations or errors grew; 3 if the results are not comparable, a scenario is
missing, or a large change could not be confirmed; otherwise 0.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The baseline results; with --base, the results that contain all the targets
    #[arg(value_name = "BASE")]
    base_path: PathBuf,

    /// The results to compare with the baseline
    #[arg(value_name = "NEW")]
    new_path: Option<PathBuf>,

    /// Use this target as the baseline for the other targets in BASE
    #[arg(long = "base", value_name = "TARGET")]
    base_target: Option<String>,

    /// The relative regression that is allowed in a metric
    #[arg(long, value_name = "FRACTION", default_value = "10%")]
    tolerance: Fraction,

    /// The absolute increase in latency that is always allowed
    #[arg(long, value_name = "TIME", default_value = "1ms")]
    floor: Time,

    /// Print Markdown, for a pull request or a GitHub step summary
    #[arg(long)]
    markdown: bool,

    /// Also write summary.md and junit.xml to this directory, which must not contain results
    #[arg(short, long = "out", value_name = "DIR")]
    output_directory: Option<PathBuf>,

    #[command(flatten)]
    strict: StrictArgs,
}

pub fn run(args: Args) -> Result<ExitStatus, CommandError> {
    let comparison = build_comparison(&args).map_err(CommandError::Usage)?;
    let mut errors = Vec::new();
    if let Some(path) = &args.output_directory {
        let reservation = reserve_directory(Some(path), "compare")?;
        let write_result = render_files(&comparison, args.strict.strictness())
            .and_then(|files| Ok(reservation.directory().replace_reports(&files)?));
        errors.extend(write_result.err());
    }
    let text =
        if args.markdown { comparison.render_markdown() } else { comparison.render_for_terminal() };
    errors.extend(console::print_stdout(text).err().map(anyhow::Error::from));
    Ok(report_errors(args.strict.get_exit_status(comparison.verdict()), &errors))
}

fn render_files(comparison: &Comparison, strictness: Strictness) -> Result<[OutputFile; 2]> {
    let files = [
        ("summary.md", comparison.render_markdown()),
        ("junit.xml", comparison.render_junit(strictness)?),
    ];
    Ok(files.map(|(name, text)| OutputFile { name: name.into(), contents: text.into_bytes() }))
}

fn build_comparison(args: &Args) -> Result<Comparison> {
    let floor_ms = args.floor.0.as_secs_f64() * 1000.0;
    let tolerance = Tolerance { fraction: args.tolerance.0, floor_ms };
    let base_results = store::read(&args.base_path)?;
    match (&args.new_path, &args.base_target) {
        (Some(new_path), None) => {
            Ok(Comparison::from_results(&base_results, &store::read(new_path)?, tolerance))
        }
        (None, Some(target)) => Comparison::from_targets(&base_results, target, tolerance),
        _ => bail!("compare requires either two result directories, or one and --base TARGET"),
    }
}
