//! Lists a run's faults, and records the windows of the timed ones in its history.

use std::time::Duration;

use super::topology::Topology;
use crate::{
    check::FAULT_RECOVERY_TIME,
    clock::{Interval, Time},
    fault::FaultWindows,
    history::{Event, FaultKind},
    scenario::{NetworkFault, PublisherFault, Subscription, SubscriptionFault},
};

/// A window is recorded this long before it starts, so that it precedes the events that it affects.
const RECORDING_LEAD_TIME: Duration = Duration::from_secs(1);
/// A one-way delay that is negligible against the shortest ack deadline.
const MAX_SHORT_LATENCY: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultOwner<'a> {
    Publisher(&'a str),
    Subscription(&'a str),
    Target,
}

pub struct FaultEntry<'a> {
    pub owner: FaultOwner<'a>,
    pub name: &'static str,
    pub windows: FaultWindows,
    pub fired_count: u64,
    kind: FaultKind,
    /// How long after a window the bytes that it delayed may still be in transit.
    residual_delay: Duration,
}

/// The faults in the order of the result: those of publishers, of subscriptions, and of the target.
pub fn list_faults<'a>(topology: &Topology<'a>, now: Time) -> Vec<FaultEntry<'a>> {
    let mut faults = Vec::new();
    let mut add_fault =
        |owner, name, kind, (windows, fired_count), network_fault: Option<NetworkFault>| {
            let residual_delay = match network_fault {
                Some(NetworkFault::Latency { delay, jitter }) => (delay + jitter) * 2,
                _ => Duration::ZERO,
            };
            faults.push(FaultEntry { owner, name, windows, fired_count, kind, residual_delay });
        };
    for (name, entry) in &topology.publishers {
        for (fault, windows, count) in entry.context.selector.iter_activations(now) {
            let network_fault =
                if let PublisherFault::Network(fault) = fault { Some(*fault) } else { None };
            add_fault(
                FaultOwner::Publisher(name),
                fault.name(),
                FaultKind::Publisher,
                (windows, count),
                network_fault,
            );
        }
    }
    for (name, entry) in &topology.subscriptions {
        let has_short_latency = sum_latencies(&entry.context.plan) <= MAX_SHORT_LATENCY;
        for (fault, windows, count) in entry.context.selector.iter_activations(now) {
            let (kind, network_fault) = match fault {
                SubscriptionFault::Network(fault @ NetworkFault::Latency { .. })
                    if has_short_latency =>
                {
                    (FaultKind::ShortLatency, Some(*fault))
                }
                SubscriptionFault::Network(fault) => (FaultKind::Network, Some(*fault)),
                SubscriptionFault::Crash => (FaultKind::Network, None),
                _ => (FaultKind::Consumer, None),
            };
            add_fault(
                FaultOwner::Subscription(name),
                fault.name(),
                kind,
                (windows, count),
                network_fault,
            );
        }
    }
    for (fault, windows, count) in topology.target_faults.activations() {
        add_fault(FaultOwner::Target, fault.name(), FaultKind::Target, (windows, count), None);
    }
    faults
}

/// The one-way delay if all latency faults of the subscription are active at once.
fn sum_latencies(plan: &Subscription) -> Duration {
    let delays = plan.faults.iter().map(|scheduled| match scheduled.fault {
        SubscriptionFault::Network(NetworkFault::Latency { delay, jitter }) => delay + jitter,
        _ => Duration::ZERO,
    });
    delays.sum()
}

pub struct FaultRecorder<'a> {
    topology: &'a Topology<'a>,
    /// Each timed fault with its index in [`list_faults`] and the number of its recorded windows.
    faults: Vec<(usize, FaultEntry<'a>, u64)>,
}

impl<'a> FaultRecorder<'a> {
    pub fn new(topology: &'a Topology<'a>) -> Self {
        let faults = list_faults(topology, Time::ZERO).into_iter().enumerate();
        let timed_faults = faults.filter(|(_, fault)| !fault.windows.is_per_message());
        Self { topology, faults: timed_faults.map(|(index, fault)| (index, fault, 0)).collect() }
    }

    pub fn record_windows(&mut self, now: Time) {
        for (index, fault, recorded_count) in &mut self.faults {
            let started_count = fault.windows.count_started(now + RECORDING_LEAD_TIME);
            let new_indices = std::mem::replace(recorded_count, started_count)..started_count;
            for window in new_indices.filter_map(|window_index| fault.windows.get(window_index)) {
                let record_interval = |fault_index, interval| {
                    let event = Event::Fault {
                        name: fault.name.into(),
                        kind: fault.kind,
                        fault_index,
                        interval,
                    };
                    record_fault(self.topology, fault.owner, now, &event);
                };
                record_interval(Some(*index), Interval::new(window.start, window.end));
                if !fault.residual_delay.is_zero() && window.end != Time::NEVER {
                    record_interval(
                        None,
                        Interval::new(window.end, window.end + fault.residual_delay),
                    );
                }
            }
        }
        // A restart or a command can outlast its window.
        if self.topology.target_faults.is_any_active() {
            let interval = Interval::new(now, now + RECORDING_LEAD_TIME);
            let event = Event::Fault {
                name: "target".into(),
                kind: FaultKind::Target,
                fault_index: None,
                interval,
            };
            record_fault(self.topology, FaultOwner::Target, now, &event);
        }
    }

    /// Whether a fault that has an end is active, or has ended too recently for clients to recover.
    pub fn is_any_blocking(&self, now: Time) -> bool {
        let is_blocking = |fault: &FaultEntry| {
            let latest = fault.windows.find_latest(now);
            !fault.windows.is_endless()
                && latest.is_some_and(|window| {
                    now < window.end + fault.residual_delay + FAULT_RECOVERY_TIME
                })
        };
        self.topology.target_faults.is_any_active()
            || self.faults.iter().any(|(_, fault, _)| is_blocking(fault))
    }
}

/// Passes a fault event to the publishers and subscriptions that the fault affects.
fn record_fault(topology: &Topology<'_>, owner: FaultOwner<'_>, now: Time, event: &Event<'_>) {
    for (name, entry) in &topology.publishers {
        if [FaultOwner::Publisher(name), FaultOwner::Target].contains(&owner) {
            entry.metrics.lock().observe_batch(now, event);
        }
    }
    for (&name, entry) in &topology.subscriptions {
        let is_affected = match owner {
            FaultOwner::Publisher(publisher) => {
                topology.publishers[publisher].context.plan.topic == entry.context.plan.topic
            }
            FaultOwner::Subscription(subscription) => subscription == name,
            FaultOwner::Target => true,
        };
        if is_affected {
            entry.replicas.iter().for_each(|subscriber| subscriber.record_event(now, event));
        }
    }
}
