//! The values that vary from message to message: `size`, attribute values and `work`.

use std::{fmt::Display, str::FromStr};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::common_types::Text;
use crate::{
    protocol::limits::MAX_DATA_BYTES,
    scenario::{
        distribution::{Choices, HandlerDuration, PayloadSize},
        limits,
        suggestions::quote_text,
        units::{Size, Time, impl_scalar_traits, split_number},
        validation_error::{KeyContext, ValidationError},
        yaml::{Either, OneOrMany},
    },
};

type DataSize = Size<0, { MAX_DATA_BYTES as u64 }>;
type Weights = IndexMap<String, Weight>;

pub(super) type SizeConfig = Either<DataSize, SizeDistribution>;
pub(super) type AttributeConfig = OneOrMany<Either<Text, WeightedValues>>;
pub(super) type WorkConfig = Either<Time, WorkDistribution>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct SizeDistribution {
    min: Option<DataSize>,
    max: Option<DataSize>,
    /// Each size with its relative weight, such as `{300B: 95, 20kB: 5}`.
    weighted: Option<Weights>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct WeightedValues {
    /// Each value with its relative weight, such as `{created: 3, paid: 1}`.
    weighted: Weights,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct WorkDistribution {
    min: Option<Time>,
    max: Option<Time>,
    /// The median of a log-normal distribution.
    p50: Option<Time>,
    /// The 99th percentile of a log-normal distribution.
    p99: Option<Time>,
}

/// `3`, `0.5` or `95%`.
struct Weight {
    value: f64,
    is_percentage: bool,
}

impl FromStr for Weight {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = "a weight such as `3` or `95%`";
        match split_number(text, expected)? {
            (value, _) if value > limits::MAX_COUNT as f64 => {
                Err(format!("{} exceeds the limit of {}", quote_text(text), limits::MAX_COUNT))
            }
            (value, unit @ ("" | "%")) => Ok(Self { value, is_percentage: unit == "%" }),
            _ => Err(format!("expected {expected}, found {}", quote_text(text))),
        }
    }
}

impl_scalar_traits!([] Weight, { "type": ["number", "string"], "minimum": 0 });

/// The values are sorted, so that their order in the file does not change the load.
fn convert_weights<T: Ord>(
    weights: Weights,
    parse_value: impl Fn(&str) -> Result<T, String>,
) -> Result<Choices<T>, ValidationError> {
    let percentage_count = weights.values().filter(|weight| weight.is_percentage).count();
    if (1..weights.len()).contains(&percentage_count) {
        return Err(ValidationError::new("write every weight as a percentage, or none"));
    }
    let mut entries = Vec::new();
    for (key, weight) in weights {
        let value = parse_value(&key).map_err(|error| ValidationError::invalid_key(&key, error))?;
        entries.push((value, weight.value));
    }
    entries.sort_by(|(left, _), (right, _)| left.cmp(right));
    Choices::from_weights(entries)
        .ok_or_else(|| ValidationError::new("at least one weight must be greater than 0"))
}

fn build_order_error(
    [lower_key, upper_key]: [&str; 2],
    [lower, upper]: [impl Display; 2],
) -> ValidationError {
    let message = format!("`{lower_key}` ({lower}) must not exceed `{upper_key}` ({upper})");
    ValidationError::invalid_value(lower_key, message)
}

pub(super) fn convert_size(config: SizeConfig) -> Result<PayloadSize, ValidationError> {
    let distribution = match config {
        Either::Short(size) => {
            SizeDistribution { min: Some(size), max: Some(size), weighted: None }
        }
        Either::Long(distribution) => distribution,
    };
    match distribution {
        SizeDistribution { min: Some(min), max: Some(max), weighted: None } => {
            if min.0 > max.0 {
                return Err(build_order_error(["min", "max"], [min, max]));
            }
            Ok(PayloadSize::Uniform { min: min.0 as usize, max: max.0 as usize })
        }
        SizeDistribution { min: None, max: None, weighted: Some(weights) } => {
            let parse_size = |text: &str| text.parse().map(|size: DataSize| size.0 as usize);
            convert_weights(weights, parse_size).with_parent("weighted").map(PayloadSize::Weighted)
        }
        _ => Err(ValidationError::new("set both `min` and `max`, or only `weighted`")),
    }
}

pub(super) fn convert_attribute(
    config: AttributeConfig,
) -> Result<Choices<String>, ValidationError> {
    if let OneOrMany::One(Either::Long(WeightedValues { weighted })) = config {
        return convert_weights(weighted, |text| Ok(text.to_owned())).with_parent("weighted");
    }
    let convert_item = |item: Either<Text, WeightedValues>| match item {
        Either::Short(Text(value)) => Ok(value),
        Either::Long(_) => Err(ValidationError::new("`weighted` cannot be an item of a list")),
    };
    let values: Result<_, _> = Vec::from(config).into_iter().map(convert_item).collect();
    values.map(Choices::Uniform)
}

pub(super) fn convert_work(config: &WorkConfig) -> Result<HandlerDuration, ValidationError> {
    let distribution = match config {
        Either::Short(time) => return Ok(HandlerDuration::Uniform { min: time.0, max: time.0 }),
        Either::Long(distribution) => distribution,
    };
    match *distribution {
        WorkDistribution { min: Some(min), max: Some(max), p50: None, p99: None } => {
            if min.0 > max.0 {
                return Err(build_order_error(["min", "max"], [min, max]));
            }
            Ok(HandlerDuration::Uniform { min: min.0, max: max.0 })
        }
        WorkDistribution { min: None, max: None, p50: Some(p50), p99: Some(p99) } => {
            if p50.0 > p99.0 {
                Err(build_order_error(["p50", "p99"], [p50, p99]))
            } else if p50 == p99 {
                Ok(HandlerDuration::Uniform { min: p50.0, max: p50.0 })
            } else if p50.0.is_zero() {
                Err(ValidationError::invalid_value("p50", "must be greater than 0s"))
            } else {
                Ok(HandlerDuration::LogNormal { p50: p50.0, p99: p99.0 })
            }
        }
        _ => Err(ValidationError::new("set both `min` and `max`, or both `p50` and `p99`")),
    }
}
