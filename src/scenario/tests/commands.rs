//! Values from the environment reach an `exec` fault's command, and nothing that is displayed.

use super::*;

/// Cargo overrides `CARGO_MANIFEST_DIR` for the tests that it runs, so it serves as the secret.
fn read_secret() -> String {
    std::env::var("CARGO_MANIFEST_DIR").unwrap()
}

fn build_file(top_level: &str) -> String {
    build_yaml("", "", &top_level.replace("SECRET", "CARGO_MANIFEST_DIR"))
}

fn get_start_command(scenario: &Scenario) -> &CommandLine {
    let TargetFault::Exec { start, .. } = &get_load(scenario).faults[0].fault else {
        panic!("the first fault is not `exec`")
    };
    start
}

#[test]
fn command_keeps_unexpanded_text_from_file_anchor_matrix_and_override() {
    let placeholder = "faults: [exec: {start: x}]";
    for (top_level, overrides) in [
        ("faults: [exec: {start: 'a ${SECRET}'}]", &[][..]),
        ("x-a: &a a ${SECRET}\nfaults: [exec: {start: *a}]", &[]),
        ("matrix: {faults.0.exec.start: ['a ${SECRET}']}", &[]),
        ("matrix: {faults: [[exec: {start: 'a ${SECRET}'}]]}", &[]),
        ("matrix: {kind: {one: {faults.0.exec.start: 'a ${SECRET}'}}}", &[]),
        (placeholder, &["faults.0.exec.start='a ${CARGO_MANIFEST_DIR}'"]),
        ("", &["faults=[exec: {start: 'a ${CARGO_MANIFEST_DIR}'}]"]),
        ("matrix: {faults.0.exec.start: [x]}", &["faults.0.exec.start='a ${CARGO_MANIFEST_DIR}'"]),
    ] {
        let scenario = parse_cells(&build_file(top_level), overrides).unwrap().remove(0);
        let command = get_start_command(&scenario);
        assert_eq!(command.unexpanded, "a ${CARGO_MANIFEST_DIR}");
        assert_eq!(command.expanded, format!("a {}", read_secret()));
        assert_eq!(command.secrets, [read_secret()]);
        let displayed = format!(
            "{scenario:?} {:?} {:?}",
            scenario.summarize_plan(),
            scenario.collect_settings()
        );
        assert!(!displayed.contains(&read_secret()), "{displayed}");
    }
}

#[test]
fn variables_expanded_by_the_shell_are_secrets() {
    for (top_level, overrides) in [
        ("faults: [exec: {start: 'a $SECRET/b'}]", &[][..]),
        ("faults: [exec: {start: 'a $${SECRET}'}]", &[]),
        ("", &["faults.0.exec.start=a ${CARGO_MANIFEST_DIR}"]),
    ] {
        let scenario = parse_cells(&build_file(top_level), overrides).unwrap().remove(0);
        assert_eq!(get_start_command(&scenario).secrets, [read_secret()]);
    }
}

#[test]
fn default_value_is_not_a_secret() {
    let scenario =
        parse_scenario(&build_file("faults: [exec: {start: 'a ${PUBSUB_BENCH_NOT_SET:-b}'}]"));
    let command = get_start_command(&scenario);
    assert_eq!(command.expanded, "a b");
    assert!(command.secrets.is_empty());
}

#[test]
fn unexpanded_variant_label_selects_its_matrix_cell() {
    let text = build_file("matrix: {faults.0.exec.start: ['a ${SECRET}', b]}");
    let cells = parse_cells(&text, &["faults.0.exec.start=a ${CARGO_MANIFEST_DIR}"]).unwrap();
    assert_eq!(cells.len(), 1);
    assert_eq!(cells[0].variant[0], "a ${CARGO_MANIFEST_DIR}");
    assert_eq!(get_start_command(&cells[0]).expanded, format!("a {}", read_secret()));
}

#[test]
fn validation_errors_do_not_contain_secrets() {
    let truncated = format!("faults: [exec: '{}${{SECRET}}']", "a".repeat(72));
    for (top_level, overrides) in [
        ("faults: [exec: 'a ${SECRET}']", &[][..]),
        (&truncated, &[]),
        ("faults: ['exec a ${SECRET}']", &[]),
        ("faults: a ${SECRET}", &[]),
        ("faults: [exec: {start: a, 'b ${SECRET}'}]", &[]),
        ("faults: [{'a ${SECRET}': , exec: }]", &[]),
        ("faults: [exec: {start: 'a ${SECRET}', every: 1s}]", &[]),
        ("faults: [exec: {start: 'a ${SECRET}'}]", &["faults.0.exec.start.x=1"]),
        ("matrix: {faults.0.exec: ['a ${SECRET}']}", &[]),
        ("matrix: {faults.0.exec: [{start: a, 'b ${SECRET}'}]}", &[]),
        ("matrix: {faults.0.exec.start: ['a ${SECRET}', 'a ${SECRET}']}", &[]),
        ("", &["faults.0.exec='a ${CARGO_MANIFEST_DIR}'"]),
    ] {
        let error = parse_cells(&build_file(top_level), overrides).unwrap_err();
        let secret_prefix: String = read_secret().chars().take(6).collect();
        assert!(!error.contains(&secret_prefix), "{error}");
    }
}
