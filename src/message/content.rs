//! The data and attributes of each message of a publisher.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    random::{derive_random, to_index, to_unit_interval},
    tracking_header::TrackingHeader,
};
use crate::scenario::{Choices, Message, Payload, PayloadSize};

/// Generated data starts at one of this many offsets in a buffer, so that payloads differ.
const OFFSET_COUNT: usize = 4096;

#[derive(Debug)]
pub struct Content {
    source: DataSource,
    attributes: Vec<(String, Choices<String>)>,
}

#[derive(Debug)]
enum DataSource {
    Generated { size: PayloadSize, buffer: Vec<u8> },
    UserPayloads(Arc<[Bytes]>),
}

/// A message's data without its tracking header.
#[derive(Debug, Clone, Copy)]
pub struct Body<'a> {
    /// The tracking header precedes `bytes` in the data. Otherwise it is an attribute.
    pub has_inline_header: bool,
    pub bytes: &'a [u8],
}

impl Body<'_> {
    pub fn data_len(self) -> usize {
        self.bytes.len() + if self.has_inline_header { TrackingHeader::LEN } else { 0 }
    }
}

impl Content {
    pub fn new(message: &Message, seed: u64) -> Self {
        let source = match &message.payload {
            Payload::Generated(size) => {
                let words = 0..(size.max() + OFFSET_COUNT).div_ceil(8) as u64;
                let buffer = words.flat_map(|word| derive_random(seed, word).to_le_bytes());
                DataSource::Generated { size: size.clone(), buffer: buffer.collect() }
            }
            Payload::Custom(payloads) => DataSource::UserPayloads(payloads.clone()),
        };
        Self { source, attributes: message.attributes.clone().into_iter().collect() }
    }

    /// `message_index` counts messages over all clients of the publisher.
    pub fn get_body(&self, message_index: u64, message_seed: u64) -> Body<'_> {
        match &self.source {
            DataSource::Generated { size, buffer } => {
                let size = match size {
                    PayloadSize::Uniform { min, max } => {
                        min + to_index(message_seed, max - min + 1)
                    }
                    PayloadSize::Weighted(choices) => *choose_value(choices, message_seed),
                };
                let size_after_header = size.checked_sub(TrackingHeader::LEN);
                let offset = message_seed as usize % OFFSET_COUNT;
                let bytes = &buffer[offset..][..size_after_header.unwrap_or(size)];
                Body { has_inline_header: size_after_header.is_some(), bytes }
            }
            DataSource::UserPayloads(payloads) => Body {
                has_inline_header: false,
                bytes: &payloads[(message_index % payloads.len() as u64) as usize],
            },
        }
    }

    pub fn max_data_len(&self) -> usize {
        match &self.source {
            DataSource::Generated { size, .. } => size.max(),
            DataSource::UserPayloads(payloads) => {
                payloads.iter().map(Bytes::len).max().unwrap_or(0)
            }
        }
    }

    pub fn attribute_keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.attributes.iter().map(|(key, _)| key.as_str())
    }

    pub fn get_attribute_value(&self, index: usize, message_seed: u64) -> &str {
        let choices = &self.attributes[index].1;
        match choices.values() {
            [value] => value,
            _ => choose_value::<String>(choices, derive_random(message_seed, index as u64)),
        }
    }
}

fn choose_value<T>(choices: &Choices<T>, random: u64) -> &T {
    match choices {
        Choices::Uniform(values) => &values[to_index(random, values.len())],
        Choices::Weighted { .. } => choices.get_value(to_unit_interval(random)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario;

    #[test]
    fn weighted_sizes_and_attributes_are_independent_and_match_their_weights() {
        let yaml = "publishers: {p: {topic: orders, message: {\
                    size: {weighted: {300B: 95, 20kB: 5, 1MB: 0}}, \
                    attributes: {type: {weighted: {created: 3, paid: 1}}}}}}\n\
                    subscriptions: {sub: {topic: orders}}";
        let scenario = scenario::from_text(yaml, "test.yaml", &[]).unwrap().remove(0);
        let scenario::Body::Load(load) = scenario.body else { unreachable!() };
        let content = Content::new(&load.publishers["p"].message, 1);
        assert_eq!(content.max_data_len(), 20_000);

        let messages: Vec<_> = (0..100_000)
            .map(|index| derive_random(1, index))
            .map(|seed| {
                (content.get_body(0, seed).data_len(), content.get_attribute_value(0, seed))
            })
            .collect();
        for (message, expected_count) in [
            ((300, "created"), 71_250.0),
            ((300, "paid"), 23_750.0),
            ((20_000, "created"), 3750.0),
            ((20_000, "paid"), 1250.0),
        ] {
            let count = messages.iter().filter(|other| **other == message).count() as f64;
            assert!(
                (count - expected_count).abs() < 4.0 * f64::sqrt(expected_count),
                "{message:?}: {count}"
            );
        }
    }
}
