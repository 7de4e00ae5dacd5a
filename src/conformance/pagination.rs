//! Merges the pages of a list response.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::step_error::Mismatch;

/// Twice the per-project quota of any resource type.
const MAX_ITEM_COUNT: usize = 20_000;

/// Merges pages into one response. A response that is not a list is a single page.
pub struct PageMerger {
    pub merged: Value,
    page_size: Option<u64>,
    /// The maximum time for which consecutive pages may be empty.
    progress_timeout: Duration,
    last_progress: Instant,
}

impl PageMerger {
    pub fn new(page_size: Option<u64>, progress_timeout: Duration, now: Instant) -> Self {
        let page_size = page_size.filter(|&size| size > 0);
        Self { merged: json!({}), page_size, progress_timeout, last_progress: now }
    }

    /// Merges `page` and returns the token of the next page, if any.
    pub fn add_page(&mut self, page: Value, now: Instant) -> Result<Option<String>, Mismatch> {
        let next_token = page["nextPageToken"].as_str().unwrap_or_default().to_owned();
        let Value::Object(page) = page else { return Ok(None) };
        let mut total_count = 0;
        for (name, value) in page {
            let item_count = value.as_array().map_or(0, Vec::len);
            if let Some(page_size) = self.page_size
                && item_count as u64 > page_size
            {
                let expected = format!("at most {page_size} {name} in a page");
                return Err(Mismatch::new(expected, item_count));
            }
            if item_count > 0 {
                self.last_progress = now;
            }
            match (&mut self.merged[name], value) {
                (Value::Array(merged_items), Value::Array(items)) => {
                    merged_items.extend(items);
                    total_count = merged_items.len();
                }
                (field, value) => *field = value,
            }
        }
        if next_token.is_empty() {
            return Ok(None);
        }
        let actual = if total_count > MAX_ITEM_COUNT {
            format!("a nextPageToken after more than {MAX_ITEM_COUNT} items")
        } else if now - self.last_progress > self.progress_timeout {
            format!("only empty pages for {:?}", self.progress_timeout)
        } else {
            return Ok(Some(next_token));
        };
        Err(Mismatch::new("a last page", actual))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(60);

    #[test]
    fn pages_are_merged_until_the_token_is_empty_and_page_size_is_enforced() {
        let now = Instant::now();
        let mut pages = PageMerger::new(Some(2), TIMEOUT, now);
        let mut add_page = |page| pages.add_page(page, now);
        assert_eq!(add_page(json!({"topics": [1], "nextPageToken": "a"})), Ok(Some("a".into())));
        assert_eq!(add_page(json!({"nextPageToken": "b"})), Ok(Some("b".into())));
        assert_eq!(add_page(json!({"topics": [2, 3], "nextPageToken": ""})), Ok(None));
        assert!(add_page(json!({"topics": [4, 5, 6]})).is_err());
        assert_eq!(pages.merged["topics"], json!([1, 2, 3]));
    }

    #[test]
    fn empty_pages_beyond_the_progress_timeout_are_rejected() {
        let start = Instant::now();
        let mut pages = PageMerger::new(None, TIMEOUT, start);
        assert!(pages.add_page(json!({"nextPageToken": "a"}), start + TIMEOUT).is_ok());
        assert!(pages.add_page(json!({"nextPageToken": "a"}), start + 2 * TIMEOUT).is_err());
    }
}
