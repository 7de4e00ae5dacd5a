//! Load testing and conformance checking for endpoints that implement the Google Cloud Pub/Sub API.
//!
//! The `pubsub-bench` command has every feature. A broker's own tests can run a scenario or the
//! conformance suite against its address through [`Bench`]:
//!
//! ```
//! use pubsub_bench::{Bench, outcome::Verdict, summary};
//!
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! # let address = "reference";
//! let results = Bench::new(address)?.conform(&["topic.errors", "publish.ids"]).await?;
//! assert_eq!(results.verdict, Verdict::Pass, "{}", summary(&results));
//!
//! let results = Bench::new(address)?.set("duration=1s")?.set("warmup=0s")?.run("quickstart").await?;
//! assert_eq!(results.verdict, Verdict::Pass, "{}", summary(&results));
//! # Ok(())
//! # }
//! ```

#![cfg_attr(
    not(feature = "cli"),
    allow(
        dead_code,
        unused_imports,
        reason = "items that only `cli` uses; the default build still reports unused code"
    )
)]

mod bench;
mod broker;
mod compare;
mod conformance;
mod fault;
mod metrics;
pub mod outcome;
mod report;
mod server;
#[cfg(test)]
mod simulation;
mod storage;
mod targets;
mod workload;

// These are public only for the binary and this crate's tests, benchmarks and fuzz targets.
#[doc(hidden)]
pub mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod client;
#[doc(hidden)]
pub mod clock;
#[doc(hidden)]
pub mod history;
#[doc(hidden)]
pub mod message;
#[doc(hidden)]
pub mod protocol;
#[doc(hidden)]
pub mod runner;
#[doc(hidden)]
pub mod scenario;

pub use bench::{Bench, summary};
