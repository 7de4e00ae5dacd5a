//! Short histories on either side of the boundary between legal and illegal.

use std::time::Duration;

use super::fixture::{CheckResults, Fixture, Step};
use crate::{
    clock::{Interval, Time},
    history::{AckOutcome, Channel, Event, FaultKind},
    outcome::{Check, Verdict},
};

fn to_time(millis: u64) -> Time {
    Duration::from_millis(millis).into()
}

/// Confirms messages 0 to 4 of one key at time zero, and then replays `steps` every `gap_ms`.
fn replay_on_fixture(fixture: &Fixture, gap_ms: u64, steps: Vec<Step>) -> CheckResults {
    let publishes =
        (0..5).flat_map(|sequence| [Step::Send(sequence), Step::Confirm((sequence, 0))]);
    let timed_steps = (1..).map(|index| to_time(index * gap_ms)).zip(steps);
    let history: Vec<_> = publishes.map(|step| (Time::ZERO, step)).chain(timed_steps).collect();
    fixture.replay_steps(&history)
}

fn replay_steps(subscription: &str, gap_ms: u64, steps: Vec<Step>) -> CheckResults {
    replay_on_fixture(&Fixture::new(1, subscription), gap_ms, steps)
}

fn deliver_on_call(channel: Channel, opened_ms: u64, sequences: &[u64]) -> Step {
    let copies = sequences.iter().map(|&sequence| (sequence, 0)).collect();
    Step::Response { channel, earliest_send_time: to_time(opened_ms), copies, corrupted: None }
}

fn deliver_on(channel: Channel, sequences: &[u64]) -> Step {
    deliver_on_call(channel, 0, sequences)
}

fn deliver_on_stream(sequences: &[u64]) -> Step {
    deliver_on(Channel::Stream(1), sequences)
}

fn break_stream(number: u64) -> Step {
    Step::BreakCall { channel: Channel::Stream(number), opened_at: Time::ZERO }
}

fn ack_messages(sequences: std::ops::Range<u64>) -> impl Iterator<Item = Step> {
    sequences.map(|sequence| Step::Ack((sequence, 0)))
}

fn inject_network_fault(start_ms: u64, end_ms: u64) -> Step {
    let interval = Interval::new(to_time(start_ms), to_time(end_ms));
    Step::Raw(Event::Fault {
        name: "latency".into(),
        kind: FaultKind::Network,
        fault_index: None,
        interval,
    })
}

/// The verdict of `ordering`, and the messages in its evidence.
fn check_ordering(steps: Vec<Step>) -> (Verdict, Vec<String>) {
    let results = replay_steps("ordering: true, clients: 2", 1, steps);
    let result = results.get(Check::Ordering);
    (result.verdict, result.evidence.iter().map(|evidence| evidence.message.clone()).collect())
}

fn list_out_of_order(steps: Vec<Step>) -> Vec<String> {
    let (verdict, messages) = check_ordering(steps);
    if verdict == Verdict::Fail { messages } else { Vec::new() }
}

#[test]
fn redelivery_from_earlier_message_of_key_is_legal() {
    assert_eq!(check_ordering(vec![deliver_on_stream(&[0, 1, 2, 1, 2, 3, 4])]).0, Verdict::Pass);
    assert_eq!(
        check_ordering(vec![deliver_on_stream(&[0, 1, 2, 2]), deliver_on_stream(&[1, 2, 3, 4])]).0,
        Verdict::Pass
    );
}

#[test]
fn skipping_a_message_of_key_is_reported_for_the_later_message() {
    assert_eq!(list_out_of_order(vec![deliver_on_stream(&[0, 2, 1, 3, 4])]), ["p#2"]);
    assert_eq!(list_out_of_order(vec![deliver_on_stream(&[0, 4, 1, 2, 3])]), ["p#4"]);
    assert_eq!(list_out_of_order(vec![deliver_on_stream(&[0, 2, 3, 4, 1])]), ["p#2"]);
    assert_eq!(list_out_of_order(vec![deliver_on_stream(&[0, 1, 2, 1, 3, 4])]), ["p#3"]);
}

#[test]
fn descending_messages_in_one_pull_response_are_a_violation() {
    let steps = vec![
        deliver_on(Channel::Pull(1), &[0, 1, 2]),
        deliver_on(Channel::Pull(2), &[2, 1]),
        deliver_on(Channel::Pull(3), &[2, 3, 4]),
    ];
    assert_eq!(list_out_of_order(steps), ["p#2"]);
}

#[test]
fn key_that_is_leased_on_two_calls_warns_for_streams_and_fails_for_pull() {
    let check_race = |channel: fn(u64) -> Channel| {
        let race = [deliver_on(channel(2), &[1]), deliver_on(channel(1), &[0])];
        check_ordering(
            race.into_iter()
                .chain(ack_messages(0..2))
                .chain([deliver_on(channel(3), &[2, 3, 4])])
                .collect(),
        )
    };
    assert_eq!(check_race(Channel::Stream), (Verdict::Warn, vec!["p#1".into()]));
    assert_eq!(check_race(Channel::Pull), (Verdict::Fail, vec!["p#1".into()]));

    let check_handover = |channel: fn(u64) -> Channel, acked_count| {
        let first =
            [deliver_on(channel(1), &[0, 1])].into_iter().chain(ack_messages(0..acked_count));
        check_ordering(first.chain([deliver_on(channel(2), &[2, 3, 4])]).collect()).0
    };
    assert_eq!(
        [check_handover(Channel::Stream, 1), check_handover(Channel::Stream, 2)],
        [Verdict::Warn, Verdict::Pass]
    );
    assert_eq!(
        [check_handover(Channel::Pull, 1), check_handover(Channel::Pull, 2)],
        [Verdict::Fail, Verdict::Pass]
    );
}

#[test]
fn predecessor_that_may_be_lost_with_another_stream_is_no_violation() {
    let check_after = |step| {
        let redelivery = deliver_on_call(Channel::Stream(3), 2, &[0, 1, 2, 3, 4]);
        list_out_of_order(vec![deliver_on(Channel::Stream(2), &[1]), step, redelivery])
    };
    assert!(check_after(break_stream(1)).is_empty());
    assert_eq!(check_after(Step::FailAck), ["p#1"]);
}

#[test]
fn dead_letter_that_never_failed_is_a_violation_unless_a_call_broke() {
    let get_verdict = |first: Option<Step>| {
        let steps = first.into_iter().chain([Step::DeadLetter((0, 0))]).collect();
        replay_steps("dead_letter: {max_attempts: 5}", 1, steps).get(Check::DeadLetter).verdict
    };
    assert_eq!(
        [get_verdict(None), get_verdict(Some(break_stream(1)))],
        [Verdict::Fail, Verdict::Pass]
    );
}

#[test]
fn broken_stream_excludes_later_dead_letter_only_after_a_lease() {
    let steps = [break_stream(1), Step::Send(0), Step::Confirm((0, 0)), Step::DeadLetter((0, 0))];
    let get_verdict = |gap_ms: u64| {
        let history: Vec<_> =
            (0u64..).map(|index| to_time(index * gap_ms)).zip(steps.clone()).collect();
        Fixture::new(1, "dead_letter: {max_attempts: 5}")
            .replay_steps(&history)
            .get(Check::DeadLetter)
            .verdict
    };
    assert_eq!([100, 5000].map(get_verdict), [Verdict::Fail, Verdict::Pass]);
}

#[test]
fn wrong_delivery_count_before_dead_lettering_warns() {
    let get_verdict = |delivery_count| {
        let attempts =
            (0..delivery_count).flat_map(|_| [deliver_on_stream(&[0]), Step::Nack((0, 0))]);
        let steps = attempts.chain([Step::DeadLetter((0, 0))]).collect();
        replay_steps("dead_letter: {max_attempts: 5}", 1, steps).get(Check::DeadLetter).verdict
    };
    assert_eq!([4, 5, 7].map(get_verdict), [Verdict::Warn, Verdict::Pass, Verdict::Warn]);
}

#[test]
fn retry_backoff_is_exercised_only_by_redelivery_after_nack() {
    let get_verdict = |gap_ms, steps| {
        replay_steps("retry: {min_backoff: 1s, max_backoff: 2s}", gap_ms, steps)
            .get(Check::RetryBackoff)
            .verdict
    };
    let build_retry = || vec![deliver_on_stream(&[0]), Step::Nack((0, 0)), deliver_on_stream(&[0])];
    assert_eq!(get_verdict(100, vec![deliver_on_stream(&[0])]), Verdict::NotExercised);
    assert_eq!(get_verdict(100, build_retry()), Verdict::Warn);
    assert_eq!(get_verdict(900, build_retry()), Verdict::Pass);
}

#[test]
fn lease_that_may_have_expired_is_excluded_from_flow_control() {
    let check_flow = |gap_ms| {
        let steps = vec![deliver_on_stream(&[0, 1]), deliver_on_stream(&[2])];
        let results = replay_steps("flow_control: {max_messages: 2}", gap_ms, steps);
        let result = results.get(Check::FlowControl);
        (result.verdict, result.excluded_count)
    };
    assert_eq!(
        [100, 5000].map(check_flow),
        [(Verdict::Fail, Some(0)), (Verdict::NotExercised, Some(1))]
    );
}

#[test]
fn expiring_message_counts_toward_flow_control_until_its_deadline() {
    let steps = vec![
        deliver_on_stream(&[0, 1]),
        Step::Expire((0, 0)),
        Step::Expire((1, 0)),
        deliver_on_stream(&[2]),
    ];
    assert_eq!(
        replay_steps("flow_control: {max_messages: 2}", 1, steps)
            .get(Check::FlowControl)
            .violations,
        1
    );
}

#[test]
fn one_response_may_exceed_byte_limit_but_not_message_limit() {
    let count_violations = |limit| {
        replay_steps(limit, 1, vec![deliver_on_stream(&[0, 1, 2, 3, 4])])
            .get(Check::FlowControl)
            .violations
    };
    assert_eq!(
        ["flow_control: {max_bytes: 200B}", "flow_control: {max_messages: 2}"]
            .map(count_violations),
        [0, 3]
    );
}

#[test]
fn key_redelivery_excludes_only_deliveries_sent_before_ack_was_confirmed() {
    let count_violations = |pull_opened_ms| {
        let steps = vec![
            deliver_on(Channel::Pull(1), &[0, 1, 2]),
            Step::Nack((0, 0)),
            Step::AckResponse((1, 0), AckOutcome::Accepted),
            Step::AckResponse((2, 0), AckOutcome::Accepted),
            deliver_on_call(Channel::Pull(2), pull_opened_ms, &[1, 2]),
        ];
        replay_steps("exactly_once: true, ordering: true, delivery: pull", 10, steps)
            .get(Check::ExactlyOnce)
            .violations
    };
    assert_eq!([25, 45].map(count_violations), [0, 2]);
}

#[test]
fn redelivery_during_lease_is_legal_if_holding_stream_ends() {
    let count_violations = |last_step| {
        let steps = vec![deliver_on_stream(&[0]), deliver_on(Channel::Stream(2), &[0]), last_step];
        replay_steps("exactly_once: true, clients: 2", 1, steps).get(Check::ExactlyOnce).violations
    };
    assert_eq!([break_stream(1), break_stream(2)].map(count_violations), [0, 1]);
}

#[test]
fn network_fault_excludes_only_messages_in_flight_during_it() {
    let check_lease = |fault_start_ms| {
        let all = [0, 1, 2, 3, 4];
        let first =
            [inject_network_fault(fault_start_ms, fault_start_ms + 1), deliver_on_stream(&all)];
        let steps =
            first.into_iter().chain(ack_messages(0..5)).chain([deliver_on_stream(&all)]).collect();
        let results = replay_steps("clients: 1", 10, steps);
        let result = results.get(Check::Lease);
        (result.violations, result.excluded_count)
    };
    assert_eq!([30, 500].map(check_lease), [(0, Some(5)), (5, Some(0))]);
}

#[test]
fn message_whose_only_ack_is_rejected_must_be_redelivered() {
    let count_violations = |outcomes: &[AckOutcome]| {
        let acks = outcomes.iter().map(|&outcome| Step::AckResponse((0, 0), outcome));
        let steps = [deliver_on_stream(&[0, 1, 2, 3, 4])]
            .into_iter()
            .chain(ack_messages(0..5))
            .chain(acks)
            .collect();
        replay_steps("exactly_once: true", 1, steps).get(Check::AtLeastOnce).violations
    };
    use AckOutcome::{Accepted, Rejected, Unknown};
    let histories: [&[_]; 4] =
        [&[Rejected], &[Accepted, Rejected], &[Rejected, Accepted], &[Unknown, Rejected]];
    assert_eq!(histories.map(count_violations), [1, 0, 0, 0]);
}

#[test]
fn missing_message_is_inconclusive_while_broken_stream_may_hold_it() {
    let get_verdict = |is_gcp, drain_seconds| {
        let mut fixture = Fixture::new(1, "clients: 1");
        fixture.conditions.is_gcp = is_gcp;
        fixture.drain = Duration::from_secs(drain_seconds);
        replay_on_fixture(&fixture, 1, vec![break_stream(1)]).get(Check::AtLeastOnce).verdict
    };
    assert_eq!(
        [get_verdict(false, 9), get_verdict(false, 11)],
        [Verdict::Inconclusive, Verdict::Fail]
    );
    assert_eq!(
        [get_verdict(true, 599), get_verdict(true, 601)],
        [Verdict::Inconclusive, Verdict::Fail]
    );
}

#[test]
fn at_least_once_without_expected_messages_is_inconclusive() {
    let results = replay_steps("filter: 'attributes.kind = \"c\"'", 1, Vec::new());
    assert_eq!(results.get(Check::AtLeastOnce).verdict, Verdict::Inconclusive);
}
