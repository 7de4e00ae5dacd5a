//! The network that a session uses, which the simulation replaces with in-memory pipes.

use std::{fmt::Debug, io, net::SocketAddr};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::net::{TcpSocket, TcpStream};

use super::dial::{ByteStream, Dialer, TcpDialer};

/// A target may open all connections of its push window at once.
const LISTEN_BACKLOG: u32 = 4096;

pub struct Listener {
    pub address: SocketAddr,
    /// It does not end, and continues after an error.
    pub connections: BoxStream<'static, io::Result<Box<dyn ByteStream>>>,
}

pub trait Network: Dialer + Debug {
    /// Port 0 selects a free port. It must be called within a runtime.
    fn bind_address(&self, address: SocketAddr) -> io::Result<Listener>;
}

impl Network for TcpDialer {
    fn bind_address(&self, address: SocketAddr) -> io::Result<Listener> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let listener = socket.listen(LISTEN_BACKLOG)?;
        let address = listener.local_addr()?;
        let to_byte_stream = |(socket, _): (TcpStream, SocketAddr)| {
            let _ = socket.set_nodelay(true);
            Box::new(socket) as Box<dyn ByteStream>
        };
        let connections = stream::poll_fn(move |context| {
            listener.poll_accept(context).map_ok(to_byte_stream).map(Some)
        });
        Ok(Listener { address, connections: connections.boxed() })
    }
}
