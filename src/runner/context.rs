//! What the session passes to one run.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::shard::Shard;
use crate::{
    outcome::LiveMetrics,
    targets::{ResourceManager, Target},
    workload::{PushServers, SharedLog},
};

pub struct RunContext {
    pub target: Arc<Target>,
    /// The run creates the resources. The session deletes them once the result is stored.
    pub resources: Arc<ResourceManager>,
    pub push_servers: Arc<PushServers>,
    pub seed: u64,
    /// Cancelling it ends the run with the results so far.
    pub interrupt: CancellationToken,
    pub shard: Option<Shard>,
    pub start_at: Option<jiff::Timestamp>,
    pub live_metrics: watch::Sender<LiveMetrics>,
    pub history_log: SharedLog,
}
