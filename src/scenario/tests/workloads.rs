//! Named stages, weighted values, log-normal `work`, and the warning about too few handlers.

use super::*;

const STAGES: &str = "stages: [{name: night, to: 100/s, hold: 10s}, {to: 0, hold: 1s}, \
                      {name: peak, to: 1000/s, over: 2s, hold: 3s}]";

#[test]
fn invalid_distributions_are_rejected() {
    for (message, expected) in [
        ("size: {weighted: {}}", "at least one weight"),
        ("size: {weighted: {1KB: 0}}", "at least one weight"),
        ("size: {weighted: {1KB: -1}}", "negative"),
        ("size: {weighted: {1KB: 1e308, 2KB: 1e308}}", "exceeds the limit"),
        ("size: {weighted: {1KB: 95%, 2KB: 5}}", "percentage"),
        ("size: {weighted: {large: 1}}", "a size such as"),
        ("size: {weighted: {11MB: 1}}", "exceeds the limit of 10MB"),
        ("size: {min: 1, weighted: {1KB: 1}}", "or only `weighted`"),
        ("attributes: {type: {weigted: {a: 1}}}", "did you mean `weighted`?"),
        ("attributes: {type: [a, {weighted: {b: 1}}]}", "item of a list"),
    ] {
        assert_rejected(&build_yaml(&format!("message: {{{message}}}"), "", ""), &[], expected);
    }
    for (work, expected) in [
        ("{p50: 2s, p99: 1s}", "`p50` (2s) must not exceed `p99` (1s)"),
        ("{p50: 0, p99: 1s}", "greater than 0s"),
        ("{p50: 1s, max: 2s}", "both `p50` and `p99`"),
    ] {
        assert_rejected(&build_yaml("", &format!("work: {work}"), ""), &[], expected);
    }
}

#[test]
fn extreme_log_normal_work_is_bounded() {
    let work = parse_subscription("work: {p50: 1ns, p99: 365d}").work;
    assert_eq!(work.max().as_secs(), limits::MAX_SECONDS);
    assert!(work.mean() <= work.max() && work.compute_quantile(0.0).is_zero());
}

#[test]
fn stage_threshold_requires_measured_stage_and_stage_metric() {
    for (threshold, top_level, expected) in [
        ("done.p99 < 1s during peek", "", "did you mean `peak`?"),
        ("done.p99 < 1s during", "", "must be followed by"),
        ("nacks = 0 during peak", "", "`during` does not apply to `nacks`"),
        ("done.p99 < 1s during peak", "duration: 5s", "never runs"),
        ("done.p99 < 1s during night", "warmup: 10s", "within the `warmup`"),
    ] {
        let yaml = build_yaml(STAGES, &format!("thresholds: [{threshold}]"), top_level);
        assert_rejected(&yaml, &[], expected);
    }
    let duplicate = "rate: 1, stages: [{name: a, hold: 1s}, {name: a, hold: 1s}]";
    assert_rejected(&build_yaml(duplicate, "", ""), &[], "also named `a`");
}

#[test]
fn stage_range_includes_ramp_and_ends_with_duration() {
    let scenario = parse_scenario(&build_yaml(STAGES, "", "duration: 15s"));
    let stages = get_load(&scenario).list_named_stages(StageScope::Topic("orders"));
    let seconds =
        stages.iter().map(|(name, range)| (*name, range.start.as_secs()..range.end.as_secs()));
    assert_eq!(Vec::from_iter(seconds), [("night", 0..10), ("peak", 11..15)]);
}

#[test]
fn digest_depends_on_weights_but_not_on_their_spelling_or_stage_names() {
    let compute_digest = |keys: &str| parse_scenario(&build_yaml(keys, "", "")).compute_digest();
    assert_eq!(compute_digest(STAGES), compute_digest(&STAGES.replace("name: peak,", "")));
    for template in
        ["message: {size: {weighted: {#}}}", "message: {attributes: {a: {weighted: {#}}}}"]
    {
        let [digest, respelled, reweighted] =
            ["100: 3, 200: 1", "200: 25%, 100: 75%", "100: 2, 200: 1"]
                .map(|weights| compute_digest(&template.replace('#', weights)));
        assert_eq!(digest, respelled);
        assert_ne!(digest, reweighted);
    }
}

#[test]
fn warning_is_given_only_if_peak_rate_exceeds_handlers() {
    let list_warnings = |publisher: &str, subscription: &str| {
        parse_scenario(&build_yaml(publisher, subscription, "")).list_warnings().join("\n")
    };
    let warning = list_warnings(STAGES, "work: 30ms, concurrency: 10");
    for expected in ["subscriptions.shipping", "at most 333/s", "up to 1000/s", "needs 30 handlers"]
    {
        assert!(warning.contains(expected), "{warning}");
    }
    let ordered = list_warnings("message: {ordering_keys: 5}", "work: 30ms, ordering: true");
    assert!(ordered.contains("`ordering_keys`"), "{ordered}");

    assert_eq!(list_warnings(STAGES, "work: 30ms, concurrency: 10, clients: 3"), "");
    assert_eq!(list_warnings("rate: max", "work: 30ms, concurrency: 1"), "");
    let filtered = r#"work: 30ms, concurrency: 10, filter: 'attributes.type = "paid"'"#;
    assert_eq!(
        list_warnings("message: {attributes: {type: [new, paid, sent, lost]}}", filtered),
        ""
    );
}
