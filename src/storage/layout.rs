//! The file names that an output directory can contain. A name is relative and uses `/`.

use std::{fs, path::Path};

pub const RESULT_FILE: &str = "result.json";
pub const HISTORY_FILE: &str = "history.jsonl";
pub const SHARD_RECORD_FILE: &str = "shard.jsonl";
pub const HTML_REPORT_FILE: &str = "report.html";

/// The files that a run records. They cannot be generated again, unlike the reports.
pub(super) const DATA_FILES: [&str; 3] = [RESULT_FILE, SHARD_RECORD_FILE, HISTORY_FILE];

pub(super) const CALLS_DIRECTORY: &str = "failed-cases";
pub(super) const LOG_DIRECTORY: &str = "target-logs";

/// Subdirectories of recorded files, with the suffixes of those files.
const DATA_DIRECTORIES: [(&str, &[&str]); 2] =
    [(CALLS_DIRECTORY, &[".jsonl"]), (LOG_DIRECTORY, &[".log"])];

const REPORT_FILES: [&str; 10] = [
    HTML_REPORT_FILE,
    "summary.md",
    "junit.xml",
    "runs.csv",
    "publishers.csv",
    "subscriptions.csv",
    "checks.csv",
    "timeline.csv",
    "capacity.csv",
    "trend.csv",
];

/// Subdirectories whose file names depend on the results, with the suffixes of those files.
const REPORT_DIRECTORIES: [(&str, &[&str]); 2] =
    [("plots", &[".svg"]), ("hdr", &[".hgrm", ".hlog"])];

/// Returns whether the output file `name` was recorded by a run, and so is not a report.
pub(super) fn is_data_file(name: &str) -> bool {
    let first_component = name.split('/').next().unwrap_or_default();
    DATA_FILES.contains(&name)
        || DATA_DIRECTORIES.iter().any(|(directory, _)| *directory == first_component)
}

/// Lists the existing entries of `directory` that have a name which a run might write.
pub(super) fn list_output_names(directory: &Path) -> Vec<String> {
    let mut names = Vec::from_iter(DATA_FILES.into_iter().chain(REPORT_FILES).map(String::from));
    names.retain(|name| directory.join(name).symlink_metadata().is_ok());
    for (subdirectory, suffixes) in DATA_DIRECTORIES.into_iter().chain(REPORT_DIRECTORIES) {
        match directory.join(subdirectory).symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => {
                collect_names(directory, subdirectory, suffixes, &mut names);
            }
            Ok(_) => names.push(subdirectory.into()),
            Err(_) => {}
        }
    }
    names
}

fn collect_names(directory: &Path, subdirectory: &str, suffixes: &[&str], names: &mut Vec<String>) {
    for entry in fs::read_dir(directory.join(subdirectory)).into_iter().flatten().flatten() {
        let name = format!("{subdirectory}/{}", entry.file_name().to_string_lossy());
        if suffixes.iter().any(|suffix| name.ends_with(suffix)) {
            names.push(name);
        } else if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
            collect_names(directory, &name, suffixes, names);
        }
    }
}

/// Returns whether `contents` has the fixed text that release 0.1.0 wrote to the file `name`.
/// That release wrote no manifest, so its files can be recognized only by their format.
pub(super) fn has_legacy_signature(name: &str, contents: &str) -> bool {
    match name.rsplit('.').next() {
        Some("json") => contents.starts_with(r#"{"format":1,"verdict":"#),
        Some("html") => contents.contains(r#"<p class="brand">pubsub-bench"#),
        Some("md") => contents.contains("```text\npubsub-bench ") && contents.ends_with("```\n"),
        Some("xml") => contents.contains(r#"<testsuites name="pubsub-bench""#),
        Some("csv") => {
            contents.starts_with(r#""scenario","target","variant","repeat","#)
                || contents.starts_with(r#""asked_rate","achieved_rate","#)
        }
        Some("svg") => contents.starts_with(r#"<svg stroke-linejoin="round" width="960""#),
        Some("hgrm") => contents.starts_with("       Value     Percentile TotalCount"),
        Some("hlog") => contents.starts_with("#[Histogram log format version 1.3]"),
        _ => false,
    }
}
