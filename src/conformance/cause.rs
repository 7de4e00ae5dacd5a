//! Finds the RPC behind a case's verdict, by which reports group failures.

use super::requirements::Requirements;
use crate::{
    client::CallSummary,
    outcome::{Cause, CauseKind, Run, Verdict},
    protocol::{Code, Status},
    scenario::Scenario,
};

/// Sets the cause of a scripted case from the errors that the target returned.
pub fn add_script_cause(run: &mut Run, calls: &CallSummary) {
    let mut errors = calls.errors.iter().rev();
    if run.verdict == Verdict::Unsupported {
        let Some((rpc, _)) = errors.find(|(_, error)| error.code == Code::Unimplemented) else {
            return;
        };
        if let Some(reason) = run.reasons.first_mut() {
            *reason = format!("This case needs {rpc}, which is unimplemented. {reason}");
        }
        run.cause = Some(Cause::new(CauseKind::Unimplemented, Some(rpc)));
    } else if run.verdict.is_deviation() && run.cause.is_none() {
        let failure = run.case.as_ref().and_then(|case| case.failure.as_ref());
        let actual = failure.map(|failure| &failure.actual).or(run.reasons.first());
        let is_reported =
            |error: &Status| actual.is_some_and(|text| text.contains(error.code.name()));
        run.cause = errors
            .find(|(_, error)| is_reported(error))
            .map(|(rpc, _)| Cause::new(CauseKind::UnexpectedError, Some(rpc)));
    }
}

/// Returns the cause and the reason if a load is inconclusive and needs an unimplemented RPC.
pub fn find_missing_load_rpc(
    run: &Run,
    scenario: &Scenario,
    calls: &CallSummary,
) -> Option<(Cause, String)> {
    if run.verdict != Verdict::Inconclusive {
        return None;
    }
    let required_rpcs = Requirements::from_scenario(scenario).rpcs;
    let (rpc, error) = calls
        .errors
        .iter()
        .find(|(rpc, error)| error.code == Code::Unimplemented && required_rpcs.contains(&**rpc))?;
    let reason =
        format!("This case needs {rpc}, which is unimplemented. The target returned {error}");
    Some((Cause::new(CauseKind::Unimplemented, Some(rpc)), reason))
}
