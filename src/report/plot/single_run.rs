//! The charts of one load run. A publisher or subscription has the same color in all of them.

use std::collections::BTreeMap;

use super::{
    axis::Scale,
    bands::build_bands,
    chart::{AxisSpec, COLOR_COUNT, Chart, Point, Series, Stroke, compute_percentile_curve},
    threshold_lines::{LatencyThreshold, list_latency_thresholds},
};
use crate::{
    outcome::{
        Percentiles, PublisherResult, Run, SubscriptionPoint, SubscriptionResult, UsagePoint,
    },
    report::{
        run_metrics::{LatencyEndEvent, has_work, is_saturated, select_subscriptions},
        thresholds::ThresholdOwner,
    },
};

const MAX_SUBSCRIPTION_COUNT: usize = 5;

/// A backlog chart is logarithmic if the peaks of its series differ by more than this factor.
const MAX_LINEAR_PEAK_RATIO: f64 = 20.0;

/// The last interval of a run can be too short for a meaningful rate.
const MIN_RATE_INTERVAL_SECONDS: f64 = 0.05;

pub fn build_charts(run: &Run) -> Vec<Chart> {
    let builder = SeriesBuilder {
        run,
        subscriptions: select_subscriptions(run, MAX_SUBSCRIPTION_COUNT),
        end_event: LatencyEndEvent::from_run(run),
    };
    let build_time_chart = |file_stem, title: &str, y_axis, series| {
        Chart::from_series(file_stem, title, (AxisSpec::TIME, y_axis), series, build_bands(run))
    };
    let load_suffix = if is_saturated(run) { ", at saturation" } else { "" };
    let backlog_series =
        builder.build_time_series("", Stroke::Solid, |point| Some(point.backlog as f64));
    let charts_with_publishers = [
        Chart::from_series(
            "latency",
            &format!("Latency by percentile{load_suffix}"),
            (AxisSpec::PERCENTILE, AxisSpec::LATENCY),
            builder.build_percentile_series(),
            Vec::new(),
        ),
        build_time_chart(
            "throughput",
            "Throughput",
            AxisSpec::RATE,
            builder.build_throughput_series(),
        )
        .map(|chart| chart.with_spikes_clipped(find_peak_publish_rate(run))),
    ];
    let subscription_charts = [
        build_time_chart(
            "latency-over-time",
            &format!("Latency until {}{load_suffix}", builder.end_event.label()),
            AxisSpec::LATENCY,
            builder.build_latency_series(),
        ),
        build_time_chart(
            "backlog",
            "Backlog",
            select_backlog_axis(&backlog_series),
            backlog_series,
        ),
        build_time_chart(
            "oldest-unacked",
            "Age of the oldest unacked message",
            AxisSpec::AGE,
            builder.build_time_series("", Stroke::Solid, |point| Some(point.oldest_unacked_ms)),
        ),
    ];
    let run_charts = [
        build_time_chart(
            "setbacks",
            "Redeliveries and errors",
            AxisSpec::new_linear("per second"),
            build_error_series(run),
        ),
        build_time_chart(
            "target-cpu",
            "Target CPU usage",
            AxisSpec::new_linear("% of one core"),
            build_usage_series(run, |point| point.cpu_percent),
        ),
        build_time_chart(
            "target-memory",
            "Target memory usage",
            AxisSpec::new_linear("MiB resident"),
            build_usage_series(run, |point| point.rss_bytes as f64 / f64::from(1 << 20)),
        ),
    ];
    let charts_with_publishers = (charts_with_publishers.into_iter().flatten())
        .map(|chart| chart.with_notes(builder.describe_omitted_publishers()));
    charts_with_publishers
        .chain(subscription_charts.into_iter().flatten())
        .map(|chart| chart.with_notes(builder.describe_omitted_subscriptions()))
        .chain(run_charts.into_iter().flatten())
        .collect()
}

/// Returns the highest total publish rate of any interval. A subscription exceeds it only while it
/// catches up.
fn find_peak_publish_rate(run: &Run) -> f64 {
    let rates = sum_by_time(run.publishers.values().flat_map(compute_publish_rates));
    rates.map(|(_, rate)| rate).fold(0.0, f64::max)
}

fn compute_publish_rates(publisher: &PublisherResult) -> Vec<Point> {
    let timeline = publisher.timeline.iter();
    timeline
        .filter_map(|point| Some((point.at, compute_rate(point.confirmed, point.seconds)?)))
        .collect()
}

/// Selects a logarithmic axis if a linear one would flatten some series.
pub fn select_backlog_axis(series: &[Series]) -> AxisSpec {
    let peaks = series.iter().map(|series| series.max_value().max(1.0));
    let highest_peak = peaks.clone().fold(0.0, f64::max);
    if peaks.into_iter().any(|peak| highest_peak > MAX_LINEAR_PEAK_RATIO * peak) {
        AxisSpec { scale: Scale::LogCount, label: "unacked (log scale)" }
    } else {
        AxisSpec::new_linear("unacked messages")
    }
}

/// Builds series for the publishers and subscriptions that fit in the palette.
struct SeriesBuilder<'a> {
    run: &'a Run,
    subscriptions: Vec<(&'a String, &'a SubscriptionResult)>,
    end_event: LatencyEndEvent,
}

impl SeriesBuilder<'_> {
    fn max_publisher_count(&self) -> usize {
        COLOR_COUNT - self.subscriptions.len()
    }

    fn describe_omitted_subscriptions(&self) -> Option<String> {
        let total_count = self.run.subscriptions.len();
        (total_count > MAX_SUBSCRIPTION_COUNT)
            .then(|| format!("The worst {MAX_SUBSCRIPTION_COUNT} of {total_count} subscriptions."))
    }

    fn describe_omitted_publishers(&self) -> Option<String> {
        let shown_count = self.max_publisher_count();
        let total_count = self.run.publishers.len();
        (total_count > shown_count)
            .then(|| format!("The first {shown_count} of {total_count} publishers."))
    }

    /// Lists the latency thresholds of the plotted owners, each with its owner's color index.
    fn list_thresholds(&self) -> Vec<(LatencyThreshold<'_>, usize)> {
        let find_color_index = |owner| match owner {
            ThresholdOwner::Subscription(name) => {
                self.subscriptions.iter().position(|(plotted, _)| *plotted == name)
            }
            ThresholdOwner::Publisher(name) => {
                let index = self.run.publishers.get_index_of(name)?;
                (index < self.max_publisher_count()).then(|| COLOR_COUNT - 1 - index)
            }
            ThresholdOwner::Target => None,
        };
        let thresholds = list_latency_thresholds(self.run).into_iter();
        thresholds
            .filter_map(|threshold| Some((threshold, find_color_index(threshold.owner())?)))
            .collect()
    }

    /// Builds one dashed series per publisher. Publishers take colors from the end of the palette.
    fn build_publisher_series(
        &self,
        compute_points: fn(&PublisherResult) -> Vec<Point>,
    ) -> impl Iterator<Item = Series> {
        let publishers = self.run.publishers.iter().take(self.max_publisher_count());
        publishers.zip((0..COLOR_COUNT).rev()).map(move |((name, publisher), color_index)| {
            let label = format!("{name} published");
            Series::new(label, color_index, Stroke::Dashed, compute_points(publisher))
        })
    }

    /// Builds one time series per subscription.
    fn build_time_series(
        &self,
        label_suffix: &str,
        stroke: Stroke,
        read_value: impl Fn(&SubscriptionPoint) -> Option<f64>,
    ) -> Vec<Series> {
        let subscriptions = self.subscriptions.iter().enumerate();
        let series = subscriptions.map(|(color_index, (name, subscription))| {
            let timeline = subscription.timeline.iter();
            let points = timeline.filter_map(|point| Some((point.at, read_value(point)?)));
            Series::new(format!("{name} {label_suffix}").trim_end(), color_index, stroke, points)
        });
        series.collect()
    }

    fn build_percentile_series(&self) -> Vec<Series> {
        let mut series = Vec::new();
        for (color_index, (name, subscription)) in self.subscriptions.iter().enumerate() {
            let mut add_series = |end_event: LatencyEndEvent, stroke| {
                let label = format!("{name} {}", end_event.label());
                let points = compute_percentile_curve(end_event.select_latency(subscription));
                series.push(Series::new(label, color_index, stroke, points));
            };
            if has_work(subscription) {
                add_series(LatencyEndEvent::Handled, Stroke::Solid);
                add_series(LatencyEndEvent::Received, Stroke::Dashed);
            } else {
                add_series(LatencyEndEvent::Received, Stroke::Solid);
            }
        }
        series.extend(
            self.build_publisher_series(|publisher| {
                compute_percentile_curve(&publisher.latency_ms)
            }),
        );
        for (threshold, color_index) in self.list_thresholds() {
            series.extend(threshold.to_percentile_series(color_index));
        }
        series
    }

    fn build_throughput_series(&self) -> Vec<Series> {
        let mut series = self.build_time_series(self.end_event.label(), Stroke::Solid, |point| {
            compute_delivery_rate(point, self.end_event)
        });
        series.extend(self.build_publisher_series(compute_publish_rates));
        series
    }

    fn build_latency_series(&self) -> Vec<Series> {
        let build_series = |label, stroke, select: fn(Percentiles) -> f64| {
            self.build_time_series(label, stroke, |point| {
                // NaN leaves a gap for an interval with no samples.
                Some(
                    self.end_event
                        .select_interval_latency(point)
                        .measured_percentiles()
                        .map_or(f64::NAN, select),
                )
            })
        };
        let mut series = build_series("p99", Stroke::Solid, |latency| latency.p99);
        series.extend(build_series("p50", Stroke::Dashed, |latency| latency.p50));
        for (threshold, color_index) in self.list_thresholds() {
            if threshold.applies_to(self.end_event) {
                series.extend(threshold.to_time_series(color_index));
            }
        }
        series
    }
}

pub fn compute_delivery_rate(point: &SubscriptionPoint, end_event: LatencyEndEvent) -> Option<f64> {
    compute_rate(end_event.select_interval_count(point), point.seconds)
}

fn compute_rate(count: u64, seconds: f64) -> Option<f64> {
    (seconds >= MIN_RATE_INTERVAL_SECONDS).then(|| count as f64 / seconds)
}

/// Sums the values of points whose times are equal to the millisecond.
pub fn sum_by_time(points: impl IntoIterator<Item = Point>) -> impl Iterator<Item = Point> {
    let mut sums = BTreeMap::<u64, f64>::new();
    for (seconds, value) in points {
        *sums.entry((seconds * 1000.0).round() as u64).or_default() += value;
    }
    sums.into_iter().map(|(millis, sum)| (millis as f64 / 1000.0, sum))
}

/// Builds the total rate of each kind of error or redelivery that occurred at least once.
fn build_error_series(run: &Run) -> Vec<Series> {
    let compute_subscription_rates = |read_count: fn(&SubscriptionPoint) -> u64| -> Vec<Point> {
        run.subscriptions
            .values()
            .flat_map(|subscription| &subscription.timeline)
            .filter_map(|point| Some((point.at, compute_rate(read_count(point), point.seconds)?)))
            .collect()
    };
    let publish_error_rates = run
        .publishers
        .values()
        .flat_map(|publisher| &publisher.timeline)
        .filter_map(|point| {
            Some((point.at, compute_rate(point.errors.values().sum(), point.seconds)?))
        })
        .collect();
    let rates_by_label = [
        ("redeliveries", compute_subscription_rates(|point| point.redeliveries)),
        ("consumer errors", compute_subscription_rates(|point| point.errors.values().sum())),
        ("dead letters", compute_subscription_rates(|point| point.dead_lettered)),
        ("expired leases", compute_subscription_rates(|point| point.expired_leases)),
        ("publish errors", publish_error_rates),
    ];
    let series = rates_by_label.into_iter().enumerate().map(|(color_index, (label, rates))| {
        Series::new(label, color_index, Stroke::Solid, sum_by_time(rates))
    });
    series.filter(|series| series.points().any(|(_, value)| value > 0.0)).collect()
}

fn build_usage_series(run: &Run, read_value: fn(&UsagePoint) -> f64) -> Vec<Series> {
    let timeline = run.target_usage.iter().flat_map(|usage| &usage.timeline);
    let points = timeline.map(|point| (point.at, read_value(point)));
    vec![Series::new(&run.target, 0, Stroke::Solid, points)]
}
