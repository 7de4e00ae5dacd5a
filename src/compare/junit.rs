//! Renders a comparison as JUnit XML.

use anyhow::Result;
use quick_junit::{Report, TestCase, TestSuite};

use super::{comparison::Comparison, metric_change::Classification};
use crate::{
    outcome::{Strictness, Verdict},
    report::{build_junit_status, format::format_quantity, sanitize_text},
};

const SUITE_NAME: &str = "compare";

impl Comparison {
    /// There is one test case for each tested metric, changed verdict and caveat. These determine
    /// [`Self::verdict`], so the file always agrees with the exit status.
    pub fn render_junit(&self, strictness: Strictness) -> Result<String> {
        let mut suite = TestSuite::new(SUITE_NAME);
        let mut add_case = |name: &str, verdict: Verdict, message: &str| {
            let status = build_junit_status(strictness.apply_to(verdict), message);
            let mut test_case = TestCase::new(sanitize_text(name), status);
            test_case.set_classname(SUITE_NAME);
            suite.add_test_case(test_case);
        };
        for change in &self.metric_changes {
            if change.classification == Classification::NotTested {
                continue;
            }
            let message = format!(
                "{}: {} to {}",
                self.format_classification(change.classification).text(),
                format_quantity(change.base.median, change.unit),
                format_quantity(change.new.median, change.unit)
            );
            add_case(&change.title(), change.classification.to_verdict(), &message);
        }
        for change in &self.verdict_changes {
            let verdict = if change.is_regression() { Verdict::Fail } else { Verdict::Pass };
            let message = format!("{} to {}: {}", change.base, change.new, change.summary);
            add_case(&change.title, verdict, &message);
        }
        for caveat in self.caveats.iter().filter(|caveat| caveat.verdict > Verdict::Pass) {
            add_case(&caveat.message, caveat.verdict, &caveat.message);
        }
        if self.pair_count > 0 {
            // Some CI systems reject a file that has no test cases.
            add_case("runs are paired", Verdict::Pass, "");
        }
        let mut report = Report::new(env!("CARGO_PKG_NAME"));
        report.add_test_suite(suite);
        Ok(report.to_string()?)
    }
}
