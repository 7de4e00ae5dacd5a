//! Lets a push sender half-close its connection after the request and still get the response.
//!
//! Hyper either abandons a request at the end of input, or stops reading during a request and then
//! misses a reset. The end of input is therefore withheld from it while a request is in progress,
//! and errors are passed on.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use futures::task::AtomicWaker;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::client::ByteStream;

#[derive(Debug, Default)]
pub struct ConnectionState {
    has_pending_response: AtomicBool,
    is_input_closed: AtomicBool,
    reader_waker: AtomicWaker,
}

impl ConnectionState {
    /// The sender has closed its connection, or only its sending half.
    pub fn is_input_closed(&self) -> bool {
        self.is_input_closed.load(Relaxed)
    }

    /// Withholds the end of input until `response` completes.
    pub async fn await_response<T>(&self, response: impl Future<Output = T>) -> T {
        self.has_pending_response.store(true, Relaxed);
        let output = response.await;
        self.has_pending_response.store(false, Relaxed);
        self.reader_waker.wake();
        output
    }
}

pub struct PushConnection {
    pub socket: Box<dyn ByteStream>,
    pub state: Arc<ConnectionState>,
}

impl AsyncRead for PushConnection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let filled_before = buffer.filled().len();
        ready!(Pin::new(&mut self.socket).poll_read(context, buffer))?;
        if buffer.filled().len() > filled_before {
            return Poll::Ready(Ok(()));
        }
        if !self.state.is_input_closed.swap(true, Relaxed) {
            // A request that has just been read gets one poll, in which its handler starts.
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        if self.state.has_pending_response.load(Relaxed) {
            self.state.reader_waker.register(context.waker());
            return Poll::Pending;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for PushConnection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
