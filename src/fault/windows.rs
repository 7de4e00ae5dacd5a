//! The intervals in which a fault is active.

use std::{ops::Range, time::Duration};

use crate::{
    clock::Time,
    scenario::{NetworkFault, PublisherFault, ScheduledFault, SubscriptionFault, TargetFault},
};

/// How long a fault lasts if the scenario gives no `for`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultDurationKind {
    Instant,
    /// It blocks all traffic, so it ends with the publishing schedule to allow a verdict.
    Blocking,
    /// It only slows traffic, so it lasts to the end of the run.
    Degrading,
    /// It selects messages by their scheduled send time.
    PerMessage,
}

pub trait TimedFault {
    fn duration_kind(&self) -> FaultDurationKind;
}

impl TimedFault for NetworkFault {
    fn duration_kind(&self) -> FaultDurationKind {
        match self {
            Self::Reset => FaultDurationKind::Instant,
            Self::Blackhole(_) | Self::Down => FaultDurationKind::Blocking,
            Self::Latency { .. } | Self::Bandwidth { .. } => FaultDurationKind::Degrading,
        }
    }
}

impl TimedFault for SubscriptionFault {
    fn duration_kind(&self) -> FaultDurationKind {
        match self {
            Self::Crash | Self::Reopen => FaultDurationKind::Instant,
            Self::Pause => FaultDurationKind::Blocking,
            Self::Network(fault) => fault.duration_kind(),
            _ => FaultDurationKind::PerMessage,
        }
    }
}

impl TimedFault for PublisherFault {
    fn duration_kind(&self) -> FaultDurationKind {
        match self {
            Self::LoseReply(_) => FaultDurationKind::PerMessage,
            Self::Network(fault) => fault.duration_kind(),
        }
    }
}

impl TimedFault for TargetFault {
    fn duration_kind(&self) -> FaultDurationKind {
        match self {
            Self::Kill => FaultDurationKind::Instant,
            Self::Freeze | Self::Exec { .. } => FaultDurationKind::Blocking,
        }
    }
}

/// The intervals in which one fault is active.
#[derive(Debug, Clone, Copy)]
pub struct FaultWindows {
    first_start: Time,
    length: Duration,
    period: Duration,
    count: u64,
    is_per_message: bool,
}

impl FaultWindows {
    /// No repetition starts after `schedule_end`, so that the run can drain.
    pub fn new(scheduled: &ScheduledFault<impl TimedFault>, schedule_end: Time) -> Self {
        let kind = scheduled.fault.duration_kind();
        let timing = scheduled.timing;
        let first_start = Time::from(timing.at);
        let length = timing.duration.unwrap_or(match kind {
            FaultDurationKind::Instant => Duration::ZERO,
            FaultDurationKind::Blocking => schedule_end - first_start,
            FaultDurationKind::Degrading | FaultDurationKind::PerMessage => Duration::MAX,
        });
        let is_per_message = kind == FaultDurationKind::PerMessage;
        let repeat_end = if is_per_message { Time::NEVER } else { schedule_end };
        let period = timing.every.filter(|period| !period.is_zero());
        let count_windows =
            |period: Duration| (repeat_end - first_start).as_nanos().div_ceil(period.as_nanos());
        let count = period.map_or(1, count_windows).max(1) as u64;
        Self { first_start, length, period: period.unwrap_or(Duration::MAX), count, is_per_message }
    }

    /// Such a fault counts as fired only if it selected a message.
    pub fn is_per_message(self) -> bool {
        self.is_per_message
    }

    pub fn is_endless(self) -> bool {
        self.length == Duration::MAX
    }

    pub fn is_whole_run(self) -> bool {
        self.is_endless() && self.first_start == Time::ZERO
    }

    /// The number of windows that start at or before `now`.
    pub fn count_started(self, now: Time) -> u64 {
        let Some(elapsed_nanos) = now.0.checked_sub(self.first_start.0) else { return 0 };
        (elapsed_nanos / Time::from(self.period).0 + 1).min(self.count)
    }

    pub fn get(self, index: u64) -> Option<Range<Time>> {
        let offset_nanos = Time::from(self.period).0.saturating_mul(index);
        let start = Time(self.first_start.0.saturating_add(offset_nanos));
        (index < self.count).then_some(start..start + self.length)
    }

    pub fn iter(self) -> impl Iterator<Item = Range<Time>> {
        (0..).map_while(move |index| self.get(index))
    }

    /// The last window that starts at or before `now`.
    pub fn find_latest(self, now: Time) -> Option<Range<Time>> {
        self.get(self.count_started(now).checked_sub(1)?)
    }

    pub fn contains(self, now: Time) -> bool {
        self.find_latest(now).is_some_and(|window| now < window.end)
    }

    /// The first start or end of a window after `now`.
    pub fn find_next_change(self, now: Time) -> Time {
        let next_start =
            self.get(self.count_started(now)).map_or(Time::NEVER, |window| window.start);
        match self.find_latest(now) {
            Some(current) if now < current.end => current.end.min(next_start),
            _ => next_start,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Timing;

    /// The arguments and the result are in seconds, and publishing ends at 10 s.
    fn list_windows(
        fault: NetworkFault,
        at: u64,
        length: Option<u64>,
        every: Option<u64>,
    ) -> Vec<(f64, f64)> {
        let seconds = Duration::from_secs;
        let timing =
            Timing { at: seconds(at), duration: length.map(seconds), every: every.map(seconds) };
        let windows =
            FaultWindows::new(&ScheduledFault { fault, timing }, Time::from_seconds(10.0));
        windows.iter().map(|window| (window.start.seconds(), window.end.seconds())).collect()
    }

    #[test]
    fn repetitions_stop_at_end_of_schedule() {
        assert_eq!(list_windows(NetworkFault::Down, 2, Some(1), Some(4)), [(2.0, 3.0), (6.0, 7.0)]);
    }

    #[test]
    fn blocking_fault_without_length_ends_with_schedule() {
        assert_eq!(list_windows(NetworkFault::Down, 3, None, None), [(3.0, 10.0)]);
    }

    #[test]
    fn first_fault_activation_occurs_during_drain() {
        assert_eq!(list_windows(NetworkFault::Reset, 12, None, Some(1)), [(12.0, 12.0)]);
    }
}
