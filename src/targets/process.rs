//! The process of a launched target: startup, resource usage, signals and shutdown.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener},
    process::{ExitStatus, Stdio},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{
    log_tail::{LogFile, LogTail},
    probe,
    process_group::{POLL_INTERVAL, ProcessGroup, ProcessSignal, TERMINATION_TIMEOUT, wait_until},
    redaction::Secrets,
    spec::Program,
    usage::{ProcessUsage, UsageMeter},
};
use crate::{
    client::{Client, Endpoint, TcpDialer},
    protocol::Code,
};

/// A broker outside the process group may exit shortly after its parent is killed.
const KILL_PROPAGATION_TIMEOUT: Duration = Duration::from_secs(1);
const SUSPENSION_TIMEOUT: Duration = Duration::from_secs(1);
/// Minimum wait for the probe that confirms that a suspended target still responds.
const MIN_CONFIRMATION_TIMEOUT: Duration = Duration::from_millis(100);

pub struct Process {
    config: LaunchConfig,
    /// `None` between a `kill` fault and the restart.
    instance: Mutex<Option<ProcessInstance>>,
    usage_meter: Mutex<Option<UsageMeter>>,
    /// Incremented by each restart and resume, after which an overlapping fault no longer applies.
    generation: AtomicU64,
    startup_duration: OnceLock<Duration>,
}

pub(super) struct LaunchConfig {
    pub program: Program,
    pub address: SocketAddr,
    pub endpoint: Endpoint,
    pub project: String,
    pub start_timeout: Duration,
    pub secrets: Secrets,
    pub log_file: Option<LogFile>,
}

struct ProcessInstance {
    group: ProcessGroup,
    log_tail: LogTail,
}

pub(super) fn find_free_address() -> Result<SocketAddr> {
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot bind a port on 127.0.0.1")?;
    Ok(listener.local_addr()?)
}

impl Process {
    pub(super) async fn spawn(config: LaunchConfig) -> Result<Self> {
        let process = Self {
            config,
            instance: Mutex::new(None),
            usage_meter: Mutex::new(UsageMeter::new()),
            generation: AtomicU64::new(0),
            startup_duration: OnceLock::new(),
        };
        process.restart_group().await?;
        Ok(process)
    }

    /// The time from the first launch to the first response.
    pub fn startup_duration(&self) -> Option<Duration> {
        self.startup_duration.get().copied()
    }

    /// Samples the whole process tree. CPU time accumulates across restarts.
    pub fn sample_usage(&self) -> Option<ProcessUsage> {
        self.usage_meter.lock().as_mut()?.sample_usage()
    }

    /// Sends SIGKILL, and waits for the leader to exit.
    pub async fn kill_group(&self) {
        self.sample_usage();
        let Some(mut instance) = self.instance.lock().take() else { return };
        instance.group.send_signal(ProcessSignal::Kill);
        // Freeing a large heap takes time, and a restart needs the port.
        _ = tokio::task::spawn_blocking(|| drop(instance)).await;
    }

    /// Starts the target on the same port, and returns once it responds.
    pub async fn restart_group(&self) -> Result<()> {
        self.kill_group().await;
        self.generation.fetch_add(1, Relaxed);
        let (log_tail, output) =
            LogTail::open(self.config.secrets.clone(), self.config.log_file.clone())?;
        let mut command = self.config.program.build_command(self.config.address.port())?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let launched_at = Instant::now();
        let group = ProcessGroup::spawn(command).context("cannot run the target's command")?;
        let leader_id = group.id();
        tracing::debug!(pid = leader_id, address = %self.config.address, "launched target");
        *self.instance.lock() = Some(ProcessInstance { group, log_tail });
        self.wait_until_ready().await?;
        self.startup_duration.get_or_init(|| launched_at.elapsed());
        if let Some(meter) = &mut *self.usage_meter.lock() {
            meter.add_process_tree(leader_id);
        }
        Ok(())
    }

    pub fn suspend_group(&self) {
        self.send_signal(ProcessSignal::Suspend);
    }

    pub fn resume_group(&self) {
        self.generation.fetch_add(1, Relaxed);
        self.send_signal(ProcessSignal::Resume);
    }

    /// Whether the target's address keeps responding after [`kill_group`](Self::kill_group).
    pub async fn responds_after_kill(&self) -> bool {
        let deadline = Instant::now() + KILL_PROPAGATION_TIMEOUT;
        let generation = self.generation.load(Relaxed);
        while self.is_responding().await {
            // An overlapping `kill` fault has restarted the target.
            if self.instance.lock().is_some() || self.generation.load(Relaxed) != generation {
                return false;
            }
            if Instant::now() >= deadline {
                return true;
            }
            sleep(KILL_PROPAGATION_TIMEOUT / 10).await;
        }
        false
    }

    /// Whether the target's address responds after [`suspend_group`](Self::suspend_group) and
    /// before `window_end` completes.
    pub async fn responds_while_suspended(&self, window_end: impl Future<Output = ()>) -> bool {
        let generation = self.generation.load(Relaxed);
        let is_same_generation = || self.generation.load(Relaxed) == generation;
        let mut window_end = std::pin::pin!(window_end);
        let has_responded = tokio::select! {
            has_responded = self.is_responding() => has_responded,
            () = &mut window_end => false,
        };
        // That response may have preceded the delivery of SIGSTOP. Only a second probe, sent after
        // every member of the group has stopped, is proof.
        let is_suspended =
            || self.instance.lock().as_ref().is_some_and(|instance| instance.group.is_suspended());
        if !has_responded || !is_same_generation() {
            return false;
        }
        if !wait_until(SUSPENSION_TIMEOUT, is_suspended).await {
            return false;
        }
        let confirmation_end = futures::future::join(window_end, sleep(MIN_CONFIRMATION_TIMEOUT));
        tokio::select! {
            has_responded = self.is_responding() => has_responded && is_same_generation(),
            _ = confirmation_end => false,
        }
    }

    /// Whether the target exited unexpectedly.
    pub fn has_exited(&self) -> bool {
        self.try_wait().is_some()
    }

    pub async fn wait_for_exit(&self) {
        while !self.has_exited() {
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Returns the file to which this instance's output is appended when it is shut down.
    pub fn find_log_file(&self) -> Option<String> {
        self.instance.lock().as_ref()?.log_tail.find_log_file()
    }

    /// Returns the last lines of output and the exit status, if the target exited unexpectedly.
    pub fn read_crash_output(&self) -> Option<Vec<String>> {
        let status = self.try_wait()?;
        let mut lines = self.read_last_lines();
        lines.push(format!("({status})"));
        Some(lines)
    }

    pub(super) async fn shut_down(&self) {
        self.send_signal(ProcessSignal::Terminate);
        self.resume_group();
        // The shell can exit long before its children, which keep the output pipe open.
        let has_exited = |instance: &mut ProcessInstance| {
            instance.group.try_wait().is_some() && instance.log_tail.is_closed()
        };
        wait_until(TERMINATION_TIMEOUT, || self.instance.lock().as_mut().is_none_or(has_exited))
            .await;
        self.kill_group().await;
    }

    async fn wait_until_ready(&self) -> Result<()> {
        let LaunchConfig { project, start_timeout, .. } = &self.config;
        let started_at = Instant::now();
        loop {
            let probe_result = probe::probe_once(&self.create_client(), project).await;
            let cause = match (self.try_wait(), probe_result) {
                (Some(status), _) if status.success() => {
                    "the command exited before responding; it must stay in the foreground".into()
                }
                (Some(status), _) => format!("the command exited before responding ({status})"),
                (None, Ok(())) => return Ok(()),
                (None, Err(status)) if status.code == Code::Unauthenticated => status.to_string(),
                (None, Err(status)) if started_at.elapsed() >= *start_timeout => {
                    format!("no response within --start-timeout ({start_timeout:?}): {status}")
                }
                (None, Err(_)) => {
                    sleep(POLL_INTERVAL.max(started_at.elapsed() / 20)).await;
                    continue;
                }
            };
            let output: String =
                self.read_last_lines().iter().map(|line| format!("\n  | {line}")).collect();
            bail!("{cause}{output}");
        }
    }

    async fn is_responding(&self) -> bool {
        probe::is_responding(&self.create_client(), &self.config.project).await
    }

    /// Each probe uses a new connection.
    fn create_client(&self) -> Client {
        Client::new(self.config.endpoint.clone(), Arc::new(TcpDialer))
    }

    fn send_signal(&self, signal: ProcessSignal) {
        if let Some(instance) = &mut *self.instance.lock() {
            instance.group.send_signal(signal);
        }
    }

    fn try_wait(&self) -> Option<ExitStatus> {
        self.instance.lock().as_mut()?.group.try_wait()
    }

    pub fn read_last_lines(&self) -> Vec<String> {
        let instance = self.instance.lock();
        instance.as_ref().map(|instance| instance.log_tail.read_last_lines()).unwrap_or_default()
    }
}
