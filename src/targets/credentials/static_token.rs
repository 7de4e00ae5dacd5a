//! The token of `--token-env`.

use std::env;

use anyhow::{Context, Result};
use futures::{FutureExt, future::BoxFuture};
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};

use crate::{client::TokenSource, protocol::Status};

pub struct StaticToken(HeaderValue);

impl StaticToken {
    /// Errors omit `variable` too, in case the user passed the token instead of its variable name.
    pub fn from_env(variable: &str) -> Result<Self> {
        let token = env::var(variable).ok().filter(|token| !token.trim().is_empty());
        let token = token.context("--token-env must name a variable that is set to the token")?;
        let token = token.trim().trim_start_matches("Bearer ");
        let header = format!("Bearer {token}").try_into().ok();
        header.map(Self).context("--token-env: the token is not a valid HTTP header value")
    }
}

impl TokenSource for StaticToken {
    fn fetch_headers(&self) -> BoxFuture<'_, Result<HeaderMap, Status>> {
        async { Ok(HeaderMap::from_iter([(AUTHORIZATION, self.0.clone())])) }.boxed()
    }
}
