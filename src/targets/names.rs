//! Resource names, which contain the run id so that runs do not collide and `clean` can find them.

use std::{fmt, str::FromStr};

use rand::seq::IndexedRandom;
use xxhash_rust::xxh3::xxh3_64;

use crate::protocol::names::ID_LENGTH;

const PREFIX: &str = "pubsub-bench-";
/// Terminates the run id, which cannot contain it.
const SEPARATOR: &str = "--";
const MAX_RUN_ID_LENGTH: usize = 63;
const RANDOM_ID_LENGTH: usize = 10;
const RANDOM_ID_ALPHABET: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";

/// Identifies the resources of one command. All shards of a run share it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(String);

/// The parts of a resource id of the form `pubsub-bench-RUN_ID--NAMESPACE-NAME`.
pub(super) struct ResourceId<'a> {
    pub run_id: RunId,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> ResourceId<'a> {
    /// A successful parse does not prove that a run created the resource: see `marker`.
    pub fn parse(full_name: &'a str) -> Option<Self> {
        let id = full_name.rsplit('/').next()?.strip_prefix(PREFIX)?;
        let (run_id, suffix) = id.split_once(SEPARATOR)?;
        let (namespace, name) = suffix.split_once('-')?;
        if !namespace.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        Some(Self { run_id: run_id.parse().ok()?, namespace, name })
    }
}

impl RunId {
    pub fn new_random() -> Self {
        let choose_byte = |_| RANDOM_ID_ALPHABET.choose(&mut rand::rng()).copied();
        Self((0..RANDOM_ID_LENGTH).filter_map(choose_byte).map(char::from).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn is_in_resource_name(&self, full_name: &str) -> bool {
        ResourceId::parse(full_name).is_some_and(|id| id.run_id == *self)
    }

    /// `namespace` separates equal names within a run. It starts with a digit and has no hyphen.
    pub(super) fn format_resource_id(&self, namespace: &str, name: &str) -> String {
        let mut id = format!("{PREFIX}{self}{SEPARATOR}{namespace}-{name}");
        if id.len() > *ID_LENGTH.end() {
            let hash = format!("-{:016x}", xxh3_64(name.as_bytes()));
            id.truncate(id.floor_char_boundary(ID_LENGTH.end() - hash.len()));
            id += &hash;
        }
        id
    }
}

impl FromStr for RunId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
        let is_valid_word = |word: &str| !word.is_empty() && word.chars().all(is_allowed);
        if text.split('-').all(is_valid_word) && text.len() <= MAX_RUN_ID_LENGTH {
            return Ok(Self(text.into()));
        }
        Err(format!(
            "a run id is up to {MAX_RUN_ID_LENGTH} letters, digits, `_` and `.`, \
             with single hyphens between them"
        ))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resource_id_round_trips() {
        for run_id in [RunId::new_random(), "nightly-7.a_b".parse().unwrap()] {
            let name = format!("projects/p/topics/{}", run_id.format_resource_id("3r1", "a--b-c"));
            let parsed = ResourceId::parse(&name).unwrap();
            assert_eq!((parsed.run_id, parsed.namespace, parsed.name), (run_id, "3r1", "a--b-c"));
        }
    }

    #[test]
    fn names_in_other_formats_do_not_parse() {
        for id in
            ["orders", "pubsub-bench-results", "pubsub-bench-a--b-c", "my-pubsub-bench-a--0-b"]
        {
            assert!(ResourceId::parse(&format!("projects/p/topics/{id}")).is_none(), "{id}");
        }
    }

    #[test]
    fn truncated_ids_have_maximum_length_and_stay_distinct() {
        let run_id = RunId::new_random();
        let [first, second] =
            ["a", "b"].map(|suffix| run_id.format_resource_id("0", &("x".repeat(254) + suffix)));
        assert_eq!((first.len(), second.len()), (255, 255));
        assert_ne!(first, second);
    }

    #[test]
    fn invalid_run_ids_are_rejected() {
        for text in ["", "a--b", "a-", "-a", "a/b", "é", &"a".repeat(64)] {
            assert!(text.parse::<RunId>().is_err(), "{text}");
        }
    }
}
