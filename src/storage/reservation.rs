//! Exclusive use of an output directory for the duration of one command.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use super::{
    error::{StorageError, describe_io_error},
    file_lock::FileLock,
    layout::{RESULT_FILE, SHARD_RECORD_FILE, is_data_file, list_output_names},
    manifest::{MANIFEST_FILE, Manifest},
    output_directory::OutputDirectory,
};

const LOCK_FILE: &str = ".pubsub-bench.lock";
/// Marks results that a rerun may replace. It is empty, so that it can be created on a full disk.
const WRITE_FAILURE_MARKER: &str = ".pubsub-bench-write-failed";

/// Holds the directory's lock. If no file was written, dropping it leaves nothing behind.
pub struct Reservation {
    directory: OutputDirectory,
    // Fields are dropped in order, so the lock file is deleted before the directory.
    _lock: FileLock,
    _created_directory: Option<CreatedDirectory>,
}

impl Reservation {
    /// Reserves `path` for new results, and clears the files of a command that did not complete.
    /// Its reports are deleted, and its data is moved to the backup directory.
    ///
    /// It fails if `path` contains results, or a user's file with a name that a run might write.
    pub fn for_new_results(path: &Path) -> Result<Self, StorageError> {
        let reservation = Self::lock(path)?;
        let mut manifest = Manifest::read(path)?;
        let has_results = path.join(RESULT_FILE).is_file();
        if has_results && !path.join(WRITE_FAILURE_MARKER).exists() {
            return Err(StorageError::HasResults(path.into()));
        }
        let existing_names = list_output_names(path);
        for name in &existing_names {
            if manifest.find_fingerprint(path, name).is_none() {
                return Err(StorageError::NotOwned(path.join(name)));
            }
        }
        let backup_directory = reservation.directory.find_backup_directory();
        for name in &existing_names {
            // A shard record is useless without its result.
            if is_data_file(name) && (has_results || name != SHARD_RECORD_FILE) {
                reservation.directory.move_file(name, &backup_directory)?;
            } else {
                reservation.directory.remove_file(name)?;
            }
        }
        reservation.clear_write_failure();
        manifest.files.clear();
        manifest.write(path)?;
        Ok(reservation)
    }

    /// Reserves `path` to regenerate its reports, or to merge the shards in it.
    pub fn for_existing_results(path: &Path) -> Result<Self, StorageError> {
        let reservation = Self::lock(path)?;
        Manifest::read(path)?.write(path)?;
        Ok(reservation)
    }

    pub fn directory(&self) -> &OutputDirectory {
        &self.directory
    }

    /// Records that the command's output is incomplete, which allows a rerun to replace it.
    pub fn mark_write_failure(&self) {
        if self.directory.read_manifest().is_ok() {
            _ = File::create_new(self.directory.path().join(WRITE_FAILURE_MARKER));
        }
    }

    /// Protects the results from a rerun again.
    pub fn clear_write_failure(&self) {
        _ = fs::remove_file(self.directory.path().join(WRITE_FAILURE_MARKER));
    }

    fn lock(path: &Path) -> Result<Self, StorageError> {
        let is_new = !path.exists();
        fs::create_dir_all(path).map_err(describe_io_error("write results to", path))?;
        let created_directory = is_new.then(|| CreatedDirectory(path.into()));
        let lock = FileLock::try_lock(&path.join(LOCK_FILE))?;
        let lock = lock.ok_or_else(|| StorageError::InUse(path.into()))?;
        tracing::debug!(path = %path.display(), is_new, "locked the output directory");
        Ok(Self {
            directory: OutputDirectory::new(path),
            _lock: lock,
            _created_directory: created_directory,
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let Ok(manifest) = self.directory.read_manifest() else { return };
        let path = self.directory.path();
        if !manifest.files.keys().any(|name| path.join(name).exists()) {
            self.clear_write_failure();
            _ = fs::remove_file(path.join(MANIFEST_FILE));
        }
    }
}

/// A directory that this process created, which is deleted on drop if it is empty.
struct CreatedDirectory(PathBuf);

impl Drop for CreatedDirectory {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}
