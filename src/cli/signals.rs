//! Signal handling. The first SIGINT, SIGTERM or SIGHUP starts a graceful shutdown, and a further
//! SIGINT or SIGTERM exits immediately.

use std::io;

use tokio_util::sync::CancellationToken;

use self::platform::SignalListener;
use super::{ExitStatus, console};

#[derive(Clone, Copy, PartialEq, Eq)]
enum ShutdownSignal {
    Interrupt,
    /// Never forces an exit, because closing a terminal can send SIGHUP more than once.
    #[cfg_attr(not(unix), expect(dead_code))]
    Hangup,
}

/// Returns a token that the first signal cancels.
pub fn install_signal_handlers() -> io::Result<CancellationToken> {
    let mut listener = SignalListener::new()?;
    let interrupt = CancellationToken::new();
    let token = interrupt.clone();
    tokio::spawn(async move {
        while let Some(signal) = listener.recv().await {
            if !interrupt.is_cancelled() {
                interrupt.cancel();
                console::print_notice(
                    "Stopping and cleaning up; interrupt again to exit immediately.",
                );
            } else if signal == ShutdownSignal::Interrupt {
                std::process::exit(ExitStatus::Interrupted as i32);
            }
        }
    });
    Ok(token)
}

#[cfg(unix)]
mod platform {
    use std::{fs, io, process::Command};

    use tokio::signal::unix::{Signal, SignalKind, signal};

    use super::ShutdownSignal;

    pub struct SignalListener {
        interrupt: Signal,
        terminate: Signal,
        /// `None` if SIGHUP was ignored at startup, as under `nohup`.
        hangup: Option<Signal>,
    }

    impl SignalListener {
        pub fn new() -> io::Result<Self> {
            Ok(Self {
                interrupt: signal(SignalKind::interrupt())?,
                terminate: signal(SignalKind::terminate())?,
                hangup: if is_hangup_ignored() {
                    None
                } else {
                    Some(signal(SignalKind::hangup())?)
                },
            })
        }

        pub async fn recv(&mut self) -> Option<ShutdownSignal> {
            let hangup = async { self.hangup.as_mut()?.recv().await };
            tokio::select! {
                Some(()) = self.interrupt.recv() => Some(ShutdownSignal::Interrupt),
                Some(()) = self.terminate.recv() => Some(ShutdownSignal::Interrupt),
                Some(()) = hangup => Some(ShutdownSignal::Hangup),
                else => None,
            }
        }
    }

    /// Reading a signal's disposition with `sigaction` would need `unsafe`.
    fn is_hangup_ignored() -> bool {
        if let Some(mask) = read_ignored_signal_mask() {
            return mask & (1 << (SignalKind::hangup().as_raw_value() - 1)) != 0;
        }
        // Without procfs: a child inherits an ignored signal, and so survives sending it to itself.
        let status = Command::new("/bin/sh").args(["-c", "kill -s HUP $$"]).status();
        status.is_ok_and(|status| status.success())
    }

    fn read_ignored_signal_mask() -> Option<u128> {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
        u128::from_str_radix(mask.trim(), 16).ok()
    }
}

#[cfg(windows)]
mod platform {
    use tokio::signal::windows::{CtrlC, ctrl_c};

    use super::ShutdownSignal;

    pub struct SignalListener(CtrlC);

    impl SignalListener {
        pub fn new() -> std::io::Result<Self> {
            ctrl_c().map(Self)
        }

        pub async fn recv(&mut self) -> Option<ShutdownSignal> {
            self.0.recv().await.map(|()| ShutdownSignal::Interrupt)
        }
    }
}
