//! Opens TCP and TLS connections, and adds the likely cause to connection errors.

use std::{fmt::Display, io, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsConnector;

use super::endpoint::{Endpoint, Tls, Transport};
use crate::protocol::{Code, Status};

/// The timeout of each connection phase: TCP, TLS and the HTTP/2 handshake.
pub const CONNECT_PHASE_TIMEOUT: Duration = Duration::from_secs(5);

const CONNECT_ERROR_PREFIX: &str = "cannot connect to";

pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

/// Opens the byte stream to an address, below TLS.
pub trait Dialer: Send + Sync {
    fn dial_address<'a>(
        &'a self,
        address: &'a str,
    ) -> BoxFuture<'a, io::Result<Box<dyn ByteStream>>>;
}

#[derive(Debug, Clone, Copy)]
pub struct TcpDialer;

impl Dialer for TcpDialer {
    fn dial_address<'a>(
        &'a self,
        address: &'a str,
    ) -> BoxFuture<'a, io::Result<Box<dyn ByteStream>>> {
        Box::pin(async move {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            Ok(Box::new(stream) as Box<dyn ByteStream>)
        })
    }
}

pub async fn connect(
    endpoint: &Endpoint,
    dialer: &dyn Dialer,
) -> Result<Box<dyn ByteStream>, Status> {
    tracing::debug!(address = %endpoint.address, transport = %endpoint.transport, "connecting");
    let stream = match timeout(CONNECT_PHASE_TIMEOUT, dialer.dial_address(&endpoint.address)).await
    {
        Ok(Ok(stream)) => stream,
        Ok(Err(error)) => {
            return Err(build_connect_error(
                endpoint,
                format!("{error}{}", get_connect_hint(&error)),
            ));
        }
        Err(_) => {
            let cause = format!(
                "TCP connect timed out after {CONNECT_PHASE_TIMEOUT:?}; is a firewall blocking it?"
            );
            return Err(build_connect_error(endpoint, cause));
        }
    };
    let Some(tls) = &endpoint.tls else { return Ok(stream) };
    match timeout(CONNECT_PHASE_TIMEOUT, start_tls(endpoint, tls, stream)).await {
        Ok(Ok(stream)) => Ok(stream),
        Ok(Err(error)) => Err(build_connect_error(
            endpoint,
            format!("TLS failed: {error}{}", get_tls_hint(&error)),
        )),
        Err(_) => Err(build_handshake_timeout_error(endpoint)),
    }
}

#[allow(deprecated, reason = "the post-quantum provider needs a heavy C build")]
pub fn build_crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

async fn start_tls(
    endpoint: &Endpoint,
    tls: &Tls,
    stream: Box<dyn ByteStream>,
) -> io::Result<Box<dyn ByteStream>> {
    let mut config = ClientConfig::builder_with_provider(Arc::new(build_crypto_provider()))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(Arc::clone(&tls.roots))
        .with_no_client_auth();
    config.alpn_protocols = vec![match endpoint.transport {
        Transport::Grpc => b"h2".into(),
        Transport::Rest => b"http/1.1".into(),
    }];
    let host = endpoint.address.rsplit_once(':').map_or(&*endpoint.address, |(host, _)| host);
    let host = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
    let connector = TlsConnector::from(Arc::new(config));
    Ok(Box::new(connector.connect(host.map_err(io::Error::other)?, stream).await?))
}

pub fn build_connect_error(endpoint: &Endpoint, cause: impl Display) -> Status {
    Status::new(Code::Unavailable, format!("{CONNECT_ERROR_PREFIX} {}: {cause}", endpoint.address))
        .into_transport_failure()
}

/// Returns whether `status` is from [`build_connect_error`], so that no request was sent.
pub fn is_connect_error(status: &Status) -> bool {
    status.is_transport_failure && status.message.starts_with(CONNECT_ERROR_PREFIX)
}

pub fn build_handshake_timeout_error(endpoint: &Endpoint) -> Status {
    let cause = format!(
        "the handshake timed out after {CONNECT_PHASE_TIMEOUT:?}; \
         is the target hung, or is this another service's port?"
    );
    build_connect_error(endpoint, cause)
}

fn get_connect_hint(error: &io::Error) -> &'static str {
    // EMFILE and ENFILE have the same numbers on every Unix, and no `ErrorKind`.
    if cfg!(unix) && matches!(error.raw_os_error(), Some(23 | 24)) {
        return "; out of file descriptors, so raise `ulimit -n` or use fewer clients";
    }
    match error.kind() {
        io::ErrorKind::ConnectionRefused => "; is the target running, and on this port?",
        io::ErrorKind::AddrNotAvailable => "; has this machine run out of local ports?",
        _ => "",
    }
}

fn get_tls_hint(error: &io::Error) -> &'static str {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            "; check the host name, and pass a private CA certificate with --ca-cert"
        }
        Some(rustls::Error::InvalidMessage(_)) | None => "; does this port use plaintext?",
        Some(_) => "",
    }
}
