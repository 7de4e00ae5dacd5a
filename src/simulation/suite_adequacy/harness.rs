//! Runs one case against a new, intercepted reference broker.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use futures::{StreamExt, future::ready};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{
    interceptor::{InterceptedService, Interception, Interceptor, STEP_MARKER_PREFIX},
    push_relay::PushRelay,
};
use crate::{
    broker::{BrokerConfig, BrokerService},
    client::Network,
    clock::run_on_virtual_time,
    conformance::{ScriptContext, run_script},
    outcome::{Case, Level, Run, Verdict},
    scenario::{
        Body, Scenario, load_conformance_suite,
        steps::{Action, Script, Step},
    },
    server,
    simulation::memory_network::MemoryNetwork,
    targets::{CommandContext, ConnectionOptions, ResourceManager, Target},
    workload::PushServers,
};

const NETWORK_DELAY: Duration = Duration::from_millis(1);

pub struct ScriptCase {
    pub scenario: Scenario,
    pub script: Script,
}

/// Loads every case except the load cases.
pub fn load_script_cases() -> Vec<ScriptCase> {
    let scenarios = load_conformance_suite().unwrap().into_iter().map(|case| case.scenario);
    let to_case = |scenario: Scenario| match &scenario.body {
        Body::Script(script) => Some(ScriptCase { script: Script::clone(script), scenario }),
        Body::Load(_) => None,
    };
    scenarios.filter_map(to_case).collect()
}

impl ScriptCase {
    pub fn id(&self) -> &str {
        &self.scenario.name
    }

    /// The verdict on a target that violates the case's rule.
    pub fn violation_verdict(&self) -> Verdict {
        if self.script.level == Level::Must { Verdict::Fail } else { Verdict::Warn }
    }

    pub fn run_all_steps(&self, interceptor: Arc<dyn Interceptor>) -> Run {
        self.run_first_steps(self.script.steps.len(), interceptor)
    }

    pub fn run_first_steps(&self, step_count: usize, interceptor: Arc<dyn Interceptor>) -> Run {
        let steps = insert_step_markers(&self.script.steps[..step_count]);
        let script = Script { steps, ..self.script.clone() };
        let case = Case { level: script.level, ..Case::default() };
        run_on_virtual_time(async {
            let context = start_target(interceptor).await;
            run_script(context, &self.scenario, &script, Run { case: Some(case), ..Run::default() })
                .await
        })
    }
}

/// Inserts a call before each step, which notifies the interceptor that the step has started.
fn insert_step_markers(steps: &[Step]) -> Vec<Step> {
    let mut marked_steps = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let is_timed_from_previous_step = matches!(
            &step.value,
            Action::Receive(receive) if receive.not_before.is_some() && receive.since.is_none()
        );
        if !is_timed_from_previous_step {
            let request = json!({"topic": format!("{STEP_MARKER_PREFIX}{index}")});
            let call = json!({"call": {"method": "GetTopic", "request": request}});
            marked_steps
                .push(Step { value: serde_json::from_value(call).unwrap(), ..step.clone() });
        }
        marked_steps.push(step.clone());
    }
    marked_steps
}

/// The broker runs until the runtime is dropped.
async fn start_target(interceptor: Arc<dyn Interceptor>) -> ScriptContext {
    let network: Arc<dyn Network> = Arc::new(MemoryNetwork::new(NETWORK_DELAY, Duration::ZERO, 0));
    let listener = network.bind_address((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let interception = Arc::new(Interception::new(interceptor));
    let push_relay = PushRelay { network: network.clone(), interception: interception.clone() };
    // The broker starts at the wall-clock time, which a case's `$now` reads too.
    let default_config = BrokerConfig::new(Default::default());
    let config = BrokerConfig { push_dialer: Arc::new(push_relay), ..default_config };
    let broker = Arc::new(BrokerService::new(config));
    broker.spawn_background_work().detach();
    let connections = listener.connections.filter_map(|connection| ready(connection.ok()));
    let service = Arc::new(InterceptedService { broker, interception });
    tokio::spawn(server::serve_connections(service, connections));

    let spec = listener.address.to_string().parse().unwrap();
    let options = ConnectionOptions { network: network.clone(), ..Default::default() };
    let target = Arc::new(Target::open(&spec, &options, CommandContext::default()).await.unwrap());
    let resources = ResourceManager::new(target.clone(), "simulated".parse().unwrap(), 0, 1);
    ScriptContext {
        target,
        resources: Arc::new(resources),
        push_servers: Arc::new(PushServers::new(network, None, None)),
        timeout_multiplier: 1.0,
        interrupt: CancellationToken::new(),
    }
}
