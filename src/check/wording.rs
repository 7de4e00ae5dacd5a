//! Counts and clauses in the summaries of checks.

use std::time::Duration;

/// With thousands separators.
pub fn format_count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", format_count(count / 1000), count % 1000),
    }
}

pub fn format_message_count(count: u64) -> String {
    format!("{} message{}", format_count(count), if count == 1 { "" } else { "s" })
}

pub fn format_ratio(count: u64, total: u64) -> String {
    format!("{} of {}", format_count(count), format_count(total))
}

/// To one decimal place.
pub fn format_seconds(duration: Duration) -> String {
    format!("{} s", (duration.as_secs_f64() * 10.0).round() / 10.0)
}

/// Joins the clauses whose count is not zero.
pub fn join_clauses<const N: usize>(clauses: [(u64, String); N]) -> String {
    let applicable = clauses.into_iter().filter(|(count, _)| *count > 0);
    applicable.map(|(_, clause)| clause).collect::<Vec<_>>().join("; ")
}
