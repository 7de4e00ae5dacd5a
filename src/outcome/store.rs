//! Reads and writes `result.json`.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{FORMAT, Results};
use crate::storage::{self, Durability, OutputFile};

pub const FILE_NAME: &str = storage::RESULT_FILE;

/// Creates or replaces `result.json` in `directory` atomically, without checking who wrote it.
/// Commands write through `OutputDirectory`, which does check.
pub fn write(directory: &Path, results: &Results) -> Result<()> {
    let file = encode_results(results)?;
    Ok(storage::replace_file(&directory.join(file.name), &file.contents, Durability::Synced)?)
}

pub(crate) fn encode_results(results: &Results) -> Result<OutputFile> {
    Ok(OutputFile { name: FILE_NAME.into(), contents: serde_json::to_vec(results)? })
}

/// `path` is a result directory, or the `result.json` in one.
pub fn read(path: &Path) -> Result<Results> {
    let path = if path.is_dir() { &path.join(FILE_NAME) } else { path };
    let read_file = || parse_results(&fs::read(path)?);
    read_file().with_context(|| format!("cannot read results from {}", path.display()))
}

fn parse_results(json: &[u8]) -> Result<Results> {
    #[derive(Deserialize)]
    struct FormatHeader {
        format: u32,
    }

    // `format` is parsed first, so that the error names it and not an incompatible field.
    let FormatHeader { format } = serde_json::from_slice(json)?;
    ensure!(format == FORMAT, "it has format {format}, and this release reads format {FORMAT}");
    Ok(serde_json::from_slice(json)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_parse_error(json: &str) -> String {
        format!("{:#}", parse_results(json.as_bytes()).unwrap_err())
    }

    #[test]
    fn results_round_trip_and_leave_no_temporary_file() {
        let directory = tempfile::tempdir().unwrap();
        let results = Results { format: FORMAT, command: "run x".into(), ..Results::default() };
        write(directory.path(), &results).unwrap();
        assert_eq!(read(directory.path()).unwrap().command, "run x");
        assert_eq!(read(&directory.path().join(FILE_NAME)).unwrap().command, "run x");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }

    #[test]
    fn parse_error_names_the_cause() {
        assert!(get_parse_error(r#"{"format": 2, "runs": 7}"#).contains("it has format 2"));
        assert!(get_parse_error("{}").contains("missing field `format`"));
        assert!(get_parse_error(r#"{"format": 1, "runs": ["#).contains("EOF"));
    }
}
