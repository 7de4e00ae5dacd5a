//! Parsing and evaluating a filter never panics, and `NOT` inverts every result.

#![no_main]

use libfuzzer_sys::fuzz_target;
use pubsub_bench::protocol::{filter::Filter, limits::MAX_FILTER_BYTES};

fuzz_target!(|text: &str| {
    let Ok(filter) = Filter::parse(text) else { return };
    let negated = format!("NOT ({text})");
    if text.trim().is_empty() || negated.len() > MAX_FILTER_BYTES {
        return;
    }
    let negated = Filter::parse(&negated).expect("the negation of a valid filter is valid");
    for value in [None, Some(""), Some("a"), Some("é")] {
        let get_attribute = |key: &str| if key.len() % 2 == 1 { value } else { None };
        assert_ne!(
            filter.matches_attributes(get_attribute),
            negated.matches_attributes(get_attribute)
        );
    }
});
