//! Converts the names of targets and cases, which are untrusted, to unique file names.

use std::collections::HashMap;

use super::layout::{CALLS_DIRECTORY, LOG_DIRECTORY};

const MAX_COMPONENT_LENGTH: usize = 80;

#[derive(Default)]
pub struct FileNamer {
    use_counts: HashMap<String, usize>,
}

impl FileNamer {
    pub fn allocate_log_name(&mut self, target: &str) -> String {
        self.allocate_name(format!("{LOG_DIRECTORY}/{}", to_component(target)), "log")
    }

    /// With a `target`, the file is in a subdirectory for it.
    pub fn allocate_calls_name(&mut self, target: Option<&str>, case: &str) -> String {
        let subdirectory = target.map(|name| to_component(name) + "/").unwrap_or_default();
        self.allocate_name(
            format!("{CALLS_DIRECTORY}/{subdirectory}{}", to_component(case)),
            "jsonl",
        )
    }

    /// The suffix of a repeated stem starts with `_`, which no component contains.
    fn allocate_name(&mut self, stem: String, extension: &str) -> String {
        let use_count = self.use_counts.entry(stem.clone()).or_default();
        *use_count += 1;
        match *use_count {
            1 => format!("{stem}.{extension}"),
            number => format!("{stem}_{number}.{extension}"),
        }
    }
}

/// The result is lowercase, because some file systems ignore case.
fn to_component(name: &str) -> String {
    let replace_character = |character: char| {
        let is_safe = character.is_ascii_alphanumeric() || character == '.';
        if is_safe { character.to_ascii_lowercase() } else { '-' }
    };
    let text: String = name.chars().take(MAX_COMPONENT_LENGTH).map(replace_character).collect();
    match text.trim_matches(['.', '-']) {
        "" => "unnamed".into(),
        component => component.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_unique_and_stay_in_their_directory() {
        let mut namer = FileNamer::default();
        assert_eq!(namer.allocate_calls_name(None, "ack.nack"), "failed-cases/ack.nack.jsonl");
        assert_eq!(namer.allocate_calls_name(None, "Ack.nack"), "failed-cases/ack.nack_2.jsonl");
        assert_eq!(namer.allocate_calls_name(Some(".."), "../a"), "failed-cases/unnamed/a.jsonl");
        assert_eq!(namer.allocate_log_name("my/broker:1"), "target-logs/my-broker-1.log");
    }
}
