//! The ordering rule for consecutive deliveries of one key, shared by load runs and scripted cases.
//!
//! A key may restart from an earlier message at any time, but must then continue in order:
//! 1 2 3 2 3 4 is legal and 1 2 3 2 4 is not.

/// Returns the position of the message that a delivery skips, if any.
///
/// `previous_delivery` is the position of the key's preceding delivery, and `predecessor` that of
/// the message published directly before the one now delivered.
pub fn find_skipped_position(previous_delivery: u64, predecessor: Option<u64>) -> Option<u64> {
    predecessor.filter(|&predecessor| predecessor > previous_delivery)
}
