//! The sources of a load run's history: publishers, consumers and the push server, and the threads
//! that run them. They record events and evaluate nothing.
//!
//! This module may depend on `fault`, `check`, `metrics`, `history`, `message`, `scenario`,
//! `client`, `protocol` and `clock`.

pub mod consume;
mod consumer_progress;
mod harness_errors;
pub mod publish;
mod push_connection;
mod push_server;
mod recorder;
mod worker_threads;

pub use self::{
    consumer_progress::ConsumerProgress,
    harness_errors::{HarnessErrors, WorkloadDialer},
    push_server::{PushEndpoint, PushHandler, PushResponse, PushServers},
    recorder::{PublisherRecorder, SharedLog, SubscriptionRecorder},
    worker_threads::{WorkerThreads, count_cores},
};
