//! Parsers for numbers and their units.

use std::time::Duration;

use jiff::{SpanRelativeTo, fmt::friendly::SpanParser};

use crate::scenario::suggestions::quote_text;

/// Parses a non-negative integer, such as `1000`, `1_000`, `1e3` or `1k`.
pub fn parse_integer(text: &str) -> Result<u64, String> {
    // Seeds use all 64 bits, which an `f64` would round.
    if let Ok(exact) = text.trim().replace('_', "").parse() {
        return Ok(exact);
    }
    let expected = "a whole number such as `1000`, `1_000` or `1k`";
    let (number, suffix) = split_number(text, expected)?;
    if text.trim().ends_with(".000") {
        return Err(format!("{} is ambiguous; write {expected}", quote_text(text)));
    }
    let number =
        number * parse_multiplier(suffix).ok_or_else(|| format_mismatch(text, expected))?;
    if number >= u64::MAX as f64 {
        return Err(format!("{} is too large for a 64-bit integer", quote_text(text)));
    }
    // Allows for rounding error: 1.1 × 1000 is slightly above 1100 in floating point.
    if (number - number.round()).abs() > number * f64::EPSILON {
        return Err(format_mismatch(text, expected));
    }
    Ok(number.round() as u64)
}

pub fn parse_boolean(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Splits `text` into a leading non-negative number and its suffix. `expected` describes the valid
/// input in an error.
pub fn split_number<'a>(text: &'a str, expected: &str) -> Result<(f64, &'a str), String> {
    let count_digits =
        |text: &str| text.bytes().take_while(|byte| b"0123456789._".contains(byte)).count();
    let unsigned = text.trim().trim_start_matches('+');
    let mut end = count_digits(unsigned);
    if let Some(exponent) = unsigned[end..].strip_prefix(['e', 'E']) {
        let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        end = unsigned.len() - exponent.len() + count_digits(exponent);
    }
    let (number, suffix) = unsigned.split_at(end);
    if unsigned.starts_with('-') {
        return Err(format!("{} is negative; expected {expected}", quote_text(text)));
    }
    if suffix.starts_with(',') {
        return Err(format_comma_error(text));
    }
    match number.replace('_', "").parse::<f64>() {
        Ok(number) if number.is_finite() => Ok((number, suffix.trim_start())),
        _ => Err(format_mismatch(text, expected)),
    }
}

pub(super) fn parse_duration(text: &str) -> Result<Duration, String> {
    let expected = "a duration such as `250ms`, `10s` or `1m30s`";
    let duration = match split_number(text, expected)? {
        (0.0, "") => Some(Duration::ZERO),
        (number, "") => {
            return Err(format!(
                "{} needs a unit, as in `{number}s` or `{number}ms`",
                quote_text(text)
            ));
        }
        // jiff would read a comma as a decimal separator.
        _ if text.contains(',') => return Err(format_comma_error(text)),
        // A single number has the same syntax as in other keys, which includes `1.5d` and `1e4ms`.
        (number, unit) if unit.chars().all(char::is_alphabetic) => parse_span(&format!("1{unit}"))
            .map(|unit| {
                Duration::try_from_secs_f64(number * unit.as_secs_f64()).unwrap_or(Duration::MAX)
            }),
        _ => parse_span(text),
    };
    duration.ok_or_else(|| format_mismatch(text, expected))
}

fn parse_span(text: &str) -> Option<Duration> {
    let normalized = text.trim().to_lowercase().replace('_', "").replace('μ', "u");
    let span = SpanParser::new().parse_span(normalized).ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// Splits `600/min` into its numerator and its period in seconds. The default period is 1.
pub(super) fn split_period<'a>(text: &'a str, expected: &str) -> Result<(&'a str, f64), String> {
    let Some((numerator, period)) = text.split_once('/').or_else(|| text.split_once(" per "))
    else {
        return Ok((text.trim(), 1.0));
    };
    let period = period.trim();
    let implied_count = if period.starts_with(char::is_alphabetic) { "1 " } else { "" };
    match parse_duration(&format!("{implied_count}{period}")) {
        Ok(period) if !period.is_zero() => Ok((numerator.trim(), period.as_secs_f64())),
        _ => Err(format_mismatch(text, expected)),
    }
}

pub(super) fn parse_multiplier(suffix: &str) -> Option<f64> {
    match suffix {
        "" => Some(1.0),
        "k" | "K" => Some(1e3),
        "M" => Some(1e6),
        _ => None,
    }
}

/// Returns the number of bytes in `unit`.
pub(super) fn parse_byte_unit(unit: &str) -> Option<f64> {
    match unit.to_lowercase().as_str() {
        "" | "byte" | "bytes" => Some(1.0),
        unit => unit.parse().ok().map(|unit: bytesize::Unit| unit.bytes() as f64),
    }
}

pub(super) fn format_mismatch(text: &str, expected: &str) -> String {
    format!("expected {expected}, found {}", quote_text(text))
}

fn format_comma_error(text: &str) -> String {
    format!(
        "the comma in {} is ambiguous; write `1_000` for a thousand and `1.5` for one and a half",
        quote_text(text)
    )
}
