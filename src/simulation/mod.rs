//! Deterministic simulation, which measures what the checks detect.
//!
//! A seed generates a case: a scenario, permitted behaviors, and one defect or none. The production
//! publishers, consumers, faults and checks run it against the reference broker, on virtual time
//! and in-memory pipes. The broker's log of activations determines the expected verdicts.
//!
//! It exists only in tests, and may depend on every module.

mod calibration;
mod capacity_calibration;
mod case;
mod detectability;
mod evaluation;
mod execute;
mod generator;
mod memory_network;
mod observations;
mod regression_calibration;
mod statistics;
mod suite_adequacy;
mod tests;
