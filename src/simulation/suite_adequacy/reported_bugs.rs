//! Bugs that users have reported in emulators, each with the case that detects it.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;

use super::{
    harness::load_script_cases,
    interceptor::{CallInfo, EncodedMessage, Interceptor, Response},
};
use crate::protocol::{Method, Status, proto::*};

fn assert_case_detects(id: &str, bug: impl Interceptor) {
    let cases = load_script_cases();
    let case = cases.iter().find(|case| case.id() == id).unwrap();
    let run = case.run_all_steps(Arc::new(bug));
    assert_eq!(run.verdict, case.violation_verdict(), "{id}: {:?}", run.reasons);
    let failure = run.case.unwrap().failure.unwrap();
    println!("{id}:{}: expected {}; actual {}", failure.line, failure.expected, failure.actual);
}

/// Edits each request of one method, or rejects it.
struct RequestBug<M>(Method, fn(&mut M) -> Result<(), Status>);

impl<M: Message + Default + 'static> Interceptor for RequestBug<M> {
    fn intercept_request(&self, call: CallInfo<'_>, request: &mut Bytes) -> Option<Response> {
        let Self(method, edit_request) = self;
        if call.method != *method {
            return None;
        }
        let mut message = M::decode(&request[..]).unwrap();
        let result = edit_request(&mut message);
        *request = message.encode_to_vec().into();
        result.err().map(Err)
    }
}

/// Edits each response of one method.
struct ResponseBug<M>(Method, fn(&mut M));

impl<M: Message + Default + 'static> Interceptor for ResponseBug<M> {
    fn alter_response(&self, call: CallInfo<'_>, response: Response) -> Response {
        let Self(method, edit_response) = self;
        if call.method == *method { edit_encoded(&response?, edit_response) } else { response }
    }
}

fn edit_encoded<M: Message + Default>(
    encoded: &EncodedMessage,
    edit: impl FnOnce(&mut M),
) -> Response {
    let mut message = M::decode(encoded.message()).unwrap();
    edit(&mut message);
    Ok(EncodedMessage::encode(&message))
}

fn iter_messages(received: &mut [ReceivedMessage]) -> impl Iterator<Item = &mut PubsubMessage> {
    received.iter_mut().filter_map(|received| received.message.as_mut())
}

#[test]
fn bytes_after_an_avro_record_are_ignored() {
    let bug = RequestBug(Method::PUBLISH, |request: &mut PublishRequest| {
        // The record is one string, whose first byte is twice its length.
        let data = &mut request.messages[0].data;
        data.truncate(1 + usize::from(data[0] / 2));
        Ok(())
    });
    assert_case_detects("schema.avro-trailing-bytes", bug);
}

#[test]
fn pull_subscription_has_no_push_config() {
    for method in [Method::CREATE_SUBSCRIPTION, Method::GET_SUBSCRIPTION] {
        let bug = ResponseBug(method, |response: &mut Subscription| response.push_config = None);
        assert_case_detects("subscription.empty-push-config", bug);
    }
}

#[test]
fn subscription_has_no_state() {
    let bug =
        ResponseBug(Method::GET_SUBSCRIPTION, |response: &mut Subscription| response.state = 0);
    assert_case_detects("subscription.state", bug);
}

#[test]
fn publish_time_is_truncated_to_whole_seconds() {
    let bug = ResponseBug(Method::PULL, |response: &mut PullResponse| {
        for message in iter_messages(&mut response.received_messages) {
            message.publish_time.get_or_insert_default().nanos = 0;
        }
    });
    assert_case_detects("publish.time-precision", bug);
}

#[test]
fn publish_time_is_1970_on_streams_only() {
    let bug = ResponseBug(Method::STREAMING_PULL, |response: &mut StreamingPullResponse| {
        for message in iter_messages(&mut response.received_messages) {
            message.publish_time = Some(Default::default());
        }
    });
    assert_case_detects("stream.message-fields", bug);
}

#[test]
fn dead_letter_policy_update_is_rejected() {
    let bug = RequestBug(Method::UPDATE_SUBSCRIPTION, |request: &mut UpdateSubscriptionRequest| {
        let paths = &request.update_mask.get_or_insert_default().paths;
        if paths.iter().any(|path| path == "dead_letter_policy") {
            return Err(Status::invalid_argument("unknown field dead_letter_policy"));
        }
        Ok(())
    });
    assert_case_detects("dead-letter.update", bug);
}

#[test]
fn dead_letter_policy_update_is_ignored() {
    for id in ["dead-letter.update", "dead-letter.update-applies"] {
        let bug =
            RequestBug(Method::UPDATE_SUBSCRIPTION, |request: &mut UpdateSubscriptionRequest| {
                request.update_mask.get_or_insert_default().paths = vec!["labels".into()];
                Ok(())
            });
        assert_case_detects(id, bug);
    }
}

/// Withholds a message whose ack id was nacked and then extended.
#[derive(Default)]
struct ExtensionAfterNackBug {
    nacked_ids: Mutex<Vec<String>>,
    is_hidden: Mutex<bool>,
}

impl Interceptor for ExtensionAfterNackBug {
    fn intercept_request(&self, call: CallInfo<'_>, request: &mut Bytes) -> Option<Response> {
        if call.method == Method::MODIFY_ACK_DEADLINE {
            let request = ModifyAckDeadlineRequest::decode(&request[..]).unwrap();
            let mut nacked_ids = self.nacked_ids.lock();
            if request.ack_deadline_seconds == 0 {
                nacked_ids.extend(request.ack_ids);
            } else if request.ack_ids.iter().any(|ack_id| nacked_ids.contains(ack_id)) {
                *self.is_hidden.lock() = true;
            }
        }
        (call.method == Method::PULL && *self.is_hidden.lock())
            .then(|| Ok(EncodedMessage::encode(&())))
    }
}

#[test]
fn extension_after_a_nack_hides_the_message() {
    assert_case_detects("ack.extend-after-nack", ExtensionAfterNackBug::default());
}

/// Withholds the messages that have an ordering key once a dead letter has been delivered.
#[derive(Default)]
struct StalledKeyBug {
    has_dead_letter: Mutex<bool>,
}

impl Interceptor for StalledKeyBug {
    fn alter_response(&self, call: CallInfo<'_>, response: Response) -> Response {
        if call.method != Method::PULL {
            return response;
        }
        edit_encoded(&response?, |response: &mut PullResponse| {
            let mut has_dead_letter = self.has_dead_letter.lock();
            response.received_messages.retain(|received| {
                let message = received.message.as_ref().unwrap();
                let is_dead_letter =
                    message.attributes.contains_key("CloudPubSubDeadLetterSourceSubscription");
                *has_dead_letter |= is_dead_letter;
                is_dead_letter || !*has_dead_letter || message.ordering_key.is_empty()
            });
        })
    }
}

#[test]
fn key_stalls_after_one_of_its_messages_is_dead_lettered() {
    assert_case_detects("ordering.dead-letter", StalledKeyBug::default());
}
