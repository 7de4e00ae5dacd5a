//! Latencies in HdrHistogram's two text formats: percentile distribution and interval log.

use std::{
    fmt::Write,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::Result;
use hdrhistogram::{
    Histogram,
    serialization::{V2DeflateSerializer, interval_log::IntervalLogWriterBuilder},
};

use crate::{
    outcome::{Latency, Run},
    report::{
        format::to_slug,
        run_metrics::{LatencyEndEvent, has_work, select_subscriptions},
    },
};

/// Maximum number of publishers, and of subscriptions, that are exported for one run.
const MAX_OWNER_COUNT: usize = 20;

struct Interval<'a> {
    end_seconds: f64,
    length_seconds: f64,
    latency: &'a Latency,
}

/// Returns the name and contents of each file.
pub fn render_files(run: &Run) -> Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    let mut add_files = |name: String, latency: &Latency, intervals: Vec<Interval>| -> Result<()> {
        if let Some(histogram) = latency.decode_histogram() {
            let stem = to_slug(&name);
            files.push((format!("{stem}.hgrm"), render_distribution(&histogram)?.into_bytes()));
            files.push((format!("{stem}.hlog"), render_interval_log(run, &intervals)?));
        }
        Ok(())
    };
    // `number` keeps the file names unique when two names have the same slug.
    for (number, (name, publisher)) in (1..).zip(&run.publishers).take(MAX_OWNER_COUNT) {
        let intervals = publisher.timeline.iter().map(|point| Interval {
            end_seconds: point.at,
            length_seconds: point.seconds,
            latency: &point.latency_ms,
        });
        add_files(
            format!("published {number} {name}"),
            &publisher.latency_ms,
            intervals.collect(),
        )?;
    }
    for (number, (name, subscription)) in (1..).zip(select_subscriptions(run, MAX_OWNER_COUNT)) {
        let handled = has_work(subscription).then_some(LatencyEndEvent::Handled);
        for end_event in [LatencyEndEvent::Received].into_iter().chain(handled) {
            let intervals = subscription.timeline.iter().map(|point| Interval {
                end_seconds: point.at,
                length_seconds: point.seconds,
                latency: end_event.select_interval_latency(point),
            });
            let name = format!("{} {number} {name}", end_event.label());
            add_files(name, end_event.select_latency(subscription), intervals.collect())?;
        }
    }
    Ok(files)
}

/// Renders the percentile distribution in milliseconds.
fn render_distribution(micros: &Histogram<u64>) -> Result<String> {
    let mut text = format!(
        "{:>12} {:>14} {:>10} {:>14}\n\n",
        "Value", "Percentile", "TotalCount", "1/(1-Percentile)"
    );
    let mut total_count = 0;
    for step in micros.iter_quantiles(5) {
        total_count += step.count_since_last_iteration();
        let millis = step.value_iterated_to() as f64 / 1000.0;
        let quantile = step.quantile_iterated_to();
        write!(text, "{millis:12.3} {quantile:2.12} {total_count:10}")?;
        if quantile < 1.0 {
            write!(text, " {:14.2}", 1.0 / (1.0 - quantile))?;
        }
        text.push('\n');
    }
    let [mean, deviation, max] =
        [micros.mean(), micros.stdev(), micros.max() as f64].map(|value| value / 1000.0);
    writeln!(text, "#[Mean    = {mean:12.3}, StdDeviation   = {deviation:12.3}]")?;
    writeln!(text, "#[Max     = {max:12.3}, Total count    = {total_count:12}]")?;
    Ok(text)
}

/// Renders the interval log in nanoseconds, the default unit of HdrHistogram's tools.
fn render_interval_log(run: &Run, intervals: &[Interval]) -> Result<Vec<u8>> {
    let mut log = Vec::new();
    let mut serializer = V2DeflateSerializer::new();
    // Setup and `--start-at` delay the timelines relative to `started_at`.
    let started_at = run.publishing_started_at.unwrap_or(run.started_at);
    let start_time = UNIX_EPOCH + started_at.as_duration().unsigned_abs();
    let mut writer = IntervalLogWriterBuilder::new()
        .add_comment("[Histogram log format version 1.3]")
        .with_start_time(start_time)
        .with_base_time(start_time)
        .with_max_value_divisor(1e6)
        .begin_log_with(&mut log, &mut serializer)?;
    let to_duration = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or_default();
    let mut nanos = Histogram::<u64>::new(3)?;
    for interval in intervals {
        nanos.reset();
        for bucket in interval.latency.decode_histogram().iter().flat_map(Histogram::iter_recorded)
        {
            nanos.record_n(
                bucket.value_iterated_to().saturating_mul(1000),
                bucket.count_at_value(),
            )?;
        }
        let start = to_duration(interval.end_seconds - interval.length_seconds);
        writer.write_histogram(&nanos, start, to_duration(interval.length_seconds), None)?;
    }
    Ok(log)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_log_starts_when_publishing_started() {
        let run = Run {
            started_at: jiff::Timestamp::from_second(1000).unwrap(),
            publishing_started_at: jiff::Timestamp::from_second(1060).ok(),
            ..Run::default()
        };
        let log = String::from_utf8(render_interval_log(&run, &[]).unwrap()).unwrap();
        assert!(log.contains("StartTime: 1060.000") && log.contains("BaseTime: 1060.000"), "{log}");
    }
}
