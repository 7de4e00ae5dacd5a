//! Finds the resources of runs on a target, determines which runs have ended, and deletes theirs.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    admin::{AdminClient, AdminError, DELETION_ORDER, Resource, RetainedTopic, is_transient},
    marker::Marker,
    names::{ResourceId, RunId},
    process_lock::{LockState, read_lock_state, remove_lock_file},
    registration::HEARTBEAT_INTERVAL,
    resource_config,
    target::Target,
};
use crate::protocol::{Code, Method, Status, names::ResourceKind, proto};

/// A run that publishes no heartbeat for this long has ended.
pub const HEARTBEAT_TIMEOUT: Duration = HEARTBEAT_INTERVAL.saturating_mul(3);
const PULL_RETRY_DELAY: Duration = Duration::from_millis(500);
/// The namespace of the temporary subscriptions that receive heartbeats.
const MONITOR_NAMESPACE: &str = "0monitor";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunLiveness {
    Alive,
    Ended,
    Unknown,
}

/// The resources whose names contain one run id.
#[derive(Debug)]
pub struct RunResources {
    pub run_id: RunId,
    pub liveness: RunLiveness,
    resources: Vec<Resource>,
}

impl RunResources {
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.resources.iter().map(|(_, name)| name.as_str())
    }

    fn markers(&self) -> impl Iterator<Item = Marker> {
        self.names().filter_map(Marker::parse)
    }

    fn process_ids(&self) -> impl Iterator<Item = RunId> {
        self.markers().filter_map(|marker| marker.process_id().cloned())
    }

    /// Whether the run created `topic` after its resources were listed.
    fn is_new_topic(&self, topic: &str) -> bool {
        self.run_id.is_in_resource_name(topic) && self.names().all(|name| name != topic)
    }
}

pub struct ResourceInventory {
    admin: AdminClient,
    /// Runs that have a valid marker, or that the user selected with `--run-id`.
    pub owned_runs: Vec<RunResources>,
    /// Resources that have our name format but no proof of ownership. They are never deleted.
    pub unverified_runs: Vec<RunResources>,
}

impl ResourceInventory {
    /// Lists the resources of every run, or only those of `selected_run`.
    pub async fn new(target: &Target, selected_run: Option<&RunId>) -> Result<Self, AdminError> {
        let admin = AdminClient::new(target);
        let mut resources_by_run = BTreeMap::<RunId, Vec<Resource>>::new();
        for kind in DELETION_ORDER {
            for name in admin.list_resources(kind).await? {
                let Some(ResourceId { run_id, .. }) = ResourceId::parse(&name) else { continue };
                let is_in_project = kind
                    .parse_full_name(&name)
                    .is_some_and(|(project, _)| project == target.project());
                if is_in_project && selected_run.is_none_or(|selected| *selected == run_id) {
                    resources_by_run.entry(run_id).or_default().push((kind, name));
                }
            }
        }
        let mut inventory = Self { admin, owned_runs: Vec::new(), unverified_runs: Vec::new() };
        for (run_id, resources) in resources_by_run {
            let mut run = RunResources { run_id, liveness: RunLiveness::Unknown, resources };
            if selected_run.is_none() && !run.markers().any(|marker| marker.proves_ownership()) {
                inventory.unverified_runs.push(run);
                continue;
            }
            let lock_states: Vec<_> = run.process_ids().map(|id| read_lock_state(&id)).collect();
            // A sharded run has no process between two of its shards. Unless the user selected
            // the run, wait to see whether another shard starts.
            if !lock_states.is_empty() || selected_run.is_some() {
                run.liveness = infer_liveness(&lock_states);
            }
            inventory.owned_runs.push(run);
        }
        Ok(inventory)
    }

    pub fn has_unknown_liveness(&self) -> bool {
        self.owned_runs.iter().any(|run| run.liveness == RunLiveness::Unknown)
    }

    /// Waits up to [`HEARTBEAT_TIMEOUT`] for a heartbeat of each run whose liveness is unknown.
    /// Returns the errors for the runs whose heartbeats cannot be read, which stay `Unknown`.
    pub async fn resolve_liveness(&mut self) -> Result<Vec<AdminError>, AdminError> {
        let admin = &self.admin;
        let mut runs: Vec<_> =
            self.owned_runs.iter_mut().filter(|run| run.liveness == RunLiveness::Unknown).collect();
        let results = join_all(runs.iter().map(|run| monitor_run(admin, run))).await;
        // A new topic is the heartbeat of version 0.1.0, or the marker of a shard that has started.
        // The call also shows that the target is responsive, so that a timeout meant no heartbeat.
        let topics = admin.list_resources(ResourceKind::Topic).await?;
        let mut errors = Vec::new();
        for (run, result) in runs.iter_mut().zip(results) {
            match result {
                _ if topics.iter().any(|topic| run.is_new_topic(topic)) => {
                    run.liveness = RunLiveness::Alive;
                }
                Ok(liveness) => run.liveness = liveness,
                Err(error) => errors.push(error),
            }
        }
        Ok(errors)
    }

    /// Deletes the markers last, and only if nothing else remains, so that `clean` can be repeated.
    pub async fn delete_run(&self, run: &RunResources) -> Result<DeletionResult, AdminError> {
        let (markers, others): (Vec<_>, Vec<_>) =
            run.resources.iter().cloned().partition(|(_, name)| Marker::parse(name).is_some());
        let mut retained_topics = self.admin.delete_resources(&run.run_id, &others).await?;
        let mut deleted_count = others.len();
        if retained_topics.is_empty() {
            retained_topics = self.admin.delete_resources(&run.run_id, &markers).await?;
            deleted_count += markers.len();
            run.process_ids().for_each(|process_id| remove_lock_file(&process_id));
        }
        Ok(DeletionResult { deleted_count: deleted_count - retained_topics.len(), retained_topics })
    }
}

pub struct DeletionResult {
    pub deleted_count: usize,
    pub retained_topics: Vec<RetainedTopic>,
}

/// `lock_states` has one entry for each of a run's process markers.
fn infer_liveness(lock_states: &[LockState]) -> RunLiveness {
    if lock_states.contains(&LockState::Locked) {
        RunLiveness::Alive
    } else if lock_states.contains(&LockState::Unknown) {
        RunLiveness::Unknown
    } else {
        RunLiveness::Ended
    }
}

async fn monitor_run(admin: &AdminClient, run: &RunResources) -> Result<RunLiveness, AdminError> {
    let deadline = Instant::now() + HEARTBEAT_TIMEOUT;
    let run_markers =
        run.names().filter(|name| matches!(Marker::parse(name), Some(Marker::Run(_))));
    let monitors = run_markers.map(|topic| monitor_marker(admin, &run.run_id, topic));
    let results = join_all(monitors).await.into_iter().collect::<Result<Vec<_>, _>>()?;
    if results.contains(&RunLiveness::Alive) {
        return Ok(RunLiveness::Alive);
    }
    sleep_until(deadline).await;
    Ok(RunLiveness::Ended)
}

/// Waits for a heartbeat on `topic`, through a temporary subscription.
async fn monitor_marker(
    admin: &AdminClient,
    run_id: &RunId,
    topic: &str,
) -> Result<RunLiveness, AdminError> {
    // The name has the run id, so that a later `clean` deletes it if this one is killed.
    let id = run_id.format_resource_id(MONITOR_NAMESPACE, RunId::new_random().as_str());
    let name = ResourceKind::Subscription.format_full_name(admin.project(), &id);
    let subscription = resource_config::build_plain_subscription(name.clone(), topic.into());
    let created = admin.create_resource(Method::CREATE_SUBSCRIPTION, &name, &subscription).await;
    let result = match created {
        Ok(()) => wait_for_heartbeat(admin, &name)
            .await
            .map_err(|status| AdminError::new("pull heartbeats from", topic, status)),
        Err(error) => Err(error),
    };
    admin.delete_resource(ResourceKind::Subscription, &name).await?;
    match result {
        // The run ended and deleted its marker, or a concurrent `clean` did.
        Err(error) if error.status.code == Code::NotFound && !admin.has_topic(topic).await => {
            Ok(RunLiveness::Ended)
        }
        result => result,
    }
}

async fn wait_for_heartbeat(admin: &AdminClient, name: &str) -> Result<RunLiveness, Status> {
    let deadline = Instant::now() + HEARTBEAT_TIMEOUT;
    let request =
        proto::PullRequest { subscription: name.into(), max_messages: 1, ..Default::default() };
    loop {
        let remaining = deadline.saturating_duration_since(Instant::now());
        let timeout = remaining.max(PULL_RETRY_DELAY);
        let response: Result<proto::PullResponse, _> =
            admin.client().call_unary(Method::PULL, &request, timeout).await;
        let result = match response {
            Ok(response) if response.received_messages.is_empty() => Ok(RunLiveness::Ended),
            Ok(_) => return Ok(RunLiveness::Alive),
            // A target may hold a Pull open until a message arrives.
            Err(status) if status.code == Code::DeadlineExceeded => Ok(RunLiveness::Ended),
            Err(status) if is_transient(&status) => Err(status),
            Err(status) => return Err(status),
        };
        if Instant::now() >= deadline {
            return result;
        }
        sleep(PULL_RETRY_DELAY).await;
    }
}

#[cfg(test)]
mod tests {
    use super::{LockState::*, *};

    #[test]
    fn run_has_ended_only_if_every_process_lock_is_stale() {
        assert_eq!(infer_liveness(&[Stale, Stale]), RunLiveness::Ended);
        assert_eq!(infer_liveness(&[Stale, Unknown]), RunLiveness::Unknown);
        assert_eq!(infer_liveness(&[Unknown, Locked]), RunLiveness::Alive);
        assert_eq!(infer_liveness(&[]), RunLiveness::Ended);
    }
}
