//! The verdict of a load run is correct, and the run stores the evidence for it.

mod checked_counts;
mod contract_violations;
#[cfg(unix)]
mod harness_errors;
mod history;
mod permitted_behaviors;
mod target_outages;
