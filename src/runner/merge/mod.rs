//! What each shard stores, and the merging of many shards into one result.

mod directories;
mod format_1;
mod record;
mod run_merger;

pub use self::{
    directories::{find_shards, merge_shards},
    record::{ShardRecord, SubscriptionRecords},
    run_merger::RunMerger,
};
