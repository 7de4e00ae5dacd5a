//! A target's address, transport, TLS settings and credentials.

use std::{fmt, sync::Arc};

use futures::future::BoxFuture;
use http::{HeaderMap, header::AUTHORIZATION};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use strum::{Display, EnumMessage, EnumString, IntoStaticStr, VariantArray};

use crate::protocol::{Status, redaction::register_secret};

#[derive(Debug, Clone)]
pub struct Endpoint {
    /// `HOST:PORT`.
    pub address: String,
    pub tls: Option<Tls>,
    pub transport: Transport,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Display,
    EnumMessage,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Transport {
    #[default]
    Grpc,
    Rest,
}

impl Endpoint {
    pub fn new_plaintext(address: impl Into<String>, transport: Transport) -> Self {
        Self { address: address.into(), tls: None, transport }
    }

    /// Returns the headers that authorize a call, and registers their token for redaction.
    pub(super) async fn fetch_auth_headers(&self) -> Result<HeaderMap, Status> {
        let Some(source) = self.tls.as_ref().and_then(|tls| tls.tokens.as_ref()) else {
            return Ok(HeaderMap::new());
        };
        let mut headers = source.fetch_headers().await?;
        headers.values_mut().for_each(|value| value.set_sensitive(true));
        if let Some(authorization) = headers.get(AUTHORIZATION) {
            let authorization = String::from_utf8_lossy(authorization.as_bytes());
            // The first word is the scheme, such as `Bearer`.
            authorization.split_whitespace().skip(1).for_each(register_secret);
        }
        Ok(headers)
    }
}

/// Supplies credentials. It is called before every call, so it must cache unexpired tokens.
pub trait TokenSource: Send + Sync {
    /// Returns the `authorization` header and any related headers.
    fn fetch_headers(&self) -> BoxFuture<'_, Result<HeaderMap, Status>>;
}

/// The trusted roots. Credentials are stored here, so that they cannot be sent over plaintext.
#[derive(Clone)]
pub struct Tls {
    pub(super) roots: Arc<RootCertStore>,
    tokens: Option<Arc<dyn TokenSource>>,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("this machine has no root certificates")]
    NoSystemRoots,
    #[error("the file contains no PEM certificate")]
    NoCertificate,
}

impl Tls {
    pub fn with_system_roots() -> Result<Self, TlsError> {
        Self::from_certificates(rustls_native_certs::load_native_certs().certs)
            .ok_or(TlsError::NoSystemRoots)
    }

    /// Trusts only the certificates in `pem`.
    pub fn with_roots(pem: &[u8]) -> Result<Self, TlsError> {
        Self::from_certificates(CertificateDer::pem_slice_iter(pem).flatten())
            .ok_or(TlsError::NoCertificate)
    }

    pub fn with_tokens(self, tokens: Arc<dyn TokenSource>) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    fn from_certificates(
        certificates: impl IntoIterator<Item = CertificateDer<'static>>,
    ) -> Option<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        (!roots.is_empty()).then(|| Self { roots: Arc::new(roots), tokens: None })
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").field("credentials", &self.tokens.is_some()).finish_non_exhaustive()
    }
}
