//! Runs cases concurrently on one target, each with its own resources. A launched target that
//! goes down is restarted, and `crash_isolation` selects the cases for each instance.

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::Result;
use futures::{FutureExt, StreamExt, stream};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

use super::{
    case_task::{FinishedCase, TargetMonitor, run_case},
    crash_isolation::{AffectedCase, Batch, CrashIsolation},
    executor::{build_initial_run, mark_unevaluated},
    session::{Session, SessionEvent},
    target_crash::TargetCrash,
};
use crate::{
    client::CallLog,
    conformance::Requirements,
    outcome::{Run, Verdict},
    scenario::LoadedScenario,
    targets::{AdminError, ResourceManager, RetainedTopic, Target, TargetSpec},
};

/// The cases of one target and repeat.
struct Suite<'a> {
    cases: &'a [&'a LoadedScenario],
    initial_runs: Vec<Run>,
    isolation: CrashIsolation,
    /// The index of the first case's result among the session's runs.
    first_run_index: usize,
    /// The indexes of the cases that have a stored result, in ascending order.
    stored_indexes: Vec<usize>,
    /// The first crash that did not occur while a case was running alone.
    shared_crash: Option<TargetCrash>,
    has_isolated_crash: bool,
    save_result: Result<()>,
}

/// What remains to be done once every case of a batch has ended.
#[derive(Default)]
struct BatchRemainder {
    /// The cases that a crash or the batch's timeout aborted, or the only case of the batch.
    unstored_cases: Vec<FinishedCase>,
    undeleted_resources: Vec<Arc<ResourceManager>>,
    deletions: JoinSet<DeletionResult>,
}

type DeletionResult = Result<Vec<RetainedTopic>, AdminError>;

impl Session {
    /// The results are saved only periodically, so the caller must flush the recorder.
    pub(super) async fn run_cases(
        &mut self,
        cases: &[&LoadedScenario],
        spec: &TargetSpec,
        repeat: u32,
    ) -> Result<()> {
        if cases.is_empty() {
            return Ok(());
        }
        let initial_runs: Vec<_> =
            cases.iter().map(|case| build_initial_run(case, spec, repeat, &self.options)).collect();
        let Some(target) = self.open_target_for_runs(spec, &initial_runs).await? else {
            return Ok(());
        };
        let list_rpcs = |case: &&LoadedScenario| Requirements::from_scenario(&case.scenario).rpcs;
        let mut suite = Suite {
            cases,
            initial_runs,
            isolation: CrashIsolation::new(cases.iter().map(list_rpcs).collect()),
            first_run_index: self.recorder.results.runs.len(),
            stored_indexes: Vec::new(),
            shared_crash: None,
            has_isolated_crash: false,
            save_result: Ok(()),
        };
        self.emit_suite_start(&spec.name);
        let mut first_target = Some(target);
        while let Some(batch) = suite.isolation.select_batch() {
            let opened = match first_target.take() {
                Some(target) => Ok(Some(target)),
                None => self.open_target(spec).await,
            };
            let reason = match opened {
                Ok(Some(target)) => {
                    self.run_batch(&mut suite, &batch, target).await;
                    continue;
                }
                Ok(None) => "interrupted".into(),
                Err(error) => format!("the target could not be restarted: {error:#}"),
            };
            self.store_unfinished_cases(&mut suite, &reason);
            break;
        }
        self.emit_event(SessionEvent::RunFinished);
        if let Some(crash) = suite.shared_crash
            && !suite.has_isolated_crash
        {
            let run = crash.build_unattributed_run(&suite.initial_runs[0], &self.options.command);
            self.recorder.planned_run_count = self.recorder.planned_run_count.saturating_add(1);
            self.recorder.insert_case(self.recorder.results.runs.len(), run, &CallLog::default());
        }
        suite.save_result
    }

    fn emit_suite_start(&mut self, target: &str) {
        let label = if self.options.targets.len() > 1 { target } else { "" };
        self.emit_event(SessionEvent::RunStarted { label, target });
    }

    async fn run_batch(&mut self, suite: &mut Suite<'_>, batch: &Batch, target: Arc<Target>) {
        tracing::debug!(case_count = batch.case_indexes.len(), timeout = ?batch.timeout, "batch");
        let monitor = Arc::new(TargetMonitor::new(target.clone(), self.interrupt.child_token()));
        let mut remainder = self.execute_batch(suite, batch, &monitor).await;
        let is_launched = target.process().is_some();
        if is_launched && monitor.down_reason().is_none() {
            self.interrupt.run_until_cancelled(monitor.check_health()).await;
        }
        let unstored_cases = std::mem::take(&mut remainder.unstored_cases);
        if is_launched && monitor.down_reason().is_some() && !self.interrupt.is_cancelled() {
            self.record_crash(suite, batch, &target, unstored_cases);
        } else {
            for case in unstored_cases {
                if !case.is_aborted || batch.timeout.is_none() {
                    self.store_case(suite, case.index, case.run, &case.call_log);
                }
            }
            self.finish_cleanup(suite, &monitor, remainder).await;
        }
        target.shut_down().await;
    }

    async fn execute_batch(
        &mut self,
        suite: &mut Suite<'_>,
        batch: &Batch,
        monitor: &Arc<TargetMonitor>,
    ) -> BatchRemainder {
        let mut pending_cases = Vec::new();
        for &index in &batch.case_indexes {
            let call_log = CallLog::default();
            let target = Arc::new(monitor.target.with_call_log(call_log.clone()));
            let initial_run = suite.initial_runs[index].clone();
            let executor = self.build_executor(
                suite.cases[index],
                &target,
                initial_run,
                monitor.abort.clone(),
            );
            pending_cases.push(run_case(index, executor, call_log, monitor.clone()));
        }
        let mut finished_cases =
            stream::iter(pending_cases).buffer_unordered(self.options.job_count);
        let mut target_exit = pin!(monitor.wait_for_exit().fuse());
        let mut batch_timeout = pin!(sleep(batch.timeout.unwrap_or(Duration::MAX)).fuse());
        let is_launched = monitor.target.process().is_some();
        let mut remainder = BatchRemainder::default();
        loop {
            let save_time = self.recorder.next_save_time().filter(|_| suite.save_result.is_ok());
            let case = tokio::select! {
                biased;
                () = sleep_until(save_time.unwrap_or_else(Instant::now)), if save_time.is_some() => {
                    suite.save_result = self.recorder.save_results();
                    continue;
                }
                () = &mut target_exit => continue,
                () = &mut batch_timeout => {
                    monitor.abort.cancel();
                    continue;
                }
                case = finished_cases.next() => case,
            };
            let Some(mut case) = case else { return remainder };
            suite.isolation.record_calls(&case.call_log.to_summary());
            let resources = case.resources.take();
            // A case that runs alone also fails if the target crashes after its last response.
            if is_launched && (case.is_aborted || batch.case_indexes.len() == 1) {
                remainder.unstored_cases.push(case);
            } else {
                self.store_case(suite, case.index, case.run, &case.call_log);
            }
            match resources {
                Some(resources) if !batch.defers_cleanup && monitor.down_reason().is_none() => {
                    remainder.deletions.spawn(async move { resources.delete_all().await });
                }
                resources => remainder.undeleted_resources.extend(resources),
            }
        }
    }

    fn record_crash(
        &mut self,
        suite: &mut Suite<'_>,
        batch: &Batch,
        target: &Target,
        mut unstored_cases: Vec<FinishedCase>,
    ) {
        let crash = TargetCrash::from_target(target);
        if batch.case_indexes.len() == 1
            && let Some(case) = unstored_cases.pop()
        {
            let calls = case.call_log.to_summary();
            let rpcs = suite.isolation.record_isolated_crash(&calls);
            suite.has_isolated_crash = true;
            let run = crash.build_failed_run(case.run, &rpcs, &calls);
            return self.store_case(suite, case.index, run, &case.call_log);
        }
        if suite.shared_crash.is_none() && !unstored_cases.is_empty() {
            // The progress bar would overwrite the notice.
            self.emit_event(SessionEvent::RunFinished);
            self.emit_notice(format!(
                "{} {}. Restarting it to find the case that causes this.",
                target.name(),
                crash.description()
            ));
            self.emit_suite_start(target.name());
        }
        suite.shared_crash.get_or_insert(crash);
        let to_affected_case = |case: FinishedCase| AffectedCase {
            index: case.index,
            calls: case.call_log.to_summary(),
            elapsed: case.call_log.elapsed(),
        };
        let affected_cases = unstored_cases.into_iter().map(to_affected_case).collect();
        suite.isolation.record_shared_crash(batch, affected_cases);
    }

    async fn finish_cleanup(
        &mut self,
        suite: &mut Suite<'_>,
        monitor: &TargetMonitor,
        BatchRemainder { undeleted_resources, mut deletions, .. }: BatchRemainder,
    ) {
        let target = &monitor.target;
        if monitor.down_reason().is_some() {
            return self.report_orphaned_resources(target);
        }
        for resources in undeleted_resources {
            deletions.spawn(async move { resources.delete_all().await });
        }
        tokio::select! {
            results = deletions.join_all() => {
                results.into_iter().for_each(|result| self.report_deletion(target, result));
            }
            () = monitor.wait_for_exit() => {
                suite.shared_crash.get_or_insert_with(|| TargetCrash::from_target(target));
            }
        }
    }

    /// Results are stored in case order, not in completion order.
    fn store_case(&mut self, suite: &mut Suite<'_>, index: usize, run: Run, call_log: &CallLog) {
        suite.isolation.mark_finished(index);
        let offset = suite.stored_indexes.partition_point(|&other| other < index);
        suite.stored_indexes.insert(offset, index);
        self.recorder.insert_case(suite.first_run_index + offset, run, call_log);
        self.emit_event(SessionEvent::CaseProgress {
            finished: suite.stored_indexes.len(),
            total: suite.cases.len(),
        });
    }

    fn store_unfinished_cases(&mut self, suite: &mut Suite<'_>, reason: &str) {
        for index in suite.isolation.unfinished_indexes().clone() {
            let initial_run = suite.initial_runs[index].clone();
            let run = mark_unevaluated(initial_run, Verdict::Inconclusive, reason.into());
            self.store_case(suite, index, run, &CallLog::default());
        }
    }
}
