//! What a search varies, and the scenario that each of its trials runs.

use std::{fmt, str::FromStr, time::Duration};

use anyhow::{Result, bail, ensure};

use super::{minimum_search::MinimumSearch, rate_search::RateSearch, step::Search};
use crate::{
    outcome::Capacity,
    scenario::{Body, Load, RateProfile, Scenario, Subscription, limits},
};

/// The first rate of the search if the scenario has `rate: max`.
const DEFAULT_INITIAL_RATE: f64 = 1000.0;
/// Long enough that a burst allowance of one second adds only 5% to the measured rate.
const MIN_CONFIRMATION_DURATION: Duration = Duration::from_secs(20);

#[derive(Debug, Clone)]
pub enum SearchGoal {
    /// The highest rate that passes, up to `max_rate`.
    HighestRate { max_rate: Option<f64> },
    /// The smallest value of a setting that passes under the scenario's own load.
    Minimum(MinimizedKey),
}

/// `subscriptions.NAME.concurrency` or `subscriptions.NAME.clients`.
#[derive(Debug, Clone)]
pub struct MinimizedKey {
    subscription: String,
    setting: Setting,
}

#[derive(Debug, Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Setting {
    Concurrency,
    Clients,
}

/// The scenario of one trial.
pub struct TrialPlan {
    pub scenario: Scenario,
    /// The `--set` values that derive it from the original scenario.
    pub overrides: Vec<String>,
    /// The value of the minimized key.
    pub value: Option<u64>,
    /// The total rate, which is the peak rate if the load has stages.
    pub rate: f64,
    /// The publishing duration, including the warm-up.
    pub seconds: f64,
    /// The scheduled messages of all publishers and replicas.
    pub message_count: f64,
}

impl SearchGoal {
    /// Returns the load of `scenario`, or an error if the search does not apply to it.
    pub fn validate_scenario<'a>(&self, scenario: &'a Scenario) -> Result<&'a Load> {
        let name = &scenario.name;
        let Body::Load(load) = &scenario.body else {
            bail!("capacity requires a load scenario, but {name} is scripted");
        };
        let Self::Minimum(key) = self else { return Ok(load) };
        ensure!(
            scenario.subscriptions.contains_key(&key.subscription),
            "--minimize {key}: {name} has no subscription {}; its subscriptions are [{}]",
            key.subscription,
            Vec::from_iter(scenario.subscriptions.keys().cloned()).join(", ")
        );
        ensure!(
            load.total_rate().is_some(),
            "--minimize requires a fixed rate, but a publisher of {name} has `rate: max`"
        );
        ensure!(
            !scenario.variant.contains_key(&key.to_string()),
            "--minimize {key}: the key is also a matrix axis of {name}; remove the axis"
        );
        Ok(load)
    }

    pub(super) fn create_search(&self, scenario: &Scenario, load: &Load) -> Box<dyn Search> {
        match self {
            Self::HighestRate { max_rate } => Box::new(RateSearch::new(
                load.total_rate().unwrap_or(DEFAULT_INITIAL_RATE),
                max_rate.unwrap_or(limits::MAX_RATE),
            )),
            Self::Minimum(key) => Box::new(key.create_search(scenario, load)),
        }
    }

    /// Returns a result with the fields that identify the search, and no trials.
    pub(super) fn build_initial_result(
        &self,
        scenario: &Scenario,
        load: &Load,
        target: &str,
    ) -> Capacity {
        // A fixed value makes the digest independent of where the search starts.
        let compute_digest =
            |value| self.plan_trial(scenario, load, value).scenario.compute_digest();
        let identity = Capacity {
            scenario: scenario.name.clone(),
            target: target.to_owned(),
            variant: scenario.variant.clone(),
            ..Capacity::default()
        };
        match self {
            Self::HighestRate { max_rate } => Capacity {
                max_rate: *max_rate,
                plan_digest: compute_digest(DEFAULT_INITIAL_RATE),
                ..identity
            },
            Self::Minimum(key) => Capacity {
                minimized_key: Some(key.to_string()),
                plan_digest: compute_digest(1.0),
                ..identity
            },
        }
    }

    /// `load` is the body of `scenario`, or the result of [`Self::extend_load`].
    pub(super) fn plan_trial(&self, scenario: &Scenario, load: &Load, value: f64) -> TrialPlan {
        let mut scenario = scenario.clone();
        match self {
            Self::HighestRate { .. } => {
                let trial_load = load.with_total_rate(value);
                let overrides = list_rate_overrides(load, &trial_load);
                TrialPlan { rate: value, ..TrialPlan::new(scenario, trial_load, overrides) }
            }
            Self::Minimum(key) => {
                let value = value as u64;
                key.assign_value(&mut scenario.subscriptions[&key.subscription], value);
                let overrides = vec![format!("{key}={value}")];
                TrialPlan {
                    value: Some(value),
                    ..TrialPlan::new(scenario, load.clone(), overrides)
                }
            }
        }
    }

    /// Returns the load of a confirmation run. `measured_duration` excludes the warm-up.
    pub(super) fn extend_load(&self, load: &Load, measured_duration: Option<Duration>) -> Load {
        let trial_load = match self {
            Self::HighestRate { .. } => &load.with_total_rate(DEFAULT_INITIAL_RATE),
            Self::Minimum(_) => load,
        };
        // A longer run would change the shape of a load that has `count` or `stages`.
        if trial_load.publishers.values().any(|plan| plan.schedule_duration().is_some()) {
            return load.clone();
        }
        let trial_duration = trial_load.duration.unwrap_or_default().saturating_sub(load.warmup);
        let default_duration = MIN_CONFIRMATION_DURATION.max(2 * trial_duration);
        let duration = load.warmup + measured_duration.unwrap_or(default_duration);
        Load { duration: Some(duration), ..load.clone() }
    }
}

impl TrialPlan {
    fn new(scenario: Scenario, load: Load, mut overrides: Vec<String>) -> Self {
        overrides.extend(load.duration.map(|time| format!("duration={}s", time.as_secs_f64())));
        Self {
            overrides,
            value: None,
            rate: load.total_rate().unwrap_or_default(),
            seconds: load.planned_duration().unwrap_or_default().as_secs_f64(),
            message_count: count_messages(&load, None) * f64::from(load.replicas),
            scenario: Scenario { body: Body::Load(load), ..scenario },
        }
    }
}

/// Counts the scheduled messages of one replica, for `topic` or for all topics.
fn count_messages(load: &Load, topic: Option<&str>) -> f64 {
    let publishers =
        load.publishers.values().filter(|plan| topic.is_none_or(|topic| plan.topic == topic));
    let counts = publishers.filter_map(|plan| {
        let seconds = load.compute_publisher_duration(plan)?.as_secs_f64();
        plan.rate_profile.count_scheduled_messages(seconds)
    });
    counts.sum()
}

/// Returns the `--set` values that give the publishers of `load` their rates in `trial_load`.
fn list_rate_overrides(load: &Load, trial_load: &Load) -> Vec<String> {
    let mut overrides = Vec::new();
    for (name, publisher) in &load.publishers {
        let rate = trial_load.publishers[name].rate_profile.peak_rate();
        overrides.extend(rate.map(|rate| format!("publishers.{name}.rate={rate}/s")));
        if publisher.count.is_some() {
            overrides.push(format!("publishers.{name}.count=null"));
        }
        if matches!(publisher.rate_profile, RateProfile::Staged { .. }) {
            overrides.push(format!("publishers.{name}.stages=[]"));
        }
    }
    overrides
}

impl MinimizedKey {
    /// Starts at the value that the mean rate and the mean handler time require.
    fn create_search(&self, scenario: &Scenario, load: &Load) -> MinimumSearch {
        let plan = &scenario.subscriptions[&self.subscription];
        let work_seconds =
            count_messages(load, Some(&plan.topic)) * plan.mean_handler_duration().as_secs_f64();
        let busy_count = work_seconds / load.planned_duration().unwrap_or_default().as_secs_f64();
        let estimate_value =
            |handlers_per_unit: f64| (busy_count / handlers_per_unit).ceil() as u64;
        match self.setting {
            // A handler beyond the flow-control limit would never get a message.
            Setting::Concurrency => MinimumSearch::new(
                estimate_value(plan.clients.into()),
                plan.flow_control_limits().max_messages as u64,
            ),
            Setting::Clients => MinimumSearch::new(
                estimate_value(plan.handler_count() as f64),
                limits::MAX_CLIENTS.min(limits::MAX_TOTAL_CLIENTS / u64::from(load.replicas)),
            ),
        }
    }

    fn assign_value(&self, plan: &mut Subscription, value: u64) {
        match self.setting {
            Setting::Concurrency => plan.concurrency = Some(value as usize),
            Setting::Clients => plan.clients = value as u32,
        }
    }
}

impl FromStr for MinimizedKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse_key = || {
            let (subscription, setting) = text.strip_prefix("subscriptions.")?.rsplit_once('.')?;
            Some(Self { subscription: subscription.into(), setting: setting.parse().ok()? })
        };
        parse_key().ok_or("expected subscriptions.NAME.concurrency or subscriptions.NAME.clients")
    }
}

impl fmt::Display for MinimizedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "subscriptions.{}.{}", self.subscription, self.setting)
    }
}
