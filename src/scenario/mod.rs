//! Parses scenario files and validates them into plans.
//!
//! `source` reads the text, and `yaml` parses it into a tree. For each matrix cell, `document`
//! applies `matrix` and `overrides` to a copy of the tree, and `file` deserializes that copy and
//! converts it into a [`Scenario`].
//!
//! This module may depend on `protocol` and `outcome`. It makes no network calls.

mod bounded_read;
mod defaults;
mod distribution;
mod document;
mod error;
mod estimate;
pub mod faults;
mod file;
pub mod limits;
mod matrix;
mod names;
mod overrides;
pub mod plan;
mod plan_summary;
mod settings;
mod source;
mod stages;
pub mod steps;
pub mod suggestions;
mod suite;
#[cfg(test)]
mod tests;
pub mod threshold;
pub mod units;
mod validation_error;
mod warnings;
pub mod workload;
mod yaml;

pub use self::{
    distribution::{Choices, HandlerDuration, PayloadSize},
    error::ScenarioError,
    faults::*,
    file::ResourceFile,
    overrides::Override,
    plan::*,
    plan_summary::SummarySection,
    source::{
        BuiltIn, LoadedScenario, from_text, list_built_ins, load_resource_file, load_scenarios,
    },
    stages::StageScope,
    suite::{load_conformance_suite, matches_glob, select_cases},
    threshold::Threshold,
    units::Fraction,
    workload::*,
};

/// The JSON Schema of a scenario file, for editors.
pub fn generate_schema() -> schemars::Schema {
    let settings = schemars::generate::SchemaSettings::draft07();
    settings.into_generator().into_root_schema_for::<file::ScenarioFile>()
}
