//! `--write-known-failures`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::{console, error::CommandError};
use crate::{outcome::Run, runner::KnownFailures, storage::UserFile, targets::TargetSpec};

pub struct KnownFailuresFile {
    path: PathBuf,
    target: TargetSpec,
}

impl KnownFailuresFile {
    /// Verifies, before any request is sent, that `path` can be updated with results of `targets`.
    pub fn open(path: &Path, targets: &[TargetSpec]) -> Result<Self, CommandError> {
        let [target] = targets else {
            return Err(CommandError::Usage(anyhow!(
                "--write-known-failures requires one target, but --target names {}",
                targets.len()
            )));
        };
        let known_failures_file = Self { path: path.into(), target: target.clone() };
        let file = UserFile::lock(path).map_err(CommandError::from_storage)?;
        known_failures_file.read_entries(&file).map_err(CommandError::Usage)?;
        Ok(known_failures_file)
    }

    /// Reads the file again under the lock, because another run may have updated it since `open`.
    pub fn update_entries(&self, runs: &[Run]) -> Result<()> {
        let file = UserFile::lock(&self.path)?;
        let mut known_failures = self.read_entries(&file)?;
        known_failures.update_from_runs(runs);
        file.write(&known_failures.to_yaml()?)?;
        drop(file);
        Ok(console::print_stdout(format!("Known failures: {}\n", self.path.display()))?)
    }

    fn read_entries(&self, file: &UserFile) -> Result<KnownFailures> {
        let path = self.path.display();
        let text = file.read()?;
        if text.is_empty() {
            return Ok(KnownFailures::default());
        }
        let known_failures = KnownFailures::from_yaml(&text).with_context(|| {
            format!("--write-known-failures: {path} is not a known-failures file")
        })?;
        if let Some(recorded_target) = &known_failures.target {
            ensure!(
                known_failures.names_target(&self.target),
                "--write-known-failures: {path} is for target {recorded_target}, not {}; \
                 pass another file, or edit its `target` key if the two are the same target",
                self.target.name
            );
        }
        Ok(known_failures)
    }
}
