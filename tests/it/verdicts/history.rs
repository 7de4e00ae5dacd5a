//! `run --record-history` stores enough to follow one message and to recompute every check.

use pubsub_bench::{
    outcome::{Check, SubscriptionResult, Verdict},
    runner::load::replay_history,
    scenario,
};
use serde_json::{Value, json};

use crate::support::{Broker, CliRunner, CommandOutput, SHORT_SCENARIO};

/// Returns the command's output and the text of `history.jsonl`.
fn run_with_history(defects: &[&str], yaml: &str) -> (CommandOutput, String) {
    let runner = CliRunner::new();
    let broker = Broker::spawn(defects);
    let args = ["--target", &broker.address, "--seed=1", "--record-history"];
    let output = runner.run_scenario(yaml, &args);
    assert!(output.stored_results.is_some(), "{}", output.combined_text());
    (output, runner.read_file("out/history.jsonl"))
}

fn collect_counts(result: &SubscriptionResult) -> Value {
    json!({
        "deliveries": result.deliveries,
        "unique": result.unique,
        "missing": result.missing,
        "dead_lettered": result.dead_lettered,
        "redeliveries": result.redeliveries,
        "publish_copies": result.publish_copies,
    })
}

/// Returns the verdict, the counts and the names of the violating messages of each check.
fn collect_check_results(result: &SubscriptionResult) -> Value {
    let mut checks = json!(result.checks);
    for check in checks.as_object_mut().unwrap().values_mut() {
        for evidence in check["evidence"].as_array_mut().unwrap() {
            *evidence = evidence["message"].take();
        }
    }
    checks
}

#[track_caller]
fn assert_replay_matches_result(history: &str, yaml: &str, output: &CommandOutput) {
    let scenarios = scenario::from_text(yaml, "scenario.yaml", &[]).unwrap();
    let replayed = replay_history(history.as_bytes(), &scenarios[0]).unwrap();
    let stored = &output.single_run().subscriptions;
    assert_eq!(replayed.len(), stored.len());
    for (name, expected) in stored {
        let actual = &replayed[name];
        assert_eq!(collect_counts(actual), collect_counts(expected), "{name}");
        assert_eq!(collect_check_results(actual), collect_check_results(expected), "{name}");
    }
}

#[test]
fn history_is_recorded_only_with_the_flag() {
    let runner = CliRunner::new();
    runner.run_scenario(SHORT_SCENARIO, &["--target=reference"]).assert_exit_code(0);
    assert!(!runner.resolve_path("out/history.jsonl").exists());
}

#[test]
fn search_for_a_message_name_finds_its_publish_delivery_and_ack() {
    let yaml = "
publishers:
  checkout: {topic: orders, count: 200}
subscriptions:
  immediate: {topic: orders}
  handled: {topic: orders, work: 1ms}
  confirmed: {topic: orders, exactly_once: true}
";
    let (output, history) = run_with_history(&[], yaml);
    output.assert_exit_code(0);
    let matching_lines = history.lines().filter(|line| line.contains(r#""checkout#17""#));
    let entries: Vec<Value> =
        matching_lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    for expected in [
        json!({"publisher": "checkout", "event": "publish-request", "sequence": 17}),
        json!({"publisher": "checkout", "event": "publish-response", "outcome": "confirmed"}),
        json!({"subscription": "immediate", "event": "delivery", "is_acked_on_receipt": true}),
        json!({"subscription": "handled", "event": "delivery", "is_acked_on_receipt": false}),
        json!({"subscription": "handled", "event": "handled", "action": "ack"}),
        json!({"subscription": "confirmed", "event": "delivery"}),
        json!({"subscription": "confirmed", "event": "ack-response", "operation": "ack"}),
    ] {
        let fields = expected.as_object().unwrap();
        let has_fields = |entry: &&Value| fields.iter().all(|(key, value)| entry[key] == *value);
        assert_eq!(entries.iter().filter(has_fields).count(), 1, "{expected} in {entries:#?}");
    }
}

#[test]
fn replay_of_a_passing_run_gives_the_stored_results() {
    let yaml = r#"
replicas: 2
publishers:
  checkout: {topic: orders, count: 200, clients: 2, message: {ordering_keys: 4, attributes: {tier: [gold, tin]}}}
subscriptions:
  ordered: {topic: orders, ordering: true, clients: 2, work: 1ms, flow_control: {max_messages: 10}}
  filtered: {topic: orders, delivery: pull, filter: 'attributes.tier = "gold"'}
  pushed: {topic: orders, delivery: push}
"#;
    let (output, history) = run_with_history(&[], yaml);
    assert_replay_matches_result(&history, yaml, &output.assert_exit_code(0));
}

#[test]
fn replay_of_a_failing_run_with_faults_gives_the_stored_results() {
    // The default drain would allow 60 s for the backoff of the push subscription.
    let yaml = "
drain: 15s
publishers:
  checkout:
    topic: orders
    count: 1100
    rate: 500/s
    message: {size: 64B}
    faults: [lose-reply: {share: 2%}]
subscriptions:
  shipping:
    topic: orders
    exactly_once: true
    clients: 2
    faults: [nack: {share: 10%}, latency: {delay: 5ms, at: 200ms, for: 300ms}, reset: {at: 500ms}]
  billing:
    topic: orders
    delivery: push
    dead_letter: {max_attempts: 5}
    faults: [poison: {share: 1%}]
  audit: {topic: orders, delivery: pull, work: 1ms, faults: [no-ack: {share: 5%}]}
";
    let (output, history) = run_with_history(&["corrupt", "lose-lapsed"], yaml);
    let output = output.assert_exit_code(1);
    output.assert_check_verdict(Check::Integrity, Verdict::Fail);
    let audit = &output.single_run().subscriptions["audit"];
    assert_eq!(audit.checks[&Check::AtLeastOnce].verdict, Verdict::Fail);
    assert_replay_matches_result(&history, yaml, &output);
}
