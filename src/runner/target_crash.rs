//! The results that report a crash of a launched target during cases.

use std::{collections::BTreeSet, sync::Arc};

use super::{case_task::remove_load_results, executor::mark_unevaluated};
use crate::{
    client::CallSummary,
    outcome::{Case, Cause, CauseKind, Endpoint, Run, Verdict},
    targets::Target,
};

/// The id of the result for a crash that no case reproduces.
const UNATTRIBUTED_CRASH_ID: &str = "target.crash";

pub(super) struct TargetCrash {
    /// Otherwise the process is running but does not respond.
    has_exited: bool,
    last_output: Vec<String>,
    log_file: Option<String>,
}

impl TargetCrash {
    pub fn from_target(target: &Target) -> Self {
        let process = target.process();
        let crash_output = process.and_then(|process| process.read_crash_output());
        Self {
            has_exited: crash_output.is_some(),
            last_output: crash_output
                .or_else(|| process.map(|process| process.read_last_lines()))
                .unwrap_or_default(),
            log_file: process.and_then(|process| process.find_log_file()),
        }
    }

    /// Completes "the target ...".
    pub fn description(&self) -> &'static str {
        if self.has_exited { "crashed" } else { "stopped responding" }
    }

    /// Fails `run`, which was running alone. `rpcs` are the calls that may have caused the crash.
    pub fn build_failed_run(self, run: Run, rpcs: &BTreeSet<Arc<str>>, calls: &CallSummary) -> Run {
        let pending_rpcs = Vec::from_iter(rpcs.iter().cloned()).join(" or ");
        let (timing, rpc) = match &calls.last_response {
            _ if !rpcs.is_empty() => (format!("during {pending_rpcs}"), Some(&*pending_rpcs)),
            Some((rpc, _)) => (format!("after it responded to {rpc}"), Some(&**rpc)),
            None => ("before the first call".into(), None),
        };
        let reason = format!("The target {} {timing}.", self.description());
        let mut run = mark_unevaluated(remove_load_results(run), Verdict::Fail, reason);
        if let Some(case) = &mut run.case {
            case.failure = None;
        }
        self.add_evidence(run, rpc)
    }

    /// Builds an additional result, so that the crash affects the verdict although every case may
    /// have passed. `template` is any run of the same target and repeat.
    pub fn build_unattributed_run(self, template: &Run, command: &str) -> Run {
        let run = Run {
            scenario: UNATTRIBUTED_CRASH_ID.into(),
            description: "The target keeps running while cases run concurrently.".into(),
            target: template.target.clone(),
            repeat: template.repeat,
            seed: template.seed,
            run_id: template.run_id.clone(),
            command: command.into(),
            started_at: template.started_at,
            endpoint: template.endpoint.clone(),
            case: Some(Case::default()),
            ..Run::default()
        };
        let reason = format!(
            "The target {}, but not while a case was running alone. The cause may be concurrent \
             cases, or the deletion of their resources.",
            self.description()
        );
        // An overloaded machine can make a correct target miss a probe.
        let verdict = if self.has_exited { Verdict::Fail } else { Verdict::Inconclusive };
        self.add_evidence(mark_unevaluated(run, verdict, reason), None)
    }

    fn add_evidence(self, run: Run, rpc: Option<&str>) -> Run {
        let endpoint =
            Endpoint { last_output: self.last_output, log_file: self.log_file, ..run.endpoint };
        Run { endpoint, cause: Some(Cause::new(CauseKind::Crash, rpc)), ..run }
    }
}
