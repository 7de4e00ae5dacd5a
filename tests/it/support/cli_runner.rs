//! Runs the binary in a temporary directory.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
};

use pubsub_bench::outcome::{Results, Run, store};
use tempfile::TempDir;

use super::concurrency::wait_until;

pub const BINARY: &str = env!("CARGO_BIN_EXE_pubsub-bench");

pub struct CliRunner {
    directory: TempDir,
    spawn_count: AtomicU32,
}

impl CliRunner {
    pub fn new() -> Self {
        Self { directory: TempDir::new().unwrap(), spawn_count: AtomicU32::new(0) }
    }

    pub fn resolve_path(&self, relative_path: &str) -> PathBuf {
        self.directory.path().join(relative_path)
    }

    pub fn write_file(&self, relative_path: &str, contents: impl AsRef<[u8]>) {
        let path = self.resolve_path(relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read_file(&self, relative_path: &str) -> String {
        fs::read_to_string(self.resolve_path(relative_path)).unwrap()
    }

    /// Runs `program` in the temporary directory, without the user's emulator or credentials.
    pub fn build_external_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.directory.path()).stdin(Stdio::null());
        command.env_remove("PUBSUB_EMULATOR_HOST").env_remove("GOOGLE_CLOUD_PROJECT");
        command.env("GOOGLE_APPLICATION_CREDENTIALS", self.resolve_path("credentials.json"));
        command.env("NO_COLOR", "1").env("TMPDIR", self.directory.path());
        command
    }

    pub fn build_command(&self, args: &[&str]) -> Command {
        let mut command = self.build_external_command(BINARY);
        command.args(args);
        command
    }

    /// The `run` command for `yaml`, with `--out out`. `args` must include the target.
    pub fn build_run_command(&self, yaml: &str, args: &[&str]) -> Command {
        self.write_file("scenario.yaml", yaml);
        self.build_command(&[&["run", "scenario.yaml", "--out", "out"], args].concat())
    }

    /// If `command` has `--out`, its results are read from that directory when it exits.
    pub fn spawn_command(&self, command: &mut Command) -> RunningCommand {
        let index = self.spawn_count.fetch_add(1, Ordering::Relaxed);
        let stdout_path = self.resolve_path(&format!(".stdout-{index}"));
        let stderr_path = self.resolve_path(&format!(".stderr-{index}"));
        command.stdout(File::create(&stdout_path).unwrap());
        command.stderr(File::create(&stderr_path).unwrap());
        let out_argument = command.get_args().skip_while(|&arg| arg != "--out").nth(1);
        let output_directory = out_argument.map(|path| self.directory.path().join(path));
        let child = command.spawn().unwrap();
        RunningCommand { child, stdout_path, stderr_path, output_directory }
    }

    pub fn run_command(&self, command: &mut Command) -> CommandOutput {
        self.spawn_command(command).wait_for_exit()
    }

    pub fn run_binary(&self, args: &[&str]) -> CommandOutput {
        self.run_command(&mut self.build_command(args))
    }

    /// Spawns the command of [`Self::build_run_command`].
    pub fn spawn_scenario(&self, yaml: &str, args: &[&str]) -> RunningCommand {
        self.spawn_command(&mut self.build_run_command(yaml, args))
    }

    pub fn run_scenario(&self, yaml: &str, args: &[&str]) -> CommandOutput {
        self.spawn_scenario(yaml, args).wait_for_exit()
    }

    /// Runs `yaml` after the shell command `ulimit ULIMIT_ARGS`.
    #[cfg(unix)]
    pub fn run_with_ulimit(&self, ulimit_args: &str, yaml: &str, args: &[&str]) -> CommandOutput {
        let script = format!(r#"ulimit {ulimit_args}; exec "$@""#);
        let mut command = self.build_external_command("sh");
        command.args(["-c", &script, "sh", BINARY]);
        self.run_command(command.args(self.build_run_command(yaml, args).get_args()))
    }
}

/// Runs `yaml` in a new temporary directory. `args` must include the target.
pub fn run_yaml(yaml: &str, args: &[&str]) -> CommandOutput {
    CliRunner::new().run_scenario(yaml, args)
}

/// A child process, which is killed on drop.
pub struct RunningCommand {
    child: Child,
    stdout_path: PathBuf,
    stderr_path: PathBuf,
    output_directory: Option<PathBuf>,
}

impl RunningCommand {
    /// Returns stdout followed by stderr, as written so far.
    pub fn read_output(&self) -> String {
        let paths = [&self.stdout_path, &self.stderr_path];
        paths.map(|path| fs::read_to_string(path).unwrap()).concat()
    }

    /// Waits for the first progress line of the publishing phase.
    pub fn wait_for_publishing(&self) {
        wait_until("publishing to start", || {
            self.read_output().contains("publishing").then_some(())
        });
    }

    #[cfg(unix)]
    pub fn send_signal(&self, signal: rustix::process::Signal) {
        signal_child(&self.child, signal);
    }

    pub fn wait_for_exit(mut self) -> CommandOutput {
        let status = wait_until("the command to exit", || self.child.try_wait().unwrap());
        CommandOutput {
            exit_code: status.code(),
            stdout: fs::read_to_string(&self.stdout_path).unwrap(),
            stderr: fs::read_to_string(&self.stderr_path).unwrap(),
            stored_results: self.output_directory.as_ref().and_then(|path| store::read(path).ok()),
        }
    }
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[cfg(unix)]
pub(super) fn signal_child(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}

pub struct CommandOutput {
    /// `None` if a signal terminated the process.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub stored_results: Option<Results>,
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_exit_code(self, expected: i32) -> Self {
        assert_eq!(self.exit_code, Some(expected), "{}", self.combined_text());
        self
    }

    /// Asserts that stdout or stderr contains `expected`.
    #[track_caller]
    pub fn assert_output_contains(self, expected: &str) -> Self {
        let text = self.combined_text();
        assert!(text.contains(expected), "{expected:?} is not in the output: {text}");
        self
    }

    /// Stderr followed by stdout.
    pub fn combined_text(&self) -> String {
        format!("\n{}{}", self.stderr, self.stdout)
    }

    #[track_caller]
    pub fn results(&self) -> &Results {
        let Some(results) = &self.stored_results else {
            panic!("no result was stored: {}", self.combined_text())
        };
        results
    }

    /// Panics unless the results have exactly one run.
    #[track_caller]
    pub fn single_run(&self) -> &Run {
        assert_eq!(self.results().runs.len(), 1, "{}", self.combined_text());
        &self.results().runs[0]
    }
}
