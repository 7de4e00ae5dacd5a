//! Compares the verdicts of a run with the broker's log of defect activations.

use super::{
    case::{Case, DefectProfile},
    detectability::find_undetectable_reason,
    execute::Outcome,
};
use crate::{
    broker::Defect,
    outcome::{Check, Verdict},
};

/// Part of the name of a subscription that reads dead letters.
const DEAD_LETTER_NAMESPACE: &str = "dead-";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evaluation {
    /// The broker was correct, or its defect never activated, and the run did not fail.
    CorrectPass,
    CorrectWarning,
    CorrectInconclusive,
    FalsePositive,
    Detected,
    FalseNegative,
    Undetectable(&'static str),
}

pub fn evaluate_outcome(case: &Case, outcome: &Outcome) -> Evaluation {
    let Some(profile) = case.profile.filter(|_| !outcome.activations.is_empty()) else {
        return match outcome.run.verdict {
            Verdict::Fail => Evaluation::FalsePositive,
            Verdict::Inconclusive => Evaluation::CorrectInconclusive,
            Verdict::Warn => Evaluation::CorrectWarning,
            _ => Evaluation::CorrectPass,
        };
    };
    if is_reported(profile, outcome) {
        Evaluation::Detected
    } else {
        find_undetectable_reason(case, outcome)
            .map_or(Evaluation::FalseNegative, Evaluation::Undetectable)
    }
}

fn is_reported(profile: DefectProfile, outcome: &Outcome) -> bool {
    let affects_dead_letters = outcome.activations.iter().any(|activation| {
        activation.subscription.as_ref().is_some_and(|name| name.contains(DEAD_LETTER_NAMESPACE))
    });
    let alternative_checks: &[Check] = match profile.defect {
        // With exactly-once delivery, a `lease` warning becomes a failure. A message whose ack
        // never takes effect also blocks its key, so later messages are never delivered.
        _ if profile.check == Check::Lease => &[Check::ExactlyOnce, Check::AtLeastOnce],
        // The poison message after the blocked message is never forwarded.
        Defect::BlockKeyAfterDeadLetter => &[Check::DeadLetter],
        _ if affects_dead_letters => &[Check::DeadLetter],
        _ => &[],
    };
    outcome.run.checks().any(|(check, verdict)| match verdict {
        Verdict::Fail => check == profile.check || alternative_checks.contains(&check),
        _ => check == profile.check && verdict == profile.min_verdict,
    })
}
