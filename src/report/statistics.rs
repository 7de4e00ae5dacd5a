//! Statistics over repeats, and the two-sided test by which a report ranks run groups.
//!
//! Benchmark noise is multiplicative: a busy machine loses a fraction of its throughput, not a
//! fixed amount. Student's t-test is therefore applied to logarithms, and a change is a ratio.

use statrs::{
    distribution::{ContinuousCDF, StudentsT},
    statistics::Statistics,
};

use super::format::format_number;

/// The family-wise error rate of all confidence intervals in one comparison.
const SIGNIFICANCE_LEVEL: f64 = 0.05;

/// Lower bound on the standard deviation. Histogram rounding can make repeats exactly equal.
const MIN_LOG_DEVIATION: f64 = 0.002;

/// Replaces 0, which has no logarithm.
const MIN_VALUE: f64 = 1e-3;

/// The limits of [`MetricKind::exceeds_assumed_noise`], as report text.
pub const ASSUMED_NOISE_TEXT: &str = "1.2× in a rate, 1.5× in p50, or 3× and 50 ms in p99";

/// Classifies metrics by their run-to-run variance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MetricKind {
    Rate,
    MedianLatency,
    TailLatency,
}

impl MetricKind {
    /// A conservative estimate of the ratio between two runs of an unchanged target.
    pub fn assumed_noise_ratio(self) -> f64 {
        match self {
            Self::Rate => 1.2,
            Self::MedianLatency => 1.5,
            Self::TailLatency => 3.0,
        }
    }

    /// One scheduler pause can multiply a small p99, by adding up to this many milliseconds.
    pub fn assumed_noise_difference(self) -> f64 {
        if self == Self::TailLatency { 50.0 } else { 0.0 }
    }

    /// Without repeats the variance is unknown, so a change must exceed a conservative estimate.
    fn exceeds_assumed_noise(self, base: f64, new: f64) -> bool {
        base.max(new) > self.assumed_noise_ratio() * base.min(new)
            && (new - base).abs() > self.assumed_noise_difference()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Change {
    pub is_significant: bool,
}

impl Change {
    /// Returns `None` if `base` or `new` is empty. The confidence interval has a Bonferroni
    /// correction for `test_count` simultaneous tests.
    pub fn from_samples(
        base: &[f64],
        new: &[f64],
        kind: MetricKind,
        test_count: usize,
    ) -> Option<Self> {
        let base_mean = compute_geometric_mean(base)?;
        let new_mean = compute_geometric_mean(new)?;
        let ratio = new_mean.max(MIN_VALUE) / base_mean.max(MIN_VALUE);
        let confidence_interval = compute_error_factor(base, new, test_count)
            .map(|factor| (ratio / factor, ratio * factor));
        let is_significant = match confidence_interval {
            Some((low, high)) => low > 1.0 || high < 1.0,
            None => kind.exceeds_assumed_noise(base_mean, new_mean),
        };
        Some(Self { is_significant })
    }
}

pub fn compute_geometric_mean(values: &[f64]) -> Option<f64> {
    let first = *values.first()?;
    let is_constant = values.iter().all(|value| *value == first);
    Some(if is_constant { first } else { to_logarithms(values).mean().exp() })
}

/// Returns the geometric standard deviation as a fraction of the mean, or `None` without repeats.
pub fn compute_relative_deviation(values: &[f64]) -> Option<f64> {
    (values.len() > 1).then(|| to_logarithms(values).std_dev().exp_m1())
}

/// Returns NaN if `values` is empty.
pub fn compute_median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let Some(upper) = sorted.get(sorted.len() / 2) else { return f64::NAN };
    upper.midpoint(sorted[(sorted.len() - 1) / 2])
}

/// For example `-20.0%`, or `×12` for a ratio of 3 or more.
pub fn format_change(base: f64, new: f64) -> String {
    match new.max(MIN_VALUE) / base.max(MIN_VALUE) {
        _ if base == 0.0 && new > 0.0 => "from 0".to_owned(),
        1000.0.. => "over ×1,000".to_owned(),
        ratio @ 3.0.. => format!("×{}", format_number(ratio)),
        ratio => format!("{:+.1}%", 100.0 * (ratio - 1.0)),
    }
}

pub fn to_logarithms(values: &[f64]) -> impl Iterator<Item = f64> {
    values.iter().map(|value| value.max(MIN_VALUE).ln())
}

/// Returns the multiplicative margin of error of the ratio. The variances are pooled, because they
/// are equal under the null hypothesis and one run can then be tested against a repeated baseline.
fn compute_error_factor(base: &[f64], new: &[f64], test_count: usize) -> Option<f64> {
    let base_count = base.len() as f64;
    let new_count = new.len() as f64;
    let degrees_of_freedom = base_count + new_count - 2.0;
    let distribution = StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?;
    let sum_of_squares = base_count * to_logarithms(base).population_variance()
        + new_count * to_logarithms(new).population_variance();
    let deviation = (sum_of_squares / degrees_of_freedom).sqrt().max(MIN_LOG_DEVIATION);
    let critical_value =
        distribution.inverse_cdf(1.0 - SIGNIFICANCE_LEVEL / 2.0 / test_count.max(1) as f64);
    Some((critical_value * deviation * (1.0 / base_count + 1.0 / new_count).sqrt()).exp())
}

#[cfg(test)]
mod tests {
    use super::{MetricKind::*, *};

    #[test]
    fn confidence_interval_matches_pooled_t_test() {
        // The log means are 2 and 4, the pooled deviation is 1, and t(0.975, df = 4) is 2.7764.
        let base = [1.0, 2.0, 3.0].map(f64::exp);
        let new = [3.0, 4.0, 5.0].map(f64::exp);
        let half_width = 2.7764 * (2.0_f64 / 3.0).sqrt();
        assert!((compute_error_factor(&base, &new, 1).unwrap().ln() - half_width).abs() < 1e-3);
        assert!(!Change::from_samples(&base, &new, Rate, 1).unwrap().is_significant);
    }

    #[test]
    fn change_without_repeats_must_exceed_assumed_noise() {
        let is_significant = |kind, base, new| {
            let change = Change::from_samples(&[base], &[new], kind, 1).unwrap();
            change.is_significant
        };
        assert!(!is_significant(Rate, 1000.0, 900.0) && is_significant(Rate, 1000.0, 800.0));
        assert!(
            !is_significant(MedianLatency, 1.0, 1.4) && is_significant(MedianLatency, 1.0, 1.6)
        );
        assert!(!is_significant(TailLatency, 1.0, 30.0) && is_significant(TailLatency, 1.0, 90.0));
        assert!(is_significant(Rate, 1000.0, 0.0) && !is_significant(Rate, 0.0, 0.0));
    }

    #[test]
    fn single_run_is_tested_with_variance_of_baseline_repeats() {
        let is_significant = |new| {
            Change::from_samples(&[98.0, 100.0, 102.0], &[new], Rate, 1).unwrap().is_significant
        };
        assert!(!is_significant(95.0) && is_significant(88.0));
        assert!(Change::from_samples(&[1.0], &[], Rate, 1).is_none());
    }
}
