//! Tests that no wakeup is lost, with consumers that poll only when their waker is called.

use http::StatusCode;
use proptest::{collection::vec, prelude::*, sample::Index};

use super::*;

struct WaitingConsumer {
    consumer: ConsumerHandle,
    wake_flag: Arc<WakeFlag>,
}

#[derive(Debug, Clone)]
enum Event {
    Publish(&'static str, u32),
    Respond { lease_index: Index, is_ack: bool },
    Wait(f64),
}

fn generate_events() -> impl Strategy<Value = Vec<Event>> {
    // A count of 110 exceeds both the initial push window and `MAX_LEASES_PER_KEY`.
    let publish =
        (prop::sample::select(&["", "a", "b"][..]), prop::sample::select(&[1, 2, 110][..]));
    let event = prop_oneof![
        2 => publish.prop_map(|(key, count)| Event::Publish(key, count)),
        8 => any::<(Index, bool)>()
            .prop_map(|(lease_index, is_ack)| Event::Respond { lease_index, is_ack }),
        1 => prop::sample::select(&[0.2, 11.0][..]).prop_map(Event::Wait),
    ];
    vec(event, 0..40)
}

fn poll_woken_consumers(
    fixture: &mut TestBroker,
    waiting: &[WaitingConsumer],
    outstanding: &mut Vec<Lease>,
) {
    while let Some(WaitingConsumer { consumer, wake_flag }) =
        waiting.iter().find(|entry| entry.wake_flag.is_set())
    {
        wake_flag.0.store(false, Relaxed);
        let waker = Waker::from(Arc::clone(wake_flag));
        while let Poll::Ready(batch) = fixture.broker.poll_batch(consumer, &waker, fixture.now) {
            outstanding.extend(batch.unwrap().leases);
        }
    }
}

proptest! {
    #[test]
    fn consumer_is_woken_whenever_it_can_receive_a_message(
        events in generate_events(),
        is_push: bool,
    ) {
        let mut config = if is_push { build_push_config() } else { json!({}) };
        config["enableMessageOrdering"] = true.into();
        let mut fixture = TestBroker::new(config);
        let consumers = match fixture.broker.take_new_push_consumers().pop() {
            Some(push_consumer) => vec![push_consumer.consumer],
            None => vec![fixture.open_stream(2), fixture.open_stream(5), fixture.open_stream(150)],
        };
        let register =
            |consumer| WaitingConsumer { wake_flag: fixture.register_waker(&consumer), consumer };
        let waiting = Vec::from_iter(consumers.into_iter().map(register));

        let mut outstanding = Vec::<Lease>::new();
        for event in events {
            match event {
                Event::Publish(key, count) => fixture.publish_messages(key, count),
                Event::Wait(seconds) => fixture.advance_seconds(seconds),
                Event::Respond { .. } if outstanding.is_empty() => {}
                Event::Respond { lease_index, is_ack } => {
                    let lease = outstanding.swap_remove(lease_index.index(outstanding.len()));
                    if is_push {
                        let status = if is_ack { StatusCode::OK } else { StatusCode::BAD_GATEWAY };
                        let consumer = &waiting[0].consumer;
                        let TestBroker { broker, now, .. } = &mut fixture;
                        broker.handle_push_response(consumer, lease.ack_id, Some(status), *now);
                    } else if is_ack {
                        fixture.ack_leases(&[lease]).unwrap();
                    } else {
                        fixture.nack_leases(&[lease]);
                    }
                }
            }
            poll_woken_consumers(&mut fixture, &waiting, &mut outstanding);
            for WaitingConsumer { consumer, wake_flag } in &waiting {
                let waker = Waker::from(Arc::clone(wake_flag));
                prop_assert!(fixture.broker.poll_batch(consumer, &waker, fixture.now).is_pending());
            }
        }
    }
}
