//! CSV tables. Except in `capacity.csv` and `trend.csv`, the first four columns identify the run.

use anyhow::Result;
use csv::{QuoteStyle, WriterBuilder};
use indexmap::IndexMap;

use crate::{
    outcome::{
        Capacity, CheckResult, Latency, Metric, Metrics, PublisherPoint, Results, Run,
        SubscriptionPoint, TargetUsage, Trend, Unit,
    },
    report::{format::sanitize_text, verdict_entries::collect_entries},
};

/// A spreadsheet keeps 15 significant digits.
const MAX_SPREADSHEET_INTEGER: u64 = 999_999_999_999_999;

type Row = Vec<String>;

struct CsvTable {
    /// The column names, separated by whitespace.
    header: String,
    rows: Vec<Row>,
}

/// Returns the file name and contents of each table that has at least one row.
pub fn render_files(results: &Results) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let runs = &results.runs[..];
    let tables = [
        ("runs.csv", build_run_table(runs)),
        ("publishers.csv", build_metric_table(runs, "publisher", |run| &run.publishers)),
        ("subscriptions.csv", build_metric_table(runs, "subscription", |run| &run.subscriptions)),
        ("checks.csv", build_check_table(runs)),
        ("timeline.csv", build_timeline_table(runs)),
        ("capacity.csv", build_capacity_table(results.searches())),
        ("trend.csv", build_trend_table(&results.trends)),
    ];
    tables
        .into_iter()
        .filter(|(_, table)| !table.rows.is_empty())
        .map(|(name, table)| Ok((name, table.into_bytes()?)))
        .collect()
}

impl CsvTable {
    /// Prefixes each row from `build_rows` with the columns that identify its run.
    fn from_runs(runs: &[Run], header: &str, build_rows: impl Fn(&Run) -> Vec<Row>) -> Self {
        let mut rows = Vec::new();
        for run in runs {
            let run_cells = [
                format_text(&run.scenario),
                format_text(&run.target),
                format_variant(&run.variant),
                format_text(run.repeat),
            ];
            rows.extend(build_rows(run).into_iter().map(|row| [&run_cells[..], &row].concat()));
        }
        Self { header: format!("scenario target variant repeat {header}"), rows }
    }

    /// Pads short rows with empty cells.
    fn into_bytes(self) -> Result<Vec<u8>> {
        // Quoting prevents a locale whose separator is a semicolon from splitting a text cell.
        let mut writer =
            WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(Vec::new());
        let column_names: Vec<_> = self.header.split_whitespace().collect();
        writer.write_record(&column_names)?;
        for mut row in self.rows {
            row.resize(column_names.len(), String::new());
            writer.write_record(row)?;
        }
        Ok(writer.into_inner()?)
    }
}

/// Prefixes an apostrophe to text that a spreadsheet would evaluate as a formula.
fn format_text(text: impl ToString) -> String {
    let text = sanitize_text(&text.to_string()).into_owned();
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

fn format_variant(variant: &IndexMap<String, String>) -> String {
    let pairs: Vec<_> = variant.iter().map(|(axis, value)| format!("{axis}={value}")).collect();
    format_text(pairs.join(" "))
}

/// Prefixes an apostrophe to a seed that a spreadsheet would round, which it does even if quoted.
fn format_seed(seed: u64) -> String {
    if seed > MAX_SPREADSHEET_INTEGER { format!("'{seed}") } else { seed.to_string() }
}

/// Rounds to three decimals. `None` is an empty cell.
fn format_decimal(value: impl Into<Option<f64>>) -> String {
    value.into().map(|value| ((value * 1000.0).round() / 1000.0).to_string()).unwrap_or_default()
}

fn build_metric_header<Owner: Metrics>() -> String {
    let format_column_name = |metric: &Metric<Owner>| {
        let suffix = match metric.unit {
            Unit::Millis => "_ms",
            Unit::Percent => "_percent",
            Unit::Bytes => "_bytes",
            _ => "",
        };
        format!("{}{suffix} ", metric.name.replace('.', "_"))
    };
    Owner::METRICS.iter().map(format_column_name).collect()
}

fn format_metrics<Owner: Metrics>(owner: &Owner) -> impl Iterator<Item = String> {
    Owner::METRICS.iter().map(|metric| format_decimal((metric.read)(owner)))
}

fn build_metric_table<Owner: Metrics>(
    runs: &[Run],
    name_column: &str,
    get_owners: fn(&Run) -> &IndexMap<String, Owner>,
) -> CsvTable {
    let header = format!("{name_column} {}", build_metric_header::<Owner>());
    CsvTable::from_runs(runs, &header, |run| {
        let build_row =
            |(name, owner)| [format_text(name)].into_iter().chain(format_metrics(owner)).collect();
        get_owners(run).iter().map(build_row).collect()
    })
}

fn build_run_table(runs: &[Run]) -> CsvTable {
    let header = format!(
        "verdict seed seconds harness_cpu_seconds harness_peak_rss_bytes harness_limited {}",
        build_metric_header::<TargetUsage>()
    );
    CsvTable::from_runs(runs, &header, |run| {
        let mut row = vec![
            format_text(run.verdict),
            format_seed(run.seed),
            format_decimal(run.seconds),
            format_decimal(run.harness.cpu_seconds),
            format_text(run.harness.peak_rss_bytes),
            format_text(run.harness.limited),
        ];
        row.extend(run.target_usage.iter().flat_map(format_metrics));
        vec![row]
    })
}

fn build_check_table(runs: &[Run]) -> CsvTable {
    let header = "owner check verdict violations summary checked_count excluded_count exclusions";
    let format_optional = |count: Option<u64>| count.map(format_text).unwrap_or_default();
    CsvTable::from_runs(runs, header, |run| {
        let rows = collect_entries(run).into_iter().map(|entry| {
            let check = entry.check_result();
            vec![
                format_text(entry.owner),
                format_text(entry.name),
                format_text(entry.verdict),
                format_optional(check.map(|check| check.violations)),
                format_text(entry.summary),
                format_optional(check.and_then(|check| check.checked_count)),
                format_optional(check.and_then(|check| check.excluded_count)),
                check.map(format_exclusions).unwrap_or_default(),
            ]
        });
        rows.collect()
    })
}

/// Formats the exclusions as space-separated `REASON=COUNT` pairs.
fn format_exclusions(check: &CheckResult) -> String {
    let pairs = check.exclusions.iter().map(|entry| format!("{}={}", entry.reason, entry.count));
    format_text(pairs.collect::<Vec<_>>().join(" "))
}

fn build_timeline_table(runs: &[Run]) -> CsvTable {
    let header = "role name at seconds messages errors latency_p50_ms latency_p99_ms \
                  latency_max_ms done_p50_ms done_p99_ms done_max_ms done redeliveries \
                  expired_leases dead_lettered backlog outstanding oldest_unacked_ms";
    CsvTable::from_runs(runs, header, |run| {
        let mut rows = Vec::new();
        for (name, publisher) in &run.publishers {
            rows.extend(publisher.timeline.iter().map(|point| build_publisher_row(name, point)));
        }
        for (name, subscription) in &run.subscriptions {
            let points = subscription.timeline.iter();
            rows.extend(points.map(|point| build_subscription_row(name, point)));
        }
        rows
    })
}

/// Formats p50, p99 and the maximum.
fn format_percentiles(latency: &Latency) -> [String; 3] {
    match latency.measured_percentiles() {
        Some(percentiles) => {
            [percentiles.p50, percentiles.p99, percentiles.max].map(format_decimal)
        }
        None => Default::default(),
    }
}

fn build_publisher_row(name: &str, point: &PublisherPoint) -> Row {
    let mut row = vec![format_text("publisher"), format_text(name)];
    row.extend([point.at, point.seconds].map(format_decimal));
    row.extend([point.confirmed, point.errors.values().sum()].map(format_text));
    row.extend(format_percentiles(&point.latency_ms));
    row
}

fn build_subscription_row(name: &str, point: &SubscriptionPoint) -> Row {
    let mut row = vec![format_text("subscription"), format_text(name)];
    row.extend([point.at, point.seconds].map(format_decimal));
    row.extend([point.unique, point.errors.values().sum()].map(format_text));
    row.extend(format_percentiles(&point.latency_ms));
    row.extend(format_percentiles(&point.done_ms));
    row.extend([point.done, point.redeliveries, point.expired_leases].map(format_text));
    row.extend([point.dead_lettered, point.backlog, point.outstanding].map(format_text));
    row.push(format_decimal(point.oldest_unacked_ms));
    row
}

fn build_capacity_table(searches: &[Capacity]) -> CsvTable {
    let header = "asked_rate achieved_rate latency_p50_ms latency_p99_ms confirming broke \
                  value scenario target variant";
    let mut rows = Vec::new();
    for search in searches {
        rows.extend(search.trials.iter().map(|trial| {
            vec![
                format_decimal(trial.requested_rate),
                format_decimal(trial.achieved_rate),
                format_decimal(trial.latency_ms.p50),
                format_decimal(trial.latency_ms.p99),
                format_text(trial.is_confirmation),
                format_text(trial.failure_reason.as_deref().unwrap_or_default()),
                trial.value.map(format_text).unwrap_or_default(),
                format_text(&search.scenario),
                format_text(&search.target),
                format_variant(&search.variant),
            ]
        }));
    }
    CsvTable { header: header.to_owned(), rows }
}

fn build_trend_table(trends: &[Trend]) -> CsvTable {
    let mut rows = Vec::new();
    for trend in trends {
        let variant =
            Vec::from_iter(trend.variant.iter().map(|(axis, value)| format!("{axis}={value}")));
        for (result_number, point) in (1..).zip(&trend.points) {
            let point_cells = [
                format_text(&trend.scenario),
                format_text(&trend.target),
                format_text(variant.join(" ")),
                format_text(result_number),
                format_text(point.started_at),
                format_text(point.revision.as_deref().unwrap_or_default()),
                format_text(point.verdict),
            ];
            if point.values.is_empty() {
                rows.push(point_cells.to_vec());
            }
            for value in &point.values {
                let step = value
                    .step
                    .map(|step| if step.is_regression { "regression" } else { "improvement" });
                let value_cells = [
                    format_text(&value.owner),
                    format_text(&value.metric),
                    format_decimal(value.median),
                    format_decimal(value.min),
                    format_decimal(value.max),
                    format_text(step.unwrap_or_default()),
                ];
                rows.push([&point_cells[..], &value_cells].concat());
            }
        }
    }
    let header = "scenario target variant result started_at revision verdict \
        owner metric median min max step_change";
    CsvTable { header: header.into(), rows }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seed_of_more_than_15_digits_is_text() {
        let runs =
            [999_999_999_999_999, 9_007_199_254_740_991].map(|seed| Run { seed, ..Run::default() });
        let text = String::from_utf8(build_run_table(&runs).into_bytes().unwrap()).unwrap();
        assert!(text.contains(",999999999999999,"), "{text}");
        assert!(text.contains(",\"'9007199254740991\","), "{text}");
    }
}
