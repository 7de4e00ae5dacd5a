//! The files and exit statuses that a CI job relies on.

use serde_json::{Value, json};

use crate::support::CliRunner;

const STORED_RESULT: &str = include_str!("../data/release-0.1.0/pass/result.json");

fn write_result(runner: &CliRunner, directory: &str, edit_results: impl FnOnce(&mut Value)) {
    let mut results = serde_json::from_str(STORED_RESULT).unwrap();
    edit_results(&mut results);
    runner.write_file(&format!("{directory}/result.json"), results.to_string());
}

#[test]
fn mistyped_check_in_known_failures_exits_2_with_suggestion() {
    let runner = CliRunner::new();
    runner.write_file("known.yaml", "format: 1\nexpected: [quickstart/at-least-onse]");
    runner
        .run_binary(&["run", "quickstart", "--known-failures=known.yaml"])
        .assert_exit_code(2)
        .assert_output_contains("did you mean `at-least-once`?");
}

#[test]
fn warning_is_a_junit_failure_only_with_strict() {
    let runner = CliRunner::new();
    write_result(&runner, "stored", |results| {
        results["verdict"] = "warn".into();
        let run = &mut results["runs"][0];
        run["verdict"] = "warn".into();
        run["subscriptions"]["shipping"]["checks"]["at-least-once"]["verdict"] = "warn".into();
    });
    runner.run_binary(&["report", "stored", "--strict"]).assert_exit_code(1);
    assert!(runner.read_file("stored/junit.xml").contains("<failure"));
    runner.run_binary(&["report", "stored"]).assert_exit_code(0);
    assert!(!runner.read_file("stored/junit.xml").contains("<failure"));
}

#[test]
fn compare_writes_junit_and_markdown_but_never_into_results() {
    let runner = CliRunner::new();
    write_result(&runner, "base", |_| {});
    write_result(&runner, "slow", |results| {
        results["runs"][0]["subscriptions"]["shipping"]["done_rate"] = 10.into();
    });
    runner.run_binary(&["compare", "base", "slow", "--out", "gate"]).assert_exit_code(1);
    assert!(runner.read_file("gate/junit.xml").contains("<failure"));
    assert!(runner.read_file("gate/summary.md").contains("regressed"));
    runner.run_binary(&["compare", "base", "base", "--out", "gate"]).assert_exit_code(0);
    assert!(!runner.read_file("gate/junit.xml").contains("<failure"));
    runner.run_binary(&["compare", "base", "slow", "--out", "base"]).assert_exit_code(2);
}

#[test]
fn revision_is_stored() {
    let runner = CliRunner::new();
    let args = ["run", "topic.errors", "--revision", "4f2a9c1", "--out", "out"];
    let output = runner.run_binary(&args).assert_exit_code(0);
    assert_eq!(output.results().revision.as_deref(), Some("4f2a9c1"));
}

#[test]
fn report_joins_stored_results_into_a_trend() {
    let runner = CliRunner::new();
    let directories = Vec::from_iter((1..=10).map(|day| format!("day-{day}")));
    for (day, directory) in (1..).zip(&directories) {
        write_result(&runner, directory, |results| {
            results["started_at"] = format!("2027-01-{day:02}T00:00:00Z").into();
            results["revision"] = format!("rev{day}").into();
            let rate = if day < 7 { 200 + day } else { 100 + day };
            results["runs"][0]["subscriptions"]["shipping"]["done_rate"] = json!(rate);
        });
    }
    let mut args = vec!["report", "--out", "trend"];
    args.extend(directories.iter().map(String::as_str));
    let sentence = "Regression at result 7 of 10 (rev7)";
    runner.run_binary(&args).assert_exit_code(0).assert_output_contains(sentence);
    assert_eq!(runner.read_file("trend/trend.csv").matches("regression").count(), 1);
    runner.run_binary(&["report", "trend"]).assert_exit_code(0).assert_output_contains(sentence);
}
