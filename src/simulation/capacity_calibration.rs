//! Capacity searches on virtual time, against limits that follow from arithmetic.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{execute::spawn_broker, memory_network::MemoryNetwork};
use crate::{
    broker::{ActivationLog, Defect, DefectSetting},
    client::Network,
    clock::run_on_virtual_time,
    outcome::{Capacity, Results, Verdict},
    report::render_summary,
    runner::{KnownFailures, SearchGoal, Session, SessionOptions},
    scenario::{self, LoadedScenario},
};

const HIGHEST_RATE: SearchGoal = SearchGoal::HighestRate { max_rate: None };
const CONFIRMATION_DURATION: Duration = Duration::from_secs(8);

/// The default has one correct broker.
struct SearchSetup {
    goal: SearchGoal,
    /// The defects of each target.
    brokers: Vec<Vec<DefectSetting>>,
    known_failures: Option<KnownFailures>,
}

impl SearchSetup {
    fn new(goal: SearchGoal) -> Self {
        Self { goal, brokers: vec![Vec::new()], known_failures: None }
    }

    fn from_minimized_key(key: &str) -> Self {
        Self::new(SearchGoal::Minimum(key.parse().unwrap()))
    }

    fn run_searches(self, yaml: &str) -> Results {
        let scenarios = scenario::from_text(yaml, "orders.yaml", &[]).unwrap();
        let to_plan = |scenario| LoadedScenario {
            scenario,
            source: "orders.yaml".into(),
            is_built_in: false,
        };
        let plans: Vec<_> = scenarios.into_iter().map(to_plan).collect();
        run_on_virtual_time(async {
            let network: Arc<dyn Network> =
                Arc::new(MemoryNetwork::new(Duration::from_millis(1), Duration::ZERO, 0));
            let spawn_target = |defects: &Vec<DefectSetting>| {
                spawn_broker(&network, defects, ActivationLog(Arc::new(|_| {})))
            };
            let (targets, _brokers): (Vec<_>, Vec<_>) =
                self.brokers.iter().map(spawn_target).unzip();
            let mut options = SessionOptions::new(targets);
            options.connection.network = network;
            options.seed = Some(1);
            options.known_failures = self.known_failures;
            let mut session = Session::new(options, None, CancellationToken::new(), |_| {});
            session.run_searches(&plans, &self.goal, Some(CONFIRMATION_DURATION)).await.unwrap();
            session.finish().await
        })
    }
}

/// Trials of 4 s. Batching keeps the number of requests, and so the test's cost, low.
fn build_scenario(rate: u32, subscription: &str) -> String {
    format!(
        "duration: 4s
publishers:
  checkout: {{topic: orders, rate: {rate}/s, message: {{size: 40B}}, batch: {{max_delay: 200ms}}}}
subscriptions:
  worker: {{topic: orders, {subscription}}}
"
    )
}

fn lose_one_in(period: u32) -> Vec<DefectSetting> {
    vec![DefectSetting { defect: Defect::Lose, period: NonZeroU32::new(period).unwrap() }]
}

/// Asserts that the capacity is at most 10% below `limit`, and that nothing exceeds `limit`.
#[track_caller]
fn assert_capacity(results: &Results, limit: f64) {
    let summary = render_summary(results);
    let Capacity { rate, trials, .. } = results.capacity.as_ref().unwrap();
    assert_eq!(results.verdict, Verdict::Pass, "{summary}");
    assert!((0.9 * limit..=limit).contains(rate), "{summary}");
    assert!(trials.iter().all(|trial| trial.achieved_rate <= limit + 1e-9), "{summary}");
}

#[test]
fn capacity_equals_handlers_divided_by_work() {
    // The first trial is 3% above the limit, which is within the noise of its backlog.
    let yaml = build_scenario(22, "work: 1500ms, concurrency: 32");
    assert_capacity(&SearchSetup::new(HIGHEST_RATE).run_searches(&yaml), 32.0 / 1.5);
}

#[test]
fn messages_in_backoff_do_not_lower_capacity() {
    let subscription = "work: 100ms, concurrency: 4, retry: {}, faults: [{nack: {share: 30%}}]";
    let results = SearchSetup::new(HIGHEST_RATE).run_searches(&build_scenario(38, subscription));
    assert_capacity(&results, 40.0);
}

#[test]
fn lower_bound_on_rate_makes_the_search_go_up() {
    let yaml = build_scenario(5, "work: 200ms, concurrency: 4, thresholds: [rate >= 10/s]");
    assert_capacity(&SearchSetup::new(HIGHEST_RATE).run_searches(&yaml), 20.0);
}

#[test]
fn lower_bound_above_capacity_fails() {
    let yaml = build_scenario(5, "work: 200ms, concurrency: 2, thresholds: [rate >= 20/s]");
    let results = SearchSetup::new(HIGHEST_RATE).run_searches(&yaml);
    assert_eq!(results.verdict, Verdict::Fail);
    assert!(render_summary(&results).contains("threshold rate >= 20/s failed"));
    assert_eq!(results.capacity.unwrap().rate, 0.0);
}

#[test]
fn message_loss_in_any_trial_fails_the_search() {
    // The first trial has 40 messages, so the longest period first activates in the second trial.
    for (period, expected_trial_count) in [(100, 2), (2, 1), (1, 1)] {
        let setup =
            SearchSetup { brokers: vec![lose_one_in(period)], ..SearchSetup::new(HIGHEST_RATE) };
        let results = setup.run_searches(&build_scenario(10, "clients: 1"));
        let summary = render_summary(&results);
        assert_eq!((results.verdict, results.interrupted), (Verdict::Fail, false), "{summary}");
        assert!(summary.contains("confirmed messages did not arrive"), "{summary}");
        assert_eq!(results.capacity.unwrap().trials.len(), expected_trial_count, "{summary}");
    }
}

#[test]
fn known_failure_does_not_end_the_search_and_max_rate_does() {
    let known_failures =
        KnownFailures::from_yaml("{format: 1, expected: [orders/at-least-once, orders/progress]}");
    let setup = SearchSetup {
        goal: SearchGoal::HighestRate { max_rate: Some(20.0) },
        brokers: vec![lose_one_in(50)],
        known_failures: Some(known_failures.unwrap()),
    };
    let results = setup.run_searches(&build_scenario(10, "clients: 1"));
    assert_capacity(&results, 20.0);
    assert!(render_summary(&results).contains("It reached --max-rate."));
}

#[test]
fn minimum_concurrency_equals_rate_times_work_in_every_delivery_mode() {
    let yaml = build_scenario(10, "work: 450ms")
        + "matrix: {subscriptions.worker.delivery: [pull, streaming-pull, push]}";
    let results =
        SearchSetup::from_minimized_key("subscriptions.worker.concurrency").run_searches(&yaml);
    let summary = render_summary(&results);
    assert!(results.verdict == Verdict::Pass && results.capacity.is_none(), "{summary}");
    let minimums: Vec<_> = results
        .capacities
        .iter()
        .map(|search| (&*search.variant[0], search.minimum_value))
        .collect();
    assert_eq!(minimums, [("pull", Some(5)), ("streaming-pull", Some(5)), ("push", Some(5))]);
    assert!(summary.contains("5 for pull; 5 for streaming-pull; 5 for push"), "{summary}");
    assert!(results.runs[2].command.contains("--set 'subscriptions.worker.concurrency=5'"));
}

#[test]
fn minimum_clients_meet_the_thresholds_of_a_staged_load() {
    // The mean rate needs 2 clients, and the peak of 20/s needs 4.
    let yaml = "
publishers:
  checkout: {topic: orders, stages: [{to: 20/s, hold: 2s}, {to: 2/s, hold: 6s}]}
subscriptions:
  worker: {topic: orders, delivery: push, work: 390ms, concurrency: 2, thresholds: [done.max < 450ms]}
";
    let results =
        SearchSetup::from_minimized_key("subscriptions.worker.clients").run_searches(yaml);
    assert_eq!(results.searches()[0].minimum_value, Some(4), "{}", render_summary(&results));
}

#[test]
fn minimum_is_absent_if_flow_control_prevents_every_value() {
    let yaml = build_scenario(20, "work: 1s, flow_control: {max_messages: 2}");
    let results =
        SearchSetup::from_minimized_key("subscriptions.worker.concurrency").run_searches(&yaml);
    assert_eq!((results.verdict, results.searches()[0].minimum_value), (Verdict::Fail, None));
    // The trial was aborted without a drain, so its undelivered messages are not a loss.
    assert!(results.runs[0].checks().all(|(_, verdict)| verdict != Verdict::Fail));
}

#[test]
fn each_target_has_its_own_search() {
    let goal = SearchGoal::HighestRate { max_rate: Some(10.0) };
    let setup =
        SearchSetup { brokers: vec![lose_one_in(10), Vec::new()], ..SearchSetup::new(goal) };
    let results = setup.run_searches(&build_scenario(10, "clients: 1"));
    let rates: Vec<_> = results.capacities.iter().map(|search| search.rate).collect();
    assert_eq!((results.verdict, rates), (Verdict::Fail, vec![0.0, 10.0]));
    assert_ne!(results.capacities[0].target, results.capacities[1].target);
}
