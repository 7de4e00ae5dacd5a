//! Comparability of results with and without stored settings.

use super::*;
use crate::{
    outcome::{Capacity, Check, FaultResult, Phases, Results, Verdict::*, Window},
    report::tests::{assert_contains_all, fixtures::*},
};

/// A run as release 0.1.0 stored it.
fn build_old_run() -> Run {
    let mut run = build_load_run(1000.0, build_percentiles(2.0, 9.0));
    run.publishers[0].bytes_per_second = 1024.0 * 1000.0;
    let phases = Phases { warmup_end: 0.0, publishing_end: 3.0, drain_end: 3.1, idle_end: 3.1 };
    let windows = vec![Window { from: 1.0, to: 1.5 }];
    let fault = FaultResult {
        owner: "target".into(),
        fault: "freeze".into(),
        windows,
        ..Default::default()
    };
    Run { plan_digest: "old".into(), phases: Some(phases), faults: vec![fault], ..run }
}

fn build_new_run(settings: &[(&str, &str)]) -> Run {
    let settings = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    Run { plan_digest: format!("{settings:?}"), settings: Some(settings), ..build_old_run() }
}

fn get_phases(run: &mut Run) -> &mut Phases {
    run.phases.as_mut().unwrap()
}

fn list_differing_keys(comparison: &Comparison) -> Vec<&str> {
    comparison.setting_differences.iter().map(|(_, difference)| difference.key.as_str()).collect()
}

#[test]
fn stored_settings_that_differ_are_listed_with_both_values() {
    let base = build_new_run(&[("duration", "3s"), ("idle", "1s"), ("warmup", "1s")]);
    let new = build_new_run(&[("duration", "5s"), ("replicas", "2"), ("warmup", "1s")]);
    assert_eq!(compare_runs([base.clone()], [base.clone()]).verdict(), Pass);
    let comparison = compare_runs([base], [new]);
    assert_eq!(comparison.verdict(), Inconclusive);
    assert_eq!(list_differing_keys(&comparison), ["duration", "idle", "replicas"]);
    let text = render_text(&comparison);
    assert_contains_all(&text, &["duration 3s 5s", "idle 1s (not set)", "replicas (not set) 2"]);
    assert!(!text.contains("could not be checked"), "{text}");
}

#[test]
fn old_result_is_compared_with_new_result_despite_different_digests() {
    let comparison = compare_runs([build_old_run()], [build_new_run(&[])]);
    assert_eq!(comparison.verdict(), Pass);
    assert_contains_all(&render_text(&comparison), &["could not be checked", "1 pair compared"]);
    assert_eq!(compare_runs([build_new_run(&[])], [build_old_run()]).verdict(), Pass);

    let mut slower = build_new_run(&[]);
    slower.subscriptions[0].rate = 100.0;
    assert_eq!(compare_runs([build_old_run()], [slower]).verdict(), Fail);
}

#[test]
fn each_inferred_setting_that_differs_from_old_result_is_listed() {
    let assert_listed = |expected_key: &str, modify_run: fn(&mut Run)| {
        let mut new = build_new_run(&[]);
        modify_run(&mut new);
        let comparison = compare_runs([build_old_run()], [new]);
        assert_eq!(list_differing_keys(&comparison), [expected_key]);
        assert_eq!(comparison.verdict(), Inconclusive);
    };
    assert_listed("publishers.checkout.rate", |run| run.publishers[0].requested_rate = None);
    assert_listed("publishers.checkout.rate", |run| {
        run.publishers[0].requested_rate = Some(1001.0)
    });
    assert_listed("publishers.checkout.clients", |run| run.publishers[0].clients = 2);
    assert_listed("publishers.checkout.message.size", |run| {
        run.publishers[0].bytes_per_second *= 2.0
    });
    assert_listed("subscriptions.shipping.delivery", |run| {
        run.subscriptions[0].consumer.delivery = "push".into();
    });
    assert_listed("subscriptions.shipping.clients", |run| {
        run.subscriptions[0].consumer.clients = 2
    });
    assert_listed("subscriptions.shipping.concurrency", |run| {
        run.subscriptions[0].consumer.concurrency = Some(4);
    });
    assert_listed("subscriptions.shipping.work", |run| run.subscriptions[0].consumer.work_ms = 1.0);
    assert_listed("subscriptions.shipping.ordering", |run| {
        run.subscriptions[0].checks.insert(Check::Ordering, build_check(Pass));
    });
    assert_listed("faults.0", |run| run.faults.clear());
    assert_listed("faults.0.freeze.at", |run| {
        run.faults[0].windows[0] = Window { from: 0.5, to: 1.0 }
    });
    assert_listed("faults.0.freeze.for", |run| run.faults[0].windows[0].to = 2.0);
    assert_listed("warmup", |run| get_phases(run).warmup_end = 1.0);
    assert_listed("idle", |run| get_phases(run).idle_end += 2.0);
    assert_listed("duration or count", |run| {
        get_phases(run).publishing_end = 6.0;
        run.publishers[0].confirmed *= 2;
    });
}

#[test]
fn slower_or_aborted_run_is_not_a_setting_difference() {
    let assert_same_settings = |modify_run: fn(&mut Run)| {
        let mut new = build_new_run(&[]);
        modify_run(&mut new);
        assert_eq!(list_differing_keys(&compare_runs([build_old_run()], [new])), [""; 0]);
    };
    assert_same_settings(|run| get_phases(run).publishing_end = 9.0);
    assert_same_settings(|run| run.publishers[0].confirmed /= 2);
    assert_same_settings(|run| {
        run.reasons.push("the target crashed".into());
        get_phases(run).publishing_end = 0.5;
        run.publishers[0].confirmed = 500;
        run.faults[0].windows.clear();
    });
    assert_same_settings(|run| {
        run.phases = None;
        run.publishers.clear();
    });
}

#[test]
fn two_old_results_are_compared_by_digest() {
    let mut changed = build_old_run();
    changed.subscriptions[0].consumer.clients = 2;
    assert_eq!(compare_runs([build_old_run()], [changed.clone()]).verdict(), Pass);

    changed.plan_digest = "other".into();
    let comparison = compare_runs([build_old_run()], [changed]);
    assert_eq!(comparison.verdict(), Inconclusive);
    assert_eq!(list_differing_keys(&comparison), ["subscriptions.shipping.clients"]);
}

fn build_search(mut run: Run, plan_digest: &str, found_rate: f64) -> Results {
    run.publishers[0].requested_rate = Some(found_rate);
    let capacity =
        Capacity { rate: found_rate, plan_digest: plan_digest.into(), ..Default::default() };
    Results { capacity: Some(capacity), ..build_results([run]) }
}

#[test]
fn old_capacity_result_is_compared_on_settings_other_than_rate() {
    let base = build_search(build_old_run(), "old", 1000.0);
    let compare_search = |run, found_rate| {
        Comparison::from_results(&base, &build_search(run, "new", found_rate), DEFAULT_TOLERANCE)
    };
    assert_eq!(compare_search(build_new_run(&[]), 950.0).verdict(), Pass);
    assert_eq!(compare_search(build_new_run(&[]), 500.0).verdict(), Fail);

    let mut changed = build_new_run(&[]);
    changed.subscriptions[0].consumer.clients = 2;
    let comparison = compare_search(changed, 500.0);
    assert_eq!(comparison.verdict(), Inconclusive);
    assert_eq!(list_differing_keys(&comparison), ["subscriptions.shipping.clients"]);
}

#[test]
fn capacity_comparison_ignores_stored_settings_that_the_search_sets() {
    let fault_key = "publishers.checkout.faults.0.bandwidth.rate";
    let base = build_search(build_new_run(&[("publishers.checkout.rate", "950/s")]), "a", 950.0);
    let compare_search = |settings, plan_digest| {
        let new = build_search(build_new_run(settings), plan_digest, 1000.0);
        Comparison::from_results(&base, &new, DEFAULT_TOLERANCE)
    };
    assert_eq!(compare_search(&[("duration", "20s")], "a").verdict(), Pass);
    let changed_settings = [(fault_key, "1MB/s")];
    let comparison = compare_search(&changed_settings, "b");
    assert_eq!(comparison.verdict(), Inconclusive);
    assert_eq!(list_differing_keys(&comparison), [fault_key]);
}
