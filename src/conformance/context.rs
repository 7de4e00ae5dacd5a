//! The environment in which a script runs.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::{
    targets::{ResourceManager, Target},
    workload::PushServers,
};

/// The inputs of one script run. Scripts with separate `resources` can run concurrently.
pub struct ScriptContext {
    pub target: Arc<Target>,
    pub resources: Arc<ResourceManager>,
    pub push_servers: Arc<PushServers>,
    /// The factor by which every timeout is multiplied (`--stretch`).
    pub timeout_multiplier: f64,
    pub interrupt: CancellationToken,
}
