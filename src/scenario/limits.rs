//! The harness's limits on a scenario. Pub/Sub's limits are in [`crate::protocol::limits`].

pub const MAX_FILE_BYTES: u64 = 8 << 20;
pub const MAX_NESTING_DEPTH: usize = 32;
/// Counts keys, scalars, lists and maps, with aliases expanded.
pub const MAX_NODES: usize = 500_000;
pub const MAX_ALIASES: usize = 50_000;

pub const MAX_MATRIX_CELLS: usize = 1000;
/// The total over all matrix cells.
pub const MAX_MATRIX_NODES: usize = 2_000_000;

pub const MAX_PAYLOAD_FILE_BYTES: u64 = 256 << 20;
pub const MAX_PAYLOADS: usize = 1_000_000;

/// A generated payload of at least this size starts with the tracking header.
pub const TRACKING_HEADER_BYTES: usize = 36;
/// The attribute that carries the tracking header for any other payload.
pub const TRACKING_HEADER_ATTRIBUTE: &str = "pubsub-bench-stamp";

/// Applies to the name of a scenario or a publisher.
pub const MAX_NAME_BYTES: usize = 255;
/// Applies separately to topics and subscriptions, over all replicas. It equals Pub/Sub's quota
/// for a project.
pub const MAX_RESOURCES: u64 = 10_000;
/// Applies to one publisher or subscription.
pub const MAX_CLIENTS: u64 = 1000;
/// The total over all publishers, subscriptions and replicas.
pub const MAX_TOTAL_CLIENTS: u64 = 50_000;
pub const MAX_REPLICAS: u64 = 10_000;
pub const MAX_STAGES: usize = 1000;
/// Applies to the stage names times the publishers and subscriptions, since each pair has histograms.
pub const MAX_STAGE_RESULTS: usize = 10_000;
/// Applies to the outstanding messages and to the handlers of one client.
pub const MAX_OUTSTANDING: u64 = 100_000_000;
pub const MAX_ORDERING_KEYS: u64 = 10_000_000;
pub const MAX_COUNT: u64 = 1_000_000_000_000;
pub const MAX_BYTES: u64 = 1 << 40;
/// In messages per second.
pub const MAX_RATE: f64 = 100e6;
pub const MAX_SECONDS: u64 = 365 * 86_400;
