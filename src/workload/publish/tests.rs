use std::time::Duration;

use super::{
    batcher::{Batch, Batcher, BatcherAction},
    request::encode_request,
    schedule::Schedule,
};
use crate::{
    client::Transport,
    clock::Time,
    message::{Partition, PublisherRegistry},
    protocol::{Method, limits::MAX_REQUEST_BYTES, rest::route},
    scenario::{self, Body, Load},
};

fn build_plan(duration: &str, publisher: &str) -> (Load, PublisherRegistry) {
    let yaml = format!(
        "duration: {duration}\npublishers:\n  p: {{topic: events, {publisher}}}\nsubscriptions:\n  sub: {{topic: events}}\n"
    );
    let Body::Load(load) = scenario::from_text(&yaml, "test.yaml", &[]).unwrap().remove(0).body
    else {
        unreachable!()
    };
    let registry = PublisherRegistry::new(&load, "run", 1, Partition::WHOLE);
    (load, registry)
}

fn build_batcher<'a>(
    (load, registry): &'a (Load, PublisherRegistry),
    client_id: u32,
) -> Batcher<'a> {
    let plan = &load.publishers["p"];
    let client = registry.get_client(client_id);
    Batcher::new(client, plan, Schedule::new(plan, load.duration, client), Transport::Grpc)
}

/// Every request of every client with its send time, against a target that responds immediately.
fn collect_requests(duration: &str, publisher: &str) -> Vec<(Time, Batch)> {
    let plan = build_plan(duration, publisher);
    let mut sent = Vec::new();
    for client in plan.1.clients() {
        let mut batcher = build_batcher(&plan, client.id);
        let mut now = Time::ZERO;
        loop {
            match batcher.next(now, || u64::MAX) {
                BatcherAction::Send(batch) => {
                    batcher.complete_batch(&batch);
                    sent.push((now, batch));
                }
                BatcherAction::WaitUntil(time) => now = time,
                BatcherAction::WaitForConsumers(_) => unreachable!(),
                BatcherAction::Done => break,
            }
        }
    }
    sent
}

fn list_send_times(requests: &[(Time, Batch)]) -> Vec<f64> {
    let messages = requests.iter().flat_map(|(_, batch)| &batch.messages);
    let mut send_times: Vec<_> = messages.map(|message| message.scheduled_at.seconds()).collect();
    send_times.sort_by(f64::total_cmp);
    send_times
}

#[test]
fn clients_divide_rate_and_are_staggered() {
    assert_eq!(
        list_send_times(&collect_requests("1s", "rate: 5/s, clients: 3")),
        [0.0, 0.2, 0.4, 0.6, 0.8]
    );
    assert_eq!(list_send_times(&collect_requests("3s", "rate: 1000/s, clients: 7")).len(), 3000);
}

#[test]
fn count_is_exact_for_any_partitioning() {
    let hot = "message: {ordering_keys: {count: 10, hot: {keys: 2, share: 70%}}}";
    for settings in ["rate: max", "arrivals: poisson", hot] {
        assert_eq!(
            list_send_times(&collect_requests(
                "1h",
                &format!("count: 1001, clients: 3, {settings}")
            ))
            .len(),
            1001,
            "{settings}"
        );
    }
}

#[test]
fn ramp_sends_integral_of_its_rate() {
    let send_times =
        list_send_times(&collect_requests("1h", "stages: [{to: 100/s, over: 10s}, {hold: 2s}]"));
    assert_eq!(send_times.len(), 700);
    assert_eq!(send_times.iter().filter(|&&seconds| seconds < 5.0).count(), 125);
}

#[test]
fn poisson_intervals_have_exponential_mean_and_variance() {
    let send_times = list_send_times(&collect_requests("20s", "rate: 1000/s, arrivals: poisson"));
    let gaps: Vec<_> = send_times.windows(2).map(|pair| (pair[1] - pair[0]) * 1000.0).collect();
    let mean = gaps.iter().sum::<f64>() / gaps.len() as f64;
    let variance = gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>() / gaps.len() as f64;
    assert!((mean - 1.0).abs() < 0.03 && (variance - 1.0).abs() < 0.1, "{mean} {variance}");
}

#[test]
fn batch_waits_only_for_messages_scheduled_within_max_delay() {
    for (sent_at, batch) in collect_requests("1s", "rate: 1000/s") {
        assert_eq!((batch.messages.len(), batch.messages[0].scheduled_at), (1, sent_at));
    }
    for (sent_at, batch) in collect_requests("1s", "rate: 4000/s") {
        assert_eq!(
            (batch.messages.len(), sent_at - batch.messages[0].scheduled_at),
            (4, Duration::from_micros(750))
        );
    }
    for (sent_at, batch) in collect_requests("1s", "rate: 4000/s, message: {ordering_keys: 8}") {
        assert_eq!((batch.messages.len(), batch.messages[0].scheduled_at), (1, sent_at));
    }
}

#[test]
fn batch_respects_max_bytes_unless_single_message_exceeds_it() {
    let list_batch_sizes = |size| {
        let publisher =
            format!("rate: max, count: 6, message: {{size: {size}}}, batch: {{max_bytes: 1MB}}");
        collect_requests("1s", &publisher)
            .iter()
            .map(|(_, batch)| batch.messages.len())
            .collect::<Vec<_>>()
    };
    assert_eq!(list_batch_sizes("300kB"), [3, 3]);
    assert_eq!(list_batch_sizes("2MB"), [1; 6]);
}

#[test]
fn key_has_one_request_in_flight_and_keeps_scheduled_send_times() {
    let plan = build_plan("1s", "rate: 10/s, message: {ordering_keys: 1}");
    let mut batcher = build_batcher(&plan, 0);
    let BatcherAction::Send(first) = batcher.next(Time::ZERO, || 0) else { panic!() };
    let later = Time::from_seconds(0.35);
    assert_eq!(batcher.next(later, || 0), BatcherAction::WaitUntil(Time::NEVER));
    batcher.complete_batch(&first);
    let BatcherAction::Send(second) = batcher.next(later, || 0) else { panic!() };
    assert_eq!(list_send_times(&[(later, second)]), [0.1, 0.2, 0.3]);
}

#[test]
fn unthrottled_publisher_respects_max_backlog() {
    let plan = build_plan("1s", "rate: max, max_backlog: 300");
    let mut batcher = build_batcher(&plan, 0);
    let mut send_all = |watermark| {
        let mut sent = 0;
        while let BatcherAction::Send(batch) = batcher.next(Time::ZERO, || watermark) {
            sent += batch.messages.len();
            batcher.complete_batch(&batch);
        }
        sent
    };
    assert_eq!([0, 50, 200].map(&mut send_all), [300, 0, 200]);
}

#[test]
fn overdue_unsent_messages_are_counted() {
    let plan = build_plan("1s", "rate: 100/s, flow_control: {max_messages: 5}");
    let mut batcher = build_batcher(&plan, 0);
    assert!(matches!(batcher.next(Time::ZERO, || 0), BatcherAction::Send(_)));
    assert_eq!(batcher.discard_unsent(Time::from_seconds(6.0)), 99);
}

#[test]
fn rest_request_fits_max_bytes_after_encoding() {
    let escaped =
        format!(r#"size: 10B, attributes: {{a: ['{}', b]}}, ordering_keys: 1"#, "\"".repeat(900));
    for (message, max_bytes) in [("size: 99kB", MAX_REQUEST_BYTES), (escaped.as_str(), 50_000)] {
        let publisher = format!(
            "rate: max, max_backlog: 1k, message: {{{message}}}, batch: {{max_bytes: {max_bytes}}}"
        );
        let (load, registry) = build_plan("1s", &publisher);
        let plan = &load.publishers["p"];
        let client = registry.get_client(0);
        let schedule = Schedule::new(plan, load.duration, client);
        let mut batcher = Batcher::new(client, plan, schedule, Transport::Rest);
        let BatcherAction::Send(batch) = batcher.next(Time::ZERO, || 0) else { panic!() };
        let topic = "projects/shop/topics/events";
        let request = encode_request(0, client, topic, &batch, 0);
        let body_bytes =
            route::encode_request(Method::PUBLISH, topic, request).unwrap().body().len();
        assert!((max_bytes / 4..=max_bytes).contains(&body_bytes), "{body_bytes} bytes");
    }
}

#[test]
fn replicas_and_publishers_are_spread_over_interval_by_seed() {
    let (mut load, _) = build_plan("10s", "rate: 1/2s");
    load.replicas = 10;
    load.publishers.insert("q".into(), load.publishers["p"].clone());
    let list_first_send_times = |seed| {
        let registry = PublisherRegistry::new(&load, "run", seed, Partition::WHOLE);
        let schedules = registry
            .clients()
            .iter()
            .map(|client| Schedule::new(&load.publishers["p"], load.duration, client));
        Vec::from_iter(schedules.map(|schedule| schedule.next_send_time().unwrap().seconds()))
    };
    let send_times = list_first_send_times(1);
    let tenths: Vec<_> = send_times.iter().map(|seconds| (seconds * 10.0) as u32).collect();
    assert_eq!(tenths, Vec::from_iter(0..20));
    assert_eq!(send_times, list_first_send_times(1));
    assert_ne!(send_times, list_first_send_times(2));
}
