//! Selects a command's output directory, and renders the outputs.

use std::path::{Path, PathBuf};

use super::{console, error::CommandError};
use crate::{
    outcome::Results,
    report::{self, format::to_slug},
    runner::SessionOptions,
    storage::{HTML_REPORT_FILE, OutputDirectory, OutputFile, Reservation},
};

/// Reserves `path`, which is the value of `--out`, or else a default directory for `name`.
pub fn reserve_for_session(
    path: Option<&Path>,
    name: &str,
    options: &SessionOptions,
) -> Result<Reservation, CommandError> {
    match (path, options.shard) {
        (None, Some(shard)) => {
            // Shards start at different times, so the run id replaces the timestamp.
            let parent = build_default_path(name, options.run_id.as_str());
            reserve_directory(Some(&parent.join(shard.directory_name())), name)
        }
        _ => reserve_directory(path, name),
    }
}

/// Reserves `path`, or else `reports/NAME-TIME` with a numeric suffix if that is taken.
pub fn reserve_directory(path: Option<&Path>, name: &str) -> Result<Reservation, CommandError> {
    if let Some(path) = path {
        return Reservation::for_new_results(path).map_err(CommandError::from_storage);
    }
    let timestamp = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S").to_string();
    let mut path = build_default_path(name, &timestamp);
    let mut attempt_count = 1;
    loop {
        match Reservation::for_new_results(&path) {
            Err(error) if error.is_conflict() => attempt_count += 1,
            result => return result.map_err(CommandError::from_storage),
        }
        path = build_default_path(name, &format!("{timestamp}-{attempt_count}"));
    }
}

fn build_default_path(name: &str, suffix: &str) -> PathBuf {
    Path::new("reports").join(format!("{}-{suffix}", to_slug(name)))
}

/// Renders every report in memory, so that all names can be checked before the first write.
pub fn render_reports(results: &Results) -> anyhow::Result<Vec<OutputFile>> {
    let mut files = Vec::new();
    report::render_files(results, |name, contents| {
        files.push(OutputFile { name: name.into(), contents: contents.into() });
        Ok(())
    })?;
    Ok(files)
}

/// `report_directory` is `None` if the reports could not be written.
pub fn print_summary(
    results: &Results,
    report_directory: Option<&OutputDirectory>,
) -> Result<(), CommandError> {
    console::print_stdout(report::render_summary(results))?;
    let Some(directory) = report_directory else { return Ok(()) };
    let html_path = directory.path().join(HTML_REPORT_FILE);
    console::print_stdout(format!(
        "Report: {}\n",
        report::sanitize_text(&html_path.to_string_lossy())
    ))
}
