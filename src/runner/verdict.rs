//! The result of a load run, from one process or merged from shards, and its verdict.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{
    check::{Conclusion, Severity},
    metrics::compute_rate,
    outcome::{
        Check, Endpoint, FaultResult, Harness, Metrics, Phases, PublisherResult, Run,
        SubscriptionResult, TargetUsage, ThresholdResult, Verdict,
    },
    scenario::{Load, Scenario, Threshold},
};

/// After stalls of the harness that add up to this, a failed threshold may not be the target's.
const MAX_STALLED_SECONDS: f64 = 1.0;
/// The metrics that are sums over shards, and so need the shards to have run at the same time.
const RATE_METRICS: [&str; 3] = ["rate", "done_rate", "bytes_per_second"];

/// Something about a run, other than a check or a threshold, that affects its verdict.
#[derive(Debug, Clone)]
pub struct Reason {
    pub severity: Severity,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct LoadResult {
    pub publishers: IndexMap<String, PublisherResult>,
    pub subscriptions: IndexMap<String, SubscriptionResult>,
    pub faults: Vec<FaultResult>,
    pub harness: Harness,
    pub target_usage: Option<TargetUsage>,
    pub phases: Option<Phases>,
    pub publishing_started_at: Option<jiff::Timestamp>,
    /// The last lines of a launched target that crashed.
    pub last_target_output: Vec<String>,
    pub reasons: Vec<Reason>,
    /// The shards did not publish at the same time.
    pub has_disjoint_shards: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Thresholds {
    publishers: BTreeMap<String, Vec<Threshold<PublisherResult>>>,
    subscriptions: BTreeMap<String, Vec<Threshold<SubscriptionResult>>>,
    target: Vec<Threshold<TargetUsage>>,
}

impl Thresholds {
    pub fn from_scenario(scenario: &Scenario, load: &Load) -> Self {
        Self {
            publishers: load
                .publishers
                .iter()
                .map(|(name, plan)| (name.clone(), plan.thresholds.clone()))
                .collect(),
            subscriptions: scenario
                .subscriptions
                .iter()
                .map(|(name, plan)| (name.clone(), plan.thresholds.clone()))
                .collect(),
            target: load.thresholds.clone(),
        }
    }
}

/// Which threshold results can be attributed to the target.
#[derive(Debug, Clone, Copy)]
struct MetricValidity {
    /// The metrics of an incomplete run can neither meet a threshold nor miss it.
    is_complete: bool,
    has_harness_stall: bool,
    has_disjoint_shards: bool,
}

impl MetricValidity {
    fn evaluate_thresholds<Owner: Metrics>(
        self,
        thresholds: Option<&Vec<Threshold<Owner>>>,
        owner: Option<&Owner>,
    ) -> Vec<ThresholdResult> {
        let evaluate_threshold = |threshold: &Threshold<Owner>| {
            let (Some(owner), true) = (owner, self.is_complete) else {
                return threshold.build_unmeasured_result();
            };
            let result = threshold.evaluate_metric(owner);
            let is_in_doubt = self.has_harness_stall && result.verdict == Verdict::Fail
                || self.has_disjoint_shards && RATE_METRICS.contains(&result.metric.as_str());
            if is_in_doubt {
                ThresholdResult { verdict: Verdict::Inconclusive, ..result }
            } else {
                result
            }
        };
        thresholds.into_iter().flatten().map(evaluate_threshold).collect()
    }
}

/// The worst severity of the checks, thresholds and reasons. What did not run has no effect.
fn compute_verdict(conclusions: impl Iterator<Item = Conclusion>, reasons: &[Reason]) -> Severity {
    let reason_severities = reasons.iter().map(|reason| reason.severity);
    conclusions.filter_map(Conclusion::severity).chain(reason_severities).max().unwrap_or_default()
}

impl LoadResult {
    /// Converts the result to its stored form. `identity` has the fields that identify the run.
    ///
    /// A single shard passes no `thresholds`: they, and the evidence that only all shards together
    /// must have, are evaluated by the merge.
    pub fn into_run(mut self, identity: Run, thresholds: Option<&Thresholds>) -> Run {
        let confirmed_count: u64 =
            self.publishers.values().map(|publisher| publisher.confirmed).sum();
        self.harness.messages_per_cpu_second =
            compute_rate(confirmed_count as f64, self.harness.cpu_seconds).round();
        let is_complete =
            self.reasons.iter().all(|reason| reason.severity < Severity::Inconclusive);
        let mut target_thresholds = Vec::new();
        if let Some(thresholds) = thresholds.filter(|_| self.phases.is_some()) {
            let validity = MetricValidity {
                is_complete,
                has_harness_stall: self.harness.stalled_seconds >= MAX_STALLED_SECONDS,
                has_disjoint_shards: self.has_disjoint_shards,
            };
            self.evaluate_client_thresholds(thresholds, validity);
            target_thresholds =
                validity.evaluate_thresholds(Some(&thresholds.target), self.target_usage.as_ref());
            if is_complete {
                self.add_missing_evidence();
            }
        }
        let unsent_count: u64 = self.publishers.values().map(|publisher| publisher.unsent).sum();
        if unsent_count > 0 && is_complete {
            let text = format!("{unsent_count} scheduled messages were never sent");
            self.reasons.push(Reason { severity: Severity::Warn, text });
        }

        let run = Run {
            reasons: self.reasons.iter().map(|reason| reason.text.clone()).collect(),
            reasons_verdict: self
                .reasons
                .iter()
                .map(|reason| reason.severity)
                .max()
                .map(Verdict::from),
            endpoint: Endpoint {
                last_output: self.last_target_output,
                ..identity.endpoint.clone()
            },
            publishers: self.publishers,
            subscriptions: self.subscriptions,
            faults: self.faults,
            thresholds: target_thresholds,
            harness: self.harness,
            target_usage: self.target_usage,
            phases: self.phases,
            publishing_started_at: self.publishing_started_at,
            ..identity
        };
        let check_verdicts = run.checks().map(|(_, verdict)| verdict);
        let verdicts =
            check_verdicts.chain(run.all_thresholds().map(|threshold| threshold.verdict));
        Run {
            verdict: compute_verdict(verdicts.map(Conclusion::from), &self.reasons).into(),
            ..run
        }
    }

    fn evaluate_client_thresholds(&mut self, thresholds: &Thresholds, validity: MetricValidity) {
        for (name, result) in &mut self.publishers {
            result.thresholds =
                validity.evaluate_thresholds(thresholds.publishers.get(name), Some(&*result));
        }
        for (name, result) in &mut self.subscriptions {
            result.thresholds =
                validity.evaluate_thresholds(thresholds.subscriptions.get(name), Some(&*result));
            let is_failed_stall = |threshold: &&ThresholdResult| {
                threshold.metric == "longest_stall" && threshold.verdict == Verdict::Fail
            };
            if let Some(threshold) = result.thresholds.iter().find(is_failed_stall)
                && let Some(progress) = result.checks.get_mut(&Check::Progress)
            {
                progress.verdict = Verdict::Fail;
                progress.summary = format!(
                    "a stall of {:.0} ms violates `{}`",
                    result.longest_stall_ms, threshold.rule
                );
            }
        }
    }

    /// A run without evidence cannot pass.
    fn add_missing_evidence(&mut self) {
        let idle_publishers =
            self.publishers.iter().filter(|(_, publisher)| publisher.confirmed == 0);
        let publisher_texts =
            idle_publishers.map(|(name, _)| format!("no message of {name} was confirmed"));
        let unfired_faults = self.faults.iter().filter(|fault| fault.fired_count == 0);
        let fault_texts = unfired_faults
            .map(|fault| format!("the {} fault on {} never fired", fault.fault, fault.owner));
        let texts = publisher_texts.chain(fault_texts);
        self.reasons.extend(texts.map(|text| Reason { severity: Severity::Inconclusive, text }));
    }
}
