//! A network of in-memory pipes. Its latency lets virtual time advance under `rate: max`, and lets
//! the responses on different connections arrive out of order.

use std::{collections::BTreeMap, io, net::SocketAddr, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::{
    client::{ByteStream, Dialer, Listener, Network},
    fault::{ActiveFaults, FaultBroadcast, FaultyNetwork},
    message::derive_random,
};

const PIPE_BYTES: usize = 256 << 10;
const FIRST_PORT: u16 = 1024;

#[derive(Debug)]
pub struct MemoryNetwork {
    latency: FaultBroadcast,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    listeners: BTreeMap<SocketAddr, mpsc::UnboundedSender<Box<dyn ByteStream>>>,
    last_connection_seed: u64,
}

impl MemoryNetwork {
    /// Each direction takes `delay`, plus or minus `jitter`, rounded up to a millisecond.
    pub fn new(delay: Duration, jitter: Duration, seed: u64) -> Self {
        Self {
            latency: FaultBroadcast::new(ActiveFaults { delay, jitter, ..ActiveFaults::default() }),
            state: Mutex::new(State { listeners: BTreeMap::new(), last_connection_seed: seed }),
        }
    }

    fn open_connection(&self, address: &str) -> io::Result<Box<dyn ByteStream>> {
        let address: SocketAddr = address.parse().map_err(io::Error::other)?;
        let mut state = self.state.lock();
        let (client_end, server_end) = tokio::io::duplex(PIPE_BYTES);
        let listener = state.listeners.get(&address);
        if listener.is_none_or(|listener| listener.send(Box::new(server_end)).is_err()) {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        let seed = derive_random(state.last_connection_seed, 1);
        state.last_connection_seed = seed;
        Ok(FaultyNetwork { faults: self.latency.clone(), seed }
            .wrap_connection(Box::new(client_end)))
    }
}

impl Dialer for MemoryNetwork {
    fn dial_address<'a>(
        &'a self,
        address: &'a str,
    ) -> BoxFuture<'a, io::Result<Box<dyn ByteStream>>> {
        async move { self.open_connection(address) }.boxed()
    }
}

impl Network for MemoryNetwork {
    fn bind_address(&self, mut address: SocketAddr) -> io::Result<Listener> {
        let listeners = &mut self.state.lock().listeners;
        if address.port() == 0 {
            address.set_port(FIRST_PORT + listeners.len() as u16);
        }
        let (sender, mut receiver) = mpsc::unbounded_channel();
        listeners.insert(address, sender);
        let connections = stream::poll_fn(move |context| receiver.poll_recv(context));
        Ok(Listener { address, connections: connections.map(Ok).boxed() })
    }
}
