//! Merges the shards of one run.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use indexmap::IndexSet;

use super::record::{ShardRecord, SubscriptionRecords};
use crate::{
    check::{Conclusion, Severity},
    history::EndReason,
    metrics::{Merge, merge_by_name},
    outcome::{Hint, Run, Sharding, SubscriptionResult, generate_hints},
    runner::verdict::{LoadResult, Reason, Thresholds},
};

/// Shards count as concurrent if their starts differ by at most this allowance for clock skew plus
/// this fraction of the publishing time.
const MAX_CLOCK_SKEW_SECONDS: f64 = 1.0;
const MAX_START_SPREAD_FRACTION: f64 = 0.1;
const MAX_LISTED_SHARD_COUNT: usize = 10;

pub struct RunMerger {
    /// The first shard's run, for the fields that identify it.
    identity: Run,
    shard_count: u32,
    present_indices: BTreeSet<u32>,
    target_names: IndexSet<String>,
    addresses: IndexSet<String>,
    /// When each shard started publishing, in Unix seconds.
    start_times: Vec<f64>,
    result: LoadResult,
    summaries: SubscriptionRecords,
    thresholds: Thresholds,
}

impl RunMerger {
    pub fn new(first_shard: &Run) -> Self {
        Self {
            identity: Run { known_failures: Vec::new(), ..first_shard.clone() },
            shard_count: first_shard.sharding.as_ref().map_or(0, |sharding| sharding.count),
            present_indices: BTreeSet::new(),
            target_names: IndexSet::new(),
            addresses: IndexSet::new(),
            start_times: Vec::new(),
            result: LoadResult::default(),
            summaries: SubscriptionRecords::new(),
            thresholds: Thresholds::default(),
        }
    }

    pub fn add_shard(&mut self, shard: Run, record: ShardRecord) -> Result<()> {
        let index = self.validate_shard(&shard)?;
        let has_started = shard.phases.is_some();
        let severity = Conclusion::from(record.verdict).severity().unwrap_or_default();
        // In format 1, a shard that did not start has its reason only in its result.
        let texts = if has_started { &record.reasons } else { &shard.reasons };
        self.result.reasons.extend(
            texts.iter().map(|text| Reason { severity, text: format!("shard {index}: {text}") }),
        );
        if !has_started {
            return Ok(());
        }
        self.target_names.insert(shard.target.clone());
        self.addresses.insert(shard.endpoint.address.clone());
        self.start_times.push(get_publishing_start(&shard));
        self.thresholds = record.thresholds;
        self.identity.started_at = self.identity.started_at.min(shard.started_at);
        self.identity.seconds = self.identity.seconds.max(shard.seconds);
        for (name, summary) in record.subscriptions {
            self.summaries.entry(name).or_default().merge(summary);
        }

        let result = &mut self.result;
        if self.present_indices.is_empty() {
            result.phases = shard.phases;
            result.publishing_started_at = shard.publishing_started_at;
            result.faults = shard.faults;
        } else {
            result
                .faults
                .iter_mut()
                .zip(shard.faults)
                .for_each(|(merged, fault)| merged.merge_from(fault));
        }
        result.harness.merge_from(shard.harness);
        merge_by_name(&mut result.publishers, shard.publishers);
        merge_by_name(&mut result.subscriptions, shard.subscriptions);
        self.present_indices.insert(index);
        Ok(())
    }

    /// Returns the shard's index.
    fn validate_shard(&self, shard: &Run) -> Result<u32> {
        let expected = &self.identity;
        let Sharding { count, present } = shard.sharding.clone().unwrap_or_default();
        let index = present.first().copied().unwrap_or_default();
        let ensure_equal = |field: &str, actual: &dyn ToString, expected: &dyn ToString| {
            let [actual, expected] = [actual, expected].map(ToString::to_string);
            ensure!(actual == expected, "shard {index} has {field} {actual}, expected {expected}");
            Ok(())
        };
        ensure_equal("run id", &shard.run_id, &expected.run_id)?;
        ensure_equal("shard count", &count, &self.shard_count)?;
        ensure_equal("plan_digest", &shard.plan_digest, &expected.plan_digest)?;
        ensure_equal("seed", &shard.seed, &expected.seed)?;
        ensure_equal("project", &get_project(shard), &get_project(expected))?;
        ensure!(!self.present_indices.contains(&index), "shard {index} is given twice");
        Ok(index)
    }

    pub fn finish(mut self) -> Run {
        let missing_shards = self.describe_missing_shards();
        let overlap_hint = self.scale_disjoint_rates();
        let Self { mut identity, mut result, .. } = self;
        result.reasons.extend(
            missing_shards.clone().map(|text| Reason { severity: Severity::Inconclusive, text }),
        );
        for (name, mut summary) in self.summaries {
            let Some(subscription) = result.subscriptions.get_mut(&name) else { continue };
            if let Some(text) = &missing_shards {
                summary.replace_end_reason(EndReason::Incomplete(text.clone()));
            }
            // A message that was redelivered to another shard was a first delivery for both.
            let first_delivery_count = subscription.unique.max(1) as f64;
            summary.write_results(subscription);
            subscription.rate *= subscription.unique as f64 / first_delivery_count;
            rebuild_backlog(subscription);
        }
        identity.sharding = Some(Sharding {
            count: self.shard_count,
            present: self.present_indices.into_iter().collect(),
        });
        if !self.addresses.is_empty() {
            identity.target = Vec::from_iter(self.target_names).join(", ");
            identity.endpoint.address = Vec::from_iter(self.addresses).join(", ");
        }
        let mut run = result.into_run(identity, Some(&self.thresholds));
        run.hints = overlap_hint.into_iter().chain(generate_hints(&run)).collect();
        run
    }

    fn describe_missing_shards(&self) -> Option<String> {
        let missing: Vec<_> =
            (0..self.shard_count).filter(|index| !self.present_indices.contains(index)).collect();
        if missing.is_empty() {
            return None;
        }
        let listed: Vec<_> =
            missing.iter().take(MAX_LISTED_SHARD_COUNT).map(u32::to_string).collect();
        let ellipsis = if missing.len() > listed.len() { ", …" } else { "" };
        Some(format!(
            "{} of {} shards left no result (shard {}{ellipsis})",
            missing.len(),
            self.shard_count,
            listed.join(", ")
        ))
    }

    /// The sum of the shards' rates is a rate only if they published at the same time. Otherwise it
    /// is spread over the whole period.
    fn scale_disjoint_rates(&mut self) -> Option<Hint> {
        let phases = self.result.phases?;
        let publishing_seconds = (phases.publishing_end - phases.warmup_end).max(0.0);
        let starts = self.start_times.iter().copied();
        let spread_seconds = starts.clone().reduce(f64::max)? - starts.reduce(f64::min)?;
        if spread_seconds <= MAX_CLOCK_SKEW_SECONDS + MAX_START_SPREAD_FRACTION * publishing_seconds
        {
            return None;
        }
        self.result.has_disjoint_shards = true;
        let factor = publishing_seconds / (publishing_seconds + spread_seconds);
        for publisher in self.result.publishers.values_mut() {
            publisher.rate *= factor;
            publisher.bytes_per_second *= factor;
        }
        for subscription in self.result.subscriptions.values_mut() {
            subscription.rate *= factor;
            subscription.done_rate *= factor;
        }
        Some(Hint {
            finding: format!(
                "The shards started {spread_seconds:.1} s apart and published for {publishing_seconds:.1} s each, \
                 so their rates are inconclusive. The rates shown are averages over the whole period."
            ),
            remedy: "Give every shard the same --start-at, and synchronize the machines' clocks."
                .into(),
        })
    }
}

/// In Unix seconds. For a result of release 0.1.0 it is derived from the end of the run.
fn get_publishing_start(shard: &Run) -> f64 {
    let to_seconds = |timestamp: jiff::Timestamp| timestamp.as_duration().as_secs_f64();
    let derive_from_end =
        || to_seconds(shard.started_at) + shard.seconds - shard.phases.unwrap_or_default().idle_end;
    shard.publishing_started_at.map_or_else(derive_from_end, to_seconds)
}

/// A result of release 0.1.0 has the project only in its command, and only if it was given there.
fn get_project(shard: &Run) -> String {
    let find_in_command = || {
        let words = shell_words::split(&shard.command).ok()?;
        words.into_iter().skip_while(|word| word != "--project").nth(1)
    };
    shard.endpoint.project.clone().or_else(find_in_command).unwrap_or_else(|| "(default)".into())
}

/// No shard knows the backlog, so it is derived from what all of them published and acked. So are
/// the age of its oldest message and the stalls, to within one interval.
fn rebuild_backlog(result: &mut SubscriptionResult) {
    let mut confirmed_count = 0;
    let mut completed_count = 0;
    let mut stall_ms = 0.0;
    let mut confirmed_counts_by_time = Vec::new();
    result.longest_stall_ms = 0.0;
    result.peak_backlog = 0;
    result.oldest_unacked_ms = 0.0;
    for point in &mut result.timeline {
        confirmed_count += point.confirmed;
        completed_count += point.done + point.dead_lettered;
        confirmed_counts_by_time.push((confirmed_count, point.at));
        point.backlog = confirmed_count.saturating_sub(completed_count);
        let oldest_index =
            confirmed_counts_by_time.partition_point(|&(count, _)| count <= completed_count);
        let oldest = confirmed_counts_by_time.get(oldest_index);
        point.oldest_unacked_ms =
            oldest.map_or(0.0, |(_, confirmed_at)| (point.at - confirmed_at) * 1000.0);

        let is_idle = point.unique + point.done + point.dead_lettered + point.outstanding == 0;
        let is_waiting = point.backlog > 0 && point.at > result.consumer.start_seconds;
        stall_ms = if is_idle && is_waiting { stall_ms + point.seconds * 1000.0 } else { 0.0 };
        result.longest_stall_ms = result.longest_stall_ms.max(stall_ms);
        result.peak_backlog = result.peak_backlog.max(point.backlog);
        result.oldest_unacked_ms = result.oldest_unacked_ms.max(point.oldest_unacked_ms);
    }
}
