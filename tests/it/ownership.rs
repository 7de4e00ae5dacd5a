//! A run and `clean` delete only resources that provably belong to pubsub-bench.

use std::{sync::Arc, time::Duration};

use pubsub_bench::{
    client::{Client, Endpoint, TcpDialer, Transport},
    protocol::{Code, Method, proto},
};
use tokio::runtime::Runtime;

use crate::support::{
    Broker, CliRunner, CommandOutput, MockProxy, NO_RESOURCES, PROJECT, ProxyAction, RecordedCall,
    RunningCommand, SHORT_SCENARIO, build_endless_scenario, run_yaml, wait_until,
};

/// Two marker topics, one topic and one subscription.
const RESOURCES_PER_RUN: usize = 4;

fn create_subscription(broker: &Broker, id: &str, topic_id: &str) {
    let subscription = proto::Subscription {
        name: format!("{PROJECT}/subscriptions/{id}"),
        topic: format!("{PROJECT}/topics/{topic_id}"),
        ..Default::default()
    };
    broker.call_unary::<()>(Method::CREATE_SUBSCRIPTION, &subscription);
}

fn count_resources(broker: &Broker, run_id: &str) -> usize {
    broker.list_resources().iter().filter(|name| name.contains(&format!("-{run_id}--"))).count()
}

/// Returns once the run has created its resources. Dropping the result sends it SIGKILL.
fn spawn_endless_run(runner: &CliRunner, broker: &Broker, run_id: &str) -> RunningCommand {
    let args = [&broker.target_args()[..], &["--run-id", run_id]].concat();
    let running = runner.spawn_scenario(&build_endless_scenario(), &args);
    let has_resources = || (count_resources(broker, run_id) == RESOURCES_PER_RUN).then_some(());
    wait_until("the run's resources", has_resources);
    running
}

fn run_clean(runner: &CliRunner, target: [&str; 2], args: &[&str]) -> CommandOutput {
    runner.run_binary(&[&["clean"], &target[..], args].concat())
}

#[test]
fn clean_keeps_resources_that_only_match_the_name_format() {
    let broker = Broker::spawn(&[]);
    broker.create_topic("pubsub-bench-results--2027-01");
    broker.create_topic("pubsub-bench-results--0owner-0123456789abcdef");
    create_subscription(&broker, "pubsub-bench-results--2027-02", "pubsub-bench-results--2027-01");
    run_clean(&CliRunner::new(), broker.target_args(), &[])
        .assert_exit_code(0)
        .assert_output_contains("Kept 3 resources with no marker topic")
        .assert_output_contains("topics/pubsub-bench-results--2027-01");
    assert_eq!(broker.list_resources().len(), 3);
}

#[test]
fn clean_deletes_a_killed_run_and_keeps_a_live_run() {
    let [runner, other_runner] = [CliRunner::new(), CliRunner::new()];
    let broker = Broker::spawn(&[]);
    broker.create_topic("pubsub-bench-results");
    drop(spawn_endless_run(&runner, &broker, "killed"));
    run_clean(&runner, broker.target_args(), &["--dry-run"])
        .assert_exit_code(0)
        .assert_output_contains("would delete 4");

    let _live_run = spawn_endless_run(&other_runner, &broker, "live");
    run_clean(&runner, broker.target_args(), &["--run-id", "killed"])
        .assert_exit_code(0)
        .assert_output_contains("deleted 4");
    run_clean(&other_runner, broker.target_args(), &["--run-id", "live"])
        .assert_exit_code(3)
        .assert_output_contains("still running");
    assert_eq!(count_resources(&broker, "killed"), 0);
    assert_eq!(count_resources(&broker, "live"), RESOURCES_PER_RUN);
    assert!(broker.list_resources().contains(&"pubsub-bench-results".into()));
}

/// Each `CliRunner` has its own temporary directory for lock files, which simulates another machine.
#[test]
fn clean_uses_heartbeats_for_runs_on_other_machines() {
    let [clean_machine, killed_machine, live_machine] = [(); 3].map(|()| CliRunner::new());
    let broker = Broker::spawn(&[]);
    drop(spawn_endless_run(&killed_machine, &broker, "killed"));
    let _live_run = spawn_endless_run(&live_machine, &broker, "live");
    run_clean(&clean_machine, broker.target_args(), &[])
        .assert_exit_code(0)
        .assert_output_contains("live: still running");
    assert_eq!(count_resources(&broker, "killed"), 0);
    assert_eq!(count_resources(&broker, "live"), RESOURCES_PER_RUN);
}

#[test]
fn clean_keeps_a_run_whose_heartbeats_cannot_be_read() {
    let proxy = MockProxy::spawn(|call| match call.method {
        Method::PULL => ProxyAction::Reject(Code::PermissionDenied, String::new()),
        _ => ProxyAction::Forward,
    });
    let other_machine = CliRunner::new();
    let _live_run = spawn_endless_run(&other_machine, &proxy.broker, "live");
    run_clean(&CliRunner::new(), proxy.target_args(), &[])
        .assert_exit_code(3)
        .assert_output_contains("PERMISSION_DENIED");
    assert_eq!(count_resources(&proxy.broker, "live"), RESOURCES_PER_RUN);
}

#[test]
fn run_id_flag_deletes_resources_of_version_0_1() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[]);
    broker.create_topic("pubsub-bench-old--0alive-abcdefghjk-3");
    runner.write_file("pubsub-bench-abcdefghjk.lock", "");
    broker.create_topic("pubsub-bench-old--0-orders");
    create_subscription(&broker, "pubsub-bench-old--0-shipping", "pubsub-bench-old--0-orders");
    run_clean(&runner, broker.target_args(), &[])
        .assert_exit_code(0)
        .assert_output_contains("--run-id old");
    run_clean(&runner, broker.target_args(), &["--run-id=old"])
        .assert_exit_code(0)
        .assert_output_contains("deleted 3");
    assert_eq!(broker.list_resources(), NO_RESOURCES);
}

#[test]
fn clean_keeps_a_live_run_of_version_0_1_on_another_machine() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[]);
    broker.create_topic("pubsub-bench-old--0alive-abcdefghjk-3");
    let args = [&["clean", "--run-id=old"], &broker.target_args()[..]].concat();
    let clean = runner.spawn_command(&mut runner.build_command(&args));
    wait_until("clean to wait", || clean.read_output().contains("Waiting").then_some(()));
    broker.create_topic("pubsub-bench-old--0alive-abcdefghjk-4");
    clean.wait_for_exit().assert_exit_code(3).assert_output_contains("still running");
    assert_eq!(count_resources(&broker, "old"), 2);
}

#[test]
fn clean_deletes_finished_shards_without_a_run_id() {
    let broker = Broker::spawn(&[]);
    for shard in ["--shard=0/2", "--shard=1/2"] {
        let args = [&broker.target_args()[..], &[shard, "--run-id=job", "--set=drain=1s"]].concat();
        run_yaml(SHORT_SCENARIO, &args).assert_exit_code(0);
    }
    run_clean(&CliRunner::new(), broker.target_args(), &[])
        .assert_exit_code(0)
        .assert_output_contains("job: deleted 3");
    assert_eq!(broker.list_resources(), NO_RESOURCES);
}

#[test]
fn run_makes_no_admin_calls_while_measuring() {
    let runner = CliRunner::new();
    let proxy = MockProxy::spawn(|_| ProxyAction::Forward);
    let _running = runner.spawn_scenario(&build_endless_scenario(), &proxy.target_args());
    let calls = wait_until("a heartbeat", || {
        let calls = proxy.recorded_calls();
        calls.iter().any(RecordedCall::is_heartbeat).then_some(calls)
    });
    let admin_methods: Vec<_> = (calls.iter())
        .skip_while(|call| call.method != Method::PUBLISH)
        .map(|call| call.method.name())
        .filter(|name| ["Create", "Delete", "List"].iter().any(|verb| name.starts_with(verb)))
        .collect();
    assert!(admin_methods.is_empty(), "{admin_methods:?}");
}

#[test]
fn second_run_with_the_same_run_id_is_rejected() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[]);
    let first_run = spawn_endless_run(&runner, &broker, "shared");
    let resources = broker.list_resources();
    let args = [&broker.target_args()[..], &["--run-id=shared"]].concat();
    for extra_args in [&[][..], &["--shard=0/2"]] {
        let output = run_yaml(SHORT_SCENARIO, &[&args, extra_args].concat());
        let output =
            output.assert_exit_code(2).assert_output_contains("--run-id shared is already in use");
        assert!(output.stored_results.is_none());
        assert_eq!(broker.list_resources(), resources);
    }

    // The subscription of a killed run still has its messages, so the id stays reserved.
    drop(first_run);
    run_yaml(SHORT_SCENARIO, &args)
        .assert_exit_code(2)
        .assert_output_contains("clean --run-id shared");
    run_clean(&runner, broker.target_args(), &[]).assert_exit_code(0);
    for _ in 0..2 {
        run_yaml(SHORT_SCENARIO, &args).assert_exit_code(0);
    }
}

#[test]
fn two_targets_can_be_the_same_broker() {
    let proxy = MockProxy::spawn(|_| ProxyAction::Forward);
    run_yaml(SHORT_SCENARIO, &[proxy.target_args(), proxy.broker.target_args()].concat())
        .assert_exit_code(0);
    assert_eq!(proxy.broker.list_resources(), NO_RESOURCES);
}

#[test]
fn run_neither_uses_nor_deletes_an_existing_resource() {
    let broker = Broker::spawn(&[]);
    broker.create_topic("pubsub-bench-taken--0-orders");
    let args = [&broker.target_args()[..], &["--run-id=taken"]].concat();
    run_yaml(SHORT_SCENARIO, &args).assert_exit_code(3).assert_output_contains("ALREADY_EXISTS");
    assert_eq!(broker.list_resources(), ["pubsub-bench-taken--0-orders"]);
}

#[test]
fn create_call_whose_response_was_lost_still_proves_ownership() {
    let broker_address = Arc::new(std::sync::OnceLock::<String>::new());
    let failed_topics = parking_lot::Mutex::new(std::collections::HashSet::new());
    let address = broker_address.clone();
    let proxy = MockProxy::spawn(move |call| {
        if call.method != Method::CREATE_TOPIC {
            return ProxyAction::Forward;
        }
        let topic: proto::Topic = call.decode_request();
        if !failed_topics.lock().insert(topic.name.clone()) {
            return ProxyAction::Forward;
        }
        let endpoint = Endpoint::new_plaintext(address.wait(), Transport::Grpc);
        let client = Client::new(endpoint, Arc::new(TcpDialer));
        let create = client.call_unary::<_, ()>(call.method, &topic, Duration::from_secs(60));
        tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(create)).unwrap();
        ProxyAction::Reject(Code::Unavailable, String::new())
    });
    broker_address.set(proxy.broker.address.clone()).unwrap();
    run_yaml(SHORT_SCENARIO, &proxy.target_args()).assert_exit_code(0);
    assert_eq!(proxy.broker.list_resources(), NO_RESOURCES);
}

#[cfg(unix)]
#[test]
fn topic_with_another_users_subscription_is_kept_and_reported() {
    let runner = CliRunner::new();
    let broker = Broker::spawn(&[]);
    let topic_id = "pubsub-bench-tapped--0-orders";
    let running = spawn_endless_run(&runner, &broker, "tapped");
    create_subscription(&broker, "audit", topic_id);
    running.send_signal(rustix::process::Signal::TERM);
    running
        .wait_for_exit()
        .assert_exit_code(130)
        .assert_output_contains(topic_id)
        .assert_output_contains("subscriptions/audit");
    run_clean(&runner, broker.target_args(), &["--run-id=tapped"])
        .assert_exit_code(3)
        .assert_output_contains("subscriptions/audit");
    assert!(broker.list_resources().contains(&topic_id.into()));
    assert_eq!(count_resources(&broker, "tapped"), 2, "the topic and the run marker");

    let subscription = format!("{PROJECT}/subscriptions/audit");
    let request = proto::DeleteSubscriptionRequest { subscription };
    broker.call_unary::<()>(Method::DELETE_SUBSCRIPTION, &request);
    run_clean(&runner, broker.target_args(), &["--run-id=tapped"]).assert_exit_code(0);
    assert_eq!(broker.list_resources(), NO_RESOURCES);
}

#[test]
fn target_without_get_and_list_calls_reserves_the_id_and_is_cleaned_up() {
    for code in [Code::Unimplemented, Code::Unknown] {
        let proxy = MockProxy::spawn(move |call| match call.method.name() {
            name if name.starts_with("Get") || name.starts_with("List") => {
                ProxyAction::Reject(code, String::new())
            }
            _ => ProxyAction::Forward,
        });
        let args = [&proxy.target_args()[..], &["--run-id=shared"]].concat();
        run_yaml(SHORT_SCENARIO, &args).assert_exit_code(0);
        assert_eq!(proxy.broker.list_resources(), NO_RESOURCES);
        let runner = CliRunner::new();
        let _first_run = spawn_endless_run(&runner, &proxy.broker, "shared");
        run_yaml(SHORT_SCENARIO, &args)
            .assert_exit_code(2)
            .assert_output_contains("already in use");
    }
}

#[test]
fn dropping_a_library_run_deletes_its_resources() {
    let runner = CliRunner::new();
    runner.write_file("endless.yaml", build_endless_scenario());
    let path = runner.resolve_path("endless.yaml");
    let proxy = MockProxy::spawn(|_| ProxyAction::Forward);
    let library_bench = pubsub_bench::Bench::new(&proxy.address).unwrap();
    let runtime = Runtime::new().unwrap();
    runtime.spawn(async move { library_bench.run(path.to_str().unwrap()).await });
    proxy.wait_for_call(Method::PUBLISH);
    assert_eq!(proxy.broker.list_resources().len(), RESOURCES_PER_RUN);
    drop(runtime);
    wait_until("the resources to be deleted", || {
        proxy.broker.list_resources().is_empty().then_some(())
    });
}
