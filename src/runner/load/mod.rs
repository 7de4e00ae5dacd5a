//! One load run: provision its resources, run its clients, drain, and build its result.

mod build_result;
mod client_tasks;
mod drain;
mod execute;
mod fault_recorder;
mod measured_windows;
mod monitor;
mod replay;
mod stall_detector;
mod topology;
mod usage;
mod watchdog;

pub use self::{
    execute::{FinishedRun, run_load},
    replay::replay_history,
};
