//! `validate`, `init` and `schema`, and the scenarios that are built in or shown in the documentation.

use std::{collections::HashSet, fs, path::Path};

use pubsub_bench::scenario;
use serde_json::{Value, json};

use crate::support::CliRunner;

const SHOP_SCENARIO: &str = "\
publishers:
  checkout: {topic: orders, rate: 2k}
subscriptions:
  shipping: {topic: orders, faults: [crash]}
";

/// The path and text of each YAML block in the manual, except workflows, manifests and
/// known-failures files.
fn read_manual_examples() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain([root.join("README.md")]);
    let is_other_format = |line: &str| {
        ["jobs:", "apiVersion:", "format:", "project:"].iter().any(|key| line.starts_with(key))
    };
    let mut examples = Vec::new();
    for page in pages.filter(|page| {
        page.is_file() && page.extension().is_some_and(|extension| extension == "md")
    }) {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```yaml").skip(1).map(|rest| rest.split("```").next().unwrap());
        let blocks = blocks.filter(|block| !block.lines().any(is_other_format));
        examples.extend(blocks.map(|block| (page.display().to_string(), block.to_owned())));
    }
    assert!(!examples.is_empty());
    examples
}

#[test]
fn every_example_in_the_manual_is_a_valid_scenario() {
    for (page, text) in read_manual_examples() {
        if let Err(error) = scenario::from_text(&text, page, &[]) {
            panic!("{error}\nin the example{text}");
        }
    }
}

#[test]
fn every_built_in_is_valid_and_named_after_its_file() {
    let mut names = HashSet::new();
    for built_in in scenario::list_built_ins() {
        assert!(names.insert(built_in.name), "two built-ins are named {}", built_in.name);
        for cell in built_in.load_scenarios(&[]).unwrap_or_else(|error| panic!("{error}")) {
            assert_eq!(cell.scenario.name, built_in.name);
            assert!(!cell.scenario.description.is_empty(), "{} has no description", built_in.name);
        }
    }
}

#[test]
fn schema_accepts_built_ins_and_examples_and_rejects_invalid_files() {
    let schema_json = CliRunner::new().run_binary(&["schema"]).assert_exit_code(0).stdout;
    let mut schemas = boon::Schemas::new();
    let mut compiler = boon::Compiler::new();
    compiler.add_resource("urn:scenario", serde_json::from_str(&schema_json).unwrap()).unwrap();
    let schema = compiler.compile("urn:scenario", &mut schemas).unwrap();
    let validate_text = |text: &str| {
        // Editors use YAML 1.2, in which `on` and `y` are strings.
        let options = serde_saphyr::options! { strict_booleans: true };
        let value: Value = serde_saphyr::from_str_with_options(text, options).unwrap();
        schemas.validate(&value, schema).map_err(|error| format!("{error:#}"))
    };

    let built_ins = scenario::list_built_ins()
        .into_iter()
        .map(|built_in| (built_in.name.into(), built_in.text.into()));
    for (name, text) in
        built_ins.chain(read_manual_examples()).chain([("shop".into(), SHOP_SCENARIO.into())])
    {
        validate_text(&text).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
    for invalid_text in [
        SHOP_SCENARIO.replace("rate", "rat"),
        SHOP_SCENARIO.replace("crash", "nack"),
        SHOP_SCENARIO.replace("topic: orders, rate", "rate"),
        json!({"steps": [{"publish": {"topic": "orders"}}]}).to_string(),
    ] {
        assert!(validate_text(&invalid_text).is_err(), "{invalid_text}");
    }
}

#[test]
fn validate_prints_the_plan_and_the_differences_between_cells() {
    let runner = CliRunner::new();
    runner.write_file(
        "shop.yaml",
        format!("{SHOP_SCENARIO}matrix: {{subscriptions.shipping.clients: [1, 3]}}"),
    );
    let expected = "\
shop is valid: 2 runs, from shop.yaml

With subscriptions.shipping.clients=1
  run
    publishing     5s
    volume         about 20.5 MB published and delivered
  publisher checkout, to orders
    clients        1
    rate           2000/s
    payload        1KiB
    batch          100 messages, 1MB, 1ms
    flow control   10000 messages, 100MiB
  subscription shipping, on orders
    delivery       streaming-pull
    ack deadline   10s
    clients        1
    flow control   1000 messages, 100MiB
    leases         extended for up to 1h
    fault          crash

With subscriptions.shipping.clients=3
  subscription shipping, on orders
    clients        3

";
    let output =
        runner.run_binary(&["validate", "shop.yaml", "--set", "duration=5s"]).assert_exit_code(0);
    assert_eq!(output.stdout, expected);
}

#[test]
fn validate_reports_each_invalid_argument_and_exits_2() {
    let runner = CliRunner::new();
    runner.write_file("good.yaml", SHOP_SCENARIO);
    runner.write_file("bad.yaml", SHOP_SCENARIO.replace("crash", "crahs"));
    let output =
        runner.run_binary(&["validate", "bad.yaml", "good", "good.yaml"]).assert_exit_code(2);
    output
        .assert_output_contains("subscriptions.shipping.faults.0: unknown value `crahs`")
        .assert_output_contains("bad.yaml:4:38")
        .assert_output_contains("did you mean `good.yaml`?")
        .assert_output_contains("good is valid");
    runner
        .run_binary(&["validate", "good.yaml", "--set", "drain"])
        .assert_exit_code(2)
        .assert_output_contains("path=value");
}

#[test]
fn init_lists_and_writes_built_ins_but_never_overwrites() {
    let runner = CliRunner::new();
    runner.run_binary(&["init"]).assert_exit_code(0).assert_output_contains("quickstart  ");
    runner
        .run_binary(&["init", "quickstrat"])
        .assert_exit_code(2)
        .assert_output_contains("did you mean `quickstart`?");
    runner
        .run_binary(&["validate", "quickstrat"])
        .assert_exit_code(2)
        .assert_output_contains("did you mean `quickstart`?");
    for name in ["quickstart", "ack.nack"] {
        let file = format!("{name}.yaml");
        runner.run_binary(&["init", name]).assert_exit_code(0).assert_output_contains(&file);
        runner.run_binary(&["validate", &file]).assert_exit_code(0);
        runner.write_file(&file, "edited");
        runner
            .run_binary(&["init", name])
            .assert_exit_code(2)
            .assert_output_contains(&format!("{file} already exists"));
        assert_eq!(runner.read_file(&file), "edited");
    }
}
