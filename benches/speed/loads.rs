//! Measures load runs: throughput, rate accuracy, memory, and the reference broker's cost.

use pubsub_bench::outcome::{Run, store};

use crate::{
    runner::{Runner, ScenarioText},
    table::{compute_median, format_thousands, print_header, to_mebibytes},
};

const MAX_RATE: &str = "rate: max, max_backlog: 4000";
const FLOW_CONTROL: &str = "flow_control: {max_messages: 10000}";

fn compute_messages_per_broker_cpu_second(run: &Run) -> f64 {
    run.publishers["p"].confirmed as f64 / run.target_usage.as_ref().unwrap().cpu_seconds
}

pub fn measure_throughput(runner: &Runner) {
    let custom_payload = format!("message: {{data: {}}}", "x".repeat(1024));
    let cases = [
        ("streaming pull", "", "", "grpc"),
        ("pull", "", "delivery: pull", "grpc"),
        ("push", "", "delivery: push", "grpc"),
        ("push, unwrapped", "", "delivery: push-unwrapped", "grpc"),
        ("REST", "", "delivery: pull", "rest"),
        ("ordered, 100 keys", "message: {ordering_keys: 100}", "ordering: true", "grpc"),
        ("exactly-once", "", "exactly_once: true", "grpc"),
        (
            "50% filtered out",
            "message: {attributes: {tier: [gold, tin]}}",
            "filter: 'attributes.tier = \"gold\"'",
            "grpc",
        ),
        ("1 ms of work", "", "work: 1ms", "grpc"),
        ("5% nacked", "", "faults: [nack: {share: 5%}]", "grpc"),
        ("1 ms of network latency", "", "faults: [latency: {delay: 1ms}]", "grpc"),
        ("custom payloads", &custom_payload, "", "grpc"),
        ("unbatched", "batch: {max_messages: 1}", "", "grpc"),
        ("16 publisher and 16 subscriber clients", "clients: 16", "clients: 16", "grpc"),
    ];
    print_header(&[
        "Thousand 1 KiB messages",
        "per second",
        "per CPU-second",
        "per broker CPU-second",
    ]);
    for (name, publisher, subscription, transport) in cases {
        let scenario = ScenarioText::new(
            &format!("{MAX_RATE}, {publisher}"),
            &format!("{FLOW_CONTROL}, {subscription}"),
            "duration: 3s",
        );
        let arguments = ["--target", "reference", "--transport", transport];
        let run = runner.run_passing_scenario(&scenario, &arguments);
        let metrics = [
            run.publishers["p"].rate,
            run.harness.messages_per_cpu_second,
            compute_messages_per_broker_cpu_second(&run),
        ];
        println!("| {name} | {} |", metrics.map(format_thousands).join(" | "));
    }
}

pub fn measure_rate_accuracy(runner: &Runner) {
    print_header(&["Requested per second", "Achieved", "p50 (µs)", "p99 (µs)", "CPU usage"]);
    for requested_rate in [10, 1000, 30_000, 200_000] {
        let publisher = format!("rate: {requested_rate}/s");
        let scenario = ScenarioText::new(&publisher, FLOW_CONTROL, "duration: 6s\nwarmup: 1s");
        let run = runner.run_on_reference(&scenario);
        let latency_ms = run.subscriptions["sub"].latency_ms.percentiles;
        let cpu_percent = 100.0 * run.harness.cpu_seconds / run.phases.unwrap().drain_end;
        println!(
            "| {requested_rate} | {:.1} | {:.0} | {:.0} | {cpu_percent:.1}% |",
            run.publishers["p"].rate,
            latency_ms.p50 * 1000.0,
            latency_ms.p99 * 1000.0
        );
    }
}

pub fn measure_memory(runner: &Runner) {
    print_header(&["Load", "Peak MiB", "CPU-seconds"]);
    let print_row = |name: String, run: Run| {
        let peak_mebibytes = to_mebibytes(run.harness.peak_rss_bytes);
        println!("| {name} | {peak_mebibytes} | {:.2} |", run.harness.cpu_seconds);
    };
    for millions in [2, 20] {
        let publisher = format!("{MAX_RATE}, count: {millions}000000");
        let run = runner.run_on_reference(&ScenarioText::new(&publisher, FLOW_CONTROL, ""));
        print_row(format!("{millions} million of 1 KiB"), run);

        let broker = runner.start_broker(&["--defect", "lose-after-reconnect"]);
        let subscription = format!("{FLOW_CONTROL}, faults: [reopen: {{at: 100ms}}]");
        let scenario = ScenarioText::new(&publisher, &subscription, "");
        let run = runner.run_scenario(&scenario, &["--target", &broker.address]);
        assert_eq!(run.subscriptions["sub"].missing, 3);
        print_row(format!("{millions} million, three early ones lost"), run);
    }
    for replica_count in [100, 1000] {
        let top_level = format!("duration: 5s\nreplicas: {replica_count}");
        let run = runner.run_on_reference(&ScenarioText::new("rate: 10/s", "", &top_level));
        print_row(format!("{replica_count} topics and subscriptions, 10 per second each"), run);
    }
    for key_count in [10_000, 100_000] {
        let message_count = 3 * key_count;
        let publisher =
            format!("{MAX_RATE}, count: {message_count}, message: {{ordering_keys: {key_count}}}");
        let run = runner.run_on_reference(&ScenarioText::new(&publisher, "ordering: true", ""));
        print_row(format!("{key_count} ordering keys, 3 messages each"), run);
    }
    for message_count in [20, 200] {
        let publisher = format!("rate: max, count: {message_count}, message: {{size: 9MB}}");
        let run = runner.run_on_reference(&ScenarioText::new(&publisher, "", ""));
        print_row(format!("{message_count} of 9 MB"), run);
    }
}

pub fn measure_broker_cost(runner: &Runner) {
    print_header(&[
        "A million 1 KiB messages",
        "Thousand per broker CPU-second",
        "Broker's peak MiB",
    ]);
    let cases = [
        ("with a backlog of 4,000", "max_backlog: 4000", ""),
        ("with all in the backlog", "max_backlog: 1000000", "start: 4s"),
    ];
    for (name, max_backlog, consumer_start) in cases {
        let scenario = ScenarioText::new(
            &format!("rate: max, count: 1000000, {max_backlog}"),
            &format!("{FLOW_CONTROL}, {consumer_start}"),
            "",
        );
        // The median excludes the first run, which a virtual machine's page faults can slow down.
        let runs = [(); 3].map(|()| runner.run_on_reference(&scenario));
        let peak_mebibytes = to_mebibytes(runs[0].target_usage.as_ref().unwrap().peak_rss_bytes);
        let samples = runs.iter().map(compute_messages_per_broker_cpu_second).collect();
        println!("| {name} | {} | {peak_mebibytes} |", format_thousands(compute_median(samples)));
    }
}

pub fn measure_capacity_accuracy(runner: &Runner) {
    print_header(&["Initial rate per second", "Capacity found (throttled to 5,000)"]);
    let broker = runner.start_broker(&["--defect", "throttle"]);
    for initial_rate in [700, 40_000] {
        let scenario = ScenarioText::new(&format!("rate: {initial_rate}/s"), "", "duration: 2s");
        let output_directory = runner.allocate_path();
        let mut command = runner.build_command();
        command
            .args(["capacity", "--quiet", "--confirm=5s", "--target", &broker.address])
            .arg(runner.write_scenario(&scenario.0))
            .arg("--out")
            .arg(&output_directory);
        assert!(command.status().unwrap().success());
        let capacity = store::read(&output_directory).unwrap().capacity.unwrap();
        println!("| {initial_rate} | {:.0} |", capacity.rate);
    }
}
