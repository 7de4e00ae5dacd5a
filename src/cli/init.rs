//! The `init` command.

use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::{console, error::CommandError, exit::ExitStatus};
use crate::{
    scenario::{
        self, BuiltIn,
        suggestions::{format_suggestion, quote_text},
    },
    storage::{self, Durability},
};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in scenario or the id of a conformance case; if omitted, the scenarios are listed
    name: Option<String>,
    /// The file to create, or the directory to create it in [default: NAME.yaml]
    #[arg(long = "out", value_name = "PATH", requires = "name")]
    output_path: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitStatus, CommandError> {
    let built_ins = scenario::list_built_ins();
    match args.name {
        None => {
            console::print_stdout(format_scenario_list(&built_ins).map_err(CommandError::Runtime)?)?
        }
        Some(name) => {
            let built_in = find_built_in(&built_ins, &name).map_err(CommandError::Usage)?;
            write_scenario(built_in, args.output_path)?;
        }
    }
    Ok(ExitStatus::Pass)
}

fn find_built_in<'a>(built_ins: &'a [BuiltIn], name: &str) -> Result<&'a BuiltIn> {
    built_ins.iter().find(|built_in| built_in.name == name).ok_or_else(|| {
        anyhow!(
            "unknown built-in scenario {}{}\n  `pubsub-bench init` lists the built-in scenarios",
            quote_text(name),
            format_suggestion(name, built_ins.iter().map(|built_in| built_in.name))
        )
    })
}

fn format_scenario_list(built_ins: &[BuiltIn]) -> Result<String> {
    let (cases, scenarios): (Vec<&BuiltIn>, Vec<_>) =
        built_ins.iter().partition(|built_in| built_in.is_conformance_case);
    let name_width = scenarios.iter().map(|built_in| built_in.name.len()).max().unwrap_or(0);
    let mut text = String::new();
    for built_in in scenarios {
        let plans = built_in.load_scenarios(&[])?;
        let description = plans.first().map_or("", |plan| &plan.scenario.description);
        text += &format!("{:name_width$}  {description}\n", built_in.name);
    }
    Ok(format!(
        "{text}\n`pubsub-bench init NAME` writes a scenario to a file. NAME can also be any of the \
         {} ids from `pubsub-bench conform --list`.\n",
        cases.len()
    ))
}

fn write_scenario(built_in: &BuiltIn, output_path: Option<PathBuf>) -> Result<(), CommandError> {
    let path = match output_path {
        Some(directory) if directory.is_dir() => directory.join(built_in.file_name()),
        Some(file) => file,
        None => built_in.file_name().into(),
    };
    storage::create_file(&path, built_in.text.as_bytes(), Durability::Buffered)
        .map_err(CommandError::from_storage)?;
    let path = path.to_string_lossy();
    let argument = shell_words::quote(&path);
    console::print_stdout(format_args!(
        "Wrote {path}. Edit it, then run:\n  pubsub-bench run {argument} --target reference\n"
    ))
}
