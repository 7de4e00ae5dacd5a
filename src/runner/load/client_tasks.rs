//! Starts the run's clients on their worker threads, and stops them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};
use tokio::{runtime::Handle, time::Instant};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use super::topology::{SubscriptionEntry, Topology};
use crate::{
    client::Client,
    clock::Clock,
    fault::{FaultBroadcast, FaultSchedule, FaultyNetwork},
    runner::context::RunContext,
    workload::{
        HarnessErrors, PushEndpoint, WorkerThreads, WorkloadDialer,
        consume::{PullConsumer, PushConsumer, Subscriber, consume_dead_letters},
    },
};

/// The delay before the clock starts, in which consumers open their calls: a fixed minimum plus an
/// increment for each task.
const MIN_START_DELAY: Duration = Duration::from_millis(50);
const START_DELAY_PER_TASK: Duration = Duration::from_micros(200);
/// With `--start-at`, clients connect this long before the start.
const CONNECT_LEAD_TIME: Duration = Duration::from_secs(1);
const MAX_CONCURRENT_CONNECTS: usize = 64;

pub struct ClientTasks<'a> {
    context: &'a RunContext,
    workers: &'a WorkerThreads,
    errors: HarnessErrors,
    pending_tasks: Vec<PendingTask>,
    /// By replica and subscription.
    push_endpoints: HashMap<(u32, String), PushEndpoint>,
    publishers: TaskTracker,
    consumers: TaskTracker,
    /// The tasks that are aborted without a graceful shutdown.
    background_tasks: Vec<AbortOnDropHandle<()>>,
    stop_token: CancellationToken,
}

/// A task that is spawned once the run's clock exists.
struct PendingTask {
    role: TaskRole,
    runtime: Handle,
    /// It is connected first, so that no message's latency includes connecting.
    client_to_connect: Option<Client>,
    build_future: Box<dyn FnOnce(Clock) -> BoxFuture<'static, ()> + Send + Sync>,
}

enum TaskRole {
    Publisher,
    Consumer,
    Background,
}

/// The faults that apply to the clients of one publisher or subscription.
struct FaultContext {
    faults: FaultBroadcast,
    network: Option<FaultyNetwork>,
}

impl<'a> ClientTasks<'a> {
    pub fn new(
        context: &'a RunContext,
        topology: &Topology<'_>,
        workers: &'a WorkerThreads,
        errors: HarnessErrors,
    ) -> Result<Self> {
        let mut tasks = Self {
            context,
            workers,
            errors,
            pending_tasks: Vec::new(),
            push_endpoints: HashMap::new(),
            publishers: TaskTracker::new(),
            consumers: TaskTracker::new(),
            background_tasks: Vec::new(),
            stop_token: CancellationToken::new(),
        };
        let mut networks = HashMap::new();
        for (&name, entry) in &topology.publishers {
            networks.insert(name, tasks.add_fault_schedule(&entry.faults).network);
        }
        for publisher in &topology.publisher_clients {
            let publisher = publisher.clone();
            let network = networks[publisher.info().publisher.as_str()].clone();
            let stop_token = tasks.stop_token.clone();
            tasks.add_client_task(TaskRole::Publisher, network, move |client, clock| async move {
                publisher.run(&client, clock, &stop_token).await;
            });
        }
        for (name, entry) in &topology.subscriptions {
            tasks.add_consumers(name, entry)?;
        }
        Ok(tasks)
    }

    fn add_task<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        role: TaskRole,
        runtime: &Handle,
        client_to_connect: Option<Client>,
        build_future: impl FnOnce(Clock) -> F + Send + Sync + 'static,
    ) {
        let errors = self.errors.clone();
        let build_future = Box::new(move |clock| errors.catch_panic(build_future(clock)).boxed());
        self.pending_tasks.push(PendingTask {
            role,
            runtime: runtime.clone(),
            client_to_connect,
            build_future,
        });
    }

    /// Adds a task that has its own connection to the target.
    fn add_client_task<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        role: TaskRole,
        network: Option<FaultyNetwork>,
        build_future: impl FnOnce(Client, Clock) -> F + Send + Sync + 'static,
    ) {
        let is_blocked =
            network.as_ref().is_some_and(|network| network.faults.current().blocks_connecting());
        let dialer = WorkloadDialer {
            dialer: self.context.target.dialer().clone(),
            network,
            errors: self.errors.clone(),
        };
        let client = self.context.target.create_client_with_dialer(Arc::new(dialer));
        let client_to_connect = (!is_blocked).then(|| client.clone());
        self.add_task(role, self.workers.assign_runtime(), client_to_connect, move |clock| {
            build_future(client, clock)
        });
    }

    fn add_fault_schedule(&mut self, schedule: &FaultSchedule) -> FaultContext {
        let faults = FaultBroadcast::new(schedule.initial_state());
        let network = schedule
            .affects_connections()
            .then(|| FaultyNetwork { faults: faults.clone(), seed: self.context.seed });
        let schedule = schedule.clone();
        let broadcast = faults.clone();
        self.add_task(TaskRole::Background, &Handle::current(), None, move |clock| {
            schedule.run(clock, move |faults| broadcast.send(faults))
        });
        FaultContext { faults, network }
    }

    fn add_consumers(&mut self, name: &str, entry: &SubscriptionEntry) -> Result<()> {
        let plan = &entry.context.plan;
        let fault_context = self.add_fault_schedule(&entry.faults);
        for (replica, subscriber) in (0..).zip(&entry.replicas) {
            if plan.delivery.is_push() {
                let endpoint =
                    self.add_push_consumer(subscriber, entry.client_count, &fault_context)?;
                self.push_endpoints.insert((replica, name.to_owned()), endpoint);
            } else {
                for client_index in 0..entry.client_count as usize {
                    let subscriber = subscriber.clone();
                    let faults = fault_context.faults.subscribe();
                    let stop_token = self.stop_token.clone();
                    self.add_client_task(
                        TaskRole::Consumer,
                        fault_context.network.clone(),
                        move |client, clock| async move {
                            PullConsumer::new(subscriber, client_index, client, clock)
                                .run(faults, stop_token)
                                .await;
                        },
                    );
                }
            }
            if plan.dead_letter.is_some() {
                let subscriber = subscriber.clone();
                let subscription =
                    self.context.resources.format_dead_letter_subscription_name(replica, name);
                self.add_client_task(TaskRole::Background, None, move |client, clock| {
                    consume_dead_letters(subscriber, subscription, client, clock)
                });
            }
        }
        Ok(())
    }

    fn add_push_consumer(
        &mut self,
        subscriber: &Arc<Subscriber>,
        client_count: u32,
        fault_context: &FaultContext,
    ) -> Result<PushEndpoint> {
        let runtime = self.workers.assign_runtime();
        let faults = fault_context.faults.subscribe();
        let initial_faults = *faults.borrow();
        let consumer = Arc::new(PushConsumer::new(
            subscriber.clone(),
            client_count as usize,
            initial_faults,
            self.errors.clone(),
        ));
        let endpoint = self.context.push_servers.open_on_runtime(
            consumer.clone(),
            runtime,
            fault_context.network.clone(),
        )?;
        self.add_task(TaskRole::Background, runtime, None, move |clock| {
            consumer.set_clock(clock);
            async move { consumer.run(clock, faults).await }
        });
        Ok(endpoint)
    }

    /// By replica and subscription.
    pub fn push_urls(&self) -> HashMap<(u32, String), String> {
        self.push_endpoints
            .iter()
            .map(|(key, endpoint)| (key.clone(), endpoint.url().to_owned()))
            .collect()
    }

    /// Connects every client, then sets the run's clock and spawns the tasks.
    pub async fn start_tasks(&mut self) -> Result<Clock> {
        tokio::time::sleep(self.time_until_start().saturating_sub(CONNECT_LEAD_TIME)).await;
        let tasks = self.pending_tasks.iter();
        let clients: Vec<_> = tasks
            .filter_map(|task| Some((task.runtime.clone(), task.client_to_connect.clone()?)))
            .collect();
        let connect_client = |(runtime, client): (Handle, Client)| async move {
            anyhow::Ok(runtime.spawn(async move { client.connect().await }).await??)
        };
        stream::iter(clients)
            .map(Ok)
            .try_for_each_concurrent(MAX_CONCURRENT_CONNECTS, connect_client)
            .await?;

        let start_delay = MIN_START_DELAY + START_DELAY_PER_TASK * self.pending_tasks.len() as u32;
        let clock = Clock::starting_at(Instant::now() + self.time_until_start().max(start_delay));
        for PendingTask { role, runtime, build_future, .. } in self.pending_tasks.drain(..) {
            let future = build_future(clock);
            match role {
                TaskRole::Publisher => drop(self.publishers.spawn_on(future, &runtime)),
                TaskRole::Consumer => drop(self.consumers.spawn_on(future, &runtime)),
                TaskRole::Background => {
                    self.background_tasks.push(AbortOnDropHandle::new(runtime.spawn(future)))
                }
            }
        }
        self.publishers.close();
        self.consumers.close();
        Ok(clock)
    }

    fn time_until_start(&self) -> Duration {
        let remaining =
            self.context.start_at.map(|start_at| jiff::Timestamp::now().duration_until(start_at));
        remaining.and_then(|remaining| remaining.try_into().ok()).unwrap_or_default()
    }

    pub fn is_publishing(&self) -> bool {
        !self.publishers.is_empty()
    }

    pub async fn stop_tasks(&self) {
        self.stop_token.cancel();
        self.publishers.wait().await;
        self.consumers.wait().await;
    }
}
