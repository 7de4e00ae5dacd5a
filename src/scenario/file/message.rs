//! The `message` key of a publisher.

use std::path::PathBuf;

use bytes::Bytes;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    common_types::Text,
    distribution::{AttributeConfig, SizeConfig, convert_attribute, convert_size},
    payload_cache::PayloadCache,
};
use crate::{
    protocol::limits::{
        MAX_ATTRIBUTE_KEY_BYTES, MAX_ATTRIBUTE_VALUE_BYTES, MAX_ATTRIBUTES, MAX_REQUEST_BYTES,
        is_reserved_attribute,
    },
    scenario::{
        defaults,
        distribution::{Choices, PayloadSize},
        limits::{self, TRACKING_HEADER_ATTRIBUTE, TRACKING_HEADER_BYTES},
        suggestions::quote_text,
        units::{Count, Fraction},
        validation_error::{KeyContext, ValidationError},
        workload::{HotKeys, Message, OrderingKeys, Payload},
        yaml::{Either, OneOrMany},
    },
};

/// Reserved in a Publish request for the topic name, ordering key, tracking header and framing.
const REQUEST_OVERHEAD_BYTES: usize = 1000;
/// The protobuf tags and lengths of one attribute.
const ATTRIBUTE_FRAMING_BYTES: usize = 9;

type KeyCount = Count<1, { limits::MAX_ORDERING_KEYS }>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Message", description = "")]
pub(super) struct MessageConfig {
    /// The size of a generated payload: fixed, `{min, max}`, or `{weighted: {300B: 95, 20kB: 5}}`.
    /// Default 1KiB.
    size: Option<SizeConfig>,
    /// A literal payload, or a list of payloads that are sent round-robin.
    data: Option<OneOrMany<Text>>,
    /// A payload file, relative to the scenario file. A .jsonl file has one payload per line.
    file: Option<PathBuf>,
    /// Message attributes. Given a list, or `{weighted: {created: 3, paid: 1}}`, each message gets
    /// a random value from it.
    #[serde(default)]
    attributes: IndexMap<String, AttributeConfig>,
    /// The number of ordering keys that the messages are distributed over.
    ordering_keys: Option<Either<KeyCount, OrderingKeysConfig>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "OrderingKeys")]
struct OrderingKeysConfig {
    count: KeyCount,
    /// A subset of `keys` ordering keys that together receive `share` of the messages.
    hot: Option<HotKeysConfig>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "HotKeys")]
struct HotKeysConfig {
    keys: KeyCount,
    share: Fraction,
}

impl MessageConfig {
    pub fn into_plan(
        self,
        client_count: u32,
        payloads: &mut PayloadCache,
    ) -> Result<Message, ValidationError> {
        let (payload_key, payload) = match (self.size, self.data, self.file) {
            (None, None, None) => {
                let size = defaults::PAYLOAD_BYTES;
                ("size", Payload::Generated(PayloadSize::Uniform { min: size, max: size }))
            }
            (Some(size), None, None) => {
                ("size", Payload::Generated(convert_size(size).with_parent("size")?))
            }
            (None, Some(data), None) => {
                let payloads = Vec::from(data).into_iter().map(|text| text.0.into());
                ("data", Payload::Custom(payloads.collect()))
            }
            (None, None, Some(file)) => {
                ("file", Payload::Custom(payloads.read_payloads(&file).with_parent("file")?))
            }
            _ => return Err(ValidationError::new("set only one of `size`, `data` and `file`")),
        };
        let attributes = convert_attributes(self.attributes, &payload).with_parent("attributes")?;
        validate_payload_size(&payload, &attributes).with_parent(payload_key)?;
        let ordering_keys =
            self.ordering_keys.map(|config| convert_ordering_keys(config, client_count));
        let ordering_keys = ordering_keys.transpose().with_parent("ordering_keys")?;
        Ok(Message { payload, attributes, ordering_keys })
    }
}

type Attributes = IndexMap<String, Choices<String>>;

fn convert_attributes(
    config: IndexMap<String, AttributeConfig>,
    payload: &Payload,
) -> Result<Attributes, ValidationError> {
    let needs_header_attribute =
        !matches!(payload, Payload::Generated(size) if size.min() >= TRACKING_HEADER_BYTES);
    let count = config.len();
    if count + usize::from(needs_header_attribute) > MAX_ATTRIBUTES {
        let header_note =
            if needs_header_attribute { ", including one for the tracking header" } else { "" };
        return Err(ValidationError::new(format!(
            "found {count} attributes, but Pub/Sub allows {MAX_ATTRIBUTES}{header_note}"
        )));
    }
    let mut attributes = Attributes::new();
    for (key, values) in config {
        let choices = convert_attribute(values).with_parent(&key)?;
        validate_attribute_key(&key)
            .map_err(|message| ValidationError::invalid_key(&key, message))?;
        validate_attribute_values(choices.values()).with_parent(&key)?;
        attributes.insert(key, choices);
    }
    Ok(attributes)
}

fn validate_attribute_key(key: &str) -> Result<(), String> {
    let violation = if key.is_empty() || key.len() > MAX_ATTRIBUTE_KEY_BYTES {
        format!("has {} bytes, but Pub/Sub allows 1 to {MAX_ATTRIBUTE_KEY_BYTES} bytes", key.len())
    } else if is_reserved_attribute(key.as_bytes()) {
        "starts with `goog`, which Pub/Sub reserves".into()
    } else if key.eq_ignore_ascii_case(TRACKING_HEADER_ATTRIBUTE) {
        "is reserved for the tracking header".into()
    } else {
        return Ok(());
    };
    Err(format!("the attribute key {} {violation}", quote_text(key)))
}

fn validate_attribute_values(values: &[String]) -> Result<(), ValidationError> {
    match values.iter().map(String::len).max() {
        None => Err(ValidationError::new("the list of values is empty")),
        Some(length) if length > MAX_ATTRIBUTE_VALUE_BYTES => Err(ValidationError::new(format!(
            "a value has {length} bytes, but Pub/Sub allows {MAX_ATTRIBUTE_VALUE_BYTES} bytes"
        ))),
        Some(_) => Ok(()),
    }
}

fn validate_payload_size(
    payload: &Payload,
    attributes: &Attributes,
) -> Result<(), ValidationError> {
    let payload_bytes = match payload {
        Payload::Generated(size) => Some(size.max()),
        Payload::Custom(payloads) => payloads.iter().map(Bytes::len).max(),
    };
    let payload_bytes =
        payload_bytes.ok_or_else(|| ValidationError::new("at least one payload is required"))?;
    let compute_max_bytes = |(key, choices): (&String, &Choices<String>)| {
        let value_bytes = choices.values().iter().map(String::len).max().unwrap_or(0);
        ATTRIBUTE_FRAMING_BYTES + key.len() + value_bytes
    };
    let attribute_bytes: usize = attributes.iter().map(compute_max_bytes).sum();
    let available_bytes = MAX_REQUEST_BYTES - REQUEST_OVERHEAD_BYTES - attribute_bytes;
    if payload_bytes > available_bytes {
        return Err(ValidationError::new(format!(
            "a payload of {payload_bytes} bytes exceeds the limit of {available_bytes} bytes \
             (Pub/Sub's 10 MB request limit, minus attributes and overhead)"
        )));
    }
    Ok(())
}

fn convert_ordering_keys(
    config: Either<KeyCount, OrderingKeysConfig>,
    client_count: u32,
) -> Result<OrderingKeys, ValidationError> {
    let OrderingKeysConfig { count, hot } = match config {
        Either::Short(count) => OrderingKeysConfig { count, hot: None },
        Either::Long(config) => config,
    };
    let count = count.0 as u32;
    if count < client_count {
        return Err(ValidationError::new(format!(
            "the key count ({count}) must be at least `clients` ({client_count}), because each \
             key is published by one client"
        )));
    }
    let hot = hot.map(|hot| HotKeys { key_count: hot.keys.0 as u32, fraction: hot.share });
    if let Some(hot) = hot
        && hot.key_count >= count
    {
        let message = format!("{} must be less than `count` ({count})", hot.key_count);
        return Err(ValidationError::invalid_value("keys", message).with_parent("hot"));
    }
    Ok(OrderingKeys { count, hot })
}
