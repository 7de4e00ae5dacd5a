//! The CPU time and memory that the harness and a launched target use during a run.

use std::time::Duration;

use tokio::runtime::Handle;

use crate::{
    clock::{Interval, Time, is_virtual_time},
    metrics::{Timeline, to_point_span},
    outcome::{Harness, TargetUsage, UsagePoint},
    targets::{Process, sample_harness_usage},
    workload::{PushServers, WorkerThreads, count_cores},
};

/// A thread that is busy for this fraction of the time is saturated.
const SATURATED_FRACTION: f64 = 0.9;
/// Saturation is not reported for a shorter publishing phase.
const MIN_SATURATION_DURATION: Duration = Duration::from_millis(500);

pub struct UsageSampler<'a> {
    process: Option<&'a Process>,
    /// The threads that carry the load.
    threads: Vec<BusyTimer>,
    initial: UsageReading,
    latest: UsageReading,
    at_drain_end: Option<UsageReading>,
    harness: Harness,
    target_peak_rss_bytes: u64,
    timeline: Timeline<UsagePoint>,
}

/// Measures the time for which a single-threaded runtime runs tasks.
struct BusyTimer {
    runtime: Handle,
    initial: Duration,
}

impl BusyTimer {
    fn new(runtime: Handle) -> Self {
        Self { initial: runtime.metrics().worker_total_busy_duration(0), runtime }
    }

    fn elapsed(&self) -> Duration {
        self.runtime.metrics().worker_total_busy_duration(0).saturating_sub(self.initial)
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct UsageReading {
    time: Time,
    harness_cpu: Duration,
    target_cpu: Duration,
    target_rss_bytes: u64,
}

impl UsageReading {
    fn compute_target_cpu_percent(&self, earlier: &Self) -> f64 {
        let cpu = self.target_cpu.saturating_sub(earlier.target_cpu);
        100.0 * cpu.div_duration_f64((self.time - earlier.time).max(Duration::from_millis(1)))
    }
}

impl<'a> UsageSampler<'a> {
    pub fn new(
        workers: &WorkerThreads,
        push_servers: &PushServers,
        process: Option<&'a Process>,
        timeline: Timeline<UsagePoint>,
    ) -> Self {
        let runtimes = workers.runtimes().iter().cloned().chain(push_servers.shared_runtime());
        let mut sampler = Self {
            process,
            threads: runtimes.map(BusyTimer::new).collect(),
            initial: UsageReading::default(),
            latest: UsageReading::default(),
            at_drain_end: None,
            harness: Harness::default(),
            target_peak_rss_bytes: 0,
            timeline,
        };
        sampler.initial = sampler.read_usage(Time::ZERO);
        sampler.latest = sampler.initial;
        sampler
    }

    fn read_usage(&mut self, time: Time) -> UsageReading {
        if is_virtual_time() {
            return UsageReading { time, ..UsageReading::default() };
        }
        let harness = sample_harness_usage();
        let target = self.process.and_then(Process::sample_usage).unwrap_or_default();
        self.harness.peak_rss_bytes = self.harness.peak_rss_bytes.max(harness.rss_bytes);
        self.target_peak_rss_bytes = self.target_peak_rss_bytes.max(target.rss_bytes);
        let target_cpu = target.cpu.max(self.latest.target_cpu);
        UsageReading {
            time,
            harness_cpu: harness.cpu,
            target_cpu,
            target_rss_bytes: target.rss_bytes,
        }
    }

    pub fn take_sample(&mut self, interval: Interval) {
        let reading = self.read_usage(interval.end);
        let (at, seconds) = to_point_span(interval);
        let cpu_percent = reading.compute_target_cpu_percent(&self.latest);
        self.timeline.push(UsagePoint {
            at,
            seconds,
            cpu_percent,
            rss_bytes: reading.target_rss_bytes,
        });
        self.latest = reading;
    }

    pub fn record_publishing_end(&mut self, now: Time) {
        let elapsed = now - Time::ZERO;
        let max_busy = self.threads.iter().map(BusyTimer::elapsed).max();
        self.harness.limited = !is_virtual_time()
            && elapsed >= MIN_SATURATION_DURATION
            && max_busy >= Some(elapsed.mul_f64(SATURATED_FRACTION));
    }

    pub fn record_drain_end(&mut self, now: Time) {
        self.at_drain_end = Some(self.read_usage(now));
    }

    /// `idle` is the scenario's `idle` period after the drain.
    pub fn finish(&mut self, now: Time, idle: Duration) -> (Harness, Option<TargetUsage>) {
        let last = self.read_usage(now);
        let at_drain_end = self.at_drain_end.unwrap_or(last);
        let harness = Harness {
            cpu_seconds: at_drain_end
                .harness_cpu
                .saturating_sub(self.initial.harness_cpu)
                .as_secs_f64(),
            threads: self.threads.len() as u32,
            cores: count_cores() as u32,
            ..self.harness.clone()
        };
        let has_idled = self.at_drain_end.is_some() && !idle.is_zero();
        let target = self.process.map(|process| TargetUsage {
            startup_ms: process.startup_duration().map(|duration| duration.as_secs_f64() * 1000.0),
            cpu_seconds: (last.target_cpu - self.initial.target_cpu).as_secs_f64(),
            peak_rss_bytes: self.target_peak_rss_bytes,
            cpu_percent: at_drain_end.compute_target_cpu_percent(&self.initial),
            idle_cpu_percent: has_idled.then(|| last.compute_target_cpu_percent(&at_drain_end)),
            timeline: self.timeline.finish(),
        });
        (harness, target)
    }
}

#[cfg(test)]
mod tests {
    use std::{net::TcpListener, sync::Arc, time::Instant};

    use bytes::Bytes;
    use http::{StatusCode, request::Parts};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    use super::*;
    use crate::{
        client::TcpDialer,
        workload::{PushHandler, PushResponse},
    };

    /// Occupies the server's thread for the whole publishing phase.
    struct BlockingHandler;

    impl PushHandler for BlockingHandler {
        fn on_push(&self, _: &Parts, _: Bytes) -> PushResponse {
            std::thread::sleep(MIN_SATURATION_DURATION);
            PushResponse::Immediate(StatusCode::NO_CONTENT)
        }
    }

    #[tokio::test]
    async fn saturated_server_on_a_fixed_push_port_limits_the_harness() {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let push_servers = PushServers::new(Arc::new(TcpDialer), Some(address), None);
        let endpoint = push_servers.open(Arc::new(BlockingHandler)).unwrap();
        let workers = WorkerThreads::spawn(1).unwrap();
        let mut sampler = UsageSampler::new(&workers, &push_servers, None, Timeline::new(1.0, 16));
        let publishing_end = Time::from(MIN_SATURATION_DURATION);
        sampler.record_publishing_end(publishing_end);
        assert!(!sampler.harness.limited);

        let mut socket = TcpStream::connect(address).await.unwrap();
        let request = format!("POST {} HTTP/1.1\r\nconnection: close\r\n\r\n", endpoint.url());
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_to_end(&mut Vec::new()).await.unwrap();
        // The runtime publishes its busy time shortly after the response, when it parks.
        let deadline = Instant::now() + Duration::from_secs(10);
        while !sampler.harness.limited {
            assert!(Instant::now() < deadline, "`limited` is still false");
            tokio::task::yield_now().await;
            sampler.record_publishing_end(publishing_end);
        }
    }
}
