//! How to connect to targets: the project, transport, root certificates and credentials.

use std::{env, fs, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};

use super::{
    credentials::{GCP_FEATURE_REQUIRED, StaticToken, load_default_credentials},
    spec::{TargetKind, TargetSpec},
};
use crate::client::{Endpoint, Network, TcpDialer, Tls, Transport};

/// The project on every target other than `gcp`, unless `--project` is given.
const DEFAULT_PROJECT: &str = "pubsub-bench";

#[derive(Debug, Clone)]
pub struct ConnectionOptions {
    pub project: Option<String>,
    pub transport: Transport,
    pub network: Arc<dyn Network>,
    pub ca_cert: Option<PathBuf>,
    /// The name of the environment variable that holds a bearer token for `https://` targets.
    pub token_env: Option<String>,
    /// Maximum time between launching a target and its first response.
    pub start_timeout: Duration,
}

impl Default for ConnectionOptions {
    fn default() -> Self {
        Self {
            project: None,
            transport: Transport::Grpc,
            network: Arc::new(TcpDialer),
            ca_cert: None,
            token_env: None,
            start_timeout: Duration::from_secs(30),
        }
    }
}

impl ConnectionOptions {
    /// Validates the options against `targets` without connecting.
    pub fn validate_for_targets(&self, targets: &[TargetSpec]) -> Result<()> {
        for (index, target) in targets.iter().enumerate() {
            let name = &target.name;
            let is_unique = targets[..index].iter().all(|other| other.name != *name);
            ensure!(
                is_unique,
                "--target: two targets are named {name}; name them with NAME=TARGET"
            );
            ensure!(cfg!(feature = "gcp") || !target.is_gcp(), GCP_FEATURE_REQUIRED);
            self.resolve_project(target)?;
        }
        if let Some(variable) = &self.token_env {
            ensure!(
                targets.iter().any(|target| matches!(target.kind, TargetKind::Tls(_))),
                "--token-env requires an https:// target: tokens are never sent in plaintext"
            );
            StaticToken::from_env(variable)?;
        }
        if self.ca_cert.is_some() {
            ensure!(
                targets.iter().any(TargetSpec::is_secure),
                "--ca-cert requires an https:// target"
            );
            self.load_root_certificates()?;
        }
        Ok(())
    }

    pub(super) fn resolve_project(&self, target: &TargetSpec) -> Result<String> {
        let project = match &self.project {
            Some(project) => project.clone(),
            None if target.is_gcp() => env::var("GOOGLE_CLOUD_PROJECT")
                .ok()
                .context("a gcp target requires --project or GOOGLE_CLOUD_PROJECT")?,
            None => DEFAULT_PROJECT.into(),
        };
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        ensure!(
            !project.is_empty() && project.chars().all(is_allowed),
            "--project: {project:?} is not a project id; expected letters, digits and `-_.:`"
        );
        Ok(project)
    }

    /// Application Default Credentials are first loaded here, and only for `gcp`.
    pub(super) async fn build_endpoint(
        &self,
        kind: &TargetKind,
        address: String,
    ) -> Result<Endpoint> {
        let tls = match (kind, &self.token_env) {
            (TargetKind::Launched(_) | TargetKind::Plaintext(_), _) => None,
            (TargetKind::Tls(_), None) => Some(self.load_root_certificates()?),
            (TargetKind::Tls(_), Some(variable)) => {
                let tls = self.load_root_certificates()?;
                Some(tls.with_tokens(Arc::new(StaticToken::from_env(variable)?)))
            }
            (TargetKind::Gcp(_), _) => {
                let tls = self.load_root_certificates()?;
                Some(tls.with_tokens(load_default_credentials().await?))
            }
        };
        Ok(Endpoint { address, tls, transport: self.transport })
    }

    fn load_root_certificates(&self) -> Result<Tls> {
        let Some(path) = &self.ca_cert else { return Ok(Tls::with_system_roots()?) };
        let describe_error = || format!("cannot use {} as --ca-cert", path.display());
        let pem = fs::read(path).with_context(describe_error)?;
        Tls::with_roots(&pem).with_context(describe_error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gcp_target_requires_the_gcp_feature() {
        let options = ConnectionOptions { project: Some("orders".into()), ..Default::default() };
        let result = options.validate_for_targets(&["gcp:127.0.0.1:1".parse().unwrap()]);
        if cfg!(feature = "gcp") {
            result.unwrap();
        } else {
            assert!(result.unwrap_err().to_string().contains("the `gcp` Cargo feature"));
        }
    }
}
