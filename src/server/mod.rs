//! The server side of gRPC and REST, on one port. It decodes each call and passes it to a
//! [`Service`].
//!
//! Depends on `protocol` and on the `client::Transport` enum. It must not depend on `broker`.

mod codec;
mod grpc;
mod listener;
mod request_log;
mod request_stream;
mod rest;
mod service;
#[cfg(test)]
mod tests;

pub use self::{
    listener::{accept_tcp_connections, serve_connections},
    request_log::RequestLog,
    request_stream::RequestStream,
    service::{ResponseMessage, Service, UnaryCall},
};
