//! Evaluates the checks again from a `history.jsonl`.

use std::{collections::BTreeMap, io::BufRead};

use anyhow::{Result, bail};

use super::topology::CheckerFactory;
use crate::{
    check::{CheckSummary, SubscriptionChecker},
    history::{EndReason, Event, LogEntry, Origin, read_log},
    outcome::SubscriptionResult,
    scenario::{Body, Scenario},
};

/// Returns the message counts and check results of each subscription, for the last run in `history`.
/// That run must have used `scenario`.
pub fn replay_history(
    history: impl BufRead,
    scenario: &Scenario,
) -> Result<BTreeMap<String, SubscriptionResult>> {
    let Body::Load(load) = &scenario.body else {
        bail!("{} is not a load scenario", scenario.name)
    };
    let mut checkers = BTreeMap::<(String, u32), SubscriptionChecker>::new();
    let mut is_sharded = false;
    read_log(history, |entry| match entry {
        LogEntry::RunStart(header) => {
            is_sharded = header.shard.is_some();
            let factory = CheckerFactory::new(load, &header);
            for (name, plan) in &scenario.subscriptions {
                let build_entry =
                    |replica| ((name.clone(), replica), factory.build_checker(plan, replica));
                checkers.extend((0..load.replicas).map(build_entry));
            }
        }
        LogEntry::Event { origin: Origin::Subscription { subscription, replica }, time, event } => {
            if let Some(checker) = checkers.get_mut(&(subscription, replica)) {
                checker.observe_batch(time, &event);
            }
        }
        LogEntry::Event { origin: Origin::Publisher { .. }, time, event } => {
            let (Event::PublishRequest { request, .. } | Event::PublishResponse { request, .. }) =
                &event
            else {
                return;
            };
            for checker in checkers
                .values_mut()
                .filter(|checker| checker.tracker().clients().contains(&request.client))
            {
                checker.observe_batch(time, &event);
            }
        }
    })?;

    let mut summaries = BTreeMap::<String, CheckSummary>::new();
    for ((name, _), mut checker) in checkers {
        summaries.entry(name).or_default().merge(checker.take_summary());
    }
    let build_result = |(name, mut summary): (String, CheckSummary)| {
        if is_sharded {
            summary.replace_end_reason(EndReason::SingleShard);
        }
        let mut result = SubscriptionResult::default();
        summary.write_results(&mut result);
        (name, result)
    };
    Ok(summaries.into_iter().map(build_result).collect())
}
