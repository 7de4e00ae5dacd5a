//! Distinguishes a target that is down from one that is losing messages.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use super::topology::Topology;
use crate::{
    clock::{Clock, Time},
    history::CallKind,
    protocol::{Code, Method, proto::GetSubscriptionRequest},
    runner::context::RunContext,
    targets::Process,
};

const PROBE_INTERVAL: Duration = Duration::from_millis(500);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// A shorter outage does not abort the run, and is measured as latency.
const MAX_OUTAGE_DURATION: Duration = Duration::from_secs(60);
/// Recovery from an outage of this length restarts the drain timeout, up to `MAX_RECOVERY_COUNT`
/// times.
const MIN_OUTAGE_DURATION: Duration = Duration::from_secs(2);
const MAX_RECOVERY_COUNT: usize = 5;

/// Why a run ended before its drain did. Each text completes "... not accounted for when".
#[derive(Debug)]
pub enum AbortReason {
    Incomplete(String),
    HarnessError(String),
    TargetCrashed { last_output: Vec<String> },
}

impl AbortReason {
    pub fn description(&self) -> &str {
        match self {
            Self::Incomplete(text) | Self::HarnessError(text) => text,
            Self::TargetCrashed { .. } => "the target crashed",
        }
    }
}

pub struct Watchdog<'a> {
    context: &'a RunContext,
    topology: &'a Topology<'a>,
    clock: Clock,
    /// The target is probed only while there is no progress, so that probes do not affect metrics.
    should_probe: AtomicBool,
    last_recovery_nanos: AtomicU64,
}

enum TargetHealth {
    Responding,
    Unreachable(String),
    SubscriptionMissing,
}

impl<'a> Watchdog<'a> {
    pub fn new(context: &'a RunContext, topology: &'a Topology<'a>, clock: Clock) -> Self {
        Self {
            context,
            topology,
            clock,
            should_probe: AtomicBool::new(false),
            last_recovery_nanos: AtomicU64::new(0),
        }
    }

    pub fn set_probing(&self, should_probe: bool) {
        self.should_probe.store(should_probe, Relaxed);
    }

    /// When the target last responded again after an outage.
    pub fn last_recovery(&self) -> Time {
        Time(self.last_recovery_nanos.load(Relaxed))
    }

    /// Returns once a condition occurs that aborts the run.
    pub async fn wait_for_abort(&self) -> AbortReason {
        let mut outage_start = None;
        let mut recovery_count = 0;
        loop {
            tokio::time::sleep(PROBE_INTERVAL).await;
            if let Some(abort) = self.find_fatal_condition() {
                return abort;
            }
            let probe_start = self.clock.now();
            let health = if self.should_probe.load(Relaxed) {
                self.probe_target().await
            } else {
                TargetHealth::Responding
            };
            let now = self.clock.now();
            let is_fatal = match health {
                _ if self.topology.target_faults.is_any_active() => {
                    outage_start = None;
                    false
                }
                TargetHealth::Unreachable(_) => {
                    now - *outage_start.get_or_insert(probe_start) >= MAX_OUTAGE_DURATION
                }
                TargetHealth::SubscriptionMissing => true,
                TargetHealth::Responding => {
                    let outage = now - outage_start.take().unwrap_or(probe_start);
                    if outage >= MIN_OUTAGE_DURATION && recovery_count < MAX_RECOVERY_COUNT {
                        recovery_count += 1;
                        self.last_recovery_nanos.store(now.0, Relaxed);
                    }
                    false
                }
            };
            if is_fatal && let Some(abort) = self.to_abort_reason(health) {
                return abort;
            }
        }
    }

    /// Probes the target, so that an outage aborts the run and is not reported as message loss.
    pub async fn check_final_health(&self) -> Option<AbortReason> {
        let health = self.probe_target().await;
        self.find_fatal_condition().or_else(|| self.to_abort_reason(health))
    }

    /// A crash of a launched target, or a call that the target will never accept.
    pub fn find_fatal_condition(&self) -> Option<AbortReason> {
        if let Some(last_output) =
            self.context.target.process().and_then(Process::read_crash_output)
        {
            return Some(AbortReason::TargetCrashed { last_output });
        }
        let mut subscribers = self.topology.iter_subscribers();
        let (call, error) = subscribers.find_map(|subscriber| {
            subscriber.recorder.checker.lock().tracker().activity.fatal_error.clone()
        })?;
        let method = match call {
            CallKind::Pull | CallKind::DeadLetterPull => Method::PULL,
            CallKind::StreamingPull => Method::STREAMING_PULL,
            CallKind::Acknowledge => Method::ACKNOWLEDGE,
            CallKind::ModifyAckDeadline => Method::MODIFY_ACK_DEADLINE,
        };
        Some(AbortReason::Incomplete(format!("{method} failed with {error}")))
    }

    async fn probe_target(&self) -> TargetHealth {
        let Some(subscriber) = self.topology.iter_subscribers().next() else {
            return TargetHealth::Responding;
        };
        let request = GetSubscriptionRequest { subscription: subscriber.name.clone() };
        match self
            .context
            .target
            .create_client()
            .call_unary::<_, ()>(Method::GET_SUBSCRIPTION, &request, PROBE_TIMEOUT)
            .await
        {
            Err(status) if status.code == Code::NotFound => TargetHealth::SubscriptionMissing,
            Err(status) if matches!(status.code, Code::Unavailable | Code::DeadlineExceeded) => {
                TargetHealth::Unreachable(status.message)
            }
            _ => TargetHealth::Responding,
        }
    }

    fn to_abort_reason(&self, health: TargetHealth) -> Option<AbortReason> {
        let address = &self.context.target.endpoint().address;
        Some(AbortReason::Incomplete(match health {
            TargetHealth::Responding => return None,
            TargetHealth::Unreachable(cause) => {
                format!("the target {address} became unreachable ({cause})")
            }
            TargetHealth::SubscriptionMissing => {
                "the run's subscriptions no longer existed, as after a restart of the target".into()
            }
        }))
    }
}
