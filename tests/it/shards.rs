//! Shards run without coordination, and `report` merges their results exactly or rejects them.

use std::fs;

use pubsub_bench::outcome::{Check, Verdict};
use serde_json::Value;

use crate::support::{BINARY, Broker, CliRunner, CommandOutput, RunningCommand, build_scenario};

const SCENARIO: &str = "
drain: 5s
publishers:
  plain: {topic: events, rate: 1500/s, count: 3100, clients: 4}
  keyed: {topic: keyed, rate: 300/s, count: 600, message: {ordering_keys: 10}}
subscriptions:
  all:
    topic: events
    dead_letter: {max_attempts: 5}
    faults: [poison: {share: 1%}]
    thresholds: [unique >= 3000]
  ordered: {topic: keyed, ordering: true}
";

fn create_runner(yaml: &str) -> CliRunner {
    let runner = CliRunner::new();
    runner.write_file("load.yaml", yaml);
    runner
}

/// Runs `load.yaml` into `out/shard-INDEX`. `shard` is `INDEX/COUNT`.
fn spawn_shard(runner: &CliRunner, shard: &str, target_args: &[&str]) -> RunningCommand {
    let directory = format!("out/shard-{}", shard.split_once('/').unwrap().0);
    let args = ["run", "load.yaml", "--out", &directory, "--shard", shard, "--run-id", "nightly"];
    runner.spawn_command(runner.build_command(&args).args(target_args))
}

fn run_three_shards(defects: &[&str]) -> CliRunner {
    let runner = create_runner(SCENARIO);
    let broker = Broker::spawn(defects);
    let shards =
        ["0/3", "1/3", "2/3"].map(|shard| spawn_shard(&runner, shard, &broker.target_args()));
    for shard in shards {
        shard.wait_for_exit().assert_exit_code(0);
    }
    runner
}

/// Replaces the output of any earlier merge.
fn merge_shards(runner: &CliRunner, directories: &[&str]) -> CommandOutput {
    _ = fs::remove_dir_all(runner.resolve_path("merged"));
    runner.run_binary(&[&["report", "--out", "merged"], directories].concat())
}

/// Asserts the merged result of `SCENARIO`.
fn assert_exact_totals(merged: &CommandOutput, lost_count: u64) {
    let run = merged.single_run();
    let all = &run.subscriptions["all"];
    let ordered = &run.subscriptions["ordered"];
    assert_eq!((run.publishers["plain"].confirmed, run.publishers["keyed"].confirmed), (3100, 600));
    assert_eq!((all.unique, all.missing, ordered.unique), (3100 - lost_count, lost_count, 600));
    assert_eq!(all.checks[&Check::AtLeastOnce].violations, lost_count);
    assert_eq!(all.checks[&Check::AtLeastOnce].checked_count, Some(3100));
    assert_eq!(all.deliveries, all.unique + all.redeliveries);
    assert!(all.rate <= 1510.0, "rate {} counts a message once for each shard", all.rate);
    assert_eq!(all.checks[&Check::DeadLetter].verdict, Verdict::Pass);
    assert_eq!(all.thresholds[0].verdict, Verdict::Pass);
    assert!(all.latency_ms.sample_count < all.unique, "latency includes other shards' messages");
    assert!(ordered.checks[&Check::Ordering].summary.contains("across shards"));
}

#[test]
fn merge_has_exact_totals_and_rejects_duplicate_or_unrelated_shards() {
    let runner = run_three_shards(&[]);
    merge_shards(&runner, &["out/shard-0", "out/shard-1", "out/shard-1"])
        .assert_exit_code(2)
        .assert_output_contains("shard 1 is given twice");
    let other_result = runner.read_file("out/shard-2/result.json").replace("nightly", "other");
    runner.write_file("other/result.json", other_result);
    runner.write_file("other/shard.jsonl", runner.read_file("out/shard-2/shard.jsonl"));
    merge_shards(&runner, &["out/shard-0", "other"])
        .assert_exit_code(2)
        .assert_output_contains("shard 2 has run id other, expected nightly");
    assert_exact_totals(&merge_shards(&runner, &["out"]).assert_exit_code(0), 0);
}

#[test]
fn loss_is_reported_only_by_the_merge_and_with_the_exact_count() {
    let runner = run_three_shards(&["lose"]);
    assert_exact_totals(&merge_shards(&runner, &["out"]).assert_exit_code(1), 3);
    runner.write_file("known.yaml", "format: 1\nexpected: [load/at-least-once]");
    runner.run_binary(&["report", "out", "--known-failures", "known.yaml"]).assert_exit_code(0);
}

#[test]
fn killed_shard_makes_the_merge_inconclusive() {
    let runner = create_runner(&SCENARIO.replace("count: 3100", "count: 12000"));
    let broker = Broker::spawn(&[]);
    let [surviving_shard, killed_shard] =
        ["0/2", "1/2"].map(|shard| spawn_shard(&runner, shard, &broker.target_args()));
    killed_shard.wait_for_publishing();
    drop(killed_shard);
    surviving_shard.wait_for_exit().assert_exit_code(0);
    merge_shards(&runner, &["out"])
        .assert_exit_code(3)
        .assert_output_contains("1 of 2 shards left no result");
}

#[test]
fn stale_shard_record_never_determines_the_verdict() {
    const RECORD_PATH: &str = "out/shard-0/shard.jsonl";
    // With `corrupt`, the stale record has the same delivery count as the new result.
    for (defect, check) in [("lose", Check::AtLeastOnce), ("corrupt", Check::Integrity)] {
        let runner = create_runner(&build_scenario("count: 1100", "clients: 1", "drain: 2s"));
        let run_shard =
            |broker: Broker| spawn_shard(&runner, "0/1", &broker.target_args()).wait_for_exit();
        run_shard(Broker::spawn(&[])).assert_exit_code(0);
        let stale_record = runner.read_file(RECORD_PATH);
        // A shard that is killed after writing its record has no result.
        fs::remove_file(runner.resolve_path("out/shard-0/result.json")).unwrap();
        run_shard(Broker::spawn(&[defect]));
        let merged = merge_shards(&runner, &["out"]).assert_exit_code(1);
        assert_eq!(merged.assert_check_verdict(check, Verdict::Fail).violations, 1);

        let both_records = stale_record.clone() + &runner.read_file(RECORD_PATH);
        for (records, expected_error) in [
            (stale_record, "shard.jsonl was written by another run than result.json"),
            (both_records, "shard.jsonl has 2 records"),
        ] {
            runner.write_file(RECORD_PATH, records);
            merge_shards(&runner, &["out"])
                .assert_exit_code(2)
                .assert_output_contains(expected_error);
        }
    }
}

#[test]
fn rate_thresholds_are_inconclusive_unless_the_shards_overlapped() {
    let runner = create_runner(&build_scenario(
        "rate: 16000/s, message: {size: 64B}",
        "thresholds: [rate >= 15000/s, rate >= 100/s, unique = 16000]",
        "duration: 1s\ndrain: 2s",
    ));
    let broker = Broker::spawn(&["throttle"]);
    for shard in ["0/4", "1/4", "2/4", "3/4"] {
        spawn_shard(&runner, shard, &broker.target_args()).wait_for_exit().assert_exit_code(0);
    }
    let merged =
        merge_shards(&runner, &["out"]).assert_exit_code(3).assert_output_contains("--start-at");
    let result = merged.shipping_result();
    let verdicts: Vec<_> = result.thresholds.iter().map(|threshold| threshold.verdict).collect();
    assert_eq!(verdicts, [Verdict::Inconclusive, Verdict::Inconclusive, Verdict::Pass]);
    assert!(result.rate <= 5000.0, "rate {} exceeds the broker's limit of 5000/s", result.rate);

    // The same results, as if the shards had started together with clocks up to 0.9 s apart.
    for index in 0..4 {
        let path = format!("out/shard-{index}/result.json");
        let mut results: Value = serde_json::from_str(&runner.read_file(&path)).unwrap();
        results["runs"][0]["publishing_started_at"] =
            format!("2027-01-01T00:00:00.{}Z", 3 * index).into();
        runner.write_file(&path, results.to_string());
    }
    let merged = merge_shards(&runner, &["out"]);
    assert_eq!(merged.shipping_result().thresholds[1].verdict, Verdict::Pass);
    assert!(merged.shipping_result().rate > 2.0 * result.rate, "{}", merged.combined_text());
}

/// Runs shard 0 and shard 1 of a small scenario, each with its own target arguments.
fn run_two_shards(first_args: &[&str], second_args: &[&str]) -> CliRunner {
    let runner = create_runner(&build_scenario("count: 20", "clients: 1", "drain: 2s"));
    for shard in [spawn_shard(&runner, "0/2", first_args), spawn_shard(&runner, "1/2", second_args)]
    {
        shard.wait_for_exit().assert_exit_code(0);
    }
    runner
}

#[test]
fn shards_with_different_projects_are_rejected() {
    let broker = Broker::spawn(&[]);
    let runner = run_two_shards(
        &["--target", &broker.address, "--project=staging"],
        &["--target", &broker.address, "--project=production"],
    );
    merge_shards(&runner, &["out"])
        .assert_exit_code(2)
        .assert_output_contains("shard 1 has project production, expected staging");
}

#[test]
fn merge_names_the_address_of_every_shard() {
    let brokers = [Broker::spawn(&[]), Broker::spawn(&[])];
    let runner = run_two_shards(&brokers[0].target_args(), &brokers[1].target_args());
    let addresses = format!("{}, {}", brokers[0].address, brokers[1].address);
    let merged =
        merge_shards(&runner, &["out"]).assert_exit_code(0).assert_output_contains(&addresses);
    assert_eq!(merged.single_run().endpoint.address, addresses);
}

#[test]
#[ignore = "needs Open MPI"]
fn shards_started_by_mpirun_merge_exactly() {
    const MPIRUN_FLAGS: &str =
        "--allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 3";
    for (defects, lost_count) in [(&[][..], 0), (&["lose"], 3)] {
        let runner = create_runner(SCENARIO);
        let broker = Broker::spawn(defects);
        let mut mpirun = runner.build_external_command("mpirun");
        mpirun.args(MPIRUN_FLAGS.split(' ')).arg(BINARY);
        mpirun.args(["run", "load.yaml", "--out", "out", "--shard", "auto", "--run-id", "nightly"]);
        runner.run_command(mpirun.args(broker.target_args())).assert_exit_code(0);
        let merged = merge_shards(&runner, &["out"]).assert_exit_code(i32::from(lost_count > 0));
        assert_exact_totals(&merged, lost_count);
    }
}
