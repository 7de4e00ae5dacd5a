//! JUnit XML: one test suite for each load run, and one for all scripted cases on a target.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::{
    outcome::{Results, Run, Verdict},
    report::{
        collections::group_by,
        content::summary::format_verdict_reason,
        format::sanitize_text,
        verdict_entries::{NOW_PASSES_MESSAGE, VerdictEntry, collect_entries, format_timeline},
        view::Report,
    },
};

const OVERALL_NAME: &str = "overall verdict";

/// The file has a failure if the command exits with 1, and otherwise an error if it exits with 3.
pub fn render_xml(report: &Report) -> Result<String> {
    let results = report.results;
    let runs = report.groups.iter().flat_map(|group| &group.runs);
    let mut suites = Vec::new();
    let mut worst_verdict = Verdict::Pass;
    for (suite_name, runs) in group_by(runs, |run| format_suite_name(run)) {
        let mut suite = TestSuite::new(sanitize_text(&suite_name));
        suite.set_time(to_duration(runs.iter().map(|run| run.seconds).sum()));
        for run in runs {
            for entry in collect_entries(run) {
                let verdict = get_gate_verdict(results, run, &entry);
                worst_verdict = worst_verdict.max(verdict);
                let status = build_entry_status(run, &entry, verdict);
                let mut test_case = TestCase::new(sanitize_text(&entry.title()), status);
                test_case.set_classname(sanitize_text(&suite_name));
                if entry.is_run() {
                    test_case.set_time(to_duration(run.seconds));
                }
                suite.add_test_case(test_case);
            }
        }
        suites.push(suite);
    }
    // An interruption, or a capacity search with no passing rate, is not the verdict of any entry.
    let overall_verdict = results.strictness.apply_to(results.verdict);
    if overall_verdict > worst_verdict.max(Verdict::Warn) {
        let status = build_junit_status(overall_verdict, &format_verdict_reason(report));
        let mut test_case = TestCase::new(OVERALL_NAME, status);
        test_case.set_classname(OVERALL_NAME);
        let mut suite = TestSuite::new(OVERALL_NAME);
        suite.add_test_case(test_case);
        suites.push(suite);
    }
    let mut document = quick_junit::Report::new(env!("CARGO_PKG_NAME"));
    document.add_test_suites(suites);
    Ok(document.to_string()?)
}

fn to_duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

fn format_suite_name(run: &Run) -> String {
    let subject = if run.case.is_some() { "cases" } else { &run.scenario };
    let mut name = format!("{subject} on {}", run.target);
    name.extend(run.variant.iter().map(|(axis, value)| format!(", {axis}={value}")));
    if run.repeat > 0 {
        name += &format!(", repeat {}", u64::from(run.repeat) + 1);
    }
    name
}

/// Returns the effect of `entry` on the exit status. It is never worse than the verdict of its run
/// or of the command, either of which may allow a failure.
fn get_gate_verdict(results: &Results, run: &Run, entry: &VerdictEntry) -> Verdict {
    let verdict = if entry.is_unexpected_pass() {
        Verdict::Fail
    } else if entry.is_expected_failure() {
        Verdict::Skipped
    } else {
        run.map_unsupported(entry.verdict)
    };
    if verdict <= Verdict::Pass {
        return verdict;
    }
    match verdict.min(run.effective_verdict()).min(results.verdict) {
        Verdict::Pass => Verdict::Skipped,
        verdict => results.strictness.apply_to(verdict),
    }
}

/// JUnit has no warning status, so a warning is reported as skipped.
pub fn build_junit_status(verdict: Verdict, message: &str) -> TestCaseStatus {
    let mut status = match verdict {
        Verdict::Pass => return TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ => TestCaseStatus::skipped(),
    };
    status.set_message(sanitize_text(message.trim_end_matches([':', ' '])));
    status
}

fn build_entry_status(run: &Run, entry: &VerdictEntry, gate_verdict: Verdict) -> TestCaseStatus {
    let label = match entry.known_failure.and_then(|mark| mark.reason.as_ref()) {
        _ if entry.is_unexpected_pass() => NOW_PASSES_MESSAGE.to_owned(),
        _ if !entry.is_expected_failure() => entry.verdict.to_string(),
        Some(reason) => format!("known {} ({reason})", entry.verdict),
        None => format!("known {}", entry.verdict),
    };
    let mut status = build_junit_status(gate_verdict, &format!("{label}: {}", entry.summary));
    if entry.verdict > Verdict::Pass {
        let details = format_failure_details(run, entry);
        status.set_description(details.lines().map(sanitize_text).collect::<Vec<_>>().join("\n"));
    }
    status
}

fn format_failure_details(run: &Run, entry: &VerdictEntry) -> String {
    let mut details = String::new();
    if let Some(case) = &run.case
        && let Some(failure) = &case.failure
    {
        details += &format!("{}\n", run.description);
        details += &format!("{}:{}: {}\n", failure.file, failure.line, failure.step);
        details += &format_timeline(&case.transcript);
    }
    format!("{details}{}To reproduce: {}", entry.format_evidence(usize::MAX), run.command)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        outcome::{Capacity, Check, KnownFailure, KnownStatus, Strictness, Verdict::*},
        report::tests::fixtures::*,
    };

    #[test]
    fn failures_and_errors_agree_with_the_exit_status() {
        let verdicts = [Skipped, Pass, Warn, Unsupported, Inconclusive, Fail];
        let mut all_results =
            Vec::from(verdicts.map(|verdict| build_results([build_case("a", verdict)])));
        let passed = || build_results([build_saturated_run(1.0)]);
        all_results.push(Results { interrupted: true, ..passed() });
        all_results.push(Results { capacity: Some(Capacity::default()), ..passed() });
        let mut listed = add_message_loss(build_saturated_run(1.0));
        listed.subscriptions[0].checks.insert(Check::Lease, build_check(Inconclusive));
        listed.known_failures.push(KnownFailure::from_status(KnownStatus::Expected));
        all_results.push(build_results([listed]));

        for mut results in all_results {
            results.update_verdict();
            for strictness in [Strictness::Lenient, Strictness::Strict] {
                results.strictness = strictness;
                let xml = render_xml(&Report::new(&results)).unwrap();
                let verdict = strictness.apply_to(results.verdict);
                assert_eq!(xml.contains("<failure"), verdict == Fail, "{xml}");
                assert_eq!(xml.contains("<error"), verdict == Inconclusive, "{xml}");
            }
        }
    }
}
