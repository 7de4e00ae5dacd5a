//! `report` and `compare` on stored results, and external tools that read the report files.

#[cfg(unix)]
mod browser;
#[cfg(unix)]
mod html_page;

use std::process::Output;

use serde_json::Value;

use crate::support::{CliRunner, CommandOutput};

/// Written by release 0.1.0. Do not regenerate it, because it tests backward compatibility.
const FORMAT_1: &str = include_str!("../data/format-1.json");

fn write_result(runner: &CliRunner, directory: &str, modify: impl FnOnce(&mut Value)) {
    let mut results = serde_json::from_str(FORMAT_1).unwrap();
    modify(&mut results);
    runner.write_file(&format!("{directory}/result.json"), results.to_string());
}

/// Runs `report` on `FORMAT_1` in `stored`. That run has missing messages, so the exit status is 1.
fn render_stored_result() -> (CliRunner, CommandOutput) {
    let runner = CliRunner::new();
    runner.write_file("stored/result.json", FORMAT_1);
    let output = runner.run_binary(&["report", "stored"]).assert_exit_code(1);
    (runner, output)
}

#[track_caller]
fn expect_success_output(output: Output) -> String {
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{text}");
    text
}

#[test]
fn report_renders_format_1_without_modifying_result_json() {
    let (runner, output) = render_stored_result();
    assert!(!output.assert_output_contains("at-least-once on shipping").stdout.contains('\x1b'));
    assert!(runner.read_file("stored/plots/throughput.svg").contains("freeze"));
    assert!(runner.read_file("stored/junit.xml").contains("<failure"));
    assert_eq!(runner.read_file("stored/result.json"), FORMAT_1);
}

#[test]
fn out_receives_complete_copy_and_rejects_existing_results() {
    let runner = CliRunner::new();
    write_result(&runner, "stored", |_| {});
    let args = ["report", "stored", "--out", "copy"];
    assert_eq!(runner.run_binary(&args).assert_exit_code(1).single_run().scenario, "orders");
    assert!(
        runner.resolve_path("copy/report.html").exists()
            && !runner.resolve_path("stored/report.html").exists()
    );
    runner.run_binary(&args).assert_exit_code(2).assert_output_contains("already contains results");
    runner.run_binary(&["report", "stored", "copy", "--out", "joined"]).assert_exit_code(1);
}

#[test]
fn unreadable_result_is_rejected_with_cause() {
    let runner = CliRunner::new();
    write_result(&runner, "format-2", |results| results["format"] = 2.into());
    runner.write_file("truncated/result.json", &FORMAT_1[..500]);
    runner
        .run_binary(&["report", "format-2"])
        .assert_exit_code(2)
        .assert_output_contains("it has format 2");
    runner.run_binary(&["report", "truncated"]).assert_exit_code(2).assert_output_contains("EOF");
    runner
        .run_binary(&["compare", "absent", "format-2"])
        .assert_exit_code(2)
        .assert_output_contains("cannot read results from absent");
}

#[test]
fn compare_exit_status_reflects_verdict() {
    let runner = CliRunner::new();
    write_result(&runner, "base", |_| {});
    write_result(&runner, "slow", |results| {
        results["runs"][0]["subscriptions"]["shipping"]["done_rate"] = 10.into()
    });
    write_result(&runner, "other", |results| results["runs"][0]["plan_digest"] = "other".into());
    runner
        .run_binary(&["compare", "base", "base"])
        .assert_exit_code(0)
        .assert_output_contains("No regression");
    runner
        .run_binary(&["compare", "base", "slow"])
        .assert_exit_code(1)
        .assert_output_contains("1 metric regressed");
    runner
        .run_binary(&["compare", "base", "slow", "--markdown"])
        .assert_exit_code(1)
        .assert_output_contains("| **✗ regressed** |");
    runner.run_binary(&["compare", "base", "slow", "--tolerance", "100%"]).assert_exit_code(0);
    runner
        .run_binary(&["compare", "base", "other"])
        .assert_exit_code(3)
        .assert_output_contains("Not comparable");
    runner
        .run_binary(&["compare", "base"])
        .assert_exit_code(2)
        .assert_output_contains("--base TARGET");
    runner
        .run_binary(&["compare", "base", "--base", "x"])
        .assert_exit_code(2)
        .assert_output_contains("no target is named x");
}

#[test]
#[ignore = "needs Java and Debian's libhdrhistogram-java"]
fn histogram_log_processor_reads_interval_log() {
    let (runner, _) = render_stored_result();
    let mut java = runner.build_external_command("java");
    java.args([
        "-cp",
        "/usr/share/java/hdrhistogram.jar",
        "org.HdrHistogram.HistogramLogProcessor",
    ]);
    let processor_output = expect_success_output(
        java.args(["-i", "stored/hdr/received-1-shipping.hlog"]).output().unwrap(),
    );
    let distribution = runner.read_file("stored/hdr/received-1-shipping.hgrm");
    let parse_max_and_count = |text: &str| -> Vec<f64> {
        let line = text.lines().find(|line| line.starts_with("#[Max")).unwrap();
        line.split([' ', ',', ']']).filter_map(|word| word.parse().ok()).collect()
    };
    let actual = parse_max_and_count(&processor_output);
    let expected = parse_max_and_count(&distribution);
    assert!(
        (actual[0] / expected[0] - 1.0).abs() < 0.01 && actual[1] == expected[1],
        "{actual:?} {expected:?}"
    );
}
