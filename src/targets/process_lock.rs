//! A lock file that shows whether a run's process on this machine is alive, so that `clean` need
//! not wait for a heartbeat.

use std::{
    env,
    fs::{self, File, TryLockError},
    path::PathBuf,
};

use super::names::RunId;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LockState {
    /// The process is running.
    Locked,
    /// The process was killed.
    Stale,
    /// The process ran on another machine, or the file cannot be read.
    Unknown,
}

pub(super) struct ProcessLock {
    process_id: RunId,
    file: File,
}

impl ProcessLock {
    /// Returns `None` if the temporary directory is not writable or does not support locks.
    pub fn try_acquire(process_id: &RunId) -> Option<Self> {
        let file = File::create_new(build_lock_path(process_id)).ok()?;
        let lock = Self { process_id: process_id.clone(), file };
        lock.file.try_lock().ok().map(|()| lock)
    }
}

impl Drop for ProcessLock {
    fn drop(&mut self) {
        remove_lock_file(&self.process_id);
    }
}

pub(super) fn read_lock_state(process_id: &RunId) -> LockState {
    match File::open(build_lock_path(process_id)).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => LockState::Stale,
        Ok(Err(TryLockError::WouldBlock)) => LockState::Locked,
        Ok(Err(TryLockError::Error(_))) | Err(_) => LockState::Unknown,
    }
}

pub(super) fn remove_lock_file(process_id: &RunId) {
    _ = fs::remove_file(build_lock_path(process_id));
}

fn build_lock_path(process_id: &RunId) -> PathBuf {
    env::temp_dir().join(format!("pubsub-bench-{process_id}.lock"))
}
