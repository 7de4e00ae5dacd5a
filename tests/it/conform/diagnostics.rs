//! What a failed case reports and stores, and the selection of cases for a scenario.

use pubsub_bench::{
    outcome::{CauseKind, Verdict},
    protocol::{Code, Method},
};
use serde_json::Value;

use super::{list_cases, spawn_conform};
use crate::support::{
    BINARY, Broker, CliRunner, MockProxy, ProxyAction, assert_secret_absent, read_tree,
};

fn spawn_proxy_without(method: Method) -> MockProxy {
    MockProxy::spawn_for_method(method, |_| ProxyAction::Reject(Code::Unimplemented, "no".into()))
}

#[test]
fn target_without_streaming_pull_passes_once_its_unsupported_cases_are_listed() {
    let proxy = spawn_proxy_without(Method::STREAMING_PULL);
    let runner = CliRunner::new();
    let cases = ["load.ordered-keys", "stream.deliver-ack", "stream.modack"];
    let run_conform = |args: &[&str]| {
        runner.run_binary(
            &[&["conform", "publish.ids"], &cases[..], &proxy.target_args(), args].concat(),
        )
    };
    let output = run_conform(&["--out", "out", "--write-known-failures=known.yaml"])
        .assert_exit_code(1)
        .assert_output_contains("3 cases need StreamingPull, which is unimplemented");
    assert_eq!(list_cases(&output, |verdict| verdict == Verdict::Unsupported), cases);
    run_conform(&["--known-failures=known.yaml", "--strict"]).assert_exit_code(0);
}

#[test]
fn unsupported_case_names_the_rpc_of_its_setup_or_step() {
    for (method, case) in [
        (Method::CREATE_SUBSCRIPTION, "ack.nack"),
        (Method::CREATE_SUBSCRIPTION, "load.redelivery"),
        (Method::PUBLISH, "load.redelivery"),
        (Method::PULL, "ack.nack"),
        (Method::MODIFY_ACK_DEADLINE, "ack.nack"),
    ] {
        let proxy = spawn_proxy_without(method);
        let output = spawn_conform(&proxy.address, &[case])();
        let run = output.single_run();
        assert_eq!(run.verdict, Verdict::Unsupported, "{}", output.combined_text());
        assert!(run.reasons[0].contains(&format!("needs {method},")), "{:?}", run.reasons);
    }
}

#[test]
fn only_an_accepted_invalid_argument_is_a_validation_failure() {
    let broker = Broker::spawn(&[]);
    for (status, expected_kind) in
        [("INVALID_ARGUMENT", Some(CauseKind::InvalidRequestAccepted)), ("NOT_FOUND", None)]
    {
        let yaml =
            format!("steps:\n  - publish: {{topic: orders, messages: [a], status: {status}}}");
        let output =
            CliRunner::new().run_scenario(&yaml, &broker.target_args()).assert_exit_code(1);
        assert_eq!(output.single_run().cause.as_ref().map(|cause| cause.kind), expected_kind);
    }
}

#[test]
fn long_request_and_error_keep_the_cause() {
    let message = format!("{} caused by a full disk", "wrapped error; ".repeat(200));
    let proxy = MockProxy::spawn_for_method(Method::UPDATE_TOPIC, move |_| {
        ProxyAction::Reject(Code::Internal, message.clone())
    });
    let runner = CliRunner::new();
    let request = format!("{{topic: {{name: $orders, labels: {{a: {}}}}}}}", "x".repeat(5000));
    let yaml = format!(
        "topics: {{orders: {{}}}}\nsteps:\n  - call: {{method: UpdateTopic, request: {request}}}"
    );
    let output = runner.run_scenario(&yaml, &proxy.target_args()).assert_exit_code(1);
    let case = output.single_run().case.as_ref().unwrap();
    for text in [&case.failure.as_ref().unwrap().actual, &case.transcript[0].description] {
        assert!(text.contains("INTERNAL") && text.ends_with("caused by a full disk"), "{text}");
    }
}

#[test]
fn failed_case_and_target_log_are_stored_without_secrets() {
    const SECRET: &str = "hunter2-hunter2";
    let runner = CliRunner::new();
    let data = "d".repeat(3000);
    let yaml = format!(
        "name: mine
subscriptions: {{hook: {{topic: orders, delivery: push}}}}
steps:
  - publish: {{topic: orders, messages: [{{name: a, attributes: {{long: {}}}, data: {data}}}]}}
  - receive: {{from: hook, expect: [a], reply: ack}}
  - call: {{method: GetSubscription, request: {{subscription: $hook}}, response: {{filter: x}}, repeat_for: 0s}}",
        "v".repeat(1000)
    );
    let target = format!(
        "--target=broker=exec:echo password $PASSWORD; exec {BINARY} serve --listen 127.0.0.1:{{port}}"
    );
    let mut command = runner.build_run_command(&yaml, &["publish.ids", &target]);
    let output = runner.run_command(command.env("PASSWORD", SECRET)).assert_exit_code(1);
    assert_secret_absent(SECRET, &runner, &output);

    // Regenerating the reports deletes stale ones, but no recorded file.
    runner.run_binary(&["report", "out"]).assert_exit_code(1);
    assert!(runner.read_file("out/target-logs/broker.log").contains("password [redacted]"));
    let names = read_tree(&runner.resolve_path("out/failed-cases")).into_keys();
    assert_eq!(Vec::from_iter(names), ["mine.jsonl"]);
    let text = runner.read_file("out/failed-cases/mine.jsonl");
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let find_body = |rpc: &str, key: &str| {
        &lines.iter().find(|line| line["rpc"] == rpc && !line[key].is_null()).unwrap()[key]
    };
    assert_eq!(find_body("Publish", "request")["messages"][0]["data"], "ZGRk".repeat(1000));
    assert_eq!(find_body("push", "request")["attributes"]["long"], "v".repeat(1000));
    for body in
        [find_body("CreateSubscription", "request"), find_body("GetSubscription", "response")]
    {
        assert!(body["pushConfig"]["pushEndpoint"].as_str().unwrap().ends_with("/[redacted]"));
    }
}

#[test]
fn user_file_with_the_name_of_a_recorded_file_is_kept() {
    for path in ["out/target-logs/reference.log", "out/failed-cases/publish.ids.jsonl"] {
        let runner = CliRunner::new();
        runner.write_file(path, "the user's text");
        runner
            .run_binary(&["run", "publish.ids", "--out", "out"])
            .assert_exit_code(2)
            .assert_output_contains(path);
        assert_eq!(runner.read_file(path), "the user's text");
    }
}

#[test]
fn for_scenario_selects_the_cases_of_its_features() {
    let runner = CliRunner::new();
    runner.write_file(
        "shop.yaml",
        "publishers: {checkout: {topic: orders, rate: 10/s}}
subscriptions: {shipping: {topic: orders, filter: 'attributes:a', dead_letter: {max_attempts: 5}}}",
    );
    let output = runner.run_binary(&["conform", "--for-scenario=shop.yaml", "--list"]);
    let ids = Vec::from_iter(output.stdout.lines().filter_map(|line| line.split(' ').next()));
    for id in
        ["publish.ids", "ack.nack", "stream.modack", "filter.operators", "dead-letter.attributes"]
    {
        assert!(ids.contains(&id), "{id} is not in {ids:?}");
    }
    let unused_areas =
        ["push", "pull", "schema", "seek", "ordering", "exactly-once", "rest", "retry"];
    assert!(!ids.iter().any(|id| unused_areas.contains(&super::get_area(id))), "{ids:?}");
    runner
        .run_binary(&["conform", "--for-scenario=shop.yaml", "seek", "--list"])
        .assert_exit_code(2)
        .assert_output_contains("no selected case applies to shop.yaml");
}

#[test]
fn report_combines_the_results_of_several_commands() {
    let runner = CliRunner::new();
    for (directory, defects) in [("old", &["forget-labels"][..]), ("new", &[])] {
        let broker = Broker::spawn(defects);
        let target = format!("--target={directory}={}", broker.address);
        runner.run_binary(&["conform", "topic.create-get", &target, "--out", directory]);
    }
    let output = runner.run_binary(&["report", "old", "new", "--out", "out"]).assert_exit_code(1);
    let words = Vec::from_iter(output.stdout.split_whitespace()).join(" ");
    assert!(words.contains("case old new topic.create-get ✗ fail ✓ pass"), "{words}");
}
