//! Any text parses to valid plans, or to an error that has no control character except newline.
//!
//! A first line of `#path=value` is also applied as a `--set` override.

#![no_main]

use libfuzzer_sys::fuzz_target;
use pubsub_bench::scenario::{self, Body};

fuzz_target!(|text: &str| {
    // A `file:` payload would read an arbitrary path.
    if text.contains("file") {
        return;
    }
    let value_override = text.lines().next().and_then(|line| line.strip_prefix('#')?.parse().ok());
    match scenario::from_text(text, "fuzz.yaml", value_override.as_slice()) {
        Err(error) => assert!(!error.to_string().contains(|c: char| c.is_control() && c != '\n')),
        Ok(plans) => {
            for plan in plans {
                _ = plan.compute_digest();
                _ = plan.summarize_plan();
                if let Body::Load(load) = &plan.body {
                    let total_rate =
                        load.with_total_rate(500.0).total_rate().expect("the rate is constant");
                    assert!((total_rate - 500.0).abs() < 1e-6, "{total_rate}");
                }
            }
        }
    }
});
