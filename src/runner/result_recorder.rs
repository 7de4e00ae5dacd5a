//! Accumulates a session's results, and saves them after every load run and periodically during cases.

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    known_failures::KnownFailures, merge::ShardRecord, options::SessionOptions,
    save_schedule::compute_next_save_time,
};
use crate::{
    client::CallLog,
    conformance::encode_calls,
    outcome::{FORMAT, KnownStatus, Results, Run, Verdict, store},
    storage::{FileNamer, OutputDirectory, OutputFile, SHARD_RECORD_FILE},
};

pub(super) struct ResultRecorder {
    pub results: Results,
    /// The results are marked as interrupted until they contain this many runs.
    pub planned_run_count: usize,
    interrupt: CancellationToken,
    output_directory: Option<OutputDirectory>,
    known_failures: Option<KnownFailures>,
    /// The name of the target that `known_failures` applies to, or `None` for every target.
    known_failures_target: Option<String>,
    is_shard: bool,
    has_several_targets: bool,
    file_namer: FileNamer,
    /// Written with the next save, because each write also rewrites the manifest.
    unsaved_files: Vec<OutputFile>,
    has_unsaved_cases: bool,
    earliest_save_time: Instant,
}

impl ResultRecorder {
    /// The caller must hold a `storage::Reservation` of `output_directory`.
    pub fn new(
        options: &SessionOptions,
        output_directory: Option<PathBuf>,
        interrupt: CancellationToken,
    ) -> Self {
        let results = Results {
            format: FORMAT,
            tool_version: env!("CARGO_PKG_VERSION").into(),
            command: options.command.clone(),
            revision: options.revision.clone(),
            started_at: jiff::Timestamp::now(),
            ..Results::default()
        };
        let known_failures_target = options.known_failures.as_ref().and_then(|known_failures| {
            options.targets.iter().find(|target| known_failures.names_target(target))
        });
        Self {
            results,
            planned_run_count: usize::MAX,
            interrupt,
            output_directory: output_directory.map(OutputDirectory::new),
            known_failures: options.known_failures.clone(),
            known_failures_target: known_failures_target.map(|target| target.name.clone()),
            is_shard: options.shard.is_some(),
            has_several_targets: options.targets.len() > 1,
            file_namer: FileNamer::default(),
            unsaved_files: Vec::new(),
            has_unsaved_cases: false,
            earliest_save_time: Instant::now(),
        }
    }

    pub fn add_run(&mut self, run: Run, shard_record: Option<ShardRecord>) -> Result<()> {
        self.results.runs.push(run);
        self.update_verdict();
        // The shard record is written first, so that a `result.json` always has its record.
        if let Some(shard_record) = shard_record {
            self.write_shard_record(&shard_record)?;
        }
        self.write_results()
    }

    /// Inserts the result of a case without saving it. `call_log` is kept unless the case passed.
    pub fn insert_case(&mut self, run_index: usize, mut run: Run, call_log: &CallLog) {
        let has_calls = call_log.elapsed().is_some();
        if run.verdict > Verdict::Pass && has_calls && self.output_directory.is_some() {
            let target = self.has_several_targets.then_some(run.target.as_str());
            let name = self.file_namer.allocate_calls_name(target, &run.scenario);
            run.calls_file = Some(name.clone());
            self.unsaved_files.push(OutputFile { name, contents: encode_calls(call_log) });
        }
        self.results.runs.insert(run_index, run);
        self.has_unsaved_cases = true;
    }

    /// When the caller should save the inserted cases, or `None` if there are none.
    pub fn next_save_time(&self) -> Option<Instant> {
        self.has_unsaved_cases.then_some(self.earliest_save_time)
    }

    /// Saves the inserted cases, if there are any.
    pub fn flush_results(&mut self) -> Result<()> {
        if self.has_unsaved_cases { self.save_results() } else { Ok(()) }
    }

    /// Marks the expected failures in a capacity trial.
    pub fn mark_known_failures(&self, trial: &mut Run) {
        if let Some(known_failures) = &self.known_failures {
            known_failures.mark_runs([&mut *trial]);
            remove_unexpected_passes(trial);
        }
    }

    /// Updates the overall verdict, even if the results then cannot be written.
    pub fn save_results(&mut self) -> Result<()> {
        let start = Instant::now();
        self.has_unsaved_cases = false;
        self.update_verdict();
        let result = self.write_results();
        self.earliest_save_time = compute_next_save_time(start, Instant::now());
        result
    }

    fn update_verdict(&mut self) {
        let is_search = !self.results.searches().is_empty();
        let runs = &mut self.results.runs;
        if let Some(known_failures) = &self.known_failures {
            let targets: IndexSet<_> = match &self.known_failures_target {
                Some(target) => [target.clone()].into(),
                None => runs.iter().map(|run| run.target.clone()).collect(),
            };
            for target in targets {
                known_failures.mark_runs(runs.iter_mut().filter(|run| run.target == target));
            }
        }
        if self.is_shard || is_search {
            runs.iter_mut().for_each(remove_unexpected_passes);
        }
        self.results.interrupted =
            runs.len() < self.planned_run_count || self.interrupt.is_cancelled();
        self.results.update_verdict();
    }

    fn write_results(&mut self) -> Result<()> {
        let Some(directory) = &self.output_directory else { return Ok(()) };
        // The result is first, so that it is stored even if the disk has no space for the calls.
        let mut files = vec![store::encode_results(&self.results)?];
        files.append(&mut self.unsaved_files);
        Ok(directory.write_all_files(&files)?)
    }

    /// A shard executes exactly one run, so the file has one line.
    fn write_shard_record(&self, shard_record: &ShardRecord) -> Result<()> {
        let Some(directory) = &self.output_directory else { return Ok(()) };
        let mut line = serde_json::to_vec(shard_record)?;
        line.push(b'\n');
        Ok(directory.create_stream(SHARD_RECORD_FILE).append_bytes(&line)?)
    }
}

/// A known failure that passes at a low rate, or in one shard, is not necessarily fixed.
fn remove_unexpected_passes(run: &mut Run) {
    run.known_failures.retain(|known_failure| known_failure.status != KnownStatus::NowPasses);
}
