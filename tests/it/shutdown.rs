//! Shutdown on signals, and the lifecycle of launched targets.

#![cfg(unix)]

use std::{net::TcpStream, time::Duration};

use pubsub_bench::{outcome::Verdict, protocol::Method};
use rustix::process::Signal;

use crate::support::{
    BINARY, CliRunner, MockProxy, NO_RESOURCES, ProxyAction, SHORT_SCENARIO,
    build_endless_scenario, run_yaml, wait_until,
};

/// A broker under two shells that ignores SIGTERM, so only SIGKILL to the process group stops it.
fn build_target_ignoring_sigterm() -> String {
    format!(
        "exec:trap '' TERM; echo {{port}} > port; (sh -c '{BINARY} serve --listen 127.0.0.1:{{port}}'; sleep 600); true"
    )
}

fn wait_for_target_exit(runner: &CliRunner) {
    let address = format!("127.0.0.1:{}", runner.read_file("port").trim());
    wait_until("the target to exit", || TcpStream::connect(&address).err());
}

#[test]
fn signal_writes_partial_report_and_deletes_resources() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let runner = CliRunner::new();
        let proxy = MockProxy::spawn(|_| ProxyAction::Forward);
        let running = runner.spawn_scenario(&build_endless_scenario(), &proxy.target_args());
        proxy.wait_for_call(Method::ACKNOWLEDGE);
        running.send_signal(signal);
        let output = running.wait_for_exit().assert_exit_code(130);
        assert!(output.results().interrupted && runner.resolve_path("out/report.html").exists());
        assert_eq!(output.results().verdict, Verdict::Inconclusive);
        assert!(output.single_run().subscriptions["shipping"].unique > 0);
        assert_eq!(proxy.broker.list_resources(), NO_RESOURCES);
    }
}

#[test]
fn repeated_sighup_does_not_skip_cleanup() {
    let proxy = MockProxy::spawn(|call| match call.method {
        Method::DELETE_SUBSCRIPTION => ProxyAction::ForwardAfter(Duration::from_secs(1)),
        _ => ProxyAction::Forward,
    });
    let runner = CliRunner::new();
    let running = runner.spawn_scenario(&build_endless_scenario(), &proxy.target_args());
    proxy.wait_for_call(Method::PUBLISH);
    running.send_signal(Signal::HUP);
    proxy.wait_for_call(Method::DELETE_SUBSCRIPTION);
    running.send_signal(Signal::HUP);
    running.wait_for_exit().assert_exit_code(130);
    assert_eq!(proxy.broker.list_resources(), NO_RESOURCES);
}

#[test]
fn sighup_is_ignored_under_nohup() {
    let runner = CliRunner::new();
    let proxy = MockProxy::spawn(|_| ProxyAction::Forward);
    runner.write_file("short.yaml", SHORT_SCENARIO);
    let mut command = runner.build_external_command("nohup");
    let running =
        runner.spawn_command(command.args([BINARY, "run", "short.yaml"]).args(proxy.target_args()));
    proxy.wait_for_call(Method::CREATE_TOPIC);
    running.send_signal(Signal::HUP);
    running.wait_for_exit().assert_exit_code(0);
}

#[test]
fn second_signal_aborts_cleanup_after_results_are_stored() {
    let proxy = MockProxy::spawn(|call| match call.method {
        Method::DELETE_SUBSCRIPTION => ProxyAction::Hang,
        _ => ProxyAction::Forward,
    });
    let runner = CliRunner::new();
    let running = runner.spawn_scenario(&build_endless_scenario(), &proxy.target_args());
    proxy.wait_for_call(Method::PUBLISH);
    running.send_signal(Signal::INT);
    proxy.wait_for_call(Method::DELETE_SUBSCRIPTION);
    running.send_signal(Signal::INT);
    let output = running.wait_for_exit().assert_exit_code(130);
    assert!(output.single_run().scenario == "short" && !output.stdout.contains("Report:"));
}

#[test]
fn frozen_target_exits_after_harness_gets_sigkill() {
    let runner = CliRunner::new();
    let yaml = build_endless_scenario() + "faults: [freeze: {at: 0.1s, for: 10m}]";
    let running = runner.spawn_scenario(&yaml, &["-t", &build_target_ignoring_sigterm()]);
    running.wait_for_publishing();
    running.send_signal(Signal::KILL);
    assert_eq!(running.wait_for_exit().exit_code, None);
    wait_for_target_exit(&runner);
}

#[test]
fn launched_target_usage_includes_child_processes() {
    let runner = CliRunner::new();
    let output = runner
        .run_scenario(SHORT_SCENARIO, &["-t", &build_target_ignoring_sigterm()])
        .assert_exit_code(0);
    // The three shells alone use far less memory than this.
    assert!(output.single_run().target_usage.as_ref().unwrap().peak_rss_bytes > 8 << 20);
    wait_for_target_exit(&runner);
}

#[test]
fn launched_target_output_does_not_block() {
    let verbose_target =
        format!("exec:head -c 3000000 /dev/zero; {BINARY} serve --listen 127.0.0.1:{{port}}");
    run_yaml(SHORT_SCENARIO, &["-t", &verbose_target]).assert_exit_code(0);
}

#[test]
fn startup_failure_reports_the_cause() {
    let output =
        run_yaml(SHORT_SCENARIO, &["-t", r"exec:printf 'no disk\033[2J for {port}\n' >&2; exit 7"]);
    assert!(
        !output
            .assert_exit_code(3)
            .assert_output_contains("no disk")
            .assert_output_contains("exit status: 7")
            .combined_text()
            .contains('\x1b')
    );
    run_yaml(SHORT_SCENARIO, &["-t", "exec:sleep 600 # {port}", "--start-timeout", "1s"])
        .assert_exit_code(3)
        .assert_output_contains("--start-timeout");
    let runner = CliRunner::new();
    let mut without_sdk = runner.build_run_command(SHORT_SCENARIO, &["-t", "google-emulator"]);
    runner
        .run_command(without_sdk.env("PATH", ""))
        .assert_exit_code(3)
        .assert_output_contains("no gcloud on PATH");
}

#[test]
#[ignore = "needs Google's emulator"]
fn google_emulator_is_located_and_its_version_recorded() {
    let output = run_yaml(SHORT_SCENARIO, &["-t", "google-emulator"]).assert_exit_code(0);
    let version = output.single_run().endpoint.version.as_deref().unwrap();
    assert!(version.split('.').all(|part| part.parse::<u32>().is_ok()), "{version}");
}

#[test]
fn launched_target_gets_grace_period_after_sigterm() {
    let runner = CliRunner::new();
    let broker = format!(
        "trap 'sleep 0.2; echo done > shutdown_log; exit' TERM\n{BINARY} serve --listen 127.0.0.1:$1 & wait"
    );
    runner.write_file("broker.sh", broker);
    runner
        .run_scenario(SHORT_SCENARIO, &["-t", "exec:sh broker.sh {port}; true"])
        .assert_exit_code(0);
    assert_eq!(runner.read_file("shutdown_log"), "done\n");
}
