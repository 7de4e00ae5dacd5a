//! An exclusive lock between processes. The operating system releases it if the holder is killed.

use std::{
    fs::{self, File, Metadata, TryLockError},
    path::{Path, PathBuf},
};

use super::error::{StorageError, describe_io_error};

/// Holds the lock on a lock file, and deletes that file on drop.
pub(super) struct FileLock {
    path: PathBuf,
    file: File,
}

impl FileLock {
    /// Returns `None` if another process holds the lock.
    pub fn try_lock(path: &Path) -> Result<Option<Self>, StorageError> {
        loop {
            let file = open_lock_file(path)?;
            // Other errors are ignored, because some network file systems do not support locks.
            if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
                return Ok(None);
            }
            if is_file_at_path(&file, path) {
                return Ok(Some(Self { path: path.into(), file }));
            }
        }
    }

    /// Blocks until the lock is available.
    pub fn lock(path: &Path) -> Result<Self, StorageError> {
        loop {
            let file = open_lock_file(path)?;
            _ = file.lock();
            if is_file_at_path(&file, path) {
                return Ok(Self { path: path.into(), file });
            }
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        if is_file_at_path(&self.file, &self.path) {
            _ = fs::remove_file(&self.path);
        }
    }
}

/// A lock file is always an empty regular file, so anything else at `path` belongs to the user.
fn open_lock_file(path: &Path) -> Result<File, StorageError> {
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file() || metadata.len() > 0) {
        return Err(StorageError::NotOwned(path.into()));
    }
    let file = File::options().create(true).append(true).read(true).open(path);
    file.map_err(describe_io_error("write", path))
}

/// Returns false if the previous holder deleted `path` after `file` was opened.
fn is_file_at_path(file: &File, path: &Path) -> bool {
    match (file.metadata(), path.symlink_metadata()) {
        (Ok(opened), Ok(current)) => is_same_file(&opened, &current),
        _ => false,
    }
}

#[cfg(unix)]
fn is_same_file(first: &Metadata, second: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;

    first.dev() == second.dev() && first.ino() == second.ino()
}

#[cfg(not(unix))]
fn is_same_file(first: &Metadata, second: &Metadata) -> bool {
    first.created().ok() == second.created().ok()
}
