use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    #[cfg(unix)]
    raise_open_file_limit();
    pubsub_bench::cli::main()
}

/// Each client and each in-flight push request uses a socket, and the usual soft limit is 1,024.
#[cfg(unix)]
fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let limit = getrlimit(Resource::Nofile);
    // macOS has no hard limit, but rejects a soft limit above 10,240.
    let maximum = limit.maximum.unwrap_or(10_240);
    _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: limit.current.map(|current| current.max(maximum)), ..limit },
    );
}
