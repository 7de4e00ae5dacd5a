//! Assertions on a command's results and output files.

use std::{collections::BTreeMap, fs, path::Path};

use pubsub_bench::outcome::{Check, CheckResult, SubscriptionResult, Verdict};

use super::cli_runner::{CliRunner, CommandOutput};

impl CommandOutput {
    /// The result of the subscription `shipping`, which the shared scenarios have.
    #[track_caller]
    pub fn shipping_result(&self) -> &SubscriptionResult {
        &self.single_run().subscriptions["shipping"]
    }

    /// Asserts the verdict of `check` on `shipping`, and returns the check's result.
    #[track_caller]
    pub fn assert_check_verdict(&self, check: Check, expected: Verdict) -> &CheckResult {
        let result = &self.shipping_result().checks[&check];
        assert_eq!(result.verdict, expected, "{result:?}{}", self.combined_text());
        result
    }

    /// Asserts that no check of any subscription failed, other than `allowed_checks`.
    #[track_caller]
    pub fn assert_no_failed_check_except(&self, allowed_checks: &[Check]) {
        for subscription in self.single_run().subscriptions.values() {
            for (check, result) in &subscription.checks {
                assert!(
                    result.verdict != Verdict::Fail || allowed_checks.contains(check),
                    "unexpected failure of {check:?}: {}",
                    self.combined_text()
                );
            }
        }
    }
}

/// Returns the contents of every file under `directory`, by relative path.
pub fn read_tree(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.file_type().unwrap().is_dir() {
            let children = read_tree(&entry.path()).into_iter();
            files.extend(children.map(|(child, contents)| (format!("{name}/{child}"), contents)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

/// Asserts that `secret` is neither in the command's output nor in any file under `out`, which must
/// hold results.
#[track_caller]
pub fn assert_secret_absent(secret: &str, runner: &CliRunner, output: &CommandOutput) {
    let text = output.combined_text();
    assert!(!text.contains(secret), "the output contains {secret:?}: {text}");
    assert!(runner.resolve_path("out/result.json").exists(), "no result was stored: {text}");
    for (name, contents) in read_tree(&runner.resolve_path("out")) {
        assert!(!String::from_utf8_lossy(&contents).contains(secret), "{name} contains {secret:?}");
    }
}
