//! A validated script.

use indexmap::{IndexMap, IndexSet};

use super::actions::Action;
use crate::{outcome::Level, protocol::names::ResourceKind, scenario::yaml::Located};

pub type Step = Located<Action>;

#[derive(Debug, Clone)]
pub struct Script {
    /// The file name that a failure reports.
    pub file: String,
    pub level: Level,
    /// The documentation of the behavior under test.
    pub source: String,
    /// The script takes minutes, so the suite runs it only when it is selected by its full id.
    pub is_slow: bool,
    /// The name of each message group is replaced by the names of its members.
    pub steps: Vec<Step>,
    /// Every topic that the scenario or its steps refer to. They are created before the first step.
    pub topics: IndexSet<String>,
    /// The resources that the steps create, which they refer to as `$topics/name`.
    pub step_resources: IndexSet<(ResourceKind, String)>,
    /// The source that each `from` and `stream` value refers to.
    pub delivery_sources: IndexMap<String, DeliverySource>,
    /// The variable names of the subscriptions that need a push endpoint.
    pub push_endpoints: IndexSet<String>,
}

/// A subscription, and the channel through which its messages are received.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DeliverySource {
    /// The name of the variable that contains the subscription's resource name.
    pub subscription: String,
    pub channel: DeliveryChannel,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum DeliveryChannel {
    Pull,
    Push,
    /// A named stream. If no step opens it, it is opened when it is first read.
    Stream(String),
    /// A named, pending Pull call that an `open` step started.
    OpenPull(String),
}
