//! An upper bound on the bytes that a message adds to a Publish request, on either transport.

use crate::{
    client::Transport,
    message::{PublisherClientInfo, TrackingHeader},
    protocol::wire::PublishWriter,
    scenario::Message,
};

/// Allows for the framing of the tracking header's attribute, and for longer length prefixes.
const HEADER_FRAMING_BYTES: usize = 16;
const JSON_MESSAGE_FRAMING: &str = r#"{"data":"","attributes":{},"orderingKey":},"#;
const JSON_ATTRIBUTE_FRAMING: &str = ":,";

#[derive(Debug, Clone, Copy)]
pub struct EncodedSize {
    transport: Transport,
    overhead_bytes: usize,
}

impl EncodedSize {
    pub fn new(client: &PublisherClientInfo, message: &Message, transport: Transport) -> Self {
        let count_bytes = |text: &str| match transport {
            Transport::Grpc => text.len(),
            Transport::Rest => serde_json::Value::from(text).to_string().len(),
        };
        let mut longest_attributes = Vec::new();
        for (key, choices) in &message.attributes {
            let longest_value = choices.values().iter().max_by_key(|value| count_bytes(value));
            longest_attributes.push((key.as_str(), longest_value.map_or("", String::as_str)));
        }
        // A key's number has up to seven more digits than that of the first.
        let longest_key =
            client.get_key(0).map(|key| client.format_key(key) + "0000000").unwrap_or_default();
        let metadata_bytes = match transport {
            Transport::Grpc => PublishWriter::message_size(0, &longest_attributes, &longest_key),
            Transport::Rest => {
                let attribute_bytes = longest_attributes.iter().map(|(key, value)| {
                    count_bytes(key) + count_bytes(value) + JSON_ATTRIBUTE_FRAMING.len()
                });
                JSON_MESSAGE_FRAMING.len()
                    + count_bytes(&longest_key)
                    + attribute_bytes.sum::<usize>()
            }
        };
        let header_bytes =
            TrackingHeader::ATTRIBUTE.len() + TrackingHeader::TEXT_LEN + HEADER_FRAMING_BYTES;
        Self { transport, overhead_bytes: metadata_bytes + header_bytes }
    }

    /// The maximum encoded size of a message in bytes, excluding its data.
    pub fn overhead_bytes(self) -> usize {
        self.overhead_bytes
    }

    #[inline]
    pub fn compute_bytes(self, data_len: usize) -> usize {
        let data_bytes = match self.transport {
            Transport::Grpc => data_len,
            // JSON carries the data in base64.
            Transport::Rest => data_len.div_ceil(3) * 4,
        };
        data_bytes + self.overhead_bytes
    }
}
