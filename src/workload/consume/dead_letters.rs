//! Consumes a subscription's dead-letter topic.

use std::sync::Arc;

use super::{
    ack_batcher::AckBatcher,
    message_source::{Demand, MessageSource, SourceEvent},
    subscriber::Subscriber,
    unary_pull::UnaryPull,
};
use crate::{
    client::Client,
    clock::{Clock, Time},
    history::{CallKind, Event},
    message::DeliveryFormat,
    protocol::wire::Deliveries,
    scenario::FlowControlLimits,
};

const LIMITS: FlowControlLimits = FlowControlLimits { max_messages: 4000, max_bytes: 100 << 20 };

/// `subscription` is the full name of the subscription on the dead-letter topic. Never returns.
pub async fn consume_dead_letters(
    subscriber: Arc<Subscriber>,
    subscription: String,
    client: Client,
    clock: Clock,
) {
    let mut acks = AckBatcher::new(client.clone(), clock, &subscription, subscriber.clone());
    let mut source = UnaryPull::new(client, clock, subscriber.clone(), &subscription, LIMITS);
    loop {
        acks.flush(Time::NEVER);
        let demand = Demand { is_paused: acks.is_congested(), ..Demand::default() };
        let next_timer = source.update_calls(demand, clock.now());
        tokio::select! {
            biased;
            Some(()) = acks.complete_call() => {}
            event = source.next() => match event {
                SourceEvent::Response { deliveries, .. } if !deliveries.is_empty() => {
                    accept_dead_letters(&subscriber, &deliveries, &mut acks, clock.now());
                }
                SourceEvent::Ended { error: Some(status), .. } => {
                    subscriber.record_call_failure(clock.now(), CallKind::DeadLetterPull, &status);
                }
                _ => {}
            },
            () = clock.sleep_until(next_timer) => {}
        }
    }
}

fn accept_dead_letters(
    subscriber: &Subscriber,
    deliveries: &Deliveries,
    acks: &mut AckBatcher,
    now: Time,
) {
    let identify =
        |delivery| subscriber.context.identify_message(&delivery, DeliveryFormat::KeyOptional);
    let messages: Vec<_> = deliveries.iter().map(identify).collect();
    subscriber.record_event(now, &Event::DeadLetter { messages: messages.as_slice().into() });
    messages.iter().for_each(|message| acks.ack_untracked(message.ack_id, now));
}
