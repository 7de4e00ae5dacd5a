//! Writes to an output directory that this process has reserved.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use super::{
    atomic_file::{Durability, create_file, replace_file},
    error::{StorageError, describe_io_error},
    layout::{DATA_FILES, RESULT_FILE, has_legacy_signature, is_data_file, list_output_names},
    manifest::{Fingerprint, Manifest},
};

/// Receives the files that are replaced although they cannot be regenerated, or although the user
/// may have edited them, as with the reports of release 0.1.0.
const BACKUP_DIRECTORY: &str = "pubsub-bench-backup";

/// Serializes the manifest updates of this process's threads.
static MANIFEST_MUTEX: Mutex<()> = Mutex::new(());

pub struct OutputFile {
    /// The path relative to the output directory.
    pub name: String,
    pub contents: Vec<u8>,
}

/// A handle to a directory. Writes fail unless this process has a `Reservation` of the directory.
#[derive(Debug, Clone)]
pub struct OutputDirectory {
    path: PathBuf,
}

/// What a file name refers to before it is written.
#[derive(Clone, Copy)]
enum FileState {
    Absent,
    Owned(Fingerprint),
    /// An unlisted file with the format of release 0.1.0.
    Legacy,
}

impl OutputDirectory {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Creates or replaces `files` in order, with one update of the manifest.
    pub fn write_all_files(&self, files: &[OutputFile]) -> Result<(), StorageError> {
        self.write_files(files, Fingerprint::from_contents)
    }

    /// Writes `files`, and deletes the reports in the manifest that are not among them.
    /// If any of the names belongs to a file that pubsub-bench did not write, nothing is changed.
    pub fn replace_reports(&self, files: &[OutputFile]) -> Result<(), StorageError> {
        self.write_files(files, Fingerprint::from_contents)?;
        let manifest = self.read_manifest()?;
        let current_names: HashSet<_> = files.iter().map(|file| file.name.as_str()).collect();
        for name in list_output_names(&self.path) {
            let is_stale = !current_names.contains(name.as_str()) && !is_data_file(&name);
            if is_stale && manifest.find_fingerprint(&self.path, &name).is_some() {
                self.remove_file(&name)?;
            }
        }
        Ok(())
    }

    /// Returns an unbuffered writer for a file that grows, such as `history.jsonl`. The first
    /// write creates the file, and its bytes are the proof of ownership.
    pub fn create_stream(&self, name: &str) -> OutputStream {
        OutputStream { directory: self.clone(), name: name.into(), file: None }
    }

    pub(super) fn read_manifest(&self) -> Result<Manifest, StorageError> {
        let manifest = Manifest::read(&self.path)?;
        if !manifest.is_written_by_this_process() {
            return Err(StorageError::DirectoryReplaced(self.path.clone()));
        }
        Ok(manifest)
    }

    /// Deletes a file whose ownership the caller has verified, and the subdirectories that it empties.
    pub(super) fn remove_file(&self, name: &str) -> Result<(), StorageError> {
        let path = self.path.join(name);
        tracing::debug!(path = %path.display(), "deleting stale output file");
        fs::remove_file(&path).map_err(describe_io_error("delete", &path))?;
        for subdirectory in list_parents(name) {
            _ = fs::remove_dir(self.path.join(subdirectory));
        }
        Ok(())
    }

    fn write_files(
        &self,
        files: &[OutputFile],
        compute_fingerprint: fn(&[u8]) -> Fingerprint,
    ) -> Result<(), StorageError> {
        let _guard = MANIFEST_MUTEX.lock();
        let mut manifest = self.read_manifest()?;
        let mut states = Vec::new();
        for file in files {
            let state = self.get_file_state(&manifest, file)?;
            let mut fingerprints = vec![compute_fingerprint(&file.contents)];
            if let FileState::Owned(previous) = state {
                fingerprints.push(previous);
            }
            manifest.files.insert(file.name.clone(), fingerprints);
            states.push(state);
        }
        // This precedes the manifest, because a file that it lists is no longer `Legacy`.
        for (file, state) in files.iter().zip(&states) {
            if matches!(state, FileState::Legacy) {
                self.move_file(&file.name, BACKUP_DIRECTORY)?;
            }
        }
        manifest.write(&self.path)?;
        files.iter().zip(states).try_for_each(|(file, state)| self.commit_file(file, state))
    }

    /// Returns `NotOwned` if `file` may not be written.
    fn get_file_state(
        &self,
        manifest: &Manifest,
        file: &OutputFile,
    ) -> Result<FileState, StorageError> {
        self.check_parents(&file.name)?;
        let path = self.path.join(&file.name);
        let Ok(metadata) = path.symlink_metadata() else { return Ok(FileState::Absent) };
        if let Some(fingerprint) = manifest.find_fingerprint(&self.path, &file.name) {
            return Ok(FileState::Owned(fingerprint));
        }
        // Replacing a file with identical contents loses nothing.
        let new_fingerprint = Fingerprint::from_contents(&file.contents);
        if new_fingerprint.matches_file(&path) {
            return Ok(FileState::Owned(new_fingerprint));
        }
        let is_legacy = metadata.is_file()
            && !manifest.files.contains_key(&file.name)
            && self.path.join(RESULT_FILE).is_file()
            && fs::read_to_string(&path).is_ok_and(|text| has_legacy_signature(&file.name, &text));
        if is_legacy { Ok(FileState::Legacy) } else { Err(StorageError::NotOwned(path)) }
    }

    /// Rejects a parent that is a file or a symbolic link, which could lead out of the directory.
    fn check_parents(&self, name: &str) -> Result<(), StorageError> {
        for subdirectory in list_parents(name) {
            let path = self.path.join(subdirectory);
            if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
                return Err(StorageError::NotOwned(path));
            }
        }
        Ok(())
    }

    /// Creates the subdirectories of `name`, but never the output directory itself.
    fn create_parents(&self, name: &str) -> Result<(), StorageError> {
        for subdirectory in list_parents(name).rev() {
            let path = self.path.join(subdirectory);
            match fs::create_dir(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                result => result.map_err(describe_io_error("create", &path))?,
            }
        }
        Ok(())
    }

    fn commit_file(&self, file: &OutputFile, state: FileState) -> Result<(), StorageError> {
        let path = self.path.join(&file.name);
        tracing::trace!(path = %path.display(), bytes = file.contents.len(), "writing file");
        let is_result = DATA_FILES.contains(&file.name.as_str());
        let durability = if is_result { Durability::Synced } else { Durability::Buffered };
        self.create_parents(&file.name)?;
        match state {
            FileState::Owned(_) => replace_file(&path, &file.contents, durability),
            FileState::Absent | FileState::Legacy => create_file(&path, &file.contents, durability),
        }
    }

    /// Returns a subdirectory for backups that does not exist yet.
    pub(super) fn find_backup_directory(&self) -> String {
        let mut candidates = (1..u32::MAX).map(|number| format!("{BACKUP_DIRECTORY}/{number}"));
        candidates.find(|name| !self.path.join(name).exists()).unwrap_or_default()
    }

    pub(super) fn move_file(&self, name: &str, backup_directory: &str) -> Result<(), StorageError> {
        let backup_name = format!("{backup_directory}/{name}");
        let backup_path = self.path.join(&backup_name);
        self.check_parents(&backup_name)?;
        if backup_path.symlink_metadata().is_ok() {
            return Err(StorageError::NotOwned(backup_path));
        }
        self.create_parents(&backup_name)?;
        tracing::debug!(path = %backup_path.display(), "moving a file to the backup");
        fs::rename(self.path.join(name), &backup_path)
            .map_err(describe_io_error("write", &backup_path))
    }
}

/// Lists the subdirectories in `name`, innermost first.
fn list_parents(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.rmatch_indices('/').map(|(index, _)| &name[..index])
}

/// See [`OutputDirectory::create_stream`]. Each I/O error wraps a [`StorageError`].
pub struct OutputStream {
    directory: OutputDirectory,
    name: String,
    file: Option<File>,
}

impl OutputStream {
    /// Appends all of `bytes`.
    pub fn append_bytes(&mut self, bytes: &[u8]) -> Result<(), StorageError> {
        let path = self.directory.path.join(&self.name);
        match &mut self.file {
            Some(file) => file.write_all(bytes).map_err(describe_io_error("write", &path)),
            // An empty prefix would match every file.
            None if bytes.is_empty() => Ok(()),
            None => {
                let prefix = OutputFile { name: self.name.clone(), contents: bytes.into() };
                self.directory.write_files(&[prefix], Fingerprint::from_prefix)?;
                let file = File::options().append(true).open(&path);
                self.file = Some(file.map_err(describe_io_error("write", &path))?);
                Ok(())
            }
        }
    }
}

impl Write for OutputStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append_bytes(bytes).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
