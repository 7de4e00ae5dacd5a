//! Progress output on stderr: a bar on a terminal, and otherwise a periodic log line.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::outcome::{LiveMetrics, Phase};
use crate::report::format::{
    format_count, format_count_with_noun, format_millis, format_rate, sanitize_text,
};

const LOG_INTERVAL: Duration = Duration::from_secs(3);
const BAR_STEP_COUNT: u64 = 1000;
const BAR_TEMPLATE: &str = "{bar:20.cyan/dim} {prefix}\n{wide_msg}";

/// Displays the progress of one run or one batch of cases. Dropping it clears the bar.
pub struct Progress {
    label: String,
    output: Output,
}

enum Output {
    Terminal(ProgressBar),
    Log { next_line_time: Instant },
}

impl Progress {
    /// `label` distinguishes this run from the command's other runs, and may be empty.
    pub fn new(label: &str) -> Self {
        let style = ProgressStyle::with_template(BAR_TEMPLATE).expect("BAR_TEMPLATE is valid");
        let bar = ProgressBar::new(BAR_STEP_COUNT)
            .with_style(style.progress_chars("━╸─"))
            .with_finish(ProgressFinish::AndClear);
        let output = if bar.is_hidden() {
            Output::Log { next_line_time: Instant::now() + LOG_INTERVAL }
        } else {
            Output::Terminal(bar)
        };
        Self { label: sanitize_text(label).into_owned(), output }
    }

    pub fn show_live_metrics(&mut self, metrics: &LiveMetrics) {
        let fraction = metrics.planned_seconds.map_or(0.0, |planned| metrics.seconds / planned);
        self.update_output(fraction, &format_phase(metrics), &format_totals(metrics));
    }

    pub fn show_case_count(&mut self, finished_count: usize, total_count: usize) {
        let fraction = finished_count as f64 / total_count as f64;
        self.update_output(fraction, &format!("{finished_count} of {total_count} cases"), "");
    }

    fn update_output(&mut self, completed_fraction: f64, status: &str, totals: &str) {
        let heading = format!("{}  {status}", self.label).trim_start().to_owned();
        match &mut self.output {
            Output::Terminal(bar) => {
                bar.set_prefix(heading);
                bar.set_message(totals.to_owned());
                bar.set_position((completed_fraction.min(1.0) * BAR_STEP_COUNT as f64) as u64);
            }
            Output::Log { next_line_time } if *next_line_time <= Instant::now() => {
                *next_line_time = Instant::now() + LOG_INTERVAL;
                let line = format!("{heading}  {totals}");
                // Write errors are ignored, so that a closed stderr does not abort the run.
                let _ = writeln!(std::io::stderr(), "{}", line.trim_end());
            }
            Output::Log { .. } => {}
        }
    }
}

fn format_phase(metrics: &LiveMetrics) -> String {
    let elapsed_seconds = metrics.seconds.round();
    let elapsed_of_planned = match metrics.planned_seconds {
        Some(planned) => format!("{elapsed_seconds} of {} s", planned.round()),
        None => format!("{elapsed_seconds} s"),
    };
    match metrics.phase {
        Phase::WarmingUp => format!("warming up, {elapsed_of_planned}"),
        Phase::Publishing => format!("publishing, {elapsed_of_planned}"),
        Phase::Draining => format!("draining, {elapsed_seconds} s"),
        Phase::Idle => format!("idle, {elapsed_seconds} s"),
    }
}

/// Formats the totals of all publishers and subscriptions, and the highest p99.
fn format_totals(metrics: &LiveMetrics) -> String {
    let LiveMetrics { publishers, subscriptions, .. } = metrics;
    // `sum` would return -0.0 for an empty list.
    let sent_rate = publishers.iter().fold(0.0, |sum, publisher| sum + publisher.rate);
    let received_rate = subscriptions.iter().fold(0.0, |sum, subscription| sum + subscription.rate);
    let max_p99 =
        subscriptions.iter().filter_map(|subscription| subscription.p99_ms).reduce(f64::max);
    let mut line = format!(
        "sent {}  received {}  p99 {}  backlog {}  violations {}",
        format_rate(sent_rate.round()),
        format_rate(received_rate.round()),
        max_p99.map_or("-".to_owned(), format_millis),
        format_count(subscriptions.iter().map(|subscription| subscription.backlog).sum()),
        format_count(subscriptions.iter().map(|subscription| subscription.violations).sum()),
    );
    let error_count = publishers.iter().map(|publisher| publisher.errors).sum::<u64>()
        + subscriptions.iter().map(|subscription| subscription.errors).sum::<u64>();
    if error_count > 0 {
        line += &format!("  {}", format_count_with_noun(error_count, "error"));
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::{LivePublisher, LiveSubscription};

    #[test]
    fn progress_line_shows_totals_and_highest_p99() {
        let build_subscription = |p99_ms, violations| LiveSubscription {
            rate: 1000.0,
            backlog: 600,
            p99_ms,
            violations,
            ..Default::default()
        };
        let metrics = LiveMetrics {
            seconds: 4.2,
            planned_seconds: Some(10.0),
            phase: Phase::Publishing,
            publishers: vec![LivePublisher { rate: 999.6, errors: 1, ..Default::default() }],
            subscriptions: vec![
                build_subscription(Some(2.5), 0),
                build_subscription(Some(40.0), 3),
            ],
        };
        assert_eq!(format_phase(&metrics), "publishing, 4 of 10 s");
        assert_eq!(
            format_totals(&metrics),
            "sent 1,000/s  received 2,000/s  p99 40 ms  backlog 1,200  violations 3  1 error"
        );
    }

    #[test]
    fn label_escapes_control_characters() {
        assert_eq!(Progress::new("a\x1b[2J").label, r"a\u{1b}[2J");
    }
}
