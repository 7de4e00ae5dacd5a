//! What the clients of a simulated run observed, taken from its history and not from its checks.

use std::{collections::BTreeMap, io, sync::Arc};

use parking_lot::Mutex;

use crate::{
    clock::{Interval, Time},
    history::{
        AckOperation, AckOutcome, Channel, Event, FaultKind, HandlerAction, HistoryWriter, Origin,
        PublishOutcome, RunHeader,
    },
    message::{MessageIdentity, PublisherClientId, PublisherRegistry},
};

#[derive(Default)]
pub struct Observations {
    /// The messages whose publish returned OK, by message id.
    pub confirmed: BTreeMap<u64, MessageIdentity>,
    pub publishing_shards: BTreeMap<PublisherClientId, u32>,
    pub subscriptions: BTreeMap<String, SubscriptionObservations>,
    pub registry: Option<Arc<PublisherRegistry>>,
    /// One line for each event, if it is kept.
    pub trace: Option<Vec<String>>,
}

#[derive(Default)]
pub struct SubscriptionObservations {
    pub deliveries: Vec<ObservedDelivery>,
    pub dead_letters: Vec<MessageIdentity>,
    pub rejected_acks: Vec<MessageIdentity>,
    pub actions: Vec<(Time, MessageIdentity, HandlerAction)>,
    /// When a stream ended or a Pull failed.
    pub call_ends: Vec<(Time, Channel)>,
    /// When a call was aborted before its final status.
    pub broken_calls: Vec<Time>,
    pub faults: Vec<(FaultKind, Interval)>,
}

#[derive(Debug, Clone, Copy)]
pub struct ObservedDelivery {
    pub time: Time,
    pub shard: u32,
    pub channel: Channel,
    pub message_id: u64,
    pub identity: Option<MessageIdentity>,
    pub data_len: usize,
}

/// Adds the events of one shard.
pub struct Observer {
    pub shard: u32,
    pub observations: Arc<Mutex<Observations>>,
}

impl HistoryWriter for Observer {
    fn start_run(&mut self, _: &RunHeader, registry: Arc<PublisherRegistry>) {
        self.observations.lock().registry = Some(registry);
    }

    fn append_event(&mut self, origin: &Origin, time: Time, event: &Event<'_>) {
        let mut observations = self.observations.lock();
        if let Some(trace) = &mut observations.trace
            && !matches!(event, Event::Tick)
        {
            trace.push(format_event(self.shard, origin, time, event));
        }
        if let Event::PublishResponse { request, outcome: PublishOutcome::Confirmed, messages } =
            event
        {
            observations.publishing_shards.insert(request.client, self.shard);
            for message in messages.iter() {
                let identity =
                    MessageIdentity { client: request.client, sequence: message.sequence };
                observations.confirmed.insert(parse_id(message.message_id), identity);
            }
        }
        if let Origin::Subscription { subscription, .. } = origin {
            let subscription = observations.subscriptions.entry(subscription.clone()).or_default();
            subscription.add_event(self.shard, time, event);
        }
    }

    fn finish_run(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SubscriptionObservations {
    fn add_event(&mut self, shard: u32, time: Time, event: &Event<'_>) {
        match event {
            Event::Delivery { context, messages, is_acked_on_receipt, .. } => {
                for message in messages.iter() {
                    let identity = message.delivery.map(|delivery| delivery.identity);
                    self.deliveries.push(ObservedDelivery {
                        time,
                        shard,
                        channel: context.channel,
                        message_id: parse_id(message.message_id),
                        identity,
                        data_len: message.delivery.map_or(0, |delivery| delivery.data_len),
                    });
                    if *is_acked_on_receipt {
                        self.actions
                            .extend(identity.map(|identity| (time, identity, HandlerAction::Ack)));
                    }
                }
            }
            Event::DeadLetter { messages } => {
                let deliveries = messages.iter().filter_map(|message| message.delivery);
                self.dead_letters.extend(deliveries.map(|delivery| delivery.identity));
            }
            Event::Handled { messages, .. } => {
                self.actions.extend(
                    messages
                        .iter()
                        .map(|message| (time, message.delivery.identity, message.action)),
                );
            }
            Event::CallEnded { channel, is_broken, .. } => {
                self.call_ends.push((time, *channel));
                self.broken_calls.extend(is_broken.then_some(time));
            }
            Event::Fault { kind, interval, .. } => self.faults.push((*kind, *interval)),
            Event::AckResponse {
                operation: AckOperation::Ack,
                outcome: AckOutcome::Rejected,
                messages,
                ..
            } => {
                self.rejected_acks.extend(messages.iter().map(|copy| copy.identity));
            }
            _ => {}
        }
    }
}

fn parse_id(id: &[u8]) -> u64 {
    String::from_utf8_lossy(id).parse().unwrap_or_default()
}

/// A message is written as `CLIENT#SEQUENCE`, followed by its fields in the event.
fn format_event(shard: u32, origin: &Origin, time: Time, event: &Event<'_>) -> String {
    let format_name =
        |identity: MessageIdentity| format!("{}#{}", identity.client, identity.sequence);
    let messages: Vec<_> = match event {
        Event::PublishResponse { request, messages, .. } => messages
            .iter()
            .map(|message| {
                format!(
                    "{}#{}(id {})",
                    request.client,
                    message.sequence,
                    parse_id(message.message_id)
                )
            })
            .collect(),
        Event::Delivery { messages, .. } | Event::DeadLetter { messages } => messages
            .iter()
            .filter_map(|message| {
                let delivery = message.delivery?;
                let id = parse_id(message.message_id);
                Some(format!("{}(id {id}, {:?})", format_name(delivery.identity), delivery.key))
            })
            .collect(),
        Event::Handled { messages, .. } => messages
            .iter()
            .map(|message| {
                format!("{}({:?})", format_name(message.delivery.identity), message.action)
            })
            .collect(),
        Event::AckResponse { messages, .. } => {
            messages.iter().map(|copy| format_name(copy.identity)).collect()
        }
        _ => Vec::new(),
    };
    let (Origin::Publisher { publisher: name } | Origin::Subscription { subscription: name, .. }) =
        origin;
    let fields = serde_json::to_string(event).unwrap();
    format!("{:.3} shard {shard} {name} {fields} {}", time.seconds(), messages.join(" "))
}
