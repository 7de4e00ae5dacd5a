//! Decides whether two run groups had the same settings, and lists the settings that differ.
//!
//! Release 0.1.0 stored no settings, and its `plan_digest` is not comparable with a later one.
//!
//! | Runs that store settings | Decided by | Differences listed from |
//! |---|---|---|
//! | both | digests and stored settings | stored settings |
//! | one | inferred settings | inferred settings |
//! | neither | digests | inferred settings |

use std::collections::BTreeSet;

use super::{
    inferred_settings::{InferredSettings, infer_capacity_settings, infer_run_settings},
    pair::Pair,
};
use crate::outcome::{Capacity, Run, Settings};

#[derive(Debug)]
pub struct SettingsComparison {
    pub is_comparable: bool,
    /// Only the inferred settings were compared, so others may differ too.
    pub is_partial: bool,
    pub differences: Vec<SettingDifference>,
}

/// A value is `None` if the run does not have the setting or uses its default.
#[derive(Debug, Clone)]
pub struct SettingDifference {
    pub key: String,
    pub base: Option<String>,
    pub new: Option<String>,
}

impl SettingsComparison {
    const EQUAL: Self = Self { is_comparable: true, is_partial: false, differences: Vec::new() };
}

pub fn compare_pair_settings(pair: &Pair) -> SettingsComparison {
    if let Some([base, new]) = pair.searches {
        return compare_capacity_settings(pair, base, new);
    }
    let [base, new] = select_runs(pair);
    if new.case.is_some() {
        // A scripted case has no metrics, and its verdict stays comparable if its steps change.
        return SettingsComparison::EQUAL;
    }
    let digests = [&base.plan_digest, &new.plan_digest];
    compare_settings([base, new], digests, infer_run_settings, |_| true)
}

fn compare_capacity_settings(pair: &Pair, base: &Capacity, new: &Capacity) -> SettingsComparison {
    // The stored runs are trials, and the search sets their duration, and their rates or the
    // minimized key.
    let is_set_by_scenario = |key: &str| {
        let is_searched = match &new.minimized_key {
            Some(minimized_key) => key == minimized_key,
            None => key.starts_with("publishers.") && is_publisher_rate(key),
        };
        key != "duration" && !is_searched
    };
    let digests = [&base.plan_digest, &new.plan_digest];
    compare_settings(select_runs(pair), digests, infer_capacity_settings, is_set_by_scenario)
}

/// Distinguishes `publishers.NAME.rate` from the `rate` of a `bandwidth` fault.
fn is_publisher_rate(key: &str) -> bool {
    key.ends_with(".rate") && !key.contains(".faults.")
}

/// Selects the repeat with the best verdict, because an aborted run has less to infer from.
fn select_runs<'a>(pair: &Pair<'a>) -> [&'a Run; 2] {
    [pair.base, pair.new].map(|group| {
        group.runs.iter().copied().min_by_key(|run| run.verdict).unwrap_or(group.runs[0])
    })
}

fn compare_settings(
    [base, new]: [&Run; 2],
    [base_digest, new_digest]: [&String; 2],
    infer_settings: fn(&Run) -> Option<InferredSettings>,
    is_relevant_key: impl Fn(&str) -> bool,
) -> SettingsComparison {
    let has_equal_digests = base_digest == new_digest;
    let diff_inferred = || match (infer_settings(base), infer_settings(new)) {
        (Some(base), Some(new)) => diff_inferred_settings(&base, &new),
        _ => Vec::new(),
    };
    match (&base.settings, &new.settings) {
        (Some(base), Some(new)) => {
            let mut differences = diff_stored_settings(base, new);
            differences.retain(|difference| is_relevant_key(&difference.key));
            let is_comparable = has_equal_digests && differences.is_empty();
            SettingsComparison { is_comparable, is_partial: false, differences }
        }
        (None, None) if has_equal_digests => SettingsComparison::EQUAL,
        (None, None) => SettingsComparison {
            is_comparable: false,
            is_partial: true,
            differences: diff_inferred(),
        },
        _ => {
            let differences = diff_inferred();
            SettingsComparison {
                is_comparable: differences.is_empty(),
                is_partial: true,
                differences,
            }
        }
    }
}

fn diff_stored_settings(base: &Settings, new: &Settings) -> Vec<SettingDifference> {
    let keys: BTreeSet<_> = base.keys().chain(new.keys()).collect();
    keys.into_iter()
        .filter(|&key| base.get(key) != new.get(key))
        .map(|key| SettingDifference {
            key: key.clone(),
            base: base.get(key).cloned(),
            new: new.get(key).cloned(),
        })
        .collect()
}

fn diff_inferred_settings(
    base: &InferredSettings,
    new: &InferredSettings,
) -> Vec<SettingDifference> {
    let mut differences = diff_stored_settings(&base.exact, &new.exact);
    for (key, base_value) in &base.conditional {
        if let Some(new_value) = new.conditional.get(key)
            && base_value.differs_from(new_value)
        {
            differences.push(SettingDifference {
                key: key.clone(),
                base: Some(base_value.to_string()),
                new: Some(new_value.to_string()),
            });
        }
    }
    differences
}
