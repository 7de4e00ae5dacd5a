//! Defects in how a delivery is encoded. They need their own encoder, because the one in
//! `protocol` writes only well-formed messages.

use bytes::Bytes;
use http::Request;
use prost::Message as _;
use serde_json::Value;

use crate::{
    broker::{defect::Defect::*, defect_set::DefectSet, lease::Lease, push::PushTarget},
    client::Transport,
    protocol::{
        proto::streaming_pull_response::SubscriptionProperties,
        wire::{Frame, put_attribute},
    },
};

/// A `PullResponse` or `StreamingPullResponse` whose messages are already encoded.
#[derive(prost::Message)]
struct RawResponse {
    #[prost(message, repeated, tag = "1")]
    received_messages: Vec<RawReceivedMessage>,
    #[prost(message, optional, tag = "4")]
    subscription_properties: Option<SubscriptionProperties>,
}

#[derive(prost::Message)]
struct RawReceivedMessage {
    #[prost(bytes = "vec", tag = "1")]
    ack_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    message: Vec<u8>,
    #[prost(uint32, tag = "3")]
    delivery_attempt: u32,
}

impl DefectSet {
    /// Returns `None` if no encoding defect applies to any of the `leases`.
    pub fn intercept_encoding(
        &self,
        leases: &[Lease],
        subscription_properties: Option<SubscriptionProperties>,
        transport: Transport,
    ) -> Option<Frame> {
        let is_selected =
            |defect, lease: &Lease| self.selects_number(defect, lease.message.numbers.among_all);
        let omits_publish_time = |lease: &Lease| is_selected(OmitPublishTime, lease);
        // JSON cannot represent a string that is not UTF-8.
        let adds_invalid_utf8 =
            |lease: &Lease| transport == Transport::Grpc && is_selected(InvalidUtf8, lease);
        if self.is_empty()
            || !leases.iter().any(|lease| omits_publish_time(lease) || adds_invalid_utf8(lease))
        {
            return None;
        }
        let encode_lease = |lease: &Lease| {
            let &Lease { ack_id, ref message, delivery_attempt } = lease;
            let mut decoded = message.decode();
            if omits_publish_time(lease) {
                decoded.publish_time = None;
            }
            let mut message = decoded.encode_to_vec();
            if adds_invalid_utf8(lease) {
                put_attribute(&mut message, b"googclient_note", b"\xff\xfe");
            }
            RawReceivedMessage { ack_id: ack_id.encode().into(), message, delivery_attempt }
        };
        let received_messages = leases.iter().map(encode_lease).collect();
        Some(Frame::encode(&RawResponse { received_messages, subscription_properties }))
    }

    pub fn alter_push_request(
        &self,
        request: &mut Request<Bytes>,
        target: &PushTarget,
        lease: &Lease,
    ) {
        if !self.selects_number(OmitPublishTime, lease.message.numbers.among_all) {
            return;
        }
        if target.no_wrapper.is_some() {
            request.headers_mut().remove("x-goog-pubsub-publish-time");
        } else if let Ok(mut envelope) = serde_json::from_slice::<Value>(request.body())
            && let Some(Value::Object(message)) = envelope.get_mut("message")
        {
            message.retain(|field, _| field != "publishTime" && field != "publish_time");
            *request.body_mut() = envelope.to_string().into();
        }
    }
}
