//! Unusual behaviors of a correct target that the harness's consumers have to support.

use std::net::Shutdown;

use pubsub_bench::{
    outcome::{Check, Verdict},
    protocol::{Method, proto},
};
use serde_json::json;

use crate::support::{
    CliRunner, MockProxy, ProxyAction, build_scenario, map_concurrently, read_status_code,
    run_with_defects, send_post_request,
};

/// Without the receipt modack, the broker would lease each unacked message for ten minutes.
#[test]
fn unacked_messages_are_redelivered_by_a_target_that_holds_them_until_a_modack() {
    let all_settings =
        ["faults: [no-ack: {share: 20%}]", "work: 2s, faults: [crash: {at: 2s, for: 1s}]"];
    map_concurrently(all_settings, |settings| {
        let yaml = build_scenario("count: 150, rate: 50/s", settings, "");
        let output = run_with_defects(&["hold-until-modack"], &yaml).assert_exit_code(0);
        output.assert_check_verdict(Check::AtLeastOnce, Verdict::Pass);
        let result = output.shipping_result();
        assert_eq!((result.unique, result.missing), (150, 0), "{settings}");
        let fired_count = output.single_run().faults[0].fired_count;
        assert!(result.redeliveries >= fired_count, "{}", output.combined_text());
    });
}

#[test]
fn push_sender_that_half_closes_its_connection_gets_a_response() {
    map_concurrently(["delivery: push", "delivery: push, work: 200ms"], |settings| {
        // The message never reaches the broker, so this test's push is its only delivery.
        let proxy = MockProxy::spawn_for_method(Method::PUBLISH, |_| {
            ProxyAction::from_response(&proto::PublishResponse { message_ids: vec!["1".into()] })
        });
        let runner = CliRunner::new();
        let yaml = build_scenario("count: 1", settings, "");
        let running = runner.spawn_scenario(&yaml, &proxy.target_args());
        let request: proto::PublishRequest = proxy.wait_for_call(Method::PUBLISH).decode_request();
        let subscription: proto::Subscription =
            proxy.wait_for_call(Method::CREATE_SUBSCRIPTION).decode_request();
        let envelope = json!({
            "message": {
                "data": base64_simd::STANDARD.encode_to_string(&request.messages[0].data),
                "messageId": "1",
                "publishTime": jiff::Timestamp::now(),
            },
            "subscription": subscription.name,
        });

        let stream = send_post_request(&proxy.wait_for_push_url(), envelope.to_string().as_bytes());
        stream.shutdown(Shutdown::Write).unwrap();
        assert_eq!(read_status_code(stream), Some(204), "{settings}");
        let output = running.wait_for_exit().assert_exit_code(0);
        output.assert_check_verdict(Check::AtLeastOnce, Verdict::Pass);
    });
}
