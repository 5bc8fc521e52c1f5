//! Stands between h2 and a socket, to make few and large system calls.
//!
//! h2 flushes after each DATA frame of 256 bytes or more, and reads 8 KiB at a time. Here writes
//! leave together, and reads go ahead of it.

use super::buffer::Buffer;
use crate::native::{Socket, lock};
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

/// A read of this many bytes goes straight to the socket.
const DIRECT_READ: usize = 32 << 10;
/// Writes wait while replies keep coming, for the calls that take their places, but only for this many bytes.
const READ_BETWEEN_WRITES: usize = 64 << 10;
/// Enough of the server's first bytes to tell its protocol.
const START_SIZE: usize = 4;

/// h2 owns one handle, and the connection ends each turn through another.
#[derive(Clone)]
pub(super) struct Cork(Arc<Mutex<Corked>>);

struct Corked {
    socket: Socket,
    held: Buffer,
    read_ahead: Buffer,
    /// Whether TLS may still hold bytes that it has taken.
    needs_flush: bool,
    writes: Arc<AtomicU64>,
    /// Once set, writes are thrown away.
    is_broken: bool,
    /// The bytes that h2 may still have in this turn.
    allowance: usize,
    read_in_turn: usize,
    read_since_write: usize,
    start: Vec<u8>,
    /// The error that reading ended with. h2 keeps only its text.
    read_error: Option<io::Error>,
}

impl Cork {
    /// `writes` counts the writes to the socket, each before it begins.
    pub(super) fn new(socket: Socket, writes: Arc<AtomicU64>) -> Self {
        Self(Arc::new(Mutex::new(Corked {
            socket,
            held: Buffer::default(),
            read_ahead: Buffer::default(),
            needs_flush: false,
            writes,
            is_broken: false,
            allowance: 0,
            read_in_turn: 0,
            read_since_write: 0,
            start: Vec::new(),
            read_error: None,
        })))
    }

    /// Lets h2 read this many bytes, after which the executor's other futures have their turns.
    pub(super) fn begin_turn(&self, allowance: usize) {
        lock(&self.0).allowance = allowance;
    }

    /// Writes what is held, or has the task woken to do so later. Returns whether the allowance was used up.
    pub(super) fn end_turn(&self, cx: &mut Context<'_>) -> bool {
        let mut corked = lock(&self.0);
        let read = std::mem::take(&mut corked.read_in_turn);
        corked.read_since_write += read;
        if read > 0 && corked.read_since_write < READ_BETWEEN_WRITES && !corked.held.pending().is_empty() {
            cx.waker().wake_by_ref();
        } else {
            corked.read_since_write = 0;
            let _ = corked.poll_drain(cx);
        }
        corked.allowance == 0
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
        while !self.held.pending().is_empty() && !self.is_broken {
            self.writes.fetch_add(1, Ordering::SeqCst);
            self.needs_flush = true;
            match ready!(Pin::new(&mut self.socket).poll_write(cx, self.held.pending())) {
                Ok(0) | Err(_) => self.is_broken = true,
                Ok(count) => self.held.consume(count),
            }
        }
        if self.is_broken {
            self.held = Buffer::default();
        } else if self.needs_flush {
            self.is_broken = ready!(Pin::new(&mut self.socket).poll_flush(cx)).is_err();
            self.needs_flush = false;
        }
        Poll::Ready(())
    }

    fn poll_read(&mut self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let mut polled = Poll::Ready(Ok(()));
        if self.read_ahead.pending().is_empty() {
            if buf.remaining().min(self.allowance) >= DIRECT_READ {
                return Pin::new(&mut self.socket).poll_read(cx, buf);
            }
            polled = pin!(self.socket.read_buf(self.read_ahead.end())).poll(cx).map_ok(drop);
        }
        let count = self.read_ahead.pending().len().min(buf.remaining()).min(self.allowance);
        buf.put_slice(&self.read_ahead.pending()[..count]);
        self.read_ahead.consume(count);
        polled
    }
}

impl AsyncRead for Cork {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let corked = &mut *lock(&self.0);
        if corked.allowance == 0 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let before = buf.filled().len();
        let result = ready!(corked.poll_read(cx, buf));
        let read = &buf.filled()[before..];
        corked.read_in_turn += read.len();
        corked.allowance = corked.allowance.saturating_sub(read.len());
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
        if corked.held.room() == 0 {
            ready!(corked.poll_drain(cx));
        }
        let room = corked.held.room();
        for buf in bufs {
            let count = buf.len().min(corked.held.room());
            corked.held.end().extend_from_slice(&buf[..count]);
        }
        Poll::Ready(Ok(room - corked.held.room()))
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
