//! The `schema` command.

use super::{console, error::CommandError, exit::ExitStatus};
use crate::scenario;

const AFTER_HELP: &str = "\
For completion and validation in an editor, save the schema in the directory of your scenarios:
  pubsub-bench schema > scenario.schema.json
and start each scenario with:
  # yaml-language-server: $schema=scenario.schema.json";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitStatus, CommandError> {
    console::print_stdout(format_args!("{:#}\n", scenario::generate_schema().to_value()))?;
    Ok(ExitStatus::Pass)
}
