//! Deterministic generated results.

use hdrhistogram::Histogram;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::outcome::*;

/// Samples a log-normal factor with median 1, by the Box-Muller transform.
pub fn sample_noise(rng: &mut StdRng, deviation: f64) -> f64 {
    let [u, v] = [1.0 - rng.random::<f64>(), rng.random()];
    (deviation * (-2.0 * u.ln()).sqrt() * (std::f64::consts::TAU * v).cos()).exp()
}

/// Builds a latency without a histogram, which is faster than `generate_latency`.
pub fn build_percentiles(p50: f64, p99: f64) -> Latency {
    let mut latency = Latency::default();
    latency.sample_count = 5000;
    latency.percentiles = Percentiles { p50, p90: p50, p99, p999: p99, max: p99 };
    latency
}

pub fn generate_latency(median_ms: f64) -> Latency {
    let mut rng = StdRng::seed_from_u64(1);
    let mut histogram = Histogram::<u64>::new(2).unwrap();
    for _ in 0..100 {
        histogram.record_n((1000.0 * median_ms * sample_noise(&mut rng, 0.4)) as u64, 10).unwrap();
    }
    Latency::from_micros(&histogram)
}

/// Builds a passing 3 s run with a requested rate of 1,000/s and an actual rate of `rate`.
pub fn build_load_run(rate: f64, latency_ms: Latency) -> Run {
    let end_times = [1.0, 2.0, 3.0];
    let seconds = 1.0;
    let confirmed = rate as u64;
    let publisher = PublisherResult {
        confirmed: 3 * confirmed,
        rate,
        requested_rate: Some(1000.0),
        latency_ms: latency_ms.clone(),
        timeline: end_times
            .map(|at| PublisherPoint {
                at,
                seconds,
                confirmed,
                latency_ms: latency_ms.clone(),
                ..Default::default()
            })
            .into(),
        ..Default::default()
    };
    let build_point = |at| SubscriptionPoint {
        at,
        seconds,
        unique: confirmed,
        latency_ms: latency_ms.clone(),
        ..Default::default()
    };
    let subscription = SubscriptionResult {
        consumer: Consumer {
            delivery: "pull".into(),
            clients: 1,
            max_outstanding: 1000,
            ..Default::default()
        },
        unique: 3 * confirmed,
        rate,
        timeline: end_times.map(build_point).into(),
        latency_ms,
        checks: [(Check::AtLeastOnce, build_check(Verdict::Pass))].into(),
        ..Default::default()
    };
    Run {
        scenario: "orders".into(),
        target: "reference".into(),
        command: "pubsub-bench run orders --seed 7".into(),
        verdict: Verdict::Pass,
        seconds: 3.0,
        publishers: [("checkout".to_owned(), publisher)].into(),
        subscriptions: [("shipping".to_owned(), subscription)].into(),
        ..Default::default()
    }
}

pub fn build_check(verdict: Verdict) -> CheckResult {
    CheckResult { verdict, ..Default::default() }
}

pub fn build_saturated_run(rate: f64) -> Run {
    let mut run = build_load_run(rate, build_percentiles(50.0, 90.0));
    run.publishers[0].requested_rate = None;
    run
}

pub fn set_variant(mut run: Run, target: &str, delivery: &str) -> Run {
    run.target = target.into();
    run.variant.insert("subscriptions.shipping.delivery".into(), delivery.into());
    run
}

pub fn add_message_loss(mut run: Run) -> Run {
    let timeline = vec![TimelineEntry { at_ms: 1250.0, description: "publish confirmed".into() }];
    let failed_check = CheckResult {
        verdict: Verdict::Fail,
        violations: 2,
        summary: "2 messages were not received within 15 s.".into(),
        evidence: vec![Evidence { message: "checkout#17".into(), timeline }],
        ..CheckResult::default()
    };
    run.verdict = Verdict::Fail;
    for subscription in run.subscriptions.values_mut() {
        subscription.missing = 2;
        subscription.checks.insert(Check::AtLeastOnce, failed_check.clone());
    }
    run
}

pub fn build_case(id: &str, verdict: Verdict) -> Run {
    let failure = verdict.is_deviation().then(|| StepFailure {
        file: format!("{id}.yaml"),
        line: 9,
        step: "receive: {from: s, expect: [a]}".into(),
        expected: "message a".into(),
        actual: "nothing in 5 s".into(),
    });
    let case = Some(Case { failure, ..Case::default() });
    Run { scenario: id.into(), target: "reference".into(), verdict, case, ..Run::default() }
}

pub fn build_results(runs: impl IntoIterator<Item = Run>) -> Results {
    let mut results = Results { format: FORMAT, runs: Vec::from_iter(runs), ..Results::default() };
    results.update_verdict();
    results
}

/// `rule` has the form `METRIC OPERATOR BOUND`, where the operator is `<`, `=` or `>=`.
pub fn build_threshold(rule: &str, bound: f64, actual: f64) -> ThresholdResult {
    let words: Vec<_> = rule.split(' ').collect();
    let is_satisfied = match words[1] {
        "<" => actual < bound,
        "=" => actual == bound,
        _ => actual >= bound,
    };
    ThresholdResult {
        rule: rule.into(),
        metric: words[0].into(),
        bound,
        actual: Some(actual),
        verdict: if is_satisfied { Verdict::Pass } else { Verdict::Fail },
    }
}

/// Builds 24 cells whose `done.p99` is 320 ms or a little more, divided by the number of handlers.
/// The 9 cells with fewer than 4 handlers are saturated, and fail `done.p99 < 100ms`.
pub fn build_matrix_runs() -> Vec<Run> {
    let mut runs = Vec::new();
    for (delivery, base_ms) in [("pull", 336.0), ("streaming-pull", 320.0), ("push", 352.0)] {
        for concurrency in [1, 2, 4, 8] {
            for clients in [1, 2] {
                let run = build_load_run(1000.0, build_percentiles(1.0, 2.0));
                let mut run = set_variant(run, "reference", delivery);
                for (key, value) in [("concurrency", concurrency), ("clients", clients)] {
                    run.variant.insert(format!("subscriptions.shipping.{key}"), value.to_string());
                }
                let p99 = base_ms / f64::from(concurrency * clients);
                let threshold = build_threshold("done.p99 < 100ms", 100.0, p99);
                run.verdict = threshold.verdict;
                let subscription = &mut run.subscriptions[0];
                subscription.thresholds.push(threshold);
                subscription.done_rate = 1000.0;
                subscription.handler_utilization =
                    Some((3.0 / f64::from(concurrency * clients)).min(1.0));
                subscription.consumer.work_ms = 3.0;
                subscription.consumer.concurrency = Some(concurrency.into());
                subscription.consumer.clients = clients;
                runs.push(run);
            }
        }
    }
    runs
}

/// Builds one run for each delivery mode, with a stage `peak` from 1 s to 2 s.
pub fn build_burst_runs(recovery_times: [Option<f64>; 3]) -> Vec<Run> {
    let window = Window { from: 1.0, to: 2.0 };
    let build_run = |(delivery, recovery_ms)| {
        let mut run =
            set_variant(build_load_run(1000.0, generate_latency(1.0)), "reference", delivery);
        let stage = PublisherStage { window, confirmed: 900, rate: 900.0, ..Default::default() };
        run.publishers[0].stages.insert("peak".into(), stage);
        let subscription = &mut run.subscriptions[0];
        let latency_ms = build_percentiles(737.0, 900.0);
        let stage = SubscriptionStage {
            window,
            unique: 900,
            rate: 890.0,
            latency_ms,
            ..Default::default()
        };
        subscription.stages.insert("peak".into(), stage);
        subscription.backlog_recovery_ms = recovery_ms;
        subscription.timeline[1].backlog = 500;
        run
    };
    ["pull", "streaming-pull", "push"].into_iter().zip(recovery_times).map(build_run).collect()
}
