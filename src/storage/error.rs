//! The errors of this module.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("{0} already exists; pass a different path to --out")]
    AlreadyExists(PathBuf),
    #[error(
        "{0} was not written by pubsub-bench, or has been modified since; \
         move it or pass another --out"
    )]
    NotOwned(PathBuf),
    #[error("{0} already contains results; pass another --out")]
    HasResults(PathBuf),
    #[error("{0} is in use by another pubsub-bench command; pass another --out")]
    InUse(PathBuf),
    #[error("cannot write to {0}: the directory was removed or replaced while the command ran")]
    DirectoryReplaced(PathBuf),
    #[error("{0} is not a writable regular file")]
    NotWritable(PathBuf),
    #[error("directory {0} does not exist")]
    MissingDirectory(PathBuf),
    #[error("cannot {operation} {path}")]
    Io { operation: &'static str, path: PathBuf, source: io::Error },
}

impl StorageError {
    /// Returns whether the path is taken by an existing file or by another command.
    pub fn is_conflict(&self) -> bool {
        matches!(
            self,
            Self::AlreadyExists(_) | Self::NotOwned(_) | Self::HasResults(_) | Self::InUse(_)
        )
    }

    /// Returns whether the path is at fault, as opposed to the system (a full disk, for example).
    pub fn is_invalid_path(&self) -> bool {
        match self {
            Self::DirectoryReplaced(_) => false,
            Self::Io { source, .. } => matches!(
                source.kind(),
                ErrorKind::AlreadyExists
                    | ErrorKind::InvalidFilename
                    | ErrorKind::IsADirectory
                    | ErrorKind::NotADirectory
                    | ErrorKind::NotFound
                    | ErrorKind::PermissionDenied
                    | ErrorKind::ReadOnlyFilesystem
            ),
            _ => true,
        }
    }
}

/// Returns a `map_err` function that adds `operation` and `path` to an I/O error.
pub(super) fn describe_io_error(
    operation: &'static str,
    path: &Path,
) -> impl FnOnce(io::Error) -> StorageError {
    move |source| StorageError::Io { operation, path: path.into(), source }
}
