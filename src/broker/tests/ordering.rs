//! Tests ordered delivery.

use std::collections::{BTreeMap, BTreeSet};

use proptest::{prelude::*, sample::Index};

use super::*;

#[test]
fn nack_redelivers_rest_of_key_and_invalidates_later_ack_ids() {
    let mut fixture = TestBroker::new(build_ordering_config());
    let stream = fixture.open_stream(0);
    fixture.publish_messages("key", 4);
    let first = fixture.poll_leases(&stream);
    fixture.ack_leases(&first[2..3]).unwrap();
    fixture.nack_leases(&first[1..2]);
    fixture.ack_leases(&first).unwrap();
    assert_eq!(get_numbers(&fixture.poll_leases(&stream)), [2, 3, 4]);
}

#[test]
fn key_stays_assigned_to_closed_stream_until_its_leases_expire() {
    let mut fixture = TestBroker::new(build_ordering_config());
    let [assigned_stream, other] = [fixture.open_stream(0), fixture.open_stream(0)];
    fixture.publish_messages("key", 1);
    fixture.poll_leases(&assigned_stream);
    fixture.publish_messages("key", 1);
    fixture.publish_messages("other", 1);
    let other_key_leases = fixture.poll_leases(&other);
    assert_eq!(get_numbers(&other_key_leases), [3]);
    fixture.ack_leases(&other_key_leases).unwrap();
    fixture.broker.close_consumer(&assigned_stream, fixture.now);
    let wake_flag = fixture.register_waker(&other);
    fixture.advance_seconds(9.9);
    assert!(!wake_flag.is_set());
    fixture.advance_seconds(0.2);
    assert!(wake_flag.is_set());
    assert_eq!(get_numbers(&fixture.poll_leases(&other)), [1, 2]);
}

#[test]
fn ordered_redelivery_does_not_increment_attempts_of_later_messages() {
    let mut fixture = TestBroker::new(add_dead_letter_policy(build_ordering_config()));
    fixture.publish_messages("key", 3);
    for _ in 0..5 {
        let leases = fixture.pull_messages();
        assert_eq!(get_numbers(&leases), [1, 2, 3]);
        fixture.nack_leases(&leases);
    }
    assert_eq!(get_numbers(&fixture.pull_from(DEAD_LETTER_SUBSCRIPTION)), [1]);
    let remaining = fixture.drain_subscription();
    assert_eq!((get_numbers(&remaining), remaining[0].delivery_attempt), (vec![2, 3], 1));
}

#[test]
fn key_with_large_backlog_does_not_starve_other_keys() {
    let mut fixture = TestBroker::new(build_ordering_config());
    let stream = fixture.open_stream(2);
    fixture.publish_messages("busy", 100);
    fixture.publish_messages("quiet", 1);
    let leases = fixture.poll_leases(&stream);
    fixture.ack_leases(&leases[..1]).unwrap();
    assert_eq!(get_numbers(&fixture.poll_leases(&stream)), [101]);
}

#[derive(Debug, Clone)]
enum Action {
    Publish(&'static str, u32),
    PollStream(usize),
    Pull,
    Reopen(usize),
    Ack(Index),
    Nack(Index),
    Extend(Index),
    Wait(u8),
}

fn generate_actions() -> impl Strategy<Value = Vec<Action>> {
    let publish = (prop::sample::select(&["", "a", "b"][..]), 1..4u32);
    let action = prop_oneof![
        3 => publish.prop_map(|(key, count)| Action::Publish(key, count)),
        4 => (0..2usize).prop_map(Action::PollStream),
        1 => Just(Action::Pull),
        1 => (0..2usize).prop_map(Action::Reopen),
        4 => any::<Index>().prop_map(Action::Ack),
        3 => any::<Index>().prop_map(Action::Nack),
        1 => any::<Index>().prop_map(Action::Extend),
        1 => (0..12u8).prop_map(Action::Wait),
    ];
    prop::collection::vec(action, 0..80)
}

/// Runs `actions`, then acks all remaining messages. Returns every delivery in order.
fn run_actions(fixture: &mut TestBroker, actions: Vec<Action>) -> Vec<Lease> {
    let mut streams = [fixture.open_stream(3), fixture.open_stream(0)];
    let mut deliveries: Vec<Lease> = Vec::new();
    for action in actions {
        let select_recent = |index: Index| {
            let offset = index.index(deliveries.len().min(6));
            std::slice::from_ref(&deliveries[deliveries.len() - 1 - offset])
        };
        match action {
            Action::Publish(key, count) => fixture.publish_messages(key, count),
            Action::PollStream(stream) => deliveries.extend(fixture.poll_leases(&streams[stream])),
            Action::Pull => deliveries.extend(fixture.pull_messages()),
            Action::Reopen(stream) => {
                fixture.broker.close_consumer(&streams[stream], fixture.now);
                streams[stream] = fixture.open_stream(3);
            }
            Action::Wait(seconds) => fixture.advance_seconds(seconds.into()),
            _ if deliveries.is_empty() => {}
            Action::Ack(index) => _ = fixture.ack_leases(select_recent(index)),
            Action::Nack(index) => _ = fixture.modify_deadlines(select_recent(index), 0),
            Action::Extend(index) => _ = fixture.modify_deadlines(select_recent(index), 3),
        }
    }
    fixture.advance_seconds(30.0);
    deliveries.extend(fixture.drain_subscription());
    deliveries
}

proptest! {
    #[test]
    fn random_consumer_actions_deliver_every_message_in_key_order(
        actions in generate_actions(),
        (has_backoff, has_dead_letter_policy, is_exactly_once) in any::<(bool, bool, bool)>(),
    ) {
        let mut config = build_ordering_config();
        if has_dead_letter_policy {
            config = add_dead_letter_policy(config);
        }
        config["enableExactlyOnceDelivery"] = is_exactly_once.into();
        config["ackDeadlineSeconds"] = 10.into();
        if has_backoff {
            config["retryPolicy"] = json!({"minimumBackoff": "1s", "maximumBackoff": "2s"});
        }
        let mut fixture = TestBroker::new(config);
        let deliveries = run_actions(&mut fixture, actions);
        prop_assert_eq!(fixture.backlog_size(), 0);
        let delivered_numbers = BTreeSet::from_iter(get_numbers(&deliveries));
        prop_assert_eq!(delivered_numbers, (1..=fixture.published_count).collect());

        let dead_lettered = get_numbers(&fixture.pull_from(DEAD_LETTER_SUBSCRIPTION));
        let mut by_key: BTreeMap<&[u8], Vec<u32>> = BTreeMap::new();
        for lease in deliveries.iter().filter(|lease| !dead_lettered.contains(&get_number(lease))) {
            by_key.entry(lease.message.view().ordering_key).or_default().push(get_number(lease));
        }
        by_key.remove(&b""[..]);
        for history in by_key.values() {
            let distinct = BTreeSet::from_iter(history);
            let get_index = |number| distinct.range::<&u32, _>(..number).count();
            let indexes: Vec<_> = history.iter().map(get_index).collect();
            prop_assert_eq!((indexes[0], indexes[indexes.len() - 1]), (0, distinct.len() - 1));
            prop_assert!(indexes.windows(2).all(|pair| pair[1] <= pair[0] + 1), "{history:?}");
        }
    }
}
