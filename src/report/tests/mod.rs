mod case_failures;
mod comparisons;
mod escaping;
mod failures;
mod files;
pub mod fixtures;
mod plots;
mod summary_text;

use std::collections::BTreeMap;

use crate::outcome::Results;

fn render_summary_text(results: &Results) -> String {
    anstream::adapter::strip_str(&super::render_summary(results)).to_string()
}

/// Returns the contents of every report file by its relative path.
pub fn render_all_files(results: &Results) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    super::render_files(results, |path, contents| {
        let previous = files.insert(path.to_owned(), String::from_utf8(contents.to_vec())?);
        assert!(previous.is_none(), "{path} was written twice");
        Ok(())
    })
    .unwrap();
    files
}

/// Collapses consecutive spaces in `text`, so that a table row can be given without its padding.
#[track_caller]
pub fn assert_contains_all(text: &str, expected_substrings: &[&str]) {
    let collapsed = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    for expected in expected_substrings {
        assert!(collapsed.contains(expected), "{expected:?} not found in:\n{text}");
    }
}
