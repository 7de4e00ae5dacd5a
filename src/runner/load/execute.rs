//! The sequence of a load run.

use std::time::Duration;

use anyhow::{Context as _, Result};
use tokio_util::sync::CancellationToken;

use super::{
    build_result::LoadResultBuilder,
    client_tasks::ClientTasks,
    monitor::Monitor,
    topology::Topology,
    watchdog::{AbortReason, Watchdog},
};
use crate::{
    check::Severity,
    outcome::{Run, Sharding},
    runner::{
        context::RunContext,
        merge::{ShardRecord, SubscriptionRecords},
        verdict::{LoadResult, Reason, Thresholds},
    },
    scenario::{Load, Scenario},
    workload::{HarnessErrors, WorkerThreads},
};

/// Timeout for the last acks of an aborted run.
const ABORT_STOP_TIMEOUT: Duration = Duration::from_millis(1500);

pub struct FinishedRun {
    pub run: Run,
    /// What a shard stores for the merge.
    pub shard_record: Option<ShardRecord>,
}

/// `identity` has the fields that identify the run, and no results.
pub async fn run_load(
    context: &RunContext,
    scenario: &Scenario,
    load: &Load,
    mut identity: Run,
) -> FinishedRun {
    identity.sharding =
        context.shard.map(|shard| Sharding { count: shard.count, present: vec![shard.index] });
    let errors = HarnessErrors::default();
    let mut output = None;
    let execute = async { output = Some(execute_load(context, scenario, load, &errors).await) };
    errors.clone().catch_panic(execute).await;
    let result = match output {
        Some(Ok(result)) => Ok(result),
        Some(Err(error)) => Err(format!("{error:#}")),
        None => Err(errors.first_cause().unwrap_or_default().to_owned()),
    };
    let (result, summaries) = result.unwrap_or_else(|text| {
        let reasons = vec![Reason { severity: Severity::Inconclusive, text }];
        (LoadResult { reasons, ..LoadResult::default() }, Default::default())
    });

    let thresholds = Thresholds::from_scenario(scenario, load);
    if context.shard.is_none() {
        return FinishedRun {
            run: result.into_run(identity, Some(&thresholds)),
            shard_record: None,
        };
    }
    let record = ShardRecord::new(&identity, &result.reasons, summaries, thresholds);
    FinishedRun { run: result.into_run(identity, None), shard_record: Some(record) }
}

async fn execute_load(
    context: &RunContext,
    scenario: &Scenario,
    load: &Load,
    errors: &HarnessErrors,
) -> Result<(LoadResult, SubscriptionRecords)> {
    let topology = Topology::new(context, scenario, load);
    let workers = WorkerThreads::spawn(topology.compute_thread_count())
        .context("cannot start the worker threads")?;
    let mut tasks = ClientTasks::new(context, &topology, &workers, errors.clone())?;
    let push_urls = tasks.push_urls();
    let provision = async || {
        let get_push_url =
            |replica, name: &str| push_urls.get(&(replica, name.to_owned())).cloned();
        Ok(context.resources.create_all(scenario, get_push_url).await?)
    };
    let start = async {
        provision().await?;
        tasks.start_tasks().await
    };
    let clock = context
        .interrupt
        .run_until_cancelled(start)
        .await
        .context("the run was interrupted before it started")??;
    tracing::debug!(
        scenario = scenario.name,
        threads = workers.runtimes().len(),
        "clients started"
    );

    let watchdog = Watchdog::new(context, &topology, clock);
    let mut monitor = Monitor::new(context, &topology, &workers, clock);
    let faults_stop_token = CancellationToken::new();
    let supervise = async {
        let abort = tokio::select! {
            biased;
            () = errors.wait_for_error() => None,
            () = context.interrupt.cancelled() => Some(AbortReason::Incomplete("the run was interrupted".into())),
            () = faults_stop_token.cancelled() => None,
            abort = watchdog.wait_for_abort() => Some(abort),
            () = monitor.run(&tasks, &watchdog) => None,
        };
        faults_stop_token.cancel();
        monitor.end_observation();
        let stop_deadline = async {
            if monitor.is_drained() {
                context.interrupt.cancelled().await;
            }
            tokio::time::sleep(ABORT_STOP_TIMEOUT).await;
        };
        tokio::select! {
            biased;
            () = tasks.stop_tasks() => {}
            () = stop_deadline => {}
        }
        (abort, monitor.finish())
    };
    let inject_faults =
        topology.target_faults.inject_faults(&context.target, clock, &faults_stop_token, provision);
    let ((abort, observation), fault_result) = tokio::join!(biased; supervise, inject_faults);

    let abort = match (errors.first_cause(), abort, fault_result) {
        (Some(cause), ..) => Some(AbortReason::HarnessError(cause.to_owned())),
        (None, Some(abort), _) => Some(abort),
        (None, None, Err(error)) => Some(AbortReason::Incomplete(format!("{error:#}"))),
        (None, None, Ok(())) if observation.has_unresolved_messages => {
            watchdog.check_final_health().await
        }
        (None, None, Ok(())) => watchdog.find_fatal_condition(),
    };
    tracing::debug!(?abort, "run ended");
    Ok(LoadResultBuilder { topology: &topology, observation, abort }.build())
}
