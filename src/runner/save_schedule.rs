//! Decides when `result.json` is rewritten while cases are running.
//!
//! A save takes time in proportion to the number of results, so one after every case would take
//! quadratic time. The interval grows with the duration of a save instead.

use std::time::Duration;

use tokio::time::Instant;

const MIN_INTERVAL: Duration = Duration::from_secs(1);
/// Limits saves to 5% of the elapsed time.
const INTERVAL_PER_SAVE_DURATION: u32 = 20;

/// Returns the earliest time for the save after the one from `start` to `end`.
pub(super) fn compute_next_save_time(start: Instant, end: Instant) -> Instant {
    end + MIN_INTERVAL.max((end - start) * INTERVAL_PER_SAVE_DURATION)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the number of results written if a case takes 50 ms and writing a result takes 1 ms.
    fn count_written_results(case_count: u32) -> u32 {
        let mut now = Instant::now();
        let mut next_save_time = now;
        let mut written_count = 0;
        for result_count in 1..=case_count {
            now += Duration::from_millis(50);
            if now >= next_save_time || result_count == case_count {
                let start = now;
                now += Duration::from_millis(1) * result_count;
                next_save_time = compute_next_save_time(start, now);
                written_count += result_count;
            }
        }
        written_count
    }

    #[test]
    fn written_results_are_linear_in_the_case_count() {
        for case_count in [300, 3000, 30_000] {
            assert!(count_written_results(case_count) <= 5 * case_count, "{case_count} cases");
        }
    }
}
