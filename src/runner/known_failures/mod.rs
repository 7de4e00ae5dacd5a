//! The known-failures file, which lists the cases, checks and thresholds that a target is expected
//! to fail.

mod entry;
mod subject;
#[cfg(test)]
mod tests;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    fs,
    path::Path,
    sync::LazyLock,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use self::{
    entry::{Entry, EntryList},
    subject::{Subject, list_subjects},
};
use crate::{
    outcome::{KnownFailure, KnownStatus, Run, Verdict},
    scenario::{list_built_ins, select_cases},
    targets::TargetSpec,
};

const FORMAT_VERSION: u32 = 2;
const FILE_HEADER: &str = "\
# Known failures, for --known-failures. An entry is an id, or {id, reason, verdict}.
# An id is a case, SCENARIO/NAME/CHECK or SCENARIO/NAME/threshold:METRIC, and may contain `*`.
# An entry under `expected` fails the job if it passes. An entry under `flaky` may pass or fail.
";

/// The ids of the cases that `conform` runs by default.
static DEFAULT_CASE_IDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let cases = select_cases(&["*"], &[]).unwrap_or_default();
    cases.into_iter().map(|case| case.scenario.name).collect()
});

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownFailures {
    format: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(default)]
    expected: EntryList,
    #[serde(default)]
    flaky: EntryList,
}

impl KnownFailures {
    pub fn read(path: &Path) -> Result<Self> {
        let read_file = || Self::from_yaml(&fs::read_to_string(path)?);
        read_file().with_context(|| format!("cannot read known failures from {}", path.display()))
    }

    /// Format 2 is a superset of format 1, so one parser reads both.
    pub fn from_yaml(text: &str) -> Result<Self> {
        let known_failures: Self =
            serde_saphyr::from_str(text).map_err(|error| anyhow!("{error}"))?;
        ensure!(
            (1..=FORMAT_VERSION).contains(&known_failures.format),
            "it has format {}, and this release reads formats 1 to {FORMAT_VERSION}",
            known_failures.format
        );
        Ok(known_failures)
    }

    pub fn to_yaml(&self) -> Result<String> {
        Ok(FILE_HEADER.to_owned() + &serde_saphyr::to_string(self)?)
    }

    /// Rejects a mistyped check or metric. An id that equals one of `scenario_names` is valid,
    /// because a scenario's name may contain `/`.
    pub fn validate_ids<'a>(&self, scenario_names: impl Iterator<Item = &'a String>) -> Result<()> {
        let scenario_names: HashSet<_> = scenario_names.collect();
        let mut entries = self.iter_entries().filter(|entry| !scenario_names.contains(&entry.id));
        entries.try_for_each(Entry::validate_id).context("--known-failures")
    }

    /// The ids that refer to a whole run, and match no built-in case or scenario.
    pub fn list_unknown_case_ids(&self) -> Vec<&str> {
        let built_ins = list_built_ins();
        let is_unknown = |entry: &&Entry| {
            !entry.id.contains('/')
                && !built_ins.iter().any(|built_in| entry.matches_scenario(built_in.name))
        };
        self.iter_entries().filter(is_unknown).map(|entry| entry.id.as_str()).collect()
    }

    fn iter_entries(&self) -> impl Iterator<Item = &Entry> {
        self.expected.iter().chain(self.flaky.iter())
    }

    /// Returns whether the `target` key equals the name of `target` or its `--target` value.
    pub fn names_target(&self, target: &TargetSpec) -> bool {
        self.target.as_ref().is_some_and(|name| *name == target.name || *name == target.text)
    }

    /// Sets `known_failures` on each of `runs`, which are from one target.
    pub fn mark_runs<'a>(&self, runs: impl IntoIterator<Item = &'a mut Run>) {
        let runs: Vec<_> = runs.into_iter().collect();
        let subjects_by_run: Vec<_> = runs.iter().map(|run| list_subjects(run)).collect();
        let outdated = self.find_outdated_entries(&subjects_by_run);
        for (run, subjects) in runs.into_iter().zip(&subjects_by_run) {
            let marks = subjects.iter().filter_map(|subject| self.build_mark(subject, &outdated));
            run.known_failures = marks.collect();
        }
    }

    fn build_mark(&self, subject: &Subject, outdated: &[&Entry]) -> Option<KnownFailure> {
        let (entry, status) = if let Some(entry) = self.flaky.find_covering_entry(subject) {
            (entry, KnownStatus::Flaky)
        } else if subject.verdict == Verdict::Pass {
            (*outdated.iter().find(|entry| entry.matches_subject(subject))?, KnownStatus::NowPasses)
        } else {
            (self.expected.find_covering_entry(subject)?, KnownStatus::Expected)
        };
        Some(KnownFailure {
            owner: subject.owner.clone(),
            check: subject.part_name.clone(),
            status,
            id: Some(entry.id.clone()),
            reason: entry.reason.clone(),
        })
    }

    /// Returns the expected entries whose every match passed. One pass is not sufficient, because
    /// a target may fail in only one matrix cell, subscription or case.
    fn find_outdated_entries(&self, subjects_by_run: &[Vec<Subject>]) -> Vec<&Entry> {
        let subjects = || subjects_by_run.iter().flatten();
        let is_outdated = |entry: &&Entry| {
            let matches = subjects().filter(|subject| entry.matches_subject(subject));
            let verdicts = matches.map(|subject| subject.verdict);
            let mut verdicts =
                verdicts.filter(|&verdict| verdict != Verdict::NotExercised).peekable();
            let has_passed =
                verdicts.peek().is_some() && verdicts.all(|verdict| verdict == Verdict::Pass);
            // A run of some cases says nothing about the other cases that a pattern matches.
            let is_omitted_match = |id: &String| {
                entry.matches_scenario(id) && subjects().all(|subject| subject.scenario != *id)
            };
            has_passed && !(entry.is_pattern() && DEFAULT_CASE_IDS.iter().any(is_omitted_match))
        };
        self.expected.iter().filter(is_outdated).collect()
    }

    /// Updates the entries from `runs` of one target. Out-of-date entries are removed and all others
    /// are kept. A deviation that no entry covers gets the narrowest entry that does.
    pub fn update_from_runs(&mut self, runs: &[Run]) {
        let subjects_by_run: Vec<_> = runs.iter().map(list_subjects).collect();
        let outdated = self.find_outdated_entries(&subjects_by_run);
        for id in Vec::from_iter(outdated.iter().map(|entry| entry.id.clone())) {
            self.expected.0.remove(&id);
        }
        for Deviation { subject, is_flaky } in list_deviations(runs, &subjects_by_run) {
            self.record_deviation(subject, if is_flaky { List::Flaky } else { List::Expected });
        }
        self.format = FORMAT_VERSION;
        if self.target.is_none() {
            self.target = runs.first().map(|run| run.target.clone());
        }
        self.version = runs.iter().find_map(|run| run.endpoint.version.clone());
    }

    fn record_deviation(&mut self, subject: &Subject, list: List) {
        if self.flaky.find_covering_entry(subject).is_some() {
            return;
        }
        let covering_entry = self.expected.find_covering_entry(subject).cloned();
        let is_flaky = list == List::Flaky || self.flaky.0.contains_key(subject.id());
        if covering_entry.is_some() && !is_flaky {
            return;
        }
        let replaced_entry = self.expected.0.remove(subject.id());
        let replaced_entry = self.flaky.0.remove(subject.id()).or(replaced_entry);
        let entry = match covering_entry {
            Some(entry) if entry.id == subject.id() => entry,
            _ => subject
                .build_entry(replaced_entry.or(covering_entry).and_then(|entry| entry.reason)),
        };
        if is_flaky { self.flaky.insert(entry) } else { self.expected.insert(entry) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum List {
    Expected,
    Flaky,
}

struct Deviation<'a> {
    subject: &'a Subject,
    /// It also passed, in another repeat of the same matrix cell.
    is_flaky: bool,
}

/// Lists the worst deviations first, because their entries also cover the milder ones.
fn list_deviations<'a>(runs: &[Run], subjects_by_run: &'a [Vec<Subject>]) -> Vec<Deviation<'a>> {
    let mut repeats_by_cell = BTreeMap::<_, Vec<&Subject>>::new();
    for (run, subjects) in runs.iter().zip(subjects_by_run) {
        // Two thresholds on one metric have the same id, and count as the worse of the two.
        let mut worst_by_id = BTreeMap::new();
        for subject in subjects.iter().filter(|subject| subject.is_recorded) {
            let worst = worst_by_id.entry(subject.id()).or_insert(subject);
            if subject.verdict > worst.verdict {
                *worst = subject;
            }
        }
        for (id, subject) in worst_by_id {
            let cell = Vec::from_iter(run.variant.values());
            repeats_by_cell.entry((id, cell)).or_default().push(subject);
        }
    }
    let mut deviations = Vec::new();
    for repeats in repeats_by_cell.values() {
        let is_flaky = repeats.iter().any(|subject| subject.verdict == Verdict::Pass);
        let subjects = repeats.iter().filter(|subject| subject.verdict.is_deviation());
        deviations.extend(subjects.map(|subject| Deviation { subject, is_flaky }));
    }
    deviations.sort_by_key(|deviation| Reverse(deviation.subject.verdict));
    deviations
}
