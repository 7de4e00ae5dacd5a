//! No command overwrites or deletes a user's file, and a write error never hides a failed verdict.
#![cfg(unix)]

mod known_failures;

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    process::Command,
};

use crate::support::{
    BINARY, Broker, CliRunner, CommandOutput, SHORT_SCENARIO, build_endless_scenario,
    find_free_address, read_tree,
};

/// A failed load run, stored by release 0.1.0.
const STORED_RESULT: &str = include_str!("../data/format-1.json");
const MANIFEST_FILE: &str = "pubsub-bench-manifest.json";
const USER_TEXT: &str = "the user's own text\n";
/// A case with no waits, which fails on a broker with `DEFECT`.
const CASE: &str = "topic.create-get";
const DEFECT: &str = "forget-labels";

fn list_files(runner: &CliRunner, directory: &str) -> Vec<String> {
    read_tree(&runner.resolve_path(directory)).into_keys().collect()
}

/// Returns a target that runs `script` after the output directory is reserved, and has `DEFECT`.
fn build_target_with_hook(script: &str) -> String {
    let serve = format!("exec {BINARY} serve --defect {DEFECT} --listen 127.0.0.1:{{port}}");
    format!("--target=broker=exec:{script}; {serve}")
}

/// Returns a command whose writes fail beyond `limit_kib` in any file, as on a full disk.
fn limit_file_size(runner: &CliRunner, limit_kib: u64, args: &[&str]) -> Command {
    let script = format!(r#"trap '' XFSZ; ulimit -f {limit_kib}; exec "$@""#);
    let mut command = runner.build_external_command("bash");
    command.args(["-c", &script, "bash", BINARY]).args(args);
    command
}

/// Runs `command` with stderr on a pipe, which has no size limit.
#[track_caller]
fn assert_error(command: &mut Command, exit_code: i32, message: &str) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(exit_code), "{stderr}");
    assert!(stderr.contains(message), "{message:?} is not in {stderr}");
}

/// Stores `STORED_RESULT` in `out`, and generates its reports.
fn generate_reports() -> CliRunner {
    let runner = CliRunner::new();
    runner.write_file("out/result.json", STORED_RESULT);
    runner.run_binary(&["report", "out"]).assert_exit_code(1);
    runner
}

/// Runs the only shard of a run, into `out/shard-0`.
fn run_shard(runner: &CliRunner, broker: &Broker, run_id: &str) -> CommandOutput {
    runner.write_file("load.yaml", format!("{SHORT_SCENARIO}drain: 1s"));
    let args = ["run", "load.yaml", "--shard=0/1", "--run-id", run_id, "--out", "out/shard-0"];
    runner.run_binary(&[&args[..], &broker.target_args()].concat())
}

#[test]
fn user_file_with_any_output_name_is_rejected_before_connecting() {
    let target = format!("--target={}", find_free_address());
    let mut names = list_files(&generate_reports(), "out");
    assert!(names.contains(&"runs.csv".into()) && names.contains(&"plots/latency.svg".into()));
    names.retain(|name| name != "result.json");
    names.extend(["capacity.csv", "shard.jsonl", "history.jsonl", "plots"].map(String::from));
    for name in names {
        let runner = CliRunner::new();
        let path = format!("out/{name}");
        runner.write_file(&path, USER_TEXT);
        runner
            .run_binary(&["run", CASE, &target, "--out", "out"])
            .assert_exit_code(2)
            .assert_output_contains(&path);
        assert_eq!(read_tree(&runner.resolve_path("out")), [(name, USER_TEXT.into())].into());
    }
}

#[test]
fn every_command_rejects_user_file_in_output_directory() {
    let target = format!("--target={}", find_free_address());
    let runner = CliRunner::new();
    runner.write_file("stored/result.json", STORED_RESULT);
    runner.write_file("out/runs.csv", USER_TEXT);
    for args in [
        &["conform", CASE, &target][..],
        &["capacity", "quickstart", &target],
        &["report", "stored"],
    ] {
        runner
            .run_binary(&[args, &["--out", "out"]].concat())
            .assert_exit_code(2)
            .assert_output_contains("out/runs.csv");
    }
    runner
        .run_binary(&["init", "quickstart", "--out", "out/runs.csv"])
        .assert_exit_code(2)
        .assert_output_contains("out/runs.csv");
    assert_eq!(
        read_tree(&runner.resolve_path("out")),
        [("runs.csv".into(), USER_TEXT.into())].into()
    );
}

#[test]
fn unrelated_files_in_output_directory_are_kept() {
    let runner = CliRunner::new();
    let names = ["out/notes.csv", "out/plots/photo.png", "out/.in-use", "out/result.json.partial"];
    names.iter().for_each(|name| runner.write_file(name, USER_TEXT));
    runner.run_binary(&["run", CASE, "--out", "out"]).assert_exit_code(0);
    runner.write_file("out/plots/annotated.svg", USER_TEXT);
    runner.run_binary(&["report", "out"]).assert_exit_code(0);
    for name in names.into_iter().chain(["out/plots/annotated.svg"]) {
        assert_eq!(runner.read_file(name), USER_TEXT);
    }
}

#[test]
fn symlinks_in_output_directory_are_not_followed() {
    for name in ["summary.md", "plots", "hdr", MANIFEST_FILE, ".pubsub-bench.lock"] {
        for destination in ["../other", "../other/file", "../other/absent"] {
            let runner = CliRunner::new();
            runner.write_file("other/file", USER_TEXT);
            fs::create_dir(runner.resolve_path("out")).unwrap();
            let path = format!("out/{name}");
            symlink(destination, runner.resolve_path(&path)).unwrap();
            runner
                .run_binary(&["run", CASE, "--out", "out"])
                .assert_exit_code(2)
                .assert_output_contains(&path);
            runner.write_file("out/result.json", STORED_RESULT);
            runner.run_binary(&["report", "out"]).assert_exit_code(2).assert_output_contains(&path);
            assert!(runner.resolve_path(&path).is_symlink());
            assert_eq!(
                read_tree(&runner.resolve_path("other")),
                [("file".into(), USER_TEXT.into())].into()
            );
        }
    }
}

#[test]
fn user_file_created_during_run_is_kept() {
    let runner = CliRunner::new();
    let target = build_target_with_hook("echo user > out/runs.csv");
    let output = runner
        .run_binary(&["run", CASE, &target, "--out", "out"])
        .assert_exit_code(1)
        .assert_output_contains("out/runs.csv");
    assert_eq!(output.single_run().scenario, CASE);
    assert_eq!(runner.read_file("out/runs.csv"), "user\n");
}

#[test]
fn merge_rejects_user_file_in_parent_and_replaces_its_own_output() {
    let runner = CliRunner::new();
    run_shard(&runner, &Broker::spawn(&[]), "a").assert_exit_code(0);
    runner.write_file("out/summary.md", USER_TEXT);
    let files = read_tree(&runner.resolve_path("out"));
    runner
        .run_binary(&["report", "out"])
        .assert_exit_code(2)
        .assert_output_contains("out/summary.md");
    assert_eq!(read_tree(&runner.resolve_path("out")), files);

    fs::remove_file(runner.resolve_path("out/summary.md")).unwrap();
    runner.run_binary(&["report", "out"]).assert_exit_code(0);
    runner.write_file("known.yaml", "format: 1\nexpected: [short/at-least-once]");
    runner.run_binary(&["report", "out", "--known-failures=known.yaml"]).assert_exit_code(1);
    assert!(runner.read_file("out/result.json").contains("now-passes"));
}

#[test]
fn report_rejects_edited_report_and_changes_nothing() {
    let runner = generate_reports();
    runner
        .write_file("out/summary.md", format!("{USER_TEXT}{}", runner.read_file("out/summary.md")));
    fs::remove_file(runner.resolve_path("out/junit.xml")).unwrap();
    let mut files = read_tree(&runner.resolve_path("out"));
    runner
        .run_binary(&["report", "out"])
        .assert_exit_code(2)
        .assert_output_contains("out/summary.md");
    let mut current_files = read_tree(&runner.resolve_path("out"));
    files.remove(MANIFEST_FILE);
    current_files.remove(MANIFEST_FILE);
    assert!(current_files == files);
}

#[test]
fn report_deletes_stale_plots_unless_edited() {
    let runner = generate_reports();
    runner.write_file("out/plots/throughput.svg", USER_TEXT);
    runner.run_binary(&["run", CASE, "--out", "case"]).assert_exit_code(0);
    runner.write_file("out/result.json", runner.read_file("case/result.json"));
    runner.run_binary(&["report", "out"]).assert_exit_code(0);
    let mut expected_names = list_files(&runner, "case");
    expected_names.retain(|name| !name.starts_with("target-logs/"));
    expected_names.push("plots/throughput.svg".into());
    expected_names.sort();
    assert_eq!(list_files(&runner, "out"), expected_names);
}

#[test]
fn report_regenerates_directory_of_release_0_1_0_and_keeps_backup() {
    // Excerpts of that release's files. It wrote no manifest.
    let legacy_files = [
        ("summary.md", "### ✗ FAIL\n\n```text\npubsub-bench run fix.yaml\n```\n"),
        ("report.html", r#"<!DOCTYPE html><p class="brand">pubsub-bench · 2 January 2027</p>"#),
        ("junit.xml", r#"<testsuites name="pubsub-bench" tests="9">"#),
        ("runs.csv", r#""scenario","target","variant","repeat","verdict""#),
        ("plots/latency.svg", r#"<svg stroke-linejoin="round" width="960" height="684">"#),
        ("hdr/received-1-shipping.hgrm", "       Value     Percentile TotalCount 1/(1-Percentile)"),
        ("hdr/received-1-shipping.hlog", "#[Histogram log format version 1.3]\n"),
    ];
    let runner = CliRunner::new();
    runner.write_file("out/result.json", STORED_RESULT);
    for (name, contents) in legacy_files {
        runner.write_file(&format!("out/{name}"), contents);
    }
    runner.write_file("out/checks.csv", USER_TEXT);
    runner
        .run_binary(&["report", "out"])
        .assert_exit_code(2)
        .assert_output_contains("out/checks.csv");

    fs::remove_file(runner.resolve_path("out/checks.csv")).unwrap();
    runner
        .run_binary(&["report", "out"])
        .assert_exit_code(1)
        .assert_output_contains("Report: out/report.html");
    for (name, contents) in legacy_files {
        assert_ne!(runner.read_file(&format!("out/{name}")), contents);
        assert_eq!(runner.read_file(&format!("out/pubsub-bench-backup/{name}")), contents);
    }
    runner
        .run_binary(&["report", "out"])
        .assert_exit_code(1)
        .assert_output_contains("Report: out/report.html");
}

#[test]
fn rerun_deletes_stale_shard_record_and_plots() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[]);
    run_shard(&runner, &broker, "first").assert_exit_code(0);
    // A shard that is killed after writing its record has no result.
    fs::remove_file(runner.resolve_path("out/shard-0/result.json")).unwrap();
    run_shard(&runner, &broker, "second").assert_exit_code(0);
    assert_eq!(runner.read_file("out/shard-0/shard.jsonl").lines().count(), 1);

    fs::remove_file(runner.resolve_path("out/shard-0/result.json")).unwrap();
    runner.run_binary(&["run", CASE, "--out", "out/shard-0"]).assert_exit_code(0);
    runner.run_binary(&["run", CASE, "--out", "new"]).assert_exit_code(0);
    assert_eq!(list_files(&runner, "out/shard-0"), list_files(&runner, "new"));
}

#[test]
fn report_rejects_directory_of_running_command() {
    let runner = CliRunner::new();
    let running = runner.spawn_scenario(&build_endless_scenario(), &["--target=reference"]);
    running.wait_for_publishing();
    runner.write_file("out/result.json", STORED_RESULT);
    runner.run_binary(&["report", "out"]).assert_exit_code(2).assert_output_contains("is in use");
}

#[test]
fn command_without_results_leaves_no_directory() {
    let runner = CliRunner::new();
    runner
        .run_binary(&["run", CASE, &format!("--target={}", find_free_address()), "--out", "out"])
        .assert_exit_code(3);
    assert!(!runner.resolve_path("out").exists());
}

#[test]
fn removed_output_directory_keeps_exit_1_and_allows_rerun() {
    let runner = CliRunner::new();
    let target = build_target_with_hook("rm -r out");
    let output = runner.run_binary(&["run", CASE, &target, "--out", "out"]).assert_exit_code(1);
    output.assert_output_contains("cannot write to out").assert_output_contains("FAIL");
    runner.run_binary(&["run", CASE, "--out", "out"]).assert_exit_code(0);
}

#[test]
fn write_error_in_passing_run_exits_3() {
    let runner = CliRunner::new();
    let target = build_target_with_hook("rm -r out");
    runner
        .run_binary(&["run", "topic.errors", &target, "--out", "out"])
        .assert_exit_code(3)
        .assert_output_contains("cannot write");
}

#[test]
fn results_of_command_that_recreated_output_directory_are_kept() {
    let runner = CliRunner::new();
    let target = build_target_with_hook(&format!("rm -r out; {BINARY} run topic.errors --out out"));
    let output = runner
        .run_binary(&["run", CASE, &target, "--out", "out"])
        .assert_exit_code(1)
        .assert_output_contains("cannot write");
    assert_eq!(output.single_run().scenario, "topic.errors");
    runner
        .run_binary(&["run", CASE, "--out", "out"])
        .assert_exit_code(2)
        .assert_output_contains("already contains results");
}

#[test]
fn full_disk_keeps_exit_1_and_allows_rerun() {
    let broker = Broker::spawn(&[DEFECT]);
    let args = [&["run", CASE, "--out", "out"][..], &broker.target_args()].concat();
    for (limit_kib, file_name) in [(1, "result.json"), (5, "report.html")] {
        let runner = CliRunner::new();
        let message = format!("cannot write out/{file_name}");
        assert_error(&mut limit_file_size(&runner, limit_kib, &args), 1, &message);
        assert!(!runner.resolve_path(&format!("out/{file_name}")).exists());
        runner
            .run_binary(&args)
            .assert_exit_code(1)
            .assert_output_contains("Report: out/report.html");
        assert!(list_files(&runner, "out").iter().all(|name| !name.starts_with('.')));
        runner
            .run_binary(&args)
            .assert_exit_code(2)
            .assert_output_contains("already contains results");
    }
}

#[test]
fn full_disk_before_first_request_exits_3() {
    let runner = CliRunner::new();
    assert_error(
        &mut limit_file_size(&runner, 0, &["run", CASE, "--out", "out"]),
        3,
        "cannot write",
    );
    assert_error(&mut limit_file_size(&runner, 0, &["init", "quickstart"]), 3, "cannot write");
    assert_eq!(list_files(&runner, "."), [""; 0]);
}

#[test]
fn full_stdout_keeps_verdict_exit_code_and_allows_rerun() {
    const LIMIT_KIB: u64 = 4096;
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[DEFECT]);
    let assert_exit_code = |args: &[&str], free_bytes: u64, exit_code| {
        let stdout =
            File::options().create(true).append(true).open(runner.resolve_path("stdout")).unwrap();
        stdout.set_len(LIMIT_KIB * 1024 - free_bytes).unwrap();
        let mut command = limit_file_size(&runner, LIMIT_KIB, args);
        assert_error(command.stdout(stdout), exit_code, "cannot write to stdout");
    };
    let args = [&["run", CASE, "--out", "out"][..], &broker.target_args()].concat();
    assert_exit_code(&args, 0, 3);
    // There is space for the header, but not for the summary.
    assert_exit_code(&args, 100, 1);
    assert!(runner.read_file("out/junit.xml").contains("<failure"));
    let replaced_result = runner.read_file("out/result.json");
    runner.run_binary(&args).assert_exit_code(1).assert_output_contains("Report: out/report.html");
    let backups = fs::read_dir(runner.resolve_path("out/pubsub-bench-backup")).unwrap();
    let mut stored =
        backups.map(|entry| fs::read_to_string(entry.unwrap().path().join("result.json")));
    assert!(stored.any(|text| text.is_ok_and(|text| text == replaced_result)));

    assert_exit_code(&["report", "out"], 0, 1);
    assert_exit_code(&["compare", "out", "out"], 0, 3);
    assert_exit_code(&["schema"], 0, 3);
    runner.run_binary(&args).assert_exit_code(2).assert_output_contains("already contains results");
}

#[test]
fn init_does_not_write_through_dangling_symlink() {
    let runner = CliRunner::new();
    symlink("absent", runner.resolve_path("quickstart.yaml")).unwrap();
    runner
        .run_binary(&["init", "quickstart"])
        .assert_exit_code(2)
        .assert_output_contains("quickstart.yaml already exists");
    assert!(!runner.resolve_path("absent").exists());
}
