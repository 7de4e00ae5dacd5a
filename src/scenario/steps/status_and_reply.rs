//! The statuses that a step expects from the target, and its replies to deliveries.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::protocol::Code;

/// A status such as `NOT_FOUND`; `A or B`; `refused`; `preferably A`; or `temporary`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum ExpectedStatus {
    #[default]
    Ok,
    OneOf(Vec<Code>),
    /// Any error that guarantees that the request had no effect.
    Rejected,
    /// A rejection. A code other than this one is a warning.
    Preferably(Code),
    /// A retryable error.
    Temporary,
}

impl TryFrom<String> for ExpectedStatus {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Ok(match text.as_str() {
            "OK" => Self::Ok,
            "refused" => Self::Rejected,
            "temporary" => Self::Temporary,
            codes => match codes.strip_prefix("preferably ") {
                Some(code) => Self::Preferably(code.parse()?),
                None => Self::OneOf(codes.split(" or ").map(str::parse).collect::<Result<_, _>>()?),
            },
        })
    }
}

impl fmt::Display for ExpectedStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok => f.write_str("OK"),
            Self::OneOf(codes) => {
                f.write_str(&codes.iter().map(|code| code.name()).collect::<Vec<_>>().join(" or "))
            }
            Self::Rejected => f.write_str("a rejection"),
            Self::Preferably(code) => write!(f, "a rejection with {code}"),
            Self::Temporary => f.write_str("a temporary error"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reply {
    /// No reply, so the message stays leased.
    Hold,
    Ack,
    Nack,
    /// An HTTP status, for push only.
    Http(u16),
}

/// `ack`, `nack`, `hold` or an HTTP status; a list of these, one for each delivery of a message,
/// of which the last repeats; or a map from message names to either form.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Value")]
pub struct Replies {
    pub(in crate::scenario) default_replies: Vec<Reply>,
    pub(in crate::scenario) by_message: IndexMap<String, Vec<Reply>>,
}

impl Replies {
    /// The reply to a message that has had `previous_deliveries` in this step.
    pub fn select_reply(&self, message_name: &str, previous_deliveries: usize) -> Reply {
        let replies = self.by_message.get(message_name).unwrap_or(&self.default_replies);
        replies.get(previous_deliveries).or(replies.last()).copied().unwrap_or(Reply::Hold)
    }

    pub(super) fn has_http_status(&self) -> bool {
        let mut replies = self.by_message.values().flatten().chain(&self.default_replies);
        replies.any(|reply| matches!(reply, Reply::Http(_)))
    }
}

impl TryFrom<Value> for Replies {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let Value::Object(entries) = value else {
            return Ok(Self { default_replies: parse_replies(&value)?, ..Self::default() });
        };
        let mut by_message = IndexMap::new();
        for (message_name, replies) in entries {
            by_message.insert(message_name, parse_replies(&replies)?);
        }
        Ok(Self { default_replies: Vec::new(), by_message })
    }
}

fn parse_replies(value: &Value) -> Result<Vec<Reply>, String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().map(parse_reply).collect()
}

fn parse_reply(value: &Value) -> Result<Reply, String> {
    match (value.as_str(), value.as_u64()) {
        (Some("hold"), _) => Ok(Reply::Hold),
        (Some("ack"), _) => Ok(Reply::Ack),
        (Some("nack"), _) => Ok(Reply::Nack),
        (_, Some(status @ 200..=599)) => Ok(Reply::Http(status as u16)),
        _ => Err(format!("expected ack, nack, hold or a status from 200 to 599, found {value}")),
    }
}
