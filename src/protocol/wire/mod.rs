//! Zero-copy protobuf codecs for the messages on the hot path of a load run. They encode directly
//! into gRPC frames and decode in place. All other messages use `prost`.

mod acks;
mod delivery;
mod fields;
mod frame;
mod message;
mod publish;
pub mod server;
#[cfg(test)]
mod tests;

pub use acks::AckIds;
pub use delivery::{Deliveries, Delivery};
pub(super) use fields::find_last_bytes;
pub use frame::{Frame, PREFIX_BYTES, Payload, Request};
pub use message::{Attributes, MessageView, put_attribute};
pub use publish::{MessageIds, PublishWriter};
