//! The TCP, TLS and HTTP/2 setup that the mock servers and proxies share.

use std::{io, net::SocketAddr, sync::Arc};

use bytes::{BufMut, Bytes};
use hyper::{
    body::Body,
    client::conn::http2::{SendRequest, handshake},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use pubsub_bench::client::{ByteStream, build_crypto_provider};
use tokio::{
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};
use tokio_rustls::TlsAcceptor;

/// Returns a loopback address on which nothing listens.
pub fn find_free_address() -> SocketAddr {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// A server on a loopback port. Dropping it closes the port and every connection.
pub struct Listener {
    pub address: String,
    _runtime: Runtime,
}

impl Listener {
    /// Runs `serve_connection` as a task for each connection, after the TLS handshake if any.
    pub fn spawn<Task>(
        tls: Option<TlsAcceptor>,
        serve_connection: impl Fn(Box<dyn ByteStream>) -> Task + Send + Sync + 'static,
    ) -> Self
    where
        Task: Future<Output = anyhow::Result<()>> + Send,
    {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let serve_connection = Arc::new(serve_connection);
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let tls = tls.clone();
                let serve_connection = serve_connection.clone();
                tokio::spawn(async move {
                    socket.set_nodelay(true)?;
                    let stream: Box<dyn ByteStream> = match tls {
                        Some(tls) => Box::new(tls.accept(socket).await?),
                        None => Box::new(socket),
                    };
                    serve_connection(stream).await
                });
            }
        });
        Self { address, _runtime: runtime }
    }
}

/// Also returns the acceptor's self-signed certificate in PEM format.
pub fn build_tls_acceptor(alpn_protocols: &[&str]) -> (TlsAcceptor, String) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    let mut config = rustls::ServerConfig::builder_with_provider(Arc::new(build_crypto_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key)
        .unwrap();
    config.alpn_protocols = alpn_protocols.iter().map(|&protocol| protocol.into()).collect();
    (Arc::new(config).into(), identity.cert.pem())
}

pub async fn connect_tcp(address: &str) -> io::Result<TcpStream> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

pub async fn connect_http2<RequestBody>(address: &str) -> anyhow::Result<SendRequest<RequestBody>>
where
    RequestBody: Body<Data = Bytes, Error = hyper::Error> + Send + Unpin + 'static,
{
    let socket = TokioIo::new(connect_tcp(address).await?);
    let (sender, connection) = handshake(TokioExecutor::new(), socket).await?;
    tokio::spawn(connection);
    Ok(sender)
}

/// Prefixes `message` with gRPC's compression flag and length.
pub fn encode_grpc_frame(compression_flag: u8, message: &[u8]) -> Vec<u8> {
    let mut frame = vec![compression_flag];
    frame.put_u32(message.len().try_into().unwrap());
    frame.extend(message);
    frame
}
