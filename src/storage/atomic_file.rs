//! Atomic writes: the contents go to a temporary file, which then takes the destination's name.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::error::{StorageError, describe_io_error};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The contents reach the disk before the file becomes visible.
    Synced,
    /// No `fsync`, for a file whose loss in a power failure is acceptable.
    Buffered,
}

/// Creates `path`, and fails if anything has that name, including a dangling symbolic link.
pub fn create_file(
    path: &Path,
    contents: &[u8],
    durability: Durability,
) -> Result<(), StorageError> {
    let temporary_file =
        TemporaryFile::new(path, contents, durability).map_err(describe_io_error("write", path))?;
    // Unlike `rename`, `hard_link` never replaces its destination.
    match fs::hard_link(&temporary_file.path, path) {
        Ok(()) => Ok(()),
        Err(_) if path.symlink_metadata().is_ok() => Err(StorageError::AlreadyExists(path.into())),
        // Some file systems have no hard links.
        Err(_) => fs::rename(&temporary_file.path, path).map_err(describe_io_error("write", path)),
    }
}

/// Creates or replaces `path`, and keeps its permissions. The caller must own an existing file.
pub fn replace_file(
    path: &Path,
    contents: &[u8],
    durability: Durability,
) -> Result<(), StorageError> {
    TemporaryFile::new(path, contents, durability)
        .and_then(|temporary_file| fs::rename(&temporary_file.path, path))
        .map_err(describe_io_error("write", path))
}

/// A file in the destination's directory, which is deleted on drop unless it was renamed.
struct TemporaryFile {
    path: PathBuf,
}

impl TemporaryFile {
    fn new(destination: &Path, contents: &[u8], durability: Durability) -> io::Result<Self> {
        let name = format!(".pubsub-bench-{:016x}.tmp", rand::random::<u64>());
        let path = destination.with_file_name(name);
        let mut file = File::create_new(&path)?;
        let temporary_file = Self { path };
        if let Ok(metadata) = destination.metadata() {
            // Not every file system supports permissions.
            _ = file.set_permissions(metadata.permissions());
        }
        file.write_all(contents)?;
        if durability == Durability::Synced {
            file.sync_all()?;
        }
        Ok(temporary_file)
    }
}

impl Drop for TemporaryFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}
