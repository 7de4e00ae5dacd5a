//! Load runs on Google's emulator: its correct behaviors pass, and its known bugs are detected.

use pubsub_bench::outcome::{Check, Verdict};

use crate::support::{CliRunner, run_yaml};

const TARGET_ARGS: [&str; 2] = ["--target", "google-emulator"];

#[test]
#[ignore = "needs Google's emulator"]
fn delivery_modes_ordering_and_dead_lettering_pass() {
    let yaml = "
publishers:
  plain: {topic: events, count: 2000}
  keyed: {topic: keyed, count: 2000, rate: 500/s, message: {ordering_keys: 10}}
subscriptions:
  pulled: {topic: events, delivery: pull}
  streamed: {topic: events}
  pushed: {topic: events, delivery: push}
  ordered: {topic: keyed, ordering: true}
  poisoned: {topic: events, dead_letter: {max_attempts: 5}, faults: [poison: {share: 1%}]}
";
    let output = run_yaml(yaml, &TARGET_ARGS).assert_exit_code(0);
    let run = output.single_run();
    assert!(run.subscriptions.values().all(|result| result.unique == 2000 && result.missing == 0));
    assert_eq!(run.subscriptions["ordered"].checks[&Check::Ordering].verdict, Verdict::Pass);
    assert_eq!(run.subscriptions["poisoned"].dead_lettered, run.faults[0].fired_count);
}

#[test]
#[ignore = "needs Google's emulator"]
fn ignored_filter_and_flow_control_fail() {
    let yaml = r#"
publishers:
  shop: {topic: orders, count: 60, rate: 20/s, message: {attributes: {tier: [gold, tin]}}}
subscriptions:
  filtered: {topic: orders, filter: attributes.tier = "gold"}
  limited: {topic: orders, work: 300ms, flow_control: {max_messages: 3}}
"#;
    let output = run_yaml(yaml, &TARGET_ARGS).assert_exit_code(1);
    for (name, check) in [("filtered", Check::Filter), ("limited", Check::FlowControl)] {
        let result = &output.single_run().subscriptions[name].checks[&check];
        assert_eq!(result.verdict, Verdict::Fail, "{}", output.combined_text());
        assert!(result.summary.contains("accepted and ignored"), "{}", result.summary);
    }
}

#[test]
#[ignore = "needs Google's emulator"]
fn key_blocked_by_a_dead_letter_fails_and_the_run_terminates() {
    let output = CliRunner::new()
        .run_binary(&[&["run", "ordered-dead-letter", "--out", "out"], &TARGET_ARGS[..]].concat())
        .assert_exit_code(1);
    assert!(
        output.single_run().subscriptions["projector"].missing > 0,
        "{}",
        output.combined_text()
    );
}
