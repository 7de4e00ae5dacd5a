//! The entries of a known-failures file.

use std::{collections::BTreeMap, fmt};

use anyhow::{Result, bail};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};

use super::subject::Subject;
use crate::{
    outcome::{
        Check, Metrics, PublisherResult, RunPart, SubscriptionResult, TargetUsage, Verdict,
        with_all_checks,
    },
    scenario::{
        matches_glob,
        suggestions::{format_choices, quote_text},
    },
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// `None` covers every deviation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<CoveredVerdict>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CoveredVerdict {
    Warn,
    Unsupported,
    /// The same as no `verdict`.
    Fail,
}

impl Entry {
    pub fn is_pattern(&self) -> bool {
        self.id.contains('*')
    }

    /// An id without `/` matches only scenario names, so that `*ordering*` selects cases and not
    /// the `ordering` check of every load.
    pub fn matches_subject(&self, subject: &Subject) -> bool {
        if self.id.contains('/') {
            subject.ids.iter().any(|id| matches_glob(&self.id, id))
        } else {
            subject.part_name.is_none() && matches_glob(&self.id, &subject.scenario)
        }
    }

    /// Whether this entry allows the verdict of `subject`. An entry for a run covers its parts.
    pub fn covers_subject(&self, subject: &Subject) -> bool {
        let allows_verdict = match self.verdict {
            _ if subject.verdict == Verdict::Pass => true,
            None | Some(CoveredVerdict::Fail) => subject.verdict.is_deviation(),
            Some(CoveredVerdict::Warn) => subject.severity == Verdict::Warn,
            Some(CoveredVerdict::Unsupported) => subject.verdict == Verdict::Unsupported,
        };
        allows_verdict
            && (self.matches_subject(subject) || self.matches_scenario(&subject.scenario))
    }

    pub fn matches_scenario(&self, scenario: &str) -> bool {
        matches_glob(&self.id, scenario)
    }

    /// Rejects an id whose last segment is neither a check nor a threshold's metric.
    pub fn validate_id(&self) -> Result<()> {
        let Some((prefix, name)) = self.id.rsplit_once('/') else { return Ok(()) };
        if name.contains('*') {
            return Ok(());
        }
        let id = quote_text(&self.id);
        if let Some(metric) = name.strip_prefix(RunPart::THRESHOLD_PREFIX) {
            let metric =
                metric.split_once(RunPart::STAGE_SEPARATOR).map_or(metric, |split| split.0);
            let metrics = list_metric_names();
            if !metrics.contains(&metric) {
                let choices = format_choices(metric, &metrics);
                bail!("entry {id} has the unknown metric {}{choices}", quote_text(metric));
            }
            if !prefix.contains(['/', '*']) {
                bail!("entry {id} has no NAME; expected SCENARIO/NAME/threshold:METRIC");
            }
            return Ok(());
        }
        let checks = list_check_names();
        if name != RunPart::REMAINDER_NAME && !checks.iter().any(|check| check == name) {
            let choices = format_choices(name, &checks);
            bail!("entry {id} has the unknown check {}{choices}", quote_text(name));
        }
        Ok(())
    }
}

fn list_check_names() -> Vec<String> {
    macro_rules! list_names {
        ($($check:ident => $file:ident,)*) => { vec![$(Check::$check.to_string()),*] };
    }
    with_all_checks!(list_names)
}

fn list_metric_names() -> Vec<&'static str> {
    fn iter_names<Owner: Metrics>() -> impl Iterator<Item = &'static str> {
        Owner::METRICS.iter().map(|metric| metric.name)
    }
    let client_metrics = iter_names::<SubscriptionResult>().chain(iter_names::<PublisherResult>());
    client_metrics.chain(iter_names::<TargetUsage>()).collect()
}

/// Entries by id. In YAML it is a list, and an entry that has only an id is a string.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct EntryList(pub BTreeMap<String, Entry>);

impl EntryList {
    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.0.values()
    }

    pub fn insert(&mut self, entry: Entry) {
        self.0.insert(entry.id.clone(), entry);
    }

    /// Returns the covering entry with the longest id, which is the most specific one.
    pub fn find_covering_entry(&self, subject: &Subject) -> Option<&Entry> {
        let covering = self.iter().filter(|entry| entry.covers_subject(subject));
        covering.max_by_key(|entry| (!entry.is_pattern(), entry.id.len()))
    }
}

impl Serialize for EntryList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Item<'a> {
            Id(&'a str),
            Map(&'a Entry),
        }
        serializer.collect_seq(self.iter().map(|entry| match entry {
            Entry { id, reason: None, verdict: None } => Item::Id(id),
            _ => Item::Map(entry),
        }))
    }
}

impl<'de> Deserialize<'de> for EntryList {
    /// Accepts null, which is what remains when the last entry of a YAML list is deleted.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = Option::<Vec<ListItem>>::deserialize(deserializer)?.unwrap_or_default();
        Ok(Self(items.into_iter().map(|ListItem(entry)| (entry.id.clone(), entry)).collect()))
    }
}

/// Has its own visitor, because the error of an untagged enum would not name a mistyped key.
struct ListItem(Entry);

impl<'de> Deserialize<'de> for ListItem {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntryVisitor).map(Self)
    }
}

struct EntryVisitor;

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = Entry;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an id, or a map with `id`, `reason` and `verdict`")
    }

    fn visit_str<E: serde::de::Error>(self, id: &str) -> Result<Entry, E> {
        Ok(Entry { id: id.to_owned(), reason: None, verdict: None })
    }

    fn visit_u64<E: serde::de::Error>(self, id: u64) -> Result<Entry, E> {
        self.visit_str(&id.to_string())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Entry, A::Error> {
        Entry::deserialize(MapAccessDeserializer::new(map))
    }
}
