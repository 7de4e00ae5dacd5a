//! Grouping and deduplication that preserve the order of first occurrence.

use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};

pub fn group_by<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    get_key: impl Fn(&T) -> K,
) -> IndexMap<K, Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(get_key(&item)).or_default().push(item);
    }
    groups
}

pub fn collect_distinct<T: Hash + Eq>(items: impl IntoIterator<Item = T>) -> IndexSet<T> {
    items.into_iter().collect()
}
