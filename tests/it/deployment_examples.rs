//! The workflows, manifests and example files that users copy.

use pubsub_bench::{
    outcome::Verdict,
    protocol::{Code, Method},
};

use crate::support::{Broker, CliRunner, CommandOutput, MockProxy, NO_RESOURCES, ProxyAction};

const CI_PAGE: &str = include_str!("../../docs/ci.md");
const SHARD_MANIFEST: &str = include_str!("../../deploy/job.yaml");
const MERGE_MANIFEST: &str = include_str!("../../deploy/merge.yaml");

/// The scenario that the known-failures example lists as `orders/filter`.
const ORDERS_SCENARIO: &str = r#"
duration: 1s
publishers:
  checkout: {topic: orders, rate: 200/s, message: {attributes: {kind: [a, b]}}}
subscriptions:
  shipping: {topic: orders, filter: 'attributes.kind = "a"'}
"#;

/// Returns the YAML block of docs/ci.md that starts with `prefix`.
fn find_example(prefix: &str) -> &'static str {
    let mut blocks = CI_PAGE.split("```yaml\n").filter_map(|rest| rest.split("```").next());
    blocks.find(|block| block.starts_with(prefix)).unwrap()
}

/// Runs `scenario` on `address` with the known-failures example.
fn run_with_known_failures(scenario: &str, address: &str) -> CommandOutput {
    let runner = CliRunner::new();
    runner.write_file("known.yaml", find_example("format:"));
    runner.write_file("orders.yaml", ORDERS_SCENARIO);
    let target = format!("--target=broker={address}");
    runner.run_binary(&[
        "run",
        scenario,
        &target,
        "--known-failures=known.yaml",
        "--strict",
        "--out",
        "out",
    ])
}

#[test]
fn known_failures_example_allows_listed_failures() {
    let broker = Broker::spawn(&["forget-labels", "ignore-filter", "accept-empty-message"]);
    for scenario in ["topic.create-get", "orders.yaml", "publish.empty"] {
        let output = run_with_known_failures(scenario, &broker.address).assert_exit_code(0);
        assert_eq!(output.single_run().verdict, Verdict::Fail, "{scenario}");
    }
}

#[test]
fn known_failures_example_fails_on_passing_expected_entry_but_not_on_passing_flaky_entry() {
    let broker = Broker::spawn(&[]);
    for (scenario, exit_code) in [("topic.create-get", 1), ("orders.yaml", 1), ("publish.empty", 0)]
    {
        let output = run_with_known_failures(scenario, &broker.address).assert_exit_code(exit_code);
        assert_eq!(output.single_run().verdict, Verdict::Pass, "{scenario}");
    }
}

#[test]
fn known_failures_example_does_not_allow_failure_of_another_check() {
    let broker = Broker::spawn(&["ignore-filter", "corrupt"]);
    let runner = CliRunner::new();
    runner.write_file("known.yaml", find_example("format:"));
    runner.write_file("orders.yaml", ORDERS_SCENARIO.replace("rate: 200/s", "rate: 4000/s"));
    let args = ["run", "orders.yaml", "--known-failures=known.yaml"];
    runner
        .run_binary(&[&args[..], &broker.target_args()].concat())
        .assert_exit_code(1)
        .assert_output_contains("integrity");
}

#[test]
fn known_failures_example_exits_3_on_inconclusive_entry() {
    let proxy = MockProxy::spawn(|call| {
        if [Method::CREATE_TOPIC, Method::PUBLISH].contains(&call.method) {
            ProxyAction::Reject(Code::PermissionDenied, "denied".into())
        } else {
            ProxyAction::Forward
        }
    });
    for scenario in ["topic.create-get", "publish.empty"] {
        let output = run_with_known_failures(scenario, &proxy.address).assert_exit_code(3);
        assert_eq!(output.single_run().verdict, Verdict::Inconclusive, "{scenario}");
    }
}

fn parse_yaml(text: &str) -> serde_json::Value {
    serde_saphyr::from_str(text).unwrap()
}

/// Returns the arguments of the Job's container at `index`, with `replacements` applied.
fn get_container_args(manifest: &str, index: usize, replacements: &[(&str, &str)]) -> Vec<String> {
    let job = (manifest.rsplit("\n---").next().unwrap()).to_owned();
    let job = replacements.iter().fold(job, |job, (from, to)| job.replace(from, to));
    let args = parse_yaml(&job)["spec"]["template"]["spec"]["containers"][index]["args"].take();
    serde_json::from_value(args).unwrap()
}

#[test]
fn kubernetes_container_arguments_run_merge_and_clean() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[]);
    let config_map = parse_yaml(SHARD_MANIFEST.split("\n---").next().unwrap());
    runner.write_file("config/orders.yaml", config_map["data"]["orders.yaml"].as_str().unwrap());
    runner.run_binary(&["validate", "config/orders.yaml"]).assert_exit_code(0);

    runner.write_file("config/orders.yaml", format!("{ORDERS_SCENARIO}drain: 3s"));
    let start_at = (jiff::Timestamp::now().as_second() + 3).to_string();
    let replacements = [
        ("$(TARGET)", broker.address.as_str()),
        ("$(RUN_ID)", "run-1"),
        ("$(START_AT)", &start_at),
        ("/config/", "config/"),
        ("/results/", "results/"),
        ("0.0.0.0:9090", "127.0.0.1:0"),
    ];
    let build_command = |manifest, index| {
        let mut command = runner.build_command(&[]);
        command.args(get_container_args(manifest, index, &replacements));
        command
    };
    let shards = ["0", "1", "2", "3"].map(|index| {
        runner.spawn_command(build_command(SHARD_MANIFEST, 0).env("JOB_COMPLETION_INDEX", index))
    });
    for shard in shards {
        shard.wait_for_exit().assert_exit_code(0);
    }
    for index in [0, 1] {
        runner.run_command(&mut build_command(MERGE_MANIFEST, index)).assert_exit_code(0);
    }
    assert!(runner.resolve_path("results/run-1/summary.md").exists());
    assert_eq!(broker.list_resources(), NO_RESOURCES);
}

/// Logs its arguments. Each Job has a non-terminal condition on the first poll, and fails on the second.
#[cfg(unix)]
const MOCK_KUBECTL: &str = r#"
kubectl() {
    echo "$*" >> "$TMPDIR/calls"
    case "$*" in
        *status.active*) echo "$ACTIVE_POD_COUNT" ;;
        *status.conditions*)
            if [ -e "$TMPDIR/$3" ]; then echo FailureTarget Failed; else echo FailureTarget; fi
            touch "$TMPDIR/$3" ;;
        *exitCode*) echo "$REPORT_EXIT_CODE" ;;
        apply*) return "${APPLY_EXIT_CODE:-0}" ;;
    esac
}
"#;

/// Runs deploy/run.sh with a shell function in place of kubectl, and returns that function's calls.
#[cfg(unix)]
fn run_deploy_script(variable: &str, value: &str, expected_exit_code: i32) -> Vec<String> {
    let runner = CliRunner::new();
    runner.write_file("run.sh", include_str!("../../deploy/run.sh"));
    let script =
        format!("ACTIVE_POD_COUNT= REPORT_EXIT_CODE= {variable}={value}{MOCK_KUBECTL}. ./run.sh");
    let mut command = runner.build_external_command("bash");
    command.args(["-c", &script]).env("POLL_INTERVAL", "0");
    runner.run_command(&mut command).assert_exit_code(expected_exit_code);
    runner.read_file("calls").lines().map(String::from).collect()
}

#[cfg(unix)]
#[test]
fn deploy_script_replaces_finished_jobs_and_waits_for_each() {
    let calls = run_deploy_script("REPORT_EXIT_CODE", "0", 0);
    let mut remaining_calls = calls.iter();
    for prefix in [
        "delete job pubsub-bench pubsub-bench-merge ",
        "create configmap pubsub-bench-run --from-literal=RUN_ID=run-",
        "apply -f job.yaml",
        "get job pubsub-bench -o",
        "get job pubsub-bench -o",
        "apply -f merge.yaml",
        "get job pubsub-bench-merge -o",
        "get job pubsub-bench-merge -o",
        "logs",
    ] {
        assert!(remaining_calls.any(|call| call.starts_with(prefix)), "{prefix} in {calls:#?}");
    }
}

#[cfg(unix)]
#[test]
fn deploy_script_exits_1_only_for_failed_verdict() {
    run_deploy_script("REPORT_EXIT_CODE", "1", 1);
    run_deploy_script("REPORT_EXIT_CODE", "2", 3);
    run_deploy_script("REPORT_EXIT_CODE", "", 3);
    run_deploy_script("APPLY_EXIT_CODE", "1", 3);
}

#[cfg(unix)]
#[test]
fn deploy_script_does_not_delete_running_job() {
    let calls = run_deploy_script("ACTIVE_POD_COUNT", "4", 3);
    assert!(calls.iter().all(|call| call.starts_with("get ")), "{calls:#?}");
}

fn assert_linter_accepts(program: &str, args: &[&str], files: &[&str]) {
    let runner = CliRunner::new();
    for file in files {
        runner.write_file("file.yaml", file);
        runner
            .run_command(runner.build_external_command(program).args(args).arg("file.yaml"))
            .assert_exit_code(0);
    }
}

#[test]
#[ignore = "needs actionlint"]
fn actionlint_accepts_the_workflows() {
    let project_workflow = include_str!("../../.github/workflows/ci.yml");
    assert_linter_accepts("actionlint", &[], &[project_workflow, find_example("name:")]);
}

#[test]
#[ignore = "needs kubernetes-validate, from PyPI"]
fn manifests_match_the_kubernetes_schemas() {
    assert_linter_accepts("kubernetes-validate", &["--strict"], &[SHARD_MANIFEST, MERGE_MANIFEST]);
}
