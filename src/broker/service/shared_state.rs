//! The model behind a mutex, with a clock.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Context, Poll},
};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use crate::{
    broker::{
        defect_set::DefectSet,
        rpc::LeaseBatch,
        state::{Broker, ConsumerHandle},
        time::Time,
    },
    protocol::Status,
};

pub struct SharedState {
    pub defects: DefectSet,
    broker: Mutex<Broker>,
    /// `start_instant` and `start_time` are the same moment on the monotonic and wall clocks.
    start_instant: Instant,
    start_time: Time,
    /// Notified when the next timer changes or a push consumer is added.
    schedule_changed: Notify,
}

impl SharedState {
    pub fn new(broker: Broker, start_time: Time) -> Self {
        Self {
            defects: broker.defects,
            broker: Mutex::new(broker),
            start_instant: Instant::now(),
            start_time,
            schedule_changed: Notify::new(),
        }
    }

    pub fn now(&self) -> Time {
        self.start_time + self.start_instant.elapsed()
    }

    /// Locks the model and calls `operation` with the current time.
    pub fn with_broker<T>(&self, operation: impl FnOnce(&mut Broker, Time) -> T) -> T {
        let mut broker = self.broker.lock();
        let previous_timer = broker.next_timer();
        let result = operation(&mut broker, self.now());
        if broker.next_timer() != previous_timer || broker.has_new_push_consumers() {
            self.schedule_changed.notify_one();
        }
        result
    }

    /// Returns when the next timer expires or `schedule_changed` is notified.
    pub async fn wait_for_background_work(&self) {
        let next_timer = self.broker.lock().next_timer();
        let notified = self.schedule_changed.notified();
        match next_timer {
            Some(time) => {
                let deadline = self.start_instant + time.saturating_sub(self.start_time);
                let _ = timeout_at(deadline, notified).await;
            }
            None => notified.await,
        }
    }
}

/// Closes its consumer when dropped.
pub struct ConsumerGuard {
    pub state: Arc<SharedState>,
    pub consumer: ConsumerHandle,
}

impl ConsumerGuard {
    pub fn poll_batch(&self, context: &Context<'_>) -> Poll<Result<LeaseBatch, Status>> {
        let waker = context.waker();
        self.state.with_broker(|broker, now| broker.poll_batch(&self.consumer, waker, now))
    }

    pub async fn receive_batch(&self) -> Result<LeaseBatch, Status> {
        poll_fn(|context| self.poll_batch(context)).await
    }
}

impl Drop for ConsumerGuard {
    fn drop(&mut self) {
        self.state.with_broker(|broker, now| broker.close_consumer(&self.consumer, now));
    }
}
