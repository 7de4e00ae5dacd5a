//! Backward compatibility with files written by release 0.1.0 (commit 32a68cf).
//!
//! Do not regenerate the fixtures in `tests/data/release-0.1.0`.

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};

use crate::support::CliRunner;

const FIXTURE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/release-0.1.0");

const VERDICT_AND_COUNT_FIELDS: [&str; 15] = [
    "verdict",
    "violations",
    "confirmed",
    "unknown",
    "refused",
    "unsent",
    "requests",
    "deliveries",
    "unique",
    "missing",
    "dead_lettered",
    "redeliveries",
    "publish_copies",
    "nacks",
    "fired",
];

fn get_fixture_path(name: &str) -> String {
    format!("{FIXTURE_DIRECTORY}/{name}")
}

/// Parses the fixture as untyped JSON, so that the expected values do not depend on `outcome`.
fn read_fixture_result(name: &str) -> Value {
    let path = get_fixture_path(&format!("{name}/result.json"));
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Runs `report` on a fixture, and returns the `result.json` that it writes.
#[track_caller]
fn run_report(fixture_name: &str, extra_args: &[&str], expected_status: i32) -> Value {
    let runner = CliRunner::new();
    let input = get_fixture_path(fixture_name);
    runner
        .run_binary(&[&["report", &input, "--out", "out"], extra_args].concat())
        .assert_exit_code(expected_status);
    serde_json::from_str(&runner.read_file("out/result.json")).unwrap()
}

/// Collects every verdict and count outside the timelines, by its JSON pointer.
fn collect_verdicts_and_counts(value: &Value, pointer: &str) -> BTreeMap<String, Value> {
    let mut collected = BTreeMap::new();
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        collected.extend(collect_verdicts_and_counts(item, &format!("{pointer}/{index}")));
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        let pointer = format!("{pointer}/{key}");
        if VERDICT_AND_COUNT_FIELDS.contains(&key.as_str()) {
            collected.insert(pointer, field.clone());
        } else if key != "timeline" {
            collected.extend(collect_verdicts_and_counts(field, &pointer));
        }
    }
    collected
}

#[track_caller]
fn assert_same_verdicts_and_counts(actual: &Value, expected_fixture_name: &str) {
    let actual = collect_verdicts_and_counts(actual, "");
    let expected = collect_verdicts_and_counts(&read_fixture_result(expected_fixture_name), "");
    assert!(expected.contains_key("/runs/0/verdict"), "{expected:?}");
    for pointer in expected.keys().chain(actual.keys()) {
        assert_eq!(
            actual.get(pointer),
            expected.get(pointer),
            "{expected_fixture_name}: {pointer}"
        );
    }
}

#[test]
fn report_preserves_verdicts_and_counts_of_stored_results() {
    for (name, expected_status) in
        [("pass", 0), ("fail", 1), ("conform", 0), ("merged-pass", 0), ("merged-fail", 1)]
    {
        assert_same_verdicts_and_counts(&run_report(name, &[], expected_status), name);
    }
}

#[test]
fn merging_stored_shards_gives_verdicts_and_counts_of_original_merge() {
    assert_same_verdicts_and_counts(&run_report("shards-pass", &[], 0), "merged-pass");
    assert_same_verdicts_and_counts(&run_report("shards-fail", &[], 1), "merged-fail");
}

#[test]
fn stored_known_failures_file_marks_each_listed_check() {
    let path = get_fixture_path("known-failures.yaml");
    let merged = run_report("shards-fail", &["--known-failures", &path], 1);
    let entries = merged["runs"][0]["known_failures"].as_array().unwrap();
    let statuses: BTreeMap<_, _> =
        entries.iter().map(|entry| (entry["check"].as_str().unwrap(), &entry["status"])).collect();
    assert_eq!(
        json!(statuses),
        json!({"exactly-once": "now-passes", "filter": "expected", "integrity": "now-passes"})
    );
    assert_same_verdicts_and_counts(&merged, "merged-fail");
}

/// Runs the fixtures' scenario with `extra_args`, and compares the `pass` fixture with that run.
#[track_caller]
fn compare_with_new_run(extra_args: &[&str], expected_status: i32) -> String {
    let runner = CliRunner::new();
    let scenario = get_fixture_path("orders.yaml");
    // The latency threshold would test this machine's speed, and thresholds are not settings.
    let no_thresholds = "--set=subscriptions.shipping.thresholds=[]";
    let run_args = ["run", &scenario, "--target", "reference", "--out", "new", no_thresholds];
    runner.run_binary(&[&run_args, extra_args].concat()).assert_exit_code(0);
    // `compare` pairs runs by target name, and the fixture's target is named by its address.
    let mut baseline = read_fixture_result("pass");
    baseline["runs"][0]["target"] = "reference".into();
    runner.write_file("base/result.json", baseline.to_string());
    // These limits make the verdict independent of this machine's speed.
    let compare_args = ["compare", "base", "new", "--tolerance", "100%", "--floor", "1h"];
    let output = runner.run_binary(&compare_args).assert_exit_code(expected_status).stdout;
    output.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[test]
fn stored_result_is_comparable_with_new_run_of_its_scenario() {
    let output = compare_with_new_run(&[], 0);
    for expected in ["No regression: 1 pair compared", "shipping done_rate", "could not be checked"]
    {
        assert!(output.contains(expected), "{expected:?} not found in:\n{output}");
    }
}

#[test]
fn compare_lists_only_the_setting_that_differs_from_stored_result() {
    let output = compare_with_new_run(&["--set", "subscriptions.shipping.clients=3"], 3);
    assert!(
        output.contains("setting base new\nsubscriptions.shipping.clients 2 3\n\n"),
        "{output}"
    );
}
