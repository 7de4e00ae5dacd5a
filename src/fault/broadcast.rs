//! Passes each change of the active faults to the tasks that act on it.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::active_faults::ActiveFaults;

/// Clones share the state. Each subscriber has its own channel, because one `watch` channel wakes
/// its receivers in random order, and a seed would then not reproduce a simulated run.
#[derive(Debug, Clone)]
pub struct FaultBroadcast(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    faults: ActiveFaults,
    senders: Vec<watch::Sender<ActiveFaults>>,
}

impl FaultBroadcast {
    pub fn new(faults: ActiveFaults) -> Self {
        Self(Arc::new(Mutex::new(State { faults, senders: Vec::new() })))
    }

    pub fn current(&self) -> ActiveFaults {
        self.0.lock().faults
    }

    /// The channel stays open while any clone of the broadcast exists.
    pub fn subscribe(&self) -> watch::Receiver<ActiveFaults> {
        let mut state = self.0.lock();
        if state.senders.len() == state.senders.capacity() {
            state.senders.retain(|sender| !sender.is_closed());
        }
        let (sender, receiver) = watch::channel(state.faults);
        state.senders.push(sender);
        receiver
    }

    pub fn send(&self, faults: ActiveFaults) {
        let mut state = self.0.lock();
        state.faults = faults;
        state.senders.retain(|sender| sender.send(faults).is_ok());
    }
}
