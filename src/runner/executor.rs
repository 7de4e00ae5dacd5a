//! Executes one run of a load scenario or a scripted case.

use std::sync::Arc;

use tokio::time::Instant;

use super::{
    context::RunContext,
    load::{FinishedRun, run_load},
    options::SessionOptions,
};
use crate::{
    conformance,
    outcome::{Case, Check, Endpoint, Hint, Run, Verdict, generate_hints},
    scenario::{Body, LoadedScenario, Scenario},
    targets::TargetSpec,
};

pub(super) struct RunExecutor {
    pub context: RunContext,
    pub scenario: Arc<Scenario>,
    /// The fields that identify the run, and no results.
    pub initial_run: Run,
    pub timeout_multiplier: f64,
    /// Whether the scenario is a conformance case.
    pub is_suite: bool,
}

impl RunExecutor {
    pub async fn execute_run(&self) -> FinishedRun {
        let Self { context, scenario, .. } = self;
        let start = Instant::now();
        let mut initial_run =
            Run { started_at: jiff::Timestamp::now(), ..self.initial_run.clone() };
        initial_run.endpoint.address.clone_from(&context.target.endpoint().address);
        initial_run.endpoint.project = Some(context.target.project().to_owned());
        let FinishedRun { mut run, shard_record } = match &scenario.body {
            Body::Load(load) => run_load(context, scenario, load, initial_run).await,
            Body::Script(script) => {
                let script_context = conformance::ScriptContext {
                    target: context.target.clone(),
                    resources: context.resources.clone(),
                    push_servers: context.push_servers.clone(),
                    interrupt: context.interrupt.clone(),
                    timeout_multiplier: self.timeout_multiplier,
                };
                FinishedRun {
                    run: conformance::run_script(script_context, scenario, script, initial_run)
                        .await,
                    shard_record: None,
                }
            }
        };
        run.seconds = start.elapsed().as_secs_f64();
        run.hints.extend(generate_hints(&run));
        if context.target.is_gcp() {
            run.hints.extend(build_missing_grants_hint(&run));
        }
        FinishedRun { run, shard_record }
    }
}

/// A run with the fields that identify it, and no results.
pub(super) fn build_initial_run(
    plan: &LoadedScenario,
    target: &TargetSpec,
    repeat: u32,
    options: &SessionOptions,
) -> Run {
    let scenario = &plan.scenario;
    let case = match &scenario.body {
        Body::Load(_) => None,
        Body::Script(script) => Some(Case {
            level: script.level,
            source: script.source.clone(),
            features: Vec::from_iter(conformance::Requirements::from_case(scenario).features),
            ..Case::default()
        }),
    };
    Run {
        scenario: scenario.name.clone(),
        description: scenario.description.clone(),
        target: target.name.clone(),
        variant: scenario.variant.clone(),
        repeat,
        seed: options.resolve_seed(scenario),
        run_id: options.run_id.to_string(),
        command: options.format_run_command(plan, target),
        started_at: jiff::Timestamp::now(),
        endpoint: Endpoint {
            spec: target.text.clone(),
            version: target.detect_version(),
            transport: options.connection.transport.to_string(),
            ..Endpoint::default()
        },
        plan_digest: scenario.compute_digest(),
        settings: Some(scenario.collect_settings()),
        case,
        ..Run::default()
    }
}

/// The result of a run that could not be executed or evaluated.
pub(super) fn mark_unevaluated(run: Run, verdict: Verdict, reason: String) -> Run {
    Run { verdict, reasons: vec![reason], reasons_verdict: Some(verdict), ..run }
}

/// Google Cloud Pub/Sub silently forwards no dead letters until its service agent has two roles.
fn build_missing_grants_hint(run: &Run) -> Option<Hint> {
    let has_no_dead_letters = run.subscriptions.values().any(|subscription| {
        let check = subscription.checks.get(&Check::DeadLetter);
        subscription.dead_lettered == 0 && check.is_some_and(|check| check.verdict > Verdict::Pass)
    });
    let is_failed_case =
        run.case.is_some() && run.scenario.contains("dead-letter") && run.verdict.is_deviation();
    (has_no_dead_letters || is_failed_case).then(|| Hint {
        finding: "Dead-lettering on Google Cloud Pub/Sub requires IAM grants.".into(),
        remedy: "Give service-PROJECT_NUMBER@gcp-sa-pubsub.iam.gserviceaccount.com the roles \
                 roles/pubsub.publisher and roles/pubsub.subscriber on the project."
            .into(),
    })
}
