//! Registers a run on a target: reserves its run id, and shows `clean` that it is alive.
//!
//! The heartbeat is a Publish to the run marker. It needs no admin call while the run is measuring,
//! and no synchronized clocks.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    admin::{AdminClient, AdminError},
    marker::{RunScope, format_process_marker, format_run_marker},
    names::RunId,
    process_lock::ProcessLock,
    target::Target,
};
use crate::{
    client::Client,
    protocol::{Method, names::ResourceKind, proto},
};

pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(8);
const HEARTBEAT_RETRY_DELAY: Duration = Duration::from_secs(2);
/// Short, because the run itself reports a target that is unresponsive.
const MARKER_DELETION_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[error(
    "--run-id {run_id} is already in use on {target}; pass a different id or, if that run has \
     ended, delete its resources with `pubsub-bench clean --run-id {run_id}`"
)]
pub struct RunIdInUse {
    run_id: RunId,
    target: String,
}

pub struct Registration {
    admin: AdminClient,
    run_id: RunId,
    run_marker: String,
    process_marker: String,
    /// True if resources outlive this process, so that `clean` will need the run marker.
    retains_run_marker: bool,
    is_alias: bool,
    heartbeat_task: Option<AbortOnDropHandle<()>>,
    _process_lock: Option<ProcessLock>,
}

impl Registration {
    /// Creates the marker topics and starts the heartbeat.
    ///
    /// Errors other than a conflict are ignored, because the run reports them when it creates its
    /// own topics. Without markers, only `clean --run-id` deletes the run's resources.
    pub async fn new(
        target: &Target,
        run_id: &RunId,
        process_id: &RunId,
        scope: RunScope,
    ) -> Result<Self, RunIdInUse> {
        let project = target.project();
        let mut registration = Self {
            admin: AdminClient::new(target),
            run_id: run_id.clone(),
            run_marker: format_run_marker(project, run_id, scope),
            process_marker: format_process_marker(project, run_id, process_id),
            retains_run_marker: scope == RunScope::Sharded,
            is_alias: false,
            heartbeat_task: None,
            _process_lock: ProcessLock::try_acquire(process_id),
        };
        if registration.try_reserve_run_id(scope).await {
            let heartbeats =
                publish_heartbeats(target.create_client(), registration.run_marker.clone());
            registration.heartbeat_task = Some(AbortOnDropHandle::new(tokio::spawn(heartbeats)));
            return Ok(registration);
        }
        // The run marker belongs to the other run.
        registration.retain_run_marker();
        registration.delete_markers().await;
        Err(RunIdInUse { run_id: run_id.clone(), target: target.name().into() })
    }

    /// Returns false if another run uses the id.
    async fn try_reserve_run_id(&mut self, scope: RunScope) -> bool {
        if scope == RunScope::Sharded {
            let exclusive_marker =
                format_run_marker(self.admin.project(), &self.run_id, RunScope::Exclusive);
            if self.admin.has_topic(&exclusive_marker).await {
                return false;
            }
        }
        // The process marker is first, so that `clean` never sees a live run without one.
        if let Err(error) = self.create_marker(&self.process_marker).await {
            tracing::debug!(%error, "did not create the marker topics");
            self.is_alias = error.is_conflict();
            // A run marker, if there is one, belongs to another registration.
            self.retain_run_marker();
            return true;
        }
        match self.create_marker(&self.run_marker).await {
            Err(error) if error.is_conflict() => scope == RunScope::Sharded,
            _ => true,
        }
    }

    /// Whether this process had already registered on the same broker, under another target name.
    pub fn is_alias(&self) -> bool {
        self.is_alias
    }

    /// Recreates the markers, in case the target restarted and lost them. Call it between runs.
    pub async fn restore_markers(&self) {
        if self.create_marker(&self.process_marker).await.is_ok() {
            _ = self.create_marker(&self.run_marker).await;
        }
    }

    /// Leaves the run marker on the target, as proof of ownership of undeleted resources.
    pub fn retain_run_marker(&mut self) {
        self.retains_run_marker = true;
    }

    /// Stops the heartbeat and deletes the markers that are no longer needed.
    pub async fn delete_markers(mut self) {
        self.heartbeat_task = None;
        let delete_markers = async {
            if !self.retains_run_marker {
                let run_marker = [(ResourceKind::Topic, self.run_marker.clone())];
                self.admin.delete_resources(&self.run_id, &run_marker).await?;
            }
            self.admin.delete_resource(ResourceKind::Topic, &self.process_marker).await
        };
        if !matches!(timeout(MARKER_DELETION_TIMEOUT, delete_markers).await, Ok(Ok(()))) {
            tracing::debug!(run_id = %self.run_id, "could not delete the marker topics");
        }
    }

    async fn create_marker(&self, name: &str) -> Result<(), AdminError> {
        let topic = proto::Topic { name: name.into(), ..Default::default() };
        self.admin.create_resource(Method::CREATE_TOPIC, name, &topic).await
    }
}

async fn publish_heartbeats(client: Client, topic: String) {
    let message = proto::PubsubMessage { data: "heartbeat".into(), ..Default::default() };
    let request = proto::PublishRequest { topic, messages: vec![message] };
    let mut delay = HEARTBEAT_INTERVAL;
    loop {
        sleep(delay).await;
        delay =
            match client.call_unary::<_, ()>(Method::PUBLISH, &request, HEARTBEAT_INTERVAL).await {
                Ok(()) => HEARTBEAT_INTERVAL,
                Err(status) => {
                    tracing::debug!(code = %status.code, "heartbeat failed");
                    HEARTBEAT_RETRY_DELAY
                }
            };
    }
}
