//! Valid files produce the expected plan.

use std::{fs, time::Duration};

use serde_json::json;

use super::*;

const fn to_duration(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[test]
fn minimal_file_gets_default_values() {
    let scenario = parse_scenario(&build_yaml("", "", ""));
    let load = get_load(&scenario);
    let publisher = &load.publishers[0];
    let subscription = &scenario.subscriptions[0];
    assert_eq!(scenario.name, "shop");
    assert_eq!(Vec::from_iter(scenario.topics.keys()), ["orders"]);
    assert_eq!((load.duration, load.seed, load.replicas), (Some(to_duration(10)), None, 1));
    assert_eq!(load.total_rate(), Some(1000.0));
    assert!(matches!(
        publisher.message.payload,
        Payload::Generated(PayloadSize::Uniform { min: 1024, max: 1024 })
    ));
    assert_eq!((publisher.batch.max_messages, publisher.batch.max_bytes), (100, 1_000_000));
    assert_eq!(
        publisher.flow_control,
        FlowControlLimits { max_messages: 10_000, max_bytes: 100 << 20 }
    );
    assert_eq!(subscription.delivery, Delivery::StreamingPull);
    assert_eq!(subscription.ack_deadline, to_duration(10));
    assert_eq!(subscription.extend_leases, Some(to_duration(3600)));
    assert_eq!((subscription.flow_control, subscription.concurrency), (None, None));
}

#[test]
fn default_duration_applies_only_without_count_or_stages() {
    for (keys, duration, planned_duration) in [
        ("count: 500, rate: 100/s", None, Some(5)),
        ("count: 500, rate: max", None, None),
        ("rate: max", Some(10), Some(10)),
        ("stages: [{to: 100/s, over: 20s}, {hold: 5s}]", None, Some(25)),
        ("stages: [{to: 100/s, over: 20s}], count: 250", None, Some(10)),
    ] {
        let scenario = parse_scenario(&build_yaml(keys, "", ""));
        assert_eq!(get_load(&scenario).duration, duration.map(to_duration), "{keys}");
        assert_eq!(
            get_load(&scenario).planned_duration(),
            planned_duration.map(to_duration),
            "{keys}"
        );
    }
}

#[test]
fn each_stage_starts_at_the_previous_end_rate() {
    let parse_stages = |keys| match parse_publisher(keys).rate_profile {
        RateProfile::Staged { stages, .. } => Vec::from_iter(
            stages.iter().map(|stage| (stage.start_rate, stage.end_rate, stage.duration.as_secs())),
        ),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        parse_stages("stages: [{to: 9, over: 2s}, {hold: 3s}]"),
        [(0.0, 9.0, 2), (9.0, 9.0, 3)]
    );
    assert_eq!(parse_stages("rate: 4, stages: [{to: 0, over: 2s}]"), [(4.0, 0.0, 2)]);
    assert_eq!(parse_stages("rate: {stages: [{to: 4, over: 2s}]}"), [(0.0, 4.0, 2)]);
    assert_eq!(parse_stages("stages: [{to: 7, hold: 2s}]"), [(7.0, 7.0, 2)]);
}

#[test]
fn default_max_backlog_is_smaller_for_large_messages() {
    for (size, expected) in [("0", 20_000), ("1KiB", 20_000), ("1MiB", 100)] {
        let profile =
            parse_publisher(&format!("rate: max, message: {{size: {size}}}")).rate_profile;
        assert!(
            matches!(profile, RateProfile::Max { backlog } if backlog == expected),
            "{profile:?}"
        );
    }
}

#[test]
fn volume_includes_deliveries_and_replicas() {
    let estimate_volume = |keys: &str, top_level| {
        parse_scenario(&build_yaml(
            &format!("{keys}, message: {{size: {{min: 50, max: 150}}}}"),
            "",
            top_level,
        ))
        .estimate_volume()
    };
    assert_eq!(estimate_volume("rate: 10/s", "replicas: 3"), Some(100 * 100 * 2 * 3));
    assert_eq!(
        estimate_volume("stages: [{to: 100/s, over: 20s}]", "duration: 10s"),
        Some(250 * 100 * 2)
    );
    assert_eq!(estimate_volume("rate: max, count: 7", ""), Some(7 * 100 * 2));
    assert_eq!(estimate_volume("rate: max", ""), None);
}

#[test]
fn changing_total_rate_preserves_publisher_proportions() {
    let text = build_yaml("rate: 300/s, count: 5", "", "replicas: 2");
    let scenario =
        parse_cells(&text, &["publishers.returns={topic: orders, rate: 100/s}"]).unwrap();
    let load = get_load(&scenario[0]).with_total_rate(8000.0);
    let rates = load
        .publishers
        .values()
        .map(|publisher| (publisher.rate_profile.peak_rate(), publisher.count));
    assert_eq!(Vec::from_iter(rates), [(Some(3000.0), None), (Some(1000.0), None)]);
    assert_eq!(load.total_rate(), Some(8000.0));
}

#[test]
fn faults_parse_as_bare_names_and_with_parameters() {
    let faults = "[crash, {crash: {at: 2s, every: 3s}}, {pause: }, reopen, reset, down, blackhole, \
        {blackhole: {direction: in}}, {slow: {work: 50ms}}, {no-ack: {share: 1%}}, \
        {late_ack: {share: 1%}}, {bandwidth: {rate: 1MB/s}}, {latency: {delay: 5ms, for: 1s}}]";
    let faults = parse_subscription(&format!("faults: {faults}")).faults;
    assert_eq!(
        Vec::from_iter(faults.iter().map(|scheduled| scheduled.fault.name())).join(" "),
        "crash crash pause reopen reset down blackhole blackhole slow no-ack late-ack bandwidth \
         latency"
    );
    assert_eq!(faults[0].timing, Timing::default());
    assert_eq!(
        faults[1].timing,
        Timing { at: to_duration(2), duration: None, every: Some(to_duration(3)) }
    );
    assert!(matches!(faults[8].fault, SubscriptionFault::Slow { fraction: Fraction(1.0), .. }));
}

#[test]
fn error_status_is_accepted_with_final_success_or_dead_letter() {
    for keys in [
        "faults: [{status: {codes: [500, 204]}}]",
        "faults: [{status: {codes: 500}}], dead_letter: {}",
    ] {
        assert_eq!(
            parse_subscription(&format!("delivery: push-unwrapped, {keys}")).faults.len(),
            1
        );
    }
}

#[test]
fn api_fields_are_normalized_to_json_form() {
    let keys = "api: {retain_acked_messages: yes, messageRetentionDuration: 1h, labels: {tier: 1}}";
    let expected = json!({
        "retainAckedMessages": true, "messageRetentionDuration": "3600s", "labels": {"tier": "1"}
    });
    assert_eq!(json!(parse_subscription(keys).api), expected);
}

#[test]
fn payload_file_path_is_relative_to_the_scenario_file() {
    let directory = tempfile::tempdir().unwrap();
    let contents = "\u{feff}{\"a\":1}\r\n\r\n{\"a\":2}";
    for (file, expected) in [("a.jsonl", vec!["{\"a\":1}", "{\"a\":2}"]), ("a.bin", vec![contents])]
    {
        fs::write(directory.path().join(file), contents).unwrap();
        let text = build_yaml(&format!("message: {{file: {file}}}"), "", "");
        let scenario = from_text(&text, directory.path().join("shop.yaml"), &[]).unwrap().remove(0);
        let payload = &get_load(&scenario).publishers[0].message.payload;
        assert!(
            matches!(payload, Payload::Custom(payloads) if payloads[..] == expected[..]),
            "{file}"
        );
    }
}

#[test]
fn directory_loads_yaml_files_in_sorted_order() {
    let directory = tempfile::tempdir().unwrap();
    let argument = directory.path().to_str().unwrap();
    let write_file = |file: &str, text: &str| fs::write(directory.path().join(file), text).unwrap();
    assert!(
        load_scenarios(argument, &[]).unwrap_err().to_string().contains("no .yaml or .yml file")
    );

    fs::create_dir(directory.path().join("deeper")).unwrap();
    for file in ["b.yml", "a.yaml", "deeper/c.yaml"] {
        write_file(file, &build_yaml("", "", ""));
    }
    write_file(".hidden.yaml", "{");
    write_file("notes.txt", "{");
    let names =
        load_scenarios(argument, &[]).unwrap().into_iter().map(|loaded| loaded.scenario.name);
    assert_eq!(Vec::from_iter(names), ["a", "b", "c"]);

    write_file("d.yaml", &build_yaml("", "", "name: a"));
    assert!(
        load_scenarios(argument, &[])
            .unwrap_err()
            .to_string()
            .contains("name `a` is already used by")
    );
}

#[test]
fn script_steps_keep_line_number_and_source_text() {
    let scenario =
        parse_scenario("level: should\nsteps:\n\n  - publish: {topic: orders, messages: [a]}\n");
    let Body::Script(script) = &scenario.body else { panic!("not a script") };
    assert_eq!(script.steps[0].line, 4);
    assert_eq!(script.steps[0].text, "{publish: {topic: orders, messages: [a]}}");
    assert!(scenario.topics.contains_key("orders"));
}

#[test]
fn large_topologies_are_within_the_limits() {
    let mut text = "x-like: &like {topic: orders, ordering: true, clients: 2}\n\
        publishers: {checkout: {topic: orders, message: {ordering_keys: 100_000}}}\n\
        subscriptions:\n"
        .to_owned();
    text.extend((0..1000).map(|number| format!("  reader-{number}: {{<<: *like}}\n")));
    assert_eq!(parse_scenario(&text).subscriptions.len(), 1000);
}

#[test]
fn tracking_header_constants_match_the_message_module() {
    use crate::message::TrackingHeader;
    assert_eq!(
        (limits::TRACKING_HEADER_BYTES, limits::TRACKING_HEADER_ATTRIBUTE),
        (TrackingHeader::LEN, TrackingHeader::ATTRIBUTE)
    );
}
