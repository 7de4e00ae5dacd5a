//! The broker's responses, in the form that the transport encodes.

use bytes::BufMut;

use crate::{
    broker::{defect_set::DefectSet, lease::Lease},
    client::Transport,
    protocol::{
        proto::streaming_pull_response::SubscriptionProperties,
        wire::{
            Frame,
            server::{OutgoingMessage, append_properties},
        },
    },
    server::ResponseMessage,
};

/// The encoded size of `SubscriptionProperties` as a field, with both flags set.
const MAX_PROPERTIES_BYTES: usize = 6;

pub enum Response {
    Encoded(Frame),
    /// A `PullResponse`, or a `StreamingPullResponse` if `properties` is set.
    Deliveries {
        leases: Vec<Lease>,
        properties: Option<SubscriptionProperties>,
    },
}

impl Response {
    pub fn from_leases(
        leases: Vec<Lease>,
        properties: Option<SubscriptionProperties>,
        transport: Transport,
        defects: &DefectSet,
    ) -> Self {
        match defects.intercept_encoding(&leases, properties, transport) {
            Some(frame) => Self::Encoded(frame),
            None => Self::Deliveries { leases, properties },
        }
    }
}

impl ResponseMessage for Response {
    fn max_encoded_len(&self) -> usize {
        match self {
            Self::Encoded(frame) => frame.max_encoded_len(),
            Self::Deliveries { leases, .. } => {
                let message_bytes: usize =
                    leases.iter().map(|lease| lease.message.encoded.len()).sum();
                message_bytes
                    + leases.len() * OutgoingMessage::OVERHEAD_BYTES
                    + MAX_PROPERTIES_BYTES
            }
        }
    }

    fn encode_into(self, buffer: &mut impl BufMut) {
        let (leases, properties) = match self {
            Self::Encoded(frame) => return frame.encode_into(buffer),
            Self::Deliveries { leases, properties } => (leases, properties),
        };
        for Lease { ack_id, message, delivery_attempt } in &leases {
            let outgoing = OutgoingMessage {
                published: &message.encoded,
                message_id: message.id,
                publish_time: message.publish_time,
                ack_id: &ack_id.encode(),
                delivery_attempt: *delivery_attempt,
            };
            outgoing.append_to(buffer);
        }
        if let Some(properties) = properties {
            append_properties(properties, buffer);
        }
    }
}
