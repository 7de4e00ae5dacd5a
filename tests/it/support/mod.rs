//! Helpers that the end-to-end tests share. They may depend on the library, but not on any test.

mod assertions;
mod broker;
mod cli_runner;
mod concurrency;
mod emulator_process;
mod listener;
mod mock_proxy;
mod push_sender;
mod response_proxy;
mod scenarios;

pub use self::{
    assertions::*,
    broker::*,
    cli_runner::*,
    concurrency::*,
    emulator_process::EmulatorProcess,
    listener::{Listener, connect_tcp, find_free_address},
    mock_proxy::*,
    push_sender::*,
    response_proxy::*,
    scenarios::*,
};
