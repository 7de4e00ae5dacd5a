//! A target that has been launched or connected to.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    command::CommandContext,
    connection_options::ConnectionOptions,
    probe,
    process::{self, LaunchConfig, Process},
    spec::{TargetKind, TargetSpec},
};
use crate::client::{CallLog, Client, Dialer, Endpoint};

const MAX_CONCURRENT_SETUPS: usize = 6;

/// A target that has responded to a probe. Dropping its last clone kills a launched target.
#[derive(Clone)]
pub struct Target {
    spec: TargetSpec,
    endpoint: Endpoint,
    dialer: Arc<dyn Dialer>,
    project: String,
    is_local: bool,
    process: Option<Arc<Process>>,
    command_context: CommandContext,
    setup_permits: Arc<Semaphore>,
    call_log: Option<CallLog>,
}

impl Target {
    /// Launches the target or connects to it, and returns once it responds.
    pub async fn open(
        spec: &TargetSpec,
        options: &ConnectionOptions,
        command_context: CommandContext,
    ) -> Result<Self> {
        let address = match &spec.kind {
            TargetKind::Launched(_) => process::find_free_address()?.to_string(),
            TargetKind::Plaintext(address)
            | TargetKind::Tls(address)
            | TargetKind::Gcp(address) => address.clone(),
        };
        let mut target = Self {
            spec: spec.clone(),
            project: options.resolve_project(spec)?,
            endpoint: options.build_endpoint(&spec.kind, address).await?,
            dialer: options.network.clone(),
            is_local: true,
            process: None,
            command_context,
            setup_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_SETUPS)),
            call_log: None,
        };
        if let TargetKind::Launched(program) = &spec.kind {
            let config = LaunchConfig {
                program: program.clone(),
                address: target.endpoint.address.parse()?,
                endpoint: target.endpoint.clone(),
                project: target.project.clone(),
                start_timeout: options.start_timeout,
                secrets: target.command_context.secrets.clone(),
                log_file: target.command_context.log_file.clone(),
            };
            let process = Process::spawn(config).await.map(Arc::new);
            target.process =
                Some(process.with_context(|| format!("target {} did not start", spec.name))?);
        } else {
            target.check_health().await?;
            target.is_local = probe::is_local_address(&target.endpoint.address).await;
        }
        tracing::debug!(name = spec.name, address = target.endpoint.address, "target is ready");
        Ok(target)
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn spec(&self) -> &TargetSpec {
        &self.spec
    }

    /// Creates a client with its own connection, to which no network fault applies.
    pub fn create_client(&self) -> Client {
        self.create_client_with_dialer(self.dialer.clone())
    }

    pub fn create_client_with_dialer(&self, dialer: Arc<dyn Dialer>) -> Client {
        Client::new(self.endpoint().clone(), dialer).with_call_log(self.call_log.clone())
    }

    /// Returns a handle to the same target, whose clients record their calls in `call_log`.
    pub fn with_call_log(&self, call_log: CallLog) -> Self {
        Self { call_log: Some(call_log), ..self.clone() }
    }

    pub fn dialer(&self) -> &Arc<dyn Dialer> {
        &self.dialer
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub fn project(&self) -> &str {
        &self.project
    }

    pub fn is_gcp(&self) -> bool {
        self.spec.is_gcp()
    }

    /// Whether the target runs on this machine, and so can push to a loopback address.
    pub fn is_local(&self) -> bool {
        self.is_local && !self.is_gcp()
    }

    /// Returns `None` unless we launched the target.
    pub fn process(&self) -> Option<&Process> {
        self.process.as_deref()
    }

    /// The context in which `exec` faults on this target run their commands.
    pub fn command_context(&self) -> &CommandContext {
        &self.command_context
    }

    /// Limits how many cases connect and create resources concurrently, because hundreds of
    /// simultaneous connections can make every call to a small target time out.
    pub async fn acquire_setup_permit(&self) -> Option<SemaphorePermit<'_>> {
        self.setup_permits.acquire().await.ok()
    }

    /// Returns an error with the likely cause unless the target responds to a probe.
    pub async fn check_health(&self) -> Result<()> {
        if self.process().is_some_and(Process::has_exited) {
            bail!("target {} has crashed", self.name());
        }
        probe::probe_with_retries(&self.create_client().with_call_log(None), &self.project)
            .await
            .with_context(|| format!("the target at {} is not usable", self.endpoint.address))
    }

    /// Terminates a launched target gracefully. Does nothing to any other target.
    pub async fn shut_down(&self) {
        if let Some(process) = &self.process {
            process.shut_down().await;
        }
    }
}
