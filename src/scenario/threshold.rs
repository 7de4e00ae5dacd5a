//! A bound on one metric of a result, such as `latency.p99 < 50ms` or
//! `done.p99 < 500ms during peak`.

use std::{fmt, str::FromStr};

use super::{
    suggestions::{format_choices, quote_text},
    units::{self, ByteRate, Rate, Size, Time, impl_scalar_traits},
};
use crate::outcome::{Metric, Metrics, ThresholdResult, Unit, Verdict};

const STAGE_KEYWORD: &str = "during";

pub struct Threshold<Owner: 'static> {
    /// The source text, with normalized spacing.
    rule: String,
    metric: &'static Metric<Owner>,
    comparison: Comparison,
    /// In the metric's unit.
    bound: f64,
    stage: Option<String>,
}

#[derive(Debug, Clone, Copy)]
enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    GreaterOrEqual,
    Greater,
}

impl<Owner: Metrics> Threshold<Owner> {
    /// The name that follows `during`.
    pub fn stage(&self) -> Option<&str> {
        self.stage.as_deref()
    }

    /// The verdict is inconclusive if the metric has no samples.
    pub fn evaluate_metric(&self, owner: &Owner) -> ThresholdResult {
        let read_metric = self.metric.read;
        self.evaluate_value(match &self.stage {
            Some(name) => owner.select_stage(name).and_then(|stage| read_metric(&stage)),
            None => read_metric(owner),
        })
    }

    /// The inconclusive result for an owner that could not be measured.
    pub fn build_unmeasured_result(&self) -> ThresholdResult {
        self.evaluate_value(None)
    }

    fn evaluate_value(&self, actual: Option<f64>) -> ThresholdResult {
        let actual = actual.filter(|actual| actual.is_finite());
        let verdict = match actual {
            None => Verdict::Inconclusive,
            Some(actual) if self.is_satisfied_by(actual) => Verdict::Pass,
            Some(_) => Verdict::Fail,
        };
        ThresholdResult {
            rule: self.rule.clone(),
            metric: self.metric.name.into(),
            bound: self.bound,
            actual,
            verdict,
        }
    }

    fn is_satisfied_by(&self, actual: f64) -> bool {
        match self.comparison {
            Comparison::Less => actual < self.bound,
            Comparison::LessOrEqual => actual <= self.bound,
            Comparison::Equal => actual == self.bound,
            Comparison::GreaterOrEqual => actual >= self.bound,
            Comparison::Greater => actual > self.bound,
        }
    }
}

impl<Owner: Metrics> FromStr for Threshold<Owner> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_operator = |character| matches!(character, '<' | '=' | '>' | '!' | '≤' | '≥');
        let (name, condition) = text.split_at(text.find(is_operator).unwrap_or(text.len()));
        let bound = condition.trim_start_matches(is_operator);
        let operator = &condition[..condition.len() - bound.len()];
        let comparison = match operator {
            "<" => Comparison::Less,
            "<=" | "≤" => Comparison::LessOrEqual,
            "=" | "==" => Comparison::Equal,
            ">=" | "≥" => Comparison::GreaterOrEqual,
            ">" => Comparison::Greater,
            _ => {
                return Err(format!(
                    "invalid threshold {}; expected a metric, one of <, <=, =, >= and >, and a \
                     value, as in `latency.p99 < 50ms`",
                    quote_text(text)
                ));
            }
        };
        let name = name.trim();
        let (bound, stage) = split_stage(bound)?;
        let metric = find_metric(name)?;
        let mut rule = format!("{name} {operator} {bound}");
        if let Some(stage) = stage {
            validate_stage_metric(metric)?;
            rule += &format!(" {STAGE_KEYWORD} {stage}");
        }
        Ok(Self {
            rule,
            stage: stage.map(str::to_owned),
            metric,
            comparison,
            bound: parse_bound(bound, metric.unit)
                .map_err(|error| format!("invalid bound for `{name}`: {error}"))?,
        })
    }
}

/// Splits `500ms during peak` into the bound and the stage.
fn split_stage(text: &str) -> Result<(&str, Option<&str>), String> {
    let Some(index) = text.to_ascii_lowercase().find(STAGE_KEYWORD) else {
        return Ok((text.trim(), None));
    };
    let stage = text[index + STAGE_KEYWORD.len()..].trim();
    if stage.is_empty() {
        return Err("`during` must be followed by the `name` of a stage".into());
    }
    Ok((text[..index].trim(), Some(stage)))
}

fn validate_stage_metric<Owner: Metrics>(metric: &Metric<Owner>) -> Result<(), String> {
    let names = Owner::STAGE_METRIC_NAMES;
    let base_name = metric.name.split_once('.').map_or(metric.name, |(base_name, _)| base_name);
    if names.contains(&base_name) {
        return Ok(());
    }
    let alternatives = match names {
        [] => String::new(),
        _ => format!("; a stage has {}", names.join(", ")),
    };
    Err(format!("`during` does not apply to `{}`{alternatives}", metric.name))
}

fn find_metric<Owner: Metrics>(name: &str) -> Result<&'static Metric<Owner>, String> {
    let normalized_name = name.to_lowercase().replace("p99.9", "p999");
    // `result.json` has the same names with a unit, as in `backlog_recovery_ms`.
    let normalized_name = normalized_name.strip_suffix("_ms").unwrap_or(&normalized_name);
    Owner::find_metric(normalized_name).ok_or_else(|| {
        let names: Vec<_> = Owner::METRICS.iter().map(|metric| metric.name).collect();
        let latency_name = format!("latency.{name}");
        let intended_name = if names.contains(&&*latency_name) { &latency_name } else { name };
        format!("unknown metric {}{}", quote_text(name), format_choices(intended_name, &names))
    })
}

fn parse_bound(text: &str, unit: Unit) -> Result<f64, String> {
    let parse_nanos = || text.parse().map(|duration: Time| duration.0.as_nanos() as f64);
    match unit {
        Unit::Count => units::parse_integer(text).map(|count| count as f64),
        Unit::PerSecond => text.parse().map(|Rate(rate)| rate),
        Unit::Millis => Ok(parse_nanos()? / 1e6),
        // The metric's name includes the unit, so a bare number is accepted.
        Unit::Seconds => match units::split_number(text, "a number of seconds")? {
            (seconds, "") => Ok(seconds),
            _ => Ok(parse_nanos()? / 1e9),
        },
        Unit::Bytes => text.parse().map(|size: Size| size.0 as f64),
        Unit::BytesPerSecond => text.parse().map(|ByteRate(rate)| rate),
        Unit::Percent => match units::split_number(text, "a percentage such as `5%`")? {
            (percent, "%") | (percent @ 0.0, "") => Ok(percent),
            _ => Err(format!("expected a percentage such as `5%`, found {}", quote_text(text))),
        },
    }
}

impl<Owner> Clone for Threshold<Owner> {
    fn clone(&self) -> Self {
        Self { rule: self.rule.clone(), stage: self.stage.clone(), ..*self }
    }
}

impl<Owner> fmt::Debug for Threshold<Owner> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.rule, f)
    }
}

impl<Owner> fmt::Display for Threshold<Owner> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rule)
    }
}

impl<Owner> serde::Serialize for Threshold<Owner> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl_scalar_traits!([Owner: Metrics] Threshold<Owner>, {
    "type": "string", "pattern": "[<=>≤≥]", "examples": ["latency.p99 < 50ms"]
});
