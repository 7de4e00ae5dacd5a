//! Loads scenarios from files, from directories and from the built-ins.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

use include_dir::{Dir, include_dir};

use super::{
    bounded_read::read_file_with_limit,
    document::Document,
    error::ScenarioError,
    file::ResourceFile,
    limits,
    overrides::Override,
    plan::Scenario,
    suggestions::{format_suggestion, quote_text},
};

static BUILT_IN_DIRECTORY: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

#[derive(Debug, Clone)]
pub struct LoadedScenario {
    pub scenario: Scenario,
    /// The path of the file or the name of the built-in, which loads this scenario again.
    pub source: String,
    pub is_built_in: bool,
}

/// A scenario that is compiled into the binary.
#[derive(Debug, Clone, Copy)]
pub struct BuiltIn {
    pub name: &'static str,
    pub text: &'static str,
    pub is_conformance_case: bool,
}

/// Loads one scenario for each matrix cell. `argument` is a file, a directory or a built-in's name.
pub fn load_scenarios(
    argument: &str,
    overrides: &[Override],
) -> Result<Vec<LoadedScenario>, ScenarioError> {
    let path = Path::new(argument);
    let files = match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => {
            list_yaml_files(path).map_err(|error| ScenarioError::from_path(path, error))?
        }
        Ok(_) => vec![path.to_owned()],
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(ScenarioError::from_path(path, error)),
    };
    if !files.is_empty() {
        return load_files(&files, overrides);
    }
    match list_built_ins().into_iter().find(|built_in| built_in.name == argument) {
        Some(built_in) => built_in.load_scenarios(overrides),
        None if path.is_dir() => {
            Err(ScenarioError::from_path(path, "the directory contains no .yaml or .yml file"))
        }
        None => Err(build_not_found_error(argument)),
    }
}

/// Parses `text` as the contents of `path`, giving one scenario for each matrix cell.
pub fn from_text(
    text: &str,
    path: impl AsRef<Path>,
    overrides: &[Override],
) -> Result<Vec<Scenario>, ScenarioError> {
    Document::new(path.as_ref(), text).build_scenarios(overrides)
}

/// Loads the file of `serve --config`.
pub fn load_resource_file(path: &Path) -> Result<ResourceFile, ScenarioError> {
    Document::new(path, &read_text(path)?).build_resource_file()
}

/// Lists the built-in scenarios, sorted by name.
pub fn list_built_ins() -> Vec<BuiltIn> {
    let mut built_ins = Vec::new();
    let mut directories = vec![&BUILT_IN_DIRECTORY];
    while let Some(directory) = directories.pop() {
        directories.extend(directory.dirs());
        let yaml_files = directory.files().filter(|file| is_yaml(file.path()));
        built_ins.extend(yaml_files.filter_map(|file| {
            Some(BuiltIn {
                name: file.path().file_stem()?.to_str()?,
                text: file.contents_utf8()?,
                is_conformance_case: file.path().starts_with("conformance"),
            })
        }));
    }
    built_ins.sort_by_key(|built_in| built_in.name);
    built_ins
}

impl BuiltIn {
    pub fn file_name(&self) -> String {
        format!("{}.yaml", self.name)
    }

    pub fn load_scenarios(
        &self,
        overrides: &[Override],
    ) -> Result<Vec<LoadedScenario>, ScenarioError> {
        let scenarios = from_text(self.text, self.file_name(), overrides)?;
        let add_source =
            |scenario| LoadedScenario { scenario, source: self.name.into(), is_built_in: true };
        Ok(scenarios.into_iter().map(add_source).collect())
    }
}

fn load_files(
    files: &[PathBuf],
    overrides: &[Override],
) -> Result<Vec<LoadedScenario>, ScenarioError> {
    let mut loaded = Vec::new();
    let mut paths_by_name = HashMap::new();
    for path in files {
        tracing::debug!(path = %path.display(), "loading scenario file");
        for scenario in from_text(&read_text(path)?, path, overrides)? {
            // Results, comparisons and known failures identify a scenario by its name.
            if let Some(other_path) = paths_by_name.insert(scenario.name.clone(), path)
                && other_path != path
            {
                let message = format!(
                    "the scenario name {} is already used by {}",
                    quote_text(&scenario.name),
                    other_path.display()
                );
                return Err(ScenarioError::from_path(path, message));
            }
            loaded.push(LoadedScenario {
                scenario,
                source: path.display().to_string(),
                is_built_in: false,
            });
        }
    }
    Ok(loaded)
}

fn read_text(path: &Path) -> Result<String, ScenarioError> {
    let bytes = read_file_with_limit(path, limits::MAX_FILE_BYTES)
        .map_err(|error| ScenarioError::from_path(path, error))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let span = text.find(char::REPLACEMENT_CHARACTER).map(|offset| offset..offset + 1);
        let message = "invalid UTF-8; save the file as UTF-8";
        return Err(ScenarioError::from_source(path, &text, span, message));
    }
    Ok(text.into_owned())
}

/// Recursive and sorted. Skips hidden entries and symbolic links to directories.
fn list_yaml_files(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if entry.file_type()?.is_dir() {
            files.extend(list_yaml_files(&entry.path())?);
        } else if is_yaml(&entry.path()) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

fn is_yaml(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
}

fn build_not_found_error(argument: &str) -> ScenarioError {
    let files = ["yaml", "yml"].map(|extension| format!("{argument}.{extension}"));
    let mut suggestion =
        format_suggestion(argument, files.iter().filter(|file| Path::new(file).exists()));
    if suggestion.is_empty() {
        suggestion =
            format_suggestion(argument, list_built_ins().iter().map(|built_in| built_in.name));
    }
    let name = quote_text(argument);
    let message = format!("{name} is not a file, a directory or a built-in scenario{suggestion}");
    ScenarioError::new(message).with_note("`pubsub-bench init` lists the built-in scenarios")
}
