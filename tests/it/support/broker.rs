//! Runs the reference broker as a child process.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::Arc,
    time::Duration,
};

use prost::Message;
use pubsub_bench::{
    client::{Client, Endpoint, TcpDialer, Transport},
    protocol::{Method, proto},
};

use super::cli_runner::{BINARY, CommandOutput, run_yaml};

pub const PROJECT: &str = "projects/pubsub-bench";
pub const NO_RESOURCES: [&str; 0] = [];
const RPC_TIMEOUT: Duration = Duration::from_secs(60);

/// A `pubsub-bench serve` process, which is killed on drop.
pub struct Broker {
    child: Child,
    pub address: String,
}

impl Broker {
    pub fn spawn(defects: &[&str]) -> Self {
        let mut command = Command::new(BINARY);
        command.args(["serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped());
        command.args(defects.iter().flat_map(|defect| ["--defect", defect]));
        let mut child = command.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address =
            line.trim().strip_prefix("listening on ").expect("`serve` did not print its address");
        Self { child, address: address.into() }
    }

    pub fn target_args(&self) -> [&str; 2] {
        ["--target", &self.address]
    }

    #[cfg(unix)]
    pub fn send_signal(&self, signal: rustix::process::Signal) {
        super::cli_runner::signal_child(&self.child, signal);
    }

    /// Returns the ids of the topics and subscriptions in [`PROJECT`].
    pub fn list_resources(&self) -> Vec<String> {
        // Both list requests have the same encoding.
        let request = proto::ListTopicsRequest { project: PROJECT.into(), ..Default::default() };
        let proto::ListTopicsResponse { topics, .. } =
            self.call_unary(Method::LIST_TOPICS, &request);
        let proto::ListSubscriptionsResponse { subscriptions, .. } =
            self.call_unary(Method::LIST_SUBSCRIPTIONS, &request);
        let topic_names = topics.into_iter().map(|topic| topic.name);
        let subscription_names = subscriptions.into_iter().map(|subscription| subscription.name);
        let names = topic_names.chain(subscription_names);
        names.map(|name| name.rsplit('/').next().unwrap().into()).collect()
    }

    pub fn create_topic(&self, id: &str) {
        let topic = proto::Topic { name: format!("{PROJECT}/topics/{id}"), ..Default::default() };
        self.call_unary::<()>(Method::CREATE_TOPIC, &topic);
    }

    pub fn call_unary<Response: Message + Default>(
        &self,
        method: Method,
        request: &impl Message,
    ) -> Response {
        let endpoint = Endpoint::new_plaintext(&self.address, Transport::Grpc);
        let client = Client::new(endpoint, Arc::new(TcpDialer));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(client.call_unary(method, request, RPC_TIMEOUT)).unwrap()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Runs `yaml` with seed 1 on a new broker that has `defects`.
pub fn run_with_defects(defects: &[&str], yaml: &str) -> CommandOutput {
    let broker = Broker::spawn(defects);
    run_yaml(yaml, &["--target", &broker.address, "--seed=1"])
}
