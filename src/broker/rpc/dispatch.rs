//! Routes an encoded request to its handler.

use bytes::Bytes;
use prost::Message;

use crate::{
    broker::{state::Broker, time::Time},
    protocol::{
        Code, Method, Status,
        wire::{Frame, server::encode_message_ids},
    },
};

impl Broker {
    /// Handles any method except Pull and StreamingPull, which wait for messages.
    pub fn handle_call(
        &mut self,
        method: Method,
        request: Bytes,
        now: Time,
    ) -> Result<Frame, Status> {
        match method {
            Method::PUBLISH => self.publish_messages(request, now).map(encode_message_ids),
            Method::ACKNOWLEDGE => {
                self.acknowledge_messages(&request, now).map(encode_empty_response)
            }
            Method::MODIFY_ACK_DEADLINE => {
                self.modify_ack_deadline(&request, now).map(encode_empty_response)
            }
            _ => self.handle_admin_call(method, request, now),
        }
    }

    fn handle_admin_call(
        &mut self,
        method: Method,
        request: Bytes,
        now: Time,
    ) -> Result<Frame, Status> {
        self.remove_expired_snapshots(now);
        let call = AdminCall { broker: self, request, now };
        match method {
            Method::CREATE_TOPIC => call.invoke_handler(Self::create_topic),
            Method::GET_TOPIC => call.invoke_handler(Self::get_topic),
            Method::UPDATE_TOPIC => call.invoke_handler(Self::update_topic),
            Method::DELETE_TOPIC => call.invoke_handler(Self::delete_topic),
            Method::LIST_TOPICS => call.invoke_handler(Self::list_topics),
            Method::LIST_TOPIC_SUBSCRIPTIONS => call.invoke_handler(Self::list_topic_subscriptions),
            Method::LIST_TOPIC_SNAPSHOTS => call.invoke_handler(Self::list_topic_snapshots),

            Method::CREATE_SUBSCRIPTION => call.invoke_handler(Self::create_subscription),
            Method::GET_SUBSCRIPTION => call.invoke_handler(Self::get_subscription),
            Method::UPDATE_SUBSCRIPTION => call.invoke_handler(Self::update_subscription),
            Method::MODIFY_PUSH_CONFIG => call.invoke_handler(Self::modify_push_config),
            Method::DETACH_SUBSCRIPTION => call.invoke_handler(Self::detach_subscription),
            Method::DELETE_SUBSCRIPTION => call.invoke_handler(Self::delete_subscription),
            Method::LIST_SUBSCRIPTIONS => call.invoke_handler(Self::list_subscriptions),

            Method::CREATE_SNAPSHOT => call.invoke_handler(Self::create_snapshot),
            Method::GET_SNAPSHOT => call.invoke_handler(Self::get_snapshot),
            Method::UPDATE_SNAPSHOT => call.invoke_handler(Self::update_snapshot),
            Method::DELETE_SNAPSHOT => call.invoke_handler(Self::delete_snapshot),
            Method::LIST_SNAPSHOTS => call.invoke_handler(Self::list_snapshots),
            Method::SEEK => call.invoke_handler(Self::seek_subscription),

            Method::CREATE_SCHEMA => call.invoke_handler(Self::create_schema),
            Method::GET_SCHEMA => call.invoke_handler(Self::get_schema),
            Method::DELETE_SCHEMA => call.invoke_handler(Self::delete_schema),
            Method::LIST_SCHEMAS => call.invoke_handler(Self::list_schemas),
            Method::LIST_SCHEMA_REVISIONS => call.invoke_handler(Self::list_schema_revisions),
            Method::COMMIT_SCHEMA => call.invoke_handler(Self::commit_schema),
            Method::ROLLBACK_SCHEMA => call.invoke_handler(Self::rollback_schema),
            Method::DELETE_SCHEMA_REVISION => call.invoke_handler(Self::delete_schema_revision),
            Method::VALIDATE_SCHEMA => call.invoke_handler(Self::validate_schema),
            Method::VALIDATE_MESSAGE => call.invoke_handler(Self::validate_message),

            _ => Err(Status::new(Code::Unimplemented, format!("{method} is not a unary method"))),
        }
    }
}

struct AdminCall<'a> {
    broker: &'a mut Broker,
    request: Bytes,
    now: Time,
}

impl AdminCall<'_> {
    fn invoke_handler<Request: Message + Default, Response: Message>(
        self,
        handler: fn(&mut Broker, Request, Time) -> Result<Response, Status>,
    ) -> Result<Frame, Status> {
        let response = handler(self.broker, decode_request(self.request)?, self.now)?;
        Ok(Frame::encode(&response))
    }
}

pub fn decode_request<Request: Message + Default>(request: Bytes) -> Result<Request, Status> {
    Request::decode(request).map_err(|error| Status::invalid_argument(error.to_string()))
}

fn encode_empty_response((): ()) -> Frame {
    Frame::encode(&())
}
