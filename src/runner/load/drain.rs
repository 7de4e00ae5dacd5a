//! Decides when a run stops waiting. Stopping too soon reports a slow message as lost, and never
//! stopping lets a faulty target hang the run.

use std::time::Duration;

use crate::{
    check::FAULT_RECOVERY_TIME,
    clock::Time,
    scenario::{Subscription, SubscriptionFault},
};

/// The default timeout exceeds the longest delay of a correct target by this much.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(5);

/// How long the handlers can take for `held_count` messages, if one client or key has them all.
pub fn compute_remaining_work(plan: &Subscription, held_count: u64) -> Duration {
    let slow_work = plan.faults.iter().map(|scheduled| match scheduled.fault {
        SubscriptionFault::Slow { work, .. } => work.max(),
        _ => Duration::ZERO,
    });
    let round_count =
        if plan.ordering { held_count } else { held_count.div_ceil(plan.handler_count() as u64) };
    (plan.work.max() + slow_work.sum::<Duration>())
        .saturating_mul(round_count.try_into().unwrap_or(u32::MAX))
}

#[derive(Debug)]
pub struct Drain {
    /// The scenario's `drain`.
    explicit_timeout: Option<Duration>,
    /// Messages are scheduled until this time, however long the gaps between them.
    schedule_end: Time,
    since_progress: IdleTime,
    last_status: DrainStatus,
}

#[derive(Debug, Default)]
struct IdleTime {
    idle: Duration,
    handlers_busy: Duration,
    /// Redeliveries can keep handlers busy indefinitely, so `handlers_busy` is limited to this.
    max_remaining_work: Duration,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct DrainStatus {
    pub now: Time,
    /// The last confirmed publish, first delivery, first ack, dead letter or planned redelivery.
    pub last_progress: Time,
    pub is_publishing: bool,
    /// Some message is not accounted for.
    pub has_backlog: bool,
    /// A check needs the consumers to stay until this time.
    pub observe_until: Time,
    /// Consumers have not started yet, or a timed fault is active.
    pub is_blocked: bool,
    /// The harness itself has just stalled, so the elapsed time is not attributed to the target.
    pub is_harness_stalled: bool,
    pub remaining_work: Duration,
    /// The longest that a correct target can take to make progress.
    pub max_progress_delay: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DrainEnd {
    Complete,
    TimedOut,
}

impl Drain {
    pub fn new(explicit_timeout: Option<Duration>, schedule_end: Time) -> Self {
        Self {
            explicit_timeout,
            schedule_end,
            since_progress: IdleTime::default(),
            last_status: DrainStatus::default(),
        }
    }

    pub fn timeout(&self) -> Duration {
        self.explicit_timeout.unwrap_or(self.last_status.max_progress_delay + TIMEOUT_MARGIN)
    }

    /// Whether there was no progress for `FAULT_RECOVERY_TIME` with no fault or handler active.
    pub fn is_idle(&self) -> bool {
        self.since_progress.idle >= FAULT_RECOVERY_TIME
    }

    pub fn observe_status(&mut self, status: DrainStatus) -> Option<DrainEnd> {
        let previous = std::mem::replace(&mut self.last_status, status);
        let elapsed = status.now - previous.now;
        let timeout = self.timeout();
        let timer = &mut self.since_progress;
        // Later deliveries are redeliveries, which a faulty target can send faster than they are handled.
        if timer.idle + timer.handlers_busy <= timeout {
            timer.max_remaining_work = timer.max_remaining_work.max(status.remaining_work);
        }
        if status.last_progress > previous.last_progress || status.is_blocked {
            *timer = IdleTime { max_remaining_work: status.remaining_work, ..IdleTime::default() };
        } else if status.is_harness_stalled {
            return None;
        } else if !status.remaining_work.is_zero() && timer.handlers_busy < timer.max_remaining_work
        {
            timer.handlers_busy += elapsed;
        } else {
            timer.idle += elapsed;
        }
        let earliest_end =
            if status.is_publishing { self.schedule_end + timeout } else { status.observe_until };
        if status.now < earliest_end {
            None
        } else if status.is_publishing || status.has_backlog {
            (timer.idle >= timeout).then_some(DrainEnd::TimedOut)
        } else {
            Some(DrainEnd::Complete)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario;

    /// The second at which a drain of 10 s ends, and how, if the last progress is at 1 s.
    fn find_drain_end(modify_status: impl Fn(&mut DrainStatus)) -> (u32, DrainEnd) {
        let last_progress = Time::from_seconds(1.0);
        let mut drain = Drain::new(Some(Duration::from_secs(10)), last_progress);
        let observe_second = |second: u32| {
            let now = Time::from_seconds(second.into());
            let mut status =
                DrainStatus { now, last_progress, has_backlog: true, ..DrainStatus::default() };
            modify_status(&mut status);
            Some((second, drain.observe_status(status)?))
        };
        (1..1000).find_map(observe_second).unwrap()
    }

    fn parse_subscription(settings: &str) -> Subscription {
        let yaml = format!(
            "publishers: {{p: {{topic: events}}}}\nsubscriptions: {{sub: {{topic: events, {settings}}}}}"
        );
        scenario::from_text(&yaml, "test.yaml", &[]).unwrap()[0].subscriptions["sub"].clone()
    }

    #[test]
    fn drain_completes_immediately_without_backlog() {
        assert_eq!(find_drain_end(|status| status.has_backlog = false), (1, DrainEnd::Complete));
    }

    #[test]
    fn drain_lasts_until_observe_until_even_beyond_timeout() {
        let find_end = |has_backlog| {
            find_drain_end(|status| {
                status.has_backlog = has_backlog;
                status.observe_until = Time::from_seconds(60.0);
            })
        };
        assert_eq!(
            [false, true].map(find_end),
            [(60, DrainEnd::Complete), (60, DrainEnd::TimedOut)]
        );
    }

    #[test]
    fn timeout_restarts_after_blocking_fault() {
        assert_eq!(find_drain_end(|_| {}), (11, DrainEnd::TimedOut));
        assert_eq!(
            find_drain_end(|status| status.is_blocked = status.now.seconds() <= 30.0),
            (40, DrainEnd::TimedOut)
        );
    }

    #[test]
    fn timeout_pauses_during_harness_stall() {
        let stall = |status: &mut DrainStatus| {
            status.is_harness_stalled = (5.0..25.0).contains(&status.now.seconds())
        };
        assert_eq!(find_drain_end(stall), (31, DrainEnd::TimedOut));
    }

    #[test]
    fn busy_handlers_without_progress_extend_drain_by_bounded_time() {
        let work = Duration::from_secs(20);
        assert_eq!(find_drain_end(|status| status.remaining_work = work), (31, DrainEnd::TimedOut));
        let every_fifth_second = |status: &mut DrainStatus| {
            status.remaining_work = work * u32::from(status.now.seconds() % 5.0 == 0.0);
        };
        assert_eq!(find_drain_end(every_fifth_second), (13, DrainEnd::TimedOut));
    }

    #[test]
    fn redeliveries_that_outpace_handlers_do_not_extend_drain_indefinitely() {
        let grow_work =
            |status: &mut DrainStatus| status.remaining_work = (status.now - Time::ZERO) * 2;
        assert_eq!(find_drain_end(grow_work), (35, DrainEnd::TimedOut));
    }

    #[test]
    fn remaining_work_is_concurrent_except_with_ordering() {
        let compute_seconds =
            |settings| compute_remaining_work(&parse_subscription(settings), 25).as_secs();
        let settings = ["work: 1s", "work: 1s, concurrency: 10", "work: 1s, ordering: true"];
        assert_eq!(settings.map(compute_seconds), [1, 3, 25]);
    }
}
