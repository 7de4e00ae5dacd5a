//! Detects intervals in which a thread of the harness did not run, as when the process is suspended
//! or the machine is overloaded.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio_util::task::AbortOnDropHandle;

use crate::{
    clock::{Clock, Interval, Time},
    workload::WorkerThreads,
};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(200);
/// A thread has stalled when its last heartbeat is this old.
const MIN_STALL_DURATION: Duration = Duration::from_millis(800);

pub struct StallDetector {
    /// The time of each worker thread's last heartbeat, in nanoseconds.
    heartbeats: Vec<(Arc<AtomicU64>, AbortOnDropHandle<()>)>,
    last_poll: Time,
    last_stall_end: Time,
    total_duration: Duration,
}

impl StallDetector {
    pub fn spawn(workers: &WorkerThreads, clock: Clock) -> Self {
        let spawn_heartbeat = |runtime: &tokio::runtime::Handle| {
            let heartbeat = Arc::new(AtomicU64::new(0));
            let writer = heartbeat.clone();
            let task = runtime.spawn(async move {
                loop {
                    writer.store(clock.now().0, Relaxed);
                    tokio::time::sleep(HEARTBEAT_INTERVAL).await;
                }
            });
            (heartbeat, AbortOnDropHandle::new(task))
        };
        Self {
            heartbeats: workers.runtimes().iter().map(spawn_heartbeat).collect(),
            last_poll: Time::ZERO,
            last_stall_end: Time::ZERO,
            total_duration: Duration::ZERO,
        }
    }

    /// Returns the part of a stall that has not been returned before. The calling thread is covered
    /// too, so it must call this frequently.
    pub fn detect_stall(&mut self, now: Time) -> Option<Interval> {
        let heartbeats = self.heartbeats.iter().map(|(heartbeat, _)| Time(heartbeat.load(Relaxed)));
        let oldest = heartbeats.fold(std::mem::replace(&mut self.last_poll, now), Time::min);
        if now - oldest < MIN_STALL_DURATION {
            return None;
        }
        let stall = Interval::new(oldest.max(self.last_stall_end), now);
        self.last_stall_end = now;
        self.total_duration += stall.duration();
        Some(stall)
    }

    pub fn total_duration(&self) -> Duration {
        self.total_duration
    }
}
