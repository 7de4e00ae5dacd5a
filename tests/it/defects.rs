//! Each check detects the reference broker's defects and names the affected messages, and passes
//! on the same broker without the defect.

use pubsub_bench::outcome::{Check, Run, SubscriptionResult, Verdict};

use crate::support::{CommandOutput, build_scenario, map_concurrently, run_with_defects};

struct DefectCase {
    defect: &'static str,
    publisher_settings: String,
    subscription_settings: &'static str,
    top_level_lines: &'static str,
    check: Check,
    expected_verdict: Verdict,
    expected_violations: Violations,
    /// Other checks whose rules the defect also violates.
    other_failing_checks: &'static [Check],
}

#[derive(Clone, Copy)]
enum Violations {
    /// Exactly the messages with these sequence numbers.
    Sequences(&'static [u64]),
    Count(fn(&Run) -> u64),
    AtLeastOne,
}

/// The broker counts messages from 1, and sequence numbers start at 0.
const EVERY_THOUSANDTH: Violations = Violations::Sequences(&[999, 1999]);
const DEFAULT_LOAD: &str = "count: 2100, rate: 2000/s";
/// One key has one request in flight, so the broker stores the messages in sequence order.
const SINGLE_KEY: &str = "message: {ordering_keys: 1}";
const POISON_SETTINGS: &str = "dead_letter: {max_attempts: 5}, faults: [poison: {share: 1%}]";

impl DefectCase {
    fn new(
        defect: &'static str,
        check: Check,
        expected_violations: Violations,
        subscription_settings: &'static str,
    ) -> Self {
        Self {
            defect,
            publisher_settings: format!("{DEFAULT_LOAD}, {SINGLE_KEY}"),
            subscription_settings,
            top_level_lines: "drain: 4s",
            check,
            expected_verdict: Verdict::Fail,
            expected_violations,
            other_failing_checks: &[],
        }
    }

    fn with_publisher(self, settings: impl Into<String>) -> Self {
        Self { publisher_settings: settings.into(), ..self }
    }

    fn with_top_level_lines(self, top_level_lines: &'static str) -> Self {
        Self { top_level_lines, ..self }
    }

    fn with_default_drain(self) -> Self {
        self.with_top_level_lines("")
    }

    fn with_expected_warning(self) -> Self {
        Self { expected_verdict: Verdict::Warn, ..self }
    }

    fn with_other_failing_checks(self, other_failing_checks: &'static [Check]) -> Self {
        Self { other_failing_checks, ..self }
    }

    fn assert_detected(self) {
        let yaml = build_scenario(
            &self.publisher_settings,
            self.subscription_settings,
            self.top_level_lines,
        );
        let [defective, correct] =
            map_concurrently([&[self.defect][..], &[]], |defects| run_with_defects(defects, &yaml));
        self.assert_violations(&defective);

        let context = format!("without {}:\n{yaml}{}", self.defect, correct.combined_text());
        let verdict = correct.shipping_result().checks[&self.check].verdict;
        assert_eq!(verdict, Verdict::Pass, "{context}");
        assert_eq!(correct.exit_code, Some(0), "{context}");
    }

    fn assert_violations(&self, output: &CommandOutput) {
        let context =
            format!("{} ({}): {}", self.defect, self.subscription_settings, output.combined_text());
        let result = &output.shipping_result().checks[&self.check];
        assert_eq!(result.verdict, self.expected_verdict, "{context}");
        let expected_exit_code = i32::from(self.expected_verdict == Verdict::Fail);
        assert_eq!(output.exit_code, Some(expected_exit_code), "{context}");
        match self.expected_violations {
            Violations::Sequences(sequences) => {
                let actual_names = result.evidence.iter().map(|evidence| evidence.message.clone());
                let expected_names =
                    sequences.iter().map(|sequence| format!("checkout#{sequence}"));
                assert_eq!(
                    Vec::from_iter(actual_names),
                    Vec::from_iter(expected_names),
                    "{context}"
                );
                assert_eq!(result.violations, sequences.len() as u64, "{context}");
            }
            Violations::Count(compute_count) => {
                assert_eq!(result.violations, compute_count(output.single_run()), "{context}");
            }
            Violations::AtLeastOne => assert!(!result.evidence.is_empty(), "{context}"),
        }
        output.assert_no_failed_check_except(&[&[self.check], self.other_failing_checks].concat());
    }
}

fn get_fired_count(run: &Run) -> u64 {
    run.faults[0].fired_count
}

fn assert_all_detected<const N: usize>(cases: [DefectCase; N]) {
    map_concurrently(cases, DefectCase::assert_detected);
}

#[test]
fn message_loss_fails_at_least_once() {
    let build_case = |defect, violations, settings| {
        DefectCase::new(defect, Check::AtLeastOnce, violations, settings)
    };
    let every_tenth_selected = Violations::Count(|run| get_fired_count(run) / 10);
    assert_all_detected([
        build_case("lose", EVERY_THOUSANDTH, "delivery: pull"),
        build_case("lose-on-push", EVERY_THOUSANDTH, "delivery: push"),
        build_case("lose-after-reconnect", Violations::Count(|_| 3), "faults: [reopen: {at: 1s}]")
            .with_publisher("count: 300, rate: 100/s")
            .with_default_drain(),
        build_case("lose-nacked", every_tenth_selected, "faults: [nack: {share: 50%}]")
            .with_publisher("count: 100, rate: 100/s"),
        build_case("lose-lapsed", every_tenth_selected, "faults: [no-ack: {share: 50%}]")
            .with_publisher("count: 100, rate: 100/s")
            .with_default_drain(),
        // The broker treats a push whose connection is reset as a nack. All 40 are sent at once, and
        // each is still in its handler at the reset, however late in those 6 s it arrives.
        build_case(
            "lose-nacked",
            Violations::Count(|_| 4),
            "delivery: push, work: 8s, ack_deadline: 30s, faults: [reset: {at: 6s}]",
        )
        .with_publisher("count: 40, rate: max"),
    ]);
}

#[test]
fn corrupted_message_fails_integrity_and_is_not_also_missing() {
    let build_case =
        |defect, settings| DefectCase::new(defect, Check::Integrity, EVERY_THOUSANDTH, settings);
    let attributes = "attributes: {region: [eu, us], tier: gold}";
    assert_all_detected([
        build_case("corrupt", "delivery: push-unwrapped"),
        build_case("corrupt", "delivery: pull")
            .with_publisher(format!("{DEFAULT_LOAD}, message: {{ordering_keys: 1, data: hello}}")),
        build_case("corrupt-first-byte", "clients: 1"),
        build_case("drop-attribute", "delivery: push")
            .with_publisher(format!("{DEFAULT_LOAD}, message: {{ordering_keys: 1, {attributes}}}")),
        build_case("wrong-key", "ordering: true"),
    ]);
}

#[test]
fn invalid_metadata_fails_integrity() {
    let build_case =
        |defect, settings| DefectCase::new(defect, Check::Integrity, EVERY_THOUSANDTH, settings);
    let every_tenth = Violations::Sequences(&[9, 19, 29]);
    assert_all_detected([
        build_case("wrong-message-id", "delivery: push"),
        build_case("omit-publish-time", "delivery: push"),
        build_case("invalid-utf8", "delivery: pull"),
        DefectCase::new("short-publish-response", Check::Integrity, every_tenth, "delivery: pull")
            .with_publisher(format!("count: 35, batch: {{max_messages: 1}}, {SINGLE_KEY}")),
    ]);
}

#[test]
fn delivery_of_rejected_message_fails_integrity() {
    let rejected = Violations::Count(|run| run.publishers["checkout"].rejected);
    DefectCase::new("store-refused", Check::Integrity, rejected, "clients: 1")
        .with_publisher("count: 250, rate: 500/s, batch: {max_messages: 1}")
        .assert_detected();
}

#[test]
fn delivery_from_another_topic_fails_integrity() {
    let yaml = "
publishers:
  audit: {topic: audits, count: 2100, rate: 2000/s}
  checkout: {topic: orders, count: 1}
subscriptions:
  archive: {topic: audits}
  shipping: {topic: orders}
";
    let defective = run_with_defects(&["cross-topic"], yaml).assert_exit_code(1);
    assert_eq!(defective.assert_check_verdict(Check::Integrity, Verdict::Fail).violations, 2);
    let correct = run_with_defects(&[], yaml).assert_exit_code(0);
    assert_eq!(correct.assert_check_verdict(Check::Integrity, Verdict::Pass).violations, 0);
}

#[test]
fn out_of_order_delivery_fails_ordering() {
    let build_case = |defect, violations, settings| {
        DefectCase::new(defect, Check::Ordering, violations, settings)
    };
    // The successors of the delayed messages.
    let early_messages = Violations::Sequences(&[1000, 2000]);
    assert_all_detected([
        build_case("reorder", early_messages, "ordering: true"),
        build_case("reorder", early_messages, "ordering: true, delivery: pull, clients: 2"),
        build_case("reorder-on-push", early_messages, "ordering: true, delivery: push"),
        build_case(
            "skip-cascade",
            Violations::AtLeastOne,
            "ordering: true, work: 5ms, faults: [nack: {share: 5%}]",
        )
        .with_publisher("count: 100, rate: max, message: {ordering_keys: 5}"),
        build_case(
            "ignore-ordering",
            Violations::AtLeastOne,
            "ordering: true, delivery: push, work: 100ms",
        )
        .with_publisher(format!("count: 30, rate: max, {SINGLE_KEY}")),
    ]);
}

#[test]
fn incorrect_dead_lettering_is_detected() {
    const WITH_BACKOFF: &str = "dead_letter: {max_attempts: 5}, faults: [poison: {share: 1%}], \
                                retry: {min_backoff: 50ms, max_backoff: 100ms}";
    const WITH_WORK: &str =
        "dead_letter: {max_attempts: 5}, faults: [poison: {share: 1%}], work: 1s";
    const WITH_ORDERING: &str = "dead_letter: {max_attempts: 5}, faults: [poison: {share: 5%}], \
                                 ordering: true, flow_control: {max_messages: 1}";
    let build_case = |defect, violations, settings| {
        DefectCase::new(defect, Check::DeadLetter, violations, settings)
    };
    let all_poison = Violations::Count(get_fired_count);
    assert_all_detected([
        build_case("never-dead-letter", all_poison, WITH_BACKOFF),
        build_case("never-dead-letter", all_poison, WITH_WORK),
        build_case("drop-dead-letter", all_poison, POISON_SETTINGS)
            .with_other_failing_checks(&[Check::AtLeastOnce]),
        build_case("dead-letter-healthy", EVERY_THOUSANDTH, POISON_SETTINGS),
        build_case("dead-letter-late", all_poison, POISON_SETTINGS).with_expected_warning(),
        DefectCase::new(
            "wedge-after-dead-letter",
            Check::AtLeastOnce,
            Violations::AtLeastOne,
            WITH_ORDERING,
        )
        .with_publisher(format!("count: 100, {SINGLE_KEY}")),
    ]);
}

#[test]
fn incorrect_delivery_attempt_is_a_dead_letter_warning() {
    const SETTINGS: &str =
        "delivery: pull, dead_letter: {max_attempts: 5}, faults: [poison: {share: 20%}]";
    let build_case = |defect, violations| {
        DefectCase::new(defect, Check::DeadLetter, violations, SETTINGS)
            .with_publisher("count: 100")
            .with_expected_warning()
    };
    assert_all_detected([
        build_case("omit-delivery-attempt", Violations::Count(|_| 100)),
        build_case("decrease-delivery-attempt", Violations::Count(get_fired_count)),
    ]);
}

#[test]
fn redelivery_fails_exactly_once() {
    let build_case = |defect, violations, settings| {
        DefectCase::new(defect, Check::ExactlyOnce, violations, settings)
    };
    assert_all_detected([
        build_case("resend-acked", EVERY_THOUSANDTH, "exactly_once: true, clients: 2"),
        build_case("resend-leased", EVERY_THOUSANDTH, "exactly_once: true, work: 200ms"),
        build_case("resend-acked", EVERY_THOUSANDTH, "exactly_once: true, delivery: pull"),
        build_case(
            "resend-acked",
            Violations::AtLeastOne,
            "exactly_once: true, ordering: true, delivery: pull",
        ),
        build_case("drop-acks", Violations::AtLeastOne, "exactly_once: true, delivery: pull")
            .with_publisher("count: 80, rate: 20/s"),
    ]);
}

#[test]
fn ignored_filter_fails_filter() {
    let build_case = |defect, violations| {
        DefectCase::new(defect, Check::Filter, violations, r#"filter: 'attributes.tier = "gold"'"#)
            .with_publisher("count: 5000, rate: 5000/s, message: {attributes: {tier: [gold, tin]}}")
    };
    let count_non_matching = |run: &Run| {
        let timeline = &run.subscriptions["shipping"].timeline;
        5000 - timeline.iter().map(|point| point.confirmed).sum::<u64>()
    };
    assert_all_detected([
        build_case("ignore-filter", Violations::Count(count_non_matching)),
        build_case("leak-filter", Violations::Count(|_| 2)),
    ]);
}

#[test]
fn ignored_stream_limit_fails_flow_control() {
    let build_case = |defect, settings| {
        DefectCase::new(defect, Check::FlowControl, Violations::AtLeastOne, settings)
            .with_publisher("count: 40, rate: 20/s")
    };
    assert_all_detected([
        build_case("ignore-flow-control", "work: 300ms, flow_control: {max_messages: 3}"),
        // The whole backlog arrives in one response.
        build_case("ignore-flow-control", "start: 2s, flow_control: {max_messages: 3}")
            .with_publisher("count: 40, rate: max"),
        build_case(
            "ignore-flow-control",
            "flow_control: {max_messages: 3}, faults: [no-ack: {share: 100%}]",
        )
        .with_publisher("count: 5, rate: 20/s")
        .with_default_drain(),
        build_case("ignore-flow-bytes", "work: 300ms, flow_control: {max_bytes: 3KiB}"),
        build_case(
            "ignore-flow-control-on-second-stream",
            "work: 300ms, clients: 2, flow_control: {max_messages: 2}",
        ),
    ]);
}

#[test]
fn early_redelivery_or_stall_is_a_warning() {
    const BACKOFF: &str = "retry: {min_backoff: 2s, max_backoff: 2s}, faults: [nack: {share: 50%}]";
    let build_case = |defect, check, violations, settings| {
        DefectCase::new(defect, check, violations, settings)
            .with_publisher("count: 20, rate: 100/s")
            .with_expected_warning()
    };
    let all_messages = Violations::Count(|_| 20);
    assert_all_detected([
        build_case("ignore-backoff", Check::RetryBackoff, Violations::AtLeastOne, BACKOFF)
            .with_default_drain(),
        build_case("ignore-extensions", Check::Lease, all_messages, "work: 13s"),
        build_case("short-leases", Check::Lease, all_messages, "work: 3s"),
        build_case("ignore-acks", Check::Lease, all_messages, "delivery: pull")
            .with_top_level_lines("idle: 13s"),
        build_case("stall-once", Check::Progress, Violations::AtLeastOne, "clients: 1")
            .with_publisher("count: 300, rate: 100/s")
            .with_default_drain(),
    ]);
}

#[test]
fn permitted_behaviors_fail_no_check() {
    type Predicate = fn(&SubscriptionResult) -> bool;
    let has_redeliveries: Predicate = |result| result.redeliveries > 0;
    // Each predicate shows that the behavior was activated.
    let cases: [(&str, &str, Predicate); 7] = [
        ("duplicates", "clients: 2, work: 5ms, flow_control: {max_messages: 5}", has_redeliveries),
        ("duplicates", "ordering: true, delivery: push", has_redeliveries),
        ("rewind", "ordering: true, clients: 2, work: 2ms", has_redeliveries),
        ("rewind", "ordering: true, delivery: pull", has_redeliveries),
        ("ambiguous-publish", "ordering: true, exactly_once: true", |result| {
            result.publish_copies > 0
        }),
        ("drop-streams", "ordering: true, clients: 2", |result| result.reconnects > 0),
        // Without the behavior, the first Pull returns hundreds of messages from the backlog.
        ("short-pulls", "ordering: true, delivery: pull, start: 1s", |result| {
            (1..=10).contains(&result.peak_outstanding)
        }),
    ];
    map_concurrently(cases, |(behavior, settings, was_activated)| {
        let publisher = "count: 1500, rate: 500/s, clients: 2, message: {ordering_keys: 10}";
        let yaml = build_scenario(publisher, settings, "");
        let output = run_with_defects(&[behavior], &yaml).assert_exit_code(0);
        let result = output.shipping_result();
        assert!(was_activated(result), "{behavior} was not activated: {}", output.combined_text());
        assert_eq!(result.unique, 1500);
    });
}
