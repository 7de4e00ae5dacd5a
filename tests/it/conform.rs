//! The conformance suite: its verdicts on correct and defective targets.
//!
//! Cases spend most of their time waiting, so each test runs its commands concurrently.

#[cfg(unix)]
mod crashes;
mod diagnostics;
mod scripts;

use std::{convert::Infallible, env, fmt::Write, fs, path::Path};

use bytes::Bytes;
use http::{HeaderMap, Request, Response, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use indexmap::{IndexMap, IndexSet};
use pubsub_bench::{
    outcome::{Level, Run, Verdict},
    protocol::{Code, Method},
    scenario::{Body, load_conformance_suite},
};
use serde_json::{Value, json};

use crate::support::{
    Broker, CliRunner, CommandOutput, Listener, MockProxy, NO_RESOURCES, ProxyAction, run_yaml,
    wait_until,
};

const REPOSITORY_ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Spawns `conform` and returns a function that waits for it to exit.
fn spawn_conform(target: &str, args: &[&str]) -> impl FnOnce() -> CommandOutput + use<> {
    let runner = CliRunner::new();
    let args = [&["conform", "--out", "out", "--target", target], args].concat();
    let running = runner.spawn_command(&mut runner.build_command(&args));
    move || {
        let output = running.wait_for_exit();
        // The closure owns the temporary directory until the command has exited.
        drop(runner);
        output
    }
}

fn list_cases(output: &CommandOutput, predicate: impl Fn(Verdict) -> bool) -> Vec<&str> {
    let runs = output.results().runs.iter().filter(|run| predicate(run.verdict));
    runs.map(|run| run.scenario.as_str()).collect()
}

fn get_area(id: &str) -> &str {
    id.split_once('.').unwrap().0
}

/// Returns the cases that ran and did not pass. A load case may warn of a stall on a busy machine.
fn list_not_passed(output: &CommandOutput) -> Vec<&str> {
    let is_accepted = |run: &&Run| match run.verdict {
        Verdict::Pass | Verdict::Skipped => true,
        verdict => verdict == Verdict::Warn && run.case.is_none(),
    };
    let runs = output.results().runs.iter().filter(|run| !is_accepted(run));
    runs.map(|run| run.scenario.as_str()).collect()
}

#[test]
fn every_case_passes_with_permitted_behaviors() {
    let broker = Broker::spawn(&["duplicates", "rewind", "short-pulls", "hold-until-modack"]);
    let output = spawn_conform(&broker.address, &["--stretch", "2"])().assert_exit_code(0);
    assert_eq!(list_not_passed(&output), [""; 0], "{}", output.combined_text());
    assert!(list_cases(&output, |verdict| verdict == Verdict::Pass).len() > 230);
}

#[test]
fn case_passes_or_names_the_disconnect_if_the_target_drops_streams() {
    let behaviors = ["duplicates", "rewind", "short-pulls", "hold-until-modack", "drop-streams"];
    let broker = Broker::spawn(&behaviors);
    let cases = ["stream.*", "load.*", "ordering.stream-affinity", "subscription.detach"];
    let output = spawn_conform(&broker.address, &[&["--stretch", "2"], &cases[..]].concat())();
    let not_passed = list_not_passed(&output);
    let runs = &output.results().runs;
    for run in runs.iter().filter(|run| not_passed.contains(&run.scenario.as_str())) {
        assert_eq!(run.verdict, Verdict::Inconclusive, "{}", output.combined_text());
        assert!(run.reasons[0].contains("closed a stream"), "{}", output.combined_text());
    }
    assert!(not_passed.len() < runs.len() / 2, "{}", output.combined_text());
}

#[test]
fn reference_broker_passes_every_case_over_grpc_and_rest() {
    let brokers = [(); 2].map(|()| Broker::spawn(&[]));
    // Timeouts are doubled because the suites share the cores with other tests.
    let wait_for_grpc = spawn_conform(&brokers[0].address, &["--stretch", "2"]);
    let wait_for_rest =
        spawn_conform(&brokers[1].address, &["--stretch", "2", "--transport", "rest"]);
    let grpc = wait_for_grpc().assert_exit_code(0);
    let rest = wait_for_rest().assert_exit_code(0);

    for output in [&grpc, &rest] {
        assert_eq!(list_not_passed(output), [""; 0], "{}", output.combined_text());
    }
    assert!(grpc.results().runs.len() > 230);
    assert_eq!(list_cases(&grpc, |verdict| verdict == Verdict::Skipped), [""; 0]);
    let skipped = list_cases(&rest, |verdict| verdict == Verdict::Skipped);
    assert_eq!(
        Vec::from_iter(skipped.into_iter().filter(|id| get_area(id) != "stream")),
        [
            "load.competing-consumers",
            "load.ordered-keys",
            "ordering.stream-affinity",
            "publish.large-message",
            "seek.snapshot-generated-name",
            "subscription.detach",
            "subscription.generated-name"
        ]
    );
    for broker in brokers {
        assert_eq!(broker.list_resources(), NO_RESOURCES, "the cases left resources on the target");
    }
}

#[test]
fn every_area_detects_an_injected_defect() {
    use Verdict::{Fail, Warn};
    let detections = [
        ("forget-labels", "topic.create-get", Fail),
        ("ignore-update-mask", "subscription.update", Fail),
        ("accept-empty-message", "publish.empty", Fail),
        ("overfill-pull", "pull.max-messages", Fail),
        ("short-leases", "ack.extend", Warn),
        ("ignore-flow-bytes", "stream.flow-bytes", Fail),
        ("ignore-stream-acks", "stream.deliver-ack", Fail),
        ("skip-cascade", "ordering.redelivery-cascade", Fail),
        ("never-dead-letter", "dead-letter.forward-on-nack", Warn),
        ("ignore-backoff", "retry.backoff-nack", Warn),
        ("ack-any-2xx", "push.failure-codes", Fail),
        ("ignore-filter", "filter.operators", Fail),
        ("accept-stale-acks", "exactly-once.stale-ack-id", Fail),
        ("ignore-seek", "seek.time-replay", Fail),
        ("ignore-schema", "schema.publish-avro", Fail),
        ("wrong-http-status", "rest.errors", Fail),
        ("lose", "load.competing-consumers", Fail),
    ];
    let suite = load_conformance_suite().unwrap();
    let areas: IndexSet<_> = suite.iter().map(|case| get_area(&case.scenario.name)).collect();
    assert_eq!(areas, detections.iter().map(|(_, id, _)| get_area(id)).collect::<IndexSet<_>>());

    let started = detections.map(|(defect, id, verdict)| {
        let broker = Broker::spawn(&[defect]);
        (spawn_conform(&broker.address, &[id, "publish.ids"]), broker, id, verdict)
    });
    for (wait_for_exit, _broker, id, verdict) in started {
        let output = wait_for_exit().assert_exit_code(i32::from(verdict == Fail));
        assert_eq!(
            list_cases(&output, |actual| actual == verdict),
            [id],
            "{}",
            output.combined_text()
        );
        assert_eq!(list_cases(&output, |actual| actual == Verdict::Pass), ["publish.ids"]);
    }
}

/// Returns OK with an empty message, over gRPC or REST.
async fn respond_empty_ok(
    request: Request<Incoming>,
) -> Result<Response<impl hyper::body::Body<Data = Bytes, Error = Infallible>>, http::Error> {
    let is_grpc = request.uri().path().starts_with("/google.pubsub");
    let (content_type, body) =
        if is_grpc { ("application/grpc", "\0\0\0\0\0") } else { ("application/json", "{}") };
    let trailers = HeaderMap::from_iter([("grpc-status".parse()?, 0.into())]);
    let body = Full::from(body).with_trailers(async move { is_grpc.then_some(Ok(trailers)) });
    Response::builder().header(CONTENT_TYPE, content_type).body(body)
}

#[test]
fn no_case_passes_if_every_response_is_an_empty_ok() {
    let server = Listener::spawn(None, |stream| async {
        let builder = auto::Builder::new(TokioExecutor::new());
        let connection =
            builder.serve_connection(TokioIo::new(stream), service_fn(respond_empty_ok));
        connection.await.map_err(anyhow::Error::from_boxed)
    });
    let address = &server.address;
    for wait_for_exit in
        [spawn_conform(address, &[]), spawn_conform(address, &["--transport", "rest"])]
    {
        let output = wait_for_exit().assert_exit_code(1);
        assert_eq!(list_cases(&output, |verdict| verdict == Verdict::Pass), [""; 0]);
    }
}

/// Creates any resource over REST, but rejects a body that has a `name`.
async fn reject_name_in_body(request: Request<Incoming>) -> anyhow::Result<Response<Full<Bytes>>> {
    let name = request.uri().path().trim_start_matches("/v1/").to_owned();
    let body = request.into_body().collect().await?.to_bytes();
    let has_name = serde_json::from_slice(&body).is_ok_and(|body: Value| body["name"].is_string());
    let response = Response::builder().status(if has_name { 400 } else { 200 });
    Ok(response.body(json!({ "name": name }).to_string().into())?)
}

#[test]
fn target_that_rejects_a_name_in_both_path_and_body_is_detected() {
    let server = Listener::spawn(None, |stream| async {
        let builder = auto::Builder::new(TokioExecutor::new());
        let connection =
            builder.serve_connection(TokioIo::new(stream), service_fn(reject_name_in_body));
        connection.await.map_err(anyhow::Error::from_boxed)
    });
    let args = ["--transport", "rest", "rest.name-in-body", "rest.empty-body"];
    let output = spawn_conform(&server.address, &args)();
    let text = output.combined_text();
    let list_with_verdict = |expected| list_cases(&output, |verdict| verdict == expected);
    assert_eq!(list_with_verdict(Verdict::Warn), ["rest.name-in-body"], "{text}");
    assert_eq!(list_with_verdict(Verdict::Pass), ["rest.empty-body"], "{text}");
}

#[test]
fn remaining_cases_are_inconclusive_after_the_target_exits() {
    let broker = Broker::spawn(&[]);
    let wait_for_exit = spawn_conform(&broker.address, &[]);
    let find_started_case =
        || broker.list_resources().iter().any(|id| id.ends_with("-witness")).then_some(());
    wait_until("the suite to start", find_started_case);
    drop(broker);

    let output = wait_for_exit().assert_exit_code(3);
    assert_eq!(list_cases(&output, Verdict::is_deviation), [""; 0], "{}", output.combined_text());
    assert!(
        list_cases(&output, |verdict| verdict == Verdict::Inconclusive)
            .contains(&"stream.deliver-ack")
    );
}

#[test]
fn rejection_code_determines_the_verdict() {
    for (code, verdict, exit_code) in [
        (Code::InvalidArgument, Verdict::Pass, 0),
        (Code::FailedPrecondition, Verdict::Warn, 0),
        (Code::Unimplemented, Verdict::Unsupported, 1),
        (Code::Unknown, Verdict::Fail, 1),
        (Code::PermissionDenied, Verdict::Inconclusive, 3),
    ] {
        let proxy = MockProxy::spawn(move |call| match call.method {
            Method::PULL => ProxyAction::Reject(code, "no".into()),
            _ => ProxyAction::Forward,
        });
        let output = spawn_conform(&proxy.address, &["pull.max-messages-invalid"])()
            .assert_exit_code(exit_code);
        assert_eq!(output.single_run().verdict, verdict, "{code}");
    }
}

#[test]
fn rest_cases_are_unsupported_on_a_grpc_only_target() {
    let proxy = MockProxy::spawn(|_| ProxyAction::Forward);
    let output = spawn_conform(&proxy.address, &["rest.errors"])().assert_exit_code(1);
    assert_eq!(output.single_run().verdict, Verdict::Unsupported);
}

#[test]
fn deadline_applies_case_detects_a_lease_that_expires_at_the_subscription_deadline() {
    let path =
        Path::new(REPOSITORY_ROOT).join("scenarios/conformance/stream.deadline-applies.yaml");
    // Requesting the subscription's 10 s simulates a target that ignores the stream's deadline.
    let script = fs::read_to_string(path).unwrap().replace("Seconds: 25", "Seconds: 10");
    let output = run_yaml(&script, &["--target", "reference"]);
    assert_eq!(output.single_run().verdict, Verdict::Warn, "{}", output.combined_text());
}

#[test]
#[ignore = "needs Google's emulator"]
fn google_emulator_matches_its_known_failures_file() {
    let known = format!("{REPOSITORY_ROOT}/known-failures/google-emulator.yaml");
    spawn_conform("google-emulator", &["--known-failures", &known, "--strict"])()
        .assert_exit_code(0);
}

#[test]
fn emulator_page_lists_each_known_failure() {
    let read_file = |path| fs::read_to_string(Path::new(REPOSITORY_ROOT).join(path)).unwrap();
    let known_failures = read_file("known-failures/google-emulator.yaml");
    let page = read_file("docs/google-emulator.md");
    let listed_ids: IndexSet<_> =
        known_failures.lines().filter_map(|line| line.trim().strip_prefix("- ")).collect();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    assert!(!listed_ids.is_empty());
    assert_eq!(rows.collect::<IndexSet<_>>(), listed_ids);
}

/// The tables are generated from the cases by `UPDATE_DOCS=1 cargo test contract_page`.
#[test]
fn contract_page_matches_the_cases() {
    let path = Path::new(REPOSITORY_ROOT).join("docs/contract.md");
    let page = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let mut areas = IndexMap::<_, String>::new();
    let suite = load_conformance_suite().unwrap();
    for case in &suite {
        let id = &case.scenario.name;
        let rule = case.scenario.description.replace(" _", " \\_");
        assert_eq!(*id, case.source, "a case's file name must be its id");
        let (level, source) = match &case.scenario.body {
            Body::Script(script) if script.level == Level::Should => ("should", &*script.source),
            Body::Script(script) => ("must", &*script.source),
            Body::Load(_) => ("must", "the checks of a load run"),
        };
        assert!(!rule.is_empty() && !source.is_empty(), "{id} needs a rule and a source");
        let link = format!("[{id}](../scenarios/conformance/{id}.yaml)");
        let rows = areas.entry(get_area(id)).or_default();
        writeln!(rows, "| {link} | {level} | {rule} | {source} |").unwrap();
    }
    let mut expected_page = page.split("\n## ").next().unwrap().to_owned();
    for (area, rows) in areas {
        write!(
            expected_page,
            "\n## {area}\n\n| case | level | rule | source |\n|---|---|---|---|\n{rows}"
        )
        .unwrap();
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, expected_page).unwrap();
    }
    assert!(page == expected_page, "run `UPDATE_DOCS=1 cargo test contract_page`");
}
