//! Fault injection: when each fault is active, which messages it applies to, and its effect on
//! connections and on the target.
//!
//! This module may depend on `targets`, `history`, `message`, `scenario`, `client`, `protocol` and
//! `clock`.

mod active_faults;
mod broadcast;
mod faulty_connection;
mod message_selector;
mod target;
mod windows;

pub use self::{
    active_faults::{ActiveFaults, FaultSchedule},
    broadcast::FaultBroadcast,
    faulty_connection::FaultyNetwork,
    message_selector::{AckDecision, HandlingPlan, MessageSelector},
    target::TargetFaults,
    windows::FaultWindows,
};
