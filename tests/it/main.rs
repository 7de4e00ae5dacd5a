//! End-to-end tests of the built binary. They form one test executable, so that it is linked once.

#![allow(clippy::unwrap_used, reason = "a panic in a test helper fails the test, as intended")]

mod baselines;
mod built_ins;
mod capacity;
mod commands;
mod compression;
mod conform;
mod defects;
mod deployment_examples;
mod distributed;
mod emulator;
mod faults;
mod faulty_targets;
mod gates;
mod node;
mod output_files;
mod ownership;
mod processes;
mod python;
mod redaction;
mod reports;
mod scenario_files;
mod secure_targets;
mod serve;
mod sessions;
mod shards;
mod shutdown;
mod support;
mod verdicts;
