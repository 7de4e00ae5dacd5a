//! Each check reports how many messages it checked, and how many it excluded and why.

use pubsub_bench::{
    outcome::{Check, CheckResult, Verdict},
    protocol::{Code, Method},
};

use crate::support::{
    MockProxy, ProxyAction, build_scenario, map_concurrently, run_with_defects, run_yaml,
};

fn list_exclusions(result: &CheckResult) -> Vec<(&str, u64)> {
    result.exclusions.iter().map(|exclusion| (exclusion.reason.as_str(), exclusion.count)).collect()
}

#[test]
fn checked_count_is_the_number_of_messages_that_a_rule_applies_to() {
    let yaml = r#"
publishers:
  gold: {topic: orders, count: 60, message: {ordering_keys: 3, attributes: {tier: gold}}}
  tin: {topic: orders, count: 40, message: {attributes: {tier: tin}}}
subscriptions:
  filtered: {topic: orders, filter: 'attributes.tier = "gold"', ordering: true}
  exact: {topic: orders, exactly_once: true}
  slow: {topic: orders, work: 1500ms}
  poisoned:
    topic: orders
    dead_letter: {max_attempts: 5}
    retry: {min_backoff: 100ms, max_backoff: 100ms}
    faults: [poison: {share: 100%}]
"#;
    let output = run_with_defects(&[], yaml).assert_exit_code(0);
    for (subscription, check, expected_count) in [
        ("filtered", Check::AtLeastOnce, 60),
        ("filtered", Check::Integrity, 60),
        // The messages that do not match.
        ("filtered", Check::Filter, 40),
        // The first message of each key has no predecessor.
        ("filtered", Check::Ordering, 57),
        ("exact", Check::AtLeastOnce, 100),
        ("exact", Check::ExactlyOnce, 100),
        ("slow", Check::Lease, 100),
        ("poisoned", Check::DeadLetter, 100),
        // Five deliveries of each message, of which four are retries.
        ("poisoned", Check::Integrity, 500),
        ("poisoned", Check::RetryBackoff, 400),
    ] {
        let result = &output.single_run().subscriptions[subscription].checks[&check];
        assert_eq!(
            (result.verdict, result.checked_count, result.excluded_count),
            (Verdict::Pass, Some(expected_count), Some(0)),
            "{check:?} of {subscription}: {result:?}"
        );
    }
}

#[test]
fn messages_that_an_aborted_run_could_not_receive_are_excluded() {
    let proxy = MockProxy::spawn_for_method(Method::STREAMING_PULL, |_| {
        ProxyAction::Reject(Code::Unimplemented, String::new())
    });
    let yaml = build_scenario("count: 50, rate: max", "start: 3s", "");
    let output = run_yaml(&yaml, &proxy.target_args()).assert_exit_code(3);
    let result = output.assert_check_verdict(Check::AtLeastOnce, Verdict::Inconclusive);
    assert_eq!((result.checked_count, result.excluded_count), (Some(0), Some(50)));
    assert_eq!(list_exclusions(result), [("run-incomplete", 50)]);
}

#[test]
fn network_fault_excludes_only_the_redeliveries_that_it_can_explain() {
    // The broker duplicates messages 100 and 200, which are scheduled at 2.5 s and 5 s.
    let cases = [
        ("bandwidth: {rate: 10MB/s}", 2),
        ("bandwidth: {rate: 10MB/s, at: 0s, for: 10ms}", 0),
        ("latency: {delay: 1ms}", 0),
    ];
    map_concurrently(cases, |(fault, expected_count)| {
        let yaml = build_scenario("count: 240, rate: 40/s", &format!("faults: [{fault}]"), "");
        let output = run_with_defects(&["duplicates"], &yaml).assert_exit_code(0);
        let subscription = output.shipping_result();
        assert_eq!(subscription.redeliveries, 2);
        let lease = &subscription.checks[&Check::Lease];
        let exclusion =
            lease.exclusions.iter().find(|exclusion| exclusion.reason == "network-fault");
        assert_eq!(exclusion.map_or(0, |exclusion| exclusion.count), expected_count, "{lease:?}");
        let at_least_once = &subscription.checks[&Check::AtLeastOnce];
        assert_eq!(
            (at_least_once.checked_count, at_least_once.excluded_count),
            (Some(240), Some(0))
        );
    });
}

#[test]
fn at_least_once_is_inconclusive_if_no_message_matches_the_filter() {
    let yaml = build_scenario("count: 10", r#"filter: 'attributes.tier = "gold"'"#, "");
    let output = run_with_defects(&[], &yaml).assert_exit_code(3);
    let result = output.assert_check_verdict(Check::AtLeastOnce, Verdict::Inconclusive);
    assert_eq!(result.checked_count, Some(0));
}
