//! A timer that is accurate to microseconds. Tokio's timer fires up to a millisecond late, and that
//! delay would be measured as the target's latency.

use super::{Clock, Time, is_virtual_time};

#[derive(Debug)]
pub struct PreciseTimer {
    clock: Clock,
    #[cfg(target_os = "linux")]
    timer: Option<linux::Timer>,
}

#[cfg(target_os = "linux")]
impl PreciseTimer {
    pub fn new(clock: Clock) -> Self {
        Self { clock, timer: if is_virtual_time() { None } else { linux::Timer::new().ok() } }
    }

    /// This future is cancellation-safe.
    pub async fn sleep_until(&mut self, time: Time) {
        // Without a timerfd, as when file descriptors are exhausted, Tokio's timer is the fallback.
        if let (Some(timer), Some(instant)) = (&mut self.timer, self.clock.to_instant(time))
            && timer.sleep_until(instant.into_std()).await.is_ok()
        {
            return;
        }
        self.clock.sleep_until(time).await;
    }
}

#[cfg(not(target_os = "linux"))]
impl PreciseTimer {
    pub fn new(clock: Clock) -> Self {
        Self { clock }
    }

    /// This future is cancellation-safe.
    pub async fn sleep_until(&mut self, time: Time) {
        const TOKIO_TIMER_ERROR_NANOS: u64 = 2_000_000;
        if is_virtual_time() {
            return self.clock.sleep_until(time).await;
        }
        self.clock.sleep_until(Time(time.0.saturating_sub(TOKIO_TIMER_ERROR_NANOS))).await;
        if let Some(instant) = self.clock.to_instant(time) {
            let sleep_remainder = move || std::thread::sleep(instant - tokio::time::Instant::now());
            let _ = tokio::task::spawn_blocking(sleep_remainder).await;
        }
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{io, os::fd::OwnedFd, time::Instant};

    use rustix::time::{
        Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
        timerfd_settime,
    };
    use tokio::io::{Interest, unix::AsyncFd};

    #[derive(Debug)]
    pub struct Timer {
        fd: AsyncFd<OwnedFd>,
        armed_deadline: Option<Instant>,
    }

    impl Timer {
        #[allow(
            deprecated,
            reason = "the replacement is unsafe, and this call is sound for an owned descriptor"
        )]
        pub fn new() -> io::Result<Self> {
            let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
            let fd = timerfd_create(TimerfdClockId::Monotonic, flags)?;
            Ok(Self { fd: AsyncFd::with_interest(fd, Interest::READABLE)?, armed_deadline: None })
        }

        /// The timer is never read: setting it again clears it, which saves a system call.
        pub async fn sleep_until(&mut self, instant: Instant) -> io::Result<()> {
            loop {
                let remaining = instant.saturating_duration_since(Instant::now());
                if remaining.is_zero() {
                    return Ok(());
                }
                if self.armed_deadline != Some(instant) {
                    let it_value = remaining.try_into().map_err(io::Error::other)?;
                    let one_shot = Itimerspec { it_interval: Timespec::default(), it_value };
                    timerfd_settime(&self.fd, TimerfdTimerFlags::empty(), &one_shot)?;
                    self.armed_deadline = Some(instant);
                }
                self.fd.readable().await?.clear_ready();
            }
        }
    }
}
