//! Exclusions: the reasons for which a check cannot conclude anything about a message, the time
//! intervals that they cover, and their counts.

use std::{collections::BTreeMap, fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{clock::Interval, outcome::ExclusionCount};

/// Clients may still be in a reconnect backoff for this long after a fault ends.
pub const FAULT_RECOVERY_TIME: Duration = Duration::from_secs(2);

/// Bounds memory. Beyond this many intervals, the oldest two are joined.
const MAX_INTERVAL_COUNT: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ExclusionReason {
    /// A fault delayed or closed the consumers' connections.
    NetworkFault,
    TargetFault,
    /// A stream or a Pull was aborted, so deliveries in transit may have been lost.
    BrokenCall,
    /// A stream or a Pull ended with a status, and the target may have released its leases.
    ClosedCall,
    /// An ack or a nack may not have taken effect.
    FailedAck,
    FailedExtension,
    /// A consumer stopped reading, so deliveries waited unread.
    ReadPaused,
    HarnessStall,
    HarnessError,
    /// Another message of the ordering key was redelivered, which redelivers this one too.
    KeyRedelivery,
    /// An earlier lease may have expired, so the delivery may be an old one that arrived late.
    ExpiredLease,
    /// A publish attempt with an unknown outcome has no defined position in its key.
    UnconfirmedPublish,
    DeadLettered,
    /// Two open streams deliver in no defined order relative to each other.
    ConcurrentStreams,
    OtherShard,
    /// A check's bound on retained state was reached.
    StateLimit,
    /// The run ended before the message had to arrive.
    RunIncomplete,
}

impl ExclusionReason {
    /// A delivery or an ack may have been lost.
    pub const LOST_TRAFFIC: &[Self] = &[
        Self::BrokenCall,
        Self::ClosedCall,
        Self::FailedAck,
        Self::FailedExtension,
        Self::ReadPaused,
    ];
    /// A delivery or an ack may have been delayed until its lease expired.
    pub const DELAYED_TRAFFIC: &[Self] =
        &[Self::NetworkFault, Self::TargetFault, Self::HarnessStall, Self::HarnessError];
}

impl fmt::Display for ExclusionReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Disjoint intervals in ascending order.
#[derive(Debug, Default)]
pub struct IntervalSet(Vec<Interval>);

impl IntervalSet {
    pub fn insert(&mut self, interval: Interval) {
        let first = self.0.partition_point(|stored| stored.end < interval.start);
        let end = self.0.partition_point(|stored| stored.start <= interval.end).max(first);
        let joined = self.0[first..end].iter().fold(interval, |joined, stored| {
            Interval::new(joined.start.min(stored.start), joined.end.max(stored.end))
        });
        self.0.splice(first..end, [joined]);
        if self.0.len() > MAX_INTERVAL_COUNT {
            self.0[0].start = self.0.remove(0).start;
        }
    }

    pub fn overlaps_interval(&self, interval: Interval) -> bool {
        let first = self.0.partition_point(|stored| stored.end < interval.start);
        self.0.get(first).is_some_and(|stored| stored.start <= interval.end)
    }

    fn sum_overlap(&self, interval: Interval) -> Duration {
        let first = self.0.partition_point(|stored| stored.end < interval.start);
        let overlapping = self.0[first..].iter().take_while(|stored| stored.start <= interval.end);
        overlapping
            .map(|stored| stored.end.min(interval.end) - stored.start.max(interval.start))
            .sum()
    }
}

/// The intervals during which each reason applied to a subscription.
#[derive(Debug, Default)]
pub struct ExclusionIntervals(BTreeMap<ExclusionReason, IntervalSet>);

impl ExclusionIntervals {
    pub fn insert(&mut self, reason: ExclusionReason, interval: Interval) {
        self.0.entry(reason).or_default().insert(interval);
    }

    /// The first of `reasons` that applied at any time in `interval`.
    pub fn find_reason(
        &self,
        reasons: &[ExclusionReason],
        interval: Interval,
    ) -> Option<ExclusionReason> {
        let applies = |reason: &ExclusionReason| {
            self.0.get(reason).is_some_and(|intervals| intervals.overlaps_interval(interval))
        };
        reasons.iter().copied().find(applies)
    }

    /// Why traffic may have been delayed or lost at any time in `interval`.
    pub fn find_traffic_reason(&self, interval: Interval) -> Option<ExclusionReason> {
        self.find_reason(ExclusionReason::DELAYED_TRAFFIC, interval)
            .or_else(|| self.find_reason(ExclusionReason::LOST_TRAFFIC, interval))
    }

    /// The reason that delayed traffic for at least `min_duration` in total during `interval`.
    pub fn find_long_delay(
        &self,
        interval: Interval,
        min_duration: Duration,
    ) -> Option<ExclusionReason> {
        let reasons = ExclusionReason::DELAYED_TRAFFIC;
        let sets = reasons.iter().filter_map(|reason| self.0.get(reason));
        if sets.map(|set| set.sum_overlap(interval)).sum::<Duration>() < min_duration {
            return None;
        }
        self.find_reason(reasons, interval)
    }

    /// The latest interval of any of `reasons`.
    pub fn find_latest(&self, reasons: &[ExclusionReason]) -> Option<(ExclusionReason, Interval)> {
        let latest =
            reasons.iter().filter_map(|reason| Some((*reason, *self.0.get(reason)?.0.last()?)));
        latest.max_by_key(|(_, interval)| interval.end)
    }
}

/// How many messages or deliveries a check excluded for each reason.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ExclusionCounts(BTreeMap<ExclusionReason, u64>);

impl ExclusionCounts {
    pub fn add_count(&mut self, reason: ExclusionReason, count: u64) {
        if count > 0 {
            *self.0.entry(reason).or_default() += count;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (&reason, &count) in &other.0 {
            self.add_count(reason, count);
        }
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn to_stored(&self) -> Vec<ExclusionCount> {
        let counts = self.0.iter();
        counts
            .map(|(reason, &count)| ExclusionCount { reason: reason.to_string(), count })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::clock::Time;

    fn build_interval((start, length): (u64, u64)) -> Interval {
        Interval::new(Time(start), Time(start + length))
    }

    proptest! {
        #[test]
        fn interval_set_overlaps_exactly_the_inserted_intervals(
            inserted in prop::collection::vec((0..200u64, 0..20u64), 0..20),
            query in (0..220u64, 0..10u64),
        ) {
            let mut set = IntervalSet::default();
            inserted.iter().for_each(|&interval| set.insert(build_interval(interval)));
            let overlaps = |&(start, length): &(u64, u64)| {
                start <= query.0 + query.1 && query.0 <= start + length
            };
            prop_assert_eq!(set.overlaps_interval(build_interval(query)), inserted.iter().any(overlaps));
        }
    }

    #[test]
    fn full_interval_set_still_covers_its_oldest_interval() {
        let mut set = IntervalSet::default();
        (0..5000).for_each(|index| set.insert(build_interval((index * 10, 1))));
        assert_eq!(set.0.len(), MAX_INTERVAL_COUNT);
        assert!(set.overlaps_interval(build_interval((0, 0))));
        assert!(!set.overlaps_interval(build_interval((49_985, 0))));
    }
}
