//! Google's Node.js client against the reference broker.

use std::{fs, path::Path};

use crate::support::{CliRunner, EmulatorProcess};

#[test]
#[ignore = "needs Node.js 20 or later, npm, and the npm registry"]
fn node_client_interoperates_with_and_without_compression() {
    let runner = CliRunner::new();
    let server = EmulatorProcess::spawn(&runner, &[]);
    let source_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/node");
    let install_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("node");
    fs::create_dir_all(&install_directory).unwrap();
    for file in ["package.json", "package-lock.json", "interop.mjs"] {
        fs::copy(source_directory.join(file), install_directory.join(file)).unwrap();
    }
    let mut install = runner.build_external_command(if cfg!(windows) { "npm.cmd" } else { "npm" });
    install.args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]);
    runner.run_command(install.current_dir(&install_directory)).assert_exit_code(0);

    let mut interop = runner.build_external_command("node");
    interop.arg("--test-reporter=tap").arg(install_directory.join("interop.mjs"));
    server.configure_client(&mut interop);
    runner.run_command(&mut interop).assert_exit_code(0).assert_output_contains("# pass 12");
    for protocol in ["grpc", "grpc+gzip"] {
        server.wait_for_log(&format!(" {protocol} Publish "));
        server.wait_for_log(&format!(" {protocol} StreamingPull "));
    }
}
