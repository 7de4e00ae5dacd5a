//! The Pub/Sub calls, as methods of `Broker`. `dispatch` routes a request to its handler.
//!
//! Depends on the rest of the model and on `protocol`.

mod acks;
mod consume;
mod dispatch;
mod pagination;
mod publish;
mod push;
mod reset;
mod schemas;
mod snapshots;
mod subscriptions;
mod topics;
mod update_mask;

pub use self::{
    consume::{LeaseBatch, StreamHandle},
    dispatch::decode_request,
    push::build_push_request,
    reset::InitialResources,
};
