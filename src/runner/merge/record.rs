//! `shard.jsonl`: what the merge needs of a shard's run besides its result.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::format_1::migrate_record;
use crate::{
    check::CheckSummary,
    outcome::{Run, Verdict},
    runner::verdict::{Reason, Thresholds},
};

const FORMAT: u64 = 2;

/// By subscription. It is empty if the run did not start.
pub type SubscriptionRecords = BTreeMap<String, CheckSummary>;

#[derive(Debug, Serialize, Deserialize)]
pub struct ShardRecord {
    format: u64,
    /// The `started_at` of the run, which ties the record to its result. Format 1 lacks it.
    started_at: Option<jiff::Timestamp>,
    /// The verdict of `reasons` alone.
    pub verdict: Verdict,
    pub reasons: Vec<String>,
    pub subscriptions: SubscriptionRecords,
    pub thresholds: Thresholds,
}

impl ShardRecord {
    pub fn new(
        run: &Run,
        reasons: &[Reason],
        subscriptions: SubscriptionRecords,
        thresholds: Thresholds,
    ) -> Self {
        Self {
            format: FORMAT,
            started_at: Some(run.started_at),
            verdict: reasons.iter().map(|reason| reason.severity).max().unwrap_or_default().into(),
            reasons: reasons.iter().map(|reason| reason.text.clone()).collect(),
            subscriptions,
            thresholds,
        }
    }

    pub fn parse(line: &str) -> Result<Self> {
        let mut record: Value = serde_json::from_str(line)?;
        ensure!(record.is_object(), "the record is not a JSON object");
        match record["format"].as_u64() {
            None => record = migrate_record(&record, FORMAT),
            Some(format) => ensure!(
                format == FORMAT,
                "the record has format {format}, and this release reads formats 1 and {FORMAT}"
            ),
        }
        Ok(Self::deserialize(record)?)
    }

    /// Whether the record was written for `run`, and not for an earlier run in the same directory.
    pub fn belongs_to(&self, run: &Run) -> bool {
        let has_same_deliveries = |(name, summary): (&String, &CheckSummary)| {
            run.subscriptions
                .get(name)
                .is_some_and(|result| result.deliveries == summary.delivery_count())
        };
        self.started_at.is_none_or(|started_at| started_at == run.started_at)
            && self.subscriptions.len() == run.subscriptions.len()
            && self.subscriptions.iter().all(has_same_deliveries)
    }
}
