//! The `completions` command.

use clap_complete::Shell;

use super::{console, error::CommandError, exit::ExitStatus};

const PROGRAM_NAME: &str = env!("CARGO_PKG_NAME");
/// The program's name with an underscore in place of the hyphen.
const BASH_IDENTIFIER: &str = env!("CARGO_CRATE_NAME");

#[derive(clap::Args)]
#[command(after_help = "For example, in ~/.bashrc:\n  source <(pubsub-bench completions bash)")]
pub struct Args {
    /// The shell [default: the one in $SHELL, or bash]
    shell: Option<Shell>,
}

pub fn run(args: Args, mut command: clap::Command) -> Result<ExitStatus, CommandError> {
    let shell = args.shell.or_else(Shell::from_env).unwrap_or(Shell::Bash);
    // clap_complete's bash script matches no subcommand if the program's name has a hyphen, so the
    // function is generated under another name and then registered for the real one.
    let name = if shell == Shell::Bash { BASH_IDENTIFIER } else { PROGRAM_NAME };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, name, &mut script);
    console::print_stdout(String::from_utf8_lossy(&script))?;
    if shell == Shell::Bash {
        console::print_stdout(format!(
            "complete -F _{name} -o bashdefault -o default {PROGRAM_NAME}\n"
        ))?;
    }
    Ok(ExitStatus::Pass)
}
