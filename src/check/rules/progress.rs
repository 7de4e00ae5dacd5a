//! `progress`: while there are messages to deliver, the subscription does not stall for longer than
//! faults, leases and backoffs explain.
//!
//! No delivery has a guaranteed time limit, so the check only warns. A threshold on `longest_stall`
//! can make it fail.

use std::{cmp::Reverse, collections::BinaryHeap, time::Duration};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::{
    check::{
        conclusion::{Finding, Severity},
        config::CheckConfig,
        delivery_tracker::{DeliveryTracker, LeaseState},
        exclusion::{ExclusionReason, FAULT_RECOVERY_TIME, IntervalSet},
        rule::Rule,
        stall_timer::StallTimer,
        summary::DeliverySummary,
        violations::{Violations, build_entry, build_evidence},
        wording::format_seconds,
    },
    clock::{Interval, Time},
    history::{Event, FaultKind, HandlerAction},
    message::MessageIdentity,
};

/// A stall is reported once it exceeds the maximum legal delay by this margin.
const STALL_MARGIN: Duration = Duration::from_secs(5);
const MIN_RECOVERY_TIME: Duration = Duration::from_millis(200);
/// Bounds the search for a key that is not blocked.
const MAX_EXAMINED_COUNT: usize = 100;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// Stalls outside faults, which a lease or a backoff may explain.
    outside_faults: StallTimer,
    /// Stalls of a pending publish, which nothing explains.
    publish_stalls: StallTimer,
    /// The longest stall that exceeded the maximum legal delay.
    excessive: StallTimer,
    /// The faults with an end that keep the consumers from receiving, and the harness's stalls.
    #[serde(skip)]
    consumer_interruptions: IntervalSet,
    #[serde(skip)]
    last_tick: Time,
    #[serde(skip)]
    last_delivery: Time,
    /// For how long since `last_delivery` the target has had a message that it could deliver.
    #[serde(skip)]
    deliverable_duration: Duration,
    /// The deadlines of the leases that no consumer extends, which still count toward flow control.
    #[serde(skip)]
    expiring_deadlines: BinaryHeap<Reverse<Time>>,
}

impl Progress {
    fn observe_tick(&mut self, now: Time, tracker: &DeliveryTracker) {
        let recent = Interval::new(now.saturating_sub(FAULT_RECOVERY_TIME), now);
        let is_stalled =
            tracker.backlog.is_waiting && !tracker.interruptions.overlaps_interval(recent);
        let last_progress = tracker.activity.last_progress.unwrap_or_default();
        self.outside_faults.observe_progress(now, is_stalled.then_some(last_progress));
        let is_publish_stalled = is_stalled && tracker.backlog.is_publish_blocked;
        self.publish_stalls.observe_progress(now, is_publish_stalled.then_some(last_progress));

        while self.expiring_deadlines.peek().is_some_and(|&Reverse(deadline)| deadline <= now) {
            self.expiring_deadlines.pop();
        }
        let elapsed = Interval::new(std::mem::replace(&mut self.last_tick, now), now);
        if self.last_delivery <= elapsed.start
            && !self.consumer_interruptions.overlaps_interval(elapsed)
            && has_deliverable_message(now, self.expiring_deadlines.len(), tracker)
        {
            self.deliverable_duration += elapsed.duration();
            if self.deliverable_duration > tracker.config.max_round_trip() + STALL_MARGIN {
                self.excessive.keep_longest(Interval::new(self.last_delivery, now));
            }
        }
    }

    fn find_excessive_stall(&mut self, end_time: Time, tracker: &DeliveryTracker) {
        let activity = &tracker.activity;
        let has_failure = activity.last_delivery_failure.is_some()
            || activity.last_error.is_some()
            || tracker
                .exclusions
                .find_traffic_reason(Interval::new(Time::ZERO, end_time))
                .is_some();
        let round_trip = tracker.config.max_round_trip();
        let redelivery_allowance =
            if has_failure { tracker.max_progress_delay() } else { round_trip };
        let allowances =
            [(self.outside_faults, redelivery_allowance), (self.publish_stalls, round_trip)];
        for (timer, allowance) in allowances {
            if timer.longest().duration() > allowance + STALL_MARGIN {
                self.excessive.merge(timer);
            }
        }
    }

    fn add_interruption(&mut self, interval: Interval) {
        // A client's reconnect backoff grows with the length of the fault.
        let recovery_time = (interval.duration() + MIN_RECOVERY_TIME).min(FAULT_RECOVERY_TIME);
        self.consumer_interruptions
            .insert(Interval::new(interval.start, interval.end + recovery_time));
    }
}

/// Whether a correct target has a message that it can deliver now.
fn has_deliverable_message(now: Time, expiring_count: usize, tracker: &DeliveryTracker) -> bool {
    use ExclusionReason::*;
    let DeliveryTracker { config, backlog, exclusions, activity, .. } = tracker;
    let Some(newest_scheduled_at) = backlog.newest_undelivered_scheduled_at else { return false };
    if now < config.plan.start.into() || config.conditions.is_sharded {
        return false;
    }
    let window = Interval::new(now.saturating_sub(tracker.max_progress_delay()), now);
    if config.is_push() {
        // Any failed push may pause the whole subscription, and the target chooses its window.
        return activity.held_count == 0
            && activity.last_delivery_failure < Some(window.start)
            && exclusions.find_traffic_reason(window).is_none();
    }
    let limits = config.plan.flow_control_limits();
    let outstanding_count = activity.held_count as usize + expiring_count;
    let is_client_full = outstanding_count >= limits.max_messages
        || outstanding_count.saturating_mul(config.max_message_bytes()) >= limits.max_bytes;
    // A broken call can hold only earlier messages, unless their keys block later ones.
    let lost_window = if config.plan.ordering {
        window
    } else {
        Interval::new(window.start.max(newest_scheduled_at), now)
    };
    !is_client_full
        && exclusions.find_reason(&[FailedAck, TargetFault, ReadPaused], window).is_none()
        && exclusions.find_reason(config.unseen_lease_reasons(), lost_window).is_none()
        && (!config.plan.ordering || has_unblocked_key(now, tracker))
}

/// Whether some undelivered message waits for no lease or backoff of its key.
fn has_unblocked_key(now: Time, tracker: &DeliveryTracker) -> bool {
    let mut held_count = 0;
    let mut held_keys = HashSet::default();
    for identity in tracker.iter_unacked() {
        if tracker.get_unacked(identity).is_some_and(|unacked| unacked.state == LeaseState::Held) {
            held_count += 1;
            held_keys.extend(tracker.get_ordering_key(identity));
        }
    }
    // The consumers also hold duplicates, whose keys are unknown.
    if tracker.activity.held_count > held_count {
        return false;
    }
    let backoff_start = now.saturating_sub(tracker.config.max_backoff());
    tracker.clients().any(|client| {
        let undelivered = tracker.get_sequences(client).undelivered.iter().take(MAX_EXAMINED_COUNT);
        let mut keys = undelivered
            .map(|sequence| tracker.get_ordering_key(MessageIdentity { client, sequence }));
        keys.any(|key| {
            key.is_none_or(|key| {
                !held_keys.contains(&key) && !tracker.key_redeliveries.has_cause(key, backoff_start)
            })
        })
    })
}

impl Rule for Progress {
    fn from_config(_: &CheckConfig) -> Option<Self> {
        Some(Self::default())
    }

    fn observe_batch(&mut self, time: Time, event: &Event<'_>, tracker: &DeliveryTracker) {
        match event {
            Event::Delivery { .. } => {
                self.last_delivery = time;
                self.deliverable_duration = Duration::ZERO;
            }
            Event::Fault { kind: FaultKind::Publisher | FaultKind::ShortLatency, .. } => {}
            Event::Fault { interval, .. } | Event::HarnessStall { interval }
                if interval.end != Time::NEVER =>
            {
                self.add_interruption(*interval);
            }
            Event::Handled { messages, .. } => {
                for message in messages.iter() {
                    if let HandlerAction::LetExpire { deadline, .. } = message.action {
                        self.expiring_deadlines.push(Reverse(deadline));
                    }
                }
            }
            Event::Tick => self.observe_tick(time, tracker),
            Event::RunEnd { .. } => self.find_excessive_stall(time, tracker),
            _ => {}
        }
    }

    fn merge_state(&mut self, other: Self) {
        self.outside_faults.merge(other.outside_faults);
        self.publish_stalls.merge(other.publish_stalls);
        self.excessive.merge(other.excessive);
    }

    fn build_result(&self, summary: &DeliverySummary) -> Finding {
        if summary.is_sharded {
            // A shard that receives nothing cannot determine whether the others do.
            return Finding::from_not_exercised(
                "not evaluated across shards; use a threshold on `longest_stall`",
            );
        }
        let unique_count = summary.count_unique();
        let stall = self.excessive.longest();
        if stall.duration().is_zero() {
            let longest = format_seconds(self.outside_faults.longest().duration());
            let text = format!("the longest stall outside a fault was {longest}");
            return Finding::from_no_violation(unique_count, text, "nothing was delivered");
        }
        let timeline =
            [build_entry(stall.start, "last progress"), build_entry(stall.end, "still stalled")];
        let mut evidence = Violations::default();
        evidence.add_many(0, std::iter::once(build_evidence("the stall".into(), timeline)));
        let text = format!(
            "there was no progress for {}, and no fault explains it",
            format_seconds(stall.duration())
        );
        Finding::from_violations(Severity::Warn, &evidence, text).with_checked_count(unique_count)
    }
}
