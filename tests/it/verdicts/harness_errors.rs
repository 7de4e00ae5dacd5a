//! A stall or an exhausted resource of the harness is never attributed to the target.

use std::{thread, time::Duration};

use pubsub_bench::{
    outcome::{Check, Verdict},
    protocol::Method,
};
use rustix::process::Signal;

use crate::support::{Broker, CliRunner, MockProxy, ProxyAction, build_scenario};

#[test]
fn suspension_of_the_harness_does_not_use_up_the_drain_timeout() {
    let runner = CliRunner::new();
    let proxy = MockProxy::spawn(|_| ProxyAction::Forward);
    let yaml = build_scenario("count: 250, rate: max", "start: 3s", "drain: 3s");
    let running = runner.spawn_scenario(&yaml, &proxy.target_args());
    proxy.wait_for_call(Method::PUBLISH);
    // The suspension has to start before the consumers do, and after the last Publish response,
    // which would otherwise restart the drain timeout on resumption.
    thread::sleep(Duration::from_millis(1500));
    running.send_signal(Signal::STOP);
    // The sleep is the suspension under test.
    thread::sleep(Duration::from_secs(4));
    running.send_signal(Signal::CONT);

    let output = running.wait_for_exit().assert_exit_code(0);
    output.assert_check_verdict(Check::AtLeastOnce, Verdict::Pass);
    assert_eq!(output.shipping_result().unique, 250);
    let stalled_seconds = output.single_run().harness.stalled_seconds;
    assert!(stalled_seconds >= 3.9, "{stalled_seconds}");
}

#[test]
fn descriptor_exhaustion_by_push_connections_is_inconclusive_and_names_the_limit() {
    let yaml = "
publishers:
  checkout: {topic: orders, count: 300, rate: max}
subscriptions:
  shipping: {topic: orders, delivery: push, work: 1s, dead_letter: {max_attempts: 5}}
  billing: {topic: orders, delivery: push, work: 1s, dead_letter: {max_attempts: 5}}
  audit: {topic: orders, delivery: push, work: 1s, dead_letter: {max_attempts: 5}}
";
    let broker = Broker::spawn(&[]);
    let output = CliRunner::new()
        .run_with_ulimit("-n 64", yaml, &broker.target_args())
        .assert_exit_code(3)
        .assert_output_contains("ulimit -n");
    assert_eq!(output.single_run().verdict, Verdict::Inconclusive);
    output.assert_no_failed_check_except(&[]);
}

#[test]
fn hard_descriptor_limit_is_inconclusive_and_soft_limit_is_raised() {
    let broker = Broker::spawn(&[]);
    let yaml = build_scenario("count: 200, rate: 200/s", "clients: 100", "drain: 2s");
    let run_with_ulimit =
        |ulimit_args| CliRunner::new().run_with_ulimit(ulimit_args, &yaml, &broker.target_args());
    let output = run_with_ulimit("-n 64").assert_exit_code(3).assert_output_contains("ulimit -n");
    assert_eq!(output.single_run().verdict, Verdict::Inconclusive);
    run_with_ulimit("-S -n 64").assert_exit_code(0);
}
