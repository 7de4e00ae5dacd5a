//! Counts, durations, sizes, rates and fractions with their units.
//!
//! Each type implements `FromStr`, `Display`, `Deserialize` and `JsonSchema`. Bounds are type
//! parameters, so that an out-of-range error is reported at the value's location. `Display` output
//! is part of stored settings, and must not change.

mod grammar;

use std::{fmt, ops::RangeInclusive, str::FromStr, time::Duration};

use self::grammar::{
    format_mismatch, parse_byte_unit, parse_duration, parse_multiplier, split_period,
};
pub(super) use self::grammar::{parse_boolean, parse_integer, split_number};
use super::{limits, suggestions::quote_text};

/// `1000`, `1_000`, `1e3` or `1k`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Count<const MIN: u64 = 0, const MAX: u64 = { limits::MAX_COUNT }>(pub u64);

/// `250ms`, `10 seconds` or `1m30s`; the bounds are in seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Time<const MIN: u64 = 0, const MAX: u64 = { limits::MAX_SECONDS }>(pub Duration);

/// Bytes: `100`, `100B`, `10KB` or `1 kib`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size<const MIN: u64 = 0, const MAX: u64 = { limits::MAX_BYTES }>(pub u64);

/// Messages per second: `2000`, `2k/s` or `120000/min`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rate(pub f64);

/// Bytes per second: `1MB/s` or `8Mbit/s`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ByteRate(pub f64);

/// A fraction from 0 to 1: `5%` or `0.05`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Fraction(pub f64);

impl Fraction {
    pub const ALL: Self = Self(1.0);
}

impl<const MIN: u64, const MAX: u64> FromStr for Count<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        check_range(text, parse_integer(text)?, MIN..=MAX, |count| count).map(Self)
    }
}

impl<const MIN: u64, const MAX: u64> FromStr for Time<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = parse_duration(text)?;
        let range = Duration::from_secs(MIN)..=Duration::from_secs(MAX);
        check_range(text, duration, range, Time::<0>).map(Self)
    }
}

impl<const MIN: u64, const MAX: u64> FromStr for Size<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = split_number(text, "a size such as `100B` or `1KiB`")?;
        if unit.is_empty() || unit.eq_ignore_ascii_case("b") {
            parse_integer(text.trim_end().trim_end_matches(['b', 'B']))?;
        }
        let factor = parse_byte_unit(unit).ok_or_else(|| {
            format!(
                "{} has an unknown size unit; use B, KB, KiB, MB, MiB, GB or GiB",
                quote_text(text)
            )
        })?;
        check_range(text, (number * factor).round() as u64, MIN..=MAX, Size::<0>).map(Self)
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = "a rate such as `2000/s`, `2k/s` or `600/min`";
        let (number, period) = split_period(text, expected)?;
        let nouns = ["messages", "message", "msgs", "msg"];
        let number = nouns.iter().find_map(|noun| number.strip_suffix(noun)).unwrap_or(number);
        let (number, unit) = split_number(number, expected)?;
        let rate = number
            * parse_multiplier(unit).ok_or_else(|| format_mismatch(text, expected))?
            / period;
        if rate > limits::MAX_RATE || (rate > 0.0 && rate < round_significant(1.0 / 86_400.0)) {
            let max_rate = Self(limits::MAX_RATE);
            return Err(format!(
                "{} is out of range: a rate must be from 1/day to {max_rate}",
                quote_text(text)
            ));
        }
        Ok(Self(rate))
    }
}

impl FromStr for ByteRate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = "a bandwidth such as `1MB/s` or `8Mbit/s`";
        let (number, period) = split_period(text, expected)?;
        let (number, unit) = split_number(number, expected)?;
        let bit_prefix = ["bps", "bits", "bit"].iter().find_map(|suffix| unit.strip_suffix(suffix));
        let factor = match bit_prefix {
            Some(prefix) => parse_byte_unit(prefix).map(|factor| factor / 8.0),
            None if matches!(unit, "Kb" | "Mb" | "Gb") => {
                return Err(format!(
                    "{} could be bits or bytes; write {expected}",
                    quote_text(text)
                ));
            }
            None => parse_byte_unit(unit),
        };
        let bytes_per_second =
            number * factor.ok_or_else(|| format_mismatch(text, expected))? / period;
        check_range(text, bytes_per_second, 0.0..=limits::MAX_BYTES as f64, Self).map(Self)
    }
}

impl FromStr for Fraction {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = "a fraction such as `5%` or `0.05`";
        let fraction = match split_number(text, expected)? {
            (percent, "%") => percent / 100.0,
            (fraction, "") if fraction < 1.0 || (fraction == 1.0 && text.contains('.')) => fraction,
            (number, "") => {
                return Err(format!(
                    "{} is ambiguous; if you mean {number}%, add the %",
                    quote_text(text)
                ));
            }
            _ => return Err(format_mismatch(text, expected)),
        };
        check_range(text, fraction, 0.0..=1.0, Self).map(Self)
    }
}

/// `to_display` formats a bound for the error message.
fn check_range<T: PartialOrd, Formatted: fmt::Display>(
    text: &str,
    value: T,
    range: RangeInclusive<T>,
    to_display: impl Fn(T) -> Formatted,
) -> Result<T, String> {
    let (min, max) = range.into_inner();
    if value < min {
        Err(format!("{} is below the minimum of {}", quote_text(text), to_display(min)))
    } else if value > max {
        Err(format!("{} exceeds the limit of {}", quote_text(text), to_display(max)))
    } else {
        Ok(value)
    }
}

/// Rounds to 10 significant digits, which removes floating-point error.
fn round_significant(number: f64) -> f64 {
    format!("{number:.9e}").parse().unwrap_or(number)
}

impl<const MIN: u64, const MAX: u64> fmt::Display for Count<MIN, MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<const MIN: u64, const MAX: u64> fmt::Display for Time<MIN, MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = round_significant(self.0.as_secs_f64());
        let exact_unit = [("d", 86_400.0), ("h", 3600.0), ("m", 60.0)]
            .into_iter()
            .find(|(_, unit_seconds)| seconds > 0.0 && seconds % unit_seconds == 0.0);
        let small_unit = if seconds > 0.0 && seconds < 1.0 { ("ms", 1e-3) } else { ("s", 1.0) };
        let (unit, unit_seconds) = exact_unit.unwrap_or(small_unit);
        write!(f, "{}{unit}", round_significant(seconds / unit_seconds))
    }
}

impl<const MIN: u64, const MAX: u64> fmt::Display for Size<MIN, MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, bytes) = ["GiB", "GB", "MiB", "MB", "KiB", "KB"]
            .into_iter()
            .filter_map(|unit| Some((unit, parse_byte_unit(unit)? as u64)))
            .find(|(_, bytes)| self.0 > 0 && self.0.is_multiple_of(*bytes))
            .unwrap_or(("B", 1));
        write!(f, "{}{unit}", self.0 / bytes)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/s", round_significant(self.0))
    }
}

impl fmt::Display for ByteRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/s", Size::<0>(self.0.round() as u64))
    }
}

impl fmt::Display for Fraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", round_significant(self.0 * 100.0))
    }
}

/// Implements `Deserialize` through `FromStr`, and `JsonSchema` with the given schema.
macro_rules! impl_scalar_traits {
    ([$($generics:tt)*] $type:ty, $schema:tt) => {
        impl<'de, $($generics)*> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl<$($generics)*> schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(super) use impl_scalar_traits;

impl_scalar_traits!([const MIN: u64, const MAX: u64] Count<MIN, MAX>, {
    "type": ["integer", "string"], "minimum": MIN, "maximum": MAX
});
impl_scalar_traits!([const MIN: u64, const MAX: u64] Time<MIN, MAX>, {
    "type": ["string", "integer"], "minimum": 0, "maximum": 0, "examples": ["10s", "250ms"]
});
impl_scalar_traits!([const MIN: u64, const MAX: u64] Size<MIN, MAX>, {
    "type": ["string", "integer"], "minimum": MIN, "maximum": MAX, "examples": ["1KiB"]
});
impl_scalar_traits!([] Rate, { "type": ["string", "number"], "minimum": 0, "examples": ["1000/s"] });
impl_scalar_traits!([] ByteRate, { "type": ["string", "number"], "minimum": 0, "examples": ["1MB/s"] });
impl_scalar_traits!([] Fraction, {
    "type": ["string", "number"], "minimum": 0, "maximum": 1, "examples": ["5%"]
});
