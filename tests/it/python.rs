//! Google's Python client against the reference broker, and its descriptors against `proto/`.

use std::{path::Path, process::Command};

use pubsub_bench::protocol::get_descriptor_pool;

use crate::support::{CliRunner, EmulatorProcess};

#[test]
#[ignore = "needs Python 3.11 or later, and PyPI"]
fn python_client_interoperates_with_reference_broker_and_descriptors_match() {
    let runner = CliRunner::new();
    let server = EmulatorProcess::spawn(&runner, &[]);
    let test_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python");
    let venv = Path::new(env!("CARGO_TARGET_TMPDIR")).join("python");
    let python_path = venv.join(if cfg!(windows) { "Scripts/python" } else { "bin/python" });
    let build_python_command = || runner.build_external_command(python_path.to_str().unwrap());
    let run_expecting_success =
        |command: &mut Command| runner.run_command(command).assert_exit_code(0);

    run_expecting_success(runner.build_external_command("python3").args(["-m", "venv"]).arg(&venv));
    run_expecting_success(
        build_python_command()
            .args(["-m", "pip", "install", "-r"])
            .arg(test_directory.join("requirements.txt")),
    );

    runner.write_file("descriptors.bin", get_descriptor_pool().encode_to_vec());
    let mut interop = build_python_command();
    server.configure_client(&mut interop);
    interop.env("PUBSUB_DESCRIPTORS", "descriptors.bin");
    run_expecting_success(interop.arg(test_directory.join("interop.py")))
        .assert_output_contains("Ran 20 tests");
    for protocol in ["grpc", "grpc+gzip"] {
        server.wait_for_log(&format!(" {protocol} Publish "));
        server.wait_for_log(&format!(" {protocol} StreamingPull "));
    }
}
