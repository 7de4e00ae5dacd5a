//! Finds the checks, thresholds and cases whose verdict changed.

use indexmap::IndexMap;

use super::pair::Pair;
use crate::{
    outcome::{KnownStatus, Verdict},
    report::{
        collections::group_by,
        run_groups::RunGroup,
        verdict_entries::{VerdictEntry, collect_entries},
    },
};

pub struct VerdictChange {
    pub title: String,
    pub base: Verdict,
    pub new: Verdict,
    pub summary: String,
}

impl VerdictChange {
    pub fn is_regression(&self) -> bool {
        self.new > self.base
    }
}

/// Returns the entries that got a worse verdict or now pass, except those marked flaky.
pub fn find_verdict_changes(pair: &Pair) -> Vec<VerdictChange> {
    let base_entries = aggregate_entries(pair.base);
    let mut changes = Vec::new();
    for (title, entry) in aggregate_entries(pair.new) {
        let base = match base_entries.get(&title) {
            Some(base_entry) => base_entry.verdict,
            // A load run has an entry of its own only if it has a reason, such as a crash.
            None if entry.is_run() => Verdict::Pass,
            None => continue,
        };
        let is_regression = entry.verdict.is_deviation() && entry.verdict > base;
        let is_fixed = base.is_deviation() && entry.verdict == Verdict::Pass;
        if !(is_regression || is_fixed) || entry.known_status() == Some(KnownStatus::Flaky) {
            continue;
        }
        let title = if entry.is_run() && !pair.new.label.is_empty() {
            pair.new.label.clone()
        } else {
            pair.new.prepend_label(&title)
        };
        changes.push(VerdictChange { title, base, new: entry.verdict, summary: entry.summary });
    }
    if let Some([base, new]) = pair.searches {
        // A trial runs near the limit, where a warning comes and goes.
        changes.retain(|change| change.new == Verdict::Fail);
        if base.minimum_value.is_some() && new.minimum_value.is_none() {
            changes.push(VerdictChange {
                title: pair.new.prepend_label("search"),
                base: Verdict::Pass,
                new: Verdict::Fail,
                summary: "no value was confirmed".into(),
            });
        }
    }
    changes
}

/// Selects one entry per title from the repeats. A failed check or case is deterministic evidence,
/// so one failure decides. Warnings and thresholds vary with noise, so the median verdict decides.
fn aggregate_entries<'a>(group: &RunGroup<'a>) -> IndexMap<String, VerdictEntry<'a>> {
    let entries = group.runs.iter().flat_map(|run| collect_entries(run));
    let select_entry = |(title, mut repeats): (String, Vec<VerdictEntry<'a>>)| {
        repeats.sort_by_key(|entry| entry.verdict);
        let failure_index = repeats
            .iter()
            .position(|entry| entry.verdict == Verdict::Fail && !entry.is_threshold());
        let median_index = (repeats.len() - 1) / 2;
        (title, repeats.swap_remove(failure_index.unwrap_or(median_index)))
    };
    group_by(entries, VerdictEntry::title).into_iter().map(select_entry).collect()
}
