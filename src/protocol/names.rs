//! Resource names, `projects/{project}/{collection}/{id}`, and the rules for an id.

use std::ops::RangeInclusive;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

/// The characters that are percent-encoded when a name is put in a URL or header.
pub(crate) const PERCENT_ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub const ID_LENGTH: RangeInclusive<usize> = 3..=255;
/// The `topic` of a subscription whose topic was deleted.
pub const DELETED_TOPIC: &str = "_deleted-topic_";
/// The schema name of a topic whose schema was deleted.
pub const DELETED_SCHEMA: &str = "_deleted-schema_";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ResourceKind {
    Topic,
    Subscription,
    Snapshot,
    Schema,
}

impl ResourceKind {
    pub fn singular_name(self) -> &'static str {
        match self {
            Self::Topic => "topic",
            Self::Subscription => "subscription",
            Self::Snapshot => "snapshot",
            Self::Schema => "schema",
        }
    }

    pub fn format_full_name(self, project: &str, id: &str) -> String {
        format!("projects/{project}/{}s/{id}", self.singular_name())
    }

    /// Returns the project and id if `name` is a resource name of this kind. The id is not
    /// validated.
    pub fn parse_full_name(self, name: &str) -> Option<(&str, &str)> {
        let (project, rest) = name.strip_prefix("projects/")?.split_once('/')?;
        let id = rest.strip_prefix(self.singular_name())?.strip_prefix("s/")?;
        (!project.is_empty()).then_some((project, id))
    }
}

/// The rule that an id violates. Each message is a predicate whose subject is the name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    #[error("must be 3 to 255 characters long, but has {0}")]
    Length(usize),
    #[error("must start with a letter")]
    Start,
    #[error("must not start with \"goog\"")]
    Reserved,
    #[error("may contain only letters, digits and - _ . ~ + %, not {0:?}")]
    Character(char),
}

pub fn check_id(id: &str) -> Result<(), IdError> {
    if let Some(invalid) = id.chars().find(|&c| !c.is_ascii_alphanumeric() && !"-_.~+%".contains(c))
    {
        Err(IdError::Character(invalid))
    } else if !ID_LENGTH.contains(&id.len()) {
        Err(IdError::Length(id.len()))
    } else if !id.starts_with(|c: char| c.is_ascii_alphabetic()) {
        Err(IdError::Start)
    } else if id.starts_with("goog") {
        Err(IdError::Reserved)
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn check_id_enforces_length_prefix_and_characters() {
        assert_eq!(check_id("a-_.~+%9"), Ok(()));
        assert_eq!(check_id(&"a".repeat(255)), Ok(()));
        assert_eq!(check_id(&"a".repeat(256)), Err(IdError::Length(256)));
        assert_eq!(check_id("ab"), Err(IdError::Length(2)));
        assert_eq!(check_id("1abc"), Err(IdError::Start));
        assert_eq!(check_id("google"), Err(IdError::Reserved));
        assert_eq!(check_id("a/b"), Err(IdError::Character('/')));
    }

    #[test]
    fn name_is_parsed_only_as_its_own_kind() {
        let name = ResourceKind::Topic.format_full_name("shop", "orders");
        assert_eq!(ResourceKind::Topic.parse_full_name(&name), Some(("shop", "orders")));
        assert_eq!(ResourceKind::Subscription.parse_full_name(&name), None);
        assert_eq!(ResourceKind::Topic.parse_full_name("projects//topics/orders"), None);
    }
}
