//! Pagination of List calls.

use std::{collections::BTreeMap, ops::Bound};

use crate::{
    broker::{resource::ResourceName, validation::require},
    protocol::Status,
};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 1000;

/// Each method returns the items of one page and the token of the next page.
pub struct PageRequest<'a> {
    pub size: i32,
    /// The name of the last item of the previous page, or empty for the first page.
    pub token: &'a str,
}

impl PageRequest<'_> {
    pub fn list_project<'a, T>(
        &self,
        project: &str,
        resources: &'a BTreeMap<ResourceName, T>,
    ) -> Result<(Vec<&'a T>, String), Status> {
        let project_id = project.strip_prefix("projects/").unwrap_or_default();
        let is_valid = !project_id.is_empty() && !project_id.contains('/');
        require!(is_valid, "project must have the form projects/PROJECT: {project:?}");
        let prefix = format!("{project}/");
        let start = Bound::Excluded(self.token.max(&prefix));
        let remaining = resources.range::<str, _>((start, Bound::Unbounded));
        self.take_page(remaining.take_while(|(name, _)| name.starts_with(&prefix)))
    }

    /// `names` must be sorted.
    pub fn list_names<'a>(
        &self,
        names: impl Iterator<Item = &'a ResourceName>,
    ) -> Result<(Vec<String>, String), Status> {
        let remaining = names.filter(|name| ***name > *self.token);
        self.take_page(remaining.map(|name| (name, name.to_string())))
    }

    /// `remaining` yields the name and value of each item after `self.token`.
    pub fn take_page<T>(
        &self,
        remaining: impl Iterator<Item = (impl ToString, T)>,
    ) -> Result<(Vec<T>, String), Status> {
        require!(self.size >= 0, "page_size is {}; it must not be negative", self.size);
        let size = match self.size as usize {
            0 => DEFAULT_PAGE_SIZE,
            size => size.min(MAX_PAGE_SIZE),
        };
        let mut remaining = remaining.peekable();
        let (names, items): (Vec<_>, Vec<_>) = remaining.by_ref().take(size).unzip();
        let next_token = remaining.peek().and(names.last()).map(ToString::to_string);
        Ok((items, next_token.unwrap_or_default()))
    }
}
