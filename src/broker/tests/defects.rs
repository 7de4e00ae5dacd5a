//! Tests which messages and requests each defect affects.

use strum::VariantArray;

use super::{Defect::*, *};
use crate::{
    broker::{push::PushTarget, rpc::build_push_request, service::response::Response},
    client::Transport,
    protocol::{Code, push},
    server::ResponseMessage,
};

fn encode_pull_response(leases: &[Lease], transport: Transport, defects: &DefectSet) -> Vec<u8> {
    let mut encoded = Vec::new();
    Response::from_leases(leases.to_vec(), None, transport, defects).encode_into(&mut encoded);
    encoded
}

/// Publishes 2,500 messages with one ordering key, and returns every delivery.
fn publish_and_drain(defect: Defect, config: Value) -> Vec<Lease> {
    let mut fixture = TestBroker::with_defects(&[defect], config);
    fixture.publish_messages("key", 2500);
    fixture.drain_subscription()
}

/// Returns the numbers of the messages that were not delivered exactly `expected_count` times.
fn find_count_mismatches(leases: &[Lease], expected_count: usize) -> Vec<u32> {
    let mut counts = [0; 2501];
    leases.iter().for_each(|lease| counts[get_number(lease) as usize] += 1);
    (1..=2500).filter(|&number| counts[number as usize] != expected_count).collect()
}

#[test]
fn loss_and_duplicate_defects_affect_expected_messages() {
    for (defect, config) in [
        (Lose, json!({})),
        (DeadLetterUndelivered, add_dead_letter_policy(json!({}))),
        (ResendAcked, build_exactly_once_config()),
        (ResendLeased, build_exactly_once_config()),
    ] {
        assert_eq!(
            find_count_mismatches(&publish_and_drain(defect, config), 1),
            [1000, 2000],
            "{defect:?}"
        );
    }
    assert_eq!(
        find_count_mismatches(&publish_and_drain(LeakFilter, json!({"filter": "attributes:x"})), 0),
        [1000, 2000]
    );
    assert_eq!(find_count_mismatches(&publish_and_drain(Duplicates, json!({})), 1).len(), 25);
}

#[test]
fn defect_has_no_effect_on_subscription_without_its_feature() {
    for defect in [LoseOnPush, ReorderOnPush, DeadLetterUndelivered, ResendAcked, ResendLeased] {
        assert!(
            get_numbers(&publish_and_drain(defect, build_ordering_config()))
                .into_iter()
                .eq(1..=2500),
            "{defect:?}"
        );
    }
    assert_eq!(
        find_count_mismatches(&publish_and_drain(Duplicates, build_exactly_once_config()), 1),
        NO_MESSAGES
    );
}

#[test]
fn every_thousandth_is_altered() {
    for defect in [Corrupt, CorruptFirstByte, DropAttribute, WrongKey] {
        let is_altered = |&(expected, ref lease): &(u32, Lease)| {
            let view = lease.message.view();
            (get_number(lease), view.attributes.count(), view.ordering_key) != (expected, 2, b"key")
        };
        let altered =
            (1..).zip(publish_and_drain(defect, build_ordering_config())).filter(is_altered);
        assert_eq!(Vec::from_iter(altered.map(|(number, _)| number)), [1000, 2000], "{defect:?}");
    }
}

#[test]
fn reorder_swaps_two_messages_and_delivers_last_message_after_delay() {
    let mut fixture = TestBroker::with_defects(&[Reorder], build_ordering_config());
    fixture.publish_messages("key", 2000);
    assert_eq!(get_numbers(&fixture.drain_subscription())[998..1002], [999, 1001, 1000, 1002]);
    fixture.advance_seconds(2.0);
    assert_eq!(get_numbers(&fixture.drain_subscription()), [2000]);
}

#[test]
fn skip_cascade_omits_successor_from_redelivery_until_its_lease_expires() {
    let mut fixture = TestBroker::with_defects(&[SkipOrderedRedelivery], build_ordering_config());
    let stream = fixture.open_stream(0);
    fixture.publish_messages("key", 4);
    let first = fixture.poll_leases(&stream);
    fixture.nack_leases(&first[..1]);
    let second = fixture.poll_leases(&stream);
    assert_eq!(get_numbers(&second), [1, 3, 4]);
    fixture.ack_leases(&second).unwrap();
    fixture.advance_seconds(10.0);
    assert_eq!(get_numbers(&fixture.drain_subscription()), [2]);
}

#[test]
fn rewind_redelivers_rest_of_key_in_order() {
    let mut fixture = TestBroker::with_defects(&[RedeliverKey], build_ordering_config());
    fixture.publish_messages("key", 50);
    fixture.drain_subscription();
    fixture.publish_messages("key", 52);
    assert_eq!(get_numbers(&fixture.drain_subscription())[49..], [100, 101, 102, 100, 101, 102]);
}

#[test]
fn every_tenth_nack_or_lease_expiry_loses_its_message() {
    for (defect, seconds) in [(LoseNacked, 0), (LoseExpired, 1)] {
        let mut fixture = TestBroker::with_defects(&[defect], json!({}));
        fixture.publish_messages("", 11);
        let leases = fixture.pull_messages();
        fixture.modify_deadlines(&leases, seconds).unwrap();
        fixture.advance_seconds(1.0);
        assert_eq!(get_numbers(&fixture.drain_subscription()), [1, 2, 3, 4, 5, 6, 7, 8, 9, 11]);
    }
}

#[test]
fn lose_after_reconnect_discards_three_messages_of_second_stream() {
    let mut fixture = TestBroker::with_defects(&[LoseAfterReconnect], json!({}));
    let streams = [fixture.open_stream(1), fixture.open_stream(1)];
    fixture.publish_messages("", 5);
    assert_eq!(streams.map(|stream| get_numbers(&fixture.poll_leases(&stream))), [[1], [5]]);
}

#[test]
fn dead_letter_defects_change_attempt_count_and_forwarding() {
    // Expected: deliveries of the nacked message, dead-lettered messages, and final backlog size.
    for (defect, expected) in [
        (NeverDeadLetter, (20, 0, 2)),
        (DropDeadLetter, (5, 0, 0)),
        (DeadLetterLate, (7, 1, 0)),
        (BlockKeyAfterDeadLetter, (5, 1, 2)),
    ] {
        let mut fixture =
            TestBroker::with_defects(&[defect], add_dead_letter_policy(build_ordering_config()));
        fixture.publish_messages("key", 2);
        let mut attempt_count = 0;
        while attempt_count < 20
            && let leases = fixture.pull_messages()
            && !leases.is_empty()
        {
            let is_poison = get_number(&leases[0]) == 1;
            attempt_count += usize::from(is_poison);
            if is_poison {
                fixture.nack_leases(&leases)
            } else {
                fixture.ack_leases(&leases).unwrap()
            }
        }
        assert_eq!(
            (
                attempt_count,
                fixture.pull_from(DEAD_LETTER_SUBSCRIPTION).len(),
                fixture.backlog_size()
            ),
            expected,
            "{defect:?}"
        );
    }
}

#[test]
fn publish_with_injected_error_is_stored() {
    for (defect, code, period) in
        [(StoreRejected, Code::InvalidArgument, 100), (AmbiguousPublish, Code::Unavailable, 50)]
    {
        let mut fixture = TestBroker::with_defects(&[defect], json!({}));
        let failed = (1..=200).filter_map(|n| Some((n, fixture.try_publish("", 1).err()?.code)));
        assert!(failed.eq((period..=200).step_by(period).map(|n| (n, code))));
        assert_eq!(fixture.backlog_size(), 200);
    }
}

#[test]
fn cross_topic_routes_every_thousandth_message_to_next_topic() {
    let mut fixture = TestBroker::with_defects(&[CrossTopic], json!({}));
    fixture.publish_messages("", 2500);
    assert_eq!(get_numbers(&fixture.pull_from(DEAD_LETTER_SUBSCRIPTION)), [1000, 2000]);
}

#[test]
fn stall_lasts_eight_seconds_and_throttle_limits_rate() {
    let mut fixture = TestBroker::with_defects(&[StallOnce], json!({}));
    fixture.publish_messages("", 1);
    for (seconds, expected) in [(1.0, 0), (7.9, 0), (0.2, 1)] {
        fixture.advance_seconds(seconds);
        assert_eq!(fixture.drain_subscription().len(), expected);
    }
    let mut fixture = TestBroker::with_defects(&[Throttle], json!({}));
    fixture.publish_messages("", 6000);
    fixture.drain_subscription();
    let delivery_counts = (0..200).map(|_| {
        fixture.advance_seconds(0.005);
        fixture.drain_subscription().len()
    });
    assert_eq!(delivery_counts.sum::<usize>(), 5000);
}

#[test]
fn ignored_ack_requests_return_ok_and_their_messages_are_redelivered() {
    for (defect, expected) in [(DropAcks, vec![10, 20]), (IgnoreAcks, Vec::from_iter(1..=25))] {
        for config in [json!({}), build_exactly_once_config()] {
            let mut fixture = TestBroker::with_defects(&[defect], config);
            fixture.publish_messages("", 25);
            let leases = fixture.pull_messages();
            // ModifyAckDeadline requests are neither counted nor ignored.
            fixture.modify_deadlines(&leases, 1).unwrap();
            leases.chunks(1).for_each(|lease| fixture.ack_leases(lease).unwrap());
            fixture.advance_seconds(1.0);
            assert_eq!(get_numbers(&fixture.pull_messages()), expected, "{defect:?}");
        }
    }
}

#[test]
fn ignore_ordering_splits_a_key_across_streams_and_reports_ordering_as_enabled() {
    let mut fixture = TestBroker::with_defects(&[IgnoreOrdering], build_ordering_config());
    let streams = [fixture.open_stream(1), fixture.open_stream(1)];
    fixture.publish_messages("key", 2);
    assert_eq!(get_numbers(&fixture.poll_leases(&streams[0])), [1]);
    let Poll::Ready(Ok(batch)) = fixture.broker.poll_batch(&streams[1], Waker::noop(), fixture.now)
    else {
        panic!("the second stream received no message");
    };
    assert_eq!(get_numbers(&batch.leases), [2]);
    assert!(batch.properties.message_ordering_enabled);
    assert!(fixture.broker.subscriptions[SUBSCRIPTION].config.enable_message_ordering);
}

#[test]
fn short_publish_response_omits_the_last_id_of_every_tenth_request() {
    let mut fixture = TestBroker::with_defects(&[ShortPublishResponse], json!({}));
    let request = PublishRequest {
        topic: TOPIC.into(),
        messages: vec![PubsubMessage { data: "x".into(), ..Default::default() }; 2],
    };
    for request_number in 1..=20 {
        let ids =
            fixture.broker.publish_messages(request.encode_to_vec().into(), fixture.now).unwrap();
        let id_count = if request_number % 10 == 0 { 1 } else { 2 };
        let first_id = 2 * request_number - 1;
        assert_eq!(ids, first_id..first_id + id_count);
    }
    assert_eq!(fixture.backlog_size(), 40);
}

#[test]
fn wrong_message_id_changes_every_thousandth_id() {
    let mut leases = publish_and_drain(WrongMessageId, json!({}));
    leases.retain(|lease| lease.message.id != u64::from(get_number(lease)));
    assert_eq!(get_numbers(&leases), [1000, 2000]);
}

#[test]
fn omit_publish_time_affects_every_thousandth_pulled_message() {
    let leases = publish_and_drain(OmitPublishTime, json!({}));
    let defects = DefectSet::from_iter([OmitPublishTime]);
    for transport in [Transport::Grpc, Transport::Rest] {
        let encoded = encode_pull_response(&leases, transport, &defects);
        let response = PullResponse::decode(&*encoded).unwrap();
        assert_eq!(response.received_messages.len(), 2500);
        let messages = response.received_messages.into_iter().filter_map(|entry| entry.message);
        let without_time = messages.filter(|message| message.publish_time.is_none());
        assert_eq!(
            Vec::from_iter(without_time.map(|message| message.message_id)),
            ["1000", "2000"]
        );
    }
}

#[test]
fn omit_publish_time_affects_every_thousandth_pushed_message() {
    let leases = publish_and_drain(OmitPublishTime, json!({}));
    let defects = DefectSet::from_iter([OmitPublishTime]);
    for no_wrapper in [None, Some(push_config::NoWrapper { write_metadata: true })] {
        let target = PushTarget { url: Default::default(), no_wrapper, token: None };
        let mut without_time = leases.clone();
        without_time.retain(|lease| {
            let request = build_push_request(&target, SUBSCRIPTION, lease, &defects);
            let pushed = match no_wrapper {
                Some(_) => {
                    push::PushMessage::from_unwrapped(request.headers(), request.body().clone())
                }
                None => push::PushMessage::from_envelope(request.body()).unwrap(),
            };
            !pushed.delivery().has_publish_time
        });
        assert_eq!(get_numbers(&without_time), [1000, 2000]);
    }
}

#[test]
fn invalid_utf8_affects_every_thousandth_message_over_grpc_only() {
    let mut leases = publish_and_drain(InvalidUtf8, json!({}));
    let defects = DefectSet::from_iter([InvalidUtf8]);
    let rest_response = encode_pull_response(&leases, Transport::Rest, &defects);
    PullResponse::decode(&*rest_response).unwrap();
    leases.retain(|lease| {
        let lease = std::slice::from_ref(lease);
        let encoded = encode_pull_response(lease, Transport::Grpc, &defects);
        PullResponse::decode(&*encoded).is_err_and(|error| error.to_string().contains("UTF-8"))
    });
    assert_eq!(get_numbers(&leases), [1000, 2000]);
}

#[test]
fn delivery_attempt_is_omitted_or_decreases() {
    for (defect, expected) in
        [(OmitDeliveryAttempt, [0; 5]), (DecreaseDeliveryAttempt, [5, 4, 3, 2, 1])]
    {
        let mut fixture = TestBroker::with_defects(&[defect], add_dead_letter_policy(json!({})));
        fixture.publish_messages("", 1);
        for expected_attempt in expected {
            let leases = fixture.pull_messages();
            assert_eq!(leases[0].delivery_attempt, expected_attempt, "{defect:?}");
            fixture.nack_leases(&leases);
        }
        assert_eq!(get_numbers(&fixture.pull_from(DEAD_LETTER_SUBSCRIPTION)), [1]);
    }
}

#[test]
fn hold_until_modack_leases_streamed_messages_for_ten_minutes_or_until_a_modack() {
    let mut fixture = TestBroker::with_defects(&[HoldUntilModack], json!({}));
    let stream = fixture.open_stream(0);
    fixture.publish_messages("", 3);
    let leases = fixture.poll_leases(&stream);
    fixture.publish_messages("", 1);
    assert_eq!(get_numbers(&fixture.pull_messages()), [4]);
    fixture.advance_seconds(60.0);
    assert_eq!(get_numbers(&fixture.drain_subscription()), [4]);
    fixture.ack_leases(&leases[..1]).unwrap();
    fixture.modify_deadlines(&leases[1..2], 5).unwrap();
    for (seconds, expected) in [(4.0, &[][..]), (1.0, &[2]), (534.0, &[]), (1.0, &[3])] {
        fixture.advance_seconds(seconds);
        assert_eq!(get_numbers(&fixture.drain_subscription()), expected);
    }
}

#[test]
fn hold_until_modack_restores_ordinary_deadlines_when_the_stream_ends() {
    let mut fixture = TestBroker::with_defects(&[HoldUntilModack], json!({}));
    let [closing_stream, open_stream] = [fixture.open_stream(0), fixture.open_stream(0)];
    fixture.publish_messages("", 1);
    fixture.poll_leases(&open_stream);
    fixture.publish_messages("", 2);
    let leases = fixture.poll_leases(&closing_stream);
    fixture.modify_deadlines(&leases[1..], 100).unwrap();
    fixture.advance_seconds(20.0);
    fixture.publish_messages("", 1);
    fixture.poll_leases(&closing_stream);
    fixture.advance_seconds(4.0);
    fixture.broker.close_consumer(&closing_stream, fixture.now);
    for (seconds, expected) in [(0.0, &[2][..]), (5.0, &[]), (1.0, &[4]), (70.0, &[3])] {
        fixture.advance_seconds(seconds);
        assert_eq!(get_numbers(&fixture.drain_subscription()), expected);
    }
}

#[test]
fn every_defect_has_its_own_bit_and_a_row_in_the_docs() {
    let docs = include_str!("../../../docs/reference-broker.md");
    let all_defects = Defect::VARIANTS;
    for &defect in all_defects {
        let set = DefectSet::from_iter([defect]);
        assert!(all_defects.iter().all(|&other| set.contains(other) == (other == defect)));
        assert!(docs.contains(&format!("| `{defect}` |")), "{defect:?}");
    }
}
