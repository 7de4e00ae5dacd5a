//! Targets whose calls fail, hang or are disconnected, with no fault in the scenario.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering},
};

use pubsub_bench::{
    client::ByteStream,
    outcome::{Check, Verdict},
    protocol::{Code, Method},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::io::{self, AsyncReadExt};

use crate::support::{
    Broker, CommandOutput, Listener, MockProxy, ProxyAction, build_scenario, connect_tcp,
    map_concurrently, run_yaml,
};

/// Runs a scenario on a target that handles only the first call of `method` correctly.
fn run_with_one_successful_call(
    method: Method,
    build_action: fn() -> ProxyAction,
) -> CommandOutput {
    let has_forwarded = AtomicBool::new(false);
    let proxy = MockProxy::spawn_for_method(method, move |call| {
        if call.is_heartbeat() || !has_forwarded.swap(true, Ordering::Relaxed) {
            ProxyAction::Forward
        } else {
            build_action()
        }
    });
    run_yaml(&build_scenario("rate: 100/s", "clients: 1", "duration: 3s"), &proxy.target_args())
}

#[test]
fn run_is_inconclusive_if_every_ack_but_the_first_fails_or_hangs() {
    let actions: [fn() -> ProxyAction; 3] = [
        || ProxyAction::Reject(Code::Unavailable, String::new()),
        || ProxyAction::Reject(Code::InvalidArgument, String::new()),
        || ProxyAction::Hang,
    ];
    map_concurrently(actions, |build_action| {
        let output = run_with_one_successful_call(Method::ACKNOWLEDGE, build_action)
            .assert_exit_code(3)
            .assert_output_contains("acks of shipping failed");
        assert_eq!(output.shipping_result().unique, 300);
    });
}

#[test]
fn run_is_inconclusive_if_every_publish_but_the_first_gets_data_loss() {
    let reject_call = || ProxyAction::Reject(Code::DataLoss, String::new());
    let output = run_with_one_successful_call(Method::PUBLISH, reject_call)
        .assert_exit_code(3)
        .assert_output_contains("DATA_LOSS");
    assert!(output.single_run().publishers["checkout"].confirmed > 0);
}

#[cfg(unix)]
#[test]
fn run_continues_after_a_19_second_stall_and_reports_it() {
    use rustix::process::Signal;

    let runner = crate::support::CliRunner::new();
    let broker = Broker::spawn(&[]);
    let yaml = build_scenario("rate: 100/s", "clients: 1", "duration: 25s");
    let running = runner.spawn_scenario(&yaml, &broker.target_args());
    running.wait_for_publishing();
    broker.send_signal(Signal::STOP);
    // The sleep is the stall under test.
    std::thread::sleep(std::time::Duration::from_secs(19));
    broker.send_signal(Signal::CONT);

    let output = running.wait_for_exit().assert_exit_code(0);
    output.assert_check_verdict(Check::Progress, Verdict::Warn);
    let publisher = &output.single_run().publishers["checkout"];
    let subscription = output.shipping_result();
    assert_eq!((publisher.confirmed, subscription.unique), (2500, 2500));
    assert!(subscription.longest_stall_ms >= 18_000.0, "{}", output.combined_text());
    // A tenth of the messages are scheduled in the first 2.5 s of the stall.
    for latency in [&publisher.latency_ms, &subscription.latency_ms] {
        assert!(latency.percentiles.p90 >= 16_000.0, "{latency:?}");
    }
}

/// Forwards a connection until `byte_limit` bytes have passed in either direction. Returns whether
/// that limit closed it.
async fn forward_until_limit(
    downstream: Box<dyn ByteStream>,
    upstream_address: &str,
    byte_limit: u64,
) -> io::Result<bool> {
    let (downstream_reader, mut downstream_writer) = io::split(downstream);
    let (upstream_reader, mut upstream_writer) = connect_tcp(upstream_address).await?.into_split();
    let mut requests = downstream_reader.take(byte_limit);
    let mut responses = upstream_reader.take(byte_limit);
    let byte_count = tokio::select! {
        result = io::copy(&mut requests, &mut upstream_writer) => result?,
        result = io::copy(&mut responses, &mut downstream_writer) => result?,
    };
    Ok(byte_count == byte_limit)
}

#[test]
fn connections_cut_every_30_to_90_kb_are_not_reported_as_loss() {
    map_concurrently([1, 2, 3, 4], |seed| {
        let broker = Broker::spawn(&[]);
        let upstream_address = broker.address.clone();
        let rng = parking_lot::Mutex::new(StdRng::seed_from_u64(seed));
        let cut_count = Arc::new(AtomicU64::new(0));
        let shared_cut_count = cut_count.clone();
        let proxy = Listener::spawn(None, move |stream| {
            let byte_limit = rng.lock().random_range(30_000..90_000);
            let upstream_address = upstream_address.clone();
            let cut_count = shared_cut_count.clone();
            async move {
                let was_cut = forward_until_limit(stream, &upstream_address, byte_limit).await?;
                cut_count.fetch_add(was_cut.into(), Ordering::Relaxed);
                Ok(())
            }
        });
        // A full default batch exceeds 90 kB, so no retry of it could ever succeed.
        let publisher = "count: 200, batch: {max_messages: 5}, message: {ordering_keys: 3}";
        let yaml = build_scenario(publisher, "ordering: true", "");
        let output = run_yaml(&yaml, &["--target", &proxy.address]);

        assert!(cut_count.load(Ordering::Relaxed) >= 2, "{}", output.combined_text());
        output.assert_no_failed_check_except(&[]);
        if output.exit_code == Some(0) {
            assert_eq!(output.shipping_result().unique, 200);
        } else {
            let output = output.assert_exit_code(3);
            let result = output.assert_check_verdict(Check::AtLeastOnce, Verdict::Inconclusive);
            assert!(result.excluded_count > Some(0), "{result:?}");
        }
    });
}
