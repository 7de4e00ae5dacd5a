//! Faults that act on the target itself: `kill`, `freeze` and `exec`.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Error, Result, anyhow};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::windows::FaultWindows;
use crate::{
    clock::{Clock, Time},
    scenario::{CommandLine, ScheduledFault, TargetFault},
    targets::{Process, Target},
};

/// Time that an `exec` fault's `stop` command gets to undo the fault after an interrupt.
const STOP_COMMAND_GRACE_PERIOD: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct TargetFaults {
    faults: Vec<FaultState>,
    /// The number of active faults. A `kill` is active until the target has restarted.
    active_count: AtomicU64,
    /// False while a killed target lacks the run's resources. A message published then could be
    /// confirmed before its subscription exists, and would be reported as lost.
    pub provisioned: watch::Sender<bool>,
}

#[derive(Debug)]
struct FaultState {
    fault: TargetFault,
    windows: FaultWindows,
    /// The number of activations, excluding one that failed or had no effect.
    activation_count: AtomicU64,
}

#[derive(Debug, thiserror::Error)]
enum InjectionError {
    #[error(
        "had no effect: the target kept responding at {0}, so the broker runs outside the \
         launched command's process group, as with `docker run`; use an `exec` fault instead"
    )]
    NoEffect(String),
    #[error("failed: {0:#}")]
    Failed(#[from] Error),
}

impl TargetFaults {
    pub fn new(faults: &[ScheduledFault<TargetFault>], horizon: Time) -> Self {
        let build_state = |scheduled: &ScheduledFault<TargetFault>| FaultState {
            fault: scheduled.fault.clone(),
            windows: FaultWindows::new(scheduled, horizon),
            activation_count: AtomicU64::new(0),
        };
        Self {
            faults: faults.iter().map(build_state).collect(),
            active_count: AtomicU64::new(0),
            provisioned: watch::Sender::new(true),
        }
    }

    pub fn is_any_active(&self) -> bool {
        self.active_count.load(Relaxed) > 0
    }

    /// Yields each fault in scenario order, with its windows and activation count.
    pub fn activations(&self) -> impl Iterator<Item = (&TargetFault, FaultWindows, u64)> {
        self.faults
            .iter()
            .map(|state| (&state.fault, state.windows, state.activation_count.load(Relaxed)))
    }

    /// Injects the faults until `stop` is cancelled, and then deactivates those that are active.
    /// If a fault fails or has no effect, cancels `stop` and returns the error.
    pub async fn inject_faults<F: Future<Output = Result<()>>>(
        &self,
        target: &Target,
        clock: Clock,
        stop: &CancellationToken,
        provision: impl Fn() -> F,
    ) -> Result<()> {
        let run_schedule = async |state: &FaultState| {
            let sleep_until = |time| stop.run_until_cancelled(clock.sleep_until(time));
            for window in state.windows.iter() {
                if sleep_until(window.start).await.is_none() {
                    break;
                }
                tracing::debug!(fault = state.fault.name(), "activating target fault");
                let wait_for_end = || async { _ = sleep_until(window.end).await };
                self.active_count.fetch_add(1, Relaxed);
                let result = match &state.fault {
                    TargetFault::Kill => {
                        self.inject_kill(state, target, wait_for_end(), &provision).await
                    }
                    TargetFault::Freeze => inject_freeze(state, target, wait_for_end).await,
                    TargetFault::Exec { start, stop } => {
                        inject_exec(state, target, start, stop.as_ref(), wait_for_end()).await
                    }
                };
                self.active_count.fetch_sub(1, Relaxed);
                if let Err(error) = result {
                    stop.cancel();
                    return Err(anyhow!("the {} fault {error}", state.fault.name()));
                }
            }
            Ok(())
        };
        futures::future::join_all(self.faults.iter().map(run_schedule)).await.into_iter().collect()
    }

    async fn inject_kill<F: Future<Output = Result<()>>>(
        &self,
        state: &FaultState,
        target: &Target,
        window_end: impl Future<Output = ()>,
        provision: impl Fn() -> F,
    ) -> Result<(), InjectionError> {
        let process = require_process(target)?;
        self.provisioned.send_replace(false);
        process.kill_group().await;
        if process.responds_after_kill().await {
            self.provisioned.send_replace(true);
            return Err(InjectionError::NoEffect(target.endpoint().address.clone()));
        }
        state.activation_count.fetch_add(1, Relaxed);
        window_end.await;
        process.restart_group().await?;
        provision().await?;
        self.provisioned.send_replace(true);
        Ok(())
    }
}

async fn inject_freeze<F: Future<Output = ()>>(
    state: &FaultState,
    target: &Target,
    wait_for_end: impl Fn() -> F,
) -> Result<(), InjectionError> {
    let process = require_process(target)?;
    process.suspend_group();
    state.activation_count.fetch_add(1, Relaxed);
    let result = if process.responds_while_suspended(wait_for_end()).await {
        state.activation_count.fetch_sub(1, Relaxed);
        Err(InjectionError::NoEffect(target.endpoint().address.clone()))
    } else {
        wait_for_end().await;
        Ok(())
    };
    process.resume_group();
    result
}

/// Runs `stop` even if `start` fails, because `start` may have had a partial effect.
async fn inject_exec(
    state: &FaultState,
    target: &Target,
    start: &CommandLine,
    stop: Option<&CommandLine>,
    window_end: impl Future<Output = ()>,
) -> Result<(), InjectionError> {
    let context = target.command_context();
    let start_result = context.run_command(start, Duration::ZERO).await;
    if start_result.is_ok() {
        state.activation_count.fetch_add(1, Relaxed);
        window_end.await;
    }
    let stop_result = match stop {
        Some(stop) => context.run_command(stop, STOP_COMMAND_GRACE_PERIOD).await,
        None => Ok(()),
    };
    Ok(start_result.and(stop_result)?)
}

fn require_process(target: &Target) -> Result<&Process> {
    target.process().context("the target was not launched by this run")
}
