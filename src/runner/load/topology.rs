//! A scenario as the publisher clients and subscribers of this process.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use indexmap::IndexMap;
use parking_lot::Mutex;

use super::measured_windows::{build_publisher_metrics, build_subscription_metrics};
use crate::{
    check::{CheckConfig, RunConditions, SubscriptionChecker},
    client::Transport,
    clock::Time,
    fault::{FaultSchedule, MessageSelector, TargetFaults},
    history::{Origin, RunHeader},
    message::{Partition, PublisherClientId, PublisherRegistry},
    metrics::{PublisherMetrics, SubscriptionMetrics, Timeline, TimelinePoint},
    runner::context::RunContext,
    scenario::{DEFAULT_DURATION, Load, RateProfile, Scenario, Subscription},
    workload::{
        ConsumerProgress, PublisherRecorder, SharedLog, SubscriptionRecorder,
        consume::{Subscriber, SubscriptionContext},
        count_cores,
        publish::{PublisherClient, PublisherContext},
    },
};

/// The message and byte rates, per second, that one thread handles without saturating.
const SINGLE_THREAD_MESSAGE_RATE: f64 = 20_000.0;
const SINGLE_THREAD_BYTE_RATE: f64 = 100e6;

pub struct Topology<'a> {
    pub load: &'a Load,
    pub registry: Arc<PublisherRegistry>,
    pub shard: Option<Partition>,
    pub resolution: TimelineResolution,
    pub log: SharedLog,
    pub target_faults: TargetFaults,
    pub publishers: IndexMap<&'a str, PublisherEntry>,
    pub subscriptions: IndexMap<&'a str, SubscriptionEntry>,
    /// The publisher clients that this process runs.
    pub publisher_clients: Vec<Arc<PublisherClient>>,
}

pub struct PublisherEntry {
    pub context: Arc<PublisherContext>,
    pub metrics: Arc<Mutex<PublisherMetrics>>,
    pub faults: FaultSchedule,
}

pub struct SubscriptionEntry {
    pub context: Arc<SubscriptionContext>,
    pub metrics: Arc<Mutex<SubscriptionMetrics>>,
    pub faults: FaultSchedule,
    /// The number of consumer clients of each replica in this process.
    pub client_count: u32,
    pub replicas: Vec<Arc<Subscriber>>,
}

/// Timelines are coarser when there are many, so that a result stays small.
#[derive(Debug, Clone, Copy)]
pub struct TimelineResolution {
    pub interval: Duration,
    max_point_count: usize,
}

impl TimelineResolution {
    fn from_timeline_count(count: usize) -> Self {
        let interval = Duration::from_millis(if count <= 50 { 250 } else { 1000 });
        Self { interval, max_point_count: (12_000 / count.max(1)).clamp(16, 480) }
    }

    pub fn build_timeline<P: TimelinePoint>(self) -> Timeline<P> {
        Timeline::new(self.interval.as_secs_f64(), self.max_point_count)
    }
}

/// When publishing is planned to end.
fn get_schedule_end(load: &Load) -> Time {
    load.planned_duration().unwrap_or(DEFAULT_DURATION).into()
}

/// The parts of a run that determine how its history is checked. A replay builds them too.
pub struct CheckerFactory<'a> {
    load: &'a Load,
    header: &'a RunHeader,
    pub registry: Arc<PublisherRegistry>,
}

impl<'a> CheckerFactory<'a> {
    pub fn new(load: &'a Load, header: &'a RunHeader) -> Self {
        let shard =
            header.shard.map_or(Partition::WHOLE, |(index, count)| Partition { index, count });
        let registry =
            Arc::new(PublisherRegistry::new(load, &header.resource_key, header.seed, shard));
        Self { load, header, registry }
    }

    pub fn build_checker(&self, plan: &Subscription, replica: u32) -> SubscriptionChecker {
        let permanent_faults =
            FaultSchedule::from_subscription(plan, get_schedule_end(self.load)).final_state();
        let conditions = RunConditions {
            is_sharded: self.header.shard.is_some(),
            is_gcp: self.header.is_gcp,
            max_data_len: self.find_max_data_len(&plan.topic),
            permanent_delay: permanent_faults.delay + permanent_faults.jitter,
            permanent_bytes_per_second: permanent_faults.bytes_per_second,
        };
        let clients = self.registry.get_topic_clients(replica, &plan.topic);
        SubscriptionChecker::new(
            CheckConfig { plan: plan.clone(), conditions },
            self.registry.clone(),
            clients,
        )
    }

    fn find_max_data_len(&self, topic: &str) -> usize {
        let clients = self.registry.get_topic_clients(0, topic);
        clients.map(|id| self.registry.get_client(id).max_data_len()).max().unwrap_or(0)
    }
}

impl<'a> Topology<'a> {
    pub fn new(context: &RunContext, scenario: &'a Scenario, load: &'a Load) -> Self {
        let header = RunHeader {
            scenario: scenario.name.clone(),
            target: context.target.name().to_owned(),
            seed: context.seed,
            resource_key: context.resources.run_key(),
            shard: context.shard.map(|shard| (shard.index, shard.count)),
            is_gcp: context.target.is_gcp(),
        };
        let factory = CheckerFactory::new(load, &header);
        if let Some(log) = &context.history_log {
            log.lock().start_run(&header, factory.registry.clone());
        }
        let mut topology = Self {
            load,
            registry: factory.registry.clone(),
            shard: header.shard.map(|(index, count)| Partition { index, count }),
            resolution: TimelineResolution::from_timeline_count(
                load.publishers.len() + scenario.subscriptions.len(),
            ),
            log: context.history_log.clone(),
            target_faults: TargetFaults::new(&load.faults, get_schedule_end(load)),
            publishers: IndexMap::new(),
            subscriptions: IndexMap::new(),
            publisher_clients: Vec::new(),
        };

        let mut names_by_topic = BTreeMap::<&str, Vec<&str>>::new();
        for (name, plan) in &scenario.subscriptions {
            names_by_topic.entry(&plan.topic).or_default().push(name);
        }
        let get_subscription_names =
            |topic: &str| names_by_topic.get(topic).map_or(&[][..], Vec::as_slice);
        let mut progress_by_client = BTreeMap::new();
        for client in factory.registry.clients().iter().filter(|client| client.is_local) {
            let subscription_count =
                get_subscription_names(&load.publishers[&client.publisher].topic).len();
            progress_by_client
                .insert(client.id, Arc::new(ConsumerProgress::new(subscription_count)));
        }
        let mut next_index_by_topic = BTreeMap::<&str, usize>::new();
        for (name, plan) in &scenario.subscriptions {
            let next_index = next_index_by_topic.entry(&plan.topic).or_default();
            let entry = topology.build_subscription(
                context,
                &factory,
                (name, plan),
                *next_index,
                &progress_by_client,
            );
            topology.subscriptions.insert(name, entry);
            *next_index += 1;
        }
        topology.add_publishers(context.target.endpoint().transport);
        for (id, consumer_progress) in progress_by_client {
            let topic = &load.publishers[&factory.registry.get_client(id).publisher].topic;
            topology.add_publisher_client(
                context,
                id,
                consumer_progress,
                get_subscription_names(topic),
            );
        }
        topology
    }

    fn add_publishers(&mut self, transport: Transport) {
        let schedule_end = get_schedule_end(self.load);
        for (name, plan) in &self.load.publishers {
            let context = Arc::new(PublisherContext {
                plan: plan.clone(),
                duration: self.load.duration,
                transport,
                registry: self.registry.clone(),
                selector: MessageSelector::new(name, &plan.faults, schedule_end),
                is_provisioned: self.target_faults.provisioned.subscribe(),
            });
            let metrics =
                build_publisher_metrics(self.load, name, self.resolution.build_timeline());
            let faults = FaultSchedule::from_publisher(plan, schedule_end);
            self.publishers.insert(
                name,
                PublisherEntry { context, metrics: Arc::new(Mutex::new(metrics)), faults },
            );
        }
    }

    fn add_publisher_client(
        &mut self,
        context: &RunContext,
        id: PublisherClientId,
        consumer_progress: Arc<ConsumerProgress>,
        subscription_names: &[&str],
    ) {
        let info = self.registry.get_client(id);
        let publisher = &self.publishers[info.publisher.as_str()];
        let get_recorder = |name: &&str| {
            self.subscriptions[*name].replicas[info.replica as usize].recorder.clone()
        };
        let recorder = PublisherRecorder {
            origin: Origin::Publisher { publisher: info.publisher.clone() },
            log: self.log.clone(),
            metrics: publisher.metrics.clone(),
            subscriptions: subscription_names.iter().map(get_recorder).collect(),
        };
        let topic =
            context.resources.format_topic_name(info.replica, &publisher.context.plan.topic);
        let client = PublisherClient {
            context: publisher.context.clone(),
            id,
            topic,
            recorder,
            consumer_progress,
        };
        self.publisher_clients.push(Arc::new(client));
    }

    fn build_subscription(
        &self,
        context: &RunContext,
        factory: &CheckerFactory<'_>,
        (name, plan): (&str, &Subscription),
        subscription_index: usize,
        progress_by_client: &BTreeMap<PublisherClientId, Arc<ConsumerProgress>>,
    ) -> SubscriptionEntry {
        let schedule_end = get_schedule_end(self.load);
        let client_count = self.shard.unwrap_or(Partition::WHOLE).count_clients(plan.clients);
        let endpoint_count = if plan.delivery.is_push() { 1 } else { client_count };
        let timeline = self.resolution.build_timeline();
        let metrics = build_subscription_metrics(self.load, plan, endpoint_count, timeline);
        let metrics = Arc::new(Mutex::new(metrics));
        let subscription = Arc::new(SubscriptionContext {
            plan: plan.clone(),
            registry: self.registry.clone(),
            selector: MessageSelector::new(name, &plan.faults, schedule_end),
            max_data_len: factory.find_max_data_len(&plan.topic),
        });
        let is_unthrottled = |id| {
            matches!(
                self.load.publishers[&self.registry.get_client(id).publisher].rate_profile,
                RateProfile::Max { .. }
            )
        };
        let build_replica = |replica| {
            let recorder = SubscriptionRecorder {
                origin: Origin::Subscription { subscription: name.to_owned(), replica },
                log: self.log.clone(),
                checker: Mutex::new(factory.build_checker(plan, replica)),
                metrics: metrics.clone(),
            };
            let local_clients =
                progress_by_client.range(self.registry.get_topic_clients(replica, &plan.topic));
            let paced_clients = local_clients.filter(|(id, _)| is_unthrottled(**id));
            Arc::new(Subscriber {
                context: subscription.clone(),
                name: context.resources.format_subscription_name(replica, name),
                recorder: Arc::new(recorder),
                subscription_index,
                paced_clients: paced_clients
                    .map(|(id, progress)| (*id, progress.clone()))
                    .collect(),
                call_count: 0.into(),
            })
        };
        let replicas = (0..self.load.replicas).map(build_replica).collect();
        let faults = FaultSchedule::from_subscription(plan, schedule_end);
        SubscriptionEntry { context: subscription, metrics, faults, client_count, replicas }
    }

    /// Every replica of every subscription.
    pub fn iter_subscribers(&self) -> impl Iterator<Item = &Arc<Subscriber>> {
        self.subscriptions.values().flat_map(|entry| &entry.replicas)
    }

    /// A light load stays on one thread, where its latencies are lowest.
    pub fn compute_thread_count(&self) -> usize {
        let mut message_rate = 0.0;
        let mut byte_rate = 0.0;
        for plan in self.load.publishers.values() {
            let subscriptions =
                self.subscriptions.values().filter(|entry| entry.context.plan.topic == plan.topic);
            let transfers_per_message =
                (1 + subscriptions.count()) as f64 * f64::from(self.load.replicas);
            let rate =
                plan.rate_profile.peak_rate().unwrap_or(f64::INFINITY) * transfers_per_message;
            message_rate += rate;
            byte_rate += rate * plan.message.mean_bytes();
        }
        if message_rate <= SINGLE_THREAD_MESSAGE_RATE && byte_rate <= SINGLE_THREAD_BYTE_RATE {
            return 1;
        }
        let consumer_counts = self
            .subscriptions
            .values()
            .map(|entry| entry.client_count as usize * entry.replicas.len());
        (self.publisher_clients.len() + consumer_counts.sum::<usize>()).min(count_cores())
    }
}
