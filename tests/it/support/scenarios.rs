//! Scenario texts.

/// One second of light load, received by streaming pull.
pub const SHORT_SCENARIO: &str = "
name: short
duration: 1s
publishers: {checkout: {topic: orders, rate: 200/s}}
subscriptions: {shipping: {topic: orders}}
";

/// A scenario with the publisher `checkout` and the subscription `shipping` on one topic.
pub fn build_scenario(
    publisher_settings: &str,
    subscription_settings: &str,
    top_level_lines: &str,
) -> String {
    format!(
        "publishers:\n  checkout: {{topic: orders, {publisher_settings}}}\n\
         subscriptions:\n  shipping: {{topic: orders, {subscription_settings}}}\n\
         {top_level_lines}\n"
    )
}

/// [`SHORT_SCENARIO`] with a duration that exceeds every test's timeout.
pub fn build_endless_scenario() -> String {
    SHORT_SCENARIO.replace("1s", "1h")
}
