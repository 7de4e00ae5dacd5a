//! Names, creates and deletes the topics and subscriptions of one run.

use std::sync::{Arc, OnceLock};

use futures::{StreamExt, stream};
use indexmap::IndexSet;
use parking_lot::Mutex;
use prost::Message;

use super::{
    admin::{AdminClient, AdminError, MAX_CONCURRENT_CALLS, Resource, RetainedTopic},
    marker::RunScope,
    names::RunId,
    resource_config::{self, SubscriptionNames},
    target::Target,
};
use crate::{
    protocol::{Method, names::ResourceKind, proto},
    scenario::Scenario,
};

/// Appended to the namespace of dead-letter topics and their subscriptions.
const DEAD_LETTER_SUFFIX: &str = "dead";

pub struct ResourceManager {
    target: Arc<Target>,
    run_id: RunId,
    scope: RunScope,
    /// The index of this run among the runs of one command.
    run_index: usize,
    replica_count: u32,
    /// The resources that this run created, or may have created.
    tracked: Mutex<IndexSet<Resource>>,
}

impl ResourceManager {
    pub fn new(target: Arc<Target>, run_id: RunId, run_index: usize, replica_count: u32) -> Self {
        let scope = RunScope::Exclusive;
        Self { target, run_id, scope, run_index, replica_count, tracked: Mutex::default() }
    }

    pub fn with_scope(self, scope: RunScope) -> Self {
        Self { scope, ..self }
    }

    /// A string that is unique to the run, and equal for all of its shards.
    pub fn run_key(&self) -> String {
        self.run_id.format_resource_id(&self.run_index.to_string(), "")
    }

    /// Returns the full name of the resource that the scenario calls `name`.
    pub fn format_name(&self, kind: ResourceKind, replica: u32, name: &str) -> String {
        self.format_full_name(kind, replica, "", name)
    }

    pub fn format_topic_name(&self, replica: u32, name: &str) -> String {
        self.format_name(ResourceKind::Topic, replica, name)
    }

    pub fn format_subscription_name(&self, replica: u32, name: &str) -> String {
        self.format_name(ResourceKind::Subscription, replica, name)
    }

    pub fn format_dead_letter_topic_name(&self, replica: u32, subscription: &str) -> String {
        self.format_full_name(ResourceKind::Topic, replica, DEAD_LETTER_SUFFIX, subscription)
    }

    pub fn format_dead_letter_subscription_name(&self, replica: u32, subscription: &str) -> String {
        self.format_full_name(ResourceKind::Subscription, replica, DEAD_LETTER_SUFFIX, subscription)
    }

    /// Adds a resource to those that [`delete_all`](Self::delete_all) deletes.
    pub fn track_resource(&self, kind: ResourceKind, full_name: &str) {
        self.tracked.lock().insert((kind, full_name.into()));
    }

    /// Creates the scenario's resources. It can be called again after the target restarts.
    ///
    /// A resource that already exists is an error, unless this run or another shard created it.
    pub async fn create_all(
        &self,
        scenario: &Scenario,
        push_url: impl Fn(u32, &str) -> Option<String>,
    ) -> Result<(), AdminError> {
        let (topics, subscriptions) = self.build_configs(scenario, push_url);
        tracing::debug!(topics = topics.len(), subscriptions = subscriptions.len(), "creating");
        let admin = &AdminClient::new(&self.target);
        let create_topic = |topic: proto::Topic| async move {
            self.create_tracked(admin, ResourceKind::Topic, &topic.name, &topic).await
        };
        let create_subscription = |subscription: proto::Subscription| async move {
            self.create_tracked(
                admin,
                ResourceKind::Subscription,
                &subscription.name,
                &subscription,
            )
            .await
        };
        create_concurrently(topics, create_topic).await?;
        create_concurrently(subscriptions, create_subscription).await
    }

    /// Deletes the tracked resources, except the returned topics.
    pub async fn delete_all(&self) -> Result<Vec<RetainedTopic>, AdminError> {
        let tracked: Vec<Resource> = self.tracked.lock().drain(..).collect();
        AdminClient::new(&self.target).delete_resources(&self.run_id, &tracked).await
    }

    async fn create_tracked(
        &self,
        admin: &AdminClient,
        kind: ResourceKind,
        name: &str,
        config: &impl Message,
    ) -> Result<(), AdminError> {
        let method = if kind == ResourceKind::Topic {
            Method::CREATE_TOPIC
        } else {
            Method::CREATE_SUBSCRIPTION
        };
        // Track it before the call, which may take effect without a response.
        let resource = (kind, name.to_owned());
        let is_first_call = self.tracked.lock().insert(resource.clone());
        match admin.create_resource(method, name, config).await {
            Err(error) if error.is_conflict() => {
                if !is_first_call || self.scope == RunScope::Sharded {
                    return Ok(());
                }
                self.tracked.lock().swap_remove(&resource);
                Err(error)
            }
            result => result,
        }
    }

    fn build_configs(
        &self,
        scenario: &Scenario,
        push_url: impl Fn(u32, &str) -> Option<String>,
    ) -> (Vec<proto::Topic>, Vec<proto::Subscription>) {
        let mut topics = Vec::new();
        let mut subscriptions = Vec::new();
        for replica in 0..self.replica_count {
            for (name, topic) in &scenario.topics {
                topics.push(resource_config::build_topic(
                    self.format_topic_name(replica, name),
                    topic,
                ));
            }
            for (name, subscription) in &scenario.subscriptions {
                let names = SubscriptionNames {
                    name: self.format_subscription_name(replica, name),
                    topic: self.format_topic_name(replica, &subscription.topic),
                    dead_letter_topic: self.format_dead_letter_topic_name(replica, name),
                    push_url: push_url(replica, name),
                };
                if subscription.dead_letter.is_some() {
                    let topic = names.dead_letter_topic.clone();
                    topics.push(proto::Topic { name: topic.clone(), ..Default::default() });
                    let reader = self.format_dead_letter_subscription_name(replica, name);
                    subscriptions.push(resource_config::build_plain_subscription(reader, topic));
                }
                subscriptions.push(resource_config::build_subscription(names, subscription));
            }
        }
        if self.target.is_gcp() {
            subscriptions.iter_mut().for_each(resource_config::apply_expiration_defaults);
        }
        (topics, subscriptions)
    }

    fn format_full_name(
        &self,
        kind: ResourceKind,
        replica: u32,
        suffix: &str,
        name: &str,
    ) -> String {
        let replica = if self.replica_count > 1 { format!("r{replica}") } else { String::new() };
        let namespace = format!("{}{replica}{suffix}", self.run_index);
        kind.format_full_name(
            self.target.project(),
            &self.run_id.format_resource_id(&namespace, name),
        )
    }
}

/// Starts no call after the first error, but waits for those in flight: a cancelled call would
/// leave its resource tracked even if the resource belongs to someone else.
async fn create_concurrently<Config, F: Future<Output = Result<(), AdminError>>>(
    configs: Vec<Config>,
    create_resource: impl Fn(Config) -> F,
) -> Result<(), AdminError> {
    let first_error = OnceLock::new();
    let create_unless_failed = |config| async {
        if first_error.get().is_none()
            && let Err(error) = create_resource(config).await
        {
            _ = first_error.set(error);
        }
    };
    stream::iter(configs).for_each_concurrent(MAX_CONCURRENT_CALLS, create_unless_failed).await;
    first_error.into_inner().map_or(Ok(()), Err)
}
