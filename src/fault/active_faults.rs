//! The combined effect of the timed faults of one publisher or subscription at any moment.

use std::time::Duration;

use super::windows::FaultWindows;
use crate::{
    clock::{Clock, Time},
    scenario::{
        Direction, NetworkFault, Publisher, PublisherFault, Subscription, SubscriptionFault,
    },
};

/// Instant faults are counted, so that a reader that skips a value misses none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ActiveFaults {
    pub delay: Duration,
    pub jitter: Duration,
    pub bytes_per_second: Option<u64>,
    pub is_inbound_blocked: bool,
    pub is_outbound_blocked: bool,
    pub is_down: bool,
    pub reset_count: u64,
    /// The consumers have not started yet, or do not request messages.
    pub is_paused: bool,
    pub crash_count: u64,
    pub reopen_count: u64,
}

impl ActiveFaults {
    pub fn blocks_connecting(&self) -> bool {
        self.is_down || self.is_inbound_blocked || self.is_outbound_blocked
    }
}

#[derive(Debug, Clone, Copy)]
enum ClientFault {
    Network(NetworkFault),
    Pause,
    Crash,
    Reopen,
}

#[derive(Debug, Clone)]
pub struct FaultSchedule {
    /// The clients are paused until this time.
    client_start: Time,
    faults: Vec<(ClientFault, FaultWindows)>,
}

impl FaultSchedule {
    pub fn from_publisher(plan: &Publisher, schedule_end: Time) -> Self {
        let faults = plan.faults.iter().filter_map(|scheduled| match scheduled.fault {
            PublisherFault::Network(fault) => {
                Some((ClientFault::Network(fault), FaultWindows::new(scheduled, schedule_end)))
            }
            PublisherFault::LoseReply(_) => None,
        });
        Self { client_start: Time::ZERO, faults: faults.collect() }
    }

    pub fn from_subscription(plan: &Subscription, schedule_end: Time) -> Self {
        let faults = plan.faults.iter().filter_map(|scheduled| {
            let fault = match scheduled.fault {
                SubscriptionFault::Network(fault) => ClientFault::Network(fault),
                SubscriptionFault::Pause => ClientFault::Pause,
                SubscriptionFault::Crash => ClientFault::Crash,
                SubscriptionFault::Reopen => ClientFault::Reopen,
                _ => return None,
            };
            Some((fault, FaultWindows::new(scheduled, schedule_end)))
        });
        Self { client_start: plan.start.into(), faults: faults.collect() }
    }

    pub fn affects_connections(&self) -> bool {
        self.faults
            .iter()
            .any(|(fault, _)| matches!(fault, ClientFault::Network(_) | ClientFault::Crash))
    }

    /// The state before the run starts: that of time zero, without its instant faults.
    pub fn initial_state(&self) -> ActiveFaults {
        ActiveFaults {
            reset_count: 0,
            crash_count: 0,
            reopen_count: 0,
            ..self.compute_state(Time::ZERO)
        }
    }

    /// The effect of the faults that never end.
    pub fn final_state(&self) -> ActiveFaults {
        self.compute_state(Time(u64::MAX - 1))
    }

    fn compute_state(&self, now: Time) -> ActiveFaults {
        let mut state =
            ActiveFaults { is_paused: now < self.client_start, ..ActiveFaults::default() };
        for &(fault, windows) in &self.faults {
            let is_active = windows.contains(now);
            let activation_count = windows.count_started(now);
            match fault {
                ClientFault::Pause => state.is_paused |= is_active,
                ClientFault::Reopen => {
                    state.reopen_count += activation_count;
                    state.is_paused |= is_active;
                }
                ClientFault::Crash => {
                    state.crash_count += activation_count;
                    state.reset_count += activation_count;
                    state.is_down |= is_active;
                }
                ClientFault::Network(NetworkFault::Reset | NetworkFault::Down) => {
                    state.reset_count += activation_count;
                    state.is_down |= is_active;
                }
                ClientFault::Network(_) if !is_active => {}
                ClientFault::Network(NetworkFault::Latency { delay, jitter }) => {
                    state.delay += delay;
                    state.jitter += jitter;
                }
                ClientFault::Network(NetworkFault::Bandwidth { bytes_per_second }) => {
                    state.bytes_per_second =
                        Some(state.bytes_per_second.unwrap_or(u64::MAX).min(bytes_per_second));
                }
                ClientFault::Network(NetworkFault::Blackhole(direction)) => {
                    state.is_inbound_blocked |= direction != Direction::Out;
                    state.is_outbound_blocked |= direction != Direction::In;
                }
            }
        }
        state
    }

    /// Passes each change to `on_change`. It never returns.
    pub async fn run(self, clock: Clock, on_change: impl Fn(ActiveFaults)) {
        let mut now = Time::ZERO;
        loop {
            clock.sleep_until(now).await;
            on_change(self.compute_state(now));
            let client_start =
                if now < self.client_start { self.client_start } else { Time::NEVER };
            let changes = self.faults.iter().map(|(_, windows)| windows.find_next_change(now));
            now = changes.fold(client_start, Time::min);
        }
    }
}
