//! TLS, credentials and the safeguards for `gcp`, tested against mocks on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use pubsub_bench::{
    outcome::Verdict,
    protocol::{Code, Method, proto},
};

use crate::support::{
    CliRunner, CommandOutput, MockProxy, ProxyAction, RecordedCall, SHORT_SCENARIO,
    assert_secret_absent, build_endless_scenario, find_free_address, run_yaml, wait_until,
};

const SECRET: &str = "s3cret-token";

fn get_authorization(call: &RecordedCall) -> &str {
    call.headers.get("authorization").map_or("", |value| value.to_str().unwrap())
}

fn run_over_https(
    hook: fn(&RecordedCall) -> ProxyAction,
    args: &[&str],
) -> (MockProxy, CliRunner, CommandOutput) {
    let runner = CliRunner::new();
    let (proxy, certificate) = MockProxy::spawn_with_tls(hook);
    runner.write_file("ca.pem", certificate);
    let target = format!("--target=https://{}", proxy.address);
    let mut command =
        runner.build_run_command(SHORT_SCENARIO, &[&[target.as_str()], args].concat());
    let output = runner.run_command(command.env("TOKEN", SECRET));
    (proxy, runner, output)
}

/// Mocks of Google Cloud Pub/Sub and its OAuth token server, with user credentials for them.
struct MockGcp {
    runner: CliRunner,
    proxy: MockProxy,
    token_server: String,
}

impl MockGcp {
    fn new() -> Self {
        let runner = CliRunner::new();
        let (proxy, certificate) = MockProxy::spawn_with_tls(|_| ProxyAction::Forward);
        let token_server = spawn_token_server();
        runner.write_file("ca.pem", certificate);
        let credentials = serde_json::json!({
            "type": "authorized_user",
            "client_id": "id",
            "client_secret": SECRET,
            "refresh_token": SECRET,
            "quota_project_id": "payer",
            "token_uri": format!("http://{token_server}/token"),
        });
        runner.write_file("credentials.json", credentials.to_string());
        Self { runner, proxy, token_server }
    }

    fn build_command(&self, yaml: &str, args: &[&str]) -> std::process::Command {
        let target = format!("--target=gcp:{}", self.proxy.address);
        let args = [&[target.as_str(), "--ca-cert=ca.pem"], args].concat();
        let mut command = self.runner.build_run_command(yaml, &args);
        command.env("GCE_METADATA_HOST", &self.token_server).env("NO_PROXY", "127.0.0.1");
        command.env("GOOGLE_CLOUD_PROJECT", "shop");
        command
    }

    fn run_scenario(&self, yaml: &str, args: &[&str]) -> CommandOutput {
        self.runner.run_command(&mut self.build_command(yaml, args))
    }
}

/// Spawns a server that issues numbered tokens, which expire after two seconds.
fn spawn_token_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for (index, mut stream) in listener.incoming().flatten().enumerate() {
            let mut lines =
                BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
            lines.find(String::is_empty);
            let body = format!(
                r#"{{"access_token":"{SECRET}-{index}","token_type":"Bearer","expires_in":2}}"#
            );
            let head =
                format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}", body.len());
            _ = write!(stream, "{head}\r\n\r\n{body}");
            lines.for_each(drop);
        }
    });
    address
}

#[test]
fn https_sends_a_token_only_with_token_env() {
    let (proxy, _, output) = run_over_https(|_| ProxyAction::Forward, &["--ca-cert=ca.pem"]);
    output.assert_exit_code(0);
    assert!(proxy.recorded_calls().iter().all(|call| get_authorization(call).is_empty()));

    let (proxy, runner, output) =
        run_over_https(|_| ProxyAction::Forward, &["--ca-cert=ca.pem", "--token-env=TOKEN"]);
    assert!(
        proxy
            .recorded_calls()
            .iter()
            .all(|call| get_authorization(call) == format!("Bearer {SECRET}"))
    );
    assert_secret_absent(SECRET, &runner, &output.assert_exit_code(0));
}

#[test]
fn unauthenticated_error_is_reported_without_the_token() {
    fn reject_call(method: Method, call: &RecordedCall) -> ProxyAction {
        let message =
            format!("unknown token {}", get_authorization(call).trim_start_matches("Bearer "));
        if call.method == method {
            ProxyAction::Reject(Code::Unauthenticated, message)
        } else {
            ProxyAction::Forward
        }
    }
    let run_with_token = |hook| run_over_https(hook, &["--ca-cert=ca.pem", "--token-env=TOKEN"]);
    // The initial probe fails before the run starts, so no file is written.
    let (_, runner, output) = run_with_token(|call| reject_call(Method::GET_TOPIC, call));
    let output = output.assert_exit_code(3).assert_output_contains("unknown token [redacted]");
    assert!(!output.combined_text().contains(SECRET) && !runner.resolve_path("out").exists());

    let (_, runner, output) = run_with_token(|call| reject_call(Method::STREAMING_PULL, call));
    let output = output.assert_exit_code(3).assert_output_contains("unknown token [redacted]");
    assert_secret_absent(SECRET, &runner, &output);
}

#[test]
fn token_is_not_sent_to_an_untrusted_or_plaintext_target() {
    let (proxy, _, output) = run_over_https(|_| ProxyAction::Forward, &["--token-env=TOKEN"]);
    output.assert_exit_code(3).assert_output_contains("certificate");
    assert!(proxy.recorded_calls().is_empty());
    run_yaml(SHORT_SCENARIO, &["-t", "reference", "--token-env=PATH"])
        .assert_exit_code(2)
        .assert_output_contains("plaintext");
}

#[test]
fn gcp_refreshes_its_token_and_creates_expiring_subscriptions() {
    let gcp = MockGcp::new();
    let running =
        gcp.runner.spawn_command(&mut gcp.build_command(&build_endless_scenario(), &["--yes"]));
    let first_call = gcp.proxy.wait_for_call(Method::CREATE_SUBSCRIPTION);
    let is_renewed = |call: &RecordedCall| {
        call.method == Method::PUBLISH && get_authorization(call) != get_authorization(&first_call)
    };
    let renewed =
        wait_until("a new token", || gcp.proxy.recorded_calls().into_iter().find(is_renewed));
    assert!(get_authorization(&renewed).starts_with(&format!("Bearer {SECRET}-")));
    assert_eq!(renewed.headers["x-goog-user-project"], "payer");
    assert!(!running.read_output().contains(SECRET));

    let subscription: proto::Subscription = first_call.decode_request();
    assert!(subscription.name.starts_with("projects/shop/"));
    assert_eq!(subscription.labels["created-by"], "pubsub-bench");
    assert_eq!(subscription.message_retention_duration.unwrap().seconds, 86_400);
    assert_eq!(subscription.expiration_policy.unwrap().ttl.unwrap().seconds, 86_400);
}

#[test]
fn gcp_reports_estimated_volume_and_requires_yes_above_the_limit() {
    let gcp = MockGcp::new();
    gcp.run_scenario(&build_endless_scenario(), &[])
        .assert_exit_code(2)
        .assert_output_contains("about 1.5 GB")
        .assert_output_contains("--yes");
    gcp.run_scenario(SHORT_SCENARIO, &["--set=publishers.checkout.rate=max"])
        .assert_exit_code(2)
        .assert_output_contains("unbounded");
    assert!(gcp.proxy.recorded_calls().is_empty());
    assert_secret_absent(
        SECRET,
        &gcp.runner,
        &gcp.run_scenario(SHORT_SCENARIO, &[])
            .assert_exit_code(0)
            .assert_output_contains("about 409.6 kB"),
    );
}

#[test]
fn gcp_reports_a_missing_project_or_credentials() {
    let gcp = MockGcp::new();
    let mut command = gcp.build_command(SHORT_SCENARIO, &[]);
    gcp.runner
        .run_command(command.env_remove("GOOGLE_CLOUD_PROJECT"))
        .assert_exit_code(2)
        .assert_output_contains("--project");
    gcp.runner.write_file("credentials.json", "{}");
    gcp.run_scenario(SHORT_SCENARIO, &[])
        .assert_exit_code(3)
        .assert_output_contains("Application Default Credentials");
}

#[test]
fn push_on_gcp_without_push_url_is_inconclusive() {
    let output = MockGcp::new()
        .run_scenario(SHORT_SCENARIO, &["--set=subscriptions.shipping.delivery=push"])
        .assert_exit_code(3);
    assert!(output.stderr.contains("--push-url"), "{}", output.stderr);
    assert_eq!(output.single_run().verdict, Verdict::Inconclusive);
}

#[test]
fn push_uses_push_url_and_its_secret_path_is_in_no_output() {
    let runner = CliRunner::new();
    let proxy = MockProxy::spawn(|_| ProxyAction::Forward);
    let listen = find_free_address();
    let url = format!("http://{listen}/hooks");
    let push = ["--push-listen", &listen.to_string(), "--push-url", &url];
    let args =
        [&proxy.target_args()[..], &push, &["--set=subscriptions.shipping.delivery=push"]].concat();
    let output = runner.run_scenario(SHORT_SCENARIO, &args).assert_exit_code(0);
    let endpoint = proxy.wait_for_push_url();
    let secret = endpoint.strip_prefix(&format!("{url}/")).unwrap();
    assert_secret_absent(secret, &runner, &output);
}
