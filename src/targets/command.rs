//! Runs the shell commands of `exec` faults.

use std::{
    io::{self, Write},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    log_tail::{LogFile, PIPE_DRAIN_TIMEOUT},
    process_group::{
        ProcessGroup, ProcessSignal, TERMINATION_TIMEOUT, build_shell_command, wait_until,
    },
    redaction::{Secrets, open_redacting_pipe},
};
use crate::scenario::CommandLine;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);

/// What all child processes of a session share.
#[derive(Clone, Default)]
pub struct CommandContext {
    /// Redacted from the output of `exec` faults and of launched targets.
    pub secrets: Secrets,
    /// Cancelled when the user interrupts the session.
    pub interrupt: CancellationToken,
    /// Receives the output of a launched target.
    pub log_file: Option<LogFile>,
}

impl CommandContext {
    /// Runs `command_line` to completion, with its output on stderr. The command is terminated
    /// `grace_period` after an interrupt. If it exits by itself, its background processes remain.
    pub async fn run_command(
        &self,
        command_line: &CommandLine,
        grace_period: Duration,
    ) -> Result<()> {
        let mut command = build_shell_command(&command_line.expanded);
        // Stdout is reserved for results.
        command.stdin(Stdio::null()).stdout(io::stderr());
        let mut reader_thread = None;
        // Use a pipe only if necessary: it closes when we exit, which breaks a background process.
        if !self.secrets.is_empty() {
            let (writer, thread) = open_redacting_pipe(self.secrets.clone(), io::stderr())?;
            command.stdout(writer.try_clone()?).stderr(writer);
            reader_thread = Some(thread);
        }
        tracing::debug!(%command_line, "running command");
        let mut group =
            ProcessGroup::spawn(command).with_context(|| format!("cannot run `{command_line}`"))?;

        let interrupted = async {
            self.interrupt.cancelled().await;
            sleep(grace_period).await;
        };
        tokio::select! {
            _ = wait_until(COMMAND_TIMEOUT, || group.try_wait().is_some()) => {}
            () = interrupted => {}
        }
        let exit_status = group.try_wait();
        if exit_status.is_some() {
            group.detach_members();
        } else {
            terminate_group(group).await;
        }
        if let Some(thread) = reader_thread {
            wait_until(PIPE_DRAIN_TIMEOUT, || thread.is_finished()).await;
        }

        match exit_status {
            Some(status) => ensure!(status.success(), "`{command_line}` ended with {status}"),
            None if self.interrupt.is_cancelled() => {
                // The result of an interrupted run omits this error, and the user may have to
                // finish the command by hand.
                _ = writeln!(io::stderr(), "Terminated the unfinished command {command_line:?}.");
                bail!("`{command_line}` was interrupted");
            }
            None => bail!("`{command_line}` timed out after {COMMAND_TIMEOUT:?}"),
        }
        Ok(())
    }
}

async fn terminate_group(mut group: ProcessGroup) {
    group.send_signal(ProcessSignal::Terminate);
    group.send_signal(ProcessSignal::Resume);
    wait_until(TERMINATION_TIMEOUT, || group.has_exited()).await;
}
