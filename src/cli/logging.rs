//! Diagnostic logging to stderr.

use tracing_subscriber::{
    EnvFilter, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt,
};

const CRATE_NAME: &str = env!("CARGO_CRATE_NAME");

/// `verbosity` is the number of `-v` flags, which take precedence over `RUST_LOG`.
pub fn init_logging(verbosity: u8) {
    let level_filter = match verbosity {
        0 => match std::env::var(EnvFilter::DEFAULT_ENV) {
            Ok(directives) => EnvFilter::new(directives),
            Err(_) => return,
        },
        1 => EnvFilter::new("debug"),
        _ => EnvFilter::new("trace"),
    };
    // HTTP and credentials libraries can log headers, which contain bearer tokens.
    let crate_filter = filter_fn(|metadata| metadata.target().starts_with(CRATE_NAME));
    // Reporting an internal error would panic if stderr is closed.
    let formatter =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry().with(level_filter).with(formatter).with(crate_filter).init();
}
