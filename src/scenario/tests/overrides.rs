//! `--set` and `matrix`.

use super::*;

const MATRIX: &str = "\
matrix:
  subscriptions.shipping.delivery: [pull, push]
  size:
    plain:
    large: {publishers.checkout.message.size: 10KB, publishers.checkout.rate: 500/s}";

#[track_caller]
fn assert_overrides_produce(overrides: &[&str], publisher: &str, subscription: &str) {
    let before = build_yaml("", "retry: {}, faults: [{nack: {share: 1%}}]", "");
    let after = parse_cells(&before, &[&["subscriptions.shipping.retry=null"], overrides].concat())
        .unwrap();
    assert_eq!(
        after[0].compute_digest(),
        parse_scenario(&build_yaml(publisher, subscription, "")).compute_digest(),
        "{overrides:?}"
    );
}

fn format_cells(overrides: &[&str]) -> Vec<String> {
    let format_cell = |cell: Scenario| {
        let labels = Vec::from_iter(cell.variant.values().cloned()).join(" ");
        let rate = get_load(&cell).total_rate().unwrap();
        format!("{labels}: {} at {rate}", cell.subscriptions[0].delivery)
    };
    parse_cells(&build_yaml("", "", MATRIX), overrides)
        .unwrap()
        .into_iter()
        .map(format_cell)
        .collect()
}

#[test]
fn override_replaces_creates_and_removes_values() {
    let nack = "faults: [{nack: {share: 1%}}]";
    assert_overrides_produce(
        &["publishers.checkout.message.size=1 kb"],
        "message: {size: 1000}",
        nack,
    );
    assert_overrides_produce(
        &["publishers.*.rate=1", "publishers.checkout.rate=2"],
        "rate: 2",
        nack,
    );
    assert_overrides_produce(
        &["publishers.checkout.faults.0.reset.at=1s"],
        "faults: [{reset: {at: 1s}}]",
        nack,
    );
    assert_overrides_produce(&["subscriptions.shipping.faults=[crash]"], "", "faults: [crash]");
    assert_overrides_produce(
        &["subscriptions.shipping.faults[0].nack.share=5%", "subscriptions.shipping.faults.1=down"],
        "",
        "faults: [{nack: {share: 5%}}, down]",
    );
    assert_overrides_produce(
        &["subscriptions.shipping.filter=attributes.type = \"a: #b\""],
        "",
        &format!("{nack}, filter: 'attributes.type = \"a: #b\"'"),
    );
}

#[test]
fn override_path_supports_names_with_dots() {
    let text = build_yaml("", "", "").replace("shipping", "eu.shipping");
    let changed = parse_cells(&text, &["subscriptions.eu.shipping.clients=3"]).unwrap();
    assert_eq!(changed[0].subscriptions["eu.shipping"].clients, 3);
}

#[test]
fn error_includes_the_invalid_override() {
    for (set, expected_message) in [
        ("durration=5s", "did you mean `duration`?"),
        ("duration=5", "needs a unit"),
        ("publishers.chekout.rate=5", "did you mean `checkout`?"),
        ("publishers.checkout.batch={max_mesages: 1}", "did you mean `max_messages`?"),
        ("publishers.checkout.topic.name=x", "inside the scalar"),
        ("subscriptions.shipping.faults.2=crash", "use 0 to 1"),
        ("publishers..rate=5", "expected a key path"),
        ("warmup=1m", "less than the publishing duration"),
        ("subscriptions.shipping.delivery=push", "requires `delivery: streaming-pull`"),
    ] {
        let error =
            assert_rejected(&build_yaml("", "faults: [reopen]", ""), &[set], expected_message);
        assert!(error.contains(&format!("--set {set}")), "{error}");
    }
    assert_rejected("", &["duration"], "path=value");
    assert_rejected("", &["duration="], "value is missing");
}

#[test]
fn matrix_expands_to_every_combination() {
    let expected = [
        "pull plain: pull at 1000",
        "pull large: pull at 500",
        "push plain: push at 1000",
        "push large: push at 500",
    ];
    assert_eq!(format_cells(&[]), expected);
}

#[test]
fn override_selects_axis_value_and_takes_precedence() {
    let selected = ["subscriptions.shipping.delivery=push", "size=large"];
    assert_eq!(format_cells(&selected), ["push large: push at 500"]);
    assert_eq!(
        format_cells(&[
            "subscriptions.shipping.delivery=push-unwrapped",
            "publishers.checkout.rate=7"
        ]),
        ["push-unwrapped plain: push-unwrapped at 7", "push-unwrapped large: push-unwrapped at 7"]
    );
    assert_eq!(format_cells(&["matrix=null"]), [": streaming-pull at 1000"]);
    assert_eq!(
        format_cells(&["matrix={publishers.checkout.rate: [1, 2]}"]),
        ["1: streaming-pull at 1", "2: streaming-pull at 2"]
    );
    assert_rejected(&build_yaml("", "", MATRIX), &["size=larg"], "did you mean `large`?");
}

#[test]
fn variant_labels_as_overrides_reproduce_the_cell() {
    let matrix = "matrix:\n  subscriptions.shipping.work: [~, 1 ms, {min: 1ms, max: 2ms}]\n  \
        publishers.checkout.message.data: ['{\"a\": 1}', '', 'x, y', [a, b]]";
    let text = build_yaml("", "", matrix);
    for cell in parse_cells(&text, &[]).unwrap() {
        let overrides =
            Vec::from_iter(cell.variant.iter().map(|(axis, label)| format!("{axis}={label}")));
        let reproduced =
            parse_cells(&text, &Vec::from_iter(overrides.iter().map(String::as_str))).unwrap();
        assert_eq!(reproduced.len(), 1);
        assert_eq!(
            (&reproduced[0].variant, reproduced[0].compute_digest()),
            (&cell.variant, cell.compute_digest())
        );
    }
}

#[test]
fn matrix_error_includes_line_and_cell() {
    let text = build_yaml("", "", &MATRIX.replace("push]", "psh]"));
    let error = assert_rejected(&text, &[], "subscriptions.shipping.delivery: unknown value `psh`");
    assert!(error.contains("shop.yaml:6:43"), "{error}");
    assert!(error.ends_with("cell subscriptions.shipping.delivery=psh, size=plain"), "{error}");

    let in_every_cell = assert_rejected(&build_yaml("clients: 0", "", MATRIX), &[], "minimum");
    assert!(!in_every_cell.contains("cell"), "{in_every_cell}");

    let text = build_yaml("", "", &MATRIX.replace("checkout.rate", "checkout.rat"));
    assert_rejected(&text, &[], "publishers.checkout: unknown key `rat`");
    assert_rejected(&text, &[], "shop.yaml:9:53");
    for (matrix, expected_message) in [
        ("{seed: []}", "at least one value"),
        ("{seed: [1, 1]}", "duplicate axis value `1`"),
        ("{size: {small: 100B}}", "expected overrides"),
        ("{matrix.seed: [1]}", "cannot set a path under `matrix`"),
        ("[1, 2]", "expected axes"),
    ] {
        assert_rejected(&build_yaml("", "", &format!("matrix: {matrix}")), &[], expected_message);
    }
}
