//! Tests leases, retries, dead letters, retention and push backoff.

use http::StatusCode;

use super::*;
use crate::protocol::{AckFailure, Code};

#[test]
fn lease_expires_at_ack_deadline_or_extended_deadline() {
    let mut fixture = TestBroker::new(json!({}));
    fixture.publish_messages("", 3);
    let leases = fixture.pull_messages();
    fixture.advance_seconds(9.0);
    fixture.ack_leases(&leases[..1]).unwrap();
    fixture.modify_deadlines(&leases[2..], 5).unwrap();
    assert_eq!(get_numbers(&fixture.pull_messages()), NO_MESSAGES);
    fixture.advance_seconds(1.0);
    assert_eq!(get_numbers(&fixture.drain_subscription()), [2]);
    fixture.advance_seconds(4.0);
    assert_eq!(get_numbers(&fixture.drain_subscription()), [3]);
    assert_eq!(fixture.backlog_size(), 0);
}

#[test]
fn late_ack_does_not_ack_later_message_in_same_slot() {
    let mut fixture = TestBroker::new(json!({}));
    fixture.publish_messages("", 1);
    let expired = fixture.pull_messages();
    fixture.advance_seconds(11.0);
    fixture.ack_leases(&expired).unwrap();
    fixture.publish_messages("", 1);
    assert_eq!(get_numbers(&fixture.pull_messages()), [2]);
    fixture.ack_leases(&expired).unwrap();
    assert_eq!(fixture.backlog_size(), 1);
}

#[test]
fn backoff_doubles_up_to_its_maximum() {
    let retry = json!({"minimumBackoff": "1s", "maximumBackoff": "3s"});
    let mut fixture = TestBroker::new(json!({"retryPolicy": retry}));
    fixture.publish_messages("", 1);
    for backoff in [1.0, 2.0, 3.0, 3.0] {
        let leases = fixture.pull_messages();
        assert_eq!(get_numbers(&leases), [1]);
        fixture.nack_leases(&leases);
        fixture.advance_seconds(backoff - 0.25);
        assert_eq!(get_numbers(&fixture.pull_messages()), NO_MESSAGES);
        fixture.advance_seconds(0.25);
    }
    assert_eq!(get_numbers(&fixture.pull_messages()), [1]);
}

#[test]
fn lease_expiry_dead_letters_message_without_further_requests() {
    let mut fixture = TestBroker::new(add_dead_letter_policy(json!({})));
    fixture.publish_messages("", 1);
    for attempt in 1..=5 {
        assert_eq!(get_numbers(&fixture.pull_from(DEAD_LETTER_SUBSCRIPTION)), NO_MESSAGES);
        assert_eq!(fixture.pull_messages()[0].delivery_attempt, attempt);
        fixture.advance_seconds(10.0);
    }
    let dead_letter = fixture.pull_from(DEAD_LETTER_SUBSCRIPTION)[0].message.decode();
    assert_eq!(dead_letter.attributes["CloudPubSubDeadLetterSourceDeliveryCount"], "5");
    assert_eq!(fixture.backlog_size(), 0);
}

#[test]
fn message_stays_in_backlog_when_dead_letter_topic_is_deleted() {
    let mut fixture = TestBroker::new(add_dead_letter_policy(json!({})));
    fixture.call_method(Method::DELETE_TOPIC, json!({"topic": DEAD_LETTER_TOPIC})).unwrap();
    fixture.publish_messages("", 1);
    for _ in 0..12 {
        let leases = fixture.pull_messages();
        fixture.nack_leases(&leases);
    }
    assert_eq!(get_numbers(&fixture.drain_subscription()), [1]);
}

#[test]
fn exactly_once_accepts_duplicate_ack_and_rejects_expired_ack_id() {
    let mut fixture = TestBroker::new(build_exactly_once_config());
    fixture.publish_messages("", 1);
    let stale = fixture.pull_messages();
    fixture.advance_seconds(10.0);
    let fresh = fixture.drain_subscription();
    fixture.ack_leases(&fresh).unwrap();
    let status = fixture.ack_leases(&stale).unwrap_err();
    assert_eq!(status.find_ack_failure(&stale[0].ack_id.encode()), Some(AckFailure::Permanent));
}

#[test]
fn stream_at_flow_control_limit_is_woken_only_after_an_ack() {
    let mut fixture = TestBroker::new(json!({}));
    let stream = fixture.open_stream(2);
    fixture.publish_messages("", 3);
    let leases = fixture.poll_leases(&stream);
    let wake_flag = fixture.register_waker(&stream);
    fixture.publish_messages("", 1);
    assert!(!wake_flag.is_set());
    fixture.ack_leases(&leases[..1]).unwrap();
    assert!(wake_flag.is_set());
    assert_eq!(get_numbers(&fixture.poll_leases(&stream)), [3]);
}

#[test]
fn closing_a_woken_stream_wakes_the_next_stream() {
    let mut fixture = TestBroker::new(json!({}));
    let [first, second] = [fixture.open_stream(0), fixture.open_stream(0)];
    let wake_flag = [fixture.register_waker(&first), fixture.register_waker(&second)];
    fixture.publish_messages("", 1);
    assert_eq!(wake_flag.each_ref().map(|wake_flag| wake_flag.is_set()), [true, false]);
    fixture.broker.close_consumer(&first, fixture.now);
    assert!(wake_flag[1].is_set());
}

#[test]
fn retention_removes_messages_and_leaves_no_timer() {
    let mut fixture =
        TestBroker::new(json!({"messageRetentionDuration": "600s", "enableMessageOrdering": true}));
    fixture.publish_messages("key", 2);
    fixture.advance_seconds(300.0);
    fixture.publish_messages("key", 1);
    fixture.advance_seconds(300.0);
    assert_eq!(get_numbers(&fixture.pull_messages()), [3]);
    fixture.advance_seconds(300.0);
    assert_eq!((fixture.backlog_size(), fixture.broker.next_timer()), (0, None));
}

#[test]
fn snapshot_expires_seven_days_after_its_oldest_message() {
    let mut fixture = TestBroker::new(json!({}));
    let name = "projects/p/snapshots/before";
    let day = 86_400.0;
    fixture.publish_messages("", 1);
    fixture.advance_seconds(6.0 * day);
    fixture
        .call_method(Method::CREATE_SNAPSHOT, json!({"name": name, "subscription": SUBSCRIPTION}))
        .unwrap();
    fixture.advance_seconds(day - 60.0);
    let second_snapshot =
        json!({"name": "projects/p/snapshots/later", "subscription": SUBSCRIPTION});
    assert_eq!(
        fixture.call_method(Method::CREATE_SNAPSHOT, second_snapshot).unwrap_err().code,
        Code::FailedPrecondition
    );
    fixture.advance_seconds(60.0);
    let result = fixture.call_method(Method::GET_SNAPSHOT, json!({"snapshot": name}));
    assert_eq!(result.unwrap_err().code, Code::NotFound);
}

#[test]
fn one_push_failure_delays_one_message_and_five_pause_the_subscription() {
    let mut fixture = TestBroker::new(build_push_config());
    let push_consumer = fixture.broker.take_new_push_consumers().remove(0).consumer;
    let fail_pushes = |fixture: &mut TestBroker, count| {
        fixture.publish_messages("", count);
        for lease in fixture.poll_leases(&push_consumer) {
            fixture.broker.handle_push_response(
                &push_consumer,
                lease.ack_id,
                Some(StatusCode::BAD_GATEWAY),
                fixture.now,
            );
        }
        fixture.publish_messages("", 1);
    };
    fail_pushes(&mut fixture, 1);
    assert_eq!(get_numbers(&fixture.poll_leases(&push_consumer)), [2]);
    fail_pushes(&mut fixture, 4);
    let wake_flag = fixture.register_waker(&push_consumer);
    fixture.advance_seconds(0.11);
    assert!(wake_flag.is_set());
    assert_eq!(get_numbers(&fixture.poll_leases(&push_consumer)), [7, 1, 3, 4, 5, 6]);
}

#[test]
fn validation_error_names_field_value_and_limit() {
    let mut fixture = TestBroker::new(json!({}));
    let config =
        json!({"name": "projects/p/subscriptions/new", "topic": TOPIC, "ackDeadlineSeconds": 601});
    let status = fixture.call_method(Method::CREATE_SUBSCRIPTION, config).unwrap_err();
    assert_eq!(status.message, "ack_deadline_seconds is 601s; it must be from 10s to 600s");
    let status = fixture.try_publish(&"k".repeat(1025), 1).unwrap_err();
    assert_eq!(status.message, "ordering_key has 1025 bytes; the limit is 1024");
}
