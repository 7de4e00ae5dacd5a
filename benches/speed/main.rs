//! `cargo bench` prints the tables of docs/performance.md; `cargo bench -- paths` prints one.
//!
//! Every benchmark runs the built binary against the reference broker on loopback.

#![allow(clippy::unwrap_used, reason = "a benchmark that cannot run should panic")]

mod commands;
mod google_client;
mod loads;
mod merge;
mod runner;
mod table;
mod timelines;

use runner::Runner;

type Benchmark = fn(&Runner);

const BENCHMARKS: [(&str, Benchmark); 8] = [
    ("peer", google_client::compare_with_google_client),
    ("paths", loads::measure_throughput),
    ("pace", loads::measure_rate_accuracy),
    ("memory", loads::measure_memory),
    ("broker", loads::measure_broker_cost),
    ("capacity", loads::measure_capacity_accuracy),
    ("commands", commands::measure_commands),
    ("merge", merge::measure_merge),
];

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` also runs this binary, but without `--bench`.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let selected_names: Vec<_> =
        arguments.iter().map(String::as_str).filter(|text| !text.starts_with('-')).collect();
    let runner = Runner::new();
    for (name, run_benchmark) in BENCHMARKS {
        if selected_names.is_empty() || selected_names.contains(&name) {
            println!("\n## {name}\n");
            run_benchmark(&runner);
        }
    }
}
