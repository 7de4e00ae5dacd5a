//! Computes and formats the cells of the Markdown tables.

pub fn print_header(columns: &[&str]) {
    println!("| {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len() - 1));
}

pub fn compute_median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Formats `value / 1000`, with one decimal if `value` is below 10,000.
pub fn format_thousands(value: f64) -> String {
    let precision = if value < 10_000.0 { 1 } else { 0 };
    format!("{:.precision$}", value / 1000.0)
}

pub fn to_mebibytes(bytes: u64) -> u64 {
    bytes >> 20
}
