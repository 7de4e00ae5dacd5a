//! Runs one case against a new reference broker.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use futures::{
    StreamExt,
    future::{join_all, ready},
};
use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    case::Case,
    memory_network::MemoryNetwork,
    observations::{Observations, Observer},
};
use crate::{
    broker::{Activation, ActivationLog, BrokerConfig, DefectSetting, serve_connections},
    client::{Network, TcpDialer},
    clock::run_on_virtual_time,
    outcome::Run,
    runner::{Shard, context::RunContext, load::run_load, merge::RunMerger},
    scenario::Body,
    targets::{CommandContext, ConnectionOptions, ResourceManager, RunScope, Target, TargetSpec},
    workload::{PushServers, SharedLog},
};

/// The broker's wall clock at start-up, as a Unix time. It determines the ack ids.
const START_TIME: Duration = Duration::from_secs(1_800_000_000);
/// A generated case is interrupted after this time. Redeliveries to slow handlers can last for hours.
const MAX_CASE_DURATION: Duration = Duration::from_mins(10);
const NETWORK_DELAY: Duration = Duration::from_millis(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Environment {
    /// Virtual time and in-memory pipes.
    Simulated,
    /// Real time, threads and loopback sockets.
    Sockets,
}

pub struct Outcome {
    /// For shards, their merged result.
    pub run: Run,
    /// Those of the case's defect.
    pub activations: Vec<Activation>,
    pub observations: Observations,
}

/// `observations` is empty. If it has a trace, every event is added to that.
pub fn execute_case(case: &Case, environment: Environment, observations: Observations) -> Outcome {
    let observations = Arc::new(Mutex::new(observations));
    let activations = Arc::new(Mutex::new(Vec::new()));
    let log = ActivationLog(Arc::new({
        let activations = activations.clone();
        let defect = case.profile.map(|profile| profile.defect);
        move |activation: Activation| {
            if Some(activation.defect) == defect {
                activations.lock().push(activation);
            }
        }
    }));
    let create_observer = |shard| -> SharedLog {
        Some(Arc::new(Mutex::new(Observer { shard, observations: observations.clone() })))
    };
    let run = match environment {
        Environment::Simulated => run_on_virtual_time(async {
            let network = MemoryNetwork::new(NETWORK_DELAY, NETWORK_DELAY, case.seed);
            run_shards(case, Arc::new(network), log, create_observer).await
        }),
        Environment::Sockets => {
            let runtime = Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(run_shards(case, Arc::new(TcpDialer), log, create_observer))
        }
    };
    Outcome {
        run,
        activations: std::mem::take(&mut activations.lock()),
        observations: std::mem::take(&mut observations.lock()),
    }
}

/// The broker runs until the returned handle is dropped.
pub fn spawn_broker(
    network: &Arc<dyn Network>,
    settings: &[DefectSetting],
    activation_log: ActivationLog,
) -> (TargetSpec, AbortOnDropHandle<()>) {
    let listener = network.bind_address((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let config = BrokerConfig {
        defects: settings.iter().copied().collect(),
        activation_log,
        start_time: START_TIME,
        push_dialer: network.clone(),
    };
    let connections = listener.connections.filter_map(|connection| ready(connection.ok()));
    let task = tokio::spawn(serve_connections(connections, config));
    (listener.address.to_string().parse().unwrap(), AbortOnDropHandle::new(task))
}

pub async fn run_shards(
    case: &Case,
    network: Arc<dyn Network>,
    activation_log: ActivationLog,
    create_history_log: impl Fn(u32) -> SharedLog,
) -> Run {
    let Body::Load(load) = &case.scenario.body else { panic!("the scenario is not a load") };
    let (spec, _broker) = spawn_broker(&network, &case.settings, activation_log);
    let options = ConnectionOptions {
        network: network.clone(),
        transport: case.transport,
        ..Default::default()
    };
    let target = Arc::new(Target::open(&spec, &options, CommandContext::default()).await.unwrap());
    let interrupt = CancellationToken::new();
    let _timeout_task = AbortOnDropHandle::new(tokio::spawn({
        let interrupt = interrupt.clone();
        async move {
            tokio::time::sleep(MAX_CASE_DURATION).await;
            interrupt.cancel();
        }
    }));
    let is_sharded = case.shard_count > 1;
    let create_context = |index| {
        let resources =
            ResourceManager::new(target.clone(), "simulated".parse().unwrap(), 0, load.replicas);
        RunContext {
            target: target.clone(),
            resources: Arc::new(resources.with_scope(if is_sharded {
                RunScope::Sharded
            } else {
                RunScope::Exclusive
            })),
            push_servers: Arc::new(PushServers::new(network.clone(), None, None)),
            seed: load.seed.unwrap_or_default(),
            interrupt: interrupt.clone(),
            shard: is_sharded.then_some(Shard { index, count: case.shard_count }),
            start_at: None,
            live_metrics: Default::default(),
            history_log: create_history_log(index),
        }
    };
    let contexts: Vec<_> = (0..case.shard_count).map(create_context).collect();
    let runs =
        contexts.iter().map(|context| run_load(context, &case.scenario, load, Run::default()));
    let mut shards = join_all(runs).await;
    if !is_sharded {
        return shards.remove(0).run;
    }
    let mut merger = RunMerger::new(&shards[0].run);
    for shard in shards {
        // As in a real merge, only what `shard.jsonl` holds is available.
        let record = serde_json::to_string(&shard.shard_record).unwrap();
        merger.add_shard(shard.run, serde_json::from_str(&record).unwrap()).unwrap();
    }
    merger.finish()
}
