//! Marker topics, which prove that a run id belongs to pubsub-bench.
//!
//! A user's resource can have our name format by chance, and not every target stores labels. A run
//! therefore creates its markers before any other resource and deletes them last, and their names
//! end with a checksum of the run id.

use xxhash_rust::xxh3::xxh3_64;

use super::names::{ResourceId, RunId};
use crate::protocol::names::ResourceKind;

const EXCLUSIVE_NAMESPACE: &str = "0owner";
const SHARDED_NAMESPACE: &str = "0shards";
const PROCESS_NAMESPACE: &str = "0alive";

/// Whether one process or several use a run id and its resources.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunScope {
    Exclusive,
    Sharded,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Marker {
    /// Exists while the run has resources, and receives its heartbeats. The name is deterministic,
    /// so CreateTopic succeeds for only one process.
    Run(RunScope),
    /// Exists while the process with this random id uses the target.
    Process(RunId),
    /// A process marker without a checksum, which version 0.1.0 replaces every 8 s. It shows
    /// liveness, but does not prove ownership.
    LegacyProcess(RunId),
}

impl Marker {
    pub fn parse(full_name: &str) -> Option<Self> {
        ResourceKind::Topic.parse_full_name(full_name)?;
        let ResourceId { run_id, namespace, name } = ResourceId::parse(full_name)?;
        let checksum = compute_checksum(&run_id);
        match namespace {
            EXCLUSIVE_NAMESPACE if name == checksum => Some(Self::Run(RunScope::Exclusive)),
            SHARDED_NAMESPACE if name == checksum => Some(Self::Run(RunScope::Sharded)),
            PROCESS_NAMESPACE => {
                let (process_id, suffix) = name.split_once('-')?;
                let variant = if suffix == checksum { Self::Process } else { Self::LegacyProcess };
                process_id.parse().ok().map(variant)
            }
            _ => None,
        }
    }

    pub fn proves_ownership(&self) -> bool {
        !matches!(self, Self::LegacyProcess(_))
    }

    pub fn process_id(&self) -> Option<&RunId> {
        match self {
            Self::Run(_) => None,
            Self::Process(process_id) | Self::LegacyProcess(process_id) => Some(process_id),
        }
    }
}

pub(super) fn format_run_marker(project: &str, run_id: &RunId, scope: RunScope) -> String {
    let namespace = match scope {
        RunScope::Exclusive => EXCLUSIVE_NAMESPACE,
        RunScope::Sharded => SHARDED_NAMESPACE,
    };
    ResourceKind::Topic
        .format_full_name(project, &run_id.format_resource_id(namespace, &compute_checksum(run_id)))
}

pub(super) fn format_process_marker(project: &str, run_id: &RunId, process_id: &RunId) -> String {
    let name = format!("{process_id}-{}", compute_checksum(run_id));
    ResourceKind::Topic
        .format_full_name(project, &run_id.format_resource_id(PROCESS_NAMESPACE, &name))
}

/// Later versions must compute the same value, or they cannot clean up after this one.
fn compute_checksum(run_id: &RunId) -> String {
    format!("{:016x}", xxh3_64(format!("pubsub-bench marker {run_id}").as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marker_names_round_trip() {
        let run_id: RunId = "x".repeat(63).parse().unwrap();
        for scope in [RunScope::Exclusive, RunScope::Sharded] {
            let name = format_run_marker("p", &run_id, scope);
            assert_eq!(Marker::parse(&name), Some(Marker::Run(scope)));
        }
        let process_id = RunId::new_random();
        let name = format_process_marker("p", &run_id, &process_id);
        assert_eq!(Marker::parse(&name), Some(Marker::Process(process_id)));
    }

    #[test]
    fn released_marker_name_proves_ownership() {
        let name = "projects/p/topics/pubsub-bench-nightly--0owner-e7f2a9c147dbd454";
        assert_eq!(Marker::parse(name), Some(Marker::Run(RunScope::Exclusive)));
    }

    #[test]
    fn checksum_of_another_run_id_does_not_prove_ownership() {
        let run_id: RunId = "first".parse().unwrap();
        for name in [
            format_run_marker("p", &run_id, RunScope::Exclusive),
            format_process_marker("p", &run_id, &RunId::new_random()),
        ] {
            let marker = Marker::parse(&name.replace("first", "second"));
            assert!(!marker.is_some_and(|marker| marker.proves_ownership()), "{name}");
        }
    }
}
