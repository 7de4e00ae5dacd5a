//! Secrets that a target quotes appear neither on the terminal nor in any output file.

use base64_simd::STANDARD;
use http::{StatusCode, response::Parts};
use prost::Message;
use pubsub_bench::protocol::{
    Code, ErrorInfo, Method, Status,
    proto::{PubsubMessage, PullResponse, ReceivedMessage, Subscription, Topic},
};

use crate::support::{
    Broker, CliRunner, MockProxy, ProxyAction, ResponseProxy, ResponseRewriter, SHORT_SCENARIO,
    assert_secret_absent,
};

/// No escaping changes `TOKEN_PREFIX`, so it detects escaped and truncated copies of the token.
const TOKEN: &str = "zq9xkvw7/jm4tr+8hc==";
const TOKEN_PREFIX: &str = "zq9x";
const JSON_ESCAPED_TOKEN: &str = r"zq9xkvw7\/jm4tr+8hc\u003d\u003d";
const PERCENT_ENCODED_TOKEN: &str = "zq9xkvw7%2Fjm4tr%2B8hc%3D%3D";

enum Replacement {
    GrpcError(Status),
    GrpcMessage(Vec<u8>),
    Http(StatusCode, String),
}

/// Replaces the responses to the paths that end in `path_suffix`.
struct Replacer {
    path_suffix: &'static str,
    replacement: Replacement,
}

impl ResponseRewriter for Replacer {
    fn rewrite_head(&self, path: &str, head: &mut Parts) {
        match &self.replacement {
            _ if !path.ends_with(self.path_suffix) => {}
            Replacement::GrpcError(status) => {
                tonic::Status::from(status.clone()).add_header(&mut head.headers).unwrap();
            }
            Replacement::GrpcMessage(_) => {}
            Replacement::Http(status, _) => head.status = *status,
        }
    }

    fn rewrite_message(&self, path: &str, message: Vec<u8>) -> Vec<u8> {
        match &self.replacement {
            _ if !path.ends_with(self.path_suffix) => message,
            Replacement::GrpcError(_) => message,
            Replacement::GrpcMessage(replacement) => replacement.clone(),
            Replacement::Http(_, body) => body.clone().into(),
        }
    }
}

/// Runs `scenario` with `TOKEN`, and asserts that the output has `expected_text` but not the token.
#[track_caller]
fn assert_token_redacted(
    scenario: &str,
    path_suffix: &'static str,
    replacement: Replacement,
    expected_text: &str,
) {
    let transport = if matches!(replacement, Replacement::Http(..)) { "rest" } else { "grpc" };
    let (proxy, certificate) = ResponseProxy::spawn_with_tls(Replacer { path_suffix, replacement });
    let runner = CliRunner::new();
    runner.write_file("ca.pem", certificate);
    let args = [
        "--target",
        &proxy.target,
        "--transport",
        transport,
        "--ca-cert=ca.pem",
        "--token-env=TOKEN",
    ];
    let output = runner.run_command(runner.build_run_command(scenario, &args).env("TOKEN", TOKEN));
    assert_secret_absent(TOKEN_PREFIX, &runner, &output);
    assert_secret_absent(&STANDARD.encode_to_string(TOKEN)[..8], &runner, &output);
    let stored_result = runner.read_file("out/result.json");
    assert!(stored_result.contains(expected_text), "{stored_result}");
}

fn build_script(step: &str) -> String {
    format!("subscriptions: {{invoices: {{topic: orders, delivery: pull}}}}\nsteps:\n  - {step}\n")
}

#[test]
fn token_in_a_grpc_error_is_redacted_for_unary_and_streaming_calls() {
    for path_suffix in ["/CreateSubscription", "/StreamingPull"] {
        let status = Status::new(Code::PermissionDenied, format!("invalid {TOKEN}"));
        assert_token_redacted(
            SHORT_SCENARIO,
            path_suffix,
            Replacement::GrpcError(status),
            "invalid [redacted]",
        );
    }
}

#[test]
fn token_across_the_status_truncation_limit_is_redacted() {
    let message = format!("{}{TOKEN}", "x".repeat(992));
    let status = Status::new(Code::PermissionDenied, message);
    assert_token_redacted(SHORT_SCENARIO, "/StreamingPull", Replacement::GrpcError(status), "xxxx");
}

#[test]
fn token_in_grpc_error_details_is_redacted() {
    let info =
        ErrorInfo { metadata: [("token".into(), TOKEN.into())].into(), ..Default::default() };
    let status = Status { details: vec![info], ..Status::new(Code::Aborted, "") };
    let script = build_script(
        "call: {method: DeleteTopic, request: {topic: $orders}, status: ABORTED, details: {metadata: $absent}}",
    );
    assert_token_redacted(&script, "/DeleteTopic", Replacement::GrpcError(status), "[redacted]");
}

#[test]
fn escaped_token_in_a_rest_error_is_redacted() {
    for body in [
        format!(
            r#"{{"error":{{"status":"PERMISSION_DENIED","message":"invalid {JSON_ESCAPED_TOKEN}"}}}}"#
        ),
        format!(r#"{{"detail":"invalid {JSON_ESCAPED_TOKEN}"}}"#),
        format!("<p>invalid {PERCENT_ENCODED_TOKEN}</p>"),
    ] {
        let replacement = Replacement::Http(StatusCode::FORBIDDEN, body);
        assert_token_redacted(SHORT_SCENARIO, ":pull", replacement, "invalid [redacted]");
    }
}

#[test]
fn token_in_a_malformed_200_response_is_redacted() {
    for step in [
        "publish: {topic: orders, messages: [a]}",
        "http: {method: POST, path: '/v1/$orders:publish', response: {messageIds: $absent}}",
    ] {
        let body = format!(r#"{{"messageIds":"{JSON_ESCAPED_TOKEN}"}}"#);
        let replacement = Replacement::Http(StatusCode::OK, body);
        assert_token_redacted(&build_script(step), ":publish", replacement, "[redacted]");
    }
}

#[test]
fn token_in_a_response_field_that_a_case_quotes_is_redacted() {
    let topic = Topic { labels: [("token".into(), TOKEN.into())].into(), ..Default::default() };
    let script = build_script(
        "call: {method: GetTopic, request: {topic: $orders}, response: {labels: $absent}, repeat_for: 1ms}",
    );
    let replacement = Replacement::GrpcMessage(topic.encode_to_vec());
    assert_token_redacted(&script, "/GetTopic", replacement, "[redacted]");
}

#[test]
fn token_in_message_data_is_redacted_in_text_and_in_base64() {
    for (prefix_length, step, expected_text) in [
        // The token crosses the limit on quoted message data.
        (54, "quiet: {from: invoices, for: 1m}", "xxxx"),
        (
            0,
            "call: {method: Pull, request: {subscription: $invoices, maxMessages: 1, returnImmediately: true}, response: {receivedMessages: $absent}}",
            "[redacted]",
        ),
    ] {
        let data = format!("{}{TOKEN}", "x".repeat(prefix_length)).into();
        let message = Some(PubsubMessage { data, ..Default::default() });
        let response = PullResponse {
            received_messages: vec![ReceivedMessage { message, ..Default::default() }],
        };
        let replacement = Replacement::GrpcMessage(response.encode_to_vec());
        assert_token_redacted(&build_script(step), "/Pull", replacement, expected_text);
    }
}

#[test]
fn push_secret_is_not_stored_in_a_case_result() {
    let get_secret = |subscription: Subscription| {
        subscription.push_config.unwrap().push_endpoint.rsplit('/').next().unwrap().to_owned()
    };
    let proxy = MockProxy::spawn(move |call| {
        if call.method != Method::CREATE_SUBSCRIPTION {
            return ProxyAction::Forward;
        }
        let message = format!("invalid path %252F{}", get_secret(call.decode_request()));
        ProxyAction::Reject(Code::InvalidArgument, message)
    });
    let script = "
topics: {orders: {}}
steps:
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/hook
        topic: $orders
        pushConfig: {pushEndpoint: $subscriptions/hook.push_url}
";
    let runner = CliRunner::new();
    let output = runner.run_scenario(script, &proxy.target_args()).assert_exit_code(1);
    let secret = get_secret(proxy.wait_for_call(Method::CREATE_SUBSCRIPTION).decode_request());
    assert_secret_absent(&secret, &runner, &output);
    output
        .assert_output_contains("$subscriptions/hook.push_url")
        .assert_output_contains("invalid path %2F[redacted]");
}

#[test]
fn environment_value_in_attribute_and_filter_is_redacted_from_evidence() {
    const SECRET: &str = "zq7madeUpSecret99";
    let yaml = "publishers:\n  checkout:\n    topic: orders\n    count: 20\n    \
                message: {attributes: {key: ['${TOKEN}', 'not-${TOKEN}']}}\n\
                subscriptions:\n  shipping: {topic: orders, filter: 'attributes.key = \"${TOKEN}\"'}\n";
    let runner = CliRunner::new();
    let broker = Broker::spawn(&["ignore-filter"]);
    let mut command = runner.build_run_command(yaml, &broker.target_args());
    let output = runner.run_command(command.env("TOKEN", SECRET)).assert_exit_code(1);
    assert_secret_absent(SECRET, &runner, &output.assert_output_contains("[redacted]"));
}
