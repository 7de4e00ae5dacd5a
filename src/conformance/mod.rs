//! Executes a scripted scenario step by step and computes its verdict.
//!
//! This module may depend on `workload` (for the push server), `targets`, `check`, `scenario`,
//! `client`, `protocol` and `outcome`. It must not depend on `runner` or `cli`.

mod ack_steps;
mod call_file;
mod call_steps;
mod cause;
mod context;
mod delivery;
mod expectations;
mod http_recorder;
mod http_request;
mod interpreter;
mod message_registry;
mod message_source;
mod pagination;
mod pattern;
mod publish_step;
mod receive_loop;
mod receive_state;
mod receive_steps;
mod requirements;
mod source_steps;
mod step_error;
mod transcript;
mod unary_call;
mod variables;

pub use self::{
    call_file::encode_calls,
    cause::{add_script_cause, find_missing_load_rpc},
    context::ScriptContext,
    requirements::Requirements,
};
use self::{
    interpreter::ScriptInterpreter,
    step_error::{Mismatch, StepError},
};
use crate::{
    client::Transport,
    outcome::{Cause, CauseKind, Level, Run, StepFailure, Verdict},
    scenario::{
        Scenario,
        steps::{Action, DeliveryChannel, Script, SkipCondition, Step},
    },
};

const NO_PUSH_HINT: &str = "No push request was received. A target in a container or on another \
                            machine needs --push-listen and --push-url to reach the push server.";

/// Executes `script` and returns `initial_run` with the result filled in. The caller must delete
/// the resources that this creates.
pub async fn run_script(
    context: ScriptContext,
    scenario: &Scenario,
    script: &Script,
    initial_run: Run,
) -> Run {
    if let Some(reason) = find_skip_reason(&context, script) {
        return Run { verdict: Verdict::Skipped, reasons: vec![reason.into()], ..initial_run };
    }
    let mut interpreter = ScriptInterpreter::new(&context, scenario, script);
    let execution = execute_and_confirm_failure(&mut interpreter);
    let result = context.interrupt.run_until_cancelled(execution).await;
    let result = result.unwrap_or(Err(StepError::Inconclusive("The run was interrupted.".into())));
    build_result(&interpreter, result, initial_run)
}

fn find_skip_reason(context: &ScriptContext, script: &Script) -> Option<&'static str> {
    let uses_rest = context.target.endpoint().transport == Transport::Rest;
    let skips_on = |setting| {
        script.steps.iter().any(|step| matches!(step.value, Action::SkipOn(on) if on == setting))
    };
    if uses_rest
        && script
            .delivery_sources
            .values()
            .any(|source| matches!(source.channel, DeliveryChannel::Stream(_)))
    {
        Some("StreamingPull is not available over REST.")
    } else if uses_rest && skips_on(SkipCondition::Rest) {
        Some("This case cannot run over REST.")
    } else if context.target.is_gcp() && skips_on(SkipCondition::Gcp) {
        Some("This case cannot run on Google Cloud Pub/Sub.")
    } else {
        None
    }
}

/// Reports a violation only if the target is still reachable and has closed no stream.
async fn execute_and_confirm_failure(
    interpreter: &mut ScriptInterpreter<'_>,
) -> Result<(), StepError> {
    let result = interpreter.execute_script().await;
    if let Err(StepError::Violation(Mismatch { expected, actual })) = &result {
        interpreter.require_reachable_target().await?;
        if interpreter.stream_was_disconnected {
            return Err(StepError::Inconclusive(format!(
                "The target closed a stream during the case, which is permitted. \
                 A later step expected {expected}; actual: {actual}."
            )));
        }
    }
    result
}

fn build_result(
    interpreter: &ScriptInterpreter<'_>,
    result: Result<(), StepError>,
    mut initial_run: Run,
) -> Run {
    let mut case = initial_run.case.take().unwrap_or_default();
    let sanitize = |text: &str| interpreter.variables.sanitize_text(text);
    let build_failure = |step: &Step, mismatch: &Mismatch| StepFailure {
        file: interpreter.script.file.clone(),
        line: step.line,
        step: strip_braces(&step.text).into(),
        expected: sanitize(&mismatch.expected),
        actual: sanitize(&mismatch.actual),
    };
    let mut reasons = Vec::new();
    let verdict = match result {
        Ok(()) => {
            let warning = interpreter.first_warning.as_ref();
            case.failure = warning.map(|(step, mismatch)| build_failure(step, mismatch));
            if case.failure.is_some() { Verdict::Warn } else { Verdict::Pass }
        }
        Err(StepError::Violation(mismatch)) => {
            match interpreter.current_step {
                Some(step) => case.failure = Some(build_failure(step, &mismatch)),
                None => reasons.push(sanitize(&mismatch.actual)),
            }
            if interpreter.accepted_invalid_request {
                initial_run.cause = Some(Cause::new(CauseKind::InvalidRequestAccepted, None));
            }
            if interpreter.timed_out_before_any_push {
                reasons.push(NO_PUSH_HINT.into());
            }
            if case.level == Level::Must { Verdict::Fail } else { Verdict::Warn }
        }
        Err(StepError::Unsupported(reason)) => {
            reasons.push(sanitize(&reason));
            Verdict::Unsupported
        }
        Err(StepError::Inconclusive(reason)) => {
            reasons.push(sanitize(&reason));
            Verdict::Inconclusive
        }
    };
    if verdict != Verdict::Pass {
        case.transcript = interpreter.transcript.to_sorted_events();
    }
    Run { verdict, reasons, case: Some(case), ..initial_run }
}

/// Converts a step's stored form, `{action: ...}`, to its source form, `action: ...`.
fn strip_braces(step: &str) -> &str {
    step.strip_prefix('{').and_then(|step| step.strip_suffix('}')).unwrap_or(step)
}
