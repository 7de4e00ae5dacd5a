//! Unreachable or misbehaving targets. None may hang or crash the harness, and none may pass.

use std::{
    io::Write,
    iter,
    net::TcpListener,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU32, Ordering},
    },
    thread,
};

use prost::Message;
use pubsub_bench::{
    outcome::{Check, Verdict},
    protocol::{Code, Method, proto},
};

use crate::support::{
    BINARY, Broker, CliRunner, CommandOutput, MockProxy, NO_RESOURCES, ProxyAction, SHORT_SCENARIO,
    build_endless_scenario, find_free_address, map_concurrently, read_status_code, run_yaml,
    send_post_request,
};

const MAX_HARNESS_RSS_BYTES: u64 = 300 << 20;

/// Runs `SHORT_SCENARIO` with a drain that is shorter than the ack deadline.
fn run_with_short_drain(proxy: &MockProxy, args: &[&str]) -> CommandOutput {
    run_yaml(SHORT_SCENARIO, &[&proxy.target_args()[..], &["--set=drain=2s"], args].concat())
}

fn spawn_rejecting_proxy(method: Method, code: Code) -> MockProxy {
    MockProxy::spawn_for_method(method, move |_| ProxyAction::Reject(code, String::new()))
}

fn encode_stream_response(messages: Vec<proto::PubsubMessage>) -> Vec<u8> {
    let to_received_message = |message| proto::ReceivedMessage {
        ack_id: "a".into(),
        message: Some(message),
        delivery_attempt: 0,
    };
    let received_messages = messages.into_iter().map(to_received_message).collect();
    proto::StreamingPullResponse { received_messages, ..Default::default() }.encode_to_vec()
}

#[test]
fn refused_connection_names_the_address_and_leaves_output_directory_reusable() {
    let runner = CliRunner::new();
    let address = find_free_address().to_string();
    for _ in 0..2 {
        runner
            .run_scenario(SHORT_SCENARIO, &["-t", &address])
            .assert_exit_code(3)
            .assert_output_contains(&address)
            .assert_output_contains("is the target running");
    }
}

#[test]
fn unresponsive_target_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let hanging_proxy = MockProxy::spawn(|_| ProxyAction::Hang);
    let targets = [(&address, "grpc"), (&address, "rest"), (&hanging_proxy.address, "grpc")];
    map_concurrently(targets, |(address, transport)| {
        run_yaml(SHORT_SCENARIO, &["-t", address, "--transport", transport])
            .assert_exit_code(3)
            .assert_output_contains(address)
            .assert_output_contains("hung, or is this another service's port?");
    });
}

#[test]
fn server_of_another_protocol_is_reported_as_not_http2() {
    for banner in ["HTTP/1.1 400 Bad Request\r\n\r\n", "SSH-2.0-OpenSSH_9.2\r\n", ""] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                _ = stream.write_all(banner.as_bytes());
            }
        });
        run_yaml(SHORT_SCENARIO, &["-t", &address])
            .assert_exit_code(3)
            .assert_output_contains(&address)
            .assert_output_contains("HTTP/2");
    }
}

#[test]
fn target_that_exits_during_a_run_is_inconclusive() {
    let runner = CliRunner::new();
    let proxy = MockProxy::spawn(|_| ProxyAction::Forward);
    let args = [&proxy.target_args()[..], &["--set=duration=3s", "--set=drain=2s"]].concat();
    let running = runner.spawn_scenario(SHORT_SCENARIO, &args);
    proxy.wait_for_call(Method::ACKNOWLEDGE);
    drop(proxy);
    let output =
        running.wait_for_exit().assert_exit_code(3).assert_output_contains("clean --run-id");
    assert_eq!(output.single_run().verdict, Verdict::Inconclusive);
}

#[test]
fn endless_run_is_aborted_once_the_target_is_unreachable_for_60_seconds() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[]);
    let running = runner.spawn_scenario(&build_endless_scenario(), &broker.target_args());
    running.wait_for_publishing();
    drop(broker);
    let output =
        running.wait_for_exit().assert_exit_code(3).assert_output_contains("became unreachable");
    assert!(output.single_run().phases.unwrap().drain_end >= 60.0, "{}", output.combined_text());
    output.assert_no_failed_check_except(&[]);
}

#[cfg(unix)]
#[test]
fn crash_of_launched_target_fails_the_run_and_stores_its_last_output() {
    let target = format!(
        "exec:{BINARY} serve --listen 127.0.0.1:{{port}} & \
         until [ -e crash ]; do sleep 0.1; done; echo out of memory; kill -9 0"
    );
    let runner = CliRunner::new();
    let running = runner.spawn_scenario(&build_endless_scenario(), &["-t", &target]);
    running.wait_for_publishing();
    runner.write_file("crash", "");
    let output = running.wait_for_exit().assert_exit_code(1);
    assert!(output.single_run().endpoint.last_output.contains(&"out of memory".into()));
}

#[test]
fn target_that_exits_during_the_suite_fails_no_case() {
    let runner = CliRunner::new();
    let proxy = MockProxy::spawn(|_| ProxyAction::Forward);
    let mut command =
        runner.build_command(&["conform", "ack", "topic", "--jobs=4", "--out", "out"]);
    let running = runner.spawn_command(command.args(proxy.target_args()));
    proxy.wait_for_call(Method::PULL);
    drop(proxy);
    let output = running.wait_for_exit().assert_exit_code(3);
    let verdicts: Vec<_> = output.results().runs.iter().map(|run| run.verdict).collect();
    assert!(
        verdicts.iter().all(|verdict| matches!(verdict, Verdict::Pass | Verdict::Inconclusive)),
        "{verdicts:?}"
    );
    assert!(verdicts.len() > 15 && verdicts.ends_with(&[Verdict::Inconclusive]), "{verdicts:?}");
}

#[test]
fn run_passes_on_target_without_get_and_list_calls() {
    let proxy = MockProxy::spawn(|call| match call.method.name() {
        name if name.starts_with("Get") || name.starts_with("List") => {
            ProxyAction::Reject(Code::Unimplemented, String::new())
        }
        _ => ProxyAction::Forward,
    });
    run_with_short_drain(&proxy, &[]).assert_exit_code(0);
}

#[test]
fn unimplemented_call_is_named_and_not_reported_as_loss() {
    for method in [Method::CREATE_SUBSCRIPTION, Method::PUBLISH, Method::STREAMING_PULL] {
        let proxy = spawn_rejecting_proxy(method, Code::Unimplemented);
        run_with_short_drain(&proxy, &[])
            .assert_exit_code(3)
            .assert_output_contains("UNIMPLEMENTED");
        assert_eq!(proxy.broker.list_resources(), NO_RESOURCES);
    }
}

#[test]
fn throttled_calls_are_retried_and_counted() {
    let call_count = AtomicU32::new(0);
    let proxy = MockProxy::spawn(move |_| match call_count.fetch_add(1, Ordering::Relaxed) % 4 {
        2 => ProxyAction::Reject(Code::ResourceExhausted, String::new()),
        _ => ProxyAction::Forward,
    });
    let output = run_yaml(SHORT_SCENARIO, &proxy.target_args()).assert_exit_code(0);
    let publisher = &output.single_run().publishers["checkout"];
    assert_eq!(publisher.confirmed, 200);
    assert!(publisher.errors["RESOURCE_EXHAUSTED"] > 0);
}

#[test]
fn permanent_throttling_of_publishes_is_inconclusive() {
    let proxy = spawn_rejecting_proxy(Method::PUBLISH, Code::ResourceExhausted);
    let output = run_with_short_drain(&proxy, &[])
        .assert_exit_code(3)
        .assert_output_contains("RESOURCE_EXHAUSTED");
    output.assert_check_verdict(Check::AtLeastOnce, Verdict::Inconclusive);
}

#[test]
fn rejection_of_every_ack_is_inconclusive() {
    map_concurrently([Code::Unimplemented, Code::Unavailable], |code| {
        let proxy = spawn_rejecting_proxy(Method::ACKNOWLEDGE, code);
        let output = run_with_short_drain(&proxy, &[])
            .assert_exit_code(3)
            .assert_output_contains(code.name());
        assert!(output.shipping_result().errors[code.name()] > 0);
    });
}

#[test]
fn unreadable_dead_letter_subscription_is_inconclusive() {
    let poison = "--set=subscriptions.shipping={topic: orders, dead_letter: {max_attempts: 5}, \
                  faults: [poison: {share: 50%}]}";
    for code in [Code::Unimplemented, Code::ResourceExhausted] {
        run_with_short_drain(&spawn_rejecting_proxy(Method::PULL, code), &[poison])
            .assert_exit_code(3)
            .assert_output_contains(code.name());
    }
}

#[test]
fn publish_response_without_ids_confirms_nothing_and_fails_integrity() {
    let proxy = MockProxy::spawn_for_method(Method::PUBLISH, |_| {
        ProxyAction::from_response(&proto::PublishResponse::default())
    });
    let output = run_with_short_drain(&proxy, &[]).assert_exit_code(1);
    assert_eq!(output.single_run().publishers["checkout"].confirmed, 0);
    assert_eq!(output.assert_check_verdict(Check::Integrity, Verdict::Fail).violations, 200);
}

#[test]
fn hanging_stream_makes_every_message_missing() {
    let proxy = MockProxy::spawn_for_method(Method::STREAMING_PULL, |_| ProxyAction::Hang);
    let output = run_with_short_drain(&proxy, &[]).assert_exit_code(1);
    assert_eq!(output.shipping_result().missing, 200);
}

#[test]
fn messages_from_other_publishers_do_not_count_as_progress() {
    let unmatched_message =
        proto::PubsubMessage { data: "other".into(), message_id: "1".into(), ..Default::default() };
    let response = encode_stream_response(vec![unmatched_message; 500]);
    let proxy = MockProxy::spawn_for_method(Method::STREAMING_PULL, move |_| {
        ProxyAction::Respond(Box::new(iter::repeat(response.clone())))
    });
    let output = run_with_short_drain(&proxy, &[]).assert_exit_code(1);
    assert!(output.assert_check_verdict(Check::Integrity, Verdict::Fail).evidence.len() <= 20);
    assert!(output.single_run().harness.peak_rss_bytes < MAX_HARNESS_RSS_BYTES);
}

#[test]
fn endless_redeliveries_of_one_message_do_not_count_as_progress() {
    let response = Arc::new(OnceLock::new());
    let proxy = MockProxy::spawn(move |call| match call.method {
        Method::PUBLISH => {
            let message = call.decode_request::<proto::PublishRequest>().messages.remove(0);
            let message = proto::PubsubMessage { message_id: "1".into(), ..message };
            response.get_or_init(|| encode_stream_response(vec![message; 100]));
            ProxyAction::Forward
        }
        Method::STREAMING_PULL => {
            let response = response.clone();
            let get_response = move || response.get().cloned().unwrap_or_default();
            ProxyAction::Respond(Box::new(iter::repeat_with(get_response)))
        }
        _ => ProxyAction::Forward,
    });
    let output = run_with_short_drain(&proxy, &[]).assert_exit_code(1);
    let shipping = output.shipping_result();
    assert_eq!((shipping.unique, shipping.missing), (1, 199));
    assert!(shipping.redeliveries >= 99);
    assert!(output.single_run().harness.peak_rss_bytes < MAX_HARNESS_RSS_BYTES);
}

#[test]
fn misdirected_malformed_and_oversized_pushes_do_not_affect_other_pushes() {
    // Publishes are blocked until the invalid pushes were sent, so that the run cannot end first.
    let publish_barrier = Arc::new(OnceLock::new());
    let shared_barrier = publish_barrier.clone();
    let proxy = MockProxy::spawn_for_method(Method::PUBLISH, move |_| {
        tokio::task::block_in_place(|| shared_barrier.wait());
        ProxyAction::Forward
    });
    let runner = CliRunner::new();
    let args = [&proxy.target_args()[..], &["--set=subscriptions.shipping.delivery=push"]].concat();
    let running = runner.spawn_scenario(SHORT_SCENARIO, &args);
    let url = proxy.wait_for_push_url();
    proxy.wait_for_call(Method::PUBLISH);
    let wrong_path_status = read_status_code(send_post_request(&format!("{url}x"), b"{}"));
    let oversized_status = read_status_code(send_post_request(&url, &vec![b' '; 40 << 20]));
    for body in [&b"\xff\x00"[..], b"", br#"{"message":{"data":"!"}}"#, &[b'['; 100_000]] {
        read_status_code(send_post_request(&url, body));
    }
    publish_barrier.set(()).unwrap();

    assert_eq!(wrong_path_status, Some(404));
    assert!(oversized_status.is_none_or(|status| status >= 400), "{oversized_status:?}");
    let output = running.wait_for_exit().assert_exit_code(1);
    output.assert_check_verdict(Check::AtLeastOnce, Verdict::Pass);
    output.assert_check_verdict(Check::Integrity, Verdict::Fail);
}
