//! Invalid, ambiguous and oversized input is rejected with a message and a location.

use super::*;

#[track_caller]
fn assert_each_rejected(line: u32, build_text: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    for (keys, expected_message) in cases {
        let error = assert_rejected(&build_text(keys), &[], expected_message);
        assert!(error.contains(&format!("--> shop.yaml:{line}:")), "{error}");
    }
}

#[test]
fn error_shows_location_excerpt_and_suggestion() {
    let text = "# é\r\npublishers:\r\n  checkout:\r\n    topic: orders\r\n    clinets: 3\r\n";
    let expected = "\
publishers.checkout: unknown key `clinets`; did you mean `clients`?
 --> shop.yaml:5:5
  |
5 |     clinets: 3
  |     ^^^^^^^";
    assert_eq!(parse_cells(text, &[]).unwrap_err(), expected);
}

#[test]
fn error_is_truncated_and_has_no_control_characters() {
    let text = build_yaml(&format!("\"\\e[2J{}\": 1", "x".repeat(900)), "", "");
    let error = assert_rejected(&text, &[], "unknown key");
    assert!(!error.contains('\x1b') && error.len() < 600, "{error}");
}

#[test]
fn excerpt_renders_at_any_offset_in_long_unicode_lines() {
    let source = format!("{}\n\n\t{}\u{9b}\n ", "é漢".repeat(60), "a\u{301}🙂\t".repeat(40));
    for start in 0..source.len() + 2 {
        for length in [0, 1, 400] {
            let span = Some(start..start + length);
            let error = ScenarioError::from_source("a".as_ref(), &source, span, "b").to_string();
            assert!(error.contains("--> a:"), "{error}");
            assert!(!error.replace('\n', "").contains(char::is_control), "{error:?}");
        }
    }
}

#[test]
fn invalid_publisher_keys_are_rejected() {
    let format_attributes = |count| {
        let attributes = Vec::from_iter((0..count).map(|key| format!("k{key}: v"))).join(", ");
        format!("attributes: {{{attributes}}}")
    };
    assert_eq!(
        parse_publisher(&format!("message: {{{}}}", format_attributes(100)))
            .message
            .attributes
            .len(),
        100
    );
    assert_eq!(parse_publisher("message: {size: 9.99MB}").message.mean_bytes(), 9.99e6);
    let cases = [
        ("rate: 1, rate: 2", "rate"),
        ("rate: 0", "write `max`"),
        ("rate: fast", "or write `max`"),
        ("rate: max, stages: [{hold: 1s}]", "`rate` must be a number"),
        ("stages: [{to: 5/s}]", "expected `{to: 2000/s"),
        ("stages: [{hold: 5s}]", "0 in every stage"),
        ("arrivals: poison", "did you mean `poisson`?"),
        ("clients: 0", "minimum of 1"),
        ("clients: 1001", "limit of 1000"),
        ("clients: [1]", "found a list"),
        ("rate: 1e12", "out of range"),
        ("batch: 100", "expected a map (keys: max_messages"),
        ("batch: {max_messages: 1001}", "limit of 1000"),
        ("message: {size: 11MB}", "limit of 10MB"),
        ("message: {size: 10MB}", "10 MB request limit"),
        ("message: {size: {min: 2, max: 1}}", "`min` (2B) must not exceed `max` (1B)"),
        ("message: {size: 1, data: a}", "only one of"),
        ("message: {data: []}", "at least one payload"),
        ("message: {data: {id: 1}}", "in quotes"),
        ("message: {file: absent.jsonl}", "cannot read absent.jsonl"),
        ("message: {file: .}", "not a regular file"),
        ("message: {attributes: {Google: a}}", "`goog`"),
        ("message: {attributes: {pubsub-bench-stamp: a}}", "reserved for the tracking header"),
        ("message: {attributes: {a: []}}", "list of values is empty"),
        (&format!("message: {{attributes: {{a: {}}}}}", "v".repeat(1025)), "1024 bytes"),
        (&format!("message: {{attributes: {{{}: v}}}}", "k".repeat(257)), "256 bytes"),
        (&format!("message: {{{}}}", format_attributes(101)), "allows 100"),
        (
            &format!("message: {{size: 35B, {}}}", format_attributes(100)),
            "including one for the tracking header",
        ),
        ("clients: 3, message: {ordering_keys: 2}", "at least `clients` (3)"),
        ("message: {ordering_keys: 11M}", "limit of 10000000"),
        (
            "message: {ordering_keys: {count: 3, hot: {keys: 3, share: 5%}}}",
            "less than `count` (3)",
        ),
        ("faults: [lose-reply]", "`share` is missing"),
        ("faults: [{nack: {share: 1%}}]", "expected one of lose-reply"),
        ("thresholds: [missing = 0]", "unknown metric `missing`"),
    ];
    assert_each_rejected(2, |keys| build_yaml(keys, "", ""), &cases);
}

#[test]
fn invalid_subscription_keys_are_rejected() {
    let cases = [
        ("delivery: stream", "did you mean `streaming-pull`?"),
        ("ackDeadline: 10s", "did you mean `ack_deadline`?"),
        ("ack_deadline: 10", "needs a unit"),
        ("ack_deadline: 5s", "minimum of 10s"),
        ("ack_deadline: 10.5s", "whole number of seconds"),
        ("ordering: maybe", "true or false"),
        ("delivery: push, exactly_once: true", "exactly-once with `delivery: push`"),
        ("filter: attributes.a = b", "of the filter"),
        ("retry: {min_backoff: 2s, max_backoff: 1s}", "2s must not exceed `max_backoff` (1s)"),
        ("dead_letter: {max_attempts: 3}", "minimum of 5"),
        ("api: {retainAckedMesages: true}", "did you mean `retainAckedMessages`?"),
        ("api: {retainAckedMessages: 7}", "boolean"),
        ("api: {expirationPolicy: {ttl: 5}}", "needs a unit"),
        ("api: {filter: x}", "the subscription's `filter`"),
        ("api: {push_config: {}}", "the subscription's `delivery`"),
        ("api: {topic: x}", "cannot be set"),
        ("faults: [crahs]", "did you mean `crash`?"),
        ("faults: [{crash: , at: 2s}]", "indent `at` under `crash`"),
        ("faults: {crash: {}}", "expected a list"),
        ("faults: [{nack: {share: 5}}]", "add the %"),
        ("faults: [{poison: {share: 1%}}]", "requires `dead_letter`"),
        ("faults: [hang]", "requires `delivery: push`"),
        ("faults: [{status: {codes: [204]}}]", "requires `delivery: push`"),
        ("delivery: push, faults: [{status: {codes: [204, 500]}}]", "last code (500) repeats"),
        ("delivery: pull, faults: [reopen]", "streaming-pull"),
        ("faults: [{pause: {every: 2s}}]", "requires `for`"),
        ("faults: [{pause: {every: 2s, for: 3s}}]", "longer than `for`"),
        ("faults: [{crash: {every: 0s}}]", "minimum of 10ms"),
        ("faults: [{down: {for: 0s}}]", "greater than 0s"),
    ];
    assert_each_rejected(4, |keys| build_yaml("", keys, ""), &cases);
}

#[test]
fn invalid_top_level_keys_are_rejected() {
    let cases = [
        ("duration: 0s", "greater than 0s"),
        ("duration: 400d", "limit of 365d"),
        ("warmup: 10s", "10s must be less than the publishing duration (10s)"),
        ("replicas: 10_001", "limit of 10000"),
        ("name: ''", "must be non-blank"),
        ("level: must", "only for a scripted scenario"),
        ("publishers: {}", "publishers"),
        ("topics: {ordres: }", "did you mean `orders`?"),
        ("thresholds: [target.cpus < 5%]", "did you mean `target.cpu`?"),
        ("faults: [{freeze: {every: 5s}}]", "requires `for`"),
        ("seed: *nowhere", "reference to unknown value"),
        ("seed: !include other.yaml", "tag"),
    ];
    assert_each_rejected(5, |keys| build_yaml("", "", keys), &cases);
}

#[test]
fn invalid_syntax_names_and_topology_are_rejected() {
    let valid = build_yaml("", "", "");
    for (text, expected_message) in [
        ("", "is empty"),
        ("just words", "expected a scenario"),
        ("name: x", "requires `publishers`"),
        ("publishers: {checkout: {topic: orders}}", "requires `subscriptions`"),
        ("publishers:\n  checkout:\n", "`topic` is missing\n --> shop.yaml:2:3"),
        ("```yaml\nname: x\n```", "Markdown fence"),
        ("name:\u{a0}x\nseed: 1", "no-break space"),
        ("name: a: b", "in quotes"),
        ("name: x\nseed:1\nidle: 1s", "a colon and a space"),
        ("topics:\n    a: {}\n  b: {}", "check the indentation"),
        ("publishers:\n\tcheckout: {}", "shop.yaml:2:"),
        (&format!("{valid}---\n{valid}"), "second document"),
        (&format!("{valid}steps: []"), "only for a load scenario"),
        (
            &valid.replacen("orders", "order", 1),
            "no publisher; did you mean `order`?\n --> shop.yaml:4:21",
        ),
        (&valid.replace("orders", "goog-orders"), "must not start with \"goog\""),
        (&valid.replace("orders", &"o".repeat(256)), "255 characters"),
        (&valid.replace("shipping", "ship ping"), "may contain only"),
        (&valid.replace("shipping", "1st"), "must start with a letter"),
        (&build_yaml("count: 1e12, rate: 1/s", "", ""), "exceeds the limit of 365d"),
        (&build_yaml("clients: 1000", "", "replicas: 50"), "total of 50050 clients"),
        (&build_yaml("", "dead_letter: {}", "replicas: 5001"), "total of 10002 topics"),
    ] {
        assert_rejected(text, &[], expected_message);
    }
}

#[test]
fn input_above_the_parser_limits_is_rejected() {
    assert_rejected(
        &format!("name: {}{}", "[".repeat(40), "]".repeat(40)),
        &[],
        "limit of 32 levels",
    );
    assert_rejected(&format!("name: {}", "[".repeat(100_000)), &[], "shop.yaml:1:");

    let mut alias_bomb = "x-0: &a0 ha\n".to_owned();
    alias_bomb.extend((1..12).map(|level| {
        format!("x-{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9))
    }));
    assert_rejected(&alias_bomb, &[], "aliases expanded");
    let aliases = format!("x-a: &a 1\nx-b: [{}]", "*a,".repeat(limits::MAX_ALIASES + 1));
    assert_rejected(&aliases, &[], "more than 50000 anchors, aliases or merges");

    let large_payload = format!("message: {{data: {}}}", "x".repeat(200_000));
    let seeds = format!("matrix: {{seed: {:?}}}", Vec::from_iter(0..1000));
    assert_rejected(&build_yaml(&large_payload, "", &seeds), &[], "for a scenario of this size");
    let axes: String = (0..70).map(|axis| format!("\n  axis{axis}: [1, 2]")).collect();
    assert_rejected(&build_yaml("", "", &format!("matrix:{axes}")), &[], "the limit of 1000");
}

#[test]
fn non_utf8_and_oversized_files_are_rejected() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let load_error = || load_scenarios(file.path().to_str().unwrap(), &[]).unwrap_err().to_string();
    std::fs::write(&file, b"name: x\ndescription: caf\xe9\n").unwrap();
    assert!(
        load_error().starts_with("invalid UTF-8") && load_error().contains(":2:17"),
        "{}",
        load_error()
    );
    file.as_file().set_len(limits::MAX_FILE_BYTES + 1).unwrap();
    assert!(load_error().contains("the limit of 8MiB"), "{}", load_error());
}
