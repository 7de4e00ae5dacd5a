//! The reference broker: an in-memory implementation of Pub/Sub with optional injected defects.
//!
//! Everything except `service` is the model, which does no I/O and takes the time as an argument.
//! `state` holds the resources, `rpc` implements the calls, and `injection` implements the defects.
//!
//! Depends on `server`, `client` and `protocol`. The model uses only `protocol` and the
//! `client::Transport` enum.

mod activation;
mod backlog;
mod defect;
mod defect_set;
mod defect_state;
mod injection;
mod lease;
mod message;
mod policy;
mod push;
mod resource;
mod rpc;
mod schema;
mod service;
mod settings;
mod snapshot;
mod state;
mod subscription;
#[cfg(test)]
mod tests;
mod time;
mod topic;
mod validation;

#[cfg(test)]
pub use self::{
    activation::{Activation, ActivationLog},
    defect_set::DefectSetting,
    service::serve_connections,
};
pub use self::{
    defect::Defect,
    defect_set::DefectRate,
    rpc::InitialResources,
    service::{BrokerConfig, BrokerService, serve_listener},
};
