//! The most recent calls and deliveries of a script, which are reported with a failure.

use std::{collections::VecDeque, fmt::Display};

use tokio::time::Instant;

use crate::outcome::TimelineEntry;

const MAX_EVENT_COUNT: usize = 100;
const MAX_LISTED_NAME_COUNT: usize = 8;

pub struct Transcript {
    start: Instant,
    events: VecDeque<TimelineEntry>,
}

impl Transcript {
    pub fn new() -> Self {
        Self { start: Instant::now(), events: VecDeque::new() }
    }

    /// Appends an event. `description` must already be redacted and truncated.
    pub fn push(&mut self, time: Instant, description: String) {
        if self.events.len() == MAX_EVENT_COUNT {
            self.events.pop_front();
        }
        let at_ms = time.saturating_duration_since(self.start).as_secs_f64() * 1e3;
        self.events.push_back(TimelineEntry { at_ms, description });
    }

    /// Sorts by time, because a delivery is recorded only when a step reads it.
    pub fn to_sorted_events(&self) -> Vec<TimelineEntry> {
        let mut events = Vec::from(self.events.clone());
        events.sort_by(|left, right| left.at_ms.total_cmp(&right.at_ms));
        events
    }
}

/// Formats the first `MAX_LISTED_NAME_COUNT` message names and the count of the rest.
pub fn format_names(names: impl IntoIterator<Item: Display>) -> String {
    let mut names = names.into_iter().map(|name| format!("`{name}`"));
    let listed: Vec<_> = names.by_ref().take(MAX_LISTED_NAME_COUNT).collect();
    match names.count() {
        0 if listed.is_empty() => "no messages".into(),
        0 => listed.join(", "),
        omitted_count => format!("{} and {omitted_count} more", listed.join(", ")),
    }
}
