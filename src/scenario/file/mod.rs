//! The structure of a scenario file. Each part validates itself and converts to its part of a plan.
//!
//! The doc comments on deserialized types are user-facing: they become JSON Schema descriptions.

mod api;
mod common_types;
mod distribution;
mod faults;
mod message;
mod payload_cache;
mod publisher;
mod resource_file;
mod stages;
mod subscription;
mod topology;

use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

pub(super) use self::payload_cache::PayloadCache;
pub use self::resource_file::ResourceFile;
use self::{
    common_types::ScenarioKind, faults::TargetFaultConfig, publisher::PublisherConfig,
    subscription::SubscriptionConfig,
};
use super::{
    defaults, limits,
    names::validate_label,
    plan::{Body, Scenario},
    steps::{Script, ScriptConfig, Step},
    threshold::Threshold,
    units::{Count, Time},
    validation_error::{KeyContext, ValidationError},
    workload::{ApiFields, Load, Subscription, Topic},
    yaml::Node,
};
use crate::outcome::{Level, TargetUsage};

const SCRIPT_ONLY_KEYS: &[&str] = &["level", "source", "slow"];
const LOAD_ONLY_KEYS: &[&str] = &[
    "publishers",
    "duration",
    "warmup",
    "drain",
    "idle",
    "seed",
    "replicas",
    "faults",
    "thresholds",
];
const LOAD_ONLY_SUBSCRIPTION_KEYS: &[&str] = &[
    "clients",
    "start",
    "flow_control",
    "work",
    "concurrency",
    "extend_leases",
    "faults",
    "thresholds",
];

/// A load scenario has `publishers` and `subscriptions`; a scripted one has `steps`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "pubsub-bench scenario", extend("patternProperties" = {"^x-": true}))]
pub(super) struct ScenarioFile {
    /// Identifies the scenario in results. Default: the file name without its extension.
    name: Option<String>,
    /// Shown in reports.
    description: Option<String>,
    /// How long to publish, including the warm-up. Default 10s, unless every publisher has a
    /// `count` or `stages`.
    duration: Option<Time>,
    /// An initial period that is checked, but excluded from rates and latencies. Default 0.
    warmup: Option<Time>,
    /// After publishing ends, how long to wait for undelivered messages without any progress.
    drain: Option<Time>,
    /// How long to keep monitoring the target after the drain. Default 0.
    idle: Option<Time>,
    /// The random seed. Default: a random value, which is printed.
    seed: Option<Count<0, { u64::MAX }>>,
    /// The number of independent copies of all topics, publishers and subscriptions. Default 1.
    replicas: Option<Count<1, { limits::MAX_REPLICAS }>>,
    /// Topic settings. A topic that a publisher refers to is created without an entry here.
    #[serde(default)]
    topics: IndexMap<String, Option<TopicConfig>>,
    #[serde(default)]
    publishers: IndexMap<String, PublisherConfig>,
    #[serde(default)]
    subscriptions: IndexMap<String, SubscriptionConfig>,
    /// Faults that act on the target itself.
    #[serde(default)]
    faults: Vec<TargetFaultConfig>,
    /// Bounds on the metrics of a launched target, such as `target.peak_rss < 1GiB`.
    #[serde(default)]
    thresholds: Vec<Threshold<TargetUsage>>,
    /// Runs each combination of the axes. An axis is a key path with a list of values, or a name
    /// with named sets of overrides.
    #[serde(rename = "matrix")]
    #[schemars(with = "Option<IndexMap<String, serde_json::Value>>")]
    _matrix: Option<IgnoredAny>,
    /// The steps of a scripted scenario, which has no `publishers`.
    steps: Option<Vec<Step>>,
    /// The verdict of a failed step: `must` is a failure and `should` is a warning. Default `must`.
    level: Option<Level>,
    /// The documentation of the behavior that a script tests.
    source: Option<String>,
    /// The script takes minutes, so the suite runs it only when it is selected by its full id.
    slow: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Topic")]
struct TopicConfig {
    /// Any field of the API's Topic, in its JSON form.
    #[serde(default)]
    api: ApiFields,
}

impl ScenarioFile {
    /// `tree` is the node that `self` was deserialized from, and `path` is its file.
    pub fn into_plan(
        mut self,
        tree: &Node,
        path: &Path,
        payloads: &mut PayloadCache,
    ) -> Result<Scenario, ValidationError> {
        let kind = if self.steps.is_some() { ScenarioKind::Script } else { ScenarioKind::Load };
        reject_inapplicable_keys(tree, kind)?;
        let file_stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let name = self.name.take().unwrap_or_else(|| file_stem.into_owned());
        validate_label(&name).with_parent("name")?;
        let description = self.description.take().unwrap_or_default().trim().to_owned();
        let mut topics = convert_entries("topics", &mut self.topics, |topic| {
            let fields = topic.map(|topic| topic.api).unwrap_or_default();
            Ok(Topic { api: api::normalize_topic_fields(fields).with_parent("api")? })
        })?;
        let subscriptions = convert_entries("subscriptions", &mut self.subscriptions, |config| {
            config.into_plan(kind)
        })?;
        topology::validate_names(&topics, &subscriptions)?;

        let body = match kind {
            ScenarioKind::Load => {
                let load = self.into_load(payloads)?;
                topology::validate_topology(&load, &topics, &subscriptions)?;
                stages::validate_named_stages(&load, &subscriptions)?;
                for publisher in load.publishers.values() {
                    topics.entry(publisher.topic.clone()).or_default();
                }
                Body::Load(load)
            }
            ScenarioKind::Script => {
                let script = self.into_script(path, &topics, &subscriptions)?;
                for topic in &script.topics {
                    topics.entry(topic.clone()).or_default();
                }
                Body::Script(script)
            }
        };
        Ok(Scenario { name, description, variant: IndexMap::new(), topics, subscriptions, body })
    }

    fn into_load(mut self, payloads: &mut PayloadCache) -> Result<Load, ValidationError> {
        let publishers = convert_entries("publishers", &mut self.publishers, |config| {
            config.into_plan(payloads)
        })?;
        let default_duration = defaults::compute_duration(publishers.values());
        let load = Load {
            duration: self.duration.map(|duration| duration.0).or(default_duration),
            warmup: self.warmup.unwrap_or_default().0,
            drain: self.drain.map(|drain| drain.0),
            idle: self.idle.unwrap_or_default().0,
            seed: self.seed.map(|seed| seed.0),
            replicas: self.replicas.map_or(1, |replicas| replicas.0 as u32),
            publishers,
            faults: faults::convert_faults(self.faults, TargetFaultConfig::into_plan)?,
            thresholds: self.thresholds,
        };
        validate_duration(&load)?;
        Ok(load)
    }

    fn into_script(
        self,
        path: &Path,
        topics: &IndexMap<String, Topic>,
        subscriptions: &IndexMap<String, Subscription>,
    ) -> Result<Script, ValidationError> {
        let config = ScriptConfig {
            file: path.display().to_string(),
            level: self.level.unwrap_or_default(),
            source: self.source.unwrap_or_default(),
            is_slow: self.slow.unwrap_or(false),
            steps: self.steps.unwrap_or_default(),
        };
        config.into_script(topics.keys().cloned(), subscriptions)
    }
}

/// Drains `configs`, the entries under the key `section`, and converts each one.
fn convert_entries<Config, Plan>(
    section: &str,
    configs: &mut IndexMap<String, Config>,
    mut convert: impl FnMut(Config) -> Result<Plan, ValidationError>,
) -> Result<IndexMap<String, Plan>, ValidationError> {
    let mut plans = IndexMap::with_capacity(configs.len());
    for (name, config) in configs.drain(..) {
        let plan = convert(config).with_parent(&name).with_parent(section)?;
        plans.insert(name, plan);
    }
    Ok(plans)
}

/// Rejects the keys that this kind of scenario would ignore.
fn reject_inapplicable_keys(tree: &Node, kind: ScenarioKind) -> Result<(), ValidationError> {
    if kind == ScenarioKind::Load {
        return reject_keys(tree, SCRIPT_ONLY_KEYS, "a scripted scenario, which has `steps`");
    }
    let valid_context = "a load scenario, and this scenario has `steps`";
    reject_keys(tree, LOAD_ONLY_KEYS, valid_context)?;
    for (name, subscription) in tree.get("subscriptions").into_iter().flat_map(Node::entries) {
        reject_keys(subscription, LOAD_ONLY_SUBSCRIPTION_KEYS, valid_context)
            .with_parent(name)
            .with_parent("subscriptions")?;
    }
    Ok(())
}

fn reject_keys(node: &Node, keys: &[&str], valid_context: &str) -> Result<(), ValidationError> {
    match keys.iter().find(|key| node.get(key).is_some_and(|value| !value.is_null())) {
        Some(key) => Err(ValidationError::invalid_key(
            key,
            format!("`{key}` is valid only for {valid_context}"),
        )),
        None => Ok(()),
    }
}

fn validate_duration(load: &Load) -> Result<(), ValidationError> {
    if load.duration.is_some_and(|duration| duration.is_zero()) {
        return Err(ValidationError::invalid_value("duration", "must be greater than 0s"));
    }
    let Some(duration) = load.planned_duration() else { return Ok(()) };
    if duration.as_secs() > limits::MAX_SECONDS {
        let message = format!(
            "the publishing duration ({}) exceeds the limit of {}; set `duration`",
            Time::<0>(duration),
            Time::<0>(std::time::Duration::from_secs(limits::MAX_SECONDS))
        );
        return Err(ValidationError::invalid_key("publishers", message));
    }
    if !load.warmup.is_zero() && load.warmup >= duration {
        let message = format!(
            "{} must be less than the publishing duration ({})",
            Time::<0>(load.warmup),
            Time::<0>(duration)
        );
        return Err(ValidationError::invalid_value("warmup", message));
    }
    Ok(())
}
