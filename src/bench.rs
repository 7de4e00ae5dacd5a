//! The library API, which runs scenarios and the conformance suite from a broker's own tests.

use std::{
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, Error, Result, ensure};
use tokio::{net::TcpListener, runtime::Runtime, sync::oneshot};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    broker,
    outcome::Results,
    report,
    runner::{KnownFailures, Session, SessionEvent, SessionOptions, run_preflight_checks},
    scenario::{self, LoadedScenario},
    targets::{Program, RunId, TargetKind, TargetSpec},
};

/// Maximum time that dropping a run blocks. It is bounded because the target may be served by the
/// blocked thread, in which case cleanup can finish only afterwards.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

/// A target and the options with which to test it. Runs write no result files.
///
/// A run returns an error only if it could not start; every other outcome is in the [`Results`].
///
/// Dropping a run's future interrupts the run and deletes its resources. The drop blocks for up to
/// 5 s, after which deletion continues on a background thread.
#[derive(Debug, Clone)]
pub struct Bench {
    options: SessionOptions,
}

impl Bench {
    /// `target` is a `--target` value, usually `HOST:PORT`. `reference` is served in this process,
    /// so `kill` and `freeze` faults do not apply to it. `gcp` is rejected.
    pub fn new(target: impl ToString) -> Result<Self> {
        let target: TargetSpec = target.to_string().parse().map_err(Error::msg)?;
        ensure!(
            !target.is_gcp(),
            "Bench does not accept gcp, because only the command line can confirm the cost"
        );
        Ok(Self { options: SessionOptions::new(vec![target]) })
    }

    /// Overrides a scenario value. `change` has the format of `--set`: `path=value`.
    pub fn set(mut self, change: &str) -> Result<Self> {
        self.options.overrides.push(change.parse().map_err(Error::msg)?);
        Ok(self)
    }

    /// Treats the failures that `file` lists as expected, as `--known-failures` does.
    pub fn known_failures(mut self, file: impl AsRef<Path>) -> Result<Self> {
        self.options.known_failures = Some(KnownFailures::read(file.as_ref())?);
        Ok(self)
    }

    /// Runs a scenario file, a directory of them, or a built-in scenario.
    pub async fn run(&self, scenario: &str) -> Result<Results> {
        spawn_session(
            scenario::load_scenarios(scenario, &self.options.overrides)?,
            self.options.clone(),
        )
        .await
    }

    /// Runs the conformance cases that match `patterns`, such as `ordering.*`, or all if it is empty.
    pub async fn conform(&self, patterns: &[&str]) -> Result<Results> {
        let cases = scenario::select_cases(patterns, &self.options.overrides)?;
        spawn_session(cases, SessionOptions { is_suite: true, ..self.options.clone() }).await
    }
}

/// Formats `results` as the command line does, without colors.
pub fn summary(results: &Results) -> String {
    anstream::adapter::strip_str(&report::render_summary(results)).to_string()
}

/// Runs the session on its own thread and runtime, so that it can still delete its resources after
/// the caller has dropped this future or shut down its runtime.
async fn spawn_session(plans: Vec<LoadedScenario>, options: SessionOptions) -> Result<Results> {
    let interrupt = CancellationToken::new();
    let (result_sender, result_receiver) = oneshot::channel();
    let (exit_sender, thread_exit) = mpsc::channel();
    let _guard = SessionGuard { interrupt: interrupt.clone(), thread_exit };
    thread::Builder::new().name("pubsub-bench".into()).spawn(move || {
        let result = Runtime::new().map_err(Error::from).and_then(|runtime| {
            let result = runtime.block_on(run_session(plans, options, interrupt));
            // Do not wait for a DNS lookup that hangs.
            runtime.shutdown_background();
            result
        });
        _ = exit_sender.send(());
        _ = result_sender.send(result);
    })?;
    result_receiver.await.context("the session thread panicked")?
}

/// Interrupts the session when dropped, and waits for its cleanup, because the process may be about
/// to exit.
struct SessionGuard {
    interrupt: CancellationToken,
    thread_exit: mpsc::Receiver<()>,
}

impl Drop for SessionGuard {
    fn drop(&mut self) {
        self.interrupt.cancel();
        if self.thread_exit.recv_timeout(CLEANUP_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            tracing::warn!("a dropped run is still deleting its resources in the background");
        }
    }
}

async fn run_session(
    mut plans: Vec<LoadedScenario>,
    mut options: SessionOptions,
    interrupt: CancellationToken,
) -> Result<Results> {
    // Launching `reference` would execute the current program, which here is not pubsub-bench.
    let mut brokers = Vec::new();
    for target in &mut options.targets {
        if target.kind == TargetKind::Launched(Program::Reference) {
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            target.kind = TargetKind::Plaintext(listener.local_addr()?.to_string());
            brokers
                .push(AbortOnDropHandle::new(tokio::spawn(broker::serve_listener(listener, []))));
        }
    }
    options.run_id = RunId::new_random();
    run_preflight_checks(&mut plans, &options)?;
    let log_notice = |event: SessionEvent| {
        if let SessionEvent::Notice(text) = event {
            tracing::warn!("{text}");
        }
    };
    let mut session = Session::new(options, None, interrupt, log_notice);
    let run_result = session.run(&plans).await;
    let results = session.finish().await;
    run_result.map(|()| results)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::Verdict;

    #[tokio::test]
    async fn run_future_is_send_and_needs_no_binary() {
        let bench = Bench::new("reference").unwrap();
        let results = tokio::spawn(async move { bench.run("topic.errors").await });
        assert_eq!(results.await.unwrap().unwrap().verdict, Verdict::Pass);
    }

    #[test]
    fn gcp_target_is_rejected() {
        assert!(Bench::new("gcp").unwrap_err().to_string().contains("cost"));
    }
}
