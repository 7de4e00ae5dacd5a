//! Executes scenarios: provisions resources, runs the workload or script, drains, evaluates and
//! cleans up. A session is the runs of one command, over targets, matrix cells and repeats.
//!
//! It may depend on every module except `cli`, `report` and `compare`.

mod capacity;
mod case_task;
pub(crate) mod context;
mod crash_isolation;
mod executor;
mod known_failures;
pub mod load;
pub mod merge;
mod options;
mod preflight;
mod result_recorder;
mod save_schedule;
mod session;
mod shard;
mod suite;
mod target_crash;
mod target_pool;
mod verdict;

pub use self::{
    capacity::{MinimizedKey, SearchGoal},
    known_failures::KnownFailures,
    options::SessionOptions,
    preflight::run_preflight_checks,
    session::{Session, SessionEvent},
    shard::Shard,
    verdict::Thresholds,
};
