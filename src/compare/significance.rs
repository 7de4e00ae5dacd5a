//! Decides whether the repeats of a metric differ from the base by more than noise.
//!
//! Every rule is monotonic: it takes the noise from the base alone and reads the new repeats only
//! through order statistics, so a new repeat that gets worse never weakens the evidence of a
//! regression. A test that pools the variances would let one outlier hide any change.

use statrs::{
    distribution::{ContinuousCDF, Normal, StudentsT},
    statistics::Statistics,
};

use crate::report::statistics::{MetricKind, compute_median, to_logarithms};

/// The one-sided family-wise error rate of the rank tests in one comparison.
const RANK_SIGNIFICANCE_LEVEL: f64 = 0.04;
/// The level that sets the noise margin. The actual error rate is lower, because most repeats and
/// not their mean must exceed the margin.
const MARGIN_SIGNIFICANCE_LEVEL: f64 = 0.025;
/// With fewer repeats, a change that is not significant may merely lack samples.
const RECOMMENDED_REPEAT_COUNT: usize = 5;
/// With fewer repeats, one scheduler pause can explain a multiple of a small p99.
const MIN_REPEAT_COUNT_FOR_TAIL: usize = 3;
/// Above this total number of repeats, the rank test uses the normal approximation.
const MAX_EXACT_SAMPLE_COUNT: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Increase,
    Decrease,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Significance {
    NotSignificant,
    /// Most new repeats differ by a large factor, but the others do not.
    Intermittent,
    /// The change is large, but the repeats are too few or too noisy to confirm it.
    Unresolved,
    Significant,
}

/// The logarithms of a metric's values, sorted, with the sign that makes the change an increase.
struct SortedSample(Vec<f64>);

impl SortedSample {
    fn new(values: &[f64], direction: Direction) -> Self {
        let sign = if direction == Direction::Increase { 1.0 } else { -1.0 };
        let mut logarithms: Vec<_> = to_logarithms(values).map(|value| sign * value).collect();
        logarithms.sort_by(f64::total_cmp);
        Self(logarithms)
    }

    fn min(&self) -> f64 {
        self.0[0]
    }

    fn max(&self) -> f64 {
        self.0[self.0.len() - 1]
    }

    fn median(&self) -> f64 {
        compute_median(&self.0)
    }
}

/// Tests for a change in `direction`, as one of `test_count` simultaneous tests. Neither
/// `base_values` nor `new_values` may be empty.
pub fn assess_change(
    base_values: &[f64],
    new_values: &[f64],
    kind: MetricKind,
    direction: Direction,
    test_count: usize,
) -> Significance {
    let base = SortedSample::new(base_values, direction);
    let new = SortedSample::new(new_values, direction);
    let test_count = test_count.max(1) as f64;
    let repeat_count = base.0.len().min(new.0.len());
    let assumed_noise = kind.assumed_noise_ratio().ln();

    let absolute_gap = match direction {
        Direction::Increase => Statistics::min(new_values) - Statistics::max(base_values),
        Direction::Decrease => Statistics::min(base_values) - Statistics::max(new_values),
    };
    let is_separated = new.min() - base.max() > assumed_noise
        && (repeat_count >= MIN_REPEAT_COUNT_FOR_TAIL
            || absolute_gap > kind.assumed_noise_difference());
    let has_large_median_change = new.median() - base.max() > assumed_noise;
    if is_separated
        || compute_rank_p_value(&base, &new) <= RANK_SIGNIFICANCE_LEVEL / test_count
        || exceeds_base_noise(&base, &new, kind, test_count)
    {
        Significance::Significant
    } else if new.min() - base.median() > assumed_noise
        || (has_large_median_change && repeat_count < RECOMMENDED_REPEAT_COUNT)
    {
        Significance::Unresolved
    } else if has_large_median_change {
        Significance::Intermittent
    } else {
        Significance::NotSignificant
    }
}

/// Whether four in five new repeats exceed the base's median by Student's margin of error. The
/// median of the new repeats would not do, because on a busy machine three in five can be outliers.
fn exceeds_base_noise(
    base: &SortedSample,
    new: &SortedSample,
    kind: MetricKind,
    test_count: f64,
) -> bool {
    let base_count = base.0.len() as f64;
    let new_count = new.0.len() as f64;
    let Ok(distribution) = StudentsT::new(0.0, 1.0, base_count - 1.0) else { return false };
    let critical_value = distribution.inverse_cdf(1.0 - MARGIN_SIGNIFICANCE_LEVEL / test_count);
    let standard_error = base.0.iter().std_dev() * (1.0 / base_count + 1.0 / new_count).sqrt();
    // A few repeats can agree by chance, or through histogram rounding.
    let min_ratio: f64 = match kind {
        MetricKind::Rate => 1.01,
        MetricKind::MedianLatency => 1.05,
        MetricKind::TailLatency => 1.25,
    };
    let margin = (critical_value * standard_error).max(min_ratio.ln());
    new.0[new.0.len() / 5] - base.median() > margin
}

/// The one-sided Mann-Whitney test, which assumes no distribution. A tie counts against a change.
fn compute_rank_p_value(base: &SortedSample, new: &SortedSample) -> f64 {
    let count_not_below =
        |value: &f64| base.0.len() - base.0.partition_point(|other| other < value);
    let inversion_count: usize = new.0.iter().map(count_not_below).sum();
    let base_count = base.0.len();
    let new_count = new.0.len();
    if base_count + new_count > MAX_EXACT_SAMPLE_COUNT {
        let pair_count = (base_count * new_count) as f64;
        let deviation = (pair_count * (base_count + new_count + 1) as f64 / 12.0).sqrt();
        let z_score = (inversion_count as f64 + 0.5 - pair_count / 2.0) / deviation;
        return Normal::standard().cdf(z_score);
    }
    let ordering_counts = count_orderings_by_inversions(base_count, new_count);
    let extreme_count: i64 = ordering_counts[..=inversion_count].iter().sum();
    extreme_count as f64 / ordering_counts.iter().sum::<i64>() as f64
}

/// Returns the coefficients of the Gaussian binomial: element `i` is the number of orderings of the
/// two samples that have `i` inversions.
fn count_orderings_by_inversions(base_count: usize, new_count: usize) -> Vec<i64> {
    let mut coefficients = vec![0; base_count * new_count + 1];
    coefficients[0] = 1;
    for step in 1..=new_count {
        // Multiply by 1 - q^(base_count + step), and then divide by 1 - q^step.
        for index in (base_count + step..coefficients.len()).rev() {
            coefficients[index] -= coefficients[index - base_count - step];
        }
        for index in step..coefficients.len() {
            coefficients[index] += coefficients[index - step];
        }
    }
    coefficients
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_p_value(base: &[f64], new: &[f64]) -> f64 {
        let [base, new] = [base, new].map(|values| SortedSample::new(values, Direction::Increase));
        compute_rank_p_value(&base, &new)
    }

    #[test]
    fn rank_test_matches_exact_distribution() {
        assert_eq!(count_orderings_by_inversions(3, 3), [1, 1, 2, 3, 3, 3, 3, 2, 1, 1]);
        let base = [1.0, 2.0, 3.0, 4.0, 5.0];
        assert_eq!(get_p_value(&base, &[6.0; 5]), 1.0 / 252.0);
        assert_eq!(get_p_value(&base, &[4.0, 6.0, 6.0, 6.0, 6.0]), 4.0 / 252.0);
        assert_eq!(get_p_value(&[1.0; 20], &[1.0; 20]), 1.0);
    }

    #[test]
    fn rank_test_of_interleaved_large_samples_is_near_one_half() {
        let base = Vec::from_iter((1..=1000).map(f64::from));
        let shift_by = |offset| Vec::from_iter(base.iter().map(|value| value + offset));
        assert!((get_p_value(&base, &shift_by(0.5)) - 0.5).abs() < 0.02);
        assert!(get_p_value(&base, &shift_by(100.0)) < 1e-6);
    }
}
