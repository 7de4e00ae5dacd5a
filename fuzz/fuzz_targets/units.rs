//! Parsing a unit or a threshold never panics, and its `Display` output round-trips.

#![no_main]

use std::str::FromStr;

use libfuzzer_sys::fuzz_target;
use pubsub_bench::{
    outcome::{PublisherResult, SubscriptionResult, TargetUsage},
    scenario::{
        Threshold,
        units::{ByteRate, Count, Fraction, Rate, Size, Time},
    },
};

fn assert_round_trip<T: FromStr<Err = String> + ToString>(text: &str) {
    let Ok(formatted) = text.parse::<T>().map(|value| value.to_string()) else { return };
    assert_eq!(formatted.parse::<T>().map(|parsed| parsed.to_string()), Ok(formatted));
}

fuzz_target!(|text: &str| {
    assert_round_trip::<Count>(text);
    assert_round_trip::<Time>(text);
    assert_round_trip::<Size>(text);
    assert_round_trip::<Rate>(text);
    assert_round_trip::<ByteRate>(text);
    assert_round_trip::<Fraction>(text);
    assert_round_trip::<Threshold<PublisherResult>>(text);
    assert_round_trip::<Threshold<SubscriptionResult>>(text);
    assert_round_trip::<Threshold<TargetUsage>>(text);
});
