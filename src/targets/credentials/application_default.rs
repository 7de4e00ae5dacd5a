//! Google's Application Default Credentials, for `--target gcp`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::{FutureExt, future::BoxFuture};
use google_cloud_auth::credentials::{Builder, CacheableResource, Credentials};
use http::{Extensions, HeaderMap};

use crate::{
    client::TokenSource,
    protocol::{Code, Status},
};

const FIRST_TOKEN_TIMEOUT: Duration = Duration::from_secs(10);

/// Google's library refreshes the token on the runtime that first requested it.
pub struct ApplicationDefaultCredentials(Credentials);

impl ApplicationDefaultCredentials {
    /// Locates the credentials and fetches the first token.
    pub async fn new() -> Result<Self> {
        // The library uses the process-wide provider. Installing fails only if one is already set.
        _ = rustls::crypto::CryptoProvider::install_default(crate::client::build_crypto_provider());
        let load = async {
            let builder =
                Builder::default().with_scopes(["https://www.googleapis.com/auth/pubsub"]);
            let credentials = Self(builder.build()?);
            tokio::time::timeout(FIRST_TOKEN_TIMEOUT, credentials.fetch_headers())
                .await
                .map_err(|_| anyhow!("the token request timed out after {FIRST_TOKEN_TIMEOUT:?}"))?
                .map_err(|status| anyhow!(status.message))?;
            anyhow::Ok(credentials)
        };
        load.await.context(
            "there are no usable Application Default Credentials; set \
             GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`",
        )
    }
}

impl TokenSource for ApplicationDefaultCredentials {
    fn fetch_headers(&self) -> BoxFuture<'_, Result<HeaderMap, Status>> {
        let headers = self.0.headers(Extensions::new()).map(|response| match response {
            Ok(CacheableResource::New { data, .. }) => Ok(data),
            // Returned only to callers that pass an entity tag, which we do not.
            Ok(CacheableResource::NotModified) => Ok(HeaderMap::new()),
            Err(error) => {
                let code =
                    if error.is_transient() { Code::Unavailable } else { Code::Unauthenticated };
                Err(Status::from_untrusted_text(code, &format!("cannot get a token: {error}")))
            }
        });
        headers.boxed()
    }
}
