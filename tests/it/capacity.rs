//! The `capacity` command, against known rate limits that are far below the machine's capacity.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pubsub_bench::{
    outcome::Verdict,
    protocol::{Method, proto},
};

use crate::support::{CliRunner, CommandOutput, MockProxy, ProxyAction};

/// Small messages in large batches, which are cheap even in a debug build.
const YAML: &str = "
duration: 2s
publishers:
  checkout: {topic: orders, message: {size: 64B}, batch: {max_delay: 20ms}}
subscriptions:
  shipping: {topic: orders}
";

fn run_capacity(target: [&str; 2], rate: u32, args: &[&str]) -> CommandOutput {
    let runner = CliRunner::new();
    runner.write_file("orders.yaml", YAML);
    let rate = format!("--set=publishers.checkout.rate={rate}");
    let base_args = ["capacity", "orders.yaml", "--out", "out", "--confirm=4s", &rate];
    runner.run_binary(&[&base_args[..], &target, args].concat())
}

fn assert_capacity_near(limit: f64, output: CommandOutput) {
    let output = output.assert_exit_code(0);
    let capacity = output.results().capacity.as_ref().unwrap();
    assert!((capacity.rate / limit - 1.0).abs() <= 0.1, "{}", output.combined_text());
    assert!(
        capacity
            .trials
            .iter()
            .any(|trial| trial.is_confirmation && trial.requested_rate == capacity.rate)
            && !capacity.harness_limited
    );
    assert_eq!(output.single_run().verdict, Verdict::Pass);
}

#[test]
fn publish_rate_limit_is_found_from_a_lower_rate() {
    let next_publish_time = Mutex::new(Instant::now());
    let proxy = MockProxy::spawn(move |call| {
        let mut next_publish_time = next_publish_time.lock();
        let now = Instant::now();
        match call.method {
            Method::CREATE_SUBSCRIPTION => *next_publish_time = now,
            Method::PUBLISH => {
                let message_count =
                    call.decode_request::<proto::PublishRequest>().messages.len() as u32;
                *next_publish_time =
                    now.max(*next_publish_time) + Duration::from_millis(1) * message_count;
                return ProxyAction::ForwardAfter(*next_publish_time - now);
            }
            _ => {}
        }
        ProxyAction::Forward
    });
    assert_capacity_near(1000.0, run_capacity(proxy.target_args(), 600, &[]));
}

#[test]
fn capacity_is_zero_if_no_rate_passes() {
    let failing_threshold = "--set=subscriptions.shipping.thresholds=[unique < 0]";
    let output = run_capacity(["-t", "reference"], 5, &[failing_threshold]).assert_exit_code(1);
    assert_eq!(output.results().capacity.as_ref().unwrap().rate, 0.0);
}

#[test]
fn target_that_cannot_start_does_not_prevent_other_searches() {
    let args = ["-t", "working=reference", "--max-rate=50/s"];
    let output = run_capacity(["-t", "broken=exec:exit 1 {port}"], 50, &args).assert_exit_code(3);
    let searches = &output.results().capacities;
    let rates: Vec<_> = searches.iter().map(|search| (&*search.target, search.rate)).collect();
    assert_eq!(rates, [("broken", 0.0), ("working", 50.0)]);
}

#[test]
fn invalid_searches_are_usage_errors() {
    const MINIMIZE: &str = "--minimize=subscriptions.shipping.clients";
    let cases: [(&[&str], _); 6] = [
        (&["--minimize=subscriptions.shipping.work"], "expected subscriptions.NAME.concurrency"),
        (&["--minimize=subscriptions.billing.clients"], "has no subscription billing"),
        (&[MINIMIZE, "--set=publishers.checkout.rate=max"], "requires a fixed rate"),
        (&[MINIMIZE, "--set=matrix={subscriptions.shipping.clients: [1, 2]}"], "matrix axis"),
        (&[MINIMIZE, "--max-rate=100/s"], "cannot be used with"),
        (&["--max-rate=0"], "--max-rate"),
    ];
    for (args, message) in cases {
        run_capacity(["-t", "reference"], 5, args)
            .assert_exit_code(2)
            .assert_output_contains(message);
    }
    CliRunner::new()
        .run_binary(&["capacity", "ack.nack", "-t", "reference"])
        .assert_exit_code(2)
        .assert_output_contains("scripted");
}
