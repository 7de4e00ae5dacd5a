//! Decides which cases run together, so that a crash of the target is attributed to one case and
//! the other cases still get a verdict. It does no I/O.
//!
//! Only one instance of the target runs at a time, because instances may share files or ports.
//! Running every affected case alone would take as long as their sum, so after a crash:
//!
//! 1. The most likely cases are replayed alone, each only as far as it had run.
//! 2. If one crashes the target on an RPC that has never succeeded, every case that uses this RPC
//!    runs alone, and ends as soon as it calls it.
//! 3. If none does, the affected cases are bisected.
//! 4. The remaining cases run together again.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use crate::client::{CallSummary, PendingCall};

const MAX_REPLAY_COUNT: usize = 10;
/// The limit on the total duration of the replays after one crash. The first is exempt.
const MAX_REPLAY_DURATION: Duration = Duration::from_secs(30);
/// How much longer than its original run a replay may take.
const REPLAY_MARGIN: Duration = Duration::from_secs(1);

/// The cases that run concurrently on one instance of the target.
#[derive(Debug, PartialEq)]
pub(super) struct Batch {
    pub case_indexes: Vec<usize>,
    /// Set for a replay. A case that exceeds it is cancelled, and stays unfinished.
    pub timeout: Option<Duration>,
    /// Resources are deleted after the last case, so that a deletion cannot cause the crash.
    pub defers_cleanup: bool,
}

/// A case that had no verdict when the target went down.
pub(super) struct AffectedCase {
    pub index: usize,
    pub calls: CallSummary,
    /// The time since its first call, or `None` if it had not started.
    pub elapsed: Option<Duration>,
}

pub(super) struct CrashIsolation {
    /// The RPCs that each case uses.
    rpcs_by_case: Vec<BTreeSet<&'static str>>,
    unfinished_indexes: BTreeSet<usize>,
    /// A stack of the sets of cases that run together. It may still contain finished cases.
    groups: Vec<Vec<usize>>,
    /// The top group has crashed the target, and no case has been found responsible.
    should_bisect: bool,
    replays: VecDeque<Batch>,
    has_crashed: bool,
    crashed_rpcs: BTreeSet<Arc<str>>,
    succeeded_rpcs: BTreeSet<Arc<str>>,
}

impl CrashIsolation {
    pub fn new(rpcs_by_case: Vec<BTreeSet<&'static str>>) -> Self {
        Self {
            unfinished_indexes: (0..rpcs_by_case.len()).collect(),
            groups: vec![(0..rpcs_by_case.len()).collect()],
            rpcs_by_case,
            should_bisect: false,
            replays: VecDeque::new(),
            has_crashed: false,
            crashed_rpcs: BTreeSet::new(),
            succeeded_rpcs: BTreeSet::new(),
        }
    }

    pub fn unfinished_indexes(&self) -> &BTreeSet<usize> {
        &self.unfinished_indexes
    }

    /// Returns `None` once every case is finished.
    pub fn select_batch(&mut self) -> Option<Batch> {
        if let Some(replay) = self.replays.pop_front() {
            return Some(replay);
        }
        let case_indexes = match self.find_case_with_fatal_rpc() {
            Some(index) => vec![index],
            None => self.select_group()?,
        };
        let defers_cleanup = self.has_crashed || case_indexes.len() == 1;
        Some(Batch { case_indexes, timeout: None, defers_cleanup })
    }

    pub fn record_calls(&mut self, calls: &CallSummary) {
        self.succeeded_rpcs.extend(calls.succeeded_rpcs.iter().cloned());
    }

    pub fn mark_finished(&mut self, case_index: usize) {
        self.unfinished_indexes.remove(&case_index);
    }

    /// Records a crash while several cases were running.
    pub fn record_shared_crash(&mut self, batch: &Batch, mut affected_cases: Vec<AffectedCase>) {
        self.has_crashed = true;
        // Otherwise the cleanup may be the cause, so the same cases first run again without it.
        self.should_bisect = batch.defers_cleanup;
        affected_cases.sort_by_cached_key(|case| {
            let calls = self.find_suspect_calls(&case.calls);
            let rank = calls.first().map(|call| {
                (self.rank_call(call), !self.crashed_rpcs.contains(&call.rpc), call.send_time)
            });
            let response_time = case.calls.last_response.as_ref().map(|(_, time)| *time);
            (rank.is_none(), rank, Reverse(response_time))
        });
        let mut total_duration = Duration::ZERO;
        for case in affected_cases.iter().take(MAX_REPLAY_COUNT) {
            let Some(elapsed) = case.elapsed else { continue };
            let timeout = elapsed + REPLAY_MARGIN;
            total_duration += timeout;
            if total_duration > MAX_REPLAY_DURATION && !self.replays.is_empty() {
                break;
            }
            self.replays.push_back(Batch {
                case_indexes: vec![case.index],
                timeout: Some(timeout),
                defers_cleanup: true,
            });
        }
        self.groups.pop();
        self.groups.push(affected_cases.iter().map(|case| case.index).collect());
    }

    /// Records a crash while one case was running alone, and returns the RPCs that may have caused
    /// it. The caller must finish that case.
    pub fn record_isolated_crash(&mut self, calls: &CallSummary) -> BTreeSet<Arc<str>> {
        self.has_crashed = true;
        self.should_bisect = false;
        self.replays.clear();
        self.groups = vec![self.unfinished_indexes.iter().copied().collect()];
        let suspect_calls = self.find_suspect_calls(calls);
        let rpcs: BTreeSet<_> = suspect_calls.iter().map(|call| call.rpc.clone()).collect();
        // With several candidates, the others are not evidence against an RPC.
        if rpcs.len() == 1 {
            self.crashed_rpcs.extend(rpcs.iter().cloned());
        }
        rpcs
    }

    /// Returns the pending calls that are most likely to have caused a crash, oldest first.
    fn find_suspect_calls<'a>(&self, calls: &'a CallSummary) -> Vec<&'a PendingCall> {
        let mut suspects = Vec::from_iter(calls.pending_calls.values());
        suspects.retain(|call| !call.is_overtaken || !self.succeeded_rpcs.contains(&call.rpc));
        let best_rank = suspects.iter().map(|call| self.rank_call(call)).min();
        suspects.retain(|call| Some(self.rank_call(call)) == best_rank);
        suspects.sort_by_key(|call| call.send_time);
        suspects
    }

    /// A lower rank is more suspect.
    fn rank_call(&self, call: &PendingCall) -> (bool, bool, bool) {
        let has_succeeded = self.succeeded_rpcs.contains(&call.rpc);
        let is_fatal = !has_succeeded && self.crashed_rpcs.contains(&call.rpc);
        (!is_fatal, has_succeeded, call.is_overtaken)
    }

    /// An RPC is fatal if it has crashed the target and has never succeeded.
    fn find_case_with_fatal_rpc(&self) -> Option<usize> {
        let fatal_rpcs = Vec::from_iter(self.crashed_rpcs.difference(&self.succeeded_rpcs));
        self.unfinished_indexes
            .iter()
            .copied()
            .find(|&index| fatal_rpcs.iter().any(|rpc| self.rpcs_by_case[index].contains(&***rpc)))
    }

    fn select_group(&mut self) -> Option<Vec<usize>> {
        loop {
            let mut group = self.groups.pop()?;
            group.retain(|index| self.unfinished_indexes.contains(index));
            if std::mem::take(&mut self.should_bisect) && group.len() > 1 {
                self.groups.push(group.split_off(group.len() / 2));
            }
            if !group.is_empty() {
                self.groups.push(group.clone());
                return Some(group);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    const CASE_COUNT: usize = 200;

    /// The cases that were failed, and the number of batches that ran to their end.
    #[derive(Debug, Default, PartialEq)]
    struct Outcome {
        failed_indexes: Vec<usize>,
        complete_batch_count: usize,
    }

    /// Every 20th case uses Seek. `get_pending_rpc` gives each case's pending call in a crash.
    fn simulate_suite(
        crashes_target: impl Fn(&[usize]) -> bool,
        get_pending_rpc: impl Fn(usize) -> Option<&'static str>,
    ) -> Outcome {
        let list_rpcs = |index| ["Publish"].into_iter().chain(uses_seek(index).then_some("Seek"));
        let mut isolation =
            CrashIsolation::new((0..CASE_COUNT).map(|index| list_rpcs(index).collect()).collect());
        let succeeded_rpcs = ["Publish".into()].into();
        isolation.record_calls(&CallSummary { succeeded_rpcs, ..CallSummary::default() });
        let send_time = Instant::now();
        let build_calls = |index| {
            let call = get_pending_rpc(index)
                .map(|rpc| (1, PendingCall { rpc: rpc.into(), send_time, is_overtaken: false }));
            CallSummary { pending_calls: call.into_iter().collect(), ..CallSummary::default() }
        };
        let mut outcome = Outcome::default();
        while let Some(batch) = isolation.select_batch() {
            let indexes = &batch.case_indexes;
            if !crashes_target(indexes) {
                if batch.timeout.is_none() {
                    outcome.complete_batch_count += 1;
                    indexes.iter().for_each(|&index| isolation.mark_finished(index));
                }
            } else if let [index] = indexes[..] {
                isolation.record_isolated_crash(&build_calls(index));
                isolation.mark_finished(index);
                outcome.failed_indexes.push(index);
            } else {
                let elapsed = Some(Duration::from_secs(1));
                let build_case =
                    |&index| AffectedCase { index, calls: build_calls(index), elapsed };
                isolation.record_shared_crash(&batch, indexes.iter().map(build_case).collect());
            }
        }
        assert_eq!(isolation.unfinished_indexes().len(), 0);
        outcome
    }

    fn uses_seek(index: usize) -> bool {
        index % 20 == 19
    }

    #[test]
    fn cases_that_use_a_fatal_rpc_fail_and_all_others_run_in_one_batch() {
        let outcome = simulate_suite(
            |indexes| indexes.iter().any(|&index| uses_seek(index)),
            |index| Some(if uses_seek(index) { "Seek" } else { "Publish" }),
        );
        let failed_indexes = (0..CASE_COUNT).filter(|&index| uses_seek(index)).collect();
        assert_eq!(outcome, Outcome { failed_indexes, complete_batch_count: 1 });
    }

    #[test]
    fn crash_on_one_input_does_not_isolate_the_other_users_of_its_rpc() {
        let outcome = simulate_suite(
            |indexes| indexes.contains(&77),
            |index| (75..80).contains(&index).then_some("Publish"),
        );
        assert_eq!(outcome, Outcome { failed_indexes: vec![77], complete_batch_count: 1 });
    }

    #[test]
    fn crash_without_a_pending_call_is_found_by_bisection() {
        let outcome = simulate_suite(|indexes| indexes.contains(&177), |_| None);
        assert_eq!(outcome.failed_indexes, [177]);
        assert!(outcome.complete_batch_count <= 8, "{outcome:?}");
    }

    #[test]
    fn crash_that_needs_concurrent_cases_fails_no_case() {
        let outcome = simulate_suite(|indexes| indexes.len() > 60, |_| Some("Publish"));
        assert_eq!(outcome, Outcome { failed_indexes: Vec::new(), complete_batch_count: 4 });
    }
}
