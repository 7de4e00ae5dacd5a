//! Reads the payload files that `message.file` refers to.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;

use crate::scenario::{
    bounded_read::read_file_with_limit, limits, validation_error::ValidationError,
};

/// Reads each file once, however many publishers and matrix cells refer to it.
pub struct PayloadCache {
    directory: PathBuf,
    payloads_by_path: HashMap<PathBuf, Arc<[Bytes]>>,
}

impl PayloadCache {
    /// Payload paths are relative to the directory of `scenario_path`.
    pub fn new(scenario_path: &Path) -> Self {
        let directory = scenario_path.parent().unwrap_or(scenario_path).to_owned();
        Self { directory, payloads_by_path: HashMap::new() }
    }

    pub(super) fn read_payloads(&mut self, file: &Path) -> Result<Arc<[Bytes]>, ValidationError> {
        let path = self.directory.join(file);
        if let Some(payloads) = self.payloads_by_path.get(&path) {
            return Ok(payloads.clone());
        }
        // Reading a pipe or a terminal could block indefinitely.
        if path.exists() && !path.is_file() {
            return Err(ValidationError::new(format!("{} is not a regular file", path.display())));
        }
        let bytes =
            read_file_with_limit(&path, limits::MAX_PAYLOAD_FILE_BYTES).map_err(|error| {
                ValidationError::new(format!("cannot read {}: {error}", path.display()))
            })?;
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let payloads = match extension.as_str() {
            "jsonl" | "ndjson" => split_lines(&bytes, &path)?,
            _ => Arc::from([bytes.into()]),
        };
        self.payloads_by_path.insert(path, payloads.clone());
        Ok(payloads)
    }
}

/// Skips blank lines.
fn split_lines(bytes: &[u8], path: &Path) -> Result<Arc<[Bytes]>, ValidationError> {
    let path = path.display();
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        return Err(ValidationError::new(format!("{path} has invalid UTF-8; save it as UTF-8")));
    }
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let line_count = lines.clone().count();
    if line_count > limits::MAX_PAYLOADS {
        return Err(ValidationError::new(format!(
            "{path} has {line_count} lines, which exceeds the limit of {}",
            limits::MAX_PAYLOADS
        )));
    }
    Ok(lines.map(|line| Bytes::copy_from_slice(line.as_bytes())).collect())
}
