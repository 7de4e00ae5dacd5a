//! The conclusion and the table of the trends in a joined result.

use std::collections::HashSet;

use crate::{
    outcome::{Run, StepChange, Trend, TrendPoint, TrendValue, Verdict},
    report::{
        document::{Block, Detail, Line, Style, TableBuilder, build_truncation_notice},
        format::{format_quantity, truncate_name},
        run_groups::LabelFormat,
        statistics::format_change,
    },
};

/// A step needs three results before it and three after it.
const MIN_POINT_COUNT_FOR_STEP: usize = 6;

/// A trend with more than one result.
pub struct LabeledTrend<'a> {
    /// Empty if there is only one trend.
    pub label: String,
    pub trend: &'a Trend,
}

/// Trends with a regression come first.
pub fn select_trends(trends: &[Trend]) -> Vec<LabeledTrend<'_>> {
    let build_identity = |trend: &Trend| Run {
        scenario: trend.scenario.clone(),
        target: trend.target.clone(),
        variant: trend.variant.clone(),
        ..Run::default()
    };
    let identities = Vec::from_iter(trends.iter().map(build_identity));
    let label_format = LabelFormat::from_runs(identities.iter());
    let mut selected = Vec::new();
    for (trend, identity) in trends.iter().zip(&identities) {
        if trend.points.len() > 1 {
            selected.push(LabeledTrend { label: label_format.format_label(identity), trend });
        }
    }
    selected.sort_by_key(|labeled| {
        !labeled.trend.points.iter().flat_map(list_steps).any(|(_, step)| step.is_regression)
    });
    selected
}

/// Subscriptions come first, because their metrics are end to end.
fn list_steps(point: &TrendPoint) -> Vec<(&TrendValue, StepChange)> {
    let mut steps =
        Vec::from_iter(point.values.iter().filter_map(|value| Some((value, value.step?))));
    steps.sort_by_key(|(value, step)| {
        (!step.is_regression, !value.owner.starts_with("subscriptions."))
    });
    steps
}

/// The revision, or else the time.
pub fn format_point_name(point: &TrendPoint) -> String {
    point.revision.as_deref().map_or_else(|| format_time(point), truncate_name)
}

fn format_time(point: &TrendPoint) -> String {
    point.started_at.strftime("%Y-%m-%d %H:%M").to_string()
}

impl LabeledTrend<'_> {
    pub fn prepend_label(&self, text: &str) -> String {
        if self.label.is_empty() { text.to_owned() } else { format!("{}: {text}", self.label) }
    }

    /// One sentence for each result that starts a step change, newest first.
    fn describe_steps(&self) -> Vec<Line> {
        let points = &self.trend.points;
        let mut lines = Vec::new();
        for (index, point) in points.iter().enumerate().rev() {
            let steps = list_steps(point);
            let Some(&(value, step)) = steps.first() else { continue };
            let (style, noun) = if step.is_regression {
                (Style::Warning, "Regression")
            } else {
                (Style::Success, "Improvement")
            };
            let heading = format!(
                "{noun} at result {} of {} ({})",
                index + 1,
                points.len(),
                format_point_name(point)
            );
            let mut text = format!(
                ": {} went from {} to {} ({})",
                value.title(),
                format_quantity(step.before, value.unit),
                format_quantity(step.after, value.unit),
                format_change(step.before, step.after)
            );
            if steps.len() > 1 {
                text += &format!(", one of {} metrics that changed", steps.len());
            }
            lines.push(style.apply_to(self.prepend_label(&heading)) + text + ".");
        }
        lines
    }

    fn describe_absence_of_steps(&self) -> Line {
        let points = &self.trend.points;
        let comparable = points.chunk_by(|left, right| left.plan_digest == right.plan_digest);
        let count_conclusive = |points: &[TrendPoint]| {
            points.iter().filter(|point| point.verdict != Verdict::Inconclusive).count()
        };
        let text = if comparable.map(count_conclusive).max() >= Some(MIN_POINT_COUNT_FOR_STEP) {
            format!("No step change in {} results.", points.len())
        } else {
            format!(
                "{} results; finding a step change requires {MIN_POINT_COUNT_FOR_STEP} with the same settings.",
                points.len()
            )
        };
        self.prepend_label(&text).into()
    }

    /// The newest results, with as many of the tested metrics as fit.
    fn build_table(&self, detail: Detail) -> Vec<Block> {
        let points = &self.trend.points;
        let start_index = points.len().saturating_sub(detail.select_value(12, 100));
        let rows = Vec::from_iter(points.iter().enumerate().skip(start_index));
        let mut table = TableBuilder::new(&rows, rows.len())
            .label_column("result", |(index, _)| (index + 1).to_string())
            .label_column("revision", |(_, point)| {
                truncate_name(point.revision.as_deref().unwrap_or_default())
            })
            .label_column("started (UTC)", |(_, point)| Style::Dim.apply_to(format_time(point)))
            .verdict_column("verdict", |(_, point)| Line::from_verdict(point.verdict));
        let metrics = select_metrics(self.trend);
        let column_count = metrics.len().min(detail.select_value(3, 4));
        for metric in &metrics[..column_count] {
            table = table.number_column(&metric.title(), |(_, point)| {
                point.find_value(metric).map(format_value).unwrap_or_default()
            });
        }
        let table = table.label_column("", |&(index, point)| {
            let has_new_settings = index > 0 && points[index - 1].plan_digest != point.plan_digest;
            match list_steps(point).first() {
                Some((_, step)) if step.is_regression => Style::Warning.apply_to("regression"),
                Some(_) => Style::Success.apply_to("improvement"),
                None if has_new_settings => Style::Dim.apply_to("settings changed"),
                None => Line::default(),
            }
        });
        let mut heading = Style::Strong.apply_to(self.prepend_label("Trend"));
        if start_index > 0 || column_count < metrics.len() {
            heading = heading + Style::Dim.apply_to(" (trend.csv has every result and metric)");
        }
        [vec![Block::Text(heading)], table.build()].concat()
    }
}

fn format_value(value: &TrendValue) -> Line {
    let style = if value.step.is_some() { Style::Strong } else { Style::Plain };
    style.apply_to(format_quantity(value.median, value.unit))
}

/// Returns one value of each tested metric: first those with a step change, and subscriptions
/// before publishers.
pub fn select_metrics(trend: &Trend) -> Vec<&TrendValue> {
    let values = trend.points.iter().rev().flat_map(|point| &point.values);
    let mut values = Vec::from_iter(values.filter(|value| value.is_tested));
    values.sort_by_key(|value| (value.step.is_none(), !value.owner.starts_with("subscriptions.")));
    let mut keys = HashSet::new();
    values.retain(|value| keys.insert(value.key()));
    values
}

pub fn build_conclusion(trends: &[Trend], detail: Detail) -> Vec<Block> {
    let mut lines = Vec::new();
    for trend in select_trends(trends) {
        let steps = trend.describe_steps();
        if steps.is_empty() {
            lines.push(trend.describe_absence_of_steps());
        }
        lines.extend(steps);
    }
    let omitted = lines.split_off(lines.len().min(detail.select_value(8, 20)));
    lines.into_iter().map(Block::Text).chain(build_truncation_notice(omitted.len())).collect()
}

/// Ends with a heading for the tables that follow, which show only the newest results.
pub fn build_tables(trends: &[Trend], detail: Detail) -> Vec<Block> {
    let mut trends = select_trends(trends);
    if trends.is_empty() {
        return Vec::new();
    }
    let omitted = trends.split_off(trends.len().min(detail.select_value(3, 24)));
    let mut blocks = Vec::from_iter(trends.iter().flat_map(|trend| trend.build_table(detail)));
    if !omitted.is_empty() {
        blocks.push(Block::from_dim_text(format!("trend.csv has {} more trends.", omitted.len())));
    }
    blocks.push(Block::Text(Style::Strong.apply_to("Newest results")));
    blocks
}
