//! The Pub/Sub protocol: its types, codecs, statuses, names, limits and filters.
//!
//! This module performs no I/O and depends on no other module of the crate.

pub mod compression;
pub mod filter;
pub mod grpc;
pub mod limits;
mod method;
pub mod names;
pub mod proto;
pub mod push;
pub mod redaction;
pub mod rest;
mod status;
pub mod wire;

pub use method::Method;
pub use proto::get_descriptor_pool;
pub use status::{AckFailure, Code, ErrorInfo, Status};
pub use wire::{Payload, Request};

pub const USER_AGENT: &str = concat!("pubsub-bench/", env!("CARGO_PKG_VERSION"));
