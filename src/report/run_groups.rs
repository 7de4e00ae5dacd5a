//! Groups repeats by scenario, variant and target, and labels the groups.

use std::collections::BTreeMap;

use super::{
    collections::{collect_distinct, group_by},
    format::truncate_name,
};
use crate::outcome::{Run, Verdict};

/// A run's matrix values, sorted by axis so that the order in the scenario is irrelevant.
pub type VariantKey<'a> = BTreeMap<&'a String, &'a String>;

pub fn get_variant_key(run: &Run) -> VariantKey<'_> {
    run.variant.iter().collect()
}

/// The repeats of one variant of one scenario on one target.
pub struct RunGroup<'a> {
    /// Distinguishes this group from the others. Empty if there is only one group.
    pub label: String,
    /// Never empty.
    pub runs: Vec<&'a Run>,
}

impl<'a> RunGroup<'a> {
    pub fn from_runs(runs: impl IntoIterator<Item = &'a Run>) -> Vec<Self> {
        let groups = group_by(runs, |run| (&run.scenario, &run.target, get_variant_key(run)));
        let label_format = LabelFormat::from_runs(groups.values().map(|runs| runs[0]));
        groups
            .into_values()
            .map(|runs| Self { label: label_format.format_label(runs[0]), runs })
            .collect()
    }

    /// The first repeat that has the worst verdict.
    pub fn representative_run(&self) -> &'a Run {
        let select_worse =
            |worst: &'a Run, run: &&'a Run| if run.verdict > worst.verdict { *run } else { worst };
        self.runs.iter().fold(self.runs[0], select_worse)
    }

    pub fn verdict(&self) -> Verdict {
        self.representative_run().verdict
    }

    /// Collects one metric from each repeat that has a value for it.
    pub fn collect_values(&self, read_metric: impl Fn(&Run) -> Option<f64>) -> Vec<f64> {
        self.runs.iter().filter_map(|run| read_metric(run)).collect()
    }

    /// Returns `LABEL: text`, or `text` if the label is empty.
    pub fn prepend_label(&self, text: &str) -> String {
        if self.label.is_empty() { text.to_owned() } else { format!("{}: {text}", self.label) }
    }
}

/// Selects the properties of a run that appear in its label.
pub struct LabelFormat<'a> {
    pub includes_scenario: bool,
    pub includes_target: bool,
    pub axes: Vec<&'a String>,
}

impl<'a> LabelFormat<'a> {
    /// Selects the properties that differ among `runs`.
    pub fn from_runs(runs: impl Iterator<Item = &'a Run> + Clone) -> Self {
        let axes = collect_distinct(runs.clone().flat_map(|run| run.variant.keys()));
        let has_multiple_values = |axis: &&String| {
            collect_distinct(runs.clone().map(|run| run.variant.get(*axis))).len() > 1
        };
        Self {
            axes: axes.into_iter().filter(has_multiple_values).collect(),
            includes_scenario: collect_distinct(runs.clone().map(|run| &run.scenario)).len() > 1,
            includes_target: collect_distinct(runs.map(|run| &run.target)).len() > 1,
        }
    }

    pub fn format_label(&self, run: &Run) -> String {
        let mut parts = Vec::new();
        if self.includes_scenario {
            parts.push(truncate_name(&run.scenario));
        }
        if self.includes_target {
            parts.push(truncate_name(&run.target));
        }
        for axis in &self.axes {
            parts.extend(run.variant.get(*axis).map(|value| format_axis_value(axis, value)));
        }
        parts.join(", ")
    }
}

/// A word such as `push` is unambiguous alone. A number or boolean needs its key, as in `clients=2`.
pub fn is_unambiguous_value(value: &str) -> bool {
    value.starts_with(char::is_alphabetic) && value.parse::<bool>().is_err()
}

fn format_axis_value(axis: &str, value: &str) -> String {
    let value = truncate_name(value);
    if is_unambiguous_value(&value) { value } else { format!("{}={value}", get_axis_name(axis)) }
}

/// Returns the last segment of a key path such as `subscriptions.shipping.delivery`.
pub fn get_axis_name(axis: &str) -> &str {
    axis.rsplit_once('.').map_or(axis, |(_, last_segment)| last_segment)
}
