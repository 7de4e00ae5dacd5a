//! The tables and conclusions of reports that compare variants or targets.

use super::{assert_contains_all, fixtures::*, render_all_files, render_summary_text};
use crate::outcome::{Verdict::*, *};

#[test]
fn ranking_requires_significant_difference() {
    let render_ranking = |rates: [(&str, [f64; 3]); 3]| {
        let runs = rates.map(|(delivery, rates)| {
            rates.map(|value| set_variant(build_saturated_run(value), "reference", delivery))
        });
        render_summary_text(&build_results(runs.concat()))
    };
    let steady = [990.0, 1000.0, 1010.0];
    let high_variance = [700.0, 1100.0, 1600.0];
    let distinct = render_ranking([
        ("pull", steady),
        ("push", steady.map(|value| value / 2.0)),
        ("stream", steady.map(|value| value * 2.0)),
    ]);
    let sentence = "At saturation, stream has the highest throughput: 2,000/s, against 1,000/s for pull and 500/s for push.";
    assert_contains_all(
        &distinct,
        &[sentence, "Consumer settings are equal: no work, 1 client with no concurrency limit"],
    );
    let tied = render_ranking([
        ("pull", steady),
        ("push", steady.map(|value| value / 2.0)),
        ("stream", steady.map(|value| value + 9.0)),
    ]);
    assert_contains_all(&tied, &["stream and pull tie for the highest throughput"]);
    let noisy = render_ranking([("pull", steady), ("push", high_variance), ("stream", steady)]);
    assert_contains_all(&noisy, &["throughput is a tie"]);
}

#[test]
fn targets_and_variants_are_ranked_separately_and_failed_runs_are_flagged() {
    let build_run = |target, delivery, ms| {
        set_variant(build_load_run(1000.0, generate_latency(ms)), target, delivery)
    };
    let mut runs = [
        build_run("a", "pull", 1.0),
        build_run("a", "push", 4.0),
        build_run("b", "pull", 90.0),
        add_message_loss(build_run("b", "push", 20.0)),
    ];
    runs[3].subscriptions[0].consumer.concurrency = Some(2);
    let phrases = [
        "At 1,000/s on a, pull has the lowest median latency",
        "At 1,000/s on b, push, although it failed, has the lowest",
        "a is the target with the lowest median latency in every variant",
        "Consumer settings differ: concurrency (unlimited and 2).",
        "Without repeats",
    ];
    assert_contains_all(&render_summary_text(&build_results(runs)), &phrases);
}

#[test]
fn ranking_ignores_subscriptions_with_identical_consumers() {
    let build_run = |delivery: &str, ms, others_ms| {
        let mut run =
            set_variant(build_load_run(1000.0, generate_latency(ms)), "reference", delivery);
        run.subscriptions[0].consumer.delivery = delivery.into();
        let other = build_load_run(90_000.0, generate_latency(others_ms)).subscriptions[0].clone();
        run.subscriptions.extend(["audit", "nightly"].map(|name| (name.into(), other.clone())));
        run
    };
    let text = render_summary_text(&build_results([
        build_run("pull", 9.0, 100.0),
        build_run("push", 2.0, 900.0),
    ]));
    assert_contains_all(
        &text,
        &[
            "shipping: At 1,000/s, push has the lowest median latency",
            "The table omits 2 other subscriptions",
        ],
    );
    assert!(!text.contains("audit") && !text.contains("181,000"), "{text}");
}

#[test]
fn steady_rates_within_three_percent_tie() {
    let render_ranking = |push_rate| {
        let runs = [("streaming-pull", 500.0), ("push", push_rate)].map(|(delivery, rate)| {
            let mut run = set_variant(build_saturated_run(rate), "reference", delivery);
            let subscription = &mut run.subscriptions[0];
            subscription.consumer.work_ms = 20.0;
            subscription.consumer.concurrency = Some(10);
            subscription.done_rate = rate;
            vec![run; 5]
        });
        render_summary_text(&build_results(runs.concat()))
    };
    let tie = "At saturation, throughput is a tie: 500/s for streaming-pull and 490/s for push; \
        the handlers were the limit in every run.";
    assert_contains_all(&render_ranking(490.0), &[tie]);
    let win = "streaming-pull has the highest throughput: 500/s, against 400/s for push.";
    assert_contains_all(&render_ranking(400.0), &[win]);
}

fn build_flow_controlled_run(delivery: &str, peak_outstanding: u64) -> Run {
    let mut run = set_variant(build_saturated_run(2000.0), "reference", delivery);
    run.subscriptions[0].peak_total_outstanding = Some(peak_outstanding);
    run.subscriptions[0].consumer = Consumer {
        delivery: delivery.into(),
        clients: 4,
        concurrency: Some(10),
        max_outstanding: 10,
        work_ms: 20.0,
        start_seconds: 0.0,
    };
    run
}

#[test]
fn settings_are_not_called_equal_if_flow_control_does_not_limit_push() {
    let runs = [build_flow_controlled_run("pull", 40), build_flow_controlled_run("push", 512)];
    let text = render_summary_text(&build_results(runs));
    let sentences = [
        "Handlers are equal: 20 ms of work, 4 clients with 10 handlers each.",
        "Outstanding limits differ: pulling clients may hold 40 messages in total, but the target \
         sets the limit for push, which held up to 512.",
    ];
    assert_contains_all(&text, &sentences);
    assert!(!text.contains("settings are equal"), "{text}");
}

#[test]
fn settings_are_called_equal_only_if_every_subscription_key_is_equal() {
    let mut runs = ["pull", "streaming-pull"].map(|delivery| Run {
        settings: Some([("subscriptions.shipping.delivery".into(), delivery.into())].into()),
        ..build_flow_controlled_run(delivery, 40)
    });
    let equal = "Consumer settings are equal: 20 ms of work, 4 clients with 10 handlers each, and \
        up to 40 outstanding messages.";
    assert_contains_all(&render_summary_text(&build_results(runs.clone())), &[equal]);

    runs[1].settings = Some([("subscriptions.shipping.ack_deadline".into(), "60s".into())].into());
    runs[1].subscriptions[0].consumer.max_outstanding = 20;
    let different =
        "Consumer settings differ: flow_control.max_messages (10 and 20) and ack_deadline.";
    assert_contains_all(&render_summary_text(&build_results(runs)), &[different]);
}

/// Builds a run with `shipping` on a topic at 565/s, and `ledger` on a topic at 141/s.
fn build_two_topic_run(target: &str, median_ms: f64) -> Run {
    let mut run = build_load_run(565.0, generate_latency(median_ms));
    run.target = target.into();
    run.publishers[0].requested_rate = Some(565.0);
    let mut payments = build_load_run(141.0, generate_latency(median_ms));
    payments.publishers[0].requested_rate = Some(141.0);
    payments.publishers[0].topic = "payments".into();
    payments.subscriptions[0].topic = "payments".into();
    run.publishers.insert("billing".into(), payments.publishers[0].clone());
    run.subscriptions.insert("ledger".into(), payments.subscriptions[0].clone());
    run
}

#[test]
fn each_row_has_the_rates_of_its_topic_and_its_own_verdict() {
    let mut runs = [build_two_topic_run("a", 1.0), build_two_topic_run("b", 5.0)];
    runs[1].verdict = Fail;
    runs[1].subscriptions[0].checks.insert(Check::AtLeastOnce, build_check(Fail));
    let phrases = [
        "✓ pass shipping a 565/s 565/s 565/s",
        "✗ fail shipping b 565/s 565/s 565/s",
        "✓ pass ledger a 141/s 141/s 141/s",
        "✓ pass ledger b 141/s 141/s 141/s",
        "a has the lowest median latency for shipping and ledger.",
        "1 pass, 1 fail; passed on a, failed on b",
    ];
    assert_contains_all(&render_summary_text(&build_results(runs.clone())), &phrases);

    runs[0].verdict = Fail;
    runs[0].publishers[1].thresholds.push(build_threshold("rate >= 150/s", 150.0, 141.0));
    let phrases = ["✓ pass shipping a", "✗ fail ledger a"];
    assert_contains_all(&render_summary_text(&build_results(runs)), &phrases);
}

#[test]
fn target_table_has_startup_time_usage_and_publish_latency() {
    let mut runs = [build_two_topic_run("a", 1.0), build_two_topic_run("b", 5.0)];
    runs[0].target_usage = Some(TargetUsage {
        startup_ms: Some(2500.0),
        cpu_percent: 37.0,
        peak_rss_bytes: 200 << 20,
        ..Default::default()
    });
    let p50 = crate::report::format::format_millis(generate_latency(1.0).percentiles.p50);
    let phrases = [
        "target start-up CPU memory publish p50 publish p99",
        &format!("a 2.5 s 37% 200.0 MiB {p50}"),
    ];
    assert_contains_all(&render_summary_text(&build_results(runs)), &phrases);
}

#[test]
fn burst_is_ranked_by_backlog_recovery() {
    let render_burst =
        |times: [Option<f64>; 3]| render_summary_text(&build_results(build_burst_runs(times)));
    assert_contains_all(
        &render_burst([Some(2000.0), Some(670.0), None]),
        &[
            "streaming-pull recovers first: 670 ms, against 2 s for pull; push did not recover.",
            "pass pull 2 s",
            "pass push never",
        ],
    );
    assert_contains_all(
        &render_burst([Some(90.0), Some(20.0), Some(0.0)]),
        &["forms, recovery time is a tie", "pass push no backlog"],
    );
    assert_contains_all(
        &render_burst([None; 3]),
        &["pull, streaming-pull and push did not recover"],
    );
    assert_contains_all(&render_burst([Some(0.0); 3]), &["median latency is a tie"]);
}

#[test]
fn matrix_is_ranked_by_its_threshold_with_passing_cells_first() {
    let mut runs = build_matrix_runs();
    // The best value of all, in a cell that fails a check.
    runs[23].subscriptions[0].thresholds[0].actual = Some(1.0);
    runs[23] = add_message_loss(runs[23].clone());
    let results = build_results(runs);
    let text = render_summary_text(&results);
    let conclusion = "\n14 of 24 cells pass; streaming-pull, concurrency=8, clients=2 has the best \
        done.p99: 20 ms, tied with 7 more.\n";
    assert_contains_all(&text, &[conclusion]);

    let is_row = |line: &&str| line.contains("1,000/s") && line.starts_with(['✓', '✗']);
    let rows: Vec<_> = text.lines().filter(is_row).collect();
    assert_eq!(rows.len(), 24, "{text}");
    assert!(rows[..14].iter().all(|row| row.starts_with("✓ pass")), "{text}");
    assert_contains_all(rows[0], &["streaming-pull 8 2 20 ms"]);
    assert_contains_all(rows[14], &["✗ fail push 8 2 1 ms"]);
    assert_contains_all(rows[23], &["✗ fail push 1 1 352 ms"]);

    let heat_map = &render_all_files(&results)["plots/matrix.svg"];
    assert_eq!([heat_map.matches(">✓ ").count(), heat_map.matches(">✗ ").count()], [14, 10]);
}

#[test]
fn matrix_names_no_best_cell_if_all_passing_cells_tie() {
    let mut runs = build_matrix_runs();
    runs.retain(|run| run.subscriptions[0].consumer.concurrency == Some(8));
    let conclusion = "All 6 cells pass, and they tie on done.p99: 20 ms to 44 ms.";
    assert_contains_all(&render_summary_text(&build_results(runs)), &[conclusion]);
}

#[test]
fn lower_bound_ranks_the_highest_value_first() {
    let runs = [("pull", 900.0), ("push", 2000.0)].map(|(delivery, rate)| {
        let mut run = set_variant(build_saturated_run(rate), "reference", delivery);
        let thresholds = &mut run.subscriptions[0].thresholds;
        thresholds.push(build_threshold("missing = 0", 0.0, 0.0));
        thresholds.push(build_threshold("rate >= 500/s", 500.0, rate));
        run
    });
    let conclusion = "All 2 cells pass; push has the best rate: 2,000/s.";
    assert_contains_all(&render_summary_text(&build_results(runs)), &[conclusion]);
}
