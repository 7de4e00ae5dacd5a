//! The retry policies of Google's client libraries: retryable codes and backoff.

use std::time::Duration;

use crate::protocol::Code;

/// The retry policy of a group of RPCs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetryPolicy {
    Publish,
    Pull,
    Stream,
    /// Acknowledge and ModifyAckDeadline.
    Ack,
    /// Creating, reading and deleting resources.
    Admin,
}

impl RetryPolicy {
    pub fn is_retryable(self, code: Code) -> bool {
        use Code::*;
        let is_transient =
            matches!(code, Aborted | DeadlineExceeded | Internal | ResourceExhausted);
        code == Unavailable
            || match self {
                Self::Publish | Self::Stream => is_transient || matches!(code, Cancelled | Unknown),
                // The libraries do not retry a Pull after a timeout, but applications pull again.
                Self::Pull | Self::Admin => is_transient || code == Unknown,
                Self::Ack => is_transient,
            }
    }

    pub fn backoff(self) -> Backoff {
        let multiplier = if matches!(self, Self::Publish | Self::Stream) { 4.0 } else { 1.3 };
        Backoff::new(Duration::from_millis(100), multiplier, Duration::from_secs(60))
    }
}

/// Exponential backoff with a maximum delay. It has no jitter, so that runs are reproducible.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    next_delay: Duration,
    multiplier: f64,
    max_delay: Duration,
}

impl Backoff {
    pub fn new(initial_delay: Duration, multiplier: f64, max_delay: Duration) -> Self {
        Self { next_delay: initial_delay, multiplier, max_delay }
    }

    pub fn with_max_delay(self, max_delay: Duration) -> Self {
        Self { max_delay, ..self }
    }

    pub fn next_delay(&mut self) -> Duration {
        let delay = self.next_delay.min(self.max_delay);
        self.next_delay = delay.mul_f64(self.multiplier);
        delay
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delay_grows_to_max_delay() {
        let mut backoff = RetryPolicy::Publish.backoff().with_max_delay(Duration::from_secs(2));
        let delays = [(); 5].map(|()| backoff.next_delay().as_millis());
        assert_eq!(delays, [100, 400, 1600, 2000, 2000]);
    }

    #[test]
    fn permanent_errors_are_not_retried() {
        assert!(RetryPolicy::Publish.is_retryable(Code::DeadlineExceeded));
        assert!(!RetryPolicy::Publish.is_retryable(Code::InvalidArgument));
        assert!(!RetryPolicy::Stream.is_retryable(Code::NotFound));
    }
}
