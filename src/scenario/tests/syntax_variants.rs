//! Equivalent spellings of a file produce the same plan.

use super::*;

const CANONICAL: &str = "\
duration: 90s
publishers:
  checkout:
    topic: orders
    rate: 2000/s
    count: 1000
    message:
      size: 1KiB
subscriptions:
  shipping:
    topic: orders
    delivery: streaming-pull
    ack_deadline: 10s
    exactly_once: true
";

#[track_caller]
fn assert_equals_canonical(text: &str) {
    assert_eq!(
        parse_scenario(text).compute_digest(),
        parse_scenario(CANONICAL).compute_digest(),
        "{text}"
    );
}

#[test]
fn byte_order_mark_line_endings_and_comments_are_ignored() {
    assert_equals_canonical(&format!("\u{feff}{}", CANONICAL.replace('\n', "\r\n")));
    assert_equals_canonical(&CANONICAL.replace('\n', "\r"));
    assert_equals_canonical(&CANONICAL.replace('\n', "   # café\n"));
    assert_equals_canonical(&format!("%YAML 1.2\n---\n{CANONICAL}...\n"));
    assert_equals_canonical(&format!("---\n# nothing here\n---\n{CANONICAL}---\n"));
}

#[test]
fn utf16_file_is_decoded() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let bytes: Vec<u8> =
        format!("\u{feff}{CANONICAL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(&file, bytes).unwrap();
    let loaded = load_scenarios(file.path().to_str().unwrap(), &[]).unwrap();
    assert_eq!(loaded[0].scenario.compute_digest(), parse_scenario(CANONICAL).compute_digest());
}

#[test]
fn equivalent_value_spellings_produce_the_same_plan() {
    for (canonical, alternative) in [
        ("1000", "1_000"),
        ("1000", "\"1000\""),
        ("1000", "1e3"),
        ("1000", "!!int 1000"),
        ("2000/s", "2000"),
        ("2000/s", "2k/s"),
        ("2000/s", "120000/min"),
        ("1KiB", "1 kib"),
        ("10s", "10 seconds"),
        ("90s", "1m30s"),
        ("streaming-pull", "STREAMING_PULL"),
        ("streaming-pull", "StreamingPull"),
        ("true", "Yes"),
        ("true", "'true'"),
    ] {
        assert_equals_canonical(&CANONICAL.replace(canonical, alternative));
    }
}

#[test]
fn empty_sections_are_treated_as_absent() {
    assert_equals_canonical(&format!(
        "{CANONICAL}    faults:\n    retry: ~\n    api:\nmatrix:\nfaults: []\ntopics:\n"
    ));
    assert_equals_canonical(
        &CANONICAL.replace("size: 1KiB", "").replace("count:", "batch: {}\n    count:"),
    );
}

#[test]
fn anchors_and_merge_keys_are_resolved() {
    let merged = CANONICAL.replace("topic: orders", "<<: *shared").replace("1000", "*count");
    assert_equals_canonical(&format!(
        "x-shared: &shared {{topic: orders}}\nx-count: &count 1000\n{merged}"
    ));
    let overridden = CANONICAL.replace("    rate:", "    <<: {rate: 5/s, clients: 1}\n    rate:");
    assert_equals_canonical(&overridden);
}

#[test]
fn environment_variables_are_expanded() {
    // Cargo overrides this for the tests that it runs.
    let package = std::env::var("CARGO_PKG_NAME").unwrap();
    for reference in ["${CARGO_PKG_NAME}", "\"${CARGO_PKG_NAME}\"", "${CARGO_PKG_NAME:-other}"] {
        assert_eq!(parse_scenario(&format!("name: {reference}\n{CANONICAL}")).name, package);
    }
    assert_eq!(parse_scenario(&format!("name: $${{HOME}} $5\n{CANONICAL}")).name, "${HOME} $5");
    assert_equals_canonical(&CANONICAL.replace("2000", "${PUBSUB_BENCH_NOT_SET:-2000}"));
    assert_rejected(&CANONICAL.replace("2000", "${PUBSUB_BENCH_NOT_SET}"), &[], "is not set");
    assert_rejected(&build_yaml("rate: ${RATE}", "", ""), &[], "needs quotes");
}

#[test]
fn attribute_values_keep_their_source_text() {
    let values =
        ["2", "1.10", "NO", "007", "0x1F", "1e3", "1_000", "True", "null", "~", ".inf", "é"];
    let keys =
        format!("message: {{attributes: {{é: [{}], 1.10: 1.10, none: }}}}", values.join(", "));
    let attributes = parse_publisher(&keys).message.attributes;
    assert_eq!(attributes["é"].values(), values);
    assert_eq!(attributes["1.10"].values(), ["1.10"]);
    assert_eq!(attributes["none"].values(), [""]);
}
