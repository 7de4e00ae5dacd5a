//! Loads the conformance suite and selects cases from it.

use super::{
    error::ScenarioError,
    overrides::Override,
    plan::Body,
    source::{LoadedScenario, list_built_ins},
    suggestions::format_suggestion,
};

/// Loads every case, including slow ones, sorted by id.
pub fn load_conformance_suite() -> Result<Vec<LoadedScenario>, ScenarioError> {
    load_cases(|_| true, &[])
}

fn load_cases(
    is_selected: impl Fn(&str) -> bool,
    overrides: &[Override],
) -> Result<Vec<LoadedScenario>, ScenarioError> {
    let mut cases = Vec::new();
    for built_in in list_built_ins() {
        if built_in.is_conformance_case && is_selected(built_in.name) {
            cases.extend(built_in.load_scenarios(overrides)?);
        }
    }
    Ok(cases)
}

/// Loads the cases that match any pattern; no patterns is the same as `*`. `*` is a wildcard, and
/// an area name matches all cases in the area. A slow case matches only its exact id.
pub fn select_cases(
    patterns: &[impl AsRef<str>],
    overrides: &[Override],
) -> Result<Vec<LoadedScenario>, ScenarioError> {
    let mut suite = load_conformance_suite()?;
    let mut patterns: Vec<_> = patterns.iter().map(AsRef::as_ref).collect();
    if patterns.is_empty() {
        patterns.push("*");
    }
    for pattern in &patterns {
        if !suite.iter().any(|case| matches_case(pattern, case)) {
            let suggestion =
                format_suggestion(pattern, suite.iter().map(|case| &case.scenario.name));
            return Err(ScenarioError::new(format!("no case matches {pattern:?}{suggestion}"))
                .with_note("`pubsub-bench conform --list` lists the cases"));
        }
    }
    suite.retain(|case| patterns.iter().any(|pattern| matches_case(pattern, case)));
    if overrides.is_empty() {
        return Ok(suite);
    }
    // Overrides are applied last, because they need to be valid only for the selected cases.
    load_cases(|name| suite.iter().any(|case| case.source == name), overrides)
}

fn matches_case(pattern: &str, case: &LoadedScenario) -> bool {
    let id = case.scenario.name.as_str();
    if matches!(&case.scenario.body, Body::Script(script) if script.is_slow) {
        return id == pattern;
    }
    matches_glob(pattern, id) || matches_glob(&format!("{pattern}.*"), id)
}

pub fn matches_glob(pattern: &str, text: &str) -> bool {
    let mut literals = pattern.split('*');
    let Some(remaining) = literals.next().and_then(|prefix| text.strip_prefix(prefix)) else {
        return false;
    };
    let Some(suffix) = literals.next_back() else { return remaining.is_empty() };
    literals
        .try_fold(remaining, |remaining, literal| Some(remaining.split_once(literal)?.1))
        .is_some_and(|remaining| remaining.ends_with(suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overrides_are_validated_only_for_selected_cases() {
        let overrides = ["duration=1s".parse().unwrap()];
        assert_eq!(select_cases(&["load"], &overrides).unwrap().len(), 3);
        assert!(select_cases(&["ack"], &overrides).is_err());
    }

    #[test]
    fn wildcard_matches_any_substring() {
        for pattern in ["*", "ack.*", "*.nack", "a*.*ck", "ack.nack", "**ack.nack*"] {
            assert!(matches_glob(pattern, "ack.nack"), "{pattern}");
        }
        for pattern in ["", "ack", "nack*", "*.ack", "ack.nack*k", "*nack*ack."] {
            assert!(!matches_glob(pattern, "ack.nack"), "{pattern}");
        }
    }
}
