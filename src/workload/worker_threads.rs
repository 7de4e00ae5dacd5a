//! The threads that run the load. Each has its own runtime, so that a client and its connection
//! never wait for each other across cores.

use std::{
    io,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread::{self, JoinHandle},
};

use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use crate::clock::is_virtual_time;

/// Dropping it ends the threads and every task on them.
#[derive(Default)]
pub struct WorkerThreads {
    runtimes: Vec<Handle>,
    assigned_count: AtomicUsize,
    threads: Vec<JoinHandle<()>>,
    shutdown_token: CancellationToken,
}

impl WorkerThreads {
    pub fn spawn(thread_count: usize) -> io::Result<Self> {
        let mut workers = Self::default();
        if is_virtual_time() {
            workers.runtimes.push(Handle::current());
            return Ok(workers);
        }
        for index in 0..thread_count.max(1) {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            workers.runtimes.push(runtime.handle().clone());
            let shutdown_token = workers.shutdown_token.clone();
            let run_worker = move || {
                runtime.block_on(shutdown_token.cancelled());
                runtime.shutdown_background();
            };
            workers
                .threads
                .push(thread::Builder::new().name(format!("load-{index}")).spawn(run_worker)?);
        }
        Ok(workers)
    }

    pub fn runtimes(&self) -> &[Handle] {
        &self.runtimes
    }

    /// Returns the runtimes round-robin.
    pub fn assign_runtime(&self) -> &Handle {
        &self.runtimes[self.assigned_count.fetch_add(1, Relaxed) % self.runtimes.len()]
    }
}

/// Joins the threads, so that their sockets are closed before results are written.
impl Drop for WorkerThreads {
    fn drop(&mut self) {
        self.shutdown_token.cancel();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

pub fn count_cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}
