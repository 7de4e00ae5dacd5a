//! Tests that parse scenario text into a plan or an error.

mod commands;
mod overrides;
mod plans;
mod settings;
mod syntax_variants;
mod units;
mod validation_errors;
mod workloads;

use super::*;

/// A scenario with one publisher and one subscription. Each argument adds keys to that part.
fn build_yaml(publisher: &str, subscription: &str, top_level: &str) -> String {
    format!(
        "publishers:\n  checkout: {{topic: orders, {publisher}}}\n\
         subscriptions:\n  shipping: {{topic: orders, {subscription}}}\n{top_level}\n"
    )
}

fn parse_cells(text: &str, overrides: &[&str]) -> Result<Vec<Scenario>, String> {
    let overrides: Vec<Override> =
        overrides.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    from_text(text, "shop.yaml", &overrides).map_err(|error| error.to_string())
}

#[track_caller]
fn parse_scenario(text: &str) -> Scenario {
    parse_cells(text, &[]).unwrap_or_else(|error| panic!("{error}")).remove(0)
}

fn get_load(scenario: &Scenario) -> &Load {
    let Body::Load(load) = &scenario.body else { panic!("not a load scenario") };
    load
}

#[track_caller]
fn parse_publisher(keys: &str) -> Publisher {
    get_load(&parse_scenario(&build_yaml(keys, "", ""))).publishers[0].clone()
}

#[track_caller]
fn parse_subscription(keys: &str) -> Subscription {
    parse_scenario(&build_yaml("", keys, "")).subscriptions[0].clone()
}

#[track_caller]
fn assert_rejected(text: &str, overrides: &[&str], expected_message: &str) -> String {
    let Err(error) = parse_cells(text, overrides) else {
        panic!("accepted {overrides:?} and\n{text:.500}")
    };
    assert!(error.contains(expected_message), "expected {expected_message:?} in\n{error}");
    error
}
