//! A command and its descendants, which are signalled together and do not outlive this process.

use std::time::Duration;

use tokio::time::{Instant, sleep};

pub(super) use self::platform::{ProcessGroup, build_shell_command};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Time between SIGTERM and SIGKILL. `docker run` needs it to stop its container.
pub(super) const TERMINATION_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ProcessSignal {
    Terminate,
    Kill,
    Suspend,
    Resume,
}

/// Polls `condition` until it is true or `timeout` elapses, and returns its last value.
pub(super) async fn wait_until(timeout: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + timeout;
    while !condition() {
        if Instant::now() >= deadline {
            return false;
        }
        sleep(POLL_INTERVAL).await;
    }
    true
}

#[cfg(unix)]
mod platform {
    use std::{
        io,
        os::unix::process::CommandExt,
        process::{Child, Command, ExitStatus, Stdio},
    };

    use rustix::process::{Pid, Signal, kill_process, kill_process_group};
    use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

    use super::ProcessSignal;

    /// Kills its process group when its stdin closes, which happens however this process exits.
    const WATCHDOG_SCRIPT: &str = "trap '' HUP INT TERM; read -r line; \
                                   kill -s TERM 0; kill -s CONT 0; sleep 1; kill -s KILL 0";

    pub fn build_shell_command(command_line: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", command_line]);
        command
    }

    /// `rustix::process::getpgid` panics on Linux for a process whose group id is 0, such as a
    /// kernel thread.
    #[cfg(target_os = "linux")]
    fn read_group_id(process_id: u32) -> Option<u32> {
        let stat = std::fs::read(format!("/proc/{process_id}/stat")).ok()?;
        // The format is `pid (name) state ppid pgrp ...`, and the name can contain any byte.
        let stat = String::from_utf8_lossy(&stat);
        stat.rsplit_once(')')?.1.split_whitespace().nth(2)?.parse().ok()
    }

    #[cfg(not(target_os = "linux"))]
    fn read_group_id(process_id: u32) -> Option<u32> {
        let pid = Pid::from_raw(process_id.try_into().ok()?)?;
        rustix::process::getpgid(Some(pid)).ok()?.as_raw_pid().try_into().ok()
    }

    /// Dropping it kills the group, unless it was detached.
    pub struct ProcessGroup {
        leader: Child,
        /// As a member of the group, it also prevents reuse of the group id after the leader exits.
        watchdog: Child,
        is_detached: bool,
    }

    impl ProcessGroup {
        pub fn spawn(mut command: Command) -> io::Result<Self> {
            let mut leader = command.process_group(0).spawn()?;
            let group_id = Pid::from_child(&leader);
            let watchdog = build_shell_command(WATCHDOG_SCRIPT)
                .process_group(group_id.as_raw_pid())
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn();
            match watchdog {
                Ok(watchdog) => Ok(Self { leader, watchdog, is_detached: false }),
                Err(error) => {
                    _ = kill_process_group(group_id, Signal::KILL);
                    _ = leader.wait();
                    Err(error)
                }
            }
        }

        pub fn id(&self) -> u32 {
            self.leader.id()
        }

        /// Returns the leader's exit status, or `None` while it runs.
        pub fn try_wait(&mut self) -> Option<ExitStatus> {
            self.leader.try_wait().ok().flatten()
        }

        pub fn send_signal(&mut self, signal: ProcessSignal) {
            let unix_signal = match signal {
                ProcessSignal::Terminate => Signal::TERM,
                ProcessSignal::Kill => Signal::KILL,
                ProcessSignal::Suspend => Signal::STOP,
                ProcessSignal::Resume => Signal::CONT,
            };
            // These calls fail only if no process is left to signal.
            _ = kill_process_group(Pid::from_child(&self.leader), unix_signal);
            if signal == ProcessSignal::Suspend {
                _ = kill_process(Pid::from_child(&self.watchdog), Signal::CONT);
            }
        }

        /// Reads the process table, and returns the state of each member except the watchdog.
        fn read_member_states(&self) -> Option<Vec<ProcessStatus>> {
            let mut system = System::new().ok()?;
            let refresh_kind = ProcessRefreshKind::nothing().without_tasks();
            system.refresh_processes_specifics(ProcessesToUpdate::All, true, refresh_kind);
            let is_member = |process: &&sysinfo::Process| {
                let id = process.pid().as_u32();
                id != self.watchdog.id() && read_group_id(id) == Some(self.id())
            };
            let members = system.processes().values().filter(is_member);
            let states = members.map(sysinfo::Process::status);
            Some(states.filter(|state| *state != ProcessStatus::Zombie).collect())
        }

        /// Whether every member has acted on SIGSTOP, which is delivered asynchronously.
        pub fn is_suspended(&self) -> bool {
            let states = self.read_member_states();
            states.is_some_and(|states| states.iter().all(|state| *state == ProcessStatus::Stop))
        }

        pub fn has_exited(&self) -> bool {
            self.read_member_states().is_some_and(|states| states.is_empty())
        }

        /// Stops the watchdog, so that the background processes of a leader that has exited remain.
        pub fn detach_members(mut self) {
            self.is_detached = true;
        }
    }

    impl Drop for ProcessGroup {
        fn drop(&mut self) {
            if self.is_detached {
                _ = self.watchdog.kill();
            } else {
                self.send_signal(ProcessSignal::Kill);
            }
            _ = self.leader.wait();
            _ = self.watchdog.wait();
        }
    }
}

/// Without process groups and signals, the only operation is to kill the command's own process.
#[cfg(not(unix))]
mod platform {
    use std::{
        io,
        process::{Child, Command, ExitStatus},
    };

    use super::ProcessSignal;

    pub fn build_shell_command(command_line: &str) -> Command {
        let mut command = Command::new("cmd");
        command.args(["/C", command_line]);
        command
    }

    pub struct ProcessGroup(Child);

    impl ProcessGroup {
        pub fn spawn(mut command: Command) -> io::Result<Self> {
            command.spawn().map(Self)
        }

        pub fn id(&self) -> u32 {
            self.0.id()
        }

        pub fn try_wait(&mut self) -> Option<ExitStatus> {
            self.0.try_wait().ok().flatten()
        }

        pub fn send_signal(&mut self, signal: ProcessSignal) {
            if matches!(signal, ProcessSignal::Terminate | ProcessSignal::Kill) {
                _ = self.0.kill();
            }
        }

        pub fn is_suspended(&self) -> bool {
            false
        }

        pub fn has_exited(&mut self) -> bool {
            self.try_wait().is_some()
        }

        pub fn detach_members(self) {}
    }

    impl Drop for ProcessGroup {
        fn drop(&mut self) {
            self.send_signal(ProcessSignal::Kill);
            _ = self.0.wait();
        }
    }
}
