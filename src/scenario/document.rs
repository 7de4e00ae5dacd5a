//! Converts the text of one file into one scenario for each matrix cell.

use std::{fmt::Display, path::Path};

use serde::Deserialize;

use super::{
    error::ScenarioError,
    file::{PayloadCache, ResourceFile, ScenarioFile},
    matrix::{Assignment, Cell, Matrix},
    overrides::{Override, assign_value, is_matrix_path},
    plan::Scenario,
    suggestions::{format_choices, quote_text},
    validation_error::ValidationError,
    yaml::{self, Node, Origin, Value},
};

pub(super) struct Document<'a> {
    /// Appears in errors. Its stem is the default scenario name, and `file:` payloads are relative
    /// to its directory.
    path: &'a Path,
    text: String,
}

impl<'a> Document<'a> {
    pub fn new(path: &'a Path, text: &str) -> Self {
        // YAML accepts all three line endings, and source excerpts must count lines the same way.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Self { path, text }
    }

    pub fn build_scenarios(&self, overrides: &[Override]) -> Result<Vec<Scenario>, ScenarioError> {
        let mut root = self.parse_tree()?;
        let (matrix_overrides, other_overrides): (Vec<_>, Vec<_>) =
            overrides.iter().partition(|option| is_matrix_path(&option.path));
        for option in matrix_overrides {
            self.apply_assignment(&mut root, (&option.path, &option.value))?;
        }
        let render_matrix_error =
            |error: ValidationError| self.render_error(&root, &error.with_parent("matrix"));
        let mut matrix = match root.get("matrix") {
            Some(node) => Matrix::from_node(node).map_err(render_matrix_error)?,
            None => Matrix::default(),
        };
        let mut final_assignments = Vec::new();
        for option in other_overrides {
            let is_axis = matrix
                .select_axis_value(option)
                .map_err(|message| self.render_error_at(&option.value, message))?;
            if !is_axis {
                final_assignments.push((option.path.as_str(), &option.value));
            }
        }

        let base = strip_matrix_and_extension_keys(&root);
        let cells = matrix.expand_cells(base.count_nodes()).map_err(render_matrix_error)?;
        let mut payloads = PayloadCache::new(self.path);
        cells
            .into_iter()
            .map(|cell| self.build_cell(&base, cell, &final_assignments, &mut payloads))
            .collect()
    }

    pub fn build_resource_file(&self) -> Result<ResourceFile, ScenarioError> {
        let root = self.parse_tree()?;
        ResourceFile::from_tree(&root).map_err(|error| self.render_error(&root, &error))
    }

    fn parse_tree(&self) -> Result<Node, ScenarioError> {
        let tree =
            yaml::parse_tree(&self.text, &yaml::read_environment_variable).map_err(|error| {
                ScenarioError::from_source(self.path, &self.text, error.span, error.message)
            })?;
        if !matches!(tree.value, Value::Map(_)) {
            let message = "expected a scenario: a map with `publishers` and `subscriptions` keys";
            return Err(self.render_error_at(&tree, message));
        }
        Ok(tree)
    }

    /// `final_assignments` are applied after those of the cell, and so take precedence.
    fn build_cell(
        &self,
        base: &Node,
        Cell { variant, assignments }: Cell,
        final_assignments: &[Assignment],
        payloads: &mut PayloadCache,
    ) -> Result<Scenario, ScenarioError> {
        let assignments = [&assignments[..], final_assignments].concat();
        let error = match self.build_scenario(base, &assignments, payloads) {
            Ok(scenario) => return Ok(Scenario { variant, ..scenario }),
            Err(error) => error,
        };
        let error_without_cell = self.build_scenario(base, final_assignments, payloads).err();
        if error_without_cell.as_ref() == Some(&error) {
            return Err(error);
        }
        let labels: Vec<_> =
            variant.iter().map(|(axis, label)| format!("{axis}={label}")).collect();
        Err(error.with_note(format!("in the matrix cell {}", labels.join(", "))))
    }

    fn build_scenario(
        &self,
        base: &Node,
        assignments: &[Assignment],
        payloads: &mut PayloadCache,
    ) -> Result<Scenario, ScenarioError> {
        let mut tree = base.clone();
        let mut options = Vec::new();
        for &(path, value) in assignments {
            self.apply_assignment(&mut tree, (path, value))?;
            if let Origin::Override(option) = &value.origin {
                options.push(format!("--set {option}"));
            }
        }
        let scenario = reject_unknown_entries(base, &tree)
            .and_then(|()| ScenarioFile::deserialize(&tree))
            .and_then(|file| file.into_plan(&tree, self.path, payloads));
        scenario.map_err(|error| {
            let rendered = self.render_error(&tree, &error);
            // An override can make a different value in the file invalid.
            match tree.locate_error(&error) {
                (Origin::File { .. }, _) if !options.is_empty() => {
                    rendered.with_note(format!("with {}", options.join(" ")))
                }
                _ => rendered,
            }
        })
    }

    fn apply_assignment(
        &self,
        tree: &mut Node,
        (path, value): Assignment,
    ) -> Result<(), ScenarioError> {
        assign_value(tree, path, value).map_err(|message| self.render_error_at(value, message))
    }

    fn render_error_at(&self, node: &Node, message: impl Display) -> ScenarioError {
        self.render_error(node, &ValidationError::new(message))
    }

    fn render_error(&self, tree: &Node, error: &ValidationError) -> ScenarioError {
        let message = tree.redact_error(error);
        match tree.locate_error(error) {
            (Origin::Override(option), _) => {
                ScenarioError::from_path(self.path, format!("--set {option}: {message}"))
            }
            (Origin::File { .. }, span) => {
                ScenarioError::from_source(self.path, &self.text, span, message)
            }
        }
    }
}

/// Extension keys start with `x-`, and exist to define anchors.
fn strip_matrix_and_extension_keys(root: &Node) -> Node {
    let mut base = root.clone();
    if let Value::Map(entries) = &mut base.value {
        entries.retain(|key, _| &**key != "matrix" && !key.starts_with("x-"));
    }
    base
}

/// A misspelled publisher or subscription name in a path creates a new entry. Without this check,
/// the error would be that the entry has no `topic`.
fn reject_unknown_entries(original: &Node, modified: &Node) -> Result<(), ValidationError> {
    for (section, kind) in [("publishers", "publisher"), ("subscriptions", "subscription")] {
        let (Some(original), Some(modified)) = (original.get(section), modified.get(section))
        else {
            continue;
        };
        let is_unknown = |(name, entry): &(&str, &Node)| {
            original.get(name).is_none() && entry.get("topic").is_none()
        };
        if let Some((name, _)) = modified.entries().find(is_unknown) {
            let names: Vec<_> = original.entries().map(|(name, _)| name).collect();
            let message =
                format!("unknown {kind} {}{}", quote_text(name), format_choices(name, &names));
            return Err(ValidationError::invalid_key(name, message).with_parent(section));
        }
    }
    Ok(())
}
