//! Targets that compress their responses.

use std::io::Read;

use flate2::{Compression, read::GzEncoder};
use http::{HeaderValue, response::Parts};
use pubsub_bench::{outcome::Verdict, protocol::grpc::is_grpc};

use crate::support::{CliRunner, ResponseProxy, ResponseRewriter, SHORT_SCENARIO, run_yaml};

/// The transport and delivery mode of each way to receive messages in a response.
const PULL_MODES: [(&str, &str); 3] =
    [("grpc", "streaming-pull"), ("grpc", "pull"), ("rest", "pull")];

/// Compresses the responses to paths that end in `path_suffix` with gzip, labelled as `encoding`.
struct Compressor {
    encoding: &'static str,
    path_suffix: &'static str,
}

impl Compressor {
    fn matches_path(&self, path: &str) -> bool {
        path.to_lowercase().ends_with(self.path_suffix)
    }
}

impl ResponseRewriter for Compressor {
    fn rewrite_head(&self, path: &str, head: &mut Parts) {
        if self.matches_path(path) {
            let name = if is_grpc(&head.headers) { "grpc-encoding" } else { "content-encoding" };
            head.headers.insert(name, HeaderValue::from_static(self.encoding));
        }
    }

    fn rewrite_message(&self, path: &str, message: Vec<u8>) -> Vec<u8> {
        if !self.matches_path(path) {
            return message;
        }
        let mut compressed = Vec::new();
        GzEncoder::new(&message[..], Compression::fast()).read_to_end(&mut compressed).unwrap();
        compressed
    }
}

#[test]
fn load_run_passes_on_a_target_that_gzips_every_response() {
    let proxy = ResponseProxy::spawn(Compressor { encoding: "gzip", path_suffix: "" });
    for (transport, delivery) in PULL_MODES {
        let delivery = format!("--set=subscriptions.shipping.delivery={delivery}");
        run_yaml(SHORT_SCENARIO, &["--target", &proxy.target, "--transport", transport, &delivery])
            .assert_exit_code(0);
    }
}

#[test]
fn cases_pass_on_a_target_that_gzips_every_response() {
    let proxy = ResponseProxy::spawn(Compressor { encoding: "gzip", path_suffix: "" });
    for transport in ["grpc", "rest"] {
        let cases = ["publish.round-trip", "topic.errors", "rest.errors"];
        let options =
            ["conform", "--out", "out", "--target", &proxy.target, "--transport", transport];
        let output =
            CliRunner::new().run_binary(&[&options[..], &cases].concat()).assert_exit_code(0);
        let verdicts: Vec<_> = output.results().runs.iter().map(|run| run.verdict).collect();
        assert_eq!(verdicts, [Verdict::Pass; 3], "{}", output.combined_text());
    }
}

#[test]
fn unsupported_encoding_makes_a_load_run_inconclusive_and_is_named() {
    let proxy = ResponseProxy::spawn(Compressor { encoding: "zstd", path_suffix: "pull" });
    for (transport, delivery) in PULL_MODES {
        let delivery = format!("--set=subscriptions.shipping.delivery={delivery}");
        let args = ["--target", &proxy.target, "--transport", transport, &delivery];
        run_yaml(SHORT_SCENARIO, &args)
            .assert_exit_code(3)
            .assert_output_contains(r#"encoding "zstd""#);
    }
}

#[test]
fn unsupported_encoding_of_publish_responses_makes_a_load_run_inconclusive() {
    let proxy = ResponseProxy::spawn(Compressor { encoding: "zstd", path_suffix: "publish" });
    run_yaml(SHORT_SCENARIO, &["--target", &proxy.target])
        .assert_exit_code(3)
        .assert_output_contains(r#"encoding "zstd""#);
}

#[test]
fn unsupported_encoding_makes_a_case_inconclusive_and_is_named() {
    for (path_suffix, case) in
        [("", "publish.ids"), ("pull", "publish.ids"), ("pull", "rest.publish-pull-ack")]
    {
        let proxy = ResponseProxy::spawn(Compressor { encoding: "zstd", path_suffix });
        let output = CliRunner::new().run_binary(&["conform", "--target", &proxy.target, case]);
        output.assert_exit_code(3).assert_output_contains(r#"encoding "zstd""#);
    }
}
