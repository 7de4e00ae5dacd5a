//! Polling and concurrent execution.

use std::{
    panic, thread,
    time::{Duration, Instant},
};

/// Long enough that only a hang reaches it, even on an overloaded machine.
const WAIT_TIMEOUT: Duration = Duration::from_secs(180);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Calls `poll` until it returns a value. `description` names the awaited event.
#[track_caller]
pub fn wait_until<T>(description: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(
            Instant::now() < deadline,
            "timed out after {WAIT_TIMEOUT:?} waiting for {description}"
        );
        thread::sleep(POLL_INTERVAL);
    }
}

/// Calls `function` on one thread for each input. Runs spend most of their time waiting for leases
/// to expire, so this saves time even with few cores.
pub fn map_concurrently<Input: Send, Output: Send, const N: usize>(
    inputs: [Input; N],
    function: impl Fn(Input) -> Output + Sync,
) -> [Output; N] {
    thread::scope(|scope| {
        let handles = inputs.map(|input| scope.spawn(|| function(input)));
        handles.map(|handle| handle.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}
