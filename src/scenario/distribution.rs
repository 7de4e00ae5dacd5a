//! The distributions from which a message's size, attributes and handler time are drawn.

use std::time::Duration;

use statrs::distribution::{ContinuousCDF, Normal};

use super::limits::MAX_SECONDS;

/// The standard normal quantile at 99%.
const Z_P99: f64 = 2.326_347_874;
/// The standard normal quantile at 99.99%. A log-normal time is capped there, which bounds the drain.
const Z_MAX: f64 = 3.719_016_485;

/// The possible values of an attribute or a size. There is at least one.
#[derive(Debug, Clone)]
pub enum Choices<T> {
    Uniform(Vec<T>),
    /// `cumulative_fractions` increases to 1, with an element for each value.
    Weighted {
        values: Vec<T>,
        cumulative_fractions: Vec<f64>,
    },
}

impl<T> Choices<T> {
    /// Omits the values of weight 0. Returns `None` if none remains.
    pub fn from_weights(mut entries: Vec<(T, f64)>) -> Option<Self> {
        entries.retain(|(_, weight)| *weight > 0.0);
        let total_weight =
            entries.iter().map(|(_, weight)| *weight).reduce(|sum, next| sum + next)?;
        let mut cumulative_weight = 0.0;
        let accumulate_weight = |(value, weight)| {
            cumulative_weight += weight;
            (value, cumulative_weight / total_weight)
        };
        let (values, cumulative_fractions) = entries.into_iter().map(accumulate_weight).unzip();
        Some(Self::Weighted { values, cumulative_fractions })
    }

    pub fn values(&self) -> &[T] {
        let (Self::Uniform(values) | Self::Weighted { values, .. }) = self;
        values
    }

    /// The value at `quantile`, which is in `0..1`.
    pub fn get_value(&self, quantile: f64) -> &T {
        let index = match self {
            Self::Uniform(values) => (quantile * values.len() as f64) as usize,
            Self::Weighted { cumulative_fractions, .. } => {
                cumulative_fractions.partition_point(|fraction| *fraction <= quantile)
            }
        };
        &self.values()[index.min(self.values().len() - 1)]
    }

    /// Each value with its probability.
    pub fn iter_fractions(&self) -> impl Iterator<Item = (&T, f64)> {
        let get_fraction = move |index: usize| match self {
            Self::Uniform(values) => 1.0 / values.len() as f64,
            Self::Weighted { cumulative_fractions, .. } => {
                cumulative_fractions[index] - cumulative_fractions[..index].last().unwrap_or(&0.0)
            }
        };
        self.values().iter().enumerate().map(move |(index, value)| (value, get_fraction(index)))
    }

    pub fn compute_mean(&self, measure_value: impl Fn(&T) -> usize) -> f64 {
        match self {
            // An exact sum, because the default `max_backlog` is derived from it.
            Self::Uniform(values) => {
                values.iter().map(measure_value).sum::<usize>() as f64 / values.len() as f64
            }
            Self::Weighted { .. } => self
                .iter_fractions()
                .map(|(value, fraction)| measure_value(value) as f64 * fraction)
                .sum(),
        }
    }
}

/// The size of a generated payload, in bytes.
#[derive(Debug, Clone)]
pub enum PayloadSize {
    /// Both bounds are inclusive.
    Uniform {
        min: usize,
        max: usize,
    },
    Weighted(Choices<usize>),
}

impl PayloadSize {
    pub fn min(&self) -> usize {
        match self {
            Self::Uniform { min, .. } => *min,
            Self::Weighted(choices) => choices.values().iter().copied().min().unwrap_or(0),
        }
    }

    pub fn max(&self) -> usize {
        match self {
            Self::Uniform { max, .. } => *max,
            Self::Weighted(choices) => choices.values().iter().copied().max().unwrap_or(0),
        }
    }

    pub fn mean(&self) -> f64 {
        match self {
            Self::Uniform { min, max } => (min + max) as f64 / 2.0,
            Self::Weighted(choices) => choices.compute_mean(|size| *size),
        }
    }
}

/// The time that a handler takes.
#[derive(Debug, Clone, Copy)]
pub enum HandlerDuration {
    Uniform {
        min: Duration,
        max: Duration,
    },
    /// `p50` is positive and less than `p99`.
    LogNormal {
        p50: Duration,
        p99: Duration,
    },
}

impl Default for HandlerDuration {
    fn default() -> Self {
        Self::Uniform { min: Duration::ZERO, max: Duration::ZERO }
    }
}

impl HandlerDuration {
    /// `quantile` is in `0..=1`.
    pub fn compute_quantile(self, quantile: f64) -> Duration {
        match self {
            Self::Uniform { min, max } => min + (max - min).mul_f64(quantile),
            Self::LogNormal { p50, p99 } => {
                let z_score = Normal::standard().inverse_cdf(quantile).min(Z_MAX);
                scale_duration(p50, (compute_sigma(p50, p99) * z_score).exp())
            }
        }
    }

    pub fn max(self) -> Duration {
        match self {
            Self::Uniform { max, .. } => max,
            Self::LogNormal { .. } => self.compute_quantile(1.0),
        }
    }

    pub fn mean(self) -> Duration {
        match self {
            Self::Uniform { min, max } => (min + max) / 2,
            Self::LogNormal { p50, p99 } => {
                let sigma = compute_sigma(p50, p99);
                let normal = Normal::standard();
                let below_cap = (sigma * sigma / 2.0).exp() * normal.cdf(Z_MAX - sigma);
                let at_cap = (sigma * Z_MAX).exp() * normal.sf(Z_MAX);
                scale_duration(p50, below_cap + at_cap)
            }
        }
    }
}

/// The standard deviation of the logarithm.
fn compute_sigma(p50: Duration, p99: Duration) -> f64 {
    p99.div_duration_f64(p50).ln() / Z_P99
}

fn scale_duration(duration: Duration, factor: f64) -> Duration {
    Duration::from_secs_f64((duration.as_secs_f64() * factor).min(MAX_SECONDS as f64))
}
