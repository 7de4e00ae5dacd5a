//! Runs the binary in a temporary directory.

use std::{
    cell::Cell,
    fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use pubsub_bench::outcome::{Run, Verdict, store};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_pubsub-bench");

pub struct Runner {
    directory: TempDir,
    path_count: Cell<u32>,
}

/// A scenario with one publisher, `p`, and one subscription, `sub`.
pub struct ScenarioText(pub String);

impl ScenarioText {
    /// `publisher` and `subscription` are entries of a YAML flow mapping, and `top_level` is lines
    /// of YAML.
    pub fn new(publisher: &str, subscription: &str, top_level: &str) -> Self {
        Self(format!(
            "publishers:\n  p: {{topic: events, {publisher}}}\n\
             subscriptions:\n  sub: {{topic: events, {subscription}}}\n{top_level}\n"
        ))
    }
}

impl Runner {
    pub fn new() -> Self {
        Self { directory: TempDir::new().unwrap(), path_count: Cell::new(0) }
    }

    /// Returns an unused path in the temporary directory.
    pub fn allocate_path(&self) -> PathBuf {
        let index = self.path_count.replace(self.path_count.get() + 1);
        self.directory.path().join(index.to_string())
    }

    pub fn write_scenario(&self, yaml: &str) -> PathBuf {
        let path = self.allocate_path().with_extension("yaml");
        fs::write(&path, yaml).unwrap();
        path
    }

    pub fn build_command(&self) -> Command {
        let mut command = Command::new(BINARY);
        command.current_dir(self.directory.path()).stdout(Stdio::null());
        command
    }

    /// Returns the output directory.
    pub fn run_to_directory(&self, scenario: &ScenarioText, arguments: &[&str]) -> PathBuf {
        let output_directory = self.allocate_path();
        let mut command = self.build_command();
        command.arg("run").arg(self.write_scenario(&scenario.0)).arg("--quiet");
        command.arg("--out").arg(&output_directory).args(arguments).status().unwrap();
        output_directory
    }

    pub fn run_scenario(&self, scenario: &ScenarioText, arguments: &[&str]) -> Run {
        store::read(&self.run_to_directory(scenario, arguments)).unwrap().runs.remove(0)
    }

    /// Panics unless the verdict is `pass`, because the metrics of any other run are not valid.
    pub fn run_passing_scenario(&self, scenario: &ScenarioText, arguments: &[&str]) -> Run {
        let run = self.run_scenario(scenario, arguments);
        let checks: Vec<_> = run.subscriptions.values().map(|result| &result.checks).collect();
        assert_eq!(run.verdict, Verdict::Pass, "{:?} {checks:#?}", run.reasons);
        run
    }

    /// Runs `scenario` on a new reference broker, and panics unless it passes.
    pub fn run_on_reference(&self, scenario: &ScenarioText) -> Run {
        self.run_passing_scenario(scenario, &["--target", "reference"])
    }

    pub fn start_broker(&self, arguments: &[&str]) -> Broker {
        let mut command = self.build_command();
        command.args(["serve", "--listen", "127.0.0.1:0"]).args(arguments).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Broker { address: line.split_whitespace().last().unwrap().to_owned(), child }
    }
}

/// A `serve` process, which is killed on drop.
pub struct Broker {
    pub address: String,
    child: Child,
}

impl Drop for Broker {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
