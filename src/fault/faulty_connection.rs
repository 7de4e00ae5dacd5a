//! Connections with network faults. They are injected beneath TLS, inside this process.
//!
//! As with TCP, bytes are delayed but never dropped or reordered: a blackhole buffers them until it
//! ends.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, ready},
};

use bytes::{Bytes, BytesMut};
use futures::future::try_join;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf},
    sync::{Semaphore, mpsc, watch},
    time::Instant,
};

use super::{active_faults::ActiveFaults, broadcast::FaultBroadcast};
use crate::{
    client::ByteStream,
    clock::{Clock, PreciseTimer, Time},
    message::{derive_random, to_unit_interval},
};

const CHUNK_BYTES: usize = 64 << 10;
/// How much one direction buffers before its sender has to wait.
const MAX_IN_TRANSIT_BYTES: usize = 8 << 20;
/// A bandwidth limit releases bytes this many times a second.
const WRITES_PER_SECOND: u64 = 200;

/// The network faults of one publisher or subscription.
#[derive(Debug, Clone)]
pub struct FaultyNetwork {
    pub faults: FaultBroadcast,
    pub seed: u64,
}

/// Moves the bytes of one connection.
#[derive(Clone)]
struct Relay {
    faults: watch::Receiver<ActiveFaults>,
    seed: u64,
}

impl FaultyNetwork {
    pub fn wrap_connection(&self, socket: Box<dyn ByteStream>) -> Box<dyn ByteStream> {
        let (application_end, mut relay_end) = tokio::io::duplex(4 * CHUNK_BYTES);
        let is_reset = Arc::new(AtomicBool::new(false));
        let (reader, writer) = tokio::io::split(application_end);
        let connection =
            tokio::io::join(ResetReader { reader, is_reset: is_reset.clone() }, writer);
        let mut relay = Relay { faults: self.faults.subscribe(), seed: self.seed };
        let reset_count = relay.faults.borrow().reset_count;
        tokio::spawn(async move {
            let (application_reader, application_writer) = tokio::io::split(&mut relay_end);
            let (socket_reader, socket_writer) = tokio::io::split(socket);
            let outbound = relay.clone().relay_bytes(application_reader, socket_writer, |faults| {
                faults.is_outbound_blocked
            });
            let inbound = relay
                .clone()
                .relay_bytes(socket_reader, application_writer, |faults| faults.is_inbound_blocked);
            let is_closed_normally = tokio::select! {
                biased;
                _ = relay.faults.wait_for(|faults| faults.is_down || faults.reset_count != reset_count) => false,
                result = try_join(outbound, inbound) => result.is_ok(),
            };
            is_reset.store(!is_closed_normally, Ordering::SeqCst);
        });
        Box::new(connection)
    }
}

impl Relay {
    async fn relay_bytes(
        self,
        mut reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
        is_blocked: fn(&ActiveFaults) -> bool,
    ) -> io::Result<()> {
        let clock = Clock::starting_at(Instant::now());
        let capacity = &Semaphore::new(MAX_IN_TRANSIT_BYTES);
        let (sender, in_transit) = mpsc::unbounded_channel();
        let write_chunks =
            self.clone().write_chunks(clock, in_transit, capacity, writer, is_blocked);
        let read_chunks = async move {
            let mut buffer = BytesMut::new();
            for chunk_index in 0.. {
                buffer.reserve(CHUNK_BYTES);
                let length = reader.read_buf(&mut buffer).await?;
                if length == 0 {
                    break;
                }
                let ActiveFaults { delay, jitter, .. } = *self.faults.borrow();
                let jitter_factor = 2.0 * to_unit_interval(derive_random(self.seed, chunk_index));
                let arrival_time =
                    clock.now() + (delay + jitter.mul_f64(jitter_factor)).saturating_sub(jitter);
                capacity.acquire_many(length as u32).await.map_err(io::Error::other)?.forget();
                let _ = sender.send((arrival_time, buffer.split().freeze()));
            }
            Ok(())
        };
        try_join(read_chunks, write_chunks).await.map(drop)
    }

    async fn write_chunks(
        mut self,
        clock: Clock,
        mut in_transit: mpsc::UnboundedReceiver<(Time, Bytes)>,
        capacity: &Semaphore,
        mut writer: impl AsyncWrite + Unpin,
        is_blocked: fn(&ActiveFaults) -> bool,
    ) -> io::Result<()> {
        let mut timer = PreciseTimer::new(clock);
        let mut transfer_end = Time::ZERO;
        while let Some((mut arrival_time, mut bytes)) = in_transit.recv().await {
            while !bytes.is_empty() {
                timer.sleep_until(arrival_time).await;
                if is_blocked(&self.faults.borrow()) {
                    self.faults
                        .wait_for(|faults| !is_blocked(faults))
                        .await
                        .map_err(io::Error::other)?;
                    arrival_time = clock.now();
                }
                let bytes_per_second = self.faults.borrow().bytes_per_second;
                let mut length = bytes.len();
                if let Some(rate) = bytes_per_second {
                    length = length.min((rate / WRITES_PER_SECOND).max(1) as usize);
                    let transfer_time =
                        Time::from_seconds(length as f64 / rate as f64) - Time::ZERO;
                    transfer_end = transfer_end.max(arrival_time) + transfer_time;
                    timer.sleep_until(transfer_end).await;
                }
                writer.write_all(&bytes.split_to(length)).await?;
                capacity.add_permits(length);
            }
        }
        writer.shutdown().await
    }
}

/// Reports a reset as an error, since the end of input alone would look like a half-close.
struct ResetReader<R> {
    reader: R,
    is_reset: Arc<AtomicBool>,
}

impl<R: AsyncRead + Unpin> AsyncRead for ResetReader<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let filled_before = buffer.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(context, buffer))?;
        if buffer.filled().len() == filled_before && self.is_reset.load(Ordering::SeqCst) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionReset.into()));
        }
        Poll::Ready(Ok(()))
    }
}
