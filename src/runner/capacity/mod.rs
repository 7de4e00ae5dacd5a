//! Finds the highest rate, or the fewest consumers, at which every check and threshold passes.
//!
//! `rate_search` and `minimum_search` choose the values, `goal` turns a value into a scenario,
//! `trial` evaluates its run, and `state` accumulates the result. All of those are pure. This
//! module may depend on the rest of `runner`, and on `targets`, `scenario` and `outcome`.

mod goal;
mod minimum_search;
mod overload;
mod rate_search;
mod state;
mod step;
mod trial;

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

pub use self::goal::{MinimizedKey, SearchGoal};
use self::{
    goal::TrialPlan,
    overload::OverloadDetector,
    state::SearchState,
    trial::{TrialEnd, TrialResult, evaluate_trial},
};
use super::{
    executor::{build_initial_run, mark_unevaluated},
    session::{Session, SessionEvent, format_title},
};
use crate::{
    outcome::{LiveMetrics, Verdict},
    scenario::LoadedScenario,
    targets::{RunIdInUse, TargetSpec},
};

/// One scenario and matrix cell, on one target.
struct SearchSubject<'a> {
    plan: &'a LoadedScenario,
    spec: &'a TargetSpec,
    /// A prefix for progress messages. Empty if the session has one search.
    label: String,
}

impl Session {
    /// Runs one search for each of `plans` on each target. `confirmation_duration` excludes the
    /// warm-up.
    pub async fn run_searches(
        &mut self,
        plans: &[LoadedScenario],
        goal: &SearchGoal,
        confirmation_duration: Option<Duration>,
    ) -> Result<()> {
        self.prepare_targets(plans).await?;
        let targets = self.options.targets.clone();
        for plan in plans {
            for spec in &targets {
                let label = if plans.len() * targets.len() > 1 {
                    format!("{}, ", format_title(plan, spec))
                } else {
                    String::new()
                };
                let subject = SearchSubject { plan, spec, label };
                self.run_search(&subject, goal, confirmation_duration).await?;
            }
        }
        if self.interrupt.is_cancelled() {
            return Ok(());
        }
        self.recorder.planned_run_count = self.recorder.results.runs.len();
        self.recorder.save_results()
    }

    /// Saves the results after every trial.
    async fn run_search(
        &mut self,
        subject: &SearchSubject<'_>,
        goal: &SearchGoal,
        confirmation_duration: Option<Duration>,
    ) -> Result<()> {
        let SearchSubject { plan, spec, label } = subject;
        let is_only_search = label.is_empty();
        let load = goal.validate_scenario(&plan.scenario)?;
        let confirmation_load = goal.extend_load(load, confirmation_duration);
        let mut state = SearchState::new(
            goal.create_search(&plan.scenario, load),
            goal.build_initial_result(&plan.scenario, load, &spec.name),
            self.options.repeat_count as usize,
        );
        let earlier_run_count = self.recorder.results.runs.len();
        let earlier_search_count = self.recorder.results.capacities.len();
        while let Some(value) = state.step().value() {
            tracing::debug!(step = ?state.step(), "starting a trial");
            let load = if state.step().is_confirmation() { &confirmation_load } else { load };
            let trial_plan = goal.plan_trial(&plan.scenario, load, value);
            match self.run_trial(subject, &trial_plan, state.repeat_index()).await {
                Ok(None) => break,
                Ok(Some(result)) => {
                    state.record_trial(result);
                    self.emit_event(SessionEvent::TrialFinished {
                        label,
                        capacity: &state.capacity,
                    });
                }
                Err(error) if is_only_search || error.is::<RunIdInUse>() => return Err(error),
                // One unusable target does not prevent the other searches.
                Err(error) => {
                    let reason = format!("{error:#}");
                    let run = build_initial_run(plan, spec, 0, &self.options);
                    let run = mark_unevaluated(run, Verdict::Inconclusive, reason.clone());
                    state.abort_search(run, reason);
                }
            }
            let results = &mut self.recorder.results;
            results.runs.truncate(earlier_run_count);
            results.runs.extend_from_slice(&state.stored_runs);
            if is_only_search {
                results.capacity = Some(state.capacity.clone());
            } else {
                results.capacities.truncate(earlier_search_count);
                results.capacities.push(state.capacity.clone());
            }
            self.recorder.save_results()?;
        }
        Ok(())
    }

    /// Returns `None` if the session is interrupted.
    async fn run_trial(
        &mut self,
        subject: &SearchSubject<'_>,
        trial_plan: &TrialPlan,
        repeat: u32,
    ) -> Result<Option<TrialResult>> {
        if self.interrupt.is_cancelled() {
            return Ok(None);
        }
        let Some(target) = self.open_target(subject.spec).await? else { return Ok(None) };
        let plan = LoadedScenario { scenario: trial_plan.scenario.clone(), ..subject.plan.clone() };
        let mut initial_run = build_initial_run(&plan, subject.spec, repeat, &self.options);
        for value in &trial_plan.overrides {
            initial_run.command += &format!(" --set {}", shell_words::quote(value));
        }
        let abort_token = self.interrupt.child_token();
        let executor = self
            .build_executor(&plan, &target, initial_run, abort_token.clone())
            .map_err(|skipped_run| anyhow!(skipped_run.reasons.concat()))?;
        let mut detector = OverloadDetector::new(trial_plan);
        let mut end = TrialEnd::Finished;
        let abort_if_overloaded = |live: &LiveMetrics| {
            if detector.is_overloaded(live) {
                end = TrialEnd::AbortedByOverload;
                abort_token.cancel();
            }
        };
        let label = match trial_plan.value {
            Some(value) => format!("{}value {value}", subject.label),
            None => format!("{}{:.0}/s", subject.label, trial_plan.rate),
        };
        let mut run = self.execute_load(&executor, &label, abort_if_overloaded).await.run;
        self.delete_resources(&executor.context).await;
        target.shut_down().await;
        if self.interrupt.is_cancelled() {
            return Ok(None);
        }
        ensure!(run.phases.is_some(), "{}", run.reasons.join("; "));
        self.recorder.mark_known_failures(&mut run);
        Ok(Some(evaluate_trial(run, trial_plan, end)))
    }
}
