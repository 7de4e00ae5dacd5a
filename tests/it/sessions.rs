//! Session behavior of `run` and `conform`: target selection, run order and known failures.

use pubsub_bench::outcome::{KnownStatus, Run, Verdict};

use crate::support::{
    BINARY, Broker, CliRunner, CommandOutput, SHORT_SCENARIO, build_endless_scenario,
    find_free_address, run_yaml,
};

const REFERENCE_TARGET: [&str; 2] = ["--target", "reference"];
/// Cases that make only a few admin calls and never wait.
const FAST_CASES: [&str; 2] = ["topic.create-get", "topic.errors"];

/// Every broker gets the same target name, so that one known-failures file applies to all.
fn run_fast_cases(runner: &CliRunner, broker: &Broker, args: &[&str]) -> CommandOutput {
    let target = format!("--target=broker={}", broker.address);
    runner.run_binary(&[&["conform", &target], &FAST_CASES[..], args].concat())
}

#[test]
fn only_run_of_built_in_scenario_has_default_target() {
    let runner = CliRunner::new();
    runner.write_file("short.yaml", SHORT_SCENARIO);
    for args in [&["run", "short.yaml"][..], &["conform"], &["capacity", "quickstart"], &["clean"]]
    {
        runner
            .run_binary(args)
            .assert_exit_code(2)
            .assert_output_contains("google-emulator")
            .assert_output_contains("PUBSUB_EMULATOR_HOST");
    }
    let output = runner.run_binary(&["run", "topic.errors"]).assert_exit_code(0);
    assert!(output.stdout.starts_with("Target: reference"), "{}", output.stdout);
    let directory = runner.resolve_path("reports").read_dir().unwrap().next().unwrap().unwrap();
    assert!(directory.file_name().to_str().unwrap().starts_with("topic-errors-2"));
}

#[test]
fn emulator_host_variable_selects_target_and_cleanup_keeps_existing_topic() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[]);
    broker.create_topic("orders");
    let mut command = runner.build_run_command(SHORT_SCENARIO, &["--quiet"]);
    let output = runner
        .run_command(command.env("PUBSUB_EMULATOR_HOST", &broker.address))
        .assert_exit_code(0);
    assert_eq!((&output.single_run().target, output.stderr.as_str()), (&broker.address, ""));
    assert!(
        output.single_run().seed < 1 << 53
            && output.stdout.contains(&output.single_run().seed.to_string())
    );
    assert_eq!(broker.list_resources(), ["orders"]);
}

#[test]
fn repeats_are_interleaved_on_restarted_targets_and_stored_command_reproduces_run() {
    let runner = CliRunner::new();
    let yaml = format!("{SHORT_SCENARIO}matrix: {{publishers.checkout.count: [3, 5]}}");
    let second_target =
        format!("b=exec:echo >> starts; exec {BINARY} serve --listen 127.0.0.1:{{port}}");
    let args = ["-t", "a=reference", "-t", &second_target, "--repeat", "2", "--set", "idle=1ms"];
    let output = runner.run_scenario(&yaml, &args).assert_exit_code(0);
    let runs = &output.results().runs;
    let order = runs.iter().map(|run| format!("{}{}{}", run.repeat, run.variant[0], run.target));
    assert_eq!(order.collect::<Vec<_>>(), ["03a", "03b", "05a", "05b", "13a", "13b", "15a", "15b"]);
    assert_eq!(runner.read_file("starts").lines().count(), 4);

    let words = shell_words::split(&runs[3].command).unwrap();
    let args: Vec<_> = words[1..].iter().map(String::as_str).chain(["--out", "rerun"]).collect();
    let rerun = runner.run_binary(&args).assert_exit_code(0);
    let get_identity = |run: &Run| (run.seed, run.plan_digest.clone(), run.target.clone());
    assert_eq!(get_identity(rerun.single_run()), get_identity(&runs[3]));
}

#[test]
fn output_directory_with_results_or_invalid_path_is_rejected() {
    let runner = CliRunner::new();
    let build_args = |out| ["run", "topic.errors", "--out", out];
    runner.run_binary(&build_args("out")).assert_exit_code(0);
    let first_result = runner.read_file("out/result.json");
    runner
        .run_binary(&build_args("out"))
        .assert_exit_code(2)
        .assert_output_contains("already contains results");
    assert_eq!(runner.read_file("out/result.json"), first_result);
    runner
        .run_binary(&build_args("out/result.json/x"))
        .assert_exit_code(2)
        .assert_output_contains("cannot write results");
}

#[test]
fn output_directory_is_locked_until_process_is_killed() {
    let runner = CliRunner::new();
    let running = runner.spawn_scenario(&build_endless_scenario(), &REFERENCE_TARGET);
    running.wait_for_publishing();
    let args = ["run", "topic.errors", "--out", "out"];
    runner.run_binary(&args).assert_exit_code(2).assert_output_contains("is in use");
    drop(running);
    assert!(!runner.resolve_path("out/result.json").exists());
    runner.run_binary(&args).assert_exit_code(0);
}

#[test]
fn rest_transport_defaults_to_pull_and_rejects_streaming_pull() {
    let rest = [&REFERENCE_TARGET[..], &["--transport", "rest"]].concat();
    let output = run_yaml(SHORT_SCENARIO, &rest)
        .assert_exit_code(0)
        .assert_output_contains("pull is the default");
    assert_eq!(output.single_run().subscriptions["shipping"].consumer.delivery, "pull");
    let streaming_pull = ["--set", "subscriptions.shipping.delivery=streaming-pull"];
    run_yaml(SHORT_SCENARIO, &[&rest, &streaming_pull[..]].concat())
        .assert_exit_code(2)
        .assert_output_contains("--transport rest does not support");
}

#[test]
fn unsupported_fault_or_duplicate_target_is_rejected_before_connecting() {
    let unused_address = find_free_address().to_string();
    for (fault, cause) in [
        ("kill: {at: 0.1s, for: 0.1s}", "kill fault requires a target that pubsub-bench launches"),
        ("freeze: {at: 0.1s, for: 0.1s}", "freeze fault requires"),
        ("exec: {start: 'true', at: 0.1s}", "--allow-exec"),
    ] {
        run_yaml(&format!("{SHORT_SCENARIO}faults: [{fault}]"), &["-t", &unused_address])
            .assert_exit_code(2)
            .assert_output_contains(cause);
    }
    run_yaml(SHORT_SCENARIO, &["-t", &unused_address, "-t", &unused_address])
        .assert_exit_code(2)
        .assert_output_contains("NAME=TARGET");
}

#[test]
fn warning_exits_1_only_with_strict() {
    let yaml = "
level: should
steps:
  - call: {method: GetTopic, request: {topic: projects/p/topics/absent}}
";
    assert_eq!(
        run_yaml(yaml, &REFERENCE_TARGET).assert_exit_code(0).results().verdict,
        Verdict::Warn
    );
    run_yaml(yaml, &[&REFERENCE_TARGET[..], &["--strict"]].concat()).assert_exit_code(1);
}

#[test]
fn conform_list_filters_cases_by_pattern() {
    let runner = CliRunner::new();
    let list_cases = |patterns: &[&str]| {
        runner.run_binary(&[&["conform", "--list"], patterns].concat()).assert_exit_code(0).stdout
    };
    assert!(list_cases(&[]).lines().count() >= 130);
    assert_eq!(list_cases(&["ordering"]), list_cases(&["ordering.*"]));
    assert!(list_cases(&["ordering.*"]).contains("ordering.redelivery-cascade"));
    assert!(list_cases(&["ordering.*"]).lines().all(|line| line.starts_with("ordering.")));
    assert!(list_cases(&[]).contains("(slow)") && !list_cases(&["*"]).contains("(slow)"));
    assert!(list_cases(&["subscription.retention-expiry"]).contains("(slow)"));
    runner
        .run_binary(&["conform", "ack.nak", "-t", "reference"])
        .assert_exit_code(2)
        .assert_output_contains("ack.nack");
}

#[test]
fn expected_case_failure_exits_0_and_unexpected_pass_exits_1() {
    let runner = CliRunner::new();
    let defective = Broker::spawn(&["forget-labels"]);
    let fixed = Broker::spawn(&[]);
    run_fast_cases(&runner, &defective, &["--write-known-failures", "known.yaml"])
        .assert_exit_code(1);
    assert!(runner.read_file("known.yaml").contains("- topic.create-get\n"));

    let known_args = ["--known-failures", "known.yaml", "--strict", "--out"];
    let output = run_fast_cases(&runner, &defective, &[&known_args[..], &["defective"]].concat())
        .assert_exit_code(0);
    assert_eq!(output.results().runs[0].verdict, Verdict::Fail);
    let output = run_fast_cases(&runner, &fixed, &[&known_args[..], &["fixed"]].concat())
        .assert_exit_code(1);
    assert_eq!(output.results().runs[0].known_failures[0].status, KnownStatus::NowPasses);

    run_fast_cases(&runner, &fixed, &["--write-known-failures", "known.yaml"]).assert_exit_code(0);
    run_fast_cases(&runner, &fixed, &[&known_args[..], &["updated"]].concat()).assert_exit_code(0);
}

#[test]
fn check_entry_does_not_cover_failed_threshold() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&["ignore-filter"]);
    runner.write_file("short.yaml", SHORT_SCENARIO);
    let run_scenario = |args: &[&str]| {
        let overrides = [
            "--set=publishers.checkout.message.attributes.kind=[a, b]",
            "--set=subscriptions.shipping.filter=attributes.kind = \"a\"",
        ];
        runner.run_binary(
            &[&["run", "short.yaml"], &overrides[..], &broker.target_args(), args].concat(),
        )
    };
    run_scenario(&["--write-known-failures", "known.yaml"]).assert_exit_code(1);
    assert!(runner.read_file("known.yaml").contains("- short/shipping/filter\n"));
    run_scenario(&["--known-failures", "known.yaml"]).assert_exit_code(0);
    run_scenario(&[
        "--known-failures=known.yaml",
        "--set=subscriptions.shipping.thresholds=[unique < 1]",
    ])
    .assert_exit_code(1);
}

#[test]
fn write_known_failures_rejects_file_of_another_format() {
    let runner = CliRunner::new();
    let mut command = runner.build_run_command(
        SHORT_SCENARIO,
        &["-t", "reference", "--write-known-failures", "scenario.yaml"],
    );
    runner.run_command(&mut command).assert_exit_code(2);
    assert_eq!(runner.read_file("scenario.yaml"), SHORT_SCENARIO);
}
