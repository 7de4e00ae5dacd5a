//! When a load's named stages run, and when its rates change.

use std::{ops::Range, time::Duration};

use indexmap::IndexMap;

use super::workload::{Load, Publisher, RateProfile};

/// Whose stage a name refers to, if several publishers use the name.
#[derive(Debug, Clone, Copy)]
pub enum StageScope<'a> {
    Publisher(&'a str),
    Topic(&'a str),
}

impl Load {
    pub fn iter_topic_publishers<'a>(
        &'a self,
        topic: &'a str,
    ) -> impl Iterator<Item = &'a Publisher> {
        self.publishers.values().filter(move |publisher| publisher.topic == topic)
    }

    /// The time range of every named stage that runs, in order of their starts.
    ///
    /// A name refers to the stages within `scope`, or to the others if `scope` has none of that
    /// name. Its range spans all the stages that it refers to.
    pub fn list_named_stages(&self, scope: StageScope<'_>) -> IndexMap<&str, Range<Duration>> {
        let mut scoped_ranges = IndexMap::new();
        let mut ranges = IndexMap::new();
        for (publisher_name, publisher) in &self.publishers {
            let is_in_scope = match scope {
                StageScope::Publisher(name) => publisher_name == name,
                StageScope::Topic(topic) => publisher.topic == topic,
            };
            let destination = if is_in_scope { &mut scoped_ranges } else { &mut ranges };
            for (name, range) in &publisher.named_stages {
                let start = range.start;
                let end =
                    range.end.min(self.compute_publisher_duration(publisher).unwrap_or(range.end));
                if start < end {
                    let span = destination.entry(name.as_str()).or_insert(start..end);
                    *span = span.start.min(start)..span.end.max(end);
                }
            }
        }
        ranges.extend(scoped_ranges);
        ranges.sort_by(|_, left, _, right| left.start.cmp(&right.start));
        ranges
    }

    /// The times at which the rate of `publisher` begins to fall, including the end of publishing.
    pub fn list_rate_decreases(&self, publisher: &Publisher) -> Vec<Duration> {
        let Some(end) = self.compute_publisher_duration(publisher) else { return Vec::new() };
        let mut times = vec![end];
        let mut start = Duration::ZERO;
        let mut previous_rate = 0.0;
        for stage in publisher.rate_profile.stages() {
            if start < end && stage.start_rate.min(stage.end_rate) < previous_rate {
                times.push(start);
            }
            start += stage.duration;
            previous_rate = stage.end_rate;
        }
        times
    }
}

impl Publisher {
    /// Whether it has `rate: max`.
    pub fn is_unthrottled(&self) -> bool {
        matches!(self.rate_profile, RateProfile::Max { .. })
    }
}
