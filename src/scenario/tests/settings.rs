//! Settings and digests.

use std::collections::HashSet;

use super::*;

const PUBLISHER: &str = "clients: 2, rate: 30000/min, arrivals: poisson, count: 1k, \
    message: {size: {min: 100, max: 2KiB}, attributes: {a: [b, c]}, \
    ordering_keys: {count: 9, hot: {keys: 2, share: 0.3}}}, \
    batch: {max_messages: 5, max_bytes: 2KB, max_delay: 0}, flow_control: {max_messages: 7}, \
    faults: [lose-reply: {share: 1%}, bandwidth: {rate: 8Mbit/s}]";
const SUBSCRIPTION: &str = "delivery: pull, clients: 3, start: 1.5s, ack_deadline: 60s, \
    ordering: true, exactly_once: true, filter: 'attributes:a', retry: {}, dead_letter: {}, \
    flow_control: {max_bytes: 1MiB}, work: 2ms, concurrency: 4, extend_leases: false, \
    api: {retainAckedMessages: true, labels: {a: b}}, faults: [latency: {delay: 1ms, for: 2s}]";
const TOP_LEVEL: &str = "duration: 20s\nwarmup: 1s\nidle: 2s\nreplicas: 2\n\
    faults: [kill: {at: 1s, every: 5s}, exec: {start: a}]";

fn build_script(step: &str) -> Scenario {
    parse_scenario(&format!(
        "subscriptions: {{billing: {{topic: orders}}}}\n\
         steps: [publish: {{topic: orders, messages: [a, b]}}, {step}]"
    ))
}

#[test]
fn settings_have_canonical_values_by_key_path() {
    let settings =
        parse_scenario(&build_yaml(PUBLISHER, SUBSCRIPTION, TOP_LEVEL)).collect_settings();
    let format_entry = |(key, value): (&String, &String)| {
        format!("{key} = {}\n", if value.starts_with("hash:") { "hash" } else { value })
    };
    let expected = "\
duration = 20s
faults.0 = kill
faults.0.kill.at = 1s
faults.0.kill.every = 5s
faults.1 = exec
faults.1.exec.start = hash
idle = 2s
publishers.checkout.arrivals = poisson
publishers.checkout.batch.max_bytes = 2KB
publishers.checkout.batch.max_delay = 0s
publishers.checkout.batch.max_messages = 5
publishers.checkout.clients = 2
publishers.checkout.count = 1000
publishers.checkout.faults.0 = lose-reply
publishers.checkout.faults.0.lose-reply.share = 1%
publishers.checkout.faults.1 = bandwidth
publishers.checkout.faults.1.bandwidth.rate = 1MB/s
publishers.checkout.flow_control.max_messages = 7
publishers.checkout.message.attributes = hash
publishers.checkout.message.ordering_keys = 9
publishers.checkout.message.ordering_keys.hot.keys = 2
publishers.checkout.message.ordering_keys.hot.share = 30%
publishers.checkout.message.size = {min: 100B, max: 2KiB}
publishers.checkout.rate = 500/s
publishers.checkout.topic = orders
replicas = 2
subscriptions.shipping.ack_deadline = 1m
subscriptions.shipping.api.labels = hash
subscriptions.shipping.api.retainAckedMessages = true
subscriptions.shipping.clients = 3
subscriptions.shipping.concurrency = 4
subscriptions.shipping.dead_letter.max_attempts = 5
subscriptions.shipping.delivery = pull
subscriptions.shipping.exactly_once = true
subscriptions.shipping.extend_leases = false
subscriptions.shipping.faults.0 = latency
subscriptions.shipping.faults.0.latency.delay = 1ms
subscriptions.shipping.faults.0.latency.for = 2s
subscriptions.shipping.filter = hash
subscriptions.shipping.flow_control.max_bytes = 1MiB
subscriptions.shipping.ordering = true
subscriptions.shipping.retry.max_backoff = 10m
subscriptions.shipping.retry.min_backoff = 10s
subscriptions.shipping.start = 1.5s
subscriptions.shipping.topic = orders
subscriptions.shipping.work = 2ms
warmup = 1s
";
    assert_eq!(settings.iter().map(format_entry).collect::<String>(), expected);
}

/// Stored results are compared by digest, so these values must never change.
#[test]
fn digest_is_stable_across_releases() {
    let scenarios = [
        parse_scenario(&build_yaml("", "", "")),
        parse_scenario(&build_yaml(PUBLISHER, SUBSCRIPTION, TOP_LEVEL)),
        parse_scenario(&build_yaml("stages: [{to: 5, over: 1s}], message: {data: [a, b]}", "", "")),
        build_script("receive: {from: billing, expect: [a], reply: ack}"),
    ];
    assert_eq!(
        scenarios.map(|scenario| scenario.compute_digest()),
        ["49786e1d89b9be8e", "201114ab4597ddd6", "af54e3a561e72131", "d8f2c83d41b4d6e6"]
    );
}

#[test]
fn explicit_defaults_thresholds_and_labels_are_omitted() {
    let publisher = "clients: 1, rate: 1k, arrivals: even, message: {size: 1024, attributes: {}}, \
        batch: {max_messages: 100, max_bytes: 1MB, max_delay: 1ms}, thresholds: [rate > 1], \
        flow_control: {max_messages: 10k, max_bytes: 100MiB}";
    let subscription = "delivery: streaming-pull, clients: 1, start: 0, ack_deadline: 10s, \
        ordering: false, exactly_once: false, filter: '', work: 0, concurrency: unlimited, \
        flow_control: {max_messages: 1000}, extend_leases: true, thresholds: [missing = 0]";
    let top_level = "name: other\ndescription: text\nseed: 7\nduration: 10s\nwarmup: 0\n\
        drain: 15s\nidle: 0\nreplicas: 1\ntopics: {orders: }\nthresholds: [target.cpu < 5%]";
    let settings =
        parse_scenario(&build_yaml(publisher, subscription, top_level)).collect_settings();
    assert_eq!(
        Vec::from_iter(settings.keys()),
        ["publishers.checkout.topic", "subscriptions.shipping.topic"]
    );
}

#[test]
fn equivalent_spellings_have_equal_settings() {
    let package = std::env::var("CARGO_PKG_NAME").unwrap();
    for (first, second) in [
        ("rate: max", "rate: max, max_backlog: 20k, arrivals: poisson"),
        ("stages: [{to: 5, over: 1s}]", "rate: {stages: [{to: 300/min, over: 1000ms}]}"),
        ("message: {attributes: {a: x, b: y}}", "message: {attributes: {b: [y], a: x}}"),
        ("message: {data: '${CARGO_PKG_NAME}'}", &format!("message: {{data: [{package}]}}")),
        ("faults: [blackhole]", "faults: [blackhole: {at: 0s, direction: both}]"),
    ] {
        assert_eq!(
            parse_scenario(&build_yaml(first, "", "")).collect_settings(),
            parse_scenario(&build_yaml(second, "", "")).collect_settings()
        );
    }
    assert_eq!(
        build_script("quiet: {from: billing, for: 1s}").collect_settings(),
        build_script("quiet: {for: 1000ms, allow: [], from: billing}").collect_settings()
    );
}

#[test]
fn different_plans_have_different_digests() {
    let loads = [
        "",
        "rate: 2k",
        "rate: max",
        "rate: max, max_backlog: 5",
        "message: {data: [a, b]}",
        "message: {data: [ab]}",
        "message: {attributes: {a: b}}",
        "message: {attributes: {a: c}}",
        "faults: [reset]",
        "faults: [down]",
    ];
    let steps = [
        "wait: 1s",
        "wait: 2s",
        "receive: {from: billing, expect: [a]}",
        "receive: {from: billing, expect: [b]}",
        "receive: {from: billing, expect: [a], reply: ack}",
        "call: {method: GetTopic}",
        "call: {method: GetTopic, status: refused}",
    ];
    let loads = loads.iter().map(|keys| parse_scenario(&build_yaml(keys, "", "")));
    let scenarios: Vec<_> = loads.chain(steps.map(build_script)).collect();
    let digests: HashSet<_> = scenarios.iter().map(Scenario::compute_digest).collect();
    assert_eq!(digests.len(), scenarios.len());
}

#[test]
fn text_from_the_environment_is_hashed() {
    let publisher = "message: {data: 'VAR', attributes: {'VAR': 'VAR'}}";
    let subscription = "filter: 'attributes.a = \"VAR\"', api: {labels: {'VAR': 'VAR'}}";
    let text = build_yaml(publisher, subscription, "topics: {orders: {api: {kmsKeyName: 'VAR'}}}");
    let scenarios = [
        parse_scenario(&text.replace("VAR", "${CARGO_PKG_NAME}")),
        build_script("mark: '${CARGO_PKG_NAME}'"),
    ];
    for scenario in scenarios {
        let settings = format!("{:?}", scenario.collect_settings());
        assert!(!settings.contains(env!("CARGO_PKG_NAME")), "{settings}");
    }
}
