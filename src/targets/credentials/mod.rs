//! Sources of bearer tokens. No error message in this module may contain a token.

#[cfg(feature = "gcp")]
mod application_default;
mod static_token;

use std::sync::Arc;

use anyhow::Result;

pub(super) use self::static_token::StaticToken;
use crate::client::TokenSource;

pub(super) const GCP_FEATURE_REQUIRED: &str =
    "--target gcp requires the `gcp` Cargo feature; rebuild pubsub-bench with `--features gcp`";

#[cfg(feature = "gcp")]
pub(super) async fn load_default_credentials() -> Result<Arc<dyn TokenSource>> {
    Ok(Arc::new(application_default::ApplicationDefaultCredentials::new().await?))
}

#[cfg(not(feature = "gcp"))]
pub(super) async fn load_default_credentials() -> Result<Arc<dyn TokenSource>> {
    anyhow::bail!(GCP_FEATURE_REQUIRED)
}
