//! The messages that a script publishes.

use bytes::Bytes;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::scenario::{
    units::{Count, Size},
    yaml::Either,
};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "StepMessage")]
pub struct Message {
    /// The name by which later steps refer to the message.
    pub name: String,
    /// The data as text. Default: the name.
    pub(in crate::scenario) data: Option<String>,
    /// The data as bytes, such as `00 ff`.
    pub(in crate::scenario) hex: Option<Hex>,
    /// Pads the data to this size.
    pub(in crate::scenario) size: Option<Size>,
    /// The ordering key.
    #[serde(default)]
    pub key: String,
    #[serde(default)]
    pub attributes: IndexMap<String, String>,
    /// Adds this many attributes, with generated keys.
    #[serde(default)]
    pub extra_attributes: u16,
    /// Creates a group of this many messages, named `name1`, `name2` and so on.
    pub(in crate::scenario) count: Option<Count<1, 100_000>>,
}

impl Message {
    pub fn data(&self) -> Bytes {
        let mut data = self.unpadded_data().to_vec();
        data.resize(self.len(), b'.');
        data.into()
    }

    fn unpadded_data(&self) -> &[u8] {
        match (&self.hex, &self.data) {
            (Some(Hex(bytes)), _) => bytes,
            (None, text) => text.as_ref().unwrap_or(&self.name).as_bytes(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.size.map_or(self.unpadded_data().len(), |size| size.0 as usize)
    }

    /// The members of the group, or this message alone if it has no `count`.
    pub(super) fn expand_group(&self) -> Result<Vec<Self>, String> {
        if self.hex.is_some() && self.data.is_some() {
            return Err(format!("message `{}` has both `data` and `hex`", self.name));
        }
        let create_member =
            |number| Self { name: format!("{}{number}", self.name), ..self.clone() };
        let members = match self.count {
            None => vec![self.clone()],
            Some(Count(count)) => (1..=count).map(create_member).collect(),
        };
        match members.iter().find(|member| member.unpadded_data().len() > member.len()) {
            Some(member) => Err(format!(
                "the data of `{}` has {} bytes, which exceeds its `size` ({} bytes)",
                member.name,
                member.unpadded_data().len(),
                member.len()
            )),
            None => Ok(members),
        }
    }
}

/// A bare name is short for a message with that name as its data.
pub fn deserialize_messages<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Message>, D::Error> {
    let to_message = |entry| match entry {
        Either::Short(name) => Message { name, ..Message::default() },
        Either::Long(message) => message,
    };
    Ok(Vec::deserialize(deserializer)?.into_iter().map(to_message).collect())
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(in crate::scenario) struct Hex(Vec<u8>);

impl TryFrom<String> for Hex {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = text.split_whitespace().map(|byte| u8::from_str_radix(byte, 16));
        let bytes = bytes.collect::<Result<_, _>>();
        bytes
            .map(Self)
            .map_err(|_| "`hex` must be hexadecimal bytes separated by spaces, such as \"00 ff\"")
    }
}
