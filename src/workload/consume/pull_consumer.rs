//! One consumer client that uses Pull or StreamingPull.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    ack_batcher::AckBatcher,
    handler_pool::HandlerPool,
    message_source::{Call, Demand, MessageSource, SourceEvent},
    streaming_pull::{STREAM_CLOSE_TIMEOUT, StreamingPull},
    subscriber::Subscriber,
    unary_pull::UnaryPull,
};
use crate::{
    client::Client,
    clock::{Clock, PreciseTimer, Time},
    fault::ActiveFaults,
    history::{CallKind, Channel, DeliveryContext, Event},
    message::DeliveryFormat,
    protocol::wire::Deliveries,
    scenario::{Delivery, FlowControlLimits},
};

/// A stream is read this far beyond its flow-control limits, so that an excess can be observed.
const MAX_EXCESS: FlowControlLimits =
    FlowControlLimits { max_messages: 20_000, max_bytes: 256 << 20 };

pub struct PullConsumer {
    subscriber: Arc<Subscriber>,
    client: Client,
    clock: Clock,
    handlers: HandlerPool<Box<[u8]>>,
    acks: AckBatcher,
    /// The current stream, and a lower bound on when the target sent its last response.
    stream_send_bound: Option<(Channel, Time)>,
}

impl PullConsumer {
    pub fn new(
        subscriber: Arc<Subscriber>,
        client_index: usize,
        client: Client,
        clock: Clock,
    ) -> Self {
        Self {
            handlers: HandlerPool::new(subscriber.clone(), client_index, 1),
            acks: AckBatcher::new(client.clone(), clock, &subscriber.name, subscriber.clone()),
            subscriber,
            client,
            clock,
            stream_send_bound: None,
        }
    }

    pub async fn run(self, faults: watch::Receiver<ActiveFaults>, stop_token: CancellationToken) {
        let client = self.client.clone();
        let subscriber = self.subscriber.clone();
        let plan = &subscriber.context.plan;
        if plan.delivery == Delivery::Pull {
            let source = UnaryPull::new(
                client,
                self.clock,
                subscriber.clone(),
                &subscriber.name,
                plan.flow_control_limits(),
            );
            self.consume_source(source, faults, stop_token).await;
        } else {
            let source = StreamingPull::new(client, self.clock, subscriber);
            self.consume_source(source, faults, stop_token).await;
        }
    }

    async fn consume_source(
        mut self,
        mut source: impl MessageSource,
        mut fault_changes: watch::Receiver<ActiveFaults>,
        stop_token: CancellationToken,
    ) {
        let mut timer = PreciseTimer::new(self.clock);
        let mut stopped = std::pin::pin!(stop_token.cancelled());
        let mut faults = *fault_changes.borrow_and_update();
        loop {
            let now = self.clock.now();
            if self.handlers.next_timer() <= now {
                self.handlers.run_timers(now, &mut self.acks);
            }
            self.acks.flush(now);
            let demand = Demand {
                is_paused: faults.is_paused,
                held_count: self.handlers.held_count(),
                held_bytes: self.handlers.held_bytes(),
            };
            let next_timer = source
                .update_calls(demand, now)
                .min(self.handlers.next_timer())
                .min(self.acks.next_timer());
            let is_overloaded = self.is_overloaded();
            if is_overloaded {
                self.subscriber.record_event(now, &Event::ReadPaused);
            }
            tokio::select! {
                biased;
                () = &mut stopped => break,
                Ok(()) = fault_changes.changed() => {
                    let previous = std::mem::replace(&mut faults, *fault_changes.borrow_and_update());
                    if faults.crash_count != previous.crash_count {
                        self.handlers.discard_jobs(self.clock.now());
                    }
                    if faults.reopen_count != previous.reopen_count {
                        source.close_stream(self.clock.now());
                    }
                }
                Some(()) = self.acks.complete_call() => {}
                event = source.next(), if !is_overloaded => self.handle_source_event(event),
                () = timer.sleep_until(next_timer) => {}
            }
        }
        source.close_stream(self.clock.now());
        let wait_for_stream_end = async move {
            while source.is_open() {
                source.next().await;
            }
        };
        let _ = tokio::join!(
            self.acks.complete_acks(),
            tokio::time::timeout(STREAM_CLOSE_TIMEOUT, wait_for_stream_end)
        );
    }

    fn is_overloaded(&self) -> bool {
        let limits = self.subscriber.context.plan.flow_control_limits();
        self.handlers.held_count().saturating_sub(limits.max_messages) >= MAX_EXCESS.max_messages
            || self.handlers.held_bytes().saturating_sub(limits.max_bytes) >= MAX_EXCESS.max_bytes
            || self.acks.is_congested()
    }

    fn handle_source_event(&mut self, event: SourceEvent) {
        let now = self.clock.now();
        match event {
            SourceEvent::StreamOpened(channel) => {
                self.subscriber.record_event(now, &Event::StreamOpened { channel })
            }
            SourceEvent::Response { deliveries, .. } if deliveries.is_empty() => {}
            SourceEvent::Response { call: Call { channel, opened_at }, deliveries, is_closing } => {
                let earliest_send_time = match self.stream_send_bound {
                    Some((previous_channel, bound)) if previous_channel == channel => bound,
                    _ => opened_at,
                };
                self.accept_response(
                    &deliveries,
                    DeliveryContext { channel, earliest_send_time, received_at: now, is_closing },
                );
            }
            SourceEvent::Ended { call: Call { channel, opened_at }, error, is_broken } => {
                self.subscriber
                    .record_event(now, &Event::CallEnded { channel, opened_at, is_broken });
                if let Some(status) = error {
                    let call =
                        if channel.is_stream() { CallKind::StreamingPull } else { CallKind::Pull };
                    self.subscriber.record_call_failure(now, call, &status);
                }
            }
        }
    }

    fn accept_response(&mut self, deliveries: &Deliveries, mut context: DeliveryContext) {
        let subscription = &*self.subscriber.context;
        let mut messages = Vec::with_capacity(deliveries.len());
        // `for_each` lets the compiler flatten the nested iterators.
        deliveries.iter().for_each(|delivery| {
            let message = subscription.identify_message(&delivery, DeliveryFormat::Complete);
            if let Some(identified) = &message.delivery {
                context.earliest_send_time =
                    context.earliest_send_time.max(identified.earliest_publish_time());
            }
            messages.push(message);
        });
        self.stream_send_bound = Some((context.channel, context.earliest_send_time));
        self.handlers.accept_batch(&messages, context, &mut self.acks);
    }
}
