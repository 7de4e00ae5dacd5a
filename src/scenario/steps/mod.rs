//! Scripted scenarios: the step types, and their validation into a [`Script`].

mod actions;
mod api;
mod message;
mod scope;
mod script;
mod status_and_reply;
pub mod template;
#[cfg(test)]
mod tests;
mod validate;

pub(super) use self::validate::ScriptConfig;
pub use self::{actions::*, api::Rpc, message::Message, script::*, status_and_reply::*};
