//! Tests that the broker releases the buffers of Publish requests.

use bytes::Bytes;

use super::*;

const BATCH_COUNT: usize = 100;
const BATCH_SIZE: usize = 20;
const MESSAGE_BYTES: usize = 50_000;

/// Returns a second reference to the request's buffer.
fn publish_batch(fixture: &mut TestBroker) -> Bytes {
    let mut writer = PublishWriter::new(TOPIC, 0);
    for index in 0..BATCH_SIZE {
        writer.append_message(&[&vec![index as u8; MESSAGE_BYTES]], &[("a", "1")], "");
    }
    let request = Bytes::copy_from_slice(writer.finish().message());
    fixture.broker.handle_call(Method::PUBLISH, request.clone(), fixture.now).unwrap();
    request
}

fn ack_all_but_first_of_each_batch(fixture: &mut TestBroker) {
    while let mut leases = fixture.pull_messages()
        && !leases.is_empty()
    {
        leases.retain(|lease| lease.message.view().data[0] != 0);
        fixture.ack_leases(&leases).unwrap();
    }
}

fn count_retained_buffers(requests: &[Bytes]) -> usize {
    requests.iter().filter(|request| !request.is_unique()).count()
}

#[test]
fn one_unacked_message_does_not_retain_its_whole_request() {
    for batches_per_pull in [1, BATCH_COUNT] {
        let mut fixture = TestBroker::new(json!({}));
        let mut requests = Vec::new();
        while requests.len() < BATCH_COUNT {
            requests.extend((0..batches_per_pull).map(|_| publish_batch(&mut fixture)));
            ack_all_but_first_of_each_batch(&mut fixture);
        }
        // The backlog equals 5 requests; the limit is 4 times that, plus 4 MiB.
        assert!(count_retained_buffers(&requests) <= 24);

        fixture.advance_seconds(11.0);
        let redelivered = fixture.drain_subscription();
        assert_eq!(redelivered.len(), BATCH_COUNT);
        assert!(redelivered.iter().all(|lease| lease.message.view().data == [0; MESSAGE_BYTES]));
        drop(redelivered);
        assert_eq!(count_retained_buffers(&requests), 0);
    }
}

#[test]
fn messages_of_an_unacked_request_are_not_copied() {
    let mut fixture = TestBroker::new(json!({}));
    let requests: Vec<_> = (0..10).map(|_| publish_batch(&mut fixture)).collect();
    assert_eq!(count_retained_buffers(&requests), 10);
    let request = json!({"subscription": SUBSCRIPTION});
    fixture.call_method(Method::DELETE_SUBSCRIPTION, request).unwrap();
    assert_eq!(count_retained_buffers(&requests), 0);
}
