//! Builds the command for each kind of launched target.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::{process_group::build_shell_command, spec::Program};

impl Program {
    pub(super) fn build_command(&self, port: u16) -> Result<Command> {
        Ok(match self {
            Self::Reference => {
                let mut command = Command::new(env::current_exe()?);
                command.args(["serve", "--listen", &format!("127.0.0.1:{port}")]);
                command
            }
            Self::GoogleEmulator => {
                let launcher = format!("bin/cloud-pubsub-emulator{}", select_script_suffix(".bat"));
                let mut command = Command::new(find_emulator_directory()?.join(launcher));
                command.args(["--host=127.0.0.1", &format!("--port={port}")]);
                command
            }
            Self::Exec(command_line) => {
                build_shell_command(&command_line.replace("{port}", &port.to_string()))
            }
        })
    }

    pub(super) fn detect_version(&self) -> Option<String> {
        match self {
            Self::Reference => Some(env!("CARGO_PKG_VERSION").into()),
            Self::GoogleEmulator => read_emulator_version(&find_emulator_directory().ok()?),
            Self::Exec(_) => None,
        }
    }
}

/// `gcloud` is used only to locate the SDK. It is never run, because it makes network requests.
fn find_emulator_directory() -> Result<PathBuf> {
    let name = format!("gcloud{}", select_script_suffix(".cmd"));
    let gcloud = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .find_map(|directory| directory.join(&name).canonicalize().ok())
        .context("google-emulator requires the Cloud SDK, but there is no gcloud on PATH")?;
    let sdk = gcloud.ancestors().nth(2).unwrap_or(&gcloud);
    let emulator_directory = sdk.join("platform/pubsub-emulator");
    ensure!(
        emulator_directory.is_dir(),
        "the SDK at {} does not include the emulator; install it with `gcloud components install pubsub-emulator`",
        sdk.display()
    );
    Ok(emulator_directory)
}

fn read_emulator_version(emulator_directory: &Path) -> Option<String> {
    fs::read_dir(emulator_directory.join("lib")).ok()?.flatten().find_map(|file| {
        let name = file.file_name();
        let version = name.to_str()?.strip_prefix("cloud-pubsub-emulator-")?;
        Some(version.strip_suffix(".jar")?.trim_end_matches("-all").into())
    })
}

fn select_script_suffix(windows_suffix: &str) -> &str {
    if cfg!(windows) { windows_suffix } else { "" }
}
