//! The script interpreter, on scripts that are not in the conformance suite.

use parking_lot::Mutex;
use pubsub_bench::{
    outcome::{Run, Verdict},
    protocol::{
        Code, Method,
        proto::{ModifyAckDeadlineRequest, PubsubMessage, PullResponse, ReceivedMessage},
    },
};

use super::list_cases;
use crate::support::{CommandOutput, MockProxy, ProxyAction, run_yaml};

#[test]
fn one_script_passes_in_every_delivery_mode() {
    let script = "
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - receive: {from: invoices, expect: [a], within: 20s}
  - ack: {from: invoices, messages: [a]}
  - call: {method: GetSubscription, request: {subscription: $invoices}, response: {ackDeadlineSeconds: 10}}
matrix:
  subscriptions.invoices.delivery: [pull, streaming-pull, push, push-unwrapped]
";
    let output = run_yaml(script, &["--target", "reference"]).assert_exit_code(0);
    assert_eq!(list_cases(&output, |verdict| verdict == Verdict::Pass).len(), 4);
}

#[test]
fn source_name_with_dollar_prefix_refers_to_the_same_stream() {
    let script = "
subscriptions: {invoices: {topic: orders, delivery: streaming-pull}}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: $invoices, expect: [a]}
  - close: {stream: invoices}
";
    run_yaml(script, &["--target", "reference"]).assert_exit_code(0);
}

#[test]
fn failure_reports_step_and_transcript_without_secrets() {
    let script = "\
subscriptions:
  hook: {topic: orders, delivery: push, api: {pushConfig: {oidcToken: {serviceAccountEmail: a@example.com}}}}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: hook, expect: [a], fields: {a: {headers: $absent}}}
";
    let output = run_yaml(script, &["--target", "reference"])
        .assert_exit_code(1)
        .assert_output_contains("scenario.yaml:5");
    let Run { case: Some(case), .. } = output.single_run() else {
        panic!("the result has no case")
    };
    let failure = case.failure.as_ref().unwrap();
    assert_eq!(failure.step, "receive: {from: hook, expect: [a], fields: {a: {headers: $absent}}}");
    assert_eq!(failure.expected, "headers: absent");
    assert!(failure.actual.contains(r#""authorization":"[redacted]""#), "{}", failure.actual);
    let calls: Vec<_> = case.transcript.iter().map(|event| &event.description).collect();
    assert_eq!(calls, ["Publish `a` to $orders → OK", "hook delivered `a`"]);

    let script = script.replace("{headers: $absent}", "{token: {claims: {aud: us}}}");
    run_yaml(&script, &["--target", "reference"])
        .assert_output_contains(r#"token.claims.aud: "$hook.push_url""#);
}

#[test]
fn stretch_flag_multiplies_step_timeouts() {
    let script = "
subscriptions: {invoices: {topic: orders}}
steps:
  - publish: {topic: returns, messages: [a]}
  - receive: {from: invoices, expect: [a], within: 100ms}
";
    let output = run_yaml(script, &["--target", "reference", "--stretch", "3"]);
    output.assert_exit_code(1).assert_output_contains("not received within 300ms");
}

/// Runs an ordered step on a target whose Pulls return one character of `history` each: a letter is
/// a message, and `!` is a retryable error.
fn run_ordered_history(history: &'static str, settings: &str, extra_step: &str) -> CommandOutput {
    let remaining = Mutex::new(history.chars());
    let proxy = MockProxy::spawn(move |call| {
        if call.method != Method::PULL {
            return ProxyAction::Forward;
        }
        let name = remaining.lock().next();
        if name == Some('!') {
            return ProxyAction::Reject(Code::Internal, "transient".into());
        }
        let message = name.map(|name| ReceivedMessage {
            message: Some(PubsubMessage { data: name.to_string().into(), ..Default::default() }),
            ..Default::default()
        });
        let response = PullResponse { received_messages: Vec::from_iter(message) };
        ProxyAction::from_response(&response)
    });
    let script = format!(
        "
subscriptions: {{invoices: {{topic: orders, delivery: pull, ordering: true, {settings}}}}}
steps:
  - publish: {{topic: orders, messages: [{{name: a, key: k}}, {{name: b, key: k}}, {{name: c, key: k}}, {{name: d, key: k}}]}}
  {extra_step}
  - receive: {{from: invoices, expect: [a, b, c, d], ordered: true}}
"
    );
    run_yaml(&script, &proxy.target_args())
}

#[test]
fn key_that_restarts_and_skips_a_message_fails_an_ordered_step() {
    run_ordered_history("abcbd", "", "")
        .assert_exit_code(1)
        .assert_output_contains("`d` directly after `b`");
    run_ordered_history("abcbcd", "", "").assert_exit_code(0);
}

#[test]
fn key_gap_is_accepted_if_the_skipped_message_may_have_gone_elsewhere() {
    run_ordered_history("abcb!d", "", "").assert_exit_code(0);
    run_ordered_history("abcbd", "dead_letter: {max_attempts: 5}", "").assert_exit_code(0);
    run_ordered_history("abcbd", "", "- open: {stream: other, from: invoices}").assert_exit_code(0);
}

#[test]
fn receipt_modack_is_sent_only_for_streamed_messages_that_are_held() {
    let script = "
subscriptions:
  streamed: {topic: orders, delivery: streaming-pull, ack_deadline: 10m}
  pulled: {topic: orders, delivery: pull}
steps:
  - publish: {topic: orders, messages: [held, acked]}
  - receive: {from: streamed, expect: [held, acked], reply: {acked: ack}}
  - receive: {from: pulled, expect: [held, acked]}
";
    let proxy = MockProxy::spawn(|_| ProxyAction::Forward);
    run_yaml(script, &proxy.target_args()).assert_exit_code(0);
    let calls = proxy
        .recorded_calls()
        .into_iter()
        .filter(|call| call.method == Method::MODIFY_ACK_DEADLINE);
    let modacks: Vec<ModifyAckDeadlineRequest> = calls.map(|call| call.decode_request()).collect();
    let [modack] = &modacks[..] else { panic!("expected one modack: {modacks:?}") };
    assert!(modack.subscription.ends_with("streamed"), "{modack:?}");
    assert_eq!(modack.ack_ids.len(), 1);
    assert!((500..=600).contains(&modack.ack_deadline_seconds), "{modack:?}");
}
