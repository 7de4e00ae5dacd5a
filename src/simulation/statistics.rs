//! Runs many seeds, and summarizes their evaluations.

use std::{
    collections::BTreeMap,
    fmt,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

use super::{
    case::{Case, DEFECT_PROFILES, DefectProfile},
    evaluation::{Evaluation, evaluate_outcome},
    execute::{Environment, execute_case},
    observations::Observations,
};
use crate::{broker::Defect, outcome::Verdict};

pub struct Statistics(Vec<SeedResult>);

struct SeedResult {
    seed: u64,
    profile: Option<DefectProfile>,
    evaluation: Evaluation,
}

/// The runs in which a defect activated.
#[derive(Debug, Clone, Copy, Default)]
pub struct DetectionCounts {
    pub detected: usize,
    pub missed: usize,
    pub undetectable: usize,
}

impl DetectionCounts {
    pub fn activated(self) -> usize {
        self.detected + self.missed + self.undetectable
    }

    pub fn detection_rate(self) -> f64 {
        self.detected as f64 / (self.detected + self.missed) as f64
    }

    pub fn undetectable_fraction(self) -> f64 {
        self.undetectable as f64 / self.activated() as f64
    }
}

impl Statistics {
    /// Prints the case and the verdicts of every seed whose run was wrong or inconclusive.
    pub fn from_seeds(seeds: Range<u64>, environment: Environment, thread_count: usize) -> Self {
        let next_seed = AtomicU64::new(seeds.start);
        let run_seeds = || {
            let claimed = std::iter::repeat_with(|| next_seed.fetch_add(1, Relaxed));
            let cases = claimed.take_while(|seed| seeds.contains(seed)).map(Case::from_seed);
            Vec::from_iter(cases.map(|case| run_case(&case, environment)))
        };
        thread::scope(|scope| {
            let threads: Vec<_> = (0..thread_count).map(|_| scope.spawn(run_seeds)).collect();
            Self(threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect())
        })
    }

    pub fn find_seeds(&self, evaluation: Evaluation) -> Vec<u64> {
        let matching = self.0.iter().filter(|result| result.evaluation == evaluation);
        matching.map(|result| result.seed).collect()
    }

    /// The fraction of the runs with no defect that were inconclusive.
    pub fn inconclusive_fraction(&self) -> f64 {
        let runs = self.0.iter().filter(|result| result.profile.is_none());
        let inconclusive =
            runs.clone().filter(|result| result.evaluation == Evaluation::CorrectInconclusive);
        inconclusive.count() as f64 / runs.count() as f64
    }

    pub fn count_detections(&self, is_selected: impl Fn(DefectProfile) -> bool) -> DetectionCounts {
        let mut counts = DetectionCounts::default();
        for result in self.0.iter().filter(|result| result.profile.is_some_and(&is_selected)) {
            match result.evaluation {
                Evaluation::Detected => counts.detected += 1,
                Evaluation::FalseNegative => counts.missed += 1,
                Evaluation::Undetectable(_) => counts.undetectable += 1,
                _ => {}
            }
        }
        counts
    }

    pub fn count_defect_detections(&self, defect: Defect) -> DetectionCounts {
        self.count_detections(|profile| profile.defect == defect)
    }
}

fn run_case(case: &Case, environment: Environment) -> SeedResult {
    let outcome = execute_case(case, environment, Observations::default());
    let evaluation = evaluate_outcome(case, &outcome);
    if !matches!(
        evaluation,
        Evaluation::CorrectPass | Evaluation::Detected | Evaluation::Undetectable(_)
    ) {
        let mut text = format!(
            "{evaluation:?} {case}# {} activations; {:?}\n",
            outcome.activations.len(),
            outcome.run.reasons
        );
        for (name, subscription) in &outcome.run.subscriptions {
            for (check, result) in &subscription.checks {
                let is_expected = case.profile.is_some_and(|profile| profile.check == *check);
                if is_expected || result.verdict > Verdict::Pass {
                    text += &format!(
                        "# {name} {check} {}: {} {:?}\n",
                        result.verdict, result.summary, result.exclusions
                    );
                }
            }
        }
        println!("{text}");
    }
    SeedResult { seed: case.seed, profile: case.profile, evaluation }
}

/// Markdown tables, by check and by defect, and the totals.
impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let checks = DEFECT_PROFILES.iter().map(|profile| {
            (profile.check, self.count_detections(|other| other.check == profile.check))
        });
        let by_check = BTreeMap::from_iter(checks)
            .into_iter()
            .map(|(check, counts)| (check.to_string(), counts));
        write_table(f, "Check", by_check.chain([("all".into(), self.count_detections(|_| true))]))?;
        let defects = DEFECT_PROFILES.iter().map(|profile| profile.defect);
        write_table(
            f,
            "Defect",
            defects.map(|defect| (defect.to_string(), self.count_defect_detections(defect))),
        )?;

        let mut totals = BTreeMap::<_, usize>::new();
        self.0.iter().for_each(|result| *totals.entry(result.evaluation).or_default() += 1);
        for (evaluation, count) in totals {
            writeln!(f, "{count:>6} {evaluation:?}")?;
        }
        writeln!(
            f,
            "{:.2}% of the runs with no defect were inconclusive",
            100.0 * self.inconclusive_fraction()
        )
    }
}

fn write_table(
    f: &mut fmt::Formatter<'_>,
    heading: &str,
    rows: impl Iterator<Item = (String, DetectionCounts)>,
) -> fmt::Result {
    writeln!(
        f,
        "| {heading} | Activated | Undetectable | Missed | Detection rate |\n|---|--:|--:|--:|--:|"
    )?;
    for (name, counts) in rows.filter(|(_, counts)| counts.activated() > 0) {
        let DetectionCounts { missed, undetectable, .. } = counts;
        let percentage = 100.0 * counts.detection_rate();
        writeln!(
            f,
            "| `{name}` | {} | {undetectable} | {missed} | {percentage:.1}% |",
            counts.activated()
        )?;
    }
    writeln!(f)
}
