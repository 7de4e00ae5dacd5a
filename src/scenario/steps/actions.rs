//! The step types. The doc comments are user-facing: they become JSON Schema descriptions.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    api::Rpc,
    message::{Message, deserialize_messages},
    status_and_reply::{ExpectedStatus, Replies},
};
use crate::scenario::{
    units::{Size, Time},
    workload::ApiFields,
    yaml::Either,
};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Publishes messages in one request.
    Publish(Publish),
    /// Waits for messages. The first delivery of an unexpected message fails the step.
    Receive(Box<Receive>),
    /// Expects no deliveries for a given duration.
    Quiet(Quiet),
    /// Acknowledges messages that have been received.
    Ack(Acknowledge),
    /// Nacks messages, so that they are redelivered.
    Nack(Acknowledge),
    /// Modifies the ack deadline of messages.
    Extend(Extend),
    /// Sleeps for this duration.
    Wait(Time),
    /// Records the current time under a name, for the `since` of a later step.
    Mark(String),
    /// Calls any RPC except StreamingPull.
    Call(Call),
    /// Sends a request to the REST API.
    Http(Http),
    /// Starts a stream or a Pull, for later steps to receive from.
    Open(Open),
    /// Sends another request on a stream.
    Send(SendOnStream),
    /// Closes a stream.
    Close(Close),
    /// Skips the whole script if this condition is true.
    SkipOn(SkipCondition),
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Publish {
    pub topic: String,
    #[serde(deserialize_with = "deserialize_messages")]
    #[schemars(with = "Vec<Either<String, Message>>")]
    pub messages: Vec<Message>,
    #[serde(default)]
    pub status: ExpectedStatus,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Receive {
    /// A subscription, its `.dead_letters` or `.push` endpoint, or a stream or Pull that a
    /// step has opened.
    pub from: String,
    /// The messages that must arrive. Name one twice to expect it twice.
    #[serde(default)]
    pub expect: Vec<String>,
    /// Messages that are permitted but not required.
    #[serde(default)]
    pub allow: Vec<String>,
    /// Messages of one ordering key must arrive in the order of `expect`.
    #[serde(default)]
    pub ordered: bool,
    /// The total timeout. Default: 15s, restarted by each expected message.
    pub within: Option<Time>,
    /// Keeps receiving for this long after the last expected message.
    pub linger: Option<Time>,
    /// The maximum number of deliveries of each message.
    pub at_most: Option<u32>,
    /// The minimum time from the start of the previous step to a delivery of an expected message.
    pub not_before: Option<Time>,
    /// A `mark` from which `not_before` is measured instead.
    pub since: Option<String>,
    /// The reply to each delivery. Default `hold`.
    #[serde(default)]
    pub reply: Replies,
    /// A pattern that the delivery must match, by message name.
    #[serde(default)]
    pub fields: IndexMap<String, ApiFields>,
    /// Variables to set from fields of the last expected delivery.
    #[serde(default)]
    pub save: IndexMap<String, String>,
    /// Fields to set in each Pull request.
    #[serde(default)]
    pub request: ApiFields,
    /// A pattern that each non-empty response must match. Without `expect`, it applies to the
    /// next response.
    pub response: Option<ApiFields>,
    /// The error that Pull must return, or with which the stream must end.
    #[serde(default)]
    pub status: ExpectedStatus,
    /// Another subscription to receive from and reply to during this step.
    pub meanwhile: Option<ConcurrentReceive>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConcurrentReceive {
    pub from: String,
    #[serde(default)]
    pub reply: Replies,
    /// The maximum number of deliveries of each message from this subscription.
    pub at_most: Option<u32>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quiet {
    pub from: String,
    #[serde(rename = "for")]
    pub duration: Time,
    /// Messages that are permitted to arrive.
    #[serde(default)]
    pub allow: Vec<String>,
    /// The maximum number of deliveries of each message in `allow`.
    pub at_most: Option<u32>,
    /// The maximum delay before the quiet period starts. Deliveries until then are nacked.
    pub starts_within: Option<Time>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acknowledge {
    pub from: String,
    pub messages: Vec<String>,
    /// Skips the messages that have not been received.
    #[serde(default)]
    pub if_received: bool,
    /// Repeats the ack ids until the request is this large.
    pub pad_to: Option<Size<0, { 64 << 20 }>>,
    #[serde(default)]
    pub status: ExpectedStatus,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Extend {
    pub from: String,
    pub messages: Vec<String>,
    /// The new deadline, relative to now, in whole seconds.
    pub to: Time,
    #[serde(default)]
    pub status: ExpectedStatus,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub method: Rpc,
    /// The request message, in the API's JSON form.
    #[serde(default)]
    pub request: ApiFields,
    #[serde(default)]
    pub status: ExpectedStatus,
    /// A pattern that the response must match. The pages of a list are concatenated.
    #[serde(default)]
    pub response: ApiFields,
    /// A pattern that the error's ErrorInfo must match.
    pub details: Option<ApiFields>,
    /// The timeout of the call. Default 30s.
    pub within: Option<Time>,
    /// Repeats the call for up to this long, until the response matches.
    pub repeat_for: Option<Time>,
    /// Variables to set from fields of the response.
    #[serde(default)]
    pub save: IndexMap<String, String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Http {
    pub method: HttpMethod,
    /// The URL path, such as `/v1/$orders:publish`.
    pub path: String,
    /// Request headers. With `Content-Encoding: gzip`, the body is compressed.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    pub body: Option<Value>,
    /// The expected HTTP status. Default 200.
    pub status: Option<u16>,
    /// A pattern that the JSON response must match. The pages of a list are concatenated.
    #[serde(default)]
    pub response: ApiFields,
    /// Repeats the request for up to this long, until the response matches.
    pub repeat_for: Option<Time>,
    /// Variables to set from fields of the response.
    #[serde(default)]
    pub save: IndexMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum HttpMethod {
    Get,
    Put,
    Post,
    Patch,
    Delete,
}

impl HttpMethod {
    pub fn name(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Put => "PUT",
            Self::Post => "POST",
            Self::Patch => "PATCH",
            Self::Delete => "DELETE",
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Open {
    /// A name for a new stream.
    pub stream: Option<String>,
    /// A name for a single Pull that waits for messages.
    pub pull: Option<String>,
    /// The subscription.
    pub from: String,
    /// Fields to set in the first request.
    #[serde(default)]
    pub request: ApiFields,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendOnStream {
    pub stream: String,
    /// A StreamingPullRequest in the API's JSON form.
    pub request: ApiFields,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Close {
    pub stream: String,
    /// Cancels the stream without half-closing it first.
    #[serde(default)]
    pub cancel: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SkipCondition {
    /// The run uses `--transport rest`.
    Rest,
    /// The target is Google Cloud Pub/Sub.
    Gcp,
}
