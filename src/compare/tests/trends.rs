//! Joined results, and their reports.

use rand::{SeedableRng, rngs::StdRng};

use crate::{
    compare::ResultJoiner,
    outcome::{Capacity, Results, Run, Sharding, Verdict},
    report::tests::{assert_contains_all, fixtures::*, render_all_files},
};

fn build_daily_results(day: i64, mut run: Run) -> Results {
    let started_at = jiff::Timestamp::from_second(1_800_000_000 + day * 86_400).unwrap();
    run.started_at = started_at;
    Results { started_at, revision: Some(format!("rev{day}")), ..build_results([run]) }
}

/// Ten results with 5% noise, whose latency is multiplied by `factor` from the seventh on.
fn build_history(factor: f64) -> Vec<Results> {
    let mut rng = StdRng::seed_from_u64(1);
    let build_result = |day| {
        let p50 = 10.0 * sample_noise(&mut rng, 0.05) * if day >= 7 { factor } else { 1.0 };
        build_daily_results(day, build_load_run(1000.0, build_percentiles(p50, 3.0 * p50)))
    };
    (1..=10).map(build_result).collect()
}

fn join_results(all_results: impl IntoIterator<Item = Results>) -> Results {
    let mut joiner = ResultJoiner::default();
    all_results.into_iter().for_each(|results| joiner.add_results(results).unwrap());
    joiner.into_results(String::new())
}

fn list_marked_revisions(results: &Results) -> Vec<&str> {
    let points = results.trends.iter().flat_map(|trend| &trend.points);
    let marked = points.filter(|point| point.values.iter().any(|value| value.step.is_some()));
    marked.filter_map(|point| point.revision.as_deref()).collect()
}

#[test]
fn slowdown_from_seventh_result_is_marked_in_every_report_regardless_of_input_order() {
    let joined = join_results(build_history(2.0).into_iter().rev());
    assert_eq!(list_marked_revisions(&joined), ["rev7"]);
    assert_eq!(joined.verdict, Verdict::Pass);
    let files = render_all_files(&joined);
    let sentence = "Regression at result 7 of 10 (rev7)";
    assert_contains_all(&files["report.html"], &[sentence, "step change: rev7"]);
    assert!(files.contains_key("plots/trend-1-latency.svg"));
    let marked_rows = files["trend.csv"].lines().filter(|row| row.contains("regression"));
    assert_eq!(Vec::from_iter(marked_rows.map(|row| row.contains("rev7"))), [true; 4]);
}

#[test]
fn noise_and_changed_settings_mark_nothing() {
    let joined = join_results(build_history(1.0));
    assert_contains_all(
        &render_all_files(&joined)["summary.md"],
        &["No step change in 10 results"],
    );
    let mut history = build_history(2.0);
    history[6..].iter_mut().for_each(|results| results.runs[0].plan_digest = "other".into());
    let joined = join_results(history);
    assert!(list_marked_revisions(&joined).is_empty());
    assert_contains_all(&render_all_files(&joined)["summary.md"], &["settings changed"]);
}

#[test]
fn joined_result_can_be_extended_and_counts_each_result_once() {
    let history = build_history(2.0);
    let stored = serde_json::to_string(&join_results(history[..8].to_vec())).unwrap();
    let stored: Results = serde_json::from_str(&stored).unwrap();
    let joined = join_results(history[7..].iter().cloned().chain([stored]));
    assert_eq!(joined.trends[0].points.len(), 10);
    assert_eq!(list_marked_revisions(&joined), ["rev7"]);
    assert_eq!(joined.revision.as_deref(), Some("rev10"));
}

#[test]
fn verdict_is_that_of_newest_result_of_each_scenario_and_target() {
    let build_result = |day, target: &str, verdict| {
        build_daily_results(day, Run { target: target.into(), verdict, ..build_saturated_run(1.0) })
    };
    let [a1_failed, a3_passed] = [(1, Verdict::Fail), (3, Verdict::Pass)]
        .map(|(day, verdict)| build_result(day, "a", verdict));
    assert_eq!(join_results([a3_passed.clone(), a1_failed.clone()]).verdict, Verdict::Pass);
    let joined = join_results([a1_failed, build_result(2, "b", Verdict::Fail), a3_passed.clone()]);
    assert_eq!((joined.verdict, joined.runs.len()), (Verdict::Fail, 2));
    let interrupted = Results { interrupted: true, ..build_result(4, "a", Verdict::Pass) };
    assert_eq!(join_results([a3_passed, interrupted]).verdict, Verdict::Inconclusive);
}

#[test]
fn capacity_searches_form_a_trend_of_their_rates() {
    let build_search = |day| Results {
        capacity: Some(Capacity {
            rate: if day < 4 { 900.0 } else { 600.0 },
            ..Capacity::default()
        }),
        ..build_daily_results(day, build_saturated_run(1.0))
    };
    let joined = join_results((1..=6).map(build_search));
    assert_eq!(list_marked_revisions(&joined), ["rev4"]);
    assert_eq!(joined.capacity.unwrap().rate, 600.0);
}

#[test]
fn result_of_one_shard_is_rejected() {
    let sharding = Some(Sharding { count: 2, present: vec![0] });
    let shard = build_results([Run { sharding, ..build_saturated_run(1.0) }]);
    assert!(ResultJoiner::default().add_results(shard).unwrap_err().to_string().contains("shard"));
}
