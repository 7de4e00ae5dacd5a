//! The values of a script's variables.

use std::{cmp::Reverse, collections::HashMap};

use indexmap::IndexMap;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    context::ScriptContext,
    pattern::extract_string,
    step_error::{Mismatch, StepError},
};
use crate::{
    protocol::redaction::redact_and_truncate_middle,
    scenario::{
        ApiFields, Scenario,
        steps::{
            Script,
            template::{Variables, format_resource_variable},
        },
    },
};

/// Fits a status message of the maximum length, with its context.
const MAX_DISPLAYED_BYTES: usize = 2000;

pub struct VariableValues {
    values: HashMap<String, String>,
    /// The variables whose values are displayed as `$name`.
    displayed_by_name: Vec<String>,
    /// The padding for `$fill`. It differs between runs, so that short ids rarely collide.
    padding: String,
}

impl VariableValues {
    pub fn new(context: &ScriptContext, scenario: &Scenario, script: &Script) -> Self {
        let resources = &context.resources;
        let project = context.target.project();
        // The letters h to z cannot spell the reserved prefix "goog".
        let derive_letter =
            |seed| b'h' + (xxh3_64_with_seed(resources.run_key().as_bytes(), seed) % 19) as u8;
        let mut variables = Self {
            values: HashMap::new(),
            displayed_by_name: Vec::new(),
            padding: (0..16).map(derive_letter).map(char::from).collect(),
        };
        variables.set_value("project.id", project);
        variables.set_displayed_by_name("project", &format!("projects/{project}"));
        for name in scenario.topics.keys() {
            variables.set_resource(name, &resources.format_topic_name(0, name));
        }
        for name in scenario.subscriptions.keys() {
            variables.set_resource(name, &resources.format_subscription_name(0, name));
            let dead_letters = resources.format_dead_letter_subscription_name(0, name);
            variables.set_displayed_by_name(&format!("{name}.dead_letters"), &dead_letters);
        }
        for (kind, name) in &script.step_resources {
            variables.set_resource(
                &format_resource_variable(*kind, name),
                &resources.format_name(*kind, 0, name),
            );
        }
        variables
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub fn set_value(&mut self, name: &str, value: &str) {
        self.values.insert(name.into(), value.into());
    }

    /// Sets a variable whose value is long or secret, and is therefore displayed as `$name`.
    pub fn set_displayed_by_name(&mut self, name: &str, value: &str) {
        self.set_value(name, value);
        self.displayed_by_name.push(name.into());
    }

    fn set_resource(&mut self, name: &str, full_name: &str) {
        let id = full_name.rsplit('/').next().unwrap_or_default();
        self.set_displayed_by_name(name, full_name);
        self.set_displayed_by_name(&format!("{name}.id"), id);
    }

    /// Sets each variable in `paths` to the value at its path in `json`.
    pub fn save_fields(
        &mut self,
        paths: &IndexMap<String, String>,
        json: &Value,
    ) -> Result<(), Mismatch> {
        for (name, path) in paths {
            self.set_value(name, &extract_string(json, path)?);
        }
        Ok(())
    }

    pub fn expand_step_text(&mut self, text: &str) -> Result<String, StepError> {
        self.expand_text(text).map_err(StepError::from_invalid_variable)
    }

    pub fn expand_step_fields(&mut self, fields: &ApiFields) -> Result<ApiFields, StepError> {
        self.expand_fields(fields).map_err(StepError::from_invalid_variable)
    }

    /// Prepares `text` for a result: replaces resource names with their variables, redacts secrets
    /// and truncates. All text in a case's result passes through this function.
    pub fn sanitize_text(&self, text: &str) -> String {
        let names = self.displayed_by_name.iter();
        let mut variables: Vec<_> =
            names.filter_map(|name| Some((name, self.get(name)?))).collect();
        // Longest first, because one value can contain another.
        variables.sort_by_key(|(_, value)| Reverse(value.len()));
        let mut text = text.to_owned();
        for (name, value) in variables {
            text = text.replace(value, &format!("${name}"));
        }
        redact_and_truncate_middle(&text, MAX_DISPLAYED_BYTES)
    }
}

impl Variables for VariableValues {
    fn resolve_variable(&mut self, name: &str) -> Result<String, String> {
        match self.get(name) {
            Some(value) => Ok(value.to_owned()),
            None if name == "now" => Ok(jiff::Timestamp::now().to_string()),
            None => Err(format!("variable ${name} is unset: no response contained a value for it")),
        }
    }

    fn padding_text(&self) -> &str {
        &self.padding
    }
}
