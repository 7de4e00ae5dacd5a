//! The axes of a `matrix`, and their expansion into cells.

use indexmap::IndexMap;

use super::{
    limits,
    overrides::{Override, is_matrix_path},
    suggestions::{format_choices, quote_text},
    validation_error::{KeyContext, ValidationError},
    yaml::{Node, Value},
};

#[derive(Default)]
pub(super) struct Matrix<'a> {
    axes: IndexMap<&'a str, Axis<'a>>,
}

struct Axis<'a> {
    /// The axis consists of named sets of overrides, not of values for one key path.
    has_named_sets: bool,
    assignments_by_label: IndexMap<String, Vec<Assignment<'a>>>,
}

/// A key path and its new value.
pub(super) type Assignment<'a> = (&'a str, &'a Node);

#[derive(Clone, Default)]
pub(super) struct Cell<'a> {
    pub variant: IndexMap<String, String>,
    pub assignments: Vec<Assignment<'a>>,
}

impl<'a> Matrix<'a> {
    pub fn from_node(node: &'a Node) -> Result<Self, ValidationError> {
        if !node.is_map_or_null() {
            let message = "expected axes such as `publishers.checkout.rate: [1k, 2k]`";
            return Err(ValidationError::new(message));
        }
        let mut axes = IndexMap::new();
        for (name, axis) in node.entries().filter(|(_, axis)| !axis.is_null()) {
            axes.insert(name, Axis::from_node(name, axis).with_parent(name)?);
        }
        Ok(Self { axes })
    }

    /// Restricts an axis to the value in `--set AXIS=VALUE`. Returns false if there is no such axis.
    pub fn select_axis_value(&mut self, option: &'a Override) -> Result<bool, String> {
        let Some(axis) = self.axes.get_mut(option.path.as_str()) else { return Ok(false) };
        let label = format_label(&option.value);
        // A label omits quotes and leaves variables unexpanded, so the file's value is preferred.
        let assignments = match axis.assignments_by_label.swap_remove(&label) {
            Some(assignments) => assignments,
            None if axis.has_named_sets => {
                let labels: Vec<_> = axis.assignments_by_label.keys().collect();
                return Err(format!(
                    "matrix axis {} has no value {}{}",
                    quote_text(&option.path),
                    quote_text(&label),
                    format_choices(&label, &labels)
                ));
            }
            None => vec![(option.path.as_str(), &option.value)],
        };
        axis.assignments_by_label = IndexMap::from([(label, assignments)]);
        Ok(true)
    }

    /// The last axis varies fastest. `base_node_count` is the size of the tree that each cell copies.
    pub fn expand_cells(&self, base_node_count: usize) -> Result<Vec<Cell<'a>>, ValidationError> {
        self.validate_cell_count(base_node_count)?;
        let mut cells = vec![Cell::default()];
        for (name, axis) in &self.axes {
            for partial_cell in std::mem::take(&mut cells) {
                for (label, assignments) in &axis.assignments_by_label {
                    let mut cell = partial_cell.clone();
                    cell.variant.insert(name.to_string(), label.clone());
                    cell.assignments.extend(assignments);
                    cells.push(cell);
                }
            }
        }
        Ok(cells)
    }

    fn validate_cell_count(&self, base_node_count: usize) -> Result<(), ValidationError> {
        let axis_lengths = self.axes.values().map(|axis| axis.assignments_by_label.len());
        let cell_count = axis_lengths.clone().fold(1, usize::saturating_mul);
        let nodes_per_cell =
            base_node_count + self.axes.values().map(Axis::max_node_count).sum::<usize>();
        let max_cells =
            (limits::MAX_MATRIX_NODES / nodes_per_cell.max(1)).clamp(1, limits::MAX_MATRIX_CELLS);
        if cell_count > max_cells {
            let axis_lengths: Vec<_> = axis_lengths.map(|length| length.to_string()).collect();
            return Err(ValidationError::new(format!(
                "{} cells exceed the limit of {max_cells} for a scenario of this size",
                axis_lengths.join(" x ")
            )));
        }
        Ok(())
    }
}

impl<'a> Axis<'a> {
    fn from_node(name: &'a str, node: &'a Node) -> Result<Self, ValidationError> {
        let axis = match &node.value {
            Value::Map(_) => Self::from_named_sets(node)?,
            Value::List(values) => Self::from_values(name, values)?,
            Value::Plain(_) | Value::Text(_) => {
                Self::from_values(name, std::slice::from_ref(node))?
            }
        };
        if axis.assignments_by_label.is_empty() {
            return Err(ValidationError::new(format!(
                "matrix axis {} requires at least one value",
                quote_text(name)
            )));
        }
        if axis.assignments_by_label.values().flatten().any(|(path, _)| is_matrix_path(path)) {
            return Err(ValidationError::new("an axis cannot set a path under `matrix`"));
        }
        Ok(axis)
    }

    fn from_values(path: &'a str, values: &'a [Node]) -> Result<Self, ValidationError> {
        let mut assignments_by_label = IndexMap::new();
        for (index, value) in values.iter().enumerate() {
            let label = format_label(value);
            if assignments_by_label.contains_key(&label) {
                let message = format!("duplicate axis value {}", quote_text(&label));
                return Err(ValidationError::invalid_value(index, message));
            }
            assignments_by_label.insert(label, vec![(path, value)]);
        }
        Ok(Self { has_named_sets: false, assignments_by_label })
    }

    fn from_named_sets(sets: &'a Node) -> Result<Self, ValidationError> {
        let mut assignments_by_label = IndexMap::new();
        for (name, set) in sets.entries() {
            if !set.is_map_or_null() {
                let message = "expected overrides such as `{publishers.checkout.rate: 500/s}`";
                return Err(ValidationError::invalid_value(name, message));
            }
            let label = set.unexpanded_key.as_deref().unwrap_or(name);
            assignments_by_label.insert(label.to_owned(), set.entries().collect());
        }
        Ok(Self { has_named_sets: true, assignments_by_label })
    }

    /// The most nodes that one value of this axis adds to a cell.
    fn max_node_count(&self) -> usize {
        let count_nodes = |assignments: &Vec<Assignment>| {
            assignments.iter().map(|(_, value)| value.count_nodes()).sum()
        };
        self.assignments_by_label.values().map(count_nodes).max().unwrap_or(0)
    }
}

/// Text that selects the same axis value when passed to `--set`. `${NAME}` stays unexpanded.
fn format_label(value: &Node) -> String {
    match value.unexpanded_text() {
        _ if value.is_null() => "null".into(),
        Some(text) if !text.is_empty() && !text.starts_with(['[', '{', '"', '\'']) => text.into(),
        _ => value.to_string(),
    }
}
