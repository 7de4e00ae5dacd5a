//! The error of a command. It has no `From` conversions, so every call site chooses its variant.

use crate::storage::StorageError;

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// An argument or an input file is invalid, and no request was sent.
    #[error(transparent)]
    Usage(anyhow::Error),
    /// The target or the local system failed.
    #[error(transparent)]
    Runtime(anyhow::Error),
}

impl CommandError {
    pub fn from_usage(error: impl Into<anyhow::Error>) -> Self {
        Self::Usage(error.into())
    }

    pub fn from_runtime(error: impl Into<anyhow::Error>) -> Self {
        Self::Runtime(error.into())
    }

    /// Classifies a storage error that occurred before any request was sent.
    pub fn from_storage(error: StorageError) -> Self {
        if error.is_invalid_path() { Self::from_usage(error) } else { Self::from_runtime(error) }
    }
}
