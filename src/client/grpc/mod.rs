//! The gRPC transport, implemented directly on `h2` so that bodies are not copied.

mod channel;
mod connection;
mod connection_pool;
mod stream;

pub(super) use channel::Channel;
pub use stream::{StreamReceiver, StreamSender};
