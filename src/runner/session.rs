//! The runs of one command: each scenario and matrix cell, on each target, `--repeat` times.

use std::{collections::HashSet, path::PathBuf, pin::pin, sync::Arc};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    context::RunContext,
    executor::{RunExecutor, build_initial_run, mark_unevaluated},
    load::FinishedRun,
    options::SessionOptions,
    preflight::{find_push_skip_reason, find_skip_reason},
    result_recorder::ResultRecorder,
    target_pool::TargetPool,
};
use crate::{
    history::HistoryLog,
    outcome::{Capacity, LiveMetrics, Results, Run, Verdict},
    scenario::{Body, LoadedScenario},
    storage::{HISTORY_FILE, OutputDirectory},
    targets::{AdminError, ResourceManager, RetainedTopic, Target, TargetSpec},
    workload::{PushServers, SharedLog},
};

/// A progress notification for the session's observer.
#[derive(Debug, Clone, Copy)]
pub enum SessionEvent<'a> {
    /// A load run or a batch of cases has started. `label` distinguishes it from the others.
    RunStarted {
        label: &'a str,
        target: &'a str,
    },
    LiveMetrics(&'a LiveMetrics),
    CaseProgress {
        finished: usize,
        total: usize,
    },
    RunFinished,
    /// The last trial of `capacity` has finished. `label` distinguishes the search from the others.
    TrialFinished {
        label: &'a str,
        capacity: &'a Capacity,
    },
    Notice(&'a str),
}

pub struct Session {
    pub(super) options: SessionOptions,
    pub(super) interrupt: CancellationToken,
    pub(super) recorder: ResultRecorder,
    observer: Box<dyn FnMut(SessionEvent) + Send>,
    push_server: Arc<PushServers>,
    history_log: SharedLog,
    target_pool: TargetPool,
    /// The number of runs so far, which gives each run its own resource names.
    run_count: usize,
    emitted_notices: HashSet<String>,
}

impl Session {
    /// Keeps `result.json` up to date in `output_directory`, if there is one.
    pub fn new(
        options: SessionOptions,
        output_directory: Option<PathBuf>,
        interrupt: CancellationToken,
        observer: impl FnMut(SessionEvent) + Send + 'static,
    ) -> Self {
        let history_log: SharedLog = match &output_directory {
            Some(path) if options.record_history => {
                let file = OutputDirectory::new(path).create_stream(HISTORY_FILE);
                Some(Arc::new(Mutex::new(HistoryLog::new(file))))
            }
            _ => None,
        };
        Self {
            history_log,
            push_server: Arc::new(PushServers::new(
                options.connection.network.clone(),
                options.push_listen,
                options.push_url.clone(),
            )),
            observer: Box::new(observer),
            target_pool: TargetPool::new(interrupt.clone(), output_directory.clone()),
            recorder: ResultRecorder::new(&options, output_directory, interrupt.clone()),
            run_count: 0,
            emitted_notices: HashSet::new(),
            options,
            interrupt,
        }
    }

    pub async fn run(&mut self, plans: &[LoadedScenario]) -> Result<()> {
        let run_result = self.run_repeats(plans).await;
        let save_result = self.recorder.flush_results();
        run_result.and(save_result)
    }

    /// Repeats are the outermost loop, so that drift in the machine's speed affects all run groups
    /// equally.
    async fn run_repeats(&mut self, plans: &[LoadedScenario]) -> Result<()> {
        let targets = self.options.targets.clone();
        let repeat_count = self.options.repeat_count as usize;
        self.recorder.planned_run_count = plans.len() * targets.len() * repeat_count;
        self.prepare_targets(plans).await?;
        let (cases, loads): (Vec<_>, Vec<_>) =
            plans.iter().partition(|plan| self.can_run_concurrently(plan));
        let load_run_count = loads.len() * targets.len() * repeat_count;
        let mut load_run_number = 0;
        for repeat in 0..self.options.repeat_count {
            for spec in &targets {
                self.run_cases(&cases, spec, repeat).await?;
            }
            for plan in &loads {
                for spec in &targets {
                    load_run_number += 1;
                    let label = if load_run_count > 1 {
                        format!("[{load_run_number}/{load_run_count}] {}", format_title(plan, spec))
                    } else {
                        String::new()
                    };
                    self.run_load(plan, spec, repeat, &label).await?;
                }
            }
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Results {
        self.target_pool.close_all().await;
        self.recorder.results
    }

    /// Connects to every running target, so that an unusable one is reported before the first run.
    pub(super) async fn prepare_targets(&mut self, plans: &[LoadedScenario]) -> Result<()> {
        self.target_pool.collect_secrets(plans, &self.options);
        for spec in self.options.targets.clone().iter().filter(|spec| !spec.is_launched()) {
            let Some(target) = self.open_target(spec).await? else { break };
            let find_reason = |plan: &LoadedScenario| {
                find_push_skip_reason(&plan.scenario, &target, &self.options)
            };
            if let Some(reason) = plans.iter().find_map(find_reason) {
                self.emit_notice(format!("{reason}. Scenarios that use push are not run."));
            }
        }
        Ok(())
    }

    /// A load that is measured, or that has target faults, needs exclusive use of the target.
    fn can_run_concurrently(&self, plan: &LoadedScenario) -> bool {
        match &plan.scenario.body {
            Body::Load(load) => self.options.is_suite && load.faults.is_empty(),
            Body::Script(_) => true,
        }
    }

    async fn run_load(
        &mut self,
        plan: &LoadedScenario,
        spec: &TargetSpec,
        repeat: u32,
        label: &str,
    ) -> Result<()> {
        self.recorder.flush_results()?;
        let initial_run = build_initial_run(plan, spec, repeat, &self.options);
        let opened = self.open_target_for_runs(spec, std::slice::from_ref(&initial_run)).await?;
        let Some(target) = opened else { return Ok(()) };
        let save_result =
            match self.build_executor(plan, &target, initial_run, self.interrupt.clone()) {
                Ok(executor) => {
                    let FinishedRun { run, shard_record } =
                        self.execute_load(&executor, label, |_| {}).await;
                    let save_result = self.recorder.add_run(run, shard_record);
                    self.delete_resources(&executor.context).await;
                    save_result
                }
                Err(skipped_run) => self.recorder.add_run(*skipped_run, None),
            };
        target.shut_down().await;
        save_result
    }

    /// Executes a load run, and passes its live metrics to `on_live_metrics` and to the observer.
    pub(super) async fn execute_load(
        &mut self,
        executor: &RunExecutor,
        label: &str,
        mut on_live_metrics: impl FnMut(&LiveMetrics),
    ) -> FinishedRun {
        self.emit_event(SessionEvent::RunStarted { label, target: executor.context.target.name() });
        let mut metrics_receiver = executor.context.live_metrics.subscribe();
        let mut execution = pin!(executor.execute_run());
        let finished = loop {
            tokio::select! {
                finished = &mut execution => break finished,
                Ok(()) = metrics_receiver.changed() => {
                    let metrics = metrics_receiver.borrow_and_update().clone();
                    on_live_metrics(&metrics);
                    self.emit_event(SessionEvent::LiveMetrics(&metrics));
                }
            }
        };
        self.emit_event(SessionEvent::RunFinished);
        finished
    }

    pub(super) async fn delete_resources(&mut self, context: &RunContext) {
        let RunContext { target, resources, shard, .. } = context;
        // A shard cannot know whether the others have finished, so `clean` deletes its resources.
        if shard.is_some() {
            return;
        }
        // One probe avoids the long retries of deletion on a target that is down.
        if target.check_health().await.is_err() {
            return self.report_orphaned_resources(target);
        }
        let result = resources.delete_all().await;
        self.report_deletion(target, result);
    }

    pub(super) fn report_deletion(
        &mut self,
        target: &Target,
        result: Result<Vec<RetainedTopic>, AdminError>,
    ) {
        match result {
            Ok(retained_topics) => {
                for topic in retained_topics {
                    self.target_pool.retain_run_marker(target);
                    self.emit_notice(topic.to_string());
                }
            }
            Err(error) => {
                tracing::debug!(%error, "could not delete the run's resources");
                self.report_orphaned_resources(target);
            }
        }
    }

    pub(super) fn report_orphaned_resources(&mut self, target: &Target) {
        if target.process().is_none() {
            self.target_pool.retain_run_marker(target);
            let command = self.options.format_clean_command(target.spec());
            self.emit_notice(format!(
                "Some resources may be left on {}; `{command}` deletes them.",
                target.name()
            ));
        }
    }

    /// Returns `None` if the session is interrupted.
    pub(super) async fn open_target(&mut self, spec: &TargetSpec) -> Result<Option<Arc<Target>>> {
        self.target_pool.open_target(spec, &self.options).await
    }

    /// If the target is unusable, records `runs` as inconclusive and returns `None`. If the session
    /// has no results yet, returns the error instead.
    pub(super) async fn open_target_for_runs(
        &mut self,
        spec: &TargetSpec,
        runs: &[Run],
    ) -> Result<Option<Arc<Target>>> {
        match self.open_target(spec).await {
            Err(error) if !self.recorder.results.runs.is_empty() => {
                let to_inconclusive = |run: &Run| {
                    mark_unevaluated(run.clone(), Verdict::Inconclusive, format!("{error:#}"))
                };
                self.recorder.results.runs.extend(runs.iter().map(to_inconclusive));
                self.recorder.save_results().map(|()| None)
            }
            opened => opened,
        }
    }

    /// If the scenario cannot run on this target, the error is its final result.
    pub(super) fn build_executor(
        &mut self,
        LoadedScenario { scenario, .. }: &LoadedScenario,
        target: &Arc<Target>,
        initial_run: Run,
        interrupt: CancellationToken,
    ) -> Result<RunExecutor, Box<Run>> {
        let options = &self.options;
        let skip_reason = find_skip_reason(scenario, target.spec(), options)
            .or_else(|| find_push_skip_reason(scenario, target, options));
        if let Some(reason) = skip_reason {
            let is_case = options.is_suite || initial_run.case.is_some();
            let verdict = if is_case { Verdict::Skipped } else { Verdict::Inconclusive };
            return Err(Box::new(mark_unevaluated(initial_run, verdict, reason)));
        }
        let replica_count = if let Body::Load(load) = &scenario.body { load.replicas } else { 1 };
        let resources = ResourceManager::new(
            target.clone(),
            options.run_id.clone(),
            self.run_count,
            replica_count,
        )
        .with_scope(options.scope());
        self.run_count += 1;
        let context = RunContext {
            target: target.clone(),
            resources: Arc::new(resources),
            push_servers: self.push_server.clone(),
            seed: initial_run.seed,
            interrupt,
            shard: options.shard,
            start_at: options.start_at,
            history_log: self.history_log.clone(),
            live_metrics: watch::Sender::default(),
        };
        Ok(RunExecutor {
            context,
            scenario: Arc::new(scenario.clone()),
            initial_run,
            timeout_multiplier: options.timeout_multiplier,
            is_suite: options.is_suite,
        })
    }

    pub(super) fn emit_event(&mut self, event: SessionEvent) {
        (self.observer)(event);
    }

    /// Emits each distinct `text` once.
    pub(super) fn emit_notice(&mut self, text: String) {
        if self.emitted_notices.insert(text.clone()) {
            self.emit_event(SessionEvent::Notice(&text));
        }
    }
}

pub(super) fn format_title(
    LoadedScenario { scenario, .. }: &LoadedScenario,
    spec: &TargetSpec,
) -> String {
    let cell: String = scenario.variant.values().map(|value| format!(" {value}")).collect();
    format!("{}{cell} on {}", scenario.name, spec.name)
}
