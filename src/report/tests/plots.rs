//! The contents of the plots.

use super::{assert_contains_all, fixtures::*, render_all_files, render_summary_text};

/// Returns the height in pixels of each point whose tooltip shows `value_text`.
fn find_point_heights(svg: &str, value_text: &str) -> Vec<i32> {
    let points = svg.split(['"', ';']).filter(|point| point.ends_with(&format!("|{value_text}")));
    points.map(|point| 380 - point.split('|').nth(1).unwrap().parse::<i32>().unwrap()).collect()
}

#[test]
fn burst_plots_have_every_run_group_with_its_recovery_time() {
    let runs = build_burst_runs([Some(2000.0), Some(670.0), None]);
    let files = render_all_files(&build_results(runs));
    assert_contains_all(
        &files["plots/backlog.svg"],
        &["pull: recovers in 2 s", "streaming-pull: recovers in 670 ms", "push: does not recover"],
    );
    for name in ["plots/backlog.svg", "plots/latency-over-time.svg"] {
        assert_eq!(files[name].matches(r#"class="series""#).count(), 3);
        assert_contains_all(&files[name], &[">peak<"]);
    }
}

#[test]
fn single_run_shows_stages_recovery_and_handler_utilization() {
    let mut run = build_burst_runs([Some(670.0); 3]).remove(0);
    run.subscriptions[0].handler_utilization = Some(0.42);
    let results = build_results([run]);
    assert_contains_all(
        &render_summary_text(&results),
        &["during peak 900 890/s 737 ms 900 ms", "handlers busy 42%, backlog cleared in 670 ms"],
    );
    assert_contains_all(&render_all_files(&results)["plots/throughput.svg"], &[">peak<"]);
}

#[test]
fn latency_plots_draw_the_thresholds_of_their_own_latency() {
    let mut runs = build_burst_runs([Some(670.0); 3]);
    for run in &mut runs {
        run.subscriptions[0].thresholds = vec![
            build_threshold("latency.p99 < 50ms", 50.0, 3.0),
            build_threshold("latency.p50 < 2s during peak", 2000.0, 737.0),
            build_threshold("ack.p99 < 9ms", 9.0, 3.0),
        ];
    }
    for runs in [&runs[..1], &runs] {
        let files = render_all_files(&build_results(runs.to_vec()));
        let by_percentile = &files["plots/latency.svg"];
        let over_time = &files["plots/latency-over-time.svg"];
        assert_contains_all(by_percentile, &["latency.p99 &lt; 50ms", ">100 ms<"]);
        assert_contains_all(over_time, &["latency.p99 &lt; 50ms", "2s during peak", ">10 s<"]);
        assert!(!by_percentile.contains("during peak") && !over_time.contains("ack.p99"));
    }
}

#[test]
fn catch_up_spike_does_not_flatten_other_series() {
    let mut run = build_load_run(1000.0, generate_latency(1.0));
    let mut late = run.subscriptions[0].clone();
    for (point, unique) in late.timeline.iter_mut().zip([0, 0, 40_000]) {
        point.unique = unique;
    }
    late.timeline[1].backlog = 40_000;
    run.subscriptions[0].timeline[1].backlog = 30;
    run.subscriptions.insert("late".into(), late);
    let files = render_all_files(&build_results([run]));
    let throughput = &files["plots/throughput.svg"];
    assert_contains_all(throughput, &["▲ marks values above the axis, up to 40,000."]);
    assert!(find_point_heights(throughput, "1,000")[0] > 200);
    assert!(find_point_heights(&files["plots/backlog.svg"], "30")[0] > 100);
}

#[test]
fn published_burst_is_not_clipped() {
    let mut run = build_load_run(100.0, generate_latency(1.0));
    run.publishers[0].timeline[1].confirmed = 5000;
    run.subscriptions[0].timeline[1].unique = 5000;
    assert!(!render_all_files(&build_results([run]))["plots/throughput.svg"].contains('▲'));
}

#[test]
fn plot_states_how_many_publishers_and_subscriptions_it_omits() {
    let mut run = build_load_run(1000.0, generate_latency(1.0));
    for index in 1..8 {
        run.publishers.insert(format!("p{index}"), run.publishers[0].clone());
        run.subscriptions.insert(format!("s{index}"), run.subscriptions[0].clone());
    }
    assert_contains_all(
        &render_all_files(&build_results([run]))["plots/throughput.svg"],
        &["The first 2 of 8 publishers.", "The worst 5 of 8 subscriptions."],
    );
}
