//! Failures of the harness itself, which must never be attributed to the target.

use std::{
    any::Any,
    io,
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
};

use futures::{FutureExt, future::BoxFuture};
use tokio_util::sync::CancellationToken;

use crate::{
    client::{ByteStream, Dialer},
    fault::FaultyNetwork,
};

/// The first error of one run. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct HarnessErrors {
    first_cause: Arc<OnceLock<String>>,
    has_error: CancellationToken,
}

impl HarnessErrors {
    pub fn first_cause(&self) -> Option<&str> {
        self.first_cause.get().map(String::as_str)
    }

    pub async fn wait_for_error(&self) {
        self.has_error.cancelled().await;
    }

    /// Records `error` if it means that this machine has exhausted a resource.
    pub fn record_io_error(&self, error: &io::Error) {
        if let Some(limit) = describe_exhausted_limit(error) {
            self.record_cause(format!("the harness ran out of {limit}"));
        }
    }

    pub fn record_panic(&self, payload: &(dyn Any + Send)) {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let message =
            text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        self.record_cause(format!(
            "a task of the harness panicked, which is a bug in pubsub-bench ({message})"
        ));
    }

    /// Runs `task`, and records a panic in it.
    pub async fn catch_panic(self, task: impl Future<Output = ()>) {
        if let Err(payload) = AssertUnwindSafe(task).catch_unwind().await {
            self.record_panic(&*payload);
        }
    }

    fn record_cause(&self, cause: String) {
        tracing::debug!(cause, "harness error");
        self.first_cause.get_or_init(|| cause);
        self.has_error.cancel();
    }
}

fn describe_exhausted_limit(error: &io::Error) -> Option<&'static str> {
    // ENFILE and EMFILE have these numbers on every Unix, and no `ErrorKind`.
    if cfg!(unix) && matches!(error.raw_os_error(), Some(23 | 24)) {
        return Some("file descriptors; raise `ulimit -n`");
    }
    match error.kind() {
        io::ErrorKind::AddrNotAvailable => Some("local ports; use fewer clients"),
        io::ErrorKind::OutOfMemory => Some("memory"),
        _ => None,
    }
}

/// Opens a client's connections, with its network faults, and reports exhausted resources.
pub struct WorkloadDialer {
    pub dialer: Arc<dyn Dialer>,
    pub network: Option<FaultyNetwork>,
    pub errors: HarnessErrors,
}

impl Dialer for WorkloadDialer {
    fn dial_address<'a>(
        &'a self,
        address: &'a str,
    ) -> BoxFuture<'a, io::Result<Box<dyn ByteStream>>> {
        Box::pin(async move {
            if self.network.as_ref().is_some_and(|network| network.faults.current().is_down) {
                return Err(io::Error::other("a fault of the scenario blocks new connections"));
            }
            let socket = self
                .dialer
                .dial_address(address)
                .await
                .inspect_err(|error| self.errors.record_io_error(error))?;
            Ok(match &self.network {
                Some(network) => network.wrap_connection(socket),
                None => socket,
            })
        })
    }
}
