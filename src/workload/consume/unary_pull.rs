//! Concurrent Pull calls. One call may wait or return few messages whatever the backlog.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};

use super::{
    message_source::{Call, Demand, MAX_RECONNECT_BACKOFF, MessageSource, SourceEvent},
    subscriber::Subscriber,
};
use crate::{
    client::{
        Client,
        retry::{Backoff, RetryPolicy},
    },
    clock::{Clock, Time},
    history::Channel,
    protocol::{
        Method, Request, Status, limits::MAX_MESSAGES, proto::PullRequest, wire::Deliveries,
    },
    scenario::FlowControlLimits,
};

const MAX_CONCURRENT_PULLS: usize = 4;
/// Longer than any target is known to hold an empty Pull, since cancelling one can leave leases.
const PULL_TIMEOUT: Duration = Duration::from_secs(120);
/// The minimum duration of an empty Pull, for targets that respond to those immediately.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(4);

struct CompletedPull {
    requested_count: usize,
    call: Call,
    result: Result<Deliveries, Status>,
}

pub struct UnaryPull {
    client: Client,
    clock: Clock,
    subscriber: Arc<Subscriber>,
    subscription: Arc<str>,
    limits: FlowControlLimits,
    calls: FuturesUnordered<BoxFuture<'static, CompletedPull>>,
    /// The sum of `max_messages` over the open calls.
    requested_count: usize,
    backoff: Backoff,
    resume_at: Time,
}

impl UnaryPull {
    pub fn new(
        client: Client,
        clock: Clock,
        subscriber: Arc<Subscriber>,
        subscription: &str,
        limits: FlowControlLimits,
    ) -> Self {
        Self {
            client,
            clock,
            subscriber,
            subscription: subscription.into(),
            limits,
            calls: FuturesUnordered::new(),
            requested_count: 0,
            backoff: build_backoff(),
            resume_at: Time::ZERO,
        }
    }

    fn start_pull(&mut self, requested_count: usize, now: Time) {
        let client = self.client.clone();
        let clock = self.clock;
        let subscription = self.subscription.clone();
        let call =
            Call { channel: Channel::Pull(self.subscriber.allocate_call_number()), opened_at: now };
        let request = PullRequest {
            subscription: subscription.to_string(),
            max_messages: requested_count as i32,
            ..Default::default()
        };
        let pull = async move {
            let response = client
                .call_encoded(Method::PULL, &subscription, Request::encode(&request), PULL_TIMEOUT)
                .await;
            let result = response.and_then(Deliveries::read);
            if result.as_ref().is_ok_and(Deliveries::is_empty) {
                clock.sleep_until(now + MIN_POLL_INTERVAL).await;
            }
            CompletedPull { requested_count, call, result }
        };
        self.requested_count += requested_count;
        self.calls.push(pull.boxed());
    }

    /// How many more messages fit the flow-control limits.
    fn count_capacity(&self, demand: Demand) -> usize {
        let data_len = self.subscriber.context.max_data_len.max(1);
        let by_bytes = self.limits.max_bytes.saturating_sub(demand.held_bytes).div_ceil(data_len);
        self.limits.max_messages.saturating_sub(demand.held_count).min(by_bytes)
    }
}

fn build_backoff() -> Backoff {
    RetryPolicy::Pull.backoff().with_max_delay(MAX_RECONNECT_BACKOFF)
}

impl MessageSource for UnaryPull {
    fn update_calls(&mut self, demand: Demand, now: Time) -> Time {
        if now < self.resume_at {
            return self.resume_at;
        }
        let max_per_call =
            self.count_capacity(Demand::default()).div_ceil(MAX_CONCURRENT_PULLS).min(MAX_MESSAGES);
        let capacity = self.count_capacity(demand);
        while !demand.is_paused
            && self.calls.len() < MAX_CONCURRENT_PULLS
            && self.requested_count < capacity
        {
            self.start_pull(max_per_call.min(capacity - self.requested_count), now);
        }
        Time::NEVER
    }

    async fn next(&mut self) -> SourceEvent {
        let Some(CompletedPull { requested_count, call, result }) = self.calls.next().await else {
            return std::future::pending().await;
        };
        self.requested_count -= requested_count;
        match result {
            Ok(deliveries) => {
                self.backoff = build_backoff();
                SourceEvent::Response { call, deliveries, is_closing: false }
            }
            Err(status) => {
                let now = self.clock.now();
                if self.resume_at <= now {
                    self.resume_at = now + self.backoff.next_delay();
                }
                SourceEvent::Ended {
                    call,
                    is_broken: status.is_transport_failure,
                    error: Some(status),
                }
            }
        }
    }
}
