//! The ids by which entries refer to a run and to its parts.

use super::entry::{CoveredVerdict, Entry};
use crate::outcome::{PartOwner, Run, RunPart, Verdict};

/// A whole run, or one of its parts.
pub struct Subject {
    pub scenario: String,
    /// Every id that refers to this subject. New entries are written with the first.
    pub ids: Vec<String>,
    /// The owner's qualified name.
    pub owner: Option<String>,
    /// `None` for a whole run.
    pub part_name: Option<String>,
    pub verdict: Verdict,
    /// `verdict`, with `unsupported` mapped by the case's level.
    pub severity: Verdict,
    /// Whether a deviation of this subject gets an entry of its own when the file is updated.
    pub is_recorded: bool,
    is_load: bool,
}

/// Lists the whole run, followed by the parts of a load run.
pub fn list_subjects(run: &Run) -> Vec<Subject> {
    let is_load = run.case.is_none();
    let is_indivisible = !is_load || run.verdict == Verdict::Unsupported;
    let mut subjects = vec![Subject {
        scenario: run.scenario.clone(),
        ids: vec![run.scenario.clone()],
        owner: None,
        part_name: None,
        verdict: run.verdict,
        severity: run.map_unsupported(run.verdict),
        is_recorded: is_indivisible,
        is_load,
    }];
    if !is_indivisible {
        subjects.extend(run.list_parts().into_iter().map(|part| Subject {
            scenario: run.scenario.clone(),
            ids: list_part_ids(run, &part),
            owner: part.owner.map(PartOwner::to_qualified_name),
            part_name: Some(part.name),
            verdict: part.verdict,
            severity: run.map_unsupported(part.verdict),
            is_recorded: true,
            is_load,
        }));
    }
    subjects
}

fn list_part_ids(run: &Run, part: &RunPart) -> Vec<String> {
    let id_without_owner = format!("{}/{}", run.scenario, part.name);
    let Some(owner) = part.owner else { return vec![id_without_owner] };
    let mut owner_names = [owner.name().to_owned(), owner.to_qualified_name()];
    if count_owners_named(run, owner.name()) > 1 {
        owner_names.reverse();
    }
    let format_id = |owner_name| format!("{}/{owner_name}/{}", run.scenario, part.name);
    let mut ids = Vec::from(owner_names.map(format_id));
    if !part.name.starts_with(RunPart::THRESHOLD_PREFIX) {
        ids.push(id_without_owner);
    }
    ids
}

fn count_owners_named(run: &Run, name: &str) -> usize {
    usize::from(run.publishers.contains_key(name))
        + usize::from(run.subscriptions.contains_key(name))
        + usize::from(name == PartOwner::Target.name())
}

impl Subject {
    pub fn id(&self) -> &str {
        &self.ids[0]
    }

    /// Builds the narrowest entry that covers this subject's deviation.
    pub fn build_entry(&self, reason: Option<String>) -> Entry {
        let verdict = match self.verdict {
            _ if self.severity == Verdict::Warn => Some(CoveredVerdict::Warn),
            // Otherwise the entry would cover every check once the load can run.
            Verdict::Unsupported if self.is_load => Some(CoveredVerdict::Unsupported),
            _ => None,
        };
        Entry { id: self.id().to_owned(), reason, verdict }
    }
}
