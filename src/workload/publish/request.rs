//! Encodes a batch as a Publish request.

use super::batcher::Batch;
use crate::{
    message::{MessageIdentity, PublisherClientInfo, TrackingHeader},
    protocol::{Request, wire::PublishWriter},
};

pub fn encode_request(
    run_tag: u32,
    client: &PublisherClientInfo,
    topic: &str,
    batch: &Batch,
    attempt: u32,
) -> Request {
    let key = batch.key.map(|key| client.format_key(key)).unwrap_or_default();
    let mut writer = PublishWriter::new(topic, batch.max_request_bytes);
    let mut attributes = Vec::new();
    for message in &batch.messages {
        let identity = MessageIdentity { client: client.id, sequence: message.sequence };
        let header =
            TrackingHeader { run_tag, identity, attempt, scheduled_at: message.scheduled_at };
        let body = client.get_body(message.sequence);
        attributes.clear();
        attributes.extend(client.iter_attributes(message.sequence));
        if body.has_inline_header {
            writer.append_message(&[&header.to_bytes(), body.bytes], &attributes, &key);
        } else {
            let mut buffer = [0; TrackingHeader::TEXT_LEN];
            let header_attribute = (TrackingHeader::ATTRIBUTE, header.to_text(&mut buffer));
            writer.append_message(
                &[body.bytes],
                &[&attributes[..], &[header_attribute]].concat(),
                &key,
            );
        }
    }
    writer.finish()
}
