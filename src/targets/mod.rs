//! The endpoint under test: its address and credentials, its process if we launch it, and the
//! resources that a run creates on it.
//!
//! This module may depend on `scenario`, `client` and `protocol`.

mod admin;
mod command;
mod connection_options;
mod credentials;
mod log_tail;
mod marker;
mod names;
mod orphaned_resources;
mod probe;
mod process;
mod process_group;
mod process_lock;
mod program;
mod redaction;
mod registration;
mod resource_config;
mod resources;
mod spec;
mod target;
mod usage;

pub use self::{
    admin::{AdminError, RetainedTopic},
    command::CommandContext,
    connection_options::ConnectionOptions,
    log_tail::LogFile,
    marker::RunScope,
    names::RunId,
    orphaned_resources::{HEARTBEAT_TIMEOUT, ResourceInventory, RunLiveness, RunResources},
    process::Process,
    redaction::Secrets,
    registration::{Registration, RunIdInUse},
    resource_config::{
        SubscriptionNames, build_plain_subscription, build_subscription, build_topic,
    },
    resources::ResourceManager,
    spec::{Program, TARGET_FORMS, TargetKind, TargetSpec},
    target::Target,
    usage::sample_harness_usage,
};
