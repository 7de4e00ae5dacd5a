//! How often `compare` is right, on seeded synthetic runs with known changes and noise.

use std::{env, fmt::Write, fs};

use proptest::{collection::vec, prelude::*};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::{
    outcome::Verdict,
    report::tests::fixtures::{
        build_load_run, build_percentiles, build_saturated_run, sample_noise,
    },
};

const COMPARISON_COUNT: usize = 1000;
const MANUAL_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/comparing.md");
const TABLE_HEADER: &str =
    "| True change | Noise | 5 repeats | 3 repeats | 1 run |\n|---|---|--:|--:|--:|\n";

/// Log-normal noise, plus outliers in which a pause of the machine affects a whole repeat.
struct NoiseModel {
    name: &'static str,
    /// Of the rate, p50 and p99.
    deviations: [f64; 3],
    outlier_probability: f64,
}

const QUIET: NoiseModel =
    NoiseModel { name: "quiet", deviations: [0.03, 0.05, 0.15], outlier_probability: 0.0 };
const BUSY: NoiseModel =
    NoiseModel { name: "busy", deviations: [0.1, 0.3, 0.6], outlier_probability: 0.0 };
const HEAVY_TAILED: NoiseModel =
    NoiseModel { name: "heavy-tailed", deviations: [0.03, 0.1, 0.25], outlier_probability: 0.2 };

#[derive(Clone, Copy)]
enum TrueChange {
    /// The factor on the throughput at `rate: max`.
    Throughput(f64),
    /// The factors on the latencies at a fixed rate, by repeat.
    Latency([f64; 5]),
}

impl NoiseModel {
    fn generate_run(&self, change: TrueChange, repeat: usize, rng: &mut StdRng) -> Run {
        let [rate_deviation, p50_deviation, p99_deviation] = self.deviations;
        // An outlier has a Pareto distribution with shape 1 and minimum 2, and so has no mean.
        let is_outlier = rng.random_bool(self.outlier_probability);
        let outlier = if is_outlier { 2.0 / (1.0 - rng.random::<f64>()) } else { 1.0 };
        match change {
            TrueChange::Throughput(factor) => build_saturated_run(
                1e5 * factor * sample_noise(rng, rate_deviation) / outlier.powf(0.125),
            ),
            TrueChange::Latency(factors) => {
                let mut generate_latency = || {
                    build_percentiles(
                        5.0 * factors[repeat] * sample_noise(rng, p50_deviation) * outlier.sqrt(),
                        20.0 * factors[repeat] * sample_noise(rng, p99_deviation) * outlier,
                    )
                };
                let mut run = build_load_run(1000.0, generate_latency());
                run.subscriptions[0].latency_ms = generate_latency();
                run
            }
        }
    }

    /// Returns the percentages of comparisons that exit with 1 and with 3.
    fn measure_exit_statuses(&self, change: TrueChange, repeat_count: usize) -> [f64; 2] {
        let unchanged = match change {
            TrueChange::Throughput(_) => TrueChange::Throughput(1.0),
            TrueChange::Latency(_) => TrueChange::Latency([1.0; 5]),
        };
        let mut rng = StdRng::seed_from_u64(1);
        let mut generate_runs = |change| {
            Vec::from_iter(
                (0..repeat_count).map(|repeat| self.generate_run(change, repeat, &mut rng)),
            )
        };
        let verdicts: Vec<_> = (0..COMPARISON_COUNT)
            .map(|_| compare_runs(generate_runs(unchanged), generate_runs(change)).verdict())
            .collect();
        [Verdict::Fail, Verdict::Inconclusive].map(|expected| {
            let count = verdicts.iter().filter(|&&verdict| verdict == expected).count();
            100.0 * count as f64 / COMPARISON_COUNT as f64
        })
    }
}

#[test]
fn unchanged_target_with_five_repeats_exits_0_at_least_19_times_in_20() {
    for noise in [QUIET, BUSY, HEAVY_TAILED] {
        for change in [TrueChange::Throughput(1.0), TrueChange::Latency([1.0; 5])] {
            let percent: f64 = noise.measure_exit_statuses(change, 5).iter().sum();
            assert!(percent <= 5.0, "{} noise: {percent}%", noise.name);
        }
    }
}

/// Regenerate the table with `UPDATE_DOCS=1 cargo test --lib accuracy_table -- --ignored`.
#[test]
#[ignore = "makes 45,000 comparisons"]
fn accuracy_table_in_manual_matches_measurement() {
    let changes = [
        ("None, at `rate: max`", TrueChange::Throughput(1.0)),
        ("None, at a fixed rate", TrueChange::Latency([1.0; 5])),
        ("20% lower throughput", TrueChange::Throughput(0.8)),
        ("2× latency", TrueChange::Latency([2.0; 5])),
        (
            "Uneven: 5×, 5×, 100×, 5× and 20× latency",
            TrueChange::Latency([5.0, 5.0, 100.0, 5.0, 20.0]),
        ),
    ];
    let mut table = TABLE_HEADER.to_owned();
    for (description, change) in changes {
        for noise in [QUIET, BUSY, HEAVY_TAILED] {
            write!(table, "| {description} | {} |", noise.name).unwrap();
            for repeat_count in [5, 3, 1] {
                let [failed, inconclusive] = noise.measure_exit_statuses(change, repeat_count);
                write!(table, " {failed:.1}% / {inconclusive:.1}% |").unwrap();
            }
            table.push('\n');
        }
    }
    let manual = fs::read_to_string(MANUAL_PATH).unwrap();
    let table_start = manual.find(TABLE_HEADER).unwrap();
    let table_end = table_start + manual[table_start..].find("\n\n").unwrap() + 1;
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(MANUAL_PATH, [&manual[..table_start], &table, &manual[table_end..]].concat())
            .unwrap();
    } else {
        assert_eq!(&manual[table_start..table_end], table);
    }
}

/// The logarithms of the slowdown of a repeat's rate, p50 and p99, and of its error count.
type Slowdowns = [f64; 4];

fn build_slow_run(slowdowns: Slowdowns) -> Run {
    let [rate, p50, p99, error_count] = slowdowns.map(f64::exp);
    let mut run = build_load_run(1000.0 / rate, build_percentiles(2.0 * p50, 10.0 * p99));
    run.publishers[0].errors.insert("UNAVAILABLE".into(), (10.0 * error_count) as u64);
    run
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..Default::default() })]

    /// Only one metric varies, because a regression of another would mask a violation.
    #[test]
    fn worse_new_repeat_never_improves_the_exit_status(
        metric_index in 0..4_usize,
        noise in 0.0..1.5_f64,
        shift in 0.0..2.0_f64,
        base in vec(-1.0..1.0_f64, 1..8),
        new in vec(-1.0..1.0_f64, 1..8),
        worsened_index: prop::sample::Index,
        increase in 0.0..6.0_f64,
    ) {
        let build_run = |slowdown| {
            let mut slowdowns = [0.0; 4];
            slowdowns[metric_index] = slowdown;
            build_slow_run(slowdowns)
        };
        let get_verdict = |new: &[f64]| {
            let base_runs = base.iter().map(|value| build_run(noise * value));
            compare_runs(base_runs, new.iter().copied().map(build_run)).verdict()
        };
        let mut new = Vec::from_iter(new.iter().map(|value| shift + noise * value));
        let verdict_before = get_verdict(&new);
        *worsened_index.get_mut(&mut new) += increase;
        prop_assert!(get_verdict(&new) >= verdict_before);
    }
}
