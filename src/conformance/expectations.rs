//! Compares the deliveries of one step with the messages that it expects.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::IndexMap;

use super::{step_error::Mismatch, transcript::format_names};
use crate::check::key_order::find_skipped_position;

/// Which messages may be delivered in addition to those in `expect` and `allow`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum UnlistedPolicy {
    #[default]
    Reject,
    /// Messages that were delivered before, because a target may redeliver at any time.
    AllowRedeliveries,
    AllowAll,
}

/// Whether the subscription has delivered a message before, in this step or an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeliveryKind {
    First,
    Redelivery,
}

#[derive(Debug, Default)]
pub struct Expectations<'a> {
    unlisted_policy: UnlistedPolicy,
    allowed: HashSet<&'a str>,
    max_delivery_count: Option<u32>,
    /// By ordering key in an ordered step; otherwise each message is its own sequence.
    sequences: IndexMap<String, Sequence<'a>>,
    locations: HashMap<&'a str, Location>,
    delivery_counts: HashMap<String, usize>,
}

/// Expected messages that must be delivered in order.
#[derive(Debug, Default)]
struct Sequence<'a> {
    /// The distinct messages, in order.
    names: Vec<&'a str>,
    /// The deliveries that are still expected.
    pending: VecDeque<&'a str>,
    /// The index in `names` of the previous delivery.
    previous_position: Option<usize>,
}

#[derive(Debug, Clone, Copy)]
struct Location {
    sequence_index: usize,
    position: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RecordedDelivery {
    /// The number of earlier deliveries of the message in this step.
    pub previous_count: usize,
    pub is_expected: bool,
}

impl<'a> Expectations<'a> {
    pub fn new(
        unlisted_policy: UnlistedPolicy,
        allowed: &'a [String],
        max_delivery_count: Option<u32>,
    ) -> Self {
        let allowed = allowed.iter().map(String::as_str).collect();
        Self { unlisted_policy, allowed, max_delivery_count, ..Self::default() }
    }

    /// Expects one delivery of `name` after those already expected in `sequence_name`.
    pub fn expect_delivery(&mut self, name: &'a str, sequence_name: &str) {
        let entry = self.sequences.entry(sequence_name.into());
        let sequence_index = entry.index();
        let sequence = entry.or_default();
        sequence.pending.push_back(name);
        self.locations.entry(name).or_insert_with(|| {
            sequence.names.push(name);
            Location { sequence_index, position: sequence.names.len() - 1 }
        });
    }

    pub fn is_complete(&self) -> bool {
        self.sequences.values().all(|sequence| sequence.pending.is_empty())
    }

    pub fn format_missing(&self) -> String {
        format_names(self.sequences.values().flat_map(|sequence| &sequence.pending))
    }

    pub fn record_delivery(
        &mut self,
        name: &str,
        kind: DeliveryKind,
    ) -> Result<RecordedDelivery, Mismatch> {
        let delivery_count = self.delivery_counts.entry(name.into()).or_default();
        let previous_count = *delivery_count;
        *delivery_count += 1;
        if let Some(max_count) = self.max_delivery_count
            && previous_count >= max_count as usize
        {
            let expected = format!("at most {max_count} deliveries of `{name}` in this step");
            return Err(Mismatch::new(expected, format!("{} deliveries", previous_count + 1)));
        }
        let Some(location) = self.locations.get(name) else {
            self.check_unlisted(name, kind)?;
            return Ok(RecordedDelivery { previous_count, is_expected: false });
        };
        let pending = &mut self.sequences[location.sequence_index].pending;
        let is_expected = pending.pop_front_if(|next| *next == name).is_some();
        if !is_expected && previous_count == 0 {
            let mut predecessors = pending.iter().take_while(|other| **other != name);
            let skipped = predecessors.find(|other| !self.delivery_counts.contains_key(**other));
            if let Some(skipped) = skipped {
                return Err(build_order_mismatch(skipped, name));
            }
        }
        Ok(RecordedDelivery { previous_count, is_expected })
    }

    /// Checks that a key that restarted from an earlier message continues without a gap.
    ///
    /// This is valid only if the caller observes every delivery of the key, in the order in which
    /// the target sent them.
    pub fn check_consecutive_order(&mut self, name: &str) -> Result<(), Mismatch> {
        let Some(&Location { sequence_index, position }) = self.locations.get(name) else {
            return Ok(());
        };
        let sequence = &mut self.sequences[sequence_index];
        let Some(previous) = sequence.previous_position.replace(position) else { return Ok(()) };
        let predecessor = (position as u64).checked_sub(1);
        let Some(skipped) = find_skipped_position(previous as u64, predecessor) else {
            return Ok(());
        };
        let skipped_name = sequence.names[skipped as usize];
        let previous_name = sequence.names[previous];
        Err(Mismatch::new(
            format!("`{skipped_name}` between `{previous_name}` and `{name}`"),
            format!("`{name}` directly after `{previous_name}`"),
        ))
    }

    /// Checks that the first occurrences of a key's messages within one response are in order.
    pub fn check_response_order(&self, names: &[String]) -> Result<(), Mismatch> {
        let mut latest_by_sequence = HashMap::new();
        let mut distinct_names = HashSet::new();
        for name in names.iter().filter(|name| distinct_names.insert(*name)) {
            let Some(location) = self.locations.get(name.as_str()) else { continue };
            let latest =
                latest_by_sequence.insert(location.sequence_index, (location.position, name));
            if let Some((latest_position, latest_name)) = latest
                && latest_position > location.position
            {
                return Err(build_order_mismatch(name, latest_name));
            }
        }
        Ok(())
    }

    fn check_unlisted(&self, name: &str, kind: DeliveryKind) -> Result<(), Mismatch> {
        let expected = match self.unlisted_policy {
            _ if self.allowed.contains(name) => return Ok(()),
            UnlistedPolicy::AllowAll => return Ok(()),
            UnlistedPolicy::AllowRedeliveries if kind == DeliveryKind::Redelivery => return Ok(()),
            UnlistedPolicy::AllowRedeliveries if !self.is_complete() => self.format_missing(),
            _ => "no further delivery".into(),
        };
        let actual = match kind {
            DeliveryKind::First => format!("`{name}`"),
            DeliveryKind::Redelivery => format!("a redelivery of `{name}`"),
        };
        Err(Mismatch::new(expected, actual))
    }
}

fn build_order_mismatch(first: &str, second: &str) -> Mismatch {
    Mismatch::new(format!("`{first}` before `{second}`"), format!("`{second}` first"))
}

#[cfg(test)]
mod tests {
    use super::{DeliveryKind::*, *};

    /// Returns whether `history` completes an ordered step. Each letter is a message, spaces
    /// separate responses, and upper-case letters have a second ordering key.
    fn replay_ordered(expected: &str, history: &str) -> Result<bool, Mismatch> {
        let mut expectations = Expectations::new(UnlistedPolicy::AllowRedeliveries, &[], None);
        for name in expected.split_terminator("").skip(1) {
            expectations.expect_delivery(name, if name < "a" { "upper" } else { "lower" });
        }
        for response in history.split(' ') {
            let names: Vec<_> = response.chars().map(String::from).collect();
            expectations.check_response_order(&names)?;
            for name in &names {
                expectations.record_delivery(name, First)?;
                expectations.check_consecutive_order(name)?;
            }
        }
        Ok(expectations.is_complete())
    }

    #[test]
    fn key_may_restart_but_first_deliveries_must_be_in_order() {
        assert_eq!(replay_ordered("abcd", "abc bcd"), Ok(true));
        assert_eq!(replay_ordered("abc", "aab ab c"), Ok(true));
        assert_eq!(replay_ordered("abAB", "A a B b"), Ok(true));
        assert_eq!(replay_ordered("abc", "a c b"), Err(build_order_mismatch("b", "c")));
        assert_eq!(replay_ordered("abc", "abc cb"), Err(build_order_mismatch("b", "c")));
    }

    #[test]
    fn restarted_key_must_not_skip_a_message() {
        let skipped_c = Mismatch::new("`c` between `b` and `d`", "`d` directly after `b`");
        assert_eq!(replay_ordered("abcd", "a b c b d"), Err(skipped_c.clone()));
        assert_eq!(replay_ordered("abcd", "abc bd"), Err(skipped_c.clone()));
        assert_eq!(replay_ordered("abcdAB", "a b c A b B d"), Err(skipped_c));
        assert_eq!(replay_ordered("abcd", "a b c c b c d"), Ok(true));
    }

    #[test]
    fn redelivery_cascade_is_accepted_in_batches_and_in_single_messages() {
        assert_eq!(replay_ordered("abbc", "abc bc"), Ok(true));
        assert_eq!(replay_ordered("abbc", "a b b c"), Ok(true));
        assert_eq!(replay_ordered("abbc", "abc b"), Ok(false));
        assert_eq!(replay_ordered("abbcd", "a b d"), Err(build_order_mismatch("c", "d")));
    }

    #[test]
    fn unexpected_message_must_be_a_redelivery_or_allowed() {
        let allowed = ["optional".to_owned()];
        let mut expectations =
            Expectations::new(UnlistedPolicy::AllowRedeliveries, &allowed, Some(1));
        expectations.expect_delivery("a", "a");
        assert_eq!(
            expectations.record_delivery("old", Redelivery),
            Ok(RecordedDelivery { previous_count: 0, is_expected: false })
        );
        assert!(expectations.record_delivery("optional", First).is_ok());
        assert!(expectations.record_delivery("optional", Redelivery).is_err());
        assert_eq!(expectations.record_delivery("new", First), Err(Mismatch::new("`a`", "`new`")));
        assert!(Expectations::default().record_delivery("old", Redelivery).is_err());
    }
}
