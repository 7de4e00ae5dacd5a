//! The metrics of a run in progress, for the progress line and Prometheus.

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LiveMetrics {
    /// Elapsed time since the start of publishing.
    pub seconds: f64,
    /// The planned publishing duration, if it is known.
    pub planned_seconds: Option<f64>,
    pub phase: Phase,
    pub publishers: Vec<LivePublisher>,
    pub subscriptions: Vec<LiveSubscription>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    WarmingUp,
    #[default]
    Publishing,
    Draining,
    Idle,
}

/// Counts are cumulative. `rate` and `p99_ms` cover the latest interval.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LivePublisher {
    pub name: String,
    pub confirmed: u64,
    pub errors: u64,
    pub rate: f64,
    pub p99_ms: Option<f64>,
}

/// Counts are cumulative. `rate` and `p99_ms` cover the latest interval.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LiveSubscription {
    pub name: String,
    pub unique: u64,
    pub redeliveries: u64,
    pub errors: u64,
    pub rate: f64,
    pub p99_ms: Option<f64>,
    pub backlog: u64,
    /// The part of `backlog` that was nacked or left to expire, and not yet redelivered.
    pub awaiting_redelivery: u64,
    pub oldest_unacked_ms: f64,
    /// The violations detected so far. Others can be detected only at the end of the run.
    pub violations: u64,
}
