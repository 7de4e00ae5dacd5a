//! A push subscription's endpoint settings and backoff.

use std::time::Duration;

use http::Uri;

use super::validation::require;
use crate::protocol::{
    Status,
    limits::PUSH_BACKOFF,
    proto::{PushConfig, push_config::*},
};

/// The number of consecutive failures that pauses the whole subscription.
const PAUSE_THRESHOLD: u32 = 5;

#[derive(Debug, Clone, PartialEq)]
pub struct PushTarget {
    pub url: Uri,
    /// `None` selects the JSON envelope.
    pub no_wrapper: Option<NoWrapper>,
    /// Its audience defaults to the URL.
    pub token: Option<OidcToken>,
}

impl PushTarget {
    /// Returns `None` for a pull subscription.
    pub fn parse(config: &PushConfig) -> Result<Option<Self>, Status> {
        let endpoint = &config.push_endpoint;
        if endpoint.is_empty() {
            return Ok(None);
        }
        let url: Uri = endpoint.parse().unwrap_or_default();
        // The value is omitted, because a push URL may contain a secret.
        let is_http = matches!(url.scheme_str(), Some("http" | "https"));
        require!(is_http, "push_endpoint must be an http or https URL");
        let no_wrapper = match config.wrapper {
            Some(Wrapper::NoWrapper(no_wrapper)) => Some(no_wrapper),
            Some(Wrapper::PubsubWrapper(_)) | None => None,
        };
        let authentication = config.authentication_method.clone();
        let mut token = authentication.map(|AuthenticationMethod::OidcToken(token)| token);
        if let Some(token) = &mut token
            && token.audience.is_empty()
        {
            token.audience.clone_from(endpoint);
        }
        Ok(Some(Self { url, no_wrapper, token }))
    }
}

/// Counts since the subscription's last successful push.
#[derive(Default)]
pub struct PushFailureCounts {
    failure_count: u32,
    pause_count: u32,
}

impl PushFailureCounts {
    pub fn record_failure(&mut self) {
        self.failure_count = self.failure_count.saturating_add(1);
    }

    pub fn should_pause(&self) -> bool {
        self.failure_count >= PAUSE_THRESHOLD
    }

    /// Returns the duration of the pause.
    pub fn record_pause(&mut self) -> Duration {
        self.pause_count += 1;
        compute_push_backoff(self.pause_count)
    }
}

/// Grows from 100 ms to 1.1 s. The contract allows 60 s, which would make runs with failures slow.
pub fn compute_push_backoff(failure_count: u32) -> Duration {
    let multiplier = 1.5f64.powi(failure_count.clamp(1, 7) as i32 - 1);
    PUSH_BACKOFF.start().mul_f64(multiplier)
}
