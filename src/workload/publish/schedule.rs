//! The scheduled send time of each message of a publisher client. It does not depend on the
//! target's responses, which avoids coordinated omission.

use std::time::Duration;

use crate::{
    clock::Time,
    message::{PublisherClientInfo, derive_random, to_unit_interval},
    scenario::{ArrivalProcess, Publisher, RateProfile},
};

/// Keeps floating-point error from adding a message to the schedule.
const EPSILON: f64 = 1e-6;

#[derive(Debug, Clone)]
pub struct Schedule {
    rate_profile: RateProfile,
    /// The client's fraction of the publisher's messages.
    load_fraction: f64,
    /// Staggers the clients of a publisher.
    phase: f64,
    /// Staggers replicas and publishers. It is less than one message.
    offset: f64,
    /// Set for Poisson arrivals.
    poisson_seed: Option<u64>,
    message_count: u64,
    /// The number of the publisher's messages that are scheduled within the duration.
    end_position: f64,
    next_sequence: u64,
    /// The index of the next message among all of the publisher's.
    position: f64,
}

impl Schedule {
    pub fn new(plan: &Publisher, duration: Option<Duration>, client: &PublisherClientInfo) -> Self {
        let load_range = &client.load_range;
        let count_in_range = |count: u64| {
            let [start, end] =
                [load_range.start, load_range.end].map(|edge| (count as f64 * edge).round() as u64);
            end - start
        };
        let seconds = duration.map_or(f64::INFINITY, |duration| duration.as_secs_f64());
        let is_poisson = matches!(
            plan.rate_profile,
            RateProfile::Steady { arrivals: ArrivalProcess::Poisson, .. }
                | RateProfile::Staged { arrivals: ArrivalProcess::Poisson, .. }
        );
        let end_position =
            plan.rate_profile.count_scheduled_messages(seconds).unwrap_or(f64::INFINITY);
        let mut schedule = Self {
            rate_profile: plan.rate_profile.clone(),
            load_fraction: load_range.end - load_range.start,
            phase: load_range.start,
            // A run that is shorter than the interval still has one message.
            offset: client.schedule_offset * end_position.min(1.0),
            poisson_seed: is_poisson.then(|| client.derive_message_seed(u64::MAX)),
            message_count: if load_range.is_empty() {
                0
            } else {
                plan.count.map_or(u64::MAX, count_in_range)
            },
            end_position,
            next_sequence: 0,
            position: 0.0,
        };
        schedule.update_position();
        schedule
    }

    fn update_position(&mut self) {
        self.position = match self.poisson_seed {
            Some(seed) => {
                let uniform = to_unit_interval(derive_random(seed, self.next_sequence));
                self.position - (1.0 - uniform).ln() / self.load_fraction
            }
            None => (self.next_sequence as f64 + self.phase) / self.load_fraction + self.offset,
        };
    }

    pub fn next_sequence(&self) -> u64 {
        self.next_sequence
    }

    /// How many more messages the publisher's `count` allows.
    pub fn remaining_count(&self) -> u64 {
        self.message_count - self.next_sequence
    }

    /// `None` once no message remains, and always for `rate: max`.
    #[inline]
    pub fn next_send_time(&self) -> Option<Time> {
        if self.next_sequence >= self.message_count || self.position >= self.end_position - EPSILON
        {
            return None;
        }
        self.rate_profile.compute_send_seconds(self.position).map(Time::from_seconds)
    }

    #[inline]
    pub fn advance_position(&mut self) {
        self.next_sequence += 1;
        self.update_position();
    }

    /// For `rate: max`, which has no send times to compute.
    #[inline]
    pub fn take_sequence(&mut self) -> u64 {
        self.next_sequence += 1;
        self.next_sequence - 1
    }

    pub fn finish(&mut self) {
        self.message_count = self.next_sequence;
    }

    /// The remaining messages whose send time has passed. For Poisson arrivals it is the mean.
    pub fn count_overdue(&self, now: Time) -> u64 {
        let current_position = self
            .rate_profile
            .count_scheduled_messages(now.seconds())
            .unwrap_or(0.0)
            .min(self.end_position);
        (((current_position - self.position) * self.load_fraction - EPSILON).ceil() as u64)
            .min(self.remaining_count())
    }
}
