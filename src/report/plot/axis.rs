//! Axis scales, tick positions and labels.

use crate::report::format::{format_millis, format_number};

/// A linear axis has at most this many intervals between ticks.
const MAX_TICK_INTERVAL_COUNT: f64 = 6.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    /// Linear, starting at 0.
    Linear,
    /// Linear seconds, starting at 0.
    Seconds,
    /// Linear milliseconds, starting at 0.
    Millis,
    /// Logarithmic milliseconds, starting and ending at powers of ten.
    LogMillis,
    /// The logarithm of a count plus 1, so that 0 has a position.
    LogCount,
    /// Percentiles by their number of nines: 1 is 90%, 2 is 99%.
    Nines,
    /// Positions in a sequence, starting at 1.
    Ordinal,
}

impl Scale {
    /// Maps `value` to a quantity that is proportional to its distance along the axis.
    fn to_position(self, value: f64) -> f64 {
        match self {
            // One microsecond is the resolution of the histograms.
            Self::LogMillis => value.max(1e-3).log10(),
            Self::LogCount => (value.max(0.0) + 1.0).log10(),
            Self::Linear | Self::Seconds | Self::Millis | Self::Nines | Self::Ordinal => value,
        }
    }

    pub fn format_value(self, value: f64) -> String {
        match self {
            Self::Linear | Self::LogCount => format_number(value),
            Self::Ordinal => format!("{value:.0}"),
            Self::Seconds => format!("{} s", format_number(value)),
            Self::Millis | Self::LogMillis => format_millis(value),
            Self::Nines => {
                let percent = 100.0 - 100.0 / 10_f64.powf(value);
                let text = format!("p{percent:.decimals$}", decimals = value.max(1.0) as usize);
                text.trim_end_matches('0').trim_end_matches('.').to_owned()
            }
        }
    }
}

/// `low` and `high` are positions, as returned by [`Scale::to_position`].
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    scale: Scale,
    low: f64,
    high: f64,
}

impl Axis {
    /// Returns the smallest non-empty axis that contains `values`, which must be finite.
    pub fn from_values(
        scale: Scale,
        values: impl Iterator<Item = f64> + Clone,
        margin: f64,
    ) -> Self {
        let max_value = values.clone().fold(0.0, f64::max).min(1e15);
        let max_position = scale.to_position(max_value);
        let (low, high) = match scale {
            Scale::LogMillis => {
                let low = scale.to_position(values.fold(max_value, f64::min)).floor();
                (low, (max_position + margin).ceil().max(low + 1.0))
            }
            Scale::Nines => (0.0, max_position.max(2.0) * (1.0 + margin)),
            Scale::Ordinal => (0.5, max_position + 0.5),
            _ if max_value < 0.01 => (0.0, 1.0),
            _ => (0.0, max_position * (1.0 + margin)),
        };
        Self { scale, low, high }
    }

    /// Returns 0 for the start of the axis and 1 for its end. Other values are clamped to these.
    pub fn to_fraction(self, value: f64) -> f64 {
        ((self.scale.to_position(value) - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    pub fn list_ticks(&self) -> Vec<f64> {
        let exponents = self.low as i32..=self.high as i32;
        let mut ticks: Vec<f64> = match self.scale {
            Scale::Linear | Scale::Seconds | Scale::Millis => {
                let min_step = self.high / MAX_TICK_INTERVAL_COUNT;
                let magnitude = 10_f64.powf(min_step.log10().floor());
                let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * magnitude);
                let step = steps.find(|step| *step >= min_step).unwrap_or(10.0 * magnitude);
                (0..=MAX_TICK_INTERVAL_COUNT as u32).map(|index| f64::from(index) * step).collect()
            }
            Scale::Ordinal => {
                let step = (self.high / (2.0 * MAX_TICK_INTERVAL_COUNT)).ceil() as usize;
                (1..=self.high as u32).step_by(step).map(f64::from).collect()
            }
            Scale::Nines => exponents.skip(1).map(f64::from).chain([2.0_f64.log10()]).collect(),
            Scale::LogCount => {
                [0.0].into_iter().chain(exponents.skip(1).map(|power| 10_f64.powi(power))).collect()
            }
            Scale::LogMillis => {
                let factors: &[f64] =
                    if self.high - self.low <= 2.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
                let list_decade = |power| factors.iter().map(move |f| f * 10_f64.powi(power));
                exponents.flat_map(list_decade).collect()
            }
        };
        ticks.retain(|tick| self.scale.to_position(*tick) <= self.high * (1.0 + 1e-9) + 1e-6);
        ticks
    }

    pub fn format_tick(&self, value: f64) -> String {
        match (self.scale, value) {
            (Scale::Linear | Scale::LogCount, 1e6..) => format!("{}M", format_number(value / 1e6)),
            (Scale::LogCount, 1e3..) => format!("{}k", format_number(value / 1e3)),
            (Scale::Linear, 1e3..) if self.high >= 1e4 => {
                format!("{}k", format_number(value / 1e3))
            }
            _ => self.scale.format_value(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_ticks(scale: Scale, values: &[f64]) -> Vec<String> {
        let axis = Axis::from_values(scale, values.iter().copied(), 0.0);
        axis.list_ticks().into_iter().map(|tick| axis.format_tick(tick)).collect()
    }

    #[test]
    fn tick_labels_are_round_numbers_with_units() {
        assert_eq!(
            format_ticks(Scale::LogMillis, &[0.3, 450.0]),
            ["0.1 ms", "1 ms", "10 ms", "100 ms", "1 s"]
        );
        assert_eq!(format_ticks(Scale::LogMillis, &[10.0]), ["10 ms", "20 ms", "50 ms", "100 ms"]);
        assert_eq!(format_ticks(Scale::Nines, &[4.3]), ["p90", "p99", "p99.9", "p99.99", "p50"]);
        assert_eq!(format_ticks(Scale::Linear, &[21_000.0]), ["0", "5k", "10k", "15k", "20k"]);
        assert_eq!(format_ticks(Scale::LogCount, &[2500.0]), ["0", "10", "100", "1k"]);
        assert_eq!(format_ticks(Scale::Seconds, &[6.5]), ["0 s", "2 s", "4 s", "6 s"]);
    }

    #[test]
    fn axis_has_ticks_without_positive_values() {
        for scale in [Scale::Linear, Scale::LogMillis, Scale::Nines] {
            assert!(
                format_ticks(scale, &[]).len() > 1 && format_ticks(scale, &[0.0, -5.0]).len() > 1
            );
        }
    }
}
