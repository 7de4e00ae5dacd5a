//! Virtual time, which advances only when every task waits. As in Tokio, it is a property of the
//! current thread's runtime. It exists only in tests.

#[cfg(test)]
thread_local! {
    static IS_VIRTUAL: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// If so, all work must stay on this thread and use only Tokio's timer.
pub fn is_virtual_time() -> bool {
    cfg_select! {
        test => IS_VIRTUAL.get(),
        _ => false,
    }
}

/// Runs `future` on a new runtime that has virtual time and no I/O driver.
#[cfg(test)]
pub fn run_on_virtual_time<F: Future>(future: F) -> F::Output {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    IS_VIRTUAL.set(true);
    let output = runtime.block_on(future);
    IS_VIRTUAL.set(false);
    output
}
