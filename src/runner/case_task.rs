//! Executes one case of a batch, and detects that the target has gone down.

use std::sync::{Arc, OnceLock};

use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::executor::{RunExecutor, mark_unevaluated};
use crate::{
    client::CallLog,
    conformance,
    outcome::{Run, Verdict},
    targets::{ResourceManager, Target},
};

/// Shared by the cases that run on one instance of a target.
pub(super) struct TargetMonitor {
    pub target: Arc<Target>,
    /// Cancelled by an interrupt, by the batch's timeout, and when the target goes down.
    pub abort: CancellationToken,
    down_reason: OnceLock<String>,
}

pub(super) struct FinishedCase {
    pub index: usize,
    pub run: Run,
    pub call_log: CallLog,
    /// `None` if the case was skipped.
    pub resources: Option<Arc<ResourceManager>>,
    /// The batch was aborted before the case had a verdict.
    pub is_aborted: bool,
}

impl TargetMonitor {
    pub fn new(target: Arc<Target>, abort: CancellationToken) -> Self {
        Self { target, abort, down_reason: OnceLock::new() }
    }

    pub fn down_reason(&self) -> Option<&String> {
        self.down_reason.get()
    }

    /// Probes the target, and aborts the batch if it is down.
    pub async fn check_health(&self) {
        if let Err(error) = self.target.check_health().await {
            _ = self.down_reason.set(format!("the target became unreachable: {error:#}"));
            self.abort.cancel();
        }
    }

    /// Returns after a launched target has exited and the batch has been aborted.
    pub async fn wait_for_exit(&self) {
        let Some(process) = self.target.process() else { return std::future::pending().await };
        process.wait_for_exit().await;
        self.check_health().await;
    }
}

/// Spawns a task for the case, so that cases use all cores and a panic affects only one.
pub(super) async fn run_case(
    index: usize,
    executor: Result<RunExecutor, Box<Run>>,
    call_log: CallLog,
    monitor: Arc<TargetMonitor>,
) -> FinishedCase {
    let executor = match executor {
        Ok(executor) => executor,
        Err(run) => {
            return FinishedCase { index, run: *run, call_log, resources: None, is_aborted: false };
        }
    };
    let initial_run = executor.initial_run.clone();
    let resources = Some(executor.context.resources.clone());
    let task = tokio::spawn(execute_case(executor, call_log.clone(), monitor));
    let (run, is_aborted) = match AbortOnDropHandle::new(task).await {
        Ok(Ok(run)) => (run, false),
        Ok(Err(aborted_run)) => (*aborted_run, true),
        Err(panic) => {
            (mark_unevaluated(initial_run, Verdict::Inconclusive, panic.to_string()), false)
        }
    };
    FinishedCase { index, run, call_log, resources, is_aborted }
}

/// The error is the partial result of a case that was aborted.
async fn execute_case(
    executor: RunExecutor,
    call_log: CallLog,
    monitor: Arc<TargetMonitor>,
) -> Result<Run, Box<Run>> {
    let mut run = if monitor.abort.is_cancelled() {
        mark_unevaluated(executor.initial_run.clone(), Verdict::Inconclusive, "interrupted".into())
    } else {
        executor.execute_run().await.run
    };
    // A script probes the target itself before it reports a deviation.
    if run.verdict <= Verdict::Pass || (run.case.is_some() && run.verdict.is_deviation()) {
        conformance::add_script_cause(&mut run, &call_log.to_summary());
        return Ok(run);
    }
    monitor.abort.run_until_cancelled(monitor.check_health()).await;
    if let Some(reason) = monitor.down_reason() {
        return Err(mark_unevaluated(run, Verdict::Inconclusive, reason.clone()).into());
    }
    if monitor.abort.is_cancelled() {
        return Err(run.into());
    }
    let calls = call_log.to_summary();
    if run.case.is_none()
        && executor.is_suite
        && let Some((cause, reason)) =
            conformance::find_missing_load_rpc(&run, &executor.scenario, &calls)
    {
        run = mark_unevaluated(remove_load_results(run), Verdict::Unsupported, reason);
        run.cause = Some(cause);
    }
    Ok(run)
}

/// The checks of a load that could not run have no meaning, and no known failure can cover them.
pub(super) fn remove_load_results(mut run: Run) -> Run {
    run.publishers.clear();
    run.subscriptions.clear();
    run.faults.clear();
    run.thresholds.clear();
    run.hints.clear();
    run
}
