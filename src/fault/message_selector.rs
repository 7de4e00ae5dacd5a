//! Selects the messages that a fault applies to. The choice depends on the seed and the message,
//! never on timing.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use xxhash_rust::xxh3::xxh3_64;

use super::windows::{FaultWindows, TimedFault};
use crate::{
    clock::Time,
    history::PUSH_ACK_STATUS,
    message::{derive_random, to_unit_interval},
    protocol::push::is_success,
    scenario::{Fraction, HandlerDuration, PublisherFault, ScheduledFault, SubscriptionFault},
};

const PUSH_NACK_STATUS: u16 = 503;

/// The faults of one publisher or subscription, with the number of messages that each selected.
#[derive(Debug)]
pub struct MessageSelector<F> {
    faults: Vec<FaultEntry<F>>,
    seed: u64,
}

#[derive(Debug)]
struct FaultEntry<F> {
    fault: F,
    windows: FaultWindows,
    seed: u64,
    selected_count: AtomicU64,
}

/// What a consumer does with one delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HandlingPlan {
    pub work: Duration,
    pub decision: AckDecision,
    /// No delivery of the message will be acked.
    pub is_poison: bool,
}

/// The numbers are the HTTP statuses for push.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AckDecision {
    Ack(u16),
    Nack(u16),
    NoResponse,
    AckAfterDeadline,
}

impl HandlingPlan {
    pub const IMMEDIATE_ACK: Self =
        Self { work: Duration::ZERO, decision: AckDecision::ACK, is_poison: false };
}

impl AckDecision {
    pub const ACK: Self = Self::Ack(PUSH_ACK_STATUS);
}

impl<F: TimedFault + Clone> MessageSelector<F> {
    pub fn new(owner_name: &str, faults: &[ScheduledFault<F>], schedule_end: Time) -> Self {
        let seed = xxh3_64(owner_name.as_bytes());
        let build_entry = |(index, scheduled): (u64, &ScheduledFault<F>)| FaultEntry {
            fault: scheduled.fault.clone(),
            windows: FaultWindows::new(scheduled, schedule_end),
            seed: derive_random(seed, index),
            selected_count: AtomicU64::new(0),
        };
        Self { faults: (0..).zip(faults).map(build_entry).collect(), seed }
    }

    /// Each fault in the scenario's order, with how often it has fired by `now`.
    pub fn iter_activations(&self, now: Time) -> impl Iterator<Item = (&F, FaultWindows, u64)> {
        self.faults.iter().map(move |FaultEntry { fault, windows, selected_count, .. }| {
            let count = if windows.is_per_message() {
                selected_count.load(Relaxed)
            } else {
                windows.count_started(now)
            };
            (fault, *windows, count)
        })
    }

    pub fn has_per_message_fault(&self) -> bool {
        self.faults.iter().any(|entry| entry.windows.is_per_message())
    }
}

impl<F> FaultEntry<F> {
    fn selects_message(&self, fraction: Fraction, message_seed: u64, scheduled_at: Time) -> bool {
        to_unit_interval(derive_random(self.seed, message_seed)) < fraction.0
            && self.windows.contains(scheduled_at)
    }
}

impl MessageSelector<PublisherFault> {
    /// Decides for a request's first attempt, by its first message.
    pub fn should_lose_response(&self, message_seed: u64, scheduled_at: Time) -> bool {
        for entry in &self.faults {
            if let PublisherFault::LoseReply(fraction) = entry.fault
                && entry.selects_message(fraction, message_seed, scheduled_at)
            {
                entry.selected_count.fetch_add(1, Relaxed);
                return true;
            }
        }
        false
    }
}

impl MessageSelector<SubscriptionFault> {
    /// `prior_delivery_count` is `None` if the message was already acked or dead-lettered.
    #[inline]
    pub fn plan_handling(
        &self,
        work: HandlerDuration,
        message_seed: u64,
        scheduled_at: Time,
        prior_delivery_count: Option<u32>,
    ) -> HandlingPlan {
        let mut plan = HandlingPlan {
            work: sample_work(work, self.seed, message_seed),
            ..HandlingPlan::IMMEDIATE_ACK
        };
        for entry in &self.faults {
            let is_applied =
                entry.apply_fault(&mut plan, message_seed, scheduled_at, prior_delivery_count);
            if is_applied && prior_delivery_count == Some(0) {
                entry.selected_count.fetch_add(1, Relaxed);
            }
        }
        plan
    }
}

impl FaultEntry<SubscriptionFault> {
    /// The first fault that selects a message decides its ack, except that poison takes precedence.
    fn apply_fault(
        &self,
        plan: &mut HandlingPlan,
        message_seed: u64,
        scheduled_at: Time,
        prior_delivery_count: Option<u32>,
    ) -> bool {
        use SubscriptionFault::*;
        let is_selected =
            |fraction: &Fraction| self.selects_message(*fraction, message_seed, scheduled_at);
        let is_undecided = plan.decision == AckDecision::ACK;
        let is_first = is_undecided && prior_delivery_count == Some(0);
        plan.decision = match &self.fault {
            Nack(fraction) if is_first && is_selected(fraction) => {
                AckDecision::Nack(PUSH_NACK_STATUS)
            }
            NoAck(fraction) | Hang(fraction) if is_first && is_selected(fraction) => {
                AckDecision::NoResponse
            }
            LateAck(fraction) if is_first && is_selected(fraction) => AckDecision::AckAfterDeadline,
            Poison(fraction) if is_selected(fraction) => {
                plan.is_poison = true;
                AckDecision::Nack(PUSH_NACK_STATUS)
            }
            Status { fraction: share, codes } if is_undecided && is_selected(share) => {
                let attempt_code = prior_delivery_count.and_then(|index| codes.get(index as usize));
                let Some(&code) = attempt_code.or(codes.last()) else { return false };
                plan.is_poison = !codes.iter().any(|&code| is_success(code));
                if is_success(code) { AckDecision::Ack(code) } else { AckDecision::Nack(code) }
            }
            Slow { fraction: share, work } if is_selected(share) => {
                plan.work += sample_work(*work, !self.seed, message_seed);
                plan.decision
            }
            _ => return false,
        };
        true
    }
}

#[inline]
fn sample_work(work: HandlerDuration, seed: u64, message_seed: u64) -> Duration {
    match work {
        HandlerDuration::Uniform { min, max } if min == max => min,
        _ => work.compute_quantile(to_unit_interval(derive_random(seed, message_seed))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Timing;

    type Selector = MessageSelector<SubscriptionFault>;

    fn build_selector(fault: SubscriptionFault) -> Selector {
        MessageSelector::new(
            "shipping",
            &[ScheduledFault { fault, timing: Timing::default() }],
            Time::NEVER,
        )
    }

    fn get_decision(
        selector: &Selector,
        message_seed: u64,
        prior_delivery_count: Option<u32>,
    ) -> AckDecision {
        selector
            .plan_handling(
                HandlerDuration::default(),
                message_seed,
                Time::ZERO,
                prior_delivery_count,
            )
            .decision
    }

    #[test]
    fn nack_selects_its_fraction_of_first_deliveries_deterministically() {
        let list_selected = |selector: &Selector, prior_count| -> Vec<_> {
            (0..10_000)
                .filter(|&seed| get_decision(selector, seed, prior_count) != AckDecision::ACK)
                .collect()
        };
        let [selector, twin] =
            [(); 2].map(|()| build_selector(SubscriptionFault::Nack(Fraction(0.05))));
        let selected = list_selected(&selector, Some(0));
        assert!((430..570).contains(&selected.len()), "{}", selected.len());
        assert_eq!(selected, list_selected(&twin, Some(0)));
        assert!(list_selected(&selector, Some(1)).is_empty());
        let fired_count: u64 =
            selector.iter_activations(Time::ZERO).map(|(_, _, count)| count).sum();
        assert_eq!(fired_count, selected.len() as u64);
    }

    #[test]
    fn log_normal_work_has_requested_quantiles_and_predicted_mean() {
        let p50 = Duration::from_millis(10);
        let p99 = Duration::from_millis(200);
        let work = HandlerDuration::LogNormal { p50, p99 };
        let mut samples: Vec<_> = (0..50_000).map(|seed| sample_work(work, 1, seed)).collect();
        samples.sort();
        let mean = samples.iter().sum::<Duration>() / 50_000;
        for (actual, expected) in
            [(samples[25_000], p50), (samples[49_500], p99), (mean, work.mean())]
        {
            assert!(
                (actual.div_duration_f64(expected) - 1.0).abs() < 0.06,
                "{actual:?} for {expected:?}"
            );
        }
        assert!(samples[49_999] <= work.max());
    }

    #[test]
    fn status_codes_apply_by_attempt_and_last_code_repeats() {
        use AckDecision::{Ack, Nack};
        let selector = build_selector(SubscriptionFault::Status {
            fraction: Fraction(1.0),
            codes: vec![500, 429, 200],
        });
        let decisions = [Some(0), Some(1), Some(2), Some(3), None]
            .map(|prior_count| get_decision(&selector, 7, prior_count));
        assert_eq!(decisions, [Nack(500), Nack(429), Ack(200), Ack(200), Ack(200)]);
    }
}
