//! Compares CPU cost with that of Google's Rust client, in alternating runs against one broker.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    runner::{Runner, ScenarioText},
    table::{compute_median, format_thousands, print_header},
};

const DURATION_SECONDS: u32 = 3;
const REPEAT_COUNT: usize = 3;
/// The same as `ATTRIBUTES` in benches/google_client.
const ATTRIBUTES: [&str; 3] = ["region: eu-west", "type: created", "tier: gold"];

#[derive(Clone, Copy)]
struct Case {
    message_size: u32,
    batch_size: u32,
    attribute_count: u32,
    key_count: u32,
}

const BASE: Case = Case { message_size: 1024, batch_size: 1000, attribute_count: 0, key_count: 0 };
const CASES: [(&str, Case); 10] = [
    ("1 KiB, batches of 1,000", BASE),
    ("1 KiB, batches of 100", Case { batch_size: 100, ..BASE }),
    ("100 B, batches of 1,000", Case { message_size: 100, ..BASE }),
    ("100 B, batches of 100", Case { message_size: 100, batch_size: 100, ..BASE }),
    ("1 KiB, three attributes", Case { attribute_count: 3, ..BASE }),
    ("100 B, three attributes", Case { message_size: 100, attribute_count: 3, ..BASE }),
    ("1 KiB, 100 ordering keys", Case { key_count: 100, ..BASE }),
    ("100 B, 100 ordering keys", Case { message_size: 100, key_count: 100, ..BASE }),
    ("333 B, batches of 37", Case { message_size: 333, batch_size: 37, ..BASE }),
    ("7,000 B, batches of 250", Case { message_size: 7000, batch_size: 250, ..BASE }),
];

pub fn compare_with_google_client(runner: &Runner) {
    let client_binary = build_google_client();
    let broker = runner.start_broker(&[]);
    print_header(&[
        "Thousand messages per CPU-second",
        "pubsub-bench",
        "Google's Rust client",
        "Ratio",
    ]);
    for (name, case) in CASES {
        let mut harness_samples = Vec::new();
        let mut google_samples = Vec::new();
        for _ in 0..REPEAT_COUNT {
            let run =
                runner.run_passing_scenario(&case.to_scenario(), &["--target", &broker.address]);
            harness_samples.push(run.harness.messages_per_cpu_second);
            google_samples.push(case.run_google_client(&client_binary, &broker.address));
        }
        let harness_median = compute_median(harness_samples);
        let google_median = compute_median(google_samples);
        println!(
            "| {name} | {} | {} | {:.1} |",
            format_thousands(harness_median),
            format_thousands(google_median),
            harness_median / google_median
        );
    }
}

/// Returns the path of the binary.
fn build_google_client() -> PathBuf {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/google_client/Cargo.toml");
    let target_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("google_client");
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--release", "--quiet", "--manifest-path"])
        .arg(manifest)
        .arg("--target-dir")
        .arg(&target_directory);
    assert!(cargo.status().unwrap().success());
    target_directory.join("release/google-client")
}

impl Case {
    fn to_scenario(self) -> ScenarioText {
        let Self { message_size, batch_size, attribute_count, key_count } = self;
        let mut message = format!("size: {message_size}B");
        if attribute_count > 0 {
            let attributes = ATTRIBUTES[..attribute_count as usize].join(", ");
            message += &format!(", attributes: {{{attributes}}}");
        }
        if key_count > 0 {
            message += &format!(", ordering_keys: {key_count}");
        }
        ScenarioText::new(
            &format!(
                "rate: max, max_backlog: 4000, \
                 batch: {{max_messages: {batch_size}, max_bytes: 2MB}}, message: {{{message}}}"
            ),
            &format!("ordering: {}, flow_control: {{max_messages: 10000}}", key_count > 0),
            &format!("duration: {DURATION_SECONDS}s"),
        )
    }

    /// Returns the messages per CPU-second.
    fn run_google_client(self, binary: &Path, address: &str) -> f64 {
        let Self { message_size, batch_size, attribute_count, key_count } = self;
        let arguments = [DURATION_SECONDS, message_size, batch_size, attribute_count, key_count];
        let output = Command::new(binary)
            .arg(address)
            .args(arguments.map(|argument| argument.to_string()))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().parse().unwrap()
    }
}
