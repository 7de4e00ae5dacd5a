//! Updates of a file that the user has named for that purpose, such as a known-failures file.

use std::{
    ffi::OsString,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use super::{
    atomic_file::{Durability, replace_file},
    error::{StorageError, describe_io_error},
    file_lock::FileLock,
};

/// The limit on Linux.
const MAX_SYMLINK_DEPTH: usize = 40;

/// Holds a lock on the file, so that concurrent read-modify-write cycles lose no update.
pub struct UserFile {
    path: PathBuf,
    _lock: FileLock,
}

impl UserFile {
    /// Blocks until the lock is available. The file need not exist, but its directory must.
    /// If `path` is a symbolic link, the link is kept and its destination is updated.
    pub fn lock(path: &Path) -> Result<Self, StorageError> {
        // A rename would replace a device, a pipe or a read-only file without an error.
        let is_protected = path
            .metadata()
            .is_ok_and(|metadata| !metadata.is_file() || metadata.permissions().readonly());
        if is_protected {
            return Err(StorageError::NotWritable(path.into()));
        }
        let path = resolve_symlinks(path)?;
        if let Some(directory) = path.parent()
            && !directory.as_os_str().is_empty()
            && !directory.is_dir()
        {
            return Err(StorageError::MissingDirectory(directory.into()));
        }
        // The lock is on a separate file, because each update replaces this one.
        let mut lock_name = OsString::from(".");
        lock_name.push(path.file_name().unwrap_or_default());
        lock_name.push(".pubsub-bench.lock");
        let lock = FileLock::lock(&path.with_file_name(lock_name))?;
        Ok(Self { path, _lock: lock })
    }

    /// Returns an empty string if the file does not exist.
    pub fn read(&self) -> Result<String, StorageError> {
        match fs::read_to_string(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            result => result.map_err(describe_io_error("read", &self.path)),
        }
    }

    pub fn write(&self, text: &str) -> Result<(), StorageError> {
        replace_file(&self.path, text.as_bytes(), Durability::Synced)
    }
}

/// Unlike `fs::canonicalize`, this accepts a destination that does not exist.
fn resolve_symlinks(path: &Path) -> Result<PathBuf, StorageError> {
    let mut resolved = path.to_owned();
    for _ in 0..MAX_SYMLINK_DEPTH {
        let Ok(destination) = resolved.read_link() else { return Ok(resolved) };
        resolved.pop();
        resolved.push(destination);
    }
    Err(StorageError::NotWritable(path.into()))
}
