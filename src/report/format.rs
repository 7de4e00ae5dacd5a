//! Formats numbers and sanitizes untrusted text.

use std::borrow::Cow;

use bytesize::ByteSize;

use crate::outcome::Unit;

const MAX_NAME_CHAR_COUNT: usize = 48;
const MAX_SLUG_LENGTH: usize = 80;

/// Converts untrusted text to one line that is safe for a terminal and valid in XML. Control
/// characters are escaped instead of removed, because they can be the evidence of a failure.
pub fn sanitize_text(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe_character) {
        return text.into();
    }
    let mut sanitized = String::new();
    for character in text.chars() {
        match character {
            '\n' | '\r' | '\t' => sanitized.push(' '),
            _ if is_unsafe_character(character) => sanitized.extend(character.escape_unicode()),
            _ => sanitized.push(character),
        }
    }
    sanitized.into()
}

fn is_unsafe_character(character: char) -> bool {
    let is_separator_or_bidi_control =
        matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_invalid_in_xml = matches!(character, '\u{fffe}' | '\u{ffff}');
    character.is_control() || is_separator_or_bidi_control || is_invalid_in_xml
}

/// Keeps both ends of `text`, because similar names usually differ in their prefix or suffix.
pub fn truncate_middle(text: &str, max_char_count: usize) -> String {
    let char_count = text.chars().count();
    if char_count <= max_char_count {
        return text.to_owned();
    }
    let prefix = text.chars().take(max_char_count / 2);
    let suffix = text.chars().skip(char_count + 1 - max_char_count.div_ceil(2));
    prefix.chain(['…']).chain(suffix).collect()
}

/// Truncates a name from a scenario to fit a table cell.
pub fn truncate_name(name: &str) -> String {
    truncate_middle(name, MAX_NAME_CHAR_COUNT)
}

/// Converts `text` to a file name component that is safe on every file system and in a shell.
pub fn to_slug(text: &str) -> String {
    let words: Vec<_> = text
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words.join("-").to_ascii_lowercase().chars().take(MAX_SLUG_LENGTH).collect()
}

/// For example `1,234,567`.
pub fn format_count(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", format_count(value / 1000), value % 1000),
    }
}

/// For example `1 run` or `2,000 runs`.
pub fn format_count_with_noun(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", format_count(value), if value == 1 { "" } else { "s" })
}

/// Rounds to three significant digits, or to an integer if that has more digits.
pub fn format_number(value: f64) -> String {
    let decimals = match value {
        99.95.. => return format_count(value.round() as u64),
        9.995.. => 1,
        0.9995.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub fn format_rate(per_second: f64) -> String {
    format!("{}/s", format_number(per_second))
}

/// Formats a fraction from 0 to 1, for example `0.256` as `26%`.
pub fn format_percent(fraction: f64) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

pub fn format_millis(millis: f64) -> String {
    match millis {
        999.5.. => format!("{} s", format_number(millis / 1000.0)),
        _ => format!("{} ms", format_number(millis)),
    }
}

/// Rounds to a tenth of a second.
pub fn format_seconds(seconds: f64) -> String {
    format!("{} s", format_number((seconds * 10.0).round() / 10.0))
}

pub fn format_quantity(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Count => format_number(value),
        Unit::PerSecond => format_rate(value),
        Unit::Millis => format_millis(value),
        Unit::Seconds => format!("{} s", format_number(value)),
        Unit::Bytes => ByteSize(value as u64).to_string(),
        Unit::BytesPerSecond => format!("{}/s", ByteSize(value as u64)),
        Unit::Percent => format!("{}%", format_number(value)),
    }
}

/// For example `a, b and c`, or `a, b and 7 more` if there are more than `max_count` items.
pub fn format_list(items: impl IntoIterator<Item = impl ToString>, max_count: usize) -> String {
    let mut items = items.into_iter();
    let mut parts: Vec<_> = items.by_ref().take(max_count).map(|item| item.to_string()).collect();
    let omitted_count = items.count();
    if omitted_count > 0 {
        parts.push(format!("{} more", format_count(omitted_count as u64)));
    }
    match parts.pop() {
        Some(last) if !parts.is_empty() => format!("{} and {last}", parts.join(", ")),
        last => last.unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(sanitize_text("größe 注文"), "größe 注文");
        assert_eq!(sanitize_text("\x1b[2Ja\r\nb\u{9b}\u{202e}"), r"\u{1b}[2Ja  b\u{9b}\u{202e}");
    }

    #[test]
    fn slug_has_no_path_separators_and_bounded_length() {
        assert_eq!(to_slug("../../etc/Pass wd\0"), "etc-pass-wd");
        assert_eq!(to_slug(&"é/a".repeat(500)).len(), 80);
    }

    #[test]
    fn counts_have_thousands_separators() {
        assert_eq!(
            [0, 999, 1000, 12_000_034].map(format_count),
            ["0", "999", "1,000", "12,000,034"]
        );
    }

    #[test]
    fn numbers_are_rounded_to_three_significant_digits() {
        let actual = [0.0, 0.0874, 0.9996, 1.5, 10.0, 12.34, 99.96, 1234567.8].map(format_number);
        assert_eq!(actual, ["0", "0.087", "1", "1.5", "10", "12.3", "100", "1,234,568"]);
        assert_eq!([0.25, 999.6, 61_230.0].map(format_millis), ["0.25 ms", "1 s", "61.2 s"]);
    }

    #[test]
    fn long_lists_and_names_are_truncated() {
        assert_eq!(
            [0, 1, 3, 9].map(|item_count| format_list(0..item_count, 3)),
            ["", "0", "0, 1 and 2", "0, 1, 2 and 6 more"]
        );
        assert_eq!(truncate_middle("subscription-17", 8), "subs…-17");
    }
}
