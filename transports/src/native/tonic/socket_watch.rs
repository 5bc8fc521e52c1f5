//! Watches a socket for what tonic does not tell: the server's settings, its GOAWAY, and the socket's end.
//!
//! tonic counts a connection as made once it has written to it. Only the settings show that a gRPC server is there,
//! and how many streams it takes.

use crate::http2::GoAway;
use crate::http2::frame::{self, HEADER_SIZE, Header, flag, kind, setting};
use crate::lock;
use crate::native::{Socket, dial::Fault};
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// The largest frame that tonic accepts.
const MAX_FRAME_SIZE: usize = 16 << 10;

/// What has been seen on a socket.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) has_settings: bool,
    pub(super) max_streams: Option<usize>,
    pub(super) is_c_core: bool,
    pub(super) go_away: Option<GoAway>,
    /// What went wrong before the settings came.
    pub(super) error: Option<io::Error>,
    pub(super) is_closed: bool,
    /// Woken when any of these changes.
    pub(super) watcher: Option<Waker>,
}

pub(super) struct WatchedSocket {
    socket: Socket,
    seen: Arc<Mutex<Seen>>,
    has_started: bool,
    /// The current frame's header, and its payload if that is of interest.
    frame: Vec<u8>,
    /// What is left of a payload that is not.
    to_skip: usize,
}

impl WatchedSocket {
    pub(super) fn new(socket: Socket, seen: Arc<Mutex<Seen>>) -> Self {
        Self { socket, seen, has_started: false, frame: Vec::new(), to_skip: 0 }
    }

    fn note(&self, change: impl FnOnce(&mut Seen)) {
        let mut seen = lock(&self.seen);
        change(&mut seen);
        if let Some(watcher) = seen.watcher.take() {
            watcher.wake();
        }
    }

    fn scan(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let skipped = self.to_skip.min(bytes.len());
            self.to_skip -= skipped;
            let size = HEADER_SIZE + self.frame.first_chunk().map_or(0, |header| Header::parse(header).length);
            let rest = &bytes[skipped..];
            let (taken, rest) = rest.split_at((size - self.frame.len()).min(rest.len()));
            self.frame.extend_from_slice(taken);
            bytes = rest;
            // A frame's fourth byte is its type.
            if !self.has_started && self.frame.get(3).is_some_and(|&kind| kind != kind::SETTINGS) {
                self.has_started = true;
                self.note(|seen| seen.error = Some(Fault::not_http2(&self.frame)));
            }
            let Some(header) = self.frame.first_chunk().map(Header::parse) else { continue };
            self.has_started = true;
            let is_of_interest =
                header.kind == kind::GOAWAY || (header.kind == kind::SETTINGS && !header.has(flag::ACK));
            if !is_of_interest || header.length > MAX_FRAME_SIZE {
                self.to_skip = header.length;
                self.frame.clear();
            } else if self.frame.len() == HEADER_SIZE + header.length {
                self.note(|seen| seen.read(header, &self.frame[HEADER_SIZE..]));
                self.frame.clear();
            }
        }
    }
}

impl Seen {
    /// A malformed frame is tonic's to refuse.
    fn read(&mut self, header: Header, payload: &[u8]) {
        if header.kind == kind::GOAWAY {
            self.go_away = GoAway::parse(payload).ok();
        } else if let Ok(settings) = frame::settings(payload) {
            self.has_settings = true;
            for (id, value) in settings {
                match id {
                    setting::MAX_CONCURRENT_STREAMS => self.max_streams = Some(value as usize),
                    setting::GRPC_ALLOW_TRUE_BINARY_METADATA => self.is_c_core = true,
                    _ => {}
                }
            }
        }
    }
}

impl AsyncRead for WatchedSocket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let filled = buf.filled().len();
        match ready!(Pin::new(&mut self.socket).poll_read(cx, buf)) {
            Ok(()) => self.scan(&buf.filled()[filled..]),
            // The error itself may hold a TLS alert, which the dialler explains.
            Err(error) if !self.has_started => {
                let kind = error.kind();
                self.note(|seen| seen.error = Some(error));
                return Poll::Ready(Err(kind.into()));
            }
            Err(error) => return Poll::Ready(Err(error)),
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for WatchedSocket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.as_mut().poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

impl Drop for WatchedSocket {
    fn drop(&mut self) {
        self.note(|seen| seen.is_closed = true);
    }
}
