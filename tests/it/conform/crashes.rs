//! A launched target that crashes is restarted, and only the cases that crash it fail.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use parking_lot::Mutex;
use pubsub_bench::{
    outcome::Verdict,
    protocol::{Method, proto::PublishRequest},
};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};

use super::list_cases;
use crate::support::{CliRunner, CommandOutput, MockProxy, ProxyAction, RecordedCall};

/// The process reports its id and port, and the test serves that port in its name.
const TARGET: &str = "--target=broker=exec:trap 'echo panic: not implemented; exit 2' USR1; \
                      echo $$ {port} > launch.tmp; mv launch.tmp launch; sleep 600 & wait";
const CASES: [&str; 5] =
    ["publish.empty", "publish.ids", "seek.ordered", "seek.time-purge", "ack.nack"];

/// Runs `cases` on a launched target that crashes on each call for which `is_fatal` is true.
fn run_on_crashing_target(
    runner: &CliRunner,
    cases: &[&str],
    is_fatal: impl Fn(&RecordedCall) -> bool + Send + Sync + 'static,
) -> CommandOutput {
    let process_id = Arc::new(Mutex::new(None));
    let fatal_process_id = process_id.clone();
    let proxy = MockProxy::spawn(move |call| {
        if !is_fatal(call) {
            return ProxyAction::Forward;
        }
        if let Some(id) = fatal_process_id.lock().take() {
            kill_process(id, Signal::USR1).unwrap();
        }
        ProxyAction::Hang
    });
    let runtime = Runtime::new().unwrap();
    runtime.spawn(serve_launches(runner.resolve_path("launch"), proxy.address.clone(), process_id));
    runner.run_binary(&[&["conform", TARGET, "--out", "out"], cases].concat())
}

async fn serve_launches(path: PathBuf, upstream: String, process_id: Arc<Mutex<Option<Pid>>>) {
    let mut poll_interval = tokio::time::interval(Duration::from_millis(10));
    loop {
        poll_interval.tick().await;
        let Ok(text) = fs::read_to_string(&path) else { continue };
        fs::remove_file(&path).unwrap();
        let (id, port) = text.trim().split_once(' ').unwrap();
        *process_id.lock() = Pid::from_raw(id.parse().unwrap());
        let listener = TcpListener::bind(format!("127.0.0.1:{port}")).await.unwrap();
        tokio::spawn(forward_connections(listener, upstream.clone()));
    }
}

async fn forward_connections(listener: TcpListener, upstream: String) {
    while let Ok((mut client, _)) = listener.accept().await {
        let mut server = TcpStream::connect(&upstream).await.unwrap();
        tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
    }
}

fn list_failed_cases(output: &CommandOutput) -> Vec<&str> {
    let undecided = list_cases(output, |verdict| !matches!(verdict, Verdict::Pass | Verdict::Fail));
    assert_eq!(undecided, [""; 0], "{}", output.combined_text());
    list_cases(output, |verdict| verdict == Verdict::Fail)
}

#[test]
fn only_the_cases_that_use_the_fatal_rpc_fail() {
    let runner = CliRunner::new();
    let output = run_on_crashing_target(&runner, &CASES, |call| call.method == Method::SEEK)
        .assert_exit_code(1)
        .assert_output_contains("2 cases crash the target with Seek")
        .assert_output_contains("The target crashed during Seek.")
        .assert_output_contains("panic: not implemented")
        .assert_output_contains("target-logs/broker.log");
    assert_eq!(list_failed_cases(&output), ["seek.ordered", "seek.time-purge"]);
    assert_eq!(output.results().runs.len(), CASES.len());
    assert!(runner.read_file("out/target-logs/broker.log").contains("panic: not implemented"));
    assert!(runner.read_file("out/failed-cases/seek.ordered.jsonl").contains(r#""rpc":"Seek""#));
}

#[test]
fn only_the_case_that_sends_the_fatal_input_fails() {
    let has_empty_message = |call: &RecordedCall| {
        call.method == Method::PUBLISH
            && call.decode_request::<PublishRequest>().messages.contains(&Default::default())
    };
    let output = run_on_crashing_target(&CliRunner::new(), &CASES, has_empty_message)
        .assert_output_contains("The target crashed during Publish.");
    assert_eq!(list_failed_cases(&output), ["publish.empty"]);
}

#[test]
fn load_case_that_crashes_the_target_fails() {
    let cases = ["load.ordered-keys", "publish.ids"];
    let is_stream = |call: &RecordedCall| call.method == Method::STREAMING_PULL;
    let output = run_on_crashing_target(&CliRunner::new(), &cases, is_stream);
    assert_eq!(list_failed_cases(&output), ["load.ordered-keys"]);
    assert!(output.results().runs[0].reasons[0].contains("StreamingPull"));
}

#[test]
fn crash_during_cleanup_fails_the_command_but_no_case() {
    let cases = ["ack.nack", "publish.ids"];
    let is_deletion = |call: &RecordedCall| call.method == Method::DELETE_TOPIC;
    let output = run_on_crashing_target(&CliRunner::new(), &cases, is_deletion)
        .assert_exit_code(1)
        .assert_output_contains("panic: not implemented");
    assert_eq!(list_failed_cases(&output), ["target.crash"]);
    assert!(!output.results().interrupted);
}
