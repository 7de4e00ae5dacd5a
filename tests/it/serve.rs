//! `serve` as an emulator: the REST requests of real clients, its own routes, and its options.

use std::{io::Read, sync::Arc};

use flate2::{Compression, read::GzEncoder};
use pubsub_bench::{
    client::{Client, Endpoint, TcpDialer, Transport},
    protocol::{Code, proto::StreamingPullRequest},
};
use serde_json::{Value, json};

use crate::support::{CliRunner, EmulatorProcess};

const CONFIG: &str = "
project: shop
topics: {orders: {api: {labels: {team: sales}}}}
subscriptions:
  shipping: {topic: orders, ordering: true, ack_deadline: 30s, dead_letter: {max_attempts: 7}}
  billing: {topic: invoices, push: 'http://127.0.0.1:1/events'}
";
const SHIPPING: &str = "/v1/projects/shop/subscriptions/shipping";

struct Shop {
    server: EmulatorProcess,
    _runner: CliRunner,
}

impl Shop {
    fn spawn(args: &[&str]) -> Self {
        let runner = CliRunner::new();
        runner.write_file("shop.yaml", CONFIG);
        let server = EmulatorProcess::spawn(&runner, &[&["--config", "shop.yaml"], args].concat());
        Self { server, _runner: runner }
    }

    /// `path` is relative to the project.
    fn send_json(&self, verb: &str, path: &str, body: Value) -> (u16, Value) {
        let request_line = format!("{verb} /v1/projects/shop/{path}");
        self.server.send_request(&request_line, &[], body.to_string().as_bytes())
    }

    fn get_resource(&self, path: &str) -> Value {
        let (status, resource) = self.send_json("GET", path, json!({}));
        assert_eq!(status, 200, "{resource}");
        resource
    }

    fn publish_messages(&self, count: usize) {
        let body = json!({"messages": vec![json!({"data": "eA=="}); count]});
        assert_eq!(self.send_json("POST", "topics/orders:publish", body).0, 200);
    }

    fn count_pulled_messages(&self) -> usize {
        let body = json!({"maxMessages": 1000, "returnImmediately": true});
        let (status, response) = self.send_json("POST", "subscriptions/shipping:pull", body);
        assert_eq!(status, 200);
        response["receivedMessages"].as_array().map_or(0, Vec::len)
    }
}

#[test]
fn config_creates_resources_under_exact_names() {
    let shop = Shop::spawn(&[]);
    assert_eq!(shop.get_resource("topics/orders")["labels"], json!({"team": "sales"}));
    let shipping = shop.get_resource("subscriptions/shipping");
    assert_eq!(shipping["enableMessageOrdering"], true);
    assert_eq!(shipping["ackDeadlineSeconds"], 30);
    assert_eq!(shipping["deadLetterPolicy"]["maxDeliveryAttempts"], 7);
    let dead_letters = shop.get_resource("subscriptions/shipping-dead-letter");
    assert_eq!(dead_letters["topic"], shipping["deadLetterPolicy"]["deadLetterTopic"]);
    let billing = shop.get_resource("subscriptions/billing");
    assert_eq!(billing["topic"], "projects/shop/topics/invoices");
    assert_eq!(billing["pushConfig"]["pushEndpoint"], "http://127.0.0.1:1/events");
}

#[test]
fn invalid_config_or_defect_is_a_usage_error() {
    let runner = CliRunner::new();
    // If an argument were accepted, this address would end the command with another status.
    let run_serve = |args: &[&str]| {
        runner.run_binary(&[&["serve", "--listen", "invalid"], args].concat()).assert_exit_code(2)
    };
    for (keys, expected) in [
        ("orderng: true", "orderng"),
        ("clients: 2", "`clients` is valid only for a load scenario"),
        ("delivery: push", "requires a URL in `push`"),
        ("push: 'ftp://host'", "push_endpoint must be an http or https URL"),
        ("api: {bigtableConfig: {table: t}}", "does not implement bigtable_config"),
    ] {
        runner
            .write_file("bad.yaml", format!("subscriptions: {{main: {{topic: orders, {keys}}}}}"));
        run_serve(&["--config", "bad.yaml"]).assert_output_contains(expected);
    }
    run_serve(&["--defect", "lose=150%"]).assert_output_contains("--defect lose=150%");
    run_serve(&["--defect", "ignore-seek=5%"]).assert_output_contains("has no rate");
    run_serve(&["--defect", "loose=5%"]).assert_output_contains("invalid value 'loose'");
}

#[test]
fn defect_fraction_sets_the_rate() {
    let shop = Shop::spawn(&["--defect", "lose=30%"]);
    shop.publish_messages(100);
    assert_eq!(shop.count_pulled_messages(), 70);
}

#[test]
fn root_path_returns_ok_and_every_call_is_logged() {
    let shop = Shop::spawn(&[]);
    assert_eq!(shop.server.send_request("GET /", &[], b"").0, 200);
    assert_eq!(shop.send_json("GET", "topics/absent", json!({})).0, 404);
    assert_eq!(shop.send_json("GET", "topics/orders:getIamPolicy", json!({})).0, 404);
    shop.server.wait_for_log("rest GET / ");
    shop.server.wait_for_log("rest GetTopic projects/shop/topics/absent ");
    shop.server.wait_for_log("ms NOT_FOUND: topic projects/shop/topics/absent does not exist");
    shop.server.wait_for_log("rest GET /v1/projects/shop/topics/orders:getIamPolicy ");
}

#[test]
fn reset_restores_the_start_up_state() {
    let shop = Shop::spawn(&[]);
    let billing = shop.get_resource("subscriptions/billing");
    shop.publish_messages(3);
    assert_eq!(shop.send_json("PUT", "topics/extra", json!({})).0, 200);
    assert_eq!(shop.send_json("DELETE", "subscriptions/billing", json!({})).0, 200);

    assert_eq!(shop.server.send_request("POST /reset", &[], b"").0, 200);

    assert_eq!(shop.send_json("GET", "topics/extra", json!({})).0, 404);
    assert_eq!(shop.get_resource("subscriptions/billing"), billing);
    assert_eq!(shop.count_pulled_messages(), 0);
    shop.publish_messages(2);
    assert_eq!(shop.count_pulled_messages(), 2);
}

#[tokio::test]
async fn reset_ends_open_streams_with_a_retryable_status() {
    let shop = Shop::spawn(&[]);
    let endpoint = Endpoint::new_plaintext(&shop.server.address, Transport::Grpc);
    let client = Client::new(endpoint, Arc::new(TcpDialer));
    let request = StreamingPullRequest {
        subscription: "projects/shop/subscriptions/shipping".into(),
        stream_ack_deadline_seconds: 60,
        ..Default::default()
    };
    shop.publish_messages(1);
    let (_sender, mut receiver) = client.open_streaming_pull(&request).await.unwrap();
    receiver.next().await.unwrap();
    shop.server.send_request("POST /reset", &[], b"");
    assert_eq!(receiver.next().await.unwrap_err().code, Code::Unavailable);
}

#[test]
fn update_mask_is_accepted_in_the_query() {
    let shop = Shop::spawn(&[]);
    for (mask, seconds) in [("ackDeadlineSeconds%2Clabels", 40), ("ack_deadline_seconds", 50)] {
        let path = format!("subscriptions/shipping?alt=json&updateMask={mask}");
        let body = json!({"subscription": {"ackDeadlineSeconds": seconds, "bigqueryConfig": null}});
        let (status, updated) = shop.send_json("PATCH", &path, body);
        assert_eq!(status, 200, "{updated}");
        assert_eq!(updated["ackDeadlineSeconds"], seconds);
    }
}

#[test]
fn gzip_body_and_method_override_are_accepted() {
    let shop = Shop::spawn(&[]);
    let body =
        br#"{"subscription": {"ackDeadlineSeconds": 40}, "updateMask": "ackDeadlineSeconds"}"#;
    let mut compressed = Vec::new();
    GzEncoder::new(&body[..], Compression::fast()).read_to_end(&mut compressed).unwrap();
    let headers = ["Content-Encoding: gzip", "X-HTTP-Method-Override: PATCH"];
    let send_body = |body| shop.server.send_request(&format!("POST {SHIPPING}"), &headers, body);
    assert_eq!(send_body(&compressed).1["ackDeadlineSeconds"], 40);
    assert_eq!(send_body(body).0, 400);
}

#[test]
fn unknown_field_or_missing_wrapper_is_rejected_and_changes_nothing() {
    let shop = Shop::spawn(&[]);
    let original = shop.get_resource("subscriptions/shipping");
    let mask = "ackDeadlineSeconds";
    for (query, body) in [
        ("", json!({"subscription": {"ackDeadline": 40}, "updateMask": mask})),
        ("", json!({"ackDeadlineSeconds": 40, "updateMask": mask})),
        ("", json!({"updateMask": mask})),
        ("?updateMask=ackDeadlineSeconds", json!({})),
        ("?unknown=1", json!({"subscription": {}, "updateMask": mask})),
    ] {
        let path = format!("subscriptions/shipping{query}");
        assert_eq!(shop.send_json("PATCH", &path, body.clone()).0, 400, "{query} {body}");
    }
    assert_eq!(shop.get_resource("subscriptions/shipping"), original);
}
