//! The names, contents and sizes of the report files.

use hdrhistogram::{
    Histogram,
    serialization::{
        Deserializer,
        interval_log::{IntervalLogIterator, LogEntry},
    },
};

use super::{assert_contains_all, fixtures::*, render_all_files, render_summary_text};
use crate::outcome::{Verdict::*, *};

#[test]
fn single_run_renders_expected_file_names() {
    let files = render_all_files(&build_results([build_load_run(1000.0, generate_latency(2.0))]));
    let expected = "checks.csv hdr/published-1-checkout.hgrm hdr/published-1-checkout.hlog \
        hdr/received-1-shipping.hgrm hdr/received-1-shipping.hlog junit.xml plots/backlog.svg \
        plots/latency-over-time.svg plots/latency.svg plots/oldest-unacked.svg \
        plots/throughput.svg publishers.csv report.html \
        runs.csv subscriptions.csv summary.md timeline.csv";
    assert_eq!(Vec::from_iter(files.keys()), Vec::from_iter(expected.split(' ')));
}

#[test]
fn empty_results_render_without_nan_or_infinity() {
    let mut unmeasured = build_load_run(0.0, Latency::default());
    unmeasured.subscriptions[0].timeline[0].seconds = 0.0;
    for runs in [
        vec![],
        vec![Run::default()],
        vec![Run::default(); 2],
        vec![unmeasured.clone()],
        vec![unmeasured; 2],
    ] {
        let files = render_all_files(&build_results(runs));
        assert!(files.contains_key("report.html"));
        assert!(files.values().all(|text| !text.contains("NaN") && !text.contains("inf/s")));
    }
}

#[test]
fn csv_values_are_in_their_named_columns() {
    let mut run = build_load_run(1000.0, build_percentiles(2.0, 9.0));
    run.subscriptions[0].timeline[2].backlog = 42;
    run.subscriptions[0].timeline[2].oldest_unacked_ms = 7.5;
    let files = render_all_files(&build_results([run]));
    let read_last_cell = |file: &str, heading: &str| {
        let mut reader = csv::Reader::from_reader(files[file].as_bytes());
        let column = reader.headers().unwrap().iter().position(|name| name == heading).unwrap();
        reader.records().last().unwrap().unwrap()[column].to_owned()
    };
    assert_eq!(read_last_cell("subscriptions.csv", "latency_p99_ms"), "9");
    assert_eq!(read_last_cell("subscriptions.csv", "done_p99_ms"), "");
    assert_eq!(read_last_cell("publishers.csv", "confirmed"), "3000");
    let columns = ["at", "messages", "latency_p50_ms", "backlog", "oldest_unacked_ms"];
    assert_eq!(
        columns.map(|name| read_last_cell("timeline.csv", name)),
        ["3", "1000", "2", "42", "7.5"]
    );
    assert_eq!(read_last_cell("checks.csv", "verdict"), "pass");
}

#[test]
fn html_and_csv_always_show_checked_and_excluded_counts() {
    let mut run = build_load_run(1000.0, generate_latency(1.0));
    let exclusions = [("network-fault", 1200), ("harness-stall", 34)]
        .map(|(reason, count)| ExclusionCount { reason: reason.into(), count });
    let checks = &mut run.subscriptions[0].checks;
    checks.insert(
        Check::Integrity,
        CheckResult { checked_count: Some(2987), excluded_count: Some(0), ..build_check(Pass) },
    );
    checks.insert(
        Check::Lease,
        CheckResult {
            checked_count: Some(1766),
            excluded_count: Some(1234),
            exclusions: exclusions.into(),
            ..build_check(Pass)
        },
    );
    let files = render_all_files(&build_results([run]));
    assert_contains_all(
        &files["checks.csv"],
        &[
            r#""summary","checked_count","excluded_count","exclusions""#,
            r#""at-least-once","pass",0,"","","","""#,
            r#""integrity","pass",0,"",2987,0,"""#,
            r#""lease","pass",0,"",1766,1234,"network-fault=1200 harness-stall=34""#,
        ],
    );
    let reasons = "network-fault ×1,200 and harness-stall ×34";
    assert_contains_all(
        &files["report.html"],
        &[r#""checked">2,987<"#, r#""excluded">1,234<"#, reasons],
    );
    assert_contains_all(&files["summary.md"], &["| lease on shipping | 1,766 | 1,234 |", reasons]);
    assert!(!files["summary.md"].contains("2,987"));
}

#[test]
fn junit_reports_failures_only_for_verdicts_that_exit_nonzero() {
    let build_listed_case = |id, verdict, status| Run {
        known_failures: vec![KnownFailure::from_status(status)],
        ..build_case(id, verdict)
    };
    let runs = [
        build_case("a.pass", Pass),
        build_case("a.fail", Fail),
        build_case("a.unsupported", Unsupported),
        build_listed_case("a.fixed", Pass, KnownStatus::NowPasses),
        build_case("a.inconclusive", Inconclusive),
        build_case("a.warn", Warn),
        build_listed_case("a.known", Fail, KnownStatus::Expected),
    ];
    let xml = &render_all_files(&build_results(runs))["junit.xml"];
    assert_contains_all(
        xml,
        &[r#"tests="7""#, r#"failures="3""#, r#"errors="1""#, "a.fail.yaml:9"],
    );
    assert_eq!(xml.matches("<skipped").count(), 2);
}

#[test]
fn interval_log_contains_every_sample_in_nanoseconds() {
    let latency = generate_latency(2.0);
    let files = render_all_files(&build_results([build_load_run(1000.0, latency.clone())]));
    let mut merged = Histogram::<u64>::new(3).unwrap();
    for entry in IntervalLogIterator::new(files["hdr/received-1-shipping.hlog"].as_bytes()) {
        if let LogEntry::Interval(interval) = entry.unwrap() {
            let bytes = base64_simd::STANDARD.decode_to_vec(interval.encoded_histogram()).unwrap();
            merged
                .add(Deserializer::new().deserialize::<u64, _>(&mut &bytes[..]).unwrap())
                .unwrap();
        }
    }
    assert_eq!(merged.len(), 3 * latency.sample_count);
    assert!(
        (merged.value_at_quantile(0.99) as f64 / 1e6 / latency.percentiles.p99 - 1.0).abs() < 0.002
    );
    let last_row = format!("{:.3} 1.000000000000 1000\n", latency.percentiles.max);
    assert_contains_all(&files["hdr/received-1-shipping.hgrm"], &[&last_row]);
}

#[track_caller]
fn assert_output_is_bounded(results: &Results, expected_text: &str) {
    let text = render_summary_text(results);
    let files = render_all_files(results);
    assert!(text.lines().count() < 100 && text.contains(expected_text), "{text}");
    assert!(files["report.html"].len() < 1_000_000 && files["summary.md"].len() < 20_000);
    assert!(files.keys().filter(|name| name.starts_with("plots/")).count() < 150);
}

#[test]
fn report_of_1000_subscriptions_is_bounded_and_shows_each_failed_check() {
    let mut run = add_message_loss(build_load_run(1000.0, generate_latency(1.0)));
    let copy = run.subscriptions[0].clone();
    run.subscriptions.extend((1..1000).map(|index| (format!("s{index}"), copy.clone())));
    run.subscriptions[900].checks.insert(Check::Lease, build_check(Warn));
    assert_output_is_bounded(&build_results([run]), "lease on s900");
}

#[test]
fn report_of_200_runs_is_bounded_and_shows_the_failed_run() {
    let run = build_load_run(1000.0, build_percentiles(1.0, 2.0));
    let mut runs: Vec<_> =
        (0..200).map(|index| set_variant(run.clone(), "reference", &format!("v{index}"))).collect();
    runs[150] = add_message_loss(runs[150].clone());
    assert_output_is_bounded(&build_results(runs), "✗ fail  v150");
}
