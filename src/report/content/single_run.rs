//! The metric tables of one load run.

use super::{checks::build_check_summary, tile::Tile};
use crate::{
    outcome::{
        CountsByName, FaultResult, Latency, Percentiles, PublisherResult, Run, SubscriptionResult,
        Unit, Window,
    },
    report::{
        document::{Block, Detail, Line, Style, TableBuilder, build_truncation_notice},
        format::{
            format_count, format_count_with_noun, format_list, format_millis, format_number,
            format_percent, format_quantity, format_rate, format_seconds, truncate_name,
        },
        run_metrics::{
            LatencyEndEvent, has_work, is_saturated, select_subscriptions, sum_published_rates,
            sum_requested_rates,
        },
        verdict_entries::has_only_expected_failures,
    },
};

const LATENCY_DEFINITION: &str = "Latency is measured from a message's scheduled send time to the \
    publish response, or to its first receipt.";

pub const SATURATION_NOTE: &str =
    "Latency at saturation reflects the allowed queue depth, not the target's speed.";

const MAX_STAGE_COUNT: usize = 8;

/// An ordering key whose maximum latency is below this is never reported as slow.
const MIN_SLOW_KEY_LATENCY_MS: f64 = 500.0;

pub fn build_metrics(run: &Run, detail: Detail) -> Vec<Block> {
    if run.publishers.is_empty() {
        return Vec::new();
    }
    let max_count = detail.select_value(8, 50);
    let publishers: Vec<_> = run.publishers.iter().take(max_count).collect();
    let subscriptions = select_subscriptions(run, max_count);
    let omitted_count =
        run.publishers.len() - publishers.len() + run.subscriptions.len() - subscriptions.len();

    let mut blocks = build_traffic_table(&publishers, &subscriptions, detail);
    blocks.extend(build_truncation_notice(omitted_count));
    blocks.extend(list_latency_notes(run, detail).into_iter().map(Block::from_dim_text));
    blocks.extend(build_counter_table(&publishers, &subscriptions, detail));
    blocks.extend(build_fault_table(&run.faults, max_count));
    if detail == Detail::Brief {
        blocks.extend(build_check_summary(run));
    }
    for (name, subscription) in &subscriptions {
        blocks.extend(format_slow_keys(name, subscription).map(Block::from_text));
    }
    blocks.extend(list_resource_usage(run).map(Block::from_dim_text));
    blocks
}

pub fn build_tiles(run: &Run) -> Vec<Tile> {
    if run.publishers.is_empty() {
        return Vec::new();
    }
    let requested = match sum_requested_rates(run) {
        Some(requested_rate) => format!("{} requested", format_rate(requested_rate)),
        None => "at saturation".to_owned(),
    };
    let mut tiles = vec![Tile::new("Published", format_rate(sum_published_rates(run)), requested)];
    let end_event = LatencyEndEvent::from_run(run);
    if let Some(latency) =
        end_event.merge_latencies(run.subscriptions.values()).measured_percentiles()
    {
        let suffix = if is_saturated(run) { ", at saturation" } else { "" };
        let caption = format!("until {}{suffix}", end_event.label());
        tiles.push(Tile::new("Median latency", format_millis(latency.p50), &caption));
        tiles.push(Tile::new("p99 latency", format_millis(latency.p99), &caption));
    }
    let missing_count = run.subscriptions.values().map(|result| result.missing).sum();
    let received_count = run.subscriptions.values().map(|result| result.unique).sum();
    let caption = format!("{} received", format_count(received_count));
    let style = if missing_count > 0 && !has_only_expected_failures(run) {
        Style::Failure
    } else {
        Style::Plain
    };
    tiles.push(Tile { style, ..Tile::new("Missing", format_count(missing_count), caption) });
    tiles
}

#[derive(Default)]
struct TrafficRow<'a> {
    owner: Line,
    stage: Line,
    message_count: String,
    requested_rate: String,
    actual_rate: String,
    latency: Option<&'a Latency>,
}

impl TrafficRow<'_> {
    fn format_percentile(&self, select: fn(Percentiles) -> f64) -> String {
        let percentiles = self.latency.and_then(Latency::measured_percentiles);
        percentiles.map(select).map(format_millis).unwrap_or_default()
    }
}

fn build_traffic_table(
    publishers: &[(&String, &PublisherResult)],
    subscriptions: &[(&String, &SubscriptionResult)],
    detail: Detail,
) -> Vec<Block> {
    let mut rows = Vec::new();
    for (name, publisher) in publishers {
        rows.extend(build_publisher_rows(name, publisher, detail));
    }
    for (name, subscription) in subscriptions {
        rows.extend(build_subscription_rows(name, subscription));
    }
    TableBuilder::new(&rows, rows.len())
        .label_column("", |row| row.owner.clone())
        .label_column("", |row| row.stage.clone())
        .number_column("messages", |row| &row.message_count)
        .number_column("requested", |row| &row.requested_rate)
        .number_column("rate", |row| &row.actual_rate)
        .number_column("p50", |row| row.format_percentile(|latency| latency.p50))
        .number_column("p99", |row| row.format_percentile(|latency| latency.p99))
        .number_column("p99.9", |row| row.format_percentile(|latency| latency.p999))
        .number_column("max", |row| row.format_percentile(|latency| latency.max))
        .build()
}

fn build_publisher_rows<'a>(
    name: &str,
    publisher: &'a PublisherResult,
    detail: Detail,
) -> Vec<TrafficRow<'a>> {
    let mut rows = vec![TrafficRow {
        owner: Style::Strong.apply_to(truncate_name(name)),
        stage: "publish".into(),
        message_count: format_count(publisher.confirmed),
        requested_rate: publisher.requested_rate.map_or("max".to_owned(), format_rate),
        actual_rate: format_rate(publisher.rate),
        latency: Some(&publisher.latency_ms),
    }];
    if detail == Detail::Full {
        let stages =
            [("send lag", &publisher.send_lag_ms), ("service time", &publisher.service_ms)];
        rows.extend(stages.map(|(stage, latency)| TrafficRow {
            stage: Style::Dim.apply_to(stage),
            latency: Some(latency),
            ..TrafficRow::default()
        }));
    }
    rows.extend(publisher.stages.iter().take(MAX_STAGE_COUNT).map(|(name, stage)| TrafficRow {
        stage: format_stage_label(name),
        message_count: format_count(stage.confirmed),
        requested_rate: stage.requested_rate.map(format_rate).unwrap_or_default(),
        actual_rate: format_rate(stage.rate),
        latency: Some(&stage.latency_ms),
        ..TrafficRow::default()
    }));
    rows
}

fn format_stage_label(name: &str) -> Line {
    format!("during {}", truncate_name(name)).into()
}

fn build_subscription_rows<'a>(
    name: &str,
    subscription: &'a SubscriptionResult,
) -> Vec<TrafficRow<'a>> {
    let mut rows = vec![TrafficRow {
        owner: Style::Strong.apply_to(truncate_name(name)),
        stage: Line::from(&subscription.consumer.delivery),
        message_count: format_count(subscription.unique),
        actual_rate: format_rate(subscription.rate),
        latency: Some(&subscription.latency_ms),
        ..TrafficRow::default()
    }];
    if has_work(subscription) {
        rows.push(TrafficRow {
            stage: "until handled".into(),
            actual_rate: format_rate(subscription.done_rate),
            latency: Some(&subscription.done_ms),
            ..TrafficRow::default()
        });
    }
    for (name, stage) in subscription.stages.iter().take(MAX_STAGE_COUNT) {
        let is_handled = has_work(subscription);
        rows.push(TrafficRow {
            stage: format_stage_label(name),
            message_count: format_count(stage.unique),
            actual_rate: format_rate(if is_handled { stage.done_rate } else { stage.rate }),
            latency: Some(if is_handled { &stage.done_ms } else { &stage.latency_ms }),
            ..TrafficRow::default()
        });
    }
    rows
}

fn list_latency_notes(run: &Run, detail: Detail) -> Vec<String> {
    let mut notes = Vec::new();
    if detail == Detail::Full {
        notes.push(LATENCY_DEFINITION.to_owned());
    }
    if is_saturated(run) {
        notes.push(SATURATION_NOTE.to_owned());
    }
    let stage_counts = run.subscriptions.values().map(|subscription| subscription.stages.len());
    let publisher_stage_counts = run.publishers.values().map(|publisher| publisher.stages.len());
    if let Some(count) = stage_counts.chain(publisher_stage_counts).max()
        && count > MAX_STAGE_COUNT
    {
        notes.push(format!("The table shows the first {MAX_STAGE_COUNT} of {count} stages."));
    }
    if run.subscriptions.values().any(|result| has_work(result) && !result.stages.is_empty()) {
        notes.push("With work, the row of a stage is measured until handled.".to_owned());
    }
    if let Some(sharding) = &run.sharding {
        notes.push(format!(
            "This result covers {} of {}. Latency is measured only for messages that one shard \
             both sent and received, so clock skew has no effect.",
            sharding.present.len(),
            format_count_with_noun(sharding.count.into(), "shard")
        ));
    }
    notes
}

fn build_counter_table(
    publishers: &[(&String, &PublisherResult)],
    subscriptions: &[(&String, &SubscriptionResult)],
    detail: Detail,
) -> Vec<Block> {
    let mut rows = Vec::new();
    for (name, publisher) in publishers {
        rows.push((name, list_publisher_counters(publisher)));
    }
    for (name, subscription) in subscriptions {
        rows.push((name, list_subscription_counters(subscription, detail)));
    }
    rows.retain(|(_, counters)| !counters.is_empty());
    TableBuilder::new(&rows, rows.len())
        .label_column("", |(name, _)| truncate_name(name))
        .text_column("", |(_, counters)| counters.join(", "))
        .build()
}

/// Formats each nonzero count with its label, for example `3 rejected`.
fn format_nonzero_counts(counts: &[(u64, &str)]) -> Vec<String> {
    let nonzero = counts.iter().filter(|(count, _)| *count > 0);
    nonzero.map(|(count, label)| format!("{} {label}", format_count(*count))).collect()
}

/// For example `errors UNAVAILABLE ×3`. Returns `None` if `counts` is empty.
fn format_status_counts(label: &str, counts: &CountsByName) -> Option<String> {
    let parts = counts.iter().map(|(status, count)| format!("{status} ×{}", format_count(*count)));
    (!counts.is_empty()).then(|| format!("{label} {}", format_list(parts, 6)))
}

fn list_publisher_counters(publisher: &PublisherResult) -> Vec<String> {
    let mut counters = format_nonzero_counts(&[
        (publisher.unsent, "never sent"),
        (publisher.rejected, "rejected"),
        (publisher.unknown, "with unknown outcome"),
        (publisher.retries, "retried"),
    ]);
    counters.extend(format_status_counts("errors", &publisher.errors));
    counters
}

fn list_subscription_counters(subscription: &SubscriptionResult, detail: Detail) -> Vec<String> {
    let mut counters = format_nonzero_counts(&[
        (subscription.missing, "missing"),
        (subscription.dead_lettered, "dead-lettered"),
        (subscription.redeliveries, "redelivered"),
        (subscription.publish_copies, "duplicated by a publish retry"),
        (subscription.nacks, "nacked"),
    ]);
    for (count, noun) in
        [(subscription.expired_leases, "expired lease"), (subscription.reconnects, "reconnect")]
    {
        if count > 0 {
            counters.push(format_count_with_noun(count, noun));
        }
    }
    counters.extend(format_status_counts("errors", &subscription.errors));
    if subscription.push_responses.len() > 1 {
        counters.extend(format_status_counts("push responses", &subscription.push_responses));
    }
    if has_work(subscription) {
        counters.push(format!("up to {} in progress", format_count(subscription.peak_in_progress)));
    }
    if let Some(utilization) = subscription.handler_utilization {
        counters.push(format!("handlers busy {}", format_percent(utilization)));
    }
    if let Some(recovery_ms) = subscription.backlog_recovery_ms
        && recovery_ms > 0.0
    {
        counters.push(format!("backlog cleared in {}", format_millis(recovery_ms)));
    }
    if let Some(percentages) = format_client_percentages(subscription) {
        counters.push(format!("deliveries per client {percentages}"));
    }
    if detail == Detail::Full {
        counters.push(format!("up to {} outstanding", format_count(subscription.peak_outstanding)));
        counters.push(format!("peak backlog {}", format_count(subscription.peak_backlog)));
        counters.push(format!("oldest unacked {}", format_millis(subscription.oldest_unacked_ms)));
    }
    counters
}

/// Formats each client's percentage of the deliveries, or the range for more than four clients.
pub fn format_client_percentages(subscription: &SubscriptionResult) -> Option<String> {
    let counts = &subscription.deliveries_by_client;
    let total = counts.iter().map(|count| *count as f64).sum::<f64>().max(1.0);
    let format_part = |count: &u64| format!("{:.0}", 100.0 * *count as f64 / total);
    match counts.len() {
        0 | 1 => None,
        2..=4 => Some(counts.iter().map(format_part).collect::<Vec<_>>().join("/") + "%"),
        _ => Some(format!(
            "{} to {}%",
            format_part(counts.iter().min()?),
            format_part(counts.iter().max()?)
        )),
    }
}

fn build_fault_table(faults: &[FaultResult], max_row_count: usize) -> Vec<Block> {
    TableBuilder::new(faults, max_row_count)
        .label_column("fault", |fault| &fault.fault)
        .label_column("on", |fault| {
            truncate_name(fault.owner.split_once('.').map_or(&fault.owner, |(_, owner)| owner))
        })
        .number_column("fired", |fault| match fault.fired_count {
            0 => Style::Warning.apply_to("never"),
            count => format_count(count).into(),
        })
        .number_column("recovery", |fault| fault.recovery_ms.map(format_millis).unwrap_or_default())
        .text_column("active", |fault| match &fault.windows[..] {
            [] if fault.fired_count == 0 => String::new(),
            [] => "entire run".to_owned(),
            windows => format_list(windows.iter().map(format_window), 2),
        })
        .build()
}

fn format_window(window: &Window) -> String {
    if window.to > window.from {
        format!("{} to {}", format_number(window.from), format_seconds(window.to))
    } else {
        format!("at {}", format_seconds(window.from))
    }
}

/// Lists the ordering keys with outlier latencies. Returns `None` if a stall or redeliveries
/// delayed all keys equally.
fn format_slow_keys(name: &str, subscription: &SubscriptionResult) -> Option<String> {
    let max_ms = subscription.slowest_keys.first()?.worst_done_ms;
    let median_ms = subscription.done_ms.percentiles.p50;
    let slow_keys: Vec<_> = subscription
        .slowest_keys
        .iter()
        .filter(|key| key.worst_done_ms >= MIN_SLOW_KEY_LATENCY_MS.max(max_ms / 4.0))
        .map(|key| format!("{} ({})", truncate_name(&key.key), format_millis(key.worst_done_ms)))
        .collect();
    let has_fast_keys = slow_keys.len() < subscription.slowest_keys.len();
    let is_unexplained_outlier = max_ms > 10.0 * median_ms
        && max_ms > 2.0 * subscription.longest_stall_ms
        && subscription.redeliveries == 0;
    if slow_keys.is_empty() || !(has_fast_keys || is_unexplained_outlier) {
        return None;
    }
    Some(format!(
        "Slow ordering keys on {name}: {}; the median latency is {}.",
        format_list(slow_keys, 5),
        format_millis(median_ms)
    ))
}

/// Formats the CPU and memory usage of a launched target and of the harness.
fn list_resource_usage(run: &Run) -> impl Iterator<Item = String> {
    let format_memory = |bytes: u64| format_quantity(bytes as f64, Unit::Bytes);
    let target = run.target_usage.as_ref().map(|usage| {
        let idle =
            usage.idle_cpu_percent.map(|idle| format!(" ({}% when idle)", format_number(idle)));
        format!(
            "Target: {}% of a core{}, {}.",
            format_number(usage.cpu_percent),
            idle.unwrap_or_default(),
            format_memory(usage.peak_rss_bytes)
        )
    });
    let harness = format!(
        "Harness: {} messages per CPU-second ({} of CPU, {}).",
        format_number(run.harness.messages_per_cpu_second),
        format_quantity(run.harness.cpu_seconds, Unit::Seconds),
        format_memory(run.harness.peak_rss_bytes),
    );
    target.into_iter().chain([harness])
}
