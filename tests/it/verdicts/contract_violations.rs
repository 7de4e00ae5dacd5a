//! Violations of the contract that are easy to miss: a fault elsewhere in the run, a rejected ack or
//! an early end of the run could hide each of them.

use pubsub_bench::outcome::{Check, Verdict};

use crate::support::{Broker, build_scenario, map_concurrently, run_with_defects, run_yaml};

#[test]
fn redelivery_after_ack_fails_exactly_once_despite_a_brief_network_fault() {
    let yaml = build_scenario(
        "count: 10000, message: {ordering_keys: 10}",
        "exactly_once: true, ordering: true, clients: 2, \
         faults: [latency: {delay: 1ms, at: 0s, for: 10ms}]",
        "",
    );
    let output = run_with_defects(&["resend-acked"], &yaml).assert_exit_code(1);
    assert_eq!(output.assert_check_verdict(Check::ExactlyOnce, Verdict::Fail).violations, 10);
    output.assert_no_failed_check_except(&[Check::ExactlyOnce]);
}

#[test]
fn message_lost_after_a_rejected_ack_fails_at_least_once() {
    let yaml =
        build_scenario("count: 1500", "exactly_once: true, faults: [late-ack: {share: 5%}]", "");
    let output = run_with_defects(&["lose-lapsed"], &yaml).assert_exit_code(1);
    let result = output.assert_check_verdict(Check::AtLeastOnce, Verdict::Fail);
    assert_eq!(result.violations, output.single_run().faults[0].fired_count / 10);
    output.assert_no_failed_check_except(&[Check::AtLeastOnce]);
}

#[test]
fn ignored_ack_fails_exactly_once_although_a_backoff_delays_the_redelivery() {
    let yaml = build_scenario(
        "count: 80, rate: 20/s",
        "exactly_once: true, retry: {min_backoff: 10s}",
        "",
    );
    let [defective, correct] =
        map_concurrently([&["drop-acks"][..], &[]], |defects| run_with_defects(defects, &yaml));
    defective.assert_exit_code(1).assert_check_verdict(Check::ExactlyOnce, Verdict::Fail);

    let correct = correct.assert_exit_code(0);
    correct.assert_check_verdict(Check::ExactlyOnce, Verdict::Pass);
    let phases = correct.single_run().phases.unwrap();
    // One ack deadline plus twice `min_backoff`.
    assert!(phases.drain_end - phases.publishing_end >= 30.0, "{phases:?}");
}

#[test]
fn lease_is_not_exercised_in_a_run_shorter_than_the_ack_deadline() {
    let yaml = build_scenario("count: 200", "delivery: pull, ack_deadline: 10m", "");
    let output = run_with_defects(&["ignore-acks"], &yaml).assert_exit_code(0);
    let result = output.assert_check_verdict(Check::Lease, Verdict::NotExercised);
    assert_eq!(result.checked_count, Some(0));
}

#[test]
fn ignored_ordering_on_concurrent_streams_fails_or_warns() {
    let yaml = build_scenario(
        "count: 1500, message: {ordering_keys: 3}",
        "ordering: true, clients: 3, start: 2s, work: 1ms, flow_control: {max_messages: 100}",
        "",
    );
    let [defective, correct] = map_concurrently([&["ignore-ordering"][..], &[]], |defects| {
        run_with_defects(defects, &yaml)
    });
    let result = &defective.shipping_result().checks[&Check::Ordering];
    assert!(
        matches!(result.verdict, Verdict::Fail | Verdict::Warn),
        "{}",
        defective.combined_text()
    );
    assert!(result.violations > 0);
    correct.assert_exit_code(0).assert_check_verdict(Check::Ordering, Verdict::Pass);
}

#[test]
fn publish_response_with_one_id_too_few_fails_integrity() {
    let yaml = build_scenario("count: 300, batch: {max_messages: 5}", "clients: 1", "");
    let output = run_with_defects(&["short-publish-response"], &yaml)
        .assert_exit_code(1)
        .assert_output_contains("wrong number of ids");
    let result = output.assert_check_verdict(Check::Integrity, Verdict::Fail);
    assert_eq!(result.violations, 300 - output.single_run().publishers["checkout"].confirmed);
    output.assert_no_failed_check_except(&[Check::Integrity]);
}

#[test]
fn wrong_message_id_absent_publish_time_or_invalid_utf8_fails_integrity() {
    let cases = [
        ("wrong-message-id", "Publish returned"),
        ("omit-publish-time", "publish time"),
        ("invalid-utf8", "UTF-8"),
    ];
    map_concurrently(cases, |(defect, expected_evidence)| {
        let yaml = build_scenario("count: 2100, rate: 2000/s", "clients: 1", "");
        let output = run_with_defects(&[defect], &yaml)
            .assert_exit_code(1)
            .assert_output_contains(expected_evidence);
        assert_eq!(output.assert_check_verdict(Check::Integrity, Verdict::Fail).violations, 2);
        output.assert_no_failed_check_except(&[Check::Integrity]);
    });
}

#[test]
fn wrong_message_id_or_absent_publish_time_fails_integrity_over_rest() {
    map_concurrently(["wrong-message-id", "omit-publish-time"], |defect| {
        let broker = Broker::spawn(&[defect]);
        let yaml = build_scenario("count: 1100, message: {size: 64B}", "delivery: pull", "");
        let args = ["--target", &broker.address, "--transport=rest"];
        let output = run_yaml(&yaml, &args).assert_exit_code(1);
        assert_eq!(output.assert_check_verdict(Check::Integrity, Verdict::Fail).violations, 1);
    });
}

#[test]
fn absent_or_decreasing_delivery_attempt_is_a_warning() {
    let cases = [
        ("omit-delivery-attempt", "no delivery attempt"),
        ("decrease-delivery-attempt", "delivery attempt decreased"),
    ];
    map_concurrently(cases, |(defect, expected_summary)| {
        let settings = "dead_letter: {max_attempts: 5}, faults: [poison: {share: 20%}]";
        let output = run_with_defects(&[defect], &build_scenario("count: 100", settings, ""))
            .assert_exit_code(0)
            .assert_output_contains(expected_summary);
        output.assert_check_verdict(Check::DeadLetter, Verdict::Warn);
        assert_eq!(output.single_run().verdict, Verdict::Warn);
    });
}
