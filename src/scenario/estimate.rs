//! Values derived from a plan before it runs: its duration, rate and data volume.

use std::{collections::HashMap, time::Duration};

use super::{
    distribution::Choices,
    plan::{Body, Scenario},
    workload::{
        ArrivalProcess, DEFAULT_DURATION, Load, Message, Payload, Publisher, RateProfile, Stage,
    },
};

impl Scenario {
    /// Bytes published plus bytes delivered, assuming no filtering and no redelivery.
    ///
    /// `None` if the volume is unbounded, and 0 for a script.
    pub fn estimate_volume(&self) -> Option<u64> {
        let Body::Load(load) = &self.body else { return Some(0) };
        let mut subscription_counts = HashMap::new();
        for subscription in self.subscriptions.values() {
            *subscription_counts.entry(&subscription.topic).or_insert(0.0) += 1.0;
        }
        let mut total_bytes = 0.0;
        for publisher in load.publishers.values() {
            let subscription_count = subscription_counts.get(&publisher.topic).unwrap_or(&0.0);
            let copy_count = (1.0 + subscription_count) * f64::from(load.replicas);
            let message_count = publisher.max_message_count(load.duration)?;
            total_bytes += message_count * publisher.message.mean_bytes() * copy_count;
        }
        Some(total_bytes as u64)
    }
}

impl Load {
    /// How long publishing lasts. `None` if it depends on the target's throughput.
    pub fn planned_duration(&self) -> Option<Duration> {
        let mut durations =
            self.publishers.values().map(|publisher| self.compute_publisher_duration(publisher));
        durations.try_fold(Duration::ZERO, |longest, duration| Some(longest.max(duration?)))
    }

    /// How long `publisher` publishes. `None` if it depends on the target's throughput.
    pub fn compute_publisher_duration(&self, publisher: &Publisher) -> Option<Duration> {
        publisher.schedule_duration().into_iter().chain(self.duration).min()
    }

    /// The sum of the peak rates of all publishers and replicas, in messages per second.
    ///
    /// `None` if any publisher has `rate: max`.
    pub fn total_rate(&self) -> Option<f64> {
        let rate_per_replica: Option<f64> =
            self.publishers.values().map(|publisher| publisher.rate_profile.peak_rate()).sum();
        rate_per_replica.map(|rate| rate * f64::from(self.replicas))
    }

    /// A copy with a constant total `rate` and a fixed duration, without counts or stages.
    ///
    /// The publishers keep their proportions, or get equal rates if any has `rate: max`.
    pub fn with_total_rate(&self, rate: f64) -> Self {
        let total_rate = self.total_rate();
        let equal_fraction = 1.0 / (self.publishers.len() as f64 * f64::from(self.replicas));
        let mut load = self.clone();
        load.duration = Some(self.duration.unwrap_or(self.warmup + DEFAULT_DURATION));
        for publisher in load.publishers.values_mut() {
            let fraction = match publisher.rate_profile.peak_rate().zip(total_rate) {
                Some((peak_rate, total_rate)) => peak_rate / total_rate,
                None => equal_fraction,
            };
            let arrivals = match publisher.rate_profile {
                RateProfile::Steady { arrivals, .. } | RateProfile::Staged { arrivals, .. } => {
                    arrivals
                }
                RateProfile::Max { .. } => ArrivalProcess::Even,
            };
            publisher.rate_profile = RateProfile::Steady { per_second: rate * fraction, arrivals };
            publisher.count = None;
            // A threshold that names a stage then applies to the whole constant load.
            let measured_range = self.warmup..load.duration.unwrap_or_default();
            publisher.named_stages.values_mut().for_each(|range| range.clone_from(&measured_range));
        }
        load
    }
}

impl Publisher {
    /// The time until its count or its last stage ends. `None` if unbounded or unknown.
    pub fn schedule_duration(&self) -> Option<Duration> {
        let count = self.count.map_or(f64::INFINITY, |count| count as f64);
        let seconds =
            self.rate_profile.compute_send_seconds(count).filter(|seconds| seconds.is_finite())?;
        Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    }

    /// The maximum number of messages in one replica. `None` if unbounded.
    fn max_message_count(&self, duration: Option<Duration>) -> Option<f64> {
        let seconds = duration.map_or(f64::INFINITY, |duration| duration.as_secs_f64());
        let scheduled_count =
            self.rate_profile.count_scheduled_messages(seconds).filter(|count| count.is_finite());
        scheduled_count.into_iter().chain(self.count.map(|count| count as f64)).reduce(f64::min)
    }
}

impl RateProfile {
    /// The time at which `count` messages have been scheduled, or the stages end if that is
    /// earlier. `None` for `rate: max`.
    #[inline]
    pub fn compute_send_seconds(&self, count: f64) -> Option<f64> {
        match self {
            Self::Steady { per_second, .. } => Some(count / per_second),
            Self::Staged { stages, .. } => Some(compute_staged_send_seconds(stages, count)),
            Self::Max { .. } => None,
        }
    }

    /// The number of messages scheduled in the first `seconds`. `None` for `rate: max`.
    pub fn count_scheduled_messages(&self, seconds: f64) -> Option<f64> {
        match self {
            Self::Steady { per_second, .. } => Some(seconds * per_second),
            Self::Staged { stages, .. } => Some(count_staged_messages(stages, seconds)),
            Self::Max { .. } => None,
        }
    }

    /// The highest configured rate. `None` for `rate: max`.
    pub fn peak_rate(&self) -> Option<f64> {
        match self {
            Self::Steady { per_second, .. } => Some(*per_second),
            Self::Staged { stages, .. } => {
                stages.iter().map(|stage| stage.start_rate.max(stage.end_rate)).reduce(f64::max)
            }
            Self::Max { .. } => None,
        }
    }
}

impl Stage {
    fn slope(&self) -> f64 {
        (self.end_rate - self.start_rate) / self.duration.as_secs_f64()
    }

    /// The number of messages scheduled in the first `seconds` of this stage.
    fn count_messages(&self, seconds: f64) -> f64 {
        let seconds = seconds.clamp(0.0, self.duration.as_secs_f64());
        seconds * (self.start_rate + self.slope() * seconds / 2.0)
    }
}

fn count_staged_messages(stages: &[Stage], mut seconds: f64) -> f64 {
    let mut message_count = 0.0;
    for stage in stages {
        message_count += stage.count_messages(seconds);
        seconds -= stage.duration.as_secs_f64();
    }
    message_count
}

fn compute_staged_send_seconds(stages: &[Stage], mut count: f64) -> f64 {
    let mut seconds = 0.0;
    for stage in stages {
        let stage_message_count = stage.count_messages(f64::INFINITY);
        if count < stage_message_count {
            // The root of count = from·t + slope·t²/2, in a form that is defined for a slope of 0.
            let final_rate =
                (stage.start_rate.powi(2) + 2.0 * stage.slope() * count).max(0.0).sqrt();
            return seconds + 2.0 * count / (stage.start_rate + final_rate).max(f64::MIN_POSITIVE);
        }
        count -= stage_message_count;
        seconds += stage.duration.as_secs_f64();
    }
    seconds
}

impl Message {
    /// The mean size of the payload plus the attributes.
    pub fn mean_bytes(&self) -> f64 {
        let payload_bytes = match &self.payload {
            Payload::Generated(size) => size.mean(),
            Payload::Custom(payloads) => {
                let total_bytes: usize = payloads.iter().map(|payload| payload.len()).sum();
                total_bytes as f64 / payloads.len() as f64
            }
        };
        let compute_attribute_bytes = |(key, choices): (&String, &Choices<String>)| {
            key.len() as f64 + choices.compute_mean(String::len)
        };
        payload_bytes + self.attributes.iter().map(compute_attribute_bytes).sum::<f64>()
    }
}
