//! `--write-known-failures` updates its file atomically and under a lock.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use super::{CASE, DEFECT, assert_error, build_target_with_hook, limit_file_size, list_files};
use crate::support::{BINARY, Broker, CliRunner, read_tree};

#[test]
fn known_failures_file_is_unchanged_on_full_disk() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[DEFECT]);
    let entries: String = (0..5000).map(|index| format!("- scenario-number-{index}\n")).collect();
    let text = format!("format: 1\nexpected:\n{entries}");
    runner.write_file("known/file.yaml", &text);
    let args =
        [&["run", CASE, "--write-known-failures=known/file.yaml"][..], &broker.target_args()];
    assert_error(
        &mut limit_file_size(&runner, 64, &args.concat()),
        1,
        "cannot write known/file.yaml",
    );
    assert!(read_tree(&runner.resolve_path("known")) == [("file.yaml".into(), text.into())].into());
}

/// Writes a scenario that fails on every broker, and returns its file name.
fn write_failing_scenario(runner: &CliRunner, name: &str) -> String {
    let file_name = format!("{name}.yaml");
    let step = "call: {method: GetTopic, request: {topic: projects/p/topics/absent}}";
    runner.write_file(&file_name, format!("steps:\n  - {step}"));
    file_name
}

#[test]
fn known_failures_written_by_another_run_in_the_meantime_are_kept() {
    let runner = CliRunner::new();
    let scenario = write_failing_scenario(&runner, "inner");
    let flag = "--write-known-failures=known.yaml";
    let target =
        build_target_with_hook(&format!("{BINARY} run {scenario} -t broker=reference {flag}"));
    runner.run_binary(&["run", CASE, &target, flag]).assert_exit_code(1);
    assert!(runner.read_file("known.yaml").contains(&format!("- inner\n- {CASE}\n")));
}

#[test]
fn concurrent_runs_all_add_their_known_failures() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[]);
    // A large file widens the interval between each read and its write.
    let entries: String = (0..2000).map(|index| format!("- old-{index}\n")).collect();
    runner.write_file("known.yaml", format!("format: 1\nexpected:\n{entries}"));
    let spawn_run = |index| {
        let scenario = write_failing_scenario(&runner, &format!("new-{index}"));
        let args = ["run", &scenario, "--write-known-failures=known.yaml"];
        runner.spawn_command(runner.build_command(&args).args(broker.target_args()))
    };
    for running in Vec::from_iter((0..8).map(spawn_run)) {
        running
            .wait_for_exit()
            .assert_exit_code(1)
            .assert_output_contains("Known failures: known.yaml");
    }
    let text = runner.read_file("known.yaml");
    assert_eq!(text.matches("- new-").count(), 8);
    assert_eq!(text.matches("- old-").count(), 2000);
}

#[test]
fn known_failures_of_another_target_are_rejected() {
    let runner = CliRunner::new();
    let text = format!("format: 1\ntarget: production\nexpected: [{CASE}]\n");
    runner.write_file("known.yaml", &text);
    let output =
        runner.run_binary(&["run", CASE, "--write-known-failures=known.yaml"]).assert_exit_code(2);
    output.assert_output_contains("known.yaml is for target production, not reference");
    assert_eq!(runner.read_file("known.yaml"), text);
}

#[test]
fn known_failures_update_keeps_symlink_and_permissions() {
    let runner = CliRunner::new();
    runner.write_file("shared/file.yaml", "format: 1\n");
    fs::set_permissions(runner.resolve_path("shared/file.yaml"), PermissionsExt::from_mode(0o640))
        .unwrap();
    symlink("shared/file.yaml", runner.resolve_path("known.yaml")).unwrap();
    runner.run_binary(&["run", CASE, "--write-known-failures=known.yaml"]).assert_exit_code(0);
    assert!(runner.resolve_path("known.yaml").is_symlink());
    assert!(runner.read_file("shared/file.yaml").contains("target: reference"));
    assert_eq!(
        runner.resolve_path("known.yaml").metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert_eq!(list_files(&runner, "shared"), ["file.yaml"]);
}

#[test]
fn unwritable_known_failures_path_is_rejected() {
    let runner = CliRunner::new();
    runner.write_file("read-only.yaml", "format: 1\n");
    fs::set_permissions(runner.resolve_path("read-only.yaml"), PermissionsExt::from_mode(0o444))
        .unwrap();
    runner.run_command(runner.build_external_command("mkfifo").arg("pipe")).assert_exit_code(0);
    symlink("loop", runner.resolve_path("loop")).unwrap();
    for path in ["read-only.yaml", "pipe", "loop", "."] {
        let output =
            runner.run_binary(&["run", CASE, "--write-known-failures", path]).assert_exit_code(2);
        output.assert_output_contains("is not a writable regular file");
    }
    let output = runner
        .run_binary(&["run", CASE, "--write-known-failures=absent/known.yaml"])
        .assert_exit_code(2);
    output.assert_output_contains("directory absent does not exist");
}
