//! Stands between h2 and a socket, and gathers a turn's writes into one.
//!
//! h2 flushes after each DATA frame of 256 bytes or more, which would cost a system call for each call.

use crate::native::{Socket, lock};
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Held bytes are written once there are this many.
const MOST_HELD: usize = 128 << 10;
/// Bytes read in one turn, after which the executor's other futures have theirs.
const READ_IN_A_TURN: usize = 256 << 10;
/// Enough of the server's first bytes to tell its protocol.
const START_SIZE: usize = 4;

/// h2 owns one handle, and the connection ends each turn through another.
#[derive(Clone)]
pub(super) struct Cork(Arc<Mutex<Corked>>);

struct Corked {
    socket: Socket,
    held: Vec<u8>,
    /// How much of `held` is written.
    written: usize,
    writes: Arc<AtomicU64>,
    /// Once set, writes are thrown away.
    is_broken: bool,
    read_in_turn: usize,
    start: Vec<u8>,
    /// The error that reading ended with. h2 keeps only its text.
    read_error: Option<io::Error>,
}

impl Cork {
    /// `writes` counts the writes to the socket, each before it begins.
    pub(super) fn new(socket: Socket, writes: Arc<AtomicU64>) -> Self {
        let (held, start) = (Vec::new(), Vec::new());
        let corked =
            Corked { socket, held, written: 0, writes, is_broken: false, read_in_turn: 0, start, read_error: None };
        Self(Arc::new(Mutex::new(corked)))
    }

    /// Writes what is held. If the socket is full, the task is woken when it has room.
    pub(super) fn end_turn(&self, cx: &mut Context<'_>) {
        let mut corked = lock(&self.0);
        corked.read_in_turn = 0;
        // A pool may have thousands of quiet connections, so none keeps a buffer.
        if corked.poll_drain(cx).is_ready() {
            corked.held = Vec::new();
        }
    }

    /// The server's first bytes, and any error that reading ended with.
    pub(super) fn postmortem(&self) -> (Vec<u8>, Option<io::Error>) {
        let mut corked = lock(&self.0);
        (corked.start.clone(), corked.read_error.take())
    }
}

impl Corked {
    /// A failed write is not reported. Reading goes on to the end, since what the server sent
    /// last may be replies, a GOAWAY that clears the other calls, or a TLS alert that says why.
    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.held.is_empty() {
            return Poll::Ready(());
        }
        while self.written < self.held.len() && !self.is_broken {
            self.writes.fetch_add(1, Ordering::SeqCst);
            match ready!(Pin::new(&mut self.socket).poll_write(cx, &self.held[self.written..])) {
                Ok(0) | Err(_) => self.is_broken = true,
                Ok(count) => self.written += count,
            }
        }
        self.is_broken = self.is_broken || ready!(Pin::new(&mut self.socket).poll_flush(cx)).is_err();
        self.held.clear();
        self.written = 0;
        Poll::Ready(())
    }
}

impl AsyncRead for Cork {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let corked = &mut *lock(&self.0);
        if corked.read_in_turn >= READ_IN_A_TURN {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let before = buf.filled().len();
        let result = ready!(Pin::new(&mut corked.socket).poll_read(cx, buf));
        let read = &buf.filled()[before..];
        corked.read_in_turn += read.len();
        corked.is_broken |= read.is_empty();
        corked.start.extend(read.iter().take(START_SIZE - corked.start.len()));
        Poll::Ready(result.map_err(|error| {
            let copy = io::Error::new(error.kind(), error.to_string());
            corked.read_error = Some(error);
            copy
        }))
    }
}

impl AsyncWrite for Cork {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut corked = lock(&self.0);
        if corked.held.len() >= MOST_HELD {
            ready!(corked.poll_drain(cx));
        }
        let before = corked.held.len();
        for buf in bufs {
            let room = MOST_HELD - corked.held.len();
            corked.held.extend_from_slice(&buf[..buf.len().min(room)]);
        }
        Poll::Ready(Ok(corked.held.len() - before))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// One try, since a server that has stopped reading must not keep the connection open.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut corked = lock(&self.0);
        if corked.poll_drain(cx).is_ready() && !corked.is_broken {
            let _ = Pin::new(&mut corked.socket).poll_shutdown(cx);
        }
        Poll::Ready(Ok(()))
    }
}
