//! Child processes: the commands of `exec` faults, their secrets, and faults that miss the broker.

#![cfg(unix)]

use std::{fs, net::TcpStream};

use pubsub_bench::{
    outcome::Verdict,
    protocol::{Code, Method},
};
use rustix::process::Signal;

use crate::support::{
    BINARY, Broker, CliRunner, MockProxy, NO_RESOURCES, ProxyAction, RunningCommand,
    SHORT_SCENARIO, assert_secret_absent, build_endless_scenario, map_concurrently, run_yaml,
    wait_until,
};

const SECRET: &str = "hunter2-s3cret";
/// A grandchild process whose liveness shows as an open port. It prints its address to a file.
const LISTENER_COMMAND: &str = "\"$BINARY\" serve --listen 127.0.0.1:0 > address 2>&1";

fn spawn_with_exec_fault(
    runner: &CliRunner,
    base_yaml: &str,
    fault: &str,
    target: [&str; 2],
) -> RunningCommand {
    let yaml = format!("{base_yaml}faults:\n  - exec: {{{fault}}}\n");
    let mut command = runner.build_run_command(&yaml, &[&target[..], &["--allow-exec"]].concat());
    runner.spawn_command(command.env("BINARY", BINARY).env("TOKEN", SECRET))
}

/// Waits until the file `name` has a complete line, and returns its last word.
fn wait_for_line(runner: &CliRunner, name: &str) -> String {
    wait_until(name, || {
        let text = fs::read_to_string(runner.resolve_path(name)).ok()?;
        Some(text.strip_suffix('\n')?.rsplit(' ').next()?.to_owned())
    })
}

fn wait_until_port_closes(address: &str) {
    wait_until("the port to close", || TcpStream::connect(address).err());
}

#[test]
fn interrupt_terminates_the_start_command_and_runs_the_stop_command() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[]);
    let fault = format!("start: '{LISTENER_COMMAND}; true', stop: 'echo stopped > log'");
    let running =
        spawn_with_exec_fault(&runner, &build_endless_scenario(), &fault, broker.target_args());
    let address = wait_for_line(&runner, "address");
    running.send_signal(Signal::TERM);
    running
        .wait_for_exit()
        .assert_exit_code(130)
        .assert_output_contains("Terminated the unfinished command");
    wait_until_port_closes(&address);
    assert_eq!(runner.read_file("log"), "stopped\n");
    assert_eq!(broker.list_resources(), NO_RESOURCES);
}

#[test]
fn interrupt_terminates_a_stop_command_that_ignores_sigterm() {
    let runner = CliRunner::new();
    let fault =
        format!("start: 'true', for: 1ms, stop: 'trap \"\" TERM; {LISTENER_COMMAND}; true'");
    let running =
        spawn_with_exec_fault(&runner, &build_endless_scenario(), &fault, ["-t", "reference"]);
    let address = wait_for_line(&runner, "address");
    running.send_signal(Signal::TERM);
    running
        .wait_for_exit()
        .assert_exit_code(130)
        .assert_output_contains("Terminated the unfinished command");
    wait_until_port_closes(&address);
}

#[test]
fn command_does_not_outlive_sigkill() {
    let runner = CliRunner::new();
    let fault = format!("start: '{LISTENER_COMMAND}; true'");
    let running =
        spawn_with_exec_fault(&runner, &build_endless_scenario(), &fault, ["-t", "reference"]);
    let address = wait_for_line(&runner, "address");
    running.send_signal(Signal::KILL);
    wait_until_port_closes(&address);
}

#[test]
fn background_process_of_a_finished_command_keeps_running() {
    let runner = CliRunner::new();
    // The loop also ends when the test's directory is deleted.
    runner.write_file("wait", "");
    let fault = "start: '(while [ -e wait ]; do sleep 0.1; done; echo alive > log) &'";
    spawn_with_exec_fault(&runner, SHORT_SCENARIO, fault, ["-t", "reference"])
        .wait_for_exit()
        .assert_exit_code(0);
    fs::remove_file(runner.resolve_path("wait")).unwrap();
    assert_eq!(wait_for_line(&runner, "log"), "alive");
}

#[test]
fn environment_values_in_a_failing_command_reach_no_output() {
    for reference in ["${TOKEN}", "$TOKEN", "$${TOKEN}"] {
        let runner = CliRunner::new();
        let fault = format!("start: 'echo {reference} | tee received; {reference}'");
        let running = spawn_with_exec_fault(&runner, SHORT_SCENARIO, &fault, ["-t", "reference"]);
        let output = running
            .wait_for_exit()
            .assert_exit_code(3)
            .assert_output_contains("exec fault failed")
            .assert_output_contains("TOKEN");
        assert_eq!(runner.read_file("received").trim(), SECRET);
        assert_secret_absent(SECRET, &runner, &output);
    }
}

#[test]
fn environment_values_in_a_set_flag_reach_no_output() {
    let runner = CliRunner::new();
    let set_flag = "--set=faults=[exec: {start: 'echo ${TOKEN} | tee received; exit 1'}]";
    let mut command =
        runner.build_run_command(SHORT_SCENARIO, &["-t", "reference", "--allow-exec", set_flag]);
    let output = runner.run_command(command.env("TOKEN", SECRET)).assert_exit_code(3);
    assert_eq!(runner.read_file("received").trim(), SECRET);
    assert_secret_absent(SECRET, &runner, &output);
}

#[test]
fn environment_values_are_redacted_from_a_launched_targets_log() {
    let runner = CliRunner::new();
    let target = format!(
        "exec:{BINARY} serve --listen 127.0.0.1:{{port}} & \
         until [ -e config ]; do sleep 0.1; done; cat config; echo key=$KEY; kill -9 0"
    );
    let yaml = build_endless_scenario()
        + "faults: [exec: {start: 'echo token=${TOKEN} > new; mv new config'}]";
    let mut command = runner.build_run_command(&yaml, &["-t", &target, "--allow-exec"]);
    let output = runner.run_command(command.env("TOKEN", SECRET).env("KEY", "other-secret"));
    let log = &output.single_run().endpoint.last_output;
    for expected in ["token=[redacted]", "key=[redacted]"] {
        assert!(log.contains(&expected.into()), "{log:?}");
    }
    assert_secret_absent(SECRET, &runner, &output);
}

#[test]
fn environment_values_are_redacted_from_a_targets_errors() {
    let runner = CliRunner::new();
    let proxy = MockProxy::spawn(|call| match call.method {
        Method::CREATE_SUBSCRIPTION => {
            ProxyAction::Reject(Code::NotFound, format!("no key {SECRET}"))
        }
        _ => ProxyAction::Forward,
    });
    let running = spawn_with_exec_fault(
        &runner,
        SHORT_SCENARIO,
        "start: 'echo ${TOKEN}'",
        proxy.target_args(),
    );
    assert_secret_absent(
        SECRET,
        &runner,
        &running.wait_for_exit().assert_exit_code(3).assert_output_contains("no key [redacted]"),
    );
}

#[test]
fn fault_that_reaches_only_a_wrapper_is_inconclusive() {
    for (name, timing) in [("freeze", "at: 200ms, for: 10m"), ("kill", "at: 200ms")] {
        let runner = CliRunner::new();
        let yaml = build_endless_scenario() + &format!("faults: [{name}: {{{timing}}}]");
        // Like `docker run`, the wrapper has another process start the broker: here, the test.
        let wrapper = "exec:echo {port} > port; sleep 600";
        let running = runner.spawn_scenario(&yaml, &["-t", wrapper]);
        let address = format!("127.0.0.1:{}", wait_for_line(&runner, "port"));
        let _broker =
            runner.spawn_command(&mut runner.build_command(&["serve", "--listen", &address]));
        let output = running
            .wait_for_exit()
            .assert_exit_code(3)
            .assert_output_contains(&format!("the {name} fault had no effect"));
        assert_eq!(output.single_run().verdict, Verdict::Inconclusive);
    }
}

#[test]
fn effective_faults_are_not_reported_as_having_no_effect() {
    let target = format!("exec:{BINARY} serve --listen 127.0.0.1:{{port}}; true");
    let fault_lists = [
        "[freeze: {every: 10ms, for: 1ms}]",
        "[freeze: {every: 70ms, for: 40ms}, freeze: {every: 30ms, for: 10ms}]",
        "[kill: {at: 100ms, every: 200ms}]",
        "[freeze: {at: 100ms, for: 800ms}, kill: {at: 300ms}]",
    ];
    map_concurrently(fault_lists, |faults| {
        let output = run_yaml(&format!("{SHORT_SCENARIO}faults: {faults}"), &["-t", &target]);
        // A kill loses the reference broker's backlog, which fails the run.
        assert!(matches!(output.exit_code, Some(0 | 1)), "{faults}: {}", output.combined_text());
    });
}
