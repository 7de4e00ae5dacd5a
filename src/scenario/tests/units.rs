//! Parsing of units and thresholds.

use std::{fmt::Debug, str::FromStr, time::Duration};

use crate::{
    outcome::{Metrics, PublisherResult, SubscriptionResult, TargetUsage, Unit, Verdict},
    scenario::{Threshold, units::*},
};

#[track_caller]
fn assert_parses<T>(value: T, canonical: &str, alternatives: &[&str])
where
    T: FromStr<Err = String> + Copy + PartialEq + Debug + ToString,
{
    assert_eq!(value.to_string(), canonical);
    for text in alternatives.iter().chain([&canonical]) {
        assert_eq!(text.parse(), Ok(value), "{text}");
    }
}

#[track_caller]
fn assert_parse_errors<T: FromStr<Err = String> + Debug>(cases: &[(&str, &str)]) {
    for (text, expected_message) in cases {
        let error = text.parse::<T>().unwrap_err();
        assert!(error.contains(expected_message), "{text}: {error}");
    }
}

#[test]
fn count_parses_valid_spellings_and_rejects_invalid_ones() {
    assert_parses::<Count>(Count(1000), "1000", &["1_000", "1e3", "1E+3", "1k", "1 K", "1000.0"]);
    assert_parses::<Count>(Count(1100), "1100", &["1.1k", "+1100"]);
    assert_eq!(parse_integer("18446744073709551615"), Ok(u64::MAX));
    assert_parse_errors::<Count>(&[
        ("1,000", "comma"),
        ("1.000", "ambiguous"),
        ("1.5", "whole number"),
        ("-1", "negative"),
        ("1m", "whole number"),
        ("1e30", "too large"),
        ("1e999", "whole number"),
        ("", "whole number"),
    ]);
}

#[test]
fn duration_parses_valid_spellings_and_rejects_invalid_ones() {
    let from_millis = |millis| Time::<0>(Duration::from_millis(millis));
    assert_parses(
        from_millis(10_000),
        "10s",
        &["10 seconds", "10 S", "10sec", "10_000ms", "1e4ms"],
    );
    assert_parses(
        from_millis(90_000),
        "90s",
        &["1m30s", "1m 30s", "1.5 min", "1 minute 30 seconds"],
    );
    assert_parses(from_millis(100), "100ms", &["0.1s", ".1s", "100000us", "100000µs"]);
    assert_parses(from_millis(86_400_000), "1d", &["24h", "1 day"]);
    assert_parses(from_millis(1500), "1.5s", &["1500ms", "1s 500ms", "1_500_000μs"]);
    assert_parses(from_millis(7_200_000), "2h", &["2 hours", "120m", "02:00:00"]);
    assert_parses(from_millis(14 * 86_400_000), "14d", &["2 weeks"]);
    assert_parses(Time::<0>(Duration::from_nanos(1)), "0.000001ms", &["1ns"]);
    assert_parses(from_millis(0), "0s", &["0", "0ms"]);
    assert_eq!("90.9d".parse::<Time>().unwrap().to_string(), "130896m");
    assert_parse_errors::<Time>(&[
        ("10", "needs a unit"),
        ("1m30", "a duration"),
        ("-5s", "negative"),
        ("1,5s", "comma"),
        ("1m 1,5s", "comma"),
        ("5s ago", "a duration"),
        ("1 month", "a duration"),
        ("1:30", "a duration"),
        ("366d", "limit of 365d"),
        ("1e300h", "limit of 365d"),
    ]);
}

#[test]
fn size_parses_valid_spellings_and_rejects_invalid_ones() {
    assert_parses::<Size>(Size(1024), "1KiB", &["1 kib", "1Ki", "1024", "1024 bytes", "1_024B"]);
    assert_parses::<Size>(Size(1_500_000), "1500KB", &["1.5MB", "1.5 mb", "1.5e6"]);
    assert_parses::<Size>(Size(922), "922B", &["0.9KiB"]);
    assert_parses::<Size>(Size(10_000), "10KB", &["10k", "10 kB"]);
    assert_parse_errors::<Size>(&[
        ("1.5B", "whole number"),
        ("1 kilo", "unknown size unit"),
        ("KiB", "a size"),
    ]);
}

#[test]
fn rate_parses_valid_spellings_and_rejects_invalid_ones() {
    let spellings =
        ["2000", "2k", "2k/s", "120000/min", "2000 msg/s", "2000 per second", "20/10ms", "7.2M/h"];
    assert_parses(Rate(2000.0), "2000/s", &spellings);
    assert!("1/day".parse::<Rate>().unwrap().to_string().parse::<Rate>().is_ok());
    assert_parse_errors::<Rate>(&[
        ("2m/s", "a rate"),
        ("2MB/s", "a rate"),
        ("1/0s", "a rate"),
        ("1e9/s", "out of range"),
        ("1e-9", "out of range"),
    ]);
    assert_parses(ByteRate(1e6), "1MB/s", &["1 mb/s", "8Mbit/s", "8 Mbps", "60MB/min"]);
    assert_parse_errors::<ByteRate>(&[("10Mb/s", "bits or bytes")]);
}

#[test]
fn fraction_parses_valid_spellings_and_rejects_invalid_ones() {
    assert_parses(Fraction(0.05), "5%", &["5 %", "0.05"]);
    assert_parses(Fraction(1.0), "100%", &["1.0"]);
    assert_parse_errors::<Fraction>(&[
        ("5", "add the %"),
        ("1", "add the %"),
        ("101%", "limit of 100%"),
    ]);
}

#[test]
fn threshold_is_compared_in_the_metric_unit() {
    let result =
        SubscriptionResult { rate: 2000.0, longest_stall_ms: 1500.0, ..Default::default() };
    for (rule, verdict) in [
        ("rate >= 2k/s", Verdict::Pass),
        ("rate>120000/min", Verdict::Fail),
        ("longest_stall <= 1.5s", Verdict::Pass),
        ("longest_stall < 1500ms", Verdict::Fail),
        ("missing = 0", Verdict::Pass),
        ("missing == 1", Verdict::Fail),
        ("latency.p99.9 < 1s", Verdict::Inconclusive),
        ("redelivery_share < 1%", Verdict::Inconclusive),
    ] {
        let threshold: Threshold<SubscriptionResult> = rule.parse().unwrap();
        assert_eq!(threshold.evaluate_metric(&result).verdict, verdict, "{rule}");
    }
}

#[test]
fn threshold_requires_known_metric_and_matching_unit() {
    assert_parse_errors::<Threshold<SubscriptionResult>>(&[
        ("latncy.p99 < 5ms", "did you mean `latency.p99`?"),
        ("latency.p99 < 50", "needs a unit"),
        ("latency.p99 < 50/s", "a duration"),
        ("rate > 5ms", "a rate"),
        ("redelivery_share < 0.5", "percentage"),
        ("rate != 5", "invalid threshold"),
        ("rate", "invalid threshold"),
    ]);
}

#[test]
fn every_metric_accepts_a_threshold() {
    fn assert_metrics_parse<Owner: Metrics + Default>() {
        for metric in Owner::METRICS {
            let bound = match metric.unit {
                Unit::Count => "1k",
                Unit::PerSecond => "1/s",
                Unit::Millis | Unit::Seconds => "1s",
                Unit::Bytes => "1MiB",
                Unit::BytesPerSecond => "1MB/s",
                Unit::Percent => "150%",
            };
            let threshold: Threshold<Owner> = format!("{}<{bound}", metric.name).parse().unwrap();
            let result = threshold.evaluate_metric(&Owner::default());
            assert_eq!(result.rule, format!("{} < {bound}", metric.name));
            assert_ne!(result.verdict, Verdict::Fail);
        }
    }
    assert_metrics_parse::<PublisherResult>();
    assert_metrics_parse::<SubscriptionResult>();
    assert_metrics_parse::<TargetUsage>();
}
