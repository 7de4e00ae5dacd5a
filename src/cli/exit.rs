//! Exit statuses.

use super::{console, error::CommandError};
use crate::outcome::{Strictness, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExitStatus {
    Pass = 0,
    Fail = 1,
    Usage = 2,
    Inconclusive = 3,
    Interrupted = 130,
}

#[derive(clap::Args)]
pub struct StrictArgs {
    /// Exit with status 1 if the verdict is a warning
    #[arg(long)]
    strict: bool,
}

impl StrictArgs {
    pub fn strictness(&self) -> Strictness {
        if self.strict { Strictness::Strict } else { Strictness::Lenient }
    }

    pub fn get_exit_status(&self, verdict: Verdict) -> ExitStatus {
        match self.strictness().apply_to(verdict) {
            Verdict::Pass | Verdict::Warn => ExitStatus::Pass,
            Verdict::Unsupported | Verdict::Fail => ExitStatus::Fail,
            Verdict::NotExercised | Verdict::Skipped | Verdict::Inconclusive => {
                ExitStatus::Inconclusive
            }
        }
    }
}

impl ExitStatus {
    pub fn from_error(error: &CommandError) -> Self {
        match error {
            CommandError::Usage(_) => Self::Usage,
            CommandError::Runtime(_) => Self::Inconclusive,
        }
    }
}

/// Prints the errors that occurred after `exit_status` was determined, and returns the final
/// status. An error turns a pass into `Inconclusive`, but never hides a failure.
pub fn report_errors(exit_status: ExitStatus, errors: &[anyhow::Error]) -> ExitStatus {
    errors.iter().for_each(console::print_error);
    if exit_status == ExitStatus::Pass && !errors.is_empty() {
        ExitStatus::Inconclusive
    } else {
        exit_status
    }
}
