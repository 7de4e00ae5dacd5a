//! Finds the shards' directories and merges what they store.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::{record::ShardRecord, run_merger::RunMerger};
use crate::{
    outcome::{Results, Run, store},
    storage::{RESULT_FILE, SHARD_RECORD_FILE},
};

fn is_shard_directory(directory: &Path) -> bool {
    directory.join(SHARD_RECORD_FILE).is_file() && directory.join(RESULT_FILE).is_file()
}

/// The shard directories among `directories` and directly inside them.
pub fn find_shards(directories: &[PathBuf]) -> Vec<PathBuf> {
    let mut shards = Vec::new();
    for directory in directories {
        if is_shard_directory(directory) {
            shards.push(directory.clone());
            continue;
        }
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        let mut children: Vec<_> =
            entries.map(|entry| entry.path()).filter(|path| is_shard_directory(path)).collect();
        children.sort();
        shards.extend(children);
    }
    shards
}

/// Holds one shard in memory at a time.
pub fn merge_shards(directories: &[PathBuf]) -> Result<Results> {
    for directory in directories {
        // A shard that was killed leaves a directory with no result, which counts as missing.
        let is_unsharded = directory.join(RESULT_FILE).is_file()
            && find_shards(std::slice::from_ref(directory)).is_empty();
        ensure!(
            !is_unsharded,
            "{} is not the result of a shard, so it cannot be merged",
            directory.display()
        );
    }
    let mut merged: Option<Results> = None;
    let mut mergers = Vec::new();
    for directory in find_shards(directories) {
        let mut results = store::read(&directory)?;
        add_shard(&mut mergers, &directory, std::mem::take(&mut results.runs))
            .with_context(|| format!("cannot merge {}", directory.display()))?;
        let merged = merged.get_or_insert_with(|| results.clone());
        merged.started_at = merged.started_at.min(results.started_at);
    }
    let Some(mut merged) = merged else {
        bail!("none of the directories holds the result of a shard")
    };
    merged.runs = mergers.into_iter().map(RunMerger::finish).collect();
    // An interrupted shard is reported in the reasons of its run.
    merged.interrupted = false;
    merged.update_verdict();
    Ok(merged)
}

/// `shard.jsonl` has one line for each sharded run of the result, in the same order.
fn add_shard(mergers: &mut Vec<RunMerger>, directory: &Path, mut runs: Vec<Run>) -> Result<()> {
    runs.retain(|run| run.sharding.is_some());
    let text = fs::read_to_string(directory.join(SHARD_RECORD_FILE))?;
    let record_count = text.lines().count();
    ensure!(
        record_count == runs.len(),
        "{SHARD_RECORD_FILE} has {record_count} records for {} runs in {RESULT_FILE}; run the shard again into an empty directory",
        runs.len()
    );
    for (index, (run, line)) in runs.into_iter().zip(text.lines()).enumerate() {
        let record =
            ShardRecord::parse(line).with_context(|| format!("{SHARD_RECORD_FILE} is invalid"))?;
        ensure!(
            record.belongs_to(&run),
            "{SHARD_RECORD_FILE} was written by another run than {RESULT_FILE}; run the shard again into an empty directory"
        );
        if index == mergers.len() {
            mergers.push(RunMerger::new(&run));
        }
        mergers[index].add_shard(run, record)?;
    }
    Ok(())
}
