//! A compact notation for the history of one subscription, and its replay into a checker.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use crate::{
    check::{CheckConfig, RunConditions, SubscriptionChecker},
    clock::Time,
    history::{
        AckOperation, AckOutcome, Channel, DeliveryContext, EndReason, Event, HandledMessage,
        HandlerAction, PublishAttempt, PublishOutcome, PublishedMessage, ReceivedMessage,
    },
    message::{
        IdentifiedDelivery, IntegrityError, MessageIdentity, Partition, PublisherClientInfo,
        PublisherRegistry,
    },
    outcome::{Check, CheckResult, SubscriptionResult},
    scenario::{self, Body, Subscription},
};

/// A sequence number and a publish attempt.
pub type Copy = (u64, u32);

#[derive(Debug, Clone)]
pub enum Step {
    /// The message's scheduled send time.
    Send(u64),
    Confirm(Copy),
    Response {
        channel: Channel,
        earliest_send_time: Time,
        copies: Vec<Copy>,
        corrupted: Option<Copy>,
    },
    Ack(Copy),
    AckResponse(Copy, AckOutcome),
    Nack(Copy),
    Expire(Copy),
    BreakCall {
        channel: Channel,
        opened_at: Time,
    },
    FailAck,
    DeadLetter(Copy),
    Raw(Event<'static>),
}

pub struct Fixture {
    pub plan: Subscription,
    pub conditions: RunConditions,
    /// How long after the last step the run ends.
    pub drain: Duration,
    registry: Arc<PublisherRegistry>,
}

impl Fixture {
    /// One publisher client with `key_count` keys, and a subscription with these settings.
    pub fn new(key_count: u32, subscription: &str) -> Self {
        let yaml = format!(
            "publishers:\n  p: {{topic: events, message: {{ordering_keys: {key_count}, attributes: {{kind: [a, a, b]}}}}}}\n\
             subscriptions:\n  sub: {{topic: events, {subscription}}}\n"
        );
        let scenario = scenario::from_text(&yaml, "test.yaml", &[]).unwrap().remove(0);
        let Body::Load(load) = &scenario.body else { unreachable!() };
        Self {
            plan: scenario.subscriptions["sub"].clone(),
            conditions: RunConditions::default(),
            drain: Duration::from_secs(15),
            registry: Arc::new(PublisherRegistry::new(load, "run", 1, Partition::WHOLE)),
        }
    }

    pub fn client(&self) -> &PublisherClientInfo {
        self.registry.get_client(0)
    }

    pub fn is_poison(&self, sequence: u64) -> bool {
        self.plan.dead_letter.is_some() && sequence % 11 == 5
    }

    pub fn replay_steps(&self, steps: &[(Time, Step)]) -> CheckResults {
        let config = CheckConfig { plan: self.plan.clone(), conditions: self.conditions };
        let mut checker = SubscriptionChecker::new(config, self.registry.clone(), 0..1);
        let mut send_times = BTreeMap::new();
        for (index, (time, step)) in steps.iter().enumerate() {
            if let Step::Send(sequence) = step {
                send_times.insert(*sequence, *time);
            }
            checker.observe_batch(*time, &self.build_event(*time, step, &send_times));
            if index % 16 == 0 {
                checker.observe_batch(*time, &Event::Tick);
            }
        }
        let end = steps.last().map_or(Time::ZERO, |(time, _)| *time) + self.drain;
        checker.observe_batch(end, &Event::RunEnd { reason: EndReason::Drained(self.drain) });
        let mut result = SubscriptionResult::default();
        checker.take_summary().write_results(&mut result);
        CheckResults(result)
    }

    fn build_event(
        &self,
        time: Time,
        step: &Step,
        send_times: &BTreeMap<u64, Time>,
    ) -> Event<'static> {
        let identify = |(sequence, attempt): Copy| IdentifiedDelivery {
            identity: MessageIdentity { client: 0, sequence },
            attempt,
            scheduled_at: send_times[&sequence],
            is_local: true,
            key: self.client().get_key(sequence),
            data_len: 100,
            integrity_error: None,
        };
        let receive = |delivery| ReceivedMessage {
            message_id: b"id",
            ack_id: b"",
            delivery_attempt: 1,
            delivery: Some(delivery),
        };
        let build_publish_response = |(sequence, attempt): Copy, outcome| Event::PublishResponse {
            request: PublishAttempt {
                client: 0,
                attempt,
                first_sent_at: time,
                data_bytes: 0,
                follows_unknown_outcome: false,
            },
            outcome,
            messages: vec![PublishedMessage {
                sequence,
                scheduled_at: send_times[&sequence],
                message_id: b"id",
            }]
            .into(),
        };
        let build_handled = |copy, action| Event::Handled {
            released_count: 1,
            peak_active_count: 1,
            messages: vec![HandledMessage { action, push_status: None, delivery: identify(copy) }]
                .into(),
        };
        let build_ack_response = |outcome, messages: Vec<_>| Event::AckResponse {
            operation: AckOperation::Ack,
            outcome,
            queued_at: time,
            id_count: 1,
            messages: messages.into(),
        };
        match *step {
            Step::Send(_) => Event::StreamOpened { channel: Channel::Stream(1) },
            Step::Confirm(copy) => build_publish_response(copy, PublishOutcome::Confirmed),
            Step::Response { channel, earliest_send_time, ref copies, corrupted } => {
                let receive_copy = |&copy: &Copy| {
                    let integrity_error =
                        (corrupted == Some(copy)).then_some(IntegrityError::DataChanged);
                    receive(IdentifiedDelivery { integrity_error, ..identify(copy) })
                };
                let earliest_send_time = copies
                    .iter()
                    .map(|copy| send_times[&copy.0])
                    .fold(earliest_send_time, Time::max);
                Event::Delivery {
                    context: DeliveryContext {
                        channel,
                        earliest_send_time,
                        received_at: time,
                        is_closing: false,
                    },
                    client_index: 0,
                    held_count: 0,
                    is_acked_on_receipt: false,
                    messages: copies.iter().map(receive_copy).collect(),
                }
            }
            Step::Ack(copy) => build_handled(copy, HandlerAction::Ack),
            Step::AckResponse(copy, outcome) if self.plan.exactly_once => {
                build_ack_response(outcome, vec![identify(copy).copy()])
            }
            Step::AckResponse(_, outcome) => build_ack_response(outcome, Vec::new()),
            Step::Nack(copy) => {
                build_handled(copy, HandlerAction::Nack { is_poison: self.is_poison(copy.0) })
            }
            Step::Expire(copy) => {
                build_handled(copy, HandlerAction::LetExpire { deadline: time, is_overrun: false })
            }
            Step::BreakCall { channel, opened_at } => {
                Event::CallEnded { channel, opened_at, is_broken: true }
            }
            Step::FailAck => build_ack_response(AckOutcome::Unknown, Vec::new()),
            Step::DeadLetter(copy) => {
                Event::DeadLetter { messages: vec![receive(identify(copy))].into() }
            }
            Step::Raw(ref event) => event.clone(),
        }
    }
}

#[derive(Debug)]
pub struct CheckResults(pub SubscriptionResult);

impl CheckResults {
    pub fn get(&self, check: Check) -> &CheckResult {
        &self.0.checks[&check]
    }
}
