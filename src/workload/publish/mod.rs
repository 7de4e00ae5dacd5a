//! Publishers: the schedule of each client, its batches, and their requests and retries.

mod batcher;
mod client;
mod encoded_size;
mod request;
mod schedule;
#[cfg(test)]
mod tests;

pub use self::client::{PublisherClient, PublisherContext};
