//! The names that the preceding steps have defined: resources, messages, streams and variables.

use std::{collections::HashSet, mem};

use indexmap::{IndexMap, IndexSet};

use super::{
    actions::{Action, Publish},
    script::{DeliveryChannel, DeliverySource, Step},
    template::{Variables, parse_resource_variable},
};
use crate::{
    protocol::names::ResourceKind,
    scenario::{
        suggestions::format_unknown_name,
        workload::{Delivery, Subscription},
    },
};

pub const MAX_MESSAGES: usize = 100_000;

pub struct Scope<'a> {
    pub subscriptions: &'a IndexMap<String, Subscription>,
    pub topics: IndexSet<String>,
    pub step_resources: IndexSet<(ResourceKind, String)>,
    pub delivery_sources: IndexMap<String, DeliverySource>,
    pub push_endpoints: IndexSet<String>,
    /// The members of each group. A single message is a group of one.
    pub messages: IndexMap<String, Vec<String>>,
    pub published_bytes: usize,
    /// The (subscription, message) pairs of the preceding `receive` steps.
    pub received: HashSet<(String, String)>,
    saved_variables: IndexSet<String>,
    pub marks: IndexSet<String>,
    pub open_streams: IndexSet<String>,
}

impl<'a> Scope<'a> {
    pub fn new(
        topics: impl IntoIterator<Item = String>,
        subscriptions: &'a IndexMap<String, Subscription>,
        steps: &[Step],
    ) -> Self {
        let subscribed_topics =
            subscriptions.values().map(|subscription| subscription.topic.clone());
        let published_topics = steps.iter().filter_map(|step| match &step.value {
            Action::Publish(Publish { topic, .. }) if !topic.starts_with('$') => {
                Some(topic.clone())
            }
            _ => None,
        });
        let push_subscriptions = subscriptions.iter().filter(|(name, subscription)| {
            select_channel(name, subscription) == DeliveryChannel::Push
        });
        Self {
            subscriptions,
            topics: topics.into_iter().chain(subscribed_topics).chain(published_topics).collect(),
            step_resources: IndexSet::new(),
            delivery_sources: IndexMap::new(),
            push_endpoints: push_subscriptions.map(|(name, _)| name.clone()).collect(),
            messages: IndexMap::new(),
            published_bytes: 0,
            received: HashSet::new(),
            saved_variables: IndexSet::new(),
            marks: IndexSet::new(),
            open_streams: IndexSet::new(),
        }
    }

    pub fn define_messages(&mut self, name: &str, members: Vec<String>) -> Result<(), String> {
        let is_new = self.messages.insert(name.into(), members).is_none();
        ensure_valid(is_new, &format!("duplicate message name `{name}`"))
    }

    pub fn require_open_stream(&self, name: &str) -> Result<(), String> {
        ensure_valid(
            self.open_streams.contains(name),
            &format_unknown_name("open stream", name, &self.open_streams),
        )
    }

    /// Resolves `from` for a step that receives messages, and opens its implicit stream.
    pub fn resolve_readable_source(&mut self, from: &str) -> Result<DeliverySource, String> {
        let source = self.resolve_source(from)?;
        if let DeliveryChannel::Stream(name) = &source.channel {
            if self.subscriptions.contains_key(name) {
                self.open_streams.insert(name.clone());
                // Later steps refer to the stream without the optional `$` prefix of `from`.
                self.resolve_source(name)?;
            }
            self.require_open_stream(name)?;
        }
        Ok(source)
    }

    pub fn resolve_source(&mut self, from: &str) -> Result<DeliverySource, String> {
        if let Some(source) = self.delivery_sources.get(from) {
            return Ok(source.clone());
        }
        let name = from.trim_start_matches('$');
        let create_pull_source =
            || DeliverySource { subscription: name.into(), channel: DeliveryChannel::Pull };
        let source = if let Some(declared) = self.subscriptions.get(name) {
            DeliverySource { subscription: name.into(), channel: select_channel(name, declared) }
        } else if let Some(subscription_name) = name.strip_suffix(".push") {
            let has_endpoint = self.push_endpoints.contains(subscription_name);
            ensure_valid(
                has_endpoint,
                &format!("no earlier step sends `${subscription_name}.push_url` to the target"),
            )?;
            DeliverySource {
                subscription: subscription_name.into(),
                channel: DeliveryChannel::Push,
            }
        } else if name.ends_with(".dead_letters") {
            self.resolve_variable(name).map(|_| create_pull_source())?
        } else if let Some((ResourceKind::Subscription, _)) = parse_resource_variable(name) {
            self.resolve_variable(name).map(|_| create_pull_source())?
        } else {
            let names = self.subscriptions.keys().chain(self.delivery_sources.keys());
            return Err(format_unknown_name("subscription or stream", from, names));
        };
        self.delivery_sources.insert(from.into(), source.clone());
        Ok(source)
    }

    fn get_members(&self, name: &str) -> Result<&[String], String> {
        let members = self.messages.get(name).map(Vec::as_slice);
        members.ok_or_else(|| format_unknown_name("published message", name, self.messages.keys()))
    }

    pub fn expand_groups(&self, names: &mut Vec<String>) -> Result<(), String> {
        for name in mem::take(names) {
            names.extend_from_slice(self.get_members(&name)?);
            if names.len() > MAX_MESSAGES {
                return Err(format!(
                    "the step refers to at least {} messages, which exceeds the limit of \
                     {MAX_MESSAGES}",
                    names.len()
                ));
            }
        }
        Ok(())
    }

    pub fn expand_group_keys<T: Clone>(
        &self,
        by_name: &mut IndexMap<String, T>,
    ) -> Result<(), String> {
        for (name, value) in mem::take(by_name) {
            by_name
                .extend(self.get_members(&name)?.iter().map(|name| (name.clone(), value.clone())));
        }
        Ok(())
    }

    pub fn define_saved_variables(
        &mut self,
        paths: &IndexMap<String, String>,
    ) -> Result<(), String> {
        for name in paths.keys() {
            let is_available =
                self.saved_variables.contains(name) || self.resolve_variable(name).is_err();
            ensure_valid(is_available, &format!("the name `{name}` is already in use"))?;
            self.saved_variables.insert(name.clone());
        }
        Ok(())
    }
}

impl Variables for Scope<'_> {
    /// Checks that the variable is defined. The placeholder is a valid string and timestamp.
    fn resolve_variable(&mut self, variable: &str) -> Result<String, String> {
        let (name, property) = variable.split_once('.').unwrap_or((variable, ""));
        let declared = self.subscriptions.get(name);
        if declared.is_some() && self.topics.contains(name) {
            return Err(format!("`${name}` is both a topic and a subscription; rename one"));
        }
        let step_resource = parse_resource_variable(name);
        self.step_resources.extend(step_resource.map(|(kind, name)| (kind, name.to_owned())));
        let is_subscription =
            declared.is_some() || matches!(step_resource, Some((ResourceKind::Subscription, _)));
        let is_resource = is_subscription
            || step_resource.is_some()
            || self.topics.contains(name)
            || name == "project";
        let is_message = self.messages.get(name).is_some_and(|members| members[..] == [name]);
        let exists = match property {
            "" => is_resource || name == "now" || self.saved_variables.contains(name),
            "id" => is_resource || is_message,
            "ack_id" | "publish_time" => is_message,
            "dead_letters" => declared.is_some_and(|declared| declared.dead_letter.is_some()),
            "push_url" => is_subscription,
            _ => false,
        };
        if !exists {
            let names =
                self.topics.iter().chain(self.subscriptions.keys()).chain(&self.saved_variables);
            return Err(
                format_unknown_name("variable", variable, names) + " (`$$` is a literal `$`)"
            );
        }
        if property == "push_url" {
            self.push_endpoints.insert(name.to_owned());
        }
        Ok(jiff::Timestamp::UNIX_EPOCH.to_string())
    }

    fn padding_text(&self) -> &str {
        "x"
    }
}

fn select_channel(name: &str, subscription: &Subscription) -> DeliveryChannel {
    match subscription.delivery {
        Delivery::Pull => DeliveryChannel::Pull,
        Delivery::StreamingPull => DeliveryChannel::Stream(name.into()),
        Delivery::Push | Delivery::PushUnwrapped => DeliveryChannel::Push,
    }
}

pub fn ensure_valid(condition: bool, error_message: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(error_message.into()) }
}
