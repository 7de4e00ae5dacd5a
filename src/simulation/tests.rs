//! `SIMULATION_SEEDS` is a count, or a range such as `100..200`. `SIMULATION_TRACE` is one seed,
//! whose events are printed.

use std::{env, io, ops::Range, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    case::{Case, DEFECT_PROFILES},
    evaluation::{Evaluation, evaluate_outcome},
    execute::{Environment, Outcome, execute_case, run_shards},
    memory_network::MemoryNetwork,
    observations::Observations,
    statistics::Statistics,
};
use crate::{
    clock::{Time, run_on_virtual_time},
    history::{Event, HistoryWriter, Origin, RunHeader},
    message::PublisherRegistry,
    outcome::Verdict,
    workload::{SharedLog, count_cores},
};

/// Limits on one defect apply once it has activated this often.
const MIN_SAMPLE_SIZE: usize = 100;
/// A run over sockets mostly waits for leases to expire.
const CONCURRENT_SOCKET_RUN_COUNT: usize = 40;

fn read_seeds(default_count: u64) -> Range<u64> {
    let Ok(text) = env::var("SIMULATION_SEEDS") else { return 0..default_count };
    let (start, end) = text.split_once("..").unwrap_or(("0", &text));
    start.parse().unwrap()..end.parse().unwrap()
}

fn trace_case(case: &Case) -> Outcome {
    let observations = Observations { trace: Some(Vec::new()), ..Observations::default() };
    execute_case(case, Environment::Simulated, observations)
}

#[test]
fn checks_detect_defects_without_false_positives() {
    let statistics = Statistics::from_seeds(read_seeds(300), Environment::Simulated, count_cores());
    println!("{statistics}");
    assert_eq!(statistics.find_seeds(Evaluation::FalsePositive), [0; 0]);
    assert!(statistics.inconclusive_fraction() <= 0.01);
    let overall = statistics.count_detections(|_| true);
    assert!(overall.detection_rate() >= 0.99, "{overall:?}");
    assert!(overall.undetectable_fraction() <= 0.1, "{overall:?}");
    for profile in DEFECT_PROFILES {
        let counts = statistics.count_defect_detections(profile.defect);
        assert!(counts.detected > 0, "{}: {counts:?}", profile.defect);
        if counts.activated() >= MIN_SAMPLE_SIZE {
            assert!(counts.detection_rate() >= 0.99, "{}: {counts:?}", profile.defect);
            assert!(counts.undetectable_fraction() <= 0.25, "{}: {counts:?}", profile.defect);
        }
    }
}

#[test]
#[ignore = "takes about ten minutes of real time"]
fn checks_detect_defects_over_sockets() {
    let statistics =
        Statistics::from_seeds(read_seeds(200), Environment::Sockets, CONCURRENT_SOCKET_RUN_COUNT);
    println!("{statistics}");
    assert_eq!(statistics.find_seeds(Evaluation::FalsePositive), [0; 0]);
    assert!(statistics.find_seeds(Evaluation::FalseNegative).len() <= 2);
}

#[test]
fn seed_reproduces_every_event() {
    for case in read_seeds(10).map(Case::from_seed) {
        let [first, second] = [(); 2].map(|()| trace_case(&case).observations.trace.unwrap());
        assert!(first.len() > 10, "{case}");
        let difference = first.iter().zip(&second).find(|(first, second)| first != second);
        assert_eq!((difference, first.len()), (None, second.len()), "{case}");
    }
}

#[test]
#[ignore = "prints the events of the seed in SIMULATION_TRACE"]
fn print_trace() {
    let case = Case::from_seed(env::var("SIMULATION_TRACE").unwrap().parse().unwrap());
    let outcome = trace_case(&case);
    println!("{case}{}", outcome.observations.trace.as_deref().unwrap().join("\n"));
    outcome.activations.iter().for_each(|activation| println!("{activation:?}"));
    for (name, subscription) in &outcome.run.subscriptions {
        println!("{name}: {}", serde_json::to_string(&subscription.checks).unwrap());
    }
    println!("{:?}", evaluate_outcome(&case, &outcome));
}

/// Panics when a consumer receives a message.
struct PanickingWriter;

impl HistoryWriter for PanickingWriter {
    fn start_run(&mut self, _: &RunHeader, _: Arc<PublisherRegistry>) {}

    fn append_event(&mut self, _: &Origin, _: Time, event: &Event<'_>) {
        assert!(!matches!(event, Event::Delivery { .. }), "injected panic");
    }

    fn finish_run(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn panic_in_load_task_is_inconclusive_and_attributed_to_harness() {
    for delivery in ["streaming-pull", "pull", "push"] {
        let case = Case::from_yaml(&format!(
            "publishers: {{checkout: {{topic: orders, rate: 10/s, count: 20}}}}\n\
             subscriptions: {{shipping: {{topic: orders, delivery: {delivery}}}}}"
        ));
        let network = Arc::new(MemoryNetwork::new(Duration::from_millis(1), Duration::ZERO, 0));
        let create_log = |_| -> SharedLog { Some(Arc::new(Mutex::new(PanickingWriter))) };
        let run = run_on_virtual_time(run_shards(&case, network, Default::default(), create_log));
        assert_eq!(run.verdict, Verdict::Inconclusive, "{delivery}");
        assert!(
            run.reasons[0].contains("a bug in pubsub-bench (injected panic)"),
            "{:?}",
            run.reasons
        );
    }
}
