//! The proof of ownership: the checksum of every file that was written to an output directory.
//!
//! A checksum is saved before its file is written, so a killed process leaves no unlisted file.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Read,
    path::Path,
    sync::LazyLock,
};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    atomic_file::{Durability, replace_file},
    error::{StorageError, describe_io_error},
};

pub(super) const MANIFEST_FILE: &str = "pubsub-bench-manifest.json";

/// Identifies this process. A process id would not be unique across containers.
static WRITER_ID: LazyLock<String> = LazyLock::new(|| format!("{:016x}", rand::random::<u64>()));

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// The process that last reserved the directory.
    writer_id: String,
    /// A file that was replaced has two fingerprints, because the replacement may have failed.
    pub files: BTreeMap<String, Vec<Fingerprint>>,
}

impl Manifest {
    /// Returns an empty manifest if `directory` has none.
    pub fn read(directory: &Path) -> Result<Self, StorageError> {
        let path = directory.join(MANIFEST_FILE);
        match path.symlink_metadata() {
            Err(_) => Ok(Self::default()),
            Ok(metadata) if metadata.is_file() => {
                let json = fs::read(&path).map_err(describe_io_error("read", &path))?;
                serde_json::from_slice(&json).map_err(|_| StorageError::NotOwned(path))
            }
            Ok(_) => Err(StorageError::NotOwned(path)),
        }
    }

    /// Saves the manifest, with this process as its writer.
    pub fn write(&mut self, directory: &Path) -> Result<(), StorageError> {
        self.writer_id.clone_from(&WRITER_ID);
        let path = directory.join(MANIFEST_FILE);
        let json = serde_json::to_vec(self)
            .map_err(|error| describe_io_error("write", &path)(error.into()))?;
        // No `fsync`: a manifest that a power failure loses can cause a rejection, but no data loss.
        replace_file(&path, &json, Durability::Buffered)
    }

    pub fn is_written_by_this_process(&self) -> bool {
        self.writer_id == *WRITER_ID
    }

    /// Returns the recorded fingerprint that the file `name` matches, which proves ownership.
    pub fn find_fingerprint(&self, directory: &Path, name: &str) -> Option<Fingerprint> {
        let path = directory.join(name);
        self.files.get(name)?.iter().copied().find(|fingerprint| fingerprint.matches_file(&path))
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    length: u64,
    checksum: u64,
    /// The file is a stream, and the checksum covers only its first `length` bytes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_prefix: bool,
}

impl Fingerprint {
    pub fn from_contents(contents: &[u8]) -> Self {
        Self { length: contents.len() as u64, checksum: xxh3_64(contents), is_prefix: false }
    }

    pub fn from_prefix(prefix: &[u8]) -> Self {
        Self { is_prefix: true, ..Self::from_contents(prefix) }
    }

    /// A symbolic link never matches.
    pub fn matches_file(&self, path: &Path) -> bool {
        let Ok(metadata) = path.symlink_metadata() else { return false };
        if !metadata.is_file() || (!self.is_prefix && metadata.len() != self.length) {
            return false;
        }
        let mut contents = Vec::new();
        let read_result =
            File::open(path).and_then(|file| file.take(self.length).read_to_end(&mut contents));
        read_result.is_ok() && xxh3_64(&contents) == self.checksum
    }
}
