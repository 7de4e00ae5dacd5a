//! Measures the CPU time and memory of a launched target and of the harness.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// Minimum time between scans for new child processes, each of which reads the process table.
const SCAN_INTERVAL: Duration = Duration::from_secs(2);
/// The most attempts to read the CPU time of a process tree at a moment when no child is reaped.
const MAX_READ_ATTEMPTS: usize = 3;
/// Shared pages are ignored if the other processes add at most this fraction to the largest one,
/// because reading them walks the target's page tables.
const NEGLIGIBLE_MEMORY_FRACTION: f64 = 0.02;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ProcessUsage {
    /// Cumulative CPU time, which never decreases.
    pub cpu: Duration,
    /// Resident memory, in which a page that several processes share counts once.
    pub rss_bytes: u64,
}

pub fn sample_harness_usage() -> ProcessUsage {
    let usage = UsageMeter::new().and_then(|mut meter| {
        meter.members.insert(Pid::from_u32(std::process::id()));
        meter.sample_usage()
    });
    let usage = usage.unwrap_or_default();
    ProcessUsage { cpu: read_precise_cpu_time().unwrap_or(usage.cpu), ..usage }
}

/// The process table counts in ticks of 10 ms, which is too coarse for a short run.
#[cfg(unix)]
fn read_precise_cpu_time() -> Option<Duration> {
    rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime).try_into().ok()
}

#[cfg(not(unix))]
fn read_precise_cpu_time() -> Option<Duration> {
    None
}

/// Sums the usage of a process and its descendants, including those that have exited.
pub(super) struct UsageMeter {
    system: System,
    members: HashSet<Pid>,
    /// `None` until a member has been sampled.
    total_cpu: Option<Duration>,
    /// The CPU time of the members and their reaped children, at the last sample.
    member_cpu: Duration,
    next_scan: Instant,
}

impl UsageMeter {
    /// Returns `None` on a platform whose process table cannot be read.
    pub fn new() -> Option<Self> {
        Some(Self {
            system: System::new().ok()?,
            members: HashSet::new(),
            total_cpu: None,
            member_cpu: Duration::ZERO,
            next_scan: Instant::now() + SCAN_INTERVAL,
        })
    }

    pub fn add_process_tree(&mut self, root_pid: u32) {
        // The departure of an earlier tree must not offset the CPU time of this one.
        self.sample_usage();
        self.members.insert(Pid::from_u32(root_pid));
        self.find_descendants();
    }

    pub fn sample_usage(&mut self) -> Option<ProcessUsage> {
        if Instant::now() >= self.next_scan {
            self.find_descendants();
        }
        let member_cpu = self.read_member_cpu();
        // A reaped child's time moves to its parent. The sum decreases only if no member reaps it.
        let increase = member_cpu.saturating_sub(self.member_cpu);
        self.member_cpu = member_cpu;
        if !self.members.is_empty() {
            *self.total_cpu.get_or_insert_default() += increase;
        }
        Some(ProcessUsage { cpu: self.total_cpu?, rss_bytes: self.read_memory() })
    }

    fn read_member_cpu(&mut self) -> Duration {
        let mut children_cpu = self.read_children_cpu();
        for _ in 0..MAX_READ_ATTEMPTS {
            self.refresh_members();
            // A child that is reaped between the two reads would count twice or not at all.
            let previous = std::mem::replace(&mut children_cpu, self.read_children_cpu());
            if children_cpu == previous {
                break;
            }
        }
        let own_millis = self.iter_processes().map(Process::accumulated_cpu_time).sum();
        Duration::from_millis(own_millis) + children_cpu
    }

    fn read_children_cpu(&self) -> Duration {
        self.members.iter().filter_map(|&pid| read_reaped_children_cpu(pid)).sum()
    }

    fn refresh_members(&mut self) {
        let members: Vec<Pid> = self.members.iter().copied().collect();
        let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        self.system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&members),
            true,
            refresh_kind,
        );
        self.members.retain(|&pid| self.system.process(pid).is_some());
    }

    fn iter_processes(&self) -> impl Iterator<Item = &Process> {
        self.members.iter().filter_map(|&pid| self.system.process(pid))
    }

    fn read_memory(&self) -> u64 {
        let total_rss: u64 = self.iter_processes().map(Process::memory).sum();
        let largest_rss = self.iter_processes().map(Process::memory).max().unwrap_or(0);
        if (total_rss - largest_rss) as f64 <= largest_rss as f64 * NEGLIGIBLE_MEMORY_FRACTION {
            return total_rss;
        }
        let read_size = |process: &Process| {
            read_proportional_set_size(process.pid()).unwrap_or(process.memory())
        };
        // The sum omits part of each page that is shared outside the tree, as a library's is.
        self.iter_processes().map(read_size).sum::<u64>().max(largest_rss)
    }

    fn find_descendants(&mut self) {
        self.next_scan = Instant::now() + SCAN_INTERVAL;
        let refresh_kind = ProcessRefreshKind::nothing().without_tasks();
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, refresh_kind);
        loop {
            let previous_count = self.members.len();
            for process in self.system.processes().values() {
                if process.parent().is_some_and(|parent| self.members.contains(&parent)) {
                    self.members.insert(process.pid());
                }
            }
            if self.members.len() == previous_count {
                return;
            }
        }
    }
}

/// Reads `cutime` plus `cstime`, which `sysinfo` does not expose. Returns `None` except on Linux.
fn read_reaped_children_cpu(pid: Pid) -> Option<Duration> {
    const MILLIS_PER_TICK: u64 = 10;
    let stat = read_proc_file(pid, "stat")?;
    // They are fields 16 and 17. Field 2 is the name in parentheses, which can contain any byte.
    let fields = stat.rsplit_once(')')?.1.split_whitespace().skip(13).take(2);
    let ticks: Option<u64> = fields.map(|field| field.parse::<u64>().ok()).sum();
    Some(Duration::from_millis(ticks? * MILLIS_PER_TICK))
}

/// Reads the resident bytes, with each shared page divided among the processes that map it.
/// Returns `None` except on Linux.
fn read_proportional_set_size(pid: Pid) -> Option<u64> {
    let rollup = read_proc_file(pid, "smaps_rollup")?;
    let value = rollup.lines().find_map(|line| line.strip_prefix("Pss:"))?;
    let kibibytes: u64 = value.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}

fn read_proc_file(pid: Pid, name: &str) -> Option<String> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    let bytes = std::fs::read(format!("/proc/{pid}/{name}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn harness_cpu_time_increases_with_work() {
        let before = sample_harness_usage();
        std::hint::black_box((0..1_000_000u64).map(std::hint::black_box).sum::<u64>());
        assert!(sample_harness_usage().cpu > before.cpu);
        assert!(before.rss_bytes > 1 << 20);
    }

    #[cfg(target_os = "linux")]
    mod process_trees {
        use std::{
            io::{BufRead, BufReader},
            process::{Command, Stdio},
        };

        use super::*;

        /// Runs `script` until it prints an empty line, and returns its usage and its output. The
        /// script must then block on reading its stdin.
        fn measure_script(script: &str) -> (ProcessUsage, Vec<String>) {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
            let mut child = command.spawn().unwrap();
            let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
            let output = lines.take_while(|line| !line.is_empty()).collect();
            let mut meter = UsageMeter::new().unwrap();
            meter.add_process_tree(child.id());
            let usage = meter.sample_usage().unwrap();
            // `wait` closes the script's stdin.
            child.wait().unwrap();
            (usage, output)
        }

        #[test]
        fn pages_that_forks_share_count_once() {
            let (usage, _) = measure_script(
                "data=$(head -c 16000000 /dev/zero | tr '\\0' x); exec 3<&0
                 for index in 1 2 3 4; do (read line <&3) & done
                 echo; read line; wait",
            );
            // Without sharing, five processes would have at least 80 MB.
            assert!((16_000_000..70_000_000).contains(&usage.rss_bytes), "{usage:?}");
        }

        #[test]
        fn cpu_time_of_exited_children_counts() {
            let (usage, output) = measure_script(
                "exec 2>/dev/null; (ulimit -t 1; while :; do :; done); times; echo; read line",
            );
            // `times` prints the time of the shell and of its children, as in `0m0.99s 0m0.01s`.
            let parse_seconds = |word: &str| word[2..word.len() - 1].parse::<f64>().unwrap();
            let expected: f64 = output.join(" ").split_whitespace().map(parse_seconds).sum();
            assert!(expected > 0.2, "{output:?}");
            assert!((usage.cpu.as_secs_f64() - expected).abs() < 0.05, "{usage:?} {output:?}");
        }
    }
}
