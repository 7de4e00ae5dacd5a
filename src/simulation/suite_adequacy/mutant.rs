//! A mutant is a broker with one wrong response, which is derived from what one step expects.

use std::{
    ops::RangeInclusive,
    sync::atomic::{AtomicBool, Ordering},
};

use bytes::Bytes;
use prost_reflect::DynamicMessage;

use super::{
    field_mutation::{CheckedField, list_checked_fields, list_delivery_fields},
    interceptor::{CallInfo, EncodedMessage, Interceptor, Response},
};
use crate::{
    protocol::{
        Code, Method, Status,
        proto::{PubsubMessage, PullResponse, ReceivedMessage},
    },
    scenario::{
        ApiFields,
        steps::{Action, DeliveryChannel, DeliverySource, ExpectedStatus, Receive, Script},
    },
};

#[derive(Debug, Clone)]
pub enum Mutation {
    /// Replaces an error with an empty response.
    Accept,
    /// Replaces a response with an error.
    Reject,
    RemoveErrorDetails,
    ChangeField(CheckedField),
    DropDeliveries,
    /// Delivers a message with this data repeatedly.
    Deliver(Bytes),
}

#[derive(Debug)]
pub struct Mutant {
    mutation: Mutation,
    /// The steps during which the mutation is active. The last one must detect it.
    step_indexes: RangeInclusive<usize>,
    /// The source whose deliveries are mutated, or `None` for the step's own calls.
    source: Option<DeliverySource>,
    was_applied: AtomicBool,
}

/// Returns a mutant for each status, field and delivery that the step at `index` checks.
pub fn generate_mutants(script: &Script, index: usize) -> Vec<Mutant> {
    let action = &script.steps[index].value;
    let source = get_read_source(script, action);
    let mutations = match action {
        Action::Publish(step) => vec![invert_status(&step.status)],
        Action::Ack(step) | Action::Nack(step) => vec![invert_status(&step.status)],
        Action::Extend(step) => vec![invert_status(&step.status)],
        Action::Call(step) => {
            let mut mutations = list_field_mutations(&step.response);
            mutations.push(invert_status(&step.status));
            mutations.extend(step.details.as_ref().map(|_| Mutation::RemoveErrorDetails));
            mutations
        }
        Action::Http(step) => {
            let mut mutations = list_field_mutations(&step.response);
            mutations.push(if step.status.is_some() { Mutation::Accept } else { Mutation::Reject });
            mutations
        }
        Action::Receive(step) => list_receive_mutations(script, index, step),
        Action::Quiet(step) => {
            let is_forbidden = |name: &String| step.at_most.is_some() || !step.allow.contains(name);
            Vec::from_iter(build_delivery_mutation(script, index, is_forbidden))
        }
        _ => Vec::new(),
    };
    let build_mutant = |mutation| {
        // A stream or a push can deliver before the step that reads the delivery has started.
        let first_index = match (source, &mutation) {
            (None, _) | (_, Mutation::Deliver(_)) => index,
            (Some(source), _) => {
                let is_earlier_read = |other: &usize| {
                    get_read_source(script, &script.steps[*other].value) == Some(source)
                };
                (0..index).rfind(is_earlier_read).map_or(0, |other| other + 1)
            }
        };
        Mutant {
            mutation,
            step_indexes: first_index..=index,
            source: source.cloned(),
            was_applied: AtomicBool::new(false),
        }
    };
    mutations.into_iter().map(build_mutant).collect()
}

fn get_read_source<'a>(script: &'a Script, action: &Action) -> Option<&'a DeliverySource> {
    match action {
        Action::Receive(step) => script.delivery_sources.get(&step.from),
        Action::Quiet(step) => script.delivery_sources.get(&step.from),
        _ => None,
    }
}

fn invert_status(expected: &ExpectedStatus) -> Mutation {
    if *expected == ExpectedStatus::Ok { Mutation::Reject } else { Mutation::Accept }
}

fn list_field_mutations(pattern: &ApiFields) -> Vec<Mutation> {
    list_checked_fields(&[], pattern).into_iter().map(Mutation::ChangeField).collect()
}

fn list_receive_mutations(script: &Script, index: usize, step: &Receive) -> Vec<Mutation> {
    if step.status != ExpectedStatus::Ok {
        return vec![Mutation::Accept];
    }
    let mut mutations = step.response.as_ref().map(list_field_mutations).unwrap_or_default();
    mutations.push(if step.expect.is_empty() {
        Mutation::Reject
    } else {
        Mutation::DropDeliveries
    });
    for pattern in step.fields.values() {
        let fields = match script.delivery_sources[&step.from].channel {
            DeliveryChannel::Push => list_checked_fields(&[], pattern),
            _ => list_delivery_fields(pattern),
        };
        mutations.extend(fields.into_iter().map(Mutation::ChangeField));
    }
    if step.linger.is_some() {
        // A step permits redeliveries, so the message must be new to the source.
        let is_new = |name: &String| {
            !script.steps[..=index].iter().any(|earlier| match &earlier.value {
                Action::Receive(earlier) if earlier.from == step.from => {
                    earlier.expect.contains(name) || earlier.allow.contains(name)
                }
                _ => false,
            })
        };
        mutations.extend(build_delivery_mutation(script, index, is_new));
    }
    mutations
}

/// Selects a message that was published before the step at `index` and that the step forbids.
fn build_delivery_mutation(
    script: &Script,
    index: usize,
    is_forbidden: impl Fn(&String) -> bool,
) -> Option<Mutation> {
    let mut published = script.steps[..index].iter().flat_map(|step| match &step.value {
        Action::Publish(publish) => &publish.messages[..],
        _ => &[],
    });
    let message = published.find(|message| is_forbidden(&message.name))?;
    Some(Mutation::Deliver(message.data()))
}

impl Mutant {
    pub fn mutation(&self) -> &Mutation {
        &self.mutation
    }

    /// Whether the mutation changed anything that the case received.
    pub fn was_applied(&self) -> bool {
        self.was_applied.load(Ordering::Relaxed)
    }

    fn mark_applied(&self) {
        self.was_applied.store(true, Ordering::Relaxed);
    }

    fn selects_call(&self, call: CallInfo<'_>) -> bool {
        let is_selected_source = self.source.as_ref().is_none_or(|source| match source.channel {
            DeliveryChannel::Stream(_) => {
                let short_name = source.subscription.trim_start_matches("subscriptions/");
                let is_same_name = call.resource.is_empty() || call.resource.ends_with(short_name);
                call.method == Method::STREAMING_PULL && is_same_name
            }
            DeliveryChannel::Pull => {
                call.method == Method::PULL && call.step_index == *self.step_indexes.end()
            }
            DeliveryChannel::OpenPull(_) => call.method == Method::PULL,
            DeliveryChannel::Push => false,
        });
        let is_background_stream = self.source.is_none() && call.method == Method::STREAMING_PULL;
        self.step_indexes.contains(&call.step_index) && is_selected_source && !is_background_stream
    }

    fn selects_push(&self, step_index: usize) -> bool {
        let channel = self.source.as_ref().map(|source| &source.channel);
        channel == Some(&DeliveryChannel::Push) && self.step_indexes.contains(&step_index)
    }

    /// Returns `None` if the mutation does not apply to `response`.
    fn mutate_response(&self, method: Method, response: &Response) -> Option<Response> {
        let edit_message = |encoded: &EncodedMessage, edit: &dyn Fn(&mut DynamicMessage)| {
            let descriptor = method.response_descriptor();
            let mut message = DynamicMessage::decode(descriptor, encoded.message()).unwrap();
            let original = message.clone();
            edit(&mut message);
            (message != original).then(|| Ok(EncodedMessage::encode(&message)))
        };
        match (&self.mutation, response) {
            (Mutation::Accept, Err(_)) => Some(Ok(EncodedMessage::encode(&()))),
            (Mutation::Reject, Ok(_)) => Some(Err(Status::new(Code::OutOfRange, "mutated"))),
            (Mutation::RemoveErrorDetails, Err(status)) => Some(Err(Status::new(status.code, ""))),
            (Mutation::ChangeField(field), Ok(encoded)) => {
                edit_message(encoded, &|message| field.mutate_message(message))
            }
            (Mutation::DropDeliveries, Ok(encoded)) => {
                edit_message(encoded, &|message| message.clear_field_by_name("received_messages"))
            }
            (Mutation::Deliver(data), Ok(encoded)) if encoded.message().is_empty() => {
                Some(Ok(encode_delivery(data)))
            }
            _ => None,
        }
    }
}

/// The encoding is also a valid `StreamingPullResponse`.
fn encode_delivery(data: &Bytes) -> EncodedMessage {
    let message = Some(PubsubMessage { data: data.clone(), ..Default::default() });
    let received = ReceivedMessage { message, ..Default::default() };
    EncodedMessage::encode(&PullResponse { received_messages: vec![received] })
}

impl Interceptor for Mutant {
    fn intercept_request(&self, call: CallInfo<'_>, _: &mut Bytes) -> Option<Response> {
        // The broker would reject the ack id of an injected delivery, and the case would fail for
        // that reason instead.
        let is_ack = matches!(call.method, Method::ACKNOWLEDGE | Method::MODIFY_ACK_DEADLINE);
        let has_injected = matches!(self.mutation, Mutation::Deliver(_)) && self.was_applied();
        (is_ack && has_injected).then(|| Ok(EncodedMessage::encode(&())))
    }

    fn alter_response(&self, call: CallInfo<'_>, response: Response) -> Response {
        if self.selects_call(call)
            && let Some(mutated) = self.mutate_response(call.method, &response)
        {
            self.mark_applied();
            return mutated;
        }
        response
    }

    fn alter_push(&self, step_index: usize, request: &mut http::Request<Bytes>) -> bool {
        if !self.selects_push(step_index) {
            return true;
        }
        match &self.mutation {
            Mutation::ChangeField(field) => field.mutate_push(request),
            Mutation::DropDeliveries => {}
            _ => return true,
        }
        self.mark_applied();
        !matches!(self.mutation, Mutation::DropDeliveries)
    }

    fn inject_response(&self, call: CallInfo<'_>) -> Option<EncodedMessage> {
        let Mutation::Deliver(data) = &self.mutation else { return None };
        self.selects_call(call).then(|| {
            self.mark_applied();
            encode_delivery(data)
        })
    }

    fn inject_push(&self, step_index: usize) -> Option<Bytes> {
        let Mutation::Deliver(data) = &self.mutation else { return None };
        self.selects_push(step_index).then(|| {
            self.mark_applied();
            data.clone()
        })
    }
}
