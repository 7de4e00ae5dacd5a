//! Measures the run time of the commands that do not connect to a target.

use std::{ffi::OsStr, time::Instant};

use pubsub_bench::outcome::store;

use crate::{
    runner::{Runner, ScenarioText},
    table::{compute_median, print_header},
    timelines::extend_timelines,
};

const REPEAT_COUNT: usize = 9;

pub fn measure_commands(runner: &Runner) {
    let subscriptions: String =
        (0..1000).map(|index| format!("  sub{index}: {{topic: events}}\n")).collect();
    let large_scenario = runner.write_scenario(&format!(
        "publishers:\n  p: {{topic: events}}\nsubscriptions:\n{subscriptions}"
    ));
    let scenario = ScenarioText::new("", "", "duration: 1s");
    let result_directory = runner.run_to_directory(&scenario, &["--target", "reference"]);
    let mut results = store::read(&result_directory).unwrap();
    extend_timelines(&mut results.runs[0]);
    store::write(&result_directory, &results).unwrap();

    print_header(&["Command", "Milliseconds"]);
    let print_row = |name: &str, arguments: &[&OsStr]| {
        let samples = (0..REPEAT_COUNT).map(|_| measure_milliseconds(runner, arguments)).collect();
        println!("| {name} | {:.1} |", compute_median(samples));
    };
    print_row("`--version`", &["--version".as_ref()]);
    print_row("`validate quickstart`", &["validate", "quickstart"].map(OsStr::new));
    print_row("`validate`, 1,000 subscriptions", &["validate".as_ref(), large_scenario.as_ref()]);
    print_row(
        "`report`, maximum-length timelines",
        &["report".as_ref(), result_directory.as_ref()],
    );
}

fn measure_milliseconds(runner: &Runner, arguments: &[&OsStr]) -> f64 {
    let start_time = Instant::now();
    assert!(runner.build_command().args(arguments).status().unwrap().success());
    start_time.elapsed().as_secs_f64() * 1000.0
}
