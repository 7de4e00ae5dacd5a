//! One process of a distributed run: its shard index, output directory and live metrics.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Stdio,
};

use crate::support::{
    Broker, CliRunner, NO_RESOURCES, SHORT_SCENARIO, build_endless_scenario, find_free_address,
    run_yaml, wait_until,
};

#[test]
fn auto_shards_read_index_share_seed_and_keep_resources_until_clean() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[]);
    let start_at = (jiff::Timestamp::now() + std::time::Duration::from_secs(4)).to_string();
    let shard_args = ["--shard=auto", "--run-id=job-7", "--set=drain=1s", "--start-at", &start_at];
    let mut command = runner
        .build_run_command(SHORT_SCENARIO, &[&broker.target_args()[..], &shard_args].concat());
    let shards = ["0", "1"].map(|rank| {
        runner.spawn_command(command.env("SLURM_PROCID", rank).env("SLURM_NTASKS", "2"))
    });
    for shard in shards {
        shard.wait_for_exit().assert_exit_code(0);
    }
    // Without --start-at, a run this short could end before `start_at`.
    assert!(jiff::Timestamp::now() > start_at.parse().unwrap());
    let [first, second] = ["out/shard-0", "out/shard-1"].map(|directory| {
        pubsub_bench::outcome::store::read(&runner.resolve_path(directory)).unwrap().runs.remove(0)
    });
    assert_eq!(first.seed, second.seed);
    assert_eq!(second.sharding.unwrap().present, [1]);

    // The topic, the subscription and the run's marker topic.
    assert_eq!(broker.list_resources().len(), 3, "{:?}", broker.list_resources());
    runner
        .run_binary(&[&["clean", "--run-id=job-7"], &broker.target_args()[..]].concat())
        .assert_exit_code(0);
    assert_eq!(broker.list_resources(), NO_RESOURCES);
}

#[test]
fn options_incompatible_with_shard_are_rejected() {
    let unused_target = format!("--target={}", find_free_address());
    run_yaml(SHORT_SCENARIO, &[&unused_target, "--shard=0/2"])
        .assert_exit_code(2)
        .assert_output_contains("--run-id");
    for (args, cause) in [
        (&["--target=reference"][..], "launch"),
        (&[&unused_target, "--repeat=2"], "one run"),
        (&[&unused_target, "--set=subscriptions.shipping.delivery=push"], "pushes to one address"),
    ] {
        run_yaml(SHORT_SCENARIO, &[args, &["--shard=0/2", "--run-id=a"]].concat())
            .assert_exit_code(2)
            .assert_output_contains(cause);
    }
}

/// Returns the metrics of a run after its first delivery.
fn scrape_metrics() -> String {
    let runner = CliRunner::new();
    let address = find_free_address().to_string();
    let args = ["-t", r#"a"b\=reference"#, "--metrics-listen", &address];
    let _running = runner.spawn_scenario(&build_endless_scenario(), &args);
    wait_until("metrics", || {
        let mut stream = TcpStream::connect(&address).ok()?;
        let mut response = String::new();
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").ok()?;
        stream.read_to_string(&mut response).ok()?;
        let body = response.split_once("\r\n\r\n")?.1;
        body.contains("pubsub_bench_latency_p99_seconds{").then(|| body.into())
    })
}

#[test]
fn live_metrics_are_served_with_escaped_labels() {
    let metrics = scrape_metrics();
    let name = r#"pubsub_bench_received_messages_total{target="a\"b\\",subscription="shipping"} "#;
    let value = metrics.lines().find_map(|line| line.strip_prefix(name));
    assert!(value.unwrap_or_else(|| panic!("{metrics}")).parse::<u64>().unwrap() > 0);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics() {
    let runner = CliRunner::new();
    runner.write_file("metrics.txt", scrape_metrics());
    let metrics = Stdio::from(std::fs::File::open(runner.resolve_path("metrics.txt")).unwrap());
    runner
        .run_command(
            runner.build_external_command("promtool").args(["check", "metrics"]).stdin(metrics),
        )
        .assert_exit_code(0);
}
