//! Consumers. Every delivery mode passes its messages to a `HandlerPool`, which decides when each
//! is handled and how it is acked.

mod ack_batcher;
mod dead_letters;
mod handler_pool;
mod message_source;
mod pull_consumer;
mod push_consumer;
mod streaming_pull;
mod subscriber;
#[cfg(test)]
mod tests;
mod unary_pull;

pub use self::{
    dead_letters::consume_dead_letters,
    pull_consumer::PullConsumer,
    push_consumer::PushConsumer,
    subscriber::{Subscriber, SubscriptionContext},
};
