//! A session's targets. A running target is connected to once, and any other is launched per run.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::options::SessionOptions;
use crate::{
    scenario::{Body, LoadedScenario, TargetFault},
    storage::{FileNamer, OutputDirectory},
    targets::{
        CommandContext, LogFile, Program, Registration, RunId, Secrets, Target, TargetKind,
        TargetSpec,
    },
};

pub(super) struct TargetPool {
    command_context: CommandContext,
    /// Distinguishes this session from others with the same run id.
    process_id: RunId,
    /// The targets that we did not launch, by name.
    connected: IndexMap<String, ConnectedTarget>,
    output_directory: Option<OutputDirectory>,
    /// The logs of the targets that we launch, by name.
    log_files: IndexMap<String, LogFile>,
    file_namer: FileNamer,
}

struct ConnectedTarget {
    target: Arc<Target>,
    registration: Registration,
}

impl TargetPool {
    pub fn new(interrupt: CancellationToken, output_directory: Option<PathBuf>) -> Self {
        let command_context =
            CommandContext { secrets: Secrets::default(), interrupt, log_file: None };
        Self {
            command_context,
            process_id: RunId::new_random(),
            connected: IndexMap::new(),
            output_directory: output_directory.map(OutputDirectory::new),
            log_files: IndexMap::new(),
            file_namer: FileNamer::default(),
        }
    }

    /// Collects every environment value that a command of the session uses. All are redacted from
    /// every command's output, because one command can pass a value to another or to the target.
    pub fn collect_secrets(&mut self, plans: &[LoadedScenario], options: &SessionOptions) {
        let secrets = &mut self.command_context.secrets;
        if let Some(variable) = &options.connection.token_env {
            secrets.insert_variable(variable);
        }
        for target in &options.targets {
            if let TargetKind::Launched(Program::Exec(command_line)) = &target.kind {
                secrets.insert_shell_variables(command_line);
            }
        }
        for plan in plans {
            let Body::Load(load) = &plan.scenario.body else { continue };
            for scheduled in &load.faults {
                let TargetFault::Exec { start, stop } = &scheduled.fault else { continue };
                for command_line in std::iter::once(start).chain(stop) {
                    command_line.secrets.iter().for_each(|value| secrets.insert(value));
                    secrets.insert_shell_variables(&command_line.expanded);
                }
            }
        }
        secrets.register_for_responses();
    }

    /// Returns a target that has just responded, or `None` if the session is interrupted first.
    /// The caller shuts it down after use.
    pub async fn open_target(
        &mut self,
        spec: &TargetSpec,
        options: &SessionOptions,
    ) -> Result<Option<Arc<Target>>> {
        let log_file = self.open_log_file(spec);
        let interrupt = &self.command_context.interrupt;
        if let Some(ConnectedTarget { target, registration }) = self.connected.get(&spec.name) {
            let reopen = async {
                target.check_health().await?;
                registration.restore_markers().await;
                Ok(target.clone())
            };
            return interrupt.run_until_cancelled(reopen).await.transpose();
        }
        let command_context = CommandContext { log_file, ..self.command_context.clone() };
        let open = Target::open(spec, &options.connection, command_context);
        let Some(target) = interrupt.run_until_cancelled(open).await else { return Ok(None) };
        let target = Arc::new(target?);
        if !spec.is_launched() {
            // Not cancellable, because that could leave a marker topic that nothing tracks.
            let registration =
                Registration::new(&target, &options.run_id, &self.process_id, options.scope())
                    .await?;
            let connected = ConnectedTarget { target: target.clone(), registration };
            self.connected.insert(spec.name.clone(), connected);
        }
        Ok(Some(target))
    }

    /// The file is created by its first write.
    fn open_log_file(&mut self, spec: &TargetSpec) -> Option<LogFile> {
        let directory = self.output_directory.as_ref()?;
        let log_file = self.log_files.entry(spec.name.clone()).or_insert_with(|| {
            let name = self.file_namer.allocate_log_name(&spec.name);
            LogFile { writer: Arc::new(Mutex::new(directory.create_stream(&name))), name }
        });
        Some(log_file.clone())
    }

    /// Records that resources remain on `target`, so that `clean` can later prove them ours.
    pub fn retain_run_marker(&mut self, target: &Target) {
        // The marker of an alias belongs to another registration, and it is unknown which.
        let is_alias = self
            .connected
            .get(target.name())
            .is_some_and(|connected| connected.registration.is_alias());
        for (name, connected) in &mut self.connected {
            if is_alias || name == target.name() {
                connected.registration.retain_run_marker();
            }
        }
    }

    pub async fn close_all(&mut self) {
        for (_, connected) in self.connected.drain(..) {
            connected.registration.delete_markers().await;
        }
    }
}
