//! Measures the merge of 64 shards that represent a billion messages. Each shard's check summary
//! comes from the real checker, which receives a random subset of the batches of 100.

use std::{
    fs,
    ops::Range,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use pubsub_bench::{
    check::{CheckConfig, CheckSummary, RunConditions, SubscriptionChecker},
    clock::Time,
    history::{
        Channel, DeliveryContext, EndReason, Event, PublishAttempt, PublishOutcome,
        PublishedMessage, ReceivedMessage,
    },
    message::{IdentifiedDelivery, MessageIdentity, Partition, PublisherRegistry, derive_random},
    outcome::store,
    runner::{
        Thresholds,
        merge::{self, ShardRecord},
    },
    scenario::{self, Body},
};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{
    runner::{Runner, ScenarioText},
    table::{print_header, to_mebibytes},
    timelines::extend_timelines,
};

/// Each shard has one publisher client.
const SHARD_COUNT: u32 = 64;
const MESSAGE_COUNT: u64 = 1_000_000_000;
const BATCH_SIZE: u64 = 100;
const BATCHES_PER_CLIENT: u64 = MESSAGE_COUNT / SHARD_COUNT as u64 / BATCH_SIZE;
const EVENT_TIME: Time = Time::ZERO;

pub fn measure_merge(runner: &Runner) {
    let shards_directory = runner.allocate_path();
    let record_bytes = write_shards(runner, &shards_directory);

    let output_directory = runner.allocate_path();
    let (seconds, peak_rss_bytes) = run_merge(runner, &shards_directory, &output_directory);
    let merged_run = store::read(&output_directory).unwrap().runs.remove(0);
    assert_eq!(merged_run.subscriptions["sub"].unique, MESSAGE_COUNT);
    assert_eq!(merged_run.subscriptions["sub"].missing, 0);
    print_header(&["Shards", "Seconds", "Peak MiB", "Record, in kB per million messages"]);
    println!(
        "| {SHARD_COUNT} | {seconds:.1} | {} | {} |",
        to_mebibytes(peak_rss_bytes),
        record_bytes * 1000 / MESSAGE_COUNT
    );
}

/// Uses the result of one real shard as the template for all. Returns the total size of the
/// `shard.jsonl` files in bytes.
fn write_shards(runner: &Runner, shards_directory: &Path) -> u64 {
    let scenario = ScenarioText::new("rate: 64000/s", "", "duration: 1s\ndrain: 1s");
    let broker = runner.start_broker(&[]);
    let arguments = ["--target", &broker.address, "--shard", "0/64", "--run-id", "merge"];
    let template_directory = runner.run_to_directory(&scenario, &arguments);
    let mut results = store::read(&merge::find_shards(&[template_directory])[0]).unwrap();
    extend_timelines(&mut results.runs[0]);

    let mut record_bytes = 0;
    for shard in Partition::iter_all(SHARD_COUNT) {
        let summary = build_summary(&scenario, shard);
        let run = &mut results.runs[0];
        run.sharding.as_mut().unwrap().present = vec![shard.index];
        run.subscriptions["sub"].deliveries = summary.delivery_count();
        let summaries = [("sub".to_owned(), summary)].into();
        let record = ShardRecord::new(run, &[], summaries, Thresholds::default());
        let record = serde_json::to_vec(&record).unwrap();
        record_bytes += record.len() as u64;

        let directory = shards_directory.join(shard.index.to_string());
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("result.json"), serde_json::to_vec(&results).unwrap()).unwrap();
        fs::write(directory.join("shard.jsonl"), record).unwrap();
    }
    record_bytes
}

fn build_summary(text: &ScenarioText, shard: Partition) -> CheckSummary {
    let scenario = scenario::from_text(&text.0, "merge.yaml", &[]).unwrap().remove(0);
    let Body::Load(load) = &scenario.body else { unreachable!() };
    let conditions = RunConditions { is_sharded: true, ..RunConditions::default() };
    let config = CheckConfig { plan: scenario.subscriptions["sub"].clone(), conditions };
    let registry = Arc::new(PublisherRegistry::new(load, "merge", 1, shard));
    let mut checker = SubscriptionChecker::new(config, registry, 0..SHARD_COUNT);
    for client in 0..SHARD_COUNT {
        for batch_index in 0..BATCHES_PER_CLIENT {
            let sequences = batch_index * BATCH_SIZE..(batch_index + 1) * BATCH_SIZE;
            if client == shard.index {
                checker.observe_batch(EVENT_TIME, &build_publish_event(client, sequences.clone()));
            }
            let receiver_index = derive_random(client.into(), batch_index) % u64::from(SHARD_COUNT);
            if receiver_index == u64::from(shard.index) {
                checker.observe_batch(EVENT_TIME, &build_delivery_event(client, sequences, shard));
            }
        }
    }
    let end_event = Event::RunEnd { reason: EndReason::Drained(Duration::ZERO) };
    checker.observe_batch(EVENT_TIME, &end_event);
    checker.take_summary()
}

fn build_publish_event(client: u32, sequences: Range<u64>) -> Event<'static> {
    let build_message =
        |sequence| PublishedMessage { sequence, scheduled_at: EVENT_TIME, message_id: b"" };
    Event::PublishResponse {
        request: PublishAttempt {
            client,
            attempt: 0,
            first_sent_at: EVENT_TIME,
            data_bytes: 0,
            follows_unknown_outcome: false,
        },
        outcome: PublishOutcome::Confirmed,
        messages: sequences.map(build_message).collect(),
    }
}

fn build_delivery_event(client: u32, sequences: Range<u64>, shard: Partition) -> Event<'static> {
    let build_message = |sequence| ReceivedMessage {
        message_id: b"",
        ack_id: b"",
        delivery_attempt: 0,
        delivery: Some(IdentifiedDelivery {
            identity: MessageIdentity { client, sequence },
            attempt: 0,
            scheduled_at: EVENT_TIME,
            is_local: client == shard.index,
            key: None,
            data_len: 0,
            integrity_error: None,
        }),
    };
    Event::Delivery {
        context: DeliveryContext {
            channel: Channel::Stream(1),
            earliest_send_time: EVENT_TIME,
            received_at: EVENT_TIME,
            is_closing: false,
        },
        client_index: 0,
        held_count: 0,
        is_acked_on_receipt: true,
        messages: sequences.map(build_message).collect(),
    }
}

/// Returns the elapsed seconds and the highest sampled resident set size in bytes.
fn run_merge(runner: &Runner, shards_directory: &Path, output_directory: &Path) -> (f64, u64) {
    let start_time = Instant::now();
    let mut command = runner.build_command();
    command.arg("report").arg(shards_directory).arg("--out").arg(output_directory);
    let mut child = command.spawn().unwrap();
    let pid = Pid::from_u32(child.id());
    let mut system = System::new().unwrap();
    let mut peak_rss_bytes = 0;
    while child.try_wait().unwrap().is_none() {
        let refresh_kind = ProcessRefreshKind::nothing().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, refresh_kind);
        let rss_bytes = system.process(pid).map_or(0, |process| process.memory());
        peak_rss_bytes = peak_rss_bytes.max(rss_bytes);
        std::thread::sleep(Duration::from_millis(10));
    }
    (start_time.elapsed().as_secs_f64(), peak_rss_bytes)
}
