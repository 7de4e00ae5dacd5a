//! The enabled defects, and the counters that select the messages and requests that they affect.

use std::num::NonZeroU32;

use strum::VariantArray;

use super::defect::Defect;
use crate::protocol::wire::MessageView;

const DEFECT_COUNT: usize = Defect::VARIANTS.len();

/// A defect that affects one in `period` of the messages or requests that it counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DefectSetting {
    pub defect: Defect,
    pub period: NonZeroU32,
}

impl From<Defect> for DefectSetting {
    fn from(defect: Defect) -> Self {
        let period = defect.default_period().and_then(NonZeroU32::new);
        Self { defect, period: period.unwrap_or(NonZeroU32::MIN) }
    }
}

/// A setting whose defect activates `selected_count` times in each period, at even intervals.
#[derive(Debug, Clone, Copy)]
pub struct DefectRate {
    setting: DefectSetting,
    /// Zero disables the defect.
    selected_count: u32,
}

impl DefectRate {
    /// `fraction` is from 0 to 1. Returns `None` if it is between those bounds and `defect` has no
    /// rate to set.
    pub fn from_fraction(defect: Defect, fraction: f64) -> Option<Self> {
        const PERIOD: NonZeroU32 = NonZeroU32::new(1_000_000_000).expect("the literal is not zero");
        let selected_count = (fraction * f64::from(PERIOD.get())).round() as u32;
        let is_partial = (1..PERIOD.get()).contains(&selected_count);
        if is_partial && defect.default_period().is_none() {
            return None;
        }
        Some(Self { setting: DefectSetting { defect, period: PERIOD }, selected_count })
    }

    /// True where `number * selected_count / period` reaches the next integer.
    fn selects_number(self, number: NonZeroU32) -> bool {
        let selected_count = u64::from(self.selected_count);
        let period = u64::from(self.setting.period.get());
        u64::from(number.get()) * selected_count % period < selected_count
    }
}

impl<T: Into<DefectSetting>> From<T> for DefectRate {
    fn from(setting: T) -> Self {
        Self { setting: setting.into(), selected_count: 1 }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct DefectSet {
    /// `None` for a defect that is disabled.
    rates: [Option<DefectRate>; DEFECT_COUNT],
    is_empty: bool,
}

impl Default for DefectSet {
    fn default() -> Self {
        Self { rates: [None; DEFECT_COUNT], is_empty: true }
    }
}

impl DefectSet {
    pub fn contains(&self, defect: Defect) -> bool {
        self.rates[defect as usize].is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Whether `defect` is enabled and affects the message or request with this `number`.
    pub fn selects_number(&self, defect: Defect, number: Option<NonZeroU32>) -> bool {
        let rate_and_number = self.rates[defect as usize].zip(number);
        rate_and_number.is_some_and(|(rate, number)| rate.selects_number(number))
    }
}

impl<T: Into<DefectRate>> FromIterator<T> for DefectSet {
    fn from_iter<I: IntoIterator<Item = T>>(rates: I) -> Self {
        let mut set = Self::default();
        for rate in rates.into_iter().map(T::into) {
            set.rates[rate.setting.defect as usize] = (rate.selected_count > 0).then_some(rate);
        }
        set.is_empty = set.rates.iter().all(Option::is_none);
        set
    }
}

/// A message's numbers in its topic. No defect selects a message that has none.
#[derive(Debug, Clone, Copy, Default)]
pub struct MessageNumbers {
    pub among_all: Option<NonZeroU32>,
    pub among_keyed: Option<NonZeroU32>,
}

#[derive(Default)]
pub struct TopicCounters {
    pub publish_requests: Counter,
    messages: Counter,
    keyed_messages: Counter,
}

impl TopicCounters {
    /// Does nothing if `defects` is empty.
    pub fn count_message(&mut self, encoded: &[u8], defects: &DefectSet) -> MessageNumbers {
        if defects.is_empty() {
            return MessageNumbers::default();
        }
        let has_key = !MessageView::read(encoded).unwrap_or_default().ordering_key.is_empty();
        MessageNumbers {
            among_all: self.messages.next(),
            among_keyed: if has_key { self.keyed_messages.next() } else { None },
        }
    }
}

#[derive(Default)]
pub struct Counter(u32);

impl Counter {
    /// Increments the counter and returns the new value, starting at 1. It is `None` on wrapping.
    pub fn next(&mut self) -> Option<NonZeroU32> {
        self.0 = self.0.wrapping_add(1);
        NonZeroU32::new(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_selected_numbers(fraction: f64) -> Vec<u32> {
        let defects = DefectSet::from_iter(DefectRate::from_fraction(Defect::Lose, fraction));
        (1..=10).filter(|&n| defects.selects_number(Defect::Lose, NonZeroU32::new(n))).collect()
    }

    #[test]
    fn fraction_selects_exactly_that_fraction_at_even_intervals() {
        assert_eq!(list_selected_numbers(0.0), [0; 0]);
        assert_eq!(list_selected_numbers(0.2), [5, 10]);
        assert_eq!(list_selected_numbers(0.7), [2, 3, 5, 6, 8, 9, 10]);
        assert_eq!(list_selected_numbers(1.0).len(), 10);
    }
}
