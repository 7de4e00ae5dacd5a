//! The `stages` of a publisher, and the thresholds that name them.

use std::{ops::Range, time::Duration};

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    outcome::Metrics,
    scenario::{
        limits,
        names::validate_label,
        stages::StageScope,
        suggestions::{format_choices, quote_text},
        threshold::Threshold,
        units::{Rate, Time},
        validation_error::{KeyContext, ValidationError},
        workload::{Load, Stage, Subscription},
    },
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Stage")]
pub(super) struct StageConfig {
    /// Gives the stage its own metrics, and lets a threshold end with `during NAME`.
    name: Option<String>,
    /// The rate at the end of the ramp.
    to: Option<Rate>,
    /// The duration of the linear ramp. Without it, the rate changes immediately.
    over: Option<Time>,
    /// How long to keep the rate constant after the ramp.
    hold: Option<Time>,
}

impl StageConfig {
    fn duration(&self) -> Duration {
        self.over.unwrap_or_default().0 + self.hold.unwrap_or_default().0
    }

    fn validate_name(&self, earlier_stages: &[Self]) -> Result<(), ValidationError> {
        let Some(name) = &self.name else { return Ok(()) };
        validate_label(name)?;
        if earlier_stages.iter().any(|stage| stage.name == self.name) {
            let message = format!("an earlier stage is also named {}", quote_text(name));
            return Err(ValidationError::new(message));
        }
        Ok(())
    }
}

pub(super) fn convert_stages(
    mut rate: f64,
    configs: &[StageConfig],
) -> Result<Vec<Stage>, ValidationError> {
    if configs.len() > limits::MAX_STAGES {
        return Err(ValidationError::new(format!(
            "{} stages exceed the limit of {}",
            configs.len(),
            limits::MAX_STAGES
        )));
    }
    let mut stages = Vec::new();
    for (index, stage) in configs.iter().enumerate() {
        let ramps_without_rate = stage.over.is_some() && stage.to.is_none();
        let has_no_duration = stage.over.is_none() && stage.hold.is_none();
        if ramps_without_rate || has_no_duration {
            let message = "expected `{to: 2000/s, over: 10s}`, `{hold: 20s}`, or both combined";
            return Err(ValidationError::invalid_value(index, message));
        }
        stage.validate_name(&configs[..index]).with_parent("name").with_parent(index)?;
        let to = stage.to.map_or(rate, |to| to.0);
        stages.push(Stage {
            start_rate: rate,
            end_rate: to,
            duration: stage.over.unwrap_or_default().0,
        });
        stages.push(Stage {
            start_rate: to,
            end_rate: to,
            duration: stage.hold.unwrap_or_default().0,
        });
        rate = to;
    }
    stages.retain(|stage| !stage.duration.is_zero());
    if stages.iter().all(|stage| stage.start_rate == 0.0 && stage.end_rate == 0.0) {
        return Err(ValidationError::new(
            "the rate is 0 in every stage; set `rate` or `to` above 0",
        ));
    }
    Ok(stages)
}

pub(super) fn list_named_stages(configs: &[StageConfig]) -> IndexMap<String, Range<Duration>> {
    let mut ranges = IndexMap::new();
    let mut start = Duration::ZERO;
    for stage in configs {
        let end = start + stage.duration();
        if let Some(name) = &stage.name {
            ranges.insert(name.clone(), start..end);
        }
        start = end;
    }
    ranges
}

pub(super) fn validate_named_stages(
    load: &Load,
    subscriptions: &IndexMap<String, Subscription>,
) -> Result<(), ValidationError> {
    let names: IndexSet<_> =
        load.publishers.values().flat_map(|publisher| publisher.named_stages.keys()).collect();
    let owner_count = load.publishers.len() + subscriptions.len();
    if names.len() * owner_count > limits::MAX_STAGE_RESULTS {
        let message = format!(
            "{} stage names times {owner_count} publishers and subscriptions exceed the limit of {}",
            names.len(),
            limits::MAX_STAGE_RESULTS
        );
        return Err(ValidationError::invalid_key("publishers", message));
    }
    for (name, plan) in &load.publishers {
        validate_thresholds(load, &names, StageScope::Publisher(name), &plan.thresholds)
            .with_parent(name)
            .with_parent("publishers")?;
    }
    for (name, plan) in subscriptions {
        validate_thresholds(load, &names, StageScope::Topic(&plan.topic), &plan.thresholds)
            .with_parent(name)
            .with_parent("subscriptions")?;
    }
    Ok(())
}

fn validate_thresholds<Owner: Metrics>(
    load: &Load,
    stage_names: &IndexSet<&String>,
    scope: StageScope<'_>,
    thresholds: &[Threshold<Owner>],
) -> Result<(), ValidationError> {
    for (index, threshold) in thresholds.iter().enumerate() {
        let Some(name) = threshold.stage() else { continue };
        let stage = quote_text(name);
        let message = match load.list_named_stages(scope).get(name) {
            Some(range) if range.end > load.warmup => continue,
            Some(_) => format!("stage {stage} ends within the `warmup`, so it is not measured"),
            None if stage_names.iter().any(|other| *other == name) => {
                format!("stage {stage} never runs; check its `hold`, `count` and the `duration`")
            }
            None if stage_names.is_empty() => {
                format!("unknown stage {stage}; no item of a publisher's `stages` has a `name`")
            }
            None => {
                format!(
                    "unknown stage {stage}{}",
                    format_choices(name, &Vec::from_iter(stage_names))
                )
            }
        };
        return Err(ValidationError::invalid_value(index, message).with_parent("thresholds"));
    }
    Ok(())
}
