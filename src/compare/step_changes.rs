//! Finds the lasting changes in a sequence of results.

use std::collections::BTreeMap;

use super::metric_change::Tolerance;
use crate::{
    outcome::{StepChange, Trend, TrendValue, Unit, Verdict},
    report::statistics::{compute_median, to_logarithms},
};

/// A level must last this many results, so that one or two outliers are not a step.
const MIN_LEVEL_LENGTH: usize = 3;
const MAX_LENGTH_BEFORE: usize = 10;
const MAX_LENGTH_AFTER: usize = 5;
/// In standard errors. It is high because every result and metric is tested, with few samples.
const MIN_SCORE: f64 = 7.0;

/// Sets `step` on every value of `trend`. Only consecutive results with the same settings are
/// compared, and an inconclusive result is ignored.
pub fn mark_step_changes(trend: &mut Trend) {
    for points in trend.points.chunk_by_mut(|left, right| left.plan_digest == right.plan_digest) {
        let mut values_by_metric = BTreeMap::<_, Vec<&mut TrendValue>>::new();
        for point in points {
            for value in &mut point.values {
                value.step = None;
                if value.is_tested && point.verdict != Verdict::Inconclusive {
                    let key = (value.owner.clone(), value.metric.clone());
                    values_by_metric.entry(key).or_default().push(value);
                }
            }
        }
        for mut values in values_by_metric.into_values() {
            let medians = Vec::from_iter(values.iter().map(|value| value.median));
            for (index, step) in find_steps(&medians, values[0].unit) {
                values[index].step = Some(step);
            }
        }
    }
}

/// Returns each step with the index of the first value at the new level.
fn find_steps(values: &[f64], unit: Unit) -> Vec<(usize, StepChange)> {
    let mut steps = Vec::new();
    let mut level_start = 0;
    for index in 0..values.len() {
        let before = &values[level_start.max(index.saturating_sub(MAX_LENGTH_BEFORE))..index];
        let after = &values[index..values.len().min(index + MAX_LENGTH_AFTER)];
        if before.len().min(after.len()) < MIN_LEVEL_LENGTH {
            continue;
        }
        let [before_median, after_median] = [before, after].map(compute_median);
        let small_change =
            Tolerance::DEFAULT.classify_small_change(before_median, after_median, unit);
        if small_change.is_none() && is_level_shift(before, after) {
            let is_regression = (after_median > before_median) != (unit == Unit::PerSecond);
            steps.push((
                index,
                StepChange { before: before_median, after: after_median, is_regression },
            ));
            level_start = index;
        }
    }
    steps
}

fn is_level_shift(before: &[f64], after: &[f64]) -> bool {
    let [before, after] = [before, after].map(|values| Vec::from_iter(to_logarithms(values)));
    let before_level = compute_median(&before);
    let shift = compute_median(&after) - before_level;
    let is_at_new_level = |value: &f64| (value - before_level) / shift > 0.5;
    // This locates the step, because an earlier candidate starts with a value at the old level.
    if !after[..MIN_LEVEL_LENGTH].iter().all(is_at_new_level) {
        return false;
    }
    // If the new level ends within `after`, the later values are not noise.
    let after = &after[..=after.iter().rposition(is_at_new_level).unwrap_or_default()];
    let sample_factor = (1.0 / before.len() as f64 + 1.0 / after.len() as f64).sqrt();
    shift.abs() > MIN_SCORE * estimate_deviation(&before, after) * sample_factor
}

/// The standard deviation around the two levels, without the largest residuals, which may be
/// outliers.
fn estimate_deviation(before: &[f64], after: &[f64]) -> f64 {
    let mut squares = Vec::new();
    for values in [before, after] {
        let level = compute_median(values);
        squares.extend(values.iter().map(|value| (value - level).powi(2)));
    }
    squares.sort_by(f64::total_cmp);
    let outlier_count = 1 + squares.len() / 12;
    squares.truncate(squares.len() - outlier_count);
    (squares.iter().sum::<f64>() / (squares.len() - 2) as f64).sqrt()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::report::tests::fixtures::sample_noise;

    fn find_indexes(values: &[f64]) -> Vec<usize> {
        find_steps(values, Unit::Millis).into_iter().map(|(index, _)| index).collect()
    }

    /// Returns in how many of 1,000 seeded sequences of ten results the steps are at `expected`.
    fn count_exact_detections(
        factor: f64,
        deviation: f64,
        outlier_rate: f64,
        expected: &[usize],
    ) -> usize {
        let mut rng = StdRng::seed_from_u64(1);
        let mut generate_value = |index| {
            let level = if index >= 6 { 50.0 * factor } else { 50.0 };
            let is_outlier = rng.random_bool(outlier_rate);
            let outlier = if is_outlier { 2.0 / (1.0 - rng.random::<f64>()) } else { 1.0 };
            level * outlier * sample_noise(&mut rng, deviation)
        };
        let sequences = (0..1000).map(|_| Vec::from_iter((0..10).map(&mut generate_value)));
        sequences.filter(|values| find_indexes(values) == expected).count()
    }

    #[test]
    fn slowdown_from_the_seventh_result_marks_only_the_seventh() {
        for (factor, deviation) in [(1.25, 0.03), (1.5, 0.05), (2.0, 0.1)] {
            let count = count_exact_detections(factor, deviation, 0.0, &[6]);
            assert!(count >= 980, "{factor}: {count}");
        }
    }

    #[test]
    fn noise_alone_rarely_marks_a_step() {
        for (deviation, outlier_rate) in [(0.02, 0.0), (0.05, 0.0), (0.3, 0.0), (0.2, 0.1)] {
            let count = count_exact_detections(1.0, deviation, outlier_rate, &[]);
            assert!(count >= 980, "{deviation}: {count}");
        }
    }

    #[test]
    fn temporary_regression_has_two_steps_and_outliers_have_none() {
        assert_eq!(find_indexes(&[5.0, 5.1, 5.0, 9.0, 9.1, 9.0, 5.0, 5.1, 5.0, 5.0]), [3, 6]);
        assert_eq!(find_indexes(&[5.0, 5.1, 5.0, 5.0, 90.0, 90.0, 5.0, 5.1, 5.0, 90.0]), [0; 0]);
        assert_eq!(find_indexes(&[5.0, 5.1, 90.0, 5.0, 5.2, 5.0, 9.0, 9.1, 9.0, 9.2]), [6]);
    }

    #[test]
    fn change_within_tolerance_or_floor_is_no_step() {
        assert!(find_indexes(&[100.0, 100.0, 100.0, 109.0, 109.0, 109.0]).is_empty());
        assert!(find_indexes(&[0.2, 0.2, 0.2, 0.9, 0.9, 0.9]).is_empty());
    }
}
